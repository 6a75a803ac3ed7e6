//! Small random changes to an input, for the seeded mutation tests and the fuzzer.
//!
//! They follow the input's structure, so that many results get past the reader to the passes behind it. Each takes
//! its spare parts from a *donor*: another input of the same kind, or the same one.

mod binary;
mod spirv;
mod text;

pub use binary::{damage_binary, reseal_binary};
pub use spirv::damage_spirv;
pub use text::damage_text;

use fastrand::Rng;

/// Numbers at which a width, a count or a size changes its kind.
fn edge(rng: &mut Rng) -> u64 {
    match rng.u8(..4) {
        0 | 1 => rng.u64(..10),
        2 => 1 << rng.u32(..8),
        _ => (1u128 << [7, 8, 16, 20, 24, 28, 30, 31, 32, 63, 64][rng.usize(..11)]) as u64,
    }
    .wrapping_sub(u64::from(rng.u8(..4) == 0))
}

/// One of the items that pass the test, with its index.
fn pick<'a, T>(rng: &mut Rng, items: &'a [T], test: impl Fn(usize, &T) -> bool) -> Option<(usize, &'a T)> {
    let start = rng.usize(..=items.len());
    (start..items.len()).chain(0..start).map(|at| (at, &items[at])).find(|&(at, item)| test(at, item))
}

/// Removes, repeats, moves or borrows a few items in a row.
fn rearrange<T: Clone>(rng: &mut Rng, items: &mut Vec<T>, donor: &[T]) {
    let mut run = |length: usize| {
        let start = rng.usize(..=length);
        start..length.min(start + if rng.bool() { 1 } else { rng.usize(1..8) })
    };
    let (own, borrowed) = (run(items.len()), run(donor.len()));
    let near = own.end.saturating_add_signed(rng.isize(-12..12));
    let (to, inserted) = match rng.u8(..4) {
        0 => return drop(items.drain(own)),
        1 => (near, items[own].to_vec()),
        2 => (near, items.drain(own).collect()),
        _ => (own.start, donor[borrowed].to_vec()),
    };
    let to = to.min(items.len());
    items.splice(to..to, inserted);
}
