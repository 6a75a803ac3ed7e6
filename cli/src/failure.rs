//! How a subcommand fails: a message and an exit status.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use crate::files;

#[derive(Debug)]
pub(crate) struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    /// The input was refused, or a check failed.
    pub(crate) fn refused(message: impl Display) -> Self {
        Self { status: 1, message: message.to_string() }
    }

    /// A refusal whose message starts with the name of the file that caused it.
    pub(crate) fn in_file(path: &Path, cause: impl Display) -> Self {
        Self::refused(format_args!("{}: {cause}", files::display(path)))
    }

    /// The command line asks for something that makes no sense.
    pub(crate) fn usage(message: impl Display) -> Self {
        Self { status: 2, message: message.to_string() }
    }

    pub(crate) fn report(self) -> ExitCode {
        note(format_args!("error: {self}"));
        ExitCode::from(self.status)
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message.trim_end())
    }
}

/// Says that an option does nothing, and when that is so. The command goes on, since its results are still right.
pub(crate) fn warn_unused(option: &str, when: impl Display) {
    note(format_args!("warning: {option} does nothing {when}"));
}

/// Prints a line to standard error. Unlike `eprintln!`, it does not panic if nobody is listening.
pub(crate) fn note(message: impl Display) {
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}
