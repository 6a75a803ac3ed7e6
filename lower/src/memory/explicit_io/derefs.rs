//! Gives each deref the [`LoweredPointer`] that it stands for.
//!
//! A `deref.var` starts at the address of its buffer or block, and every other deref moves or casts its parent's pointer.

use std::collections::hash_map::Entry;

use tepui_ir::{
    Access, Addressing, Alignment, Builder, Error, Extent, Inst, Mode, Modes, Op, Pointer, Type, TypeKind,
    Value, Variable,
};

use super::Lowerer;
use super::lowered_pointer::LoweredPointer;
use super::points_to::Root;
use crate::memory::address::{INDEX_OFFSET32, convert_address};
use crate::util::extent::product;
use crate::{AddressFormat, Base, Resources};

/// What a lowered pointer points to.
#[derive(Clone, Copy)]
pub(super) enum Pointee<'a> {
    Memory(LoweredPointer<'a>),
    /// An array of buffers, which has no address until one is picked.
    Descriptors(Variable),
}

pub(super) fn pointer_of(b: &Builder<'_>, value: Value) -> Result<Pointer, Error> {
    b.pointer_of(value).ok_or_else(|| Error::invalid("expected a pointer"))
}

fn stride_of(pointer: Pointer) -> Result<u32, Error> {
    let unknown = || Error::unsupported("stepping a pointer whose stride is not a known number of bytes");
    pointer.stride.ok_or_else(unknown)
}

/// As [`stride_of`], but a pointer to an array that a specialization constant sizes steps by that array.
fn step_of(b: &mut Builder<'_>, pointer: Pointer) -> Result<Extent, Error> {
    match b.types().kind(pointer.pointee) {
        TypeKind::Array { length: Some(length), stride: Some(stride), .. }
            if pointer.stride.is_none()
                && !pointer.modes.intersects(Modes::EXTERNAL)
                && length.fixed().and(stride.fixed()).is_none() =>
        {
            product(b, length, stride)
        }
        _ => stride_of(pointer).map(Extent::Fixed),
    }
}

/// The stride of the array that pointers with none of their own point into, if a deref shows it.
fn element_stride(b: &Builder<'_>, pointers: &[Value]) -> Option<Extent> {
    pointers.iter().filter(|&&pointer| b.pointer_of(pointer).is_some_and(|it| it.stride.is_none())).find_map(
        |&pointer| {
            let deref = b.producer(pointer).filter(|&inst| b.op(inst) == Op::DerefArray)?;
            b.types().stride(b.pointer_of(b.operand(deref, 0))?.pointee)
        },
    )
}

impl<'a> Lowerer<'a> {
    pub(super) fn lower_deref(&mut self, b: &mut Builder<'_>, inst: Inst) -> Result<(), Error> {
        let target = match b.op(inst) {
            Op::DerefVar(variable) => self.start_of(b, variable)?,
            Op::DerefCast(alignment) => self.cast(b, inst, alignment)?,
            op => Pointee::Memory(self.step(b, inst, op)?),
        };

        self.remember(b.result(inst), target);
        self.derefs.push(inst);
        Ok(())
    }

    pub(super) fn remember(&mut self, pointer: Value, target: Pointee<'a>) {
        self.targets.push(target);
        self.target_of[pointer] = self.targets.len() as u32;
    }

