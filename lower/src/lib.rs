//! Passes that make a tepui module fit a target: layout, explicit IO and legalizing.
//!
//! Memory is lowered in this order: [`assign_layout`] gives offsets to the memory that the application does
//! not lay out, [`lower_explicit_io`] turns derefs into addresses in the [formats](AddressFormats) that the
//! caller picks, and passes such as [`split_accesses`] then shape the accesses for the hardware.
//! [`legalize()`] rewrites the operations and types that a target lacks.
#![forbid(unsafe_code)]

mod address;
mod alignment;
mod control;
mod explicit_io;
mod extent;
mod layout;
mod legalize;
mod resources;
mod robust;
mod shape;
mod wildcard;
mod zero_shared;

pub use address::{Address, AddressFormat, AddressFormats, Base, built_in_formats};
pub use alignment::alignment_of;
pub use control::{leave_ssa, reduce_control_flow, require_plain_control_flow};
pub use explicit_io::{lower_explicit_io, lower_explicit_io_with};
pub use extent::{block_size, size_of};
pub use layout::{Footprint, LayoutRules, assign_layout};
pub use legalize::{Choice, Features, Target, UnknownFeature, is_spec_op, legalize};
pub use resources::{AddressTable, Resources};
pub use robust::{clamp_indices, guard_accesses};
pub use shape::{
    AccessRequest, AccessShape, advance, fold_offsets, infer_alignment, merge_accesses, split_accesses,
};
pub use wildcard::expand_wildcard_copies;
pub use zero_shared::zero_shared_memory;
