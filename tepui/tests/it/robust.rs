//! Robust code never faults, whatever its indices, and changes nothing where they are in range.

use fastrand::Rng;
use tepui::Module;
use tepui_exec::{FindingKind, Job};
use tepui_testing::{build_shader, read_spirv};

use crate::address_formats::{compiled, interpret, on_the_driver};

const LOWERINGS: [Option<&str>; 7] = [
    None,
    Some(""),
    Some("ubo=index-offset64,ssbo=index-offset64,shared=offset16,function=offset16,private=offset32"),
    Some("ubo=global64,ssbo=global64"),
    Some("ubo=global32,ssbo=global2x32"),
    Some("ubo=global2x32,ssbo=global64-offset32"),
    Some("ubo=bounded-global64,ssbo=bounded-global64"),
];

/// The sizes of the uniform buffer, the two lists and the output, when each is all there.
const FULL: [usize; 4] = [96, 80, 80, 8];

fn shader() -> Module {
    read_spirv(&build_shader("tests/shaders/wild_indices.comp"))
}

fn robust(module: &Module, lowering: Option<&str>, optimize: bool) -> Module {
    compiled(module.clone(), |options| {
        (options.robust, options.optimize) = (true, optimize);
        options.lower_io = lowering.map(|list| list.parse().unwrap());
    })
}

fn job(indices: [i32; 16], [given, first, second, out]: [usize; 4]) -> String {
    let push: Vec<i32> = indices.into_iter().chain([20, 21, 22]).collect();
    // As floats these bytes are 12.08, which converts to an integer.
    let [given, first, second, out] = [given, first, second, out].map(|bytes| "41".repeat(bytes));
    format!(
        r#"{{"push_constants": {{"i32": {push:?}}}, "buffers": [
            {{"name": "given", "binding": 0, "uniform": true, "hex": "{given}"}},
            {{"name": "first", "binding": 1, "hex": "{first}"}},
            {{"name": "second", "binding": 1, "element": 1, "hex": "{second}"}},
            {{"name": "out", "binding": 2, "hex": "{out}"}}
        ]}}"#
    )
}

/// Often just out of range, or such that some stride takes the offset to where it wraps.
fn wild_index(rng: &mut Rng) -> i32 {
    match rng.u32(0..4) {
        0 => rng.i32(..),
        1 => (1i32 << rng.u32(24..32)).wrapping_sub(rng.i32(0..6)),
        _ => rng.i32(-3..8),
    }
}

#[test]
fn robust_code_never_faults() {
    let (module, mut rng, mut faults) = (shader(), Rng::with_seed(1), 0);
    for (lowering, optimize) in LOWERINGS.into_iter().flat_map(|list| [(list, false), (list, true)]) {
        let robust = robust(&module, lowering, optimize);
        for _ in 0..40 {
            // A buffer may end anywhere, though derefs cannot tell if it ends before its runtime array.
            let least = if lowering.is_some() { [0; 4] } else { [96, 16, 16, 4] };
            let sizes = [0, 1, 2, 3].map(|buffer| rng.usize(least[buffer]..=FULL[buffer]));
            let text = job([(); 16].map(|()| wild_index(&mut rng)), sizes);
            let job = Job::parse(&text).unwrap();
            interpret(&robust, &job)
                .unwrap_or_else(|error| panic!("{lowering:?}: {error}\n{text}\n{robust}"));
            faults += u32::from(interpret(&module, &job).is_err());
        }
    }
    assert!(faults > 500, "the original faults on only {faults} jobs");
}

#[test]
fn robust_code_changes_nothing_in_range() {
    let (module, mut rng) = (shader(), Rng::with_seed(2));
    for lowering in LOWERINGS {
        let robust = robust(&module, lowering, rng.bool());
        for _ in 0..8 {
            let job = Job::parse(&job([(); 16].map(|()| rng.i32(0..2)), FULL)).unwrap();
            assert_eq!(interpret(&robust, &job).unwrap().buffers, interpret(&module, &job).unwrap().buffers);
        }
    }
}

#[test]
fn a_bounded_format_alone_keeps_accesses_within_their_buffers() {
    let lowered = |list: &str| compiled(shader(), |options| options.lower_io = Some(list.parse().unwrap()));
    let (bounded, unbounded) = (lowered("ssbo=bounded-global64"), lowered("ssbo=global64-offset32"));
    // The last pair of bytes straddles the end, lies past it, or ends where offsets wrap.
    for index in [1, 2, -3, i32::MAX - 2] {
        let mut indices = [0; 16];
        indices[15] = index;
        let job = Job::parse(&job(indices, [96, 80, 80, 7])).unwrap();
        assert_eq!(interpret(&bounded, &job).unwrap().get("out").unwrap().bytes[4..], [0x41; 3]);
        let fault = interpret(&unbounded, &job).unwrap_err();
        assert_eq!(fault.finding().map(|finding| finding.kind), Some(FindingKind::OutOfBounds));
    }
}

#[test]
fn the_driver_agrees_with_the_interpreter_on_wild_indices() {
    let (module, mut rng) = (shader(), Rng::with_seed(3));
    for lowering in [LOWERINGS[0], LOWERINGS[1], LOWERINGS[3], LOWERINGS[6]] {
        let robust = robust(&module, lowering, true);
        for _ in 0..2 {
            let text = job([(); 16].map(|()| wild_index(&mut rng)), FULL);
            let driven = on_the_driver(&robust, &Job::parse(&text).unwrap());
            for buffer in interpret(&robust, &Job::parse(&text).unwrap()).unwrap().buffers {
                assert_eq!(driven.bytes(&buffer.name), buffer.bytes, "{lowering:?}\n{text}");
            }
        }
    }
}
