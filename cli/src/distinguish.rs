//! `tepui distinguish`: searches for the smallest litmus test on which two models differ, or that passes break.

use std::path::{Path, PathBuf};

use tepui::memory_model::distinguish::{self, Bound, Conclusion, Error, Features, Kind, Progress};

use crate::in_use::FilesInUse;
use crate::pass_options::PassOptions;
use crate::progress::ProgressMeter;
use crate::search_options::load_model;
use crate::{Failure, files};

/// The length of the progress bar, which fills once for each size of test.
const BAR_STEPS: usize = 1000;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A built-in memory model, such as `vulkan`, or a .cat file
    model: String,

    /// The model to tell it from; or else give passes, such as -O, to find a program that they break
    other: Option<String>,

    /// Count only these differences between models
    #[arg(long, value_name = "KIND,...", value_delimiter = ',', requires = "other")]
    differ_in: Vec<KindName>,

    /// Draw the witness for Graphviz
    #[arg(long, value_name = "FILE.dot")]
    dot: Option<PathBuf>,

    #[command(flatten)]
    bound: BoundOptions,

    #[command(flatten)]
    passes: PassOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum KindName {
    Outcomes,
    Races,
    RacyOutcomes,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The bound")]
struct BoundOptions {
    #[arg(long, value_name = "N", help = help("reads, writes and barriers", |it| it.events))]
    events: Option<usize>,

    #[arg(long, value_name = "N", help = help("events in one thread", |it| it.thread_events))]
    thread_events: Option<usize>,

    #[arg(long, value_name = "N", help = help("threads", |it| it.threads))]
    threads: Option<usize>,

    #[arg(long, value_name = "N", help = help("locations", |it| it.locations))]
    locations: Option<usize>,

    #[arg(long, value_name = "N", help = help("storage classes", |it| it.storage_classes))]
    storage_classes: Option<usize>,

    #[arg(long, value_name = "FEATURE,...", value_delimiter = ',', value_parser = feature)]
    #[arg(help = format!("Leave out tests that use any of these: {}", feature_names()))]
    without: Vec<Features>,

    /// Take in tests that use `aliases` or `system`, which are left out by default
    #[arg(long, value_name = "FEATURE,...", value_delimiter = ',', value_parser = feature)]
    with: Vec<Features>,
}

fn help(what: &str, of: fn(Bound) -> usize) -> String {
    format!(
        "The most {what} [default: {} for models, {} for passes]",
        of(Bound::for_models()),
        of(Bound::for_passes())
    )
}

fn feature_names() -> String {
    Features::all().names().map(|(name, _)| name).collect::<Vec<_>>().join(", ")
}

fn feature(name: &str) -> Result<Features, String> {
    let found = Features::all().names().find(|known| known.0 == name);
    found.map(|(_, feature)| feature).ok_or_else(|| format!("expected one of {}", feature_names()))
}

impl BoundOptions {
    fn applied_to(&self, mut bound: Bound) -> Bound {
        bound.events = self.events.unwrap_or(bound.events);
        bound.thread_events = self.thread_events.unwrap_or(bound.thread_events);
        bound.threads = self.threads.unwrap_or(bound.threads);
        bound.locations = self.locations.unwrap_or(bound.locations);
        bound.storage_classes = self.storage_classes.unwrap_or(bound.storage_classes);
        bound.features.extend(self.with.iter().copied());
        bound.features -= self.without.iter().copied().collect();
        bound
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let passes = arguments.passes.passes()?;
    if arguments.other.is_some() != passes.is_empty() {
        return Err(Failure::usage("give either a second model, or passes such as -O"));
    }
    let mut in_use = FilesInUse::new();
    let model = load_model(&arguments.model, &mut in_use)?;
    let other = arguments.other.as_ref().map(|name| load_model(name, &mut in_use)).transpose()?;
    in_use.add_stdout()?;
    arguments.dot.iter().try_for_each(|path| in_use.add_output("--dot", path))?;

    let bound =
        arguments.bound.applied_to(if other.is_some() { Bound::for_models() } else { Bound::for_passes() });
    let (meter, most) = (ProgressMeter::new(BAR_STEPS as u64), bound.events);
    let progress = move |Progress { events, done, parts, .. }| {
        let message = format!("tests of {events} events, of at most {most}: part {} of {parts}", done + 1);
        meter.show((done * BAR_STEPS / parts) as u64, message);
    };
    let conclusion = match &other {
        Some(other) => distinguish::between_models([&model, other], &arguments.kinds(), &bound, progress),
        None => {
            let run = |module: &mut _, job: &mut _| passes.run_for_job(Path::new("test"), module, job);
            distinguish::against_passes(&model, &bound, run, progress)
        }
    };
    arguments.report(&conclusion.map_err(|error| match error {
        Error::Bound(_) => Failure::usage(error),
        _ => Failure::refused(error),
    })?)
}

impl Arguments {
    fn kinds(&self) -> Vec<Kind> {
        let kind = |name: &KindName| match name {
            KindName::Outcomes => Kind::Outcome,
            KindName::Races => Kind::Race,
            KindName::RacyOutcomes => Kind::RacyOutcome,
        };
        if self.differ_in.is_empty() {
            Kind::OF_MODELS.into()
        } else {
            self.differ_in.iter().map(kind).collect()
        }
    }

    fn report(&self, conclusion: &Conclusion) -> Result<(), Failure> {
        files::print(conclusion.to_string())?;
        let Some(difference) = &conclusion.difference else { return Ok(()) };
        if let Some((path, witness)) = self.dot.as_ref().zip(difference.witness.as_ref()) {
            files::write(path, witness.to_dot())?;
        }
        if self.other.is_some() { Ok(()) } else { Err(Failure::refused("the passes break a program")) }
    }
}
