//! Compares the public items of each library with its list in `api/`. With `TEPUI_BLESS=1`, it writes the lists.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

const LIBRARIES: &[&str] = &[
    "tepui",
    "tepui-exec",
    "tepui-ir",
    "tepui-lower",
    "tepui-memory-model",
    "tepui-opt",
    "tepui-spirv-back",
    "tepui-spirv-front",
];

/// Methods that say no more than the line of their `impl`.
const DERIVED: &[&str] = &["clone", "cmp", "default", "eq", "fmt", "hash", "partial_cmp"];

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let target = folder.join("../target");
    let mut rustdoc = Command::new(env!("CARGO"));
    rustdoc.args(["doc", "--quiet", "--locked", "--no-deps", "--all-features", "--target-dir"]).arg(&target);
    rustdoc.args(LIBRARIES.iter().flat_map(|name| ["--package", name])).current_dir(folder);
    // Only a nightly rustdoc writes JSON without this.
    rustdoc.env("RUSTDOCFLAGS", "-Z unstable-options --output-format json");
    if !rustdoc.env("RUSTC_BOOTSTRAP", LIBRARIES.join(",").replace('-', "_")).status()?.success() {
        return Err("rustdoc failed".into());
    }

    let mut differs = false;
    for name in LIBRARIES {
        let items = items(&target.join("doc"), &name.replace('-', "_"))?;
        let path = folder.join(format!("{name}.txt"));
        if env::var_os("TEPUI_BLESS").is_some_and(|value| value == "1") {
            fs::write(&path, items.iter().flat_map(|item| [item, "\n"]).collect::<String>())?;
        }
        let listed: BTreeSet<_> = fs::read_to_string(&path)?.lines().map(String::from).collect();
        let found: BTreeSet<_> = items.into_iter().collect();
        listed.difference(&found).for_each(|item| eprintln!("{name}: gone: {item}"));
        found.difference(&listed).for_each(|item| eprintln!("{name}: new:  {item}"));
        differs |= listed != found;
    }
    if differs {
        eprintln!(
            "What has been released must stay. To list what is new: TEPUI_BLESS=1 cargo run -p tepui-api"
        );
    }
    Ok(if differs { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn items(folder: &Path, library: &str) -> Result<Vec<String>, Box<dyn Error>> {
    let json = folder.join(library).with_extension("json");
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let mut seen = BTreeSet::new();
    let items = api.items().map(|item| without_modules(&without_layout(&item.to_string()), library));
    Ok(items.filter(|item| is_telling(item) && seen.insert(item.clone())).collect())
}

/// Drops every `repr`, since no layout is promised.
fn without_layout(item: &str) -> String {
    item.split_inclusive("] ").filter(|part| !part.starts_with("#[repr(")).collect()
}

/// Drops the modules from the paths into other crates, since rustdoc names private ones there.
fn without_modules(item: &str, library: &str) -> String {
    let is_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let shorten = |path: &str| match path.split("::").collect::<Vec<_>>()[..] {
        ["core" | "alloc" | "std", .., name] => name.into(),
        [other, .., name] if other != library && other.starts_with(char::is_lowercase) => {
            format!("{other}::{name}")
        }
        _ => path.to_string(),
    };
    item.split_inclusive(|c| !is_path(c)).map(shorten).collect()
}

/// Of the traits that the compiler implements, only the lack of `Send` or `Sync` is listed.
fn is_telling(item: &str) -> bool {
    let implements = |name: &&str| item.starts_with("impl") && item.contains(&format!("{name} for "));
    let is_method = |name: &&str| ['(', '<'].iter().any(|next| item.contains(&format!("::{name}{next}")));
    let automatic = [" Send", " Sync", "Unpin", "UnwindSafe", "Freeze", "StructuralPartialEq"];
    !automatic.iter().any(implements) && !DERIVED.iter().any(is_method)
}

#[test]
fn no_layout_is_listed() {
    assert_eq!(without_layout("#[repr(packed(4))] pub struct Inst(_)"), "pub struct Inst(_)");
    assert_eq!(without_layout("#[non_exhaustive] #[repr(u8)] pub enum Op"), "#[non_exhaustive] pub enum Op");
    assert_eq!(without_layout("pub fn f() -> &[u8] where T: Copy"), "pub fn f() -> &[u8] where T: Copy");
}
