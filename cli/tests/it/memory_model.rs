//! `tepui litmus` and `tepui explore`.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::json;
use tepui_testing::{compile_glsl, files_in, to_bytes, tools};

use crate::Sandbox;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Holds the laboratory's samples under their own names, and the spin lock as `lock.spv`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for path in files_in(format!("{ROOT}/memory-model/samples"), &["litmus", "test", "comp", "json"]) {
        sandbox.write(path.file_name().unwrap().to_str().unwrap(), fs::read(&path).unwrap());
    }
    sandbox.write("lock.spv", to_bytes(&compile_glsl("comp", &text(&sandbox, "spin-lock.comp"))));
    sandbox
}

fn text(sandbox: &Sandbox, name: &str) -> String {
    String::from_utf8(sandbox.read(name)).unwrap()
}

#[test]
fn litmus_writes_its_answers_even_when_a_query_disagrees() {
    let sandbox = sandbox();
    sandbox.run(0, "litmus message-passing.litmus --json out.json");
    assert_eq!(sandbox.json("out.json"), json!({"complete": true, "condition": false, "race_free": true}));
    sandbox.run(0, "litmus message-passing.test");
    let wrong = text(&sandbox, "message-passing.test").replace("NOSOLUTION", "SATISFIABLE");
    sandbox.pipe(1, "litmus - --json out.json", wrong.as_bytes()).says("disagrees with query 2");
    assert_eq!(sandbox.json("out.json"), json!({"complete": true, "queries": [true, false]}));
}

#[test]
fn a_search_that_is_cut_short_never_passes() {
    let sandbox = sandbox();
    sandbox.run(1, "litmus message-passing.litmus --budget 2 --json out.json").says("--budget raises it");
    assert_eq!(sandbox.json("out.json"), json!({"complete": false, "condition": null, "race_free": null}));
    let short = "explore lock.spv --job spin-lock.json --budget 10";
    let ran = sandbox.run(0, short);
    assert!(ran.text().contains("(incomplete") && !ran.text().contains("race-free"), "{}", ran.text());
    sandbox.run(1, &format!("{short} --check")).says("incomplete");
    sandbox.run(1, &format!("{short} --against -O")).says("`unknown`");
}

#[test]
fn explore_gives_json_and_pictures_after_any_passes() {
    let sandbox = sandbox();
    let passes = "-O --lower-io=ssbo=global64 --address-table 7:0";
    let ran = sandbox
        .run(0, &format!("explore lock.spv --job spin-lock.json --check --json - --dot dots {passes}"));
    let json: serde_json::Value = serde_json::from_slice(&ran.stdout).unwrap();
    assert_eq!(json["outcomes"][0]["values"], json!({"lock": 0, "count": 2}));
    assert_eq!(sandbox.list("dots"), ["outcome-1.dot"]);
    assert!(text(&sandbox, "dots/outcome-1.dot").starts_with("digraph"));
}

/// Writes `NAME.spv`, in which two invocations share the words `lock` and `count` of the spin lock's job.
fn write_shader(sandbox: &Sandbox, name: &str, main: &str) {
    let source = format!(
        "#version 450
        #extension GL_KHR_memory_scope_semantics : require
        #pragma use_vulkan_memory_model
        layout(local_size_x = 2) in;
        layout(binding = 0) buffer Lock {{ uint lock; }};
        layout(binding = 1) buffer Count {{ uint count; }};
        #define ME gl_LocalInvocationIndex
        #define RELAXED gl_ScopeWorkgroup, 0, 0
        #define TAKE(it) while (atomicExchange(it, 1u, RELAXED) != 0u) {{}}
        #define FREE(it) atomicStore(it, 0u, RELAXED);
        void main() {{ {main} }}"
    );
    sandbox.write(&format!("{name}.spv"), to_bytes(&compile_glsl("comp", &source)));
}

#[test]
fn a_deadlock_fails_a_check_and_shows_its_witness() {
    let sandbox = sandbox();
    let in_order = "TAKE(lock) TAKE(count) FREE(count) FREE(lock)";
    write_shader(&sandbox, "ordered", in_order);
    let crossed =
        format!("if (ME == 0) {{ {in_order} }} else {{ TAKE(count) TAKE(lock) FREE(count) FREE(lock) }}");
    write_shader(&sandbox, "crossed", &crossed);
    let explore = |status, rest| sandbox.run(status, &format!("explore --job spin-lock.json {rest}"));
    explore(0, "ordered.spv --check");
    let ran = explore(1, "crossed.spv --check --json out.json");
    assert!(ran.says("it can hang").text().contains("    rf: "), "{}", ran.text());
    let fault = &sandbox.json("out.json")["faults"][0];
    assert_eq!(fault["kind"], "hang");
    assert_eq!(fault["stuck"][0]["action"], "spins on read count = 1");
    assert_eq!(fault["stuck"][1]["action"], "spins on read lock = 1");

    let ran = explore(1, "ordered.spv --against=crossed.spv");
    assert!(ran.text().starts_with("new-fault-1: hang") && ran.text().ends_with("has a new way to hang\n"));
    let ran = explore(0, "crossed.spv --against -O --lower-io");
    assert!(ran.text().ends_with("\nsound: nothing is new, but the input can hang\n"), "{}", ran.text());
}

