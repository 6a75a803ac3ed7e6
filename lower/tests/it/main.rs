//! Tests of the lowering passes through their public interface.

mod control;
mod legalize;
mod memory;
mod subgroups;
mod texture;
