//! One compilation of a generated program, from end to end.
//!
//! The module is validated after each pass, and must come back whole from the binary form. Then it is written as
//! SPIR-V, which spirv-val must accept and which must need no new capability. That is read back and run on the least
//! forgiving interpreter, where it must give the original's results with no finding. A share of the modules also runs on
//! the driver.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tepui::ir::{Capability, Error, ErrorKind, Mode, Op, Pointer, TypeKind};
use tepui::lower::{HandleTable, address_table};
use tepui::spirv::back::prepare::PASS_NAMES;
use tepui::spirv::{back, front};
use tepui::{Module, Options, Pipeline, Progress};
use tepui_exec::{Job, Outcome};
use tepui_testing::{Features, LayoutRules, RandomProgram, disassemble, driver, validate};

use super::recipe::Recipe;
use crate::address_formats::TABLE;
use crate::binary::round_trip;
use crate::interface::number_by_table;

/// Consecutive seeds compile one program in different ways, so that it is generated and run only once for all.
pub(super) const SEEDS_PER_PROGRAM: u64 = 4;
/// One program in this many keeps to what the driver can run. One of its compilations runs there.
const PROGRAMS_PER_DRIVER_RUN: u64 = 9;

/// What a step may refuse, by a part of its message. Any other refusal is a failure.
pub(super) const LIMITS: &[&str] = &[
    // Options that do not fit the program.
    "a block whose size is yet to be specialized",
    "pointer in lowered memory; give",
    "pointer whose bounds cannot be followed",
    "a call that cannot be inlined within the limits",
    "this copy of a half without Float16",
    "on u64, which the target lacks",
    "on i64, which the target lacks",
    "a loop over descriptors that are picked other than by an index",
    // Passes in an order that makes no sense.
    "no specialization constant has the id",
    "it is in an address table already",
    "where the address table is to go",
    "inlining a function whose locals have been laid out",
    "phis become locals before function memory is laid out",
    "locals go to scratch before function or private memory is laid out",
    "robust access to a buffer that is lowered to device addresses already",
];

/// What a compilation that passed has covered.
#[derive(Default)]
pub(super) struct Record {
    pub(super) changed: Vec<&'static str>,
    pub(super) is_written: bool,
    pub(super) is_on_driver: bool,
    pub(super) refusals: usize,
}

pub(super) struct Original {
    program: RandomProgram,
    outcome: Outcome,
    /// The seed that runs on the driver.
    driver_seed: Option<u64>,
}

impl Original {
    pub(super) fn new(number: u64) -> Self {
        let is_for_driver = number.is_multiple_of(PROGRAMS_PER_DRIVER_RUN);
        // The driver is given only buffers. It has no float modes, and need not reconverge as the interpreter does.
        let beyond_driver =
            Features::IMAGES | Features::STAGE_IO | Features::FLOAT_MODES | Features::SUBGROUPS;
        let features = if is_for_driver { Features::all() - beyond_driver } else { Features::all() };
        let program = RandomProgram::new(number, features);
        let driver_seed = is_for_driver.then_some(number * SEEDS_PER_PROGRAM + number % SEEDS_PER_PROGRAM);
        Self { outcome: program.outcome(), program, driver_seed }
    }

    /// The error gives the cause and the recipe, and after an empty line the modules.
    pub(super) fn check(&self, seed: u64) -> Result<Record, String> {
        let recipe = Recipe::new(seed, &self.program.module);
        let attempt = |runs_each_pass| {
            let (module, job) = (self.program.module.clone(), self.job_for(&recipe.options));
            let (original, record) = (self, Record::default());
            let mut compilation = Compilation {
                original,
                recipe: &recipe,
                module,
                job,
                record,
                runs_each_pass,
                previous: None,
            };
            let result = catch_unwind(AssertUnwindSafe(|| compilation.run(self.driver_seed == Some(seed))));
            match result.unwrap_or(Err("it panics, as shown above".into())) {
                Ok(()) => Ok(compilation.record),
                Err(cause) => Err(format!(
                    "{}\n{recipe:?}\n\n// Before the last step:\n{}\n// After it:\n{}",
                    cause.trim_end().replace("\n\n", "\n"),
                    compilation.previous.as_ref().unwrap_or(&self.program.module),
                    compilation.module
                )),
            }
        };
        // The second attempt is slower, and finds the step that is to blame.
        attempt(false).map_err(|report| attempt(true).err().unwrap_or(report))
    }

    fn job_for(&self, options: &Options) -> Job {
        let mut job = self.program.job.clone();
        // Hardware with no narrow accesses touches whole words, so the manual asks for buffers of whole words.
        if options.shape_accesses.as_ref().is_some_and(|limits| limits.narrowest > 1) {
            job.buffers.iter_mut().for_each(|it| it.bytes.resize(it.bytes.len().next_multiple_of(4), 0));
        }
        job
    }
}

