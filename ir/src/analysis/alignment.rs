//! What arithmetic tells of a number's low bits.

use super::integers::known_int_within;
use crate::{Alignment, Extent, Module};

/// How many definitions one question may read. Offsets are long sums, and few of them are asked about.
const FUEL: u32 = 96;

/// What is known of an offset modulo a power of two, from the arithmetic that gives it.
///
/// A symbolic extent may hold any integer value here, not only a module-level one.
pub fn alignment_of(module: &Module, offset: Extent) -> Alignment {
    match offset {
        Extent::Fixed(number) => Alignment::new(0, number),
        Extent::Symbolic(value) => {
            known_int_within(module, value, FUEL).map_or_else(Alignment::default, |known| {
                Alignment::new(1 << known.known_low_bits().min(Alignment::MAX.ilog2()), known.ones() as u32)
            })
        }
    }
}

impl Alignment {
    /// What is known of the sum of two numbers.
    pub fn of_sum(a: Self, b: Self) -> Self {
        a.plus_multiple_of(b.multiple()).plus(b.offset().into())
    }

    /// What is known of the product of two numbers.
    pub fn of_product(a: Self, b: Self) -> Self {
        let unknown =
            (a.multiple() * b.multiple()) | (a.multiple() * b.offset()) | (b.multiple() * a.offset());
        Self::new(unknown, a.offset() * b.offset())
    }
}
