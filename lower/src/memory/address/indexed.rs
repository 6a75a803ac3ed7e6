//! The formats that are a buffer's name and an offset into it.

use tepui_ir::{Addressing, Builder, Mode, Type, Types, Value, Values};

use super::{Address, AddressFormat, Base, is_buffer};

pub(crate) const INDEX_OFFSET32: Indexed =
    Indexed { name: "index-offset32", offset: Type::U32, packed: false };
pub(super) const INDEX_OFFSET32_PACK64: Indexed =
    Indexed { name: "index-offset32-pack64", packed: true, ..INDEX_OFFSET32 };
pub(super) const INDEX_OFFSET64: Indexed =
    Indexed { name: "index-offset64", offset: Type::U64, packed: false };

/// (index, offset) as a vector, or `packed` into one integer with the index in its high half.
#[derive(Debug)]
pub(crate) struct Indexed {
    name: &'static str,
    offset: Type,
    packed: bool,
}

impl AddressFormat for Indexed {
    fn name(&self) -> &str {
        self.name
    }

    fn addressing(&self, mode: Mode) -> Option<Addressing> {
        is_buffer(mode).then_some(Addressing::Indexed)
    }

    fn value_type(&self, types: &mut Types) -> Type {
        if self.packed { Type::U64 } else { types.vector(self.offset, 2) }
    }

    fn capacity(&self) -> u64 {
        if self.offset == Type::U64 { u64::MAX } else { u32::MAX.into() }
    }

    fn start(&self, b: &mut Builder<'_>, base: Base) -> Option<Address> {
        let Base::Index(index) = base else { return None };
        (b.type_of(index) == Type::U32).then(|| Address::new(&[index], b.const_bits(self.offset, 0)))
    }

    fn pack(&self, b: &mut Builder<'_>, address: Address) -> Value {
        let index = b.zero_extend(address.base()[0], self.offset);
        if !self.packed {
            return b.vector(&[index, address.offset()]);
        }
        let halves = b.vector(&[address.offset(), index]);
        b.bitcast(halves, Type::U64)
    }

    fn unpack(&self, b: &mut Builder<'_>, value: Value) -> Address {
        let pair = b.types_mut().vector(self.offset, 2);
        let pair = b.reinterpret(value, pair);
        let [index, offset] = if self.packed { [1, 0] } else { [0, 1] }.map(|lane| b.part(pair, lane));
        Address::new(&[b.zero_extend(index, Type::U32)], offset)
    }

    fn operands(&self, _: &mut Builder<'_>, address: Address, _: Mode) -> Values {
        [address.base()[0], address.offset()].into()
    }
}

/// A name of two words, and an offset. A name of one word gets a second that is 0.
#[derive(Debug)]
pub(super) struct Vec2IndexOffset32;

impl AddressFormat for Vec2IndexOffset32 {
    fn name(&self) -> &str {
        "vec2-index-offset32"
    }

    fn addressing(&self, mode: Mode) -> Option<Addressing> {
        is_buffer(mode).then_some(Addressing::Indexed)
    }

    fn value_type(&self, types: &mut Types) -> Type {
        types.vector(Type::U32, 3)
    }

    fn start(&self, b: &mut Builder<'_>, base: Base) -> Option<Address> {
        let Base::Index(index) = base else { return None };
        let (zero, pair) = (b.const_u32(0), b.types_mut().vector(Type::U32, 2));
        match b.type_of(index) {
            Type::U32 => Some(Address::new(&[index, zero], zero)),
            ty if ty == pair => Some(Address::new(&[b.part(index, 0), b.part(index, 1)], zero)),
            _ => None,
        }
    }

    fn pack(&self, b: &mut Builder<'_>, address: Address) -> Value {
        b.vector(&[address.base()[0], address.base()[1], address.offset()])
    }

    fn unpack(&self, b: &mut Builder<'_>, value: Value) -> Address {
        Address::new(&[b.part(value, 0), b.part(value, 1)], b.part(value, 2))
    }

    fn operands(&self, b: &mut Builder<'_>, address: Address, _: Mode) -> Values {
        [b.vector(address.base()), address.offset()].into()
    }
}
