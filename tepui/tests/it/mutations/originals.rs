//! The project's own inputs, in the form that each target takes.

use std::fs;
use std::path::{Path, PathBuf};

use tepui::{Module, Options, Pipeline};
use tepui_testing::{
    Features, RandomProgram, build_shader, feature_shaders, files_in, hazards, kernels, samples,
};

use super::targets::MODULE_START;

const GENERATED_PROGRAMS: u64 = 12;

/// A folder of the repository. Both packages that build this file lie at its top.
fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name)
}

fn texts(name: &str, extensions: &[&str]) -> Vec<String> {
    files_in(folder(name), extensions).iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

/// The tests' `.tep` files, but for templates, which are not whole modules.
fn file_tests() -> impl Iterator<Item = (PathBuf, Module)> {
    let paths = ["ir", "lower", "tepui"].into_iter().flat_map(|name| files_in(folder(name), &["tep"]));
    paths.filter_map(|path| tepui::read(&fs::read(&path).unwrap()).ok().map(|module| (path, module)))
}

fn shaders() -> impl Iterator<Item = Vec<u32>> {
    let built = files_in(folder("shaders"), &["spv"]).into_iter().chain(feature_shaders()).map(build_shader);
    built.chain(hazards().into_iter().chain(kernels()).map(|case| case.spirv()))
}

fn generated() -> impl Iterator<Item = Module> {
    (0..GENERATED_PROGRAMS).map(|seed| RandomProgram::new(seed, Features::all()).module)
}

fn read(words: &[u32]) -> Module {
    tepui::spirv::front::read_words(words).unwrap()
}

/// The module's text, and its text once lowered if it can be.
fn stages(mut module: Module) -> impl Iterator<Item = String> {
    let (plain, mut options) = (module.to_string(), Options::default());
    options.lower_io = Some(Default::default());
    let lowered = Pipeline::standard(options).run(&mut module).ok().map(|_| module.to_string());
    [plain].into_iter().chain(lowered)
}

pub(crate) fn spirv() -> Vec<Vec<u32>> {
    let parsed = file_tests().map(|(_, module)| module);
    shaders().chain(parsed.chain(generated()).filter_map(|module| tepui::write(module).ok())).collect()
}

pub(crate) fn text() -> Vec<String> {
    let written = file_tests().map(|(path, _)| fs::read_to_string(path).unwrap());
    let results = texts("tepui", &["snap"]).into_iter().filter(|text| text.starts_with(MODULE_START));
    let printed = shaders().map(|words| read(&words)).chain(generated()).flat_map(stages);
    written.chain(results).chain(printed).collect()
}

pub(crate) fn binaries() -> Vec<Vec<u8>> {
    text().iter().filter_map(|text| Some(Module::parse(text).ok()?.to_binary())).collect()
}

pub(crate) fn jobs() -> Vec<String> {
    let cases = hazards()
        .into_iter()
        .chain(samples())
        .chain(kernels())
        .map(|case| (case.path().into(), read(&case.spirv())));
    let with_job = |(path, module): (PathBuf, Module)| {
        let job = fs::read_to_string(path.with_extension("json")).ok()?;
        Some(stages(module).map(move |text| format!("{job}{text}")))
    };
    cases.chain(file_tests()).filter_map(with_job).flatten().collect()
}

pub(crate) fn litmus_tests() -> Vec<String> {
    let mut tests = texts("memory-model/samples", &["litmus", "test"]);
    tests.extend([include_str!("busy.litmus"), include_str!("busy.test")].map(String::from));
    tests.extend([include_str!("busy-ptx.litmus"), include_str!("busy-opencl.litmus")].map(String::from));
    tests
}

pub(crate) fn models() -> Vec<String> {
    let mut models = texts("memory-model/models", &["cat"]);
    models.extend(texts("memory-model/samples", &["cat"]));
    models.extend([include_str!("busy.cat"), include_str!("functional.cat")].map(String::from));
    models
}
