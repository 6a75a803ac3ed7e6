//! The text form, `.tep`. `docs/ir.md` gives its grammar.

mod lex;
mod parse;
mod print;
mod spelling;

use std::fmt;

pub(crate) use parse::Parser;

/// The version that the printer writes on the first line. The parser reads this and every earlier one.
const VERSION: u32 = 1;

/// Why text is not a valid module, and where. `Display` shows the line with a caret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError(Box<ParseErrorDetails>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct ParseErrorDetails {
    message: String,
    line: usize,
    column: usize,
    excerpt: String,
    caret: usize,
}

impl ParseError {
    #[cold]
    fn new(text: &str, offset: usize, message: impl Into<String>) -> Self {
        const CONTEXT: usize = 80;
        let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
        let before = text[start..offset].chars().count();
        let skipped = before.saturating_sub(CONTEXT);
        let line = text[start..].lines().next().unwrap_or("").chars().skip(skipped).take(2 * CONTEXT);
        Self(Box::new(ParseErrorDetails {
            message: message.into(),
            line: text[..start].matches('\n').count() + 1,
            column: before + 1,
            // A tab or an escape would move the caret away from its character.
            excerpt: line.map(|c| if c.is_control() { ' ' } else { c }).collect(),
            caret: before - skipped,
        }))
    }

    /// The cause.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.0.line
    }

    /// The column, in characters from 1.
    pub fn column(&self) -> usize {
        self.0.column
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ParseErrorDetails { message, line, column, excerpt, caret } = &*self.0;
        write!(f, "{line}:{column}: {message}\n  {excerpt}\n  {:caret$}^", "")
    }
}

impl std::error::Error for ParseError {}
