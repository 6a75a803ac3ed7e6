//! The classes that a float may be in: its sign, whether it lies in the unit interval, and whether it may be NaN.
//!
//! As with [integers](super::known_int), a question follows a few definitions and keeps nothing. The answer holds whatever the
//! flags let a device do: it may flush a denormal, lose the sign of a zero, or pick either operand where one is NaN.

use crate::{AluOp, Constant, FastMath, Flags, Module, Op, Shuffle, Value};

/// How many definitions one question may read.
const FUEL: u32 = 8;

bitflags::bitflags! {
    /// A set of floats. Those that are numbers are in ascending order.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct FloatClasses: u8 {
        /// Below zero, or minus infinity.
        const NEGATIVE = 1;
        /// A zero of either sign.
        const ZERO = 1 << 1;
        /// Above zero, and at most 1.
        const UP_TO_ONE = 1 << 2;
        /// Above 1, or infinity.
        const ABOVE_ONE = 1 << 3;
        /// Not a number.
        const NAN = 1 << 4;

        /// From 0 to 1.
        const UNIT = Self::ZERO.bits() | Self::UP_TO_ONE.bits();
        /// From 0 up.
        const NON_NEGATIVE = Self::UNIT.bits() | Self::ABOVE_ONE.bits();
    }
}

impl FloatClasses {
    /// The class of one float.
    pub fn of(number: f64) -> Self {
        match number {
            ..0.0 => Self::NEGATIVE,
            0.0 => Self::ZERO,
            ..=1.0 => Self::UP_TO_ONE,
            _ if number.is_nan() => Self::NAN,
            _ => Self::ABOVE_ONE,
        }
    }

    /// Whether it is within `numbers` unless it is NaN.
    pub fn are_numbers_in(self, numbers: Self) -> bool {
        numbers.contains(self - Self::NAN)
    }

    /// The classes of the greater of two floats, or of the lesser.
    fn extreme(self, other: Self, is_greater: bool) -> Self {
        // A float can be picked only if the other can be NaN, or no further in that direction.
        let picked = |own: Self, rival: Self| match rival.bits() {
            _ if rival.contains(Self::NAN) => own,
            bits if is_greater => own & Self::from_bits_truncate(u8::MAX << bits.trailing_zeros()),
            bits => own & (Self::from_bits_truncate(u8::MAX >> bits.leading_zeros()) | Self::NAN),
        };
        picked(self, other) | picked(other, self)
    }
}

/// The classes that a float, or any lane of a vector of floats, may be in. For another type it is all of them.
///
/// ```
/// # use tepui_ir::{Module, analysis::{FloatClasses, float_classes}};
/// let module = Module::parse("tepui 1 fn @f(%x: f32) -> f32 { %y = fmul %x, %x  return %y }")?;
/// let square = module.result(module.all_insts().next().unwrap());
/// assert_eq!(float_classes(&module, square), FloatClasses::NON_NEGATIVE | FloatClasses::NAN);
/// # Ok::<(), tepui_ir::ParseError>(())
/// ```
pub fn float_classes(module: &Module, value: Value) -> FloatClasses {
    classes(module, value, &mut { FUEL })
}

fn classes(module: &Module, value: Value, fuel: &mut u32) -> FloatClasses {
    let known = module.types().is_float(module.type_of(value)).then(|| of_definition(module, value, fuel));
    let known = known.flatten().unwrap_or(FloatClasses::all());
    // Any denormal may be flushed.
    if known.intersects(FloatClasses::NEGATIVE | FloatClasses::UP_TO_ONE) {
        known | FloatClasses::ZERO
    } else {
        known
    }
}

fn of_definition(module: &Module, value: Value, fuel: &mut u32) -> Option<FloatClasses> {
    use {AluOp::*, FloatClasses as C};
    match module.constant(value) {
        Some(Constant::Composite(lanes)) => {
            return lanes.iter().map(|&it| module.as_float(it).map(C::of)).collect();
        }
        Some(_) => return module.as_float(value).map(C::of),
        None => *fuel = fuel.checked_sub(1)?,
    }
    let view =
        Some(module.view(module.producer(value)?)).filter(|view| !view.flags().contains(Flags::RELAXED))?;
    let mut operand = |index| classes(module, view.operand(index), fuel);
    // The smallest of the two intervals that the operands are in, where an op keeps to it.
    let closed = |both: C, intervals: &[C]| {
        intervals.iter().find(|&&it| both.are_numbers_in(it)).map(|&it| it | C::NAN)
    };
    // The ops that prefer a number to NaN need do so only if they may not assume that there is none.
    let avoids_nan = !view.flags().fast_math().contains(FastMath::NO_NAN)
        && matches!(view.op(), Op::Alu(NMax | NMin | NClamp | Saturate));
    let extreme = |a: C, b: C, is_greater| match a.extreme(b, is_greater) {
        either if avoids_nan && !(a & b).contains(C::NAN) => either - C::NAN,
        either => either,
    };
    Some(match *view.op() {
        Op::Shuffle(shuffle) if shuffle.lanes().contains(&Shuffle::UNDEFINED) => return None,
        Op::Extract(_) | Op::Construct | Op::Insert(_) | Op::Shuffle(_) => {
            (0..view.operand_count()).map(operand).collect()
        }
        Op::Alu(Select) => operand(1) | operand(2),
        Op::Alu(FAbs) => match operand(0) {
            own if own.contains(C::NEGATIVE) => (own - C::NEGATIVE) | C::NON_NEGATIVE,
            own => own,
        },
        Op::Alu(FMax | NMax) => extreme(operand(0), operand(1), true),
        Op::Alu(FMin | NMin) => extreme(operand(0), operand(1), false),
        // The result is undefined if the bounds cross.
        Op::Alu(FClamp | NClamp) if are_ordered(module, view.operand(1), view.operand(2)) => {
            extreme(extreme(operand(0), operand(1), true), operand(2), false)
        }
        Op::Alu(FMul | Dot) if view.operand(0) == view.operand(1) => C::NON_NEGATIVE | C::NAN,
        Op::Alu(FMul | Scale) => closed(operand(0) | operand(1), &[C::UNIT, C::NON_NEGATIVE])?,
        Op::Alu(FAdd) => closed(operand(0) | operand(1), &[C::NON_NEGATIVE])?,
        Op::Alu(Sqrt) => closed(operand(0), &[C::NON_NEGATIVE])?,
        Op::Alu(Length | Distance) => C::NON_NEGATIVE | C::NAN,
        Op::Alu(UToF) => C::NON_NEGATIVE,
        Op::Alu(Step) => C::UNIT,
        Op::Alu(Saturate) if avoids_nan => C::UNIT,
        Op::Alu(Fract | Saturate) => C::UNIT | C::NAN,
        _ => return None,
    })
}

/// Whether both are constants, and no lane of the first is above a lane of the second.
fn are_ordered(module: &Module, low: Value, high: Value) -> bool {
    let lanes = |value| match module.constant(value) {
        Some(Constant::Composite(lanes)) => lanes.clone(),
        _ => value.into(),
    };
    let is_below_all = |&low: &Value| {
        lanes(high).iter().all(|&high| {
            module.as_float(low).zip(module.as_float(high)).is_some_and(|(low, high)| low <= high)
        })
    };
    lanes(low).iter().all(is_below_all)
}
