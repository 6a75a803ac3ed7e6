//! Every outcome that a memory model allows a tepui module.
//!
//! A [`Model`] is text in the `cat` language. A [`Subject`] is a compute shader with a job, or a
//! [`LitmusTest`] turned into one. [`explore()`] enumerates the executions that the model finds consistent.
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

// Each module imports only from those above it in this list.
//
// source     The scanner for models and tests, and its errors.
// error      The errors of a search.
// forward_progress  The schedulers, and which threads each must run.
// options    The limits of a search.
// execution  Events, execution graphs and the layout of threads.
// formula    The Boolean formulas of litmus tests.
// subject    The module and job that are explored.
// results    Reports, outcomes, races, faults and witnesses.
// sat        A SAT solver, and circuits for it.
// cat        Compiles a model, and evaluates it on an execution graph.
// thread     Runs one invocation, and gives its events.
// search     Enumerates the consistent execution graphs.
// relevance  Picks the events of an execution that a witness shows.
// describe   Turns an execution graph into a witness or a fault.
// claims     Checks a job's claims against a report.
// explore    Collects a search's executions into a report.
// litmus     Parses litmus tests, and answers their questions.
// distinguish  Searches for a test on which two models differ, or that passes break.
mod cat;
mod claims;
mod describe;
pub mod distinguish;
mod error;
mod execution;
mod explore;
mod formula;
mod forward_progress;
mod litmus;
mod options;
mod relevance;
mod results;
mod sat;
mod search;
mod source;
mod subject;
mod thread;

pub use cat::Model;
pub use error::Error;
pub use explore::explore;
pub use forward_progress::{ForwardProgress, Scheduler};
pub use litmus::{Answer, LitmusTest, Termination, Verdict};
pub use options::{Completeness, Options, SearchProgress};
pub use results::check::{PassCheck, Soundness};
pub use results::fault::{Fault, FaultKind, StuckThread};
pub use results::report::{ClaimVerdict, Outcome, Race, RacingAccess, Report};
pub use results::witness::Witness;
pub use source::SourceError;
pub use subject::Subject;
