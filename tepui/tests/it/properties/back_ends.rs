//! The whole pipeline of a driver, under random descriptions of its machine.
//!
//! The result must be valid, hold nothing that the description rules out, and give the original's results in the
//! interpreter.

use std::sync::Arc;

use fastrand::Rng;
use tepui::ir::{AluOp, LaneType::Int, Modes, Op, Subgroup, Type, eval::OwnOp};
use tepui::lower::{self, AccessShape, HandleTable};
use tepui::opt::rules::{Rule, RuleSet};
use tepui::{BackEnd, Module, Options, Pipeline, opt};
use tepui_exec::{Intrinsics, Job, Program};
use tepui_testing::{Features, RandomProgram, seeds_or};

use super::compilation::LIMITS;
use super::recipe;
use crate::address_formats::TABLE;
use crate::interface::number_by_table;

static MULTIPLY_ADD: OwnOp =
    OwnOp::new("test.mad", &[Int(32); 3], Int(32), |lane| Some(lane.bits(0) * lane.bits(1) + lane.bits(2)));

static LATE_RULES: &[Rule] = opt::rules! { (IAdd (IMul a b) c) => (#MULTIPLY_ADD a b c); };

fn description(rng: &mut Rng, program: &RandomProgram) -> Options {
    if rng.u8(..4) == 0 {
        let mut scalar = Options::scalar();
        scalar.back_end.iter_mut().for_each(|it| it.subgroup_size = Some(program.job.subgroup_size));
        return scalar;
    }
    let mut options = recipe::options(rng, &program.module);
    options.optimizer.select_cost = [0, 8, 100][rng.usize(..3)];
    if rng.bool() {
        options.optimizer.rules = RuleSet::new().with_late(LATE_RULES).unwrap();
    }
    let lowered = options.lower_io.as_ref().map_or(Modes::empty(), |formats| formats.modes());
    if lowered.is_empty() {
        options.shape_accesses = None;
    }

    let mut back_end = BackEnd::default();
    [back_end.lower_stage_io, back_end.lower_handles, back_end.plain_control_flow] =
        [(); 3].map(|()| rng.u8(..4) != 0);
    back_end.lower_system_values.take_if(|_| rng.u8(..4) == 0);
    back_end.locals_to_selects = [0, 16, 64][rng.usize(..3)];
    back_end.locals_to_scratch = !lowered.intersects(Modes::FUNCTION | Modes::PRIVATE) && rng.u8(..4) != 0;
    back_end.subgroup_size = rng.bool().then_some(program.job.subgroup_size);
    if rng.bool() {
        back_end.has_subgroup_op = |op| matches!(op, Subgroup::Combine(..));
    }
    if rng.u8(..4) == 0 {
        back_end.access_policy = Some(Arc::new(|_, _, shape| AccessShape::new(shape.scalar, 1)));
    }
    back_end.combine_uniform_atomics = rng.bool();
    // A choice between logical pointers cannot be traced to a descriptor.
    back_end.uniform_descriptors = if rng.bool() { lowered | Modes::UNIFORM } else { Modes::empty() };
    options.back_end = Some(back_end);
    options
}

/// Runs the pipeline, and gives the job the tables that its passes make the module need.
fn compile(module: &mut Module, job: &mut Job, options: &Options) -> Result<(), tepui::Error> {
    let mut handles = None;
    // Hardware with no narrow accesses touches whole words, so the manual asks for buffers of whole words.
    if options.shape_accesses.as_ref().is_some_and(|limits| limits.narrowest > 1) {
        job.buffers.iter_mut().for_each(|it| it.bytes.resize(it.bytes.len().next_multiple_of(4), 0));
    }
    Pipeline::standard(options.clone()).validate_each(true).run_observed(module, |report| {
        match report.pass {
            "lower-handles" => handles.iter().for_each(|table| number_by_table(job, table)),
            "lower-explicit-io" if options.address_table.is_some() => {
                job.add_address_table(TABLE, lower::address_table(report.module).unwrap());
            }
            _ => handles = HandleTable::new(report.module).ok(),
        }
    })?;
    Ok(())
}

/// The ALU ops that are used, in order, each with the types of its operands.
///
/// The legalizer rebuilds the casts around a type that only memory holds, once for each store. So only the first of each
/// kind of cast is listed.
fn live_arithmetic(module: &mut Module) -> Result<Vec<(AluOp, Vec<Type>)>, tepui::ir::Error> {
    opt::remove_dead_code(module)?;
    let mut list = Vec::new();
    for inst in module.all_insts() {
        let Op::Alu(op) = module.op(inst) else { continue };
        let entry = (op, module.operands(inst).iter().map(|&value| module.type_of(value)).collect());
        if !(matches!(op, AluOp::Bitcast | AluOp::UConvert) && list.contains(&entry)) {
            list.push(entry);
        }
    }
    Ok(list)
}

/// Checks that the module has only what the description allows.
fn check_form(module: &Module, options: &Options) -> Result<(), Box<dyn std::error::Error>> {
    if module.all_insts().any(|inst| matches!(module.op(inst), Op::Call(_))) {
        return Err("a call is left".into());
    }
    if options.back_end.as_ref().is_some_and(|it| it.plain_control_flow) {
        lower::require_plain_control_flow(module)?;
    }
    let mut again = module.clone();
    let before = live_arithmetic(&mut again)?;
    lower::legalize(&mut again, &options.legalize.clone().native())?;
    if live_arithmetic(&mut again)? != before {
        return Err("legalizing again changes the module".into());
    }
    Ok(())
}

/// Returns whether the program was compiled, and not refused for a stated limit.
fn check(program: &RandomProgram, options: &Options) -> Result<bool, Box<dyn std::error::Error>> {
    let (mut module, mut job) = (program.module.clone(), program.job.clone());
    match compile(&mut module, &mut job, options) {
        Err(error) if LIMITS.iter().any(|limit| error.to_string().contains(limit)) => return Ok(false),
        result => result?,
    }
    let outcome = Program::new(&module, &job)?.run_with(Intrinsics::new().define_ops(&[&MULTIPLY_ADD]))?;
    if let Some(warning) = outcome.warnings.first() {
        return Err(warning.to_string().into());
    }
    outcome.keeps(&program.outcome())?;
    check_form(&module, options)?;
    Ok(true)
}

#[test]
fn random_back_ends_keep_results() {
    let seeds = seeds_or(0..32);
    let (mut compiled, mut failures) = (0, Vec::new());
    for seed in seeds.clone() {
        let program = RandomProgram::new(seed, Features::all());
        let options = description(&mut Rng::with_seed(seed), &program);
        match check(&program, &options) {
            Ok(is_compiled) => compiled += usize::from(is_compiled),
            Err(error) => {
                println!("seed {seed} fails: {error}\n{options:?}\n");
                failures.push(seed);
            }
        }
    }
    assert!(failures.is_empty(), "these seeds fail; TEPUI_SEEDS=N..N+1 replays one: {failures:?}");
    assert!(compiled >= seeds.count() / 2, "too many programs are refused");
}
