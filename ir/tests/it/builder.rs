//! The builder, and editing a module in place.

use tepui_ir::{AluOp, Builder, Module, Op, Type};

fn body_of(module: &Module) -> String {
    module.validate().unwrap();
    let text = module.to_string();
    text[text.find("fn ").unwrap()..].into()
}

#[test]
fn result_types_are_inferred_and_numbers_take_their_neighbours_type() {
    let mut module = Module::new();
    let vec3 = module.types_mut().vector(Type::F16, 3);
    let function = module.add_function("f", &[vec3, Type::I8], Type::BOOL);
    let mut b = Builder::in_function(&mut module, function);
    let (v, n) = (b.parameter(0), b.parameter(1));
    let square = b.dot(v, v);
    let (is_short, is_negative) = (b.flt(square, 0.5), b.slt(n, 0));
    let both = b.and(is_short, is_negative);
    b.return_(both);
    assert_eq!(
        body_of(&module),
        "fn @f(%0: vec3<f16>, %1: i8) -> bool {
  %2: f16 = dot %0, %0
  %3: bool = flt %2, f16(0.5)
  %4: bool = slt %1, i8(0)
  %5: bool = and %3, %4
  return %5
}
"
    );
}

#[test]
fn a_replacement_reaches_every_use_and_takes_over_the_name() {
    let text =
        "tepui 1\nfn @f(%x: u32) -> u32 {\n%twice = imul %x, 2\n%sum = iadd %twice, %twice\nreturn %sum\n}";
    let mut module = Module::parse(text).unwrap();
    let product = module.all_insts().find(|&inst| module.op(inst) == Op::Alu(AluOp::IMul)).unwrap();
    let x = module.operand(product, 0);
    let shifted = Builder::before(&mut module, product).shl(x, 1);
    module.replace(product, &[shifted]);

    let expected = "fn @f(%x: u32) -> u32 {
  %twice: u32 = shl %x, 1
  %sum: u32 = iadd %twice, %twice
  return %sum
}
";
    assert_eq!(body_of(&module), expected);
}

#[test]
fn an_integer_of_any_width_has_a_size() {
    let mut module = Module::new();
    let types = module.types_mut();
    for (bits, bytes) in [(1, 1), (8, 1), (9, 2), (24, 4), (65, 16), (u32::MAX, 1 << 29)] {
        let ty = types.int(bits, false);
        assert_eq!(types.size(ty), Some(bytes), "u{bits}");
    }
}

#[test]
fn equal_types_and_constants_have_equal_handles_but_structs_do_not() {
    use tepui_ir::{Member, StructType};
    let mut module = Module::new();
    let types = module.types_mut();
    let strided = types.strided_array(Type::F32, Some(4.into()), 16);
    assert_eq!(types.bare(strided), types.array(Type::F32, 4));
    assert_eq!(types.size(strided), Some(52));
    let definition = StructType::new("Cell", vec![Member::new("x", Type::U32)]);
    let (a, b) = (types.add_struct(definition.clone()), types.add_struct(definition));
    assert!(a != b && types.same_shape(a, b));
    assert_eq!(module.const_int(Type::U8, -1), module.const_bits(Type::U8, 255));
}

#[test]
fn a_module_can_be_shared_between_threads() {
    let module = Module::parse(include_str!("everything.tep")).unwrap();
    let printed = std::thread::scope(|scope| scope.spawn(|| module.clone().to_string()).join().unwrap());
    assert_eq!(printed, module.to_string());
}
