//! Writes entry points, with their interfaces and execution modes.

use std::mem::take;
use std::ops::Range;

use rspirv::spirv::Op as Opcode;
use tepui_ir::{
    Argument, BuiltIn, Capability, DecorationKind, EntryPoint, Error, ExecutionModeKind, Function, Inst,
    Mode, Op, SideTable, Stage, Type, Value, Variable, Version,
};

use crate::annotations::Target;
use crate::section::{Id, Section, Words};
use crate::writer::{Result, Writer};

/// The variables and functions that each function refers to, recorded as it is written. Interfaces are built from
/// these.
#[derive(Default)]
pub(crate) struct References {
    named: Vec<Named>,
    ranges: SideTable<Function, Range<usize>>,
    /// For each variable and function, the length of `named` just after it was last added. So a function lists
    /// it once, however often its code names it.
    variable_ends: SideTable<Variable, usize>,
    function_ends: SideTable<Function, usize>,
    /// Where the list of the function that is being written starts.
    start: usize,
    reached: Reached,
}

tepui_ir::reusable!(References { named, ranges, variable_ends, function_ends, start, reached });
tepui_ir::reusable!(Reached { entry_point, variables, functions, has_modes });

/// For each variable and function, the number of the last entry point that reached it. One table serves them all,
/// since a new one for each would take time in proportion to the whole module.
#[derive(Default)]
struct Reached {
    entry_point: usize,
    variables: SideTable<Variable, usize>,
    functions: SideTable<Function, usize>,
    /// The functions whose execution modes have been written.
    has_modes: SideTable<Function, bool>,
}

#[derive(Clone, Copy)]
enum Named {
    Variable(Variable),
    Function(Function),
}

impl References {
    pub(crate) fn begin(&mut self) {
        self.named.reserve(64);
        self.start = self.named.len();
    }

    pub(crate) fn end(&mut self, function: Function) {
        self.ranges[function] = self.start..self.named.len();
    }

    #[inline]
    pub(crate) fn variable(&mut self, variable: Variable) {
        if self.variable_ends[variable] <= self.start {
            self.named.push(Named::Variable(variable));
            self.variable_ends[variable] = self.named.len();
        }
    }

    pub(crate) fn function(&mut self, function: Function) {
        if self.function_ends[function] <= self.start {
            self.named.push(Named::Function(function));
            self.function_ends[function] = self.named.len();
        }
    }

    /// Visits the variables that a function and its callees name, some more than once.
    fn for_each_variable(
        &self,
        root: Function,
        mut is_new: impl FnMut(Function) -> bool,
        mut visit: impl FnMut(Variable),
    ) {
        let (mut pending, mut next) = (Vec::new(), Some(root));
        while let Some(function) = next {
            for &named in &self.named[self.ranges[function].clone()] {
                match named {
                    Named::Variable(variable) => visit(variable),
                    Named::Function(callee) if is_new(callee) => pending.push(callee),
                    Named::Function(_) => {}
                }
            }
            next = pending.pop();
        }
    }
}

