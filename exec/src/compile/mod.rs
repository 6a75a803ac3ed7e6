//! Compiles an entry point, specialized for a job, to a [`Program`].
//!
//! ```text
//! %x: u32 = if %c {        0: Branch { condition: r1, when: false, target: 3 }
//!   yield 7                1: Move { to: r2, from: r3 }     // r3 starts as 7
//! } else {                 2: Jump(4)
//!   yield %y               3: Move { to: r2, from: r4 }
//! }                        4: ...
//! ```
//!
//! The compiler first evaluates the module-level instructions with the job's specialization constants, which fixes
//! the size of every type. It then translates each function that the entry point reaches. Each value gets its own
//! registers, each variable gets an object in memory when it is first used, and constructs become jumps to labels,
//! which are resolved at the end. An instruction that the interpreter cannot run becomes a step that fails, so it
//! is an error only if an invocation reaches it.

mod access;
mod control;
mod extensions;
mod interface;
mod kernel;
mod layout;
mod names;
mod objects;
mod ports;
mod precision;
mod state;
mod uniformity;
mod values;

use tepui_ir::analysis::CallGraph;
use tepui_ir::{EntryPoint, FloatControls, Module, Stage, Type};

use crate::error::Error;
use crate::job::{Job, Port};
use crate::program::Program;
pub use names::{MemoryMap, NamedScalar};
use state::Compiler;

/// The most invocations in a workgroup. Devices allow 1,024, a few of them more.
const WORKGROUP_LIMIT: u64 = 4096;

impl<'a> Program<'a> {
    /// Validates the module and the job, and specializes the job's entry point.
    pub fn new(module: &'a Module, job: &'a Job) -> Result<Self, Error> {
        let program = Self::translate(module, job)?;
        program.check_inputs()?;
        Ok(program)
    }

    /// The inputs that the job's entry point reads, with their types, whether or not the job has them yet.
    pub fn inputs(module: &'a Module, job: &'a Job) -> Result<Vec<(Port, Type)>, Error> {
        Ok(Self::translate(module, job)?.inputs.iter().map(|input| (input.port, input.ty)).collect())
    }

    fn translate(module: &'a Module, job: &'a Job) -> Result<Self, Error> {
        job.validate()?;
        module.validate()?;
        Self::of_entry_point(module, job, entry_point(module, job)?)
    }

    /// The module and the job must be valid.
    pub(crate) fn of_entry_point(
        module: &'a Module,
        job: &'a Job,
        entry: &'a EntryPoint,
    ) -> Result<Self, Error> {
        if !matches!(entry.stage, Stage::GLCompute | Stage::Kernel | Stage::Vertex | Stage::Fragment) {
            let error = tepui_ir::Error::unsupported(format!("running the {} stage", entry.stage));
            return Err(error.at(format!("entry point {:?}", entry.name)).into());
        }

        let mut compiler = Compiler::of_functions(module, job, entry)?;
        let workgroup_size = compiler.workgroup_size(entry)?;
        compiler.pass_arguments(entry)?;
        let (inputs, outputs) = compiler.interface(entry)?;
        compiler.initialize_variables()?;

        let Compiler {
            mut steps, origins, loops, registers, mut initial, objects, labels, addresses, ..
        } = compiler;
        steps.iter_mut().for_each(|step| step.resolve(&labels));
        initial.push_constants.set(0, &job.push_constants);
        Ok(Self {
            module,
            job,
            entry,
            // A kernel is scheduled as a compute shader is.
            stage: if entry.stage == Stage::Kernel { Stage::GLCompute } else { entry.stage },
            preamble: module.preamble_of(entry),
            workgroup_size,
            fenced_classes: crate::program::barriers::fenced_classes(module, &steps),
            steps,
            origins,
            loops,
            registers,
            initial,
            objects,
            addresses,
            inputs,
            outputs,
        })
    }
}

fn entry_point<'m>(module: &'m Module, job: &Job) -> Result<&'m EntryPoint, Error> {
    let (entries, wanted) = (module.entry_points(), job.entry.as_deref());
    let mut shaders = entries.iter().filter(|entry| entries.len() == 1 || !entry.is_preamble());
    if let (Some(only), None, None) = (shaders.next(), shaders.next(), wanted) {
        return Ok(only);
    }
    let wanted = wanted.unwrap_or("main");
    let named = || entries.iter().filter(|entry| &*entry.name == wanted);
    named().find(|entry| entry.stage == Stage::GLCompute).or(named().next()).ok_or_else(|| {
        let names: Vec<_> = entries.iter().map(|entry| format!("`{}`", &*entry.name)).collect();
        let names = if names.is_empty() { "none".into() } else { names.join(", ") };
        Error::Job(format!("the module has no entry point `{wanted}`; it has {names}"))
    })
}

impl<'a> Compiler<'a> {
    /// Translates the functions that an entry point reaches.
    fn of_functions(module: &'a Module, job: &'a Job, entry: &EntryPoint) -> Result<Self, Error> {
        let mut compiler = Self::new(module, job, FloatControls::of(module, entry));
        compiler.addresses = compiler.place_buffers(&job.addresses(module.types().pointer_bits())?);
        compiler.module_level()?;
        for function in CallGraph::new(module).callees_first([entry.function])?.into_iter().rev() {
            compiler.function(function)?;
        }
        Ok(compiler)
    }

    fn workgroup_size(&mut self, entry: &EntryPoint) -> Result<[u32; 3], Error> {
        let mut size = [1; 3];
        for (count, &value) in size.iter_mut().zip(entry.workgroup_size.iter().flatten()) {
            let span = self.span(value)?;
            *count = self.registers[span.start].bits as u32;
        }
        if let Some(launched) = self.job.launch.workgroup_size.filter(|_| self.module.is_kernel()) {
            if entry.workgroup_size.is_some() && launched != size {
                return Err(Error::Job(format!(
                    "`workgroup_size` is {launched:?}, but the kernel requires {size:?}"
                )));
            }
            size = launched;
        }
        match size.iter().fold(1u64, |product, &count| product.saturating_mul(count.into())) {
            1..=WORKGROUP_LIMIT => Ok(size),
            _ => Err(tepui_ir::Error::unsupported(format!(
                "a workgroup of size {size:?}; it takes 1 to {WORKGROUP_LIMIT} invocations"
            ))
            .into()),
        }
    }
}
