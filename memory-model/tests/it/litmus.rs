//! The two syntaxes of litmus tests, their questions, and witnesses.

use tepui_memory_model::{LitmusTest, Model, Options};

use crate::{KHRONOS_STYLE, MESSAGE_PASSING, judge, model, outcomes, parse, report, text_of};

fn queries(code: &str, questions: &[&str]) -> Vec<bool> {
    let lines: String = questions.iter().map(|question| format!("SATISFIABLE {question}\n")).collect();
    let verdict = parse(&format!("{code}\n{lines}")).judge(&Model::vulkan(), &Options::default()).unwrap();
    verdict.queries.iter().map(|query| query.holds.unwrap()).collect()
}

#[test]
fn a_query_ranges_over_the_executions_that_read_the_stated_values() {
    assert_eq!(queries(KHRONOS_STYLE, &[]), [true, false]);
    let stale = KHRONOS_STYLE.replace("sc0 payload\n", "sc0 payload = 0\n");
    assert_eq!(queries(&stale, &["#dr=0", "not consistent[X]"]), [false, false, true, true]);
    assert_eq!(queries(&KHRONOS_STYLE.replace("ready = 1\nld", "ready = 0\nld"), &[]), [false, true]);
}

#[test]
fn counts_take_an_update_as_one_event() {
    let code = "NEWTHREAD\nst.atom.rel.scopewg.sc0.semsc0 x = 1\nNEWTHREAD\nrmw.scopewg.sc0 x = 1 2";
    assert_eq!(queries(code, &["consistent[X] && #rs=2", "consistent[X] && #rs>2"]), [true, false]);
    let error = parse(&format!("{code}\nNOSOLUTION #rs=0")).judge(&model("empty 0"), &Options::default());
    assert!(error.unwrap_err().to_string().starts_with("test:5:13: the model `model` does not define `rs`"));
}

#[test]
fn a_claim_is_about_the_executions_that_pass_the_filter() {
    let threads = ["st.atom.dv.sc0 x, -3", "ld.atom.dv.sc0 r0, x"];
    let claims = [
        ("exists (P1:r0 < 0)", true),
        ("~exists (P1:r0 < 0)", false),
        ("forall (P1:r0 == -3)", false),
        ("forall (P1:r0 == x \\/ P1:r0 == 0)", true),
        ("filter (~(P1:r0 == 0)) forall (P1:r0 == -3)", true),
        ("filter (x == 0) exists (0 == 0)", false),
    ];
    for (claim, expected) in claims {
        assert_eq!(judge(&text_of("", &threads, claim), &Model::vulkan()).0, expected, "{claim}");
    }
}

#[test]
fn registers_compute_and_branch() {
    let code = "mul r1, r0, 7; sub r1, r1, 2; div r1, r1, 4; bgt r1, 9, Big; add r1, r1, 100; Big:; rmw.atom.dv.sc0.xor r2, x, r1";
    let text = text_of("x = 3; P0:r0 = 6", &[code], "locations [x; P0:r2]");
    assert_eq!(outcomes(&report(&text, &Model::vulkan())), ["x = 9, P0:r2 = 3"]);
}

#[test]
fn barriers_meet_within_a_workgroup_and_in_one_order() {
    let may_miss = |place: &str, barrier: &str| {
        let threads = [
            format!("0 0 0: st.av.dv.sc0 x, 1; cbar.acq_rel.dv.semsc0 {barrier}"),
            format!("{place}: cbar.acq_rel.dv.semsc0 {barrier}; ld.vis.dv.sc0 r0, x"),
            format!("2 0 0: cbar.acq_rel.dv.semsc0 {barrier}"),
        ];
        judge(&text_of("", &threads, "exists (P1:r0 == 0)"), &Model::vulkan()).0
    };
    assert!(!may_miss("1 0 0", "1") && may_miss("0 1 0", "1"));
    assert!(!may_miss("1 0 0", "1, 0, 3") && may_miss("1 0 0", "1, 0, 2"));
    let crossed = text_of("", &["0 0 0: cbar.wg 1; cbar.wg 2", "1 0 0: cbar.wg 2; cbar.wg 1"], "");
    assert_eq!(report(&crossed, &Model::vulkan()).executions, 0);
}

#[test]
fn a_search_that_is_cut_short_gives_no_answer() {
    let mut options = Options::default();
    options.budget = 2;
    let verdict = parse(MESSAGE_PASSING).judge(&Model::vulkan(), &options).unwrap();
    assert_eq!((verdict.condition.unwrap().holds, verdict.race_free.unwrap().holds), (None, None));
    assert!(!verdict.completeness.is_complete());
}

#[test]
fn a_race_names_both_lines_and_its_witness_quotes_them() {
    let text = text_of("", &["add r0, 1, 1; st.sc0 x, r0", "ld.sc0 r0, x"], "");
    let test = LitmusTest::parse("a&\"b\"", &text).unwrap();
    let race = tepui_memory_model::explore(test.subject(), &Model::vulkan(), &Options::default())
        .unwrap()
        .races
        .remove(0);
    assert_eq!(race.to_string(), "racy\n  a&\"b\":5: P0, write x = 2\n  a&\"b\":4: P1, read x = 0");
    let dot = race.witness.to_dot();
    for part in [
        r#"e1 [label="e1: write x = 2\nSC0\na&amp;\"b\":5"]"#,
        r#"e0 -> e2 [label="rf""#,
        r#"e1 -> e2 [label="racy""#,
    ] {
        assert!(dot.contains(part), "no {part} in {dot}");
    }
}

#[test]
fn an_error_points_at_its_cause() {
    let faults = [
        (MESSAGE_PASSING, "rel.dv", "rel.dev", "dev", "no instruction or modifier"),
        (MESSAGE_PASSING, "atom.acq", "atom.rel", "ld.atom", "a load cannot release"),
        (MESSAGE_PASSING, "data, 7            |", "data, 7;", "; ld", "a column for each"),
        (MESSAGE_PASSING, "P1:r1", "P2:r1", "P2", "no thread 2"),
        (MESSAGE_PASSING, "P1:r1", "dta", "dta", "no location `dta`"),
        (MESSAGE_PASSING, "st.atom.dv.sc0 data, 7", "goto Out", "goto", "no label `Out`"),
        (MESSAGE_PASSING, "data, 7", "data, 4294967296", "4294967296", "at most 32 bits"),
        (MESSAGE_PASSING, "Vulkan", "AArch64", "AArch64", "expected `Vulkan`"),
        (KHRONOS_STYLE, "ld.nonpriv.sc0", "ld.nonpriv", "ld.nonpriv", "needs a storage class"),
        (KHRONOS_STYLE, "#dr>0", "#dr 0", "0", "a comparison"),
    ];
    for (good, from, to, culprit, words) in faults {
        let text = good.replace(from, to);
        let error = LitmusTest::parse("", &text).unwrap_err();
        let line = text.lines().nth(error.line() - 1).unwrap();
        assert!(line[error.column() - 1..].starts_with(culprit), "{error}");
        assert!(error.message().contains(words), "{error}");
    }
}
