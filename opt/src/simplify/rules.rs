//! The table of algebraic rules. To add one, add a row next to the others for its op.
//!
//! [`rules!`](crate::rules!) describes how a row is written. A test checks every row against the evaluator. The rest of
//! this file is an index, built at compile time, that finds the few rows which an instruction might match.

use tepui_ir::AluOp;

use crate::rules::{Operator, Pattern, Rule};

/// A coarse class of operand: a constant, the result of a given ALU op, or anything else.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct OperandKind(u16);

impl OperandKind {
    pub(super) const OTHER: Self = Self(0);
    /// Any constant has this bit.
    pub(super) const CONSTANT: Self = Self(1);
    /// A constant that is known not to be 0, 1 or -1.
    pub(super) const NONTRIVIAL_CONSTANT: Self = Self(3);

    pub(super) const fn result_of(op: AluOp) -> Self {
        Self(2 + 2 * op as u16)
    }

    pub(super) fn is_constant(self) -> bool {
        self.0 & Self::CONSTANT.0 != 0
    }
}

/// The kinds of up to four operands, packed in a word so that one comparison can reject a rule. The top bit says
/// that some operand equals the first or the one before it.
#[derive(Clone, Copy)]
pub(super) struct OperandSignature(u64);

impl OperandSignature {
    const KIND_BITS: usize = 12;
    const KIND_MASK: u64 = (1 << Self::KIND_BITS) - 1;
    const REPEATS: u64 = 1 << 63;

    pub(super) const fn new(repeats: bool) -> Self {
        Self(if repeats { Self::REPEATS } else { 0 })
    }

    #[inline]
    pub(super) const fn with(self, index: usize, kind: OperandKind) -> Self {
        Self(self.0 | (kind.0 as u64) << (index * Self::KIND_BITS))
    }

    #[inline]
    pub(super) fn or_repeating(self, repeats: bool) -> Self {
        Self(self.0 | Self::new(repeats).0)
    }

    /// The signature with its first two operands exchanged.
    #[inline]
    pub(super) fn swapped(self) -> Self {
        let difference = (self.0 ^ self.0 >> Self::KIND_BITS) & Self::KIND_MASK;
        Self(self.0 ^ (difference << Self::KIND_BITS | difference))
    }
}

/// A mask of the bits of an [`OperandSignature`] that some patterns depend on, and the values that those must have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Filter(u64, u64);

impl Filter {
    /// Whether operands with either signature might match.
    #[inline]
    pub(super) fn admits(self, [a, b]: [OperandSignature; 2]) -> bool {
        (a.0 & self.0 == self.1) | (b.0 & self.0 == self.1)
    }
}

pub(crate) const fn filter(patterns: &[Pattern]) -> Filter {
    let repeats = matches!(
        *patterns,
        [Pattern::Variable(a), Pattern::Variable(b), ..]
        | [Pattern::Variable(a), .., Pattern::Variable(b)]
        | [.., Pattern::Variable(a), Pattern::Variable(b)] if a as u8 == b as u8
    );
    let (mut mask, mut wanted, mut index) =
        (OperandSignature::new(repeats).0, OperandSignature::new(repeats), 0);
    while index < patterns.len() {
        let (kind, bits) = match patterns[index] {
            Pattern::Variable(variable) if !variable.is_constant() => (OperandKind::OTHER, 0),
            Pattern::Typed(..) | Pattern::Op(Operator::Own(_), _) => (OperandKind::OTHER, 0),
            Pattern::Number(0.0 | 1.0 | -1.0) => (OperandKind::CONSTANT, OperandSignature::KIND_MASK),
            Pattern::Variable(_) | Pattern::Number(_) => {
                (OperandKind::CONSTANT, OperandKind::CONSTANT.0 as u64)
            }
            Pattern::Op(Operator::Alu(op), _) => (OperandKind::result_of(op), OperandSignature::KIND_MASK),
        };
        mask |= bits << (index * OperandSignature::KIND_BITS);
        wanted = wanted.with(index, kind);
        index += 1;
    }
    Filter(mask, wanted.0)
}

const fn alu_op(op: Operator) -> AluOp {
    let Operator::Alu(op) = op else { panic!("tepui's table names only ALU ops") };
    op
}

