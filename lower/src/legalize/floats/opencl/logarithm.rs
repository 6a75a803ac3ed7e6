//! Logarithms, and the inverse hyperbolic functions.
//!
//! A number is `m` times a power of two, with `m` between the roots of 1/2 and of 2. With `s = (m - 1) / (m + 1)`, the
//! logarithm of `m` is `2 atanh(s)`, whose series gains five bits with each term.

use std::f64::consts::FRAC_1_SQRT_2;

use tepui_ir::{AluOp, OpenClFunction};

use super::exponential::is_tiny_or_nan;
use super::expr::Expr;
use super::pair::{LN_2, LOG2_E, LOG10_E, Pair, TWO_THIRDS};

/// The logarithm of the power of two in the positive number `high + low`, and `s`.
fn reduce<'e>(high: Expr<'e>, low: Option<Expr<'e>>) -> (Pair<'e>, Pair<'e>) {
    let [significand, exponent] = high.split();
    let is_small = significand.lt(FRAC_1_SQRT_2);
    let m = significand.unless(is_small, significand + significand);
    let exponent = exponent.unless(is_small, exponent - 1);
    let (mut below, mut above) = (Pair::of(m - 1.0), Pair::sum(m, 1.0));
    if let Some(low) = low {
        let low = low.scaled(-exponent);
        (below, above.low) = (Pair::sum(below.high, low), above.low + low);
    }
    (Pair::constant(LN_2, 1.0, high) * exponent.to_float(high), below / above)
}

/// The natural logarithm of the positive number `high + low`, with about four bits to spare.
fn ln<'e>(high: Expr<'e>, low: Option<Expr<'e>>) -> Pair<'e> {
    let (whole, s) = reduce(high, low);
    let square = s.high * s.high;
    let tail = s.high * square * square.series(high.by_format(4, 10), |power| 2.0 / (2 * power + 3) as f64);
    whole + Pair::ordered_sum(s.high * 2.0, s.low * 2.0 + tail)
}

/// The same with about ten bits to spare, for a power, which magnifies its error by as much as the greatest exponent.
pub(super) fn precise_ln(x: Expr<'_>) -> Pair<'_> {
    let (whole, s) = reduce(x, None);
    let square = s * s;
    let tail = square.high * square.high.series(x.by_format(4, 11), |power| 2.0 / (2 * power + 5) as f64);
    whole + (s.scaled(2.0) + s * square * (Pair::constant(TWO_THIRDS, 1.0, x) + tail))
}

/// `log`, `log2`, `log10` or `log1p`.
pub(super) fn logarithm(function: OpenClFunction, x: Expr<'_>) -> Expr<'_> {
    let to_base = |factor| (ln(x, None) * Pair::constant(factor, 1.0, x)).rounded();
    let (of, number) = match function {
        OpenClFunction::Log => (x, ln(x, None).high),
        OpenClFunction::Log2 => (x, to_base(LOG2_E)),
        OpenClFunction::Log10 => (x, to_base(LOG10_E)),
        _ => {
            let sum = Pair::sum(x, 1.0);
            (sum.high, ln(sum.high, Some(sum.low)).high.unless(sum.high.eq(1.0), x))
        }
    };
    number.unless(!of.is_finite(), of).unless(of.lt(0.0), f64::NAN).unless(of.eq(0.0), f64::NEG_INFINITY)
}

/// `asinh`, `acosh` or `atanh`, each as the logarithm of a pair.
pub(super) fn inverse_hyperbolic(function: OpenClFunction, x: Expr<'_>) -> Expr<'_> {
    let size = x.abs();
    if function == OpenClFunction::Atanh {
        let ratio = Pair::sum(size, 1.0) / Pair::sum(-size, 1.0);
        let half = (ln(ratio.high, Some(ratio.low)).high * 0.5).unless(size.eq(1.0), f64::INFINITY);
        return half.times_sign_of(x).unless(size.gt(1.0), f64::NAN).unless(is_tiny_or_nan(x), x);
    }
    let is_sine = function == OpenClFunction::Asinh;
    let sum = (Pair::product(size, size) + if is_sine { 1.0 } else { -1.0 }).sqrt() + size;
    // For a large number, whose square may overflow, that sum is twice the number.
    let is_large = size.gt(2f64.powi(x.precision() / 2 + 1));
    let sum = sum.unless(is_large, Pair::of(size));
    let logarithm = ln(sum.high, Some(sum.low));
    let number = logarithm.high + logarithm.low.unless(is_large, logarithm.low + LN_2.0);
    let number = number.unless(!x.is_finite(), size);
    match is_sine {
        true => number.times_sign_of(x).unless(is_tiny_or_nan(x), x),
        false => number.unless(x.binary(AluOp::FULt, 1.0), f64::NAN),
    }
}
