//! Drops the ops that hold a float to a range that it is [known](float_classes) to be in.
//!
//! ```text
//! %number = utof %x               %number = utof %x
//! %size = fabs %number       =>   return %number
//! %lit = fmax %size, 0.0
//! return %lit
//! ```

use tepui_ir::analysis::{FloatClasses, float_classes};
use tepui_ir::{AluOp, FastMath, Value};

use super::algebra::is_number;
use super::{CurrentInst, Rewrite, Simplifier};

impl Simplifier<'_> {
    #[inline(never)]
    pub(super) fn needless_bound(&self, current: &CurrentInst, op: AluOp) -> Option<Rewrite> {
        let (module, flags) = (&*self.module, self.module.flags(current.inst));
        let is = |bound: Value, number| is_number(module, bound, number);
        let up_to_one = FloatClasses::NEGATIVE | FloatClasses::UNIT;
        let (value, range) = match (op, &current.operands[..]) {
            (AluOp::FAbs, &[value]) => (value, FloatClasses::NON_NEGATIVE),
            (AluOp::FMax, &[value, bound] | &[bound, value]) if is(bound, 0.0) => {
                (value, FloatClasses::NON_NEGATIVE)
            }
            (AluOp::FMin, &[value, bound] | &[bound, value]) if is(bound, 1.0) => (value, up_to_one),
            (AluOp::FClamp, &[value, low, high]) if is(low, 0.0) && is(high, 1.0) => {
                (value, FloatClasses::UNIT)
            }
            _ => return None,
        };
        // On most devices these ops turn a NaN into their bound, and shaders count on it, so that must stay.
        let classes = float_classes(module, value);
        let fits = if op == AluOp::FAbs { classes.are_numbers_in(range) } else { range.contains(classes) };
        let is_allowed = flags.fast_math().contains(FastMath::NO_NAN | FastMath::NO_SIGNED_ZERO)
            && flags.denormals().is_none();
        (fits && is_allowed).then_some(Rewrite::Value(value))
    }
}
