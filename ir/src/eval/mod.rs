//! What ALU ops mean. The constant folder and the interpreter both ask here.
//!
//! Where the IR leaves a choice, the evaluator always makes the same one. Floats are rounded after every
//! step of an op's formula. Unless other modes are asked for, they round to nearest, ties to even, and keep their
//! denormals. Sums run from the first lane up. Arithmetic gives one NaN, the positive quiet one.
//!
//! ```
//! use tepui_ir::{AluOp, Module, Type, eval};
//!
//! let mut module = Module::new();
//! let [minus_seven, two, zero] = [-7, 2, 0].map(|number| module.const_int(Type::I8, number));
//! let quotient = eval::fold(&mut module, AluOp::SDiv, &[minus_seven, two], &[Type::I8])?;
//! assert_eq!(module.as_signed(quotient[0]), Some(-3));
//! assert_eq!(eval::fold(&mut module, AluOp::SDiv, &[two, zero], &[Type::I8]), Err(eval::Unfolded::Undefined));
//! # Ok::<(), eval::Unfolded>(())
//! ```

// Each op's meaning is written in its row of the table in `op/alu.rs`.
mod across_lanes;
mod float;
mod fold;
mod integer;
mod kernels;
mod linear;
mod own_op;
#[cfg(test)]
mod tests;

use ethnum::U256;

pub use fold::{Unfolded, fold, fold_with};
pub use own_op::{OwnEvaluator, OwnLane, OwnOp};

use crate::{AluOp, Denormals, Flags, FloatFormat, Rounding, Type, Types};
use float::FloatModes;
use integer::Word;
use kernels::{Kernel, Kernels, Lane, kernels};

/// The most operands that an op has.
const MAX_OPERANDS: usize = 4;

/// How many `u64` words an [`Evaluator`] uses for a lane of that many bits.
pub const fn words_per_lane(bits: u32) -> usize {
    if bits > 64 { 4 } else { 1 }
}

/// How the lanes of a scalar, vector or matrix are laid out in words.
#[derive(Clone, Copy, Debug, Default)]
struct LaneLayout {
    bits: u16,
    rows: u8,
    columns: u16,
}

impl LaneLayout {
    fn of(types: &Types, ty: Type) -> Option<Self> {
        let (column, columns) = column_of(types, ty);
        Self::of_columns(types, column, columns.into())
    }

    /// The layout of an array, whose innermost elements count as columns.
    fn flattened(types: &Types, ty: Type) -> Option<Self> {
        let leaf = types.without_arrays(ty);
        Self::of_columns(types, leaf, types.logical_bits(ty)? / types.logical_bits(leaf)?)
    }

    fn of_columns(types: &Types, column: Type, columns: u64) -> Option<Self> {
        let (bits, rows) = (types.bits(column) as u16, types.lanes(column) as u8);
        types.is_primitive(column).then_some(Self { bits, rows, columns: columns.try_into().ok()? })
    }

    fn lanes(self) -> usize {
        usize::from(self.rows) * usize::from(self.columns)
    }

    fn lane_words(self) -> usize {
        words_per_lane(self.bits.into())
    }

    fn words(self) -> usize {
        self.lanes() * self.lane_words()
    }

    /// The lane at `index`. A scalar stands in every lane.
    fn read<W: Word>(self, words: &[u64], index: usize) -> W {
        let index = if self.lanes() == 1 { 0 } else { index };
        W::read(&words[index * self.lane_words()..][..self.lane_words()])
    }

    fn write<W: Word>(self, words: &mut [u64], index: usize, lane: W) {
        lane.write(&mut words[index * self.lane_words()..][..self.lane_words()]);
    }
}

/// A matrix's column type and count. Anything else is its own one column.
fn column_of(types: &Types, ty: Type) -> (Type, u32) {
    match types.kind(ty) {
        crate::TypeKind::Matrix { column, columns, .. } => (column, columns),
        _ => (ty, 1),
    }
}

/// The layouts of an instruction's operands and results, and the modes of its floats.
#[derive(Clone, Copy, Debug, Default)]
struct InstLayout {
    operands: [LaneLayout; MAX_OPERANDS],
    results: [LaneLayout; 2],
    modes: FloatModes,
}

#[derive(Clone, Copy, Debug)]
enum Method {
    /// A kernel for each result, on lanes of up to 64 bits.
    Narrow([Kernel<u64>; 2]),
    Wide([Kernel<U256>; 2]),
    AcrossLanes(across_lanes::Kernel),
}

/// An ALU op, made ready for operands and results of particular types. Running it never allocates.
///
/// It works on *words*: a `u64` for each lane, with the bits past its width 0, or four for an integer of more than
/// 64 bits, low word first. A matrix lists its columns in order, and an array its elements.
///
/// ```
/// use tepui_ir::{AluOp, Module, Type, eval::Evaluator};
///
/// let add = Evaluator::new(Module::new().types(), AluOp::IAdd, &[Type::U8; 2], &[Type::U8]).unwrap();
/// let mut sum = [0];
/// let undefined_lanes = add.run(&[&[200], &[100]], &mut sum);
/// assert_eq!((sum, undefined_lanes), ([44], 0));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Evaluator {
    layouts: InstLayout,
    method: Method,
}

