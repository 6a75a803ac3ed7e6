//! Software floating point: `f64` computed wholly in integers.
//!
//! ```text
//! %p: f64 = fmul %a, %b  =>  the sign, exponent and significand of (bitcast %a) and of (bitcast %b)
//!                            %low, %high = umul_extended %a.significand, %b.significand
//!                            %p: f64 = bitcast (the product, rounded and packed)
//! ```
//!
//! An operation [unpacks](unpacked) its operands, computes an exact result, and rounds that once, in the instruction's mode.
//! It then selects the results for infinities and NaN. Only division and the square root loop, and nothing branches. The
//! integers are as wide as is convenient, and are legalized in turn. An op with no rule here is expanded into some that have one.
//!
//! The type remains, but its values are only moved and bitcast.

mod arithmetic;
mod comparisons;
pub(super) mod exact;
mod unpacked;

use tepui_ir::{AluOp, Error, Type, Value, Values};

use super::format::Format;
use super::rounding;
use crate::legalize::features;
use crate::legalize::rewrite::{Operation, Rewriter};
use crate::legalize::widen::Extension;
use unpacked::{Finite, Unpacked};

const DOUBLE: Format = Format::DOUBLE;

/// Expands a lane-wise operation that takes or gives doubles.
pub(super) fn expand(r: &mut Rewriter, alu: &Operation) -> Result<Values, Error> {
    use AluOp::*;
    let (op, a, b, ty) = (alu.op, alu.operands[0], alu.operands[alu.operands.len() - 1], alu.results[0]);
    let bits = match op {
        FNeg | FAbs => {
            let bits = r.float_bits(a);
            let magnitude = r.magnitude_bits(DOUBLE, bits)?;
            let (inverted, sign) = (r.inot(bits), DOUBLE.sign());
            let opposite_sign = r.iand(inverted, sign);
            if op == FAbs { magnitude } else { r.ior(magnitude, opposite_sign) }
        }
        FAdd | FSub | FMul | Fma | FDiv | Sqrt => arithmetic::expand(r, alu)?,
        FMin | FMax | NMin | NMax => comparisons::extreme(r, matches!(op, FMax | NMax), a, b)?,
        UToF | SToF => from_integer(r, a, op == SToF)?,
        Ldexp => return exact::ldexp(r, DOUBLE, a, b).map(Values::from),
        Frexp => {
            let [significand, exponent] = exact::frexp(r, DOUBLE, a)?;
            return Ok([significand, r.resize(exponent, alu.results[1], Extension::Sign)].into());
        }
        FToU | FToS => return to_integer(r, a, ty, op == FToS).map(Values::from),
        FConvert => return convert(r, a, ty).map(Values::from),
        Round | RoundEven | Trunc | Floor | Ceil => return rounding::expand(r, alu),
        Reciprocal => return Ok(r.fdiv(1.0, a).into()),
        InverseSqrt => {
            let root = r.sqrt(a);
            return Ok(r.fdiv(1.0, root).into());
        }
        Exp2 | Log2 | Sin | Cos => {
            return Err(Error::unsupported("an exponential or trigonometric function of f64 in integers"));
        }
        _ if r.types().is_bool(ty) => return comparisons::test(r, op, a, b).map(Values::from),
        _ => return features::expand(r, alu),
    };
    Ok(r.float_with_bits(DOUBLE, bits).into())
}

/// Converts between two formats.
pub(super) fn convert(r: &mut Rewriter, a: Value, ty: Type) -> Result<Value, Error> {
    let Some(from) = Format::of_type(r, r.type_of(a)) else {
        // Every number of the other formats is an `f32`.
        let singles = r.shaped_like(Type::F32, a);
        let single = r.fconvert(a, singles);
        return Ok(r.fconvert(single, ty));
    };
    let refusal = || Error::unsupported(format!("converting f64 to {} in integers", r.types().display(ty)));
    let to = Format::of_type(r, ty).ok_or_else(refusal)?;
    let (bits, integers) = (converted_bits(r, from, a, to)?, r.types_mut().unsigned_like(ty, to.bits));
    let bits = r.resize(bits, integers, Extension::Any);
    Ok(r.float_with_bits(to, bits))
}

/// The bits of a float in another format, in at least a word.
pub(super) fn converted_bits(r: &mut Rewriter, from: Format, a: Value, to: Format) -> Result<Value, Error> {
    Unpacked::of(r, from, a)?.rounded(r, to)
}

fn from_integer(r: &mut Rewriter, a: Value, is_signed: bool) -> Result<Value, Error> {
    let (shape, bits) = (r.type_of(a), r.bits_of(a).max(64));
    let (ty, exponents) = (r.types_mut().unsigned_like(shape, bits), r.shaped_like(Type::I32, a));
    let (is_negative, magnitude) = if is_signed {
        (r.slt(a, 0), r.sabs(a))
    } else {
        let booleans = r.shaped_like(Type::BOOL, a);
        (r.const_zero(booleans), a)
    };
    let (exponent, significand) =
        (r.const_int(exponents, (bits - 1).into()), r.resize(magnitude, ty, Extension::Zero));
    Finite { is_negative, exponent, significand }.rounded(r, DOUBLE)
}

fn to_integer(r: &mut Rewriter, a: Value, ty: Type, is_signed: bool) -> Result<Value, Error> {
    let (x, bits) = (Unpacked::of(r, DOUBLE, a)?.finite, r.types().bits(ty).max(64));
    let count = r.isub(bits - 1, x.exponent);
    let (count, at_top) = (r.umin(count, bits - 1), x.resized(r, bits).significand);
    let (whole, is_fraction) = (r.ushr(at_top, count), r.slt(x.exponent, 0));
    let whole = r.resize(whole, ty, Extension::Any);
    let magnitude = r.select(is_fraction, 0, whole);
    let negated = r.ineg(magnitude);
    Ok(if is_signed { r.select(x.is_negative, negated, magnitude) } else { magnitude })
}
