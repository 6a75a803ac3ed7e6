//! Keeps a subcommand from writing over one of its inputs, or one of its outputs over another.
//!
//! Each subcommand lists its files here before it writes any. Files are compared by inode and not by
//! name, so links, other spellings of a path and the shell's redirections all count.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::destination::Destination;
use crate::{Failure, files, response_file};

/// The inputs and outputs that have been listed so far, with the paths that the user gave for them.
pub(crate) struct FilesInUse {
    inputs: HashMap<FileId, PathBuf>,
    outputs: HashMap<FileId, Vec<(Destination, PathBuf)>>,
    reads_stdin: bool,
}

/// The file that an output would destroy.
pub(crate) enum Conflict {
    Input(PathBuf),
    Output(PathBuf),
}

impl FilesInUse {
    /// Starts the list with the response files that the command has read.
    pub(crate) fn new() -> Self {
        let paths = response_file::files_read();
        let reads_stdin = paths.iter().any(|path| files::is_standard(path));
        let inputs = paths.into_iter().filter_map(|path| Some((FileId::of_input(&path)?, path))).collect();
        Self { inputs, outputs: HashMap::new(), reads_stdin }
    }

    /// Lists files that the subcommand reads. They must all be listed before the outputs.
    pub(crate) fn add_inputs(
        &mut self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<(), Failure> {
        for path in paths {
            let path = path.as_ref();
            if files::is_standard(path) && std::mem::replace(&mut self.reads_stdin, true) {
                return Err(Failure::usage("two inputs cannot both come from standard input"));
            }
            self.inputs.extend(FileId::of_input(path).map(|id| (id, path.into())));
        }
        Ok(())
    }

    /// Lists a file that the subcommand writes, unless that would destroy one that is listed already.
    pub(crate) fn try_add_output(&mut self, path: &Path) -> Result<(), Conflict> {
        let target = Destination::of(path);
        let Some(id) = FileId::of_output(&target) else { return Ok(()) };
        if let Some(input) = self.inputs.get(&id) {
            return Err(Conflict::Input(input.clone()));
        }
        let others = self.outputs.entry(id).or_default();
        let conflicts = |other: &Destination| match (&target, other) {
            // Two hard links to one file are each replaced by a file of their own.
            (Destination::File(own), Destination::File(other)) => own == other,
            // What a stream appends to a file is lost when the file is replaced.
            (Destination::File(_), _) | (_, Destination::File(_)) => true,
            _ => false,
        };
        if let Some((_, other)) = others.iter().find(|(other, _)| conflicts(other)) {
            return Err(Conflict::Output(other.clone()));
        }
        others.push((target, path.into()));
        Ok(())
    }

    /// Lists the output file that an option names. A conflict is reported as wrong usage.
    pub(crate) fn add_output(&mut self, option: &str, path: &Path) -> Result<(), Failure> {
        self.try_add_output(path).map_err(|conflict| {
            let other = match &conflict {
                Conflict::Input(input) => format!("{}, which is an input", files::display(input)),
                Conflict::Output(output) => {
                    format!("{}, which is an output too", files::display_output(output))
                }
            };
            Failure::usage(match files::is_standard(path) {
                true => format!("standard output goes to the same place as {other}"),
                false => format!("{option} names the same place as {other}"),
            })
        })
    }

    /// Lists the first output, which is allowed to replace an input that has been read in full by then, but no
    /// response file.
    pub(crate) fn add_replacement(&mut self, option: &str, path: &Path) -> Result<(), Failure> {
        Self::new().add_output(option, path)?;
        let target = Destination::of(path);
        if let Some(id) = FileId::of_output(&target) {
            self.outputs.entry(id).or_default().push((target, path.into()));
        }
        Ok(())
    }

    /// Lists standard output, which the shell may have redirected to a file.
    pub(crate) fn add_stdout(&mut self) -> Result<(), Failure> {
        self.add_output("", Path::new("-"))
    }
}

/// Identifies a regular file. Pipes and terminals have none, since writing destroys nothing there.
#[derive(PartialEq, Eq, Hash)]
enum FileId {
    #[cfg(unix)]
    Inode { device: u64, number: u64 },
    /// The resolved path of a file that does not exist yet, or of any file on a system without inodes.
    Path(PathBuf),
}

#[cfg(unix)]
impl FileId {
    fn of_input(path: &Path) -> Option<Self> {
        match files::is_standard(path) {
            true => Self::of_open(std::io::stdin()),
            false => Self::of_existing(&path.metadata().ok()?),
        }
    }

    fn of_output(target: &Destination) -> Option<Self> {
        match target {
            Destination::Stdout => Self::of_open(std::io::stdout()),
            Destination::Stderr => Self::of_open(std::io::stderr()),
            Destination::Stream(path) | Destination::File(path) => match path.metadata() {
                Ok(found) => Self::of_existing(&found),
                Err(_) => Some(Self::Path(path.clone())),
            },
        }
    }

    fn of_open(stream: impl std::os::fd::AsFd) -> Option<Self> {
        let file = std::fs::File::from(stream.as_fd().try_clone_to_owned().ok()?);
        Self::of_existing(&file.metadata().ok()?)
    }

    fn of_existing(metadata: &std::fs::Metadata) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        metadata.is_file().then(|| Self::Inode { device: metadata.dev(), number: metadata.ino() })
    }
}

#[cfg(not(unix))]
impl FileId {
    fn of_input(path: &Path) -> Option<Self> {
        Self::of_output(&Destination::of(path))
    }

    fn of_output(target: &Destination) -> Option<Self> {
        let Destination::File(path) = target else { return None };
        Some(Self::Path(path.canonicalize().unwrap_or_else(|_| path.clone())))
    }
}
