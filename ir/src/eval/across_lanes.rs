//! The ops in which a lane of the result depends on several lanes of the operands.

use ethnum::U256;

use super::float::Float;
use super::integer::{Int, Word};
use super::linear::{self, Floats};
use super::{MAX_OPERANDS, Shape, Shapes, lane_wise};
use crate::AluOp::{self, *};

/// The words of each operand.
pub(super) struct Operands<'a> {
    shapes: &'a Shapes,
    words: &'a [&'a [u64]],
}

impl<'a> Operands<'a> {
    pub(super) fn new(shapes: &'a Shapes, words: &'a [&'a [u64]]) -> Self {
        Self { shapes, words }
    }

    fn shape(&self, operand: usize) -> Shape {
        self.shapes.operands[operand]
    }

    fn words(&self, operand: usize) -> &'a [u64] {
        &self.words[operand][..self.shape(operand).words()]
    }

    fn int(&self, operand: usize, lane: usize) -> Int<U256> {
        let shape = self.shape(operand);
        Int::new(shape.read(self.words[operand], lane), shape.bits.into())
    }

    fn floats<const N: usize>(&self) -> [Floats<'a>; N] {
        std::array::from_fn(|operand| {
            Floats::new(self.shape(operand), self.words(operand), self.shapes.modes)
        })
    }

    /// The first operand's lane that another operand picks.
    fn picked(&self, index: usize) -> Option<usize> {
        self.int(index, 0).below(self.shape(0).rows.into()).map(|lane| lane as usize)
    }
}

