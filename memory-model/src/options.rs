//! The limits of a search, and whether it kept within them.

use std::fmt;
use std::sync::Arc;

/// The most events in an execution. Relations take the square of this in bits.
pub(crate) const MAX_EVENTS: usize = 512;
/// The most outcomes in a report. Each has a witness.
pub(crate) const MAX_OUTCOMES: usize = 4096;
/// The most races in a report.
pub(crate) const MAX_RACES: usize = 256;
/// The most faults in a report.
pub(crate) const MAX_FAULTS: usize = 256;

/// How far to search.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// How often an invocation may repeat one loop after branching on something newly read, or repeat one
    /// that writes and has no way out: 8 by default.
    ///
    /// A loop with a fixed count needs no bound, and neither does one that only waits.
    pub loop_bound: u32,
    /// How many steps a search may take: 5,000,000 by default.
    ///
    /// A step is a pass through a loop, or a look at a partial execution. A long one counts as several.
    pub budget: u64,
    /// What a read in a dependency cycle may return, besides what other executions write there: 1 and 42
    /// by default. A litmus test adds the numbers that it compares with.
    pub thin_air: Vec<u64>,
    /// What to call, now and then, while a search runs.
    pub progress: Option<Arc<dyn Fn(SearchProgress) + Send + Sync>>,
}

impl Default for Options {
    fn default() -> Self {
        Self { loop_bound: 8, budget: 5_000_000, thin_air: vec![1, 42], progress: None }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("loop_bound", &self.loop_bound)
            .field("budget", &self.budget)
            .field("thin_air", &self.thin_air)
            .finish_non_exhaustive()
    }
}

/// How far a search has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SearchProgress {
    /// How much of the [budget](Options::budget) it has used.
    pub steps: u64,
    /// The consistent executions so far. The count starts again when the search does.
    pub executions: u64,
}

/// Whether a search saw every execution, and if not, what cut it short.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Completeness {
    /// It saw them all.
    #[default]
    Complete,
    /// Some execution reached [`Options::loop_bound`].
    LoopBound,
    /// It used up [`Options::budget`].
    OutOfBudget,
    /// Some execution grew too long.
    TooLong,
    /// There are too many outcomes, races or faults to list.
    TooManyResults,
}

impl Completeness {
    /// Whether it saw every execution.
    pub fn is_complete(self) -> bool {
        self == Self::Complete
    }
}

impl fmt::Display for Completeness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Complete => f.write_str("complete"),
            Self::LoopBound => f.write_str("incomplete: a loop reached its bound"),
            Self::OutOfBudget => f.write_str("incomplete: the budget ran out"),
            Self::TooLong => {
                write!(f, "incomplete: an execution has over {MAX_EVENTS} events, or computes for too long")
            }
            Self::TooManyResults => {
                write!(
                    f,
                    "incomplete: there are over {MAX_OUTCOMES} outcomes, {MAX_RACES} races or {MAX_FAULTS} faults"
                )
            }
        }
    }
}
