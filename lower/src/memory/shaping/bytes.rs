//! Cuts a run of bytes that is held in some values into values of other types.
//!
//! Whatever does not line up goes through 32-bit words, so no 8- or 16-bit arithmetic is needed, and no
//! type appears that the values at either end do not have.

use smallvec::SmallVec;
use tepui_ir::{Builder, Type, Value, Values};

const WORD: u32 = 4;

#[derive(Clone, Copy)]
struct Chunk {
    start: u32,
    size: u32,
    value: Value,
}

/// Values that lie one after another in memory.
#[derive(Default)]
pub(super) struct Bytes {
    chunks: SmallVec<[Chunk; 4]>,
}

impl Bytes {
    /// Appends the low `size` bytes of a value.
    pub(super) fn push(&mut self, value: Value, size: u32) {
        let start = self.chunks.last().map_or(0, |last| last.start + last.size);
        self.chunks.push(Chunk { start, size, value });
    }

    /// The scalar or vector at `start`.
    pub(super) fn read(&self, b: &mut Builder<'_>, start: u32, ty: Type) -> Value {
        let (chunk, size) = (self.chunk_at(start), b.types().packed_size(ty));
        let held = b.type_of(chunk.value);
        if (chunk.start, chunk.size) == (start, size) && (held == ty || may_bitcast(b, held, ty)) {
            return b.reinterpret(chunk.value, ty);
        }
        let scalar = b.types().scalar(ty);
        let scalar_size = b.types().packed_size(scalar);
        if scalar != ty {
            let lanes: Values = (start..start + size)
                .step_by(scalar_size as usize)
                .map(|at| self.read(b, at, scalar))
                .collect();
            return b.construct(ty, &lanes);
        }
        let within = start - chunk.start;
        let lane = b.types().scalar(held);
        if lane != held && within.is_multiple_of(size) && (lane == ty || may_bitcast(b, lane, ty)) {
            let lane = b.part(chunk.value, within / size);
            return b.reinterpret(lane, ty);
        }
        if size <= WORD {
            let word = self.word(b, start, size);
            return from_word(b, word, ty);
        }
        let words: Values =
            (start..start + size).step_by(WORD as usize).map(|at| self.word(b, at, WORD)).collect();
        let words = b.vector(&words);
        if !b.types().is_int(ty) || b.types().bits(ty) == size * 8 {
            return b.bitcast(words, ty);
        }
        let padded = b.types_mut().int(size * 8, false);
        let padded = b.bitcast(words, padded);
        b.zero_extend(padded, ty)
    }

    /// A `u32` whose low `size` bytes are those at `start`. Its other bits may be anything.
    pub(super) fn word(&self, b: &mut Builder<'_>, start: u32, size: u32) -> Value {
        let (mut word, mut at) = (None, start);
        while at < start + size {
            let (mut field, length) = self.field(b, at);
            let (skipped, is_last) = (at - start, at + length >= start + size);
            if !is_last {
                field = b.iand(field, (1u32 << (8 * length)) - 1);
            }
            if skipped != 0 {
                field = b.shl(field, 8 * skipped);
            }
            word = Some(word.map_or(field, |low| b.ior(low, field)));
            at += length;
        }
        word.unwrap_or_else(|| b.const_u32(0))
    }

    /// A `u32` that starts with the byte at `at`, and how many of its bytes count.
    fn field(&self, b: &mut Builder<'_>, at: u32) -> (Value, u32) {
        let chunk = self.chunk_at(at);
        let held = b.type_of(chunk.value);
        let (within, lane_size) = (at - chunk.start, b.types().scalar_size(held).unwrap_or(1));
        let lane =
            if b.types().is_vector(held) { b.part(chunk.value, within / lane_size) } else { chunk.value };
        let (word, byte) = (to_word(b, lane, within % lane_size / WORD), within % lane_size % WORD);
        let field = if byte == 0 { word } else { b.ushr(word, 8 * byte) };
        (field, (lane_size.min(WORD) - byte).min(chunk.size - within))
    }

    fn chunk_at(&self, at: u32) -> Chunk {
        self.chunks[self.chunks.partition_point(|chunk| chunk.start <= at) - 1]
    }
}

/// Narrow types are left out, since a module may be allowed only to store and convert them.
fn may_bitcast(b: &Builder<'_>, from: Type, to: Type) -> bool {
    let is_plain = |ty| matches!(b.types().bits(ty), 32 | 64);
    is_plain(from) && is_plain(to) && b.types().packed_size(from) == b.types().packed_size(to)
}

/// The word at `index` of a scalar.
fn to_word(b: &mut Builder<'_>, mut scalar: Value, index: u32) -> Value {
    let ty = b.type_of(scalar);
    let size = b.types().packed_size(ty);
    if b.types().is_int(ty) {
        let padded = b.types_mut().int(size.max(WORD) * 8, false);
        scalar = b.zero_extend(scalar, padded);
    } else if size < WORD {
        scalar = b.splat(scalar, WORD / size);
    }
    let words = b.types_mut().scalar_or_vector(Type::U32, size.div_ceil(WORD));
    let words = b.reinterpret(scalar, words);
    if size > WORD { b.part(words, index) } else { words }
}

fn from_word(b: &mut Builder<'_>, word: Value, ty: Type) -> Value {
    match b.types().packed_size(ty) {
        _ if b.types().is_signed(ty) => b.sign_extend(word, ty),
        _ if b.types().is_int(ty) => b.zero_extend(word, ty),
        WORD => b.bitcast(word, ty),
        size => {
            let lanes = b.types_mut().vector(ty, WORD / size);
            let lanes = b.bitcast(word, lanes);
            b.extract(lanes, 0)
        }
    }
}
