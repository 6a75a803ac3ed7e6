//! Gives an inlined function's accesses the storage class and layout of the pointer that it was passed.
//!
//! ```text
//! %tile = deref.var @tile                                          %tile = deref.var @tile
//! %p: ptr<function, $Pair> = #hlsl.mismatched_pointer(%tile)  =>   %a: ptr<shared, u32> = deref.struct %tile, 0
//! %a: ptr<function, u32> = deref.struct %p, 0
//! ```
//!
//! One walk in program order removes each marker, and derives the type of every deref below it from its parent again.
//! The pointee may now be another struct of the same shape, so whole loads and stores get a `reshape`. Each access also
//! takes the qualifiers, such as `coherent`, that are declared for its true target.

use tepui_ir::analysis::logical::MISMATCHED_POINTER;
use tepui_ir::{Builder, Error, Inst, Module, Op, SideTable, Value};

/// Removes every [`MISMATCHED_POINTER`]. All calls must have been inlined.
pub(super) fn restore_storage_classes(module: &mut Module) -> Result<(), Error> {
    let mut is_retyped = SideTable::<Value, bool>::new();
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        let op = module.op(inst);
        if matches!(op, Op::Intrinsic(row) if &*module[row].name == MISMATCHED_POINTER) {
            let pointer = module.operand(inst, 0);
            is_retyped[pointer] = true;
            module.replace_value(module.result(inst), pointer);
            module.remove(inst);
        } else if module.iter_operands(inst).any(|operand| is_retyped[operand]) {
            if op.is_deref_step() {
                retype_deref(module, inst);
                is_retyped[module.result(inst)] = true;
            } else {
                fit_access(&mut Builder::before(module, inst), inst);
            }
            module.validate_inst(inst).map_err(|error| module.error_at(inst, error))?;
            if op.is_construct() || module.is_exit(inst) {
                let error = Error::unsupported("a choice between pointers of mismatched storage classes");
                return Err(module.error_at(inst, error));
            }
        }
    }
    Ok(())
}

/// Derives the type of a deref from its variable or its parent.
pub(super) fn retype_deref(module: &mut Module, deref: Inst) {
    let (op, operands) = (module.op(deref), module.operands(deref));
    if let Some(ty) = Builder::before(module, deref).infer_result_type(op, &operands) {
        module.set_type(module.result(deref), ty);
    }
}

fn fit_access(b: &mut Builder<'_>, inst: Inst) {
    let declared = |b: &Builder<'_>, index| b.declared_access(b.operand(inst, index)).qualifiers;
    let op = match b.op(inst) {
        Op::Copy(target, source) => Op::Copy(target.with(declared(b, 0)), source.with(declared(b, 1))),
        op => op.access().map_or(op, |access| op.with_access(access.with(declared(b, 0)))),
    };
    b.set_op(inst, op);
    let pointer = b.operand(inst, 0);
    let Some(held) = b.pointer_of(pointer).map(|pointer| b.types().bare(pointer.pointee)) else { return };
    match op {
        Op::Load(access) if b.type_of(b.result(inst)) != held => {
            // The load itself becomes the conversion, so that its result keeps its type and its users.
            let loaded = b.load_with(pointer, access);
            b.set_op(inst, Op::Reshape);
            b.set_operand(inst, 0, loaded);
        }
        Op::Store(_) if b.type_of(b.operand(inst, 1)) != held => {
            let value = b.operand(inst, 1);
            if b.types().same_shape(b.type_of(value), held) {
                let value = b.typed(Op::Reshape, &[value], held);
                b.set_operand(inst, 1, value);
            }
        }
        _ => {}
    }
}
