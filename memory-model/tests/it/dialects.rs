//! PTX and OpenCL tests, and models whose sets do or do not mean something for a program.

use tepui_memory_model::{LitmusTest, Model, Options};

use crate::{MESSAGE_PASSING, judge, model, outcomes, parse, report, text_of};

const PTX: &str = include_str!("../../samples/ptx-lite.cat");
const OPENCL: &str = include_str!("../../samples/opencl-lite.cat");
const PTX_LOCK: &str = include_str!("../../samples/ptx-lock.litmus");
const OPENCL_MESSAGE: &str = include_str!("../../samples/opencl-message-passing.litmus");

/// The text of a PTX test. Each thread is `0 CTA GPU: LINE; LINE`, or only its lines if it has a CTA to itself.
fn ptx(declarations: &str, threads: &[impl AsRef<str>], claim: &str) -> String {
    text_of(declarations, threads, claim)
        .replace("Vulkan", "PTX")
        .replace("sg 0, wg", "cta")
        .replace("qf", "gpu")
}

/// The text of an OpenCL test. Each thread is its work-group, its device and its code.
fn opencl(parameters: &str, threads: &[(u32, u32, &str)], claim: &str) -> String {
    let function = |(id, (wg, dev, code)): (usize, &(u32, u32, &str))| {
        format!("P{id}@wg {wg}, dev {dev} ({parameters}) {{ {code} }}\n")
    };
    format!("OPENCL test\n{{}}\n{}{claim}", threads.iter().enumerate().map(function).collect::<String>())
}

fn allows(text: &str, model_text: &str) -> bool {
    judge(text, &model(model_text)).0
}

#[test]
fn a_ptx_lock_works_only_within_its_scope() {
    assert_eq!(outcomes(&report(PTX_LOCK, &model(PTX))), ["count = 2"]);
    let claim = "exists (P0:r0 == 0 /\\ P1:r0 == 0)";
    let both_take =
        |scope| allows(&ptx("", &[&format!("atom.acquire.{scope}.cas r0, x, 0, 1"); 2], claim), PTX);
    assert!(both_take("cta") && !both_take("gpu"));
}

#[test]
fn sequentially_consistent_fences_are_ordered_if_each_is_in_the_others_scope() {
    let both_miss = |fence: &str, place: &str| {
        let first = format!("st.weak x, 1; fence.{fence}; ld.weak r0, y");
        let second = format!("{place}: st.weak y, 1; fence.sc.sys; ld.weak r0, x");
        allows(&ptx("", &[first, second], "exists (P0:r0 == 0 /\\ P1:r0 == 0)"), PTX)
    };
    assert!(!both_miss("sc.cta", "0 0 0") && both_miss("sc.cta", "0 1 0"));
    assert!(!both_miss("sc.gpu", "0 1 0") && both_miss("sc.gpu", "0 0 1"));
    assert!(!both_miss("sc.sys", "0 0 1") && both_miss("acq_rel.sys", "0 0 0"));
}

#[test]
fn coherence_is_partial_only_in_a_model_of_ptx() {
    let crossed = |order: &str| {
        let thread = |value| format!("st.{order} x, {value}; ld.weak r0, x");
        ptx("", &[thread(1), thread(2)], "exists (P0:r0 == 2 /\\ P1:r0 == 1)")
    };
    assert!(allows(&crossed("weak"), PTX) && !allows(&crossed("relaxed.gpu"), PTX));
    assert!(!judge(&crossed("weak"), &Model::built_in("sc").unwrap()).0);
    let verdict = parse(&crossed("weak")).judge(&model(PTX), &Options::default()).unwrap();
    let witness = verdict.condition.unwrap().witness.unwrap().to_string();
    assert!(witness.contains("GEN") && !witness.contains("SC0") && !witness.contains("fr"), "{witness}");
    // A flag is raised if any consistent choice of the order raises it.
    let unordered = "PTX\nflag ~empty loc & W * W \\ id \\ (co | co^-1)";
    assert!(!judge(&crossed("weak"), &model(unordered)).1);
    assert!(
        judge(&crossed("weak"), &model(&format!("{unordered} empty loc & W * W \\ id \\ co \\ co^-1"))).1
    );
}

