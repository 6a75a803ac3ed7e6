//! The encodings of sets of flags.

use crate::binary::Result;
use crate::binary::state::{Decoder, Encoder};
use crate::binary::wire::Wire;
use crate::{
    Denormals, FastMath, Flags, FunctionHints, ImageOperands, IoFlags, PointerUse, Qualifiers, Rounding,
    Semantics, Traits,
};

flag_sets! {
    Flags {
        0 EXACT, 1 RELAXED, 2 NON_UNIFORM, 3 NO_SIGNED_WRAP, 4 NO_UNSIGNED_WRAP, 5 IN_BOUNDS, 6 FLATTEN,
        7 DONT_FLATTEN, 8 UNROLL, 9 DONT_UNROLL, 10 INVARIANT,
    }
    FastMath { 0 NO_NAN, 1 NO_INF, 2 NO_SIGNED_ZERO, 3 RECIPROCAL, 4 CONTRACT, 5 REASSOCIATE, 6 TRANSFORM }
    Qualifiers {
        0 VOLATILE, 1 COHERENT, 2 RESTRICT, 3 ALIASED, 4 NON_WRITABLE, 5 NON_READABLE, 6 NON_UNIFORM, 7 NON_PRIVATE,
        8 MAKE_AVAILABLE, 9 MAKE_VISIBLE, 10 NON_TEMPORAL,
    }
    Semantics {
        0 ACQUIRE, 1 RELEASE, 2 ACQUIRE_RELEASE, 3 SEQUENTIAL, 4 BUFFER, 5 SUBGROUP, 6 SHARED, 7 CROSS_WORKGROUP,
        8 ATOMIC_COUNTER, 9 IMAGE, 10 OUTPUT, 11 MAKE_AVAILABLE, 12 MAKE_VISIBLE, 13 VOLATILE,
    }
    ImageOperands {
        0 BIAS, 1 LOD, 2 GRAD, 3 CONST_OFFSET, 4 OFFSET, 5 CONST_OFFSETS, 6 SAMPLE, 7 MIN_LOD, 8 MAKE_AVAILABLE,
        9 MAKE_VISIBLE, 10 NON_PRIVATE, 11 VOLATILE, 12 SIGN_EXTEND, 13 ZERO_EXTEND, 14 NON_TEMPORAL, 15 OFFSETS,
    }
    IoFlags {
        0 ARRAYED, 1 FLAT, 2 NO_PERSPECTIVE, 3 CENTROID, 4 SAMPLE, 5 PATCH, 6 PER_PRIMITIVE, 7 SECOND_SOURCE,
        8 INVARIANT, 9 VOLATILE, 10 CONVERTED,
    }
    Traits { 0 PURE, 1 COMMUTATIVE, 2 CONVERGENT, 3 MAY_TRAP, 4 SIDE_EFFECT, 5 EXIT, 6 UNIFORM, 7 KEEPS_UNIFORM }
    PointerUse { 0 READ, 1 WRITE, 2 ADDRESS }
    FunctionHints { 0 INLINE, 1 DONT_INLINE, 2 PURE, 3 CONST, 4 DONT_OPTIMIZE }
}

variants! {
    Rounding { 0 NearestEven, 1 TowardZero, 2 Up, 3 Down, 4 OfEntryPoint };
    Denormals { 0 Preserve, 1 Flush, 2 OfEntryPoint };
}

/// The whole of a [`Flags`], taken apart. That type's own encoding holds only its named flags, and not the three fields
/// that are packed beside them.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::binary) struct InstFlags {
    named: Flags,
    /// What is allowed although the instruction is exact.
    allowed: Option<FastMath>,
    rounding: Option<Rounding>,
    denormals: Option<Denormals>,
}

records! {
    InstFlags { named; 0 allowed, 1 rounding, 2 denormals }
}

impl From<Flags> for InstFlags {
    fn from(flags: Flags) -> Self {
        let is_exact = flags.contains(Flags::EXACT);
        let allowed = Some(flags.fast_math()).filter(|allowed| is_exact && !allowed.is_empty());
        let fields = Flags::MODES | (Flags::empty().with_fast_math(FastMath::all()) - Flags::EXACT);
        Self { named: flags - fields, allowed, rounding: flags.rounding(), denormals: flags.denormals() }
    }
}

impl From<InstFlags> for Flags {
    #[inline]
    fn from(InstFlags { named, allowed, rounding, denormals }: InstFlags) -> Self {
        let permissions = allowed.map_or(Self::empty(), |allowed| Self::empty().with_fast_math(allowed));
        (named | permissions).with_rounding(rounding).with_denormals(denormals)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bit_of_an_instructions_flags_is_named_or_in_a_field() {
        let named: Flags = Flags::all().iter_names().map(|(_, flag)| flag).collect();
        assert_eq!(InstFlags::from(Flags::all()).named, named);
    }
}
