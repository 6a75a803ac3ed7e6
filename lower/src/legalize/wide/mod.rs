//! Integer expansion: computes on an integer that is too wide for the target as several 32-bit words.
//!
//! ```text
//! %sum: u64 = iadd %a, %b  =>  %low, %carry = add_carry %a.0, %b.0
//!                              %partial = iadd %a.1, %b.1
//!                              %high = iadd %partial, %carry
//!                              %sum: vec2<u32> = construct %low, %high
//! ```
//!
//! Each operation takes its scalar operands apart into words, low word first, and assembles the words of its result.
//! An operation that has no rule here is first expanded into simpler ones at its full width, and those are split when
//! the legalizer visits them.

mod float;
mod shift;

use smallvec::SmallVec;
use tepui_ir::{AluOp, Error, Type, Value, Values};

use super::number::Number;
use super::rewrite::{Operation, Rewriter};
use super::type_rules::{WORD, with_bits};
use super::widen::Extension;
use super::{divide, features};

pub(super) use float::from_float;

pub(super) type Words = SmallVec<[Value; 8]>;

impl Rewriter<'_> {
    /// The words of a scalar integer that has a whole number of them.
    pub(super) fn words(&mut self, value: Value) -> Words {
        let count = self.bits_of(value) / WORD;
        if let Some(number) = Number::of(self, value) {
            return (0..count).map(|index| self.const_u32(number.word(index))).collect();
        }
        let ty = self.types_mut().scalar_or_vector(Type::U32, count);
        let vector = match self.boundary_source(value, AluOp::Bitcast) {
            Some(vector) if self.type_of(vector) == ty => vector,
            _ if self.is_undef(value) => self.undef(ty),
            _ => self.cast_words(value, ty),
        };
        (0..count).map(|index| self.lane(vector, index)).collect()
    }

    /// The scalar integer that has these words.
    pub(super) fn assemble(&mut self, words: &[Value], ty: Type) -> Value {
        let vector_type = self.types_mut().scalar_or_vector(Type::U32, words.len() as u32);
        let vector = self.gather(vector_type, words);
        self.cast_words(vector, ty)
    }

    fn cast_words(&mut self, value: Value, ty: Type) -> Value {
        if self.rules.splits(self.bits_of(value).max(self.types().bits(ty))) {
            self.boundary_cast(AluOp::Bitcast, value, ty)
        } else {
            self.reinterpret(value, ty)
        }
    }

    fn is_zero(&self, word: Value) -> bool {
        self.as_bits(word) == Some(0)
    }
}

/// Rewrites an operation on scalars of several words.
pub(super) fn split(r: &mut Rewriter, alu: &Operation) -> Result<Values, Error> {
    use AluOp::*;
    let (op, ty) = (alu.op, alu.results[0]);
    let (a, b) = (alu.operands[0], alu.operands[alu.operands.len() - 1]);
    let words = match op {
        IAnd | IOr | IXor | INot | Select => word_by_word(r, alu),
        IAdd | ISub => {
            let (a, b) = (r.words(a), r.words(b));
            add(r, op, &a, &b)
        }
        INeg => return Ok(r.isub(0, a).into()),
        IMul => multiply(r, a, b, 1),
        UMulExtended => {
            let product = multiply(r, a, b, 2);
            return Ok(product.chunks(product.len() / 2).map(|half| r.assemble(half, ty)).collect());
        }
        Shl | UShr | SShr => shift::shift(r, op, a, b),
        BitReverse | ByteSwap => r.words(a).iter().rev().map(|&word| r.value(op, &[word])).collect(),
        IEq | INe | ULt | ULe | UGt | UGe | SLt | SLe | SGt | SGe => return Ok(compare(r, op, a, b).into()),
        BitCount => {
            let counts: Words = r.words(a).iter().map(|&word| r.bit_count(word, Type::U32)).collect();
            return Ok(counts[1..].iter().fold(counts[0], |total, &count| r.iadd(total, count)).into());
        }
        FindLsb | UFindMsb => {
            let index = search(r, op, a);
            return Ok(r.resize(index, ty, Extension::Sign).into());
        }
        UDiv | SDiv | UMod | SRem | SMod => return Ok(divide::expand(r, alu).into()),
        UToF | SToF => return Ok(float::to_float(r, op, a, ty).into()),
        _ => return features::expand(r, alu),
    };
    Ok(r.assemble(&words, ty).into())
}

/// Converts between the widths of two scalars, one or both of several words.
pub(super) fn convert(r: &mut Rewriter, value: Value, ty: Type, extension: Extension) -> Value {
    let (from, from_bits, bits) = (r.type_of(value), r.bits_of(value), r.types().bits(ty));
    let source = with_bits(r.types_mut(), from, from_bits.next_multiple_of(WORD));
    let source = r.resize(value, source, extension);
    let mut words = r.words(source);
    let fill = match words.last() {
        Some(&top) if extension == Extension::Sign && bits > from_bits => r.sign_mask(top),
        _ => r.const_u32(0),
    };
    words.resize(bits.div_ceil(WORD) as usize, fill);
    let whole = with_bits(r.types_mut(), ty, bits.next_multiple_of(WORD));
    let whole = r.assemble(&words, whole);
    r.resize(whole, ty, Extension::Any)
}

