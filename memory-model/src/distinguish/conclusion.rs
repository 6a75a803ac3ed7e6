//! What a search for a test gives: its progress, its errors, and what it concludes.

use std::fmt;

use crate::litmus::LitmusTest;
use crate::results::witness::Witness;
use crate::source::SourceError;

/// A way in which a test can tell two sides apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// One side has a final state that the other lacks, and reaches it with no race.
    Outcome,
    /// One side has a race, and the other has none.
    Race,
    /// One model has a final state that the other lacks, and races on the way.
    RacyOutcome,
    /// After the passes, the program can hang or do something undefined.
    Fault,
}

impl Kind {
    /// Every way in which models can differ, with the most telling first.
    pub const OF_MODELS: [Self; 3] = [Self::Outcome, Self::Race, Self::RacyOutcome];
}

/// A test that tells two sides apart.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference {
    /// The test as a `.litmus` file. Its `exists` claim is the outcome. For a race, it has a `filter` if the sides
    /// differ only in the executions that end in one state.
    pub text: String,
    /// The same, parsed.
    pub test: LitmusTest,
    /// How many reads, writes and barriers it has.
    pub events: usize,
    /// What one side has and the other lacks.
    pub kind: Kind,
    /// The side that has it: the index of a model, or 1 for the program after the passes.
    pub side: usize,
    /// That in a sentence.
    pub summary: String,
    /// An execution on that side which shows it. There is none if the passes leave no execution at all.
    pub witness: Option<Witness>,
}

/// The end of a search. If a test was found, `Display` gives a `.litmus` file that has the rest in comments.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Conclusion {
    /// A test with the fewest events within the bound, if there is any.
    pub difference: Option<Difference>,
    /// How many tests were explored on the way, that one included.
    pub tests: u64,
    /// What was ruled out, in a sentence that states the bound.
    pub ruled_out: String,
}

impl fmt::Display for Conclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Difference { text, summary, witness, .. }) = &self.difference else {
            return writeln!(f, "{}", self.ruled_out);
        };
        let witness = witness.as_ref().map(|witness| format!("\nWitness:\n{witness}")).unwrap_or_default();
        writeln!(f, "{text}")?;
        // A model's name may hold any character, and a carriage return ends a comment too.
        let comments = format!("{summary}\n{}\n{witness}", self.ruled_out).replace('\r', " ");
        comments.lines().try_for_each(|line| writeln!(f, "{}", format!("// {line}").trim_end()))
    }
}

/// How far a search has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The size of the tests that it is at. All smaller ones are ruled out.
    pub events: usize,
    /// How many parts of the work on that size are done.
    pub done: usize,
    /// How many parts there are.
    pub parts: usize,
}

/// Why a search could not be finished.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bound is out of range.
    #[error("{0}")]
    Bound(String),
    /// The passes fail on a test, or it cannot be explored in full.
    #[error("{cause}, on this test:\n\n{text}")]
    Test {
        /// What went wrong.
        cause: String,
        /// The test, as a `.litmus` file.
        text: String,
    },
    /// A model uses a tag that a litmus test cannot carry, or something else that the search cannot follow.
    #[error(transparent)]
    Source(#[from] SourceError),
}

impl Error {
    pub(super) fn on_test(text: &str, cause: impl fmt::Display) -> Self {
        Self::Test { cause: cause.to_string(), text: text.into() }
    }
}