#[test]
fn a_ptx_update_always_writes() {
    let result = |update: &str| {
        let text = ptx("x = 6;", &[format!("atom.relaxed.gpu.{update}")], "exists (P0:r0 == 0 /\\ x == 0)");
        outcomes(&report(&text, &model("~empty rmw"))).join(" or ")
    };
    assert_eq!(result("cas r0, x, 6, 1"), "x = 1, P0:r0 = 6");
    assert_eq!(result("cas r0, x, 5, 1"), "x = 6, P0:r0 = 6");
    assert_eq!(result("mul r0, x, 7"), "x = 42, P0:r0 = 6");
    assert_eq!(result("sub r0, x, 2"), "x = 4, P0:r0 = 6");
}

#[test]
fn only_a_generic_alias_is_another_virtual_address() {
    let is_same = |load: &str| {
        let aliases = "x = 0; y @ generic aliases x; t @ texture aliases x; u @ texture aliases y;";
        allows(
            &ptx(aliases, &[format!("st.weak x, 1; {load}")], "exists (x == 1)"),
            "~empty [GEN]; po & vloc; [TEX]",
        )
    };
    assert!(is_same("tld.weak r0, t") && !is_same("tld.weak r0, u") && !is_same("ld.weak r0, t"));
}

#[test]
fn a_thread_that_only_arrives_neither_waits_nor_learns() {
    let misses = |writer: &str, reader: &str| {
        let threads = [
            format!("0 0 0: st.weak x, 1; bar.cta.{writer}"),
            format!("0 0 0: bar.cta.{reader}; ld.weak r0, x"),
        ];
        let can_read =
            |value| allows(&ptx("P1:r5 = 3;", &threads, &format!("exists (P1:r0 == {value})")), PTX);
        assert!(can_read(1));
        can_read(0)
    };
    assert!(!misses("arrive 1", "sync 1") && misses("sync 1", "arrive 1"));
    assert!(!misses("sync 1, 3", "sync 1, r5") && misses("sync 1, 2", "sync 1, r5"));
    let ends = |mode: &str| {
        let threads = [
            format!("0 0 0: bar.cta.{mode} 1; bar.cta.sync 2"),
            "0 0 0: bar.cta.sync 2; bar.cta.sync 1".into(),
        ];
        allows(&ptx("x = 0;", &threads, "exists (x == 0)"), PTX)
    };
    assert!(ends("arrive") && !ends("sync"));
}

#[test]
fn opencl_synchronizes_within_a_scope_and_an_address_space() {
    let verdict = |from: &str, to: &str| judge(&OPENCL_MESSAGE.replace(from, to), &model(OPENCL));
    assert_eq!(verdict("", ""), (false, true));
    assert_eq!(verdict("wg 1, dev 0", "wg 0, dev 1"), (true, false));
    assert_eq!(verdict("CLK_GLOBAL", "CLK_LOCAL"), (true, false));
    assert_eq!(verdict("global atomic_int", "local atomic_int"), (true, false));
    assert_eq!(verdict("memory_scope_device", "memory_scope_all_svm_devices"), (true, false));

    let meeting = |flag: &str, group| {
        let (writer, reader) =
            (format!("*x = 1; B: barrier({flag});"), format!("B: barrier({flag}); int r = *x;"));
        judge(
            &opencl("local int* x", &[(0, 0, &writer), (group, 0, &reader)], "exists (1:r = 0)"),
            &model(OPENCL),
        )
    };
    assert_eq!(meeting("CLK_LOCAL_MEM_FENCE", 0), (false, true));
    assert_eq!([meeting("CLK_GLOBAL_MEM_FENCE", 0), meeting("CLK_LOCAL_MEM_FENCE", 1)], [(true, false); 2]);
}

