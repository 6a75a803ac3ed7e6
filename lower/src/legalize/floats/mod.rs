//! Float operations in terms of those that hardware has, for any number of lanes.
//!
//! Most expansions belong to an op, and have a row in the table of [features](super::features). Those that belong to a
//! format are chosen here, and come first.

pub(super) mod division;
mod doubles;
pub(super) mod exponent;
pub(super) mod format;
pub(super) mod formulas;
pub(super) mod halves;
pub(super) mod opencl;
pub(super) mod packing;
mod rounding;
pub(super) mod saturate;
mod soft;
pub(super) mod trigonometry;

use tepui_ir::{AluOp, Error, Type, Values};

use super::Features;
use super::rewrite::{Operation, Rewriter};

type Expansion = fn(&mut Rewriter, &Operation) -> Result<Values, Error>;

/// Whether the target has no arithmetic at all in a format that the operation has.
pub(super) fn lacks_arithmetic(r: &Rewriter, alu: &Operation) -> bool {
    (r.rules.has(Features::WIDEN_FLOAT16) && involves(r, alu, Type::F16))
        || (r.rules.has(Features::SOFT_DOUBLES) && involves(r, alu, Type::F64))
}

/// The expansion that a lane-wise operation needs on account of its format, if any.
pub(super) fn expansion_for_format(r: &Rewriter, alu: &Operation) -> Option<Expansion> {
    use AluOp::*;
    if alu.op == Select {
        return None;
    }
    let has_doubles = || involves(r, alu, Type::F64);
    if alu.op == FConvert && r.wants(Features::HALF_CONVERSIONS) && halves::can_convert(r, alu) {
        return Some(halves::convert);
    }
    if r.rules.has(Features::SOFT_DOUBLES) && has_doubles() {
        return Some(soft::expand);
    }
    match alu.op {
        FConvert => None,
        _ if r.rules.has(Features::WIDEN_FLOAT16) && involves(r, alu, Type::F16) => {
            Some(|r, alu| Ok(halves::widen(r, alu)))
        }
        FDiv | Reciprocal | Sqrt | InverseSqrt if r.wants(Features::DOUBLE_DIVISION) && has_doubles() => {
            Some(|r, alu| Ok(doubles::by_newton(r, alu).into()))
        }
        Round | RoundEven | Trunc | Floor | Ceil | Fract | Modf
            if r.wants(Features::DOUBLE_ROUNDING) && has_doubles() =>
        {
            Some(rounding::expand)
        }
        _ => None,
    }
}

/// Whether an operand or the first result is made of this scalar.
fn involves(r: &Rewriter, alu: &Operation, scalar: Type) -> bool {
    let types = r.types();
    let mut involved = alu.operands.iter().map(|&value| r.type_of(value)).chain([alu.results[0]]);
    involved.any(|ty| types.scalar(types.element(ty).unwrap_or(ty)) == scalar)
}
