//! Every registered pass, and every pipeline, keeps the results of generated programs.
//!
//! A pass joins by its row in the registry. `TEPUI_SEEDS=0..2000` runs other seeds.

mod analyses;
mod back_ends;
mod compilation;
mod recipe;
mod regressions;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

use tepui::ir::Error;
use tepui::{Module, NamedPass, Progress};
use tepui_testing::{Features, assert_keeps_results, seeds_or};

use compilation::{Original, Record, SEEDS_PER_PROGRAM};

/// How many failures are shown in full, with their modules. The others show their seeds and causes.
const FULL_REPORTS: usize = 2;

/// The passes that these compilations give no work to. [`back_ends`] tests the first two, and each other has tests of its own.
const TESTED_ELSEWHERE: &[&str] = &[
    "apply-late-rules",
    "outputs-to-locals",
    "internalize",
    "strip-non-semantic",
    "lower-cooperative-matrices",
    "lower-image-formats",
    "declare-sample-id",
    "expand-rounding-modes",
    "select-opencl-std",
    "expand-opencl-std",
    "discard-to-demote",
    "demote-to-discard",
    "fold-conversions",
    "pair-operations",
    "check-target-env",
    "legalize-hlsl",
    "lower-workgroup-functions",
    "lower-work-item-functions",
    "expand-directed-conversions",
    "kernel-to-compute-shader",
    "narrow-generic-pointers",
    "recover-typed-derefs",
    "slice-locals",
    "drop-blanket-hints",
];

#[derive(Default)]
struct Totals {
    changed: BTreeSet<&'static str>,
    written: usize,
    on_driver: usize,
    refusals: usize,
    failures: Vec<u64>,
}

impl Totals {
    fn add(&mut self, seed: u64, result: Result<Record, String>) {
        match result {
            Ok(record) => {
                self.changed.extend(record.changed);
                self.written += usize::from(record.is_written);
                self.on_driver += usize::from(record.is_on_driver);
                self.refusals += record.refusals;
            }
            Err(report) => {
                let shown = if self.failures.len() < FULL_REPORTS { None } else { report.split_once("\n\n") };
                println!("seed {seed} fails: {}\n", shown.map_or(&*report, |(summary, _)| summary));
                self.failures.push(seed);
            }
        }
    }
}

/// Compiles programs under random options and orders of passes. See [`compilation`] for what is checked.
#[test]
fn random_compilations_keep_results() {
    const USUAL: std::ops::Range<u64> = 0..128;
    let seeds = seeds_or(USUAL);
    let programs = Mutex::new(seeds.start / SEEDS_PER_PROGRAM..seeds.end.div_ceil(SEEDS_PER_PROGRAM));
    let totals = Mutex::new(Totals::default());
    let work = || {
        while let Some(number) = { programs.lock().unwrap().next() } {
            let mut original = None;
            for seed in (number * SEEDS_PER_PROGRAM..).take(SEEDS_PER_PROGRAM as usize) {
                if seeds.contains(&seed) {
                    let check = || original.get_or_insert_with(|| Original::new(number)).check(seed);
                    let result = catch_unwind(AssertUnwindSafe(check));
                    totals
                        .lock()
                        .unwrap()
                        .add(seed, result.unwrap_or(Err("it panics, as shown above".into())));
                }
            }
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work))
    });

    let Totals { mut changed, written, on_driver, refusals, mut failures } = totals.into_inner().unwrap();
    let count = seeds.clone().count();
    println!(
        "{count} compilations: {written} through SPIR-V, {on_driver} on the driver; {refusals} refusals"
    );
    failures.sort_unstable();
    assert!(failures.is_empty(), "these seeds fail; TEPUI_SEEDS=N..N+1 replays one: {failures:?}");
    // A replay of a few seeds cannot reach everything.
    if count >= USUAL.count() {
        changed.extend(TESTED_ELSEWHERE);
        let idle: Vec<_> =
            NamedPass::all().iter().map(NamedPass::name).filter(|it| !changed.contains(it)).collect();
        assert!(idle.is_empty(), "these passes never changed a program, so nothing tested them: {idle:?}");
        assert!(written > count * 2 / 3 && on_driver > 0, "too few compilations reach SPIR-V or the driver");
    }
}

#[test]
fn the_text_form_keeps_results() {
    assert_keeps_results(400..408, Features::all(), |module| {
        *module = Module::parse(&module.to_string()).map_err(|error| Error::invalid(error.to_string()))?;
        Ok(Progress::Unchanged)
    });
}
