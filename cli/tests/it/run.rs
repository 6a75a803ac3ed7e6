use crate::Sandbox;

/// Each invocation divides 60 by its word.
const DIVIDE: &str = r#"tepui 1
struct $Data block { words: array<u32, stride(4)> [offset(0)] }
var @data: ssbo $Data [binding(0, 0)]
var @index: input u32 [built_in(LocalInvocationIndex)]
entry compute "main" @main [workgroup_size(2, 1, 1)]
fn @main() {
  %data = deref.var @data
  %words = deref.struct %data, 0
  %index.pointer = deref.var @index
  %index = load %index.pointer
  %mine = deref.array %words, %index
  %word = load %mine [at("divide.comp", 7, 3)]
  %quotient = udiv 60, %word
  store %mine, %quotient
  return
}"#;

fn sandbox(words: &str, expected: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("divide.tep", DIVIDE);
    let buffers = format!(r#""buffers": [{{"name": "data", "binding": 0, "u32": {words}}}]"#);
    let expect = format!(r#""expect": [{{"name": "data", "u32": {expected}}}]"#);
    sandbox.write("job.json", format!("\u{feff}{{\r\n{buffers},\r\n{expect}\r\n}}"));
    sandbox
}

#[test]
fn the_results_are_the_same_at_each_stage() {
    let sandbox = sandbox("[4, 6]", "[15, 10]");
    let printed = sandbox.run(0, "run divide.tep --job job.json");
    assert_eq!(printed.stderr, "");
    sandbox.run(0, "run divide.tep --job job.json -O --lower-io -o out.json");
    assert_eq!(sandbox.json("out.json")["buffers"][0]["hex"], "0f0000000a000000");
    assert_eq!(sandbox.read("out.json"), printed.stdout);
}

#[test]
fn a_failed_expectation_is_named_and_the_results_are_still_written() {
    let sandbox = sandbox("[4, 6]", "[15, 11]");
    sandbox
        .run(1, "run divide.tep --job job.json -o out.json")
        .says("job.json: `data` has 10 at byte 4; expected 11");
    assert_eq!(sandbox.json("out.json")["buffers"][0]["name"], "data");
}

#[test]
fn a_finding_stops_the_run_and_a_warning_does_not() {
    let short = sandbox("[4]", "[15]");
    let stopped = short.run(1, "run divide.tep --job job.json -o out.json --strict");
    stopped.says("error: divide.tep").says("divide.comp:7:3").says("invocation (1, 0, 0)");
    assert!(!short.list("").contains(&"out.json".into()));

    short.run(0, "run divide.tep --job job.json").says("warning: divide.tep").says("outside buffer `data`");

    let by_zero = sandbox("[4, 0]", "[15]");
    by_zero.run(1, "run divide.tep --job job.json --strict").says("--strict allows no warning");
    let ran = by_zero.run(0, "run divide.tep --job job.json");
    ran.says("warning: divide.tep").says("an undefined value is stored at byte 4 of `data`");
}

#[test]
fn a_bad_job_is_refused_by_name() {
    let sandbox = sandbox("[-1]", "[0]");
    sandbox.run(1, "run divide.tep --job job.json").says("job.json: buffers[0].u32[0]: invalid value");
    sandbox.run(1, "run divide.tep --job absent.json").says("absent.json: cannot read it");
    sandbox.pipe(1, "run divide.tep --job -", b"\xe9{}").says("<stdin>: byte 0: a job must be UTF-8");
    sandbox.pipe(1, "run divide.tep --job -", br#"{"buffers": []}"#).says("no buffer at set 0, binding 0");
    sandbox.run(2, "run - --job -").says("both");
    sandbox.run(2, "run divide.tep").says("--job");
}

#[test]
fn cooperative_matrices_run_at_the_size_and_constants_of_the_job() {
    let source = "#version 460
        // Version: 1.5
        #pragma use_vulkan_memory_model
        #extension GL_KHR_cooperative_matrix : require
        #extension GL_KHR_memory_scope_semantics : require
        layout(local_size_x = 8) in;
        layout(constant_id = 0) const uint side = 16;
        layout(binding = 0) buffer Data { uint words[]; };
        #define MATRIX(use) coopmat<uint, gl_ScopeSubgroup, side, side, use>
        void main() {
          MATRIX(gl_MatrixUseA) a;
          MATRIX(gl_MatrixUseB) b;
          coopMatLoad(a, words, 0, side, gl_CooperativeMatrixLayoutRowMajor);
          coopMatLoad(b, words, 0, side, gl_CooperativeMatrixLayoutRowMajor);
          MATRIX(gl_MatrixUseAccumulator) c = coopMatMulAdd(a, b, MATRIX(gl_MatrixUseAccumulator)(100));
          for (int i = 0; i < c.length(); i++) c[i] += 1000;
          coopMatStore(c, words, 4, side, gl_CooperativeMatrixLayoutRowMajor);
        }";
    let sandbox = Sandbox::new();
    sandbox.write("square.spv", tepui_testing::to_bytes(&tepui_testing::compile_glsl("comp", source)));
    let write_job = |size: u32| {
        let buffers = r#""buffers": [{"name": "data", "binding": 0, "u32": [1, 2, 3, 4, 0, 0, 0, 0]}]"#;
        let expect = r#""expect": [{"name": "data", "at": 16, "u32": [1107, 1110, 1115, 1122]}]"#;
        sandbox.write(
            "job.json",
            format!(r#"{{"subgroup_size": {size}, "spec": {{"0": 2}}, {buffers}, {expect}}}"#),
        );
    };
    for (size, options) in [(1, ""), (8, ""), (2, " -O --lower-io")] {
        write_job(size);
        sandbox.run(0, &format!("run square.spv --job job.json --strict{options}"));
    }
    write_job(16);
    sandbox.run(1, "run square.spv --job job.json").says("width of 8 must be a multiple of");
}

#[test]
fn a_race_is_a_finding_only_when_races_are_looked_for() {
    let sandbox = sandbox("[4, 6]", "[15, 10]");
    let plain = sandbox.run(0, "run divide.tep --job job.json");
    assert_eq!(sandbox.run(0, "run divide.tep --job job.json --races --seed 5").stdout, plain.stdout);
    sandbox.run(2, "run divide.tep --job job.json --seed 5").says("--races");

    sandbox.write(
        "job.json",
        r#"{"workgroups": [2], "buffers": [{"name": "data", "binding": 0, "u32": [4, 6]}]}"#,
    );
    sandbox.run(0, "run divide.tep --job job.json");
    for passes in ["", "-O --lower-io"] {
        let raced = sandbox.run(1, &format!("run divide.tep --job job.json --races {passes}"));
        raced.says("data race on `data.words[0]`, at byte 0 of buffer `data`").says("different workgroups");
        raced.says("divide.comp:7:3: load by invocation (0, 0, 0) of workgroup (1, 0, 0)");
        assert_eq!(raced.text(), "");
    }
}
