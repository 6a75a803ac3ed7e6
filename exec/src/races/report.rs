//! The races of a run, as the caller sees them.

use std::fmt;

use tepui_ir::{Inst, Location};

use crate::error::{Error, InvocationId};
use crate::memory::Memory;
use crate::outcome::Outcome;

/// What a run that looked for data races found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RaceReport {
    /// One race for each pair of instructions, in the order found, and at most 32.
    pub races: Vec<Race>,
    /// How the run ended. A race does not stop it, but may well lead to a finding that does.
    pub outcome: Result<Outcome, Error>,
    /// Whether an undefined value stopped the run, and the races are from a second one with shared memory zeroed. They
    /// are then only those of a read of shared memory with a later write, and `outcome` is still that of the first run.
    pub needed_zeroed_memory: bool,
    /// Whether the order that atomics in buffers give grew too costly to follow, and no later pair of accesses that was
    /// checked needed it. That can change which two reads or atomics of a byte are remembered, and so rarely hide a race.
    pub stopped_following_atomics: bool,
}

/// Two accesses to the same byte that the memory model does not order. At least one of them writes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Race {
    /// The memory.
    pub memory: Memory,
    /// The first such byte there.
    pub offset: usize,
    /// That byte in words, with the name of its variable.
    pub target: String,
    /// The accesses, in the order in which they ran.
    pub accesses: [RacingAccess; 2],
    /// The first link that an order between them lacks.
    pub missing: MissingLink,
    /// The same in words, with the barrier or the atomic that falls short.
    pub explanation: String,
}

/// One side of a [`Race`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RacingAccess {
    /// What it does.
    pub kind: AccessKind,
    /// Whether it is atomic.
    pub is_atomic: bool,
    /// Who does it.
    pub invocation: InvocationId,
    /// The instruction.
    pub inst: Inst,
    /// The instruction's source line, if the module has it.
    pub location: Option<Location>,
    /// That line as text, or else the instruction.
    pub place: String,
}

/// What an access does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    /// It reads. So does a compare-exchange that fails.
    Read,
    /// It writes.
    Write,
    /// It is an atomic read-modify-write.
    Update,
}

/// Why two accesses are not ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MissingLink {
    /// No control barrier or atomic lies between them.
    Synchronization,
    /// One does, but it does not release.
    Release,
    /// The first access is released, but the second invocation does not acquire it.
    Acquire,
    /// The semantics do not name the storage class of the accesses.
    StorageClass,
    /// The scope of a barrier or an atomic does not hold both invocations.
    Scope,
    /// One of the accesses is private.
    NonPrivate,
    /// The write is not made available widely enough.
    Availability,
    /// It is not made visible to the read.
    Visibility,
    /// One goes through a descriptor, and the other through a device address.
    Reference,
}

impl AccessKind {
    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Read => "load",
            Self::Write => "store",
            Self::Update => "update",
        }
    }
}

impl fmt::Display for RacingAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let atomic = if self.is_atomic { "atomic " } else { "" };
        write!(f, "{}: {atomic}{} by {}", self.place, self.kind.noun(), self.invocation)
    }
}

impl fmt::Display for Race {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, second] = &self.accesses;
        write!(f, "data race on {}\n  {first}\n  {second}\n  {}", self.target, self.explanation)
    }
}
