//! The `cat` language.

use tepui_memory_model::Model;
use tepui_testing::Scratch;

use crate::{MESSAGE_PASSING, VULKAN, judge, model, report, text_of};

/// Whether two expressions are equal in every execution of a program that has a bit of everything.
pub(crate) fn are_equal(definitions: &str, a: &str, b: &str) -> bool {
    let threads = [
        "st.sc0 x, 1; membar.rel.dv.semsc0; st.atom.dv.sc0 y, 1",
        "rmw.atom.dv.sc0.add r0, y, 1; beq r0, 0, End; ld.sc0 r1, x; End:",
    ];
    let differs = model(&format!("{definitions}\nflag ~empty ({a}) \\ ({b}) | ({b}) \\ ({a})"));
    report(&text_of("", &threads, ""), &differs).races.is_empty()
}

#[test]
fn operators_mean_what_they_do_in_herd() {
    let equal = [
        ("rf | po; co", "rf | (po; co)"),
        ("po; po \\ loc", "po; (po \\ loc)"),
        ("po \\ int & ext", "po"),
        ("po & W * R", "[W]; po; [R]"),
        ("(po | rf)*", "(po | rf)+ | id"),
        ("rf?", "rf | [_]"),
        ("(po; rf)^-1", "rf^-1; po^-1"),
        ("~int", "ext"),
        ("~M", "F"),
        ("range(rf)", "R"),
        ("domain(rmw) | range(rmw)", "RMW"),
        ("fencerel(F)", "[W]; po & (~ATOM * ATOM)"),
        ("range(ctrl)", "R \\ ATOM"),
        ("data", "rmw"),
        ("let back = rf^-1 in back; co", "fr"),
        ("[{}]", "0"),
    ];
    for (a, b) in equal {
        assert!(are_equal("", a, b), "{a} is not {b}");
    }
    for (a, b) in [("po | rf", "(po | rf)+"), ("rf", "rf^-1"), ("W", "IW"), ("ctrl", "0")] {
        assert!(!are_equal("", a, b), "{a} is {b}");
    }
}

#[test]
fn recursive_definitions_are_least_solutions() {
    assert!(are_equal("let rec hb = po | rf | hb; hb", "hb", "(po | rf)+"));
    let alternating = "let rec odd = po | even; po and even = odd; rf";
    assert!(are_equal(alternating, "odd", "(po; rf)*; po"));
    assert!(are_equal("let rec After = F | range([After]; (po | rf))", "After", "range([F]; (po | rf)*)"));
    let nested = "let closure(r) = let rec c = r | c; c in c\nlet rec hb = closure(po | hb; rf)";
    assert!(are_equal(nested, "hb", "(po; rf?)+"));
}

#[test]
fn functions_see_the_names_where_they_are_written() {
    assert!(are_equal("let a = po let then(r) = a; r let a = co", "then(rf) | a", "po; rf | co"));
    assert!(are_equal(
        "let twice r = r; r let apply(f, r) = f(r)",
        "apply(twice, po | rf)",
        "(po | rf); (po | rf)"
    ));
}

#[test]
fn a_tag_of_the_users_own_is_a_set() {
    let ordering = model("include \"vulkan.cat\"\nacyclic [SEQ]; (po | rf | co | fr); [SEQ]");
    assert_eq!(ordering.own_tags().collect::<Vec<_>>(), ["SEQ"]);
    let both_miss = |tag| {
        let thread = |to, from| format!("st.atom.dv.sc0{tag} {to}, 1; ld.atom.dv.sc0{tag} r0, {from}");
        judge(
            &text_of("", &[thread("x", "y"), thread("y", "x")], "exists (P0:r0 == 0 /\\ P1:r0 == 0)"),
            &ordering,
        )
        .0
    };
    assert!(both_miss("") && !both_miss(".SEQ"));
}

#[test]
fn included_files_are_read_once_from_beside_the_includer() {
    let scratch = Scratch::new();
    scratch.write("order.cat", "include \"cos.cat\" include \"axiom.cat\" include \"order.cat\"");
    scratch.write("axiom.cat", "acyclic po | rf | co | fr");
    let read = |text| Model::parse_file(&scratch.join("main.cat"), text);
    assert!(
        !judge(MESSAGE_PASSING, &read("include \"order.cat\"").unwrap_or_else(|error| panic!("{error}"))).0
    );
    let both = read("include \"order.cat\" include \"sc.cat\"").unwrap();
    assert!(both.included_files().eq([scratch.join("order.cat"), scratch.join("axiom.cat")]));
    assert!(read("include \"absent.cat\"").unwrap_err().message().starts_with("cannot read it"));
    assert_eq!(read("include \".\"").unwrap_err().message(), "cannot read it: it is not a plain file");
}

#[test]
fn built_in_models_mention_no_set_that_is_not_defined() {
    for name in Model::built_in_names() {
        assert_eq!(Model::built_in(name).unwrap().own_tags().count(), 0, "{name}");
    }
    assert_eq!(model(&VULKAN.replace("[RMW]", "[RWM]")).own_tags().count(), 1);
}

#[test]
fn an_error_shows_its_line_with_a_caret() {
    let error = Model::parse("my.cat", "\"Title\"\nlet hb = po |\trfx\n").unwrap_err();
    assert_eq!(
        error.to_string(),
        "my.cat:2:15: `rfx` is not defined\n  let hb = po |\trfx\n               \t^"
    );
    let faults = [
        ("acyclic W", 9, "expected a relation"),
        ("empty po * W", 7, "expected a set"),
        ("let f(a, b) = a empty f(po)", 23, "`f` takes 2"),
        ("let f(a) = a empty f", 20, "is a function"),
        ("let rec a = po \\ a", 18, "cannot subtract"),
        ("empty (po", 10, "expected `)`"),
        ("empty po (* why", 10, "never closed"),
        ("", 1, "expected a definition"),
    ];
    for (text, column, words) in faults {
        let error = Model::parse("", text).unwrap_err();
        assert!(error.message().contains(words) && error.column() == column, "{error}");
    }
}

#[test]
fn comments_nest_but_a_dereference_in_one_opens_none() {
    for comment in ["(* address (*(y) = 1), *)", "(* (*(a | b)*) (* c *) *)"] {
        assert_eq!(report(MESSAGE_PASSING, &model(&format!("{comment} acyclic po"))).executions, 4);
    }
}
