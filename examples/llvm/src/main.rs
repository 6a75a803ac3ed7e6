//! Writes a compute shader as LLVM IR, or runs a job with it.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, fs};

use tepui::exec::Job;
use tepui_example_llvm::{Error, Triple, compile, run};

const USAGE: &str = "\
usage: tepui-llvm emit SHADER --triple amdgcn|nvptx64|host [--job JOB.json] [-o OUT.ll]
       tepui-llvm run SHADER --job JOB.json [--triple host|nvptx64] [-o RESULT.json]";

/// Is set in the child process in which a shader runs.
const IS_CHILD: &str = "TEPUI_LLVM_CHILD";

/// The options by name, and the shader under the empty name.
type Options<'a> = HashMap<&'a str, &'a str>;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args_os().skip(1).map(|word| word.to_string_lossy().into()).collect();
    if arguments.iter().any(|word| word == "--help" || word == "-h") {
        println!("{USAGE}");
        return ExitCode::SUCCESS;
    }
    let parsed = parse(&arguments);
    if let Some(input) = parsed.as_ref().and_then(|(_, options)| overwritten_input(options)) {
        eprintln!("error: -o names the same place as {input}, which is an input");
        return ExitCode::from(2);
    }
    let done = match parsed {
        Some(("emit", options)) if options.contains_key("--triple") => execute(false, &options),
        Some(("run", options)) if options.contains_key("--job") => match env::var_os(IS_CHILD) {
            Some(_) => execute(true, &options),
            None => run_in_child(),
        },
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    done.inspect_err(|error| eprintln!("error: {error}")).unwrap_or(ExitCode::FAILURE)
}

fn parse(arguments: &[String]) -> Option<(&str, Options<'_>)> {
    let mut words = arguments.iter().map(String::as_str);
    let (command, mut options) = (words.next()?, Options::new());
    while let Some(word) = words.next() {
        let (name, value) = match word {
            "--triple" | "--job" | "-o" => (word, words.next()?),
            _ if word.starts_with('-') => return None,
            _ => ("", word),
        };
        options.insert(name, value).is_none().then_some(())?;
    }
    options.contains_key("").then_some((command, options))
}

/// The input that the output would destroy, by whatever path or link it is reached.
fn overwritten_input<'a>(options: &Options<'a>) -> Option<&'a str> {
    let output = file_identity(options.get("-o").filter(|&&path| path != "-")?)?;
    let mut inputs = ["", "--job"].into_iter().filter_map(|name| options.get(name).copied());
    inputs.find(|input| file_identity(input).as_ref() == Some(&output))
}

#[cfg(unix)]
fn file_identity(path: &str) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| (file.dev(), file.ino()))
}

#[cfg(not(unix))]
fn file_identity(path: &str) -> Option<PathBuf> {
    fs::canonicalize(path).ok()
}

/// A shader that follows a bad device address takes its process down, so it gets one of its own.
fn run_in_child() -> Result<ExitCode, Error> {
    let status =
        Command::new(env::current_exe()?).args(env::args_os().skip(1)).env(IS_CHILD, "1").status()?;
    Ok(ExitCode::from(status.code().ok_or(format!("the shader crashed, with {status}"))? as u8))
}

fn execute(runs: bool, options: &Options<'_>) -> Result<ExitCode, Error> {
    let (shader, triple) = (options[""], options.get("--triple").unwrap_or(&"host").parse()?);
    let mut job = match options.get("--job") {
        Some(path) => with_file(path, |bytes| Ok(Job::parse(str::from_utf8(bytes)?)?))?,
        None => Job::default(),
    };
    // As in `tepui run`, an index out of range does no harm.
    job.robust_buffer_access = runs;
    let kernel = with_file(shader, |bytes| {
        let module = tepui::read(bytes)?;
        module.validate()?;
        compile(module, triple, &job)
    })?;
    let write = |text: &str| match options.get("-o") {
        Some(&path) if path != "-" => fs::write(path, text).map_err(|error| format!("{path}: {error}")),
        _ => io::stdout().write_all(text.as_bytes()).map_err(|error| error.to_string()),
    };
    if runs {
        let compiler = llvm_program(if triple == Triple::Host { "clang" } else { "llc" })?;
        // SAFETY: A shader's indices are guarded, and this process holds nothing but the job.
        let outcome = unsafe { run(&kernel, &job, &compiler)? }.outcome;
        write(&outcome.to_json())?;
        outcome.check(&job)?;
    } else {
        write(&kernel.text)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn with_file<T>(path: &str, read: impl FnOnce(&[u8]) -> Result<T, Error>) -> Result<T, Error> {
    let result = fs::read(path).map_err(Error::from).and_then(|bytes| read(&bytes));
    result.map_err(|error| format!("{path}: {error}").into())
}

/// Finds a program of LLVM 19 or later, where `scripts/test` installs it or on the path.
fn llvm_program(name: &str) -> Result<PathBuf, Error> {
    let cache =
        env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let prefixes = env::var_os("TEPUI_TOOLS")
        .map(PathBuf::from)
        .into_iter()
        .chain(cache.map(|it| it.join("tepui/tools")));
    let mut folders: Vec<_> = prefixes.map(|prefix| prefix.join("bin")).collect();
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let files = (19..40).map(|version| format!("{name}-{version}")).chain([name.into()]);
    let mut paths = files.flat_map(|file| folders.iter().map(move |folder| folder.join(&file)));
    let missing =
        format!("{name} is not installed. Install LLVM 19 or later, or run scripts/test, which does");
    Ok(paths.find(|path| path.is_file()).ok_or(missing)?)
}
