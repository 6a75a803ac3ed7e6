//! The inverse circular functions, each as the angle of a point.
//!
//! The point is mirrored into the first eighth of a turn. A slope above that of a sixteenth is measured from the diagonal
//! instead, which leaves a range in which the series of the arc tangent gains more than two bits with each term.

use std::f64::consts::SQRT_2;

use tepui_ir::OpenClFunction;

use super::expr::{Expr, alternating};
use super::pair::{FRAC_1_PI, PI, Pair};

/// `asin`, `acos`, `atan` or `atan2`, in radians or in half turns. A function of one operand has it as both.
pub(super) fn inverse<'e>(function: OpenClFunction, a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    use OpenClFunction::*;
    let other_side = || (-Pair::product(a, a) + 1.0).sqrt().high.unless(a.abs().gt(1.0), f64::NAN);
    let (y, x) = match function {
        Asin | Asinpi => (a, other_side()),
        Acos | Acospi => (other_side(), a),
        Atan | Atanpi => (a, a.constant(1.0)),
        _ => (a, b),
    };
    let mut angle = angle(y.abs(), x);
    if matches!(function, Asinpi | Acospi | Atanpi | Atan2pi) {
        angle = angle * Pair::constant(FRAC_1_PI, 1.0, a);
    }
    angle.rounded().times_sign_of(y).unless(x.is_nan() | y.is_nan(), f64::NAN)
}

/// The angle of a point that is not below the axis.
fn angle<'e>(height: Expr<'e>, x: Expr<'e>) -> Pair<'e> {
    let (width, half_turns) = (x.abs(), |count| Pair::constant(PI, count, x));
    let is_steep = height.gt(width);
    let slope = slope(height.unless(is_steep, width), width.unless(is_steep, height));
    let is_far = slope.high.gt(SQRT_2 - 1.0);
    let t = slope.unless(is_far, (slope + -1.0) / (slope + 1.0));
    let square = t.high * t.high;
    let tail = square.series(x.by_format(9, 20), |power| -alternating(power) / (2 * power + 3) as f64);
    let angle = Pair::ordered_sum(t.high, t.high * square * tail + t.low);
    let angle = angle.unless(is_far, half_turns(0.25) + angle);
    let angle = angle.unless(is_steep, half_turns(0.5) - angle);
    angle.unless(x.has_sign(), half_turns(1.0) - angle)
}

/// `short / long`. The significands are divided, since the device need not divide by a very large or very small number.
fn slope<'e>(short: Expr<'e>, long: Expr<'e>) -> Pair<'e> {
    let [[top, top_exponent], [bottom, bottom_exponent]] = [short, long].map(Expr::split);
    let (quotient, exponent) = (Pair::of(top) / Pair::of(bottom), top_exponent - bottom_exponent);
    let slope = Pair { high: quotient.high.scaled(exponent), low: quotient.low.scaled(exponent) };
    let limit = long.constant(0.0).unless(short.eq(f64::INFINITY), 1.0);
    slope.unless(long.eq(0.0) | long.eq(f64::INFINITY), Pair::of(limit))
}
