//! The error function and the gamma function.

use std::f64::consts::{FRAC_2_SQRT_PI, PI};

use tepui_ir::{AluOp, OpenClFunction};

use super::circular::of_half_turns;
use super::exponential::{exp, exponential};
use super::expr::{Expr, alternating, factorial};
use super::logarithm::precise_ln;
use super::pair::{LN_2PI, LN_PI, Pair, reciprocal};

/// The coefficients of Stirling's series, `B(2n) / (2n (2n - 1))`.
const STIRLING: [f64; 9] = [
    1.0 / 12.0,
    -1.0 / 360.0,
    1.0 / 1260.0,
    -1.0 / 1680.0,
    1.0 / 1188.0,
    -691.0 / 360360.0,
    1.0 / 156.0,
    -3617.0 / 122400.0,
    43867.0 / 244188.0,
];

/// Stirling's series is precise enough from here up.
const STIRLING_START: u32 = 8;

/// `erf` or `erfc`. Near 0 the first is a Taylor series, and elsewhere the second is computed.
pub(super) fn error_function(function: OpenClFunction, x: Expr<'_>) -> Expr<'_> {
    let coefficient = |n| FRAC_2_SQRT_PI * alternating(n) / (factorial(n) * (2 * n + 1) as f64);
    let near = x * (x * x).series(x.by_format(6, 12), coefficient);
    // Past 28, the tail is less than any double.
    let (tail, one) = (tail(x.within(28.0).abs()), x.constant(1.0));
    let is_near = x.abs().binary(AluOp::FULt, 0.5);
    match function {
        OpenClFunction::Erf => (one - tail).times_sign_of(x).unless(is_near, near),
        _ => tail.unless(x.lt(0.0), x.constant(2.0) - tail).unless(is_near, one - near),
    }
}

/// `erfc` of a half or more, by Chiarella and Reichel's trapezoid sum with step `h`, whose error is about `exp(-(pi / h)^2)`.
fn tail(x: Expr<'_>) -> Expr<'_> {
    let (h, square) = (x.by_format(22, 15) as f64 / 32.0, Pair::product(x, x));
    let term = |n: usize| {
        let node = (n as f64 * h).powi(2);
        reciprocal(square.high + node) * ((-node).exp() * if n == 0 { 0.5 } else { 1.0 })
    };
    let last = x.by_format(6, 13);
    let sum = (0..last).rev().fold(term(last), |sum, n| sum + term(n));
    let main = exp(-square) * (x * sum * (2.0 * h / PI));
    // The integrand's pole counts while it is within the sum's strip.
    let decay = exponential(OpenClFunction::Exp, x * (-2.0 * PI / h));
    main.unless(x.lt(PI / h), main + decay * reciprocal(decay - 1.0) * 2.0)
}

/// `tgamma`, `lgamma`, or the sign that `lgamma_r` gives.
pub(super) fn gamma(function: OpenClFunction, x: Expr<'_>) -> Expr<'_> {
    let whole = x.unary(AluOp::Floor);
    let (is_pole, half) = (x.eq(whole) & !x.gt(0.0), whole * 0.5);
    let is_negative = x.lt(0.0) & half.unary(AluOp::Floor).ne(half);
    if function == OpenClFunction::LgammaR {
        return x.integer(1).unless(is_negative, -1).unless(is_pole, 0);
    }
    // Gamma(x) is x! / x, and for a negative x its magnitude is pi / (|x|! |sinpi(x)|).
    let factorial = ln_factorial(x.abs());
    // Near 0 the sine is pi x, which may be a denormal with few bits. So x stands for it, and pi cancels.
    let is_reflected = x.lt(-(0.5f64.powi(x.precision() + 2)));
    let divisor = x.unless(is_reflected, of_half_turns(OpenClFunction::Sinpi, x)).abs();
    let logarithm =
        factorial.unless(is_reflected, Pair::constant(LN_PI, 1.0, x) - factorial) - precise_ln(divisor);
    let overflows = is_pole | !logarithm.high.is_finite() | !x.is_finite();
    let number = if function == OpenClFunction::Lgamma {
        logarithm.high.unless(x.eq(1.0) | x.eq(2.0), 0.0).unless(overflows, f64::INFINITY)
    } else {
        let size = exp(logarithm).unless(overflows, f64::INFINITY);
        size.unless(is_negative | x.eq(0.0) & x.has_sign(), -size).unless(is_pole & x.lt(0.0), f64::NAN)
    };
    number.unless(x.is_nan(), x)
}

/// The logarithm of `Gamma(z + 1)`, for `z` of 0 or more.
fn ln_factorial(z: Expr<'_>) -> Pair<'_> {
    // A small number moves up, and the factors that this adds are divided out.
    let is_small = z.lt(f64::from(STIRLING_START));
    let factor = |offset: u32| Pair::sum(z, f64::from(offset));
    let added = (2..=STIRLING_START).fold(factor(1), |product, offset| product * factor(offset));
    let w = Pair::of(z).unless(is_small, factor(STIRLING_START));
    // For a number too large to invert, the terms that hold its inverse count for nothing.
    let inverse = reciprocal(w.high.within(2f64.powi(z.precision())));
    let series = inverse * (inverse * inverse).series(z.by_format(3, STIRLING.len()), |n| STIRLING[n]);
    let ln_w = precise_ln(w.high) + w.low * inverse;
    let large = w * (ln_w + -1.0) + (ln_w.scaled(0.5) + Pair::constant(LN_2PI, 0.5, z) + series);
    large.unless(is_small, large - (precise_ln(added.high) + added.low * reciprocal(added.high)))
}
