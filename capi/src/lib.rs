//! The C API of tepui. `docs/c-api.md` is its manual, and cbindgen makes `include/tepui.h` from these files.
//!
//! Every function has one shape. It checks its pointers and turns them into references (`pointers.rs`), and calls the
//! safe library inside `call` (`context.rs`), which turns an error or a panic into a status and a message.
//!
//! # Safety
//!
//! All functions share one contract. A null or misaligned pointer is reported as an error. Any other pointer must be
//! what its type says: a live object that this library made, an array as long as its count, a string that ends in a
//! zero, or a place for a result. No other thread may use an object while a call has it through a `*mut` pointer.
#![expect(clippy::missing_safety_doc, reason = "the contract is stated once, above")]
#![warn(clippy::undocumented_unsafe_blocks)]

#[cfg(panic = "abort")]
compile_error!("the C API reports a panic as a status, so it must be built with `panic = \"unwind\"`");

mod compile;
mod context;
mod link;
mod module;
mod options;
mod output;
mod pointers;
mod reflection;
mod status;

pub use compile::*;
pub use context::*;
pub use link::*;
pub use module::*;
pub use options::*;
pub use output::*;
pub use reflection::*;
pub use status::*;

/// The version of the library that is loaded, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn tepui_version() -> *const std::ffi::c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
