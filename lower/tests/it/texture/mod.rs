//! Texture lowerings, run before and after on random images and coordinates.

mod formats;
mod on_driver;
mod operations;
mod refusals;
mod scene;
mod split;

use tepui_exec::{Job, Outcome};
use tepui_ir::{Image, Inst, Module, Op};
use tepui_testing::{LayoutRules, assert_valid, compile_glsl};

fn glsl(stage: &str, source: &str) -> Module {
    tepui_spirv_front::read_words(&compile_glsl(stage, source)).unwrap()
}

/// The module as SPIR-V, which must be valid, read back.
#[track_caller]
fn through_spirv(module: &Module) -> Module {
    module.validate().unwrap();
    let words = tepui_spirv_back::write(module).unwrap();
    assert_valid(&words, LayoutRules::Scalar);
    tepui_spirv_front::read_words(&words).unwrap()
}

/// A run that has no finding.
#[track_caller]
fn run(module: &Module, job: &Job) -> Outcome {
    let outcome = tepui_exec::run(module, job).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(outcome.warnings, []);
    outcome
}

fn image_ops(module: &Module) -> impl Iterator<Item = (Inst, Image)> {
    module
        .all_insts()
        .filter_map(|inst| if let Op::Image(image) = module.op(inst) { Some((inst, image)) } else { None })
}
