use std::panic::catch_unwind;

use tepui_ir::{Error, Module, Progress};
use tepui_testing::{Scratch, file_tests};

const BODY: &str = "tepui 1\nvar @unused: private u32\n";

/// Why a test with this first line and snapshot fails, if it does.
fn failure(first_line: &str, snapshot: &str) -> Option<String> {
    let folder = Scratch::new();
    folder.write("case.tep", format!("{first_line}\n{BODY}"));
    folder.write("case.snap", snapshot);
    let tested = catch_unwind(|| {
        file_tests(folder.path(), |name, arguments, module| {
            if name == "refuse" {
                return Err(Error::unsupported(arguments.join("+")));
            }
            module.retain_variables(|_, _| name == "keep");
            Ok(Progress::from(name == "clear"))
        })
    });
    tested.err().map(|panic| *panic.downcast().unwrap())
}

#[test]
fn the_result_must_match_the_snapshot() {
    let snapshot = Module::parse(BODY).unwrap().to_string();
    assert_eq!(failure("// pass: keep", &snapshot), None);
    let changed = failure("// pass: keep; clear", &snapshot);
    match std::env::var("TEPUI_BLESS").as_deref() {
        Ok("1") => assert_eq!(changed, None),
        _ => assert!(changed.unwrap().contains("- var @unused")),
    }
}

#[test]
fn a_pass_must_report_its_progress() {
    assert!(failure("// pass: lie", "").unwrap().contains("`lie` reports no progress"));
}

#[test]
fn a_refusal_must_be_expected_and_an_expected_one_must_come() {
    let snapshot = "error: not supported: a+b\n";
    assert_eq!(failure("// refused: refuse a b", snapshot), None);
    assert!(failure("// pass: refuse a b", snapshot).unwrap().contains("`refuse` failed"));
    assert!(failure("// refused: keep", snapshot).unwrap().contains("no pass refused"));
}
