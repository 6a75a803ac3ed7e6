//! Long division of unsigned scalars that are wider than a word.

use tepui_ir::{Type, Value};

use crate::legalize::rewrite::Rewriter;
use crate::legalize::widen::Extension;

/// The quotient and the remainder: natively if both operands fit a word, else one quotient bit at a time.
pub(super) fn divide(r: &mut Rewriter, a: Value, b: Value) -> [Value; 2] {
    let ty = r.type_of(a);
    let [a_word, b_word] = [a, b].map(|value| r.resize(value, Type::U32, Extension::Any));
    let [a_top, b_top] = [a, b].map(|value| {
        let index = r.ufind_msb(value);
        r.resize(index, Type::I32, Extension::Any)
    });
    let (zero, b) = (r.const_zero(ty), r.relabel(b, ty));
    let top = r.smax(a_top, b_top);
    let fit_a_word = r.slt(top, 32);
    let results = r.if_else(
        fit_a_word,
        |s| [s.udiv(a_word, b_word), s.umod(a_word, b_word)].map(|word| s.uconvert(word, ty)),
        |s| {
            // Kept in range, so that dividing by 0 still ends.
            let b_top = s.smax(b_top, 0);
            let steps = s.isub(a_top, b_top);
            let steps = s.smax(steps, 0);
            let aligned = s.shl(b, steps);
            s.loop_(&[zero, a, aligned, steps], |s, construct, state| {
                let (quotient, remainder, divisor, steps) = (state[0], state[1], state[2], state[3]);
                let (fits, reduced) = (s.uge(remainder, divisor), s.isub(remainder, divisor));
                let remainder = s.select(fits, reduced, remainder);
                let (one, doubled) = (s.const_bits(ty, 1), s.shl(quotient, 1));
                let digit = s.select(fits, one, zero);
                let quotient = s.ior(doubled, digit);
                let is_last = s.ieq(steps, 0);
                s.if_(is_last, |s| s.break_(construct, &[quotient, remainder]));
                [quotient, remainder, s.ushr(divisor, 1), s.isub(steps, 1)]
            })
        },
    );
    [results[0], results[1]]
}
