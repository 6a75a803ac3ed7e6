//! Byte offsets in a kernel's memory, from the layout that its types state.

use tepui_ir::{Inst, Module, Op, Type, Types};

/// The offset of a member, an element or a lane.
pub(super) fn part_offset(types: &Types, ty: Type, index: u32) -> Option<u32> {
    match types.as_struct(ty) {
        Some(definition) => definition.members.get(index as usize)?.offset?.fixed(),
        None => types.stride(ty)?.fixed()?.checked_mul(index),
    }
}

/// The last member, element or lane that starts at or before `offset`.
pub(super) fn part_at(types: &Types, ty: Type, offset: u32) -> Option<u32> {
    let index = match types.as_struct(ty) {
        Some(definition) => {
            let starts_by = |start: Option<u32>| start.is_some_and(|start| start <= offset);
            let members = &definition.members;
            members.partition_point(|it| starts_by(it.offset.and_then(|it| it.fixed()))).checked_sub(1)?
                as u32
        }
        None => offset.checked_div(types.stride(ty)?.fixed()?)?,
    };
    (index < types.part_count(ty)?).then_some(index)
}

/// The bytes that a `deref.array` or a `deref.ptr_as_array` moves by for each unit of its index.
pub(super) fn step_stride(module: &Module, step: Inst) -> Option<u32> {
    let parent = module.pointer_of(module.operand(step, 0))?;
    match module.op(step) {
        Op::DerefPtrAsArray => parent.stride,
        Op::DerefArray => module.types().stride(parent.pointee)?.fixed(),
        _ => None,
    }
}

/// How many bytes a deref lies after its parent, if that is constant. A cast from a pointer gives 0.
pub(super) fn constant_distance(module: &Module, deref: Inst) -> Option<i64> {
    let parent = module.pointer_of(module.iter_operands(deref).next()?)?;
    match module.op(deref) {
        Op::DerefCast(_) => Some(0),
        Op::DerefStruct(member) => part_offset(module.types(), parent.pointee, member).map(i64::from),
        _ => i64::from(step_stride(module, deref)?).checked_mul(module.as_signed(module.operand(deref, 1))?),
    }
}
