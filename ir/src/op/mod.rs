//! Operations: what an instruction does, and what passes may assume of it.
//!
//! Two tables define them: [`alu`] for arithmetic, and [`table`] for every other kind. The other files here hold
//! the types of their fields.

pub(crate) mod alu;
mod effects;
mod flags;
mod image;
mod intrinsic;
mod io;
mod memory;
mod signature;
mod speculation;
mod subgroup;
mod table;

pub use alu::AluOp;
pub use effects::{Effects, Traits};
pub use flags::{Denormals, FastMath, Flags, Rounding};
pub use image::{Derivative, Image, ImageOp, ImageOperands};
pub use intrinsic::{IntrinsicData, PointerUse};
pub use io::{Io, IoFlags, IoOp, Slot};
pub use memory::{
    Access, Addressing, Alignment, Atomic, AtomicOp, Barrier, Qualifiers, Scope, Semantics, SiteData, Tags,
};
pub use signature::{LaneType, Signature};
pub use subgroup::{Scan, Subgroup, SubgroupOp};
pub use table::Op;

use crate::Site;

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
    const EMPTY: Self = Self { count: 0, lanes: [0; Self::MAX_LANES] };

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
