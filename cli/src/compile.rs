//! `tepui compile`: reads modules, runs passes on them, and writes them as SPIR-V in one of three forms, as IR
//! in text or binary, or as a graph.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;
use std::{fs, thread};

use tepui::Context;
use tepui::reflect::Reflection;

use crate::batch::in_parallel;
use crate::c_header::{array_name_for, identifier};
use crate::destination::Destination;
use crate::failure::{Failure, note, warn_unused};
use crate::files::{self, StagedOutput};
use crate::in_use::{Conflict, FilesInUse};
use crate::output_format::OutputFormat;
use crate::pass_options::{PassOptions, Passes};
use crate::progress::ProgressMeter;
use crate::reflect::to_json;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// SPIR-V, IR text or binary IR, told apart by content; `-` is standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// Where to write: IR text if the name ends in .tep, binary IR for .tepb, assembly for .spvasm, a C header for .h, else SPIR-V [default: text to standard output]
    #[arg(short, long, conflicts_with = "out_dir")]
    output: Option<PathBuf>,

    /// Compile each input to a file of its name in this folder
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,

    /// What to write, whatever the output is called
    #[arg(long, value_name = "FORM")]
    emit: Option<OutputFormat>,

    /// How many inputs to compile at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    /// Describe the output's interface as JSON; with --out-dir, of each output under its name
    #[arg(long, value_name = "FILE")]
    reflect: Option<PathBuf>,

    /// What a C header calls its array [default: after the output, as in sky_frag_spv]
    #[arg(long, value_name = "NAME", value_parser = identifier, conflicts_with = "out_dir")]
    array_name: Option<String>,

    /// Whether the output may replace the input.
    #[arg(skip)]
    allows_in_place: bool,

    #[command(flatten)]
    passes: PassOptions,
}

impl Arguments {
    pub(crate) fn allowing_in_place(self) -> Self {
        Self { allows_in_place: true, ..self }
    }

