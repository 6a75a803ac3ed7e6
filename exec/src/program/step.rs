//! The flat code that invocations run.
//!
//! Every value has its own registers, one for each word of its scalars. Shaders do not recurse, so calls
//! need no frames.

use std::ops::Range;
use std::sync::Arc;

use tepui_ir::eval::Evaluator;
use tepui_ir::{Access, Alignment, AluOp, Atomic, Op};

use super::layout::Leaf;
use crate::error::Fault;
use crate::machine::Cell;

pub(crate) type Register = usize;

/// The index of a step.
pub(crate) type Address = usize;

/// The registers that hold a value.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub(crate) start: Register,
    pub(crate) len: usize,
    /// The width of a lane, or 0 if the value is no number, vector or matrix.
    pub(crate) bits: u32,
}

impl Span {
    pub(crate) fn range(self) -> Range<Register> {
        self.start..self.start + self.len
    }

    /// The registers in one lane.
    pub(crate) fn lane_len(self) -> usize {
        tepui_ir::eval::words_per_lane(self.bits)
    }

    /// The bits that are in use in the register at `index`.
    pub(crate) fn mask(self, index: usize) -> u64 {
        low_bits(self.bits.saturating_sub(64 * (index % self.lane_len()) as u32))
    }
}

pub(crate) fn low_bits(count: u32) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

#[derive(Clone, Debug)]
pub(crate) enum Step {
    Move {
        to: Register,
        from: Register,
        len: usize,
    },
    /// An ALU op with one result, on lanes of one register each.
    Lanes(Alu),
    Alu(Alu),
    /// Narrows lanes from 32 bits to 16, or widens them again.
    Resize {
        to: Register,
        from: Register,
        len: usize,
        lane: fn(Cell) -> Cell,
    },
    /// Picks either of two whole values.
    Select {
        to: Register,
        condition: Register,
        from: [Register; 2],
        len: usize,
    },

    /// A pointer, moved by some bytes.
    Offset {
        to: Register,
        pointer: Register,
        bytes: u64,
    },
    /// A pointer, moved by a signed number of strides.
    Index {
        to: Register,
        pointer: Register,
        index: Span,
        stride: u64,
        bound: Bound,
    },
    /// An element of an array of descriptors.
    Descriptor {
        to: Register,
        array: Register,
        index: Span,
        length: Option<u64>,
    },
    /// Compares a register with what it held for the other invocations that came here.
    Agree(Register, Uniform),
    /// The pointer that a lowered address, or an integer, stands for.
    Locate {
        to: Register,
        locator: Box<Locator>,
        immediate: i32,
    },
    /// A number that pointers give.
    Measure {
        to: Span,
        pointers: [Register; 2],
        measure: Measure,
    },
    Load(Transfer),
    Store(Transfer),
    /// An atomic that reads, into the transfer's value, and then writes.
    Update(Box<Update>),
    /// Makes a range of private memory undefined.
    Forget(Range<usize>),

    Jump(Address),
    Branch {
        condition: Register,
        when: bool,
        target: Address,
    },
    /// Its cases are sorted by value.
    Switch {
        selector: Register,
        cases: Vec<(u64, Address)>,
        default: Address,
    },
    /// Counts an iteration and jumps back.
    Repeat {
        counter: Register,
        target: Address,
    },
    Call(Address),
    Return,
    Demote,
    IsHelper(Register),
    Discard,
    /// Something that the invocation cannot do alone.
    Request(Box<Request>),
    Fail(Fault),
}

#[derive(Clone, Debug)]
pub(crate) struct Alu {
    pub(crate) op: AluOp,
    pub(crate) evaluator: Evaluator,
    /// Past the op's own operands, the first again.
    pub(crate) operands: [Span; 4],
    /// They are adjacent, and the second may be empty.
    pub(crate) results: [Span; 2],
}

/// Something that Vulkan requires invocations to agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Uniform {
    /// The descriptor that a pointer or a handle leads to.
    Descriptor,
    /// The descriptor that a lowered buffer index names.
    BufferIndex,
    /// An index into an array in the push constants.
    PushConstantIndex,
}

/// What an index is checked against.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Bound {
    /// Only the end of the memory.
    None,
    /// The array's length.
    Length(u64),
    /// Only the end of the memory, and it may bring a pointer that has left its array back.
    Stepping,
}

#[derive(Clone, Debug)]
pub(crate) enum Locator {
    /// An offset into a mode's block. Some of `size` bytes there must lie in one of `variables`, if there are any.
    Block {
        object: usize,
        offset: Span,
        size: u64,
        variables: Vec<Range<u64>>,
    },
    /// An offset into a buffer, whose object must be one of `objects`, if there are any.
    Buffer {
        index: Register,
        offset: Span,
        objects: Vec<Range<usize>>,
    },
    Device(Span),
    /// A key among `entries`, which are pointers sorted by key. Any other is a finding, whose cause it ends.
    Table {
        key: Span,
        entries: Vec<(u64, u64)>,
        missing: (crate::FindingKind, String),
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Measure {
    Equal,
    /// The strides between them.
    Distance(u64),
    /// The bits of the first.
    Address,
    /// The object of the first.
    BufferIndex,
    /// The whole strides from the first to the end of its buffer, times `scale`.
    Remaining {
        stride: u64,
        scale: u64,
    },
}

/// A load or a store.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub(crate) pointer: Register,
    /// The register for the first leaf.
    pub(crate) value: Register,
    pub(crate) leaves: Arc<[Leaf]>,
    /// The offset just past the last byte.
    pub(crate) extent: u64,
    /// What the address must obey.
    pub(crate) stated: Alignment,
    /// The size of the largest leaf, if each must be aligned to its own size, and otherwise 1.
    pub(crate) natural: u64,
    pub(crate) access: Access,
    pub(crate) atomic: Option<Atomic>,
    /// Whether a loop could use it to wait for another invocation.
    pub(crate) polls: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Update {
    pub(crate) transfer: Transfer,
    pub(crate) data: Register,
    pub(crate) comparator: Option<Register>,
    /// With none, the data replaces the contents.
    pub(crate) combine: Option<(AluOp, Evaluator)>,
}

/// A barrier, an intrinsic, or an operation on a subgroup or an image.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) op: Op,
    pub(crate) operands: Vec<Span>,
    pub(crate) results: Vec<Span>,
    /// The ALU ops, on the first operand's type, that it is made of.
    pub(crate) evaluators: Vec<Evaluator>,
}

impl Step {
    /// Replaces each target, which is a label while the code is being made.
    pub(super) fn resolve(&mut self, labels: &[Address]) {
        match self {
            Self::Jump(target)
            | Self::Call(target)
            | Self::Branch { target, .. }
            | Self::Repeat { target, .. } => {
                *target = labels[*target];
            }
            Self::Switch { cases, default, .. } => {
                let targets = cases.iter_mut().map(|(_, target)| target).chain([default]);
                targets.for_each(|target| *target = labels[*target]);
            }
            _ => {}
        }
    }
}
