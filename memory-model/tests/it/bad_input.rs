//! Models and tests that are damaged, huge, or saved by another editor.

use fastrand::Rng;
use tepui_memory_model::{Completeness, LitmusTest, Model, Options, explore};
use tepui_testing::seeds_or;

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

/// Cuts, repeats or replaces a few of a text's words and symbols.
fn mutate(rng: &mut Rng, text: &str, donor: &str) -> String {
    let split = |text| str::split_inclusive(text, [' ', '.', ',', ';', '\n', '(', ')']).collect::<Vec<_>>();
    let (mut tokens, mut spare) = (split(text), split(donor));
    spare.extend(["0 ", "-1 ", "4294967295 ", "é", "\0", "\"", "(*", "~", "{", "}", "^-1", "let rec "]);
    for _ in 0..rng.usize(1..3) {
        let (at, other) = (rng.usize(..tokens.len()), spare[rng.usize(..spare.len())]);
        match rng.usize(..8) {
            0 => tokens.truncate(at + 1),
            1 | 2 => tokens[at] = "",
            3 | 4 => tokens.insert(at, other),
            _ => tokens[at] = other,
        }
    }
    tokens.concat()
}

fn brief() -> Options {
    let mut options = Options::default();
    options.budget = 300;
    options
}

#[test]
fn a_damaged_test_is_refused_or_judged() {
    let busy = [
        "0 0 0: L:; rmw.atom.acq.wg.sc0.semsc0.add r0, x, 1; blt r0, 1, L; cbar.wg 1, 0, 2; st.sc1 y, r0",
        "1 0 0: ld.vis.wg.sc0 r1, z; div r2, 8, r1; cbar.acq_rel.wg.semsc0 1, 0, 2; avdevice",
    ];
    let busy =
        text_of("y = 2; z aliases y; P1:r2 = 3 } { ssw 0 1", &busy, "filter (x > 0) forall (~(P1:r2 == 4))");
    let khronos = format!("{KHRONOS_STYLE}SSW 1 2\nSLOC ready payload\nSATISFIABLE NOCHAINS (#rs=1)");
    let (vulkan, mut judged) = (Model::vulkan(), 0);
    for seed in seeds_or(0..6000) {
        let (rng, good) = (&mut Rng::with_seed(seed), [MESSAGE_PASSING, &busy, &khronos][seed as usize % 3]);
        match LitmusTest::parse("test", &mutate(rng, good, good)) {
            Ok(test) => judged += usize::from(test.judge(&vulkan, &brief()).is_ok()),
            Err(error) => assert!(error.to_string().ends_with('^'), "seed {seed}"),
        }
    }
    assert!(judged > 100, "only {judged} reached the search");
}

#[test]
fn a_damaged_model_is_refused_or_used() {
    let recursive = "let rec a = po | b; a and b = rf | a; co let f(r, S) = let s = [S]; r in s^-1?\n\
                     irreflexive f(a, W) as one flag ~empty domain(b) show b as c undefined_unless acyclic ~a";
    let (test, mut used) = (parse(MESSAGE_PASSING), 0);
    for seed in seeds_or(0..3000) {
        let good = if seed % 10 == 0 { VULKAN } else { recursive };
        match Model::parse("model", &mutate(&mut Rng::with_seed(seed), good, recursive)) {
            Ok(model) => used += usize::from(explore(test.subject(), &model, &brief()).is_ok()),
            Err(error) => assert!(error.to_string().ends_with('^'), "seed {seed}"),
        }
    }
    assert!(used > 100, "only {used} reached the search");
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
