//! The state that the compiler's files share.

use std::collections::BTreeMap;
use std::sync::Arc;

use tepui_ir::{Binding, BuiltIn, Descriptor, FloatControls, Function, Inst, Mode, Modes, Module, Region};
use tepui_ir::{SideTable, Type, Value, Variable};

use crate::job::Job;
use crate::memory::{Cell, InitialMemory};
use crate::program::step::{Leaf, Span, Step, StepIndex};
use crate::program::{Loop, Object, PortSlot};

/// The most registers in a program, and the most bytes in a type: enough for any real shader.
pub(super) const SIZE_LIMIT: u64 = 1 << 24;

/// Where the parts of a type lie, in memory and among its registers.
#[derive(Debug)]
pub(super) struct TypeLayout {
    /// Its bytes, up to the last that holds data. A runtime array has none.
    pub(super) size: u64,
    pub(super) registers: u64,
    pub(super) parts: Parts,
}

#[derive(Debug)]
pub(super) enum Parts {
    None,
    Elements { ty: Type, stride: u64, length: Option<u64> },
    Members(Vec<PartLayout>),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct PartLayout {
    pub(super) ty: Type,
    pub(super) offset: u64,
    pub(super) register: u64,
}

/// Where a scalar is declared: in a built-in or not, at which location or element, and at which component.
pub(super) type ScalarKey = (Option<BuiltIn>, u64, u32);

/// The byte at which each scalar of a variable starts, for its first vertex.
pub(super) type ScalarOffsets = BTreeMap<ScalarKey, u64>;

/// The state of the translation. Its methods are spread over this folder's files.
pub(super) struct Compiler<'a> {
    pub(super) module: &'a Module,
    pub(super) job: &'a Job,
    /// What the source calls each variable, if the module has debug information.
    pub(super) source_names: SideTable<Variable, tepui_ir::Name>,
    pub(super) laid_out: Modes,
    pub(super) float_controls: FloatControls,

    pub(super) steps: Vec<Step>,
    pub(super) origins: Vec<(Inst, Option<usize>)>,
    /// The instruction being translated.
    pub(super) current: Inst,
    pub(super) loops: Vec<Loop>,
    pub(super) innermost_loop: Option<usize>,
    /// For each label, the step that it stands at.
    pub(super) labels: Vec<StepIndex>,
    pub(super) region_labels: SideTable<Region, Option<usize>>,
    pub(super) end_labels: SideTable<Inst, Option<usize>>,

    pub(super) registers: Vec<Cell>,
    pub(super) spans: SideTable<Value, Option<Span>>,
    /// The pointers, handles and buffer indices that lead to the same descriptor in every invocation.
    pub(super) has_fixed_descriptor: SideTable<Value, bool>,
    /// The registers in which each function leaves its result.
    pub(super) returned: SideTable<Function, Option<Span>>,
    pub(super) layouts: SideTable<Type, Option<Arc<TypeLayout>>>,
    pub(super) leaves: SideTable<Type, Option<Arc<[Leaf]>>>,

    pub(super) initial: InitialMemory,
    pub(super) objects: Vec<Object>,
    /// Each device address that is in use, with its object, in order.
    pub(super) addresses: Vec<(u64, usize)>,
    pub(super) c_layouts: tepui_ir::CLayouts,
    pub(super) variables: SideTable<Variable, Option<usize>>,
    /// The variables that have an object, in the order of their first use.
    pub(super) used: Vec<Variable>,
    pub(super) bindings: BTreeMap<Binding, usize>,
    /// The job's buffers and samplers at each binding that has no objects yet.
    pub(super) bound: BTreeMap<Binding, (Vec<usize>, Vec<Descriptor>)>,
    pub(super) blocks: BTreeMap<Mode, usize>,
    /// Where each local argument of a lowered kernel starts in the shared block, by the argument's index.
    pub(super) local_offsets: BTreeMap<usize, u64>,
    /// For each system value that is read, the object that holds it.
    pub(super) system_values: BTreeMap<(BuiltIn, Type), (usize, PortSlot)>,
    pub(super) scalars: BTreeMap<(Variable, bool), Arc<ScalarOffsets>>,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(module: &'a Module, job: &'a Job, float_controls: FloatControls) -> Self {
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
            source_names: tepui_ir::DebugView::new(module).variable_names(),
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
            initial: InitialMemory::default(),
            // Object 0 is left unbound, so that a buffer index that was zeroed by mistake is caught.
            objects: vec![Object { name: "buffer index 0".into(), ..Object::default() }],
            addresses: Vec::new(),
            c_layouts: Default::default(),
            variables: SideTable::new(),
            used: Vec::new(),
            bindings: BTreeMap::new(),
            bound,
            blocks: BTreeMap::new(),
            local_offsets: BTreeMap::new(),
            system_values: BTreeMap::new(),
            scalars: BTreeMap::new(),
        }
    }

    pub(super) fn emit(&mut self, step: Step) {
        self.steps.push(step);
        self.origins.push((self.current, self.innermost_loop));
    }
}
