//! What only OpenCL kernels have: arguments, an address for every variable, literal samplers and work-group functions.
//!
//! A kernel may turn any pointer into an integer, or keep it in 32 bits. So each of its variables gets a device
//! address of its own, far from all others, and an access is checked against the object that its address is near.

use tepui_ir::{
    AluOp, Argument, EntryPoint, Error, Inst, IntrinsicData, Mode, Modes, Op, Scan, Subgroup, SubgroupOp,
    Type, TypeKind, Value, Variable,
};

use super::state::Compiler;
use crate::error;
use crate::job::{GUARD, KernelArgument, Sampler};
use crate::memory::{Bytes, Cell, Memory, low_bits};
use crate::program::step::{LoweredAddress, PtrQuery, Request, Span, Step};
use crate::program::{Object, pointer};

/// SPIR-V's number for the scope of a work-group.
const WORKGROUP_SCOPE: u64 = 2;

impl Compiler<'_> {
    pub(super) fn kernel_variable(&mut self, variable: Variable) -> Result<usize, Error> {
        let data = &self.module[variable];
        let size = self.size_of(data.ty)?;
        let memory = match data.mode {
            Mode::Shared => Memory::Shared,
            // One more buffer, after the job's, holds them all.
            Mode::Global | Mode::Constant => {
                self.initial.buffers.resize(self.job.buffers.len() + 1, Bytes::default());
                Memory::Buffer(self.job.buffers.len())
            }
            _ => Memory::Private,
        };
        let name = match &*data.name {
            "" => format!("a {} variable", data.mode),
            name => format!("{} variable `{name}`", data.mode),
        };
        self.allocate_with_address(memory, size, name)
    }

    /// The bytes of a type, with the padding at its end.
    fn size_of(&mut self, ty: Type) -> Result<u64, Error> {
        Ok(self.layout(ty)?.size.max(self.c_layouts.of(self.module.types(), ty)?.size.into()))
    }

    fn allocate_with_address(&mut self, memory: Memory, size: u64, name: String) -> Result<usize, Error> {
        let end =
            self.addresses.last().map_or(0, |&(start, object)| start + self.objects[object].size as u64);
        let (address, bits) = (end.next_multiple_of(GUARD) + GUARD, self.module.types().pointer_bits());
        if address.saturating_add(size) > low_bits(bits.min(62)) {
            return Err(Error::unsupported(format!("so much memory with {bits}-bit pointers")));
        }
        let start = self.reserve(memory, size, 16)?;
        let object = self.add_bytes(memory, start, size as usize, name);
        self.objects[object].address = address;
        self.addresses.push((address, object));
        Ok(object)
    }

    pub(super) fn address_of(&self, object: usize) -> u64 {
        self.objects[object].address
    }

    /// Gives the entry point's parameters the job's arguments. Nothing writes their registers afterwards.
    pub(super) fn pass_arguments(&mut self, entry: &EntryPoint) -> Result<(), error::Error> {
        let (module, launch) = (self.module, &self.job.launch);
        if !module.is_kernel() && launch.is_given() {
            let cause =
                "`arguments`, `workgroup_size` and `global_offset` are for kernels, and this is a shader";
            return Err(error::Error::Job(cause.into()));
        }
        let parameters = module.parameters(module[entry.function].body());
        if parameters.len() != launch.arguments.len() {
            let (name, takes, given) = (&*entry.name, parameters.len(), launch.arguments.len());
            return Err(error::Error::Job(format!(
                "kernel `{name}` takes {takes} arguments, and the job has {given}"
            )));
        }
        let addresses = self.job.addresses(module.types().pointer_bits())?;
        for (index, (&parameter, argument)) in parameters.iter().zip(&launch.arguments).enumerate() {
            let cells = self.argument_cells(parameter, argument, index, &addresses)?;
            let span = self.span(parameter)?;
            self.registers[span.range()].copy_from_slice(&cells);
        }
        Ok(())
    }

    fn argument_cells(
        &mut self,
        parameter: Value,
        argument: &KernelArgument,
        index: usize,
        addresses: &[u64],
    ) -> Result<Vec<Cell>, error::Error> {
        let (types, ty) = (self.module.types(), self.module.type_of(parameter));
        let (modes, name) = (self.module.modes_of(parameter), format!("argument {index}"));
        let misfit = |wanted: &str| {
            error::Error::Job(format!(
                "arguments[{index}]: the parameter is {}, which takes {wanted}",
                types.display(ty)
            ))
        };
        let takes_buffer =
            matches!(modes, Modes::GLOBAL | Modes::CONSTANT) || matches!(types.kind(ty), TypeKind::Image(_));
        let bits = match (argument, types.kind(ty)) {
            (KernelArgument::Buffer(name), _) if takes_buffer => {
                let mut buffers = self.job.buffers.iter().zip(addresses);
                *buffers.find(|(buffer, _)| buffer.name == *name).expect("the job is valid").1
            }
            (KernelArgument::Null, _) if takes_buffer => 0,
            _ if takes_buffer => return Err(misfit("a `buffer`")),
            (&KernelArgument::Local(size), _) if modes == Modes::SHARED => {
                let object = self.allocate_with_address(Memory::Shared, size.into(), name)?;
                self.address_of(object)
            }
            _ if modes == Modes::SHARED => return Err(misfit("a `local` size")),
            (&KernelArgument::Sampler(sampler), TypeKind::Sampler { .. }) => self.add_sampler(sampler),
            (_, TypeKind::Sampler { .. }) => return Err(misfit("a `sampler`")),
            _ if types.holds_handle(ty) || !Modes::FUNCTION.contains(modes) => {
                return Err(misfit("no argument"));
            }
            _ => {
                let held =
                    types.as_pointer(ty).map_or(types.stripped_from(ty).unwrap_or(ty), |it| it.pointee);
                let sizes = self.layout(held)?.size..=self.size_of(held)?;
                let bytes = match argument {
                    KernelArgument::Value(bytes) if sizes.contains(&(bytes.len() as u64)) => bytes,
                    _ => return Err(misfit(&format!("{} bytes", sizes.end()))),
                };
                if modes.is_empty() {
                    let bytes = Bytes::defined(bytes.clone());
                    let leaves = self.leaves(held)?;
                    let cells = leaves.iter().map(|leaf| {
                        Cell::of(bytes.read(leaf.offset as usize, leaf.size).bits, leaf.mask, true)
                    });
                    return Ok(cells.collect());
                }
                let object = self.allocate_with_address(Memory::Private, *sizes.end(), name)?;
                self.initial.private.set(self.objects[object].start, bytes);
                self.address_of(object)
            }
        };
        Ok(vec![Cell::new(bits)])
    }

    /// Gives the sampler's handle.
    fn add_sampler(&mut self, sampler: Sampler) -> u64 {
        pointer::to(self.add_object(Object { name: "a sampler".into(), sampler, ..Object::default() }))
    }

    /// Translates the intrinsic, or returns false if it is no literal sampler and no work-group function.
    pub(super) fn kernel_intrinsic(
        &mut self,
        row: &IntrinsicData,
        inst: Inst,
        spans: &[Span],
    ) -> Result<bool, Error> {
        use Argument::Literal;
        let (module, types) = (self.module, self.module.types());
        let (Some(name), &[result]) = (row.name.strip_prefix("spv."), module.results(inst)) else {
            return Ok(false);
        };
        let (operands, ty) = (module.operands(inst), module.type_of(result));
        if let (
            "ConstantSampler",
            &[Literal(addressing), Literal(normalized), Literal(filter)],
            TypeKind::Sampler { .. },
        ) = (name, &row.arguments[..], types.kind(ty))
        {
            // The modes are none, clamp to the edge, clamp to the border, repeat, and repeat mirrored.
            let sampler = Sampler {
                border: (addressing == 2).then_some([0.0; 4]),
                repeat: addressing >= 3,
                mirror: addressing == 4,
                unnormalized: normalized == 0,
                linear: filter != 0,
                ..Sampler::default()
            };
            let handle = self.add_sampler(sampler);
            let register = self.constant_register(handle);
            return self.alias(result, register).map(|()| true);
        }
        let (Some(name), &[scope, value, ref rest @ ..]) = (name.strip_prefix("Group"), &operands[..]) else {
            return Ok(false);
        };
        if module.as_bits(scope) != Some(WORKGROUP_SCOPE)
            || module.type_of(value) != ty
            || !types.is_primitive(ty)
        {
            return Ok(false);
        }
        let mut data = vec![spans[1]];
        let op = match (name, &row.arguments[..], rest) {
            ("All", _, []) if ty == Type::BOOL => Subgroup::Combine(AluOp::And, Scan::Reduce),
            ("Any", _, []) if ty == Type::BOOL => Subgroup::Combine(AluOp::Or, Scan::Reduce),
            ("Broadcast", _, &[id]) if types.is_int(module.type_of(id)) && spans[2].len <= 3 => {
                data.push(spans[2]);
                Subgroup::Basic(SubgroupOp::Broadcast)
            }
            (_, &[_, Literal(scan @ 0..=2), _], []) => {
                let fits = |op: &AluOp| {
                    Subgroup::COMBINERS.contains(op) && name.starts_with('F') == types.is_float(ty)
                };
                let Some(op) = AluOp::from_name(&name.to_ascii_lowercase()).filter(fits) else {
                    return Ok(false);
                };
                Subgroup::Combine(op, Scan::ALL[scan as usize])
            }
            _ => return Ok(false),
        };
        let (lane, mut evaluators) = (types.scalar(ty), Vec::new());
        if let Subgroup::Combine(op, _) = op {
            evaluators.push(self.evaluator(op, &[lane; 2], &[lane])?);
        }
        let (op, results) = (Op::Subgroup(op), vec![self.span(result)?]);
        self.emit(Step::Request(Box::new(Request {
            op,
            operands: data,
            results,
            evaluators,
            spans_workgroup: true,
        })));
        Ok(true)
    }
}

/// Runs a step of the pointer arithmetic that an initializer may hold. For any other it returns false.
pub(super) fn compute_address(step: &Step, registers: &mut [Cell]) -> bool {
    match *step {
        Step::Offset { to, pointer, bytes } => {
            registers[to] = pointer::moved(registers[pointer], bytes as i64)
        }
        Step::Index { to, pointer, index, stride, bound } => {
            registers[to] =
                pointer::indexed(registers[pointer], pointer::signed(index, registers), stride, bound);
        }
        Step::Query { to, pointers: [from, _], query: PtrQuery::ToInt } if to.len == 1 => {
            registers[to.start] = Cell::of(registers[from].bits, to.mask(0), registers[from].undefined == 0);
        }
        Step::ToPointer { to, ref lowered, .. } => match **lowered {
            LoweredAddress::Device(from) if from.len == 1 => registers[to] = registers[from.start],
            _ => return false,
        },
        _ => return false,
    }
    true
}
