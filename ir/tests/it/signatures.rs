//! The signatures of intrinsics: what the validator admits, and that both stored forms keep them.

use tepui_ir::Module;

fn parse(signature: &str, [x, y, result]: [&str; 3]) -> Result<Module, String> {
    let text = format!(
        "tepui 1
         intrinsic #op(_, _) [pure, signature{signature}]
         fn @f(%x: {x}, %y: {y}) -> {result} {{ %r: {result} = #op(%x, %y)\n return %r }}"
    );
    Module::parse(&text).map_err(|error| error.to_string())
}

#[test]
fn admitted_types_survive_text_and_binary() {
    for (signature, types) in [
        ("(int32, int8) -> int32", ["u32", "i8", "i32"]),
        ("(int, int) -> bool", ["vec2<u16>", "vec2<i16>", "vec2<bool>"]),
        ("(float, int) -> float", ["f64", "u8", "f64"]),
        ("(bool, f32) -> f16", ["bool", "f32", "f16"]),
        ("(f32, f32) -> int", ["f32", "f32", "u64"]),
    ] {
        let module = parse(signature, types).unwrap();
        let text = module.to_string();
        assert!(text.contains(signature), "{text}");
        assert_eq!(Module::parse(&text).unwrap().to_string(), text);
        assert_eq!(Module::from_binary(&module.to_binary()).unwrap().to_string(), text);
    }
}

#[test]
fn other_types_are_refused() {
    for (signature, types) in [
        ("(int32, int32) -> int32", ["u32", "f32", "u32"]),
        ("(int32, int32) -> int32", ["u32", "u32", "u64"]),
        ("(int, int) -> int", ["u32", "u16", "u32"]),
        ("(float, float) -> float", ["vec2<f32>", "f32", "vec2<f32>"]),
        ("(float, float) -> float", ["f16", "bf16", "f16"]),
        ("(int) -> int", ["u32", "u32", "u32"]),
        ("(int, int) -> int0", ["u32", "u32", "u32"]),
    ] {
        let error = parse(signature, types).unwrap_err();
        assert!(error.contains(&format!("`op` is {signature}")), "{error}");
    }
}

#[test]
fn one_operand_cannot_commute() {
    let text = "tepui 1 intrinsic #op(_) [pure, commutative] fn @f(%x: u32) { %r: u32 = #op(%x)\n return }";
    assert!(Module::parse(text).unwrap_err().to_string().contains("needs two operands"));
}
