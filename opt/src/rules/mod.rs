//! Rewrite rules: the language in which tepui's own are written, and in which a driver adds more.
//!
//! [`rules!`](crate::rules!) makes a table of [`Rule`]s. A [`RuleSet`] takes tables to the optimizer, as
//! [`Options::rules`](crate::Options::rules), and [checks](RuleSet::check) them against the evaluator.
//!
//! ```
//! use tepui_opt::rules::{Rule, RuleSet};
//!
//! static LATE: &[Rule] = tepui_opt::rules! {
//!     (FAdd (FMul a b) c) => (Fma a b c) if UsedOnce, CONTRACT;
//! };
//!
//! let mut options = tepui_opt::Options::default();
//! options.rules = RuleSet::new().with_late(LATE)?;
//! options.rules.check()?;
//! # Ok::<(), tepui_ir::Error>(())
//! ```

mod fma;
mod language;
mod macros;
mod scalar;
mod set;
mod well_formed;

pub use fma::FUSE_FMA;
pub use language::{Condition, Operator, Pattern, Rule, Variable};
pub use scalar::{FUSE_BIT_FIELDS, SCALAR_ALGEBRA, SCALAR_LATE_ALGEBRA};
pub(crate) use set::Phase;
pub use set::RuleSet;
/// The macros name IR types through this, since their caller may know the crate by another name.
#[doc(hidden)]
pub use tepui_ir as ir;
