//! Executions that never end: which ones count as hangs, and what else they are held to show.

use std::collections::BTreeSet;

use fastrand::Rng;
use tepui_memory_model::{Completeness, FaultKind, Model, Options, Report, Soundness, explore};
use tepui_testing::seeds_or;

use crate::{judge, outcomes, parse, report, text_of};

fn lock(name: &str) -> String {
    format!("L{name}:; rmw.atom.acq.dv.sc0.semsc0 r0, {name}, 1; bne r0, 0, L{name}")
}

fn unlock(name: &str) -> String {
    format!("st.atom.rel.dv.sc0.semsc0 {name}, 0")
}

fn wait_for(name: &str) -> String {
    format!("W{name}:; ld.atom.dv.sc0 r0, {name}; beq r0, 0, W{name}")
}

fn with_both_locks(first: &str, second: &str) -> String {
    [lock(first), lock(second), unlock(second), unlock(first)].join("; ")
}

fn vulkan(threads: &[impl AsRef<str>]) -> Report {
    report(&text_of("", threads, ""), &Model::vulkan())
}

/// The report of a search that stops at the loop bound.
fn bounded(threads: &[&str]) -> Report {
    let mut options = Options::default();
    options.loop_bound = 3;
    let report = explore(parse(&text_of("", threads, "")).subject(), &Model::vulkan(), &options).unwrap();
    assert_eq!(report.completeness, Completeness::LoopBound);
    report
}

/// For each hang, what its threads do.
fn hangs(report: &Report) -> Vec<String> {
    assert!(report.faults.iter().all(|fault| fault.kind == FaultKind::Hang));
    let stuck = report.faults.iter().map(|fault| &fault.stuck);
    stuck
        .map(|all| Vec::from_iter(all.iter().map(|it| format!("{} {}", it.thread, it.action))).join("; "))
        .collect()
}

#[test]
fn locks_deadlock_only_when_taken_in_opposite_orders() {
    assert_eq!(hangs(&vulkan(&[with_both_locks("a", "b"), with_both_locks("a", "b")])), [""; 0]);
    let crossed = vulkan(&[with_both_locks("a", "b"), with_both_locks("b", "a")]);
    assert_eq!(hangs(&crossed), ["P0 spins on read b = 1; P1 spins on read a = 1"]);
    assert_eq!(outcomes(&crossed), ["a = 0, b = 0, P0:r0 = 0, P1:r0 = 0"]);
    let witness = crossed.faults[0].witness.to_string();
    assert!(witness.contains("write a = 1") && !witness.contains("write a = 0"), "{witness}");
}

#[test]
fn a_wake_up_is_lost_if_the_flag_is_cleared_again() {
    let set = "st.atom.dv.sc0 x, 1";
    assert_eq!(hangs(&vulkan(&[&wait_for("x"), set])), [""; 0]);
    assert_eq!(
        hangs(&vulkan(&[wait_for("x"), format!("{set}; st.atom.dv.sc0 x, 0")])),
        ["P0 spins on read x = 0"]
    );
}

#[test]
fn a_hang_may_need_a_weak_model() {
    // Each thread announces itself, and then looks for the other.
    let sleeper =
        format!("st.atom.dv.sc0 asleep, 1; ld.atom.dv.sc0 r1, work; bne r1, 0, E; {}; E:", wait_for("x"));
    let waker = "st.atom.dv.sc0 work, 1; ld.atom.dv.sc0 r1, asleep; beq r1, 0, E; st.atom.dv.sc0 x, 1; E:";
    let text = text_of("", &[&sleeper, waker], "");
    let [weak, strong] = ["vulkan", "sc"].map(|name| report(&text, &Model::built_in(name).unwrap()));
    assert_eq!(hangs(&weak), ["P0 spins on read x = 0"]);
    assert_eq!((weak.faults_beyond(&strong).count(), strong.faults.len()), (1, 0));
    assert_eq!(weak.faults_beyond(&weak).count(), 0);
}

