//! `tepui link`: joins modules into one, or links the stages of a graphics pipeline and writes each as SPIR-V.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use tepui::{LinkOutput, Module, opt};

use crate::compile::{OutputFormat, outputs_in};
use crate::destination::Destination;
use crate::failure::Failure;
use crate::files::{self, StagedOutput};
use crate::in_use::FilesInUse;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("destination").required(true))]
pub(crate) struct Arguments {
    /// The modules to join; with --out-dir, every stage of one pipeline, each with one entry point
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// Join the inputs into this module: IR text if the name ends in .tep, binary IR for .tepb, else SPIR-V
    #[arg(short, long, group = "destination")]
    output: Option<PathBuf>,

    /// Keep the exports, so that the output can be linked again
    #[arg(long, conflicts_with = "out_dir")]
    library: bool,

    /// As --library, and leave open the imports that no input exports
    #[arg(long, conflicts_with = "out_dir")]
    partial: bool,

    /// Link the inputs as the stages of a pipeline, and write each to a file of its name in this folder
    #[arg(long, value_name = "DIR", group = "destination")]
    out_dir: Option<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let kind = match arguments {
        Arguments { partial: true, .. } => LinkOutput::Partial,
        Arguments { library: true, .. } => LinkOutput::Library,
        _ => LinkOutput::Program,
    };
    match (&arguments.output, &arguments.out_dir) {
        (Some(output), _) => join_modules(&arguments.inputs, output, kind),
        (_, Some(folder)) if arguments.inputs.len() > 1 => link_stages(&arguments.inputs, folder),
        _ => Err(Failure::usage("--out-dir needs at least two stages")),
    }
}

fn join_modules(inputs: &[PathBuf], output: &Path, kind: LinkOutput) -> Result<(), Failure> {
    let mut in_use = FilesInUse::default();
    in_use.add_inputs(inputs)?;
    in_use.add_output("--output", output)?;
    if Destination::of(output) == Destination::Stdout && io::stdout().is_terminal() {
        return Err(Failure::usage("SPIR-V would garble the terminal; redirect it, or name a .tep file"));
    }
    let modules = inputs.iter().map(|input| files::read_module(input)).collect::<Result<Vec<_>, _>>()?;
    let names: Vec<_> = inputs.iter().map(|input| files::display(input)).collect();
    let named: Vec<_> = names.iter().map(|name| &**name).zip(&modules).collect();
    let linked = tepui::link_modules(&named, kind).map_err(Failure::refused)?;
    let bytes = match output.extension().and_then(|extension| extension.to_str()) {
        Some("tep") => linked.to_string().into_bytes(),
        Some("tepb") => linked.to_binary(),
        _ => {
            let words = tepui::write(linked).map_err(|error| Failure::in_file(output, error))?;
            words.into_iter().flat_map(u32::to_le_bytes).collect()
        }
    };
    files::write(output, bytes)
}

fn link_stages(inputs: &[PathBuf], out_dir: &Path) -> Result<(), Failure> {
    let mut in_use = FilesInUse::default();
    in_use.add_inputs(inputs)?;
    let outputs = outputs_in(out_dir, inputs, OutputFormat::Spirv, &mut in_use)?;
    let mut modules = inputs.iter().map(|input| read_stage(input)).collect::<Result<Vec<_>, _>>()?;
    tepui::link_pipeline(&mut modules, &opt::Options::default()).map_err(|error| {
        let names: Vec<_> = inputs.iter().map(|input| files::display(input)).collect();
        Failure::refused(format!("{}: {error}", names.join(", ")))
    })?;

    // Linked stages fit only one another, so no file is replaced until all are ready.
    let mut binaries = Vec::new();
    for (module, input) in modules.into_iter().zip(inputs) {
        let words = tepui::write(module).map_err(|error| Failure::in_file(input, error))?;
        binaries.push(words.into_iter().flat_map(u32::to_le_bytes).collect());
    }
    fs::create_dir_all(out_dir)
        .map_err(|error| Failure::in_file(out_dir, format!("cannot make it: {error}")))?;
    let staged = outputs.iter().zip(binaries).map(|(output, bytes)| StagedOutput::new(output, bytes));
    staged.collect::<Result<Vec<_>, _>>()?.into_iter().try_for_each(StagedOutput::commit)
}

fn read_stage(path: &Path) -> Result<Module, Failure> {
    let module = files::read_module(path)?;
    match module.entry_points().len() {
        1 => Ok(module),
        0 => Err(Failure::in_file(path, "it has no entry point, so it is no stage of a pipeline")),
        count => Err(Failure::in_file(
            path,
            format!(
                "it has {count} entry points; pick one with `tepui compile --passes keep-entry-point=STAGE`"
            ),
        )),
    }
}
