//! Expands integer division and remainder.
//!
//! | Operands | Method |
//! |---|---|
//! | A constant divisor | A product with its reciprocal, in [`constant`] |
//! | Up to 64 bits | An estimate from a float reciprocal, which is then corrected, in [`estimate`] |
//! | Any wider | A loop that finds one bit of the quotient in each iteration, in [`long`] |
//!
//! The loop also serves for 64 bits on a target that splits those but can divide words. A signed division is an unsigned
//! one of the magnitudes, with the sign put back, unless the method has a signed form.

mod constant;
mod estimate;
mod long;

use tepui_ir::analysis::known_int;
use tepui_ir::{AluOp, Constant, Value};

use super::Features;
use super::number::Number;
use super::rewrite::{Operation, Rewriter};

/// Whether a feature asks for this division or remainder to be expanded.
pub(super) fn is_wanted(r: &Rewriter, alu: &Operation) -> bool {
    r.wants(Features::INTEGER_DIVISION)
        || (alu.op == AluOp::SMod && r.wants(Features::SIGNED_MODULO))
        || (r.wants(Features::CONSTANT_DIVISION) && has_constant_divisor(r, alu))
}

/// Whether every lane of the divisor is a constant other than 0.
fn has_constant_divisor(r: &Rewriter, alu: &Operation) -> bool {
    let is_divisor = |&value: &Value| Number::of(r, value).is_some_and(|number| number != Number::ZERO);
    match r.constant(alu.operands[1]) {
        Some(Constant::Composite(lanes)) => lanes.iter().all(is_divisor),
        _ => is_divisor(&alu.operands[1]),
    }
}

/// Expands a division that [is wanted](is_wanted), or one of scalars that are split into words.
pub(super) fn expand(r: &mut Rewriter, alu: &Operation) -> Value {
    use AluOp::*;
    let (op, a, b) = (alu.op, alu.operands[0], alu.operands[1]);
    let (bits, divisor) = (r.bits_of(a), Number::of(r, b).filter(|&divisor| divisor != Number::ZERO));
    let is_signed = matches!(op, SDiv | SRem | SMod);
    if is_signed && significant_bits(r, a) < bits && significant_bits(r, b) < bits {
        return r.value(if op == SDiv { UDiv } else { UMod }, &[a, b]);
    }
    if op == SMod {
        return modulo(r, a, b, divisor);
    }
    let is_estimated = r.wants(Features::INTEGER_DIVISION) && bits <= 64;
    let dividend_bits = if is_signed { bits } else { significant_bits(r, a) };
    let quotient = match divisor {
        Some(divisor) if op == UMod && divisor.is_power_of_two() => return low_bits(r, a, divisor),
        Some(divisor) if is_signed => constant::signed(r, a, divisor),
        Some(divisor) => constant::unsigned(r, a, divisor, dividend_bits),
        None if r.types().is_vector(alu.results[0]) && (!is_estimated || has_constant_divisor(r, alu)) => {
            return r.lane_by_lane(alu);
        }
        None if is_estimated && dividend_bits <= estimate::SHORT_BITS => estimate::short(r, a, b, is_signed),
        None if is_signed => return by_magnitudes(r, op, a, b),
        None if is_estimated => return estimate::divide(r, a, b)[usize::from(op == UMod)],
        None => return long::divide(r, a, b)[usize::from(op == UMod)],
    };
    if matches!(op, UDiv | SDiv) {
        return quotient;
    }
    let taken = r.imul(quotient, b);
    r.isub(a, taken)
}

/// How many of an integer's low bits may be set.
fn significant_bits(r: &Rewriter, value: Value) -> u32 {
    known_int(r, value).map_or(r.bits_of(value), |known| u64::BITS - known.max().leading_zeros())
}

fn low_bits(r: &mut Rewriter, a: Value, power_of_two: Number) -> Value {
    let mask = r.number_like(Number::ones(power_of_two.length() - 1), a);
    r.iand(a, mask)
}

fn by_magnitudes(r: &mut Rewriter, op: AluOp, a: Value, b: Value) -> Value {
    let top = r.bits_of(a) - 1;
    let [dividend, divisor] = [a, b].map(|it| if significant_bits(r, it) > top { r.sabs(it) } else { it });
    let (magnitude, signed_like_result) = match op {
        AluOp::SDiv if divisor == b => (r.udiv(dividend, divisor), a),
        AluOp::SDiv => (r.udiv(dividend, divisor), r.ixor(a, b)),
        _ if dividend == a => return r.umod(dividend, divisor),
        _ => (r.umod(dividend, divisor), a),
    };
    let (is_negative, negated) = (r.slt(signed_like_result, 0), r.ineg(magnitude));
    r.select(is_negative, negated, magnitude)
}

/// The remainder, moved to the divisor's side of 0.
fn modulo(r: &mut Rewriter, a: Value, b: Value, constant: Option<Number>) -> Value {
    let is_positive = significant_bits(r, b) < r.bits_of(b);
    if let Some(divisor) = constant.filter(|divisor| is_positive && divisor.is_power_of_two()) {
        return low_bits(r, a, divisor);
    }
    let remainder = r.srem(a, b);
    let moved = r.iadd(remainder, b);
    let needs_moving = if is_positive {
        r.slt(remainder, 0)
    } else {
        let signs = r.ixor(remainder, b);
        let (signs_differ, is_inexact) = (r.slt(signs, 0), r.ine(remainder, 0));
        r.and(signs_differ, is_inexact)
    };
    r.select(needs_moving, moved, remainder)
}
