//! Division as a product with a reciprocal.
//!
//! ```text
//! %q = fdiv %a, %b  =>  %q = fmul %a, (reciprocal %b)
//! ```
//!
//! A reciprocal within 1 ULP, as GPUs have, gives a product within the 2.5 ULP that Vulkan asks of a division. If the
//! instruction does not allow a reciprocal, or the product may not round to nearest, the quotient is corrected once by
//! its residual. That meets the bound for a reciprocal of 2.5 ULP too, except near the denormals.

use tepui_ir::{AluOp, FastMath, Rounding, Value};

use super::format::Format;
use crate::legalize::Features;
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
    let residual = residual(r, a, b, quotient);
    let improved = r.fma(residual, reciprocal, quotient);
    let (error, size) = (r.fabs(residual), r.fabs(a));
    let is_ordinary = r.flt(error, size);
    r.select(is_ordinary, improved, special)
}

/// `a - b * quotient`. With no `fma`, the factors are split so that the product of their leading halves is exact.
fn residual(r: &mut Rewriter, a: Value, b: Value, quotient: Value) -> Value {
    let negated = r.fneg(b);
    let plain = r.fma(negated, quotient, a);
    let Some(format) = Format::of_type(r, r.type_of(a)).filter(|_| r.wants(Features::FMA)) else {
        return plain;
    };
    let [[b_high, b_low], [q_high, q_low]] = [negated, quotient].map(|factor| {
        let bits = r.float_bits(factor);
        let leading = r.iand(bits, -1i64 << (format.fraction_bits / 2 + 1));
        let high = r.float_with_bits(format, leading);
        [high, r.fsub(factor, high)]
    });
    let products = [(b_high, q_high), (b_high, q_low), (b_low, quotient)];
    let split = products.into_iter().fold(a, |sum, (x, y)| r.fma(x, y, sum));
    // Near the denormals a device may flush some parts and keep others, which is worse than not splitting.
    let (a, b) = (r.fabs(a), r.fabs(b));
    let least = r.fmin(a, b);
    let is_tiny = r.flt(least, 2f64.powi(format.fraction_bits as i32 + 4 - format.bias()));
    r.select(is_tiny, plain, split)
}
