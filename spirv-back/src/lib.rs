//! Writes tepui's IR as SPIR-V that Vulkan accepts.
//!
//! Writing has two halves. First, the passes in [`prepare`] rewrite what SPIR-V cannot say. Then the writer encodes the
//! module as it is, declaring each type and constant once, when it is first needed.
//!
//! ```
//! let module = tepui_ir::Module::parse(
//!     r#"tepui 1
//!     entry compute "main" @main [workgroup_size(64, 1, 1)]
//!     fn @main() { return }"#,
//! )?;
//! let words = tepui_spirv_back::write(&module)?;
//! assert_eq!(words[..2], [0x0723_0203, 0x0001_0300]); // SPIR-V 1.3
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod annotations;
mod assembly;
mod debug_info;
mod function;
mod kernel;
mod lookahead;
mod module;
pub mod prepare;
mod section;
mod writer;

use tepui_ir::{Error, Module};

pub use assembly::to_assembly;

/// Writes a valid module as SPIR-V of the version that its environment states.
///
/// # Errors
///
/// If the module holds something that SPIR-V for Vulkan cannot express, such as a driver's own intrinsic.
pub fn write(module: &Module) -> Result<Vec<u32>, Error> {
    write_owned(module.clone())
}

/// As [`write()`], without the copy that the passes before writing need.
pub fn write_owned(mut module: Module) -> Result<Vec<u32>, Error> {
    write_in_place(&mut module)
}

/// As [`write_owned`], for a caller that wants the module's memory back. The passes before writing change the module.
pub fn write_in_place(module: &mut Module) -> Result<Vec<u32>, Error> {
    let (lookahead, mut tables) = (prepare::run_all(module)?, module.take_scratch());
    let words = writer::Writer::new(module, &lookahead, &mut tables).write_module();
    module.keep_scratch(lookahead);
    module.keep_scratch(tables);
    words
}

/// As [`write()`], into rspirv's form.
///
/// # Errors
///
/// Also if rspirv's loader refuses the module, as it does some valid ones.
pub fn to_rspirv(module: &Module) -> Result<rspirv::dr::Module, Error> {
    rspirv::dr::load_words(write(module)?)
        .map_err(|refusal| Error::unsupported(format!("rspirv cannot load this module: {refusal}")))
}