impl Evaluator {
    /// The evaluator for an instruction with these types, which the validator must accept.
    ///
    /// `None` for arithmetic on `bf16` and the 8-bit floats, whose rounding differs between devices, for
    /// a `select` of anything but numbers, booleans, vectors and matrices, and for a `bitcast` of an array of
    /// more than 65,535 elements.
    pub fn new(types: &Types, op: AluOp, operands: &[Type], results: &[Type]) -> Option<Self> {
        if (operands.len(), results.len()) != (op.arity(), op.result_count()) {
            return None;
        }
        let mut layouts = InstLayout::default();
        let mut is_wide = false;
        let slots = layouts.operands.iter_mut().zip(operands).chain(layouts.results.iter_mut().zip(results));
        for (layout, &ty) in slots {
            *layout = if op == AluOp::Bitcast {
                LaneLayout::flattened(types, ty)
            } else {
                LaneLayout::of(types, ty)
            }?;
            is_wide |= layout.bits > 64;
            let format = types.float_format(column_of(types, ty).0);
            let is_ieee =
                matches!(format, None | Some(FloatFormat::F16 | FloatFormat::F32 | FloatFormat::F64));
            if !is_ieee && !only_moves_bits(op) {
                return None;
            }
        }
        let method = match (kernels(op), is_wide.then(|| kernels(op))) {
            (_, Some(Kernels::PerLane(wide))) => Method::Wide(wide),
            (Kernels::PerLane(narrow), _) => Method::Narrow(narrow),
            (Kernels::AcrossLanes(kernel), _) => Method::AcrossLanes(kernel),
        };
        Some(Self { layouts, method })
    }

    /// The same op under the rounding and denormal modes of an instruction's flags.
    #[must_use]
    pub fn with_modes(mut self, flags: Flags) -> Self {
        self.layouts.modes = FloatModes {
            rounding: flags.rounding().unwrap_or(Rounding::NearestEven),
            flushes: flags.denormals() == Some(Denormals::Flush),
        };
        self
    }

    /// The same op with lanes of 16 bits in place of those of 32. It must not be one that fixes its widths.
    #[must_use]
    pub fn in_16_bits(mut self) -> Self {
        let layouts = self.layouts.operands.iter_mut().chain(&mut self.layouts.results);
        layouts.filter(|layout| layout.bits == 32).for_each(|layout| layout.bits = 16);
        self
    }

    /// How many words its results take, one after the other.
    pub fn result_words(&self) -> usize {
        self.layouts.results.iter().map(|layout| layout.words()).sum()
    }

    /// Whether it has one result, each lane of which [`lane`](Self::lane) can give.
    pub fn works_by_lane(&self) -> bool {
        matches!(self.method, Method::Narrow(_)) && self.layouts.results[1].lanes() == 0
    }

    /// One lane of the result from that lane of each operand, or `None` if it is undefined.
    ///
    /// # Panics
    ///
    /// If the op mixes lanes or has lanes of more than 64 bits; see [`works_by_lane`](Self::works_by_lane).
    #[inline]
    pub fn lane(&self, operands: [u64; 4]) -> Option<u64> {
        let Method::Narrow([kernel, _]) = self.method else { panic!("the op does not work by lane") };
        kernel(&Lane { operands, layouts: &self.layouts })
    }

    /// Writes the words of each result in turn. It gives a bit for each lane that is undefined, and so 0.
    ///
    /// # Panics
    ///
    /// If a slice is shorter than its type.
    pub fn run(&self, operands: &[&[u64]], results: &mut [u64]) -> u64 {
        let results = &mut results[..self.result_words()];
        match self.method {
            Method::Narrow(kernels) => self.run_lanes(kernels, operands, results),
            Method::Wide(kernels) => self.run_lanes(kernels, operands, results),
            Method::AcrossLanes(kernel) => {
                results.fill(0);
                let is_defined = kernel(&across_lanes::Operands::new(&self.layouts, operands), results);
                if is_defined { 0 } else { u64::MAX >> (64 - self.layouts.results[0].lanes()) }
            }
        }
    }

    fn run_lanes<W: Word>(&self, kernels: [Kernel<W>; 2], operands: &[&[u64]], results: &mut [u64]) -> u64 {
        let InstLayout { operands: operand_shapes, results: [first, second], .. } = self.layouts;
        let (firsts, seconds) = results.split_at_mut(first.words());
        let mut undefined = 0;
        let mut lane = Lane { operands: [W::ZERO; MAX_OPERANDS], layouts: &self.layouts };
        for index in 0..first.lanes() {
            for ((slot, layout), words) in lane.operands.iter_mut().zip(operand_shapes).zip(operands) {
                *slot = layout.read(words, index);
            }
            let mut compute = |kernel: Kernel<W>| {
                kernel(&lane).unwrap_or_else(|| {
                    undefined |= 1 << index;
                    W::ZERO
                })
            };
            first.write(firsts, index, compute(kernels[0]));
            if !seconds.is_empty() {
                second.write(seconds, index, compute(kernels[1]));
            }
        }
        undefined
    }
}

fn only_moves_bits(op: AluOp) -> bool {
    matches!(op, AluOp::Select | AluOp::Bitcast | AluOp::LaneAt | AluOp::WithLaneAt | AluOp::Transpose)
}