struct Compilation<'a> {
    original: &'a Original,
    recipe: &'a Recipe,
    module: Module,
    job: Job,
    record: Record,
    /// Whether the module is run after every pass, and kept as it was before.
    runs_each_pass: bool,
    previous: Option<Module>,
}

impl Compilation<'_> {
    fn run(&mut self, is_on_driver: bool) -> Result<(), String> {
        if self.recipe.starts_from_spirv {
            let words =
                back::write(&self.module).map_err(|error| format!("writing the original: {error}"))?;
            if self.runs_each_pass {
                validate(&words, LayoutRules::Scalar).map_err(|error| format!("the original: {error}"))?;
            }
            self.module =
                front::read_words(&words).map_err(|error| format!("reading the original: {error}"))?;
            self.check_step("reading the original")?;
        }
        self.recipe.passes.iter().try_for_each(|name| self.pass(name))?;
        let compiled = self.module.clone();
        self.write_and_read_back(is_on_driver)?;
        if !self.record.is_written || !self.recipe.last_passes.is_empty() {
            self.module = compiled;
            self.recipe.last_passes.iter().try_for_each(|name| self.pass(name))?;
            self.interpret().map_err(|error| format!("at the end: {error}"))?;
        }
        Ok(())
    }

    /// Runs a pass, after any that it says it needs. One that refuses for a stated limit is left out.
    fn pass(&mut self, name: &'static str) -> Result<(), String> {
        let before = self.module.clone();
        self.previous = self.runs_each_pass.then(|| before.clone());
        match name {
            "repair-deref-modes" => misstate_modes(&mut self.module),
            "select-entry-point" => {
                let mut spare = before.entry_points()[0].clone();
                spare.name = "spare".into();
                self.module.entry_points_mut().push(spare);
            }
            "lower-handles" => {
                HandleTable::new(&before).iter().for_each(|table| number_by_table(&mut self.job, table))
            }
            _ => {}
        }
        let mut pipeline = Pipeline::new(self.recipe.options.clone());
        let size = if matches!(name, "lower-subgroup-ops" | "fold-subgroup-size") {
            format!("={}", self.job.subgroup_size)
        } else {
            String::new()
        };
        let error = match pipeline.push_named(&format!("{name}{size}")).unwrap().run(&mut self.module) {
            Ok(Progress::Changed) => {
                self.record.changed.push(name);
                return self.check_step(name);
            }
            Ok(Progress::Unchanged)
                if !self.recipe.checks_progress || is_same(before.clone(), self.module.clone()) =>
            {
                return Ok(());
            }
            Ok(Progress::Unchanged) => {
                return Err(format!("{name} reports no progress, but changes the module"));
            }
            Err(tepui::Error::Refused { cause, .. }) => cause,
            Err(error) => return Err(error.to_string()),
        };
        self.module = before;
        if let &ErrorKind::MissingPass { pass: needed, .. } = error.kind() {
            let changes = self.record.changed.len();
            let refusals = self.record.refusals;
            self.pass(needed)?;
            if self.record.refusals != refusals {
                return Ok(());
            } else if self.record.changed.len() != changes {
                return self.pass(name);
            }
        }
        self.refused(name, &error)
    }

    fn refused(&mut self, step: &str, error: &Error) -> Result<(), String> {
        let message = error.to_string();
        self.record.refusals += 1;
        // SPIR-V cannot see one shared variable both as the type of its atomics and as what shaping has made of it.
        let is_shaped =
            self.record.changed.iter().any(|name| matches!(*name, "merge-accesses" | "split-accesses"));
        if LIMITS.iter().any(|limit| message.contains(limit))
            || self.recipe.options.lower_io.as_ref().is_some_and(|formats| formats.modes().is_empty())
                && message.contains("needs addresses")
            || is_shaped && message.contains("in one flat array")
        {
            Ok(())
        } else {
            Err(format!("{step} refuses: {message}"))
        }
    }

    fn check_step(&mut self, step: &str) -> Result<(), String> {
        // Later passes then work in reclaimed slots.
        if self.record.changed.len() % 3 == 2 {
            let before = self.module.to_string();
            self.module.compact();
            if self.module.to_string() != before {
                return Err(format!("compacting after {step} changes the module"));
            }
        }
        self.module.validate().map_err(|error| format!("invalid after {step}: {error}"))?;
        round_trip(&self.module).map_err(|error| format!("the binary form after {step}: {error}"))?;
        if step == "lower-explicit-io" && self.recipe.options.address_table.is_some() {
            self.job.buffers.retain(|buffer| buffer.descriptor.is_none_or(|at| at.binding != TABLE));
            self.job
                .add_address_table(TABLE, address_table(&self.module).map_err(|error| error.to_string())?);
        }
        if self.runs_each_pass {
            self.interpret().map_err(|error| format!("after {step}: {error}"))
        } else {
            Ok(())
        }
    }

    fn write_and_read_back(&mut self, is_on_driver: bool) -> Result<(), String> {
        self.previous = self.runs_each_pass.then(|| self.module.clone());
        let words = match back::write(&self.module) {
            Ok(words) => words,
            Err(error) => return self.refused("the writer", &error),
        };
        let again = back::write(&round_trip(&self.module)?)
            .map_err(|error| format!("writing a loaded copy: {error}"))?;
        if again != words {
            let [own, loaded] = [&words, &again].map(|words| disassemble(words));
            let differing = own.lines().zip(loaded.lines()).filter(|(a, b)| a != b);
            let lines: Vec<_> =
                differing.take(8).map(|(a, b)| format!("{} | {}", a.trim(), b.trim())).collect();
            return Err(format!(
                "once stored in the binary form, it is written as other SPIR-V:\n{}",
                lines.join("\n")
            ));
        }
        if self.recipe.checks_progress || tepui::ir::StorageOnlyTypes::of(self.module.environment()).any() {
            // The writer's own passes leave valid IR when they are run by name.
            PASS_NAMES.iter().try_for_each(|name| self.pass(name))?;
        }
        let read = front::read_words(&words).map(|module| self.module = module);
        validate(&words, LayoutRules::Scalar)?;
        read.map_err(|error| format!("reading back: {error}"))?;
        self.check_capabilities()?;
        self.interpret().map_err(|error| format!("once written and read back: {error}"))?;
        self.record.is_written = true;
        if is_on_driver {
            self.on_driver(&words).map_err(|error| {
                let original =
                    back::write(&self.original.program.module).expect("the original can be written");
                let verdict = if self.on_driver(&original).is_ok() { "right" } else { "wrong too" };
                format!("on the driver, which gets the original {verdict}: {error}")
            })?;
            self.record.is_on_driver = true;
        }
        Ok(())
    }

    fn check_capabilities(&self) -> Result<(), String> {
        let (old, new) = (self.original.program.module.environment(), self.module.environment());
        let is_excused = |capability| {
            capability == Capability::PhysicalStorageBufferAddresses
                && self.recipe.options.address_table.is_some()
        };
        match new.capabilities.iter().find(|&&capability| !old.has(capability) && !is_excused(capability)) {
            Some(added) => Err(format!("the output needs {added}, which the original does not")),
            None if new.version != old.version => Err("the output has another version of SPIR-V".into()),
            None => Ok(()),
        }
    }

    fn interpret(&self) -> Result<(), String> {
        let outcome = tepui_exec::run(&self.module, &self.job).map_err(|error| error.to_string())?;
        match outcome.warnings.first() {
            Some(warning) => Err(warning.to_string()),
            None => outcome.keeps(&self.original.outcome).map_err(|error| error.to_string()),
        }
    }

    fn on_driver(&self, words: &[u32]) -> Result<(), String> {
        let mut job = self.job.clone();
        // Lavapipe reads zeros from a last word of a uniform buffer that is only partly bound.
        for buffer in job.buffers.iter_mut().filter(|buffer| buffer.uniform) {
            buffer.bytes.resize(buffer.bytes.len().next_multiple_of(4), 0);
        }
        let mut buffers = driver::run(words, &job).0;
        // The driver's device addresses are not the interpreter's.
        for ((name, bytes), given) in buffers.iter_mut().zip(&self.job.buffers) {
            if let Some(original) = self.original.outcome.get(name).filter(|_| !given.pointers.is_empty()) {
                bytes.clone_from(&original.bytes);
            }
        }
        let outcome = Outcome::of_buffers(&self.job, buffers.into_iter().map(|(_, bytes)| bytes));
        outcome.keeps(&self.original.outcome).map_err(|error| error.to_string())
    }
}

/// Any pass may write out the flags that the module implies already, and that is no change.
fn is_same(mut a: Module, mut b: Module) -> bool {
    a.infer_flags();
    b.infer_flags();
    a.to_string() == b.to_string()
}

/// Gives the derefs of private variables another mode, as moving a variable does. No valid module needs the repair.
fn misstate_modes(module: &mut Module) {
    for inst in module.all_insts().collect::<Vec<_>>() {
        if let Op::DerefVar(variable) = module.op(inst)
            && module[variable].mode == Mode::Private
        {
            let pointer = Pointer::new(Mode::Function, module[variable].ty);
            let ty = module.types_mut().intern(TypeKind::Pointer(pointer));
            module.set_type(module.result(inst), ty);
        }
    }
}
