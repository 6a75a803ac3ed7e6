//! The error that the validator and the passes return.

use std::fmt;

use crate::Inst;

/// Why a module was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// It breaks this rule of the IR.
    #[error("{0}")]
    Invalid(String),
    /// It is valid, but this part of it cannot be handled.
    #[error("not supported: {0}")]
    Unsupported(String),
    /// Passes ran in the wrong order.
    #[error("needs {needs}; run `{pass}` first")]
    #[non_exhaustive]
    MissingPass {
        /// The property that the module lacks.
        needs: String,
        /// The pass that gives it.
        pass: &'static str,
    },
}

/// A cause, and the place in the module that it was found at.
///
/// [`Module::error_at`](crate::Module::error_at) makes one that quotes an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    place: Option<String>,
    inst: Option<Inst>,
}

impl Error {
    /// An error for a broken rule.
    #[cold]
    pub fn invalid(rule: impl Into<String>) -> Self {
        ErrorKind::Invalid(rule.into()).into()
    }

    /// An error for valid input that cannot be handled.
    #[cold]
    pub fn unsupported(what: impl Into<String>) -> Self {
        ErrorKind::Unsupported(what.into()).into()
    }

    /// An error for a module that lacks what `pass` would have given it.
    #[cold]
    pub fn missing_pass(needs: impl Into<String>, pass: &'static str) -> Self {
        ErrorKind::MissingPass { needs: needs.into(), pass }.into()
    }

    /// Adds to a broken rule that HLSL compilers break it too, and names the option that mends their output.
    #[cold]
    #[must_use]
    pub fn unless_hlsl_is_legalized(mut self) -> Self {
        if let ErrorKind::Invalid(cause) | ErrorKind::Unsupported(cause) = &mut self.0.kind {
            cause.push_str("; if an HLSL compiler wrote this, use `tepui compile --legalize-hlsl`");
        }
        self
    }

    /// Gives it a place, unless it has one already.
    #[cold]
    #[must_use]
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.0.place.get_or_insert_with(|| place.to_string());
        self
    }

    /// The cause.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// The place, in words.
    pub fn place(&self) -> Option<&str> {
        self.0.place.as_deref()
    }

    /// The instruction at that place, if it is one.
    pub fn inst(&self) -> Option<Inst> {
        self.0.inst
    }

    pub(crate) fn at_inst(mut self, inst: Inst, place: String) -> Self {
        (self.0.inst, self.0.place) = (Some(inst), Some(place));
        self
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self(Box::new(Details { kind, place: None, inst: None }))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place() {
            Some(place) => write!(f, "{place}: {}", self.kind()),
            None => self.kind().fmt(f),
        }
    }
}

impl std::error::Error for Error {}
