//! Finds the clamps that `saturate` can do, which most GPUs apply to a result for nothing.
//!
//! ```text
//! %a = fclamp %x, 0.0, 1.0         =>  %a = saturate %x
//! %b = fmin (fmul %y, %y), 1.0         %b = saturate (fmul %y, %y)
//! ```

use tepui_ir::analysis::{FloatClasses, float_classes};
use tepui_ir::{AluOp, FastMath, Value};

use crate::legalize::rewrite::{Operation, Rewriter};

/// The value that the operation clamps to [0, 1], if that is what it does.
pub(in crate::legalize) fn clamped_to_unit(r: &Rewriter, alu: &Operation) -> Option<Value> {
    use AluOp::*;
    let beside = |bound: f64| {
        let at = alu.operands.iter().position(|&operand| r.is_float(operand, bound))?;
        // `saturate` gives +0 for -0, and the other bound is not there to say so.
        let is_loose = r.fast_math().contains(FastMath::NO_NAN | FastMath::NO_SIGNED_ZERO);
        is_loose.then(|| alu.operands[1 - at])
    };
    let is_in = |value, classes| float_classes(r, value).are_numbers_in(classes);
    let clamped = match (alu.op, &alu.operands[..]) {
        (FClamp | NClamp, &[a, low, high]) => (r.is_float(low, 0.0) && r.is_float(high, 1.0)).then_some(a),
        (FMin | NMin, _) => beside(1.0).filter(|&a| is_in(a, FloatClasses::NON_NEGATIVE)),
        (FMax | NMax, _) => beside(0.0).filter(|&a| is_in(a, FloatClasses::NEGATIVE | FloatClasses::UNIT)),
        _ => None,
    };
    // An implicit splat would leave the result with no shape.
    clamped.filter(|&a| r.type_of(a) == alu.results[0])
}
