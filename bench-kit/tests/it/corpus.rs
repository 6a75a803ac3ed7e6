//! Loading a folder that holds more than SPIR-V.

use std::fs;
use std::path::Path;

use tempfile::{TempDir, tempdir};
use tepui_bench::Corpus;

use crate::support::SHADERS;

fn shader() -> Vec<u8> {
    fs::read(format!("{SHADERS}/particles.spv")).unwrap()
}

/// A folder that holds `good.spv`.
fn folder() -> TempDir {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("good.spv"), shader()).unwrap();
    folder
}

#[test]
fn skips_what_is_no_spirv_and_says_why() {
    let good = shader();
    let cases = [
        (&b""[..], "it is empty"),
        (b"#version 450\n", "it lacks SPIR-V's magic number"),
        (&good[..2], "it lacks SPIR-V's magic number"),
        (&good[..8], "it is truncated: it ends in its header"),
        (&good[..20], "it is truncated: it ends before its first function"),
        (&good[..24], "it is truncated: it ends in the middle of an instruction"),
        (&good[..good.len() - 4], "it is truncated: it ends in the middle of a function"),
        (&good[..good.len() - 1], "it is truncated: it ends in the middle of a word"),
        (&[&good[..], &[0; 4]].concat(), "it has an instruction of 0 words"),
    ];
    let folder = folder();
    let bad = folder.path().join("bad.spv");
    for (bytes, cause) in cases {
        fs::write(&bad, bytes).unwrap();
        let Corpus { shaders, skipped, .. } = Corpus::load(&folder).unwrap();
        assert_eq!((shaders.len(), skipped.len()), (1, 1), "{cause}");
        assert_eq!((&skipped[0].path, skipped[0].cause.as_str()), (&bad, cause));
    }
}

#[test]
fn takes_either_byte_order_under_any_name_at_any_depth() {
    let folder = folder();
    let swapped: Vec<u8> = shader().chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    fs::create_dir(folder.path().join("inner")).unwrap();
    fs::write(folder.path().join("inner/swapped.bin"), swapped).unwrap();
    let [good, swapped] = Corpus::load(&folder).unwrap().shaders.try_into().unwrap();
    assert!(swapped.path.ends_with("inner/swapped.bin"));
    assert_eq!(swapped.words, good.words);
}

#[test]
fn takes_a_single_file() {
    assert_eq!(Corpus::load(folder().path().join("good.spv")).unwrap().shaders.len(), 1);
}

#[test]
fn a_missing_or_empty_folder_is_an_error_that_names_it() {
    let message = |path: &Path| format!("{:?}", Corpus::load(path).unwrap_err());
    let empty = tempdir().unwrap();
    let missing = empty.path().join("missing");
    assert_eq!(message(empty.path()), format!("{} holds no SPIR-V", empty.path().display()));
    assert!(message(&missing).starts_with(&format!("cannot read {}: ", missing.display())));
}

#[cfg(unix)]
#[test]
fn survives_links_that_loop_dangle_or_repeat() {
    let folder = folder();
    for (link, target) in [("dangling", "gone"), ("itself", "itself"), ("parent", "."), ("twin", "good.spv")]
    {
        std::os::unix::fs::symlink(target, folder.path().join(link)).unwrap();
    }
    let Corpus { shaders, skipped, .. } = Corpus::load(&folder).unwrap();
    assert_eq!(shaders.len(), 1);
    let [dangling, itself, parent] = skipped.try_into().unwrap();
    assert!(dangling.path.ends_with("dangling") && dangling.cause.starts_with("it cannot be read"));
    assert!(itself.path.ends_with("itself") && itself.cause.starts_with("it cannot be read"));
    assert_eq!(parent.cause, "it links to a folder that contains it");
}
