//! Times each registered pass as `pass/NAME`, and the front end, the back end, the analyses, and the text and binary
//! forms as `stage/NAME`. Throughput is in instructions of the IR.
//!
//! `TEPUI_SHADERS` names a `.spv` file or a folder of them to use in place of the project's shaders.

use std::env;
use std::hint::black_box;

use criterion::{BatchSize, Criterion, Throughput};
use tepui::ir::analysis::{Cfg, Divergence, Liveness, Registers};
use tepui::ir::{Binding, Mode, Stage};
use tepui::lower::{self, AddressFormats, Features, Summary, built_in_formats, link_stages};
use tepui::spirv::{back, front};
use tepui::{Module, NamedPass, Options, Pipeline};
use tepui_bench::heap::CountingAllocator;
use tepui_bench::{Corpus, Error, PassBenchmark, Shader};
use tepui_benches::OWN_SHADERS;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// Each registered pass, lowering to each address format, and the legalizer under several sets of features.
fn passes() -> Result<Vec<PassBenchmark>, Error> {
    let registered = NamedPass::all().iter().map(|pass| PassBenchmark::named(pass.name()));
    let mut benchmarks = registered.collect::<Result<Vec<_>, _>>()?;

    // Each format is used for every mode that takes it.
    for format in built_in_formats() {
        let with =
            |formats: AddressFormats, &mode| formats.clone().with(mode, format.clone()).unwrap_or(formats);
        let mut options = Options::default();
        options.lower_io = Some(Mode::ALL.iter().fold(AddressFormats::logical(), with));
        options.address_table = Some(Binding { set: u32::MAX, binding: 0 });
        let name = format!("lower-to/{}", format.name());
        benchmarks.push(PassBenchmark::of_pipeline(&name, Pipeline::standard(options)));
    }

    let scalar = Features::SCALARIZE | Features::SPLIT_INT64;
    for (name, features) in [("spirv", Features::SPIRV), ("scalar", scalar), ("all", Features::all())] {
        let legalize = move |module: &mut Module| lower::legalize(module, &features.into());
        benchmarks.push(PassBenchmark::new(&format!("legalize-{name}"), legalize).after_named(["optimize"])?);
    }
    Ok(benchmarks)
}

/// A shader, and the module that was made from it.
type Sample<'a> = (&'a Shader, Module);

/// Times `work`, which is no pass, on what `prepare` makes of each sample that it takes. Preparing is not timed.
fn stage<T: Clone, R>(
    criterion: &mut Criterion,
    name: &str,
    samples: &[Sample],
    prepare: impl Fn(&Shader, &Module) -> Option<T>,
    work: impl Fn(T) -> R,
) {
    let sized = |(shader, module): &Sample| Some((prepare(shader, module)?, module.all_insts().count()));
    let (inputs, sizes): (Vec<T>, Vec<usize>) = samples.iter().filter_map(sized).unzip();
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

fn as_it_is(_: &Shader, module: &Module) -> Option<Module> {
    Some(module.clone())
}

/// The ways into and out of the IR.
fn conversions(criterion: &mut Criterion, samples: &[Sample]) {
    let words = |shader: &Shader, _: &Module| Some(shader.words.clone());
    stage(criterion, "front", samples, words, |words| drop(front::read_words(&words)));
    stage(criterion, "validate", samples, as_it_is, |module| (module.validate(), module));
    let writable = |_: &Shader, module: &Module| back::write(module).is_ok().then(|| module.clone());
    stage(criterion, "back", samples, writable, back::write_owned);
    stage(criterion, "print", samples, as_it_is, |module| (module.to_string(), module));
    stage(criterion, "parse", samples, |_, module| Some(module.to_string()), |text| Module::parse(&text));
    stage(criterion, "to-binary", samples, as_it_is, |module| (module.to_binary(), module));
    let stored = |_: &Shader, module: &Module| Some(module.to_binary());
    stage(criterion, "from-binary", samples, stored, |bytes| drop(Module::from_binary(&bytes)));
}

/// Summarizing an entry point's interface, and linking each vertex shader with the first fragment shader.
fn interfaces(criterion: &mut Criterion, samples: &[Sample]) {
    let has_entry = |_: &Shader, module: &Module| module.entry_points().first().map(|_| module.clone());
    let summarize = |module: Module| (Summary::of(&module, &module.entry_points()[0]), module);
    stage(criterion, "summary", samples, has_entry, summarize);

    let of_stage = |module: &Module, stage| {
        matches!(module.entry_points(), [only] if only.stage == stage).then(|| module.clone())
    };
    let fragment = samples.iter().find_map(|(_, module)| of_stage(module, Stage::Fragment));
    let pair = |_: &Shader, module: &Module| of_stage(module, Stage::Vertex).zip(fragment.clone());
    stage(criterion, "link-stages", samples, pair, |(mut a, mut b)| (link_stages(&mut a, &mut b), a, b));
}

/// The analyses that a back end uses, on optimized modules.
fn analyses(criterion: &mut Criterion, mut samples: Vec<Sample>) {
    samples.retain_mut(|(_, module)| tepui::opt::optimize(module, &Default::default()).is_ok());
    let mut analysis = |name, work: fn(&Module)| {
        stage(criterion, name, &samples, as_it_is, |module| {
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

fn main() -> Result<(), Error> {
    let criterion = &mut Criterion::default().configure_from_args();
    let corpus = Corpus::load(env::var_os("TEPUI_SHADERS").unwrap_or(OWN_SHADERS.into()))?;
    for pass in passes()? {
        // A folder may hold nothing that some pass takes. The other passes still run.
        if let Err(error) = pass.run(criterion, &corpus) {
            eprintln!("{error}");
        }
    }

    let samples = corpus.shaders.iter().filter_map(|it| Some((it, front::read_words(&it.words).ok()?)));
    let samples: Vec<Sample> = samples.collect();
    conversions(criterion, &samples);
    interfaces(criterion, &samples);
    analyses(criterion, samples);
    criterion.final_summary();
    Ok(())
}