    fn form(&self) -> OutputFormat {
        let named = self.output.as_deref().and_then(OutputFormat::of_name);
        let has_destination = self.out_dir.is_some() || self.output.is_some();
        self.emit.or(named).unwrap_or(if has_destination { OutputFormat::Spirv } else { OutputFormat::Text })
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let passes = arguments.passes.passes_before_writing(arguments.form().is_spirv())?;
    match (&arguments.out_dir, &arguments.inputs[..]) {
        (Some(folder), _) => compile_many(arguments, &passes, folder),
        (None, [input]) => compile_one(arguments, &passes, input),
        (None, inputs) => Err(Failure::usage(match inputs.iter().find(|input| is_stray_list(input)) {
            Some(list) => {
                format!("`{}` is no file; if it is an option's list, join them with `=`", list.display())
            }
            None => "several inputs need --out-dir".into(),
        })),
    }
}

/// Whether an input looks like an option's list that lacks its `=`. clap reads `--lower-io ssbo=global64` as the
/// option with no list, followed by an input.
fn is_stray_list(input: &Path) -> bool {
    input.to_string_lossy().contains('=') && !input.exists()
}

fn compile(
    context: &mut Context,
    arguments: &Arguments,
    passes: &Passes,
    input: &Path,
    output: &Path,
) -> Result<(Vec<u8>, Option<Reflection>), Failure> {
    let mut module = passes.read(context, input)?;
    let mut reflection = match arguments.reflect {
        Some(_) => Some(passes.run_and_reflect(input, &mut module)?),
        None => passes.run(input, &mut module).map(|()| None)?,
    };
    let form = arguments.form();
    if form.is_spirv() {
        passes.prepare_for_spirv(input, &mut module)?;
    }
    let named_after = if files::is_standard(output) { input } else { output };
    let array_name = || arguments.array_name.clone().unwrap_or_else(|| array_name_for(named_after));
    let bytes = form
        .encode(context, module, array_name, reflection.as_mut())
        .map_err(|error| Failure::in_file(input, error))?;
    Ok((bytes, reflection))
}

fn compile_one(arguments: &Arguments, passes: &Passes, input: &Path) -> Result<(), Failure> {
    if arguments.jobs.is_some() {
        warn_unused("--jobs", "without --out-dir");
    }
    let form = arguments.form();
    let output = arguments.output.as_deref().unwrap_or(Path::new("-"));
    let mut in_use = FilesInUse::new();
    in_use.add_inputs([input])?;
    if arguments.allows_in_place && matches!(Destination::of(output), Destination::File(_)) {
        in_use.add_replacement("--output", output)?;
    } else {
        in_use.add_output("--output", output)?;
    }
    if arguments.array_name.is_some() && form != OutputFormat::CHeader {
        warn_unused("--array-name", "unless the output is a C header");
    }
    let goes_to_stdout = Destination::of(output) == Destination::Stdout;
    if let Some(path) = &arguments.reflect {
        in_use.add_output("--reflect", path)?;
        // Text and JSON may go to one log, but nothing could read a binary that JSON is mixed with.
        let garbles =
            form.binary_name().is_some() && goes_to_stdout && Destination::of(path) == Destination::Stdout;
        if garbles || files::is_standard(path) && files::is_standard(output) {
            return Err(Failure::usage(
                "--reflect names the same place as the output; give a file to either",
            ));
        }
    }
    form.refuse_terminal(output, "use --emit text")?;
    let (bytes, reflection) = compile(&mut Context::new(), arguments, passes, input, output)?;
    let module = StagedOutput::new(output, bytes)?;
    if let Some(path) = &arguments.reflect {
        files::write(path, to_json(&reflection))?;
    }
    module.commit()
}

/// The output path for each input. An input that is a folder gets an empty path: it is refused later, like any
/// other bad input, so that the rest are still compiled.
pub(crate) fn outputs_in(
    folder: &Path,
    inputs: &[PathBuf],
    form: OutputFormat,
    in_use: &mut FilesInUse,
) -> Result<Vec<PathBuf>, Failure> {
    let mut outputs = Vec::new();
    for input in inputs {
        if files::refuse_folder(input).is_err() {
            outputs.push(PathBuf::new());
            continue;
        }
        let Some(name) = input.file_name().filter(|_| !files::is_standard(input)) else {
            return Err(Failure::usage(format!("{} has no name for --out-dir", files::display(input))));
        };
        let output = folder.join(name).with_extension(form.extension());
        in_use.try_add_output(&output).map_err(|conflict| {
            let cause = match conflict {
                Conflict::Input(source) => format!("its output would overwrite {}", source.display()),
                Conflict::Output(taken) => {
                    let other = outputs.iter().position(|it| *it == taken).map_or(&taken, |i| &inputs[i]);
                    format!("{} is also the output of {}", output.display(), other.display())
                }
            };
            Failure::in_file(input, cause)
        })?;
        outputs.push(output);
    }
    Ok(outputs)
}

fn compile_many(arguments: &Arguments, passes: &Passes, folder: &Path) -> Result<(), Failure> {
    let (inputs, form) = (&arguments.inputs, arguments.form());
    let mut in_use = FilesInUse::new();
    in_use.add_inputs(inputs)?;
    let outputs = outputs_in(folder, inputs, form, &mut in_use)?;
    fs::create_dir_all(folder)
        .map_err(|error| Failure::in_file(folder, format!("cannot make it: {error}")))?;
    if let Some(path) = &arguments.reflect {
        in_use.add_output("--reflect", path)?;
    }

    let jobs = arguments.jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from);
    let (start, meter, started) =
        (Instant::now(), ProgressMeter::new(inputs.len() as u64), AtomicU64::new(1));
    let results = in_parallel(inputs, jobs, |context, i| {
        let number = started.fetch_add(1, Ordering::Relaxed);
        meter.show(number, format!("compiling {number} of {}", inputs.len()));
        let (bytes, reflection) = compile(context, arguments, passes, &inputs[i], &outputs[i])?;
        files::write(&outputs[i], bytes).map(|()| reflection)
    })?;
    drop(meter);

    let mut reflections = BTreeMap::new();
    for (output, result) in outputs.iter().zip(results) {
        match result {
            Ok(reflection) => _ = reflections.insert(output.file_name().unwrap_or_default(), reflection),
            Err(failure) => _ = failure.report(),
        }
    }
    let seconds = start.elapsed().as_secs_f64();
    note(format_args!(
        "wrote {} of {} to {} in {seconds:.2} s",
        reflections.len(),
        inputs.len(),
        folder.display()
    ));
    if let Some(path) = &arguments.reflect {
        let by_name: BTreeMap<_, _> =
            reflections.iter().map(|(name, found)| (name.to_string_lossy(), found)).collect();
        files::write(path, to_json(&by_name))?;
    }
    match inputs.len() - reflections.len() {
        0 => Ok(()),
        failed => Err(Failure::refused(format!("{failed} of {} inputs failed", inputs.len()))),
    }
}
