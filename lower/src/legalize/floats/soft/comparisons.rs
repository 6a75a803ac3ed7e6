//! Compares doubles as integers. Floats of one sign have the order of their bits.

use tepui_ir::{AluOp, Error, Value};

use super::DOUBLE;
use crate::legalize::rewrite::Rewriter;

/// An operand's sign and magnitude.
#[derive(Clone, Copy)]
struct Operand {
    is_negative: Value,
    magnitude: Value,
    is_nan: Value,
}

impl Operand {
    fn of(r: &mut Rewriter, float: Value) -> Result<Self, Error> {
        let bits = r.float_bits(float);
        let magnitude = r.magnitude_bits(DOUBLE, bits)?;
        Ok(Self { is_negative: r.slt(bits, 0), magnitude, is_nan: r.ugt(magnitude, DOUBLE.infinity()) })
    }

    /// A signed integer that sorts as the float does. With `ineg` the two zeros are equal, and with `inot` -0 is less.
    fn rank(self, r: &mut Rewriter, negation: AluOp) -> Value {
        let negated = r.value(negation, &[self.magnitude]);
        r.select(self.is_negative, negated, self.magnitude)
    }
}

pub(super) fn test(r: &mut Rewriter, op: AluOp, a: Value, b: Value) -> Result<Value, Error> {
    use AluOp::*;
    let (a, b) = (Operand::of(r, a)?, Operand::of(r, b)?);
    let relation = match op {
        IsNan => return Ok(a.is_nan),
        IsInf => return Ok(r.ieq(a.magnitude, DOUBLE.infinity())),
        FEq | FUEq => IEq,
        FNe | FUNe => INe,
        FLt | FULt => SLt,
        FLe | FULe => SLe,
        FGt | FUGt => SGt,
        _ => SGe,
    };
    let ranks = [a, b].map(|operand| operand.rank(r, INeg));
    let (holds, is_unordered) = (r.value(relation, &ranks), r.or(a.is_nan, b.is_nan));
    if matches!(op, FUEq | FUNe | FULt | FULe | FUGt | FUGe) {
        return Ok(r.or(holds, is_unordered));
    }
    let is_ordered = r.not(is_unordered);
    Ok(r.and(holds, is_ordered))
}

/// The bits of the greater or the lesser, or of the other if one is NaN.
pub(super) fn extreme(r: &mut Rewriter, is_greater: bool, a: Value, b: Value) -> Result<Value, Error> {
    let (a, b) = (Operand::of(r, a)?, Operand::of(r, b)?);
    let ranks = [a, b].map(|operand| operand.rank(r, AluOp::INot));
    let (a_wins, a_is_number) =
        (r.value(if is_greater { AluOp::SGt } else { AluOp::SLt }, &ranks), r.not(a.is_nan));
    let a_wins = r.and(a_wins, a_is_number);
    let takes_a = r.or(a_wins, b.is_nan);
    let magnitude = r.select(takes_a, a.magnitude, b.magnitude);
    let (is_negative, negative) =
        (r.select(takes_a, a.is_negative, b.is_negative), r.ior(magnitude, DOUBLE.sign()));
    Ok(r.select(is_negative, negative, magnitude))
}
