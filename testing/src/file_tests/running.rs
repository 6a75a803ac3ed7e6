//! Runs a file test's module before and after its passes, as IR and through SPIR-V.

use std::collections::BTreeSet;

use tepui_exec::{Error, FindingKind, Intrinsics, Job, Outcome, Program};
use tepui_ir::analysis::CallGraph;
use tepui_ir::{Function, Module};

use super::harness::Harness;

/// How many sets of arguments each function is given.
const SEEDS: u64 = 8;

type Compile<'a> = &'a dyn Fn(&mut Module) -> Result<(), String>;

/// Runs a module on the least forgiving device. The intrinsics that a test declares for itself do nothing.
pub(super) fn run(module: &Module, job: &Job) -> Result<Outcome, Error> {
    let mut intrinsics = Intrinsics::new();
    intrinsics.define("use", |_| Ok(()));
    Program::new(module, &job.clone().unforgiving())?.run_with(&mut intrinsics)
}

/// Checks that a module gives the original's results, with no new kind of warning.
pub(super) fn keeps(module: &Module, job: &Job, original: &Outcome) -> Result<(), String> {
    let outcome = run(module, job).map_err(|error| error.to_string())?;
    let is_old =
        |kind| kind == FindingKind::UndefinedStore || original.warnings.iter().any(|old| old.kind == kind);
    match outcome.warnings.iter().find(|warning| !is_old(warning.kind)) {
        Some(warning) => Err(warning.to_string()),
        None => outcome.keeps(original).map_err(|error| error.to_string()),
    }
}

/// The compiled module once written as SPIR-V and read back.
///
/// `None` if SPIR-V cannot express the input either, or if a line `// not written: why` says that the result is only
/// for a back end.
pub(super) fn through_spirv(
    source: &str,
    input: &Module,
    compiled: &Module,
) -> Result<Option<Module>, String> {
    let read_back = |module| {
        let words = tepui_spirv_back::write(module).map_err(|error| error.to_string())?;
        tepui_spirv_front::read_words(&words).map_err(|error| error.to_string())
    };
    let is_excused = source.lines().any(|line| line.starts_with("// not written: "));
    if is_excused || read_back(input).is_err() {
        return Ok(None);
    }
    read_back(compiled)
        .map(Some)
        .map_err(|error: String| format!("only the input can be written as SPIR-V: {error}"))
}

/// Runs each function on made-up arguments, before and after `compile`.
///
/// Each that nothing calls must run to its end at least once, unless a line `// not run: @name, why` excuses it.
pub(super) fn run_functions(source: &str, module: &Module, compile: Compile) -> Result<(), String> {
    let excuses = source.lines().filter_map(|line| line.strip_prefix("// not run: @")?.split_once(", "));
    let excused: BTreeSet<_> = excuses.map(|(name, _)| name).collect();
    let (calls, functions) = (CallGraph::new(module), module.functions());
    if functions.is_empty() {
        return Err("it has no function to run".into());
    }
    for &function in &functions {
        let name = &*module[function].name;
        let is_called = functions.iter().any(|&caller| calls.callees(caller).contains(&function));
        let obstacle = run_function(source, module, function, compile)
            .map_err(|error| format!("running @{name}: {error}"))?;
        match (obstacle, excused.contains(name)) {
            (None, true) => return Err(format!("@{name} can be run, so its `// not run` line must go")),
            (Some(obstacle), false) if !is_called => {
                return Err(format!(
                    "@{name} cannot be run: {obstacle}\nIf it must stay so, add `// not run: @{name}, why`"
                ));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Gives what kept the function from running, if it never ran to its end.
fn run_function(
    source: &str,
    module: &Module,
    function: Function,
    compile: Compile,
) -> Result<Option<String>, String> {
    let (mut obstacle, mut has_run) = (String::new(), false);
    for watches in [false, true] {
        let harness = match Harness::new(module, function, watches) {
            Ok(harness) => harness,
            Err(obstacle) => return Ok(Some(obstacle)),
        };
        let mut compiled = harness.module.clone();
        compile(&mut compiled)?;
        let read_back = through_spirv(source, &harness.module, &compiled)?;
        for seed in 0..SEEDS {
            match harness.job(seed).map(|job| (run(&harness.module, &job), job)) {
                Ok((Ok(original), job)) => {
                    for module in [&compiled].into_iter().chain(&read_back) {
                        keeps(module, &job, &original).map_err(|error| format!("{error}\n{module}"))?;
                    }
                    has_run = true;
                }
                // Robust access gives a meaning to code that has none.
                Ok((Err(error), job))
                    if error.finding().is_some_and(|it| it.kind == FindingKind::OutOfBounds) =>
                {
                    has_run |= run(&compiled, &job).is_ok_and(|outcome| {
                        outcome.warnings.iter().all(|it| it.kind == FindingKind::UndefinedStore)
                    });
                    obstacle = error.to_string();
                }
                Ok((Err(error), _)) | Err(error) => obstacle = error.to_string(),
            }
        }
    }
    Ok((!has_run).then_some(obstacle))
}
