//! Passes that prepare a module for SPIR-V. Each takes valid IR and leaves valid IR that has the same meaning.
//!
//! [`write`](crate::write) runs them all, so call them only to see what they do. Running one twice changes nothing more.

pub(crate) mod exits;
pub(crate) mod legal;
mod logical;
mod opencl_std;
pub(crate) mod restrictions;
pub(crate) mod rounding;
mod sample_shading;
mod storage_only;
mod views;

use tepui_ir::{Error, Flags, Module};

pub use exits::shorten_exits;
pub use legal::legalize_for_spirv;
pub use opencl_std::select_opencl_std;
pub use rounding::expand_rounding_modes;
pub use sample_shading::declare_sample_id;
pub use storage_only::widen_storage_only_types;
pub use views::raise_explicit_io;

use crate::lookahead::Lookahead;

/// The passes that writing starts with, in order, by their names in tepui's registry.
pub const PASS_NAMES: &[&str] = &[
    "declare-sample-id",
    "raise-explicit-io",
    "select-opencl-std",
    "widen-storage-only-types",
    "legalize-for-spirv",
    // The legalizer may have built vectors of such types.
    "widen-storage-only-types",
    "expand-rounding-modes",
    // Those passes may have built more ops that a kernel has only in `OpenCL.std`.
    "select-opencl-std",
    "mark-non-uniform-operands",
    "expand-wildcard-copies",
    "shorten-exits",
];

/// Runs [`PASS_NAMES`]. The one walk that the writer needs anyway also shows which of them have nothing to do.
pub(crate) fn run_all(module: &mut Module) -> Result<Box<Lookahead>, Error> {
    declare_sample_id(module);
    raise_explicit_io(module)?;
    select_opencl_std(module)?;
    let widened = widen_storage_only_types(module)?;
    let (legalized, mut lookahead) = legal::legalize_and_look_ahead(module)?;
    if legalized.changed() && widen_storage_only_types(module)?.changed() {
        lookahead.renew(module);
    }
    logical::check_logical_rules(module, &lookahead)?;
    let rounded = expand_rounding_modes(module);
    if rounded.changed() {
        lookahead.renew(module);
    }
    if (widened | legalized | rounded).changed() && select_opencl_std(module)?.changed() {
        lookahead.renew(module);
    }
    if lookahead.has_non_uniform_accesses || module.may_have_flags(Flags::NON_UNIFORM) {
        module.mark_non_uniform_operands();
    }
    if lookahead.has_wildcards {
        tepui_lower::expand_wildcard_copies(module)?;
        lookahead.renew(module);
    }
    if exits::shorten(module, &lookahead)?.changed() {
        lookahead.renew(module);
    }
    Ok(lookahead)
}
