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

    /// Look for data races, and give status 1 if there are any
    #[arg(long)]
    races: bool,

    /// With --races, follow the schedule that this number picks
    #[arg(long, value_name = "N", requires = "races")]
    seed: Option<u64>,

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
    let program = exec::Program::new(&module, &job).map_err(to_failure)?;
    let ended = match arguments.races {
        true => refuse_races(input, program.find_races(arguments.seed).map_err(to_failure)?)?,
        false => program.run(),
    };
    let mut outcome = ended.map_err(to_failure)?;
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

/// Prints the races and fails if there are any. Otherwise it gives how the run ended.
fn refuse_races(
    input: &Path,
    report: exec::RaceReport,
) -> Result<Result<exec::Outcome, exec::Error>, Failure> {
    if let (true, Err(error)) = (report.needed_zeroed_memory, &report.outcome) {
        note(format_args!("error: {}: {error}", files::display(input)));
        note(
            "note: the job was run again with shared memory zeroed, to find the stores that loads came too early for",
        );
    }
    if report.stopped_following_atomics {
        note(
            "note: the order that atomics in buffers give grew too costly to follow. No later check needed it, but \
             in rare cases this hides a race; a smaller job avoids it",
        );
    }
    for race in &report.races {
        note(format_args!("error: {}: {race}", files::display(input)));
    }
    let stop = report.outcome.as_ref().err().filter(|_| !report.needed_zeroed_memory);
    let stop = stop.map(|error| format!("; the run then stopped: {error}"));
    match (report.races.len(), stop.unwrap_or_default()) {
        (0, _) => Ok(report.outcome),
        (1, stop) => {
            Err(Failure::in_file(input, format_args!("one pair of instructions has a data race{stop}")))
        }
        (count, stop) => {
            Err(Failure::in_file(input, format_args!("{count} pairs of instructions have a data race{stop}")))
        }
    }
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
