//! The passes of `src/subgroup`, each run in the interpreter before and after.

mod atomics;
mod descriptors;
mod folding;
mod matrices;
mod operations;

use tepui_exec::{Buffer, Job, Outcome};
use tepui_ir::{Module, Op, Subgroup, SubgroupOp};
use tepui_testing::{LayoutRules, assert_valid, compile_glsl};

/// A shader that has the subgroup extensions, and an array of `words` at binding 0.
fn glsl(stage: &str, source: &str) -> Module {
    let source = format!(
        "#version 460
        // Version: 1.5
        #extension GL_KHR_shader_subgroup_arithmetic : require
        #extension GL_KHR_shader_subgroup_ballot : require
        #extension GL_KHR_memory_scope_semantics : require
        #extension GL_EXT_nonuniform_qualifier : require
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        #extension GL_EXT_shader_subgroup_extended_types_int64 : require
        layout(binding = 0) buffer Out {{ uint words[]; }};
        {source}"
    );
    tepui_spirv_front::read_words(&compile_glsl(stage, &source)).unwrap()
}

fn job(subgroup_size: u32, words: u32) -> Job {
    let mut job = Job::new([Buffer::of_words("out", &vec![0; words as usize]).bound_at(0, 0)]);
    job.subgroup_size = subgroup_size;
    job
}

#[track_caller]
fn run(module: &Module, job: &Job) -> Outcome {
    let outcome = tepui_exec::run(module, job).unwrap_or_else(|error| panic!("{error}\n{module}"));
    assert!(outcome.warnings.is_empty(), "{}\n{module}", outcome.warnings[0]);
    outcome
}

fn optimized(mut module: Module) -> Module {
    tepui_opt::optimize(&mut module, &Default::default()).unwrap();
    module
}

fn through_spirv(module: &Module) -> Module {
    let words = tepui_spirv_back::write(module).unwrap();
    assert_valid(&words, LayoutRules::Scalar);
    tepui_spirv_front::read_words(&words).unwrap()
}

fn count(module: &Module, is_counted: impl Fn(Op) -> bool) -> usize {
    module.all_insts().filter(|&inst| is_counted(module.op(inst))).count()
}

fn is_loop(op: Op) -> bool {
    op == Op::Loop
}

fn is_shuffle(op: Op) -> bool {
    op == Op::Subgroup(Subgroup::Basic(SubgroupOp::Shuffle))
}