#[test]
fn an_invocation_that_spins_keeps_the_others_at_a_barrier() {
    let sandbox = sandbox();
    let wait = "if (ME == 0) while (atomicLoad(lock, RELAXED) == 0u) {}";
    write_shader(&sandbox, "in", &format!("count = ME; {wait} barrier(); atomicStore(lock, 1u, RELAXED);"));
    sandbox.run(1, "explore in.spv --job spin-lock.json --check --json out.json").says("it has a race");
    let stuck = &sandbox.json("out.json")["faults"][0]["stuck"];
    assert_eq!([&stuck[0]["action"], &stuck[1]["action"]], ["spins on read lock = 0", "waits at a barrier"]);
}

#[test]
fn models_differ_on_races_too() {
    let sandbox = sandbox();
    let store = "st.atom.wg.sc0 x, 1";
    sandbox.write(
        "in.litmus",
        format!("Vulkan t\n{{}}\nP0@sg 0, wg 0, qf 0 | P1@sg 0, wg 1, qf 0;\n{store} | {store};\n"),
    );
    let ran = sandbox.run(0, "explore in.litmus --model sc --compare vulkan --json out.json");
    assert!(ran.text().starts_with("race-1: racy, only under vulkan\n  in.litmus:4: P0"), "{}", ran.text());
    assert!(ran.text().ends_with("the models differ on 1 race\n"), "{}", ran.text());
    let models = &sandbox.json("out.json")["models"];
    assert_eq!(
        [&models[0]["races_only_here"], &models[1]["races_only_here"]],
        [&json!([]), &models[1]["races"]]
    );
    let ran = sandbox.run(0, "explore in.litmus --compare vulkan-nochains");
    assert!(ran.text().ends_with("the models agree\n"), "{}", ran.text());
}

#[test]
fn mistakes_get_advice() {
    let sandbox = sandbox();
    sandbox.write("typo.cat", "acyclic po | [ACQQ]; rf");
    sandbox.write("broken.cat", "acyclic po | sw");
    sandbox.run(1, "litmus message-passing.litmus --model typo.cat").says("typo.cat:1:15: `ACQQ`");
    sandbox.write("tag.cat", "include \"vulkan.cat\" acyclic po | [SEQ]; rf");
    sandbox.run(0, "litmus message-passing.litmus --model tag.cat").says("the set `SEQ` is empty");
    sandbox
        .run(1, "litmus message-passing.litmus --model broken.cat")
        .says("broken.cat:1:14: `sw` is not defined");
    sandbox.run(2, "litmus message-passing.litmus --model tso").says("one of vulkan, sc");
    sandbox.pipe(1, "litmus -", b"X86 test").says("<stdin>:1:1: expected `Vulkan`");
    sandbox.run(2, "explore lock.spv").says("give --job");
    sandbox.run(2, "explore message-passing.litmus --against").says("needs passes");
    sandbox.run(1, "explore message-passing.litmus --witness race-1").says("`race-1`");
    sandbox.run(1, "explore lock.spv --job spin-lock.json --alias lock=key").says("no buffer `key`");
}

/// Runs each line of the tutorial that starts with `$`, and compares what it prints with the lines after it.
#[test]
fn the_tutorial_is_true() {
    let sandbox = sandbox();
    sandbox.write(
        "release-acquire.cat",
        fs::read(format!("{ROOT}/memory-model/models/release-acquire.cat")).unwrap(),
    );
    let programs = [env!("CARGO_BIN_EXE_tepui").into(), tools::program("glslangValidator")];
    let system = env::var_os("PATH").unwrap();
    let folders = programs.iter().filter_map(|program| program.parent()).map(Path::to_owned);
    let path = env::join_paths(folders.chain(env::split_paths(&system))).unwrap();

    let tutorial = fs::read_to_string(format!("{ROOT}/docs/memory-model-tutorial.md")).unwrap();
    let sessions = tutorial.split("```console").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let steps: Vec<_> = sessions.flat_map(|session| session.split("\n$ ").skip(1)).collect();
    assert!(steps.len() > 10);
    for step in steps {
        let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
        let mut shell = Command::new("sh");
        let output =
            shell.args(["-c", command]).env("PATH", &path).current_dir(sandbox.0.path()).output().unwrap();
        // A line that is just `...` stands for any lines, on either stream.
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let matches = match expected.trim_end().split_once("\n...\n") {
            Some((head, tail)) => printed.starts_with(head) && printed.trim_end().ends_with(tail),
            None => printed.trim_end() == expected.trim_end(),
        };
        assert!(matches, "$ {command}\n{printed}");
    }
}

#[test]
fn a_test_in_another_dialect_needs_a_model_in_its_terms() {
    let sandbox = Sandbox::new();
    sandbox.write("lock.litmus", include_str!("../../../memory-model/samples/ptx-lock.litmus"));
    sandbox.write("ptx.cat", include_str!("../../../memory-model/samples/ptx-lite.cat"));
    assert!(sandbox.run(0, "litmus lock.litmus --model ptx.cat").text().contains("(count == 2) is true"));
    sandbox.run(1, "litmus lock.litmus").says("means nothing for this PTX program");
    // A model's title starts as a test does, and must not hide its mistake.
    sandbox.write("typo.cat", "PTX\nlet hb = po | fx\nacyclic hb");
    sandbox.run(1, "litmus lock.litmus --model typo.cat").says("`fx` is not defined");
}
