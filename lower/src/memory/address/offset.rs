//! The formats that are an offset into a mode's one block.

use tepui_ir::{Addressing, Builder, Mode, Type, Types, Value, Values};

use super::{Address, AddressFormat, Base};

pub(super) const OFFSET16: Offset = Offset { name: "offset16", offset: Type::U16, held_as: Type::U16 };
pub(crate) const OFFSET32: Offset = Offset { name: "offset32", offset: Type::U32, held_as: Type::U32 };
pub(super) const OFFSET32_AS_64: Offset = Offset { name: "offset32-as-64", held_as: Type::U64, ..OFFSET32 };

#[derive(Debug)]
pub(crate) struct Offset {
    name: &'static str,
    offset: Type,
    held_as: Type,
}

impl AddressFormat for Offset {
    fn name(&self) -> &str {
        self.name
    }

    fn addressing(&self, mode: Mode) -> Option<Addressing> {
        matches!(mode, Mode::Shared | Mode::PushConstant | Mode::Function | Mode::Private | Mode::Constant)
            .then_some(Addressing::Offset)
    }

    fn value_type(&self, _: &mut Types) -> Type {
        self.held_as
    }

    fn capacity(&self) -> u64 {
        if self.offset == Type::U16 { u16::MAX.into() } else { u32::MAX.into() }
    }

    fn start(&self, b: &mut Builder<'_>, base: Base) -> Option<Address> {
        matches!(base, Base::Block(_)).then(|| Address::new(&[], b.const_bits(self.offset, 0)))
    }

    fn pack(&self, b: &mut Builder<'_>, address: Address) -> Value {
        b.zero_extend(address.offset(), self.held_as)
    }

    fn unpack(&self, b: &mut Builder<'_>, value: Value) -> Address {
        Address::new(&[], b.zero_extend(value, self.offset))
    }

    fn operands(&self, _: &mut Builder<'_>, address: Address, _: Mode) -> Values {
        address.offset().into()
    }
}
