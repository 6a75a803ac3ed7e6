//! Operations with exact or correctly rounded results, in integers, for any format. They take and give floats.

use tepui_ir::{AluOp, Builder, Error, Type, Value};

use super::arithmetic::{any, fused};
use super::unpacked::{Finite, Unpacked};
use crate::legalize::floats::exponent;
use crate::legalize::floats::format::Format;
use crate::legalize::rewrite::Rewriter;

/// The float that a number rounds to.
fn packed(r: &mut Rewriter, format: Format, number: Unpacked) -> Result<Value, Error> {
    let word = number.rounded(r, format)?;
    let shape = r.type_of(word);
    let ty = r.types_mut().unsigned_like(shape, format.bits);
    let bits = r.zero_extend(word, ty);
    Ok(r.float_with_bits(format, bits))
}

/// `a * b + c`, rounded once.
pub(in crate::legalize) fn fma(
    r: &mut Rewriter,
    format: Format,
    [a, b, c]: [Value; 3],
) -> Result<Value, Error> {
    let operands = [Unpacked::of(r, format, a)?, Unpacked::of(r, format, b)?, Unpacked::of(r, format, c)?];
    let sum = fused(r, format, operands)?;
    packed(r, format, sum)
}

pub(in crate::legalize) fn ldexp(
    r: &mut Rewriter,
    format: Format,
    a: Value,
    b: Value,
) -> Result<Value, Error> {
    let (x, exponent) = (Unpacked::of(r, format, a)?, exponent::as_word(r, b));
    let held = r.sclamp(exponent, -4096, 4096);
    let scaled = Finite { exponent: r.iadd(x.finite.exponent, held), ..x.finite };
    packed(r, format, x.with_finite(scaled))
}

/// The significand and an `i32` exponent, which means nothing for an infinity or NaN.
pub(in crate::legalize) fn frexp(r: &mut Rewriter, format: Format, a: Value) -> Result<[Value; 2], Error> {
    let x = Unpacked::of(r, format, a)?;
    let normal = x.finite.normalized(r);
    let exponents = r.type_of(normal.exponent);
    let minus_one = r.const_int(exponents, -1);
    let significand = packed(r, format, x.with_finite(Finite { exponent: minus_one, ..normal }))?;
    let exponent = r.iadd(normal.exponent, 1);
    Ok([significand, r.select(x.is_zero, 0, exponent)])
}

/// What is left of `a` by a whole multiple of `b`, and the low seven bits of that multiple, as an `i32` with its sign.
///
/// The multiple is the nearest if `to_nearest`, and else the next toward zero. It is found by long division, one bit for
/// each power of two between the operands.
pub(in crate::legalize) fn remainder(
    r: &mut Rewriter,
    format: Format,
    [a, b]: [Value; 2],
    to_nearest: bool,
) -> Result<[Value; 2], Error> {
    /// The bits above a significand that leave room to double it.
    const ROOM: u32 = 2;
    let (x, y) = (Unpacked::of(r, format, a)?, Unpacked::of(r, format, b)?);
    let (top, bottom) = (x.finite.normalized(r), y.finite.normalized(r));
    let (dividend, divisor) = (r.ushr(top.significand, ROOM), r.ushr(bottom.significand, ROOM));
    let steps = r.isub(top.exponent, bottom.exponent);
    // A dividend with the next lower exponent may still be more than half of the divisor.
    let (is_less, halved) = (r.slt(steps, 0), r.ushr(dividend, 1));
    let dividend = r.select(is_less, halved, dividend);
    let [mut rest, mut quotient] = long_division(r, dividend, divisor, steps);

    let mut is_negative = top.is_negative;
    if to_nearest {
        // An odd quotient breaks a tie, as if the remainder were a little greater.
        let (twice, parity, ty) = (r.iadd(rest, rest), r.iand(quotient, 1), r.type_of(rest));
        let parity = r.zero_extend(parity, ty);
        let weighed = r.ior(twice, parity);
        let (rounds_up, shortfall, next) =
            (r.ugt(weighed, divisor), r.isub(divisor, rest), r.iadd(quotient, 1));
        (rest, quotient) = (r.select(rounds_up, shortfall, rest), r.select(rounds_up, next, quotient));
        is_negative = r.xor(is_negative, rounds_up);
    }
    let finite = Finite { is_negative, exponent: r.iadd(bottom.exponent, ROOM), significand: rest };
    let bits = finite.rounded(r, format)?;
    let (rest, is_tiny) = (r.float_with_bits(format, bits), r.slt(steps, -1));
    let (is_whole, is_nan) =
        (r.or(is_tiny, y.is_infinite), any(r, [x.is_nan, x.is_infinite, y.is_nan, y.is_zero]));
    let rest = r.select(is_whole, a, rest);

    let (low, signs_differ) = (r.iand(quotient, 0x7f), r.xor(top.is_negative, bottom.is_negative));
    let (negated, is_none) = (r.ineg(low), r.or(is_whole, is_nan));
    let quotient = r.select(signs_differ, negated, low);
    Ok([r.select(is_nan, f64::NAN, rest), r.select(is_none, 0, quotient)])
}

/// The remainder and the low bits of the quotient, of the dividend times 2 to the `steps`, or times 1 if that is negative.
/// The dividend is less than twice the divisor. Lanes that are done wait for the others.
fn long_division(r: &mut Rewriter, dividend: Value, divisor: Value, steps: Value) -> [Value; 2] {
    let reduce = |b: &mut Builder<'_>, rest: Value, quotient: Value| {
        let (fits, reduced, raised) = (b.uge(rest, divisor), b.isub(rest, divisor), b.iadd(quotient, 1));
        [b.select(fits, reduced, rest), b.select(fits, raised, quotient)]
    };
    let ty = r.shaped_like(Type::I32, steps);
    let zero = r.const_zero(ty);
    let found = r.loop_(&[dividend, zero, steps], |b, construct, state| {
        let [rest, quotient] = reduce(b, state[0], state[1]);
        let goes_on = b.sgt(state[2], 0);
        let any_goes_on = if b.types().is_vector(ty) { b.value(AluOp::Any, &[goes_on]) } else { goes_on };
        b.if_else(any_goes_on, |_| (), |b| b.break_(construct, &[rest, quotient]));
        let [rest, quotient] = [rest, quotient].map(|value| {
            let doubled = b.iadd(value, value);
            b.select(goes_on, doubled, value)
        });
        [rest, quotient, b.isub(state[2], 1)]
    });
    [found[0], found[1]]
}
