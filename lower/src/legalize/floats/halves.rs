//! 16-bit floats, for a machine that cannot compute on them, or cannot even convert them.
//!
//! ```text
//! %sum: f16 = fadd %a, %b  =>  %wide: f32 = fadd (fconvert %a), (fconvert %b)
//!                              %sum: f16 = fconvert %wide
//! ```
//!
//! Each result is rounded back to a half. `f32` has more than twice a half's precision, so rounding twice gives what
//! rounding once would, for every basic operation but `fma`, which Vulkan lets round twice anyway.

use smallvec::SmallVec;
use tepui_ir::{AluOp, Error, Rounding, Type, Value, Values};

use super::format::Format;
use super::{formulas, involves, soft};
use crate::legalize::Features;
use crate::legalize::rewrite::{Operation, Rewriter};

/// Does a lane-wise operation on halves in `f32`.
pub(super) fn widen(r: &mut Rewriter, alu: &Operation) -> Values {
    use AluOp::*;
    let is_directed = !matches!(r.flags(r.current()).rounding(), None | Some(Rounding::NearestEven));
    if is_directed && alu.op == Fma {
        return formulas::product_and_sum(r, &alu.operands).into();
    }
    let wider = |r: &mut Rewriter, ty| match r.types().scalar(ty) {
        Type::F16 => r.types_mut().with_scalar(ty, Type::F32),
        _ => ty,
    };
    let mut operands = alu.operands.clone();
    for operand in operands.iter_mut() {
        let ty = wider(r, r.type_of(*operand));
        *operand = r.convert_float(*operand, ty);
    }
    let types: SmallVec<[Type; 2]> = alu.results.iter().map(|&ty| wider(r, ty)).collect();
    let mut results = r.emit(alu.op, &operands, &types);
    if is_directed && matches!(alu.op, FAdd | FSub) {
        let term = if alu.op == FSub { r.fneg(operands[1]) } else { operands[1] };
        results[0] = with_lost_term(r, results[0], operands[0], term);
    }
    results.iter().zip(&alu.results).map(|(&result, &ty)| r.convert_float(result, ty)).collect()
}

/// Moves a sum of halves one place toward a term that was too small to change it, so that a directed rounding sees that.
fn with_lost_term(r: &mut Rewriter, sum: Value, a: Value, b: Value) -> Value {
    r.keep_floats_exact();
    let (is_a, is_b) = (r.feq(sum, a), r.feq(sum, b));
    let lost = r.select(is_b, a, 0.0);
    let lost = r.select(is_a, b, lost);
    let (direction, size) = (r.fsign(lost), r.fabs(sum));
    let step = r.fmul(size, 2f64.powi(-20));
    let moved = r.fma(direction, step, sum);
    // An infinite sum may have become NaN, and a zero may have lost its sign.
    let has_moved = r.fne(moved, sum);
    r.select(has_moved, moved, sum)
}

/// Whether a conversion has halves on one side, whose bits the module may take apart.
pub(super) fn can_convert(r: &Rewriter, alu: &Operation) -> bool {
    involves(r, alu, Type::F16) && (r.rules.is_native || !r.rules.is_only_stored(r.types(), Type::F16))
}

/// Converts to or from halves in integers.
pub(super) fn convert(r: &mut Rewriter, alu: &Operation) -> Result<Values, Error> {
    let (a, ty) = (alu.operands[0], alu.results[0]);
    if Format::of_type(r, r.type_of(a)) != Some(Format::HALF) {
        return soft::convert(r, a, ty).map(Values::from);
    }
    let (bits, words) = (r.float_bits(a), r.shaped_like(Type::U32, a));
    let word = r.uconvert(bits, words);
    let single = decode(r, word)?;
    Ok(match r.types().scalar(ty) {
        Type::F32 => single,
        Type::F16 => a,
        _ => r.fconvert(single, ty),
    }
    .into())
}

