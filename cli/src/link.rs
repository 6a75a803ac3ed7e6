//! `tepui link`: links the stages of a graphics pipeline, and writes each as SPIR-V.

use std::fs;
use std::path::{Path, PathBuf};

use tepui::{Module, opt};

use crate::compile::{OutputFormat, outputs_in};
use crate::failure::Failure;
use crate::files::{self, StagedOutput};
use crate::in_use::FilesInUse;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Every stage of one pipeline, in any order, each with one entry point
    #[arg(required = true, num_args = 2.., value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// Write each stage to a file of its input's name in this folder
    #[arg(long, value_name = "DIR")]
    out_dir: PathBuf,
}

pub(crate) fn run(Arguments { inputs, out_dir }: &Arguments) -> Result<(), Failure> {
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
