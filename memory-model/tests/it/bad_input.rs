//! Models, tests and shaders that are huge, or saved by another editor.

use tepui_memory_model::{Completeness, LitmusTest, Model, Options, Subject, explore};

use crate::{KHRONOS_STYLE, MESSAGE_PASSING, VULKAN, model, outcomes, parse, report, text_of};

#[test]
fn text_reads_the_same_however_it_is_saved() {
    let variants: [fn(&str) -> String; 5] = [
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| text.replace(' ', "\t"),
        |text| text.trim_end().into(),
        |text| format!("\n\n{}", text.replace('\n', "  \n\n")),
    ];
    for test in [MESSAGE_PASSING, KHRONOS_STYLE] {
        let expected = outcomes(&report(test, &Model::vulkan()));
        for variant in variants {
            assert!(LitmusTest::is_test(&variant(test)));
            assert_eq!(outcomes(&report(&variant(test), &model(&variant(VULKAN)))), expected);
        }
    }
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

fn nest(depth: usize, open: &str, middle: &str, close: &str) -> String {
    open.repeat(depth) + middle + &close.repeat(depth)
}

// Tests run on threads with 2 MiB of stack.
#[test]
fn input_at_the_limits_works() {
    let chain = |count| lines(count, |_| "let po = po | rf".into());
    let calls = lines(240, |_| "let f(r) = f(r) | rf".into());
    for text in [
        format!("acyclic {}", nest(99, "(", "po", ")")),
        format!("{}acyclic po", chain(490)),
        format!("let f(r) = r\n{calls}acyclic f(po)"),
    ] {
        assert_eq!(report(MESSAGE_PASSING, &model(&text)).executions, 4);
    }
    let long = vec!["add r0, r0, 1; bne r0, 0, L; L:"; 300].into_iter().enumerate();
    let long: Vec<_> = long.map(|(index, code)| code.replace('L', &format!("L{index}"))).collect();
    let deep = format!("exists {}", nest(99, "(", "P0:r0 == 300", ")"));
    assert_eq!(outcomes(&report(&text_of("", &[long.join("; ")], &deep), &Model::vulkan())), ["P0:r0 = 300"]);
    let wide: Vec<_> = (0..64).map(|index| format!("st.sc0 x{index}, 1; ld.sc0 r0, y{index}")).collect();
    assert_eq!(report(&text_of("", &wide, ""), &Model::vulkan()).executions, 1);
}

#[test]
fn a_model_past_the_limits_is_refused() {
    let models = [
        (format!("empty {}", nest(50_000, "(", "po", ")")), "nests more than 100"),
        (format!("empty po{}", "+".repeat(50_000)), "too large"),
        (lines(600, |_| "let po = po | rf".into()), "too large"),
        (lines(30_000, |_| "let a = po".into()), "too large"),
        (format!("let f(r) = r\n{}empty f(po)", lines(60, |_| "let f(r) = f(f(r))".into())), "too large"),
        ("let f(g) = g(g) empty f(f)".into(), "too large"),
        (format!("empty {}", nest(40, "let rec a = a | (", "po", ") in a")), "nest 3 deep"),
        (format!("let rec a = po{}", " and a = po".repeat(5000)), "100 names"),
        ("(*".repeat(200_000), "never closed"),
        (" ".repeat(2 << 20), "longer than 1 MiB"),
    ];
    for (text, words) in models {
        let error = Model::parse("model", &text).unwrap_err();
        assert!(error.message().contains(words) && error.to_string().len() < 1500, "{error}");
    }
}

#[test]
fn a_test_past_the_limits_is_refused() {
    let tests = [
        (text_of("", &["avdevice"; 65], ""), "at most 64 threads"),
        (text_of("", &[["avdevice"; 1001].join("; ")], ""), "at most 1000 instructions"),
        (text_of(&lines(1001, |index| format!("x{index} = 0;")), &[""], ""), "at most 1000 locations"),
        (
            text_of("", &[lines(300, |id| format!("cbar.wg {id};")).replace('\n', " ")], ""),
            "at most 255 barrier ids",
        ),
        (text_of("", &[""], &format!("exists {}", "~".repeat(50_000))), "nests more than 100"),
        (format!("NEWTHREAD\n{}", "NOSOLUTION #dr>0\n".repeat(101)), "at most 100 queries"),
        (format!("Vulkan {}", "(*".repeat(200_000)), "never closed"),
        (format!("Vulkan {}", "a".repeat(500_000)), "expected `{`"),
    ];
    for (text, words) in tests {
        let error = LitmusTest::parse("test", &text).unwrap_err();
        assert!(error.message().contains(words) && error.to_string().len() < 1500, "{error}");
    }
}

#[test]
fn a_report_holds_only_so_many_races() {
    let stores = ["st.sc0 x, 1"; 17].join("; ");
    let test = parse(&text_of("", &[&stores, &stores], ""));
    let report = explore(test.subject(), &Model::vulkan(), &Options::default()).unwrap();
    assert_eq!((report.completeness, report.races.len()), (Completeness::TooManyResults, 256));
}

#[test]
fn a_witness_takes_a_name_of_any_length() {
    let name = "x".repeat(70_000);
    let report = report(&text_of("", &[format!("st.sc0 {name}, 1")], ""), &Model::vulkan());
    assert!(report.outcomes[0].witness.to_string().contains(&format!("write {name} = 1")));
}

fn shader(declarations: &str, body: &str) -> Subject {
    let entry = r#"entry compute "main" @main [workgroup_size(2, 1, 1)]"#;
    let text = format!("tepui 1\nvar @word: shared u32\n{declarations}\n{entry}\nfn @main() {{\n{body}\n}}");
    Subject::new(text.parse().unwrap(), Default::default())
}

#[test]
fn computing_without_a_loop_uses_up_the_budget() {
    let completeness = |depth: usize| {
        let functions =
            lines(depth, |level| format!("fn @f{}() {{ call @f{level}() call @f{level}() }}", level + 1));
        let body = format!("%word = deref.var @word\nstore %word, 1\ncall @f{depth}()\nstore %word, 2");
        let mut options = Options::default();
        options.budget = 500;
        explore(&shader(&format!("fn @f0() {{}}\n{functions}"), &body), &Model::vulkan(), &options)
            .unwrap()
            .completeness
    };
    assert_eq!([completeness(1), completeness(16)], [Completeness::Complete, Completeness::OutOfBudget]);
}

#[test]
fn invocations_too_large_to_copy_are_refused() {
    let subject = shader("var @table: private array<u32, 1000000>", "%table = deref.var @table");
    let error = explore(&subject, &Model::vulkan(), &Options::default()).unwrap_err();
    assert!(error.to_string().contains("more than 1 MiB each"), "{error}");
}

#[test]
fn a_register_that_a_claim_names_and_nothing_sets_is_pointed_out() {
    let unset = |declarations, claim| {
        let text = text_of(declarations, &["ld.sc0 r0, x", "st.sc0 y, r7"], claim);
        LitmusTest::parse("test", &text).unwrap().unset_registers().join(" ")
    };
    assert_eq!(unset("", "exists (P1:r7 == 0)"), "P1:r7");
    assert_eq!(unset("", "filter (P1:r0 == 0)"), "P1:r0");
    assert_eq!(unset("P1:r7 = 0", "exists (P0:r0 == 0 /\\ P1:r7 == 0)"), "");
}
