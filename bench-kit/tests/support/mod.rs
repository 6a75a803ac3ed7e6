//! What the tests share.

use std::time::Duration;

use tepui_bench::{Corpus, Criterion, Error, PassBenchmark, Report};

/// The project's shaders: five binaries, beside their sources and jobs.
pub(crate) const SHADERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shaders");

/// Runs a benchmark as briefly as criterion allows, if its name matches `filter`.
pub(crate) fn run_if(
    filter: &str,
    benchmark: &PassBenchmark,
    corpus: &Corpus,
) -> Result<Option<Report>, Error> {
    let (results, instant) = (tempfile::tempdir().unwrap(), Duration::from_nanos(1));
    let criterion = Criterion::default().output_directory(results.path()).with_filter(filter);
    let mut criterion =
        criterion.sample_size(10).nresamples(1001).warm_up_time(instant).measurement_time(instant);
    benchmark.run(&mut criterion, corpus)
}

pub(crate) fn run(benchmark: &PassBenchmark, corpus: &Corpus) -> Report {
    run_if("", benchmark, corpus).unwrap().expect("the empty filter matches every benchmark")
}
