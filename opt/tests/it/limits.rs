//! Modules at the edges of what is valid.

use tepui_ir::{Builder, Cursor, EntryPoint, Mode, Module, Op, Stage, Type, VariableData, limits};
use tepui_opt::{Options, optimize};

use crate::passes::PASSES;

#[test]
fn every_pass_takes_the_deepest_nesting() {
    let mut module = Module::new();
    let output = module.add_variable(VariableData::new("output", Mode::Output, Type::U32));
    let function = module.add_function("deep", &[Type::U32], Type::U32);
    // With a second function, the passes over calls have work to do.
    let other = module.add_function("other", &[], Type::VOID);
    Builder::in_function(&mut module, other).return_(());
    let mut b = Builder::in_function(&mut module, function);
    let (limit, local, output) = (b.parameter(0), b.local("local", Type::U32), b.deref_var(output));
    b.store(local, 0u32);
    let mut inner = b.inst(Op::Return, &[limit], &[]);
    for level in 0..limits::CONSTRUCT_DEPTH as u32 - 1 {
        b.set_cursor(Cursor::Before(inner));
        let old = b.load(local);
        let (new, goes_on) = (b.iadd(old, level), b.ult(old, limit));
        b.store(local, new);
        b.store(output, new);
        if level % 64 == 0 {
            b.loop_(&[], |b, construct, _| b.if_(goes_on, |b| b.break_(construct, &[])));
        } else {
            b.if_(goes_on, |_| ());
        }
        let construct = b.previous(inner).unwrap();
        inner = b.last(b.regions(construct)[0]).unwrap();
    }
    let stores = |module: &Module| {
        let is_store = |&inst: &_| matches!(module.op(inst), Op::Store(_));
        module
            .all_insts()
            .filter(is_store)
            .filter(|&inst| module.modes_of(module.operand(inst, 0)).has(Mode::Output))
            .count()
    };
    for (name, pass) in PASSES {
        let mut module = module.clone();
        pass(&mut module, &Options::default()).unwrap();
        assert!(stores(&module) >= limits::CONSTRUCT_DEPTH - 2, "{name}");
    }
}

#[test]
fn calls_that_double_at_each_level_stop_at_the_growth_limit() {
    let mut module = Module::new();
    let mut callee = module.add_function("leaf", &[], Type::VOID);
    let mut b = Builder::in_function(&mut module, callee);
    b.inst(Op::Demote, &[], &[]);
    b.return_(());
    for _ in 0..60 {
        let caller = module.add_function("level", &[], Type::VOID);
        let mut b = Builder::in_function(&mut module, caller);
        b.call(callee, &[]);
        b.call(callee, &[]);
        b.return_(());
        callee = caller;
    }
    module.entry_points_mut().push(EntryPoint::new("main", Stage::Fragment, callee));
    let before = module.inst_count();
    let mut options = Options::default();
    options.inline_growth = 3000;
    optimize(&mut module, &options).unwrap();
    module.validate().unwrap();
    assert!((before + 1..=before + 3000).contains(&module.inst_count()));
    assert!(module.all_insts().any(|inst| matches!(module.op(inst), Op::Call(_))));
}
