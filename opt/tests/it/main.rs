//! The optimizer, tested from outside.

mod alias;
mod limits;
mod own_rules;
mod whole_program;
