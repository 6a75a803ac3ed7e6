//! Why a run stops, and what it warns of.

use std::fmt;

use tepui_ir::{Inst, Location};

/// Why a job could not be run to its end, or did not end as it should.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The job is malformed, or does not fit the module.
    #[error("{0}")]
    Job(String),
    /// The module is invalid, or needs something that the interpreter lacks.
    #[error(transparent)]
    Module(#[from] tepui_ir::Error),
    /// An invocation did something whose effect is undefined.
    #[error("{0}")]
    Found(Box<Finding>),
    /// An outcome differs from what [`check`](crate::Outcome::check) or [`keeps`](crate::Outcome::keeps) asks.
    #[error("{0}")]
    Mismatch(String),
}

impl Error {
    /// The finding that stopped the run, if one did.
    pub fn finding(&self) -> Option<&Finding> {
        match self {
            Self::Found(finding) => Some(finding),
            _ => None,
        }
    }
}

/// The kinds of thing that a GPU would let pass in silence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// An access outside its buffer, variable or array. Outside an image it is only a warning, and so it is with
    /// [robust buffer access](crate::Job::robust_buffer_access).
    OutOfBounds,
    /// An access at an address that lacks the alignment of its scalars, or the one that it states.
    Misaligned,
    /// An access through a null pointer.
    NullPointer,
    /// An access to a descriptor at which the job binds nothing.
    Unbound,
    /// A store to a uniform buffer or to the push constants.
    ReadOnly,
    /// A branch on an undefined value.
    UndefinedBranch,
    /// An access at an undefined address.
    UndefinedAddress,
    /// A store of an undefined value to a buffer or an image. It is only a warning.
    UndefinedStore,
    /// A barrier that some invocations of the workgroup do not reach.
    DivergentBarrier,
    /// An `unreachable` that was reached.
    Unreachable,
    /// More steps than the job allows.
    StepLimit,
    /// An index outside its array, matrix or vector in a deref, whether or not anything accesses that place. It is
    /// only a warning.
    OutOfRangeDeref,
    /// An access that is not marked `NonUniform`, to elements of a descriptor array that differ within a subgroup.
    /// It is only a warning.
    VaryingDescriptor,
    /// An index into an array in the push constants that differs within a workgroup or a draw. It is only a warning.
    VaryingPushConstantIndex,
    /// An access to an image whose integers differ from the instruction's in signedness, or whose format is not the one
    /// that a storage image declares. It is only a warning.
    FormatMismatch,
}

/// One invocation of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InvocationId {
    /// An invocation of a compute shader.
    #[non_exhaustive]
    Compute {
        /// Its workgroup's place in the dispatch.
        workgroup: [u32; 3],
        /// Its place in that workgroup.
        local: [u32; 3],
    },
    /// The vertex or fragment at this index.
    Graphics(u32),
}

impl InvocationId {
    /// Where a fragment is. Quads lie side by side along the top of the frame.
    pub(crate) fn pixel(self) -> [u32; 2] {
        let Self::Graphics(index) = self else { return [0; 2] };
        [index / 4 * 2 + index % 2, index / 2 % 2]
    }
}

impl fmt::Display for InvocationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Compute { workgroup: [x, y, z], local: [i, j, k] } => {
                write!(f, "invocation ({i}, {j}, {k}) of workgroup ({x}, {y}, {z})")
            }
            Self::Graphics(index) => write!(f, "invocation {index}"),
        }
    }
}

/// Something that an invocation should not have done.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub kind: FindingKind,
    /// What happened, in words.
    pub message: String,
    /// The instruction.
    pub inst: Inst,
    /// The instruction as the text form has it, with its function and its source line.
    pub place: String,
    /// The instruction's source line, if the module has it.
    pub location: Option<Location>,
    /// Who did it.
    pub invocation: InvocationId,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}: {}", self.place, self.invocation, self.message)
    }
}

/// An error from a step. It becomes an [`Error`] once the caller adds the instruction and the invocation.
#[derive(Clone, Debug)]
pub(crate) struct Fault(pub(crate) Box<FaultCause>);

#[derive(Clone, Debug)]
pub(crate) enum FaultCause {
    Found(FindingKind, String),
    Module(tepui_ir::Error),
}

impl Fault {
    #[cold]
    pub(crate) fn new(kind: FindingKind, cause: impl Into<String>) -> Self {
        Self(Box::new(FaultCause::Found(kind, cause.into())))
    }

    pub(crate) fn step_limit(limit: u64) -> Self {
        let cause =
            format!("no end after {limit} steps; if the loop is not endless, raise the job's `step_limit`");
        Self::new(FindingKind::StepLimit, cause)
    }

    #[cold]
    pub(crate) fn unsupported(what: impl Into<String>) -> Self {
        tepui_ir::Error::unsupported(what).into()
    }
}

impl From<tepui_ir::Error> for Fault {
    fn from(error: tepui_ir::Error) -> Self {
        Self(Box::new(FaultCause::Module(error)))
    }
}
