//! What a litmus test asks about its executions.

use crate::formula::{Comparison, Condition, Formula};

#[derive(Clone, Debug)]
pub(super) enum Questions {
    Herd(Option<Claim>),
    Khronos(Vec<Query>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quantifier {
    Some,
    None,
    All,
}

/// That some, no or all executions end in a state that meets a condition.
#[derive(Clone, Debug)]
pub(super) struct Claim {
    pub(super) quantifier: Quantifier,
    pub(super) condition: Condition,
    pub(super) text: String,
}

/// Whether any execution, consistent or not, satisfies a formula.
#[derive(Clone, Debug)]
pub(super) struct Query {
    pub(super) is_said_satisfiable: bool,
    pub(super) has_chains: bool,
    pub(super) formula: Formula<Property>,
    pub(super) text: String,
}

#[derive(Clone, Debug)]
pub(super) enum Property {
    Consistent,
    /// A comparison of the size of one of the model's relations, which is named at an offset in the test.
    Count {
        name: String,
        at: usize,
        accepts: Comparison,
        number: u32,
    },
}
