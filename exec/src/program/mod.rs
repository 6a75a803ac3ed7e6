//! Turns an entry point, specialized for a job, into flat code over numbered registers.

mod access;
mod control;
mod extensions;
mod interface;
mod layout;
mod objects;
mod ports;
mod precision;
mod step;
mod uniformity;
mod values;

use std::collections::BTreeMap;
use std::sync::Arc;

use tepui_ir::analysis::CallGraph;
use tepui_ir::{Binding, BuiltIn, EntryPoint, FloatControls, Function, Inst, Mode, Modes, Module, Region};
use tepui_ir::{SideTable, Stage, Type, Value, Variable};

pub(crate) use interface::Connection;
pub(crate) use layout::Leaf;
pub(crate) use objects::Object;
pub(crate) use step::*;

use crate::error::{Cause, Fault};
use crate::machine::{Bytes, Cell, Memory};
use crate::{Error, Finding, FindingKind, InvocationId, Job};

/// An entry point made ready to run one job.
#[derive(Debug)]
pub struct Program<'a> {
    pub(crate) module: &'a Module,
    pub(crate) job: &'a Job,
    pub(crate) stage: Stage,
    pub(crate) workgroup_size: [u32; 3],
    /// The entry point starts at the first.
    pub(crate) steps: Vec<Step>,
    /// For each step, its instruction and the innermost loop around it.
    pub(crate) origins: Vec<(Inst, Option<usize>)>,
    pub(crate) loops: Vec<Loop>,
    /// What the registers start with.
    pub(crate) registers: Vec<Cell>,
    pub(crate) initial: Initial,
    pub(crate) objects: Vec<Object>,
    /// Each buffer's device address and object, by address.
    pub(crate) addresses: Vec<(u64, usize)>,
    pub(crate) inputs: Vec<Connection>,
    pub(crate) outputs: Vec<Connection>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Loop {
    pub(crate) start: Address,
    pub(crate) counter: Register,
    pub(crate) outer: Option<usize>,
}

/// What memory starts with.
#[derive(Debug, Default)]
pub(crate) struct Initial {
    pub(crate) private: Bytes,
    pub(crate) shared: Bytes,
    pub(crate) push_constants: Bytes,
    pub(crate) buffers: Vec<Bytes>,
}

impl Initial {
    pub(crate) fn get(&self, memory: Memory) -> &Bytes {
        match memory {
            Memory::Private => &self.private,
            Memory::Shared => &self.shared,
            Memory::PushConstants => &self.push_constants,
            Memory::Buffer(index) => &self.buffers[index],
        }
    }

    fn get_mut(&mut self, memory: Memory) -> &mut Bytes {
        match memory {
            Memory::Private => &mut self.private,
            Memory::Shared => &mut self.shared,
            Memory::PushConstants => &mut self.push_constants,
            Memory::Buffer(index) => &mut self.buffers[index],
        }
    }
}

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
    pub fn inputs(module: &'a Module, job: &'a Job) -> Result<Vec<(crate::Port, Type)>, Error> {
        Ok(Self::translate(module, job)?.inputs.iter().map(|input| (input.port, input.ty)).collect())
    }

    fn translate(module: &'a Module, job: &'a Job) -> Result<Self, Error> {
        job.validate()?;
        module.validate()?;
        let entry = entry_point(module, job)?;
        check_entry_point(entry)?;

        let mut compiler = Compiler::new(module, job, FloatControls::of(module, entry));
        let addresses = compiler.place_buffers(&job.addresses()?);
        compiler.module_level()?;
        for function in CallGraph::new(module).callees_first([entry.function])?.into_iter().rev() {
            compiler.function(function)?;
        }
        let workgroup_size = compiler.workgroup_size(entry)?;
        let (inputs, outputs) = compiler.interface(entry)?;
        compiler.initialize_variables()?;

        let Compiler { mut steps, origins, loops, registers, mut initial, objects, labels, .. } = compiler;
        steps.iter_mut().for_each(|step| step.resolve(&labels));
        initial.push_constants.set(0, &job.push_constants);
        let stage = entry.stage;
        Ok(Self {
            module,
            job,
            stage,
            workgroup_size,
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

    /// The invocations in a workgroup along each axis, once specialized. 1 for other stages.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.workgroup_size
    }

    /// Says where a fault happened, and to whom.
    #[cold]
    pub(crate) fn report(&self, fault: Fault, at: Address, invocation: InvocationId) -> Error {
        match *fault.0 {
            Cause::Module(error) => self.module.error_at(self.origins[at].0, error).into(),
            Cause::Found(kind, cause) => Error::Found(Box::new(self.finding(kind, cause, at, invocation))),
        }
    }

    pub(crate) fn finding(
        &self,
        kind: FindingKind,
        cause: String,
        at: Address,
        invocation: InvocationId,
    ) -> Finding {
        let inst = self.origins[at].0;
        let placed = self.module.error_at(inst, tepui_ir::Error::invalid(""));
        let place = placed.place().unwrap_or_default().into();
        Finding {
            kind,
            message: cause,
            inst,
            place,
            location: self.module.location(inst).cloned(),
            invocation,
        }
    }
}

fn entry_point<'m>(module: &'m Module, job: &Job) -> Result<&'m EntryPoint, Error> {
    let (entries, wanted) = (module.entry_points(), job.entry.as_deref());
    if let ([only], None) = (entries, wanted) {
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

fn check_entry_point(entry: &EntryPoint) -> Result<(), tepui_ir::Error> {
    if !matches!(entry.stage, Stage::GLCompute | Stage::Vertex | Stage::Fragment) {
        let error = tepui_ir::Error::unsupported(format!("running the {} stage", entry.stage));
        return Err(error.at(format!("entry point {:?}", entry.name)));
    }
    Ok(())
}

/// The state of the translation. Its methods are spread over this folder's files.
struct Compiler<'a> {
    module: &'a Module,
    job: &'a Job,
    laid_out: Modes,
    float_controls: FloatControls,

    steps: Vec<Step>,
    origins: Vec<(Inst, Option<usize>)>,
    /// The instruction being translated.
    current: Inst,
    loops: Vec<Loop>,
    innermost_loop: Option<usize>,
    labels: Vec<Address>,
    region_labels: SideTable<Region, Option<usize>>,
    end_labels: SideTable<Inst, Option<usize>>,

    registers: Vec<Cell>,
    spans: SideTable<Value, Option<Span>>,
    /// The pointers, handles and buffer indices that lead to the same descriptor in every invocation.
    has_fixed_descriptor: SideTable<Value, bool>,
    returned: SideTable<Function, Option<Span>>,
    layouts: SideTable<Type, Option<Arc<layout::Layout>>>,
    leaves: SideTable<Type, Option<Arc<[Leaf]>>>,

    initial: Initial,
    objects: Vec<Object>,
    variables: SideTable<Variable, Option<usize>>,
    used: Vec<Variable>,
    bindings: BTreeMap<Binding, usize>,
    /// The job's buffers and samplers at each binding that has no objects yet.
    bound: BTreeMap<Binding, (Vec<usize>, Vec<crate::Descriptor>)>,
    blocks: BTreeMap<Mode, usize>,
    /// The object that holds each.
    system_values: BTreeMap<(BuiltIn, Type), (usize, Connection)>,
    scalars: BTreeMap<(Variable, bool), Arc<ports::Scalars>>,
}

