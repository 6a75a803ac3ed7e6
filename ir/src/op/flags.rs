//! What an instruction states besides its op: float permissions and modes, precision, uniformity and hints.

bitflags::bitflags! {
    /// The properties of an instruction. Empty is Vulkan's default: floats may be treated as real numbers.
    ///
    /// Besides the flags named here, it holds three fields, which have methods of their own:
    /// [`fast_math`](Self::fast_math), [`rounding`](Self::rounding) and [`denormals`](Self::denormals).
    /// Combine the flags of two instructions with [`as_strict_as`](Self::as_strict_as), not with `|`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        /// Floats are computed just as written, but for what [`fast_math`](Self::fast_math) allows.
        ///
        /// Whatever limits float rewrites sets this, so a pass that leaves such instructions alone is safe.
        const EXACT = 1;
        /// It may be computed in 16 bits, and its operands may be narrowed to 16 bits first.
        const RELAXED = 1 << 1;
        /// The result may differ between invocations, or the descriptor that it consumes may.
        ///
        /// Ask [`Module::is_non_uniform`](crate::Module::is_non_uniform) about an access.
        const NON_UNIFORM = 1 << 2;
        /// It does not overflow as a signed operation.
        const NO_SIGNED_WRAP = 1 << 3;
        /// It does not overflow as an unsigned operation.
        const NO_UNSIGNED_WRAP = 1 << 4;
        /// The deref stays within its parent.
        const IN_BOUNDS = 1 << 5;
        /// Run both sides of this `if` or `switch`, and select.
        const FLATTEN = 1 << 6;
        /// Keep this branch.
        const DONT_FLATTEN = 1 << 7;
        /// Unroll this loop.
        const UNROLL = 1 << 8;
        /// Do not unroll this loop.
        const DONT_UNROLL = 1 << 9;
        /// It is exact only because the shader has an `Invariant` output, or is a library that may be linked to one. So SPIR-V
        /// needs no decoration on it.
        const INVARIANT = 1 << 10;
        const _ = FAST_MATH.mask() | ROUNDING.mask() | DENORMALS.mask();
    }
}

bitflags::bitflags! {
    /// What may be done to a float instruction. These are the bits of SPIR-V's `FPFastMathMode`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct FastMath: u32 {
        /// Assume that no operand or result is NaN.
        const NO_NAN = 1;
        /// Assume that no operand or result is infinite.
        const NO_INF = 1 << 1;
        /// Ignore the sign of a zero.
        const NO_SIGNED_ZERO = 1 << 2;
        /// Divide by multiplying with a reciprocal.
        const RECIPROCAL = 1 << 3;
        /// Fuse it with another instruction that allows this, as in `fma`.
        const CONTRACT = 1 << 4;
        /// Regroup it with another instruction that allows this.
        const REASSOCIATE = 1 << 5;
        /// Apply any identity of the real numbers.
        const TRANSFORM = 1 << 6;
    }
}

impl FastMath {
    /// The permissions that change how results are rounded, which `NoContraction` takes away.
    pub const ALGEBRAIC: Self =
        Self::RECIPROCAL.union(Self::CONTRACT).union(Self::REASSOCIATE).union(Self::TRANSFORM);

    /// The permissions in a mask of SPIR-V's.
    pub fn from_spirv(mask: u32) -> Self {
        const FAST: u32 = 0x10;
        if mask & FAST == 0 { Self::from_bits_truncate(mask & 0xf | mask >> 12 & 0x70) } else { Self::all() }
    }

    /// SPIR-V's mask, which has `AllowTransform` only together with the two permissions that it implies.
    pub fn to_spirv(mut self) -> u32 {
        if !self.contains(Self::CONTRACT | Self::REASSOCIATE) {
            self -= Self::TRANSFORM;
        }
        self.bits() & 0xf | (self.bits() & 0x70) << 12
    }
}

named_enum! {
    /// How a float result is rounded. The first four are in the order of SPIR-V's `FPRoundingMode`.
    pub enum Rounding {
        /// To the nearest float, and to the even one of two.
        NearestEven = "nearest_even",
        /// Toward zero.
        TowardZero = "toward_zero",
        /// Toward positive infinity.
        Up = "up",
        /// Toward negative infinity.
        Down = "down",
        /// The entry points that reach the instruction disagree, so the one that runs it decides.
        OfEntryPoint = "of_entry_point",
    }
}

named_enum! {
    /// What happens to floats that are too small to be normal.
    pub enum Denormals {
        /// They are kept, as operands and as results.
        Preserve = "preserve",
        /// Such a result becomes zero, and such an operand may.
        Flush = "flush",
        /// The entry points that reach the instruction disagree, so the one that runs it decides.
        OfEntryPoint = "of_entry_point",
    }
}

