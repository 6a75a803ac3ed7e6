//! The command line of spirv-opt: flags, an input and `-o`, with no subcommand. It stands for `tepui compile`.

use std::ffi::OsString;
use std::path::Path;

use clap::{Args, FromArgMatches, Subcommand};

use crate::{Command, Failure, compile};

/// Whether the arguments, which start with the program's name, are in this form. spirv-opt demands `-o`, so a command
/// line without that is more likely to have a misspelled subcommand.
///
/// It is an error if they plainly start as this form does, with an option or a file, and have no output.
pub(crate) fn is_its_form(arguments: &[OsString]) -> Result<bool, Failure> {
    let is_own = |word: &OsString| {
        ["help", "-h", "--help", "-V", "--version"].iter().any(|own| word == own)
            || word.to_str().is_some_and(Command::has_subcommand)
    };
    let Some(first) = arguments.get(1).filter(|first| !is_own(first)) else { return Ok(false) };
    let is_output =
        |word: &[u8]| word.starts_with(b"-o") || word == b"--output" || word.starts_with(b"--output=");
    let has_output = arguments[1..].iter().any(|word| is_output(word.as_encoded_bytes()));
    if !has_output && (first.as_encoded_bytes().starts_with(b"-") || Path::new(first).is_file()) {
        return Err(Failure::usage(
            "add `-o OUTPUT`, or start with a subcommand: `tepui compile` prints the IR, and `tepui --help` lists the others",
        ));
    }
    Ok(has_output)
}

/// Parses them with spirv-opt's habits: a flag may be repeated, the input is standard input unless it is given, and the
/// output may replace it. On wrong usage it prints the cause and exits.
pub(crate) fn parse(arguments: Vec<OsString>) -> compile::Arguments {
    let command = compile::Arguments::augment_args(clap::Command::new("tepui"))
        .args_override_self(true)
        .mut_arg("inputs", |inputs| inputs.required(false).default_value("-"));
    let parsed = compile::Arguments::from_arg_matches(&command.get_matches_from(arguments));
    parsed.unwrap_or_else(|error| error.exit()).allowing_in_place()
}
