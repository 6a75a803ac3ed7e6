//! A driver's own address format: the buffer's slot and the offset into it, packed into one word.
//!
//!     cargo run --example own_format -- shaders/particles.spv

use std::error::Error;
use std::sync::Arc;
use std::{env, fs};

use tepui::ir::{Addressing, Builder, Mode, Type, Types, Value, Values};
use tepui::lower::{Address, AddressFormat, AddressFormats, Base};
use tepui::{Options, Pipeline};

const OFFSET_BITS: u32 = 24;
const OFFSET_MASK: u32 = (1 << OFFSET_BITS) - 1;

/// For hardware with up to 255 buffers of up to 16 MiB.
#[derive(Debug)]
pub(crate) struct Slot8Offset24;

/// Adding, comparing, subtracting and null are provided, since the offset is a plain count of bytes.
impl AddressFormat for Slot8Offset24 {
    fn name(&self) -> &str {
        "slot8-offset24"
    }

    fn addressing(&self, mode: Mode) -> Option<Addressing> {
        matches!(mode, Mode::Ubo | Mode::Ssbo).then_some(Addressing::Indexed)
    }

    fn value_type(&self, _: &mut Types) -> Type {
        Type::U32
    }

    fn capacity(&self) -> u64 {
        OFFSET_MASK.into()
    }

    fn start(&self, b: &mut Builder<'_>, base: Base) -> Option<Address> {
        let Base::Index(slot) = base else { return None };
        Some(Address::new(&[slot], b.const_u32(0)))
    }

    fn pack(&self, b: &mut Builder<'_>, address: Address) -> Value {
        let (slot, offset) = (b.shl(address.base()[0], OFFSET_BITS), b.iand(address.offset(), OFFSET_MASK));
        b.ior(slot, offset)
    }

    fn unpack(&self, b: &mut Builder<'_>, word: Value) -> Address {
        Address::new(&[b.ushr(word, OFFSET_BITS)], b.iand(word, OFFSET_MASK))
    }

    fn operands(&self, _: &mut Builder<'_>, address: Address, _: Mode) -> Values {
        [address.base()[0], address.offset()].into()
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args().nth(1).ok_or("usage: own_format SHADER")?;
    let mut module = tepui::read(&fs::read(path)?)?;

    let format = Arc::new(Slot8Offset24);
    let mut options = Options::default();
    options.optimize = true;
    options.lower_io =
        Some(AddressFormats::default().with(Mode::Ubo, format.clone())?.with(Mode::Ssbo, format)?);
    Pipeline::standard(options).run(&mut module)?;
    print!("{module}");
    Ok(())
}
