//! Tests of the library as a whole.

mod address_formats;
mod binary;
mod buffer_offsets;
mod context;
mod end_to_end;
mod files;
mod fixtures;
mod generous_kernel;
mod growth;
mod interface;
mod kernels;
mod libraries;
mod limits;
mod memory_model;
mod mutations;
mod optimized_kernels;
mod pipeline;
mod properties;
mod reflect;
mod robust;
mod robust_modes;
mod structurize;
mod subgroups;
mod target;
mod unstructured_kernels;
mod valid_input;
