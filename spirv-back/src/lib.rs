//! Writes tepui's IR as SPIR-V that Vulkan accepts.
#![forbid(unsafe_code)]

mod legal;
mod views;

use tepui_ir::{Error, Module};

/// Writes a module as SPIR-V.
pub fn write(module: &Module) -> Result<Vec<u32>, Error> {
    write_owned(module.clone())
}

/// Writes a module as SPIR-V, without copying it first.
pub fn write_owned(mut module: Module) -> Result<Vec<u32>, Error> {
    views::access_through_views(&mut module)?;
    legal::legalize_for_spirv(&mut module)?;
    Err(Error::unsupported("writing SPIR-V"))
}
