//! The number that each variant, flag and optional field has in a file.
//!
//! **Never change or reuse a number here**, nor the order of fields: stored files depend on them. Give whatever is new
//! the next free number, wherever it stands in its declaration. [`wire`](super::wire) explains the macros.
//!
//! The few records that exist only in this format are numbered beside the code that uses them.
//!
//! ALU ops are not listed. A file spells out the name of each one that it uses, and the text form keeps those stable.

mod declarations;
mod flags;
mod ops;
mod types;

pub(super) use flags::InstFlags;
