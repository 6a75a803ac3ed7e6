//! Finds the base and the 32-bit offset that a 64-bit device address was added up from.
//!
//! ```text
//! %wide: u64 = uconvert %offset           %sum, %carry = add_carry %low, %offset
//! %address = iadd %base, %wide            %upper = iadd %high, %carry
//!                                         %address = construct %sum, %upper
//! ```
//!
//! Lowering computes an offset into a buffer in 32 bits, and adds the buffer's address last, in one of these two forms.
//! Passes work on the offset and then build the sum again. A back end can give the parts to an instruction that takes
//! a uniform base and a varying offset.

use crate::analysis::split_constant;
use crate::{AluOp, Builder, Module, Op, Type, Value};

/// How many additions to a pair of words are looked through.
const MOST_ADDITIONS: usize = 8;

/// The 64 bits that a [`DeviceAddress`] starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceBase {
    /// One value: a `u64`, or a `vec2<u32>` with the low word first.
    Whole(Value),
    /// The low and the high word, each a `u32`.
    Words([Value; 2]),
}

/// A device address as `base + zero_extend(offset) + constant`, added in 64 bits.
///
/// The offset wraps at 32 bits and the address does not. So a constant that is added to the offset may be moved to
/// `constant` only if that addition cannot wrap.
///
/// ```
/// # use tepui_ir::{DeviceAddress, DeviceBase, Module};
/// let module = Module::parse(
///     "tepui 1
///      fn @f(%base: u64, %offset: u32) -> u64 {
///        %wide: u64 = uconvert %offset
///        %address = iadd %base, %wide
///        return %address
///      }",
/// )?;
/// let [widen, add] = [0, 1].map(|index| module.all_insts().nth(index).unwrap());
/// let address = DeviceAddress::of(&module, module.result(add)).unwrap();
/// assert_eq!(address.base, DeviceBase::Whole(module.operand(add, 0)));
/// assert_eq!(address.offset, Some(module.operand(widen, 0)));
/// # Ok::<(), tepui_ir::ParseError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceAddress {
    /// Where the offset counts from.
    pub base: DeviceBase,
    /// A computed, unsigned number of bytes, in a 32-bit integer.
    pub offset: Option<Value>,
    /// A known number of bytes.
    pub constant: i64,
}

impl DeviceAddress {
    /// The parts of any `vec2<u32>`, or of a `u64` that has a 32-bit offset added to it.
    ///
    /// For other integers it gives `None`, and [`split_constant`] finds all the parts that there are.
    pub fn of(module: &Module, address: Value) -> Option<Self> {
        let (types, ty) = (module.types(), module.type_of(address));
        if ty == Type::U64 {
            return Self::of_integer(module, address);
        }
        (types.scalar(ty) == Type::U32 && types.lanes(ty) == 2).then(|| Self::of_pair(module, address))
    }

    fn of_integer(module: &Module, address: Value) -> Option<Self> {
        let (sum, constant) = split_constant(module, address);
        let [a, b] = module.match_alu(sum?, AluOp::IAdd)?;
        [(a, b), (b, a)].into_iter().find_map(|(base, wide)| {
            let [offset] = module.match_alu(wide, AluOp::UConvert)?;
            let fits =
                module.type_of(base) == Type::U64 && matches!(module.type_of(offset), Type::U32 | Type::I32);
            fits.then_some(Self { base: DeviceBase::Whole(base), offset: Some(offset), constant })
        })
    }

    fn of_pair(module: &Module, address: Value) -> Self {
        let mut words = match module.produced_by(address) {
            Some((Op::Construct, lanes)) if lanes.len() == 2 && are_words(module, &lanes) => {
                [lanes[0], lanes[1]]
            }
            _ => return Self { base: DeviceBase::Whole(address), offset: None, constant: 0 },
        };
        let mut constant = 0;
        for _ in 0..MOST_ADDITIONS {
            let Some((before, added)) = match_add_to_words(module, words) else { break };
            let Some(bytes) = module.as_bits(added) else {
                return Self { base: DeviceBase::Words(before), offset: Some(added), constant };
            };
            (words, constant) = (before, constant + bytes as i64);
        }
        Self { base: DeviceBase::Words(words), offset: None, constant }
    }

    /// Builds the sum. It is a `u64` if the base is one, and otherwise a `vec2<u32>`.
    pub fn build(self, b: &mut Builder<'_>) -> Value {
        let mut words = match self.base {
            DeviceBase::Whole(whole) if self.offset.is_none() && self.constant == 0 => return whole,
            DeviceBase::Whole(mut sum) if b.type_of(sum) == Type::U64 => {
                if let Some(offset) = self.offset {
                    let wide = b.zero_extend(offset, Type::U64);
                    sum = b.iadd(sum, wide);
                }
                return if self.constant == 0 { sum } else { b.iadd(sum, self.constant) };
            }
            DeviceBase::Whole(pair) => [0, 1].map(|lane| b.part(pair, lane)),
            DeviceBase::Words(words) => words,
        };
        if let Some(offset) = self.offset {
            words = add_to_words(b, words, offset);
        }
        let [low, high] = [self.constant, self.constant >> 32].map(|word| word as u32);
        if high != 0 {
            words[1] = b.iadd(words[1], high);
        }
        if low != 0 {
            let low = b.const_u32(low);
            words = add_to_words(b, words, low);
        }
        b.vector(&words)
    }
}

fn are_words(module: &Module, values: &[Value]) -> bool {
    values.iter().all(|&value| module.type_of(value) == Type::U32)
}

fn add_to_words(b: &mut Builder<'_>, [low, high]: [Value; 2], added: Value) -> [Value; 2] {
    let added = b.reinterpret(added, Type::U32);
    let (low, carry) = b.add_carry(low, added);
    [low, b.iadd(high, carry)]
}

/// The arguments of [`add_to_words`], if these words are what it gives.
fn match_add_to_words(module: &Module, [sum, upper]: [Value; 2]) -> Option<([Value; 2], Value)> {
    let [low, added] = module.match_alu(sum, AluOp::AddCarry)?;
    let results = module.results(module.producer(sum)?);
    let high = match module.match_alu(upper, AluOp::IAdd)? {
        [high, carry] | [carry, high] if carry == results[1] => high,
        _ => return None,
    };
    (sum == results[0] && are_words(module, &[low, high, added])).then_some(([low, high], added))
}
