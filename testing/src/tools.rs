//! Finds SPIRV-Tools, glslang and lavapipe.
//!
//! The places, in order: the prefix in `$TEPUI_TOOLS`, the prefix that `scripts/test` fills
//! (`~/.cache/tepui/tools`), and the system.

use std::env;
use std::path::PathBuf;

fn prefixes() -> Vec<PathBuf> {
    let home_cache = || env::home_dir().map(|home| home.join(".cache"));
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(home_cache);
    let chosen = env::var_os("TEPUI_TOOLS").map(PathBuf::from);
    chosen.into_iter().chain(cache.map(|cache| cache.join("tepui/tools"))).collect()
}

fn missing(what: &str) -> ! {
    panic!(
        "{what} is not installed. Run scripts/test, which installs SPIRV-Tools, glslang and lavapipe, \
         or set TEPUI_TOOLS to a prefix that holds them."
    )
}

/// The path of a program, such as `spirv-val`.
pub fn program(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = prefixes().into_iter().map(|prefix| prefix.join("bin")).chain(env::split_paths(&path));
    let file = format!("{name}{}", env::consts::EXE_SUFFIX);
    folders.map(|folder| folder.join(&file)).find(|path| path.is_file()).unwrap_or_else(|| missing(name))
}

/// What to hand the dynamic loader for a shared library: its path in a prefix, or else its bare name.
pub fn library(file_name: &str) -> PathBuf {
    let mut paths = prefixes().into_iter().map(|prefix| prefix.join("lib").join(file_name));
    paths.find(|path| path.is_file()).unwrap_or_else(|| file_name.into())
}

/// The manifest that tells the Vulkan loader where lavapipe is.
pub(crate) fn lavapipe_manifest() -> PathBuf {
    let prefixes = prefixes().into_iter().chain(["/usr/local".into(), "/usr".into()]);
    let names = [format!("lvp_icd.{}.json", env::consts::ARCH), "lvp_icd.json".into()];
    prefixes
        .flat_map(|prefix| names.clone().map(|name| prefix.join("share/vulkan/icd.d").join(name)))
        .find(|path| path.is_file())
        .unwrap_or_else(|| missing("lavapipe"))
}
