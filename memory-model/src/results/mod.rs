//! What a search reports. These are plain data, which `explore` and `describe` fill in.

pub(crate) mod check;
pub(crate) mod fault;
mod picture;
pub(crate) mod report;
pub(crate) mod witness;
