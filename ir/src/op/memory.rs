//! What memory operations carry besides their operands.

use crate::{Mode, Modes, Variable};

bitflags::bitflags! {
    /// How memory may be accessed.
    ///
    /// An access repeats what its variable and members declare, so no pass walks a chain to learn it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
    pub struct Qualifiers: u16 {
        /// Each access happens exactly as written.
        const VOLATILE = 1;
        /// Stores are visible to other invocations after a barrier, under the GLSL450 memory model.
        const COHERENT = 1 << 1;
        /// No other variable reaches this memory.
        const RESTRICT = 1 << 2;
        /// Other variables may reach this memory.
        const ALIASED = 1 << 3;
        /// It is not written through this variable.
        const NON_WRITABLE = 1 << 4;
        /// It is not read through this variable.
        const NON_READABLE = 1 << 5;
        /// The descriptor may differ between invocations.
        const NON_UNIFORM = 1 << 6;
        /// The access is ordered between invocations, under the Vulkan memory model.
        const NON_PRIVATE = 1 << 7;
        /// The store is made available at the access's scope.
        const MAKE_AVAILABLE = 1 << 8;
        /// What is available at the access's scope is made visible to the load.
        const MAKE_VISIBLE = 1 << 9;
        /// The data will not be needed again soon.
        const NON_TEMPORAL = 1 << 10;
    }
}

impl Qualifiers {
    /// Those that are declared on a variable or member, rather than on an access.
    pub const DECLARED: Self = Self::VOLATILE
        .union(Self::COHERENT)
        .union(Self::RESTRICT)
        .union(Self::ALIASED)
        .union(Self::NON_WRITABLE)
        .union(Self::NON_READABLE);
}

named_enum! {
    /// A set of invocations. Each scope from `Invocation` to `CrossDevice` holds the ones before it.
    #[derive(Default)]
    pub enum Scope {
        /// This invocation alone.
        #[default]
        Invocation = "invocation",
        /// Its subgroup.
        Subgroup = "subgroup",
        /// Its workgroup.
        Workgroup = "workgroup",
        /// Its queue family.
        QueueFamily = "queue_family",
        /// Its device.
        Device = "device",
        /// Every device.
        CrossDevice = "cross_device",
        /// The ray-tracing shaders that call one another.
        ShaderCall = "shader_call",
    }
}

impl Scope {
    /// The scope that an operand of an image operation or an intrinsic names by SPIR-V's number, other than `ShaderCall`.
    pub fn from_operand(number: u64) -> Option<Self> {
        let by_number = [
            Self::CrossDevice,
            Self::Device,
            Self::Workgroup,
            Self::Subgroup,
            Self::Invocation,
            Self::QueueFamily,
        ];
        by_number.get(usize::try_from(number).ok()?).copied()
    }
}

bitflags::bitflags! {
    /// The ordering that an atomic or a barrier gives, and the memory that it orders. Empty is relaxed.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Semantics: u16 {
        /// Later accesses stay after it.
        const ACQUIRE = 0x2;
        /// Earlier accesses stay before it.
        const RELEASE = 0x4;
        /// Both.
        const ACQUIRE_RELEASE = 0x8;
        /// Both; Vulkan promises no more for it.
        const SEQUENTIAL = 0x10;
        /// It orders storage buffers and memory reached by device address.
        const BUFFER = 0x40;
        /// It orders subgroup memory, which Vulkan lacks.
        const SUBGROUP = 0x80;
        /// It orders shared memory and task payloads.
        const SHARED = 0x100;
        /// It orders cross-workgroup memory, which Vulkan lacks.
        const CROSS_WORKGROUP = 0x200;
        /// It orders atomic counters, which Vulkan lacks.
        const ATOMIC_COUNTER = 0x400;
        /// It orders images.
        const IMAGE = 0x800;
        /// It orders outputs.
        const OUTPUT = 0x1000;
        /// Earlier stores are made available.
        const MAKE_AVAILABLE = 0x2000;
        /// What is available is made visible to later loads.
        const MAKE_VISIBLE = 0x4000;
        /// The atomic happens exactly as written.
        const VOLATILE = 0x8000;
    }
}

