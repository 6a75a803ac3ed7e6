//! Packs and unpacks normalized integers by arithmetic.
//!
//! ```text
//! %v = unpack_unorm2x16 %word  =>  %fields = construct (ubit_field %word, 0, 16), (ubit_field %word, 16, 16)
//!                                  %v = fdiv (stof %fields), 65535.0
//! ```

use tepui_ir::{AluOp, Type, Value, Values};

use crate::legalize::rewrite::{Operation, Rewriter};

pub(in crate::legalize) fn normalized(r: &mut Rewriter, alu: &Operation) -> Value {
    use AluOp::*;
    let (lanes, is_signed) = match alu.op {
        PackSnorm4x8 | UnpackSnorm4x8 => (4, true),
        PackUnorm4x8 | UnpackUnorm4x8 => (4, false),
        PackSnorm2x16 | UnpackSnorm2x16 => (2, true),
        _ => (2, false),
    };
    let (a, ty, bits) = (alu.operands[0], alu.results[0], 32 / lanes);
    let (least, most) = (if is_signed { -1.0 } else { 0.0 }, (1u32 << (bits - u32::from(is_signed))) - 1);
    let words = r.types_mut().vector(Type::U32, lanes);
    if r.types().is_int(ty) {
        let held = r.fclamp(a, least, 1.0);
        let scaled = r.fmul(held, f64::from(most));
        let whole = r.round_even(scaled);
        let numbers = r.ftos(whole, words);
        let fields = r.lanes_of(numbers);
        let insert = |word, (&field, lane)| r.bit_field_insert(word, field, lane * bits, bits);
        return fields[1..].iter().zip(1u32..).fold(fields[0], insert);
    }
    let word = r.relabel(a, Type::U32);
    let field = |lane: u32| match is_signed {
        true => r.sbit_field(word, lane * bits, bits),
        false => r.ubit_field(word, lane * bits, bits),
    };
    let fields: Values = (0..lanes).map(field).collect();
    let numbers = r.gather(words, &fields);
    let whole = r.stof(numbers, ty);
    let scaled = r.fdiv(whole, f64::from(most));
    if is_signed { r.fmax(scaled, least) } else { scaled }
}