/// Writes the result over zeros, and says whether it is defined.
pub(super) type Kernel = fn(&Operands<'_>, &mut [u64]) -> bool;

pub(super) fn kernel(op: AluOp) -> Option<Kernel> {
    Some(match op {
        Any => |x, out| set(out, x.words(0).contains(&1).into()),
        All => |x, out| set(out, (!x.words(0).contains(&0)).into()),
        Parity => |x, out| reduce(x, out, Xor),
        ReduceIAdd => |x, out| reduce(x, out, IAdd),
        ReduceIMul => |x, out| reduce(x, out, IMul),
        ReduceIAnd => |x, out| reduce(x, out, IAnd),
        ReduceIOr => |x, out| reduce(x, out, IOr),
        ReduceIXor => |x, out| reduce(x, out, IXor),
        ReduceUMin => |x, out| reduce(x, out, UMin),
        ReduceUMax => |x, out| reduce(x, out, UMax),
        ReduceSMin => |x, out| reduce(x, out, SMin),
        ReduceSMax => |x, out| reduce(x, out, SMax),
        ReduceFAdd => |x, out| reduce(x, out, FAdd),
        ReduceFMul => |x, out| reduce(x, out, FMul),
        ReduceFMin => |x, out| reduce(x, out, FMin),
        ReduceFMax => |x, out| reduce(x, out, FMax),
        LaneAt => |x, out| x.picked(1).map(|lane| x.int(0, lane).word.write(out)).is_some(),
        WithLaneAt => |x, out| {
            let Some(lane) = x.picked(2) else { return false };
            out.copy_from_slice(x.words(0));
            x.shape(0).write(out, lane, x.int(1, 0).word);
            true
        },
        Bitcast => bitcast,

        Dot => |x, out| fill(out, x.floats(), |[a, b], _| a.dot(b)),
        Length => |x, out| fill(out, x.floats(), |[a], _| a.length()),
        Distance => |x, out| fill(out, x.floats(), |[a, b], _| linear::distance(a, b)),
        Cross => |x, out| fill(out, x.floats(), linear::cross),
        Normalize => |x, out| fill(out, x.floats(), |[a], lane| a.lane(lane) / a.length()),
        FaceForward => |x, out| fill(out, x.floats(), linear::face_forward),
        Reflect => |x, out| fill(out, x.floats(), linear::reflect),
        Refract => |x, out| fill(out, x.floats(), linear::refract),
        MatMul => |x, out| fill(out, x.floats(), linear::product),
        OuterProduct => |x, out| {
            fill(out, x.floats(), |[column, row], at| {
                column.lane(at % column.rows) * row.lane(at / column.rows)
            })
        },
        Determinant => |x, out| fill(out, x.floats(), |[a], _| a.determinant()),
        Inverse => |x, out| fill(out, x.floats(), linear::inverse),
        Transpose => |x, out| {
            let (rows, columns) = (usize::from(x.shape(0).rows), usize::from(x.shape(0).columns));
            for (at, word) in out.iter_mut().enumerate() {
                *word = x.words(0)[at % columns * rows + at / columns];
            }
            true
        },

        PackSnorm4x8 | PackSnorm2x16 => |x, out| pack(x, out, |a, bits| normalized(a, -1.0, bits - 1)),
        PackUnorm4x8 | PackUnorm2x16 => |x, out| pack(x, out, |a, bits| normalized(a, 0.0, bits)),
        PackHalf2x16 => |x, out| pack(x, out, |a, bits| Float::new(a.value, bits, x.shapes.modes).encode()),
        UnpackSnorm4x8 | UnpackSnorm2x16 => |x, out| {
            unpack(x, out, |a| (f64::from(a.clamped(1 << 16)) / u64::ones(a.bits - 1) as f64).max(-1.0))
        },
        UnpackUnorm4x8 | UnpackUnorm2x16 => {
            |x, out| unpack(x, out, |a| a.word as f64 / u64::ones(a.bits) as f64)
        }
        UnpackHalf2x16 => |x, out| unpack(x, out, |a| Float::decode(a.word, a.bits, x.shapes.modes).value),
        _ => return None,
    })
}

fn set(out: &mut [u64], word: u64) -> bool {
    out[0] = word;
    true
}

fn fill<T: Copy>(out: &mut [u64], operands: T, lane: impl Fn(T, usize) -> Float) -> bool {
    out.iter_mut().enumerate().for_each(|(index, word)| *word = lane(operands, index).encode());
    true
}

/// Folds the lanes with a lane-wise op, from the first up.
fn reduce(x: &Operands<'_>, out: &mut [u64], combiner: AluOp) -> bool {
    let Some([kernel, _]) = lane_wise::kernels::<U256>(combiner) else { return false };
    let shapes = &Shapes { operands: [x.shape(0); MAX_OPERANDS], ..*x.shapes };
    let combine = |total, lane| {
        kernel(&lane_wise::Lane { operands: [total, x.int(0, lane).word, U256::ZERO, U256::ZERO], shapes })
    };
    (1..x.shape(0).lanes()).try_fold(x.int(0, 0).word, combine).map(|total| total.write(out)).is_some()
}

/// Moves the longest runs of bits that lie within one word at both ends.
fn bitcast(x: &Operands<'_>, out: &mut [u64]) -> bool {
    let (from, to, source) = (x.shape(0), x.shapes.results[0], x.words(0));
    // The word that holds a bit, its place there, and how many of its lane's bits follow in that word.
    let locate = |shape: Shape, bit: usize| {
        let width = usize::from(shape.bits);
        let (lane, bit) = (bit / width, bit % width);
        (lane * shape.lane_words() + bit / 64, bit % 64, (width - bit).min(64 - bit % 64))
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

fn normalized(a: Float, least: f64, magnitude_bits: u32) -> u64 {
    let scaled = a.clamp(least, 1.0) * a.like(u64::ones(magnitude_bits) as f64);
    scaled.value.round_ties_even() as i64 as u64
}

fn pack(x: &Operands<'_>, out: &mut [u64], field: impl Fn(Float, u32) -> u64) -> bool {
    let [a] = x.floats();
    let bits = 32 / a.rows as u32;
    let fields = (0..a.rows).map(|lane| field(a.lane(lane), bits) & u64::ones(bits));
    set(out, fields.rev().fold(0, |high, field| high << bits | field))
}

fn unpack(x: &Operands<'_>, out: &mut [u64], value: impl Fn(Int<u64>) -> f64) -> bool {
    let bits = 32 / out.len() as u32;
    fill(out, x.words(0)[0], |word, lane| {
        Float::new(value(Int::new(word >> (bits * lane as u32), bits)), 32, x.shapes.modes)
    })
}
