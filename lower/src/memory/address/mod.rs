//! Address formats: how a pointer is held once derefs are gone, and its arithmetic.
//!
//! To add one, implement [`AddressFormat`] in a file here and list it in [`built_in_formats`].

mod choice;
mod global;
mod indexed;
mod kernel;
mod offset;
mod sized;

use std::fmt::Debug;
use std::sync::Arc;

use tepui_ir::{Addressing, AluOp, Builder, Mode, Module, Type, Types, Value, Values};

pub use choice::AddressFormats;
pub(crate) use global::{advance_words, convert_address};
pub(crate) use indexed::INDEX_OFFSET32;
pub(crate) use kernel::KERNEL_MODES;
pub(crate) use offset::OFFSET32;

/// Every format that comes with tepui.
pub fn built_in_formats() -> Vec<Arc<dyn AddressFormat>> {
    vec![
        Arc::new(offset::OFFSET16),
        Arc::new(offset::OFFSET32),
        Arc::new(offset::OFFSET32_AS_64),
        Arc::new(indexed::INDEX_OFFSET32),
        Arc::new(indexed::INDEX_OFFSET32_PACK64),
        Arc::new(indexed::INDEX_OFFSET64),
        Arc::new(indexed::Vec2IndexOffset32),
        Arc::new(global::GLOBAL32),
        Arc::new(global::GLOBAL64),
        Arc::new(global::Global2x32),
        Arc::new(global::GLOBAL64_OFFSET32),
        Arc::new(global::BOUNDED_GLOBAL64),
        Arc::new(global::Generic62),
    ]
}

/// An address taken apart: an integer that derefs add to, and up to three scalars that they leave alone.
///
/// Lowering keeps addresses like this, and [packs](AddressFormat::pack) one only where it must be a value.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    base: [Value; 3],
    base_count: u8,
    offset: Value,
}

impl Address {
    /// An address of these parts.
    ///
    /// # Panics
    ///
    /// If `base` has more than three values.
    #[inline]
    pub fn new(base: &[Value], offset: Value) -> Self {
        assert!(base.len() <= 3, "an address's base has at most three parts");
        let part = |index: usize| base.get(index).copied().unwrap_or(offset);
        Self { base: [part(0), part(1), part(2)], base_count: base.len() as u8, offset }
    }

    /// The parts that name the memory.
    #[inline]
    pub fn base(&self) -> &[Value] {
        &self.base[..self.base_count.into()]
    }

    /// The part that moves.
    #[inline]
    pub fn offset(&self) -> Value {
        self.offset
    }

    /// The same base with another offset.
    #[inline]
    #[must_use]
    pub fn with_offset(self, offset: Value) -> Self {
        Self { offset, ..self }
    }
}

/// Where a piece of memory starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Base {
    /// The one block of this mode.
    Block(Mode),
    /// A buffer with this name: a `u32`, or a `vec2<u32>` for a format that holds two words.
    Index(Value),
    /// A buffer in device memory.
    Device {
        /// Its address: an integer, or a `vec2<u32>` with the low word first.
        address: Value,
        /// Its size in bytes, a `u32`.
        size: Value,
    },
}

/// A way to hold a pointer, with its arithmetic. A driver can implement it for a format of its own.
///
/// The provided methods suit any format whose [offset](Address::offset) is a plain count of bytes.
pub trait AddressFormat: Debug + Send + Sync {
    /// Its name. Two formats with one name are taken to be the same.
    fn name(&self) -> &str;

    /// How accesses to this mode find their memory, or `None` if the format makes no sense for it.
    fn addressing(&self, mode: Mode) -> Option<Addressing>;

    /// The scalar or vector of integers that a pointer is held in. It takes at most 16 bytes.
    fn value_type(&self, types: &mut Types) -> Type;

