//! Describes an entry point, from what its function and all that it calls use.

use std::collections::BTreeSet;

use super::binding::{DescriptorKind, descriptor_kind};
use super::layout::{Describer, name_of};
use super::shared_memory::SharedMemory;
use super::usage::{FunctionUsage, Usage};
use super::{Parameter, StageVariable, parameter, spec_id, stage_io};
use crate::Module;
use crate::ir::analysis::CallGraph;
use crate::ir::{self, Argument, Extent, Mode, Type, Variable};
use crate::lower::KernelArguments;

/// The most functions and variables that are looked at, counted once for each entry point that reaches them.
const MOST_VISITS: usize = 1 << 24;

/// SPIR-V's number for the storage class of uniform buffers, which is how a heap's buffer says that it is one.
const UNIFORM_CLASS: u32 = 2;

reflected! {
    /// A function that a pipeline can start at.
    pub struct EntryPoint {
        /// Its name.
        pub name: String,
        /// Its stage.
        pub stage: ir::Stage,
        /// Invocations per workgroup along each axis.
        pub workgroup_size: Option<[u64; 3]>,
        /// For each axis, the specialization constant that sets its size.
        pub workgroup_size_spec_ids: [Option<u32>; 3],
        /// Its other settings, such as a geometry shader's `Invocations` and `OutputVertices`.
        pub execution_modes: Vec<ExecutionMode>,
        /// Its inputs, in the order of its interface.
        pub inputs: Vec<StageVariable>,
        /// Its outputs, in the order of its interface.
        pub outputs: Vec<StageVariable>,
        /// The descriptors that its code uses, in ascending order.
        pub bindings: Vec<ir::Binding>,
        /// The push constants that its code uses.
        pub push_constant_range: Option<PushConstantRange>,
        /// The bytes that the shared variables which its code uses take.
        pub shared_memory_size: Option<u64>,
        /// The ways in which its code reads descriptor heaps.
        pub heap_accesses: Vec<HeapAccess>,
        /// Its parameters, if it is an OpenCL kernel.
        pub parameters: Option<Vec<Parameter>>,
        /// Where its arguments go, if it is a compute shader that was an OpenCL kernel.
        pub arguments: Option<KernelArguments>,
    }

    /// A setting of an entry point.
    pub struct ExecutionMode {
        /// Which setting.
        pub kind: ir::ExecutionModeKind,
        /// Its arguments, with `None` for one that is no number.
        pub arguments: Vec<Option<u64>>,
    }

    /// A `VkPushConstantRange`: from the first to the last member that is used, in whole words.
    #[derive(Copy)]
    pub struct PushConstantRange {
        /// The block's index in [`Reflection::push_constants`](super::Reflection::push_constants).
        pub block: usize,
        /// The first byte.
        pub offset: u64,
        /// How many bytes.
        pub size: u64,
    }

    /// One type that a descriptor heap is read as.
    pub struct HeapAccess {
        /// The name of the heap's variable.
        pub heap: String,
        /// The kind of descriptor.
        pub kind: DescriptorKind,
        /// Its type, as IR text writes it.
        pub ty: String,
        /// The bytes from one descriptor to the next, or `None` if they depend on the device.
        pub stride: Option<u32>,
    }
}

pub(super) struct EntryDescriber<'a> {
    module: &'a Module,
    /// The module with its specialization constants at their defaults.
    settled: &'a Module,
    usage: &'a Usage,
    calls: CallGraph<'a>,
    /// The blocks of push constants, in the order that the reflection lists them.
    push_constants: &'a [Variable],
    c_layouts: ir::CLayouts,
    visits: usize,
}

impl<'a> EntryDescriber<'a> {
    pub(super) fn new(
        module: &'a Module,
        settled: &'a Module,
        usage: &'a Usage,
        push_constants: &'a [Variable],
    ) -> Self {
        let (calls, c_layouts) = (CallGraph::new(settled), ir::CLayouts::default());
        Self { module, settled, usage, calls, push_constants, c_layouts, visits: 0 }
    }

