//! Facts about a module that are computed on demand.
//!
//! Each analysis borrows the module, so the compiler rejects any attempt to read one that is stale.

mod calls;
mod deref;
mod uses;

pub use calls::CallGraph;
pub use deref::DerefPath;
pub use uses::{Exits, Use, Uses};