pub(super) const RULES: &[Rule] = crate::rules! {
    (IAdd a 0) => a;
    (IAdd (IAdd a K) L) => (IAdd a (IAdd K L));
    (IAdd (ISub K a) L) => (ISub (IAdd K L) a);
    (IAdd (ISub a b) b) => a;
    (IAdd a (INeg b)) => (ISub a b);
    (ISub a a) => 0;
    (ISub 0 a) => (INeg a);
    (ISub a K) => (IAdd a (INeg K));
    (ISub K (IAdd a L)) => (ISub (ISub K L) a);
    (ISub (IAdd a b) b) => a;
    (ISub a (ISub a b)) => b;
    (ISub a (INeg b)) => (IAdd a b);
    (IMul a 0) => 0;
    (IMul a 1) => a;
    (IMul a minus_one) => (INeg a);
    (IMul (IMul a K) L) => (IMul a (IMul K L));
    (IMul (Shl a K) L) => (IMul a (Shl L K));
    (IMul (INeg a) K) => (IMul a (INeg K));
    (INeg (INeg a)) => a;
    (INeg (ISub a b)) => (ISub b a);
    (UDiv a 1) => a;
    (UDiv 0 a) => 0;
    (UDiv a K) => (UShr a (FindLsb K)) if PowerOfTwo;
    (SDiv a 1) => a;
    (SDiv 0 a) => 0;
    (UMod 0 a) => 0;
    (UMod a K) => (IAnd a (ISub K 1)) if PowerOfTwo;
    (UMod (UMod a b) b) => (UMod a b);
    (SRem a 1) => 0;
    (SRem 0 a) => 0;
    (SMod a 1) => 0;
    (SMod 0 a) => 0;
    (SAbs (SAbs a)) => (SAbs a);
    (SAbs (INeg a)) => (SAbs a);
    (UMin a a) => a;
    (UMin a 0) => 0;
    (UMin (UMin a K) L) => (UMin a (UMin K L));
    (UMax a a) => a;
    (UMax a 0) => a;
    (UMax (UMax a K) L) => (UMax a (UMax K L));
    (SMin a a) => a;
    (SMin (SMin a K) L) => (SMin a (SMin K L));
    (SMax a a) => a;
    (SMax (SMax a K) L) => (SMax a (SMax K L));

    (IAnd a 0) => 0;
    (IAnd a minus_one) => a;
    (IAnd a a) => a;
    (IAnd (IAnd a K) L) => (IAnd a (IAnd K L));
    (IAnd (IOr a b) b) => b;
    (IOr a 0) => a;
    (IOr a minus_one) => minus_one;
    (IOr a a) => a;
    (IOr (IOr a K) L) => (IOr a (IOr K L));
    (IOr (IAnd a b) b) => b;
    (IOr (IAnd a K) (IAnd a L)) => (IAnd a (IOr K L));
    (IXor a 0) => a;
    (IXor a minus_one) => (INot a);
    (IXor a a) => 0;
    (IXor (IXor a K) L) => (IXor a (IXor K L));
    (IXor (IXor a b) b) => a;
    (INot (INot a)) => a;
    (Shl a 0) => a;
    (Shl 0 a) => 0;
    (Shl (Shl a K) L) => (Shl a (IAdd K L)) if ShiftsAddUp;
    (Shl (IMul a K) L) => (IMul a (Shl K L));
    (UShr a 0) => a;
    (UShr 0 a) => 0;
    (UShr (UShr a K) L) => (UShr a (IAdd K L)) if ShiftsAddUp;
    (SShr a 0) => a;
    (SShr 0 a) => 0;
    (SShr (SShr a K) L) => (SShr a (IAdd K L)) if ShiftsAddUp;

    (IEq a a) => true;
    (IEq (IAdd a K) L) => (IEq a (ISub L K));
    (IEq (ISub a b) 0) => (IEq a b);
    (INe a a) => false;
    (INe (IAdd a K) L) => (INe a (ISub L K));
    (INe (ISub a b) 0) => (INe a b);
    (ULt a a) => false;
    (ULt a 0) => false;
    (ULe a a) => true;
    (ULe 0 a) => true;
    (UGt a a) => false;
    (UGt 0 a) => false;
    (UGe a a) => true;
    (UGe a 0) => true;
    (SLt a a) => false;
    (SLe a a) => true;
    (SGt a a) => false;
    (SGe a a) => true;

    (And a true) => a;
    (And a false) => false;
    (And a a) => a;
    (And a (Not a)) => false;
    (Or a false) => a;
    (Or a true) => true;
    (Or a a) => a;
    (Or a (Not a)) => true;
    (Xor a false) => a;
    (Xor a true) => (Not a);
    (Xor a a) => false;
    (Xnor a true) => a;
    (Xnor a false) => (Not a);
    (Xnor a a) => true;
    (Not (Not a)) => a;
    (Not (IEq a b)) => (INe a b);
    (Not (INe a b)) => (IEq a b);
    (Not (ULt a b)) => (UGe a b);
    (Not (ULe a b)) => (UGt a b);
    (Not (UGt a b)) => (ULe a b);
    (Not (UGe a b)) => (ULt a b);
    (Not (SLt a b)) => (SGe a b);
    (Not (SLe a b)) => (SGt a b);
    (Not (SGt a b)) => (SLe a b);
    (Not (SGe a b)) => (SLt a b);
    (Not (FEq a b)) => (FUNe a b);
    (Not (FUNe a b)) => (FEq a b);
    (Select true b c) => b;
    (Select false b c) => c;
    (Select a b b) => b;
    (Select (Not a) b c) => (Select a c b);
    (Select a (Select a b K) c) => (Select a b c);
    (Select a b (Select a K c)) => (Select a b c);
    (Select a b false) => (And a b) if IsLogic;
    (Select a b a) => (And a b) if IsLogic;
    (Select a true b) => (Or a b) if IsLogic;
    (Select a a b) => (Or a b) if IsLogic;
    (Select (SLt b c) a (SGe b c)) => (Or (SGe b c) a) if IsLogic;
    (Select (ULt b c) a (UGe b c)) => (Or (UGe b c) a) if IsLogic;
    (Select (ULt a b) a b) => (UMin a b);
    (Select (ULt a b) b a) => (UMax a b);
    (Select (SLt a b) a b) => (SMin a b);
    (Select (SLt a b) b a) => (SMax a b);
    (Select a false true) => (Not a) if LikeResult;

    (FAdd a minus_zero) => a;
    (FAdd a 0) => a, NO_SIGNED_ZERO;
    (FAdd a (FNeg b)) => (FSub a b);
    (FAdd (FAdd a K) L) => (FAdd a (FAdd K L)), REASSOCIATE | NO_SIGNED_ZERO;
    (FAdd (FSub K a) L) => (FSub (FAdd K L) a), REASSOCIATE | NO_SIGNED_ZERO;
    (FAdd (FMul a b) (FMul a c)) => (FMul a (FAdd b c)) if UsedOnce, REASSOCIATE | NO_SIGNED_ZERO;
    (FAdd (FMul b a) (FMul c a)) => (FMul (FAdd b c) a) if UsedOnce, REASSOCIATE | NO_SIGNED_ZERO;
    (FSub (FMul a b) (FMul a c)) => (FMul a (FSub b c)) if UsedOnce, REASSOCIATE | NO_SIGNED_ZERO;
    (FSub (FMul b a) (FMul c a)) => (FMul (FSub b c) a) if UsedOnce, REASSOCIATE | NO_SIGNED_ZERO;
    (FSub a 0) => a;
    (FSub 0 a) => (FNeg a), NO_SIGNED_ZERO;
    (FSub a (FNeg b)) => (FAdd a b);
    (FSub K (FAdd a L)) => (FSub (FSub K L) a), REASSOCIATE | NO_SIGNED_ZERO;
    (FMul a 1) => a;
    (FMul a 0) => 0, NO_NAN | NO_INF | NO_SIGNED_ZERO;
    (FMul a minus_one) => (FNeg a);
    (FMul (FNeg a) (FNeg b)) => (FMul a b);
    (FMul (Sqrt a) (Sqrt a)) => a, TRANSFORM | NO_NAN;
    (FMul (FNeg a) K) => (FMul a (FNeg K));
    (FMul (FMul a K) L) => (FMul a (FMul K L)), REASSOCIATE;
    (FMul (FDiv a K) L) => (FMul a (FDiv L K)), REASSOCIATE | RECIPROCAL;
    (FDiv a K) => (FMul a (FDiv 1 K)) if HasReciprocal;
    (FDiv (FNeg a) K) => (FDiv a (FNeg K));
    (FDiv (FNeg a) (FNeg b)) => (FDiv a b);
    (FDiv (FMul a K) L) => (FMul a (FDiv K L)), REASSOCIATE | RECIPROCAL;
    (FDiv a K) => (FMul a (FDiv 1 K)), RECIPROCAL;
    (FDiv 1 (Sqrt a)) => (InverseSqrt a), TRANSFORM;
    (FDiv a (Sqrt b)) => (FMul a (InverseSqrt b)) if UsedOnce, TRANSFORM;
    (FNeg (FNeg a)) => a;
    (FNeg (FMul a K)) => (FMul a (FNeg K));
    (FNeg (FSub a b)) => (FSub b a), NO_SIGNED_ZERO;
    (Fma a 1 c) => (FAdd a c);
    (Fma 1 b c) => (FAdd b c);
    (Fma a b 0) => (FMul a b), NO_SIGNED_ZERO;
    (Fma a 0 c) => c, NO_NAN | NO_INF | NO_SIGNED_ZERO;
    (Fma 0 b c) => c, NO_NAN | NO_INF | NO_SIGNED_ZERO;
    (FAbs (FAbs a)) => (FAbs a);
    (FAbs (FNeg a)) => (FAbs a);
    (FMin a a) => a;
    (FMin (FMax a 0) 1) => (FClamp a 0 1) if UsedOnce, NO_NAN | NO_SIGNED_ZERO;
    (FMin (FMin a K) L) => (FMin a (FMin K L)), NO_NAN | NO_SIGNED_ZERO;
    (FMax a a) => a;
    (FMax (FMax a K) L) => (FMax a (FMax K L)), NO_NAN | NO_SIGNED_ZERO;
    (FMax (FMin a 1) 0) => (FClamp a 0 1) if UsedOnce, NO_NAN | NO_SIGNED_ZERO;
    (Floor (Floor a)) => (Floor a);
    (Mix a b 0) => a, NO_NAN | NO_INF | NO_SIGNED_ZERO;
    (Mix a b 1) => b, NO_NAN | NO_INF | NO_SIGNED_ZERO;
    (Pow a 1) => a, TRANSFORM;
    (Pow a 2) => (FMul a a), TRANSFORM;
    (Pow a 3) => (FMul (FMul a a) a), TRANSFORM;
    (Pow a 4) => (FMul (FMul a a) (FMul a a)), TRANSFORM;
    (Pow a 0.5) => (Sqrt a), TRANSFORM;
    (Pow 2 a) => (Exp2 a), TRANSFORM;
    (Scale a 1) => a;
    (Scale a 0) => 0 if Primitive, NO_NAN | NO_INF | NO_SIGNED_ZERO;
    (Scale (Scale a K) L) => (Scale a (FMul K L)), REASSOCIATE;
    (Normalize (Normalize a)) => (Normalize a), TRANSFORM;
    (Transpose (Transpose a)) => a;
    (MatMul (Transpose a) b) => (MatMul b a) if Primitive, REASSOCIATE;
    (MatMul b (Transpose a)) => (MatMul a b) if Primitive, REASSOCIATE;
};

