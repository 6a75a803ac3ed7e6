//! Sines, cosines and tangents: the series within an eighth of a turn, swapped and negated for each quarter turn.

use tepui_ir::{AluOp, OpenClFunction, Type};

use super::expr::{Expr, alternating, factorial};
use super::pair::{PI, Pair};
use super::reduction::reduce;

/// `sin`, `cos` or `tan`.
pub(super) fn of_radians(function: OpenClFunction, x: Expr<'_>) -> Expr<'_> {
    let (quarters, rest) = reduce(x.abs());
    let number = match function {
        OpenClFunction::Sin => sine(quarters, rest).times_sign_of(x),
        OpenClFunction::Cos => sine(quarters + 1, rest),
        _ => tangent(quarters, rest).times_sign_of(x),
    };
    number.unless(!x.is_finite(), f64::NAN)
}

/// `sinpi`, `cospi` or `tanpi`.
pub(super) fn of_half_turns(function: OpenClFunction, x: Expr<'_>) -> Expr<'_> {
    // Every float past the limit is an even number, as the limit is.
    let size = x.within(2f64.powi(x.precision())).abs();
    let within_turn = size - (size * 0.5).unary(AluOp::Floor) * 2.0;
    let whole = (within_turn * 2.0).unary(AluOp::RoundEven);
    let (quarters, left) = (whole.convert(AluOp::FToS, Type::I32), within_turn - whole * 0.5);
    let rest = Pair::constant(PI, 1.0, x) * left;
    let number = match function {
        // Adding 0 makes a zero positive.
        OpenClFunction::Sinpi => (sine(quarters, rest) + 0.0).times_sign_of(x),
        OpenClFunction::Cospi => sine(quarters + 1, rest) + 0.0,
        _ => {
            let extreme = x.constant(f64::INFINITY).unless((quarters & 1).eq(0), 0.0);
            let extreme = extreme.unless((quarters & 2).ne(0), -extreme);
            tangent(quarters, rest).unless(left.eq(0.0), extreme).times_sign_of(x)
        }
    };
    number.unless(!x.is_finite(), f64::NAN)
}

/// The sine and the cosine of an angle of up to an eighth of a turn.
fn series(angle: Pair<'_>) -> [Pair<'_>; 2] {
    let (x, terms) = (angle.high, angle.high.by_format(4, 8));
    let square = x * x;
    let odd = square.series(terms, |power| -alternating(power) / factorial(2 * power + 3));
    let even = square.series(terms + 1, |power| -alternating(power) / factorial(2 * power + 2));
    let sine = Pair::ordered_sum(x, x * square * odd + angle.low);
    [sine, Pair::ordered_sum(x.constant(1.0), square * even - x * angle.low)]
}

fn sine<'e>(quarters: Expr<'e>, rest: Pair<'e>) -> Expr<'e> {
    let [sine, cosine] = series(rest);
    let picked = sine.high.unless((quarters & 1).ne(0), cosine.high);
    picked.unless((quarters & 2).ne(0), -picked)
}

fn tangent<'e>(quarters: Expr<'e>, rest: Pair<'e>) -> Expr<'e> {
    let ([sine, cosine], is_odd) = (series(rest), (quarters & 1).ne(0));
    (sine.unless(is_odd, -cosine) / cosine.unless(is_odd, sine)).high
}
