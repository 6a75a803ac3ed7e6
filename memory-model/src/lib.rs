//! Every outcome that a memory model allows a tepui module.
//!
//! A [`Model`] is text in the `cat` language. A [`Subject`] is a compute shader with a job, or a
//! [`LitmusTest`] turned into one. [`explore`] enumerates the executions that the model finds consistent.
//!
//! ```
//! use tepui_exec::{Buffer, Job};
//! use tepui_ir::Module;
//! use tepui_memory_model::{Model, Options, Subject, explore};
//!
//! let module = Module::parse(
//!     r#"tepui 1
//!     struct $Data block { count: u32 [offset(0)] }
//!     var @data: ssbo $Data [binding(0, 0)]
//!     entry compute "main" @main [workgroup_size(2, 1, 1)]
//!     fn @main() {
//!       %data = deref.var @data
//!       %count = deref.struct %data, 0
//!       %old = load %count
//!       %new = iadd %old, 1
//!       store %count, %new
//!       return
//!     }"#,
//! )?;
//! let job = Job::new([Buffer::of_words("count", &[0]).bound_at(0, 0)]);
//! let report = explore(&Subject::new(module, job), &Model::vulkan(), &Options::default())?;
//! let outcomes: Vec<_> = report.outcomes.iter().map(|outcome| outcome.to_string()).collect();
//! assert_eq!(outcomes, ["count = 1", "count = 2"]);
//! assert!(!report.races.is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod bits;
mod cat;
mod check;
mod event;
mod fault;
mod litmus;
mod options;
mod report;
mod search;
mod source;
mod subject;
mod thread;
mod witness;

pub use cat::Model;
pub use check::{PassCheck, Soundness};
pub use fault::{Fault, FaultKind, StuckThread};
pub use litmus::{Answer, LitmusTest, Verdict};
pub use options::{Completeness, Options, SearchProgress};
pub use report::{Outcome, Race, RacingAccess, Report, explore};
pub use source::SourceError;
pub use subject::Subject;
pub use witness::Witness;

/// Why a subject could not be explored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The interpreter or the explorer cannot run the module with the job.
    #[error(transparent)]
    Run(#[from] tepui_exec::Error),
    /// A test asks something that the model cannot answer.
    #[error(transparent)]
    Source(#[from] SourceError),
}

impl From<tepui_ir::Error> for Error {
    fn from(error: tepui_ir::Error) -> Self {
        Self::Run(error.into())
    }
}
