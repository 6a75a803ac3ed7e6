//! Damaged input is refused, or else nothing behind its reader panics on it.

mod originals;
mod targets;

use std::panic::catch_unwind;

use fastrand::Rng;
use tepui_testing::{damage_binary, damage_spirv, damage_text, seeds_or, to_bytes};

fn survives<T: Clone>(
    count: u64,
    target: fn(&[u8]) -> bool,
    originals: &[T],
    damage: impl Fn(&mut Rng, &T, &T) -> T,
    encode: impl Fn(T, u32) -> Vec<u8>,
) {
    let (seeds, mut read, mut failed) = (seeds_or(0..count), 0, Vec::new());
    for seed in seeds.clone() {
        let rng = &mut Rng::with_seed(seed);
        let [original, other] = [(); 2].map(|()| &originals[rng.usize(..originals.len())]);
        let mut input = damage(rng, original, other);
        if rng.u8(..4) == 0 {
            input = damage(rng, &input, original);
        }
        let input = encode(input, seed as u32);
        match catch_unwind(|| target(&input)) {
            Ok(was_read) => read += u64::from(was_read),
            Err(_) => failed.push(seed),
        }
    }
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
    assert!(read >= (seeds.end - seeds.start) / 10, "only {read} got past the reader");
}

fn text_survives(
    count: u64,
    target: fn(&[u8]) -> bool,
    originals: &[String],
    encode: fn(String, u32) -> String,
) {
    let damage = |rng: &mut Rng, text: &String, donor: &String| damage_text(rng, text, donor);
    survives(count, target, originals, damage, |text, seed| encode(text, seed).into());
}

#[test]
fn damaged_spirv() {
    let damage = |rng: &mut Rng, words: &Vec<u32>, donor: &Vec<u32>| damage_spirv(rng, words, donor);
    survives(1500, targets::spirv, &originals::spirv(), damage, |mut words, seed| {
        words[targets::SEED_WORD] = seed;
        to_bytes(&words)
    });
}

#[test]
fn damaged_text() {
    text_survives(800, targets::text, &originals::text(), |text, seed| format!("// {seed}\n{text}"));
}

#[test]
fn damaged_binaries() {
    let damage = |rng: &mut Rng, bytes: &Vec<u8>, donor: &Vec<u8>| damage_binary(rng, bytes, donor);
    survives(2000, targets::binary, &originals::binaries(), damage, |bytes, _| bytes);
}

#[test]
fn damaged_jobs() {
    text_survives(300, targets::job, &originals::jobs(), |text, _| text);
}

#[test]
fn damaged_litmus_tests() {
    text_survives(3000, targets::litmus, &originals::litmus_tests(), |text, _| text);
}

#[test]
fn damaged_models() {
    text_survives(1500, targets::cat, &originals::models(), |text, _| text);
}