/// A run of bits in [`Flags`].
struct BitField {
    shift: u32,
    width: u32,
}

const FAST_MATH: BitField = BitField { shift: 11, width: 7 };
const ROUNDING: BitField = BitField { shift: 18, width: 3 };
const DENORMALS: BitField = BitField { shift: 21, width: 2 };

impl BitField {
    const fn mask(&self) -> u32 {
        ((1 << self.width) - 1) << self.shift
    }

    const fn get(&self, flags: Flags) -> u32 {
        (flags.bits() & self.mask()) >> self.shift
    }

    const fn set(&self, flags: Flags, value: u32) -> Flags {
        Flags::from_bits_retain(flags.bits() & !self.mask() | value << self.shift)
    }
}

impl Flags {
    /// The promises that hold only for the operands, and in the place, that an instruction has.
    pub const PROMISES: Self = Self::NO_SIGNED_WRAP.union(Self::NO_UNSIGNED_WRAP).union(Self::IN_BOUNDS);

    const PERMISSIONS: Self =
        Self::EXACT.union(Self::INVARIANT).union(Self::from_bits_retain(FAST_MATH.mask()));
    /// The bits of the rounding and denormal modes.
    pub const MODES: Self = Self::from_bits_retain(ROUNDING.mask() | DENORMALS.mask());

    /// What may be done to the instruction's floats: everything, unless it is [exact](Self::EXACT).
    #[inline]
    pub fn fast_math(self) -> FastMath {
        if self.contains(Self::EXACT) {
            FastMath::from_bits_retain(FAST_MATH.get(self))
        } else {
            FastMath::all()
        }
    }

    /// The same flags, exact but for these permissions.
    #[must_use]
    pub fn with_fast_math(self, allowed: FastMath) -> Self {
        FAST_MATH.set((self | Self::EXACT) - Self::INVARIANT, allowed.bits())
    }

    /// How its result must be rounded. `None` leaves that to the device.
    #[inline]
    pub fn rounding(self) -> Option<Rounding> {
        Rounding::ALL.get(ROUNDING.get(self).checked_sub(1)? as usize).copied()
    }

    /// The same flags with another rounding mode.
    #[must_use]
    pub fn with_rounding(self, rounding: Option<Rounding>) -> Self {
        ROUNDING.set(self, rounding.map_or(0, |rounding| rounding as u32 + 1))
    }

    /// What must happen to denormals. `None` leaves that to the device.
    #[inline]
    pub fn denormals(self) -> Option<Denormals> {
        Denormals::ALL.get(DENORMALS.get(self).checked_sub(1)? as usize).copied()
    }

    /// The same flags with another denormal mode.
    #[must_use]
    pub fn with_denormals(self, denormals: Option<Denormals>) -> Self {
        DENORMALS.set(self, denormals.map_or(0, |denormals| denormals as u32 + 1))
    }

    /// Only the part that limits how floats are computed: permissions, rounding and denormals.
    #[inline]
    #[must_use]
    pub fn strictness(self) -> Self {
        self & (Self::PERMISSIONS | Self::MODES)
    }

    /// Whether it may round to the nearest even float and keep denormals, as IEEE 754 does by default.
    pub fn has_ieee_modes(self) -> bool {
        matches!(self.rounding(), None | Some(Rounding::NearestEven))
            && matches!(self.denormals(), None | Some(Denormals::Preserve))
    }

    /// The same flags with no rounding or denormal mode.
    #[must_use]
    pub fn without_modes(self) -> Self {
        self - Self::MODES
    }

    /// The same flags, allowing no more than `other` does, and with its modes where these have none.
    ///
    /// ```
    /// # use tepui_ir::{FastMath, Flags};
    /// let product = Flags::empty().with_fast_math(FastMath::CONTRACT | FastMath::NO_NAN);
    /// let sum = Flags::RELAXED.with_fast_math(FastMath::CONTRACT);
    /// assert_eq!(sum.as_strict_as(product).fast_math(), FastMath::CONTRACT);
    /// ```
    #[must_use]
    pub fn as_strict_as(self, other: Self) -> Self {
        let mut flags = self
            .with_rounding(self.rounding().or(other.rounding()))
            .with_denormals(self.denormals().or(other.denormals()));
        if other.contains(Self::EXACT) {
            let is_declared = |flags: Self| flags & (Self::EXACT | Self::INVARIANT) == Self::EXACT;
            flags = flags.with_fast_math(self.fast_math() & other.fast_math());
            flags.set(Self::INVARIANT, !is_declared(self) && !is_declared(other));
        }
        flags
    }
}
