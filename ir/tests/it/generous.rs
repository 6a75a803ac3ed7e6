//! What the IR accepts beyond SPIR-V: implicit splats and bitcasts of arrays and booleans.

use tepui_ir::{AluOp, Module, Op, eval};

fn parse(parameters: &str, body: &str) -> Result<Module, tepui_ir::ParseError> {
    Module::parse(&format!("tepui 1\nfn @f({parameters}) {{\n{body}\nreturn\n}}"))
}

const OPERANDS: &str =
    "%v: vec3<u32>, %w: vec2<u32>, %s: u32, %h: u16, %f: vec3<f32>, %x: f32, %c: vec3<bool>";

#[test]
fn a_scalar_stands_for_a_vector_on_either_side() {
    for line in [
        "%r = iadd %v, %s",
        "%r = isub %s, %v",
        "%r = ult %s, %v",
        "%r = shl %v, %h",
        "%r = ushr %h, %v",
        "%r = mix %f, %f, %x",
        "%r, %o = umul_overflow %s, %v",
        "%r = bit_field_insert %v, %s, %s, %s",
        "%r: vec3<u32> = construct %s",
    ] {
        let mut module = parse(OPERANDS, line).unwrap_or_else(|error| panic!("{line}: {error}"));
        let inst = module.all_insts().next().unwrap();
        assert_eq!(module.types().lanes(module.type_of(module.result(inst))), 3, "{line}");
        assert!(module.has_implicit_splat(inst), "{line}");
        assert!(module.expand_splats().changed(), "{line}");
        assert!(!module.has_implicit_splat(inst), "{line}");
        module.validate().unwrap();
    }
}

#[test]
fn shapes_must_still_agree() {
    for line in [
        "%r = iadd %v, %w",
        "%r = iadd %v, %h",
        "%r: vec3<u32> = iadd %s, %s",
        "%r: u32 = iadd %s, %v",
        "%r: vec3<u32> = select %c, %s, %v",
        "%r: vec3<u32> = ubit_field %v, %v, %s",
        "%r: vec3<u32> = construct %s, %s",
        "%r = dot %f, %x",
        "%r: array<u32, 2> = bitcast %v",
        "%r: u8 = bitcast %c",
        "%r = byte_swap u12(1)",
    ] {
        assert!(parse(OPERANDS, line).is_err(), "{line}");
    }
}

#[test]
fn a_bitcast_sees_no_padding() {
    let fold = |line| {
        let mut module = parse("", line).unwrap();
        let inst = module.all_insts().next().unwrap();
        assert_eq!(module.op(inst), Op::Alu(AluOp::Bitcast));
        let (operands, ty) = (module.operands(inst), module.type_of(module.result(inst)));
        let folded = eval::fold(&mut module, AluOp::Bitcast, &operands, &[ty]).unwrap();
        module.as_bits(folded[0])
    };
    assert_eq!(fold("%r: u3 = bitcast vec3<bool>(true, true, false)"), Some(0b011));
    assert_eq!(
        fold("%r: u36 = bitcast array<u12, 3>(u12(0x321), u12(0x654), u12(0x987))"),
        Some(0x9_8765_4321)
    );
}