    /// The address of the first byte of some memory. `None` if the format cannot start from such a base.
    fn start(&self, b: &mut Builder<'_>, base: Base) -> Option<Address>;

    /// The address as one value.
    fn pack(&self, b: &mut Builder<'_>, address: Address) -> Value;

    /// The address that a value holds.
    fn unpack(&self, b: &mut Builder<'_>, value: Value) -> Address;

    /// The leading operands of an access in this mode, as its [`Addressing`] asks for them.
    fn operands(&self, b: &mut Builder<'_>, address: Address, mode: Mode) -> Values;

    /// The most bytes that one block or buffer may have.
    fn capacity(&self) -> u64 {
        u32::MAX.into()
    }

    /// The null pointer, as a constant of the [value type](Self::value_type).
    fn null(&self, module: &mut Module) -> Value {
        let ty = self.value_type(module.types_mut());
        module.const_int(ty, -1)
    }

    /// The address moved by a number of bytes.
    fn add(&self, b: &mut Builder<'_>, address: Address, bytes: i64) -> Address {
        let ty = b.type_of(address.offset);
        address.with_offset(match b.as_signed(address.offset) {
            Some(known) => b.const_bits(ty, known.wrapping_add(bytes) as u64),
            None => b.iadd(address.offset, bytes),
        })
    }

    /// The address moved by `index` times `stride` bytes. Both are integers of any width; `index` is signed.
    fn add_scaled(&self, b: &mut Builder<'_>, address: Address, index: Value, stride: Value) -> Address {
        let ty = b.type_of(address.offset);
        let fits = |b: &Builder<'_>, value| b.types().bits(b.type_of(value)) == b.types().bits(ty);
        let bytes = if b.as_bits(stride) == Some(1) {
            b.sign_extend(index, ty)
        } else if b.as_signed(index) == Some(1) {
            b.zero_extend(stride, ty)
        } else {
            let index = if fits(b, index) { index } else { b.sign_extend(index, ty) };
            let stride = if fits(b, stride) { stride } else { b.zero_extend(stride, ty) };
            b.typed(AluOp::IMul, &[index, stride], ty)
        };
        address.with_offset(if b.as_bits(address.offset) == Some(0) {
            bytes
        } else {
            b.iadd(address.offset, bytes)
        })
    }

    /// Whether two addresses are the same.
    fn equal(&self, b: &mut Builder<'_>, x: Address, y: Address) -> Value {
        let mut equal = b.ieq(x.offset, y.offset);
        for (&x, &y) in x.base().iter().zip(y.base()).filter(|(x, y)| x != y) {
            let same = b.ieq(x, y);
            equal = b.and(equal, same);
        }
        equal
    }

    /// How many bytes `x` lies past `y` in the same memory, as a signed integer of 32 bits or more.
    fn difference(&self, b: &mut Builder<'_>, x: Address, y: Address) -> Value {
        let [x, y] = [x.offset, y.offset].map(|offset| {
            if b.types().bits(b.type_of(offset)) < 32 { b.zero_extend(offset, Type::U32) } else { offset }
        });
        b.isub(x, y)
    }

    /// The device address of a `global` pointer: an integer, or a `vec2<u32>` with the low word first.
    fn to_integer(&self, b: &mut Builder<'_>, address: Address) -> Value {
        self.pack(b, address)
    }

    /// The `global` pointer to a device address, which is an integer or a `vec2<u32>`.
    fn integer_to_address(&self, b: &mut Builder<'_>, integer: Value) -> Address {
        let ty = self.value_type(b.types_mut());
        let value = convert_address(b, integer, ty);
        self.unpack(b, value)
    }

    /// The buffer's size in bytes, if an address holds it. The offset is then from the buffer's start.
    fn buffer_size(&self, _address: Address) -> Option<Value> {
        None
    }

    /// Whether loads out of bounds give zeros, and stores and atomics there do nothing.
    fn is_bounded(&self) -> bool {
        false
    }

    /// Whether that many bytes lie within the buffer. A [bounded](Self::is_bounded) format must tell.
    fn in_bounds(&self, b: &mut Builder<'_>, address: Address, bytes: u32) -> Option<Value> {
        self.buffer_size(address).map(|size| fits(b, address.offset, bytes, size))
    }

    /// Whether the address points into this mode, if the format can tell. Generic pointers need this.
    fn is_in_mode(&self, _b: &mut Builder<'_>, _address: Address, _mode: Mode) -> Option<Value> {
        None
    }
}

fn is_buffer(mode: Mode) -> bool {
    matches!(mode, Mode::Ubo | Mode::Ssbo)
}

/// Whether the mode's memory is bound buffers that are smaller than 4 GiB, as Vulkan has it without 64-bit indexing.
pub(crate) fn has_32_bit_offsets(module: &Module, mode: Mode) -> bool {
    is_buffer(mode) && !module.has_64_bit_indexing()
}

/// The address moved forward by an unsigned number of bytes.
pub(crate) fn add_unsigned(
    b: &mut Builder<'_>,
    format: &dyn AddressFormat,
    address: Address,
    bytes: Value,
) -> Address {
    // An index is signed and a stride is not, so the bytes go as the stride.
    let once = b.const_u32(1);
    format.add_scaled(b, address, once, bytes)
}

/// `offset + bytes <= size`, in a form that cannot wrap.
pub(crate) fn fits(b: &mut Builder<'_>, offset: Value, bytes: u32, size: Value) -> Value {
    if let Some(size) = b.as_bits(size) {
        return match size.checked_sub(bytes.into()) {
            Some(last) => b.ule(offset, last),
            None => b.const_bool(false),
        };
    }
    let ty = b.type_of(size);
    let bytes = b.const_bits(ty, bytes.into());
    fits_value(b, offset, bytes, size)
}

/// As [`fits`], for a number of bytes that may be computed.
pub(crate) fn fits_value(b: &mut Builder<'_>, offset: Value, bytes: Value, size: Value) -> Value {
    let (has_room, last) = (b.uge(size, bytes), b.isub(size, bytes));
    let starts_in_time = b.ule(offset, last);
    b.and(has_room, starts_in_time)
}
