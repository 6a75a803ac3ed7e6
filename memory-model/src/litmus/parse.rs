//! Reads a litmus test in any syntax.

use super::questions::Questions;
use super::{herd, khronos, opencl, translate};
use crate::execution::Dialect;
use crate::source::{Scanner, Source, SourceError};
use crate::subject::Subject;

/// A herd-style `.litmus` file for Vulkan, PTX, OpenCL or C11, or a `.test` file of Khronos's formal model.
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
    pub(super) name: String,
    pub(super) text: String,
    subject: Subject,
    pub(super) questions: Questions,
    unset_registers: Vec<String>,
}

fn first_word(text: &str) -> &str {
    Scanner::new(Source::new("", text), 0, "").peek_word()
}

/// The dialect of a herd-style test.
fn dialect(text: &str) -> Option<Dialect> {
    let dialects = [
        ("vulkan", Dialect::Vulkan),
        ("ptx", Dialect::Ptx),
        ("opencl", Dialect::OpenCl),
        ("c", Dialect::OpenCl),
    ];
    dialects
        .into_iter()
        .find(|(name, _)| first_word(text).eq_ignore_ascii_case(name))
        .map(|(_, dialect)| dialect)
}

fn is_khronos_style(text: &str) -> bool {
    ["NEWQF", "NEWWG", "NEWSG", "NEWTHREAD", "SLOC", "SSW"].contains(&first_word(text))
}

impl LitmusTest {
    /// Whether some text starts as a test does.
    pub fn is_test(text: &str) -> bool {
        // A model's title may start with the same word.
        let head = text.split('{').next().unwrap_or_default();
        let is_of_a_model =
            |line: &str| ["let ", "include ", "acyclic "].iter().any(|it| line.starts_with(it));
        dialect(text).is_some() && !head.lines().any(is_of_a_model) || is_khronos_style(text)
    }

    /// Reads a test in any syntax, told apart by content. Errors and source lines call it `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, SourceError> {
        let source = Source::new(name, text);
        source.check_length()?;
        let (test, questions) = if let Some(dialect) = dialect(text) {
            let parsed =
                if dialect == Dialect::OpenCl { opencl::parse(source) } else { herd::parse(source, dialect) };
            parsed.map(|(test, claim)| (test, Questions::Herd(claim)))?
        } else if is_khronos_style(text) {
            khronos::parse(source).map(|(test, queries)| (test, Questions::Khronos(queries)))?
        } else {
            let start = "`Vulkan`, `PTX`, `OPENCL` or `C`, which start a .litmus file, \
                 or `NEWWG` or `NEWTHREAD`, which start a .test file";
            return Err(Scanner::new(source, 0, "").expected(start));
        };
        Ok(Self {
            name: name.into(),
            text: text.into(),
            unset_registers: test.unset_registers.iter().cloned().collect(),
            subject: translate::translate(source, test)?,
            questions,
        })
    }

    /// The registers, such as `P1:r7`, that its claims mention and nothing gives a value. They are 0, which may be a slip.
    pub fn unset_registers(&self) -> &[String] {
        &self.unset_registers
    }

    /// The test as a shader. Its outcomes pass the test's filter, and hold what the test's claims mention.
    pub fn subject(&self) -> &Subject {
        &self.subject
    }
}
