//! Runs the `.tep` files of a folder through passes, compares the results with snapshots, and runs them.

mod harness;
mod running;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::{env, fs};

use tepui_exec::{Job, Outcome};
use tepui_ir::{Error, Module, Progress};

use crate::files_in;
use running::{keeps, run, run_functions, through_spirv};

/// Tests every `.tep` file under `folder`, and panics if any fails.
///
/// A file's first line lists its passes as `--passes` takes them: `// passes: unroll-loops=100,remove-dead-code`.
/// `apply` runs one item of that list on the module. The module must be valid before and
/// after each pass, and a pass that reports no progress must have changed nothing. The result must print
/// as the `.snap` file beside the test, and parse back to itself. If the first line starts with
/// `// refused:` instead, a pass must fail, and the snapshot holds the error.
///
/// With a `.json` job beside it, the interpreter runs the module before and after each pass. The results must
/// agree, and be what the job expects. With no job, each function is run on made-up arguments before and after the
/// passes. One that cannot be run fails the test, unless a line `// not run: @name, why` says so. Either way the
/// result is also written as SPIR-V, read back and run, if SPIR-V can express the input, unless a line
/// `// not written: why` excuses it.
///
/// `TEPUI_BLESS=1` writes the snapshots. `TEPUI_ONLY=text` tests only files whose paths contain `text`.
#[track_caller]
pub fn file_tests(folder: impl AsRef<Path>, apply: impl Fn(&str, &mut Module) -> Result<Progress, Error>) {
    let only = env::var("TEPUI_ONLY").unwrap_or_default();
    let mut failures = Vec::new();
    for path in files_in(folder, &["tep"]).iter().filter(|path| path.to_string_lossy().contains(&only)) {
        let tested = catch_unwind(AssertUnwindSafe(|| compare(path, &result_of(path, &apply)?)));
        if let Err(failure) = tested.unwrap_or_else(|_| Err("panicked, as shown above".into())) {
            failures.push(format!("{}: {failure}", path.display()));
        }
    }
    assert!(failures.is_empty(), "{} file tests failed\n\n{}", failures.len(), failures.join("\n\n"));
}

type Apply<'a> = &'a dyn Fn(&str, &mut Module) -> Result<Progress, Error>;

/// What the test's snapshot should hold.
fn result_of(path: &Path, apply: Apply) -> Result<String, String> {
    let source = fs::read_to_string(path).map_err(|error| error.to_string())?;
    let (refused, passes) = match source.lines().next().and_then(|line| line.split_once(':')) {
        Some(("// passes", passes)) => (false, passes),
        Some(("// refused", passes)) => (true, passes),
        _ => return Err("the first line must be `// passes: NAME,...` or `// refused: NAME,...`".into()),
    };
    let mut module = Module::parse(&source).map_err(|error| error.to_string())?;
    module.validate().map_err(|error| format!("the input is invalid: {error}"))?;

    let job = job_beside(path)?;
    let original = job
        .as_ref()
        .map(|job| checked_run(&module, job))
        .transpose()
        .map_err(|error| format!("before the passes: {error}"))?;

    let passes: Vec<_> = passes.trim().split(',').collect();
    let (input, mut text) = (module.clone(), module.to_string());
    for name in &passes {
        let progress = match apply(name, &mut module) {
            Ok(progress) => progress,
            Err(error) if refused => return Ok(format!("error: {error}\n")),
            Err(error) => return Err(format!("`{name}` failed: {error}")),
        };
        module.validate().map_err(|error| format!("invalid after `{name}`: {error}\n{module}"))?;
        if let (Some(job), Some(original)) = (&job, &original) {
            keeps(&module, job, original).map_err(|error| format!("after `{name}`: {error}\n{module}"))?;
        }
        let before = std::mem::replace(&mut text, module.to_string());
        if !progress.changed() && before != text {
            return Err(format!("`{name}` reports no progress, but:\n{}", difference(&before, &text)));
        }
    }
    if refused {
        return Err(format!("no pass refused it:\n{text}"));
    }
    match job.zip(original) {
        Some((job, original)) => {
            let kept = through_spirv(&source, &input, &module)?.map(|read| keeps(&read, &job, &original));
            kept.transpose().map_err(|error| format!("once written and read back: {error}"))?;
        }
        None => run_functions(&source, &input, &|module| {
            let applied = passes.iter().try_for_each(|pass| apply(pass, module).map(drop));
            applied.map_err(|error| format!("a pass refuses the harness: {error}"))
        })?,
    }
    let again = Module::parse(&text).map_err(|error| format!("the result does not parse: {error}"))?;
    match again.to_string() {
        again if again == text => Ok(text),
        again => Err(format!("the result changes when it is parsed:\n{}", difference(&text, &again))),
    }
}

fn job_beside(path: &Path) -> Result<Option<Job>, String> {
    let path = path.with_extension("json");
    let read = || {
        let text = fs::read_to_string(&path).map_err(|error| error.to_string())?;
        Job::parse(&text).map_err(|error| format!("its job: {error}"))
    };
    path.exists().then(read).transpose()
}

fn checked_run(module: &Module, job: &Job) -> Result<Outcome, String> {
    let outcome = run(module, job).map_err(|error| error.to_string())?;
    outcome.check(job).map_err(|error| error.to_string())?;
    Ok(outcome)
}

fn compare(path: &Path, result: &str) -> Result<(), String> {
    let path = path.with_extension("snap");
    let snapshot = fs::read_to_string(&path).unwrap_or_default().replace("\r\n", "\n");
    if snapshot == result {
        Ok(())
    } else if env::var_os("TEPUI_BLESS").is_some_and(|value| value == "1") {
        fs::write(&path, result).map_err(|error| error.to_string())
    } else {
        Err(format!(
            "differs from its snapshot (TEPUI_BLESS=1 updates it):\n{}",
            difference(&snapshot, result)
        ))
    }
}

/// The lines of both texts that lie between what they start and end with in common.
fn difference(old: &str, new: &str) -> String {
    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[start..], &new[start..]);
    let end = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    let marked = |mark: char, lines: &[&str]| -> String {
        lines[..lines.len() - end].iter().map(|line| format!("{mark} {line}\n")).collect()
    };
    format!("at line {}\n{}{}", start + 1, marked('-', old), marked('+', new))
}
