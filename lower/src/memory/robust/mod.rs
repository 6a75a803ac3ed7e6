//! Robust access: no index, however wild, takes an access out of its buffer or variable.
//!
//! [`clamp_indices`] works on derefs and [`guard_accesses`] on addresses. Between them they cover variables of
//! every mode. A device address has no bounds to keep to, and nor has a descriptor heap or an array of
//! descriptors with no size.

mod clamp;
mod cooperative;
mod guard;
mod lost_bounds;
mod runtime_arrays;

use tepui_ir::{Builder, Flags, Inst, Module, Progress, Type, Value, Values};

pub use clamp::clamp_indices;
pub(crate) use cooperative::footprint;
pub use guard::guard_accesses;
pub(crate) use guard::guard_each;

/// Takes back the shader's promises that its arithmetic does not wrap. An optimizer, ours or the driver's, could use them to
/// show that a clamp or a guard is needless, and the shader is not trusted.
fn drop_no_wrap_flags(module: &mut Module) -> Progress {
    let (promises, mut changed) = (Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP, false);
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        if module.flags(inst).intersects(promises) {
            module.set_flags(inst, module.flags(inst) - promises);
            changed = true;
        }
    }
    changed.into()
}

/// A negative index stays negative, and so is huge when it is read as unsigned.
fn at_least_32_bits(b: &mut Builder<'_>, index: Value) -> Value {
    if b.types().bits(b.type_of(index)) < 32 { b.sign_extend(index, Type::U32) } else { index }
}

/// Replaces an instruction with one that runs only if the condition holds, and returns that. Otherwise the result
/// is zero.
fn only_if(module: &mut Module, inst: Inst, condition: Value) -> Inst {
    let mut guarded = inst;
    let (op, operands, flags) = (module.op(inst), module.operands(inst), module.flags(inst));
    let ty = module.results(inst).first().map(|&result| module.type_of(result));
    let results = Builder::before(module, inst).if_else(
        condition,
        |b| {
            guarded = b.inst(op, &operands, ty.as_slice());
            b.set_flags(guarded, flags);
            Values::from(b.results(guarded))
        },
        |b| ty.iter().map(|&ty| b.const_zero(ty)).collect::<Values>(),
    );
    if let Some(branch) = results.first().and_then(|&result| module.producer(result)) {
        module.set_flags(branch, flags & Flags::NON_UNIFORM);
    }
    module.replace(inst, &results);
    guarded
}
