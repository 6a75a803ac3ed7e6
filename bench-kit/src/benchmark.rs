//! Prepares a module from each shader, and has criterion time a pass on them.

use std::hint::black_box;
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

use criterion::{Criterion, Throughput};
use tepui::spirv::front;
use tepui::{Module, Options, Pipeline, Progress, ir};

use crate::prerequisites::{self, pipeline_of};
use crate::{Corpus, Error, Exclusion, Measurement, Report, Shader, heap};

/// A pass to time, and the passes that come before it.
///
/// Those can be stated with [`after`](Self::after). Besides, whenever the pass fails with
/// [`MissingPass`](ir::ErrorKind::MissingPass), the pass that it names is run first, with the default options.
#[derive(Debug)]
pub struct PassBenchmark {
    name: String,
    timed: Pipeline,
    setup: Vec<Pipeline>,
}

/// A module that is ready for the pass, and what has been measured on it.
struct Case {
    input: Module,
    measurement: Measurement,
}

impl PassBenchmark {
    /// A benchmark of a pass of your own, as [`Pipeline::push`] takes it.
    pub fn new(
        name: &str,
        pass: impl Fn(&mut Module) -> Result<Progress, ir::Error> + Send + Sync + 'static,
    ) -> Self {
        let mut pipeline = Pipeline::new(Options::default());
        pipeline.push(name, pass);
        Self::of_pipeline(name, pipeline)
    }

    /// A benchmark of one of tepui's passes, given as `name` or `name=argument`.
    ///
    /// # Errors
    ///
    /// If no pass has that name, or it cannot take that argument.
    pub fn named(request: &str) -> Result<Self, Error> {
        Ok(Self::of_pipeline(request, pipeline_of([request]).map_err(Error::BadPass)?))
    }

    /// A benchmark of several passes together, or of a pass with options.
    pub fn of_pipeline(name: &str, pipeline: Pipeline) -> Self {
        Self { name: name.into(), timed: pipeline, setup: Vec::new() }
    }

    /// Runs these passes on each module first, outside the timing, and after any that were stated before.
    #[must_use]
    pub fn after(mut self, pipeline: Pipeline) -> Self {
        self.setup.push(pipeline);
        self
    }

    /// As [`after`](Self::after), for tepui's passes by name.
    ///
    /// # Errors
    ///
    /// As for [`named`](Self::named).
    pub fn after_named<'a>(self, requests: impl IntoIterator<Item = &'a str>) -> Result<Self, Error> {
        Ok(self.after(pipeline_of(requests).map_err(Error::BadPass)?))
    }

    /// Runs it as criterion's benchmark `pass/NAME`, and prints the report. There is no report if criterion's arguments
    /// leave the benchmark out.
    ///
    /// A shader is *refused* if reading it or running a pass on it fails or panics, or if the module is invalid
    /// afterwards. The report names it, and covers the others.
    ///
    /// # Errors
    ///
    /// If every shader is refused.
    ///
    /// # Panics
    ///
    /// If the pass fails on a module that it took before. The message names the shader.
    pub fn run(&self, criterion: &mut Criterion, corpus: &Corpus) -> Result<Option<Report>, Error> {
        let (mut cases, mut refused) = (Vec::new(), Vec::new());
        for shader in &corpus.shaders {
            match catch_failure(|| self.prepare(shader)) {
                Ok(case) => cases.push(case),
                Err(cause) => refused.push(Exclusion::new(&shader.path, cause)),
            }
        }
        if cases.is_empty() {
            return Err(Error::AllRefused { name: self.name.clone(), refused });
        }

        let mut runs = 0;
        let instructions = cases.iter().map(|case| case.measurement.instructions as u64).sum();
        let mut group = criterion.benchmark_group("pass");
        group.throughput(Throughput::Elements(instructions)).bench_function(&self.name, |bencher| {
            bencher.iter_custom(|iterations| {
                runs += iterations;
                (0..iterations).map(|_| self.time_each(&mut cases)).sum()
            });
        });
        group.finish();
        if runs == 0 {
            return Ok(None);
        }

        let taken = cases.into_iter().map(|case| case.measurement).collect();
        let report =
            Report { name: self.name.clone(), runs, taken, refused, skipped: corpus.skipped.clone() };
        println!("{report}");
        Ok(Some(report))
    }

    /// Makes the pass's input, and measures all but the time.
    fn prepare(&self, shader: &Shader) -> Result<Case, tepui::Error> {
        let mut input = front::read_words(&shader.words)?;
        for pipeline in &self.setup {
            pipeline.run(&mut input)?;
        }
        let mut prerequisites = Vec::new();
        prerequisites::satisfy(&self.timed, &mut input, &mut prerequisites)?;

        // The pass has run by now, so tables that it builds on first use are not counted.
        let mut module = input.clone();
        let (progress, heap) = heap::measure(|| self.timed.run(&mut module));
        let progress = progress?;
        module.validate().map_err(tepui::Error::Invalid)?;
        let measurement = Measurement {
            path: shader.path.clone(),
            prerequisites,
            instructions: input.all_insts().count(),
            progress,
            time: Duration::MAX,
            heap,
        };
        Ok(Case { input, measurement })
    }

    /// Runs the pass once on each module, and gives the total time. Each case keeps its least time.
    fn time_each(&self, cases: &mut [Case]) -> Duration {
        let time_one = |Case { input, measurement }: &mut Case| {
            let time = catch_failure(|| self.time(&mut input.clone()))
                .unwrap_or_else(|cause| panic!("{}: {cause}", measurement.path.display()));
            measurement.time = measurement.time.min(time);
            time
        };
        cases.iter_mut().map(time_one).sum()
    }

    fn time(&self, module: &mut Module) -> Result<Duration, tepui::Error> {
        let start = Instant::now();
        self.timed.run(black_box(module))?;
        Ok(start.elapsed())
    }
}

/// Runs `work`, and gives its error or its panic as a message.
fn catch_failure<T>(work: impl FnOnce() -> Result<T, tepui::Error>) -> Result<T, String> {
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(|error| cause_of(&error)),
        Err(payload) => {
            let message = payload.downcast_ref::<String>().map(String::as_str);
            Err(format!("panicked: {}", message.or(payload.downcast_ref().copied()).unwrap_or("no message")))
        }
    }
}

/// An error without its place in the module, so that shaders with the same fault have the same cause.
fn cause_of(error: &tepui::Error) -> String {
    match error {
        tepui::Error::Read(error) => format!("reading: {}", error.kind()),
        tepui::Error::Refused { pass, cause, .. } => format!("{pass}: {}", cause.kind()),
        tepui::Error::Invalid(cause) => format!("the result is invalid: {}", cause.kind()),
        _ => error.to_string(),
    }
}
