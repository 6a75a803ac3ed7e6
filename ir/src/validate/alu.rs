//! The typing rules of ALU ops.

use crate::op::alu::{Class, Signature};
use crate::{AluOp, Type, Types};

/// Whether the types fit the op's signature.
#[inline]
pub(super) fn fits(types: &Types, op: AluOp, operands: &[Type], results: &[Type]) -> bool {
    operands.len() == op.arity()
        && results.len() == op.result_count()
        && (fits_exactly(types, op, operands, results) || fits_with_splats(types, op, operands, results))
}

/// A quick test for the commonest case that [`fits`]: whether the op takes two of this type, and gives one.
#[inline(always)]
pub(super) fn keeps_type(types: &Types, op: AluOp, ty: Type) -> bool {
    op.arity() == 2 && matches!(op.signature(), Signature::Same(class) if is_class(types, class, ty))
}

/// Whether the op fits lane for lane, when some of its operands, but not all, are scalars.
#[cold]
fn fits_with_splats(types: &Types, op: AluOp, operands: &[Type], results: &[Type]) -> bool {
    let has_every_lane = |ty| types.is_vector(ty) && types.lanes(ty) == types.lanes(results[0]);
    let scalars = |list: &[Type]| list.iter().map(|&ty| types.scalar(ty)).collect::<Vec<_>>();
    let may_stand = |(index, &ty)| types.is_scalar(ty) || (op.accepts_splat(index) && has_every_lane(ty));
    results.iter().all(|&ty| has_every_lane(ty))
        && operands.iter().any(|&ty| has_every_lane(ty))
        && operands.iter().enumerate().all(may_stand)
        && fits_exactly(types, op, &scalars(operands), &scalars(results))
}

#[inline]
fn fits_exactly(types: &Types, op: AluOp, operands: &[Type], results: &[Type]) -> bool {
    use Signature::*;
    let (first, last, result) = (operands[0], operands[operands.len() - 1], results[0]);
    let is = |class, ty| is_class(types, class, ty);
    let all_like = |list: &[Type], like| list.iter().all(|&ty| types.same_but_for_sign(ty, like));
    let lane_for_lane = |a, b| types.lanes(a) == types.lanes(b) && types.is_vector(a) == types.is_vector(b);
    let is_index = |ty| types.is_int(ty) && !types.is_vector(ty);
    let leading = |dropped: usize| &operands[..operands.len() - dropped];
    let is_floats = |ty, lanes| types.scalar(ty) == Type::F32 && types.lanes(ty) == lanes;
    match op.signature() {
        Same(class) | Pair(class) => {
            is(class, result) && all_like(operands, result) && all_like(results, result)
        }
        Checked => {
            let overflow = results[1];
            types.is_int(result)
                && all_like(operands, result)
                && types.is_bool(overflow)
                && lane_for_lane(result, overflow)
        }
        Test(class) => {
            is(class, first)
                && all_like(operands, first)
                && types.is_bool(result)
                && lane_for_lane(first, result)
        }
        Reduce(class) => is(class, first) && all_like(operands, first) && result == types.scalar(first),
        Convert(from, to) => is(from, first) && is(to, result) && lane_for_lane(first, result),
        ByInteger(class) => {
            is(class, result)
                && types.same_but_for_sign(first, result)
                && types.is_int(last)
                && lane_for_lane(first, last)
        }
        BitField => {
            let (values, bounds) = operands.split_at(operands.len() - 2);
            types.is_int(result) && all_like(values, result) && bounds.iter().all(|&ty| is_index(ty))
        }
        Bitcast => types.logical_bits(first).is_some_and(|bits| types.logical_bits(result) == Some(bits)),
        Select => {
            let per_lane = types.is_bool(first) && lane_for_lane(first, result);
            (first == Type::BOOL || per_lane) && operands[1] == result && last == result
        }
        LaneAt => types.is_vector(first) && is_index(last) && result == types.scalar(first),
        WithLaneAt => {
            types.is_vector(first) && operands[1] == types.scalar(first) && is_index(last) && result == first
        }
        ByScalar => {
            let inner = if op == AluOp::Scale { types.element(result).unwrap_or(Type::VOID) } else { result };
            let factor_fits =
                if op == AluOp::Scale { types.scalar(inner) == last } else { types.is_scalar(last) };
            let is_linear = types.is_float(result) || types.is_matrix(result);
            is_linear
                && types.is_float(inner)
                && types.is_float(last)
                && factor_fits
                && all_like(leading(1), result)
        }
        Frexp => {
            let exponent = results[1];
            types.is_float(first)
                && result == first
                && types.is_int(exponent)
                && lane_for_lane(first, exponent)
        }
        Cross => types.is_float(result) && types.lanes(result) == 3 && all_like(operands, result),
        Pack(lanes) => is_floats(first, lanes) && types.same_but_for_sign(result, Type::U32),
        Unpack(lanes) => types.same_but_for_sign(first, Type::U32) && is_floats(result, lanes),
        signature => matrices_fit(types, signature, first, last, result).unwrap_or(false),
    }
}

