//! Sizes, and bounds checks, for any format that comes down to a device address.

use std::sync::Arc;

use tepui_ir::{Addressing, Builder, Mode, Modes, Module, Op, Type, Types, Value, Values};

use super::global::BOUNDED_GLOBAL64 as HELD;
use super::{Address, AddressFormat, Base, add_unsigned};

/// Holds pointers as `bounded-global64` does, and gives accesses the addresses of another format.
#[derive(Debug)]
pub(super) struct WithSize {
    name: String,
    flat: Arc<dyn AddressFormat>,
    is_bounded: bool,
}

impl WithSize {
    pub(super) fn new(flat: Arc<dyn AddressFormat>, is_bounded: bool) -> Self {
        Self {
            name: format!("{}-{}", if is_bounded { "robust" } else { "sized" }, flat.name()),
            flat,
            is_bounded,
        }
    }
}

impl AddressFormat for WithSize {
    fn name(&self) -> &str {
        &self.name
    }

    fn addressing(&self, mode: Mode) -> Option<Addressing> {
        HELD.addressing(mode)
    }

    fn value_type(&self, types: &mut Types) -> Type {
        HELD.value_type(types)
    }

    fn null(&self, module: &mut Module) -> Value {
        HELD.null(module)
    }

    fn start(&self, b: &mut Builder<'_>, base: Base) -> Option<Address> {
        HELD.start(b, base)
    }

    fn pack(&self, b: &mut Builder<'_>, address: Address) -> Value {
        HELD.pack(b, address)
    }

    fn unpack(&self, b: &mut Builder<'_>, value: Value) -> Address {
        HELD.unpack(b, value)
    }

    fn operands(&self, b: &mut Builder<'_>, address: Address, mode: Mode) -> Values {
        let (words, size) = (b.vector(&address.base()[..2]), address.base()[2]);
        let Some(start) = self.flat.start(b, Base::Device { address: words, size }) else {
            return HELD.operands(b, address, mode);
        };
        let moved = add_unsigned(b, &*self.flat, start, address.offset());
        self.flat.operands(b, moved, mode)
    }

    fn equal(&self, b: &mut Builder<'_>, x: Address, y: Address) -> Value {
        HELD.equal(b, x, y)
    }

    fn buffer_size(&self, address: Address) -> Option<Value> {
        HELD.buffer_size(address)
    }

    fn is_bounded(&self) -> bool {
        self.is_bounded
    }
}

/// The modes in which an array's length is asked through a pointer that does not show its descriptor.
pub(super) fn measured_through_pointers(module: &Module) -> Modes {
    let lengths = module.all_insts().filter(|&inst| module.op(inst) == Op::ArrayLength);
    let arrays = lengths.map(|length| module.operand(length, 0));
    arrays.filter(|&array| !shows_descriptor(module, array)).map(|array| module.modes_of(array)).collect()
}

fn shows_descriptor(module: &Module, mut pointer: Value) -> bool {
    loop {
        match module.produced_by(pointer) {
            Some((Op::DerefVar(_) | Op::Intrinsic(_), _)) => return true,
            Some((Op::DerefStruct(_) | Op::DerefCast(_), parent)) => pointer = parent[0],
            Some((Op::DerefArray, parent)) => {
                return matches!(module.produced_by(parent[0]), Some((Op::DerefVar(_), _)));
            }
            _ => return false,
        }
    }
}
