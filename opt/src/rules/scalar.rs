//! Rules that pay on scalar hardware, and not in SPIR-V, where a negation is an instruction and a vector op is only one.

use super::Rule;

/// Early rules for a scalar machine that has `reciprocal`, and that negates, takes magnitudes and saturates for nothing.
pub static SCALAR_ALGEBRA: &[Rule] = crate::rules! {
    // Negations move outward, where they hide no equal products or sums.
    (FMul (FNeg a) b) => (FNeg (FMul a b));
    (FSub (FNeg a) b) => (FNeg (FAdd a b)), NO_SIGNED_ZERO;

    // Constants meet.
    (FSub a K) => (FAdd a (FNeg K));
    (FAdd a a) => (FMul a 2);
    (FMul (FMul a K) (FMul b L)) => (FMul (FMul a b) (FMul K L)) if UsedOnce, REASSOCIATE;
    (FMul (FMul (FMul a K) b) L) => (FMul (FMul a b) (FMul K L)) if UsedOnce, REASSOCIATE;
    (FMul (FAdd (FMul a K) b) M) => (FAdd (FMul a (FMul K M)) (FMul b M)) if UsedOnce, REASSOCIATE | NO_SIGNED_ZERO;
    (FMul (FSub L (FMul a K)) M) => (FSub (FMul L M) (FMul a (FMul K M))) if UsedOnce, REASSOCIATE | NO_SIGNED_ZERO;
    (FAdd (FMul (FAdd a K) L) M) => (FAdd (FMul a L) (FAdd (FMul K L) M)) if UsedOnce, REASSOCIATE | NO_SIGNED_ZERO;

    // The lanes of what was a vector can share a select of their factors or terms.
    (Select a (FMul b c) (FMul b d)) => (FMul b (Select a c d)) if UsedOnce;
    (Select a (FAdd b c) (FAdd b d)) => (FAdd b (Select a c d)) if UsedOnce;
    (Select a (IAdd b c) (IAdd b d)) => (IAdd b (Select a c d)) if UsedOnce;
    (Select a b (FMul b c)) => (FMul b (Select a 1 c)) if UsedOnce, NO_NAN;
    (Select a (FMul b c) b) => (FMul b (Select a c 1)) if UsedOnce, NO_NAN;

    // Bounds.
    (FMin (FMax a K) 1) => (FMax (Saturate a) K) if Float(K, |low| (0.0..=1.0).contains(&low)), NO_NAN | NO_SIGNED_ZERO;
    (FMax (Saturate a) 0) => (Saturate a), NO_SIGNED_ZERO;
    (Saturate (FMax a 0)) => (Saturate a), NO_SIGNED_ZERO;
    (And (FGe a 0) (FLe a 1)) => (FEq a (Saturate a)) if UsedOnce;
    (Or (FLt a minus_one) (FGt a 1)) => (FGt (FAbs a) 1) if UsedOnce;
    (And (FGe a minus_one) (FLe a 1)) => (FLe (FAbs a) 1) if UsedOnce;
    (Or (FGe a c) (FGe b c)) => (FGe (NMax a b) c) if UsedOnce;
    (Or (FGt a c) (FGt b c)) => (FGt (NMax a b) c) if UsedOnce;
    (Or (FLt a c) (FLt b c)) => (FLt (NMin a b) c) if UsedOnce;
    (Or (UGe a c) (UGe b c)) => (UGe (UMax a b) c) if UsedOnce;
    (And (ULt a c) (ULt b c)) => (ULt (UMax a b) c) if UsedOnce;
    (UClamp a b c) => (UMin (UMax a b) c);
    (SClamp a b c) => (SMin (SMax a b) c);
    (SSign a) => (SMin (SMax a minus_one) 1);

    (Reciprocal (Sqrt a)) => (InverseSqrt a), TRANSFORM;
    (Reciprocal (FMul (Sqrt a) K)) => (FMul (InverseSqrt a) (Reciprocal K)) if UsedOnce, TRANSFORM;
    (Log2 (Reciprocal a)) => (FNeg (Log2 a)), TRANSFORM;
};

/// Late rules for a scalar machine, for what [`factor_products`](crate::factor_products) has brought together.
pub static SCALAR_LATE_ALGEBRA: &[Rule] = crate::rules! {
    // The cosine of two vectors takes one root.
    (FMul (FMul a (InverseSqrt (F32: b))) (InverseSqrt c)) => (FMul a (InverseSqrt (FMul b c)))
        if UsedOnce, TRANSFORM | NO_NAN | NO_INF;
    (FMul (FMul a K) L) => (FMul a (FMul K L)), REASSOCIATE;
    (FMul (FMul (FMul a K) b) L) => (FMul (FMul a b) (FMul K L)) if UsedOnce, REASSOCIATE;
};

/// Late rules for a machine that has `ubit_field` on 32 bits.
pub static FUSE_BIT_FIELDS: &[Rule] = crate::rules! {
    (IAnd (UShr (U32: a) (U32: K)) L) => (UBitField a K (U32: (BitCount L)))
        if UsedOnce && Scalar && BothBits(K, L, is_field);
};

/// Whether a mask is of low bits, all of which a word still has after a shift to the right.
fn is_field(shift: u64, mask: u64) -> bool {
    shift < 32 && (mask + 1).is_power_of_two() && mask >> (32 - shift) == 0
}
