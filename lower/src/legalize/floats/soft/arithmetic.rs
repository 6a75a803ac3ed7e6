//! The correctly rounded operations on doubles: sums, products, `fma`, quotients and square roots.

use smallvec::SmallVec;
use tepui_ir::{AluOp, Builder, Error, Rounding, Value};

use super::DOUBLE;
use super::unpacked::{Finite, Unpacked, with_sticky};
use crate::legalize::floats::format::Format;
use crate::legalize::rewrite::{Operation, Rewriter};

/// How many bits of a quotient or a root are found: a double's 53, one to round by, and one since the first may be 0.
const DIGITS: u32 = 55;
/// The place of their first bit, which is worth 1. It leaves room above for a remainder, and below for a sticky bit.
const UNIT: u32 = 58;

/// The bits of the result.
pub(super) fn expand(r: &mut Rewriter, alu: &Operation) -> Result<Value, Error> {
    let unpacked = alu.operands.iter().map(|&operand| Unpacked::of(r, DOUBLE, operand));
    let mut x = unpacked.collect::<Result<SmallVec<[Unpacked; 3]>, _>>()?;
    if alu.op == AluOp::FSub {
        x[1].finite.is_negative = r.not(x[1].finite.is_negative);
    }
    let result = match alu.op {
        AluOp::FMul => {
            let (mut product, low) = multiply(r, x[0], x[1]);
            product.finite.significand = with_sticky(r, product.finite.significand, low);
            product
        }
        AluOp::Fma => fused(r, DOUBLE, [x[0], x[1], x[2]])?,
        AluOp::FDiv => divide(r, x[0], x[1]),
        AluOp::Sqrt => square_root(r, x[0]),
        _ => add(r, x[0], x[1])?,
    };
    result.rounded(r, DOUBLE)
}

/// `a * b + c`, from the whole product.
pub(super) fn fused(
    r: &mut Rewriter,
    format: Format,
    [a, b, mut c]: [Unpacked; 3],
) -> Result<Unpacked, Error> {
    let (mut product, low) = multiply(r, a, b);
    let high = product.finite.resized(r, 2 * format.bits).significand;
    let ty = r.type_of(high);
    let low = r.uconvert(low, ty);
    product.finite.significand = r.ior(high, low);
    // The product of a zero must not decide how far the other term is shifted.
    product.finite.exponent = r.select(product.is_zero, -format.bias(), product.finite.exponent);
    c.finite = c.finite.resized(r, 2 * format.bits);
    add(r, product, c)
}

/// The sum of two terms whose significands have one width, and some low bits to spare.
///
/// Bits are lost only from a term that is shifted past those. The other term is then so much greater, or the result so near
/// the denormals, that the sticky bit stays below the place of rounding.
fn add(r: &mut Rewriter, a: Unpacked, b: Unpacked) -> Result<Unpacked, Error> {
    let (x, y) = (a.finite, b.finite);
    // One more, to make room for a carry.
    let exponent = r.smax(x.exponent, y.exponent);
    let exponent = r.iadd(exponent, 1);
    let [first, second] = [x, y].map(|term| term.aligned_to(r, exponent).significand);
    let (signs_differ, is_second_greater) = (r.xor(x.is_negative, y.is_negative), r.ult(first, second));
    let (greater, lesser) =
        (r.select(is_second_greater, second, first), r.select(is_second_greater, first, second));
    let (sum, difference) = (r.iadd(greater, lesser), r.isub(greater, lesser));
    let significand = r.select(signs_differ, difference, sum);

    let sign_of_zero = match r.rounding()? {
        Rounding::Down => r.or(x.is_negative, y.is_negative),
        _ => r.and(x.is_negative, y.is_negative),
    };
    let (is_zero, is_negative) =
        (r.ieq(significand, 0), r.select(is_second_greater, y.is_negative, x.is_negative));
    let is_negative = r.select(is_zero, sign_of_zero, is_negative);
    let is_negative = r.select(a.is_infinite, x.is_negative, is_negative);
    let is_negative = r.select(b.is_infinite, y.is_negative, is_negative);

    let both_are_infinite = r.and(a.is_infinite, b.is_infinite);
    let is_invalid = r.and(both_are_infinite, signs_differ);
    Ok(Unpacked {
        finite: Finite { is_negative, exponent, significand },
        is_zero,
        is_infinite: r.or(a.is_infinite, b.is_infinite),
        is_nan: any(r, [a.is_nan, b.is_nan, is_invalid]),
    })
}

