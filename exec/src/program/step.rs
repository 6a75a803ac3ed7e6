//! The flat code that invocations run.
//!
//! Every value has its own registers, one for each word of its scalars. Shaders do not recurse, so calls
//! need no frames.

use std::ops::Range;
use std::sync::Arc;

use tepui_ir::eval::Evaluator;
use tepui_ir::{Access, Alignment, AluOp, Atomic, Op, Qualifiers};

use crate::error::{Fault, FindingKind};
use crate::memory::{Cell, low_bits};

pub(crate) type Register = usize;

/// The register that always holds 0.
pub(crate) const ZERO: Register = 0;

/// The index of a step, which is what a program counter holds.
pub(crate) type StepIndex = usize;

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
    /// Checks that a register is dynamically uniform: the same for all invocations that run this step together.
    CheckUniform(Register, UniformKind),
    /// Converts a lowered address, or an integer, to a pointer.
    ToPointer {
        to: Register,
        lowered: Box<LoweredAddress>,
        immediate: i32,
    },
    /// Computes a number from one pointer or two.
    Query {
        to: Span,
        pointers: [Register; 2],
        query: PtrQuery,
    },
    Load(LoadStore),
    Store(LoadStore),
    AtomicRmw(Box<AtomicRmw>),
    /// Makes a range of private memory undefined.
    Undefine(Range<usize>),

    Jump(StepIndex),
    Branch {
        condition: Register,
        when: bool,
        target: StepIndex,
    },
    /// Its cases are sorted by value.
    Switch {
        selector: Register,
        cases: Vec<(u64, StepIndex)>,
        default: StepIndex,
    },
    /// Counts an iteration and jumps back.
    Repeat {
        counter: Register,
        target: StepIndex,
    },
    Call(StepIndex),
    Return,
    Demote,
    IsHelper(Register),
    Discard,
    /// Pauses the invocation, so that its scheduler can carry out the operation.
    Request(Box<Request>),
    Fail(Fault),
}

#[derive(Clone, Debug)]
pub(crate) struct Alu {
    pub(crate) op: AluOp,
    pub(crate) evaluator: Evaluator,
    /// If the op has fewer than four operands, the first one fills the rest.
    pub(crate) operands: [Span; 4],
    /// They are adjacent, and the second may be empty.
    pub(crate) results: [Span; 2],
}

/// Something that Vulkan requires invocations to agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UniformKind {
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
    /// The array has no length, so only the end of the memory limits the index.
    None,
    /// The array's length.
    Length(u64),
    /// As `None`, for `ptr_as_array`, which may step a pointer that is out of range back into range.
    Stepping,
}

/// The registers that hold a lowered address, and what the address may point to.
#[derive(Clone, Debug)]
pub(crate) enum LoweredAddress {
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
    /// A key to look up in `entries`, which are pointers sorted by key. If it is not there, `missing` gives the
    /// finding and the start of its message.
    Table {
        key: Span,
        entries: Vec<(u64, u64)>,
        missing: (FindingKind, String),
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum PtrQuery {
    Equal,
    /// The distance between the two pointers, in units of this stride.
    Distance(u64),
    /// The pointer as an integer.
    ToInt,
    /// The index of the object that the pointer points into.
    BufferIndex,
    /// The whole strides from the pointer to the end of its buffer, times `scale`.
    Remaining {
        stride: u64,
        scale: u64,
    },
}

/// One scalar of a type that has been flattened: where in memory the contents of one register lie.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Leaf {
    pub(crate) offset: u64,
    /// The bits that are in use.
    pub(crate) mask: u64,
    /// 1, 2, 4 or 8, or 0 for the spare words of a wide integer.
    pub(crate) size: u8,
    pub(crate) is_bool: bool,
}

/// A load or a store.
#[derive(Clone, Debug)]
pub(crate) struct LoadStore {
    pub(crate) pointer: Register,
    /// The register for the first leaf.
    pub(crate) value: Register,
    pub(crate) leaves: Arc<[Leaf]>,
    /// The offset just past the last byte.
    pub(crate) extent: u64,
    /// The alignment that the instruction states.
    pub(crate) stated: Alignment,
    /// The size of the largest leaf, if each must be aligned to its own size, and otherwise 1.
    pub(crate) natural: u64,
    pub(crate) access: Access,
    pub(crate) atomic: Option<Atomic>,
    /// Whether a loop could use it to wait for another invocation.
    pub(crate) polls: bool,
}

impl LoadStore {
    /// An access that is not atomic, and has no `value` yet. Its alignment is checked only if `is_laid_out`.
    pub(crate) fn new(pointer: Register, leaves: Arc<[Leaf]>, access: Access, is_laid_out: bool) -> Self {
        let ends = leaves.iter().map(|leaf| leaf.offset.saturating_add(leaf.size.into()));
        let largest = leaves.iter().map(|leaf| leaf.size).max().filter(|_| is_laid_out);
        Self {
            pointer,
            value: ZERO,
            extent: ends.max().unwrap_or(0),
            stated: if is_laid_out { access.alignment } else { Alignment::default() },
            natural: largest.unwrap_or(1).into(),
            leaves,
            access,
            atomic: None,
            polls: !access.is_plain() || access.qualifiers.contains(Qualifiers::NON_PRIVATE),
        }
    }
}

/// An atomic read-modify-write. The old contents go to the `value` of its `mem_op`.
#[derive(Clone, Debug)]
pub(crate) struct AtomicRmw {
    pub(crate) mem_op: LoadStore,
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
    /// The ALU ops that the operation needs, such as the addition of a scan, for the first operand's scalars.
    pub(crate) evaluators: Vec<Evaluator>,
    /// Whether a subgroup operation is instead among the whole workgroup, as a kernel's may be.
    pub(crate) spans_workgroup: bool,
}

impl Step {
    /// Replaces the label in each jump target with the index of the step at that label.
    pub(crate) fn resolve(&mut self, labels: &[StepIndex]) {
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