#[test]
fn a_thread_can_hang_at_a_barrier_or_in_an_empty_loop() {
    let late =
        vulkan(&[format!("0 0 0: {}; cbar.wg 1", wait_for("x")), "1 0 0: cbar.wg 1; st.sc0 y, 1".into()]);
    assert_eq!(hangs(&late), ["P0 spins on read x = 0; P1 waits at a barrier"]);
    let crossed = vulkan(&["0 0 0: cbar.wg 1; cbar.wg 2", "1 0 0: cbar.wg 2; cbar.wg 1"]);
    assert_eq!(hangs(&crossed), ["P0 waits at a barrier; P1 waits at a barrier"]);
    assert_eq!(hangs(&vulkan(&["L:; goto L"])), ["P0 repeats a loop for ever"]);
}

#[test]
fn a_loop_that_writes_hangs_if_it_can_repeat_itself_alone() {
    let check = format!("T:; {}; ld.atom.dv.sc0 r1, x; {}; beq r1, 0, T", lock("m"), unlock("m"));
    assert_eq!(hangs(&bounded(&[&check, "st.atom.dv.sc0 x, 1"])), [""; 0]);
    let sometimes = "ld.atom.dv.sc0 r1, m; bne r1, 0, E; st.atom.dv.sc0 x, 1; E:";
    assert_eq!(hangs(&bounded(&[&check, sometimes])), ["P0 spins on read x = 0"]);
    assert_eq!(hangs(&bounded(&["L:; st.sc0 x, 1; st.sc0 x, 2; goto L"])), ["P0 repeats a loop for ever"]);

    // This one holds the lock at the end of each pass, but the other thread has its chance in every pass.
    let holds = format!(
        "{}; T:; {}; {}; ld.atom.dv.sc0 r1, x; beq r1, 0, T",
        lock("m"),
        unlock("m"),
        lock("m").replace('L', "K")
    );
    let sets = format!("{}; st.atom.dv.sc0 x, 1; {}", lock("m"), unlock("m"));
    assert_eq!(hangs(&bounded(&[&format!("{holds}; {}", unlock("m")), &sets])), [""; 0]);
}

#[test]
fn a_fixed_loop_within_a_retry_needs_no_bound() {
    let fill = "add r1, 0, 0; F:; st.sc0 y, r1; add r1, r1, 1; blt r1, 12, F";
    // The second and third passes go through the same states, and there is no fourth.
    let retry = format!("T:; {fill}; rmw.atom.dv.sc0 r0, x, 0; bne r0, 0, T");
    let report = vulkan(&[&retry, "st.atom.dv.sc0 x, 1; st.atom.dv.sc0 x, 1"]);
    assert_eq!((report.outcomes.len(), report.faults.len()), (2, 0));
}

#[test]
fn a_race_before_a_hang_counts_unless_a_filter_asks_for_final_values() {
    let threads = ["st.sc0 y, 1".into(), format!("st.sc0 y, 2; {}", wait_for("x"))];
    let report = vulkan(&threads);
    assert_eq!((report.executions, report.races.len(), report.faults.len()), (0, 1, 1));
    assert_eq!(judge(&text_of("", &threads, "exists (y == 1)"), &Model::vulkan()), (false, false));
    let filtered =
        parse(&text_of("", &threads, "filter (y == 1)")).judge(&Model::vulkan(), &Options::default());
    assert_eq!(filtered.unwrap().race_free.unwrap().holds, Some(true));
    assert_eq!(bounded(&["st.sc0 y, 1", "st.sc0 y, 2; L:; st.sc0 z, 1; goto L"]).races.len(), 1);
}

#[test]
fn a_pass_may_keep_a_hang_but_not_add_one_or_hide_behind_it() {
    let verdict = |before: [&str; 2], after: [&str; 2]| {
        let [before, after] = [before, after].map(|threads| {
            report(&text_of("a = 0; b = 0; y = 0", &threads, "locations [y]"), &Model::vulkan())
        });
        let check = before.check_pass(&after);
        (check.soundness, check.outcomes.len(), check.faults.len())
    };
    let (ab, ba) = (&with_both_locks("a", "b"), &with_both_locks("b", "a"));
    assert_eq!(verdict([ab, ab], [ab, ba]), (Soundness::Unsound, 0, 1));
    assert_eq!(verdict([ab, ba], [ab, ab]), (Soundness::Sound, 0, 0));
    assert_eq!(verdict([ab, ba], [&format!("membar.acq.dv.semsc0; {ab}"), ba]), (Soundness::Sound, 0, 0));
    assert_eq!(verdict([ab, ba], [ba, ab]), (Soundness::Unsound, 0, 1));
    assert_eq!(verdict([ab, ba], [ab, &format!("{ba}; st.sc0 y, 1")]), (Soundness::Unsound, 1, 0));
}

