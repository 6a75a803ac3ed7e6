//! `tepui reflect`: prints a shader's interface as JSON.

use std::path::{Path, PathBuf};

use tepui::Context;

use crate::in_use::FilesInUse;
use crate::pass_options::PassOptions;
use crate::{Failure, files};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// SPIR-V, IR text or binary IR, told apart by content; `-` is standard input
    input: PathBuf,

    /// Where to write the JSON [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    passes: PassOptions,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (input, passes) = (&arguments.input, arguments.passes.passes()?);
    let output = arguments.output.as_deref().unwrap_or(Path::new("-"));
    let mut in_use = FilesInUse::new();
    in_use.add_inputs([input])?;
    in_use.add_output("--output", output)?;
    let mut module = passes.read(&mut Context::new(), input)?;
    files::write(output, to_json(&passes.run_and_reflect(input, &mut module)?))
}

/// The contents of a file that holds one reflection, or several by name.
pub(crate) fn to_json(reflection: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(reflection).expect("reflection has only string keys") + "\n"
}
