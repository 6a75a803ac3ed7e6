//! Evaluating an op on a module's constants.

use smallvec::{SmallVec, smallvec};

use super::{Evaluator, MAX_OPERANDS};
use crate::{AluOp, Constant, Denormals, Flags, Module, Rounding, Type, Value, Values};

type Words = SmallVec<[u64; 16]>;

/// Why [`fold`] gave no constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unfolded {
    /// An operand is no constant, or some of it is undefined.
    #[error("an operand is not a defined constant")]
    NotConstant,
    /// Some lane of the result is undefined, as after a division by zero.
    #[error("the result is undefined")]
    Undefined,
    /// [`Evaluator::new`] declines the types.
    #[error("the operation cannot be evaluated on these types")]
    Unsupported,
}

/// The constants that an op gives for constant operands, one for each of `result_types`.
///
/// It rounds to the nearest even float and keeps denormals. For an instruction, use [`fold_with`].
pub fn fold(
    module: &mut Module,
    op: AluOp,
    operands: &[Value],
    result_types: &[Type],
) -> Result<Values, Unfolded> {
    if operands.iter().any(|&operand| module.constant(operand).is_none()) {
        return Err(Unfolded::NotConstant);
    }
    if let (AluOp::Select, &[condition, a, b]) = (op, operands)
        && let Some(bit) = module.as_bits(condition)
    {
        return Ok(if bit == 1 { a } else { b }.into());
    }
    let types: SmallVec<[Type; MAX_OPERANDS]> = operands.iter().map(|&value| module.type_of(value)).collect();
    let evaluator = Evaluator::new(module.types(), op, &types, result_types).ok_or(Unfolded::Unsupported)?;

    let (mut words, mut ends) = (Words::new(), [0; MAX_OPERANDS + 1]);
    for (&operand, end) in operands.iter().zip(&mut ends[1..]) {
        append_words(module, operand, &mut words)?;
        *end = words.len();
    }
    let slices: SmallVec<[&[u64]; MAX_OPERANDS]> =
        ends[..=operands.len()].windows(2).map(|ends| &words[ends[0]..ends[1]]).collect();
    let mut results: Words = smallvec![0; evaluator.result_words()];
    if evaluator.run(&slices, &mut results) != 0 {
        return Err(Unfolded::Undefined);
    }
    let mut rest = &results[..];
    Ok(result_types.iter().map(|&ty| take_constant(module, ty, &mut rest)).collect())
}

/// As [`fold`], under the rounding and denormal modes of an instruction's flags.
///
/// It declines where the result would depend on a rounding mode other than the evaluator's, or on whether the
/// device flushes an operand.
#[inline]
pub fn fold_with(
    module: &mut Module,
    op: AluOp,
    flags: Flags,
    operands: &[Value],
    result_types: &[Type],
) -> Result<Values, Unfolded> {
    use AluOp::*;
    let rounds_otherwise = flags.rounding().is_some_and(|mode| mode != Rounding::NearestEven);
    let flushes =
        flags.denormals().filter(|&mode| mode != Denormals::Preserve && !matches!(op, Select | Bitcast));
    let is_exact = matches!(op, Select | Bitcast | FNeg | FAbs | FMin | FMax | NMin | NMax | FClamp | NClamp)
        || matches!(op, Floor | Ceil | Trunc | RoundEven | FToU | FToS)
        || module.types().is_bool(result_types[0]);
    let has_denormal = |module: &mut Module, value| flushed(module, value) != value;
    if rounds_otherwise && !is_exact
        || flushes.is_some() && operands.iter().any(|&it| has_denormal(module, it))
    {
        return Err(Unfolded::Unsupported);
    }
    let mut results = fold(module, op, operands, result_types)?;
    for result in results.iter_mut() {
        match flushes {
            Some(Denormals::Flush) if op != PackHalf2x16 => *result = flushed(module, *result),
            Some(_) if op == PackHalf2x16 || has_denormal(module, *result) => {
                return Err(Unfolded::Unsupported);
            }
            _ => {}
        }
    }
    // Halves that are denormal unpack to normal floats.
    if flushes.is_some() && op == UnpackHalf2x16 { Err(Unfolded::Unsupported) } else { Ok(results) }
}

/// A constant with its denormal floats turned into zeros of the same sign.
fn flushed(module: &mut Module, value: Value) -> Value {
    let ty = module.type_of(value);
    if let Some(Constant::Composite(parts)) =
        module.constant(value).filter(|_| !module.types().is_aggregate(ty))
    {
        let parts: Values = parts.clone().iter().map(|&part| flushed(module, part)).collect();
        return module.const_composite(ty, &parts);
    }
    match module.as_float(value).zip(module.types().float_format(ty)) {
        Some((number, format)) if number.abs() < format.least_normal() => {
            module.const_float(ty, 0f64.copysign(number)).unwrap_or(value)
        }
        _ => value,
    }
}

fn append_words(module: &Module, value: Value, words: &mut Words) -> Result<(), Unfolded> {
    match module.constant(value) {
        Some(&Constant::Scalar(word)) => words.push(word),
        Some(Constant::Wide(wide)) => words.extend_from_slice(wide),
        Some(Constant::Composite(parts)) => {
            return parts.iter().try_for_each(|&part| append_words(module, part, words));
        }
        _ => return Err(Unfolded::NotConstant),
    }
    Ok(())
}

fn take_constant(module: &mut Module, ty: Type, words: &mut &[u64]) -> Value {
    let types = module.types();
    if let (Some(element), Some(count)) = (types.element(ty), types.part_count(ty)) {
        let parts: Values = (0..count).map(|_| take_constant(module, element, words)).collect();
        return module.const_composite(ty, &parts);
    }
    let (lane, rest) = words.split_at(super::words_per_lane(types.bits(ty)));
    *words = rest;
    match <[u64; 4]>::try_from(lane) {
        Ok(wide) => module.const_wide(ty, wide),
        Err(_) => module.const_bits(ty, lane[0]),
    }
}
