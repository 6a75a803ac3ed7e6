//! Floats that are likely to show a fault, as bits.

use fastrand::Rng;
use tepui_ir::{FloatFormat, Module, Type};

#[derive(Clone, Copy)]
pub(super) struct Floats {
    pub(super) format: FloatFormat,
    fraction_bits: u32,
}

impl Floats {
    pub(super) fn of(ty: Type) -> Option<Self> {
        let format = Module::new().types().float_format(ty)?;
        Some(Self { format, fraction_bits: format.encode(f64::INFINITY)?.trailing_zeros() })
    }

    pub(super) fn bits(self, number: f64) -> u64 {
        self.format.encode(number).unwrap()
    }

    pub(super) fn number(self, bits: u64) -> f64 {
        self.format.decode(bits).unwrap()
    }

    /// The distance between the floats on either side of a finite number.
    pub(super) fn ulp(self, number: f64) -> f64 {
        let binade = f64::from_bits(number.to_bits() & f64::INFINITY.to_bits());
        binade.max(self.format.least_normal()) * 0.5f64.powi(self.fraction_bits as i32)
    }

    pub(super) fn edges(self) -> Vec<u64> {
        let [one, infinity] = [1.0, f64::INFINITY].map(|number| self.bits(number));
        let normal = 1 << self.fraction_bits;
        let mut edges = vec![1, normal - 1, normal, one - 1, one + 1, infinity - 1, infinity + 1];
        edges.extend(
            [0.0, -0.0, 0.5, 1.0, -1.0, -2.5, f64::INFINITY, f64::NEG_INFINITY].map(|it| self.bits(it)),
        );
        edges
    }

    /// A finite float, often with long runs of one bit, and often of a size near that of `other` or at a format's limits.
    pub(super) fn near(self, rng: &mut Rng, other: u64) -> u64 {
        let (places, top) = (self.fraction_bits, (self.bits(f64::INFINITY) >> self.fraction_bits) as i64);
        let mask = (1u64 << places) - 1;
        let fraction = match rng.u8(..6) {
            0 => rng.u64(..) << rng.u32(..places),
            1 => (1u64 << rng.u32(..=places)).wrapping_sub(1 << rng.u32(..places)),
            2 => other.wrapping_add_signed(rng.i64(-2..=2)),
            _ => rng.u64(..),
        };
        let exponent = match rng.u8(..8) {
            0 | 1 => rng.i64(0..top),
            2 => rng.choice([0, top, top / 4, top * 3 / 4]).unwrap() + rng.i64(-2..=2),
            3 => top / 2 + rng.choice([-149, -126, -24, -14, 15, 127]).unwrap() + rng.i64(-1..=1),
            4 => top / 2 + rng.i64(-3..=i64::from(places) + 12),
            5 => ((other >> places) as i64 & top) + rng.i64(-1..=1),
            _ => ((other >> places) as i64 & top) + rng.i64(-4 - i64::from(places)..=4),
        };
        u64::from(rng.bool()) << (self.format.bits() - 1)
            | (exponent.clamp(0, top - 1) as u64) << places
            | fraction & mask
    }
}

/// Sets of operands, one after another: the edge values of each against those of the others, and then a sweep.
pub(super) fn rows(types: &[Type], sweep: usize) -> Vec<u64> {
    let mut rng = Rng::with_seed(types.len() as u64);
    let formats: Vec<_> = types.iter().map(|&ty| Floats::of(ty)).collect();
    let integers = [0, 1, -1, 14, -25, 127, -150, 277, 1023, -1075, -2098, i32::MAX.into(), i64::MIN]
        .map(|it| it as u64);
    let edges: Vec<_> = formats.iter().map(|it| it.map_or(integers.into(), Floats::edges)).collect();
    let mut rows = Vec::new();
    for first in 0..edges[0].len() {
        for second in 0..edges.get(1).map_or(1, Vec::len) {
            rows.extend(
                edges.iter().zip([first, second, rng.usize(..integers.len())]).map(|(all, at)| all[at]),
            );
        }
    }
    for _ in 0..sweep {
        for (index, format) in formats.iter().enumerate() {
            let number = match (format, index) {
                (None, _) => (rng.i64(..) << rng.u32(..40) >> rng.u32(..64)) as u64,
                (Some(floats), 0) => floats.near(&mut rng, floats.bits(1.0)),
                (Some(floats), 1) => floats.near(&mut rng, rows[rows.len() - 1]),
                // The term of an `fma` matters most where it nearly cancels the product.
                (Some(floats), _) => {
                    let product = floats.number(rows[rows.len() - 2]) * floats.number(rows[rows.len() - 1]);
                    floats.near(&mut rng, floats.bits(product))
                }
            };
            rows.push(number);
        }
    }
    rows
}

/// How many random sets of operands an op gets. `TEPUI_SEEDS=0..100` makes that 100 times as many.
pub(super) fn sweep(usual: usize) -> usize {
    usual * tepui_testing::seeds_or(0..1).count()
}
