//! Whole shaders through the example back end, against their jobs and against the interpreter.

use std::fs;

use tepui::Module;
use tepui::exec::{Job, Outcome};
use tepui_testing::{Features, RandomProgram, hazards, seeds_or, to_bytes};

fn emulate(module: Module, job: &Job) -> Result<Outcome, Box<dyn std::error::Error>> {
    let kernel = simt::compile(module, job)?;
    Ok(Outcome::of_buffers(job, simt::run(&kernel, job).map_err(|error| format!("{kernel}\n{error}"))?))
}

#[test]
fn every_hazard_gives_its_expected_values() {
    for case in hazards() {
        let job = Job::parse(&fs::read_to_string(case.path().with_extension("json")).unwrap()).unwrap();
        let outcome = emulate(tepui::read(&to_bytes(&case.spirv())).unwrap(), &job);
        let checked = outcome.and_then(|outcome| Ok(outcome.check(&job)?));
        checked.unwrap_or_else(|error| panic!("{}: {error}", case.path().display()));
    }
}

fn assert_agrees(seed: u64, mut program: RandomProgram) {
    // Addresses end up in buffers, so the interpreter must use the machine's.
    for (index, buffer) in program.job.buffers.iter_mut().enumerate() {
        buffer.address = Some(simt::address_of(index));
    }
    let outcome = emulate(program.module.clone(), &program.job);
    let kept = outcome.and_then(|outcome| Ok(outcome.keeps(&program.outcome())?));
    kept.unwrap_or_else(|error| panic!("{}\n{error}\nseed {seed}", program.module));
}

#[test]
fn random_programs_agree_with_the_interpreter() {
    seeds_or(0..20).for_each(|seed| assert_agrees(seed, RandomProgram::new(seed, Features::all())));
}

/// These keep many values in scalar registers, across branches that only some lanes take.
#[test]
fn branching_programs_agree_with_the_interpreter() {
    for seed in seeds_or(0..60) {
        let mut program = RandomProgram::branching(seed, Features::CALLS | Features::SUBGROUPS);
        program.job.subgroup_size = 4 << (seed % 4);
        assert_agrees(seed, program);
    }
}
