//! Moving code, and freeing what edits leave behind.

use tepui_ir::{AluOp, Builder, Cursor, Location, Module, Op, Type};

fn function(body: &str) -> Module {
    Module::parse(&format!("tepui 1 fn @f(%x: u32, %c: bool) -> u32 {{\n{body}\n}}")).unwrap()
}

#[test]
fn a_range_moves_to_any_place_with_its_links_and_its_parent() {
    let code = ["%a = ineg %x", "%b = inot %x", "%d = imul %x, %x", "%e = iadd %x, %x"];
    for (first, last, before) in [(0, 1, 2), (0, 1, 3), (0, 2, 4), (1, 3, 0), (2, 2, 1), (0, 3, 4)] {
        let mut module = function(&format!("{}\nreturn %x", code.join("\n")));
        let insts: Vec<_> = module.all_insts().collect();
        module.move_range(insts[first], insts[last], Cursor::Before(insts[before]));
        let mut expected = insts.clone();
        let moved: Vec<_> = expected.drain(first..=last).collect();
        let at = expected.iter().position(|&inst| inst == insts[before]).unwrap();
        expected.splice(at..at, moved);
        assert_eq!(module.all_insts().collect::<Vec<_>>(), expected);
        let backwards = std::iter::successors(Some(insts[4]), |&inst| module.previous(inst));
        assert!(backwards.eq(expected.into_iter().rev()));
    }

    let mut module = function("%a = ineg %x\n%b = inot %a\nif %c { return 1 }\nreturn %x");
    let insts: Vec<_> = module.all_insts().collect();
    module.move_range(insts[0], insts[1], Cursor::Before(insts[3]));
    let expected = function("if %c { %a = ineg %x\n%b = inot %a\nreturn 1 }\nreturn %x");
    assert_eq!(
        (module.to_string(), module.parent(insts[1])),
        (expected.to_string(), module.parent(insts[3]))
    );
}

#[test]
fn a_value_in_a_reclaimed_slot_has_nothing_of_the_one_before() {
    let mut module = function("%named = if %c { yield %x } else { yield 1 }\nreturn %x");
    let construct = module.all_insts().next().unwrap();
    let old = module.result(construct);
    module.set_value_flags(old, tepui_ir::Flags::RELAXED);
    module.decorate(old, tepui_ir::DecorationKind::Uniform.into());
    module.remove(construct);
    module.compact();

    let body = module[module.functions()[0]].body();
    let new = module.add_parameter(body, Type::F32);
    assert_eq!(new, old);
    assert!(
        !module.has_name(new) && module.decorations(new).is_empty() && module.value_flags(new).is_empty()
    );
}

#[test]
fn compacting_keeps_a_replaced_value_whose_definition_is_still_there() {
    let mut module = function("%a = ineg %x\n%b = inot %x\nreturn %a");
    let insts: Vec<_> = module.all_insts().collect();
    let ([a, b], x) = ([0, 1].map(|index| module.result(insts[index])), module.operand(insts[0], 0));
    module.replace_value(a, b);
    module.replace(insts[1], &[x]);
    module.compact();
    assert_eq!((module.resolve(a), module.operand(insts[2], 0), module.has_value(b)), (x, x, false));
    module.remove(insts[0]);
    module.validate().unwrap();
}

#[test]
fn equal_locations_share_a_handle_and_new_code_takes_it() {
    let mut module = function("%a = ineg %x\nreturn %a");
    let insts: Vec<_> = module.all_insts().collect();
    insts.iter().for_each(|&inst| module.set_location(inst, Location::new("a.comp", 3, 1)));
    let x = module.operand(insts[0], 0);
    let new = Builder::before(&mut module, insts[0]).inst(Op::Alu(AluOp::INot), &[x], &[Type::U32]);
    assert_eq!(module.source_loc(new), module.source_loc(insts[1]));
    assert_eq!(module.location(new), Some(&Location::new("a.comp", 3, 1)));
}
