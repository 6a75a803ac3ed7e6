//! The options that choose and watch passes, which every subcommand that takes a shader shares.

use std::fmt::Write;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use tepui::exec::Job;
use tepui::ir::{Binding, Descriptor, Mode, Modes, Op};
use tepui::lower::{AccessLimits, AddressFormats, Features, LayoutRules, TextureLowering};
use tepui::opt::SpecValue;
use tepui::spirv::back::prepare::PASS_NAMES;
use tepui::{Error, Module, NamedPass, Options, Pipeline};

use crate::failure::{Failure, note, warn_unused};
use crate::files;

#[derive(clap::Args)]
#[command(next_help_heading = "Passes")]
pub(crate) struct PassOptions {
    /// Run all that a driver for this machine would before it selects instructions; other options adjust that
    #[arg(long)]
    target: Option<BuiltInTarget>,

    /// Optimize, both before and after any lowering; -Os inlines and unrolls only where the module does not grow
    #[arg(short = 'O', long)]
    optimize: bool,

    // To clap, `-Os` is the two flags `-O` and `-s`.
    #[arg(short = 's', hide = true, requires = "optimize")]
    for_size: bool,

    /// Give a specialization constant its value: a number, true, false, or 0x and its bits
    #[arg(long, value_name = "ID=VALUE", value_parser = spec_value)]
    spec: Vec<(u32, SpecValue)>,

    /// Remove names, source text, all debug information and HLSL semantics; --reflect still has the names
    #[arg(long)]
    strip: bool,

    /// Remove inputs, outputs, descriptors and push constants that no code uses
    #[arg(long)]
    remove_unused_interface: bool,

    /// Take storage buffers at different bindings to be distinct unless declared Aliased, as SPIR-V permits
    #[arg(long)]
    strict_aliasing: bool,

    /// Replace derefs with addresses; the list overrides the default format of the modes that it names
    #[arg(long, value_name = "MODE=FORMAT,...", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "")]
    lower_io: Option<AddressFormats>,

    /// Find the buffers that are in a global format through a table in this storage buffer
    #[arg(long, value_name = "SET:BINDING", requires = "lower_io")]
    address_table: Option<Binding>,

    /// Lay out lowered shared, private and local variables as scalar, std430 or std140 [default: scalar]
    #[arg(long, value_name = "RULES")]
    layout: Option<LayoutRules>,

    /// Keep every access within its buffer or variable, whatever its indices
    #[arg(long)]
    robust: bool,

    /// Make each workgroup start by zeroing its shared variables
    #[arg(long)]
    zero_shared: bool,

    /// Merge and split lowered accesses to fit: narrowest=1,widest=16,vectors=aligned,three-lanes=yes,immediate=0..0
    #[arg(long, value_name = "LIMIT=VALUE,...", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "")]
    shape_accesses: Option<AccessLimits>,

    /// Rewrite what a target lacks; --help lists the features
    #[arg(long, value_name = "FEATURE,...", long_help = FEATURE_HELP.as_str())]
    legalize: Vec<Features>,

    /// Rewrite the image operations and storage formats that a target lacks, such as projection,gradients,Rgb10A2
    #[arg(long, value_name = "FEATURE,...")]
    lower_textures: Option<TextureLowering>,

    /// Split combined image-samplers, and add this to each sampler's set and binding [default: 0:0]
    #[arg(long, value_name = "SET:BINDING", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "0:0")]
    split_samplers: Option<Binding>,

    /// Run these passes, after those that other options ask for; `tepui passes` lists them and their arguments
    #[arg(long, value_name = "NAME[=ARGUMENT],...", value_delimiter = ',', value_parser = pass_request)]
    passes: Vec<String>,

    /// Leave out these passes, wherever other options ask for them
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = pass_name)]
    skip_pass: Vec<String>,

    /// Print the IR to standard error after each of these passes, or after `all`
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = pass_name_or_all)]
    print_after: Vec<String>,

    /// Print how long each pass takes to standard error
    #[arg(long)]
    time_passes: bool,

    /// Validate the IR around every pass; on a failure, name the pass and print the IR
    #[arg(long)]
    validate_each: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum BuiltInTarget {
    /// A typical GPU, with scalar arithmetic and subgroups of 32
    Scalar,
}

