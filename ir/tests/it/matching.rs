//! The questions that a rewrite asks: what an instruction's operands are, and whether a value has one use.

use tepui_ir::analysis::Uses;
use tepui_ir::{AluOp, Builder, Inst, Module, Op, Value};

/// A module with its first instructions, and its parameters.
fn sample() -> (Module, [Inst; 4], [Value; 2]) {
    let text = "tepui 1 fn @f(%x: u32, %y: u32) -> u32 {
        %a = ineg %x\n %b = iadd %a, %a\n %v = construct %b, %y\n %e = extract %v, 0
        if true { %dead = inot %y }
        return %e }";
    let module = Module::parse(text).unwrap();
    let insts: Vec<_> = module.all_insts().take(4).collect();
    let parameters = module.parameters(module.parent(insts[0])).try_into().unwrap();
    (module, insts.try_into().unwrap(), parameters)
}

#[test]
fn one_use_follows_every_kind_of_edit() {
    let (mut module, [a, b, v, e], [x, y]) = sample();
    let values = [x, y, module.result(a), module.result(b)];
    let edits: [&dyn Fn(&mut Module); 10] = [
        &|_| {},
        &|m| m.remove(m.next(e).unwrap()),
        &|m| m.set_operand(b, 1, x),
        &|m| m.set_operands(v, &[y; 6]),
        &|m| m.push_operand(v, values[3]),
        &|m| m.set_operands(v, &[y, values[3]]),
        &|m| m.replace(a, &[y]),
        &|m| m.replace_value(values[2], x),
        &|m| _ = Builder::before(m, e).value(Op::Construct, &[x, x, x, x, y]),
        &|m| m.remove(m.previous(e).unwrap()),
    ];
    for (step, edit) in edits.into_iter().enumerate() {
        edit(&mut module);
        let counted = values.map(|value| Uses::new(&module).of(module.resolve(value)).count() == 1);
        assert_eq!(values.map(|value| module.has_one_use(value)), counted, "after edit {step}");
    }
}

#[test]
fn any_number_of_operands_may_be_asked_of_a_construct() {
    let (module, [_, b, v, _], [_, y]) = sample();
    assert_eq!(module.operands_if(v, Op::Construct), Some([module.result(b), y]));
    assert_eq!(module.operands_if::<3>(v, Op::Construct), None);
}

#[test]
#[should_panic = "`fma` takes 3 operands, not 2"]
fn the_wrong_arity_of_an_alu_op_panics_with_no_match() {
    let (module, [a, ..], _) = sample();
    module.operands_if::<2>(a, AluOp::Fma);
}

#[test]
#[should_panic = "`iadd` takes 2 operands, not 1"]
fn the_wrong_arity_of_a_producer_panics() {
    let (module, _, [x, _]) = sample();
    module.match_alu::<1>(x, AluOp::IAdd);
}

#[test]
#[should_panic = "`extract` takes 1 operands, not 2"]
fn the_wrong_arity_of_another_op_panics() {
    let (module, [.., e], _) = sample();
    module.operands_if::<2>(e, Op::Extract(0));
}
