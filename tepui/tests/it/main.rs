//! Tests of the library as a whole.

mod address_formats;
mod binary;
mod buffer_offsets;
mod context;
mod debug_info;
mod end_to_end;
mod files;
mod fixtures;
mod generous_kernel;
mod growth;
mod interface;
mod limits;
mod memory_model;
mod mutations;
mod pipeline;
mod properties;
mod reflect;
mod robust;
mod robust_modes;
mod subgroups;
mod target;
mod valid_input;
