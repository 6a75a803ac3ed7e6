//! Litmus tests: small programs with questions about their executions.

mod draft;
mod formula;
mod herd;
mod judge;
mod khronos;
mod opcode;
mod translate;

pub(crate) use formula::Condition;
use formula::{Comparison, Formula};
pub use judge::{Answer, Verdict};

use crate::source::{Scanner, Source};
use crate::{SourceError, Subject};

/// A herd-style `.litmus` file for Vulkan, or a `.test` file of Khronos's formal model.
///
/// ```
/// use tepui_memory_model::{LitmusTest, Model, Options};
///
/// let test = LitmusTest::parse(
///     "store-buffering.litmus",
///     r"Vulkan store-buffering
///     { x = 0; y = 0; }
///     P0@sg 0, wg 0, qf 0   | P1@sg 0, wg 1, qf 0  ;
///     st.atom.dv.sc0 x, 1   | st.atom.dv.sc0 y, 1  ;
///     ld.atom.dv.sc0 r0, y  | ld.atom.dv.sc0 r0, x ;
///     exists (P0:r0 == 0 /\ P1:r0 == 0)",
/// )?;
/// let verdict = test.judge(&Model::vulkan(), &Options::default())?;
/// assert_eq!(verdict.condition.unwrap().holds, Some(true));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct LitmusTest {
    name: String,
    text: String,
    subject: Subject,
    questions: Questions,
}

#[derive(Clone, Debug)]
enum Questions {
    Herd(Option<Claim>),
    Khronos(Vec<Query>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Quantifier {
    Some,
    None,
    All,
}

/// That some, no or all executions end in a state that meets a condition.
#[derive(Clone, Debug)]
struct Claim {
    quantifier: Quantifier,
    condition: Condition,
    text: String,
}

/// Whether any execution, consistent or not, satisfies a formula.
#[derive(Clone, Debug)]
struct Query {
    is_said_satisfiable: bool,
    has_chains: bool,
    formula: Formula<Property>,
    text: String,
}

#[derive(Clone, Debug)]
enum Property {
    Consistent,
    /// A comparison of the size of one of the model's relations, which is named at an offset in the test.
    Count {
        name: String,
        at: usize,
        accepts: Comparison,
        number: u32,
    },
}

fn first_word(text: &str) -> &str {
    Scanner::new(Source::new("", text), 0, "").peek_word()
}

fn is_herd_style(text: &str) -> bool {
    first_word(text).eq_ignore_ascii_case("vulkan")
}

impl LitmusTest {
    /// Whether some text starts as a test in either syntax does.
    pub fn is_test(text: &str) -> bool {
        is_herd_style(text)
            || ["NEWQF", "NEWWG", "NEWSG", "NEWTHREAD", "SLOC", "SSW"].contains(&first_word(text))
    }

    /// Reads a test in either syntax, told apart by content. Errors and source lines call it `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, SourceError> {
        let source = Source::new(name, text);
        source.check_length()?;
        let (draft, questions) = if is_herd_style(text) {
            herd::parse(source).map(|(draft, claim)| (draft, Questions::Herd(claim)))?
        } else if Self::is_test(text) {
            khronos::parse(source).map(|(draft, queries)| (draft, Questions::Khronos(queries)))?
        } else {
            let start =
                "`Vulkan`, which starts a .litmus file, or `NEWWG` or `NEWTHREAD`, which start a .test file";
            return Err(Scanner::new(source, 0, "").expected(start));
        };
        Ok(Self {
            name: name.into(),
            text: text.into(),
            subject: translate::translate(source, draft)?,
            questions,
        })
    }

    /// The test as a shader. Its outcomes pass the test's filter, and hold what the test's claims mention.
    pub fn subject(&self) -> &Subject {
        &self.subject
    }
}
