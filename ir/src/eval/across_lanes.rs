//! Helpers for the ops in which a lane of the result depends on several lanes of the operands.

use ethnum::U256;

use super::float::Float;
use super::integer::{Int, Word};
use super::kernels::{Kernels, Lane, kernels};
use super::linear::Floats;
use super::{InstLayout, LaneLayout, MAX_OPERANDS};
use crate::AluOp;

/// The words of each operand.
pub(super) struct Operands<'a> {
    pub(super) layouts: &'a InstLayout,
    words: &'a [&'a [u64]],
}

impl<'a> Operands<'a> {
    pub(super) fn new(layouts: &'a InstLayout, words: &'a [&'a [u64]]) -> Self {
        Self { layouts, words }
    }

    pub(super) fn layout(&self, operand: usize) -> LaneLayout {
        self.layouts.operands[operand]
    }

    pub(super) fn words(&self, operand: usize) -> &'a [u64] {
        &self.words[operand][..self.layout(operand).words()]
    }

    pub(super) fn int(&self, operand: usize, lane: usize) -> Int<U256> {
        let layout = self.layout(operand);
        Int::new(layout.read(self.words[operand], lane), layout.bits.into())
    }

    pub(super) fn floats<const N: usize>(&self) -> [Floats<'a>; N] {
        std::array::from_fn(|operand| {
            Floats::new(self.layout(operand), self.words(operand), self.layouts.modes)
        })
    }

    /// The first operand's lane that another operand picks.
    pub(super) fn picked(&self, index: usize) -> Option<usize> {
        self.int(index, 0).below(self.layout(0).rows.into()).map(|lane| lane as usize)
    }
}

/// Writes the result over zeros, and says whether it is defined.
pub(super) type Kernel = fn(&Operands<'_>, &mut [u64]) -> bool;

pub(super) fn set(out: &mut [u64], word: u64) -> bool {
    out[0] = word;
    true
}

pub(super) fn fill<T: Copy>(out: &mut [u64], operands: T, lane: impl Fn(T, usize) -> Float) -> bool {
    out.iter_mut().enumerate().for_each(|(index, word)| *word = lane(operands, index).encode());
    true
}

/// Folds the lanes with a lane-wise op, from the first up.
pub(super) fn reduce(x: &Operands<'_>, out: &mut [u64], combiner: AluOp) -> bool {
    let Kernels::PerLane([kernel, _]) = kernels::<U256>(combiner) else { return false };
    let layouts = &InstLayout { operands: [x.layout(0); MAX_OPERANDS], ..*x.layouts };
    let combine = |total, lane| {
        kernel(&Lane { operands: [total, x.int(0, lane).word, U256::ZERO, U256::ZERO], layouts })
    };
    (1..x.layout(0).lanes()).try_fold(x.int(0, 0).word, combine).map(|total| total.write(out)).is_some()
}

/// Moves the longest runs of bits that lie within one word at both ends.
pub(super) fn bitcast(x: &Operands<'_>, out: &mut [u64]) -> bool {
    let (from, to, source) = (x.layout(0), x.layouts.results[0], x.words(0));
    // The word that holds a bit, its place there, and how many of its lane's bits follow in that word.
    let locate = |layout: LaneLayout, bit: usize| {
        let width = usize::from(layout.bits);
        let (lane, bit) = (bit / width, bit % width);
        (lane * layout.lane_words() + bit / 64, bit % 64, (width - bit).min(64 - bit % 64))
    };
    let mut bit = 0;
    while bit < from.lanes() * usize::from(from.bits) {
        let ((read, skipped, available), (written, shift, room)) = (locate(from, bit), locate(to, bit));
        let count = available.min(room);
        out[written] |= (source[read] >> skipped & u64::ones(count as u32)) << shift;
        bit += count;
    }
    true
}

pub(super) fn normalized(a: Float, least: f64, magnitude_bits: u32) -> u64 {
    let scaled = a.clamp(least, 1.0) * a.like(u64::ones(magnitude_bits) as f64);
    scaled.value.round_ties_even() as i64 as u64
}

pub(super) fn pack(x: &Operands<'_>, out: &mut [u64], field: impl Fn(Float, u32) -> u64) -> bool {
    let [a] = x.floats();
    let bits = 32 / a.rows as u32;
    let fields = (0..a.rows).map(|lane| field(a.lane(lane), bits) & u64::ones(bits));
    set(out, fields.rev().fold(0, |high, field| high << bits | field))
}

pub(super) fn unpack(x: &Operands<'_>, out: &mut [u64], value: impl Fn(Int<u64>) -> f64) -> bool {
    let bits = 32 / out.len() as u32;
    fill(out, x.words(0)[0], |word, lane| {
        Float::new(value(Int::new(word >> (bits * lane as u32), bits)), 32, x.layouts.modes)
    })
}
