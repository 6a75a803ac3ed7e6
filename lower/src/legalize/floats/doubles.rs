//! Division and square roots of `f64`, for a machine that can add and multiply those.
//!
//! ```text
//! %y: f64 = inverse_sqrt %x  =>  %m, %e = the significand of %x in [0.5, 2), and an even exponent
//!                                %y0: f64 = fconvert (inverse_sqrt (f32: fconvert %m))
//!                                %y2 = two steps of Newton's method
//!                                %y = %y2 * 2^(-%e / 2)
//! ```
//!
//! The exponents are taken out first, since `f32` lacks their range. The estimate has 21 good bits on any Vulkan device, and
//! each step doubles them. The result is within 1 ULP if `fma` is fused, and within 2 if it is not.

use tepui_ir::{AluOp, Type, Value};

use super::format::Format;
use super::{division, exponent};
use crate::legalize::rewrite::{Operation, Rewriter};

pub(super) fn by_newton(r: &mut Rewriter, alu: &Operation) -> Value {
    r.keep_floats_exact();
    let a = alu.operands[0];
    match alu.op {
        AluOp::FDiv => {
            let dividend = exponent::split(r, Format::DOUBLE, a);
            divide(r, dividend, alu.operands[1])
        }
        AluOp::Reciprocal => {
            let (one, ty) = (r.float_like(1.0, a), r.shaped_like(Type::I32, a));
            let zero = r.const_zero(ty);
            divide(r, [one, zero], a)
        }
        op => root(r, op, a),
    }
}

/// A function of a double, computed in `f32`.
fn estimate(r: &mut Rewriter, a: Value, function: fn(&mut Rewriter, Value) -> Value) -> Value {
    let (ty, singles) = (r.type_of(a), r.shaped_like(Type::F32, a));
    let narrow = r.fconvert(a, singles);
    let result = function(r, narrow);
    r.fconvert(result, ty)
}

fn divide(r: &mut Rewriter, [a, a_exponent]: [Value; 2], divisor: Value) -> Value {
    let [b, b_exponent] = exponent::split(r, Format::DOUBLE, divisor);
    let (rough, negated) = (estimate(r, b, |r, b| r.fdiv(1.0, b)), r.fneg(b));
    let error = r.fma(negated, rough, 1.0);
    let reciprocal = r.fma(rough, error, rough);
    let (quotient, special) = (r.fmul(a, reciprocal), r.fmul(a, rough));
    let quotient = division::corrected(r, [a, b], quotient, reciprocal, special);
    let difference = r.isub(a_exponent, b_exponent);
    exponent::scale(r, Format::DOUBLE, quotient, difference)
}

fn root(r: &mut Rewriter, op: AluOp, a: Value) -> Value {
    let [significand, exponent] = exponent::split(r, Format::DOUBLE, a);
    let (parity, doubled) = (r.iand(exponent, 1), r.fadd(significand, significand));
    let is_odd = r.ine(parity, 0);
    let (square, halved) = (r.select(is_odd, doubled, significand), r.sshr(exponent, 1));
    let rough = estimate(r, square, |r, square| r.inverse_sqrt(square));
    let inverse = refined(r, square, rough);
    let (result, special, exponent) = if op == AluOp::InverseSqrt {
        (refined(r, square, inverse), rough, r.ineg(halved))
    } else {
        let (root, slope) = (r.fmul(square, inverse), r.fmul(inverse, 0.5));
        let negated = r.fneg(root);
        let residual = r.fma(negated, root, square);
        let is_negative = r.flt(square, 0.0);
        (r.fma(residual, slope, root), r.select(is_negative, f64::NAN, square), halved)
    };
    // The steps make NaN of a zero and of infinity.
    let is_special = r.fune(result, result);
    let (result, factor) =
        (r.select(is_special, special, result), exponent::power_of_two(r, Format::DOUBLE, exponent));
    r.fmul(result, factor)
}

/// One step of Newton's method, from an estimate of `1 / sqrt(square)`.
fn refined(r: &mut Rewriter, square: Value, inverse: Value) -> Value {
    let (root, slope) = (r.fmul(square, inverse), r.fmul(inverse, -0.5));
    let error = r.fma(root, slope, 0.5);
    r.fma(inverse, error, inverse)
}
