//! Plain control flow, and then no phis.

use tepui_exec::{Buffer, Job};
use tepui_ir::{Builder, Case, Cursor, Error, Inst, Module, Op, Progress, Type};
use tepui_lower::{leave_ssa, reduce_control_flow, require_plain_control_flow};
use tepui_testing::{Features, assert_keeps_results};

use super::branching_programs;

fn reduce(module: &mut Module) -> Result<Progress, Error> {
    let progress = reduce_control_flow(module)?;
    require_plain_control_flow(module)?;
    Ok(progress)
}

fn reduce_and_leave_ssa(module: &mut Module) -> Result<Progress, Error> {
    let progress = reduce(module)? | leave_ssa(module)?;
    let carries = |inst| module.exit_target(inst).is_some() && module.operand_count(inst) != 0;
    assert!(!module.all_insts().any(carries), "an exit still carries a value:\n{module}");
    Ok(progress)
}

/// Subgroup operations in these programs see any change in who reconverges where.
#[test]
fn branching_programs_keep_their_results() {
    for (seed, program) in branching_programs(0..60) {
        let original = program.outcome();
        for pass in [reduce, reduce_and_leave_ssa] {
            program.check(&original, pass).unwrap_or_else(|failure| panic!("{failure}\nseed {seed}"));
        }
    }
}

#[test]
fn pointers_and_aggregates_cross_exits_too() {
    assert_keeps_results(0..15, Features::all(), reduce_and_leave_ssa);
}

/// Blocks within blocks. From the innermost, each invocation leaves for a level of its own.
fn nested_blocks(depth: u32) -> Module {
    let text = r#"tepui 1
        struct $Out block { words: array<u32, 4, stride(4)> [offset(0)] }
        var @out: ssbo $Out [binding(0, 0)]
        var @id: input u32 [built_in(LocalInvocationIndex)]
        entry compute "main" @main [workgroup_size(4, 1, 1)]
        fn @main() {
          %input = deref.var @id
          %id = load %input
          %out = deref.var @out
          %words = deref.struct %out, 0
          %word = deref.array %words, %id
          store %word, %id
          return
        }"#;
    let mut module = Module::parse(text).unwrap();
    let store = module.all_insts().find(|&inst| matches!(module.op(inst), Op::Store(_))).unwrap();
    let id = module.operand(store, 1);
    let mut b = Builder::before(&mut module, store);
    let chosen = b.imul(id, 301);
    let enter = |_| {
        let block = b.inst(Op::Block, &[], &[Type::U32]);
        let region = b.add_region(block);
        b.set_cursor(Cursor::End(region));
        block
    };
    let blocks: Vec<Inst> = (0..depth).map(enter).collect();
    for (&block, level) in blocks.iter().zip(0..depth) {
        let leaves = b.ieq(chosen, level);
        b.if_(leaves, |b| b.break_(block, &[id]));
    }
    let mut result = id;
    for &block in blocks.iter().rev() {
        b.set_cursor(Cursor::End(b.regions(block)[0]));
        let counted = b.iadd(result, 2);
        b.break_(block, &[counted]);
        result = b.result(block);
    }
    module.set_operand(store, 1, result);
    module
}

#[test]
fn exits_to_a_thousand_levels_add_little_to_each() {
    let mut module = nested_blocks(1022);
    let before = module.inst_count();
    reduce_and_leave_ssa(&mut module.clone()).unwrap();
    reduce(&mut module).unwrap();
    assert!(module.inst_count() < 3 * before, "{before} instructions became {}", module.inst_count());
    assert!(module.all_insts().all(|inst| module.op(inst) != Op::Loop || module.results(inst).len() <= 3));
    let job = Job::new([Buffer::of_words("out", &[0; 4]).bound_at(0, 0)]);
    assert_eq!(tepui_exec::run(&module, &job).unwrap().buffers[0].words(), [0, 603, 1206, 1809]);
}

#[test]
fn nesting_past_the_limit_is_refused() {
    let mut module = Module::new();
    let function = module.add_function("f", &[Type::U32], Type::VOID);
    let mut b = Builder::in_function(&mut module, function);
    let selector = b.parameter(0);
    let cases = [Case { values: vec![1], default: false }, Case { values: vec![], default: true }];
    b.return_(());
    let mut region = b[function].body();
    for _ in 0..1100 {
        b.set_cursor(b.start_of(region));
        b.switch(selector, cases.clone(), |_, _, _| ());
        region = b.regions(b.first(region).unwrap())[0];
    }
    let error = reduce_control_flow(&mut module).unwrap_err().to_string();
    assert!(error.contains("nests more than 2048 deep"), "{error}");
}
