//! Runs passes in order, and tells an observer about each.

mod arguments;
mod back_end;
mod kernel_spec;
mod options;
mod registry;
mod scalar;
mod standard;
mod target_env;

use std::fmt;
use std::time::{Duration, Instant};

pub use arguments::EntrySelector;
pub use back_end::BackEnd;
pub use options::Options;
pub use registry::NamedPass;
pub use target_env::TargetEnv;

use crate::reflect::Reflection;
use crate::{Error, Module, Progress, ir, opt};
use kernel_spec::WaitingValues;

type PassFn = dyn Fn(&mut Module) -> Result<Progress, ir::Error> + Send + Sync;

enum Step {
    /// A pass of the registry, with the text of its argument.
    Named(&'static NamedPass, Option<String>),
    Own(String, Box<PassFn>),
}

impl Step {
    fn name(&self) -> &str {
        match self {
            Self::Named(pass, _) => pass.name(),
            Self::Own(name, _) => name,
        }
    }

    /// Whether it is the registry's pass of that name.
    fn is_named(&self, name: &str) -> bool {
        matches!(self, Self::Named(pass, _) if pass.name() == name)
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}

/// A list of passes, with their options. Any number of threads can run one at once.
///
/// Its runs of `optimize` share one [budget](opt::Budget) for each module. Only the last applies the late rules, and not
/// even that one if `apply-late-rules` follows it.
///
/// ```
/// use tepui::{Module, Options, Pipeline, Progress};
///
/// let mut pipeline = Pipeline::standard(Options::default());
/// pipeline.validate_each(true).push("forget-sources", |module| {
///     let sources = std::mem::take(&mut module.environment_mut().sources);
///     Ok(Progress::from(!sources.is_empty()))
/// });
/// assert_eq!(pipeline.run(&mut Module::new())?, Progress::Unchanged);
/// # Ok::<(), tepui::Error>(())
/// ```
#[derive(Debug)]
pub struct Pipeline {
    options: Options,
    steps: Vec<Step>,
    validate_each: bool,
}

/// What an observer learns when a pass has run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PassReport<'a> {
    /// The pass's name.
    pub pass: &'a str,
    /// Whether it changed the module.
    pub progress: Progress,
    /// How long it took, validation aside.
    pub elapsed: Duration,
    /// The module as it left it.
    pub module: &'a Module,
}

impl Pipeline {
    /// A pipeline with no passes. Those added by name take their settings from `options`.
    pub fn new(options: Options) -> Self {
        Self { options, steps: Vec::new(), validate_each: false }
    }

    fn of_named(options: Options, names: &[&str]) -> Self {
        let step = |name: &&str| Step::Named(NamedPass::find(name).expect("a pass in the registry"), None);
        Self { steps: names.iter().map(step).collect(), ..Self::new(options) }
    }

    /// The settings of its passes.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Whether it [validates](Self::validate_each) the module around each pass.
    pub fn validates_each(&self) -> bool {
        self.validate_each
    }

    /// The names of its passes, in order.
    pub fn passes(&self) -> impl ExactSizeIterator<Item = &str> {
        self.steps.iter().map(Step::name)
    }

    /// Appends one of [`NamedPass::all`], as `name` or as `name=argument`.
    ///
    /// # Errors
    ///
    /// If none has that name, or it cannot take that argument.
    pub fn push_named(&mut self, request: &str) -> Result<&mut Self, Error> {
        let (name, argument) =
            request.split_once('=').map_or((request, None), |(name, rest)| (name, Some(rest)));
        let pass = NamedPass::find(name).ok_or_else(|| Error::UnknownPass(name.into()))?;
        let checked = argument.map_or(Ok(()), |argument| pass.check_argument(argument));
        checked.map_err(|cause| Error::PassArgument { request: request.into(), cause })?;
        self.steps.push(Step::Named(pass, argument.map(String::from)));
        Ok(self)
    }

    /// Takes out every run of the pass called `name`.
    pub fn skip(&mut self, name: &str) -> &mut Self {
        self.steps.retain(|step| step.name() != name);
        self
    }

    /// Appends a pass of the caller's own.
    pub fn push(
        &mut self,
        name: impl Into<String>,
        pass: impl Fn(&mut Module) -> Result<Progress, ir::Error> + Send + Sync + 'static,
    ) -> &mut Self {
        self.steps.push(Step::Own(name.into(), Box::new(pass)));
        self
    }

    /// Puts a pass of the caller's own just before the first run of the pass called `next`.
    ///
    /// # Errors
    ///
    /// If the pipeline has no such pass.
    pub fn insert_before(
        &mut self,
        next: &str,
        name: impl Into<String>,
        pass: impl Fn(&mut Module) -> Result<Progress, ir::Error> + Send + Sync + 'static,
    ) -> Result<&mut Self, Error> {
        let at =
            self.passes().position(|name| name == next).ok_or_else(|| Error::UnknownPass(next.into()))?;
        self.steps.insert(at, Step::Own(name.into(), Box::new(pass)));
        Ok(self)
    }