impl<'a> Compiler<'a> {
    fn new(module: &'a Module, job: &'a Job, float_controls: FloatControls) -> Self {
        let mut variables = module.variables().map(|(_, data)| data);
        let has_shared_blocks =
            variables.any(|data| data.mode == Mode::Shared && module.types().is_block(data.ty));
        let mut laid_out = Modes::EXTERNAL | module.properties().laid_out;
        laid_out.set(Modes::SHARED, has_shared_blocks || laid_out.has(Mode::Shared));
        let mut bound = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for (index, buffer) in job.buffers.iter().enumerate() {
            buffer.descriptor.iter().for_each(|at| bound.entry(at.binding).or_default().0.push(index));
        }
        job.samplers.keys().for_each(|&at| bound.entry(at.binding).or_default().1.push(at));
        Self {
            module,
            job,
            laid_out,
            float_controls,
            steps: Vec::new(),
            origins: Vec::new(),
            current: Inst::default(),
            loops: Vec::new(),
            innermost_loop: None,
            labels: Vec::new(),
            region_labels: SideTable::new(),
            end_labels: SideTable::new(),
            registers: vec![Cell::ZERO],
            spans: SideTable::with_capacity(module.value_count()),
            has_fixed_descriptor: SideTable::new(),
            returned: SideTable::new(),
            layouts: SideTable::new(),
            leaves: SideTable::new(),
            initial: Initial::default(),
            // No buffer index is 0, so that none is right by chance.
            objects: vec![Object { name: "buffer index 0".into(), ..Object::default() }],
            variables: SideTable::new(),
            used: Vec::new(),
            bindings: BTreeMap::new(),
            bound,
            blocks: BTreeMap::new(),
            system_values: BTreeMap::new(),
            scalars: BTreeMap::new(),
        }
    }

    fn emit(&mut self, step: Step) {
        self.steps.push(step);
        self.origins.push((self.current, self.innermost_loop));
    }

    fn workgroup_size(&mut self, entry: &EntryPoint) -> Result<[u32; 3], tepui_ir::Error> {
        let mut size = [1; 3];
        for (count, &value) in size.iter_mut().zip(entry.workgroup_size.iter().flatten()) {
            let span = self.span(value)?;
            *count = self.registers[span.start].bits as u32;
        }
        match size.iter().fold(1u64, |product, &count| product.saturating_mul(count.into())) {
            1..=WORKGROUP_LIMIT => Ok(size),
            _ => Err(tepui_ir::Error::unsupported(format!(
                "a workgroup of size {size:?}; it takes 1 to {WORKGROUP_LIMIT} invocations"
            ))),
        }
    }
}

/// The register that always holds 0.
const ZERO: Register = 0;
