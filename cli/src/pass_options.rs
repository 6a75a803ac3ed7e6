//! The options that choose and watch passes, which every subcommand that takes a shader shares.
//!
//! Those that choose passes are the library's [`PassFlags`]. This file adds the ones that print.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use tepui::exec::Job;
use tepui::flags::PassFlags;
use tepui::ir::{Descriptor, Op};
use tepui::lower::LayoutRules;
use tepui::opt::SpecValue;
use tepui::reflect::Reflection;
use tepui::spirv::back::prepare::PASS_NAMES;
use tepui::{Context, Error, Module, NamedPass, PassReport, Pipeline};

use crate::failure::{Failure, note, warn_unused};
use crate::files;

#[derive(clap::Args)]
#[command(next_help_heading = "Passes")]
pub(crate) struct PassOptions {
    #[command(flatten)]
    flags: PassFlags,

    /// Print the IR to standard error after each of these passes, or after `all`
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = pass_name_or_all)]
    print_after: Vec<String>,

    /// Print how long each pass takes to standard error
    #[arg(long)]
    time_passes: bool,
}

fn pass_name_or_all(name: &str) -> Result<String, &'static str> {
    let is_known = name == "all" || NamedPass::find(name).is_some();
    is_known.then(|| name.into()).ok_or("there is no such pass; `tepui passes` lists them")
}

impl PassOptions {
    /// The passes that the command line asks for, and the rules of `--layout` for the caller's own use.
    pub(crate) fn passes_and_layout(&self) -> Result<(Passes<'_>, LayoutRules), Failure> {
        let passes = self.checked_passes(false)?;
        let rules = passes.pipeline.options().layout.clone();
        Ok((passes, rules))
    }

    /// The passes that the command line asks for.
    pub(crate) fn passes(&self) -> Result<Passes<'_>, Failure> {
        self.passes_before_writing(false)
    }

    /// The same for a command that writes a module. Writing SPIR-V has passes of its own, which can be watched too.
    pub(crate) fn passes_before_writing(&self, writes_spirv: bool) -> Result<Passes<'_>, Failure> {
        let passes = self.checked_passes(writes_spirv)?;
        self.flags.unused_layout(&passes.pipeline).iter().for_each(|it| warn_unused(it.flag, &it.when));
        Ok(passes)
    }

    fn checked_passes(&self, writes_spirv: bool) -> Result<Passes<'_>, Failure> {
        let passes = Passes { options: self, pipeline: self.flags.pipeline().map_err(Failure::usage)? };
        if writes_spirv && passes.pipeline.options().back_end.is_some() {
            return Err(Failure::usage(
                "--target gives code for a back end, which SPIR-V cannot hold; add --emit text or --emit binary",
            ));
        }
        let is_idle =
            |name: &str| name != "all" && !passes.has(name) && !(writes_spirv && PASS_NAMES.contains(&name));
        if let Some(idle) = self.print_after.iter().find(|name| is_idle(name)) {
            return Err(Failure::usage(format!("--print-after names `{idle}`, which no option runs")));
        }
        self.flags
            .unused(&passes.pipeline, writes_spirv)
            .iter()
            .for_each(|it| warn_unused(it.flag, &it.when));
        if passes.is_empty() && !writes_spirv {
            let watchers =
                [(!self.print_after.is_empty(), "--print-after"), (self.time_passes, "--time-passes")];
            watchers.iter().filter(|row| row.0).for_each(|row| warn_unused(row.1, "when no pass runs"));
        }
        Ok(passes)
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

    /// Reads the module that they are to run on.
    pub(crate) fn read(&self, context: &mut Context, path: &Path) -> Result<Module, Failure> {
        self.to_module(context, path, &files::read(path)?)
    }

    /// The same from the bytes of that file.
    pub(crate) fn to_module(
        &self,
        context: &mut Context,
        path: &Path,
        bytes: &[u8],
    ) -> Result<Module, Failure> {
        files::to_module_with(path, bytes, |bytes| context.read_for(&self.pipeline, bytes))
    }

    /// Runs them on a module that is to run a job, and gives the job the address table if the module then needs one.
    pub(crate) fn run_for_job(&self, path: &Path, module: &mut Module, job: &mut Job) -> Result<(), Failure> {
        let mut options = self.pipeline.options().clone();
        if let Some(back_end) = &mut options.back_end {
            // A back end's code is for one subgroup size and one set of constants. A job finds images by their bindings.
            (back_end.subgroup_size, back_end.lower_handles) = (Some(job.subgroup_size), false);
            options.spec.splice(..0, spec_values_of(job, module));
            self.watch(&self.options.flags.pipeline_with(options).map_err(Failure::usage)?, path, module)?;
        } else {
            self.run(path, module)?;
        }
        self.bind_split_samplers(job);
        let Some(table) = self.pipeline.options().address_table else { return Ok(()) };
        let entries = tepui::lower::address_table(module).map_err(|error| Failure::in_file(path, error))?;
        job.add_address_table(table, entries);
        Ok(())
    }

    /// Gives the sampler of each of a job's images to the binding that `--split-samplers` has moved it to as well.
    fn bind_split_samplers(&self, job: &mut Job) {
        let Some(shift) = self.pipeline.options().textures.split_samplers else { return };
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

    /// Runs the passes that writing SPIR-V starts with, if an option asks to watch passes.
    pub(crate) fn prepare_for_spirv(&self, path: &Path, module: &mut Module) -> Result<(), Failure> {
        let (PassOptions { print_after, time_passes, .. }, validate_each) =
            (self.options, self.pipeline.validates_each());
        if print_after.is_empty() && !time_passes && !validate_each {
            return Ok(());
        }
        self.watch(Pipeline::for_spirv().validate_each(validate_each), path, module)
    }

    /// As [`run`](Self::run), and describes the result, with the names that `--strip` removes from it.
    pub(crate) fn run_and_reflect(&self, path: &Path, module: &mut Module) -> Result<Reflection, Failure> {
        self.observe(path, module, |module, observer| self.pipeline.run_and_reflect(module, observer))
    }

    fn watch(&self, pipeline: &Pipeline, path: &Path, module: &mut Module) -> Result<(), Failure> {
        self.observe(path, module, |module, observer| pipeline.run_observed(module, observer).map(drop))
    }

    /// Gives `run` the observer that prints what the options ask for.
    fn observe<T>(
        &self,
        path: &Path,
        module: &mut Module,
        run: impl FnOnce(&mut Module, &mut dyn FnMut(PassReport<'_>)) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        let file = files::display(path);
        let (mut timings, mut total) = (String::new(), Duration::ZERO);
        let result = run(module, &mut |report| {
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
        result.map_err(|error| match error {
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
