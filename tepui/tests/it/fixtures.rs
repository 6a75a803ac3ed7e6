//! Files that earlier releases read, which this one must too. `tests/fixtures/README.md` describes them.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use tepui::Module;
use tepui::ir::{self, AluOp};
use tepui_exec::Job;
use tepui_memory_model::{LitmusTest, Model, Options};

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path())
}

/// The files with this extension in this folder of every version.
fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let versions = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures"));
    let files = versions.flat_map(|version| entries(&version.join(folder)));
    let files: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == extension)).collect();
    assert!(!files.is_empty(), "there is no {folder}/*.{extension}");
    files
}

fn text(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn module(path: &Path) -> Module {
    tepui::read(text(path).as_bytes()).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// How often each word or number stands in some IR text, outside its comments.
fn words(text: &str) -> BTreeMap<&str, usize> {
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    let mut counts = BTreeMap::new();
    for word in code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '%')) {
        // The printer is free to name values, and to leave out what is implied.
        if !word.is_empty() && !word.starts_with('%') {
            *counts.entry(word).or_default() += 1;
        }
    }
    counts
}

#[test]
fn programs_give_what_their_jobs_expect() {
    for path in files("run", "tep") {
        let job = Job::parse(&text(&path.with_extension("json"))).unwrap();
        assert!(!job.expect.is_empty(), "{} expects nothing", path.display());
        let checked = tepui_exec::run(&module(&path), &job).and_then(|outcome| outcome.check(&job));
        checked.unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    }
}

#[test]
fn keys_that_change_no_result_are_read() {
    let job = |name: &str| {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1/run").join(name);
        Job::parse(&text(&path)).unwrap()
    };
    assert_eq!(job("control.json").step_limit, 100_000);
    assert!(job("memory.json").buffers[4].uniform);
}

#[test]
fn nothing_that_is_read_is_lost() {
    for path in files("read", "tep") {
        let (original, printed) = (text(&path), module(&path).to_string());
        // These decorations are read as flags, and printed as such.
        let original = original
            .replace("i32 [RelaxedPrecision]", "i32 [relaxed]")
            .replace("[FPRoundingMode(1)]", "[rounding(toward_zero)]");
        let (mut lost, kept) = (words(&original), words(&printed));
        lost.retain(|word, count| kept.get(word).is_none_or(|kept| kept < count));
        assert!(lost.is_empty(), "{} loses {:?}:\n{printed}", path.display(), lost.keys());
    }
}

/// The spellings of these enums' values and of these sets' flags.
macro_rules! spellings {
    (values: $($values:ty),*; flags: $($flags:ty),*) => {
        [
            $(<$values>::ALL.iter().map(|value| value.name().to_string()).collect::<Vec<_>>(),)*
            $(<$flags>::all().iter_names().map(|(name, _)| name.to_lowercase()).collect(),)*
        ]
        .concat()
    };
}

/// The spellings that both forms need a fixture for.
fn common_spellings() -> Vec<String> {
    spellings! {
        values: ir::Addressing, ir::AtomicOp, ir::Derivative, ir::Dimension, ir::FloatFormat, ir::ImageOp, ir::IoOp,
            ir::MemoryModel, ir::Mode, ir::Permission, ir::Scan, ir::Scope, ir::SubgroupOp;
        flags: ir::Flags, ir::FunctionHints, ir::ImageOperands, ir::IoFlags, ir::PointerUse, ir::Qualifiers,
            ir::Semantics, ir::Traits
    }
}

#[track_caller]
fn assert_spelled(paths: &[PathBuf], own_spellings: Vec<String>) {
    let all: String = paths.iter().map(|path| text(path)).collect();
    let (present, mut missing) = (words(&all), [common_spellings(), own_spellings].concat());
    missing.retain(|name| !present.contains_key(&**name));
    assert!(missing.is_empty(), "add a fixture with {missing:?}");
}

#[test]
fn every_spelling_has_a_fixture() {
    assert_spelled(&[files("run", "tep"), files("read", "tep")].concat(), spellings!(values: AluOp; flags:));
}

/// Each fixture of the binary form, with the text that it was made from.
fn binaries() -> Vec<(PathBuf, PathBuf)> {
    let texts = [files(".", "tep"), files("run", "tep"), files("read", "tep")].concat();
    let with_text = |binary: PathBuf| {
        let text = texts.iter().find(|text| text.file_stem() == binary.file_stem());
        (binary, text.expect("each binary has a text of its name").clone())
    };
    files(".", "tepb").into_iter().map(with_text).collect()
}

#[test]
fn binaries_hold_what_their_texts_do() {
    for (binary, text) in binaries() {
        let (bytes, parsed) = (fs::read(&binary).unwrap(), module(&text));
        let loaded = tepui::read(&bytes).unwrap_or_else(|error| panic!("{}: {error}", binary.display()));
        assert_eq!(loaded.validate(), Ok(()), "{}", binary.display());
        assert_eq!(loaded.to_string(), parsed.to_string(), "{}", binary.display());
        // A cache key should change only with the version of the format.
        assert!(loaded.to_binary() == bytes && parsed.to_binary() == bytes, "{}", binary.display());
    }
}

/// A number that some fixture uses cannot change unnoticed. ALU ops have names, not numbers.
#[test]
fn every_number_of_the_binary_form_has_a_fixture() {
    const NUMBERED_OPS: usize = 55;
    let texts: Vec<_> = binaries().into_iter().map(|(_, text)| text).collect();
    assert_spelled(&texts, spellings!(values: ir::Rounding, ir::Denormals; flags: ir::FastMath));
    let mut ops = HashSet::new();
    for module in texts.iter().map(|path| module(path)) {
        ops.extend(module.views_in_any_order().map(|view| std::mem::discriminant(view.op())));
    }
    assert!(ops.len() >= NUMBERED_OPS, "only {} kinds of op have a fixture", ops.len());
}

#[test]
fn models_give_the_same_verdicts() {
    for list in files("models", "txt") {
        for line in text(&list).lines() {
            let [test, model, expected @ ..] = &line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("`{line}` names no test and model")
            };
            let test = LitmusTest::parse(test, &text(&list.with_file_name(test))).unwrap();
            let path = list.with_file_name(model);
            let model =
                Model::built_in(model).unwrap_or_else(|| Model::parse_file(&path, &text(&path)).unwrap());
            let verdict = test.judge(&model, &Options::default()).unwrap();
            let answers = (verdict.queries.iter().map(|answer| ("query", answer)))
                .chain(verdict.condition.iter().map(|answer| ("condition", answer)))
                .chain(verdict.race_free.iter().map(|answer| ("race_free", answer)));
            let found: Vec<_> =
                answers.map(|(name, answer)| format!("{name}={}", answer.holds.unwrap())).collect();
            assert_eq!(found, expected, "{line}");
        }
    }
}
