//! What is known of one integer, and what each operation makes of it.

/// The bits of an integer that are known, and the range that it lies in when read as unsigned.
///
/// Each tightens the other. For a vector it holds of every lane, and a boolean is an integer of one bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownInt {
    /// All ones, in the integer's width.
    mask: u64,
    ones: u64,
    unknown: u64,
    min: u64,
    max: u64,
}

fn low_mask(count: u32) -> u64 {
    crate::constant::low_bits(u64::MAX, count)
}

impl KnownInt {
    /// Any integer of this width, which is from 1 to 64.
    pub fn any(bits: u32) -> Self {
        let mask = low_mask(bits);
        Self { mask, ones: 0, unknown: mask, min: 0, max: mask }
    }

    /// One number, cut to this width.
    pub fn constant(bits: u32, number: u64) -> Self {
        let mask = low_mask(bits);
        Self { mask, ones: number & mask, unknown: 0, min: number & mask, max: number & mask }
    }

    /// The same, also known to lie from `min` to `max`.
    #[must_use]
    pub fn within(self, min: u64, max: u64) -> Self {
        let (min, max) = (self.min.max(min), self.max.min(max));
        // The numbers in a range share the bits above the highest in which its ends differ.
        let varying = low_mask(64 - (min ^ max).leading_zeros());
        // Facts contradict each other only in code that never runs.
        if min > max || (min ^ self.ones) & !varying & !self.unknown != 0 {
            return self;
        }
        let (ones, unknown) = (self.ones | min & !varying, self.unknown & varying);
        Self { mask: self.mask, ones, unknown, min: min.max(ones), max: max.min(ones | unknown) }
    }

    /// The bits that are surely 1.
    pub fn ones(self) -> u64 {
        self.ones
    }

    /// The bits that are surely 0.
    pub fn zeros(self) -> u64 {
        self.mask & !(self.ones | self.unknown)
    }

    /// The bits that may be either.
    pub fn unknown(self) -> u64 {
        self.unknown
    }

    /// The least that it can be.
    pub fn min(self) -> u64 {
        self.min
    }

    /// The most that it can be.
    pub fn max(self) -> u64 {
        self.max
    }

    /// The number, if it can be only one.
    pub fn as_constant(self) -> Option<u64> {
        (self.min == self.max).then_some(self.min)
    }

    /// Whether its sign bit is 0, so that signed and unsigned operations agree on it.
    pub fn is_non_negative(self) -> bool {
        self.max <= self.mask >> 1
    }

    /// Whether it can be this number.
    pub fn admits(self, number: u64) -> bool {
        (self.min..=self.max).contains(&number) && number & !self.unknown == self.ones
    }

    /// What is known of a number that is this one or `other`.
    #[must_use]
    pub fn join(self, other: Self) -> Self {
        self.with_bits(self.ones, self.unknown | other.unknown | self.ones ^ other.ones)
            .within(self.min.min(other.min), self.max.max(other.max))
    }

    pub(super) fn bits(self) -> u32 {
        self.mask.count_ones()
    }

    pub(super) fn is_any(self) -> bool {
        self.unknown == self.mask && (self.min, self.max) == (0, self.mask)
    }

    /// The largest number of its width.
    pub(super) fn unsigned_limit(self) -> u64 {
        self.mask
    }

    /// How many of the lowest bits are all known.
    pub(in crate::analysis) fn known_low_bits(self) -> u32 {
        (self.unknown | !self.mask).trailing_zeros()
    }

    /// A number of the same width, of which only these bits are known.
    fn with_bits(self, ones: u64, unknown: u64) -> Self {
        let (ones, unknown) = (ones & !unknown & self.mask, unknown & self.mask);
        Self { mask: self.mask, ones, unknown, min: ones, max: ones | unknown }
    }

    /// A number of the same width that shares only the lowest `count` bits with this one.
    pub(super) fn low_bits(self, count: u32) -> Self {
        self.with_bits(self.ones, self.unknown | !low_mask(count))
    }