/// For each op, the range of its rules in [`RULES`].
static ROWS: [(u16, u16); AluOp::ALL.len()] = {
    let mut rows = [(0, 0); AluOp::ALL.len()];
    let mut index = 0;
    while index < RULES.len() {
        let (start, end) = &mut rows[alu_op(RULES[index].op) as usize];
        assert!(*end == 0 || *end == index as u16, "the rules of one op must be next to one another");
        if *end == 0 {
            *start = index as u16;
        }
        index += 1;
        *end = index as u16;
    }
    rows
};

/// The [`filter`] of each rule. They are apart from the rules so that scanning them touches little memory.
static FILTERS: [Filter; RULES.len()] = {
    let mut filters = [Filter(0, 0); RULES.len()];
    let mut index = 0;
    while index < RULES.len() {
        filters[index] = filter(RULES[index].operands);
        index += 1;
    }
    filters
};

/// The rules of an op, in order, that operands with either signature might match. The others surely do not.
#[inline]
pub(super) fn candidates(
    op: AluOp,
    signatures: [OperandSignature; 2],
) -> impl Iterator<Item = &'static Rule> {
    let (start, end) = ROWS[op as usize];
    let rows = FILTERS[start.into()..end.into()].iter().zip(&RULES[start.into()..]);
    rows.filter(move |(filter, _)| filter.admits(signatures)).map(|(_, rule)| rule)
}
