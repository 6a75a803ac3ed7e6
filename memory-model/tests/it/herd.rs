//! The parts of `cat` that go beyond relational algebra, and herd7's standard definitions.

use tepui_memory_model::{Model, Options, explore};

use crate::cat::are_equal;
use crate::{MESSAGE_PASSING, judge, model, outcomes, parse, report, text_of};

const UNITE: &str = "let rec unite all = match all with {} -> {} || one ++ rest -> one | unite rest end";

#[test]
fn expressions_mean_what_they_do_in_herd() {
    let definitions = format!(
        "{UNITE} # a comment
        enum kinds = || 'read || 'write
        let events kind = match kind with 'read -> R || _ -> W end
        let (first, second) = (po, rf) and swap(a, b) = b, a and po' = po; po
        let rec Reached = F | range(step) and step = [Reached]; po"
    );
    let equal = [
        ("try missing with po", "po"),
        ("try rf with po", "rf"),
        ("try [MFENCE] with po", "po"),
        ("try R; W with po", "po"),
        ("events 'read", "R"),
        ("unite (map events kinds)", "M"),
        ("let (a, _) = swap(first, second) in a", "rf"),
        ("let join = fun a -> fun b -> a; b in join po po", "po'"),
        ("begin po | rf end; po", "(po | rf); po"),
        ("if \"a\" || not \"b\" then po else rf", "po"),
        ("if not \"a\" && variant \"b\" then po else rf", "rf"),
        ("if 'read in kinds \\ {'read} then po else rf", "rf"),
        ("if rf subset loc then po else rf", "po"),
        ("if rf = loc then po else rf", "rf"),
        ("if R & W = {} then po else rf", "po"),
        ("map (fun (a, b) -> (b, a)) rf", "rf^-1"),
        ("unite (map (fun e -> [e]; po) W)", "[W]; po"),
        ("unite (map (fun class -> class * class) (partition W))", "loc & W * W"),
        ("unite (linearisations(R, po))", "[R]; po; [R]"),
        ("unite (linearisations(R, 0))", "R * R \\ id"),
        ("unite {po, rf}", "po | rf"),
        ("let rec r = unite {po, rf} | r; r in r", "(po | rf)+"),
        ("Reached", "F | range([F]; po)"),
    ];
    for (a, b) in equal {
        assert!(are_equal(&definitions, a, b), "{a} is not {b}");
    }
    assert!(!are_equal(UNITE, "unite {po, rf}", "po"));
}

#[test]
fn the_standard_definitions_are_there() {
    let equal = [
        ("singlestep(po)", "po \\ (po; po)"),
        ("nodetour(po, po, rf)", "po \\ (po; rf)"),
        ("imply(R, ATOM)", "~(R \\ ATOM)"),
        ("udr(rmw)", "RMW"),
        ("WR(po) | RW(po)", "po & (W * R | R * W)"),
        ("emptyset | B", "{}"),
        ("co0 \\ co", "0"),
        ("range([FW]; loc)", "M"),
        ("A", "ATOM"),
        ("RLX | NA", "M"),
    ];
    for (a, b) in equal {
        assert!(are_equal("include \"filters.cat\" include \"cross.cat\"", a, b), "{a} is not {b}");
    }
}

fn racing_writes() -> String {
    let threads = [
        "st.atom.dv.sc0 x, 1; st.atom.dv.sc0 y, 2; ld.atom.dv.sc0 r0, x",
        "st.atom.dv.sc0 y, 1; st.atom.dv.sc0 x, 2; ld.atom.dv.sc0 r0, y",
    ];
    text_of("", &threads, "")
}

#[test]
fn every_way_to_state_sequential_consistency_agrees() {
    let expected = outcomes(&report(&racing_writes(), &model("acyclic po | rf | co | fr")));
    assert!(expected.len() < report(&racing_writes(), &model("acyclic po")).outcomes.len());
    let ways = [
        "with S from linearisations(M \\ IW, po | rf) irreflexive S; (co | fr)",
        "with mo from generate_cos(co0) acyclic po | rf | mo | rf^-1; mo",
        "procedure orders(r) = acyclic po | r end call orders(rf | co | fr) as sc",
        "procedure orders r = with S from linearisations(M, r) end call orders(po | rf | co | fr)",
        "let hb = (po | rf | co | fr)+ forall e in M do empty [e]; hb; [e] end",
        "let rec hb = po | rf | co | fr | hb; hb when irreflexive hb",
        "if \"weak\" acyclic po else acyclic po | rf | co | fr end",
        "match 'sc with 'tso -> let com = 0 || 'sc -> let com = rf | co | fr end acyclic po | com",
        "procedure rec each S = forall e in S do empty [e]; (po | rf | co | fr)+; [e] end end call each(M)",
    ];
    for text in ways {
        assert_eq!(outcomes(&report(&racing_writes(), &model(text))), expected, "{text}");
    }
}