    /// Narrows it by the range that an operation would give if it did not wrap. `limit` is the most that the operation
    /// promises to give.
    fn within_unwrapped(self, min: u128, max: u128, limit: Option<u64>) -> Self {
        match limit {
            Some(limit) if min <= u128::from(limit) => {
                self.within(min as u64, max.min(u128::from(limit)) as u64)
            }
            _ if min >> self.bits() == max >> self.bits() => {
                self.within(min as u64 & self.mask, max as u64 & self.mask)
            }
            _ => self,
        }
    }

    pub(super) fn not(self) -> Self {
        Self { ones: self.zeros(), min: self.mask - self.max, max: self.mask - self.min, ..self }
    }

    pub(super) fn and(self, other: Self) -> Self {
        let (ones, possible) = (self.ones & other.ones, !self.zeros() & !other.zeros());
        self.with_bits(ones, possible & !ones).within(0, self.max.min(other.max))
    }

    pub(super) fn or(self, other: Self) -> Self {
        self.not().and(other.not()).not()
    }

    pub(super) fn xor(self, other: Self) -> Self {
        self.with_bits(self.ones ^ other.ones, self.unknown | other.unknown)
    }

    pub(super) fn add(self, other: Self, limit: Option<u64>) -> Self {
        // A carry is known where it is the same with every unknown bit 0 as with every one 1.
        let least = self.ones.wrapping_add(other.ones);
        let most = least.wrapping_add(self.unknown).wrapping_add(other.unknown);
        let sum = |a: u64, b: u64| u128::from(a) + u128::from(b);
        self.with_bits(least, (least ^ most) | self.unknown | other.unknown).within_unwrapped(
            sum(self.min, other.min),
            sum(self.max, other.max),
            limit,
        )
    }

    pub(super) fn subtract(self, other: Self) -> Self {
        self.not().add(other, None).not()
    }

    pub(super) fn multiply(self, other: Self, limit: Option<u64>) -> Self {
        // The lowest unknown bit of each factor is moved up by the zeros that the other ends in.
        let reach = |a: Self, b: Self| a.unknown.trailing_zeros() + (b.ones | b.unknown).trailing_zeros();
        let known = reach(self, other).min(reach(other, self));
        let product = |a: u64, b: u64| u128::from(a) * u128::from(b);
        self.with_bits(self.ones.wrapping_mul(other.ones), !low_mask(known)).within_unwrapped(
            product(self.min, other.min),
            product(self.max, other.max),
            limit,
        )
    }

    /// `None` if the divisor may be 0.
    pub(super) fn divide(self, divisor: Self) -> Option<Self> {
        let max = self.max.checked_div(divisor.min)?;
        Some(Self::any(self.bits()).within(self.min / divisor.max, max))
    }

    /// `None` if the divisor may be 0.
    pub(super) fn remainder(self, divisor: Self) -> Option<Self> {
        let kept = (divisor.ones | divisor.unknown).trailing_zeros();
        (divisor.min != 0).then(|| self.low_bits(kept).within(0, self.max.min(divisor.max - 1)))
    }

    /// `None` if the count may reach the width.
    pub(super) fn shift_left(self, count: Self) -> Option<Self> {
        let [least, most] = self.shift_counts(count)?;
        let shifted = if least == most {
            self.with_bits(self.ones << least, self.unknown << least)
        } else {
            self.with_bits(0, !low_mask((self.ones | self.unknown).trailing_zeros() + least))
        };
        Some(shifted.within_unwrapped(u128::from(self.min) << least, u128::from(self.max) << most, None))
    }

    /// Fills with zeros. `None` if the count may reach the width.
    pub(super) fn shift_right(self, count: Self) -> Option<Self> {
        let [least, most] = self.shift_counts(count)?;
        let unknown = if least == most { self.unknown >> least } else { self.mask };
        Some(self.with_bits(self.ones >> least, unknown).within(self.min >> most, self.max >> least))
    }

    fn shift_counts(self, count: Self) -> Option<[u32; 2]> {
        (count.max < self.bits().into()).then_some([count.min as u32, count.max as u32])
    }

    pub(super) fn lesser(self, other: Self) -> Self {
        self.join(other).within(0, self.max.min(other.max))
    }

