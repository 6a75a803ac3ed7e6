//! The options that choose a memory model and bound the search, which `litmus` and `explore` share.

use std::path::Path;
use std::sync::Arc;

use tepui::memory_model::{Completeness, Error, ForwardProgress, Model, Options, SearchProgress, Subject};

use crate::failure::{Failure, note};
use crate::file_kind::FileKind;
use crate::files;
use crate::in_use::FilesInUse;
use crate::progress::ProgressMeter;

#[derive(clap::Args)]
#[command(next_help_heading = "The search")]
pub(crate) struct SearchOptions {
    #[arg(long, value_name = "NAME|FILE.cat", default_value = "vulkan")]
    #[arg(help = format!("The memory model: a file, or one of {}", built_in_names()))]
    model: String,

    /// How often an invocation may repeat a loop after branching on something newly read
    #[arg(long, value_name = "N", default_value_t = Options::default().loop_bound)]
    loop_bound: u32,

    /// How many steps one search may take; each is about one look at a partial execution
    #[arg(long, value_name = "N", default_value_t = Options::default().budget)]
    budget: u64,

    /// What a read in a dependency cycle may return, besides what is written there otherwise
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_values_t = Options::default().thin_air)]
    thin_air: Vec<u64>,

    /// Which threads are sure to run: fair, obe, hsa, hsa-obe, lobe or unfair; or by level, as in workgroups=obe
    #[arg(long, value_name = "[LEVEL=]NAME,...")]
    pub(crate) scheduler: Option<ForwardProgress>,

    /// Search without symmetry and the other reductions, which is slower and gives the same results
    #[arg(long)]
    no_reductions: bool,
}

fn built_in_names() -> String {
    Model::built_in_names().collect::<Vec<_>>().join(", ")
}

impl SearchOptions {
    pub(crate) fn model(&self, subject: &Subject, in_use: &mut FilesInUse) -> Result<Model, Failure> {
        read_model(&self.model, subject, in_use)
    }

    /// Runs a search of what was read from `input`, and shows its progress.
    pub(crate) fn search<T>(
        &self,
        input: &Path,
        search: impl FnOnce(&Options) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        let (meter, budget) = (ProgressMeter::new(self.budget), self.budget);
        let mut options = Options::default();
        (options.loop_bound, options.budget, options.thin_air) =
            (self.loop_bound, budget, self.thin_air.clone());
        (options.forward_progress, options.reduce) = (self.scheduler, !self.no_reductions);
        options.progress = Some(Arc::new(move |SearchProgress { steps, executions, .. }| {
            meter.show(steps, format!("{executions} executions so far; {steps} steps of at most {budget}"));
        }));
        search(&options).map_err(|error| match error {
            Error::Source(error) => Failure::refused(error),
            _ => Failure::in_file(input, error),
        })
    }
}

/// Loads a model that is to judge a subject.
pub(crate) fn read_model(name: &str, subject: &Subject, in_use: &mut FilesInUse) -> Result<Model, Failure> {
    let model = load_model(name, in_use)?;
    // A misspelt set would otherwise weaken the model in silence.
    for tag in model.unused_tags(subject).map_err(Failure::refused)? {
        note(format_args!("warning: {name}: the set `{tag}` is empty, since nothing carries such a tag"));
    }
    if model.ignores_atomicity(subject) {
        note(format_args!("warning: {name}: updates are not atomic, since the model never mentions `rmw`"));
    }
    if model.ignores_control_barriers(subject) {
        note(format_args!(
            "warning: {name}: control barriers make no thread wait, since the model never mentions `syncbar`"
        ));
    }
    Ok(model)
}

/// A built-in model by its name, or else a file. The files that it reads are added to those in use.
pub(crate) fn load_model(name: &str, in_use: &mut FilesInUse) -> Result<Model, Failure> {
    if let Some(model) = Model::built_in(name) {
        return Ok(model);
    }
    let path = Path::new(name);
    if path.extension().is_none() && !path.exists() && !files::is_standard(path) {
        let known = built_in_names();
        return Err(Failure::usage(format!(
            "there is no model `{name}`; name a .cat file, or one of {known}"
        )));
    }
    in_use.add_inputs([path])?;
    let model = files::read_text(FileKind::Model, path, |text| {
        Model::parse_file(path, text).map_err(Failure::refused)
    })?;
    in_use.add_inputs(model.included_files())?;
    Ok(model)
}

/// How complete a search was, and what would let it go further.
pub(crate) fn describe(completeness: Completeness) -> String {
    let advice = match completeness {
        Completeness::LoopBound => "; --loop-bound raises it",
        Completeness::OutOfBudget => "; --budget raises it",
        _ => "",
    };
    format!("{completeness}{advice}")
}
