//! Memory models, written in the `cat` language.
//!
//! `syntax` parses the text, `compile` turns it into the graph of operations that `model` defines, and `evaluate`
//! computes that graph's nodes for an execution. For example, `acyclic po | rf` becomes these nodes, and the
//! axiom holds if the last is empty:
//!
//! ```text
//! n0 = po    n1 = rf    n2 = n0 | n1    n3 = n2+    n4 = id    n5 = n3 & n4
//! ```

mod compile;
mod encode;
mod evaluate;
mod model;
mod syntax;

pub(crate) use encode::EncodedVerdict;
pub(crate) use evaluate::Evaluation;
pub use model::Model;
pub(crate) use model::NodeId;
