//! The functions whose results are exact or correctly rounded.
//!
//! Those that take a float apart do so in integers, so they keep denormals even on a device whose arithmetic does not.

use tepui_ir::{AluOp, Error, OpenClFunction};

use super::expr::Expr;
use crate::legalize::floats::soft::exact as soft;

/// The function's result, or `None` if it is not one of these.
pub(super) fn value<'e>(function: OpenClFunction, operands: &[Expr<'e>]) -> Result<Option<Expr<'e>>, Error> {
    use OpenClFunction::*;
    let (x, y) = (operands[0], operands[operands.len() - 1]);
    let format = x.format();
    Ok(Some(match function {
        Round => {
            let whole = x.abs().unary(AluOp::Trunc);
            (whole + 1.0).unless((x.abs() - whole).lt(0.5), whole).times_sign_of(x)
        }
        Fract => {
            let below_one = 1.0 - 0.5f64.powi(x.precision());
            let fraction = (x - x.unary(AluOp::Floor)).binary(AluOp::NMin, below_one);
            fraction.unless(!x.is_finite() | x.eq(0.0), signed_zero(x)).unless(x.is_nan(), x)
        }
        Sign => x.constant(1.0).times_sign_of(x).unless(x.eq(0.0), x).unless(x.is_nan(), 0.0),
        Copysign => (x.to_bits() & (format.sign() - 1) | y.to_bits() & format.sign()).as_float(),
        Maxmag => x.binary(AluOp::NMax, y).unless(x.abs().gt(y.abs()), x).unless(y.abs().gt(x.abs()), y),
        Minmag => x.binary(AluOp::NMin, y).unless(x.abs().lt(y.abs()), x).unless(y.abs().lt(x.abs()), y),
        Fdim => (x - y).unless(x.binary(AluOp::FLe, y), 0.0),
        Nan => (x & (format.sign() - 1) | format.nan()).as_float(),
        Nextafter => next_after(x, y),
        Fma => x.other(x.build(|r| soft::fma(r, format, [x.value, operands[1].value, y.value]))?),
        Ldexp => x.other(x.build(|r| soft::ldexp(r, format, x.value, y.value))?),
        Fmod | Remainder | Remquo => {
            let both = x.build(|r| soft::remainder(r, format, [x.value, y.value], function != Fmod))?;
            x.other(both[usize::from(function == Remquo)])
        }
        Frexp | FrexpExponent | Ilogb | Logb => {
            let [significand, exponent] = x.build(|r| soft::frexp(r, format, x.value))?.map(|it| x.other(it));
            match function {
                Frexp => significand,
                FrexpExponent => exponent.unless(!x.is_finite(), 0),
                Ilogb => {
                    (exponent - 1).unless(significand.eq(0.0), i32::MIN).unless(!x.is_finite(), i32::MAX)
                }
                _ => {
                    let finite = (exponent - 1).to_float(x).unless(significand.eq(0.0), f64::NEG_INFINITY);
                    finite.unless(!x.is_finite(), x.abs())
                }
            }
        }
        _ => return Ok(None),
    }))
}

/// The fraction and the whole part, both with the sign of `x`.
pub(super) fn modf(x: Expr<'_>) -> [Expr<'_>; 2] {
    let whole = x.unary(AluOp::Trunc);
    [(x - whole).unless(x.eq(whole), signed_zero(x)), whole]
}

fn signed_zero(x: Expr<'_>) -> Expr<'_> {
    (x.to_bits() & x.format().sign()).as_float()
}

/// Floats of one sign are in the order of their bits, so the neighbour's bits differ by 1.
fn next_after<'e>(x: Expr<'e>, toward: Expr<'e>) -> Expr<'e> {
    let (from, to, sign) = (x.to_bits(), toward.to_bits(), x.format().sign());
    let (size, goal) = (from & (sign - 1), to & (sign - 1));
    let shrinks = goal.lt(size) | (from ^ to).binary(AluOp::SLt, 0);
    let next = (from + 1).unless(shrinks, from - 1).unless(size.eq(0), to & sign | 1);
    let next = next.unless(from.eq(to) | (size | goal).eq(0), to);
    next.unless(x.is_nan() | toward.is_nan(), x.format().nan()).as_float()
}
