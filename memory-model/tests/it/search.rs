//! The search against independent counts, on random programs; and its bounds.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use tepui_memory_model::{Completeness, Model, Options, Report, explore};
use tepui_testing::seeds_or;

use crate::{VULKAN, model, outcomes, parse, report, text_of};

/// Each has a location, 0 or 1. A thread has one register.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Load(usize),
    Store(usize, u32),
    StoreRegister(usize),
    Add(usize),
    StoreIfSet(usize, u32),
    SpinUntilSet(usize),
    Fence,
}

type Program = Vec<Vec<Step>>;

/// A program of five or six steps, of the first `kinds` kinds.
fn program(rng: &mut Rng, kinds: usize) -> Program {
    let (threads, length) = [(2, 3), (3, 2)][rng.usize(..2)];
    let mut step = || {
        let (at, value) = (rng.usize(..2), rng.u32(1..3));
        let all = [
            Step::Load(at),
            Step::Store(at, value),
            Step::Fence,
            Step::StoreRegister(at),
            Step::Add(at),
            Step::StoreIfSet(at, value),
            Step::SpinUntilSet(at),
        ];
        all[rng.usize(..kinds)]
    };
    (0..threads).map(|_| (0..length).map(|_| step()).collect()).collect()
}

fn text(program: &Program, rng: &mut Rng) -> String {
    let mut line = |(index, step): (usize, &Step)| {
        let [load, store] = [
            ["ld.atom.dv.sc0", "st.atom.dv.sc0"],
            ["ld.atom.acq.dv.sc0.semsc0", "st.atom.rel.dv.sc0.semsc0"],
            ["ld.vis.dv.sc0", "st.av.dv.sc0"],
        ][rng.usize(..3)];
        match step {
            Step::Load(at) => format!("{load} r0, x{at}"),
            Step::Store(at, value) => format!("{store} x{at}, {value}"),
            Step::StoreRegister(at) => format!("{store} x{at}, r0"),
            Step::Add(at) => format!("rmw.atom.dv.sc0.add r0, x{at}, 1"),
            Step::StoreIfSet(at, value) => format!("beq r0, 0, L{index}; {store} x{at}, {value}; L{index}:"),
            Step::SpinUntilSet(at) => format!("L{index}:; {load} r0, x{at}; beq r0, 0, L{index}"),
            Step::Fence => "membar.acq_rel.dv.semsc0".into(),
        }
    };
    let mut code = |steps: &Vec<Step>| steps.iter().enumerate().map(&mut line).collect::<Vec<_>>().join("; ");
    let threads: Vec<_> = program.iter().map(&mut code).collect();
    let registers: String = (0..program.len()).map(|thread| format!("P{thread}:r0; ")).collect();
    text_of("x0 = 0; x1 = 0", &threads, &format!("locations [x0; x1; {registers}]"))
}

/// Adds the final state, locations and then registers, of every interleaving.
fn interleave(threads: &[&[Step]], state: &[u32], ends: &mut BTreeSet<Vec<u32>>) {
    if threads.iter().all(|steps| steps.is_empty()) {
        ends.insert(state.into());
    }
    for (thread, steps) in threads.iter().enumerate().filter(|(_, steps)| !steps.is_empty()) {
        let (mut rest, mut next, register) = (threads.to_vec(), state.to_vec(), 2 + thread);
        rest[thread] = &steps[1..];
        match steps[0] {
            Step::SpinUntilSet(at) if state[at] == 0 => continue,
            Step::Load(at) | Step::SpinUntilSet(at) => next[register] = state[at],
            Step::StoreIfSet(..) if state[register] == 0 => {}
            Step::Store(at, value) | Step::StoreIfSet(at, value) => next[at] = value,
            Step::StoreRegister(at) => next[at] = state[register],
            Step::Add(at) => (next[register], next[at]) = (state[at], state[at] + 1),
            Step::Fence => {}
        }
        interleave(&rest, &next, ends);
    }
}

#[test]
fn sequential_consistency_allows_just_the_interleavings() {
    let sc = Model::built_in("sc").unwrap();
    for seed in seeds_or(0..300) {
        let rng = &mut Rng::with_seed(seed);
        let (program, mut expected) = (program(rng, 7), BTreeSet::new());
        interleave(
            &program.iter().map(Vec::as_slice).collect::<Vec<_>>(),
            &vec![0; 2 + program.len()],
            &mut expected,
        );
        let text = text(&program, rng);
        let outcomes = report(&text, &sc).outcomes.into_iter();
        let found: BTreeSet<Vec<_>> =
            outcomes.map(|it| it.values.iter().map(|word| word.1.unwrap()).collect()).collect();
        assert_eq!(found, expected, "seed {seed}\n{text}");
    }
}

#[test]
fn with_no_axioms_each_choice_of_sources_and_orders_is_found_once() {
    let anything = model("empty 0");
    for seed in seeds_or(0..200) {
        let rng = &mut Rng::with_seed(seed);
        let program = program(rng, 2);
        let stores = |steps: &[Step], to| {
            steps.iter().filter(|it| matches!(it, Step::Store(at, _) if *at == to)).count() as u64
        };
        let all = program.concat();
        let mut expected: u64 = (0..2).flat_map(|at| 1..=stores(&all, at)).product();
        for steps in &program {
            for (index, step) in steps.iter().enumerate() {
                if let Step::Load(at) = *step {
                    expected *= 1 + stores(&all, at) - stores(&steps[index..], at);
                }
            }
        }
        let text = text(&program, rng);
        assert_eq!(report(&text, &anything).executions, expected, "seed {seed}\n{text}");
    }
}

