//! `tepui compile`.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, iter, panic, thread};

use tepui::reflect::Reflection;

use crate::failure::{Failure, note};
use crate::files::{self, Staged};
use crate::pass_options::{PassOptions, Passes};
use crate::progress::Status;
use crate::reflect::Json;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// SPIR-V or IR text, told apart by content; `-` is standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// Where to write: IR text if the name ends in .tep, else SPIR-V [default: text to standard output]
    #[arg(short, long, conflicts_with = "out_dir")]
    output: Option<PathBuf>,

    /// Compile each input to a file of its name in this folder
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,

    /// What to write, whatever the output is called
    #[arg(long, value_name = "FORM")]
    emit: Option<Form>,

    /// How many inputs to compile at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    /// Describe the output's interface as JSON; with --out-dir, of each output under its name
    #[arg(long, value_name = "FILE")]
    reflect: Option<PathBuf>,

    #[command(flatten)]
    passes: PassOptions,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Form {
    /// A SPIR-V binary
    Spirv,
    /// IR text
    Text,
    /// Each function's control-flow graph, for Graphviz, with divergent branches in red
    Dot,
}

impl Form {
    fn extension(self) -> &'static str {
        match self {
            Self::Spirv => "spv",
            Self::Text => "tep",
            Self::Dot => "dot",
        }
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let passes = arguments.passes.passes()?;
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

/// `--lower-io ssbo=global64` parses as the bare option and an input.
fn is_stray_list(input: &Path) -> bool {
    input.to_string_lossy().contains('=') && !input.exists()
}

/// Refuses a file for `--reflect` that is also an input or an output.
fn check_reflect_is_apart(arguments: &Arguments, outputs: &[PathBuf]) -> Result<(), Failure> {
    let Some(reflect) = arguments.reflect.as_deref().map(files::identity) else { return Ok(()) };
    let inputs = arguments.inputs.iter().filter(|input| !files::is_standard(input));
    match inputs.chain(outputs).find(|path| files::identity(path) == reflect) {
        Some(path) => Err(Failure::usage(format!("--reflect names the same place as {}", path.display()))),
        None => Ok(()),
    }
}

fn compile(
    input: &Path,
    passes: &Passes,
    form: Form,
    reflect: bool,
) -> Result<(Vec<u8>, Option<Reflection>), Failure> {
    let mut module = files::read_module(input)?;
    passes.run(input, &mut module)?;
    let reflection = reflect.then(|| Reflection::of(&module)).transpose();
    let reflection = reflection.map_err(|error| Failure::in_file(input, error))?;
    let bytes = match form {
        Form::Text => module.to_string().into_bytes(),
        Form::Dot => module.to_dot().into_bytes(),
        Form::Spirv => {
            let words = tepui::write(module).map_err(|error| Failure::in_file(input, error))?;
            words.into_iter().flat_map(u32::to_le_bytes).collect()
        }
    };
    Ok((bytes, reflection))
}

fn json_file(text: serde_json::Result<String>) -> Vec<u8> {
    (text.expect("reflection has only string keys") + "\n").into_bytes()
}

fn compile_one(arguments: &Arguments, passes: &Passes, input: &Path) -> Result<(), Failure> {
    let form = arguments.emit.unwrap_or(match &arguments.output {
        Some(path) if path.extension().is_none_or(|extension| extension != "tep") => Form::Spirv,
        _ => Form::Text,
    });
    let output = arguments.output.as_deref().unwrap_or(Path::new("-"));
    check_reflect_is_apart(arguments, &[output.into()])?;
    if form == Form::Spirv && files::is_standard(output) && io::stdout().is_terminal() {
        return Err(Failure::usage("SPIR-V would garble the terminal; redirect it, or use --emit text"));
    }
    let (bytes, reflection) = compile(input, passes, form, arguments.reflect.is_some())?;
    let module = Staged::new(output, bytes)?;
    if let Some(path) = &arguments.reflect {
        files::write(path, json_file(serde_json::to_string_pretty(&reflection.as_ref().map(Json))))?;
    }
    module.commit()
}

/// Where each input's output goes. No two outputs, and no output and input, may be one file.
fn outputs_in(folder: &Path, inputs: &[PathBuf], form: Form) -> Result<Vec<PathBuf>, Failure> {
    let sources: HashMap<_, _> =
        inputs.iter().filter_map(|path| Some((path.canonicalize().ok()?, path))).collect();
    let mut taken = HashMap::new();
    let output_of = |input: &PathBuf| {
        let Some(name) = input.file_name().filter(|_| !files::is_standard(input)) else {
            files::refuse_folder(input)?;
            return Err(Failure::usage(format!("{} has no name for --out-dir", files::display(input))));
        };
        let output = folder.join(name).with_extension(form.extension());
        let shown = output.display();
        if let Some(other) = taken.insert(output.clone(), input.clone()) {
            return Err(Failure::in_file(
                input,
                format!("{shown} is also the output of {}", other.display()),
            ));
        }
        if let Some(source) = output.canonicalize().ok().and_then(|path| sources.get(&path)) {
            return Err(Failure::in_file(input, format!("its output would overwrite {}", source.display())));
        }
        Ok(output)
    };
    inputs.iter().map(output_of).collect()
}

/// Calls `work` with each index below `count` on up to `jobs` threads, and gives the results in order.
fn in_parallel<T: Send>(count: usize, jobs: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let drain = || {
        let claimed = iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&i| i < count);
        claimed.map(|i| (i, work(i))).collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        // This thread works too, so a helper that cannot be started only costs time.
        let helpers: Vec<_> =
            (1..jobs.min(count)).map_while(|_| crate::worker().spawn_scoped(scope, drain).ok()).collect();
        let mut results = drain();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|&(i, _)| i);
    results.into_iter().map(|(_, result)| result).collect()
}

fn compile_many(arguments: &Arguments, passes: &Passes, folder: &Path) -> Result<(), Failure> {
    let (inputs, form) = (&arguments.inputs, arguments.emit.unwrap_or(Form::Spirv));
    let outputs = outputs_in(folder, inputs, form)?;
    fs::create_dir_all(folder)
        .map_err(|error| Failure::in_file(folder, format!("cannot make it: {error}")))?;
    check_reflect_is_apart(arguments, &outputs)?;

    let jobs = arguments.jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from);
    let status = Status::new();
    let results = in_parallel(inputs.len(), jobs, |i| {
        status.show(format_args!("compiling {} of {}", i + 1, inputs.len()));
        let (bytes, reflection) = compile(&inputs[i], passes, form, arguments.reflect.is_some())?;
        files::write(&outputs[i], bytes).map(|()| reflection)
    });
    status.clear();

    let mut reflections = BTreeMap::new();
    for (output, result) in outputs.iter().zip(results) {
        match result {
            Ok(reflection) => _ = reflections.insert(output.file_name().unwrap_or_default(), reflection),
            Err(failure) => _ = failure.report(),
        }
    }
    let seconds = status.elapsed().as_secs_f64();
    note(format_args!(
        "wrote {} of {} to {} in {seconds:.2} s",
        reflections.len(),
        inputs.len(),
        folder.display()
    ));
    if let Some(path) = &arguments.reflect {
        let by_name: BTreeMap<_, _> = reflections
            .iter()
            .map(|(name, found)| (name.to_string_lossy(), found.as_ref().map(Json)))
            .collect();
        files::write(path, json_file(serde_json::to_string_pretty(&by_name)))?;
    }
    match inputs.len() - reflections.len() {
        0 => Ok(()),
        failed => Err(Failure::refused(format!("{failed} of {} inputs failed", inputs.len()))),
    }
}
