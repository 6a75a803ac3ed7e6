//! Compiles the hazard cases and the samples under each pipeline, and runs the results on the driver.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use tepui::{Module, Options, Pipeline};
use tepui_testing::{
    Case, LayoutRules, assert_valid, build_shader, driver, files_in, hazards, samples, tools,
};

use crate::address_formats::{TABLE, on_the_driver};

struct Built {
    case: Case,
    words: Vec<u32>,
    rules: LayoutRules,
}

static CASES: LazyLock<Vec<Built>> = LazyLock::new(|| {
    let build = |case: Case| {
        let words = case.spirv();
        Built { rules: LayoutRules::of(&words), words, case }
    };
    let mut cases: Vec<_> = hazards().into_iter().chain(samples()).map(build).collect();
    if !tools::are_recent("the cases whose originals the driver of that time gets wrong") {
        cases.retain(|Built { case, words, .. }| driver::run(words, &case.job()).check(&case.job()).is_ok());
    }
    cases
});

fn for_each_case(test: impl Fn(&Built)) {
    let failed = CASES.iter().filter(|built| {
        println!("{}", built.case.path().display());
        catch_unwind(AssertUnwindSafe(|| test(built))).is_err()
    });
    let failed: Vec<_> = failed.map(|built| built.case.path().file_name().unwrap()).collect();
    assert!(failed.is_empty(), "these failed: {failed:#?}");
}

fn compile(words: &[u32], choose: impl FnOnce(&mut Options)) -> Module {
    let mut options = Options::default();
    choose(&mut options);
    let mut module = tepui::spirv::front::read_words(words).unwrap_or_else(|error| panic!("{error}"));
    let result = Pipeline::standard(options).validate_each(true).run(&mut module);
    result.unwrap_or_else(|error| panic!("{error}\n{module}"));
    module
}

fn assert_works(built: &Built, module: Module) {
    let words = tepui::write(module).unwrap_or_else(|error| panic!("{error}"));
    assert_valid(&words, built.rules);
    driver::assert_runs(&words, &built.case.job());
}

/// Every case must give its expected values, and the samples of other stages must stay valid.
fn check(choose: impl Fn(&mut Options)) {
    for_each_case(|built| assert_works(built, compile(&built.words, &choose)));
    for source in files_in("../shaders", &["vert", "frag"]) {
        let module = compile(&build_shader(source.with_extension("spv")), &choose);
        assert_valid(&tepui::write(module).unwrap(), LayoutRules::Base);
    }
}

fn lower(options: &mut Options) {
    options.lower_io = Some(Default::default());
}

#[test]
fn the_originals_give_what_is_expected() {
    for_each_case(|built| driver::assert_runs(&built.words, &built.case.job()));
}

#[test]
fn the_committed_samples_give_what_their_sources_do() {
    for case in samples() {
        driver::assert_runs(&build_shader(case.path().with_extension("spv")), &case.job());
    }
}

#[test]
fn translated() {
    check(|_| {});
}

/// A module from the builder declares nothing.
#[test]
fn with_capabilities_inferred() {
    for_each_case(|built| {
        let mut module = compile(&built.words, |_| {});
        module.environment_mut().capabilities.clear();
        module.environment_mut().extensions.clear();
        assert_works(built, module);
    });
}

#[test]
fn lowered() {
    check(lower);
}

#[test]
fn optimized() {
    check(|options| options.optimize = true);
}

#[test]
fn optimized_and_lowered() {
    check(|options| {
        options.optimize = true;
        lower(options);
    });
}

#[test]
fn through_the_address_table() {
    for_each_case(|built| {
        let module = compile(&built.words, |options| {
            options.lower_io = Some("ubo=global64,ssbo=global64".parse().unwrap());
            options.address_table = Some(TABLE);
            // Lavapipe crashes on an address that a callee reads while no lane is running, so calls are inlined.
            options.optimize = true;
        });
        assert_valid(&tepui::spirv::back::write(&module).unwrap(), built.rules);
        let job = built.case.job();
        on_the_driver(&module, &job).check(&job).unwrap();
    });
}

#[test]
fn lowered_and_through_text() {
    for_each_case(|built| {
        let text = compile(&built.words, lower).to_string();
        let parsed = tepui::read(text.as_bytes()).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(parsed.to_string(), text);
        assert_works(built, parsed);
    });
}
