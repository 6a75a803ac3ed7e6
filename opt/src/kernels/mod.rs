//! The passes that only OpenCL kernels need, where pointers are addresses that C may cast, step and make generic.
//!
//! They recover what a shader states outright: each pointer's mode, the member that an access touches, and locals
//! that are only loaded and stored. The passes that shaders use then do the rest.

mod calls;
mod generic;
mod layout;
mod sized_copy;
mod slices;
mod typed_derefs;

use tepui_ir::{Alignment, Builder, Error, Inst, Module, Pointer, Progress, Value};

use crate::edit::is_optimizable;
pub use calls::drop_blanket_hints;
pub(crate) use calls::exported_kernels;
pub use generic::narrow_generic_pointers;
pub use slices::slice_locals;
pub use typed_derefs::recover_typed_derefs;

/// The most times that [`resolve_pointers`] slices. Each time resolves one level of pointers that are held in locals.
const MAX_LEVELS: usize = 4;

/// Runs the passes on pointers, and puts the locals that they free in SSA form.
#[cold]
pub(crate) fn resolve_pointers(module: &mut Module) -> Result<Progress, Error> {
    let mut progress = Progress::Unchanged;
    for _ in 0..MAX_LEVELS {
        if !slice_locals(module)?.changed() {
            break;
        }
        progress = Progress::Changed | crate::variables_to_ssa(module)?;
    }
    let retyped = narrow_generic_pointers(module)? | recover_typed_derefs(module)?;
    // A cast keeps its local in memory even when nothing uses it.
    if retyped.changed() && slices::has_locals(module) {
        progress |= crate::remove_dead_code(module)? | crate::variables_to_ssa(module)?;
    }
    Ok(progress | retyped)
}

/// Whether simplifying the code may have given [`resolve_pointers`] more to do.
pub(crate) fn may_have_unresolved_pointers(module: &Module) -> bool {
    module.is_kernel() && (slices::has_locals(module) || generic::has_generic_pointers(module))
}

fn optimizable_insts(module: &Module) -> impl Iterator<Item = Inst> {
    let functions = module.iter_functions().filter(|&function| is_optimizable(module, function));
    functions.flat_map(|function| module.insts_within(module[function].body()))
}

/// Casts a pointer, unless it has that type already.
fn cast(b: &mut Builder, pointer: Value, to: Pointer) -> Value {
    if b.pointer_of(pointer) == Some(to) { pointer } else { b.deref_cast(pointer, to, Alignment::default()) }
}
