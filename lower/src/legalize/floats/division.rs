//! Division as a product with a reciprocal.
//!
//! ```text
//! %q = fdiv %a, %b  =>  %q = fmul %a, (reciprocal %b)
//! ```
//!
//! A reciprocal within 1 ULP, as GPUs have, gives a product within the 2.5 ULP that Vulkan asks of a division. If the
//! instruction does not allow a reciprocal, or the product may not round to nearest, the quotient is corrected once by
//! its residual. That meets the bound for a reciprocal of 2.5 ULP too.

use tepui_ir::{AluOp, FastMath, Rounding, Value};

use crate::legalize::rewrite::Rewriter;

pub(in crate::legalize) fn by_reciprocal(r: &mut Rewriter, a: Value, b: Value) -> Value {
    let reciprocal = reciprocal(r, b);
    if r.is_float(a, 1.0) {
        return reciprocal;
    }
    let quotient = r.fmul(a, reciprocal);
    let rounds_to_nearest = matches!(r.flags(r.current()).rounding(), None | Some(Rounding::NearestEven));
    if r.fast_math().contains(FastMath::RECIPROCAL) && rounds_to_nearest {
        return quotient;
    }
    corrected(r, [a, b], quotient, reciprocal, quotient)
}

fn reciprocal(r: &mut Rewriter, b: Value) -> Value {
    let root = r
        .match_alu(b, AluOp::Sqrt)
        .filter(|_| (r.fast_math() & r.value_flags(b).fast_math()).contains(FastMath::TRANSFORM));
    match root {
        Some([square]) => r.inverse_sqrt(square),
        None => r.reciprocal(b),
    }
}

/// A `quotient` of `a` by `b`, improved by its residual. The result is `special` if there is no residual to go by,
/// which is so where an operand or the quotient is zero, infinite or NaN.
pub(super) fn corrected(
    r: &mut Rewriter,
    [a, b]: [Value; 2],
    quotient: Value,
    reciprocal: Value,
    special: Value,
) -> Value {
    r.keep_floats_exact();
    let negated = r.fneg(b);
    let residual = r.fma(negated, quotient, a);
    let improved = r.fma(residual, reciprocal, quotient);
    let (error, size) = (r.fabs(residual), r.fabs(a));
    let is_ordinary = r.flt(error, size);
    r.select(is_ordinary, improved, special)
}
