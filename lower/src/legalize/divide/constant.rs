//! Division by a constant, as a product with its reciprocal in fixed point.
//!
//! ```text
//! %q: u32 = udiv %a, 10  =>  %low, %high = umul_extended %a, 0xcccccccd
//!                            %q = ushr %high, 3
//! ```
//!
//! The reciprocal is rounded up, as Granlund and Montgomery do, and has the fewest fraction bits with which its error
//! cannot reach the next quotient. For some divisors no reciprocal of the dividend's width is that close. An even one is
//! then halved first, along with the dividend. For an odd one the reciprocal is rounded down, and the dividend is
//! raised by 1 to make up for it.

use tepui_ir::{AluOp, Value};

use crate::legalize::Features;
use crate::legalize::number::Number;
use crate::legalize::rewrite::Rewriter;

/// The quotient of a dividend that is below 2 to the `dividend_bits`.
pub(super) fn unsigned(r: &mut Rewriter, dividend: Value, divisor: Number, dividend_bits: u32) -> Value {
    let (bits, zeros) = (r.bits_of(dividend), divisor.trailing_zeros());
    if divisor.is_power_of_two() {
        return r.shift(AluOp::UShr, dividend, zeros);
    }
    let reciprocal = divisor.reciprocal(bits, dividend_bits);
    let factor = if reciprocal.is_rounded_up {
        dividend
    } else if zeros > 0 {
        let halved = r.shift(AluOp::UShr, dividend, zeros);
        return unsigned(r, halved, divisor.shifted_right(zeros), dividend_bits.saturating_sub(zeros));
    } else if r.wants(Features::SATURATING) {
        // The two largest dividends have the same quotient for such a divisor, so the sum may saturate.
        let held = r.umin(dividend, -2);
        r.iadd(held, 1)
    } else {
        r.uadd_sat(dividend, 1)
    };
    let multiplier = r.number_like(reciprocal.multiplier, dividend);
    let (_, high) = r.umul_extended(factor, multiplier);
    r.shift(AluOp::UShr, high, reciprocal.shift)
}

/// The quotient, rounded toward zero.
pub(super) fn signed(r: &mut Rewriter, dividend: Value, divisor: Number) -> Value {
    let bits = r.bits_of(dividend);
    if !divisor.bit(bits - 1) {
        return by_magnitude(r, dividend, divisor);
    }
    let quotient = by_magnitude(r, dividend, divisor.sign_extended(bits).negated());
    r.ineg(quotient)
}

/// Shifts and products round down, so a negative dividend needs a correction.
fn by_magnitude(r: &mut Rewriter, dividend: Value, divisor: Number) -> Value {
    let bits = r.bits_of(dividend);
    if divisor.is_power_of_two() {
        let count = divisor.trailing_zeros();
        if count == 0 {
            return dividend;
        }
        let signs = r.shift(AluOp::SShr, dividend, count - 1);
        let bias = r.shift(AluOp::UShr, signs, bits - count);
        let biased = r.iadd(dividend, bias);
        return r.shift(AluOp::SShr, biased, count);
    }
    // A magnitude has a bit to spare, so this is always rounded up.
    let reciprocal = divisor.reciprocal(bits, bits - 1);
    let multiplier = r.number_like(reciprocal.multiplier, dividend);
    let (_, mut high) = r.smul_extended(dividend, multiplier);
    if reciprocal.multiplier.bit(bits - 1) {
        // The product took the multiplier for negative, which is 2^bits too little.
        high = r.iadd(high, dividend);
    }
    let floor = r.shift(AluOp::SShr, high, reciprocal.shift);
    let sign = r.shift(AluOp::UShr, dividend, bits - 1);
    r.iadd(floor, sign)
}
