//! Translates derefs and memory accesses. A lowered address is first converted to a pointer, so accesses
//! run the same way before and after lowering.

use std::ops::Range;

use tepui_ir::analysis::DerefPath;
use tepui_ir::{Access, Addressing, AluOp, Atomic, AtomicOp, Error, Inst, Mode, Op, Pointer};
use tepui_ir::{Modes, Site, Type, Value};

use super::state::{Compiler, Parts};
use crate::memory::Cell;
use crate::program::pointer;
use crate::program::step::{
    AtomicRmw, Bound, Leaf, LoadStore, LoweredAddress, PtrQuery, Register, Span, Step, ZERO,
};

impl Compiler<'_> {
    pub(super) fn memory_operation(
        &mut self,
        op: Op,
        inst: Inst,
        operands: &[Value],
        spans: &[Span],
    ) -> Result<(), Error> {
        let module = self.module;
        let result = || module.result(inst);
        match op {
            Op::DerefVar(variable) => {
                let object = self.object(variable)?;
                let pointer = if module.is_kernel() { self.address_of(object) } else { pointer::to(object) };
                let register = self.constant_register(pointer);
                self.alias(result(), register)
            }
            Op::DerefStruct(_) | Op::DerefArray | Op::DerefPtrAsArray => {
                self.deref(op, result(), self.pointer(operands[0]), spans)
            }
            // It points to the first element. `end_of_copy` extends a copy to the others.
            Op::DerefWildcard => self.alias(result(), spans[0].start),
            Op::DerefCast(_) if module.pointer_of(operands[0]).is_some() => {
                self.alias(result(), spans[0].start)
            }
            Op::DerefCast(_) => {
                let pointer = self.pointer_from(LoweredAddress::Device(spans[0]), 0);
                self.alias(result(), pointer)
            }
            Op::PtrEqual => self.query(result(), spans, PtrQuery::Equal),
            Op::PtrToInt => self.query(result(), spans, PtrQuery::ToInt),
            Op::BufferIndex => self.query(result(), spans, PtrQuery::BufferIndex),
            Op::PtrDiff => {
                let stride = self.pointer_stride(self.pointer(operands[0]))?;
                self.query(result(), spans, PtrQuery::Distance(stride))
            }
            Op::ArrayLength => {
                let (stride, _) = self.elements(self.pointer(operands[0]).pointee)?;
                self.query(result(), spans, PtrQuery::Remaining { stride, scale: 1 })
            }
            Op::ResourceIndex(variable) => {
                let object = self.object(variable)?;
                let (array, to) = (self.constant_register(pointer::to(object)), self.constant_register(0));
                self.emit(Step::Descriptor { to, array, index: spans[0], length: None });
                self.query(result(), &[Span { start: to, ..Span::default() }], PtrQuery::BufferIndex)
            }
            Op::BufferSize(site, granule) => {
                let start = self.address(site, &[spans[0], Span { start: ZERO, len: 1, bits: 32 }], None)?;
                let query = PtrQuery::Remaining { stride: granule.into(), scale: granule.into() };
                self.query(result(), &[Span { start, ..Span::default() }], query)
            }
            Op::PointerAt(site, _) => {
                let pointer = self.address(site, spans, None)?;
                self.alias(result(), pointer)
            }
            Op::SystemValue(built_in) => self.system_value(inst, built_in),
            Op::Io(io) => self.io(inst, io, spans),
            Op::HandleAt(variable) => self.handle_at(inst, variable, spans[0]),
            Op::Copy(to, from) => self.copy_memory([(operands[0], to), (operands[1], from)]),
            // A handle is the pointer to its descriptor, which has both halves of a sampled image.
            Op::Load(_) if self.pointer(operands[0]).modes == Modes::UNIFORM && !module.is_kernel() => {
                if module.types().is_aggregate(module.type_of(result())) {
                    return Err(Error::unsupported("loading a whole array of descriptors"));
                }
                self.span(result())?.range().for_each(|to| self.copy(to, spans[0]));
                Ok(())
            }
            Op::Load(access) | Op::Store(access) | Op::Atomic(Atomic { access, .. }) => {
                let pointer = self.pointer(operands[0]);
                let leaves = self.leaves(pointer.pointee)?;
                let is_laid_out = self.has_alignment(pointer);
                let mut mem_op = LoadStore::new(spans[0].start, leaves, access, is_laid_out);
                // A kernel's structs may be packed.
                if module.is_kernel() && !matches!(op, Op::Atomic(_)) {
                    mem_op.natural = 1;
                }
                self.access(inst, mem_op, &spans[1..])
            }
            Op::LoadAt(site, access)
            | Op::StoreAt(site, access)
            | Op::AtomicAt(site, Atomic { access, .. }) => {
                let data = &spans[module[site].addressing.operand_count()..];
                let value = if data.is_empty() { result() } else { operands[operands.len() - 1] };
                let mut mem_op = LoadStore::new(ZERO, self.leaves(module.type_of(value))?, access, true);
                mem_op.pointer = self.address(site, spans, Some(mem_op.extent))?;
                // A lowered access needs only the alignment that it states, since a later pass may split it.
                if !matches!(op, Op::AtomicAt(..)) {
                    mem_op.natural = 1;
                }
                self.access(inst, mem_op, data)
            }
            _ => Err(Error::unsupported(format!("running `{op}`"))),
        }
    }

    fn pointer(&self, value: Value) -> Pointer {
        self.module.pointer_of(value).expect("the operand is a pointer in a valid module")
    }

    /// The stride and the length of an array, a matrix or a vector.
    pub(super) fn elements(&mut self, ty: Type) -> Result<(u64, Option<u64>), Error> {
        match self.layout(ty)?.parts {
            Parts::Elements { stride, length, .. } => Ok((stride, length)),
            _ => Err(Error::invalid("the pointee has no elements")),
        }
    }

    fn pointer_stride(&mut self, pointer: Pointer) -> Result<u64, Error> {
        match pointer.stride.filter(|_| self.has_layout(pointer.modes) || self.module.is_kernel()) {
            Some(stride) => Ok(stride.into()),
            None => Ok(self.layout(pointer.pointee)?.size),
        }
    }

    fn deref(&mut self, op: Op, result: Value, parent: Pointer, spans: &[Span]) -> Result<(), Error> {
        let (to, pointer, index) = (self.span(result)?.start, spans[0].start, spans[spans.len() - 1]);
        let step = match op {
            Op::DerefStruct(member) => {
                let member = self.part(parent.pointee, member.into())?.expect("a valid member");
                Step::Offset { to, pointer, bytes: member.offset }
            }
            Op::DerefPtrAsArray => Step::Index {
                to,
                pointer,
                index,
                stride: self.pointer_stride(parent)?,
                bound: Bound::Stepping,
            },
            _ if self.is_descriptor_array(parent) => {
                let length = self.module.types().length(parent.pointee);
                let length = length.map(|length| self.extent(length)).transpose()?;
                Step::Descriptor { to, array: pointer, index, length }
            }
            _ => {
                let (stride, length) = self.elements(parent.pointee)?;
                Step::Index { to, pointer, index, stride, bound: length.map_or(Bound::None, Bound::Length) }
            }
        };
        self.emit(step);
        Ok(())
    }

    fn query(&mut self, result: Value, pointers: &[Span], query: PtrQuery) -> Result<(), Error> {
        let (to, pointers) = (self.span(result)?, [pointers[0].start, pointers[pointers.len() - 1].start]);
        self.emit(Step::Query { to, pointers, query });
        Ok(())
    }

    pub(super) fn pointer_from(&mut self, lowered: LoweredAddress, immediate: i32) -> Register {
        let to = self.constant_register(0);
        self.emit(Step::ToPointer { to, lowered: Box::new(lowered), immediate });
        to
    }

    /// The pointer for a lowered address. If `size` is given, an access of that many bytes must overlap one of the
    /// variables that the site lists.
    fn address(&mut self, site: Site, spans: &[Span], size: Option<u64>) -> Result<Register, Error> {
        let site = &self.module[site];
        let mut objects = Vec::new();
        for &variable in site.variables.iter().filter(|_| site.addressing != Addressing::Global) {
            let first = self.object(variable)?;
            objects.push(first..first + self.objects[first].elements + 1);
        }
        let lowered = match site.addressing {
            Addressing::Indexed => {
                LoweredAddress::Buffer { index: spans[0].start, offset: spans[1], objects }
            }
            Addressing::Offset if matches!(site.mode, Mode::Ubo | Mode::Ssbo) && objects.len() == 1 => {
                let index = self.constant_register(objects[0].start as u64);
                LoweredAddress::Buffer { index, offset: spans[0], objects }
            }
            Addressing::Offset => {
                let checked = site.variables.iter().filter(|_| size.is_some());
                // The padding after a variable, up to a multiple of 4, is its own.
                let padded = |bytes: Range<u64>| bytes.start..bytes.end.saturating_add(3) / 4 * 4;
                let variables = checked.map(|&variable| self.bytes_in_block(variable).map(padded));
                let variables = variables.collect::<Result<_, _>>()?;
                let object = self.block(site.mode)?;
                LoweredAddress::Block { object, offset: spans[0], size: size.unwrap_or(0), variables }
            }
            _ => LoweredAddress::Device(spans[0]),
        };
        Ok(self.pointer_from(lowered, site.immediate))
    }

    pub(super) fn access(&mut self, inst: Inst, mut mem_op: LoadStore, data: &[Span]) -> Result<(), Error> {
        let result = self.module.results(inst).first().copied();
        if let Op::Atomic(atomic) | Op::AtomicAt(_, atomic) = self.module.op(inst) {
            (mem_op.atomic, mem_op.polls) = (Some(atomic), true);
        }
        mem_op.value = result.map_or_else(|| Ok(data[0]), |result| self.span(result))?.start;
        let step = match (result, data, mem_op.atomic) {
            (Some(result), &[data, ref comparator @ ..], Some(atomic)) => {
                let lane = self.module.types().scalar(self.module.type_of(result));
                if data.bits > 64 {
                    return Err(Error::unsupported("an atomic on more than 64 bits"));
                }
                let combine = combiner(atomic.op)?
                    .map(|op| self.evaluator(op, &[lane; 2], &[lane]).map(|it| (op, it)))
                    .transpose()?;
                let comparator = comparator.first().map(|span| span.start);
                Step::AtomicRmw(Box::new(AtomicRmw { mem_op, data: data.start, comparator, combine }))
            }
            (Some(_), ..) => Step::Load(mem_op),
            (None, ..) => Step::Store(mem_op),
        };
        self.emit(step);
        Ok(())
    }

    /// Loads all of the source, and then stores it.
    fn copy_memory(&mut self, [target, source]: [(Value, Access); 2]) -> Result<(), Error> {
        let (mut store, mut load) = (self.end_of_copy(target)?, self.end_of_copy(source)?);
        if store.leaves.len() != load.leaves.len() {
            return Err(Error::invalid("the two ends of the copy differ in length"));
        }
        (load.value, store.value) = (self.registers.len(), self.registers.len());
        self.registers.resize(load.value + load.leaves.len(), Cell::ZERO);
        self.emit(Step::Load(load));
        self.emit(Step::Store(store));
        Ok(())
    }

    fn end_of_copy(&mut self, (value, access): (Value, Access)) -> Result<LoadStore, Error> {
        let (module, pointer) = (self.module, self.pointer(value));
        let mut leaves = self.leaves(pointer.pointee)?;
        let path = DerefPath::new(module, value);
        for &wildcard in path.steps().iter().rev().filter(|&&step| module.op(step) == Op::DerefWildcard) {
            let (stride, length) = self.elements(self.pointer(module.operand(wildcard, 0)).pointee)?;
            let length = length.unwrap_or(0);
            self.reserve_registers(leaves.len().saturating_mul(length as usize))?;
            let element = |index: u64| {
                let moved = move |leaf: &Leaf| leaf.offset.saturating_add(index.saturating_mul(stride));
                leaves.iter().map(move |leaf| Leaf { offset: moved(leaf), ..*leaf })
            };
            leaves = (0..length).flat_map(element).collect();
        }
        self.reserve_registers(leaves.len())?;
        let is_laid_out = self.has_alignment(pointer);
        let mem_op = LoadStore::new(self.span(value)?.start, leaves, access, is_laid_out);
        Ok(if module.is_kernel() { LoadStore { natural: 1, ..mem_op } } else { mem_op })
    }

    /// Whether the pointee's alignment is known. A logical pointer in memory is aligned as its future format asks, not as
    /// the interpreter holds it.
    fn has_alignment(&self, pointer: tepui_ir::Pointer) -> bool {
        let types = self.module.types();
        self.module.is_kernel()
            || self.has_layout(pointer.modes)
                && types.has_layout(pointer.pointee)
                && tepui_ir::Modes::GLOBAL.contains(types.held_pointers(pointer.pointee))
    }
}

fn combiner(op: AtomicOp) -> Result<Option<AluOp>, Error> {
    if matches!(op, AtomicOp::Exchange | AtomicOp::CompareExchange) {
        return Ok(None);
    }
    // The others are named after their ALU ops.
    AluOp::from_name(op.name()).map(Some).ok_or_else(|| Error::unsupported(format!("an atomic `{op}`")))
}
