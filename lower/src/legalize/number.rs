//! The little arithmetic on constants of up to 256 bits that masks and reciprocals need.

use ethnum::U256;
use tepui_ir::{Constant, Module, Type, Value};

/// An unsigned number, which wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Number(U256);

impl Number {
    pub(super) const ZERO: Self = Self(U256::ZERO);

    /// The number whose bits below `count` are what `bit` says.
    pub(super) fn from_fn(count: u32, bit: impl Fn(u32) -> bool) -> Self {
        Self((0..count).rev().fold(U256::ZERO, |high, index| high << 1u32 | U256::from(bit(index))))
    }

    /// The number with its `count` lowest bits set.
    pub(super) fn ones(count: u32) -> Self {
        Self(U256::MAX.checked_shr(256 - count).unwrap_or(U256::ZERO))
    }

    /// The value of an integer constant, or of every lane of one if they agree.
    pub(super) fn of(module: &Module, value: Value) -> Option<Self> {
        match module.constant(value)? {
            &Constant::Scalar(bits) => Some(Self(bits.into())),
            Constant::Wide(words) => Some(Self(
                words.iter().rev().fold(U256::ZERO, |high, &word| high << 64u32 | U256::from(word)),
            )),
            Constant::Composite(lanes) if lanes.iter().all(|&lane| lane == lanes[0]) => {
                Self::of(module, lanes[0])
            }
            _ => None,
        }
    }

    /// The constant of this type, cut to its width, in every lane.
    pub(super) fn constant(self, module: &mut Module, ty: Type) -> Value {
        module.const_wide(ty, [0, 64, 128, 192u32].map(|shift| (self.0 >> shift).as_u64()))
    }

    pub(super) fn bit(self, index: u32) -> bool {
        (self.0 >> index).as_u32() & 1 == 1
    }

    /// The 32-bit word at `index`, from the lowest.
    pub(super) fn word(self, index: u32) -> u32 {
        (self.0 >> (32 * index)).as_u32()
    }

    /// How many bits it takes to write.
    pub(super) fn length(self) -> u32 {
        256 - self.0.leading_zeros()
    }

    pub(super) fn is_power_of_two(self) -> bool {
        self.0.is_power_of_two()
    }

    /// The number with bit `bits - 1` copied into all above it.
    pub(super) fn sign_extended(self, bits: u32) -> Self {
        if self.bit(bits - 1) { Self(self.0 | !Self::ones(bits).0) } else { self }
    }

    pub(super) fn negated(self) -> Self {
        Self(self.0.wrapping_neg())
    }

    pub(super) fn trailing_zeros(self) -> u32 {
        self.0.trailing_zeros()
    }

    pub(super) fn shifted_right(self, count: u32) -> Self {
        Self(self.0 >> count)
    }

    /// The shortest reciprocal of `bits` bits that serves for dividends up to 2 to the `dividend_bits`.
    ///
    /// The number must not be a power of two.
    pub(super) fn reciprocal(self, bits: u32, dividend_bits: u32) -> Reciprocal {
        // One step of the long division of a power of two.
        let doubled = |(quotient, remainder): (U256, U256)| {
            let (twice, overflows) = remainder.overflowing_add(remainder);
            let fits = overflows || twice >= self.0;
            (quotient << 1u32 | U256::from(fits), if fits { twice.wrapping_sub(self.0) } else { twice })
        };
        let (mut quotient, mut remainder) =
            (0..bits).fold((U256::ZERO, U256::ONE), |state, _| doubled(state));
        let mut shift = 0;
        loop {
            // The error times the largest dividend must not pass the scale, 2^(bits + shift).
            let is_rounded_up = Self(self.0 - remainder - 1).length() <= bits + shift - dividend_bits;
            if is_rounded_up || shift == self.length() - 1 {
                return Reciprocal {
                    multiplier: Self(quotient + U256::from(is_rounded_up)),
                    shift,
                    is_rounded_up,
                };
            }
            (quotient, remainder) = doubled((quotient, remainder));
            shift += 1;
        }
    }
}

/// `2^(bits + shift) / divisor`, as an integer of `bits` bits.
pub(super) struct Reciprocal {
    pub(super) multiplier: Number,
    pub(super) shift: u32,
    /// False if rounding up would be too far off, so that it is rounded down.
    pub(super) is_rounded_up: bool,
}
