//! Floats of 16, 32 and 64 bits.
//!
//! Each step is done in `f64` and then rounded to the format. That is exact for the basic operations and
//! the square root, since `f64` has more than twice the precision of the narrower formats.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::integer::{Int, Word};
use crate::FloatFormat;

/// A number that a float of `bits` bits holds exactly. Its operators round to that format.
#[derive(Clone, Copy)]
pub(super) struct Float {
    pub(super) value: f64,
    bits: u32,
}

impl Float {
    /// The float nearest to `value`.
    #[inline]
    pub(super) fn new(value: f64, bits: u32) -> Self {
        let value = match bits {
            32 => (value as f32).into(),
            64 => value,
            _ => decode_half(encode_half(value)),
        };
        Self { value, bits }
    }

    #[inline]
    pub(super) fn decode(word: u64, bits: u32) -> Self {
        let value = match bits {
            32 => f32::from_bits(word as u32).into(),
            64 => f64::from_bits(word),
            _ => decode_half(word),
        };
        Self { value, bits }
    }

    #[inline]
    pub(super) fn encode(self) -> u64 {
        match (self.bits, self.value.is_nan()) {
            (32, false) => (self.value as f32).to_bits().into(),
            (64, false) => self.value.to_bits(),
            (_, false) => encode_half(self.value),
            (32, true) => 0x7fc0 << 16,
            (64, true) => 0x7ff8 << 48,
            (_, true) => 0x7e00,
        }
    }

    /// The nearest float of the same format.
    #[inline]
    pub(super) fn like(self, value: f64) -> Self {
        Self::new(value, self.bits)
    }

    pub(super) fn map(self, function: impl FnOnce(f64) -> f64) -> Self {
        self.like(function(self.value))
    }

    /// `self * factor + term`, rounded once.
    pub(super) fn fused(self, factor: Self, term: Self) -> Self {
        self.like(match self.bits {
            32 => (self.value as f32).mul_add(factor.value as f32, term.value as f32).into(),
            // With halves, `f64` holds the sum exactly unless one part is far too small to sway the rounding.
            _ => self.value.mul_add(factor.value, term.value),
        })
    }

    /// The lesser, or the other if one is NaN. Negative zero is the lesser zero.
    pub(super) fn min(self, other: Self) -> Self {
        let is_less = !other.value.is_nan() && other.value.total_cmp(&self.value).is_lt();
        if self.value.is_nan() || is_less { other } else { self }
    }

    pub(super) fn max(self, other: Self) -> Self {
        -(-self).min(-other)
    }

    pub(super) fn clamp(self, low: f64, high: f64) -> Self {
        self.max(self.like(low)).min(self.like(high))
    }

    /// The remainder, with the sign of the divisor.
    pub(super) fn modulo(self, divisor: Self) -> Self {
        let remainder = self.value % divisor.value;
        let wraps = remainder != 0.0 && (remainder < 0.0) != (divisor.value < 0.0);
        self.like(if wraps { remainder + divisor.value } else { remainder.abs().copysign(divisor.value) })
    }

    /// The significand, of magnitude in [0.5, 1), and the exponent. `None` for infinities and NaN.
    pub(super) fn split_exponent(self) -> Option<(Self, i32)> {
        let (significand, exponent) = split_exponent(self.value);
        self.value.is_finite().then(|| (self.like(significand), exponent))
    }

    /// The float times 2 to the `exponent`, rounded once.
    pub(super) fn scale(self, exponent: i32) -> Self {
        let (significand, own) = split_exponent(self.value);
        let total = (own + exponent).clamp(-2000, 2000);
        // The first product is exact.
        self.like(significand * power_of_two(total / 2) * power_of_two(total - total / 2))
    }

    /// The float nearest to an unsigned integer.
    pub(super) fn from_unsigned<W: Word>(word: W, bits: u32) -> Self {
        // What is dropped sticks in the last bit kept, so that only the final rounding counts.
        let kept = if bits == 64 { 64 } else { f64::MANTISSA_DIGITS };
        let dropped = (W::BITS - word.leading_zeros()).saturating_sub(kept);
        let sticky = u64::from(word & W::ones(dropped) != W::ZERO);
        Self::new(((word >> dropped).low() | sticky) as f64 * power_of_two(dropped as i32), bits)
    }

    /// The float rounded toward zero, if an integer of that width and signedness holds it.
    pub(super) fn to_int<W: Word>(self, bits: u32, signed: bool) -> Option<Int<W>> {
        let whole = self.value.trunc();
        let end = power_of_two(bits as i32 - i32::from(signed));
        (if signed { -end..end } else { 0.0..end }).contains(&whole).then(|| {
            let shift = (split_exponent(whole).1 - 64).max(0);
            let top = (whole.abs() * power_of_two(-shift)) as u64;
            let magnitude = Int::new(W::from(top) << shift as u32, bits);
            if whole < 0.0 { -magnitude } else { magnitude }
        })
    }
}

fn encode_half(value: f64) -> u64 {
    FloatFormat::F16.encode(value).expect("halves can be encoded")
}

fn decode_half(word: u64) -> f64 {
    FloatFormat::F16.decode(word).expect("halves can be decoded")
}

/// For exponents of normal numbers.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

fn split_exponent(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let boost = if value.is_subnormal() { 64 } else { 0 };
    let bits = (value * power_of_two(boost)).to_bits();
    let significand = f64::from_bits(bits & !(0x7ff << 52) | 1022 << 52);
    (significand, (bits >> 52 & 0x7ff) as i32 - 1022 - boost)
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Float {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                self.like(self.value.$method(other.value))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Float {
    type Output = Self;

    fn neg(self) -> Self {
        Self { value: -self.value, ..self }
    }
}
