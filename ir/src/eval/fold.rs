//! Evaluating an op on a module's constants.

use smallvec::{SmallVec, smallvec};

use super::{Evaluator, MAX_OPERANDS};
use crate::{AluOp, Constant, Module, Type, Value, Values};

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
/// It knows nothing of an instruction's decorations or an entry point's modes, such as a rounding mode.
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
