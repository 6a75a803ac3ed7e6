//! Boolean satisfiability, with which `distinguish` searches all executions of a size at once.
//!
//! `solver` decides clauses, `circuit` builds gates on top of it, and `matrix` builds sets and relations of gates.

mod activity;
mod circuit;
mod matrix;
mod solver;

pub(crate) use circuit::Circuit;
pub(crate) use matrix::Matrix;
pub(crate) use solver::Literal;
