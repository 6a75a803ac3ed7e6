//! Shaders of the project's own, and the results that they must give.

use std::path::{Path, PathBuf};

use crate::{Job, build_shader, files_in, tools};

/// A shader that has a job file beside it.
#[derive(Clone, Debug)]
pub struct Case(PathBuf);

impl Case {
    /// The shader's file.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Builds the shader.
    pub fn spirv(&self) -> Vec<u32> {
        build_shader(&self.0)
    }

    /// Reads the job.
    pub fn job(&self) -> Job {
        read_job(self.0.with_extension("json"))
    }
}

/// Reads a job file.
pub fn read_job(path: impl AsRef<Path>) -> Job {
    let text = std::fs::read_to_string(&path).map_err(|error| error.to_string());
    let job = text.and_then(|text| Job::parse(&text).map_err(|error| error.to_string()));
    job.unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

fn cases_in(folder: &str) -> Vec<Case> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    files_in(folder, &["comp", "spvasm"]).into_iter().map(Case).collect()
}

/// Valid shaders of kinds that compilers get wrong, with results worked out from the specification.
pub fn hazards() -> Vec<Case> {
    cases_in("hazards")
}

/// OpenCL kernels as clang writes them, with results worked out from their sources.
pub fn kernels() -> Vec<Case> {
    cases_in("kernels")
}

/// The sources of shaders that between them use every stage and most extensions. They have no jobs.
///
/// Those in `recent/` are left out, with a notice, where the tools are too old to know their extensions.
pub fn feature_shaders() -> Vec<PathBuf> {
    let kinds = ["spvasm", "comp", "frag", "geom", "tesc", "task", "mesh", "rgen", "rahit"];
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("features");
    let mut files = files_in(&folder, &kinds);
    if !tools::are_recent("the shaders in testing/features/recent") {
        files.retain(|file| !file.starts_with(folder.join("recent")));
    }
    files
}

/// The compute shaders in `shaders/`.
pub fn samples() -> Vec<Case> {
    cases_in("../shaders")
}
