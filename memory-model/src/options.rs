//! The limits of a search, and whether it kept within them.

use std::fmt;
use std::sync::Arc;

use crate::forward_progress::ForwardProgress;

/// The most events in an execution. Relations take the square of this in bits.
pub(crate) const MAX_EVENTS: usize = 2048;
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
    /// Whether [`explore`](crate::explore()) stops at the first race that needs no value from thin air.
    pub stop_at_first_race: bool,
    /// Which threads are sure to run. With one, a hang is any execution that it lets go on for ever.
    ///
    /// With none, the default, every thread runs and none is unlucky for ever: a livelock then only leaves the
    /// search incomplete.
    pub forward_progress: Option<ForwardProgress>,
    /// Whether the search skips what cannot change its report, such as the orders of like threads: true by default.
    pub reduce: bool,
    /// What to call, now and then, while a search runs.
    pub progress: Option<Arc<dyn Fn(SearchProgress) + Send + Sync>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            loop_bound: 8,
            budget: 5_000_000,
            thin_air: vec![1, 42],
            stop_at_first_race: false,
            forward_progress: None,
            reduce: true,
            progress: None,
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("loop_bound", &self.loop_bound)
            .field("budget", &self.budget)
            .field("thin_air", &self.thin_air)
            .field("stop_at_first_race", &self.stop_at_first_race)
            .field("forward_progress", &self.forward_progress)
            .field("reduce", &self.reduce)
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
    /// It found a race, and [was to stop there](Options::stop_at_first_race).
    FirstRace,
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
            Self::FirstRace => f.write_str("stopped at the first race"),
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
