//! Every registered pass, and every pipeline, keeps the results of generated programs.
//!
//! A pass joins by its row in the registry. `TEPUI_SEEDS=0..2000` runs other seeds.

use tepui::ir::{Error, ErrorKind};
use tepui::{Module, NamedPass, Options, Pipeline, Progress};
use tepui_testing::{Features, RandomProgram, assert_keeps_results, seeds_or};

/// Between them they have every format, and every mode that can be lowered.
const FORMATS: [&str; 5] = [
    "",
    "ubo=index-offset32-pack64,ssbo=index-offset32-pack64,shared=offset16,global=global64",
    "ubo=index-offset64,ssbo=index-offset64,shared=offset32-as-64,global=global2x32",
    "ubo=vec2-index-offset32,ssbo=vec2-index-offset32,function=offset32,private=offset16",
    "ubo=logical,shared=logical,push-constant=logical",
];

/// Runs a pass, after any that it says it needs.
fn apply(pass: &NamedPass, module: &mut Module, options: &Options) -> Result<Progress, Error> {
    let before = module.clone();
    let result = pass.run(module, options);
    let Some(&ErrorKind::MissingPass { pass: needed, .. }) = result.as_ref().err().map(Error::kind) else {
        return result;
    };
    *module = before;
    match apply(NamedPass::find(needed).expect("errors name registered passes"), module, options)? {
        Progress::Changed => Ok(Progress::Changed | apply(pass, module, options)?),
        Progress::Unchanged => result,
    }
}

fn standard(optimize: bool, formats: Option<&str>) -> Pipeline {
    let mut options = Options::default();
    options.optimize = optimize;
    options.lower_io = formats.map(|list| list.parse().unwrap());
    let mut pipeline = Pipeline::standard(options);
    pipeline.validate_each(true);
    pipeline
}

fn run(pipeline: &Pipeline, module: &mut Module) -> Result<Progress, Error> {
    pipeline.run(module).map_err(|error| Error::invalid(error.to_string()))
}

#[test]
fn each_pass_keeps_results_before_and_after_lowering() {
    for seed in seeds_or(0..4) {
        let mut program = RandomProgram::new(seed, Features::all());
        if seed % 2 == 1 {
            standard(false, Some("")).run(&mut program.module).unwrap();
        }
        let original = program.outcome();
        for pass in NamedPass::all() {
            let kept = program.check(&original, |module| apply(pass, module, &Options::default()));
            kept.unwrap_or_else(|failure| panic!("{failure}\nseed {seed}, pass {}", pass.name()));
        }
    }
}

#[test]
fn passes_keep_results_in_any_order() {
    for seed in seeds_or(100..116) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let passes: Vec<_> = (0..12).map(|_| rng.choice(NamedPass::all()).unwrap()).collect();
        let program = RandomProgram::new(seed, Features::all());
        let kept = program.check(&program.outcome(), |module| {
            passes.iter().try_fold(Progress::Unchanged, |so_far, pass| {
                let progress = apply(pass, module, &Options::default());
                let checked = progress.and_then(|progress| module.validate().map(|()| so_far | progress));
                checked.map_err(|error| Error::invalid(format!("{}: {error}", pass.name())))
            })
        });
        let names: Vec<_> = passes.iter().map(|pass| pass.name()).collect();
        kept.unwrap_or_else(|failure| panic!("{failure}\nseed {seed}, --passes {}", names.join(",")));
    }
}

#[test]
fn optimizing_keeps_results() {
    let pipeline = standard(true, None);
    assert_keeps_results(200..230, Features::all(), |module| run(&pipeline, module));
}

#[test]
fn lowering_keeps_results_in_each_format() {
    for (formats, first) in FORMATS.into_iter().zip((300..).step_by(10)) {
        for (optimize, seeds) in [(false, first..first + 2), (true, first + 2..first + 6)] {
            println!("--lower-io={formats}, optimize: {optimize}");
            let pipeline = standard(optimize, Some(formats));
            // A block whose size is yet to be specialized may not fit in 16 bits, so it is refused.
            let unsure =
                if formats.contains("offset16") { Features::SPEC_CONSTANTS } else { Features::empty() };
            assert_keeps_results(seeds, Features::all() - unsure, |module| run(&pipeline, module));
        }
    }
}

#[test]
fn the_text_form_keeps_results() {
    assert_keeps_results(400..408, Features::all(), |module| {
        *module = Module::parse(&module.to_string()).map_err(|error| Error::invalid(error.to_string()))?;
        Ok(Progress::Unchanged)
    });
}
