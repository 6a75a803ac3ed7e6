//! Finds the modes in which clamping indices is not enough, because a pointer's derefs do not show its bounds.
//!
//! [`clamp_indices`](crate::clamp_indices) lowers those modes to addresses, and guards their accesses instead.

use tepui_ir::analysis::DerefPath;
use tepui_ir::{
    Addressing, Error, Inst, IntrinsicData, Mode, Modes, Module, Op, PointerUse, SideTable, StorageOnlyTypes,
    Type, Value,
};

/// Which of `modes` have a pointer that is stepped, or cast, or handed on from within a runtime array, or that an
/// intrinsic reaches past.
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
        let handed_on = |operands: &[Value]| -> Modes {
            operands
                .iter()
                .filter(|&&operand| in_runtime_array[operand])
                .map(|&it| module.modes_of(it))
                .collect()
        };
        let here: Modes = match op {
            Op::DerefCast(_) | Op::DerefArray if is_from_heap(module, operands[0]) => continue,
            Op::DerefCast(_) if is_untyped_uniform_buffer(module, operands[0]) => continue,
            Op::DerefArray
                if points_to_runtime_array(module, operands[0]) && !has_length(module, operands[0]) =>
            {
                if module.modes_of(operands[0]).has(Mode::ShaderRecord) {
                    return refuse("to an unsized array in a shader record, whose size Vulkan does not tell");
                }
                module.modes_of(operands[0])
            }
            Op::DerefPtrAsArray if module.as_bits(operands[1]) != Some(0) => module.modes_of(operands[0]),
            Op::DerefCast(_) if !keeps_pointee(module, inst) => module.modes_of(operands[0]),
            _ if crate::memory::explicit_io::is_raw_chain(module, inst) => module.modes_of(operands[0]),
            Op::Intrinsic(row) if &*module[row].name == "spv.CopyMemorySized" => {
                operands.iter().map(|&operand| module.modes_of(operand)).collect()
            }
            _ if op.is_deref() => {
                let Some(&parent) = operands.first() else { continue };
                in_runtime_array[module.result(inst)] = in_runtime_array[parent]
                    || (op == Op::DerefArray && points_to_runtime_array(module, parent));
                continue;
            }
            Op::Load(_) | Op::Atomic(_) | Op::Copy(..) => continue,
            // Such a half could leave a guard only as an `f32`, which may change its bits. Lowered, it leaves as an integer.
            Op::Store(_) if is_storage_only_half(module, operands[1]) => {
                let load = module.produced_by(operands[1]).filter(|(op, _)| matches!(op, Op::Load(_)));
                load.map_or(Modes::empty(), |(_, pointer)| handed_on(&pointer) & lowerable)
            }
            Op::Store(_) => handed_on(&operands[1..]),
            Op::Intrinsic(row) => {
                let passed = (0..operands.len()).filter(|&index| reaches_past(&module[row], index));
                handed_on(&operands) | passed.map(|index| module.modes_of(operands[index])).collect()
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

fn is_storage_only_half(module: &Module, value: Value) -> bool {
    let (types, ty) = (module.types(), module.type_of(value));
    types.scalar(types.element(ty).unwrap_or(ty)) == Type::F16
        && StorageOnlyTypes::of(module.environment()).has(types, Type::F16)
}

/// Arrays of descriptors, and the elements of opaque types, have no stride and do not count.
pub(super) fn points_to_runtime_array(module: &Module, pointer: Value) -> bool {
    let (types, pointer) = (module.types(), module.pointer_of(pointer));
    pointer.is_some_and(|to| types.length(to.pointee).is_none() && types.stride(to.pointee).is_some())
}

/// Whether a pointer is into a uniform buffer from a descriptor heap, of which only the types tell any bounds.
pub(super) fn is_from_heap(module: &Module, pointer: Value) -> bool {
    /// Longer chains count as any other pointer's, which keeps the pass linear.
    const MOST_DEREFS: usize = 256;
    let parent = |&pointer: &Value| {
        let (op, operands) = module.produced_by(pointer)?;
        operands.first().copied().filter(|_| op.is_deref())
    };
    module.modes_of(pointer) == Modes::UBO
        && std::iter::successors(Some(pointer), parent).take(MOST_DEREFS).any(|pointer| {
            matches!(module.producing_op(pointer), Some(&Op::Intrinsic(row)) if &*module[row].name == "spv.BufferPointerEXT")
        })
}

/// A uniform buffer's size cannot be asked for, so the type that such a variable is read as stands for its block.
fn is_untyped_uniform_buffer(module: &Module, pointer: Value) -> bool {
    let variable = DerefPath::if_short(module, pointer).and_then(|path| path.variable());
    variable.is_some_and(|variable| (module[variable].mode, module[variable].ty) == (Mode::Ubo, Type::VOID))
}

/// Whether a deref can ask for the length of a runtime array, which SPIR-V does through the array's block.
fn has_length(module: &Module, array: Value) -> bool {
    matches!(module.producing_op(array), Some(Op::DerefStruct(_)))
        && !module.modes_of(array).has(Mode::ShaderRecord)
}

fn reaches_past(row: &IntrinsicData, operand: usize) -> bool {
    row.pointer_use(operand).contains(PointerUse::ADDRESS)
        || matches!(&*row.name, "spv.CopyMemorySized" | "spv.RawAccessChainNV")
}

fn keeps_pointee(module: &Module, cast: Inst) -> bool {
    let pointee = |value| module.pointer_of(value).map(|pointer| pointer.pointee);
    pointee(module.operand(cast, 0)) == pointee(module.result(cast))
}
