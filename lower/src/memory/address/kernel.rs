//! How an OpenCL kernel's pointers are held, whatever formats its accesses have.
//!
//! A kernel can store a pointer, turn it into an integer and make it generic, so the language fixes what one is: an
//! integer of the module's width, with 0 as null. It is laid out as in `generic62`, in 32 bits too. The top two bits are
//! equal in a device address, and otherwise name the block that the rest is an offset into. No cast changes a bit.
//!
//! A chain of derefs from a variable keeps that tag apart, as its base, and computes a 32-bit offset. The format that
//! was chosen for a mode gives each access its operands.

use std::sync::Arc;

use tepui_ir::{Addressing, Builder, Mode, Modes, Module, Type, Types, Value, Values};

use super::{Address, AddressFormat, AddressFormats, Base};

/// The memory that a kernel's pointers lead to. These modes are lowered together.
pub(crate) const KERNEL_MODES: Modes = Modes::GENERIC.union(Modes::CONSTANT);

#[derive(Debug)]
pub(super) struct KernelPointers {
    /// Has a format for each of [`KERNEL_MODES`].
    chosen: AddressFormats,
    ty: Type,
    tag_shift: u32,
}

impl KernelPointers {
    pub(super) fn new(module: &Module, chosen: AddressFormats) -> Arc<Self> {
        let types = module.types();
        Arc::new(Self { chosen, ty: types.size_type(), tag_shift: types.pointer_bits() - 2 })
    }

    /// No pointer can lead to both shared and constant memory, so those have the same tag.
    fn tag(mode: Mode) -> Option<u64> {
        match mode {
            Mode::Shared | Mode::Constant => Some(1),
            Mode::Function => Some(2),
            _ => None,
        }
    }
}

impl AddressFormat for KernelPointers {
    fn name(&self) -> &str {
        "kernel"
    }

    fn addressing(&self, mode: Mode) -> Option<Addressing> {
        self.chosen.get(mode)?.addressing(mode)
    }

    fn value_type(&self, _: &mut Types) -> Type {
        self.ty
    }

    fn null(&self, module: &mut Module) -> Value {
        module.const_zero(self.ty)
    }

    fn start(&self, b: &mut Builder<'_>, base: Base) -> Option<Address> {
        let Base::Block(mode) = base else { return None };
        Some(Address::new(&[b.const_bits(self.ty, Self::tag(mode)? << self.tag_shift)], b.const_u32(0)))
    }

    fn pack(&self, b: &mut Builder<'_>, address: Address) -> Value {
        let &[start] = address.base() else { return address.offset() };
        // The offset is signed, so that a pointer just before the block still compares as less than one into it.
        let offset = b.sign_extend(address.offset(), self.ty);
        match b.as_bits(start).zip(b.as_signed(offset)) {
            Some((start, offset)) => b.const_bits(self.ty, start.wrapping_add_signed(offset)),
            None => b.iadd(offset, start),
        }
    }

    fn unpack(&self, _: &mut Builder<'_>, value: Value) -> Address {
        Address::new(&[], value)
    }

    fn operands(&self, b: &mut Builder<'_>, address: Address, mode: Mode) -> Values {
        let format = self.chosen.get(mode).expect("a kernel's modes all have formats");
        let number = match Self::tag(mode) {
            None => self.pack(b, address),
            Some(_) if self.ty == Type::U32 && address.base().is_empty() => {
                b.iand(address.offset(), (1u32 << self.tag_shift) - 1)
            }
            Some(_) => b.zero_extend(address.offset(), Type::U32),
        };
        let address = format.integer_to_address(b, number);
        format.operands(b, address, mode)
    }

    fn equal(&self, b: &mut Builder<'_>, x: Address, y: Address) -> Value {
        let [x, y] = [x, y].map(|address| self.pack(b, address));
        b.ieq(x, y)
    }

    fn difference(&self, b: &mut Builder<'_>, x: Address, y: Address) -> Value {
        let [x, y] = [x, y].map(|address| self.pack(b, address));
        b.isub(x, y)
    }

    fn is_in_mode(&self, b: &mut Builder<'_>, address: Address, mode: Mode) -> Option<Value> {
        let whole = self.pack(b, address);
        let high = b.ushr(whole, self.tag_shift);
        let tag = b.zero_extend(high, Type::U32);
        Some(match Self::tag(mode) {
            Some(wanted) => b.ieq(tag, wanted),
            None => {
                let past_tags = b.isub(tag, 1);
                b.uge(past_tags, 2)
            }
        })
    }
}
