//! Robust access: no index, however wild, takes an access out of its buffer or variable.
//!
//! [`clamp_indices`] works on derefs and [`guard_accesses`] on addresses. Between them they cover buffers,
//! push constants, and shared, private and local variables. A device address has no bounds to keep to, and
//! nor has an array of descriptors with no size.

mod clamp;
mod guard;
mod survey;

use tepui_ir::{Builder, Inst, Module, Value, Values};

pub use clamp::clamp_indices;
pub use guard::guard_accesses;
pub(crate) use guard::guard_each;

/// Runs an instruction only if the condition holds. Otherwise its result is zero.
fn only_if(module: &mut Module, inst: Inst, condition: Value) {
    let (op, operands, flags) = (module.op(inst), module.operands(inst), module.flags(inst));
    let ty = module.results(inst).first().map(|&result| module.type_of(result));
    let results = Builder::before(module, inst).if_else(
        condition,
        |b| {
            let guarded = b.inst(op, &operands, ty.as_slice());
            b.set_flags(guarded, flags);
            Values::from(b.results(guarded))
        },
        |b| ty.iter().map(|&ty| b.const_zero(ty)).collect::<Values>(),
    );
    if let Some(branch) = results.first().and_then(|&result| module.producer(result)) {
        module.set_flags(branch, flags & tepui_ir::Flags::NON_UNIFORM);
    }
    module.replace(inst, &results);
}
