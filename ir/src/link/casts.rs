//! Casts the pointers that an import and its export type differently, which only kernels may do.
//!
//! ```text
//! // imported as fn(ptr<global, u32>)        // exported as fn(ptr<global, u8>)
//! call @walk(%list)                     =>   %bytes: ptr<global, u8> = deref.cast %list
//!                                            call @walk(%bytes)
//! ```
//!
//! LLVM's pointers have no pointee types, so its translator guesses them from their uses, and guesses differently in each
//! module. The code is copied with the importer's types. One walk then finds the calls and the derefs of variables that
//! disagree with their declarations, and casts their arguments and results.

use crate::{Alignment, Builder, Inst, Module, Op, Pointer, Type, TypeKind, Value};

pub(super) fn cast_pointers(module: &mut Module) {
    for inst in module.insts(module.globals()).chain(module.all_insts()).collect::<Vec<_>>() {
        match module.op(inst) {
            Op::Call(callee) => {
                for index in 0..module.operand_count(inst) {
                    let wanted = module.type_of(module.parameters(module[callee].body())[index]);
                    let argument = module.operand(inst, index);
                    let argument = cast(&mut Builder::before(module, inst), argument, wanted);
                    module.set_operand(inst, index, argument);
                }
                retype_result(module, inst, module[callee].return_type);
            }
            Op::DerefVar(variable) => {
                let Some(pointer) = module.pointer_of(module.result(inst)) else { continue };
                let declared = TypeKind::Pointer(Pointer { pointee: module[variable].ty, ..pointer });
                let declared = module.types_mut().intern(declared);
                retype_result(module, inst, declared);
            }
            _ => {}
        }
    }
}

/// Makes the instruction give the declared type. Its result keeps its handle, which an initializer may name, as that of a cast.
fn retype_result(module: &mut Module, inst: Inst, declared: Type) {
    if module.results(inst).iter().all(|&result| module.type_of(result) == declared) {
        return;
    }
    let (op, operands) = (module.op(inst), module.operands(inst));
    let pointer = Builder::before(module, inst).typed(op, &operands, declared);
    module.set_op(inst, Op::DerefCast(Alignment::default()));
    module.set_operands(inst, &[pointer]);
}

fn cast(b: &mut Builder<'_>, value: Value, wanted: Type) -> Value {
    if b.type_of(value) == wanted {
        value
    } else {
        b.typed(Op::DerefCast(Alignment::default()), &[value], wanted)
    }
}