fn spec_value(text: &str) -> Result<(u32, SpecValue), String> {
    let (id, value) = text.split_once('=').ok_or("expected ID=VALUE, such as 0=64")?;
    let id = id.parse().map_err(|_| format!("`{id}` is not an id; --reflect lists a module's ids"))?;
    Ok((id, value.parse().map_err(|error| format!("{error}"))?))
}

/// Every start of the command asks for this, once for each subcommand that has the option.
static FEATURE_HELP: LazyLock<String> = LazyLock::new(|| {
    let lines = Features::names().map(|(name, _, help)| format!("\n  {name:24}{help}"));
    format!("Rewrite what a target lacks. The features are:\n{}", lines.collect::<String>())
});

fn pass_name(name: &str) -> Result<String, &'static str> {
    NamedPass::find(name).map(|_| name.into()).ok_or("there is no such pass; `tepui passes` lists them")
}

fn pass_request(request: &str) -> Result<String, String> {
    pass_name(request.split('=').next().unwrap_or(request))?;
    Pipeline::new(Options::default()).push_named(request).map_err(|error| error.to_string())?;
    Ok(request.into())
}

fn pass_name_or_all(name: &str) -> Result<String, &'static str> {
    if name == "all" { Ok(name.into()) } else { pass_name(name) }
}

impl PassOptions {
    fn options(&self) -> Result<Options, Failure> {
        let mut options = match self.target {
            Some(BuiltInTarget::Scalar) => Options::scalar(),
            None => Options::default(),
        };
        options.spec = self.spec.clone();
        options.optimize |= self.optimize;
        options.optimizer.for_size = self.for_size;
        options.optimizer.remove_unused_interface |= self.remove_unused_interface;
        options.strict_aliasing |= self.strict_aliasing;
        options.strip = self.strip;
        options.lower_io = self.lower_io.clone().or(options.lower_io);
        options.address_table = self.address_table;
        options.layout = self.layout_rules();
        options.robust = self.robust;
        options.zero_shared = self.zero_shared;
        options.shape_accesses = self.shape_accesses.clone().or(options.shape_accesses);
        if let (Some(mode), None) = (self.mode_that_needs_table(), self.address_table) {
            return Err(Failure::usage(format!("{mode} memory in a global format needs --address-table")));
        }
        options.legalize = options.legalize.with_features(self.legalize.iter().copied().collect());
        options.textures.features |= self.lower_textures.as_ref().map(|it| it.features).unwrap_or_default();
        options
            .textures
            .missing_formats
            .extend(self.lower_textures.iter().flat_map(|it| it.missing_formats.clone()));
        options.textures.split_samplers = self.split_samplers;
        Ok(options)
    }

    /// A kind of buffer that is lowered to a global format.
    fn mode_that_needs_table(&self) -> Option<Mode> {
        let formats = self.lower_io.as_ref()?;
        [Mode::Ubo, Mode::Ssbo].into_iter().find(|&mode| formats.has_device_addresses(mode))
    }

    fn layout_rules(&self) -> LayoutRules {
        self.layout.clone().unwrap_or_default()
    }

    /// The passes that the command line asks for, and the rules of `--layout` for the caller's own use.
    pub(crate) fn passes_and_layout(&self) -> Result<(Passes<'_>, LayoutRules), Failure> {
        Ok((self.checked_passes(false)?, self.layout_rules()))
    }

