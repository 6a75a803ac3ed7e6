//! The command line of spirv-opt: flags, an input and `-o`, with no subcommand. It stands for `tepui compile`.

use std::ffi::OsString;

use clap::{Args, FromArgMatches};

use crate::compile;

/// Whether the arguments, which start with the program's name, are in this form. spirv-opt demands `-o`, so a command
/// line without that is more likely to have a misspelled subcommand.
pub(crate) fn is_its_form(arguments: &[OsString], tepui: &clap::Command) -> bool {
    let is_subcommand = |word: &OsString| word == "help" || tepui.find_subcommand(word).is_some();
    arguments.get(1).is_some_and(|first| !is_subcommand(first)) && arguments.iter().any(|word| word == "-o")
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
