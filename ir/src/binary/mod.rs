//! The binary form, `.tepb`: a module as bytes, for shader caches. `docs/ir.md` states what it guarantees.
//!
//! Writing walks the module in program order, and numbers each thing when it is first needed. So the bytes depend on
//! neither handles nor on what edits have left behind. Reading is one pass over the bytes, which builds the module
//! from start to end and turns each number back into a handle.
//!
//! | File | Its job |
//! |---|---|
//! | [`header`] | The magic number, version, length and checksum |
//! | [`sections`] | The order of everything after the header |
//! | [`definitions`] | Types, constants and the other things that are written once and then named by number |
//! | [`code`] | Regions and instructions |
//! | [`debug`] | Source-level debug information |
//! | [`schema`] | The number of each variant, flag and field. **A new op, flag or field is added here** |
//! | [`wire`] | The trait that pairs writing a thing with reading it, and the macros that the schema is written in |
//! | [`state`] | The encoder's and the decoder's tables, and how handles become numbers |
//! | [`stream`] | Numbers and strings |
//!
//! # Untrusted bytes
//!
//! The decoder does not run the validator, which would take longer than decoding does. It checks what is needed for
//! itself and the validator to be safe: every number is in its table, every count is paid for by bytes of input,
//! nesting is within the [limits](crate::limits), and types and constants are well formed. The last is needed because
//! the validator's messages print the module, and the printer recurses over those.
//!
//! # Changing the format
//!
//! A new variant, flag or optional field takes a new number, and needs no new version: older files do not use that
//! number, and older releases refuse it. Any other change raises [`header::VERSION`], and the decoder must go on
//! reading every earlier version.

#[macro_use]
mod wire;

mod code;
mod debug;
mod definitions;
mod error;
mod header;
mod schema;
mod sections;
mod state;
mod stream;

pub use error::BinaryError;

use crate::Module;

/// The error is boxed so that a result fits in registers.
type Result<T> = std::result::Result<T, Box<BinaryError>>;

impl Module {
    /// The binary form of the module, which must be [valid](Self::validate). It may be at any stage of compilation.
    ///
    /// Nothing that the module uses is lost. The bytes depend on the program alone, not on the edits that led to it or on
    /// the platform, so their hash can be a cache key. Every later release reads them.
    ///
    /// ```
    /// # use tepui_ir::Module;
    /// let module = Module::parse("tepui 1 fn @f(%x: u32) -> u32 { %y = ineg %x  return %y }")?;
    /// let bytes = module.to_binary();
    ///
    /// let loaded = Module::from_binary(&bytes)?;
    /// assert_eq!(loaded.to_string(), module.to_string());
    /// assert_eq!(loaded.to_binary(), bytes);
    /// assert!(Module::from_binary(&bytes[..bytes.len() - 1]).is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn to_binary(&self) -> Vec<u8> {
        header::seal(&sections::write(self))
    }

    /// Loads what [`to_binary`](Self::to_binary) wrote, in this release or an earlier one.
    ///
    /// A checksum detects damage, so the module is not validated again. **Call [`validate`](Self::validate) on the
    /// result if someone could have forged the bytes**, since passes may panic on an invalid module. This function
    /// itself panics on no input.
    ///
    /// # Errors
    ///
    /// If the bytes are not the binary form, are damaged or truncated, or come from a later release.
    pub fn from_binary(bytes: &[u8]) -> std::result::Result<Self, BinaryError> {
        sections::read(header::open(bytes)?, Self::with_capacity).map_err(|error| *error)
    }

    /// As [`from_binary`](Self::from_binary), into the memory of a module that is no longer needed.
    pub fn from_binary_reusing(bytes: &[u8], mut spent: Self) -> std::result::Result<Self, BinaryError> {
        let emptied = |instructions| {
            spent.clear();
            spent.reserve(instructions);
            spent
        };
        sections::read(header::open(bytes)?, emptied).map_err(|error| *error)
    }

    /// Whether the bytes start as the binary form does. They may still be damaged or truncated.
    pub fn is_binary(bytes: &[u8]) -> bool {
        header::is_recognized(bytes)
    }
}
