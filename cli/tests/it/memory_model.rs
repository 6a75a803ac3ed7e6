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
    let short = "explore lock.spv --job spin-lock.json --budget 100";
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

#[test]
fn mistakes_get_advice() {
    let sandbox = sandbox();
    sandbox.write("typo.cat", "acyclic po | [ACQQ]; rf");
    sandbox.write("broken.cat", "acyclic po | sw");
    sandbox.run(0, "litmus message-passing.litmus --model typo.cat").says("the set `ACQQ` is empty");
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