    /// The passes that the command line asks for.
    pub(crate) fn passes(&self) -> Result<Passes<'_>, Failure> {
        self.passes_before_writing(false)
    }

    /// The same for a command that writes a module. Writing SPIR-V has passes of its own, which can be watched too.
    pub(crate) fn passes_before_writing(&self, writes_spirv: bool) -> Result<Passes<'_>, Failure> {
        let passes = self.checked_passes(writes_spirv)?;
        let lowers_variables =
            self.lower_io.as_ref().is_none_or(|to| !(to.modes() - Modes::EXTERNAL).is_empty());
        if self.layout.is_some() && !(passes.has("assign-layout") && lowers_variables) {
            warn_unused("--layout", "unless --lower-io lowers shared, private or local variables");
        }
        Ok(passes)
    }

    fn pipeline(&self, options: Options) -> Result<Pipeline, Failure> {
        let mut pipeline = Pipeline::standard(options);
        let removes_variables = self.optimize
            || self.target.is_some()
            || self.passes.iter().any(|name| name == "optimize" || name == "remove-dead-variables");
        if self.remove_unused_interface && !removes_variables {
            pipeline.push_named("remove-dead-variables").map_err(Failure::usage)?;
        }
        pipeline.validate_each(self.validate_each);
        for name in &self.passes {
            pipeline.push_named(name).map_err(Failure::usage)?;
        }
        for name in &self.skip_pass {
            if !pipeline.passes().any(|pass| pass == name) {
                return Err(Failure::usage(format!(
                    "--skip-pass names `{name}`, which no option runs as a pass of its own"
                )));
            }
        }
        self.skip_pass.iter().for_each(|name| _ = pipeline.skip(name));
        Ok(pipeline)
    }

    fn checked_passes(&self, writes_spirv: bool) -> Result<Passes<'_>, Failure> {
        if writes_spirv && self.target.is_some() {
            return Err(Failure::usage(
                "--target gives code for a back end, which SPIR-V cannot hold; add --emit text or --emit binary",
            ));
        }
        let passes = Passes { options: self, pipeline: self.pipeline(self.options()?)? };
        let is_idle =
            |name: &str| name != "all" && !passes.has(name) && !(writes_spirv && PASS_NAMES.contains(&name));
        if let Some(idle) = self.print_after.iter().find(|name| is_idle(name)) {
            return Err(Failure::usage(format!("--print-after names `{idle}`, which no option runs")));
        }
        self.warn_of_unused_options(&passes, writes_spirv);
        Ok(passes)
    }

    /// Warns of each option that the others leave with nothing to do, whatever the module is.
    fn warn_of_unused_options(&self, passes: &Passes, writes_spirv: bool) {
        let runs_none = passes.is_empty() && !writes_spirv;
        let has_no_features = self.legalize.iter().all(|features| features.is_empty());
        let is_bare = |name| self.passes.iter().any(|request| request == name);
        let rows = [
            (
                self.lower_io.as_ref().is_some_and(|formats| formats.modes().is_empty()),
                "--lower-io",
                "when every mode is `logical`",
            ),
            (
                self.address_table.is_some() && self.mode_that_needs_table().is_none(),
                "--address-table",
                "unless --lower-io gives `ubo` or `ssbo` a global format",
            ),
            (
                self.lower_textures.is_some()
                    && !passes.has("lower-textures")
                    && !passes.has("lower-image-formats"),
                "--lower-textures",
                "without a feature or a format",
            ),
            (!self.legalize.is_empty() && has_no_features, "--legalize", "with an empty list"),
            (
                is_bare("legalize") && has_no_features,
                "--passes legalize",
                "without an argument or --legalize",
            ),
            (
                is_bare("specialize") && self.spec.is_empty(),
                "--passes specialize",
                "without an argument; --spec runs that pass",
            ),
            (
                self.strict_aliasing && writes_spirv && passes.pipeline.passes().len() == 1,
                "--strict-aliasing",
                "to SPIR-V when no pass runs",
            ),
            (!self.print_after.is_empty() && runs_none, "--print-after", "when no pass runs"),
            (self.time_passes && runs_none, "--time-passes", "when no pass runs"),
        ];
        rows.into_iter().filter(|row| row.0).for_each(|(_, option, when)| warn_unused(option, when));
        for (index, (id, _)) in self.spec.iter().enumerate() {
            if self.spec[index + 1..].iter().any(|(later, _)| later == id) {
                warn_unused("--spec", format_args!("when a later one sets constant {id} again"));
            }
        }
    }
}

/// A pipeline, and what to print while it runs.
pub(crate) struct Passes<'a> {
    options: &'a PassOptions,
    pipeline: Pipeline,
}

