//! Integers of any width, held in a machine word or in 256 bits.

use std::cmp::Ordering;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use ethnum::U256;

/// What holds a lane.
pub(super) trait Word:
    Copy
    + Ord
    + From<u64>
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    const BITS: u32;
    const ZERO: Self;

    fn read(words: &[u64]) -> Self;
    fn write(self, words: &mut [u64]);
    fn low(self) -> u64;
    fn wrapping_add(self, other: Self) -> Self;
    fn wrapping_mul(self, other: Self) -> Self;
    fn count_ones(self) -> u32;
    fn leading_zeros(self) -> u32;
    fn trailing_zeros(self) -> u32;
    fn reverse_bits(self) -> Self;
    fn swap_bytes(self) -> Self;

    /// The lowest `count` bits set.
    #[inline]
    fn ones(count: u32) -> Self {
        if count == 0 { Self::ZERO } else { !Self::ZERO >> (Self::BITS - count) }
    }
}

macro_rules! inherent {
    ($($name:ident($($other:ident)?) -> $result:ty;)*) => {$(
        #[inline]
        fn $name(self $(, $other: Self)?) -> $result {
            Self::$name(self $(, $other)?)
        }
    )*};
}

macro_rules! inherent_methods {
    () => {
        inherent! {
            wrapping_add(other) -> Self;
            wrapping_mul(other) -> Self;
            count_ones() -> u32;
            leading_zeros() -> u32;
            trailing_zeros() -> u32;
            reverse_bits() -> Self;
            swap_bytes() -> Self;
        }
    };
}

impl Word for u64 {
    const BITS: u32 = 64;
    const ZERO: Self = 0;

    #[inline]
    fn read(words: &[u64]) -> Self {
        words[0]
    }

    #[inline]
    fn write(self, words: &mut [u64]) {
        words[0] = self;
    }

    #[inline]
    fn low(self) -> u64 {
        self
    }

    inherent_methods!();
}

impl Word for U256 {
    const BITS: u32 = 256;
    const ZERO: Self = U256::ZERO;

    fn read(words: &[u64]) -> Self {
        words.iter().rev().fold(U256::ZERO, |high, &word| high << 64 | Self::from(word))
    }

    fn write(self, words: &mut [u64]) {
        for (word, shift) in words.iter_mut().zip((0..256u32).step_by(64)) {
            *word = (self >> shift).as_u64();
        }
    }

    fn low(self) -> u64 {
        self.as_u64()
    }

    inherent_methods!();
}

/// An integer of `bits` bits. Its operators wrap, and compare as unsigned.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Int<W> {
    pub(super) word: W,
    pub(super) bits: u32,
}

impl<W: Word> Int<W> {
    /// `word`, cut to the width.
    pub(super) fn new(word: W, bits: u32) -> Self {
        Self { word: word & !W::ZERO >> (W::BITS - bits), bits }
    }

    /// Another integer of the same width.
    pub(super) fn like(self, word: W) -> Self {
        Self::new(word, self.bits)
    }

    pub(super) fn number(self, number: i64) -> Self {
        let magnitude = self.like(number.unsigned_abs().into());
        if number < 0 { -magnitude } else { magnitude }
    }

    pub(super) fn is_zero(self) -> bool {
        self.word == W::ZERO
    }

    pub(super) fn is_negative(self) -> bool {
        self.word >> (self.bits - 1) != W::ZERO
    }

    pub(super) fn magnitude(self) -> Self {
        if self.is_negative() { -self } else { self }
    }

    /// A key that orders as the signed value does.
    pub(super) fn signed(self) -> W {
        self.word ^ W::from(1) << (self.bits - 1)
    }

    pub(super) fn signed_min(self, other: Self) -> Self {
        if other.signed() < self.signed() { other } else { self }
    }

    pub(super) fn signed_max(self, other: Self) -> Self {
        if other.signed() > self.signed() { other } else { self }
    }

    pub(super) fn sign(self) -> Self {
        let order: Ordering = self.signed().cmp(&self.like(W::ZERO).signed());
        self.number(order as i64)
    }

    pub(super) fn sign_extend(self, bits: u32) -> Self {
        Self::new(if self.is_negative() { self.word | !W::ones(self.bits) } else { self.word }, bits)
    }

    /// The unsigned value, if it is less than `limit`.
    pub(super) fn below(self, limit: u32) -> Option<u32> {
        (self.word < u64::from(limit).into()).then(|| self.word.low() as u32)
    }

    /// The signed value, clamped to `limit` either way.
    pub(super) fn clamped(self, limit: u32) -> i32 {
        let magnitude = self.magnitude().below(limit).unwrap_or(limit) as i32;
        if self.is_negative() { -magnitude } else { magnitude }
    }

