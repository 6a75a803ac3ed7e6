//! `frexp` and `ldexp`, by way of a float's exponent field.
//!
//! ```text
//! %y: f32 = ldexp %x, %n  =>  %last = sclamp %n, -126, 127
//!                             ...
//!                             %y = fmul %partly_scaled, (bitcast (shl (iadd %last, 127), 23))
//! ```
//!
//! Both are right for every operand, denormals too, as far as the device's multiplication keeps those.

use tepui_ir::{Error, Type, Value};

use super::format::Format;
use crate::legalize::rewrite::Rewriter;
use crate::legalize::type_rules::WORD;
use crate::legalize::widen::Extension;

pub(in crate::legalize) fn frexp(r: &mut Rewriter, a: Value, ty: Type) -> Result<[Value; 2], Error> {
    let [significand, exponent] = split(r, Format::of(r, a)?, a);
    Ok([significand, r.resize(exponent, ty, Extension::Sign)])
}

pub(in crate::legalize) fn ldexp(r: &mut Rewriter, a: Value, exponent: Value) -> Result<Value, Error> {
    let exponent = as_word(r, exponent);
    Ok(scale(r, Format::of(r, a)?, a, exponent))
}

/// A signed integer of any width as the nearest `i32`.
pub(super) fn as_word(r: &mut Rewriter, exponent: Value) -> Value {
    let held = if r.bits_of(exponent) > WORD { r.sclamp(exponent, i32::MIN, i32::MAX) } else { exponent };
    let ty = r.shaped_like(Type::I32, held);
    r.resize(held, ty, Extension::Sign)
}

/// The significand, of magnitude in [0.5, 1), and the exponent. Zeros, infinities and NaN give themselves and 0.
pub(super) fn split(r: &mut Rewriter, format: Format, a: Value) -> [Value; 2] {
    r.keep_floats_exact();
    let boost = format.fraction_bits as i32;
    let size = r.fabs(a);
    let (is_denormal, boosted) = (r.flt(size, 2f64.powi(1 - format.bias())), r.fmul(a, 2f64.powi(boost)));
    let normal = r.select(is_denormal, boosted, a);
    let bits = r.float_bits(normal);
    let field = r.iand(bits, format.infinity());
    let rest = r.ixor(bits, field);
    let significand = r.ior(rest, format.power_of_two(-1));
    let significand = r.float_with_bits(format, significand);

    let field = r.exponent_field(format, field);
    let lowered = r.isub(field, 1);
    let is_ordinary = r.ult(lowered, format.top_exponent() - 1);
    let ty = r.type_of(field);
    let offset = r.const_int(ty, (format.bias() - 1).into());
    let offset = r.select(is_denormal, format.bias() - 1 + boost, offset);
    let exponent = r.isub(field, offset);
    [r.select(is_ordinary, significand, normal), r.select(is_ordinary, exponent, 0)]
}

/// `a` times 2 to an `i32`, rounded once.
///
/// Three normal powers of two span the way from the least float to the greatest. The one furthest from 1 comes last, so an
/// earlier product is inexact only if the result overflows or vanishes anyway.
pub(super) fn scale(r: &mut Rewriter, format: Format, a: Value, exponent: Value) -> Value {
    r.keep_floats_exact();
    let mut left = exponent;
    let steps = [(); 3].map(|()| {
        let step = r.sclamp(left, 1 - format.bias(), format.bias());
        left = r.isub(left, step);
        step
    });
    steps.into_iter().rev().fold(a, |product, step| {
        let factor = power_of_two(r, format, step);
        r.fmul(product, factor)
    })
}

/// 2 to an `i32`, which must give a normal number.
pub(in crate::legalize) fn power_of_two(r: &mut Rewriter, format: Format, exponent: Value) -> Value {
    let (field, shape) = (r.iadd(exponent, format.bias()), r.type_of(exponent));
    let ty = r.types_mut().unsigned_like(shape, format.bits);
    let field = r.resize(field, ty, Extension::Zero);
    let bits = r.shl(field, format.fraction_bits);
    r.float_with_bits(format, bits)
}
