//! Searches for the smallest litmus test on which two models differ, or that passes break.
//!
//! ```
//! use tepui_memory_model::Model;
//! use tepui_memory_model::distinguish::{Bound, Kind, between_models};
//!
//! let stricter = Model::parse("stricter", r#"include "vulkan.cat" acyclic po | rf"#)?;
//! let conclusion = between_models([&Model::vulkan(), &stricter], &Kind::OF_MODELS, &Bound::for_models(), |_| {})?;
//! let load_buffering = conclusion.difference.unwrap();
//! assert_eq!((load_buffering.events, load_buffering.kind, load_buffering.side), (4, Kind::Outcome, 0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// bound       Which tests are searched.
// conclusion  What a search gives.
// program     A test's code, and its text.
// unknown     An execution whose events and relations are inputs of a circuit.
// decode      Turns a solution of that circuit into a test.
// models      The search for a difference between models.
// vocabulary  The threads that passes are tried on, and the threads that observe those.
// trace       Tells whether passes have changed what a thread does.
// passes      The search for a program that passes break.
mod bound;
mod conclusion;
mod decode;
mod models;
mod passes;
mod program;
mod trace;
mod unknown;
mod vocabulary;

pub use bound::{Bound, Features};
pub use conclusion::{Conclusion, Difference, Error, Kind, Progress};
pub use models::between_models;
pub use passes::against_passes;
