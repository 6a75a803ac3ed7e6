//! Which programs end under which scheduler.

use tepui_memory_model::{ForwardProgress, Model, Options, Termination, explore};

use crate::{parse, text_of};

const SCHEDULERS: [&str; 6] = ["fair", "obe", "hsa", "hsa-obe", "lobe", "unfair"];
const WAIT: &str = "W:; ld.atom.dv.sc0 r0, x; beq r0, 0, W";
const SET: &str = "st.atom.dv.sc0 x, 1";
const LOCKED: &str = "L:; rmw.atom.dv.sc0 r0, m, 1; bne r0, 0, L; st.atom.dv.sc0 m, 0";

fn options(scheduler: &str) -> Options {
    let mut options = Options::default();
    options.forward_progress = Some(scheduler.parse().unwrap());
    options
}

/// What each thread of a hang does, or `None` if the test always ends.
fn hang(threads: &[&str], scheduler: &str) -> Option<String> {
    match parse(&text_of("", threads, "")).termination(&Model::vulkan(), &options(scheduler)).unwrap() {
        Termination::Always => None,
        Termination::Hangs(hang) => Some(
            Vec::from_iter(hang.stuck.iter().map(|it| format!("{} {}", it.thread, it.action))).join("; "),
        ),
        unknown => panic!("{unknown:?}"),
    }
}

fn ends_under(threads: &[&str]) -> Vec<&'static str> {
    SCHEDULERS.into_iter().filter(|scheduler| hang(threads, scheduler).is_none()).collect()
}

#[test]
fn each_scheduler_supports_its_own_idioms() {
    assert_eq!(ends_under(&[SET, SET]), SCHEDULERS);
    assert_eq!(ends_under(&[LOCKED, LOCKED]), ["fair", "obe", "hsa-obe", "lobe"]);
    assert_eq!(ends_under(&[SET, WAIT]), ["fair", "hsa", "hsa-obe", "lobe"]);
    assert_eq!(ends_under(&[WAIT, SET]), ["fair"]);
    // The first thread waits for the second only once it knows that the third has started.
    let if_started = format!("ld.atom.dv.sc0 r1, y; beq r1, 0, E; {WAIT}; E:");
    assert_eq!(ends_under(&[&if_started, SET, "st.atom.dv.sc0 y, 1"]), ["fair", "lobe"]);
}

#[test]
fn a_hang_names_the_threads_that_are_left_out() {
    assert_eq!(hang(&[WAIT, SET], "obe").unwrap(), "P0 spins on read x = 0; P1 is never started");
    assert_eq!(hang(&[LOCKED, LOCKED], "hsa").unwrap(), "P0 spins on read m = 1; P1 is never run again");
}

#[test]
fn a_scheduler_holds_at_its_own_level() {
    let together = [format!("0 0 0: {WAIT}"), format!("1 0 0: {SET}")];
    let together = together.each_ref().map(String::as_str);
    assert!(hang(&together, "workgroups=obe").is_none() && hang(&together, "subgroups=obe").is_some());
    assert!(hang(&[WAIT, SET], "workgroups=obe").is_some() && hang(&[WAIT, SET], "subgroups=obe").is_none());
}

#[test]
fn threads_that_undo_each_other_livelock() {
    let threads =
        ["L:; rmw.atom.dv.sc0 r0, x, 0; bne r0, 0, L", "L:; rmw.atom.dv.sc0 r0, x, 1; beq r0, 0, L"];
    assert_eq!(hang(&threads, "fair").unwrap(), "P0 spins on read x = 1; P1 spins on read x = 0");
    // With no scheduler stated, bad luck does not last for ever.
    let mut lucky = Options::default();
    lucky.loop_bound = 2;
    let report = explore(parse(&text_of("", &threads, "")).subject(), &Model::vulkan(), &lucky).unwrap();
    assert!(report.faults.is_empty() && !report.completeness.is_complete());
}

#[test]
fn a_loop_that_must_end_is_no_livelock() {
    // The first thread may toggle `y` any number of times, but the second has its turn in the end.
    let toggles = "L:; st.atom.dv.sc0 y, 1; st.atom.dv.sc0 y, 0; ld.atom.dv.sc0 r0, x; beq r0, 0, L";
    let test = parse(&text_of("", &[toggles, SET], ""));
    assert!(matches!(test.termination(&Model::vulkan(), &options("fair")), Ok(Termination::Unknown(_))));
    assert!(hang(&[toggles, SET], "obe").unwrap().ends_with("P1 is never started"));
}

#[test]
fn schedulers_are_read_as_they_are_printed() {
    for text in SCHEDULERS.into_iter().chain(["workgroups=lobe,invocations=unfair"]) {
        assert_eq!(text.parse::<ForwardProgress>().unwrap().to_string(), text);
    }
    assert!("lazy".parse::<ForwardProgress>().unwrap_err().contains("`lazy` is no scheduler"));
    assert!("warps=obe".parse::<ForwardProgress>().unwrap_err().contains("`warps` is no level"));
}
