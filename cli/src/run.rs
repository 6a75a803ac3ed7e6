//! `tepui run`: runs a shader in the interpreter, and checks the values that its job expects.

use std::path::{Path, PathBuf};

use tepui::ir::Error;
use tepui::{Module, exec, lower, opt};

use crate::failure::{Failure, note};
use crate::files;
use crate::in_use::FilesInUse;
use crate::pass_options::{PassOptions, spec_values_of};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// SPIR-V, IR text or binary IR, told apart by content; `-` is standard input
    input: PathBuf,

    /// The buffers and other inputs, and what they should end as, as JSON
    #[arg(long, value_name = "JOB.json")]
    job: PathBuf,

    /// Where to write the results, as JSON [default: standard output]
    #[arg(short, long, value_name = "RESULT.json")]
    output: Option<PathBuf>,

    /// Stop at an access outside a bound buffer, and give status 1 after any warning
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    passes: PassOptions,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (input, passes) = (&arguments.input, arguments.passes.passes()?);
    let output = arguments.output.as_deref().unwrap_or(Path::new("-"));
    let mut in_use = FilesInUse::new();
    in_use.add_inputs([input, &arguments.job])?;
    in_use.add_output("--output", output)?;

    let mut job = files::read_job(&arguments.job)?;
    // Any application may enable robust buffer access, which makes an access outside a buffer valid.
    job.robust_buffer_access = !arguments.strict;
    let mut module = passes.read(&mut tepui::Context::new(), input)?;
    let own_buffers = job.buffers.len();
    passes.run_for_job(input, &mut module, &mut job)?;
    if lower::has_cooperative_matrices(&module) {
        lower_matrices(&mut module, &job).map_err(|error| Failure::in_file(input, error))?;
    }

    let to_failure = |error: exec::Error| {
        Failure::in_file(
            if matches!(error, exec::Error::Job(_) | exec::Error::Mismatch(_)) {
                &arguments.job
            } else {
                input
            },
            error,
        )
    };
    let mut outcome = exec::run(&module, &job).map_err(to_failure)?;
    outcome.buffers.truncate(own_buffers);
    for warning in &outcome.warnings {
        note(format_args!("warning: {}: {warning}", files::display(input)));
    }
    // The results are written first, since they are what shows why an expectation failed.
    files::write(output, outcome.to_json())?;
    outcome.check(&job).map_err(to_failure)?;
    if arguments.strict && !outcome.warnings.is_empty() {
        return Err(Failure::in_file(input, "--strict allows no warning"));
    }
    Ok(())
}

/// Lowers cooperative matrices, which the interpreter does not know, for the job's constants and subgroup size.
fn lower_matrices(module: &mut Module, job: &exec::Job) -> Result<(), Error> {
    opt::specialize(module, &spec_values_of(job, module))?;
    opt::specialize_to_defaults(module)?;
    lower::lower_cooperative_matrices(module, job.subgroup_size)?;

    // In a partial subgroup some components would be nobody's. Vulkan holds every entry point of the module to this.
    let mut widths =
        module.entry_points().iter().filter_map(|entry| module.as_bits(entry.workgroup_size?[0]));
    match widths.find(|width| !width.is_multiple_of(job.subgroup_size.into())) {
        Some(width) => Err(Error::invalid(format!(
            "with cooperative matrices, the workgroup's width of {width} must be a multiple of `subgroup_size`, {}",
            job.subgroup_size
        ))),
        None => Ok(()),
    }
}
