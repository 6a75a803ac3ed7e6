//! Takes whole shaders through all of these passes, as a driver would.
//!
//! `TEPUI_SHADERS` names a folder of `.spv` files to use in place of the project's own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use tepui::Module;
use tepui::ir::{BuiltIn, Modes, Op, Stage};
use tepui::lower::{HandleTable, link_stages, pack_varyings};
use tepui_testing::files_in;

use super::handles::number_by_table;
use super::stages::Stages;
use super::summary::{behaviour, summary};
use super::{made_up_job, ops, run, run_passes};

fn read(path: &Path) -> Result<Module, String> {
    let mut module = tepui::read(&fs::read(path).unwrap()).map_err(|error| error.to_string())?;
    run_passes(&mut module, &["specialize-to-defaults", "inline-all-functions", "optimize"])
        .map_err(|error| error.to_string())?;
    Ok(module)
}

/// Runs `check` on each file, and prints how often it gives each verdict. Most must be `"compared"`.
fn tally(paths: impl Iterator<Item = PathBuf>, check: impl Fn(&Path) -> Result<String, String>) {
    let (mut verdicts, mut failures) = (BTreeMap::new(), Vec::new());
    for path in paths {
        match check(&path) {
            Ok(verdict) => *verdicts.entry(verdict).or_insert(0) += 1,
            Err(failure) => failures.push(format!("{}: {failure}", path.display())),
        }
    }
    println!("{verdicts:#?}");
    assert!(failures.is_empty(), "{} failed:\n{}", failures.len(), failures.join("\n"));
    assert!(2 * verdicts["compared"] > verdicts.values().sum());
}

fn not_run(error: &tepui_exec::Error) -> String {
    match error {
        tepui_exec::Error::Found(finding) => format!("the original does not run: {:?}", finding.kind),
        tepui_exec::Error::Module(error) => format!("the original does not run: {}", error.kind()),
        error => format!("the original does not run: {error}"),
    }
}

fn shaders() -> Vec<PathBuf> {
    files_in(env::var_os("TEPUI_SHADERS").unwrap_or("../shaders".into()), &["spv"])
}

fn lower(path: &Path) -> Result<String, String> {
    let Ok(original) = read(path) else { return Ok("it cannot be read or specialized".into()) };
    let Ok(table) = HandleTable::new(&original) else { return Ok("its descriptors fit no table".into()) };
    let is_heap = |built_in| matches!(built_in, BuiltIn::ResourceHeapEXT | BuiltIn::SamplerHeapEXT);
    if original.variables().any(|(_, data)| data.attributes.built_in.is_some_and(is_heap)) {
        return Ok("its descriptors are in a heap".into());
    }
    let mut module = original.clone();
    let passes = [
        "assign-layout",
        "lower-explicit-io",
        // The made-up built-ins of other stages do not follow from one another.
        if summary(&module).stage == Stage::GLCompute {
            "derive-system-values"
        } else {
            "lower-system-values"
        },
        "lower-stage-io",
        "lower-handles",
        "locals-to-selects",
        "variables-to-ssa",
        "locals-to-scratch",
    ];
    run_passes(&mut module, &passes).map_err(|error| error.to_string())?;
    let gone = Modes::INPUT | Modes::OUTPUT | Modes::UNIFORM | Modes::PRIVATE;
    assert!(!ops(&module).any(|op| matches!(op, Op::DerefVar(it) if gone.has(module[it].mode))));
    let [before, after] = [&original, &module].map(|module| {
        let summary = summary(module);
        (behaviour(&summary), summary.resources, summary.built_in_outputs)
    });
    if before != after {
        return Err(format!("the summary {before:?} became {after:?}"));
    }
    run_passes(&mut module, &["optimize", "move-to-preamble"]).map_err(|error| error.to_string())?;

    let (before, mut job) = match made_up_job(&original).and_then(|job| Ok((run(&original, &job)?, job))) {
        Ok(ran) => ran,
        Err(error) => return Ok(not_run(&error)),
    };
    number_by_table(&mut job, &table);
    let kept = run(&module, &job).and_then(|after| after.keeps(&before));
    kept.map(|()| "compared".into()).map_err(|error| error.to_string())
}

#[test]
fn samples_lose_their_derefs_and_keep_their_results() {
    tally(shaders().into_iter(), lower);
}

/// A vertex shader's partner is the fragment shader of its name, or else the first in its folder.
#[test]
fn samples_keep_their_results_when_linked() {
    let is = |stage, path: &Path| read(path).is_ok_and(|module| module.entry_points()[0].stage == stage);
    tally(shaders().into_iter().filter(|path| is(Stage::Vertex, path)), |vertex| {
        let namesake = PathBuf::from(vertex.to_string_lossy().replace(".vert.", ".frag."));
        let others = files_in(vertex.parent().unwrap(), &["spv"]);
        let mut candidates = namesake.exists().then_some(namesake).into_iter().chain(others);
        let Some(fragment) = candidates.find(|path| is(Stage::Fragment, path)) else {
            return Ok("no partner".into());
        };
        let mut stages = match Stages::new([read(vertex)?, read(&fragment)?]) {
            Ok(stages) => stages,
            Err(error) => return Ok(not_run(&error)),
        };
        stages.check(|[producer, consumer]| link_stages(producer, consumer))?;
        stages.check(|[producer, consumer]| pack_varyings(producer, consumer))?;
        Ok("compared".into())
    });
}
