//! Translates system values, accesses by location, and handles that a driver has numbered.
//!
//! Each becomes a pointer to the memory that the same access would have reached through derefs.

use std::sync::Arc;

use tepui_ir::{Access, BuiltIn, Error, Inst, Io, IoFlags, IoOp, Slot, Type, Variable};

use super::interface::component_of;
use super::precision::{round_to_half, widen_half};
use super::state::{Compiler, ScalarKey, ScalarOffsets};
use crate::error::FindingKind;
use crate::job::Port;
use crate::memory::{Cell, Memory};
use crate::program::step::{Bound, Leaf, LoadStore, LoweredAddress, Register, Span, Step};
use crate::program::{PortSlot, pointer};

impl Compiler<'_> {
    pub(super) fn system_value(&mut self, inst: Inst, built_in: BuiltIn) -> Result<(), Error> {
        let ty = self.module.type_of(self.module.result(inst));
        let leaves = self.leaves(ty)?;
        if !self.system_values.contains_key(&(built_in, ty)) {
            let size = self.layout(ty)?.size as usize;
            let (start, name) = (self.reserve(Memory::Private, size as u64, 16)?, built_in.to_string());
            let object = self.add_bytes(Memory::Private, start, size, name);
            let scalar_size = leaves.first().map_or(4, |leaf| leaf.size);
            let port_slot =
                PortSlot { port: Port::BuiltIn(built_in), ty, bytes: start..start + size, scalar_size };
            self.system_values.insert((built_in, ty), (object, port_slot));
        }
        let pointer = self.constant_register(pointer::to(self.system_values[&(built_in, ty)].0));
        self.access(inst, LoadStore::new(pointer, leaves, Access::default(), false), &[])
    }

    /// An input is the same all over its pixel, so the position at which it is interpolated is ignored.
    pub(super) fn io(&mut self, inst: Inst, io: Io, spans: &[Span]) -> Result<(), Error> {
        let (module, data) = (self.module, &self.module[io.variable]);
        let stores = io.op == IoOp::StoreOutput;
        let ty =
            module.type_of(if stores { module.operand(inst, io.index_count()) } else { module.result(inst) });
        let is_arrayed = io.flags.contains(IoFlags::ARRAYED);
        let is_converted = io.flags.contains(IoFlags::CONVERTED);
        let (object, scalars) = (self.object(io.variable)?, self.scalars(io.variable, is_arrayed)?);
        let (built_in, first) = match io.slot() {
            Slot::Location(location) => (None, location.into()),
            Slot::BuiltIn(built_in) => (Some(built_in), 0),
        };
        let size = self.layout(if is_converted { Type::F32 } else { module.types().scalar(ty) })?.size;
        let entries = (0..u64::from(io.span)).filter_map(|offset| {
            let lane = |index: u32| {
                let component = u32::from(io.component) + index * module.types().bits(ty).div_ceil(32);
                scalars.get(&(built_in, first + offset, component)).copied()
            };
            let start = lane(0)?;
            let is_whole = (0..module.types().lanes(ty))
                .all(|index| lane(index) == Some(start + u64::from(index) * size));
            is_whole.then(|| (offset, pointer::to(object) + start))
        });
        let missing = (
            FindingKind::OutOfBounds,
            format!("{} has nothing like this at offset", self.objects[object].name),
        );
        let mut pointer = self
            .pointer_from(LoweredAddress::Table { key: spans[0], entries: entries.collect(), missing }, 0);
        if is_arrayed {
            let ((stride, length), first) = (self.elements(data.ty)?, pointer);
            pointer = self.constant_register(0);
            let bound = length.map_or(Bound::None, Bound::Length);
            self.emit(Step::Index { to: pointer, pointer: first, index: spans[1], stride, bound });
        }
        if is_converted {
            let halves = if stores { spans[io.index_count()] } else { self.span(module.result(inst))? };
            return self.converted_io(pointer, halves, stores);
        }
        let mem_op = LoadStore::new(pointer, self.leaves(ty)?, Access::default(), false);
        self.access(inst, mem_op, if stores { &spans[io.index_count()..] } else { &[] })
    }

    /// Moves halves to or from the `f32` scalars at `pointer`.
    fn converted_io(&mut self, pointer: Register, halves: Span, stores: bool) -> Result<(), Error> {
        let scalar = self.leaves(Type::F32)?[0];
        let leaves = (0..halves.len as u64).map(|lane| Leaf { offset: 4 * lane, ..scalar }).collect();
        let mut mem_op = LoadStore::new(pointer, leaves, Access::default(), false);
        let (wide, len) = (self.registers.len(), halves.len);
        self.registers.resize(wide + len, Cell::ZERO);
        mem_op.value = wide;
        if stores {
            self.emit(Step::Resize { to: wide, from: halves.start, len, lane: widen_half });
            self.emit(Step::Store(mem_op));
        } else {
            self.emit(Step::Load(mem_op));
            self.emit(Step::Resize { to: halves.start, from: wide, len, lane: round_to_half });
        }
        Ok(())
    }

    fn scalars(&mut self, variable: Variable, is_arrayed: bool) -> Result<Arc<ScalarOffsets>, Error> {
        if let Some(scalars) = self.scalars.get(&(variable, is_arrayed)) {
            return Ok(scalars.clone());
        }
        let data = &self.module[variable];
        let ty = if is_arrayed { self.module.types().element(data.ty) } else { Some(data.ty) };
        let ty = ty.ok_or_else(|| Error::invalid("the variable is no array over vertices"))?;
        let own = &data.attributes;
        let (mut scalars, mut next) =
            (ScalarOffsets::new(), (own.built_in, own.location.unwrap_or(0).into(), component_of(own)));
        self.register_count(ty)?;
        self.list_scalars(ty, 0, &mut next, &mut scalars)?;
        Ok(self.scalars.entry((variable, is_arrayed)).or_insert(scalars.into()).clone())
    }

    /// Lists the scalars of a type that starts at `next`, and moves that to the location after it.
    fn list_scalars(
        &mut self,
        ty: Type,
        start: u64,
        next: &mut ScalarKey,
        scalars: &mut ScalarOffsets,
    ) -> Result<(), Error> {
        let types = self.module.types();
        if types.is_primitive(ty) {
            let (width, size) = (types.bits(ty).div_ceil(32), self.layout(types.scalar(ty))?.size);
            let per_location = if next.0.is_some() { u32::MAX } else { 4 };
            let components = (0..types.lanes(ty)).map(|lane| next.2 + lane * width);
            let keys =
                components.map(|at| (next.0, next.1 + u64::from(at / per_location), at % per_location));
            scalars.extend(keys.zip((start..).step_by(size as usize)));
            next.1 += u64::from((types.lanes(ty) * width).div_ceil(4));
            return Ok(());
        }
        for index in 0.. {
            let Some(part) = self.part(ty, index)?.filter(|_| types.length(ty).is_some()) else { break };
            if let Some(own) = types.members(ty).get(index as usize).map(|member| &member.attributes) {
                let location = own.built_in.map(|_| 0).or(own.location.map(u64::from));
                *next = (own.built_in, location.unwrap_or(next.1), component_of(own));
            } else if self.layout(part.ty)?.registers == 0 {
                break;
            }
            self.list_scalars(part.ty, start + part.offset, next, scalars)?;
        }
        Ok(())
    }

    /// The descriptor of the variable's binding that the job gives this number.
    pub(super) fn handle_at(&mut self, inst: Inst, variable: Variable, name: Span) -> Result<(), Error> {
        let (module, job, first) = (self.module, self.job, self.object(variable)?);
        if name.len > 1 && (name.len, name.bits) != (2, 32) {
            return Err(Error::unsupported(
                "a handle that is not one integer of up to 64 bits, or two words",
            ));
        }
        let (result, binding) = (module.result(inst), module[variable].binding);
        let (kind, numbered): (_, Vec<_>) = match module.types().as_image(module.type_of(result)) {
            Some(_) => ("image", job.buffers.iter().filter_map(|it| it.descriptor.zip(it.handle)).collect()),
            None => ("sampler", job.samplers.iter().filter_map(|(&at, it)| Some((at, it.handle?))).collect()),
        };
        let own = numbered.into_iter().filter(|(at, _)| Some(at.binding) == binding);
        let mut entries: Vec<_> =
            own.map(|(at, handle)| (handle, pointer::to(first + at.element as usize))).collect();
        entries.sort_unstable();
        let missing = (
            FindingKind::Unbound,
            format!("the job gives no {kind} of `{}` the `handle`", module[variable].name),
        );
        let start = self.pointer_from(LoweredAddress::Table { key: name, entries, missing }, 0);
        self.span(result)?.range().for_each(|to| self.copy(to, Span { start, len: 1, bits: 0 }));
        Ok(())
    }
}