// Each of these fails on the start of an execution, and holds once it is finished.
#[test]
fn an_axiom_that_may_yet_come_true_does_not_prune() {
    let all = report(&racing_writes(), &model("acyclic po")).executions;
    let axioms = [
        "with e from R",
        "~empty R",
        "empty W \\ IW \\ domain(po)",
        "empty if R = {} then W else {}",
        "empty match R with {} -> W || _ ++ _ -> {} end",
        "with S from {po, 0} ~empty S; [R]",
    ];
    for axiom in axioms {
        assert_eq!(report(&racing_writes(), &model(axiom)).executions, all, "{axiom}");
    }
}

#[test]
fn an_execution_has_the_flags_of_its_consistent_choices() {
    let is_race_free = |axiom| {
        judge(MESSAGE_PASSING, &model(&format!("with r from {{0, po, rf}} flag ~empty r & rf {axiom}"))).1
    };
    assert!(!is_race_free("") && !is_race_free("~empty r") && is_race_free("empty r \\ po"));
    let shown = report(MESSAGE_PASSING, &model("with S from linearisations(R, po) show S as chosen"));
    assert!(shown.outcomes[0].witness.to_string().contains("chosen"));
}

#[test]
fn herds_keywords_are_names_in_a_model_that_uses_them_so() {
    let text =
        "Ordered with care let from = fr let end(if, then) = if | then acyclic end(po | rf, co | from)";
    assert!(!judge(MESSAGE_PASSING, &model(text)).0);
}

#[test]
fn a_mistake_is_found_at_load_even_where_an_execution_decides() {
    let faults = [
        ("with S from linearisations(R, po) acyclic S | fx", "fx", "`fx` is not defined"),
        ("empty match R with {} -> 0 || e ++ _ -> [e]; fx end", "fx", "`fx` is not defined"),
        ("forall e in R do acyclic W end", "W end", "expected a relation"),
        ("forall e in R do with f from W end", "with", "depends on the execution"),
        ("empty match 'a with 'b -> po end", "'a", "no arm matches"),
        ("let (a, b) = po empty a", "po", "a tuple of 2"),
        ("procedure p(r) = empty r end empty p(po)", "p(po)", "only `call` runs"),
        ("call fencerel(F)", "call", "not a procedure"),
        ("let a = po acylic a", "acylic", "not a function"),
        ("empty fail 'why", "'why", "calls `fail`"),
        ("let rec f r = f r empty try f po with 0", "r empty", "too large"),
        ("procedure rec p r = call p(r) end call p(po)", "r) end", "too large"),
        ("empty po instructions R[{'a}]", "instructions", "not read"),
    ];
    for (text, place, words) in faults {
        let error = Model::parse("", text).unwrap_err();
        assert!(error.message().contains(words), "{error}");
        assert!(words == "too large" || text[error.column() - 1..].starts_with(place), "{error}");
    }
}

#[test]
fn a_model_that_goes_wrong_on_an_execution_is_an_error() {
    let wide = text_of("", &Vec::from_iter((0..12).map(|index| format!("st.sc0 x{index}, 1"))), "");
    let faults = [
        ("assert empty W", "assertion fails"),
        ("empty if R = {} then fail 'no-reads else 0", "calls `fail`"),
        ("with S from linearisations(W, 0)", "steps on one execution"),
        ("let rec f S = if S = {} then S else f S empty f W", "recurses more than"),
        ("let rec S = if S = {} then W else {} empty S", "steps on one execution"),
    ];
    for (text, words) in faults {
        let error = explore(parse(&wide).subject(), &model(&format!("\n{text}")), &Options::default());
        let error = error.unwrap_err().to_string();
        assert!(error.starts_with("model:2:") && error.contains(words), "{error}");
    }
}
