//! The formats that come down to a device address.

use tepui_ir::{Addressing, Builder, Mode, Module, Type, Types, Value, Values};

use super::{Address, AddressFormat, Base, is_buffer};

pub(super) const GLOBAL32: Flat = Flat { name: "global32", ty: Type::U32 };
pub(super) const GLOBAL64: Flat = Flat { name: "global64", ty: Type::U64 };
pub(super) const GLOBAL64_OFFSET32: BaseAndOffset =
    BaseAndOffset { name: "global64-offset32", bounded: false };
pub(super) const BOUNDED_GLOBAL64: BaseAndOffset = BaseAndOffset { name: "bounded-global64", bounded: true };

/// A device address, which is an integer or a pair of 32-bit words, as another such type.
pub(crate) fn convert_address(b: &mut Builder<'_>, address: Value, ty: Type) -> Value {
    let from = b.type_of(address);
    match (b.types().is_vector(from), b.types().is_vector(ty)) {
        (false, false) => b.zero_extend(address, ty),
        (true, true) => b.reinterpret(address, ty),
        (true, false) if b.types().bits(ty) <= 32 => {
            let low = b.part(address, 0);
            b.zero_extend(low, ty)
        }
        (true, false) => {
            let whole = b.bitcast(address, Type::U64);
            b.zero_extend(whole, ty)
        }
        (false, true) => {
            let whole = b.zero_extend(address, Type::U64);
            b.bitcast(whole, ty)
        }
    }
}

/// A device address that is a pair of words, moved by a number of bytes.
pub(crate) fn advance_words(b: &mut Builder<'_>, words: Value, bytes: i64) -> Value {
    let address = Global2x32.integer_to_address(b, words);
    let address = Global2x32.add(b, address, bytes);
    Global2x32.pack(b, address)
}

fn to_words(b: &mut Builder<'_>, address: Value) -> [Value; 2] {
    let pair = b.types_mut().vector(Type::U32, 2);
    let pair = convert_address(b, address, pair);
    [0, 1].map(|lane| b.part(pair, lane))
}

fn add_words(b: &mut Builder<'_>, x: [Value; 2], y: [Value; 2]) -> [Value; 2] {
    let (low, carry) = b.add_carry(x[0], y[0]);
    let high = if b.as_bits(y[1]) == Some(0) { x[1] } else { b.iadd(x[1], y[1]) };
    [low, b.iadd(high, carry)]
}

fn zero(format: &dyn AddressFormat, module: &mut Module) -> Value {
    let ty = format.value_type(module.types_mut());
    module.const_zero(ty)
}

/// One integer.
#[derive(Debug)]
pub(super) struct Flat {
    name: &'static str,
    ty: Type,
}

impl AddressFormat for Flat {
    fn name(&self) -> &str {
        self.name
    }

    fn addressing(&self, mode: Mode) -> Option<Addressing> {
        (is_buffer(mode) || mode == Mode::Global).then_some(Addressing::Global)
    }

    fn value_type(&self, _: &mut Types) -> Type {
        self.ty
    }

    fn capacity(&self) -> u64 {
        if self.ty == Type::U64 { u64::MAX } else { u32::MAX.into() }
    }

    fn null(&self, module: &mut Module) -> Value {
        zero(self, module)
    }

    fn start(&self, b: &mut Builder<'_>, base: Base) -> Option<Address> {
        let Base::Device { address, .. } = base else { return None };
        Some(self.integer_to_address(b, address))
    }

    fn pack(&self, _: &mut Builder<'_>, address: Address) -> Value {
        address.offset()
    }

    fn unpack(&self, _: &mut Builder<'_>, value: Value) -> Address {
        Address::new(&[], value)
    }

    fn operands(&self, _: &mut Builder<'_>, address: Address, _: Mode) -> Values {
        address.offset().into()
    }
}

/// Two words. The low one stands as the offset and the high one as the base, but both move.
#[derive(Debug)]
pub(super) struct Global2x32;

impl Global2x32 {
    fn moved(b: &mut Builder<'_>, address: Address, by: [Value; 2]) -> Address {
        let [low, high] = add_words(b, [address.offset(), address.base()[0]], by);
        Address::new(&[high], low)
    }
}

impl AddressFormat for Global2x32 {
    fn name(&self) -> &str {
        "global2x32"
    }

    fn addressing(&self, mode: Mode) -> Option<Addressing> {
        GLOBAL64.addressing(mode)
    }

    fn value_type(&self, types: &mut Types) -> Type {
        types.vector(Type::U32, 2)
    }

    fn capacity(&self) -> u64 {
        u64::MAX
    }

    fn null(&self, module: &mut Module) -> Value {
        zero(self, module)
    }

    fn start(&self, b: &mut Builder<'_>, base: Base) -> Option<Address> {
        let Base::Device { address, .. } = base else { return None };
        Some(self.integer_to_address(b, address))
    }

    fn pack(&self, b: &mut Builder<'_>, address: Address) -> Value {
        b.vector(&[address.offset(), address.base()[0]])
    }

    fn unpack(&self, b: &mut Builder<'_>, value: Value) -> Address {
        let [low, high] = to_words(b, value);
        Address::new(&[high], low)
    }

    fn operands(&self, b: &mut Builder<'_>, address: Address, _: Mode) -> Values {
        self.pack(b, address).into()
    }

    fn add(&self, b: &mut Builder<'_>, address: Address, bytes: i64) -> Address {
        let words = [bytes, bytes >> 32].map(|word| b.const_u32(word as u32));
        Self::moved(b, address, words)
    }