fn word_by_word(r: &mut Rewriter, alu: &Operation) -> Words {
    let (condition, data) = alu.operands.split_at(usize::from(alu.op == AluOp::Select));
    let data: SmallVec<[Words; 2]> = data.iter().map(|&value| r.words(value)).collect();
    let word = |index: usize| {
        let operands: Values =
            condition.iter().copied().chain(data.iter().map(|words| words[index])).collect();
        let constant = |position: usize| r.as_bits(operands[position]).map(|bits| bits as u32);
        match (alu.op, operands.get(1).and_then(|_| constant(1))) {
            (AluOp::IAnd, Some(u32::MAX)) | (AluOp::IOr | AluOp::IXor, Some(0)) => operands[0],
            (AluOp::IAnd, Some(0)) => operands[1],
            _ => r.value(alu.op, &operands),
        }
    };
    (0..data[0].len()).map(word).collect()
}

/// `a + b` or `a - b` on one word, with the carry or borrow if `has_next`.
fn add_word(r: &mut Rewriter, op: AluOp, a: Value, b: Value, has_next: bool) -> (Value, Value) {
    let zero = r.const_u32(0);
    match op {
        _ if r.is_zero(b) => (a, zero),
        AluOp::IAdd if r.is_zero(a) => (b, zero),
        _ if !has_next => (r.value(op, &[a, b]), zero),
        AluOp::IAdd => r.add_carry(a, b),
        _ => r.sub_borrow(a, b),
    }
}

fn add(r: &mut Rewriter, op: AluOp, a: &[Value], b: &[Value]) -> Words {
    let mut carry = r.const_u32(0);
    let word = |index: usize| {
        let has_next = index + 1 < a.len();
        let (partial, first) = add_word(r, op, a[index], b[index], has_next);
        let (word, second) = add_word(r, op, partial, carry, has_next);
        (carry, _) = add_word(r, AluOp::IAdd, first, second, false);
        word
    };
    (0..a.len()).map(word).collect()
}

/// Long multiplication, to `factor` times the operands' words.
fn multiply(r: &mut Rewriter, a: Value, b: Value, factor: usize) -> Words {
    let (a, b, zero) = (r.words(a), r.words(b), r.const_u32(0));
    let length = a.len() * factor;
    let mut product = Words::from_elem(zero, length);
    for (row, &x) in a.iter().enumerate() {
        let mut carry = zero;
        for (index, &y) in (row..length).zip(&b) {
            let has_next = index + 1 < length;
            let (low, high) = match has_next {
                _ if r.is_zero(x) || r.is_zero(y) => (zero, zero),
                true => r.umul_extended(x, y),
                false => (r.imul(x, y), zero),
            };
            // A product of words plus two words fits in two, so `high` takes both carries.
            let (partial, first) = add_word(r, AluOp::IAdd, product[index], low, has_next);
            let (word, second) = add_word(r, AluOp::IAdd, partial, carry, has_next);
            product[index] = word;
            carry = [first, second]
                .into_iter()
                .fold(high, |sum, bit| add_word(r, AluOp::IAdd, sum, bit, false).0);
        }
        if let Some(next) = product.get_mut(row + b.len()) {
            *next = carry;
        }
    }
    product
}

fn compare(r: &mut Rewriter, op: AluOp, a: Value, b: Value) -> Value {
    use AluOp::*;
    let (a, b) = (r.words(a), r.words(b));
    let top = a.len() - 1;
    // Against low words of 0, the high words alone decide these.
    if matches!(op, ULt | UGe | SLt | SGe) && b[..top].iter().all(|&word| r.is_zero(word)) {
        return r.value(op, &[a[top], b[top]]);
    }
    let unsigned = match op {
        SLt => ULt,
        SLe => ULe,
        SGt => UGt,
        SGe => UGe,
        _ => op,
    };
    // The highest words that differ decide, and the lowest if none do.
    let lowest = r.value(unsigned, &[a[0], b[0]]);
    (1..=top).fold(lowest, |below, index| {
        let here = r.value(if index == top { op } else { unsigned }, &[a[index], b[index]]);
        match op {
            IEq => r.and(below, here),
            INe => r.or(below, here),
            _ => {
                let is_tie = r.ieq(a[index], b[index]);
                r.select(is_tie, below, here)
            }
        }
    })
}

/// The index of the lowest or highest set bit, as a word. That of 0 is -1 in every word.
fn search(r: &mut Rewriter, op: AluOp, value: Value) -> Value {
    let mut words: SmallVec<[(Value, u32); 8]> =
        r.words(value).into_iter().zip((0..).step_by(WORD as usize)).collect();
    if op == AluOp::FindLsb {
        words.reverse();
    }
    // Setting the bits of a word's position leaves -1 as it is.
    let index_in = |r: &mut Rewriter, (word, position): (Value, u32)| {
        let index = r.value(op, &[word]);
        if position == 0 { index } else { r.ior(index, position) }
    };
    let first = index_in(r, words[0]);
    words[1..].iter().fold(first, |found, &word| {
        let index = index_in(r, word);
        if op == AluOp::FindLsb { r.umin(found, index) } else { r.smax(found, index) }
    })
}
