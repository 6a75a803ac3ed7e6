//! Why a benchmark could not run at all.

use std::path::PathBuf;
use std::{fmt, io};

use crate::Exclusion;
use crate::report::ByCause;

/// Why a benchmark could not run. A fault in only some of the files is an [`Exclusion`] instead.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The folder is missing, or cannot be listed.
    #[error("cannot read {}: {cause}", path.display())]
    #[non_exhaustive]
    Unreadable {
        /// The folder, as an absolute path, since Cargo chooses the folder that a benchmark starts in.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// This folder is empty, or every file in it was skipped.
    #[error("{} holds no SPIR-V", .0.display())]
    NoShaders(PathBuf),
    /// The registry has no such pass, or the pass cannot take its argument.
    #[error(transparent)]
    BadPass(tepui::Error),
    /// Every shader was refused, so there is nothing to time.
    #[error("`{name}` takes none of the shaders:\n{}", ByCause(refused))]
    #[non_exhaustive]
    AllRefused {
        /// The benchmark's name.
        name: String,
        /// The shaders, with the cause for each.
        refused: Vec<Exclusion>,
    },
}

/// The same as `Display`, because this is what is printed when `main` returns an error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
