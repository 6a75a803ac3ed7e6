//! The optimizer of tepui: passes that keep a module's meaning and make it cheaper.
//!
//! [`optimize`] runs them all, fused into a few walks. Each is also a function of its own. All take a valid
//! module and leave one, and all take time in proportion to their input and output. One that fails, as
//! when the module would grow too far, leaves the module fit only to be printed.
//!
//! ```
//! use tepui_ir::Module;
//!
//! let mut module = Module::parse(
//!     "tepui 1
//!      fn @six() -> u32 {
//!        %two = iadd 1, 1
//!        %six = imul %two, 3
//!        return %six
//!      }",
//! )?;
//! tepui_opt::optimize(&mut module, &tepui_opt::Options::default())?;
//! assert!(module.to_string().contains("return 6"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod arithmetic;
mod capabilities;
mod code_size;
mod continuing;
mod dead_code;
mod dead_declarations;
mod edit;
mod entry_point;
mod factor;
mod inline;
mod kernels;
mod legalize_hlsl;
mod multimap;
mod overlap;
mod passes;
mod pipeline;
mod privates;
mod promote;
mod rematerialize;
pub mod rules;
mod simplify;
mod sink;
mod specialize;
mod tables;
mod whole_program;

pub use capabilities::trim_capabilities;
pub use dead_code::remove_dead_code;
pub use dead_declarations::{remove_dead_functions, remove_dead_variables};
pub use entry_point::select_entry_point;
pub use factor::factor_products;
pub use inline::inline_functions;
pub use kernels::{drop_blanket_hints, narrow_generic_pointers, recover_typed_derefs, slice_locals};
pub use legalize_hlsl::legalize_hlsl;
pub use passes::*;
pub use pipeline::{Budget, Options, optimize, optimize_within};
pub use privates::{privates_to_locals, repair_deref_modes};
pub use promote::{split_variables, variables_to_ssa};
pub use rematerialize::rematerialize_derefs;
pub use sink::sink_instructions;
pub use specialize::{SpecValue, spec_id_by_name, specialize, specialize_to_defaults};
pub use tables::locals_to_tables;
pub use tepui_ir::analysis::{Overlap, compare_derefs};
pub use whole_program::{inline_all_functions, keep_entry_point};
