//! Damaged input is refused, or else becomes a valid module that no pass panics on.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use fastrand::Rng;
use tepui::{Error, Options, Pipeline};
use tepui_testing::{build_shader, feature_shaders, hazards, seeds_or, to_bytes};

static ORIGINALS: LazyLock<Vec<Vec<u32>>> = LazyLock::new(|| {
    let assembled = hazards().into_iter().filter(|case| case.path().extension().unwrap() == "spvasm");
    feature_shaders().into_iter().map(build_shader).chain(assembled.map(|case| case.spirv())).collect()
});

/// Says whether the input was read. Any refusal will do, except one that blames a pass.
fn compile(input: &[u8], rng: &mut Rng) -> bool {
    let Ok(mut module) = tepui::read(input) else { return false };
    let mut options = Options::default();
    (options.optimize, options.lower_io) = (rng.bool(), rng.bool().then(Default::default));
    options.legalize.set(tepui::lower::Features::SCALARIZE, rng.u8(..4) == 0);
    match Pipeline::standard(options).validate_each(true).run(&mut module) {
        Err(error @ (Error::Invalid(_) | Error::Broken { .. })) => panic!("{error}"),
        Err(_) => {}
        Ok(_) => {
            tepui::read(module.to_string().as_bytes()).unwrap_or_else(|error| panic!("{error}"));
            drop((tepui::reflect::Reflection::of(&module), tepui::write(module)));
        }
    }
    true
}

fn survives(count: u64, damage: impl Fn(&[u32], &mut Rng) -> Vec<u8>) {
    let (mut read, mut failed) = (0, Vec::new());
    for seed in seeds_or(0..count) {
        let rng = &mut Rng::with_seed(seed);
        let input = damage(&ORIGINALS[rng.usize(..ORIGINALS.len())], rng);
        match catch_unwind(AssertUnwindSafe(|| compile(&input, rng))) {
            Ok(was_read) => read += u64::from(was_read),
            Err(_) => failed.push(seed),
        }
    }
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
    assert!(read > 0, "nothing got past the reader");
}

fn instructions(mut words: &[u32]) -> Vec<Vec<u32>> {
    std::iter::from_fn(|| words.split_off(..(*words.first()? >> 16) as usize).map(Vec::from)).collect()
}

#[test]
fn damaged_spirv() {
    survives(4000, |original, rng| {
        let (header, mut list) = (&original[..5], instructions(&original[5..]));
        for _ in 0..rng.usize(1..4) {
            let (at, other) = (rng.usize(..list.len()), rng.usize(..list.len()));
            let word = rng.usize(..list[at].len());
            match rng.u8(..8) {
                0 => drop(list.remove(at)),
                1 => list.swap(at, other),
                2 => list[at][0] = list[at][0] & !0xffff | list[other][0] & 0xffff,
                3 => list[at][word] ^= 1 << rng.u32(..32),
                4 => list[at][word] = [0, 1, i32::MAX as u32, u32::MAX][rng.usize(..4)],
                _ => *list[at].get_mut(word.max(1)).unwrap_or(&mut 0) = rng.u32(..header[3]),
            }
        }
        to_bytes(&[header, &list.concat()].concat())
    });
}

#[test]
fn damaged_text() {
    survives(1500, |original, rng| {
        let mut module = tepui::spirv::front::read_words(original).unwrap();
        let mut options = Options::default();
        options.lower_io = rng.bool().then(Default::default);
        // Where lowering is refused, what it leaves is one more kind of damage.
        drop(Pipeline::standard(options).run(&mut module));
        let text = module.to_string();
        let mut pieces: Vec<&str> = text.split_inclusive([' ', '\n', '(', '<']).collect();
        let (at, other) = (rng.usize(..pieces.len()), rng.usize(..pieces.len()));
        let is_alike = |piece: &&&str| piece.bytes().next() == pieces[at].bytes().next();
        pieces[at] = match rng.u8(..6) {
            0 => "",
            1 => pieces[other],
            2 => ["0, ", "4294967295, ", "u7 ", "-1\n"][rng.usize(..4)],
            _ => pieces[other..].iter().find(is_alike).unwrap_or(&""),
        };
        pieces.concat().into()
    });
}
