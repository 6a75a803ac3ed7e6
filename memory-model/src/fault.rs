//! What can go wrong in an execution besides a race: something undefined, or a hang.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use tepui_ir::{Inst, Location};

use crate::event::{Cell, Sets, Space};
use crate::search::{Ending, Stuck};
use crate::witness::describe;
use crate::{Subject, Witness};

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
    pub(crate) cause: Cause,
}

/// The kinds of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// Undefined behaviour: a finding of the interpreter, or a control barrier that an invocation skips.
    Undefined,
    /// An execution that never ends, though scheduling is fair and every write becomes visible: a deadlock, a
    /// lost wake-up, or a loop with no way out.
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

/// What tells one fault of a module from another. A report has one fault for each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    Undefined(Inst),
    Hang(Vec<(Waiter, Inst)>),
}

/// What no pass may change about a stuck thread.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Waiter {
    thread: usize,
    /// The cells of buffers that it polls with atomics, or `None` at a barrier. Passes may move plain loads, and
    /// may lay shared memory out anew, so those are left out.
    polls: Option<BTreeSet<Cell>>,
}

impl Cause {
    /// `None` for an ending that is no fault.
    pub(crate) fn of(ending: &Ending) -> Option<Self> {
        match ending {
            Ending::Normal(_) | Ending::CutShort => None,
            Ending::Fault(finding) => Some(Self::Undefined(finding.inst)),
            Ending::DivergentBarrier(inst) => Some(Self::Undefined(*inst)),
            Ending::Hang(stuck) => {
                Some(Self::Hang(stuck.iter().map(|it| (Waiter::new(it), it.inst)).collect()))
            }
        }
    }

    /// Whether both are hangs of the same threads on the same words, perhaps in different modules.
    pub(crate) fn hangs_like(&self, other: &Self) -> bool {
        let (Self::Hang(own), Self::Hang(other)) = (self, other) else { return false };
        own.iter().map(|(waiter, _)| waiter).eq(other.iter().map(|(waiter, _)| waiter))
    }
}

impl Waiter {
    fn new(stuck: &Stuck) -> Self {
        let polls = stuck.spins_on.as_ref().map(|reads| {
            let cells = reads.iter().filter(|read| read.is(Sets::ATOM)).filter_map(|read| read.cell);
            cells.filter(|cell| matches!(cell.space, Space::Buffer(_))).collect()
        });
        Self { thread: stuck.thread, polls }
    }
}

impl StuckThread {
    fn new(subject: &Subject, &Stuck { name, inst, ref spins_on, .. }: &Stuck) -> Self {
        let action = match spins_on {
            None => "waits at a barrier".into(),
            Some(reads) if reads.is_empty() => "repeats a loop for ever".into(),
            Some(reads) => {
                let reads: BTreeSet<_> = reads.iter().map(|read| describe(subject, read)).collect();
                format!("spins on {}", Vec::from_iter(reads).join(", "))
            }
        };
        let location = subject.module().location(inst).cloned();
        Self { thread: name.into(), action, inst, location, place: subject.place(inst) }
    }
}

impl Fault {
    /// Describes an ending that has this cause.
    pub(crate) fn new(subject: &Subject, ending: &Ending, cause: Cause, witness: Witness) -> Self {
        let (kind, mut message, stuck) = match ending {
            Ending::Fault(finding) => (FaultKind::Undefined, finding.to_string(), Vec::new()),
            Ending::DivergentBarrier(inst) => {
                let message = format!("{}: not every invocation comes to this barrier", subject.place(*inst));
                (FaultKind::Undefined, message, Vec::new())
            }
            Ending::Hang(stuck) => {
                let stuck = stuck.iter().map(|stuck| StuckThread::new(subject, stuck)).collect();
                (FaultKind::Hang, "hang: the execution never ends".into(), stuck)
            }
            Ending::Normal(_) | Ending::CutShort => unreachable!("such an ending has no cause"),
        };
        for StuckThread { place, thread, action, .. } in &stuck {
            let _ = write!(message, "\n  {place}: {thread} {action}");
        }
        Self { kind, message, stuck, witness, cause }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