    pub(super) fn describe(
        &mut self,
        index: usize,
        describer: &mut Describer<'_>,
        shared_memory: &mut SharedMemory<'_>,
    ) -> Result<EntryPoint, ir::Error> {
        let (module, settled) = (self.module, self.settled);
        let (declared, entry) = (&module.entry_points()[index], &settled.entry_points()[index]);
        let used = self.usage_of(entry)?;
        let (mut inputs, mut outputs, mut listed) = (Vec::new(), Vec::new(), BTreeSet::new());
        for &variable in entry.interface.iter().chain(&used.variables).filter(|&&it| listed.insert(it)) {
            let list = match settled[variable].mode {
                Mode::Input => &mut inputs,
                Mode::Output => &mut outputs,
                _ => continue,
            };
            let is_used = used.variables.contains(&variable);
            list.extend(stage_io::describe(settled.types(), &settled[variable], is_used, describer)?);
        }
        let bindings: BTreeSet<_> = used.variables.iter().filter_map(|&it| settled[it].binding).collect();
        let number = |value| settled.as_bits(settled.resolve(value));
        let argument = |argument: &Argument| match *argument {
            Argument::Literal(literal) => Some(literal.into()),
            Argument::Value(value) => number(value),
            _ => None,
        };
        let mode = |it: &ir::ExecutionMode| ExecutionMode {
            kind: it.kind,
            arguments: it.arguments.iter().map(argument).collect(),
        };
        let parameters = settled.parameters(settled[entry.function].body()).iter();
        let parameters =
            parameters.map(|&it| parameter::describe(settled, it, &mut self.c_layouts, describer));
        let parameters = settled.is_kernel().then(|| parameters.collect()).transpose()?;
        Ok(EntryPoint {
            name: entry.name.to_string(),
            stage: entry.stage,
            workgroup_size: entry
                .workgroup_size
                .and_then(|[x, y, z]| Some([number(x)?, number(y)?, number(z)?])),
            workgroup_size_spec_ids: [0, 1, 2].map(|axis| spec_id(module, declared.workgroup_size?[axis])),
            execution_modes: entry.modes.iter().map(mode).collect(),
            inputs,
            outputs,
            bindings: bindings.into_iter().collect(),
            push_constant_range: self.push_constant_range(&used),
            shared_memory_size: shared_memory.size_of(used.variables.iter().copied()),
            parameters,
            arguments: KernelArguments::of_compute_shader(module, declared),
            heap_accesses: used.heaps.iter().map(|&(heap, ty)| self.heap_access(heap, ty)).collect(),
        })
    }

    fn usage_of(&mut self, entry: &ir::EntryPoint) -> Result<FunctionUsage, ir::Error> {
        let mut all = FunctionUsage::default();
        for function in self.calls.callees_first([entry.function])? {
            let own = self.usage.of_function(function);
            self.visits +=
                self.calls.callees(function).len() + own.variables.len() + own.push_constants.len();
            if self.visits > MOST_VISITS {
                return Err(ir::Error::unsupported(
                    "reflecting so many entry points that share so much code",
                ));
            }
            all.variables.extend(&own.variables);
            all.push_constants.extend(&own.push_constants);
            all.heaps.extend(&own.heaps);
        }
        Ok(all)
    }

    fn push_constant_range(&self, used: &FunctionUsage) -> Option<PushConstantRange> {
        let (types, &(variable, _)) = (self.settled.types(), used.push_constants.first()?);
        let reads = |member| used.push_constants.contains(&(variable, member));
        let (mut start, mut end) = (u64::MAX, 0);
        for (member, index) in types.members(self.settled[variable].ty).iter().zip(0..) {
            if reads(None) || reads(Some(index)) {
                let offset = u64::from(member.offset?.fixed()?);
                (start, end) = (start.min(offset), end.max(offset + types.size(member.ty)?));
            }
        }
        let (block, offset) = (self.push_constants.iter().position(|&it| it == variable)?, start / 4 * 4);
        Some(PushConstantRange { block, offset, size: end.next_multiple_of(4).checked_sub(offset)? })
    }

    fn heap_access(&self, heap: Variable, ty: Type) -> HeapAccess {
        let types = self.settled.types();
        let element = types.without_arrays(ty);
        let buffer = types.as_opaque(element).filter(|opaque| &*opaque.name == "spv.TypeBufferEXT");
        let mode = match buffer.map(|buffer| &buffer.arguments[..]) {
            Some([Argument::Literal(UNIFORM_CLASS)]) => Mode::Ubo,
            Some(_) => Mode::Ssbo,
            None => Mode::Uniform,
        };
        HeapAccess {
            heap: self.settled[heap].name.to_string(),
            kind: descriptor_kind(types, mode, element),
            ty: name_of(types, element),
            stride: types.stride(ty).and_then(Extent::fixed),
        }
    }
}
