//! How a call ends.

use std::fmt::Display;

use tepui::Error;

/// How a call ended. `tepui_context_message` gives the place and the cause of an error.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TepuiStatus {
    /// The call did its work.
    Ok = 0,
    /// A pointer is null or misaligned, a number is out of range, or an object cannot be used in this way.
    InvalidArgument = 1,
    /// The flags cannot be parsed, or the options contradict one another or the call.
    InvalidOptions = 2,
    /// The module is damaged, breaks a rule, or uses what tepui cannot read.
    InvalidInput = 3,
    /// The module was read, but a pass, the linker, reflection or the writer cannot do what was asked.
    Refused = 4,
    /// A fault in tepui, such as a panic. The context can still be used.
    InternalError = 5,
}

impl TepuiStatus {
    /// An error with this status.
    pub(crate) fn because(self, cause: impl Display) -> Failure {
        Failure { status: self, message: cause.to_string() }
    }
}

/// An error on its way to the caller.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) status: TepuiStatus,
    pub(crate) message: String,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Read(_)
            | Error::Parse(_)
            | Error::Load(_)
            | Error::NotText { .. }
            | Error::Empty
            | Error::OtherLanguage { .. }
            | Error::Invalid(_) => TepuiStatus::InvalidInput,
            Error::UnknownPass(_) | Error::PassArgument { .. } => TepuiStatus::InvalidOptions,
            Error::Broken { .. } => TepuiStatus::InternalError,
            _ => TepuiStatus::Refused,
        };
        status.because(error)
    }
}

/// The one of `all` that has this number.
///
/// C can pass any number for an enum, which Rust's enums must never hold. So functions take numbers, and look them up.
pub(crate) fn enumerator<T: Copy>(
    number: u32,
    name: &str,
    all: &[T],
    number_of: impl Fn(T) -> u32,
) -> Result<T, Failure> {
    let found = all.iter().copied().find(|&it| number_of(it) == number);
    found.ok_or_else(|| TepuiStatus::InvalidArgument.because(format_args!("`{name}` cannot be {number}")))
}
