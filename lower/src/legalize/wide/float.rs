//! Conversions between floats and integers of several words. Each rounds once, as a native one does.

use tepui_ir::{AluOp, Type, Value};

use super::Words;
use crate::legalize::floats::exponent::power_of_two;
use crate::legalize::floats::format::Format;
use crate::legalize::rewrite::Rewriter;
use crate::legalize::type_rules::WORD;
use crate::legalize::widen::Extension;

/// The float that a conversion is worked out in.
fn working_type(ty: Type) -> Type {
    if ty == Type::F64 { ty } else { Type::F32 }
}

/// Keeps the leading bits, with the last set if any that were dropped are, so that they round as the whole
/// would. It converts those, and scales by a power of two.
pub(super) fn to_float(r: &mut Rewriter, op: AluOp, value: Value, ty: Type) -> Value {
    if op == AluOp::SToF {
        let magnitude = r.sabs(value);
        let float = r.utof(magnitude, ty);
        let (is_negative, negated) = (r.slt(value, 0), r.fneg(float));
        return r.select(is_negative, negated, float);
    }
    let working = working_type(ty);
    // A float narrower than the working one must be rounded only by the last step.
    let (kept_bits, largest_exponent) = match ty {
        Type::F64 => (64, 1023),
        Type::F32 => (32, 127),
        _ => (24, 127),
    };
    let top = r.ufind_msb(value);
    let top = r.resize(top, Type::I32, Extension::Any);
    let dropped = r.isub(top, kept_bits - 1);
    let dropped = r.smax(dropped, 0);
    let kept = r.ushr(value, dropped);
    let restored = r.shl(kept, dropped);
    let is_inexact = r.ine(restored, value);
    let (words, sticky) = (r.words(kept), r.bool_to_int(is_inexact, Type::U32));
    let low = r.ior(words[0], sticky);
    let mut float = r.utof(low, working);
    r.keep_floats_exact();
    if ty == Type::F64 {
        let high = r.utof(words[1], working);
        let high = r.fmul(high, word_weight(1));
        float = r.fadd(high, float);
    }
    let exponent = r.smin(dropped, largest_exponent);
    let factor = power_of_two(r, if ty == Type::F64 { Format::DOUBLE } else { Format::SINGLE }, exponent);
    let float = r.fmul(float, factor);
    if ty == working { float } else { r.fconvert(float, ty) }
}

/// Takes off one word after another, from the highest. Every step is exact.
pub(in crate::legalize) fn from_float(r: &mut Rewriter, op: AluOp, value: Value, ty: Type) -> Value {
    let working = working_type(r.type_of(value));
    let value = r.convert_float(value, working);
    if op == AluOp::FToS {
        let magnitude = r.fabs(value);
        let integer = r.ftou(magnitude, ty);
        let (is_negative, negated) = (r.flt(value, 0.0), r.ineg(integer));
        return r.select(is_negative, negated, integer);
    }
    let mut words = Words::from_elem(r.const_u32(0), (r.types().bits(ty) / WORD) as usize);
    let reachable = if working == Type::F32 { words.len().min(4) } else { words.len() };
    let mut rest = value;
    r.keep_floats_exact();
    for index in (1..reachable).rev() {
        let scaled = r.fmul(rest, word_weight(-(index as i32)));
        let whole = r.trunc(scaled);
        words[index] = r.ftou(whole, Type::U32);
        let taken = r.fmul(whole, word_weight(index as i32));
        rest = r.fsub(rest, taken);
    }
    words[0] = r.ftou(rest, Type::U32);
    r.assemble(&words, ty)
}

fn word_weight(index: i32) -> f64 {
    f64::from_bits(((1023 + WORD as i32 * index) as u64) << 52)
}
