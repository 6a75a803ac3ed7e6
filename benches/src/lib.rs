//! What the benchmarks share: the modules that they run on.

use std::path::{Path, PathBuf};
use std::{fs, iter};

use tepui_testing::{files_in, to_words};

/// The project's own shaders.
pub const OWN_SHADERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shaders");

/// A SPIR-V module in memory.
#[derive(Debug)]
pub struct Sample {
    /// The file that it came from.
    pub path: PathBuf,
    /// Its words.
    pub words: Vec<u32>,
}

impl Sample {
    /// A `.spv` file, or every one under a folder.
    pub fn load(path: &Path) -> Vec<Self> {
        let load = |path: PathBuf| {
            let bytes = fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
            Self { words: to_words(&bytes), path }
        };
        files_in(path, &["spv"]).into_iter().map(load).collect()
    }

    /// How many instructions it has.
    pub fn instructions(&self) -> usize {
        count_instructions(&self.words)
    }
}

/// How many instructions a SPIR-V module has.
pub fn count_instructions(words: &[u32]) -> usize {
    const HEADER_WORDS: usize = 5;
    let next = |&at: &usize| words.get(at).map(|word| at + (word >> 16).max(1) as usize);
    iter::successors(Some(HEADER_WORDS), next).count() - 1
}