/// The `f32` that is equal to the half in the low bits of a word.
fn decode(r: &mut Rewriter, word: Value) -> Result<Value, Error> {
    let (half, single) = (Format::HALF, Format::SINGLE);
    let (magnitude, floats) = (r.magnitude_bits(half, word)?, r.shaped_like(Type::F32, word));
    let fields = r.shl(magnitude, single.fraction_bits - half.fraction_bits);
    let (normal, special) =
        (r.iadd(fields, single.power_of_two(-half.bias())), r.ior(fields, single.infinity()));
    let units = r.utof(magnitude, floats);
    let denormal = r.fmul(units, 2f64.powi(-24));
    let denormal = r.float_bits(denormal);
    let (is_denormal, is_finite) = (r.ult(magnitude, half.least_normal()), r.ult(magnitude, half.infinity()));
    let finite = r.select(is_denormal, denormal, normal);
    let (unsigned, sign) = (r.select(is_finite, finite, special), r.iand(word, half.sign()));
    let sign = r.shl(sign, single.bits - half.bits);
    let bits = r.ior(unsigned, sign);
    Ok(r.float_with_bits(single, bits))
}

/// Expands `pack_half2x16` or `unpack_half2x16`: by conversions on a machine that has them, and else with no 16-bit type,
/// which would cost a shader a capability.
pub(in crate::legalize) fn pack_or_unpack(r: &mut Rewriter, alu: &Operation) -> Result<Value, Error> {
    let (a, ty, packs) = (alu.operands[0], alu.results[0], alu.op == AluOp::PackHalf2x16);
    if r.rules.is_native && !r.wants(Features::HALF_CONVERSIONS) {
        let halves = r.types_mut().vector(Type::F16, 2);
        let (first, second) =
            if packs { (AluOp::FConvert, AluOp::Bitcast) } else { (AluOp::Bitcast, AluOp::FConvert) };
        let pair = r.typed(first, &[a], halves);
        return Ok(r.typed(second, &[pair], ty));
    }
    if packs {
        let words = soft::converted_bits(r, Format::SINGLE, a, Format::HALF)?;
        let (low, high) = (r.lane(words, 0), r.lane(words, 1));
        let high = r.shl(high, 16);
        return Ok(r.ior(low, high));
    }
    let low = r.relabel(a, Type::U32);
    let high = r.ushr(low, 16);
    let words = r.vector(&[low, high]);
    decode(r, words)
}

/// Expands `quantize_to_f16`, which rounds to nearest in any mode, and makes zero of a half's denormals.
pub(in crate::legalize) fn quantize(r: &mut Rewriter, alu: &Operation) -> Result<Values, Error> {
    let format = Format::of(r, alu.operands[0])?;
    if format == Format::HALF {
        return Ok(widen(r, alu));
    }
    let (bits, dropped) = (r.float_bits(alu.operands[0]), format.fraction_bits - Format::HALF.fraction_bits);
    let (sign, magnitude, unit) =
        (r.iand(bits, format.sign()), r.iand(bits, format.sign() - 1), 1u64 << dropped);
    let kept = r.ushr(magnitude, dropped);
    let (parity, raised) = (r.iand(kept, 1), r.iadd(magnitude, unit / 2 - 1));
    let raised = r.iadd(raised, parity);
    let rounded = r.iand(raised, format.sign() - unit);
    // The greatest denormal half lies two of these units below the least normal one, and from halfway it rounds up.
    let least = format.power_of_two(1 - Format::HALF.bias());
    let (rounded, vanishes) = (r.umax(rounded, least), r.ult(magnitude, least - unit));
    let finite = r.select(vanishes, 0, rounded);
    let overflows = r.uge(magnitude, format.power_of_two(Format::HALF.bias() + 1) - unit / 2);
    let infinity_or_nan = r.umax(magnitude, format.infinity());
    let unsigned = r.select(overflows, infinity_or_nan, finite);
    let bits = r.ior(unsigned, sign);
    Ok(r.float_with_bits(format, bits).into())
}
