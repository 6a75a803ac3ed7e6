use std::panic::catch_unwind;

use tepui_ir::{AluOp, Error, Module, Progress};
use tepui_testing::{Scratch, file_tests};

const BODY: &str = "tepui 1\nvar @unused: input u32 [location(0)]\nfn @f() {}\n";

/// Why a test with this first line and snapshot fails, if it does.
fn failure(first_line: &str, snapshot: &str) -> Option<String> {
    let folder = Scratch::new();
    folder.write("case.tep", format!("{first_line}\n{BODY}"));
    folder.write("case.snap", snapshot);
    let tested = catch_unwind(|| {
        file_tests(folder.path(), |name, module| {
            if let Some(argument) = name.strip_prefix("refuse=") {
                return Err(Error::unsupported(argument));
            }
            module.retain_variables(|_, data| name == "keep" || &*data.name != "unused");
            Ok(Progress::from(name == "clear"))
        })
    });
    tested.err().map(|panic| *panic.downcast().unwrap())
}

#[test]
fn the_result_must_match_the_snapshot() {
    let snapshot = Module::parse(BODY).unwrap().to_string();
    assert_eq!(failure("// passes: keep", &snapshot), None);
    let changed = failure("// passes: keep,clear", &snapshot);
    match std::env::var("TEPUI_BLESS").as_deref() {
        Ok("1") => assert_eq!(changed, None),
        _ => assert!(changed.unwrap().contains("- var @unused")),
    }
}

#[test]
fn a_pass_must_report_its_progress() {
    assert!(failure("// passes: lie", "").unwrap().contains("`lie` reports no progress"));
}

#[test]
fn a_refusal_must_be_expected_and_an_expected_one_must_come() {
    let snapshot = "error: not supported: a+b\n";
    assert_eq!(failure("// refused: refuse=a+b", snapshot), None);
    assert!(failure("// passes: refuse=a+b", snapshot).unwrap().contains("`refuse=a+b` failed"));
    assert!(failure("// refused: keep", snapshot).unwrap().contains("no pass refused"));
}

/// Why a test of this function fails, under a pass that turns sums into differences. Its snapshot is right.
fn failure_of_wrong_pass(excuse: &str, function: &str) -> Option<String> {
    let subtract = |module: &mut Module| {
        let sums: Vec<_> = module.all_insts().filter(|&inst| module.op(inst) == AluOp::IAdd.into()).collect();
        sums.into_iter().for_each(|sum| module.set_op(sum, AluOp::ISub.into()));
    };
    let (folder, source) = (Scratch::new(), format!("// passes: subtract\n{excuse}\ntepui 1\n{function}"));
    let mut result = Module::parse(&source).unwrap();
    subtract(&mut result);
    folder.write("case.tep", source);
    folder.write("case.snap", result.to_string());
    let tested = catch_unwind(|| {
        file_tests(folder.path(), |_, module| {
            subtract(module);
            Ok(Progress::Changed)
        })
    });
    tested.err().map(|panic| *panic.downcast().unwrap())
}

#[test]
fn a_wrong_result_fails_though_it_matches_its_snapshot() {
    for function in
        ["fn @f(%x: u32) -> u32 { %y = iadd %x, 1\nreturn %y }", "fn @f(%x: u32) { %unused = iadd %x, 1 }"]
    {
        assert!(failure_of_wrong_pass("", function).unwrap().contains("running @f: `results` has"));
    }
}

#[test]
fn a_function_that_cannot_be_run_needs_an_excuse_and_no_other_may_have_one() {
    let (excuse, endless) = ("// not run: @f, since it never ends.", "fn @f() { loop {} }");
    assert!(failure_of_wrong_pass("", endless).unwrap().contains("@f cannot be run"));
    assert_eq!(failure_of_wrong_pass(excuse, endless), None);
    assert!(failure_of_wrong_pass(excuse, "fn @f() {}").unwrap().contains("line must go"));
}
