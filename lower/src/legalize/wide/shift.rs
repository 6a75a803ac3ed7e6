//! Shifts of several words: first by whole words, and then by the bits that are left.

use tepui_ir::{AluOp, Type, Value};

use super::Words;
use crate::legalize::number::Number;
use crate::legalize::rewrite::Rewriter;
use crate::legalize::type_rules::WORD;
use crate::legalize::widen::Extension;

pub(super) fn shift(r: &mut Rewriter, op: AluOp, value: Value, count: Value) -> Words {
    // In this order bits always move toward the start, and `fill` comes in at the end.
    let mut words = r.words(value);
    if op == AluOp::Shl {
        words.reverse();
    }
    let fill = if op == AluOp::SShr { r.sign_mask(words[words.len() - 1]) } else { r.const_u32(0) };
    let count = r.resize(count, Type::U32, Extension::Zero);
    let mut words = match Number::of(r, count) {
        Some(count) => by_constant(r, op, &words, fill, count.word(0)),
        None => by_value(r, op, words, fill, count),
    };
    if op == AluOp::Shl {
        words.reverse();
    }
    words
}

/// The shift of a word other than the last, and the opposite shift, which brings in its neighbour's bits.
fn directions(op: AluOp) -> (AluOp, AluOp) {
    if op == AluOp::Shl { (AluOp::Shl, AluOp::UShr) } else { (AluOp::UShr, AluOp::Shl) }
}

fn by_constant(r: &mut Rewriter, op: AluOp, words: &[Value], fill: Value, count: u32) -> Words {
    let ((along, against), bits) = (directions(op), count % WORD);
    let word = |index: usize| match *words.get(index + (count / WORD) as usize..).unwrap_or_default() {
        [] => fill,
        [word, next, ..] if bits != 0 && !r.is_zero(next) => {
            let (own, incoming) = (r.shift(along, word, bits), r.shift(against, next, WORD - bits));
            r.ior(own, incoming)
        }
        [last] => r.shift(op, last, bits),
        [word, ..] => r.shift(along, word, bits),
    };
    (0..words.len()).map(word).collect()
}

fn by_value(r: &mut Rewriter, op: AluOp, mut words: Words, fill: Value, count: Value) -> Words {
    let (along, against) = directions(op);
    for distance in [1, 2, 4].into_iter().take(words.len().next_power_of_two().ilog2() as usize) {
        let bit = r.iand(count, distance as u32 * WORD);
        let moves = r.ine(bit, 0);
        for index in 0..words.len() {
            words[index] =
                r.select(moves, words.get(index + distance).copied().unwrap_or(fill), words[index]);
        }
    }
    let bits = r.iand(count, WORD - 1);
    let rest = r.ixor(bits, WORD - 1);
    let word = |index: usize| {
        let Some(&next) = words.get(index + 1) else { return r.value(op, &[words[index], bits]) };
        // In two steps, since one would be by the whole width when `bits` is 0.
        let (own, next) = (r.value(along, &[words[index], bits]), r.shift(against, next, 1));
        let incoming = r.value(against, &[next, rest]);
        r.ior(own, incoming)
    };
    (0..words.len()).map(word).collect()
}
