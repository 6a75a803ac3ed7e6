//! A shader compiler as a library: SPIR-V in, a structured SSA IR with derefs, lowering and optimization,
//! SPIR-V out.
//!
//! [`read`] makes a [`Module`], a [`Pipeline`] runs passes on it, and [`write()`] gives SPIR-V again:
//!
//! ```
//! use tepui::{Options, Pipeline, lower::AddressFormats};
//!
//! # let text = b"tepui 1 entry compute \"main\" @main [workgroup_size(1, 1, 1)] fn @main() {}";
//! # let words = tepui::write(tepui::read(text)?)?;
//! # let spirv = &words.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>();
//! let mut options = Options::default();
//! options.lower_io = Some(AddressFormats::default());
//!
//! let mut module = tepui::read(spirv)?;
//! Pipeline::standard(options).run(&mut module)?;
//! let words: Vec<u32> = tepui::write(module)?;
//! # Ok::<(), tepui::Error>(())
//! ```
//!
//! A driver describes its machine in the same [`Options`], with a [`BackEnd`].
//!
//! The passes in [`lower`] and [`opt`] are plain functions, which need no pipeline to be called.
//!
//! Whatever [`read`] returns is valid. Passes and the writer take that on trust, and may panic on a module that is
//! not. So call [`Module::validate`] on one that you have built or edited.
#![forbid(unsafe_code)]

mod context;
mod error;
#[cfg(feature = "flags")]
pub mod flags;
mod link;
mod pipeline;
pub mod reflect;
mod stats;

pub use context::Context;
pub use error::Error;
pub use link::link_pipeline;
pub use pipeline::{BackEnd, EntrySelector, NamedPass, Options, PassReport, Pipeline, TargetEnv};
pub use stats::Stats;
#[cfg(feature = "exec")]
#[doc(inline)]
pub use tepui_exec as exec;
pub use tepui_ir::{LinkOutput, Module, Progress, link_modules};
#[cfg(feature = "memory-model")]
#[doc(inline)]
pub use tepui_memory_model as memory_model;
#[doc(inline)]
pub use {tepui_ir as ir, tepui_lower as lower, tepui_opt as opt};

/// SPIR-V to IR and back.
pub mod spirv {
    #[doc(inline)]
    pub use {tepui_spirv_back as back, tepui_spirv_front as front};
}

/// Reads a SPIR-V binary of either byte order, IR text, or [binary IR](Module::to_binary).
/// They are told apart by content.
///
/// All three are validated. A shader cache of your own loads faster through [`Context::read_trusted`].
///
/// # Errors
///
/// If the bytes are none of these, or are damaged, or break a rule of the IR, or use what tepui does not support.
pub fn read(bytes: &[u8]) -> Result<Module, Error> {
    if Module::is_binary(bytes) {
        return validated(Module::from_binary(bytes)?);
    }
    read_with(bytes, tepui_spirv_front::read)
}

/// Binary IR has a checksum against damage, but anyone can compute one.
fn validated(module: Module) -> Result<Module, Error> {
    module.validate().map_err(Error::Invalid)?;
    Ok(module)
}

/// Reads SPIR-V or text.
fn read_with(
    bytes: &[u8],
    read_spirv: impl FnOnce(&[u8]) -> Result<Module, tepui_spirv_front::Error>,
) -> Result<Module, Error> {
    // A damaged binary goes to the SPIR-V reader too, which says best what is wrong with it. The magic number
    // starts with one of these bytes, and a header holds a zero. So does UTF-16, which starts with a byte from 0xfe up.
    let is_binary = matches!(bytes, [0x03 | 0x07, ..])
        || matches!(bytes, [..0xfe, ..]) && bytes.iter().take(20).any(|&byte| byte == 0);
    if is_binary {
        return Ok(read_spirv(bytes)?);
    }
    let text = str::from_utf8(bytes).map_err(|error| Error::NotText { offset: error.valid_up_to() })?;
    Module::parse(text).map_err(|error| Error::of_text(text, error))
}

/// Writes a valid module as SPIR-V. To keep the module, call [`spirv::back::write`].
///
/// # Errors
///
/// If it holds something that SPIR-V for Vulkan cannot express, such as a driver's own intrinsic.
pub fn write(module: Module) -> Result<Vec<u32>, Error> {
    tepui_spirv_back::write_owned(module).map_err(Error::Write)
}
