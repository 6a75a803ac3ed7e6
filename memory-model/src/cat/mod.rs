//! Memory models, written in the `cat` language.
//!
//! `parse` reads the text into the tree of `syntax`. `compile` has `interpret` turn that into the graph of
//! operations that `model` defines, and `evaluate` computes that graph's nodes for an execution. For example,
//! `acyclic po | rf` becomes these nodes, and the axiom holds if the last is empty:
//!
//! ```text
//! n0 = po    n1 = rf    n2 = n0 | n1    n3 = n2+    n4 = id    n5 = n3 & n4
//! ```
//!
//! Most models are no more than that graph. For the others, `choices` picks the partial `orders` that the model
//! leaves open, and runs its `deferred` statements. `vocabulary` fits a model's names to a program,
//! and `fences` refuses a processor's model that would misread it.

mod choices;
mod compile;
mod deferred;
mod encode;
mod evaluate;
mod fences;
mod interpret;
mod model;
mod orders;
mod parse;
mod syntax;
mod value;
mod vocabulary;

pub(crate) use encode::EncodedVerdict;
pub(crate) use evaluate::Evaluation;
pub use model::Model;
pub(crate) use model::NodeId;
