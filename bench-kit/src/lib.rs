//! Benchmarks a [tepui] pass on a folder of shaders.
//!
//! Add `tepui-bench` to `[dev-dependencies]`, declare a `[[bench]]` with `harness = false`, and run this with
//! `cargo bench`:
//!
//! ```no_run
//! use tepui_bench::{Corpus, Criterion, PassBenchmark, heap::CountingAllocator};
//! # fn my_pass(_: &mut tepui::Module) -> Result<tepui::Progress, tepui::ir::Error> { unimplemented!() }
//!
//! #[global_allocator]
//! static ALLOCATOR: CountingAllocator = CountingAllocator;
//!
//! fn main() -> Result<(), tepui_bench::Error> {
//!     let mut criterion = Criterion::default().configure_from_args();
//!     let corpus = Corpus::load("shaders")?;
//!     PassBenchmark::new("my-pass", my_pass).after_named(["optimize"])?.run(&mut criterion, &corpus)?;
//!     criterion.final_summary();
//!     Ok(())
//! }
//! ```
//!
//! Criterion times the pass over the whole [`Corpus`], and compares that with the last run. A [`Report`] follows, with
//! the time and the allocations per instruction, and how the time grows with the size of a module.
//!
//! # What is measured
//!
//! - Only the pass is timed. Reading a shader and running the passes that must come first happen once, beforehand.
//!   Each run gets a clone of the result, which is made before the clock starts and dropped after it stops.
//! - An *instruction* is always one of the IR, in the functions of the module that the pass is given:
//!   [`Module::all_insts`](tepui::Module::all_insts) counts them. A SPIR-V file has more, since its types and
//!   decorations are instructions too.
//! - The report takes each module's least time, since noise only ever adds to it. Criterion estimates the mean, which
//!   is higher. Both include one reading of the clock for each module.
//! - A clone has no spare capacity, so a pass that adds an instruction pays for the module's tables to grow.
#![deny(unsafe_code)]

mod benchmark;
mod corpus;
mod error;
mod growth;
pub mod heap;
mod prerequisites;
mod report;
mod spirv;

pub use benchmark::PassBenchmark;
pub use corpus::{Corpus, Exclusion, Shader};
#[doc(no_inline)]
pub use criterion::{self, Criterion};
pub use error::Error;
pub use report::{Measurement, Report};
