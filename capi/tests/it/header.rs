//! The committed header is what cbindgen makes of the sources.

use std::{env, fs};

use crate::{CRATE, text};

#[test]
fn the_header_is_current() {
    let mut config = cbindgen::Config::from_file(format!("{CRATE}/cbindgen.toml")).unwrap();
    let version = text(tepui_capi::tepui_version());
    config.after_includes =
        Some(format!("\n// The version of this header.\n#define TEPUI_VERSION \"{version}\""));
    let builder = cbindgen::Builder::new().with_config(config).with_src(format!("{CRATE}/src/lib.rs"));
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);

    let path = format!("{CRATE}/include/tepui.h");
    if env::var_os("TEPUI_BLESS").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    let is_current = fs::read(&path).unwrap() == generated;
    assert!(is_current, "tepui.h is out of date; run `TEPUI_BLESS=1 cargo test -p tepui-capi header`");
}

#[test]
fn the_manual_names_every_function() {
    let header = fs::read_to_string(format!("{CRATE}/include/tepui.h")).unwrap();
    let manual = fs::read_to_string(format!("{CRATE}/../docs/c-api.md")).unwrap();
    let words = header.split(|c: char| !c.is_alphanumeric() && c != '_');
    let functions: Vec<_> = words.filter(|word| word.starts_with("tepui_")).collect();
    let missing: Vec<_> = functions.iter().filter(|name| !manual.contains(&format!("`{name}`"))).collect();
    assert!(!functions.is_empty() && missing.is_empty(), "docs/c-api.md lacks {missing:?}");
}