/// Each but the barrier has a location, 0 or 1.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Store(usize, u32),
    WaitFor(usize),
    Lock(usize),
    SkipNextIfSet(usize),
    Barrier,
}

/// Adds the threads that are left over, for every interleaving that can go no further.
fn interleave(threads: &[&[Step]], meet: &[usize], memory: [u32; 2], stuck: &mut BTreeSet<Vec<String>>) {
    let mut has_moved = false;
    for (thread, steps) in threads.iter().enumerate().filter(|(_, steps)| !steps.is_empty()) {
        let (mut rest, mut next) = (threads.to_vec(), memory);
        rest[thread] = &steps[1..];
        match steps[0] {
            Step::Store(at, value) => next[at] = value,
            Step::WaitFor(at) if memory[at] != 0 => {}
            Step::Lock(at) if memory[at] == 0 => next[at] = 1,
            Step::SkipNextIfSet(at) => rest[thread] = &steps[1 + memory[at] as usize..],
            Step::Barrier if meet.iter().all(|&other| threads[other].first() == Some(&Step::Barrier)) => {
                meet.iter().for_each(|&other| rest[other] = &threads[other][1..]);
            }
            _ => continue,
        }
        has_moved = true;
        interleave(&rest, meet, next, stuck);
    }
    let left = (0..threads.len()).filter(|&thread| !threads[thread].is_empty());
    stuck.extend((!has_moved).then(|| left.map(|thread| format!("P{thread}")).collect()));
}

fn code(thread: usize, steps: &[Step]) -> String {
    let line = |(i, step): (usize, &Step)| match step {
        Step::Store(at, value) => format!("L{i}:; st.atom.dv.sc0 x{at}, {value}"),
        Step::WaitFor(at) => format!("L{i}:; ld.atom.dv.sc0 r0, x{at}; beq r0, 0, L{i}"),
        Step::Lock(at) => format!("L{i}:; rmw.atom.dv.sc0 r0, x{at}, 1; bne r0, 0, L{i}"),
        Step::SkipNextIfSet(at) => format!("L{i}:; ld.atom.dv.sc0 r0, x{at}; bne r0, 0, L{}", i + 2),
        Step::Barrier => format!("L{i}:; cbar.acq_rel.wg.semsc0 1"),
    };
    let lines: Vec<_> = steps.iter().enumerate().map(line).collect();
    format!("{thread} 0 0: {}; L{}:", lines.join("; "), steps.len())
}

#[test]
fn sequential_consistency_hangs_just_where_an_interleaving_does() {
    let sc = Model::built_in("sc").unwrap();
    for seed in seeds_or(0..120) {
        let rng = &mut Rng::with_seed(seed);
        let (threads, length) = [(2, 3), (3, 2)][rng.usize(..2)];
        let mut step = |index| {
            let at = rng.usize(..2);
            let all =
                [Step::Store(at, 0), Step::Store(at, 1), Step::WaitFor(at), Step::Lock(at), Step::Barrier];
            if index + 1 < length && rng.usize(..6) == 0 {
                Step::SkipNextIfSet(at)
            } else {
                all[rng.usize(..5)]
            }
        };
        let program: Vec<Vec<_>> = (0..threads).map(|_| (0..length).map(&mut step).collect()).collect();
        let meet: Vec<_> = (0..threads).filter(|&thread| program[thread].contains(&Step::Barrier)).collect();
        let mut expected = BTreeSet::new();
        interleave(&Vec::from_iter(program.iter().map(Vec::as_slice)), &meet, [0; 2], &mut expected);

        let codes: Vec<_> = program.iter().enumerate().map(|(thread, steps)| code(thread, steps)).collect();
        let text = text_of("x0 = 0; x1 = 0", &codes, "");
        let report = report(&text, &sc);
        let hung = report.faults.iter().map(|fault| fault.stuck.iter().map(|it| it.thread.clone()).collect());
        let found: BTreeSet<Vec<_>> = hung.chain((report.executions > 0).then(Vec::new)).collect();
        assert_eq!(found, expected, "seed {seed}\n{text}");
    }
}
