//! The built-in target `scalar`: a typical GPU, described as any driver would describe its own.

use super::{BackEnd, Options};
use crate::ir::{AluOp, Op};
use crate::lower::{AccessLimits, Features, Target};
use crate::opt::rules::{Rule, RuleSet};

/// What the machine lacks.
const LACKS: Features = Features::SCALARIZE
    .union(Features::SPIRV.difference(Features::SCALE_SPLATS))
    .union(Features::VECTOR_BITCASTS)
    .union(Features::SPLIT_INT64)
    .union(Features::CONSTANT_DIVISION)
    .union(Features::SIGNED_MODULO)
    .union(Features::DYNAMIC_LANES)
    .union(Features::FLOAT_FORMULAS)
    .union(Features::FLOAT_REMAINDERS)
    .union(Features::EXPONENTIALS)
    .union(Features::PACKING);

/// The machine negates an operand for nothing, so negations move outward, where they hide no equal products or sums. It has no
/// vectors, so a select of two products is worth one of their factors, which all the lanes may share.
static EARLY_RULES: &[Rule] = crate::opt::rules! {
    (FMul (FNeg a) b) => (FNeg (FMul a b));
    (FSub (FNeg a) b) => (FNeg (FAdd a b)), NO_SIGNED_ZERO;
    (Select a (FMul b c) (FMul b d)) => (FMul b (Select a c d)) if UsedOnce;
    (Select a (FAdd b c) (FAdd b d)) => (FAdd b (Select a c d)) if UsedOnce;
    (Select a (IAdd b c) (IAdd b d)) => (IAdd b (Select a c d)) if UsedOnce;
    (UClamp a b c) => (UMin (UMax a b) c);
    (SClamp a b c) => (SMin (SMax a b) c);
    (SSign a) => (SMin (SMax a minus_one) 1);
};

static LATE_RULES: &[Rule] = crate::opt::rules! {
    (IAnd (UShr (U32: a) (U32: K)) L) => (UBitField a K (U32: (BitCount L))) if UsedOnce && BothBits(K, L, is_field);
};

/// Whether a mask is of low bits, all of which a word still has after a shift to the right.
fn is_field(shift: u64, mask: u64) -> bool {
    shift < 32 && (mask + 1).is_power_of_two() && mask >> (32 - shift) == 0
}

impl Options {
    /// Everything that a driver for a typical scalar GPU would run. This is the command's `--target scalar`, and a
    /// good start for the description of a real machine.
    ///
    /// ```
    /// use tepui::{Options, Pipeline};
    ///
    /// let mut module = tepui::read(&std::fs::read("../shaders/particles.spv")?)?;
    /// Pipeline::standard(Options::scalar()).run(&mut module)?;
    /// assert!(!module.all_insts().any(|inst| module.op(inst).is_deref()));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn scalar() -> Self {
        let mut limits = AccessLimits::default();
        (limits.aligned_vectors, limits.immediate) = (false, 0..=4095);
        let mut options = Self {
            optimize: true,
            strict_aliasing: true,
            lower_io: Some("global=global64".parse().expect("the format is built in")),
            shape_accesses: Some(limits),
            legalize: Target::new(LACKS).with_policy(|module, inst, choice| {
                if module.op(inst) == Op::Alu(AluOp::Fract) {
                    choice.features -= Features::FLOAT_FORMULAS;
                }
            }),
            back_end: Some(BackEnd {
                subgroup_size: Some(32),
                has_subgroup_op: |_| true,
                ..BackEnd::default()
            }),
            ..Self::default()
        };
        options.optimizer.unroll_size = 1024;
        let rules = RuleSet::new().with_early(EARLY_RULES).and_then(|rules| rules.with_late(LATE_RULES));
        options.optimizer.rules = rules.expect("the rules are well formed");
        options.optimizer.remove_unused_interface = true;
        options
    }
}
