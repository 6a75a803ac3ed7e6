//! Computes the address that each deref stands for, as a [`LoweredPointer`].
//!
//! A `deref.var` starts at the address of its buffer or block. A member or a constant index only adds to a pending
//! constant, and emits no code. A computed index emits a multiplication by the stride and an addition.
//!
//! In a buffer that has a device address, that arithmetic is done on a 32-bit offset, as in an indexed format, and the
//! buffer's address is added last. See [`BufferOffset`].

use std::collections::hash_map::Entry;

use tepui_ir::{
    Access, Addressing, Alignment, Builder, Error, Extent, Flags, Inst, Mode, Modes, Op, Pointer, Qualifiers,
    Type, TypeKind, Value, Variable,
};

use super::Lowerer;
use super::members::MemberPath;
use super::points_to::Root;
use crate::memory::address::{INDEX_OFFSET32, OFFSET32, add_unsigned, convert_address, has_32_bit_offsets};
use crate::util::extent::{no_layout, product};
use crate::{Address, AddressFormat, Base, Resources};
use tepui_ir::analysis::alignment_of;

/// What a lowered pointer points to.
#[derive(Clone, Copy)]
pub(super) enum Pointee<'a> {
    Memory(LoweredPointer<'a>),
    /// An array of buffers, which has no address until one is picked.
    Descriptors(Variable),
}

/// The computed part of an offset into a buffer that has a device address, while it is kept apart from that address.
///
/// An index that is in range is not negative, and the buffer is smaller than 4 GiB, so 32 bits hold the offset. That
/// argument covers only members and elements, from the buffer's start. Any other step
/// [adds the offset](LoweredPointer::without_buffer_offset) to the address, and goes on at the address's full width.
#[derive(Clone, Copy)]
enum BufferOffset {
    /// Steps move the address itself.
    NotKept,
    /// No index has been computed yet.
    Zero,
    /// This `u32` is still to be added.
    Computed(Value),
}

/// The address that a deref stands for, and what is known about it.
#[derive(Clone, Copy)]
pub(super) struct LoweredPointer<'a> {
    pub(super) format: &'a dyn AddressFormat,
    address: Address,
    buffer_offset: BufferOffset,
    /// Bytes still to be added, so that a chain of members and fixed indices costs one addition.
    pending: i64,
    pub(super) alignment: Alignment,
    /// The modes that it may be in, which casts can have narrowed from those of its type.
    pub(super) modes: Modes,
    pub(super) root: Root,
    /// The struct members on the way from its variable, if its sites must list them and they are known.
    pub(super) members: Option<MemberPath>,
    /// What every access through it must state besides its own qualifiers.
    pub(super) qualifiers: Qualifiers,
    /// The mode that a kernel's access by device address is in, if that is not `global`.
    pub(super) addressed_mode: Option<Mode>,
    /// The size that a descriptor gave, while `address` is still the start of that buffer.
    described_size: Option<Value>,
}

impl<'a> LoweredPointer<'a> {
    pub(super) fn new(format: &'a dyn AddressFormat, address: Address, modes: Modes, root: Root) -> Self {
        let (alignment, qualifiers) = (Alignment::default(), Qualifiers::empty());
        Self {
            format,
            address,
            buffer_offset: BufferOffset::NotKept,
            pending: 0,
            alignment,
            modes,
            root,
            members: None,
            qualifiers,
            addressed_mode: None,
            described_size: None,
        }
    }

    /// The address, with nothing left to add.
    #[inline]
    pub(super) fn address(&self, b: &mut Builder<'_>) -> Address {
        self.address_promising(b, Flags::empty())
    }

    /// The address for an access. Unless the format checks it, its indices are in range, so its offset does not wrap.
    /// Saying so lets [`fold_offsets`](crate::fold_offsets) move the constant into an immediate.
    #[inline]
    pub(super) fn accessed_address(&self, b: &mut Builder<'_>) -> Address {
        let is_checked = self.format.is_bounded();
        self.address_promising(b, if is_checked { Flags::empty() } else { Flags::NO_UNSIGNED_WRAP })
    }

    /// The address, with these flags on the addition of the pending bytes to a buffer offset.
    #[inline]
    fn address_promising(&self, b: &mut Builder<'_>, promise: Flags) -> Address {
        match self.buffer_offset {
            BufferOffset::Computed(offset) if (1..=u32::MAX.into()).contains(&self.pending) => {
                let offset = b.iadd(offset, self.pending as u32);
                b.set_value_flags(offset, promise);
                add_unsigned(b, self.format, self.address, offset)
            }
            _ => {
                let address = self.without_buffer_offset(b).address;
                if self.pending == 0 { address } else { self.format.add(b, address, self.pending) }
            }
        }
    }

    /// The same pointer, ready for a step that may go backwards or further than 32 bits reach.
    #[inline]
    pub(super) fn without_buffer_offset(mut self, b: &mut Builder<'_>) -> Self {
        if let BufferOffset::Computed(offset) = self.buffer_offset {
            self.address = add_unsigned(b, self.format, self.address, offset);
        }
        Self { buffer_offset: BufferOffset::NotKept, ..self }
    }