    pub(super) fn greater(self, other: Self) -> Self {
        self.join(other).within(self.min.max(other.min), self.mask)
    }

    /// Zero-extended or cut.
    pub(super) fn resize(self, bits: u32) -> Self {
        let resized = Self::any(bits).with_bits(self.ones, self.unknown);
        resized.within_unwrapped(self.min.into(), self.max.into(), None)
    }

    /// Sign-extended or cut.
    pub(super) fn resize_signed(self, bits: u32) -> Self {
        let resized = self.resize(bits);
        if bits <= self.bits() || self.is_non_negative() { resized } else { resized.low_bits(self.bits()) }
    }

    /// The number with its sign bit flipped, whose unsigned order is the signed order of the original.
    pub(super) fn flip_sign(self) -> Self {
        self.add(Self::constant(self.bits(), self.mask ^ self.mask >> 1), None)
    }

    pub(super) fn is_less(self, other: Self) -> Self {
        Self::verdict(self.max < other.min, self.min >= other.max)
    }

    pub(super) fn is_equal(self, other: Self) -> Self {
        let differs = self.ones & other.zeros() | self.zeros() & other.ones != 0;
        let is_apart = differs || self.max < other.min || other.max < self.min;
        Self::verdict(self.as_constant().is_some() && self.as_constant() == other.as_constant(), is_apart)
    }

    fn verdict(always: bool, never: bool) -> Self {
        if always || never { Self::constant(1, always.into()) } else { Self::any(1) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is known of a few numbers, of which it returns one.
    fn sample(rng: &mut fastrand::Rng, bits: u32) -> (KnownInt, u64) {
        let (base, spread) = (rng.u64(..) >> rng.u32(..64), low_mask(rng.u32(..=bits)) << rng.u32(..3));
        let base = if rng.bool() { base } else { !base };
        let numbers = [(); 3].map(|()| base.wrapping_add(rng.u64(..) & spread) & low_mask(bits));
        (
            numbers.map(|it| KnownInt::constant(bits, it)).into_iter().reduce(KnownInt::join).unwrap(),
            numbers[0],
        )
    }

    #[test]
    fn each_operation_admits_what_its_operands_give() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for bits in [1, 3, 5, 8, 32, 64].into_iter().flat_map(|bits| [bits; 4000]) {
            let ((a, x), (b, y)) = (sample(rng, bits), sample(rng, bits));
            let signed = (x << (64 - bits)) as i64 >> (64 - bits);
            let unless_wrapping = |exact: u128| exact <= u128::from(a.mask);
            let cases = [
                (Some(a.not()), !x),
                (Some(a.and(b)), x & y),
                (Some(a.or(b)), x | y),
                (Some(a.xor(b)), x ^ y),
                (Some(a.add(b, None)), x.wrapping_add(y)),
                (
                    unless_wrapping(u128::from(x) + u128::from(y)).then(|| a.add(b, Some(a.mask))),
                    x.wrapping_add(y),
                ),
                (Some(a.subtract(b)), x.wrapping_sub(y)),
                (Some(a.multiply(b, None)), x.wrapping_mul(y)),
                (
                    unless_wrapping(u128::from(x) * u128::from(y)).then(|| a.multiply(b, Some(a.mask))),
                    x.wrapping_mul(y),
                ),
                (a.divide(b), x / y.max(1)),
                (a.remainder(b), x % y.max(1)),
                (a.shift_left(b), x << y.min(63)),
                (a.shift_right(b), x >> y.min(63)),
                (Some(a.lesser(b)), x.min(y)),
                (Some(a.greater(b)), x.max(y)),
                (Some(a.resize(4)), x),
                (Some(a.resize_signed(16)), signed as u64),
                (Some(a.flip_sign()), x ^ 1 << (bits - 1)),
                (Some(a.is_less(b)), (x < y).into()),
                (Some(a.is_equal(b)), (x == y).into()),
            ];
            for (index, (known, number)) in cases.into_iter().enumerate() {
                let holds = known.is_none_or(|known| known.admits(number & known.mask));
                assert!(holds, "case {index} of {x} in {a:x?} and {y} in {b:x?} gives {known:x?}");
            }
        }
    }
}
