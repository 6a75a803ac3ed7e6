//! Finds the shaders under a folder.

use std::collections::HashSet;
use std::path::{self, Path, PathBuf};
use std::{fmt, fs};

use walkdir::{DirEntry, WalkDir};

use crate::Error;
use crate::spirv::{self, Fault};

/// A SPIR-V binary in memory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Shader {
    /// The file that it came from.
    pub path: PathBuf,
    /// Its words, in the host's byte order.
    pub words: Vec<u32>,
}

/// A file that is left out of a benchmark.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exclusion {
    /// The file.
    pub path: PathBuf,
    /// Why it is left out.
    pub cause: String,
}

impl Exclusion {
    pub(crate) fn new(path: &Path, cause: impl fmt::Display) -> Self {
        Self { path: path.into(), cause: cause.to_string() }
    }
}

/// The shaders that a benchmark runs on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Corpus {
    /// The SPIR-V files, in the order of their paths.
    pub shaders: Vec<Shader>,
    /// The other files.
    pub skipped: Vec<Exclusion>,
}

impl Corpus {
    /// Loads every SPIR-V file under a folder, or one file.
    ///
    /// Files are told apart by content, not by name. Each one that is not a whole SPIR-V binary is skipped, with a
    /// message on standard error. Symbolic links are followed, and a file that several paths lead to is loaded once.
    ///
    /// # Errors
    ///
    /// If the folder cannot be read, or holds no SPIR-V.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let root = path.as_ref();
        let absolute = || path::absolute(root).unwrap_or_else(|_| root.into());
        if !root.is_file() {
            fs::read_dir(root).map_err(|cause| Error::Unreadable { path: absolute(), cause })?;
        }

        let mut seen = HashSet::new();
        let is_new = |entry: &DirEntry| entry.path().canonicalize().map_or(true, |path| seen.insert(path));
        let mut corpus = Self { shaders: Vec::new(), skipped: Vec::new() };
        for entry in
            WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_new)
        {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) => match spirv::read(entry.path()) {
                    Ok(words) => corpus.shaders.push(Shader { path: entry.into_path(), words }),
                    Err(fault) => corpus.skip(entry.path(), fault),
                },
                Err(error) => {
                    let path = error.path().unwrap_or(root).to_owned();
                    match error.into_io_error() {
                        Some(cause) => corpus.skip(&path, Fault::Unreadable(cause)),
                        None => corpus.skip(&path, "it links to a folder that contains it"),
                    }
                }
            }
        }
        if corpus.shaders.is_empty() { Err(Error::NoShaders(absolute())) } else { Ok(corpus) }
    }

    fn skip(&mut self, path: &Path, cause: impl fmt::Display) {
        eprintln!("skipping {}: {cause}", path.display());
        self.skipped.push(Exclusion::new(path, cause));
    }
}
