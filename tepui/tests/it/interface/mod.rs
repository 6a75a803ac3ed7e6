//! Tests of the passes that remove the derefs which explicit IO leaves: stage IO, handles and locals.
//!
//! The interpreter runs each shader before and after, on made-up inputs.

mod discard;
mod handles;
mod limits;
mod linking;
mod locals;
mod packing;
mod preamble;
mod precision;
mod presence;
mod samples;
mod stage_io;
mod stages;
mod summary;
mod system_values;

pub(crate) use handles::number_by_table;
use tepui::ir::{Error, Op, Stage};
use tepui::{Module, NamedPass, Options, Progress};
use tepui_exec::{Intrinsics, Job, Outcome, Program};
use tepui_testing::read_spirv;

/// Compiles GLSL, less its `#version` line.
pub(crate) fn glsl(stage: &str, source: &str) -> Module {
    let words = tepui_testing::compile_glsl(stage, &format!("#version 460\n{source}"));
    read_spirv(&words)
}

fn run_passes(module: &mut Module, names: &[&str]) -> Result<Progress, Error> {
    names.iter().try_fold(Progress::Unchanged, |progress, name| {
        let progress = progress | NamedPass::find(name).unwrap().run(module, &Options::default())?;
        module.validate().map(|()| progress)
    })
}

pub(crate) fn ops(module: &Module) -> impl Iterator<Item = Op> {
    module.all_insts().map(|inst| module.op(inst))
}

/// The interpreter has no tessellator or mesh to give, so each invocation of such a stage runs alone, as a vertex.
fn runnable(module: &Module) -> Module {
    let mut module = module.clone();
    for entry in module.entry_points_mut() {
        if !matches!(entry.stage, Stage::GLCompute | Stage::Fragment) {
            (entry.stage, entry.workgroup_size) = (Stage::Vertex, None);
        }
    }
    module
}

fn made_up_job(module: &Module) -> Result<Job, tepui_exec::Error> {
    tepui_testing::made_up_job(&runnable(module))
}

fn run(module: &Module, job: &Job) -> Result<Outcome, tepui_exec::Error> {
    let mut intrinsics = Intrinsics::new();
    for name in ["spv.EmitVertex", "spv.EndPrimitive", "spv.SetMeshOutputsEXT"] {
        intrinsics.define(name, |_| Ok(()));
    }
    Program::new(&runnable(module), job)?.run_with(&mut intrinsics)
}

/// Runs `pass`, which must change the module but not the results of `job`.
#[track_caller]
fn assert_keeps_job(
    module: &mut Module,
    job: &Job,
    pass: impl FnOnce(&mut Module) -> Result<Progress, Error>,
) {
    let before = run(module, job).unwrap_or_else(|error| panic!("{error}\n{module}"));
    assert_eq!(before.warnings, []);
    let has_output = before.outputs.iter().any(|output| output.undefined.contains(&0));
    let has_stored = before.buffers.iter().zip(&job.buffers).any(|(after, start)| after.bytes != start.bytes);
    assert!(has_output || has_stored, "the shader has no results to compare");

    assert_eq!(pass(module), Ok(Progress::Changed));
    let after = run(module, job).unwrap_or_else(|error| panic!("{error}\n{module}"));
    after.keeps(&before).unwrap_or_else(|difference| panic!("{difference}\n{module}"));
}

#[track_caller]
fn assert_keeps(module: &mut Module, pass: impl FnOnce(&mut Module) -> Result<Progress, Error>) {
    assert_keeps_job(module, &made_up_job(module).unwrap(), pass);
}