impl Semantics {
    /// Whether later accesses stay after it.
    pub fn acquires(self) -> bool {
        self.intersects(Self::ACQUIRE | Self::ACQUIRE_RELEASE | Self::SEQUENTIAL)
    }

    /// Whether earlier accesses stay before it.
    pub fn releases(self) -> bool {
        self.intersects(Self::RELEASE | Self::ACQUIRE_RELEASE | Self::SEQUENTIAL)
    }

    /// The modes that it orders.
    pub fn modes(self) -> Modes {
        let buffers = Modes::SSBO | Modes::GLOBAL;
        let classes = [
            (Self::BUFFER | Self::CROSS_WORKGROUP, buffers),
            (Self::SHARED, Modes::SHARED | Mode::TaskPayload.into()),
            (Self::IMAGE, Modes::IMAGE),
            (Self::OUTPUT, Modes::OUTPUT),
        ];
        classes.into_iter().filter(|&(class, _)| self.intersects(class)).map(|(_, modes)| modes).collect()
    }
}

/// What is known of an address: it is `offset` more than a multiple of `multiple`.
///
/// The default knows nothing. An access through a deref is always aligned to its scalars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Alignment {
    log2_multiple: u8,
    offset: u8,
}

impl Alignment {
    /// The largest multiple that is kept. No hardware access gains from more.
    pub const MAX: u32 = 256;

    /// Knows the address modulo the largest power of two that divides `multiple`. 0 means exactly.
    pub fn new(multiple: u32, offset: u32) -> Self {
        let log2_multiple = multiple.trailing_zeros().min(Self::MAX.ilog2()) as u8;
        Self { log2_multiple, offset: (offset % (1 << log2_multiple)) as u8 }
    }

    /// The power of two that the address is known modulo.
    pub fn multiple(self) -> u32 {
        1 << self.log2_multiple
    }

    /// The address modulo that.
    pub fn offset(self) -> u32 {
        self.offset.into()
    }

    /// The largest power of two known to divide the address.
    pub fn bytes(self) -> u32 {
        1 << (self.multiple() | self.offset()).trailing_zeros()
    }

    /// What is known after adding `bytes`.
    #[must_use]
    pub fn plus(self, bytes: i64) -> Self {
        Self::new(self.multiple(), self.offset().wrapping_add(bytes as u32))
    }

    /// What is known after adding some multiple of `stride`.
    #[must_use]
    pub fn plus_multiple_of(self, stride: u32) -> Self {
        Self::new(self.multiple() | stride, self.offset())
    }

    /// Whichever of two facts about one address says more.
    #[must_use]
    pub fn best(self, other: Self) -> Self {
        if other.log2_multiple > self.log2_multiple { other } else { self }
    }
}

/// Names of the user's own on an access or a barrier, which a memory model sees as sets. The default is none.
///
/// [`Module::tags`](crate::Module::tags) makes one. No pass knows what a tag means, so a tagged instruction
/// counts as reading and writing everything, and stays where it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tags(pub(crate) u8);

impl Tags {
    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

/// What a load, store, copy or atomic states about itself, before and after lowering.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Access {
    /// Its qualifiers.
    pub qualifiers: Qualifiers,
    /// The scope of its availability or visibility operation.
    pub scope: Scope,
    /// What is known of its address.
    pub alignment: Alignment,
    /// What the user has marked it with.
    pub tags: Tags,
}

impl Access {
    /// The same with more qualifiers.
    #[must_use]
    pub fn with(self, qualifiers: Qualifiers) -> Self {
        Self { qualifiers: self.qualifiers | qualifiers, ..self }
    }

    /// The same with another alignment.
    #[must_use]
    pub fn aligned(self, alignment: Alignment) -> Self {
        Self { alignment, ..self }
    }

    /// Whether it does nothing but move data, so that a pass may merge, forward or drop it.
    pub fn is_plain(self) -> bool {
        let special = Qualifiers::VOLATILE
            | Qualifiers::COHERENT
            | Qualifiers::MAKE_AVAILABLE
            | Qualifiers::MAKE_VISIBLE;
        !self.qualifiers.intersects(special) && self.tags.is_empty()
    }
}

