//! The reader's error, which quotes the instruction at fault.

use std::fmt::{self, Write};

use tepui_ir::ErrorKind;
use tepui_spirv::grammar;

/// Why a SPIR-V module was refused, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    cause: tepui_ir::Error,
    word: usize,
    instruction: Option<String>,
    is_truncated: bool,
}

impl Error {
    pub(crate) fn in_header(cause: tepui_ir::Error) -> Self {
        Self { cause, word: 0, instruction: None, is_truncated: false }
    }

    pub(crate) fn at(cause: tepui_ir::Error, words: &[u32], word: usize) -> Self {
        Self { cause, word, instruction: words.get(word..).and_then(quote), is_truncated: false }
    }

    pub(crate) fn truncated_if(self, is_truncated: bool) -> Self {
        Self { is_truncated, ..self }
    }

    /// The cause.
    pub fn kind(&self) -> &ErrorKind {
        self.cause.kind()
    }

    /// The offset, in words, of the instruction at fault. It is 0 for the header.
    pub fn word(&self) -> usize {
        self.word
    }
}

/// The instruction that `words` start with, as `%5 = OpIAdd %2 3 4`. Operands are plain numbers.
fn quote(words: &[u32]) -> Option<String> {
    const LONGEST: usize = 12;
    let (first, rest) = words.split_first()?;
    let grammar = grammar::of(first & 0xffff)?;
    let count = ((first >> 16) as usize).saturating_sub(1);
    let mut operands = rest.iter().take(count.min(LONGEST));
    let (has_type, has_result) = grammar.has_type_and_result();
    let ty = if has_type { format!(" %{}", operands.next()?) } else { String::new() };
    let result = if has_result { format!("%{} = ", operands.next()?) } else { String::new() };
    let mut text = format!("{result}Op{}{ty}", grammar.name);
    operands.for_each(|word| _ = write!(text, " {word}"));
    Some(text + if count > LONGEST { " ..." } else { "" })
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.instruction, self.word) {
            (Some(instruction), word) => write!(f, "word {word}, `{instruction}`: {}", self.cause),
            (None, 0) => self.cause.fmt(f),
            (None, word) => write!(f, "word {word}: {}", self.cause),
        }?;
        let advice = "; the module is truncated, so copy or build it again";
        f.write_str(if self.is_truncated { advice } else { "" })
    }
}

impl std::error::Error for Error {}

/// The error of a failed `ensure!`. It is out of line, so that a check that passes takes only a few instructions.
#[cold]
#[inline(never)]
pub(crate) fn broken_rule(rule: fmt::Arguments) -> tepui_ir::Error {
    tepui_ir::Error::invalid(rule.to_string())
}
