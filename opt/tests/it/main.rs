//! The optimizer, tested from outside.

mod alias;
mod limits;
mod whole_program;
