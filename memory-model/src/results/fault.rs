//! What can go wrong in an execution besides a race: undefined behaviour, or a hang.

use std::collections::BTreeSet;
use std::fmt;

use tepui_ir::{Inst, Location};

use super::report::with_inputs;
use super::witness::Witness;
use crate::execution::Cell;

/// Something wrong that a consistent execution does, such as an access out of bounds or a deadlock.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fault {
    /// Whether it is undefined, or a hang.
    pub kind: FaultKind,
    /// Where it happens, and what. That of a hang has a line for each stuck thread.
    pub message: String,
    /// The threads that never end, if it is a hang.
    pub stuck: Vec<StuckThread>,
    /// One of the shortest executions up to there. For a hang, it ends with the events that repeat.
    pub witness: Witness,
    /// The values that the job tries with which it happens. Empty if the job tries none.
    pub inputs: String,
    pub(crate) cause: FaultKey,
}

/// The kinds of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// Undefined behaviour: a finding of the interpreter, or a control barrier that an invocation skips.
    Undefined,
    /// An execution that never ends, though the [scheduler](crate::Options::forward_progress) keeps its promises and
    /// every write becomes visible: a deadlock, a livelock, a lost wake-up, or a loop with no way out.
    Hang,
}

/// A thread that never ends.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StuckThread {
    /// Its name.
    pub thread: String,
    /// What it does for ever, such as `spins on read lock = 1` or `waits at a barrier`.
    pub action: String,
    /// Its barrier, or the last read that it spins on, or else its loop.
    pub inst: Inst,
    /// That instruction's source line, if the module has it.
    pub location: Option<Location>,
    /// That line as text, or else the instruction.
    pub place: String,
}

/// Identifies a fault within a module. A report has one fault for each key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FaultKey {
    Undefined(Inst),
    Hang(Vec<(StuckThreadKey, Inst)>),
}

/// Identifies a stuck thread by what no pass may change, so that hangs can be compared across a pass.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StuckThreadKey {
    pub(crate) thread: usize,
    /// The cells of buffers that it polls with atomics, or `None` at a barrier. Passes may move plain loads, and
    /// may lay shared memory out anew, so those are left out.
    pub(crate) polls: Option<BTreeSet<Cell>>,
    pub(crate) is_starved: bool,
}

impl Fault {
    /// Whether another report of the same module has it as `other`. A hang counts once for each choice of inputs.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.cause == other.cause && (self.kind != FaultKind::Hang || self.inputs == other.inputs)
    }
}

impl FaultKey {
    /// Whether both are hangs of the same threads on the same words, perhaps in different modules.
    pub(crate) fn hangs_like(&self, other: &Self) -> bool {
        let (Self::Hang(own), Self::Hang(other)) = (self, other) else { return false };
        own.iter().map(|(waiter, _)| waiter).eq(other.iter().map(|(waiter, _)| waiter))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, rest) = self.message.split_at(self.message.find('\n').unwrap_or(self.message.len()));
        write!(f, "{first}{}{rest}", with_inputs(&self.inputs))
    }
}
