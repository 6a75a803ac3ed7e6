//! GLSL shaders under Vulkan's memory model, before and after passes.

mod passes;
mod shaders;

use tepui_exec::{Buffer, Job};
use tepui_memory_model::{Model, Options, Report, Subject};
use tepui_testing::{compile_glsl_with_lines, to_bytes};

const SPIN_LOCK: &str = include_str!("../../../../memory-model/samples/spin-lock.comp");

const PREAMBLE: &str = "#version 450
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#define ME gl_LocalInvocationIndex
#define ACQUIRE gl_ScopeWorkgroup, gl_StorageSemanticsBuffer | gl_StorageSemanticsShared, gl_SemanticsAcquire
#define RELEASE gl_ScopeWorkgroup, gl_StorageSemanticsBuffer | gl_StorageSemanticsShared, gl_SemanticsRelease
#define RELAXED gl_ScopeWorkgroup, 0, 0
layout(local_size_x = 2) in;
";

const VULKAN: &str = "#pragma use_vulkan_memory_model
layout(binding = 0) buffer Flags { uint flags[4]; };
layout(binding = 1) workgroupcoherent buffer Data { uint data[4]; };
layout(binding = 2) buffer Seen { uint seen[4]; };
";

/// A shader on buffers of four words.
fn subject_of(source: &str, buffers: &[&str]) -> Subject {
    let module = tepui::read(&to_bytes(&compile_glsl_with_lines("comp", source))).unwrap();
    let buffer = |(binding, name): (u32, &&str)| Buffer::of_words(*name, &[0; 4]).bound_at(0, binding);
    Subject::new(module, Job::new((0..).zip(buffers).map(buffer)))
}

/// Two invocations.
fn subject(declarations: &str, main: &str) -> Subject {
    subject_of(&format!("{PREAMBLE}{declarations}\nvoid main() {{ {main} }}"), &["flags", "data", "seen"])
}

fn explore(subject: &Subject) -> Report {
    let report = tepui_memory_model::explore(subject, &Model::vulkan(), &Options::default()).unwrap();
    assert!(report.completeness.is_complete(), "{}", report.completeness);
    report
}

/// For each outcome, the written words of one buffer.
fn values(report: &Report, buffer: &str) -> Vec<Vec<u32>> {
    let words = |values: &[(String, Option<u32>)]| {
        values.iter().filter(|word| word.0.starts_with(buffer)).map(|word| word.1.unwrap()).collect()
    };
    report.outcomes.iter().map(|outcome| words(&outcome.values)).collect()
}
