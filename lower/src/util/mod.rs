//! Helpers that several passes share. None is a pass.

pub(crate) mod chain;
pub(crate) mod entry_work;
pub(crate) mod extent;
pub(crate) mod index_input;
