//! The reference interpreter of tepui. It runs a module at any stage, and reports what a GPU would hide.
//!
//! ```
//! use tepui_exec::{Buffer, Job};
//! use tepui_ir::Module;
//!
//! let module = Module::parse(
//!     r#"tepui 1
//!     struct $Data block { count: u32 [offset(0)] }
//!     var @data: ssbo $Data [binding(0, 0)]
//!     entry compute "main" @main [workgroup_size(4, 1, 1)]
//!     fn @main() {
//!       %data = deref.var @data
//!       %count = deref.struct %data, 0
//!       %old = atomic.iadd %count, 10
//!       return
//!     }"#,
//! )?;
//! let job = Job::new([Buffer::of_words("data", &[2]).bound_at(0, 0)]);
//! let outcome = tepui_exec::run(&module, &job)?;
//! assert_eq!(outcome.buffers[0].words(), [42]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Program`] is an entry point made ready for a job. Use one to give [`Intrinsics`] a meaning, to
//! [find data races](Program::find_races), or to step each [`Invocation`] under a memory and a schedule of
//! your own.
//!
//! # How the crate is layered
//!
//! Each layer uses only those before it in this table, and the imports between files form no cycle.
//!
//! | Layer | Modules | What it holds |
//! |---|---|---|
//! | 1. Basic types | `error`, `memory`, `texel` | Findings, registers and bytes with their undefined bits, formats |
//! | 2. Input and output | `job`, `outcome` | What a run starts from and ends with |
//! | 3. Compiled code | `program` | Flat steps over registers, memory objects, and pointers into them |
//! | 4. Compiler | `compile` | Translates an entry point to a `Program` |
//! | 5. Inner loop | `machine` | Runs the steps of one invocation against a `Host` |
//! | 6. Race detector | `races` | Follows the accesses and barriers of a run with vector clocks |
//! | 7. Hosts | `dispatch`, `stepping` | Schedule a whole job, or hand each memory access to the caller |
#![forbid(unsafe_code)]

mod compile;
mod dispatch;
mod error;
mod job;
mod machine;
mod memory;
mod outcome;
mod program;
mod races;
mod stepping;
mod texel;

pub use compile::{MemoryMap, NamedScalar};
pub use dispatch::intrinsic::{Call, CallError, Intrinsics};
pub use error::{Error, Finding, FindingKind, InvocationId};
pub use job::{Buffer, Expectation, Image, Job, KernelArgument, Launch, Port, Reading, Sampler};
pub use job::{ClaimKind, OutcomeClaim, Variation, VariedInput};
pub use memory::Memory;
pub use outcome::{Contents, Outcome};
pub use program::Program;
pub use races::{AccessKind, MissingLink, Race, RaceReport, RacingAccess};
pub use stepping::{Datum, Dependencies, Event, Invocation, MemoryAccess};
pub use tepui_ir::Descriptor;

/// Runs the job to its end. What the job expects is left for [`Outcome::check`].
///
/// # Errors
///
/// If the module is invalid or needs what the interpreter lacks, the job does not fit it, or a [`Finding`] stops
/// the run.
pub fn run(module: &tepui_ir::Module, job: &Job) -> Result<Outcome, Error> {
    Program::new(module, job)?.run()
}
