//! `tepui link`: joins modules into one, or links the stages of a graphics pipeline and writes each as SPIR-V.

use std::fs;
use std::path::{Path, PathBuf};

use tepui::ir::Capability;
use tepui::ir::analysis::logical::LogicalRules;
use tepui::{Context, LinkOutput, Module, opt};

use crate::c_header::array_name_for;
use crate::compile::outputs_in;
use crate::failure::Failure;
use crate::files::{self, StagedOutput};
use crate::in_use::FilesInUse;
use crate::output_format::OutputFormat;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("destination").required(true))]
pub(crate) struct Arguments {
    /// The modules to join; with --out-dir, every stage of one pipeline, each with one entry point
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// Join the inputs into this module: IR text if the name ends in .tep, binary IR for .tepb, assembly for .spvasm, a C header for .h, else SPIR-V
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
    let mut in_use = FilesInUse::new();
    in_use.add_inputs(inputs)?;
    in_use.add_output("--output", output)?;
    let form = OutputFormat::of_name(output).unwrap_or(OutputFormat::Spirv);
    form.refuse_terminal(output, "name a .tep file")?;
    let modules = inputs.iter().map(|input| files::read_module(input)).collect::<Result<Vec<_>, _>>()?;
    let names: Vec<_> = inputs.iter().map(|input| files::display(input)).collect();
    let named: Vec<_> = names.iter().map(|name| &**name).zip(&modules).collect();
    let linked = tepui::link_modules(&named, kind).map_err(Failure::refused)?;
    let bytes =
        form.encode(&mut Context::new(), linked, || array_name_for(output), None).map_err(|error| {
            let of_inputs =
                inputs.iter().zip(&modules).find_map(|(input, module)| check_legal(input, module).err());
            of_inputs.unwrap_or_else(|| Failure::in_file(output, error))
        })?;
    files::write(output, bytes)
}

/// Refuses a shader that breaks Vulkan's rules on handles and pointers. The writer finds that only in the joined module.
fn check_legal(path: &Path, module: &Module) -> Result<(), Failure> {
    if !module.environment().enables(Capability::Shader) {
        return Ok(());
    }
    LogicalRules::of(module)
        .check(module)
        .map_err(|error| Failure::in_file(path, error.unless_hlsl_is_legalized()))
}

fn link_stages(inputs: &[PathBuf], out_dir: &Path) -> Result<(), Failure> {
    let mut in_use = FilesInUse::new();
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
            format!("it has {count} entry points; pick one with `tepui compile --entry NAME`"),
        )),
    }
}
