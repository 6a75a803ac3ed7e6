//! Double-word arithmetic: a number as the sum of two floats, which has almost twice their precision.
//!
//! The exact sum is Knuth's and the exact product Dekker's. Operands must be finite, or else the low part is NaN.

use std::f64::consts;
use std::ops::{Add, Div, Mul, Neg, Sub};

use tepui_ir::AluOp;

use super::expr::{Expr, Term};
use crate::legalize::floats::format::Format;

/// A real number as the nearest double, and what that leaves over.
pub(super) type Constant = (f64, f64);

pub(super) const PI: Constant = (consts::PI, 1.2246467991473532e-16);
pub(super) const FRAC_1_PI: Constant = (consts::FRAC_1_PI, -1.9678676675182486e-17);
pub(super) const LN_2: Constant = (consts::LN_2, 2.3190468138462996e-17);
pub(super) const LN_10: Constant = (consts::LN_10, -2.1707562233822494e-16);
pub(super) const LOG2_E: Constant = (consts::LOG2_E, 2.0355273740931033e-17);
pub(super) const LOG10_E: Constant = (consts::LOG10_E, 1.098319650216765e-17);
pub(super) const LN_PI: Constant = (1.1447298858494002, 1.0265951162707826e-17);
pub(super) const LN_2PI: Constant = (1.8378770664093456, -7.756588316134483e-17);
pub(super) const TWO_THIRDS: Constant = (2.0 / 3.0, 3.700743415417188e-17);

/// `high + low`, where `low` is worth no more than the last few bits of `high`.
#[derive(Clone, Copy)]
pub(super) struct Pair<'e> {
    pub(super) high: Expr<'e>,
    pub(super) low: Expr<'e>,
}

impl<'e> Pair<'e> {
    pub(super) fn of(high: Expr<'e>) -> Self {
        Self { high, low: high.constant(0.0) }
    }

    /// A constant times a power of two, with the type of `like`.
    pub(super) fn constant((high, low): Constant, factor: f64, like: Expr<'e>) -> Self {
        let nearest = if like.format() == Format::DOUBLE { high } else { (high as f32).into() };
        Self { high: like.constant(nearest * factor), low: like.constant((high - nearest + low) * factor) }
    }

    /// `a + b`, exactly.
    pub(super) fn sum(a: Expr<'e>, b: impl Term<'e>) -> Self {
        let b = b.beside(a);
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// `a + b`, exactly if `a` is 0 or its exponent is at least that of `b`.
    pub(super) fn ordered_sum(a: Expr<'e>, b: Expr<'e>) -> Self {
        let high = a + b;
        Self { high, low: b - (high - a) }
    }

    /// `a * b`. With no `fma`, each factor is cut in two, so that the partial products are exact.
    pub(super) fn product(a: Expr<'e>, b: Expr<'e>) -> Self {
        let high = a * b;
        let low = a.fused(b, || -high).unwrap_or_else(|| {
            let [[a_high, a_low], [b_high, b_low]] = [a, b].map(|factor| {
                let leading = (factor.to_bits() & (u64::MAX << ((factor.precision() + 1) / 2))).as_float();
                [leading, factor - leading]
            });
            a_high * b_high - high + a_high * b_low + a_low * b_high + a_low * b_low
        });
        Self { high, low }
    }

    pub(super) fn rounded(self) -> Expr<'e> {
        self.high + self.low
    }

    /// The pair times a power of two.
    pub(super) fn scaled(self, factor: impl Term<'e>) -> Self {
        Self { high: self.high * factor, low: self.low * factor }
    }

    /// Its value, but `replacement` where the condition holds.
    pub(super) fn unless(self, condition: Expr<'e>, replacement: Self) -> Self {
        Self {
            high: self.high.unless(condition, replacement.high),
            low: self.low.unless(condition, replacement.low),
        }
    }

    /// The square root of 0 or of a normal number, by one Newton step from the device's estimate.
    pub(super) fn sqrt(self) -> Self {
        let square = self.high;
        let inverse = refined(square.unary(AluOp::InverseSqrt), |y| y + y * (square * y * y - 1.0) * -0.5);
        let inverse = inverse.unless(square.eq(0.0), 0.0);
        let root = square * inverse;
        let near = Self::product(root, root);
        Self::ordered_sum(root, (square - near.high - near.low + self.low) * inverse * 0.5)
    }
}

/// An estimate that is good to a few ULP. Vulkan promises no more of doubles than of floats, so they take two steps.
fn refined<'e>(estimate: Expr<'e>, step: impl Fn(Expr<'e>) -> Expr<'e>) -> Expr<'e> {
    (0..estimate.by_format(0, 2)).fold(estimate, |estimate, _| step(estimate))
}

/// `1 / x` to a few ULP. Both must be normal.
pub(super) fn reciprocal(x: Expr<'_>) -> Expr<'_> {
    refined(x.constant(1.0) / x, |y| y - y * (x * y - 1.0))
}

impl Add for Pair<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum = Self::sum(self.high, other.high);
        Self::ordered_sum(sum.high, sum.low + (self.low + other.low))
    }
}

impl<'e, T: Term<'e>> Add<T> for Pair<'e> {
    type Output = Self;

    fn add(self, other: T) -> Self {
        let sum = Self::sum(self.high, other);
        Self::ordered_sum(sum.high, sum.low + self.low)
    }
}

impl Neg for Pair<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Sub for Pair<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Pair<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let product = Self::product(self.high, other.high);
        Self { low: product.low + (self.high * other.low + self.low * other.high), ..product }
    }
}

impl<'e> Mul<Expr<'e>> for Pair<'e> {
    type Output = Self;

    fn mul(self, factor: Expr<'e>) -> Self {
        let product = Self::product(self.high, factor);
        Self { low: product.low + self.low * factor, ..product }
    }
}

/// The divisor and its reciprocal must both be normal.
impl Div for Pair<'_> {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        let inverse = reciprocal(divisor.high);
        let quotient = self.high * inverse;
        let near = divisor * quotient;
        Self::ordered_sum(quotient, (self.high - near.high - near.low + self.low) * inverse)
    }
}
