//! Compiles the meaning in each row of the ALU table (`op/alu.rs`) into kernels: functions that compute a result.
//!
//! A meaning has one of four forms. The first three compute one lane, and are written once for every width.
//!
//! | Form | It sees | It gives |
//! |---|---|---|
//! | `ints(a + b)` | The row's operands by name, each an [`Int`]. A boolean is an integer of one bit | An `Int`, a `Float` or a `bool`. In an `Option`, `None` means undefined |
//! | `floats(a + b)` | The row's operands by name, each a [`Float`] | The same |
//! | `per_lane(closure)` | A [`Lane`], for operands of mixed kinds or a result of another width | The result's bits, or `None` |
//! | `across(closure)` | Every lane of the [`Operands`](super::across_lanes::Operands), and the words to write | Whether the result is defined |

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::f64::consts::PI;

use super::across_lanes::{self, bitcast, fill, normalized, pack, reduce, set, unpack};
use super::float::{Float, FloatModes};
use super::integer::{Int, Word};
use super::{InstLayout, MAX_OPERANDS, linear};
use crate::AluOp;
use crate::op::alu::alu_table;

/// One lane of each operand.
pub(super) struct Lane<'a, W> {
    pub(super) operands: [W; MAX_OPERANDS],
    pub(super) layouts: &'a InstLayout,
}

impl<W: Word> Lane<'_, W> {
    fn int(&self, index: usize) -> Int<W> {
        Int { word: self.operands[index], bits: self.layouts.operands[index].bits.into() }
    }

    fn float(&self, index: usize) -> Float {
        Float::decode(
            self.operands[index].low(),
            self.layouts.operands[index].bits.into(),
            self.layouts.modes,
        )
    }

    /// The bits of the first operand, a float. They are as given, even for a NaN, unless it is flushed.
    fn float_bits(&self) -> Int<W> {
        let bits = self.int(0);
        if self.layouts.modes.flushes && self.float(0).value == 0.0 {
            return bits.like(self.float(0).encode().into());
        }
        bits
    }

    fn integer_as_float(&self, magnitude: Int<W>, is_negative: bool) -> Float {
        Float::from_integer(magnitude.word, is_negative, self.result_bits(0), self.layouts.modes)
    }

    fn result_bits(&self, index: usize) -> u32 {
        self.layouts.results[index].bits.into()
    }
}

/// Gives a lane of one result, or `None` if that is undefined.
pub(super) type Kernel<W> = fn(&Lane<'_, W>) -> Option<W>;

/// What the body of a kernel may give.
trait LaneResult<W> {
    fn word(self) -> Option<W>;
}

impl<W> LaneResult<W> for Int<W> {
    fn word(self) -> Option<W> {
        Some(self.word)
    }
}

impl<W: Word> LaneResult<W> for Float {
    fn word(self) -> Option<W> {
        Some(self.encode().into())
    }
}

impl<W: Word> LaneResult<W> for bool {
    fn word(self) -> Option<W> {
        Some(u64::from(self).into())
    }
}

impl<W, T: LaneResult<W>> LaneResult<W> for Option<T> {
    fn word(self) -> Option<W> {
        self?.word()
    }
}

/// How an op is computed.
pub(super) enum Kernels<W> {
    /// Lane by lane, with a kernel for its first result and one for its last.
    PerLane([Kernel<W>; 2]),
    AcrossLanes(across_lanes::Kernel),
}

/// The kernel for one result of an op that works lane by lane.
macro_rules! kernel {
    (ints $operands:tt $body:expr) => { kernel!(@read int $operands $body) };
    (floats $operands:tt $body:expr) => { kernel!(@read float $operands $body) };
    (per_lane $operands:tt $closure:expr) => { $closure };
    (@read $read:ident ($($operand:ident),*) $body:expr) => {
        |lane| {
            let [$($operand),*] = std::array::from_fn(|index| lane.$read(index));
            LaneResult::word($body)
        }
    };
}

/// The [`Kernels`] of one row.
macro_rules! row_kernels {
    ($operands:tt across($closure:expr)) => { Kernels::AcrossLanes($closure) };
    ($operands:tt $form:ident($body:expr)) => { Kernels::PerLane([kernel!($form $operands $body); 2]) };
    ($operands:tt $($form:ident($body:expr))+) => { Kernels::PerLane([$(kernel!($form $operands $body)),+]) };
}

macro_rules! declare_kernels {
    ($($doc:literal $variant:ident $name:ident $operands:tt $(-> $builder_form:ident)?:
        $signature:expr $(, $note:ident)? => $($form:ident($body:expr)),+;)*) => {
        /// The kernels of an op, for lanes that are held in `W`.
        pub(super) fn kernels<W: Word>(op: AluOp) -> Kernels<W> {
            match op { $(AluOp::$variant => row_kernels!($operands $($form($body))+),)* }
        }
    };
}
alu_table!(declare_kernels);

fn order(a: Float, b: Float) -> Option<Ordering> {
    a.value.partial_cmp(&b.value)
}