impl Passes<'_> {
    pub(crate) fn is_empty(&self) -> bool {
        self.pipeline.passes().len() == 0
    }

    fn has(&self, name: &str) -> bool {
        self.pipeline.passes().any(|pass| pass == name)
    }

    /// Runs them on a module that is to run a job, and gives the job the address table if the module then needs one.
    pub(crate) fn run_for_job(&self, path: &Path, module: &mut Module, job: &mut Job) -> Result<(), Failure> {
        let mut options = self.options.options()?;
        if let Some(back_end) = &mut options.back_end {
            // A back end's code is for one subgroup size and one set of constants. A job finds images by their bindings.
            (back_end.subgroup_size, back_end.lower_handles) = (Some(job.subgroup_size), false);
            options.spec.splice(..0, spec_values_of(job, module));
            self.watch(&self.options.pipeline(options)?, path, module)?;
        } else {
            self.run(path, module)?;
        }
        self.bind_split_samplers(job);
        let Some(table) = self.options.address_table else { return Ok(()) };
        let entries = tepui::lower::address_table(module).map_err(|error| Failure::in_file(path, error))?;
        job.add_address_table(table, entries);
        Ok(())
    }

    /// Gives the sampler of each of a job's images to the binding that `--split-samplers` has moved it to as well.
    fn bind_split_samplers(&self, job: &mut Job) {
        let Some(shift) = self.options.split_samplers else { return };
        for at in job.buffers.iter().filter_map(|buffer| buffer.image.and(buffer.descriptor)) {
            if let Some((&sampler, binding)) = job.samplers.get(&at).zip(at.binding.checked_add(shift)) {
                job.samplers.entry(Descriptor { binding, ..at }).or_insert(sampler);
            }
        }
    }

    /// Runs them on the module that was read from `path`.
    pub(crate) fn run(&self, path: &Path, module: &mut Module) -> Result<(), Failure> {
        self.watch(&self.pipeline, path, module)
    }

    /// As [`run`](Self::run), and describes the result as it is before its names are stripped.
    pub(crate) fn run_and_describe<T>(
        &self,
        path: &Path,
        module: &mut Module,
        describe: impl FnOnce(&Module) -> T,
    ) -> Result<T, Failure> {
        const STRIP: &str = "strip-debug-info";
        if !self.has(STRIP) {
            return self.run(path, module).map(|()| describe(module));
        }
        self.watch(self.options.pipeline(self.options.options()?)?.skip(STRIP), path, module)?;
        let (description, mut strip) = (describe(module), Pipeline::new(Options::default()));
        strip.push_named(STRIP).expect("a pass in the registry");
        self.watch(&strip, path, module).map(|()| description)
    }

    /// Runs the passes that writing SPIR-V starts with, if an option asks to watch passes.
    pub(crate) fn prepare_for_spirv(&self, path: &Path, module: &mut Module) -> Result<(), Failure> {
        let PassOptions { print_after, time_passes, validate_each, .. } = self.options;
        if print_after.is_empty() && !time_passes && !validate_each {
            return Ok(());
        }
        self.watch(Pipeline::for_spirv().validate_each(*validate_each), path, module)
    }

    fn watch(&self, pipeline: &Pipeline, path: &Path, module: &mut Module) -> Result<(), Failure> {
        let file = files::display(path);
        let (mut timings, mut total) = (String::new(), Duration::ZERO);
        let result = pipeline.run_observed(module, |report| {
            if self.options.print_after.iter().any(|name| name == "all" || name == report.pass) {
                note(format_args!("// {file} after {}\n{}", report.pass, report.module));
            }
            if self.options.time_passes {
                let effect = if report.progress.changed() { "" } else { " (no change)" };
                let _ = writeln!(timings, "{}  {}{effect}", milliseconds(report.elapsed), report.pass);
                total += report.elapsed;
            }
        });
        if self.options.time_passes {
            note(format_args!("{timings}{}  all passes on {file}", milliseconds(total)));
        }
        result.map(drop).map_err(|error| match error {
            Error::Broken { .. } | Error::Invalid(_) => {
                Failure::in_file(path, format!("{error}\n\n{module}"))
            }
            _ => Failure::in_file(path, error),
        })
    }
}

/// The job's values for the specialization constants that the module has.
pub(crate) fn spec_values_of(job: &Job, module: &Module) -> Vec<(u32, SpecValue)> {
    let given = |inst| match module.op(inst) {
        Op::SpecConstant(id) => Some((id, SpecValue::Bits(*job.spec.get(&id)?))),
        _ => None,
    };
    module.insts(module.globals()).filter_map(given).collect()
}

fn milliseconds(time: Duration) -> String {
    format!("{:10.3} ms", time.as_secs_f64() * 1e3)
}
