//! Payne and Hanek's range reduction: takes whole quarter turns off an angle of any size, and loses no precision.
//!
//! The angle is an integer times a power of two, and is multiplied by 2/pi. The leading bits of that constant give only whole
//! turns, so a window of three words, picked by the exponent, is enough. The top two bits of the product count quarter turns,
//! and the rest is the fraction of one. A word is as wide as the float.

use std::f64::consts::FRAC_PI_4;

use tepui_ir::{AluOp, Type};

use super::expr::Expr;
use super::pair::{PI, Pair};

/// The bits of 2/pi after the binary point, as many as the largest double needs.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_6bab,
];

/// A word of 2/pi. The first is the whole part.
fn word_of_constant(index: usize, width: u32) -> u64 {
    let Some(place) = (index * width as usize).checked_sub(width as usize) else { return 0 };
    TWO_OVER_PI[place / 64] << (place % 64) >> (64 - width)
}

/// For an angle with no sign, the nearest number of quarter turns, of which the low two bits count, and the angle that is left.
pub(super) fn reduce(angle: Expr<'_>) -> (Expr<'_>, Pair<'_>) {
    let (format, bits) = (angle.format(), angle.to_bits());
    let (width, significand) = (format.bits, bits & (format.least_normal() - 1) | format.least_normal());

    // The window starts at the bit whose product with the significand's last is worth two quarter turns.
    let offset = width as i32 - 2 - format.fraction_bits as i32 - format.bias();
    let start = (bits >> format.fraction_bits).convert(AluOp::UConvert, Type::I32) + offset;
    let (first_word, shift) = (start >> width.ilog2(), start & (width - 1));
    let last_first_word = ((2 * format.bias() + offset) / width as i32) as usize;
    let starts_at: Vec<_> = (1..=last_first_word).map(|index| (index, first_word.eq(index as i32))).collect();
    let words = [0, 1, 2, 3].map(|place| {
        let word = |index: usize| word_of_constant(index + place, width);
        starts_at
            .iter()
            .fold(bits.constant(word(0)), |so_far, &(index, holds)| so_far.unless(holds, word(index)))
    });
    let window =
        [0, 1, 2].map(|place| words[place] << shift | words[place + 1] >> 1 >> (shift ^ (width - 1)));

    let [(middle, carried), (_, from_low)] = [window[1], window[2]].map(|word| {
        let (low, high) = word.build(|r| r.umul_extended(significand.value, word.value));
        (word.other(low), word.other(high))
    });
    let (low, high) = (middle + from_low, significand * window[0] + carried);
    let high = high.unless(low.lt(middle), high + 1);

    // A fraction of a half or more counts back from the next quarter turn.
    let sign = (high << 2).binary(AluOp::SShr, width - 1);
    let quarters = ((high >> (width - 2)) - sign).convert(AluOp::UConvert, Type::I32);
    let (high, low, half) = ((high ^ sign) & (u64::MAX >> (66 - width)), low ^ sign, width / 2);
    let halves = [high, low].map(|word| [word >> half, word & (u64::MAX >> (64 - half))]);
    let [a, b, c, d] = [0, 1, 2, 3].map(|place| {
        let digits = halves[place / 2][place % 2].convert(AluOp::UConvert, Type::U32);
        digits.convert(AluOp::UToF, format.scalar) * 2f64.powi(2 - (place as i32 + 1) * half as i32)
    });
    let rest = (Pair::sum(a, b) + c + d) * Pair::constant(PI, 0.5, angle);
    let is_small = angle.lt(FRAC_PI_4);
    (quarters.unless(is_small, 0), rest.unless(sign.ne(0), -rest).unless(is_small, Pair::of(angle)))
}
