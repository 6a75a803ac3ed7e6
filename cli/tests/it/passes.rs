//! Passes by name.

use std::fs;

use tepui_testing::files_in;

use crate::Sandbox;

#[test]
fn every_file_test_can_be_replayed() {
    let sandbox = Sandbox::new();
    for path in files_in(concat!(env!("CARGO_MANIFEST_DIR"), "/../tepui/tests/files"), &["tep"]) {
        let source = fs::read_to_string(&path).unwrap();
        let snapshot = fs::read_to_string(path.with_extension("snap")).unwrap();
        let (kind, passes) = source.lines().next().unwrap().split_once(": ").unwrap();
        sandbox.0.write("case.tep", &source);
        let command = format!("compile case.tep --passes {passes} --emit text");
        if kind == "// refused" {
            sandbox.run(1, &command).says(snapshot.trim().trim_start_matches("error: "));
        } else {
            assert_eq!(sandbox.run(0, &command).text(), snapshot, "{}", path.display());
        }
    }
}

#[test]
fn a_pass_can_be_skipped_but_only_one_that_would_run() {
    let sandbox = Sandbox::new();
    let text = |options| sandbox.run(0, &format!("compile particles.spv --emit text {options}")).stdout;
    assert_eq!(text("-O --lower-io --skip-pass optimize"), text("--lower-io"));
    sandbox.run(2, "compile particles.spv --skip-pass optimize").says("--skip-pass names `optimize`");
}

#[test]
fn the_passes_before_writing_can_be_watched_and_change_no_output() {
    let sandbox = Sandbox::new();
    let watched = sandbox.run(
        0,
        "compile particles.spv --lower-io -o - --validate-each --time-passes --print-after raise-explicit-io",
    );
    watched.says("after raise-explicit-io").says("ms  shorten-exits");
    assert_eq!(watched.stdout, sandbox.run(0, "compile particles.spv --lower-io -o -").stdout);
}
