//! An address in parts, and the steps that move it.
//!
//! A member or a constant index only adds to a pending constant, and emits no code. A computed index emits a multiplication
//! by the stride and an addition.
//!
//! In a buffer that has a device address, that arithmetic is done on a 32-bit offset, as in an indexed format, and the
//! buffer's address is added last. See [`BufferOffset`].

use tepui_ir::analysis::alignment_of;
use tepui_ir::{Addressing, Alignment, Builder, Error, Extent, Flags, Mode, Modes, Qualifiers, Type, Value};

use super::members::MemberPath;
use super::points_to::Root;
use crate::memory::address::{OFFSET32, add_unsigned, has_32_bit_offsets};
use crate::util::extent::no_layout;
use crate::{Address, AddressFormat, Base};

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

    /// The first byte of some memory.
    pub(super) fn start(
        b: &mut Builder<'_>,
        format: &'a dyn AddressFormat,
        base: Base,
        mode: Mode,
        root: Root,
    ) -> Result<Self, Error> {
        let Some(address) = format.start(b, base) else {
            let name = format.name();
            return Err(Error::invalid(match format.addressing(mode) {
                Some(Addressing::Global) => {
                    format!(
                        "`{name}` needs each {mode}'s device address, from an address table or a callback"
                    )
                }
                _ => format!("`{name}` cannot hold what the resource callback gave"),
            }));
        };
        Ok(Self { alignment: Alignment::new(0, 0), ..Self::new(format, address, mode.into(), root) })
    }

    /// The start of a buffer, with the size and the alignment that its descriptor gives.
    pub(super) fn described(
        mut self,
        b: &mut Builder<'_>,
        mode: Mode,
        size: Value,
        alignment: Alignment,
    ) -> Self {
        (self.alignment, self.described_size) = (alignment, Some(size));
        // An address of one word is as cheap to move as an offset.
        if has_32_bit_offsets(b, mode) && self.format.value_type(b.types_mut()) != Type::U32 {
            self.buffer_offset = BufferOffset::Zero;
        }
        self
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
