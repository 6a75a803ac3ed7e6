//! The inverse trigonometric functions, as polynomials.
//!
//! ```text
//! %y = acos %x  =>  %angle = fmul (sqrt (1 - |x|)), a cubic in |x|
//!                   %y = select (flt %x, 0.0), (fsub pi, %angle), %angle
//! ```
//!
//! Vulkan allows an error of 4096 ULP, which is at least 2.4e-4 of the result, however small that is. So each polynomial
//! is a minimax fit for relative error, and a function that is 0 at 0 has its argument as a factor. Halves are computed as
//! `f32`. Doubles get the same polynomials, since Vulkan asks no more of them than of `f32`.

use std::f64::consts::{FRAC_PI_2, PI};

use tepui_ir::{AluOp, Error, FastMath, Value, Values};

use super::format::Format;
use super::halves;
use crate::legalize::rewrite::{Operation, Rewriter};

/// `atan(x) / x` in terms of `x * x`, for `x` up to 1, within 3.0e-5. The lowest power comes first.
const ATAN: &[f64] = &[0.99997003, -0.33170079, 0.18521548, -0.09192629, 0.02386327];
/// `acos(x) / sqrt(1 - x)` in terms of `x`, from 0 to 1, within 4.6e-5.
const ACOS: &[f64] = &[1.57072542, -0.21205254, 0.07409332, -0.01861647];
/// `asin(x) / x` in terms of `sqrt(1 - x)`, in which it is smooth from 0 to 1, within 7.9e-5.
const ASIN: &[f64] = &[1.57067244, -1.40572088, 1.47156695, -1.07992961, 0.52062582, -0.07729361];

pub(in crate::legalize) fn inverse(r: &mut Rewriter, alu: &Operation) -> Result<Values, Error> {
    let a = alu.operands[0];
    let format = Format::of(r, a)?;
    if format == Format::HALF {
        return Ok(halves::widen(r, alu));
    }
    Ok(match alu.op {
        AluOp::Atan => atan(r, a),
        AluOp::Atan2 => atan2(r, format, a, alu.operands[1]),
        op => {
            let size = r.fabs(a);
            let rest = r.fsub(1.0, size);
            let root = r.sqrt(rest);
            if op == AluOp::Asin {
                times_polynomial(r, a, ASIN, root)
            } else {
                let (angle, is_negative) = (times_polynomial(r, root, ACOS, size), r.flt(a, 0.0));
                reflected(r, is_negative, PI, angle)
            }
        }
    }
    .into())
}

/// `factor` times the polynomial in `x`, by Horner's rule.
fn times_polynomial(r: &mut Rewriter, factor: Value, coefficients: &[f64], x: Value) -> Value {
    let highest = r.float_like(coefficients[coefficients.len() - 1], x);
    let sum = coefficients.iter().rev().skip(1).fold(highest, |sum, &coefficient| r.fma(sum, x, coefficient));
    r.fmul(factor, sum)
}

/// `total - angle` where the condition holds, else `angle`.
fn reflected(r: &mut Rewriter, condition: Value, total: f64, angle: Value) -> Value {
    let rest = r.fsub(total, angle);
    r.select(condition, rest, angle)
}

fn atan_up_to_one(r: &mut Rewriter, a: Value) -> Value {
    let square = r.fmul(a, a);
    times_polynomial(r, a, ATAN, square)
}

fn atan(r: &mut Rewriter, a: Value) -> Value {
    let (size, inverse) = (r.fabs(a), r.fdiv(1.0, a));
    let is_steep = r.flt(1.0, size);
    let slope = r.select(is_steep, inverse, a);
    let angle = atan_up_to_one(r, slope);
    let (is_negative, right_angle) = (r.flt(a, 0.0), r.float_like(FRAC_PI_2, a));
    let limit = r.select(is_negative, -FRAC_PI_2, right_angle);
    let rest = r.fsub(limit, angle);
    r.select(is_steep, rest, angle)
}

fn atan2(r: &mut Rewriter, format: Format, y: Value, x: Value) -> Value {
    let (height, width) = (r.fabs(y), r.fabs(x));
    let is_steep = r.flt(width, height);
    let (short, long) = (r.select(is_steep, width, height), r.select(is_steep, height, width));
    // A division is exact enough only if its divisor and that divisor's reciprocal are both normal.
    let (is_large, shrink) = (r.flt(2f64.powi(32), long), r.float_like(0.25, y));
    let factor = r.select(is_large, shrink, 2f64.powi(format.fraction_bits as i32));
    let (dividend, divisor) = (r.fmul(short, factor), r.fmul(long, factor));
    let mut slope = r.fdiv(dividend, divisor);
    if !r.fast_math().contains(FastMath::NO_INF) {
        let is_diagonal = r.feq(height, width);
        slope = r.select(is_diagonal, 1.0, slope);
    }
    let angle = atan_up_to_one(r, slope);
    let (angle, is_left) = (reflected(r, is_steep, FRAC_PI_2, angle), r.flt(x, 0.0));
    let angle = reflected(r, is_left, PI, angle);
    // The sign is copied, since that of a zero tells pi from -pi.
    let (angle, y) = (r.float_bits(angle), r.float_bits(y));
    let sign = r.iand(y, format.sign());
    let signed = r.ior(angle, sign);
    r.float_with_bits(format, signed)
}