named_enum! {
    /// What an atomic does. All but `Store` give the old contents.
    pub enum AtomicOp {
        /// Reads. It takes no data.
        Load = "load",
        /// Writes.
        Store = "store",
        /// Replaces.
        Exchange = "exchange",
        /// Takes a value and a comparator, and writes the value if the contents equal the comparator.
        CompareExchange = "compare_exchange",
        /// Adds.
        IAdd = "iadd",
        /// Subtracts.
        ISub = "isub",
        /// Keeps the lesser, signed.
        SMin = "smin",
        /// Keeps the lesser, unsigned.
        UMin = "umin",
        /// Keeps the greater, signed.
        SMax = "smax",
        /// Keeps the greater, unsigned.
        UMax = "umax",
        /// Keeps the bits set in both.
        IAnd = "iand",
        /// Keeps the bits set in either.
        IOr = "ior",
        /// Keeps the bits that differ.
        IXor = "ixor",
        /// Adds floats.
        FAdd = "fadd",
        /// Keeps the lesser float.
        FMin = "fmin",
        /// Keeps the greater float.
        FMax = "fmax",
    }
}

impl AtomicOp {
    /// How many operands follow the pointer or address.
    pub fn data_count(self) -> usize {
        match self {
            Self::Load => 0,
            Self::CompareExchange => 2,
            _ => 1,
        }
    }
}

/// An atomic operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Atomic {
    /// What it does.
    pub op: AtomicOp,
    /// The invocations that it is atomic among.
    pub scope: Scope,
    /// The ordering that it gives.
    pub semantics: Semantics,
    /// The ordering that a compare-exchange gives when it does not write.
    pub failure: Semantics,
    /// What it states as an access.
    pub access: Access,
}

impl Atomic {
    /// An atomic that is relaxed on failure.
    pub fn new(op: AtomicOp, scope: Scope, semantics: Semantics) -> Self {
        Self { op, scope, semantics, failure: Semantics::empty(), access: Access::default() }
    }
}

/// A memory barrier, a control barrier, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Barrier {
    /// The invocations that wait for one another, if any do.
    pub execution: Option<Scope>,
    /// The invocations that memory is ordered among.
    pub scope: Scope,
    /// The ordering that it gives.
    pub semantics: Semantics,
    /// What the user has marked it with.
    pub tags: Tags,
}

impl Barrier {
    /// A barrier with these fields, and no tags.
    pub fn new(execution: Option<Scope>, scope: Scope, semantics: Semantics) -> Self {
        Self { execution, scope, semantics, tags: Tags::default() }
    }
}

named_enum! {
    /// The leading operands by which a lowered access finds its memory.
    ///
    /// However a format holds an address in a value, it comes down to one of these.
    pub enum Addressing {
        /// One integer: an unsigned byte offset into the mode's one block.
        Offset = "offset",
        /// A buffer index from `resource_index`, then an unsigned byte offset into that buffer.
        ///
        /// The index is a `u32`, or the first lane of a `vec2<u32>` whose second is the driver's to use.
        Indexed = "indexed",
        /// One device address: an integer, or a vector of two 32-bit words with the low one first.
        Global = "global",
    }
}

impl Addressing {
    /// How many operands make up the address.
    pub fn operand_count(self) -> usize {
        if self == Self::Indexed { 2 } else { 1 }
    }
}

/// What a [`Site`](crate::Site) stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SiteData {
    /// The mode that the access had before lowering.
    pub mode: Mode,
    /// How its operands find the memory.
    pub addressing: Addressing,
    /// The variables that it may touch, since an address cannot always be traced back to one.
    ///
    /// Empty when the memory is no variable's: a device address, or a buffer from a descriptor heap. With
    /// an offset, empty stands for anywhere in the mode's block.
    pub variables: Vec<Variable>,
    /// Bytes that the access adds to its offset or address, wrapping at that operand's width.
    pub immediate: i32,
    /// The struct members, from the outermost in, that lead from the variable to the scalars that it accesses.
    ///
    /// Lowering notes this for a variable whose members cannot all be moved as 32-bit words. Otherwise, or if the
    /// access may reach several members, it is empty.
    pub members: Vec<u32>,
}

impl SiteData {
    /// A site with these fields, and no immediate.
    pub fn new(mode: Mode, addressing: Addressing, variables: Vec<Variable>) -> Self {
        Self { mode, addressing, variables, immediate: 0, members: Vec::new() }
    }
}
