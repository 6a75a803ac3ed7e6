//! The optimizer, tested from outside.

mod alias;
mod files;
mod limits;
mod passes;
mod whole_program;
