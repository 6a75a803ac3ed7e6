//! Float operations in terms of those that hardware has, for any number of lanes.

pub(super) mod division;
pub(super) mod formulas;
pub(super) mod packing;
pub(super) mod saturate;