#[inline]
fn is_class(types: &Types, class: Class, ty: Type) -> bool {
    match class {
        Class::Bool => types.is_bool(ty),
        Class::Int => types.is_int(ty),
        Class::Bytes => types.is_int(ty) && types.bits(ty).is_multiple_of(8),
        Class::Float => types.is_float(ty),
    }
}

fn matrices_fit(types: &Types, signature: Signature, first: Type, last: Type, result: Type) -> Option<bool> {
    // Each gives (scalar, rows, columns).
    let matrix = |ty| {
        let column = types.element(ty).filter(|_| types.is_matrix(ty))?;
        Some((types.scalar(column), types.lanes(column), types.part_count(ty)?))
    };
    let column =
        |ty| (types.is_vector(ty) && types.is_float(ty)).then(|| (types.scalar(ty), types.lanes(ty), 1));
    let transposed = |(scalar, rows, columns)| (scalar, columns, rows);
    let row = |ty| column(ty).map(transposed);
    let product =
        |a: (Type, u32, u32), b: (Type, u32, u32)| (a.0 == b.0 && a.2 == b.1).then_some((a.0, a.1, b.2));
    let square = matrix(first).filter(|&(_, rows, columns)| rows == columns);
    Some(match signature {
        Signature::MatrixProduct => match (matrix(first), matrix(last)) {
            (Some(a), Some(b)) => product(a, b)? == matrix(result)?,
            (Some(a), None) => product(a, column(last)?)? == column(result)?,
            (None, b) => product(row(first)?, b?)? == row(result)?,
        },
        Signature::OuterProduct => product(column(first)?, row(last)?)? == matrix(result)?,
        Signature::Transpose => transposed(matrix(first)?) == matrix(result)?,
        Signature::Determinant => square?.0 == result,
        Signature::Inverse => square? == matrix(result)?,
        _ => false,
    })
}

/// The op's rule, in words.
pub(super) fn rule(op: AluOp) -> String {
    use Signature::*;
    let name = |class| match class {
        Class::Bool => "boolean",
        Class::Int => "integer",
        Class::Bytes => "whole-byte integer",
        Class::Float => "float",
    };
    let rule = match op.signature() {
        Same(class) => format!("takes and gives one {} type", name(class)),
        Pair(class) => format!("takes one {} type and gives two results of it", name(class)),
        Checked => "takes one integer type and gives it, with a boolean for each lane".into(),
        Test(class) => format!("takes one {} type and gives a boolean for each lane", name(class)),
        Reduce(class) => format!("takes one {} type and gives its scalar", name(class)),
        Convert(from, to) => format!("takes {}s and gives {}s, lane for lane", name(from), name(to)),
        ByInteger(class) => format!("takes its {} result type, and an integer for each lane", name(class)),
        BitField => "takes its integer result type, then a scalar offset and count".into(),
        Bitcast => "takes and gives scalars, vectors or arrays of those, with as many bits".into(),
        Select => "takes a boolean, or one for each lane, and two values of its result type".into(),
        LaneAt => "takes a vector and an integer, and gives a lane".into(),
        WithLaneAt => "takes a vector, a lane and an integer, and gives the vector".into(),
        ByScalar => "takes its float vector or matrix result type, and last a scalar".into(),
        Frexp => "takes floats and gives them with an integer for each lane".into(),
        Cross => "takes and gives one type of three floats".into(),
        MatrixProduct | OuterProduct | Transpose => {
            "takes and gives floats whose rows and columns agree".into()
        }
        Determinant | Inverse => "takes a square matrix".into(),
        Pack(lanes) => format!("takes vec{lanes}<f32> and gives a 32-bit integer"),
        Unpack(lanes) => format!("takes a 32-bit integer and gives vec{lanes}<f32>"),
    };
    format!("`{op}`, with {} operands, {rule}", op.arity())
}
