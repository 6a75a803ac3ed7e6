//! From derefs to the memory accesses that hardware has.
//!
//! [`layout`] gives offsets, [`explicit_io`] replaces derefs with addresses in an [`address`] format, [`robust`] keeps
//! those in bounds, and [`shaping`] merges and splits the accesses. The other passes deal with one kind of memory each.

pub(crate) mod address;
pub(crate) mod address_table;
pub(crate) mod constant_data;
pub(crate) mod explicit_io;
pub(crate) mod layout;
mod local_uses;
pub(crate) mod locals;
pub(crate) mod outputs;
pub(crate) mod resources;
pub(crate) mod robust;
pub(crate) mod shaping;
pub(crate) mod wildcard;
pub(crate) mod zero_shared;
