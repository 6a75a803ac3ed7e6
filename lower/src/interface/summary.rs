//! What a driver must know of a shader to launch it.

use std::collections::BTreeSet;

use tepui_ir::analysis::{CallGraph, DerefPath};
use tepui_ir::{
    AtomicOp, BuiltIn, EntryPoint, Error, Extent, Inst, Mode, Modes, Module, Op, Scope, Slot, Stage, Traits,
    Value, Variable,
};

/// What the code of one entry point uses and does, before or after any lowering.
///
/// It counts all code that the entry point can reach, so optimize first to leave out what is dead.
///
/// ```
/// let module = tepui_ir::Module::parse("tepui 1\nentry fragment \"main\" @main\nfn @main() { terminate }")?;
/// let summary = tepui_lower::Summary::of(&module, &module.entry_points()[0])?;
/// assert!(summary.discards && !summary.writes_memory);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Its stage.
    pub stage: Stage,
    /// The invocations in a workgroup along each axis, if the stage has workgroups.
    pub workgroup_size: Option<[Extent; 3]>,
    /// The buffers, images and other descriptors that it names, in the order of their bindings.
    pub resources: Vec<Variable>,
    /// The input variables that it names.
    pub inputs: Vec<Variable>,
    /// The output variables that it names or initializes.
    pub outputs: Vec<Variable>,
    /// The built-ins that it reads as inputs or system values.
    pub built_in_inputs: BTreeSet<BuiltIn>,
    /// The built-ins that it reaches as outputs.
    pub built_in_outputs: BTreeSet<BuiltIn>,
    /// The end of the last push-constant block that it uses. `None` if that is symbolic.
    pub push_constant_bytes: Option<u64>,
    /// The end of the last shared variable that it uses. `None` if that is symbolic or has no layout yet.
    pub shared_bytes: Option<u64>,
    /// The same for an invocation's private block, plus its function block if that is laid out.
    pub scratch_bytes: Option<u64>,
    /// Whether it may write to a buffer or an image.
    pub writes_memory: bool,
    /// Whether it may terminate or demote an invocation.
    pub discards: bool,
    /// Whether it takes derivatives, also by sampling, and so needs helper invocations.
    pub takes_derivatives: bool,
    /// Whether the invocations of a workgroup wait for one another.
    pub has_workgroup_barrier: bool,
    /// Whether it is a fragment shader that must run once for each sample, whatever the pipeline asks for.
    pub runs_per_sample: bool,
}

impl Summary {
    /// Summarizes one of the module's entry points.
    ///
    /// # Errors
    ///
    /// If the entry point calls an imported function, whose needs are not known.
    pub fn of(module: &Module, entry: &EntryPoint) -> Result<Self, Error> {
        let calls = CallGraph::new(module);
        if module.may_have_linkage()
            && calls.callees_first([entry.function])?.iter().any(|&function| module[function].is_imported())
        {
            return Err(Error::unsupported("summarizing code that calls an import; link it first"));
        }
        let variables = variables_of_entry_point(module, &calls, entry)?;
        let in_mode = |mode| variables.iter().copied().filter(move |&variable| module[variable].mode == mode);
        let bytes = |mode| {
            in_mode(mode).try_fold(0, |end: u64, variable| {
                let data = &module[variable];
                let offset = if mode == Mode::PushConstant { 0 } else { data.offset?.fixed()? };
                Some(end.max(module.types().size(data.ty)?.checked_add(offset.into())?))
            })
        };
        let local_bytes =
            if module.properties().laid_out.has(Mode::Function) { bytes(Mode::Function) } else { Some(0) };
        let measured = entry.interface.iter().filter(|&&it| module[it].indirect);
        let mut resources: Vec<_> =
            variables.iter().chain(measured).copied().filter(|&it| module[it].binding.is_some()).collect();
        resources.sort_by_key(|&variable| (module[variable].binding, variable));
        resources.dedup();
        let mut summary = Self {
            stage: entry.stage,
            workgroup_size: entry.workgroup_size.map(|size| size.map(|count| module.extent(count))),
            resources,
            inputs: in_mode(Mode::Input).collect(),
            outputs: in_mode(Mode::Output).collect(),
            built_in_inputs: BTreeSet::new(),
            built_in_outputs: BTreeSet::new(),
            push_constant_bytes: bytes(Mode::PushConstant),
            shared_bytes: bytes(Mode::Shared),
            scratch_bytes: bytes(Mode::Private).zip(local_bytes).and_then(|(a, b)| a.checked_add(b)),
            writes_memory: false,
            discards: false,
            takes_derivatives: false,
            has_workgroup_barrier: false,
            runs_per_sample: false,
        };
        for output in in_mode(Mode::Output).filter(|&output| module[output].initializer.is_some()) {
            summary.add_built_ins(module, output, None);
        }
        for function in calls.callees_first([entry.function])? {
            module.insts_within(module[function].body()).for_each(|inst| summary.add(module, inst));
        }
        summary.runs_per_sample = entry.stage == Stage::Fragment
            && (entry.sample_shading
                || entry.interface.iter().chain(&variables).any(|&input| module.is_per_sample_input(input))
                || [BuiltIn::SampleId, BuiltIn::SamplePosition]
                    .iter()
                    .any(|it| summary.built_in_inputs.contains(it)));
        Ok(summary)
    }

