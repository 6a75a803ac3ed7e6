//! Times the search for a litmus test that tells two memory models apart, or that passes break.

use criterion::Criterion;
use tepui::memory_model::Model;
use tepui::memory_model::distinguish::{Bound, Kind, against_passes, between_models};
use tepui::{Module, Options, Pipeline};

const VULKAN: &str = include_str!("../../memory-model/models/vulkan.cat");

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("distinguish");
    group.sample_size(10);

    let vulkan = Model::vulkan();
    let variants = [
        ("load-buffering", format!("{VULKAN} acyclic po | rf"), 4),
        ("control-barriers", VULKAN.replace(" | by-barrier", ""), 4),
        ("release-sequences", VULKAN.replace("; (next-modification; [RMW])*", ""), 5),
    ];
    for (name, text, events) in variants {
        let models = [&vulkan, &Model::parse(name, &text).unwrap()];
        let search = || between_models(models, &Kind::OF_MODELS, &Bound::for_models(), |_| {}).unwrap();
        group.bench_function(name, |bencher| {
            bencher.iter(|| assert_eq!(search().difference.unwrap().events, events))
        });
    }

    let (mut options, mut bound) = (Options::default(), Bound::for_passes());
    (options.optimize, bound.thread_events) = (true, 2);
    let pipeline = Pipeline::standard(options);
    let optimize = |module: &mut Module, _: &mut _| pipeline.run(module).map(drop);
    group.bench_function("the-optimizer", |bencher| {
        bencher
            .iter(|| assert!(against_passes(&vulkan, &bound, optimize, |_| {}).unwrap().difference.is_none()))
    });
    group.finish();
    criterion.final_summary();
}