#[test]
fn opencl_code_computes_as_c_does() {
    let result = |code: &str| {
        let text = opencl("global int* x, global atomic_int* y", &[(0, 0, code)], "locations [x; y; 0:r]");
        outcomes(&report(&text, &Model::built_in("sc").unwrap())).join(" or ")
    };
    let cases = [
        ("int r = 1 + 2 * 3 - -4 / 2 == 9 & !0;", [0, 0, 1]),
        ("int r = 0; while (r < 3) { r = r + 1; *x = *x + r; }", [6, 0, 3]),
        ("int r; if (*x) r = 1; else if (!*x) r = 2; else r = 3;", [0, 0, 2]),
        ("int r = 5 || atomic_fetch_add(y, 1);", [0, 0, 1]),
        ("int r = 5 && atomic_exchange(y, 4);", [0, 4, 0]),
        ("int r = atomic_compare_exchange_strong(y, x, 8);", [0, 8, 1]),
        ("atomic_store(y, 3); int r = atomic_compare_exchange_strong(y, x, 8);", [3, 3, 0]),
    ];
    for (code, [x, y, r]) in cases {
        assert_eq!(result(code), format!("x = {x}, y = {y}, P0:r = {r}"), "{code}");
    }
}

#[test]
fn what_a_dialect_cannot_run_is_refused_by_name() {
    let in_c = |code| opencl("global atomic_int* x", &[(0, 0, code)], "");
    let tests = [
        (ptx("", &["ld.release.gpu r0, x"], ""), "`relaxed`, `acquire` or `weak`"),
        (ptx("", &["ld.weak r0, x; bar.cta.sync 1, r0"], ""), "id or quorum is computed"),
        (in_c("int r = atomic_load(x) + *x;"), "unsequenced"),
        (in_c("atomic_compare_exchange_weak(x, x, 1);"), "`atomic_compare_exchange_weak` is not supported"),
        (in_c("barrier(CLK_LOCAL_MEM_FENCE);"), "needs a label"),
        (in_c("int r = x;"), "pointer cannot be used as a value"),
        (in_c("r = 1;"), "`r` is not declared"),
        (in_c("") + "exists (0:x = 0)", "value of a pointer"),
        (in_c(&"{".repeat(50_000)), "nests more than 100"),
        (in_c(&format!("int r = {}", "-x[".repeat(50_000))), "nests more than 100"),
        (in_c(&format!("int r = {};", "1 + ".repeat(50_000))), "at most 1000 instructions"),
        ("C big { int x[4000000000]; }".into(), "at most 256 elements"),
    ];
    for (text, words) in tests {
        let error = LitmusTest::parse("test", &text).unwrap_err();
        assert!(error.message().contains(words), "{error}");
    }
}

const IN_C11_TERMS: &str = "let hb = (po | [REL | ACQ_REL | SC]; rf; [ACQ | ACQ_REL | SC])+
    irreflexive hb; (rf | co | fr)+
    flag ~empty loc & ext & (W \\ IW) * R \\ A * A \\ hb";

#[test]
fn c11s_sets_have_their_meaning_for_a_vulkan_test() {
    assert_eq!(judge(MESSAGE_PASSING, &model(IN_C11_TERMS)), (false, true));
    assert_eq!(judge(&MESSAGE_PASSING.replace("st.atom.dv", "st"), &model(IN_C11_TERMS)), (false, false));
    // A test's own tag comes before a standard set of the same name.
    let tagged = MESSAGE_PASSING.replace("st.atom.dv.sc0", "st.atom.dv.sc0.A");
    assert_eq!(judge(&tagged, &model(IN_C11_TERMS)), (false, false));
    let optional = model("flag ~empty try MINE with {}");
    assert!(judge(&tagged, &optional).1 && !judge(&tagged.replace(".A", ".MINE"), &optional).1);
}

#[test]
fn a_set_that_means_nothing_for_the_program_is_an_error() {
    let refusal =
        |test: &str, model: &Model| parse(test).judge(model, &Options::default()).unwrap_err().to_string();
    let fenced = "acyclic po-loc | fencerel(MFENCE) | rfe | co | fr";
    assert!(refusal(MESSAGE_PASSING, &model(fenced)).starts_with("model:1:27: `MFENCE`"));
    assert!(refusal(MESSAGE_PASSING, &model(PTX)).contains("`sr`"));
    assert!(refusal(PTX_LOCK, &Model::vulkan()).contains("means nothing for this PTX program"));
    assert!(refusal(OPENCL_MESSAGE, &model(PTX)).contains("means nothing for this OpenCL or C11 program"));
    assert!(refusal(PTX_LOCK, &model("empty [RMW]; rf^-1 \\ [ACQ_REL]")).contains("never mentions `rmw`"));

    let unused = |text: &str| model(text).unused_tags(parse(MESSAGE_PASSING).subject()).unwrap();
    assert!(unused(&format!("enum tags = 'MFENCE {fenced}")).is_empty());
    assert_eq!(unused(&format!("include \"sc.cat\" {fenced}")), ["MFENCE"]);
    assert_eq!(unused("acyclic [SEQ]; (po | rf); [SEQ]"), ["SEQ"]);
}

