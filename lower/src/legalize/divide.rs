//! Expands integer division and remainder.
//!
//! ```text
//! %q: u32 = udiv %a, 10  =>  %low, %high = umul_extended %a, 0x9999999a
//!                            %half = ushr (isub %a, %high), 1
//!                            %q = ushr (iadd %half, %high), 3
//! ```
//!
//! A signed division is an unsigned one of the magnitudes, with the sign put back. A division by a constant is a
//! multiplication by its reciprocal, as above. Any other division that gets here is of integers wider than a word,
//! and becomes a loop that finds one bit of the quotient in each iteration.

use tepui_ir::{AluOp, Constant, Type, Value};

use super::number::Number;
use super::rewrite::{Operation, Rewriter};
use super::widen::Extension;

/// Whether every lane of the divisor is a constant other than 0.
pub(super) fn has_constant_divisor(r: &Rewriter, alu: &Operation) -> bool {
    let is_divisor = |&value: &Value| Number::of(r, value).is_some_and(|number| number != Number::ZERO);
    match r.constant(alu.operands[1]) {
        Some(Constant::Composite(lanes)) => lanes.iter().all(is_divisor),
        _ => is_divisor(&alu.operands[1]),
    }
}

/// Expands a division by a constant, or any division of scalars wider than a word.
pub(super) fn expand(r: &mut Rewriter, alu: &Operation) -> Value {
    let (op, a, b) = (alu.op, alu.operands[0], alu.operands[1]);
    let constant = Number::of(r, b).filter(|&divisor| divisor != Number::ZERO);
    if constant.is_none() && r.types().is_vector(alu.results[0]) {
        return r.lane_by_lane(alu);
    }
    if matches!(op, AluOp::SDiv | AluOp::SRem | AluOp::SMod) {
        return signed(r, op, a, b, constant);
    }
    let Some(divisor) = constant else { return long_division(r, a, b)[usize::from(op == AluOp::UMod)] };
    if divisor.is_power_of_two() && op == AluOp::UMod {
        let mask = r.number_like(Number::ones(divisor.length() - 1), a);
        return r.iand(a, mask);
    }
    let quotient = by_constant(r, a, divisor);
    if op == AluOp::UDiv {
        return quotient;
    }
    let taken = r.imul(quotient, b);
    r.isub(a, taken)
}

fn signed(r: &mut Rewriter, op: AluOp, a: Value, b: Value, constant: Option<Number>) -> Value {
    let bits = r.bits_of(b);
    let divisor = match constant {
        Some(number) if number.bit(bits - 1) => r.number_like(number.negated(), b),
        Some(_) => b,
        None => r.sabs(b),
    };
    let dividend = r.sabs(a);
    let (magnitude, signed_like_result) = if op == AluOp::SDiv {
        (r.udiv(dividend, divisor), r.ixor(a, b))
    } else {
        (r.umod(dividend, divisor), a)
    };
    let (is_negative, negated) = (r.slt(signed_like_result, 0), r.ineg(magnitude));
    let result = r.select(is_negative, negated, magnitude);
    if op == AluOp::SMod { modulo(r, result, b) } else { result }
}

/// Moves a remainder to the divisor's side of 0.
pub(super) fn modulo(r: &mut Rewriter, remainder: Value, divisor: Value) -> Value {
    let signs = r.ixor(remainder, divisor);
    let (signs_differ, is_inexact) = (r.slt(signs, 0), r.ine(remainder, 0));
    let (needs_moving, moved) = (r.and(signs_differ, is_inexact), r.iadd(remainder, divisor));
    r.select(needs_moving, moved, remainder)
}

/// Multiplies by a reciprocal that is rounded up, as Granlund and Montgomery do. The reciprocal has one bit
/// more than the dividend; adding the dividend, in halves so as not to overflow, stands for that bit.
fn by_constant(r: &mut Rewriter, dividend: Value, divisor: Number) -> Value {
    let mut scaled = dividend;
    if !divisor.is_power_of_two() {
        let reciprocal = r.number_like(divisor.reciprocal(r.bits_of(dividend)), dividend);
        let (_, high) = r.umul_extended(dividend, reciprocal);
        let rest = r.isub(dividend, high);
        let half = r.shift(AluOp::UShr, rest, 1);
        scaled = r.iadd(half, high);
    }
    r.shift(AluOp::UShr, scaled, divisor.length() - 1)
}

/// The quotient and the remainder: natively if both operands fit a word, else one quotient bit at a time.
fn long_division(r: &mut Rewriter, a: Value, b: Value) -> [Value; 2] {
    let ty = r.type_of(a);
    let [a_word, b_word] = [a, b].map(|value| r.resize(value, Type::U32, Extension::Any));
    let [a_top, b_top] = [a, b].map(|value| {
        let index = r.ufind_msb(value);
        r.resize(index, Type::I32, Extension::Any)
    });
    let (zero, b) = (r.const_zero(ty), r.relabel(b, ty));
    let top = r.smax(a_top, b_top);
    let fit_a_word = r.slt(top, 32);
    let results = r.if_else(
        fit_a_word,
        |s| [s.udiv(a_word, b_word), s.umod(a_word, b_word)].map(|word| s.uconvert(word, ty)),
        |s| {
            // Kept in range, so that dividing by 0 still ends.
            let b_top = s.smax(b_top, 0);
            let steps = s.isub(a_top, b_top);
            let steps = s.smax(steps, 0);
            let aligned = s.shl(b, steps);
            s.loop_(&[zero, a, aligned, steps], |s, construct, state| {
                let (quotient, remainder, divisor, steps) = (state[0], state[1], state[2], state[3]);
                let (fits, reduced) = (s.uge(remainder, divisor), s.isub(remainder, divisor));
                let remainder = s.select(fits, reduced, remainder);
                let (one, doubled) = (s.const_bits(ty, 1), s.shl(quotient, 1));
                let digit = s.select(fits, one, zero);
                let quotient = s.ior(doubled, digit);
                let is_last = s.ieq(steps, 0);
                s.if_(is_last, |s| s.break_(construct, &[quotient, remainder]));
                [quotient, remainder, s.ushr(divisor, 1), s.isub(steps, 1)]
            })
        },
    );
    [results[0], results[1]]
}
