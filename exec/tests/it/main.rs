//! The interpreter's tests.

mod alu_on_driver;
mod compute;
mod extensions;
mod findings;
mod floats;
mod graphics;
mod job_files;
mod opencl_std;
mod sampling;
mod stepping;
mod subgroups;
mod vulkan_rules;

use tepui_exec::{Buffer, Job, Outcome};
use tepui_ir::Module;

/// A compute shader in which `%words` points to the buffer's words, `%id` is the invocation's index in the
/// dispatch, and `%mine` points to the word at that index.
fn kernel(declarations: &str, width: u32, body: &str) -> Module {
    parse(&format!(
        r#"{declarations}
        struct $Data block {{ words: array<u32, stride(4)> [offset(0)] }}
        var @data: ssbo $Data [binding(0, 0)]
        var @id: input vec3<u32> [built_in(GlobalInvocationId)]
        entry compute "main" @main [workgroup_size({width}, 1, 1)]
        fn @main() {{
          %data = deref.var @data
          %words = deref.struct %data, 0
          %id.pointer = deref.var @id
          %ids = load %id.pointer
          %id = extract %ids, 0
          %mine = deref.array %words, %id
          {body}
          return
        }}"#
    ))
}

fn parse(text: &str) -> Module {
    Module::parse(&format!("tepui 1\n{text}")).unwrap_or_else(|error| panic!("{error}"))
}

fn job(words: &[u32]) -> Job {
    Job::new([Buffer::of_words("data", words).bound_at(0, 0)])
}

#[track_caller]
fn run(module: &Module, job: &Job) -> Outcome {
    tepui_exec::run(module, job).unwrap_or_else(|error| panic!("{error}"))
}

/// The first buffer after a run that must have no warnings.
#[track_caller]
fn words(module: &Module, job: &Job) -> Vec<u32> {
    let outcome = run(module, job);
    assert_eq!(outcome.warnings, []);
    outcome.buffers[0].words()
}
