//! Everything that can go wrong between reading a module and writing it.

use crate::{ir, spirv};

/// Why a module could not be compiled. Its text includes the place and the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The SPIR-V was refused.
    #[error(transparent)]
    Read(#[from] spirv::front::Error),
    /// The IR text was refused.
    #[error(transparent)]
    Parse(#[from] ir::ParseError),
    /// The input has no SPIR-V header, and is not text either.
    #[error("byte {offset}: this is neither SPIR-V nor UTF-8 text")]
    #[non_exhaustive]
    NotText {
        /// Where the first byte that is not UTF-8 lies.
        offset: usize,
    },
    /// The module broke a rule of the IR before any pass ran.
    #[error(transparent)]
    Invalid(ir::Error),
    /// No pass has this name.
    #[error("there is no pass `{0}`")]
    UnknownPass(String),
    /// A pass refused the module.
    #[error("{pass}: {cause}")]
    #[non_exhaustive]
    Refused {
        /// The pass's name.
        pass: String,
        /// What it said.
        cause: ir::Error,
    },
    /// A pass left the module invalid, which is a fault in the pass.
    #[error("`{pass}` left the module invalid: {cause}")]
    #[non_exhaustive]
    Broken {
        /// The pass's name.
        pass: String,
        /// What the validator said.
        cause: ir::Error,
    },
    /// SPIR-V for Vulkan cannot express the module.
    #[error(transparent)]
    Write(ir::Error),
}
