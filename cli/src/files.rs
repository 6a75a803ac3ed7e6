//! Reads inputs, and writes outputs whole or not at all. `-` is standard input or output.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;
use tepui::Module;
use tepui::exec::Job;

use crate::Failure;
use crate::destination::Destination;
use crate::file_kind::FileKind;

/// The longest input. There must be a limit, since a stream or a device may never end.
const MAX_BYTES: u64 = 1 << 30;

pub(crate) fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// The name of an input, for messages.
pub(crate) fn display(path: &Path) -> Cow<'_, str> {
    if is_standard(path) { "<stdin>".into() } else { path.to_string_lossy() }
}

/// The name of an output, for messages.
pub(crate) fn display_output(path: &Path) -> Cow<'_, str> {
    if is_standard(path) { "<stdout>".into() } else { path.to_string_lossy() }
}

pub(crate) fn refuse_folder(path: &Path) -> Result<(), Failure> {
    if !is_standard(path) && path.is_dir() {
        return Err(Failure::in_file(
            path,
            format!("this is a folder; name its files, as in {}", path.join("*").display()),
        ));
    }
    Ok(())
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    refuse_folder(path)?;
    let mut bytes = Vec::new();
    let result = match is_standard(path) {
        true => io::stdin().take(MAX_BYTES + 1).read_to_end(&mut bytes),
        false => File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)),
    };
    match result {
        Ok(count) if count as u64 > MAX_BYTES => Err(Failure::in_file(path, "it is longer than 1 GiB")),
        Ok(_) => Ok(bytes),
        Err(error) => Err(Failure::in_file(path, format_args!("cannot read it: {error}"))),
    }
}

/// Gives `parse` the bytes of a file that should be of this kind, and says so if it is of another.
fn parse_as<T>(
    kind: FileKind,
    path: &Path,
    bytes: &[u8],
    parse: impl FnOnce(&[u8]) -> Result<T, Failure>,
) -> Result<T, Failure> {
    // An empty model would be valid, and would allow everything.
    if bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii().is_empty() {
        return Err(Failure::in_file(
            path,
            format!("it is empty, where {} belongs; check what wrote it", kind.noun()),
        ));
    }
    parse(bytes).map_err(|failure| {
        kind.wrong_kind_message(bytes).map_or(failure, |advice| Failure::in_file(path, advice))
    })
}

/// Reads a file that should be text of this kind.
pub(crate) fn read_text<T>(
    kind: FileKind,
    path: &Path,
    parse: impl FnOnce(&str) -> Result<T, Failure>,
) -> Result<T, Failure> {
    parse_as(kind, path, &read(path)?, |bytes| {
        parse(str::from_utf8(bytes).map_err(|error| {
            Failure::in_file(
                path,
                format_args!("byte {}: {} must be UTF-8", error.valid_up_to(), kind.noun()),
            )
        })?)
    })
}

/// Reads SPIR-V, IR text or binary IR. The module is valid.
pub(crate) fn read_module(path: &Path) -> Result<Module, Failure> {
    to_module(path, &read(path)?)
}

pub(crate) fn to_module(path: &Path, bytes: &[u8]) -> Result<Module, Failure> {
    to_module_with(path, bytes, tepui::read)
}

/// As [`to_module`], through [`tepui::read`] or what stands for it.
pub(crate) fn to_module_with(
    path: &Path,
    bytes: &[u8],
    read: impl FnOnce(&[u8]) -> Result<Module, tepui::Error>,
) -> Result<Module, Failure> {
    parse_as(FileKind::Shader, path, bytes, |bytes| {
        read(bytes).map_err(|error| Failure::in_file(path, error))
    })
}

pub(crate) fn read_job(path: &Path) -> Result<Job, Failure> {
    read_text(FileKind::Job, path, |text| Job::parse(text).map_err(|error| Failure::in_file(path, error)))
}

pub(crate) fn write(path: &Path, bytes: impl Into<Vec<u8>>) -> Result<(), Failure> {
    StagedOutput::new(path, bytes.into())?.commit()
}

pub(crate) fn print(text: impl Into<Vec<u8>>) -> Result<(), Failure> {
    write(Path::new("-"), text)
}

/// An output that is ready but not yet in place, so that several can be made before any is committed.
pub(crate) struct StagedOutput {
    /// The path as the user gave it.
    path: PathBuf,
    contents: StagedBytes,
}

enum StagedBytes {
    /// In a temporary file beside the target, which a rename will put in its place. Dropping it deletes it.
    TemporaryFile { temporary: TempPath, target: PathBuf },
    /// In memory, because the target is a stream, which a rename would destroy.
    InMemory { bytes: Vec<u8>, stream: Box<dyn Write> },
}

fn cannot_write(path: &Path, error: io::Error) -> Failure {
    Failure::refused(format_args!("{}: cannot write it: {error}", display_output(path)))
}

impl StagedOutput {
    pub(crate) fn new(path: &Path, bytes: Vec<u8>) -> Result<Self, Failure> {
        let fail = |error| cannot_write(path, error);
        let stream: Box<dyn Write> = match Destination::of(path) {
            Destination::File(target) => {
                return Ok(Self {
                    path: path.into(),
                    contents: Self::write_temporary(path, target, &bytes).map_err(fail)?,
                });
            }
            Destination::Stdout => Box::new(io::stdout()),
            Destination::Stderr => Box::new(io::stderr()),
            Destination::Stream(target) => Box::new(File::options().append(true).open(target).map_err(fail)?),
        };
        Ok(Self { path: path.into(), contents: StagedBytes::InMemory { bytes, stream } })
    }

    /// Writes a temporary file in the folder of `target`. That is the file that `path` leads to, so a symbolic link
    /// stays a link.
    fn write_temporary(path: &Path, target: PathBuf, bytes: &[u8]) -> io::Result<StagedBytes> {
        let permissions = match fs::metadata(path) {
            Ok(old) if old.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Ok(old) => Some(old.permissions()),
            // A path such as `out/` can only be a folder.
            Err(error) if path.to_string_lossy().ends_with(std::path::is_separator) => return Err(error),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        // `File::create_new` gives the usual permissions, where tempfile would make the file private to its owner.
        let folder = target.parent().unwrap_or(&target);
        let mut temporary =
            tempfile::Builder::new().prefix(".tepui-").make_in(folder, |it| File::create_new(it))?;
        temporary.as_file_mut().write_all(bytes)?;
        permissions.map_or(Ok(()), |old| temporary.as_file().set_permissions(old))?;
        Ok(StagedBytes::TemporaryFile { temporary: temporary.into_temp_path(), target })
    }

    pub(crate) fn commit(self) -> Result<(), Failure> {
        let result = match self.contents {
            StagedBytes::TemporaryFile { temporary, target } => {
                temporary.persist(target).map_err(io::Error::from)
            }
            StagedBytes::InMemory { bytes, mut stream } => {
                stream.write_all(&bytes).and_then(|()| stream.flush())
            }
        };
        match result {
            // A reader such as `head` has seen all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result.map_err(|error| cannot_write(&self.path, error)),
        }
    }
}