#[test]
fn pruning_loses_no_execution() {
    // A negated axiom is only checked on a finished execution.
    let (definitions, rest) = VULKAN.split_once("\nacyclic").unwrap();
    let mut unpruned = format!("{definitions}\nlet unless(r) = _ \\ domain(_ * domain(r))\n");
    for line in format!("acyclic{rest}").lines() {
        unpruned += &match line.split_once(" as ").and_then(|(axiom, _)| axiom.split_once(' ')) {
            Some(("acyclic", relation)) => format!("~empty unless(({relation})+ & id)\n"),
            Some(("empty", relation)) => format!("~empty unless({relation})\n"),
            _ => format!("{line}\n"),
        };
    }
    let models = [Model::vulkan(), model(&unpruned)];
    for seed in seeds_or(0..60) {
        let rng = &mut Rng::with_seed(seed);
        let text = text(&program(rng, 6), rng);
        let [pruned, whole] = models.each_ref().map(|model| {
            let report = report(&text, model);
            let real = report.outcomes.iter().filter(|outcome| !outcome.is_from_thin_air);
            (real.map(ToString::to_string).collect::<Vec<_>>(), report.races.len())
        });
        assert_eq!(pruned, whole, "seed {seed}\n{text}");
    }
}

fn load_buffering(stored: &str) -> String {
    let thread = |from, to| format!("ld.atom.dv.sc0 r0, {from}; st.atom.dv.sc0 {to}, {stored}");
    text_of("", &[thread("x", "y"), thread("y", "x")], "exists (P0:r0 == 5 /\\ P1:r0 == 5)")
}

#[test]
fn load_buffering_is_from_thin_air_only_through_dependencies() {
    let real = outcomes(&report(&load_buffering("5"), &Model::vulkan()));
    assert_eq!(real.last().unwrap(), "P0:r0 = 5, P1:r0 = 5");
    let made_up = [1, 5, 42].map(|value| format!("P0:r0 = {value}, P1:r0 = {value} (out of thin air)"));
    assert_eq!(outcomes(&report(&load_buffering("r0"), &Model::vulkan()))[1..], made_up);
    let strict = model("include \"vulkan.cat\" acyclic data | rf");
    assert_eq!(outcomes(&report(&load_buffering("r0"), &strict)), ["P0:r0 = 0, P1:r0 = 0"]);
}

#[test]
fn a_write_that_only_a_cycle_leads_to_is_found() {
    let thread =
        |from, to| format!("ld.atom.dv.sc0 r0, {from}; bne r0, 9, End; st.atom.dv.sc0 {to}, 9; End:");
    let text = text_of("", &[thread("x", "y"), thread("y", "x")], "locations [x]");
    assert_eq!(outcomes(&report(&text, &Model::vulkan())), ["x = 0", "x = 9 (out of thin air)"]);
}

fn bounded(threads: &[&str], change: impl FnOnce(&mut Options)) -> Report {
    let mut options = Options::default();
    change(&mut options);
    explore(parse(&text_of("", threads, "")).subject(), &Model::vulkan(), &options).unwrap()
}

#[test]
fn only_a_loop_that_reads_and_changes_something_needs_the_bound() {
    let set = "st.atom.dv.sc0 x, 1";
    let counting =
        bounded(&["L:; add r1, r1, 1; ld.atom.dv.sc0 r0, x; beq r0, 0, L", set], |it| it.loop_bound = 3);
    assert_eq!((counting.completeness, counting.outcomes.len()), (Completeness::LoopBound, 4));
    let waiting = bounded(&["L:; ld.atom.dv.sc0 r0, x; beq r0, 0, L", set], |it| it.loop_bound = 3);
    assert_eq!((waiting.completeness, waiting.outcomes.len()), (Completeness::Complete, 1));
    let fixed = bounded(&["L:; add r1, r1, 1; st.sc0 y, r1; blt r1, 20, L"], |it| it.loop_bound = 3);
    assert_eq!(
        (fixed.completeness, outcomes(&fixed)),
        (Completeness::Complete, vec!["y = 20, P0:r1 = 20".into()])
    );
}

#[test]
fn endless_work_is_cut_short_and_says_so() {
    assert_eq!(bounded(&["L:; add r1, r1, 1; goto L"], |_| {}).completeness, Completeness::TooLong);
    assert_eq!(
        bounded(&["L:; add r1, r1, 1; membar.acq.dv.semsc0; goto L"], |_| {}).completeness,
        Completeness::TooLong
    );

    let latest = Arc::new(AtomicU64::new(0));
    let seen = latest.clone();
    let report = bounded(&["rmw.atom.dv.sc0.add r0, x, 1"; 9], |options| {
        options.budget = 3000;
        options.progress = Some(Arc::new(move |progress| seen.store(progress.steps, Ordering::Relaxed)));
    });
    assert_eq!(report.completeness, Completeness::OutOfBudget);
    assert!((2500..3100).contains(&latest.load(Ordering::Relaxed)));
}
