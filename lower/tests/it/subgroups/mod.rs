//! The passes of `src/subgroup`, each run in the interpreter before and after.

mod atomics;
mod descriptors;
mod folding;
mod matrices;
mod operations;

use tepui_exec::{Buffer, Job};
use tepui_ir::{Module, Op, Subgroup, SubgroupOp};
use tepui_testing::{compile_glsl, read_spirv};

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
    read_spirv(&compile_glsl(stage, &source))
}

fn job(subgroup_size: u32, words: u32) -> Job {
    let mut job = Job::new([Buffer::of_words("out", &vec![0; words as usize]).bound_at(0, 0)]);
    job.subgroup_size = subgroup_size;
    job
}

fn optimized(mut module: Module) -> Module {
    tepui_opt::optimize(&mut module, &Default::default()).unwrap();
    module
}

fn is_loop(op: Op) -> bool {
    op == Op::Loop
}

fn is_shuffle(op: Op) -> bool {
    op == Op::Subgroup(Subgroup::Basic(SubgroupOp::Shuffle))
}
