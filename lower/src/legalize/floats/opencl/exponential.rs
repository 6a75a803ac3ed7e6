//! Exponentials, hyperbolic functions and powers. Each takes whole powers of two out of `e` to the `x`, and sums the series
//! for the rest.

use std::f64::consts::LOG2_E;

use tepui_ir::{AluOp, OpenClFunction, Type};

use super::expr::{Expr, factorial};
use super::logarithm::precise_ln;
use super::pair::{LN_2, LN_10, Pair};

/// `(1 + excess)` times 2 to the `exponent`.
#[derive(Clone, Copy)]
struct Power<'e> {
    exponent: Expr<'e>,
    /// It lies between -0.3 and 0.42.
    excess: Expr<'e>,
}

/// The power of two past which every result has overflowed or vanished.
fn greatest_exponent(x: Expr<'_>) -> f64 {
    (x.format().bias() + x.precision() + 2).into()
}

impl<'e> Power<'e> {
    /// 2 to a whole float, times `e` to a number of magnitude up to half of `ln 2`.
    fn new(whole: Expr<'e>, rest: Expr<'e>) -> Self {
        let tail = rest.series(rest.by_format(6, 12), |power| factorial(power + 2).recip());
        Self { exponent: whole.convert(AluOp::FToS, Type::I32), excess: rest + rest * rest * tail }
    }

    /// `e` to the power `high + low`. For NaN it is some number.
    fn of(high: Expr<'e>, low: Option<Expr<'e>>) -> Self {
        let held = high.within(greatest_exponent(high) * LN_2.0);
        let whole = (held * LOG2_E).unary(AluOp::RoundEven);
        // The leading part of `ln 2` is so short that its product with `whole` is exact.
        let unit = 2f64.powi(high.precision() * 2 / 3 - 1);
        let leading = (LN_2.0 * unit).floor() / unit;
        let mut small = whole * (leading - LN_2.0 - LN_2.1);
        if let Some(low) = low {
            small = small + low.unless(held.ne(high), 0.0);
        }
        Self::new(whole, held - whole * leading + small)
    }

    fn value(self) -> Expr<'e> {
        self.scale(self.excess + 1.0)
    }

    /// A number near 1, times 2 to the exponent. Either half of that gives a normal factor.
    fn scale(self, number: Expr<'e>) -> Expr<'e> {
        let half = self.exponent >> 1;
        number * number.power_of_two(half) * number.power_of_two(self.exponent - half)
    }
}

pub(super) fn exp(x: Pair<'_>) -> Expr<'_> {
    Power::of(x.high, Some(x.low)).value()
}

/// `exp`, `exp2`, `exp10` or `expm1`.
pub(super) fn exponential(function: OpenClFunction, x: Expr<'_>) -> Expr<'_> {
    let number = match function {
        OpenClFunction::Exp => Power::of(x, None).value(),
        OpenClFunction::Exp2 => {
            let held = x.within(greatest_exponent(x));
            let whole = held.unary(AluOp::RoundEven);
            Power::new(whole, (held - whole) * LN_2.0).value()
        }
        OpenClFunction::Exp10 => exp(Pair::constant(LN_10, 1.0, x) * x),
        _ => {
            let power = Power::of(x, None);
            let unit = power.scale(x.constant(1.0));
            let near = unit * power.excess + (unit - 1.0);
            near.unless(power.exponent.gt(x.precision() + 2), power.value()).unless(x.eq(0.0), x)
        }
    };
    number.unless(x.is_nan(), x)
}

/// `sinh`, `cosh` or `tanh`, from `e` to the `|x|` and its reciprocal, both divided by the power of two in the first.
pub(super) fn hyperbolic(function: OpenClFunction, x: Expr<'_>) -> Expr<'_> {
    let (power, one) = (Power::of(x.abs(), None), x.constant(1.0));
    let rising = Pair::ordered_sum(one, power.excess);
    let shrink = x.power_of_two(power.exponent.binary(AluOp::SMin, x.precision()) * -2);
    let falling = (Pair::of(one) / rising).scaled(shrink);
    let size = match function {
        OpenClFunction::Cosh => return power.scale((rising + falling).high * 0.5).unless(x.is_nan(), x),
        OpenClFunction::Sinh => power.scale((rising - falling).high * 0.5),
        _ => ((rising - falling) / (rising + falling)).high,
    };
    size.times_sign_of(x).unless(is_tiny_or_nan(x), x)
}

/// Whether `x` is NaN, or so small that `x + x^3` rounds to `x`.
pub(super) fn is_tiny_or_nan(x: Expr<'_>) -> Expr<'_> {
    x.abs().binary(AluOp::FULt, 0.5f64.powi(x.precision() / 2 + 1))
}

/// `|x|` to a power that is not 0. `raise` multiplies a logarithm by that power.
fn magnitude<'e>(x: Expr<'e>, is_inverse: Expr<'e>, raise: impl FnOnce(Pair<'e>) -> Pair<'e>) -> Expr<'e> {
    let (size, is_zero) = (x.abs(), x.eq(0.0));
    let extreme = x.constant(f64::INFINITY).unless(is_zero ^ is_inverse, 0.0);
    exp(raise(precise_ln(size))).unless(is_zero | size.eq(f64::INFINITY), extreme)
}

fn real_power<'e>(x: Expr<'e>, y: Expr<'e>) -> Expr<'e> {
    // Past this, even the neighbours of 1 overflow or vanish.
    let held = y.within(2f64.powi(y.precision() + 12));
    magnitude(x, y.lt(0.0), |logarithm| logarithm * held)
}

pub(super) fn pow<'e>(x: Expr<'e>, y: Expr<'e>) -> Expr<'e> {
    let is_whole = |number: Expr<'e>| number.unary(AluOp::Trunc).eq(number);
    let (size, is_integer) = (real_power(x, y), is_whole(y));
    let signed = size.unless(is_integer & !is_whole(y * 0.5), size.times_sign_of(x));
    let is_nan = x.lt(0.0) & x.is_finite() & !is_integer | x.is_nan() | y.is_nan();
    signed.unless(is_nan, f64::NAN).unless(x.eq(1.0) | y.eq(0.0), 1.0)
}

/// `exp(y * log(x))`, which is NaN wherever that product is.
pub(super) fn powr<'e>(x: Expr<'e>, y: Expr<'e>) -> Expr<'e> {
    let is_indeterminate = (x.eq(0.0) | !x.is_finite()) & y.eq(0.0) | x.eq(1.0) & !y.is_finite();
    real_power(x, y).unless(is_indeterminate | x.binary(AluOp::FULt, 0.0) | y.is_nan(), f64::NAN)
}

/// `pown`, or `rootn` if `is_root`.
pub(super) fn integer_power<'e>(x: Expr<'e>, n: Expr<'e>, is_root: bool) -> Expr<'e> {
    let n = n.convert(AluOp::Bitcast, Type::I32);
    // A float holds either part exactly.
    let power = Pair::sum((n & !0xff).to_float(x), (n & 0xff).to_float(x));
    let size = magnitude(x, n.lt(0), |logarithm| if is_root { logarithm / power } else { logarithm * power });
    let is_even = (n & 1).eq(0);
    let signed = size.times_sign_of(x).unless(is_even, size).unless(x.is_nan(), x);
    if is_root { signed.unless(n.eq(0) | is_even & x.lt(0.0), f64::NAN) } else { signed.unless(n.eq(0), 1.0) }
}