    fn add(&mut self, module: &Module, inst: Inst) {
        let (op, memory) = (module.op(inst), Modes::SSBO | Modes::GLOBAL | Modes::IMAGE);
        if op.is_deref() {
            return;
        }
        module.operands(inst).iter().for_each(|&operand| self.add_built_ins_at(module, operand));
        // `Module::effects` would also count the memory that a barrier or an acquire merely orders, so most writes
        // are matched here.
        let written = match op {
            Op::Atomic(atomic) | Op::AtomicAt(_, atomic) if atomic.op == AtomicOp::Load => Modes::empty(),
            Op::Store(_) | Op::Copy(..) | Op::Atomic(_) => module.modes_of(module.operand(inst, 0)),
            Op::StoreAt(site, _) | Op::AtomicAt(site, _) => module[site].mode.into(),
            Op::Image(_) | Op::Intrinsic(_) => module.effects(inst).writes,
            _ => Modes::empty(),
        };
        self.writes_memory |= written.intersects(memory);
        match op {
            Op::Terminate | Op::Kill | Op::Demote => self.discards = true,
            Op::Intrinsic(row) if self.stage == Stage::Fragment => {
                self.discards |= module[row].effects.traits.contains(Traits::EXIT);
            }
            Op::Derivative(_) => self.takes_derivatives = true,
            Op::Image(image) => self.takes_derivatives |= image.takes_derivatives(),
            Op::Barrier(barrier) => self.has_workgroup_barrier |= barrier.execution >= Some(Scope::Workgroup),
            Op::IsHelper => _ = self.built_in_inputs.insert(BuiltIn::HelperInvocation),
            Op::SystemValue(built_in) => _ = self.built_in_inputs.insert(built_in),
            Op::Io(io) => {
                if let Slot::BuiltIn(built_in) = io.slot() {
                    self.built_ins(io.op.mode()).insert(built_in);
                }
            }
            _ => {}
        }
    }

    fn built_ins(&mut self, mode: Mode) -> &mut BTreeSet<BuiltIn> {
        if mode == Mode::Input { &mut self.built_in_inputs } else { &mut self.built_in_outputs }
    }

    /// Records the built-ins that a pointer reaches: its variable's own, and that of the block member it points into,
    /// or of every member if it points to the whole block.
    fn add_built_ins_at(&mut self, module: &Module, pointer: Value) {
        if !module.modes_of(pointer).intersects(Modes::INPUT | Modes::OUTPUT) {
            return;
        }
        let path = DerefPath::new(module, pointer);
        let member = path.steps().iter().find_map(|&step| match module.op(step) {
            Op::DerefStruct(index) => Some(index as usize),
            _ => None,
        });
        path.variable().into_iter().for_each(|variable| self.add_built_ins(module, variable, member));
    }

    fn add_built_ins(&mut self, module: &Module, variable: Variable, member: Option<usize>) {
        let data = &module[variable];
        let members = module.types().members(module.types().without_arrays(data.ty));
        let picked = member.and_then(|index| members.get(index..=index));
        let declared =
            picked.unwrap_or(members).iter().map(|member| &member.attributes).chain([&data.attributes]);
        self.built_ins(data.mode).extend(declared.filter_map(|attributes| attributes.built_in));
    }
}

/// The variables that the code of an entry point names, and the outputs that it initializes, each once.
pub(crate) fn variables_of_entry_point(
    module: &Module,
    calls: &CallGraph<'_>,
    entry: &EntryPoint,
) -> Result<Vec<Variable>, Error> {
    let (mut variables, mut seen, mut untraced) =
        (Vec::new(), rustc_hash::FxHashSet::default(), Modes::empty());
    let mut add = |variable| variables.extend(seen.insert(variable).then_some(variable));
    for function in calls.callees_first([entry.function])? {
        for op in module.insts_within(module[function].body()).map(|inst| module.op(inst)) {
            module.for_each_named_variable(op, &mut add);
            let site = op.site().map(|site| &module[site]).filter(|site| site.variables.is_empty());
            untraced.extend(site.map(|site| Modes::of(site.mode)));
        }
    }
    let is_preset = |&it: &Variable| module[it].mode == Mode::Output && module[it].initializer.is_some();
    entry.interface.iter().copied().filter(is_preset).for_each(&mut add);
    // An offset that lists no variable may reach any in its block.
    let blocks = untraced
        & (Modes::SHARED | Modes::PRIVATE | Modes::FUNCTION | Modes::PUSH_CONSTANT | Modes::CONSTANT);
    blocks.modes().flat_map(|mode| crate::util::extent::variables_of(module, mode)).for_each(add);
    Ok(variables)
}