#[test]
fn a_slip_for_a_built_in_set_is_an_error_in_any_model() {
    let unused = |declared: &str, name: &str| {
        let text = format!("{declared} flag ~empty [{name} & ATOM]; rf");
        model(&text).unused_tags(parse(MESSAGE_PASSING).subject()).map_err(|error| error.to_string())
    };
    for (name, set) in [("RELL", "REL"), ("AQC", "ACQ"), ("NONPRV", "NONPRIV"), ("Semsc0", "SEMSC0")] {
        assert!(unused("", name).unwrap_err().contains(&format!("did you mean `{set}`?")), "{name}");
    }
    assert_eq!(unused("enum tags = 'RELL", "RELL"), Ok(vec![]));
    for tag in ["SEQ", "REL2", "SCF", "RR2", "Y"] {
        assert_eq!(unused("", tag), Ok(vec![tag.into()]));
    }
}

#[test]
fn a_model_of_c_is_refused_for_a_program_with_control_barriers() {
    let test = parse(&text_of("", &["0 0 0: st.sc0 x, 1; cbar.wg 1", "1 0 0: cbar.wg 1; ld.sc0 r0, x"], ""));
    let of_c = |more| model(&format!("acyclic po | [REL | ACQ_REL]; rf {more}"));
    let refusal = test.judge(&of_c(""), &Options::default()).unwrap_err().to_string();
    assert!(refusal.contains("never mentions `syncbar`"), "{refusal}");
    test.judge(&of_c("| po; syncbar; po"), &Options::default()).unwrap();
}

#[test]
fn a_processors_model_runs_only_where_it_ignores_no_fence() {
    let buffering = |first: &str, second: &str| {
        let thread =
            |own, fence, other| format!("st.atom.dv.sc0 {own}, 1; {fence}ld.atom.dv.sc0 r0, {other}");
        text_of(
            "",
            &[thread("x", first, "y"), thread("y", second, "x")],
            r"exists (P0:r0 == 0 /\ P1:r0 == 0)",
        )
    };
    let is_refused = |test: &str, model: &Model| {
        let verdict = parse(test).judge(model, &Options::default());
        verdict.is_err_and(|error| error.to_string().contains("for a processor"))
    };
    let (plain, tagged) = ("membar.acq_rel.dv.semsc0; ", "membar.acq_rel.dv.semsc0.MFENCE; ");
    let tso = |fence: &str, rest: &str| {
        model(&format!(
            "\"Any title\" let fence = {fence} acyclic po & M * M \\ W * R | fence | rfe | co | fr {rest}"
        ))
    };
    let tried = "try fencerel(MFENCE) with 0";
    let models = [
        tso(tried, ""),
        tso(tried, "let unused = F"),
        model(&format!(
            "let fence = {tried} with S from linearisations(M, po & M * M \\ W * R | fence | rfe | co | fr)"
        )),
        tso(tried, "with order from linearisations(IW, 0) acyclic order"),
        tso("fencerel(F & (try MFENCE with {}))", ""),
        tso("(po & _ * (try MFENCE with emptyset)); po", ""),
    ];
    for tso in &models {
        assert!(judge(&buffering("", ""), tso).0 && !judge(&buffering(tagged, tagged), tso).0);
        assert!(is_refused(&buffering(plain, plain), tso) && is_refused(&buffering(tagged, plain), tso));
        assert!(is_refused(MESSAGE_PASSING, tso));
    }
    assert!(is_refused(&buffering("", ""), &tso(&format!("po & A * A | ({tried})"), "")));
    assert!(!judge(&buffering(plain, plain), &tso(&format!("fencerel(F) | ({tried})"), "")).0);
    let only_drawn = model(&format!(
        "let fence = {tried} show fence with order from linearisations(M, po | rf | co | fr)"
    ));
    assert!(!judge(&buffering(plain, plain), &only_drawn).0);
    assert!(judge(&buffering(plain, plain), &tso("try [MINE] with 0", "")).0);
}
