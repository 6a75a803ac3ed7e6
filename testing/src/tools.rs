//! Finds SPIRV-Tools, glslang, lavapipe and LLVM.
//!
//! The places, in order: the prefix in `$TEPUI_TOOLS`, the prefix that `scripts/test` fills
//! (`~/.cache/tepui/tools`), and the system.

use std::env;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;

fn prefixes() -> Vec<PathBuf> {
    let home_cache = || env::home_dir().map(|home| home.join(".cache"));
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(home_cache);
    let chosen = env::var_os("TEPUI_TOOLS").map(PathBuf::from);
    chosen.into_iter().chain(cache.map(|cache| cache.join("tepui/tools"))).collect()
}

fn missing(what: &str) -> ! {
    panic!(
        "{what} is not installed. Run scripts/test, which installs the tools that the tests need, \
         or set TEPUI_TOOLS to a prefix that holds them."
    )
}

/// The path of a program, such as `spirv-val`.
pub fn program(name: &str) -> PathBuf {
    find(name).unwrap_or_else(|| missing(name))
}

/// The path of `llc` or `clang`, from LLVM 19 or later. A name with no version comes last, since that is often older.
pub fn llvm_program(name: &str) -> PathBuf {
    (19..40).find_map(|version| find(&format!("{name}-{version}"))).unwrap_or_else(|| program(name))
}

fn find(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = prefixes().into_iter().map(|prefix| prefix.join("bin")).chain(env::split_paths(&path));
    let file = format!("{name}{}", env::consts::EXE_SUFFIX);
    folders.map(|folder| folder.join(&file)).find(|path| path.is_file())
}

/// Whether SPIRV-Tools knows the newest extensions. If not, it says aloud what is skipped for that.
pub fn are_recent(skipped: &str) -> bool {
    const YEAR: u32 = 2026;
    let printed =
        Command::new(program("spirv-val")).arg("--version").output().expect("spirv-val runs").stdout;
    let printed = String::from_utf8_lossy(&printed);
    let year = printed.split(|c: char| !c.is_ascii_digit()).find_map(|number| number.parse::<u32>().ok());
    let is_recent = year.expect("spirv-val prints its version") >= YEAR;
    if !is_recent {
        // The test harness would hide what `eprintln!` prints.
        let notice = format!("SKIPPED, for want of SPIRV-Tools {YEAR} or later: {skipped}\n");
        io::stderr().write_all(notice.as_bytes()).expect("standard error is open");
    }
    is_recent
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
