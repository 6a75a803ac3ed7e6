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
//! The passes in [`lower`] and [`opt`] are plain functions, which need no pipeline to be called.
#![forbid(unsafe_code)]

mod error;
mod pipeline;
pub mod reflect;

pub use error::Error;
pub use pipeline::{NamedPass, Options, PassReport, Pipeline};
#[cfg(feature = "exec")]
#[doc(inline)]
pub use tepui_exec as exec;
pub use tepui_ir::{Module, Progress};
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

/// Reads a SPIR-V binary of either byte order, or IR text. They are told apart by content.
pub fn read(bytes: &[u8]) -> Result<Module, Error> {
    const MAGIC: u32 = 0x0723_0203;
    // A damaged binary goes to the SPIR-V reader too, which says best what is wrong with it.
    let is_binary = bytes.starts_with(&MAGIC.to_le_bytes())
        || bytes.starts_with(&MAGIC.to_be_bytes())
        || bytes.iter().take(20).any(|&byte| byte == 0);
    if is_binary {
        return Ok(tepui_spirv_front::read(bytes)?);
    }
    let text = str::from_utf8(bytes).map_err(|error| Error::NotText { offset: error.valid_up_to() })?;
    let module = Module::parse(text).map_err(|error| Error::of_text(text, error))?;
    module.validate().map_err(Error::Invalid)?;
    Ok(module)
}

/// Writes a module as SPIR-V. To keep the module, call [`spirv::back::write`].
pub fn write(module: Module) -> Result<Vec<u32>, Error> {
    tepui_spirv_back::write_owned(module).map_err(Error::Write)
}
