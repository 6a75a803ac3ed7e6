//! Guards the accesses to runtime arrays whose derefs stay.
//!
//! A runtime array may have no element to clamp to, so each access is skipped if its index is out of range. Even
//! making a deref that is out of range is undefined, so the derefs are made anew inside each guard:
//!
//! ```text
//! %item = deref.array %items, %i        %length = array_length %items
//! store %item, 1                  =>    %inside = ult %i, %length
//!                                       if %inside {
//!                                         %item = deref.array %items, %i
//!                                         store %item, 1
//!                                       }
//! ```

use tepui_ir::analysis::DerefPath;
use tepui_ir::{
    Builder, Capability, Cloner, Cursor, Error, Flags, GrowthLimit, Inst, Modes, Module, Op, Progress,
    Qualifiers, SideTable, Type, Value,
};

use super::lost_bounds::{is_from_heap, points_to_runtime_array};
use super::{at_least_32_bits, only_if};

/// Nothing but derefs and accesses may use a pointer from within a runtime array of these modes.
pub(super) fn guard_runtime_arrays(module: &mut Module, modes: Modes) -> Result<Progress, Error> {
    // For each pointer from within a runtime array, the deref that picks its element.
    let mut elements = SideTable::<Value, Option<Inst>>::new();
    let (mut derefs, mut cloner, growth) = (Vec::new(), Cloner::new(), GrowthLimit::of(module));
    let is_wide = module.has_64_bit_indexing();
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        let (op, operands) = (module.op(inst), module.operands(inst));
        if op.is_deref() {
            let Some(&parent) = operands.first() else { continue };
            let picks = op == Op::DerefArray
                && module.modes_of(parent).intersects(modes)
                && points_to_runtime_array(module, parent)
                && !is_from_heap(module, parent);
            if let Some(element) = elements[parent].or(picks.then_some(inst)) {
                elements[module.result(inst)] = Some(element);
                derefs.push(inst);
            }
            continue;
        }
        let accesses = match op {
            Op::Copy(target, source) => [Some(target), Some(source)],
            _ => [op.access(), None],
        };
        let (mut condition, mut guarded_operands) = (None, Vec::new());
        for (index, (&pointer, access)) in operands.iter().zip(accesses).enumerate() {
            let (Some(element), Some(access)) = (elements[pointer], access) else { continue };
            let b = &mut Builder::before(module, inst);
            let is_inside = in_range(b, element, access.qualifiers, is_wide);
            condition = Some(condition.map_or(is_inside, |other| b.and(other, is_inside)));
            guarded_operands.push(index);
        }
        let Some(condition) = condition else { continue };
        let guarded = only_if(module, inst, condition);
        for index in guarded_operands {
            let chain = DerefPath::ancestors(module, operands[index]).map(|(deref, _)| deref);
            let steps: Vec<Inst> =
                chain.take_while(|&deref| elements[module.result(deref)].is_some()).collect();
            for &step in steps.iter().rev() {
                cloner.clone_inst(module, step, Cursor::Before(guarded));
            }
            module.set_operand(guarded, index, cloner.value(operands[index]));
        }
        growth.check(module).map_err(|error| module.error_at(guarded, error))?;
    }
    derefs.iter().rev().for_each(|&deref| module.remove(deref));
    Ok((!derefs.is_empty()).into())
}

/// Whether the element that a deref picks is there. `is_wide` says that the module has 64-bit indexing.
fn in_range(b: &mut Builder<'_>, element: Inst, qualifiers: Qualifiers, is_wide: bool) -> Value {
    let array = b.operand(element, 0);
    let mut index = at_least_32_bits(b, b.operand(element, 1));
    let has_long_length =
        is_wide && (b.types().bits(b.type_of(index)) > 32 || b.environment().enables(Capability::Int64));
    let length = b.typed(Op::ArrayLength, &[array], if has_long_length { Type::U64 } else { Type::U32 });
    if qualifiers.contains(Qualifiers::NON_UNIFORM) {
        b.set_value_flags(length, Flags::NON_UNIFORM);
    }
    if has_long_length && b.types().bits(b.type_of(index)) < 64 {
        index = b.sign_extend(index, Type::U64);
    }
    let ty = b.type_of(index);
    let mut length = b.zero_extend(length, ty);
    // A negative index reads as 2^31 or more, and only such arrays can have that many elements.
    let stride = b.pointer_of(array).and_then(|pointer| b.types().stride(pointer.pointee));
    if b.types().bits(ty) == 32 && (is_wide || stride == Some(1.into())) {
        length = b.umin(length, 1u32 << 31);
    }
    b.ult(index, length)
}
