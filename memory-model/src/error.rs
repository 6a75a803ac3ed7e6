//! The errors of a search.

use crate::source::SourceError;

/// Why a subject could not be explored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The interpreter or the explorer cannot run the module with the job.
    #[error(transparent)]
    Run(#[from] tepui_exec::Error),
    /// A test asks something that the model cannot answer.
    #[error(transparent)]
    Source(#[from] SourceError),
}

impl From<tepui_ir::Error> for Error {
    fn from(error: tepui_ir::Error) -> Self {
        Self::Run(error.into())
    }
}
