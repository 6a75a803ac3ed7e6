//! Times the front end, each registered pass, the back end and the text form, per input instruction.
//!
//! `TEPUI_SHADERS` names a `.spv` file or a folder of them to use in place of the project's shaders.

use std::env;
use std::hint::black_box;
use std::path::PathBuf;

use criterion::{BatchSize, Criterion, Throughput};
use tepui::ir::analysis::{Cfg, Divergence, Liveness, Registers};
use tepui::ir::{Binding, ErrorKind, Mode, Stage};
use tepui::lower::{self, AddressFormats, Features, Summary, built_in_formats, link_stages};
use tepui::spirv::{back, front};
use tepui::{Module, NamedPass, Options, Pipeline};
use tepui_benches::{OWN_SHADERS, Sample};

/// Times `work` on what `prepare` makes of each sample that it takes. Preparing is not timed.
fn stage<T: Clone, R>(
    criterion: &mut Criterion,
    name: &str,
    samples: &[Sample],
    prepare: impl Fn(&Sample) -> Option<T>,
    work: impl Fn(T) -> R,
) {
    let (inputs, sizes): (Vec<T>, Vec<usize>) =
        samples.iter().filter_map(|sample| Some((prepare(sample)?, sample.instructions()))).unzip();
    if inputs.len() < samples.len() {
        eprintln!("{name} takes {} of the {} modules", inputs.len(), samples.len());
    }
    if inputs.is_empty() {
        return;
    }
    let mut group = criterion.benchmark_group("stage");
    group.throughput(Throughput::Elements(sizes.iter().sum::<usize>() as u64));
    group.bench_function(name, |bencher| {
        let run = |inputs: Vec<T>| inputs.into_iter().map(|input| black_box(work(input))).collect::<Vec<_>>();
        bencher.iter_batched(|| inputs.clone(), run, BatchSize::LargeInput);
    });
}

/// The module after any passes that `pass` says it needs, or `None` if it refuses it.
fn ready_for(pass: &NamedPass, mut module: Module, options: &Options) -> Option<Module> {
    while let Err(error) = pass.run(&mut module.clone(), options) {
        let ErrorKind::MissingPass { pass: needed, .. } = error.kind() else { return None };
        let needed = NamedPass::find(needed)?;
        module = ready_for(needed, module, options)?;
        needed.run(&mut module, options).ok().filter(|progress| progress.changed())?;
    }
    Some(module)
}

/// Lowers to each format in turn, in every mode that takes it.
fn lowering_in_each_format(criterion: &mut Criterion, samples: &[Sample]) {
    for format in built_in_formats() {
        let with =
            |formats: AddressFormats, &mode| formats.clone().with(mode, format.clone()).unwrap_or(formats);
        let mut options = Options::default();
        options.lower_io = Some(Mode::ALL.iter().fold(AddressFormats::logical(), with));
        options.address_table = Some(Binding { set: u32::MAX, binding: 0 });
        let pipeline = Pipeline::standard(options);
        let ready = |sample: &Sample| {
            front::read_words(&sample.words).ok().filter(|module| pipeline.run(&mut module.clone()).is_ok())
        };
        let name = format!("lower-to/{}", format.name());
        stage(criterion, &name, samples, ready, |mut module| (pipeline.run(&mut module).is_ok(), module));
    }
}

/// The legalizer under several sets of features, and the analyses, on optimized modules.
fn for_back_ends(criterion: &mut Criterion, samples: &[Sample]) {
    let optimized = |sample: &Sample| {
        let mut module = front::read_words(&sample.words).ok()?;
        tepui::opt::optimize(&mut module, &Default::default()).ok().map(|_| module)
    };
    let scalar = Features::SCALARIZE | Features::SPLIT_INT64;
    for (name, features) in [("spirv", Features::SPIRV), ("scalar", scalar), ("all", Features::all())] {
        let work = |mut module| (lower::legalize(&mut module, &features.into()), module);
        stage(criterion, &format!("legalize-{name}"), samples, optimized, work);
    }

    let mut analysis = |name, work: fn(&Module)| {
        stage(criterion, name, samples, optimized, |module| {
            work(&module);
            module
        });
    };
    analysis("cfg", |module| graphs(module).for_each(|cfg| drop(black_box(cfg))));
    analysis("cfg+liveness", |module| graphs(module).for_each(|cfg| drop(black_box(Liveness::new(&cfg)))));
    analysis("cfg+registers", |module| graphs(module).for_each(|cfg| drop(black_box(Registers::new(&cfg)))));
    analysis("divergence", |module| drop(black_box(Divergence::new(module))));
    analysis("dot", |module| drop(black_box(module.to_dot())));
}

fn graphs(module: &Module) -> impl Iterator<Item = Cfg<'_>> {
    module.functions().into_iter().map(|function| Cfg::new(module, function))
}

fn main() {
    let folder = env::var_os("TEPUI_SHADERS").map_or(OWN_SHADERS.into(), PathBuf::from);
    let samples = &Sample::load(&folder);
    let criterion = &mut Criterion::default().configure_from_args();
    let options = Options::default();
    let read = |sample: &Sample| front::read_words(&sample.words).ok();

    let words = |sample: &Sample| read(sample).map(|_| sample.words.clone());
    stage(criterion, "front", samples, words, |words| drop(front::read_words(&words)));
    stage(criterion, "validate", samples, read, |module| (module.validate(), module));
    for pass in NamedPass::all() {
        let ready = |sample: &Sample| ready_for(pass, read(sample)?, &options);
        stage(criterion, pass.name(), samples, ready, |mut module| (pass.run(&mut module, &options), module));
    }
    let summarize = |module: Module| (Summary::of(&module, &module.entry_points()[0]), module);
    stage(criterion, "summary", samples, |it| read(it).filter(|it| !it.entry_points().is_empty()), summarize);
    // Each vertex shader is linked with the first fragment shader.
    let of_stage = |sample: &Sample, stage| {
        read(sample).filter(|it| matches!(it.entry_points(), [only] if only.stage == stage))
    };
    let fragment = samples.iter().find_map(|sample| of_stage(sample, Stage::Fragment));
    let pair = |sample: &Sample| of_stage(sample, Stage::Vertex).zip(fragment.clone());
    stage(criterion, "link-stages", samples, pair, |(mut a, mut b)| (link_stages(&mut a, &mut b), a, b));
    lowering_in_each_format(criterion, samples);
    for_back_ends(criterion, samples);
    let writable = |sample: &Sample| read(sample).filter(|module| back::write(module).is_ok());
    stage(criterion, "back", samples, writable, back::write_owned);
    stage(criterion, "print", samples, read, |module| (module.to_string(), module));
    stage(criterion, "parse", samples, |sample| Some(read(sample)?.to_string()), |text| Module::parse(&text));
    criterion.final_summary();
}
