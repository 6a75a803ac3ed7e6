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

/// The module once written as SPIR-V and read back, unless it holds what SPIR-V cannot express.
pub(super) fn through_spirv(module: &Module) -> Option<Result<Module, String>> {
    let words = tepui_spirv_back::write(module).ok()?;
    Some(tepui_spirv_front::read_words(&words).map_err(|error| error.to_string()))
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
        let obstacle =
            run_function(module, function, compile).map_err(|error| format!("running @{name}: {error}"))?;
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
fn run_function(module: &Module, function: Function, compile: Compile) -> Result<Option<String>, String> {
    let (mut obstacle, mut has_run) = (String::new(), false);
    for watches in [false, true] {
        let harness = match Harness::new(module, function, watches) {
            Ok(harness) => harness,
            Err(obstacle) => return Ok(Some(obstacle)),
        };
        let mut compiled = harness.module.clone();
        compile(&mut compiled)?;
        // A test may start from what is valid IR but no valid SPIR-V. The passes must not be what makes it so.
        let is_readable = through_spirv(&harness.module).is_some_and(|read| read.is_ok());
        let read_back = through_spirv(&compiled).filter(|_| is_readable).transpose()?;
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
