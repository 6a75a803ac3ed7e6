//! The ops that work on each lane alone. Each has a kernel, written once for every width.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::f64::consts::PI;

use super::float::{Float, FloatModes};
use super::integer::{Int, Word};
use super::{MAX_OPERANDS, Shapes};
use crate::AluOp::{self, *};

/// One lane of each operand.
pub(super) struct Lane<'a, W> {
    pub(super) operands: [W; MAX_OPERANDS],
    pub(super) shapes: &'a Shapes,
}

impl<W: Word> Lane<'_, W> {
    fn int(&self, index: usize) -> Int<W> {
        Int { word: self.operands[index], bits: self.shapes.operands[index].bits.into() }
    }

    fn float(&self, index: usize) -> Float {
        Float::decode(self.operands[index].low(), self.shapes.operands[index].bits.into(), self.shapes.modes)
    }

    /// The bits of the first operand, a float. They are as given, even for a NaN, unless it is flushed.
    fn float_bits(&self) -> Int<W> {
        let bits = self.int(0);
        if self.shapes.modes.flushes && self.float(0).value == 0.0 {
            return bits.like(self.float(0).encode().into());
        }
        bits
    }

    fn integer_as_float(&self, magnitude: Int<W>, is_negative: bool) -> Float {
        Float::from_integer(magnitude.word, is_negative, self.result_bits(0), self.shapes.modes)
    }

    fn result_bits(&self, index: usize) -> u32 {
        self.shapes.results[index].bits.into()
    }
}

