//! Modules at the edges of what is valid.

use tepui_ir::{Argument, Builder, Decoration, DecorationKind, EntryPoint, Module, Op, Stage, Type};
use tepui_opt::{Options, inline_functions, optimize, variables_to_ssa};

/// Functions that each call the next `calls` times, down to one that `leaf` fills.
fn call_tree(levels: usize, calls: usize, leaf: &dyn Fn(&mut Builder)) -> Module {
    let mut module = Module::new();
    let mut callee = module.add_function("leaf", &[], Type::VOID);
    let mut b = Builder::in_function(&mut module, callee);
    leaf(&mut b);
    b.return_(());
    for _ in 0..levels {
        let caller = module.add_function("level", &[], Type::VOID);
        let mut b = Builder::in_function(&mut module, caller);
        (0..calls).for_each(|_| _ = b.call(callee, &[]));
        b.return_(());
        callee = caller;
    }
    module.entry_points_mut().push(EntryPoint::new("main", Stage::Fragment, callee));
    module
}

/// Inlines within a limit of 3,000, and returns how many calls are left.
fn calls_after_inlining(module: &mut Module) -> usize {
    let mut options = Options::default();
    options.inline_growth = 3000;
    inline_functions(module, &options).unwrap();
    module.validate().unwrap();
    module.all_insts().filter(|&inst| matches!(module.op(inst), Op::Call(_))).count()
}

/// Two copies of the leaf fit the limit, and four do not.
#[track_caller]
fn assert_counts_about_1000(leaf: &dyn Fn(&mut Builder)) {
    assert_eq!([3, 5].map(|calls| calls_after_inlining(&mut call_tree(1, calls, leaf))), [0, 5]);
}

#[test]
fn calls_that_double_at_each_level_at_most_double_the_module() {
    let mut module = call_tree(60, 2, &|b| _ = b.inst(Op::Demote, &[], &[]));
    let before = module.inst_count();
    assert!(calls_after_inlining(&mut module) > 0);
    assert!(module.inst_count() <= 2 * before, "{before} became {}", module.inst_count());
}

#[test]
fn locals_count_against_the_growth_limit() {
    assert_counts_about_1000(&|b| {
        let function = b.function().unwrap();
        (0..1000).for_each(|_| _ = b.add_local(function, "", Type::U32));
    });
}

#[test]
fn wide_instructions_count_against_the_growth_limit() {
    assert_counts_about_1000(&|b| {
        let (ty, one) = (b.types_mut().array(Type::U32, 8000), b.const_u32(1));
        b.construct(ty, &[one; 8000]);
    });
}

#[test]
fn long_names_and_decorations_count_against_the_growth_limit() {
    let name = "n".repeat(256_000);
    let leaves: [&dyn Fn(&mut Builder); 3] = [
        &|b| {
            let sum = b.iadd(1u32, 2u32);
            b.set_name(sum, &*name);
        },
        &|b| {
            let sum = b.iadd(1u32, 2u32);
            let arguments = vec![Argument::Text(name.as_str().into())];
            b.decorate(sum, Decoration { kind: DecorationKind::UserSemantic, arguments });
        },
        &|b| {
            let function = b.function().unwrap();
            b.add_local(function, &*name, Type::U32);
            b.iadd(1u32, 2u32);
        },
    ];
    leaves.into_iter().for_each(assert_counts_about_1000);
}

#[test]
fn a_constant_that_doubles_at_each_level_is_not_spelled_out() {
    let mut module = Module::new();
    let (mut ty, mut constant) = (Type::U32, module.const_u32(7));
    for _ in 0..60 {
        ty = module.types_mut().array(ty, 2);
        constant = module.const_composite(ty, &[constant; 2]);
    }
    let function = module.add_function("f", &[Type::BOOL, ty], Type::U32);
    let mut b = Builder::in_function(&mut module, function);
    let (condition, other, local) = (b.parameter(0), b.parameter(1), b.local("local", ty));
    let inner = b.select(condition, other, constant);
    let outer = b.select(condition, inner, other);
    b.store(local, outer);
    b.store(local, constant);
    let whole = b.load(local);
    let word = (0..60).fold(whole, |whole, _| b.extract(whole, 1));
    b.return_(word);
    optimize(&mut module, &Options::default()).unwrap();
    let exit = module.last(module[function].body()).unwrap();
    assert_eq!(module.as_bits(module.operand(exit, 0)), Some(7));
}

#[test]
fn locals_whose_phis_would_be_quadratic_stay_in_memory() {
    const COUNT: u32 = 400;
    let mut module = Module::parse(
        r#"tepui 1
        struct $Data block { word: u32 [offset(0)] }
        var @data: ssbo $Data [binding(0, 0)]
        entry compute "main" @main [workgroup_size(1, 1, 1)]
        fn @main() { return }"#,
    )
    .unwrap();
    let (data, main) = (module.variables().next().unwrap().0, module.functions()[0]);
    let start = module.start_of(module[main].body());
    let mut b = Builder::new(&mut module, start);
    let block = b.deref_var(data);
    let word = b.deref_struct(block, 0);
    let limit = b.load(word);
    let locals: Vec<_> = (0..COUNT).map(|_| b.local("", Type::U32)).collect();
    locals.iter().for_each(|&local| b.store(local, 0u32));
    b.loop_(&[], |b, construct, _| {
        for (&local, step) in locals.iter().zip(1u32..) {
            let old = b.load(local);
            let new = b.iadd(old, step);
            b.store(local, new);
            let is_done = b.uge(new, limit);
            b.if_(is_done, |b| b.break_(construct, &[]));
        }
    });
    let sum = locals.iter().fold(limit, |sum, &local| {
        let term = b.load(local);
        b.iadd(sum, term)
    });
    b.store(word, sum);

    variables_to_ssa(&mut module).unwrap();
    module.validate().unwrap();
    assert!((1..COUNT as usize).contains(&module[main].locals().len()));
    let operands: usize = module.all_insts().map(|inst| module.operand_count(inst)).sum();
    assert!(operands < (COUNT * COUNT / 4) as usize);
    // The first 300 locals get their step twice before one reaches the limit, and the others once.
    let expected = 600 + (1..=300).chain(1..=COUNT).sum::<u32>();
    let job = format!(
        r#"{{"buffers": [{{"name": "data", "binding": 0, "u32": [600]}}], "expect": [{{"name": "data", "u32": [{expected}]}}]}}"#
    );
    let job = tepui_exec::Job::parse(&job).unwrap();
    tepui_exec::run(&module, &job).unwrap().check(&job).unwrap();
}