    /// What a pointer points to, unless it has come through an exit, a call, a select or memory.
    #[inline]
    pub(super) fn traced(&self, pointer: Value) -> Option<&Pointee<'a>> {
        self.targets.get((self.target_of[pointer] as usize).wrapping_sub(1))
    }

    /// The lowered form of a pointer: the one recorded for its deref, or else the unpacked value of an escaped
    /// pointer.
    #[inline]
    pub(super) fn resolve(
        &mut self,
        b: &mut Builder<'_>,
        pointer: Value,
    ) -> Result<LoweredPointer<'a>, Error> {
        match self.traced(pointer) {
            Some(&Pointee::Memory(lowered)) => Ok(lowered),
            Some(Pointee::Descriptors(_)) => Err(Error::unsupported("using an array of buffers as a whole")),
            None => self.unpack(b, pointer),
        }
    }

    /// The lowered pointer that an access goes through, with the access's alignment, and the type that it points to.
    #[inline]
    pub(super) fn accessed(
        &mut self,
        b: &mut Builder<'_>,
        pointer: Value,
        access: Access,
    ) -> Result<(LoweredPointer<'a>, Type), Error> {
        let mut lowered = self.resolve(b, pointer)?;
        lowered.alignment = lowered.alignment.best(access.alignment);
        let ty = pointer_of(b, pointer)?.pointee;
        if b.types().is_aggregate(ty) {
            self.growth.visit_members(b, ty)?;
        }
        Ok((lowered, ty))
    }

    fn step(&mut self, b: &mut Builder<'_>, inst: Inst, op: Op) -> Result<LoweredPointer<'a>, Error> {
        let parent = b.operand(inst, 0);
        if let (Some(&Pointee::Descriptors(variable)), Op::DerefArray) = (self.traced(parent), op) {
            let element = b.operand(inst, 1);
            return self.buffer(b, variable, element);
        }

        let (lowered, pointer) = (self.resolve(b, parent)?, pointer_of(b, parent)?);
        if let Op::DerefStruct(member) = op {
            return Ok(lowered.part(b, pointer.pointee, member)?.0);
        }
        let index = b.operand(inst, 1);
        match op {
            Op::DerefPtrAsArray => {
                let stride = step_of(b, pointer)?;
                let mut lowered = lowered.without_buffer_offset(b);
                lowered.members = None;
                Ok(lowered.plus_strides(b, index, stride))
            }
            _ => lowered.element(b, pointer.pointee, index),
        }
    }

    fn cast(&mut self, b: &mut Builder<'_>, inst: Inst, alignment: Alignment) -> Result<Pointee<'a>, Error> {
        let (source, to) = (b.operand(inst, 0), pointer_of(b, b.result(inst))?);
        let format = self.formats.of_pointer(to.modes | b.modes_of(source))?;
        let mut lowered = match self.traced(source) {
            Some(&target @ Pointee::Descriptors(_)) => return Ok(target),
            _ if b.pointer_of(source).is_some() => self.resolve(b, source)?,
            _ => LoweredPointer::new(format, format.integer_to_address(b, source), to.modes, Root::INTEGERS),
        };
        self.points_to.reinterprets_pointers |= self.holds_pointer(b, to.pointee);
        lowered.alignment = lowered.alignment.best(alignment);
        // A cast to modes that the pointer is not in is undefined only if it is used.
        if lowered.addressed_mode.is_none() {
            lowered.modes =
                if lowered.modes.intersects(to.modes) { lowered.modes & to.modes } else { to.modes };
        }
        if let Some(kernel) = self.kernel.as_ref().filter(|_| b.pointer_of(source).is_none()) {
            lowered = kernel.narrow(lowered);
        }
        if b.pointer_of(source).is_none_or(|from| from.pointee != to.pointee) {
            lowered.members = None;
        }
        Ok(Pointee::Memory(lowered))
    }

    fn start_of(&mut self, b: &mut Builder<'_>, variable: Variable) -> Result<Pointee<'a>, Error> {
        // A kernel has no interface to keep apart, and reaches variables through initializers too.
        if b.entry_points().len() > 1 && self.kernel.is_none() {
            self.points_to.mentions.push((self.function, variable));
        }
        let (mode, ty, offset) = (b[variable].mode, b[variable].ty, b[variable].offset);
        Ok(match mode {
            Mode::Ubo | Mode::Ssbo if b.types().element(ty).is_some() => Pointee::Descriptors(variable),
            Mode::Ubo | Mode::Ssbo => {
                let element = b.const_u32(0);
                Pointee::Memory(self.buffer(b, variable, element)?)
            }
            Mode::Global => Pointee::Memory(self.global_variable(b, variable)?),
            _ => {
                let (format, root) = (self.format_of(mode)?, Root::Variable(variable));
                let mut lowered = LoweredPointer::start(b, format, Base::Block(mode), mode, root)?;
                lowered.members = self.mixed.start(b, variable);
                Pointee::Memory(lowered.plus_extent(b, offset.unwrap_or(0.into())))
            }
        })
    }

    fn format_of(&self, mode: Mode) -> Result<&'a dyn AddressFormat, Error> {
        self.formats.get(mode).map_or_else(|| self.formats.of_pointer(mode.into()), Ok)
    }

    fn buffer(
        &mut self,
        b: &mut Builder<'_>,
        variable: Variable,
        element: Value,
    ) -> Result<LoweredPointer<'a>, Error> {
        let mode = b[variable].mode;
        if let Some(resources) = self.resources.filter(|resources| resources.covers(b, variable)) {
            return self.described_buffer(b, resources, variable, element);
        }
        let index = b.typed(Op::ResourceIndex(variable), &[element], Type::U32);
        let mut lowered = self.indexed_buffer(b, index, mode, Root::Variable(variable))?;
        lowered.members = self.mixed.start(b, variable);
        Ok(lowered)
    }

    fn described_buffer(
        &mut self,
        b: &mut Builder<'_>,
        resources: &dyn Resources,
        variable: Variable,
        element: Value,
    ) -> Result<LoweredPointer<'a>, Error> {
        let (mode, ty) = (b[variable].mode, b[variable].ty);
        let format = self.format_of(mode)?;
        let find = |b: &mut Builder<'_>| {
            let base = resources.base(b, variable, element)?;
            let lowered = LoweredPointer::start(b, format, base, mode, Root::Variable(variable))?;
            Ok(match base {
                Base::Device { size, .. } => lowered.described(b, mode, size, resources.alignment(mode)),
                _ => lowered,
            })
        };
        let count = b.types().element(ty).and(b.types().part_count(ty)).unwrap_or(1);
        if !resources.may_read_early() || b.as_bits(element).is_none_or(|element| element >= count.into()) {
            return find(b);
        }
        Ok(match self.read_early.entry((self.function, variable, element)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(slot) => {
                let top = b.start_of(b[self.function].body());
                *slot.insert(find(&mut Builder::new(b, top))?)
            }
        })
    }

    /// The start of a buffer that is bound by descriptor, even if its mode's other buffers have addresses.
    pub(super) fn indexed_buffer(
        &self,
        b: &mut Builder<'_>,
        index: Value,
        mode: Mode,
        root: Root,
    ) -> Result<LoweredPointer<'a>, Error> {
        let format = self.format_of(mode)?;
        let falls_back = self.resources.is_some() && format.addressing(mode) == Some(Addressing::Global);
        LoweredPointer::start(
            b,
            if falls_back { &INDEX_OFFSET32 } else { format },
            Base::Index(index),
            mode,
            root,
        )
    }

    /// Lowers a comparison, a difference or a conversion to an integer.
    pub(super) fn compute_with_addresses(&mut self, b: &mut Builder<'_>, inst: Inst) -> Result<Value, Error> {
        let (operands, ty) = (b.operands(inst), b.type_of(b.result(inst)));
        let format =
            self.formats.of_pointer(operands.iter().map(|&pointer| b.modes_of(pointer)).collect())?;
        let first = self.resolve(b, operands[0])?;
        let x = first.address(b);
        let Some(&other) = operands.get(1) else {
            self.points_to.flows.push((first.root, Root::INTEGER_TYPE));
            let integer = format.to_integer(b, x);
            return Ok(convert_address(b, integer, ty));
        };
        let second = self.resolve(b, other)?;
        if first.format.name() != second.format.name() {
            return Err(Error::unsupported("comparing a buffer that has an address with one that has none"));
        }
        let y = second.address(b);
        if b.op(inst) == Op::PtrEqual {
            return Ok(first.format.equal(b, x, y));
        }
        let bytes = first.format.difference(b, x, y);
        let stride = element_stride(b, &operands).map_or_else(|| step_of(b, pointer_of(b, other)?), Ok)?;
        let (stride, bytes_type) = (b.extent_value(stride), b.type_of(bytes));
        let stride = b.zero_extend(stride, bytes_type);
        let strides = b.sdiv(bytes, stride);
        Ok(b.sign_extend(strides, ty))
    }
}