/// Gives a lane of one result, or `None` if that is undefined.
pub(super) type Kernel<W> = fn(&Lane<'_, W>) -> Option<W>;

/// What the body of a kernel may give.
trait Outcome<W> {
    fn word(self) -> Option<W>;
}

impl<W> Outcome<W> for Int<W> {
    fn word(self) -> Option<W> {
        Some(self.word)
    }
}

impl<W: Word> Outcome<W> for Float {
    fn word(self) -> Option<W> {
        Some(self.encode().into())
    }
}

impl<W: Word> Outcome<W> for bool {
    fn word(self) -> Option<W> {
        Some(u64::from(self).into())
    }
}

impl<W, T: Outcome<W>> Outcome<W> for Option<T> {
    fn word(self) -> Option<W> {
        self?.word()
    }
}

/// A kernel that reads every operand as an integer.
macro_rules! ints {
    (|$($operand:ident),*| $body:expr) => {
        |lane| {
            let [$($operand),*] = std::array::from_fn(|index| lane.int(index));
            Outcome::word($body)
        }
    };
}

/// A kernel that reads every operand as a float.
macro_rules! floats {
    (|$($operand:ident),*| $body:expr) => {
        |lane| {
            let [$($operand),*] = std::array::from_fn(|index| lane.float(index));
            Outcome::word($body)
        }
    };
}

/// The kernels for the op's first and last results. `None` if it mixes lanes.
pub(super) fn kernels<W: Word>(op: AluOp) -> Option<[Kernel<W>; 2]> {
    let first = integer(op).or_else(|| float(op)).or_else(|| conversion(op))?;
    Some([first, second_result(op).unwrap_or(first)])
}

/// Booleans count as integers of one bit.
fn integer<W: Word>(op: AluOp) -> Option<Kernel<W>> {
    Some(match op {
        IAdd | AddCarry | UAddOverflow | SAddOverflow => ints!(|a, b| a + b),
        ISub | SubBorrow | USubOverflow | SSubOverflow => ints!(|a, b| a - b),
        IMul | UMulExtended | SMulExtended | UMulOverflow | SMulOverflow => ints!(|a, b| a * b),
        INeg => ints!(|a| -a),
        UDiv => ints!(|a, b| a.unsigned_divide(b)?.0),
        UMod => ints!(|a, b| a.unsigned_divide(b)?.1),
        SDiv => ints!(|a, b| a.signed_divide(b)?.0),
        SRem => ints!(|a, b| a.signed_divide(b)?.1),
        SMod => ints!(|a, b| a.signed_modulo(b)),
        SAbs => ints!(|a| a.magnitude()),
        SSign => ints!(|a| a.sign()),
        UMin => ints!(|a, b| a.min(b)),
        UMax => ints!(|a, b| a.max(b)),
        SMin => ints!(|a, b| a.signed_min(b)),
        SMax => ints!(|a, b| a.signed_max(b)),
        UClamp => ints!(|a, low, high| a.max(low).min(high)),
        SClamp => ints!(|a, low, high| a.signed_max(low).signed_min(high)),

        UAddSat => ints!(|a, b| a + b.min(!a)),
        USubSat => ints!(|a, b| a - b.min(a)),
        UMulSat => ints!(|a, b| if a.unsigned_high(b).is_zero() { a * b } else { a.number(-1) }),
        SAddSat => ints!(|a, b| if a.sum_overflows(b) { a.signed_limit() } else { a + b }),
        SSubSat => ints!(|a, b| if a.difference_overflows(b) { a.signed_limit() } else { a - b }),
        SMulSat => ints!(|a, b| if a.product_overflows(b) { (a ^ b).signed_limit() } else { a * b }),
        UShlSat => ints!(|a, count| a.shifted_within(count, a.leading_zeros() + 1).unwrap_or(a.number(-1))),
        SShlSat => ints!(|a, count| {
            let sign_bits = if a.is_negative() { !a } else { a }.leading_zeros();
            a.shifted_within(count, sign_bits).unwrap_or(a.signed_limit())
        }),

        IAnd | And => ints!(|a, b| a & b),
        IOr | Or => ints!(|a, b| a | b),
        IXor | Xor => ints!(|a, b| a ^ b),
        INot | Not => ints!(|a| !a),
        Shl => ints!(|a, count| a.like(a.word << count.below(a.bits)?)),
        UShr => ints!(|a, count| a.like(a.word >> count.below(a.bits)?)),
        SShr => ints!(|a, count| {
            let count = count.below(a.bits)?;
            Int::new(a.word >> count, a.bits - count).sign_extend(a.bits)
        }),
        BitFieldInsert => ints!(|base, field, offset, count| {
            let (offset, count) = base.field(offset, count)?;
            let mask = W::ones(count) << offset;
            base.like(base.word & !mask | field.word << offset & mask)
        }),
        UBitField => ints!(|base, offset, count| {
            let (offset, count) = base.field(offset, count)?;
            base.like(base.word >> offset & W::ones(count))
        }),
        SBitField => ints!(|base, offset, count| match base.field(offset, count)? {
            (_, 0) => base.number(0),
            (offset, count) => Int::new(base.word >> offset, count).sign_extend(base.bits),
        }),
        BitReverse => ints!(|a| a.like(a.word.reverse_bits() >> (W::BITS - a.bits))),
        FindLsb => ints!(|a| a.number(if a.is_zero() { -1 } else { a.word.trailing_zeros().into() })),
        UFindMsb => ints!(|a| a.highest_bit()),
        SFindMsb => ints!(|a| if a.is_negative() { !a } else { a }.highest_bit()),
        Clz => ints!(|a| a.number(a.leading_zeros().into())),
        Ctz => ints!(|a| a.number(a.word.trailing_zeros().min(a.bits).into())),
        ByteSwap => ints!(|a| a.like(a.word.swap_bytes() >> (W::BITS - a.bits))),

        IEq | Xnor => ints!(|a, b| a.word == b.word),
        INe => ints!(|a, b| a.word != b.word),
        ULt => ints!(|a, b| a.word < b.word),
        ULe => ints!(|a, b| a.word <= b.word),
        UGt => ints!(|a, b| a.word > b.word),
        UGe => ints!(|a, b| a.word >= b.word),
        SLt => ints!(|a, b| a.signed() < b.signed()),
        SLe => ints!(|a, b| a.signed() <= b.signed()),
        SGt => ints!(|a, b| a.signed() > b.signed()),
        SGe => ints!(|a, b| a.signed() >= b.signed()),
        Select => ints!(|condition, a, b| if condition.is_zero() { b } else { a }),
        _ => return None,
    })
}

fn float<W: Word>(op: AluOp) -> Option<Kernel<W>> {
    Some(match op {
        FAdd => floats!(|a, b| a + b),
        FSub => floats!(|a, b| a - b),
        FMul | Scale => floats!(|a, b| a * b),
        FDiv => floats!(|a, b| a / b),
        FRem => floats!(|a, b| a.like(a.value % b.value)),
        FMod => floats!(|a, b| a.modulo(b)),
        Fma => floats!(|a, b, c| a.fused(b, c)),
        // These two touch only the sign, even of a NaN.
        FNeg => |lane| lane.int(0).like(lane.float_bits().signed()).word(),
        FAbs => |lane| Some(lane.float_bits().word & W::ones(lane.int(0).bits - 1)),
        FSign => floats!(|a| a.map(|a| if a == 0.0 { 0.0 } else { a.signum() })),
        FMin | NMin => floats!(|a, b| a.min(b)),
        FMax | NMax => floats!(|a, b| a.max(b)),
        FClamp | NClamp => floats!(|a, low, high| a.max(low).min(high)),
        Mix => floats!(|a, b, weight| a * (a.like(1.0) - weight) + b * weight),
        Step => floats!(|edge, a| a.like(if a.value < edge.value { 0.0 } else { 1.0 })),
        SmoothStep => floats!(|low, high, a| {
            let t = ((a - low) / (high - low)).clamp(0.0, 1.0);
            t * t * (t.like(3.0) - t.like(2.0) * t)
        }),
        Round | RoundEven => floats!(|a| a.map(f64::round_ties_even)),
        Trunc => floats!(|a| a.map(f64::trunc)),
        Floor => floats!(|a| a.map(f64::floor)),
        Ceil => floats!(|a| a.map(f64::ceil)),
        Fract => floats!(|a| a - a.map(f64::floor)),
        Modf => floats!(|a| a.map(|a| if a.is_infinite() { 0.0 } else { a.fract() }.copysign(a))),
        Frexp => floats!(|a| a.split_exponent()?.0),
        Ldexp => |lane| lane.float(0).scale(lane.int(1).clamped(4096)).word(),
        QuantizeToF16 => floats!(|a| {
            const LEAST_NORMAL: f64 = 1.0 / 16384.0;
            let half = Float::new(a.value, 16, FloatModes::default()).value;
            a.like(if half.abs() < LEAST_NORMAL { 0f64.copysign(half) } else { half })
        }),

        Sqrt => floats!(|a| a.map(f64::sqrt)),
        InverseSqrt => floats!(|a| a.like(1.0) / a.map(f64::sqrt)),
        // Devices disagree on these powers, which have no logarithm to go by.
        Pow => floats!(|a, b| {
            let is_undefined = a.value < 0.0 || (a.value == 0.0 && b.value <= 0.0);
            (!is_undefined).then(|| a.like(a.value.powf(b.value)))
        }),
        Exp => floats!(|a| a.map(f64::exp)),
        Exp2 => floats!(|a| a.map(f64::exp2)),
        Log => floats!(|a| a.map(f64::ln)),
        Log2 => floats!(|a| a.map(f64::log2)),
        Radians => floats!(|a| a * a.like(PI / 180.0)),
        Degrees => floats!(|a| a * a.like(180.0 / PI)),
        Sin => floats!(|a| a.map(f64::sin)),
        Cos => floats!(|a| a.map(f64::cos)),
        Tan => floats!(|a| a.map(f64::tan)),
        Asin => floats!(|a| a.map(f64::asin)),
        Acos => floats!(|a| a.map(f64::acos)),
        Atan => floats!(|a| a.map(f64::atan)),
        Atan2 => floats!(|y, x| (y.value != 0.0 || x.value != 0.0).then(|| y.like(y.value.atan2(x.value)))),
        Sinh => floats!(|a| a.map(f64::sinh)),
        Cosh => floats!(|a| a.map(f64::cosh)),
        Tanh => floats!(|a| a.map(f64::tanh)),
        Asinh => floats!(|a| a.map(f64::asinh)),
        Acosh => floats!(|a| a.map(f64::acosh)),
        Atanh => floats!(|a| a.map(f64::atanh)),

        FEq => floats!(|a, b| matches!(order(a, b), Some(Equal))),
        FNe => floats!(|a, b| matches!(order(a, b), Some(Less | Greater))),
        FLt => floats!(|a, b| matches!(order(a, b), Some(Less))),
        FLe => floats!(|a, b| matches!(order(a, b), Some(Less | Equal))),
        FGt => floats!(|a, b| matches!(order(a, b), Some(Greater))),
        FGe => floats!(|a, b| matches!(order(a, b), Some(Greater | Equal))),
        FUEq => floats!(|a, b| matches!(order(a, b), None | Some(Equal))),
        FUNe => floats!(|a, b| matches!(order(a, b), None | Some(Less | Greater))),
        FULt => floats!(|a, b| matches!(order(a, b), None | Some(Less))),
        FULe => floats!(|a, b| matches!(order(a, b), None | Some(Less | Equal))),
        FUGt => floats!(|a, b| matches!(order(a, b), None | Some(Greater))),
        FUGe => floats!(|a, b| matches!(order(a, b), None | Some(Greater | Equal))),
        IsNan => floats!(|a| a.value.is_nan()),
        IsInf => floats!(|a| a.value.is_infinite()),
        _ => return None,
    })
}

fn order(a: Float, b: Float) -> Option<Ordering> {
    a.value.partial_cmp(&b.value)
}

fn conversion<W: Word>(op: AluOp) -> Option<Kernel<W>> {
    Some(match op {
        UConvert => |lane| Int::new(lane.int(0).word, lane.result_bits(0)).word(),
        SConvert => |lane| lane.int(0).sign_extend(lane.result_bits(0)).word(),
        FConvert => |lane| Float::new(lane.float(0).value, lane.result_bits(0), lane.shapes.modes).word(),
        UToF => |lane| lane.integer_as_float(lane.int(0), false).word(),
        SToF => |lane| lane.integer_as_float(lane.int(0).magnitude(), lane.int(0).is_negative()).word(),
        FToU => |lane| lane.float(0).to_int(lane.result_bits(0), false).word(),
        FToS => |lane| lane.float(0).to_int(lane.result_bits(0), true).word(),
        BitCount => {
            |lane| Int::new(W::from(lane.int(0).word.count_ones().into()), lane.result_bits(0)).word()
        }
        _ => return None,
    })
}

fn second_result<W: Word>(op: AluOp) -> Option<Kernel<W>> {
    Some(match op {
        AddCarry | UAddOverflow => ints!(|a, b| a + b < a),
        SubBorrow | USubOverflow => ints!(|a, b| a < b),
        SAddOverflow => ints!(|a, b| a.sum_overflows(b)),
        SSubOverflow => ints!(|a, b| a.difference_overflows(b)),
        UMulOverflow => ints!(|a, b| !a.unsigned_high(b).is_zero()),
        SMulOverflow => ints!(|a, b| a.product_overflows(b)),
        UMulExtended => ints!(|a, b| a.unsigned_high(b)),
        SMulExtended => ints!(|a, b| a.signed_high(b)),
        Modf => floats!(|a| a.map(f64::trunc)),
        Frexp => |lane| {
            let (_, exponent) = lane.float(0).split_exponent()?;
            Int::new(W::ZERO, lane.result_bits(1)).number(exponent.into()).word()
        },
        _ => return None,
    })
}
