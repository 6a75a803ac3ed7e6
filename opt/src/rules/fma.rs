//! The rules that fuse a product into the sum that uses it.

use super::Rule;

/// Late rules for a machine that has `fma`.
///
/// A product is fused only if both instructions allow contraction and nothing else uses it, so no multiplication is done
/// twice. A difference becomes an `fma` with a negated operand, which GPUs read for nothing.
///
/// ```
/// use tepui_opt::rules::{FUSE_FMA, RuleSet};
///
/// let mut module = tepui_ir::Module::parse(
///     "tepui 1 fn @f(%x: f32, %y: f32) -> f32 { %square = fmul %x, %x  %sum = fadd %y, %square  return %sum }",
/// )?;
/// let mut options = tepui_opt::Options::default();
/// options.rules = RuleSet::new().with_late(FUSE_FMA)?;
/// tepui_opt::optimize(&mut module, &options)?;
/// assert!(module.to_string().contains("fma %x, %x, %y"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub static FUSE_FMA: &[Rule] = crate::rules! {
    (FAdd (FMul a b) c) => (Fma a b c) if UsedOnce, CONTRACT;
    (FSub (FMul a b) c) => (Fma a b (FNeg c)) if UsedOnce, CONTRACT;
    (FSub c (FMul a b)) => (Fma (FNeg a) b c) if UsedOnce, CONTRACT;
    (FAdd (FNeg (FMul a b)) c) => (Fma (FNeg a) b c) if UsedOnce, CONTRACT;
    (FSub (FNeg (FMul a b)) c) => (Fma (FNeg a) b (FNeg c)) if UsedOnce, CONTRACT;
};
