//! What a benchmark found, and how that is printed.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use tepui::Progress;

use crate::growth::{self, LEAST_SPAN, SizeClass};
use crate::{Exclusion, heap};

/// What a pass did to one module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measurement {
    /// The file that the module came from.
    pub path: PathBuf,
    /// The passes that ran first because the pass asked for them, in order.
    pub prerequisites: Vec<&'static str>,
    /// How many IR instructions the pass was given.
    pub instructions: usize,
    /// Whether the pass says that it changed the module.
    pub progress: Progress,
    /// The least time of all runs.
    pub time: Duration,
    /// What one run allocated, if [`heap::CountingAllocator`] is installed.
    pub heap: Option<heap::Usage>,
}

/// The results of a benchmark. Its `Display` is the summary that is printed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The benchmark's name.
    pub name: String,
    /// How many times the pass was timed on each module.
    pub runs: u64,
    /// The modules that it was timed on.
    pub taken: Vec<Measurement>,
    /// The shaders on which the reader or a pass failed or panicked, or left invalid IR.
    pub refused: Vec<Exclusion>,
    /// The files that are no SPIR-V.
    pub skipped: Vec<Exclusion>,
}

impl Report {
    /// How many IR instructions the pass was given in all.
    pub fn instructions(&self) -> usize {
        self.taken.iter().map(|module| module.instructions).sum()
    }

    /// The `k` for which the time is most nearly in proportion to `size^k`: 1 for a linear pass, and 2 for a quadratic
    /// one. It is fitted to the largest size classes that span a factor of 10, and is `None` if all of them span less.
    pub fn growth_exponent(&self) -> Option<f64> {
        growth::exponent(&self.size_classes())
    }

    fn size_classes(&self) -> Vec<SizeClass> {
        growth::size_classes(self.taken.iter().map(|module| (module.instructions, module.time)))
    }

    fn per_instruction(&self, total: f64) -> f64 {
        total / self.instructions().max(1) as f64
    }

    fn write_modules(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let changed = self.taken.iter().filter(|module| module.progress.changed()).count();
        let (taken, instructions) = (self.taken.len(), self.instructions());
        writeln!(f, "  taken    {taken}, with {instructions} IR instructions; the pass changed {changed}")?;
        for (label, files) in [("refused", &self.refused), ("skipped", &self.skipped)] {
            if !files.is_empty() {
                writeln!(f, "  {label}  {}\n{}", files.len(), ByCause(files))?;
            }
        }
        let mut counts = BTreeMap::<_, usize>::new();
        for module in self.taken.iter().filter(|module| !module.prerequisites.is_empty()) {
            *counts.entry(&module.prerequisites).or_default() += 1;
        }
        for (passes, count) in counts {
            writeln!(f, "  needed   {} first, on {count}", passes.join(", "))?;
        }
        Ok(())
    }

    fn write_time(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total: Duration = self.taken.iter().map(|module| module.time).sum();
        let time = self.per_instruction(total.as_nanos() as f64);
        writeln!(f, "  time     {time:.1} ns per instruction (best of {})", self.runs)
    }

    fn write_heap(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let usages = || self.taken.iter().filter_map(|module| Some((module.heap?, &module.path)));
        let Some((highest, path)) = usages().max_by_key(|(usage, _)| usage.peak) else {
            let advice = "make `tepui_bench::heap::CountingAllocator` the `#[global_allocator]`";
            return writeln!(f, "  heap     not measured: {advice}");
        };
        let allocations = self.per_instruction(usages().map(|(usage, _)| usage.allocations as f64).sum());
        let bytes = self.per_instruction(usages().map(|(usage, _)| usage.bytes as f64).sum());
        writeln!(f, "  heap     {allocations:.3} allocations and {bytes:.1} bytes per instruction")?;
        match highest.peak {
            0 => Ok(()),
            peak => writeln!(f, "  peak     {peak} bytes, on {}", path.display()),
        }
    }

    fn write_growth(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.growth_exponent() {
            Some(exponent) => writeln!(f, "  growth   time ~ size^{exponent:.2}, over the largest classes")?,
            None => writeln!(
                f,
                "  growth   unknown: the mean sizes of the classes span less than a factor of {LEAST_SPAN}"
            )?,
        }
        writeln!(f, "{:>23}{:>10}{:>21}", "instructions", "modules", "ns per instruction")?;
        for SizeClass { sizes, modules, instructions, time } in self.size_classes() {
            let sizes = format!("{}-{}", sizes.start(), sizes.end());
            writeln!(f, "{sizes:>23}{modules:>10}{:>21.1}", time.as_nanos() as f64 / instructions as f64)?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.name)?;
        self.write_modules(f)?;
        self.write_time(f)?;
        self.write_heap(f)?;
        self.write_growth(f)
    }
}

/// Prints a line for each of the commonest causes, which names the first file that has it and counts the rest.
pub(crate) struct ByCause<'a>(pub(crate) &'a [Exclusion]);

impl fmt::Display for ByCause<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_CAUSES: usize = 10;
        let mut groups = BTreeMap::new();
        for Exclusion { path, cause } in self.0 {
            let cause = cause.lines().next().unwrap_or_default();
            groups.entry(cause).and_modify(|(_, others)| *others += 1).or_insert((path.display(), 0));
        }
        let line = |(cause, (first, others))| match others {
            0 => format!("           {first}: {cause}"),
            _ => format!("           {first} and {others} more: {cause}"),
        };
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|&(_, (_, others))| Reverse(others));
        let rarer = groups.split_off(groups.len().min(MOST_CAUSES)).len();
        let mut lines: Vec<_> = groups.into_iter().map(line).collect();
        lines.extend((rarer != 0).then(|| format!("           and {rarer} other causes")));
        f.write_str(&lines.join("\n"))
    }
}
