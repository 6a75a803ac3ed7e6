//! Finds the modes in which derefs alone cannot tell a pointer's bounds.

use tepui_ir::{Addressing, Error, Inst, Mode, Modes, Module, Op, PointerUse, SideTable, Value};

/// Which of `modes` have a pointer that is stepped, or cast, or handed on from within a runtime array.
///
/// # Errors
///
/// If that is so in a mode outside `lowerable`, or if some access can be bounded in no way.
pub(super) fn modes_that_lose_bounds(
    module: &Module,
    modes: Modes,
    lowerable: Modes,
) -> Result<Modes, Error> {
    let (mut lost, mut in_runtime_array) = (Modes::empty(), SideTable::<Value, bool>::new());
    for inst in module.all_insts() {
        let refuse =
            |what: &str| Err(module.error_at(inst, Error::unsupported(format!("robust access {what}"))));
        let (op, operands) = (module.op(inst), module.operands(inst));
        let handed_on = |operands: &[Value]| {
            operands
                .iter()
                .filter(|&&operand| in_runtime_array[operand])
                .map(|&it| module.modes_of(it))
                .collect()
        };
        let here: Modes = match op {
            Op::DerefPtrAsArray if module.as_bits(operands[1]) != Some(0) => module.modes_of(operands[0]),
            Op::DerefCast(_) if !keeps_pointee(module, inst) => module.modes_of(operands[0]),
            _ if crate::explicit_io::is_raw_chain(module, inst) => module.modes_of(operands[0]),
            Op::Intrinsic(row) if &*module[row].name == "spv.CopyMemorySized" => {
                operands.iter().map(|&operand| module.modes_of(operand)).collect()
            }
            _ if op.is_deref() => {
                let Some(&parent) = operands.first() else { continue };
                in_runtime_array[module.result(inst)] = in_runtime_array[parent]
                    || (op == Op::DerefArray && points_to_runtime_array(module, parent));
                continue;
            }
            Op::Load(_) | Op::Atomic(_) | Op::Copy(..) | Op::PtrEqual | Op::PtrDiff => continue,
            Op::Store(_) => handed_on(&operands[1..]),
            Op::Intrinsic(row)
                if (0..operands.len()).any(|index| {
                    module[row].pointer_use(index).contains(PointerUse::ADDRESS)
                        && module.modes_of(operands[index]).intersects(modes)
                }) =>
            {
                return refuse("by an intrinsic that reaches past its pointer");
            }
            _ if op
                .site()
                .map(|site| &module[site])
                .is_some_and(|site| site.addressing == Addressing::Global && site.mode != Mode::Global) =>
            {
                return refuse("to a buffer that is lowered to device addresses already");
            }
            _ => handed_on(&operands),
        };
        lost |= here & modes;
        if !lowerable.contains(lost) {
            return refuse(&format!(
                "through a {} pointer whose bounds cannot be followed",
                lost - lowerable
            ));
        }
    }
    Ok(lost)
}

/// Arrays of descriptors, and the elements of opaque types, have no stride and do not count.
pub(super) fn points_to_runtime_array(module: &Module, pointer: Value) -> bool {
    let (types, pointer) = (module.types(), module.pointer_of(pointer));
    pointer.is_some_and(|to| types.length(to.pointee).is_none() && types.stride(to.pointee).is_some())
}

fn keeps_pointee(module: &Module, cast: Inst) -> bool {
    let pointee = |value| module.pointer_of(value).map(|pointer| pointer.pointee);
    pointee(module.operand(cast, 0)) == pointee(module.result(cast))
}
