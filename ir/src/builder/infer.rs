//! The result types that follow from an op and its operands: the helpers of the op table's `infer` column.

use smallvec::{SmallVec, smallvec};

use crate::op::alu::Signature;
use crate::{
    AluOp, Atomic, AtomicOp, Intrinsic, Module, Op, Pointer, Subgroup, SubgroupOp, Type, TypeKind, Types,
    Value,
};

impl Module {
    /// The type of the one result that an op gives for these operands, or `void` if it gives none.
    ///
    /// `None` if the type must be stated, as for a conversion. The operands are not validated.
    pub fn infer_result_type(&mut self, op: Op, operands: &[Value]) -> Option<Type> {
        op.infer_result(self, operands)
    }
}

/// The types of all the results. `None` if they must be stated, or the operands make no sense.
pub(crate) fn result_types(module: &mut Module, op: Op, operands: &[Value]) -> Option<SmallVec<[Type; 2]>> {
    if let Op::Alu(alu) = op
        && alu.result_count() == 2
    {
        let ty = leading_type(module, alu, operands)?;
        let second = match alu.signature() {
            Signature::Frexp => module.types_mut().with_scalar(ty, Type::I32),
            Signature::Checked => module.types_mut().with_scalar(ty, Type::BOOL),
            _ => ty,
        };
        return Some(smallvec![ty, second]);
    }
    op.infer_result(module, operands).map(|ty| if ty == Type::VOID { smallvec![] } else { smallvec![ty] })
}

pub(crate) fn pointer(pointer: Pointer, module: &mut Module) -> Option<Type> {
    Some(module.types_mut().intern(TypeKind::Pointer(pointer)))
}

/// A pointer like `parent`, to the part of its pointee that `pick` gives.
pub(crate) fn child(
    module: &mut Module,
    parent: Type,
    pick: impl Fn(&Types, Type) -> Option<Type>,
) -> Option<Type> {
    let parent = module.types().as_pointer(parent)?;
    pointer(parent.to(pick(module.types(), parent.pointee)?), module)
}

/// What a load through the pointer gives.
pub(crate) fn loaded(types: &Types, pointer: Type) -> Option<Type> {
    Some(types.bare(types.as_pointer(pointer)?.pointee))
}

/// The vector that has the lanes of all these scalars and vectors.
pub(crate) fn joined_vector(module: &mut Module, parts: &[Value]) -> Option<Type> {
    let types = module.types();
    let lanes = parts.iter().map(|&part| types.lanes(module.type_of(part))).sum();
    let scalar =
        Some(types.scalar(module.type_of(*parts.first()?))).filter(|&scalar| types.is_scalar(scalar))?;
    Some(module.types_mut().vector(scalar, lanes))
}

pub(crate) fn lowered_atomic(module: &Module, atomic: Atomic, operands: &[Value]) -> Option<Type> {
    match atomic.op {
        AtomicOp::Load => None,
        AtomicOp::Store => Some(Type::VOID),
        _ => Some(module.type_of(*operands.last()?)),
    }
}

/// What an intrinsic's signature says of its result.
pub(crate) fn intrinsic_result(module: &mut Module, row: Intrinsic, operands: &[Value]) -> Option<Type> {
    let signature = module[row].signature.clone()?;
    let operands: SmallVec<[_; 4]> = operands.iter().map(|&operand| Some(module.type_of(operand))).collect();
    signature.resolve(module.types_mut(), signature.result, &operands, (*operands.first()?)?)
}

/// The type of the first operand, or of the vector that it stands for if it is an implicit splat.
#[inline]
fn leading_type(module: &mut Module, op: AluOp, operands: &[Value]) -> Option<Type> {
    let first = module.type_of(*operands.first()?);
    if !module.types().is_scalar(first) || !op.accepts_splat(0) {
        return Some(first);
    }
    let shape =
        operands[1..].iter().map(|&value| module.type_of(value)).find(|&ty| module.types().is_vector(ty));
    Some(shape.map_or(first, |shape| module.types_mut().with_scalar(shape, first)))
}

pub(crate) fn subgroup_result(types: &mut Types, subgroup: Subgroup, first: Option<Type>) -> Option<Type> {
    use SubgroupOp::*;
    match subgroup {
        Subgroup::Basic(Elect | All | Any | AllEqual | InverseBallot | BallotBit) => Some(Type::BOOL),
        Subgroup::Basic(Ballot) => Some(types.vector(Type::U32, 4)),
        Subgroup::Basic(BallotFindLsb | BallotFindMsb) | Subgroup::BallotCount(_) => Some(Type::U32),
        Subgroup::Basic(_) | Subgroup::Combine(..) => first,
    }
}

#[inline]
pub(crate) fn alu_result(module: &mut Module, op: AluOp, operands: &[Value]) -> Option<Type> {
    use Signature::*;
    let (first, last) = (leading_type(module, op, operands)?, module.type_of(*operands.last()?));
    let types = module.types_mut();
    let column = |types: &Types, matrix| types.element(matrix).filter(|_| types.is_matrix(matrix));
    match op.signature() {
        Same(_) | ByInteger(_) | BitField | WithLaneAt | ByScalar | Cross | Inverse => Some(first),
        Select => Some(last),
        Test(_) => Some(types.with_scalar(first, Type::BOOL)),
        Reduce(_) | LaneAt => Some(types.scalar(first)),
        Determinant => Some(types.scalar(column(types, first)?)),
        MatrixProduct => match (column(types, first), types.part_count(last)?) {
            (Some(column), columns) if types.is_matrix(last) => Some(types.matrix(column, columns)),
            (Some(column), _) => Some(column),
            (None, columns) => Some(types.vector(types.scalar(first), columns)),
        },
        OuterProduct => Some(types.matrix(first, types.lanes(last))),
        Transpose => {
            let column = column(types, first)?;
            let row = types.vector(types.scalar(column), types.part_count(first)?);
            Some(types.matrix(row, types.lanes(column)))
        }
        Pack(_) => Some(Type::U32),
        Unpack(lanes) => Some(types.vector(Type::F32, lanes)),
        Pair(_) | Checked | Frexp | Convert(..) | Bitcast => None,
    }
}
