//! Operations: what an instruction does, and what passes may assume of it.

pub(crate) mod alu;
mod effects;
mod flags;
mod image;
mod intrinsic;
mod io;
mod memory;
mod speculation;
mod subgroup;

pub use alu::AluOp;
pub use effects::{Effects, Traits};
pub use flags::{Denormals, FastMath, Flags, Rounding};
pub use image::{Derivative, Image, ImageOp, ImageOperands};
pub use intrinsic::{IntrinsicData, PointerUse};
pub use io::{Io, IoFlags, IoOp, Slot};
pub use memory::{
    Access, Addressing, Alignment, Atomic, AtomicOp, Barrier, Qualifiers, Scope, Semantics, SiteData, Tags,
};
pub use subgroup::{Scan, Subgroup, SubgroupOp};

use crate::{BuiltIn, Function, Inst, Intrinsic, Site, Variable};

/// What an instruction does. Each variant names its operands in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
// A tag of its own is quicker to match on than one that is packed into a field.
#[repr(u8)]
pub enum Op {
    /// Arithmetic, logic, comparison or conversion.
    Alu(AluOp),
    /// `parts...`: a composite. A vector may be built from shorter vectors as well as scalars, or from
    /// one scalar for all its lanes.
    Construct,
    /// `composite`: its part at this index.
    Extract(u32),
    /// `composite, part`: the composite with the part at this index replaced.
    Insert(u32),
    /// `a, b`: a vector of lanes picked from both.
    Shuffle(Shuffle),
    /// `aggregate`: the same contents as another type of the same shape.
    Reshape,
    /// `default`: the specialization constant with this id. Only at module level.
    SpecConstant(u32),

    /// A pointer to this variable.
    DerefVar(Variable),
    /// `parent`: a pointer to the member at this index.
    DerefStruct(u32),
    /// `parent, index`: a pointer to an element, column or lane. The index is signed, of any width.
    DerefArray,
    /// `parent`: every element of an array at once. Only copies use it, pairing wildcards in order.
    DerefWildcard,
    /// `source`: a pointer or a device address, as the result's pointer type, with this alignment.
    DerefCast(Alignment),
    /// `parent, index`: the pointer moved by that many strides, or by that many elements of the array
    /// that it points into where the memory has no layout.
    DerefPtrAsArray,
    /// `a, b`: whether the pointers are equal.
    PtrEqual,
    /// `a, b`: how many strides `a` lies past `b`.
    PtrDiff,
    /// `pointer`: its device address, as an integer or as two 32-bit words.
    PtrToInt,
    /// `pointer`: the length of the runtime array that it points to.
    ArrayLength,
    /// `pointer`: what it points to, as a bare type.
    Load(Access),
    /// `pointer, value`.
    Store(Access),
    /// `target, source`: copies between pointees of one shape. The accesses are in the same order.
    Copy(Access, Access),
    /// `pointer, data...`.
    Atomic(Atomic),
    /// Orders memory, waits for other invocations, or both.
    Barrier(Barrier),

    /// `element`: the opaque index of this buffer variable's descriptor. Outside arrays `element` is 0.
    ResourceIndex(Variable),
    /// `pointer`: the opaque index of a buffer that an intrinsic gave, as from a descriptor heap.
    BufferIndex,
    /// `index`: the buffer's size in bytes, which may be rounded down to a multiple of this number.
    BufferSize(Site, u32),
    /// `address...`: the scalar, vector or device address there.
    LoadAt(Site, Access),
    /// `address..., value`.
    StoreAt(Site, Access),
    /// `address..., data...`.
    AtomicAt(Site, Atomic),
    /// `address...`: the address as a pointer into an array, for an intrinsic's operand.
    PointerAt(Site, Access),

    /// The whole of a built-in input that does not change.
    SystemValue(BuiltIn),
    /// `offset, ...`: see [`Io`].
    Io(Io),
    /// `name`: the handle from this variable that a driver knows by an integer, or by a vector of them.
    HandleAt(Variable),

    /// `image, ...`: see [`Image`].
    Image(Image),
    /// `image, sampler`: both as one handle.
    SampledImage,
    /// `sampled_image`: its image.
    ImageOf,
    /// `image_pointer, coordinate, sample`: a pointer to one texel, for an atomic. Once handles are lowered,
    /// it takes the image itself.
    TexelPointer,
    /// `value`: its difference across the quad.
    Derivative(Derivative),
    /// `value, ...`: see [`Subgroup`].
    Subgroup(Subgroup),
    /// Makes the invocation a helper, whose stores and outputs no longer count.
    Demote,
    /// Whether the invocation is a helper by now.
    IsHelper,
    /// `arguments...`.
    Call(Function),
    /// `operands...`: whatever the row says. It is an exit if the row has [`Traits::EXIT`].
    Intrinsic(Intrinsic),

    /// `condition`: runs the first of two regions if it holds, else the second.
    If,
    /// `selector, arguments...`: runs the region whose [`Case`](crate::Case) matches. The arguments are for
    /// the regions' parameters, one region after another, where they are not reached by falling through.
    Switch,
    /// `arguments...`: runs the body, its first region, with these. The second is the continuing region.
    Loop,
    /// Runs its one region. It is there to be broken out of.
    Block,

