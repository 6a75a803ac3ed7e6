//! Layout, explicit IO, robust access and the shaping of accesses.

mod layout;
mod manual;
mod resources;
mod scale;
mod shape;