/// The product's high half, and its low one.
fn multiply(r: &mut Rewriter, a: Unpacked, b: Unpacked) -> (Unpacked, Value) {
    let [x, y] = [a, b].map(|factor| factor.finite.normalized(r));
    let (low, high) = r.umul_extended(x.significand, y.significand);
    let exponent = r.iadd(x.exponent, y.exponent);
    let finite = Finite {
        is_negative: r.xor(x.is_negative, y.is_negative),
        exponent: r.iadd(exponent, 1),
        significand: high,
    };
    let (is_zero, is_infinite) = (r.or(a.is_zero, b.is_zero), r.or(a.is_infinite, b.is_infinite));
    let is_invalid = r.and(is_zero, is_infinite);
    (Unpacked { finite, is_zero, is_infinite, is_nan: any(r, [a.is_nan, b.is_nan, is_invalid]) }, low)
}

fn divide(r: &mut Rewriter, a: Unpacked, b: Unpacked) -> Unpacked {
    let [x, y] = [a, b].map(|operand| operand.finite.normalized(r));
    let [dividend, divisor] = [x, y].map(|operand| r.ushr(operand.significand, 2));
    let quotient = digit_by_digit(r, dividend, |_, _, _| divisor);
    let exponent = r.isub(x.exponent, y.exponent);
    let finite = Finite {
        is_negative: r.xor(x.is_negative, y.is_negative),
        exponent: r.iadd(exponent, 63 - UNIT),
        significand: r.select(b.is_infinite, 0, quotient),
    };
    let (both_are_zero, both_are_infinite) =
        (r.and(a.is_zero, b.is_zero), r.and(a.is_infinite, b.is_infinite));
    Unpacked {
        finite,
        is_zero: r.or(a.is_zero, b.is_infinite),
        is_infinite: r.or(a.is_infinite, b.is_zero),
        is_nan: any(r, [a.is_nan, b.is_nan, both_are_zero, both_are_infinite]),
    }
}

fn square_root(r: &mut Rewriter, a: Unpacked) -> Unpacked {
    // With an even exponent, the square lies in [1, 4).
    let x = a.finite.normalized(r);
    let (parity, halved) = (r.iand(x.exponent, 1), r.sshr(x.exponent, 1));
    let count = r.isub(63 - UNIT, parity);
    let square = r.ushr(x.significand, count);
    // Setting `digit` in the root adds `(2 * root + digit) * digit` to its square.
    let root = digit_by_digit(r, square, |b, root, digit| {
        let twice = b.iadd(root, root);
        b.iadd(twice, digit)
    });
    let finite = Finite { exponent: r.iadd(halved, 63 - UNIT), significand: root, ..x };
    let is_nonzero = r.not(a.is_zero);
    let is_invalid = r.and(x.is_negative, is_nonzero);
    Unpacked { finite, is_nan: r.or(a.is_nan, is_invalid), ..a }
}

/// The restoring recurrence, which finds a result from the bit at [`UNIT`] down.
///
/// `cost` is given the result so far and the next digit's bit, and says what that digit takes from the remainder.
fn digit_by_digit(
    r: &mut Rewriter,
    start: Value,
    cost: impl FnOnce(&mut Builder, Value, Value) -> Value,
) -> Value {
    let ty = r.type_of(start);
    let initial = [r.const_zero(ty), start, r.const_bits(ty, 1 << UNIT), r.const_u32(DIGITS)];
    let found = r.loop_(&initial, |b, construct, state| {
        let (result, remainder, digit, left) = (state[0], state[1], state[2], state[3]);
        let is_done = b.ieq(left, 0);
        b.if_(is_done, |b| b.break_(construct, &[result, remainder]));
        let cost = cost(b, result, digit);
        let (fits, reduced, raised) = (b.uge(remainder, cost), b.isub(remainder, cost), b.ior(result, digit));
        let remainder = b.select(fits, reduced, remainder);
        [b.select(fits, raised, result), b.iadd(remainder, remainder), b.ushr(digit, 1), b.isub(left, 1)]
    });
    with_sticky(r, found[0], found[1])
}

pub(super) fn any<const N: usize>(r: &mut Rewriter, conditions: [Value; N]) -> Value {
    conditions[1..].iter().fold(conditions[0], |any, &condition| r.or(any, condition))
}
