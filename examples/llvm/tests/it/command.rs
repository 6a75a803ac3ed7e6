//! The `tepui-llvm` command.

use std::fs;
use std::process::Command;

use tepui_testing::{compile_glsl, to_bytes};

/// Runs the command on a shader and a job, and gives its status, its output and its messages.
fn tepui_llvm(arguments: &str, source: &str, job: &str) -> (Option<i32>, String, String) {
    let folder = tempfile::tempdir().unwrap();
    let source = format!("#version 460\n#extension GL_EXT_buffer_reference : require\n{source}");
    fs::write(folder.path().join("in.spv"), to_bytes(&compile_glsl("comp", &source))).unwrap();
    fs::write(folder.path().join("job.json"), job).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_tepui-llvm"));
    let ran = command.args(arguments.split(' ')).current_dir(&folder).output().unwrap();
    let [output, messages] = [ran.stdout, ran.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (ran.status.code(), output, messages)
}

const RUN: &str = "run in.spv --job job.json";
const SCATTER: &str = "layout(binding = 0) buffer Data { uint data[]; }; void main() { data[data[0]] = 7; }";

#[test]
fn emit_writes_the_triple() {
    let (status, output, _) = tepui_llvm("emit --triple amdgcn in.spv", SCATTER, "");
    assert_eq!(status, Some(0));
    assert!(
        output.contains("amdgcn-amd-amdhsa") && output.contains("define amdgpu_kernel void @shader("),
        "{output}"
    );
}

#[test]
fn a_failed_expectation_comes_after_the_results() {
    let job = r#"{"buffers": [{"name": "data", "binding": 0, "u32": [1, 0]}], "expect": [{"name": "data", "u32": [1, 8]}]}"#;
    let (status, output, messages) = tepui_llvm(RUN, SCATTER, job);
    assert_eq!(status, Some(1));
    assert!(output.contains("0100000007000000") && messages.contains("expected 8"), "{output}{messages}");
}

#[test]
fn a_store_outside_a_buffer_does_nothing() {
    let (status, output, _) =
        tepui_llvm(RUN, SCATTER, r#"{"buffers": [{"name": "data", "binding": 0, "u32": [536870912]}]}"#);
    assert_eq!(status, Some(0));
    assert!(output.contains(r#""00000020""#), "{output}");
}

#[test]
fn bad_input_is_reported() {
    let follows_null = "layout(buffer_reference) buffer Node { uint value; };
        layout(binding = 0) buffer Data { Node node; };
        void main() { node.value = 1; }";
    let zeros = r#"{"buffers": [{"name": "data", "binding": 0, "zeros": 8}]}"#;
    for (arguments, source, job, status, message) in [
        (RUN, follows_null, zeros, 1, "the shader crashed"),
        (RUN, SCATTER, r#"{"buffers": []}"#, 1, "the job binds nothing at set 0, binding 0"),
        (RUN, SCATTER, "{", 1, "job.json: "),
        ("run in.spv --job job.json --triple amdgcn", SCATTER, zeros, 1, "written, but not run"),
        ("emit job.json --triple host", SCATTER, zeros, 1, "job.json: "),
        ("emit in.spv --triple mips", SCATTER, zeros, 1, "`mips` is no triple"),
        ("emit in.spv", SCATTER, zeros, 2, "usage: "),
    ] {
        let (found, _, messages) = tepui_llvm(arguments, source, job);
        assert!(found == Some(status) && messages.contains(message), "{arguments}: {found:?}, {messages}");
    }
}

#[test]
fn an_output_may_not_replace_an_input() {
    for arguments in ["emit in.spv --triple host -o ./in.spv", "run in.spv --job job.json -o job.json"] {
        let (status, _, messages) = tepui_llvm(arguments, SCATTER, "{}");
        assert_eq!(status, Some(2));
        assert!(messages.contains("which is an input"), "{messages}");
    }
}