impl Writer<'_> {
    pub(super) fn declare_entry_points(&mut self) -> Result<()> {
        let by_built_in = self.workgroup_size_built_in()?;
        let (mut reached, mut modes) = (take(&mut self.references.reached), take(self.execution_modes));
        for entry in self.module.entry_points() {
            match entry.stage {
                Stage::Geometry => self.requirements.capability(Capability::Geometry),
                Stage::TessellationControl | Stage::TessellationEvaluation => {
                    self.requirements.capability(Capability::Tessellation);
                }
                _ => {}
            }
            let function = self.function_id(entry.function);
            let interface = self.interface(entry, &mut reached);
            self.entry_points.add_text(
                Opcode::EntryPoint,
                [entry.stage.0, function],
                &entry.name,
                &interface,
            );
            // SPIR-V states modes once for a function, however many entry points it is.
            if !std::mem::replace(&mut reached.has_modes[entry.function], true) {
                self.declare_modes(entry, by_built_in, &mut modes)
                    .map_err(|error| error.at(format!("entry point {:?}", entry.name)))?;
            }
        }
        (self.references.reached, *self.execution_modes) = (reached, modes);
        Ok(())
    }

    fn interface(&self, entry: &EntryPoint, reached: &mut Reached) -> Words {
        let lists_everything = self.module.environment().version >= Version(1, 4);
        reached.entry_point += 1;
        let (mut ids, number) = (Words::new(), reached.entry_point);
        let mut list = |variable: Variable| {
            let belongs = match self.module[variable].mode {
                Mode::Input | Mode::Output => true,
                Mode::Function => false,
                _ => lists_everything,
            };
            if belongs && std::mem::replace(&mut reached.variables[variable], number) != number {
                ids.push(self.variables[variable]);
            }
        };
        entry.interface.iter().copied().for_each(&mut list);
        // An initializer may lead to these.
        self.module
            .insts(self.module.globals())
            .filter_map(|inst| self.module.op(inst).variable())
            .for_each(&mut list);
        let is_new = |callee| std::mem::replace(&mut reached.functions[callee], number) != number;
        self.references.for_each_variable(entry.function, is_new, list);
        ids
    }

    fn declare_modes(&mut self, entry: &EntryPoint, by_built_in: bool, section: &mut Section) -> Result<()> {
        let (module, function) = (self.module, self.function_id(entry.function));
        if let Some(size) = self.workgroup_size(entry).filter(|_| takes_local_size(entry)) {
            if size.iter().any(|&axis| module.as_bits(axis) == Some(0)) {
                return Err(Error::invalid("a workgroup size is 0, and has no SpecId by which to change it"));
            }
            let is_fixed = size.iter().all(|&axis| module.constant(axis).is_some());
            if !entry.workgroup_size_by_id && (is_fixed || by_built_in) {
                // The built-in overrides these numbers, which must not be 0 even where its defaults are.
                let defaults = size.map(|axis| self.default_of(axis).unwrap_or(1).max(1) as u32);
                section.add_list(
                    Opcode::ExecutionMode,
                    [function, ExecutionModeKind::LocalSize.0],
                    &defaults,
                );
            } else if module.environment().version >= Version(1, 2) {
                let ids = self.values(&size)?;
                section.add_list(Opcode::ExecutionModeId, [function, ExecutionModeKind::LocalSizeId.0], &ids);
            } else {
                return Err(Error::unsupported("a workgroup size that needs LocalSizeId, before SPIR-V 1.2"));
            }
        }
        // Vulkan demands an origin, and has only this one.
        let origins = [ExecutionModeKind::OriginUpperLeft, ExecutionModeKind::OriginLowerLeft];
        if entry.stage == Stage::Fragment && !entry.modes.iter().any(|mode| origins.contains(&mode.kind)) {
            section.add(Opcode::ExecutionMode, [function, origins[0].0]);
        }
        for mode in &entry.modes {
            let is_literal = mode.arguments.iter().all(|argument| matches!(argument, Argument::Literal(_)));
            let opcode = if is_literal { Opcode::ExecutionMode } else { Opcode::ExecutionModeId };
            section.add_list(opcode, [function, mode.kind.0], &self.arguments(&mode.arguments)?);
        }
        Ok(())
    }

    fn workgroup_size(&self, entry: &EntryPoint) -> Option<[Value; 3]> {
        entry.workgroup_size.map(|size| size.map(|axis| self.module.resolve(axis)))
    }

    fn default_of(&self, value: Value) -> Option<u64> {
        match self.module.produced_by(value) {
            Some((Op::SpecConstant(_), default)) => self.module.as_bits(default[0]),
            _ => self.module.as_bits(value),
        }
    }

    /// Declares the `WorkgroupSize` built-in, if that is the way to state a size that can be specialized. It
    /// needs no feature of the device, but it holds for every entry point.
    fn workgroup_size_built_in(&mut self) -> Result<bool> {
        let module = self.module;
        let mut sized =
            module.entry_points().iter().filter_map(|entry| Some((entry, self.workgroup_size(entry)?)));
        let Some((first, size)) = sized.next() else { return Ok(false) };
        if first.workgroup_size_by_id
            || (takes_local_size(first) && size.iter().all(|&axis| module.constant(axis).is_some()))
            || sized.any(|(_, other)| other != size)
        {
            return Ok(false);
        }
        let id = self.vector_of(size)?;
        self.decorate(Target::Whole(id), DecorationKind::BuiltIn, [BuiltIn::WorkgroupSize.0]);
        Ok(true)
    }

    /// The axes as one vector: the module's own, if it has that.
    fn vector_of(&mut self, size: [Value; 3]) -> Result<Id> {
        let module = self.module;
        let is_size = |&inst: &Inst| {
            module.op(inst) == Op::Construct
                && module.operands(inst)[..] == size
                && module.types().is_vector(module.type_of(module.result(inst)))
        };
        if let Some(own) = module.insts(module.globals()).find(is_size) {
            return self.value(module.result(own));
        }
        let mut axes = Words::new();
        for axis in size {
            axes.push(self.integer_as(axis, false)?);
        }
        let lane = self.type_id(Type::U32)?;
        let ty = self.intern(Opcode::TypeVector, &[lane, 3]);
        self.emit(Opcode::CompositeConstruct, ty, &axes)
    }
}

fn takes_local_size(entry: &EntryPoint) -> bool {
    !entry.modes.iter().any(|mode| mode.kind == ExecutionModeKind::TileShadingRateQCOM)
}
