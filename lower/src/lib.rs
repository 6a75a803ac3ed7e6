//! Passes that make a tepui module fit a target: layout, explicit IO and legalizing.
//!
//! Memory is lowered in this order: [`assign_layout`] gives offsets to the memory that the application does
//! not lay out, [`lower_explicit_io`] turns derefs into addresses in the [formats](AddressFormats) that the
//! caller picks, and passes such as [`split_accesses`] then shape the accesses for the hardware.
//! [`legalize()`] rewrites the operations and types that a target lacks.
//!
//! For a back end, [`lower_system_values`], [`lower_stage_io`], [`lower_handles`], [`locals_to_selects`] and
//! [`locals_to_scratch`] remove the other derefs, and a [`Summary`] says what is needed to launch the shader.
//!
//! Each pass takes a [valid](tepui_ir::Module::validate) module and leaves one. It fails if a pass that it needs has
//! not run, or the module holds what it cannot rewrite, or would grow too far. The module is then fit only to be printed.
//!
//! ```
//! use tepui_ir::Module;
//! use tepui_lower::{AddressFormats, LayoutRules, assign_layout, lower_explicit_io};
//!
//! let mut module = Module::parse(
//!     "tepui 1
//!      var @tile: shared array<f32, 64>
//!      fn @clear(%index: u32) {
//!        %tile = deref.var @tile
//!        %element = deref.array %tile, %index
//!        store %element, 0.0
//!      }",
//! )?;
//! let formats: AddressFormats = "shared=offset16".parse()?;
//! assign_layout(&mut module, formats.modes(), &LayoutRules::std430())?;
//! lower_explicit_io(&mut module, &formats)?;
//! assert!(module.to_string().contains("store_at offset shared(@tile)"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod control;
mod interface;
mod legalize;
mod memory;
mod precision;
mod subgroup;
mod texture;
mod util;

pub use control::discard::{Discard, demote_to_discard, discard_to_demote};
pub use control::preamble::{Preamble, move_to_preamble};
pub use control::{leave_ssa, reduce_control_flow, require_plain_control_flow};
pub use interface::handles::{HandleKind, HandleRequest, HandleTable, lower_handles};
pub use interface::summary::Summary;
pub use interface::{link_stages, lower_stage_io, lower_system_values, pack_varyings};
pub use legalize::{Choice, Features, Target, expand_opencl_std, legalize};
pub use memory::address::{Address, AddressFormat, AddressFormats, Base, built_in_formats};
pub use memory::address_table::{address_table, lower_explicit_io_through_table};
pub use memory::constant_data::{constant_data, lower_constant_data};
pub use memory::explicit_io::{lower_explicit_io, lower_explicit_io_with};
pub use memory::layout::{Footprint, LayoutRules, assign_layout};
pub use memory::locals::{locals_to_scratch, locals_to_selects};
pub use memory::outputs::outputs_to_locals;
pub use memory::resources::Resources;
pub use memory::robust::{clamp_indices, guard_accesses};
pub use memory::shaping::{
    AccessLimits, AccessRequest, AccessShape, fold_offsets, infer_alignment, merge_accesses, split_accesses,
};
pub use memory::wildcard::expand_wildcard_copies;
pub use memory::zero_shared::zero_shared_memory;
pub use precision::{Precision, fold_conversions, narrow_relaxed, pair_operations};
pub use subgroup::{
    combine_uniform_atomics, fold_subgroup_size, has_cooperative_matrices, lower_cooperative_matrices,
    lower_non_uniform_access, lower_subgroup_ops,
};
pub use texture::{
    DescriptorField, DescriptorRequest, TextureFeatures, TextureLowering, lower_image_formats,
    lower_textures, split_combined_samplers,
};
pub use util::extent::{block_size, size_of};

/// For tepui's other crates, which depend on this exact version. Like every hidden item, it may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::legalize::is_spec_op;
    pub use crate::memory::explicit_io::members::holds_narrow;
    pub use crate::memory::shaping::advance;
    pub use crate::util::extent::product;
}