    fn add_scaled(&self, b: &mut Builder<'_>, address: Address, index: Value, stride: Value) -> Address {
        let stride = b.zero_extend(stride, Type::U32);
        if b.as_signed(index) == Some(1) {
            let zero = b.const_u32(0);
            return Self::moved(b, address, [stride, zero]);
        }
        let [low, high] = if b.types().bits(b.type_of(index)) <= 32 {
            let low = b.sign_extend(index, Type::U32);
            [low, b.sshr(low, 31)]
        } else {
            let whole = b.sign_extend(index, Type::U64);
            to_words(b, whole)
        };
        let (low, overflow) = b.umul_extended(low, stride);
        let high = b.imul(high, stride);
        let high = b.iadd(high, overflow);
        Self::moved(b, address, [low, high])
    }

    fn difference(&self, b: &mut Builder<'_>, x: Address, y: Address) -> Value {
        let (low, borrow) = b.sub_borrow(x.offset(), y.offset());
        let high = b.isub(x.base()[0], y.base()[0]);
        let high = b.isub(high, borrow);
        let words = b.vector(&[low, high]);
        b.bitcast(words, Type::U64)
    }
}

/// (base low, base high, size, offset). Only a buffer has a size, so it is not for `global` memory.
#[derive(Debug)]
pub(super) struct BaseAndOffset {
    name: &'static str,
    bounded: bool,
}

impl AddressFormat for BaseAndOffset {
    fn name(&self) -> &str {
        self.name
    }

    fn addressing(&self, mode: Mode) -> Option<Addressing> {
        is_buffer(mode).then_some(Addressing::Global)
    }

    fn value_type(&self, types: &mut Types) -> Type {
        types.vector(Type::U32, 4)
    }

    fn null(&self, module: &mut Module) -> Value {
        zero(self, module)
    }

    fn start(&self, b: &mut Builder<'_>, base: Base) -> Option<Address> {
        let Base::Device { address, size } = base else { return None };
        let [low, high] = to_words(b, address);
        Some(Address::new(&[low, high, size], b.const_u32(0)))
    }

    fn pack(&self, b: &mut Builder<'_>, address: Address) -> Value {
        let base = address.base();
        b.vector(&[base[0], base[1], base[2], address.offset()])
    }

    fn unpack(&self, b: &mut Builder<'_>, value: Value) -> Address {
        Address::new(&[0, 1, 2].map(|lane| b.part(value, lane)), b.part(value, 3))
    }

    fn operands(&self, b: &mut Builder<'_>, address: Address, _: Mode) -> Values {
        let (base, zero) = ([address.base()[0], address.base()[1]], b.const_u32(0));
        let words =
            if address.offset() == zero { base } else { add_words(b, base, [address.offset(), zero]) };
        b.vector(&words).into()
    }

    fn equal(&self, b: &mut Builder<'_>, x: Address, y: Address) -> Value {
        // Two descriptors can cover the same bytes from different bases.
        let [x, y] = [x, y].map(|address| self.operands(b, address, Mode::Ssbo)[0]);
        let lanes = b.ieq(x, y);
        b.all(lanes)
    }

    fn buffer_size(&self, address: Address) -> Option<Value> {
        Some(address.base()[2])
    }

    fn is_bounded(&self) -> bool {
        self.bounded
    }
}

/// 64 bits whose top two name the mode. Global addresses are canonical, so theirs are equal.
#[derive(Debug)]
pub(super) struct Generic62;

impl Generic62 {
    const TAG_SHIFT: u32 = 62;

    fn tag(mode: Mode) -> Option<u64> {
        match mode {
            Mode::Shared => Some(1),
            Mode::Function => Some(2),
            _ => None,
        }
    }
}

impl AddressFormat for Generic62 {
    fn name(&self) -> &str {
        "generic62"
    }

    fn addressing(&self, mode: Mode) -> Option<Addressing> {
        if mode == Mode::Global {
            Some(Addressing::Global)
        } else {
            Self::tag(mode).map(|_| Addressing::Offset)
        }
    }

    fn value_type(&self, _: &mut Types) -> Type {
        Type::U64
    }

    fn null(&self, module: &mut Module) -> Value {
        zero(self, module)
    }

    fn start(&self, b: &mut Builder<'_>, base: Base) -> Option<Address> {
        let Base::Block(mode) = base else { return None };
        Some(Address::new(&[], b.const_bits(Type::U64, Self::tag(mode)? << Self::TAG_SHIFT)))
    }

    fn pack(&self, _: &mut Builder<'_>, address: Address) -> Value {
        address.offset()
    }

    fn unpack(&self, _: &mut Builder<'_>, value: Value) -> Address {
        Address::new(&[], value)
    }

    fn operands(&self, b: &mut Builder<'_>, address: Address, mode: Mode) -> Values {
        b.zero_extend(address.offset(), if mode == Mode::Global { Type::U64 } else { Type::U32 }).into()
    }

    fn is_in_mode(&self, b: &mut Builder<'_>, address: Address, mode: Mode) -> Option<Value> {
        let tag = b.ushr(address.offset(), Self::TAG_SHIFT);
        Some(match Self::tag(mode) {
            Some(wanted) => b.ieq(tag, wanted),
            None => {
                let past_tags = b.isub(tag, 1);
                b.uge(past_tags, 2)
            }
        })
    }
}
