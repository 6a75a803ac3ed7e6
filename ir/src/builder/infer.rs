//! The result types that follow from an op and its operands. The builder and the parser share this.

use smallvec::{SmallVec, smallvec};

use crate::op::alu::Signature;
use crate::{AluOp, AtomicOp, ImageOp, Mode, Module, Op, Subgroup, SubgroupOp, Type, TypeKind, Types, Value};

/// The types of all the results. `None` if they must be stated, or the operands make no sense.
pub(crate) fn result_types(module: &mut Module, op: Op, operands: &[Value]) -> Option<SmallVec<[Type; 2]>> {
    let has_none = match op {
        Op::Alu(alu) if alu.result_count() == 2 => {
            let ty = leading_type(module, alu, operands)?;
            let second = match alu.signature() {
                Signature::Frexp => module.types_mut().with_scalar(ty, Type::I32),
                Signature::Checked => module.types_mut().with_scalar(ty, Type::BOOL),
                _ => ty,
            };
            return Some(smallvec![ty, second]);
        }
        Op::Store(_) | Op::StoreAt(..) | Op::Copy(..) | Op::Barrier(_) | Op::Demote => true,
        Op::Atomic(atomic) | Op::AtomicAt(_, atomic) => atomic.op == AtomicOp::Store,
        Op::Io(io) => io.op == crate::IoOp::StoreOutput,
        Op::Image(image) => image.op == ImageOp::Write,
        Op::Call(function) => module[function].return_type == Type::VOID,
        _ => false,
    };
    if has_none { Some(smallvec![]) } else { result_type(module, op, operands).map(|ty| smallvec![ty]) }
}

/// The type of the only result.
#[inline]
pub(super) fn result_type(module: &mut Module, op: Op, operands: &[Value]) -> Option<Type> {
    let first = operands.first().map(|&value| module.type_of(value));
    let last = operands.last().map(|&value| module.type_of(value));
    let types = module.types();
    let pointer = || types.as_pointer(first?);
    let child = match op {
        Op::Alu(op) => {
            let first = leading_type(module, op, operands)?;
            return alu_type(module.types_mut(), op, first, last?);
        }
        Op::DerefVar(variable) => crate::Pointer::new(module[variable].mode, module[variable].ty),
        Op::DerefStruct(index) => pointer()?.to(types.members(pointer()?.pointee).get(index as usize)?.ty),
        Op::DerefArray | Op::DerefWildcard => pointer()?.to(types.element(pointer()?.pointee)?),
        Op::TexelPointer => crate::Pointer::new(Mode::Image, types.as_image(pointer()?.pointee)?.texel),
        _ => return other_type(module, op, operands),
    };
    Some(module.types_mut().intern(TypeKind::Pointer(child)))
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

fn other_type(module: &mut Module, op: Op, operands: &[Value]) -> Option<Type> {
    let first = operands.first().map(|&value| module.type_of(value));
    let types = module.types();
    match op {
        Op::Insert(_) | Op::SpecConstant(_) | Op::DerefPtrAsArray | Op::Derivative(_) => first,
        Op::Extract(index) => types.part(first?, index),
        Op::Construct => {
            let lanes = operands.iter().map(|&part| types.lanes(module.type_of(part))).sum();
            let scalar = Some(types.scalar(first?)).filter(|&scalar| types.is_scalar(scalar))?;
            Some(module.types_mut().vector(scalar, lanes))
        }
        Op::Shuffle(shuffle) => {
            let scalar = types.scalar(first?);
            Some(module.types_mut().vector(scalar, shuffle.lanes().len() as u32))
        }
        Op::Load(_) | Op::Atomic(_) => Some(types.bare(types.as_pointer(first?)?.pointee)),
        Op::AtomicAt(_, atomic) if atomic.op.data_count() > 0 => Some(module.type_of(*operands.last()?)),
        Op::PtrEqual | Op::IsHelper => Some(Type::BOOL),
        Op::PtrDiff => Some(Type::I32),
        Op::ArrayLength | Op::ResourceIndex(_) | Op::BufferIndex | Op::BufferSize(..) => Some(Type::U32),
        Op::SampledImage => Some(module.types_mut().intern(TypeKind::SampledImage(first?))),
        Op::ImageOf => match types.kind(first?) {
            TypeKind::SampledImage(image) => Some(image),
            _ => None,
        },
        Op::Subgroup(subgroup) => subgroup_type(module.types_mut(), subgroup, first),
        Op::Call(function) => Some(module[function].return_type),
        _ => None,
    }
}

fn subgroup_type(types: &mut Types, subgroup: Subgroup, first: Option<Type>) -> Option<Type> {
    use SubgroupOp::*;
    match subgroup {
        Subgroup::Basic(Elect | All | Any | AllEqual | InverseBallot | BallotBit) => Some(Type::BOOL),
        Subgroup::Basic(Ballot) => Some(types.vector(Type::U32, 4)),
        Subgroup::Basic(BallotFindLsb | BallotFindMsb) | Subgroup::BallotCount(_) => Some(Type::U32),
        Subgroup::Basic(_) | Subgroup::Combine(..) => first,
    }
}

#[inline]
fn alu_type(types: &mut Types, op: AluOp, first: Type, last: Type) -> Option<Type> {
    use Signature::*;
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