    /// `results...`: leaves this enclosing construct. The text form says `yield` for the innermost.
    Break(Inst),
    /// `arguments...`: goes from the body of this enclosing loop to its continuing region.
    Continue(Inst),
    /// `arguments...`: goes from the end of a case to the next case.
    Fallthrough,
    /// `arguments...`: goes from the end of a continuing region to the body.
    Repeat,
    /// `condition, arguments..., results...`: at the end of a continuing region, leaves the loop with the
    /// results if the condition equals this value, and else repeats with the arguments.
    BreakIf(bool),
    /// `value`, unless the function returns `void`.
    Return,
    /// Ends the invocation.
    Terminate,
    /// Ends the invocation or, as the device prefers, demotes it. SPIR-V's `OpKill`.
    Kill,
    /// Never runs.
    Unreachable,
}

impl Op {
    /// Whether it is one of the six derefs.
    #[inline]
    pub fn is_deref(self) -> bool {
        self.is_deref_step() || matches!(self, Self::DerefVar(_) | Self::DerefCast(_))
    }

    /// Whether it is a deref that moves from its parent, which is its first operand.
    #[inline]
    pub fn is_deref_step(self) -> bool {
        matches!(self, Self::DerefStruct(_) | Self::DerefArray | Self::DerefWildcard | Self::DerefPtrAsArray)
    }

    /// Whether it owns regions.
    #[inline]
    pub fn is_construct(self) -> bool {
        matches!(self, Self::If | Self::Switch | Self::Loop | Self::Block)
    }

    /// The variable that it names itself, rather than through a site or an intrinsic's row.
    #[inline]
    pub fn variable(self) -> Option<Variable> {
        match self {
            Self::DerefVar(variable) | Self::ResourceIndex(variable) | Self::HandleAt(variable) => {
                Some(variable)
            }
            Self::Io(io) => Some(io.variable),
            _ => None,
        }
    }

    /// The site of a lowered access.
    #[inline]
    pub fn site(self) -> Option<Site> {
        match self {
            Self::LoadAt(site, _)
            | Self::StoreAt(site, _)
            | Self::AtomicAt(site, _)
            | Self::PointerAt(site, _)
            | Self::BufferSize(site, _) => Some(site),
            _ => None,
        }
    }

    /// The same lowered access at another site. Any other op is returned as it is.
    #[must_use]
    pub fn with_site(mut self, new: Site) -> Self {
        if let Self::LoadAt(site, _)
        | Self::StoreAt(site, _)
        | Self::AtomicAt(site, _)
        | Self::PointerAt(site, _)
        | Self::BufferSize(site, _) = &mut self
        {
            *site = new;
        }
        self
    }

    /// The same op with another [access](Self::access). An op that has none is returned as it is.
    #[must_use]
    pub fn with_access(mut self, new: Access) -> Self {
        match &mut self {
            Self::Load(access) | Self::Store(access) => *access = new,
            Self::LoadAt(_, access) | Self::StoreAt(_, access) | Self::PointerAt(_, access) => *access = new,
            Self::Atomic(atomic) | Self::AtomicAt(_, atomic) => atomic.access = new,
            _ => {}
        }
        self
    }

    /// Whether it is an access or a barrier that carries [`Tags`].
    #[inline]
    pub fn is_tagged(self) -> bool {
        match self {
            Self::Barrier(barrier) => !barrier.tags.is_empty(),
            Self::Copy(target, source) => !(target.tags.is_empty() && source.tags.is_empty()),
            _ => self.access().is_some_and(|access| !access.tags.is_empty()),
        }
    }

    /// The access of a load, store or atomic, lowered or not, or of a `pointer_at`.
    #[inline]
    pub fn access(self) -> Option<Access> {
        match self {
            Self::Load(access) | Self::Store(access) => Some(access),
            Self::LoadAt(_, access) | Self::StoreAt(_, access) | Self::PointerAt(_, access) => Some(access),
            Self::Atomic(atomic) | Self::AtomicAt(_, atomic) => Some(atomic.access),
            _ => None,
        }
    }
}

impl From<AluOp> for Op {
    fn from(op: AluOp) -> Self {
        Self::Alu(op)
    }
}

/// The lanes that a shuffle picks. The second operand's are numbered after the first's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shuffle {
    count: u8,
    lanes: [u8; Self::MAX_LANES],
}

impl Shuffle {
    /// The most lanes that one shuffle gives. Longer vectors are built with `construct`.
    pub const MAX_LANES: usize = 16;

    /// Stands for a lane whose value does not matter.
    pub const UNDEFINED: u8 = u8::MAX;

    /// A shuffle of these lanes. `None` if there are too many.
    pub fn new(picked: &[u8]) -> Option<Self> {
        let mut lanes = [0; Self::MAX_LANES];
        lanes.get_mut(..picked.len())?.copy_from_slice(picked);
        Some(Self { count: picked.len() as u8, lanes })
    }

    /// The lanes.
    pub fn lanes(&self) -> &[u8] {
        &self.lanes[..self.count.into()]
    }
}
