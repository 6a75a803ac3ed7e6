//! Division by a variable, from a float's reciprocal.
//!
//! ```text
//! %q: u32 = udiv %a, %b  =>  %z0 = ftou (fmul (saturate (reciprocal (utof %b))), 4294964224.0)
//!                            %z = iadd %z0, (high half of %z0 * (imul (ineg %b), %z0))
//!                            %q0 = high half of %a * %z
//!                            ... twice: if the remainder is at least %b, add 1
//! ```
//!
//! For integers of `n` bits, `z` estimates `2^n / b` from below. The float gives its first 19 bits, and each step of
//! Newton's method doubles them, until `z` is at most 2 short. The quotient's estimate is then at most 2 short too.
//!
//! Nothing is assumed beyond Vulkan's precision: a reciprocal may be off by 2.5 ULP, and any other step may round either
//! way. The code has no branch, so value numbering merges a quotient's with a remainder's. `z` depends on the divisor alone
//! and cannot trap, so it is shared between dividends and hoisted out of loops.

use tepui_ir::{Type, Value};

use super::significant_bits;
use crate::legalize::Features;
use crate::legalize::rewrite::Rewriter;
use crate::legalize::type_rules::WORD;
use crate::legalize::widen::Extension;

/// The widest dividend that [`short`] is right for.
pub(super) const SHORT_BITS: u32 = 19;

const TWO_TO_32: f64 = (1u64 << 32) as f64;

/// The quotient of a short dividend, as one product of floats.
///
/// The reciprocal is raised by 8 parts in 2^23. Rounding loses at most 4.5, so the product never falls short of a whole
/// quotient. It gains at most 12.5 in all, which cannot reach the next one.
pub(super) fn short(r: &mut Rewriter, a: Value, b: Value, is_signed: bool) -> Value {
    r.keep_floats_exact();
    let (ty, floats) = (r.type_of(a), r.shaped_like(Type::F32, a));
    let [a, b] = [a, b].map(|value| if is_signed { r.stof(value, floats) } else { r.utof(value, floats) });
    let reciprocal = r.fdiv(1.0, b);
    let raised = r.fmul(reciprocal, 1.0 + 8.0 * f64::from(f32::EPSILON));
    let quotient = r.fmul(a, raised);
    if is_signed { r.ftos(quotient, ty) } else { r.ftou(quotient, ty) }
}

/// The unsigned quotient and remainder, of up to 64 bits.
pub(super) fn divide(r: &mut Rewriter, a: Value, b: Value) -> [Value; 2] {
    r.keep_floats_exact();
    let ty = r.type_of(a);
    let bits = if significant_bits(r, a).max(significant_bits(r, b)) <= WORD { WORD } else { 64 };
    let working = r.types_mut().unsigned_like(ty, bits);
    let [a, b] = [a, b].map(|value| r.resize(value, working, Extension::Zero));
    let (mut inverse, negated) = (first_estimate(r, b), r.ineg(b));
    for _ in 0..bits / WORD {
        let shortfall = r.imul(negated, inverse);
        let (_, step) = r.umul_extended(inverse, shortfall);
        inverse = r.iadd(inverse, step);
    }
    let (_, mut quotient) = r.umul_extended(a, inverse);
    let taken = r.imul(quotient, b);
    let mut remainder = r.isub(a, taken);
    for _ in 0..2 {
        let increment;
        if bits == WORD && !r.wants(Features::CARRIES | Features::MIN_MAX) {
            // Adding `-b` carries if `b` fits, and otherwise wraps to a greater number.
            let (reduced, carry) = r.add_carry(remainder, negated);
            (remainder, increment) = (r.umin(remainder, reduced), carry);
        } else {
            let (fits, reduced) = (r.uge(remainder, b), r.isub(remainder, b));
            (remainder, increment) = (r.select(fits, reduced, remainder), r.bool_to_int(fits, working));
        }
        quotient = r.iadd(quotient, increment);
    }
    [quotient, remainder].map(|value| r.resize(value, ty, Extension::Zero))
}

/// A little less than `2^n / b`, where `b` has `n` bits: 32 or 64.
///
/// Rounding can add 5.5 parts in 2^23, so the scale is 6 parts short. The clamps change no number that matters. They show
/// that the conversions are in range even for a divisor of 0, so that those may be speculated.
fn first_estimate(r: &mut Rewriter, b: Value) -> Value {
    let (ty, floats, words) = (r.type_of(b), r.shaped_like(Type::F32, b), r.shaped_like(Type::U32, b));
    let low = r.resize(b, words, Extension::Any);
    let mut divisor = r.utof(low, floats);
    if ty != words {
        let high = r.ushr(b, WORD);
        let high = r.resize(high, words, Extension::Any);
        let high = r.utof(high, floats);
        let high = r.fmul(high, TWO_TO_32);
        divisor = r.fadd(high, divisor);
    }
    let reciprocal = r.fdiv(1.0, divisor);
    let reciprocal = r.nclamp(reciprocal, 0.0, 1.0);
    let scaled = r.fmul(reciprocal, TWO_TO_32 * (1.0 - 6.0 * f64::from(f32::EPSILON)));
    let whole = r.ftou(scaled, words);
    if ty == words {
        return whole;
    }
    let fraction = r.fract(scaled);
    let fraction = r.nclamp(fraction, 0.0, 1.0);
    let fraction = r.fmul(fraction, TWO_TO_32 - 256.0);
    let fraction = r.ftou(fraction, words);
    let [high, low] = [whole, fraction].map(|word| r.resize(word, ty, Extension::Zero));
    let high = r.shl(high, WORD);
    r.ior(high, low)
}