    /// The buffer's size and this pointer's offset in it, if the descriptor or the format tells them.
    pub(super) fn size_and_offset(&self, b: &mut Builder<'_>) -> Option<(Value, Value)> {
        match self.described_size {
            Some(size) => Some((size, b.const_u32(self.pending as u32))),
            None => self.format.buffer_size(self.address).map(|size| (size, self.address(b).offset())),
        }
    }

    #[inline]
    pub(super) fn plus(mut self, bytes: i64) -> Self {
        (self.pending, self.alignment) = (self.pending.wrapping_add(bytes), self.alignment.plus(bytes));
        self
    }

    #[inline]
    pub(super) fn plus_extent(self, b: &mut Builder<'_>, offset: Extent) -> Self {
        match offset {
            Extent::Fixed(bytes) => self.plus(bytes.into()),
            Extent::Symbolic(bytes) => self.plus_strides(b, bytes, 1.into()),
        }
    }

    pub(super) fn plus_strides(mut self, b: &mut Builder<'_>, index: Value, stride: Extent) -> Self {
        if let (Some(index), Some(stride)) = (b.as_signed(index), stride.fixed()) {
            return self.plus(index.wrapping_mul(stride.into()));
        }
        let step = Alignment::of_product(alignment_of(b, Extent::Symbolic(index)), alignment_of(b, stride));
        let stride = b.extent_value(stride);
        if b.types().bits(b.type_of(index)) > 32 {
            self = self.without_buffer_offset(b);
        }
        let offset = match self.buffer_offset {
            BufferOffset::NotKept => None,
            BufferOffset::Zero => Some(b.const_u32(0)),
            BufferOffset::Computed(offset) => Some(offset),
        };
        if let Some(offset) = offset {
            let moved = OFFSET32.add_scaled(b, Address::new(&[], offset), index, stride);
            self.buffer_offset = BufferOffset::Computed(moved.offset());
        } else {
            self.address = self.format.add_scaled(b, self.address, index, stride);
        }
        (self.alignment, self.described_size) = (Alignment::of_sum(self.alignment, step), None);
        self
    }

    /// The member, element, column or lane of a `ty` at a fixed index, and its type.
    #[inline]
    pub(super) fn part(mut self, b: &mut Builder<'_>, ty: Type, index: u32) -> Result<(Self, Type), Error> {
        let types = b.types();
        if let (Some(path), members @ [_, ..]) = (self.members, types.members(ty)) {
            self.members = path.then(index, members.len());
        }
        let found = match types.members(ty).get(index as usize) {
            Some(member) => member
                .offset
                .map(|offset| (offset, member.ty))
                .map(|(offset, member)| (self.plus_extent(b, offset), member)),
            None => types.stride(ty).zip(types.element(ty)).map(|(stride, element)| match stride {
                Extent::Fixed(stride) => (self.plus(i64::from(index) * i64::from(stride)), element),
                Extent::Symbolic(_) => {
                    let index = b.const_u32(index);
                    (self.plus_strides(b, index, stride), element)
                }
            }),
        };
        found.ok_or_else(|| no_layout(b, ty))
    }

    /// The element, column or lane of a `ty` at a computed index.
    pub(super) fn element(self, b: &mut Builder<'_>, ty: Type, index: Value) -> Result<Self, Error> {
        let stride = b.types().stride(ty).ok_or_else(|| no_layout(b, ty))?;
        Ok(self.plus_strides(b, index, stride))
    }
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
pub(super) fn element_stride(b: &Builder<'_>, pointers: &[Value]) -> Option<Extent> {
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
                Ok(LoweredPointer { members: None, ..lowered.without_buffer_offset(b) }
                    .plus_strides(b, index, stride))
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
                let lowered =
                    start(b, self.format_of(mode)?, Base::Block(mode), mode, Root::Variable(variable))?;
                Pointee::Memory(
                    LoweredPointer { members: self.mixed.start(b, variable), ..lowered }
                        .plus_extent(b, offset.unwrap_or(0.into())),
                )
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
        Ok(LoweredPointer {
            members: self.mixed.start(b, variable),
            ..self.indexed_buffer(b, index, mode, Root::Variable(variable))?
        })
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
            let mut lowered = start(b, format, base, mode, Root::Variable(variable))?;
            if let Base::Device { size, .. } = base {
                (lowered.alignment, lowered.described_size) = (resources.alignment(mode), Some(size));
                // An address of one word is as cheap to move as an offset.
                if has_32_bit_offsets(b, mode) && format.value_type(b.types_mut()) != Type::U32 {
                    lowered.buffer_offset = BufferOffset::Zero;
                }
            }
            Ok(lowered)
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
        start(b, if falls_back { &INDEX_OFFSET32 } else { format }, Base::Index(index), mode, root)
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

fn start<'a>(
    b: &mut Builder<'_>,
    format: &'a dyn AddressFormat,
    base: Base,
    mode: Mode,
    root: Root,
) -> Result<LoweredPointer<'a>, Error> {
    let Some(address) = format.start(b, base) else {
        let name = format.name();
        return Err(Error::invalid(match format.addressing(mode) {
            Some(Addressing::Global) => {
                format!("`{name}` needs each {mode}'s device address, from an address table or a callback")
            }
            _ => format!("`{name}` cannot hold what the resource callback gave"),
        }));
    };
    Ok(LoweredPointer {
        alignment: Alignment::new(0, 0),
        ..LoweredPointer::new(format, address, mode.into(), root)
    })
}
