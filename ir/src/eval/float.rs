//! Floats of 16, 32 and 64 bits.
//!
//! Each step is done in `f64` and then rounded to the format. That is exact for the basic operations and
//! the square root, since `f64` has more than twice the precision of the narrower formats. The other rounding
//! modes start from the nearest float, and step to its neighbour if the rounding error has the wrong sign.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::integer::{Int, Word};
use crate::{FloatFormat, Rounding};

/// How results are rounded, and whether denormals become zero.
#[derive(Clone, Copy, Debug)]
pub(super) struct FloatModes {
    pub(super) rounding: Rounding,
    pub(super) flushes: bool,
}

impl Default for FloatModes {
    fn default() -> Self {
        Self { rounding: Rounding::NearestEven, flushes: false }
    }
}

/// A number that a float of `bits` bits holds exactly. Its operators round to that format, under its modes.
#[derive(Clone, Copy)]
pub(super) struct Float {
    pub(super) value: f64,
    bits: u32,
    modes: FloatModes,
}

impl Float {
    /// The float that `value` rounds to.
    #[inline]
    pub(super) fn new(value: f64, bits: u32, modes: FloatModes) -> Self {
        Self { value, bits, modes }.like(value)
    }

    #[inline]
    pub(super) fn decode(word: u64, bits: u32, modes: FloatModes) -> Self {
        let value = match bits {
            32 => f32::from_bits(word as u32).into(),
            64 => f64::from_bits(word),
            _ => decode_half(word),
        };
        Self { value, bits, modes }.flushed()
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

    /// The float of the same format that `value` rounds to.
    #[inline]
    pub(super) fn like(self, value: f64) -> Self {
        self.rounded(value, || 0.0)
    }

    /// Rounds an exact result, of which `value` is the nearest `f64`. `excess` has the sign of their difference.
    #[inline]
    fn rounded(self, value: f64, excess: impl FnOnce() -> f64) -> Self {
        let nearest = match self.bits {
            32 => (value as f32).into(),
            64 => value,
            _ => decode_half(encode_half(value)),
        };
        let float = Self { value: nearest, ..self };
        match self.modes.rounding {
            Rounding::NearestEven | Rounding::OfEntryPoint => float,
            _ => float.directed(if nearest == value { excess() } else { value - nearest }),
        }
        .flushed()
    }

    /// Moves the nearest float to its neighbour, if the exact result lies on the side that the mode rounds to.
    #[cold]
    fn directed(self, excess: f64) -> Self {
        let is_too_large = if self.value.is_sign_negative() { excess > 0.0 } else { excess < 0.0 };
        let moves = match self.modes.rounding {
            Rounding::Up => excess > 0.0,
            Rounding::Down => excess < 0.0,
            _ => is_too_large && self.value != 0.0,
        };
        match (moves, is_too_large) {
            (false, _) => self,
            (true, true) => Self::decode(self.encode() - 1, self.bits, self.modes),
            (true, false) => Self::decode(self.encode() + 1, self.bits, self.modes),
        }
    }

    #[inline]
    fn flushed(self) -> Self {
        let format = || match self.bits {
            32 => FloatFormat::F32,
            64 => FloatFormat::F64,
            _ => FloatFormat::F16,
        };
        if self.modes.flushes && self.value.abs() < format().least_normal() {
            return Self { value: 0f64.copysign(self.value), ..self };
        }
        self
    }

    /// The rounded sum of two exact terms.
    #[inline]
    fn sum(self, a: f64, b: f64) -> Self {
        // Terms that cancel give -0 when rounding down, and +0 otherwise.
        let sum = if self.modes.rounding == Rounding::Down { -(-a - b) } else { a + b };
        self.rounded(sum, || if a.abs() < b.abs() { a - (sum - b) } else { b - (sum - a) })
    }

    pub(super) fn map(self, function: impl FnOnce(f64) -> f64) -> Self {
        self.like(function(self.value))
    }

    /// `self * factor + term`, rounded once. Doubles that are not rounded to nearest are rounded twice, as Vulkan allows.
    pub(super) fn fused(self, factor: Self, term: Self) -> Self {
        if self.modes.rounding != Rounding::NearestEven {
            let product = if self.bits == 64 { (self * factor).value } else { self.value * factor.value };
            return self.sum(product, term.value);
        }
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
        self.like(scaled(self.value, exponent))
    }

    /// The float that an integer with this magnitude and sign rounds to.
    pub(super) fn from_integer<W: Word>(word: W, is_negative: bool, bits: u32, modes: FloatModes) -> Self {
        // What is dropped sticks in the last bit kept, so that only the final rounding counts.
        let kept = if bits == 64 { 64 } else { f64::MANTISSA_DIGITS };
        let dropped = (W::BITS - word.leading_zeros()).saturating_sub(kept);
        let top = (word >> dropped).low() | u64::from(word & W::ones(dropped) != W::ZERO);
        let scale = power_of_two(dropped as i32) * if is_negative { -1.0 } else { 1.0 };
        let excess = || (i128::from(top) - top as f64 as i128) as f64 * scale;
        Self { value: 0.0, bits, modes }.rounded(top as f64 * scale, excess)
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

fn scaled(value: f64, exponent: i32) -> f64 {
    let (significand, own) = split_exponent(value);
    let total = (own + exponent).clamp(-2000, 2000);
    // The first product is exact.
    significand * power_of_two(total / 2) * power_of_two(total - total / 2)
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

impl Add for Float {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.sum(self.value, other.value)
    }
}

impl Sub for Float {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.sum(self.value, -other.value)
    }
}

impl Mul for Float {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        let product = self.value * other.value;
        self.rounded(product, || excess_of_product(self.value, other.value, product))
    }
}

impl Div for Float {
    type Output = Self;

    #[inline]
    fn div(self, other: Self) -> Self {
        let quotient = self.value / other.value;
        self.rounded(quotient, || excess_of_quotient(self.value, other.value, quotient))
    }
}

// These two find the sign of a rounding error among the significands, where it cannot underflow.
fn excess_of_product(a: f64, b: f64, product: f64) -> f64 {
    let [(a, a_exponent), (b, b_exponent)] = [a, b].map(split_exponent);
    a.mul_add(b, -scaled(product, -a_exponent - b_exponent))
}

fn excess_of_quotient(a: f64, b: f64, quotient: f64) -> f64 {
    let [(a, a_exponent), (b, b_exponent)] = [a, b].map(split_exponent);
    (-scaled(quotient, b_exponent - a_exponent)).mul_add(b, a) * b.signum()
}

impl Neg for Float {
    type Output = Self;

    fn neg(self) -> Self {
        Self { value: -self.value, ..self }
    }
}
