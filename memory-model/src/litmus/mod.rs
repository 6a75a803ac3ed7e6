//! Litmus tests: small programs with questions about their executions.
//!
//! `herd` (with `ptx`), `opencl` and `khronos` parse the syntaxes into the types of `ast` and `questions`.
//! `translate` makes a compute shader of the program, and `judge` searches that shader's executions for the answers.

mod ast;
mod herd;
mod judge;
mod khronos;
mod opcode;
mod opencl;
mod parse;
mod ptx;
mod questions;
mod termination;
mod translate;

pub use judge::{Answer, Verdict};
pub use parse::LitmusTest;
pub use termination::Termination;
