//! Facts about a module that are computed on demand.
//!
//! Each analysis of code borrows the module, so the compiler rejects any attempt to read one that is stale.

mod access;
mod alias;
mod alignment;
mod calls;
mod cfg;
mod deref;
mod divergence;
mod floats;
mod integers;
mod liveness;
pub mod logical;
mod registers;
mod uses;

pub use access::{MemoryAccess, split_constant};
pub use alias::{AliasAnalysis, MemoryLocation, Overlap, compare_derefs};
pub use alignment::alignment_of;
pub use calls::CallGraph;
pub use cfg::{Block, Cfg};
pub use deref::DerefPath;
pub use divergence::Divergence;
pub(crate) use divergence::uniformity;
pub use floats::{FloatClasses, float_classes};
pub use integers::{CountedLoop, KnownInt, known_int, known_int_given};
pub use liveness::Liveness;
pub use registers::{Home, Move, Register, RegisterData, Registers};
pub use uses::{Exits, Use, Uses};