    /// Whether to validate the module before the first pass and after each. It is off at first.
    pub fn validate_each(&mut self, on: bool) -> &mut Self {
        self.validate_each = on;
        self
    }

    /// Runs the passes on a valid module.
    ///
    /// # Errors
    ///
    /// If a pass refuses it, or [validation](Self::validate_each) fails. The module is then as that pass left it:
    /// fit only to be printed.
    pub fn run(&self, module: &mut Module) -> Result<Progress, Error> {
        self.start(module)?;
        let (mut budget, mut waiting) = (opt::Budget::new(&self.options.optimizer), WaitingValues::default());
        self.steps.iter().enumerate().try_fold(Progress::Unchanged, |so_far, (index, step)| {
            let progress = self.apply(index, module, &mut budget, &mut waiting)?;
            self.check_result(step, module)?;
            Ok(so_far | progress)
        })
    }

    /// As [`run`](Self::run), and calls `observer` after each pass, to print or to time it.
    pub fn run_observed(
        &self,
        module: &mut Module,
        observer: impl FnMut(PassReport<'_>),
    ) -> Result<Progress, Error> {
        self.start(module)?;
        self.run_steps(module, |_| true, observer)
    }

    /// As [`run_observed`](Self::run_observed), and describes the result.
    ///
    /// Stripping waits until the module has been described, so the description has the names that the module loses.
    ///
    /// # Errors
    ///
    /// Also if the module is too large to describe.
    pub fn run_and_reflect(
        &self,
        module: &mut Module,
        mut observer: impl FnMut(PassReport<'_>),
    ) -> Result<Reflection, Error> {
        let strips = |step: &Step| step.is_named("strip-debug-info");
        self.start(module)?;
        self.run_steps(module, |step| !strips(step), &mut observer)?;
        let reflection = Reflection::of(module).map_err(Error::Reflect)?;
        self.run_steps(module, strips, observer).map(|_| reflection)
    }

    fn run_steps(
        &self,
        module: &mut Module,
        is_wanted: impl Fn(&Step) -> bool,
        mut observer: impl FnMut(PassReport<'_>),
    ) -> Result<Progress, Error> {
        let (mut budget, mut waiting) = (opt::Budget::new(&self.options.optimizer), WaitingValues::default());
        self.steps.iter().enumerate().filter(|(_, step)| is_wanted(step)).try_fold(
            Progress::Unchanged,
            |so_far, (index, step)| {
                let start = Instant::now();
                let progress = self.apply(index, module, &mut budget, &mut waiting)?;
                let elapsed = start.elapsed();
                self.check_result(step, module)?;
                observer(PassReport { pass: step.name(), progress, elapsed, module });
                Ok(so_far | progress)
            },
        )
    }

    fn apply(
        &self,
        index: usize,
        module: &mut Module,
        budget: &mut opt::Budget,
        waiting: &mut WaitingValues,
    ) -> Result<Progress, Error> {
        let (step, later) = (&self.steps[index], &self.steps[index + 1..]);
        let makes_shader = |step: &Step| step.is_named("kernel-to-compute-shader");
        let result = match step {
            _ if step.is_named("optimize") => self.optimize(later, module, budget),
            Step::Named(_, None)
                if module.is_kernel() && step.is_named("specialize") && later.iter().any(makes_shader) =>
            {
                waiting.specialize_kernel(module, &self.options)
            }
            Step::Named(pass, argument) if !waiting.is_empty() && makes_shader(step) => {
                std::mem::take(waiting).specialize_shader(module, &self.options, pass, argument.as_deref())
            }
            Step::Named(pass, argument) => pass.run_with(module, &self.options, argument.as_deref()),
            Step::Own(_, pass) => pass(module),
        };
        result.map_err(|cause| Error::Refused { pass: step.name().into(), cause })
    }

    /// Runs the optimizer, and the late rules unless one of the `later` steps will.
    fn optimize(
        &self,
        later: &[Step],
        module: &mut Module,
        budget: &mut opt::Budget,
    ) -> Result<Progress, ir::Error> {
        let options = &self.options.optimizer;
        let mut progress = opt::optimize_within(module, options, budget)?;
        if !later.iter().any(|step| step.is_named("optimize") || step.is_named("apply-late-rules")) {
            progress |= opt::apply_late_rules(module, options)?;
        }
        Ok(progress)
    }

    fn check(&self, module: &Module) -> Result<(), ir::Error> {
        if self.validate_each { module.validate() } else { Ok(()) }
    }

    /// Sets the limit once for all passes, since limits that each followed from the last pass's result would multiply.
    fn start(&self, module: &mut Module) -> Result<(), Error> {
        let limit = self.options.instruction_limit.unwrap_or_else(|| ir::GrowthLimit::default_for(module));
        module.set_instruction_limit(Some(limit));
        self.check(module).map_err(Error::Invalid)
    }

    fn check_result(&self, step: &Step, module: &Module) -> Result<(), Error> {
        self.check(module).map_err(|cause| Error::Broken { pass: step.name().into(), cause })
    }
}