    pub(super) fn unsigned_divide(self, divisor: Self) -> Option<(Self, Self)> {
        (!divisor.is_zero())
            .then(|| (self.like(self.word / divisor.word), self.like(self.word % divisor.word)))
    }

    /// The quotient and the remainder. `None` too where the quotient would overflow.
    pub(super) fn signed_divide(self, divisor: Self) -> Option<(Self, Self)> {
        let (quotient, remainder) = self.magnitude().unsigned_divide(divisor.magnitude())?;
        let signs_differ = self.is_negative() != divisor.is_negative();
        (signs_differ || !quotient.is_negative()).then(|| {
            (
                if signs_differ { -quotient } else { quotient },
                if self.is_negative() { -remainder } else { remainder },
            )
        })
    }

    pub(super) fn signed_modulo(self, divisor: Self) -> Option<Self> {
        let (_, remainder) = self.signed_divide(divisor)?;
        let wraps = !remainder.is_zero() && remainder.is_negative() != divisor.is_negative();
        Some(if wraps { remainder + divisor } else { remainder })
    }

    /// The high half of the unsigned product, by long multiplication of half words.
    pub(super) fn unsigned_high(self, other: Self) -> Self {
        let half = W::BITS / 2;
        let split = |word: W| (word & W::ones(half), word >> half);
        // With one factor at the top of the word, the product's high word is the half that is wanted.
        let ((a0, a1), (b0, b1)) = (split(self.word << (W::BITS - self.bits)), split(other.word));
        let first = a1.wrapping_mul(b0).wrapping_add(a0.wrapping_mul(b0) >> half);
        let second = a0.wrapping_mul(b1).wrapping_add(split(first).0);
        self.like(a1.wrapping_mul(b1).wrapping_add(first >> half).wrapping_add(second >> half))
    }

    pub(super) fn signed_high(self, other: Self) -> Self {
        let correction = |a: Self, b: Self| if a.is_negative() { b } else { b.like(W::ZERO) };
        self.unsigned_high(other) - correction(self, other) - correction(other, self)
    }

    /// Whether the signed sum is out of range.
    pub(super) fn sum_overflows(self, other: Self) -> bool {
        self.is_negative() == other.is_negative() && (self + other).is_negative() != self.is_negative()
    }

    /// Whether the signed difference is out of range.
    pub(super) fn difference_overflows(self, other: Self) -> bool {
        self.is_negative() != other.is_negative() && (self - other).is_negative() != self.is_negative()
    }

    /// Whether the signed product is out of range.
    pub(super) fn product_overflows(self, other: Self) -> bool {
        self.signed_high(other) != self.number(-i64::from((self * other).is_negative()))
    }

    /// The end of the signed range on this integer's side of 0.
    pub(super) fn signed_limit(self) -> Self {
        let most = self.like(W::ones(self.bits - 1));
        if self.is_negative() { !most } else { most }
    }

    /// Shifted left, if it is 0 or the count is less than `limit`.
    pub(super) fn shifted_within(self, count: Self, limit: u32) -> Option<Self> {
        Some(if self.is_zero() { self } else { self.like(self.word << count.below(limit)?) })
    }

    pub(super) fn leading_zeros(self) -> u32 {
        self.word.leading_zeros() - (W::BITS - self.bits)
    }

    /// The offset and the length of a bit field, if it lies within the integer.
    pub(super) fn field(self, offset: Self, count: Self) -> Option<(u32, u32)> {
        let offset = offset.below(self.bits + 1)?;
        let count = count.below(self.bits - offset + 1)?;
        // An empty field may start at the width, which is too far to shift by.
        Some((if count == 0 { 0 } else { offset }, count))
    }

    /// The index of the highest set bit, or -1.
    pub(super) fn highest_bit(self) -> Self {
        self.number(i64::from(W::BITS - self.word.leading_zeros()) - 1)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident |$a:ident, $b:ident| $word:expr;)*) => {$(
        impl<W: Word> $operator for Int<W> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                let ($a, $b) = (self.word, other.word);
                self.like($word)
            }
        }
    )*};
}
operators! {
    Add add |a, b| a.wrapping_add(b);
    Sub sub |a, b| !(!a).wrapping_add(b);
    Mul mul |a, b| a.wrapping_mul(b);
    BitAnd bitand |a, b| a & b;
    BitOr bitor |a, b| a | b;
    BitXor bitxor |a, b| a ^ b;
}

impl<W: Word> Neg for Int<W> {
    type Output = Self;

    fn neg(self) -> Self {
        self.like(W::ZERO) - self
    }
}

impl<W: Word> Not for Int<W> {
    type Output = Self;

    fn not(self) -> Self {
        self.like(!self.word)
    }
}
