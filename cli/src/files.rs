//! Reads inputs, and writes outputs whole or not at all. `-` is standard input or output.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};

use tepui::Module;
use tepui::exec::Job;

use crate::Failure;
use crate::mistaken::Kind;

/// A stream or a device may never end.
const MOST_BYTES: u64 = 1 << 30;

pub(crate) fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What messages call an input.
pub(crate) fn display(path: &Path) -> Cow<'_, str> {
    if is_standard(path) { "<stdin>".into() } else { path.to_string_lossy() }
}

/// One name for a file, however it is spelled and whether or not it exists yet.
pub(crate) fn identity(path: &Path) -> PathBuf {
    if is_standard(path) {
        return path.into();
    }
    let in_its_folder = || {
        let folder = Path::new(".").join(path.parent()?);
        Some(folder.canonicalize().ok()?.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(in_its_folder).unwrap_or_else(|| path.into())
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
        true => io::stdin().take(MOST_BYTES + 1).read_to_end(&mut bytes),
        false => File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes)),
    };
    match result {
        Ok(count) if count as u64 > MOST_BYTES => Err(Failure::in_file(path, "it is longer than 1 GiB")),
        Ok(_) => Ok(bytes),
        Err(error) => Err(Failure::in_file(path, format_args!("cannot read it: {error}"))),
    }
}

/// Gives `parse` the bytes of a file that should be of this kind, and says so if it is of another.
fn parse_as<T>(
    kind: Kind,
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
    parse(bytes)
        .map_err(|failure| kind.mistake(bytes).map_or(failure, |advice| Failure::in_file(path, advice)))
}

/// Reads a file that should be text of this kind.
pub(crate) fn read_text<T>(
    kind: Kind,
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

/// Reads SPIR-V or IR text.
pub(crate) fn read_module(path: &Path) -> Result<Module, Failure> {
    to_module(path, &read(path)?)
}

pub(crate) fn to_module(path: &Path, bytes: &[u8]) -> Result<Module, Failure> {
    parse_as(Kind::Shader, path, bytes, |bytes| {
        tepui::read(bytes).map_err(|error| Failure::in_file(path, error))
    })
}

pub(crate) fn read_job(path: &Path) -> Result<Job, Failure> {
    read_text(Kind::Job, path, |text| Job::parse(text).map_err(|error| Failure::in_file(path, error)))
}

pub(crate) fn write(path: &Path, bytes: impl Into<Vec<u8>>) -> Result<(), Failure> {
    Staged::new(path, bytes.into())?.commit()
}

pub(crate) fn print(text: impl Into<Vec<u8>>) -> Result<(), Failure> {
    write(Path::new("-"), text)
}

/// An output that is ready but not yet in place, so that several can be made before any is committed.
pub(crate) struct Staged {
    target: PathBuf,
    contents: Contents,
}

enum Contents {
    /// In a file beside the target, which a rename will put in its place.
    Beside(PathBuf),
    /// In memory, because the target is a stream or a device, which a rename would destroy.
    Held(Vec<u8>),
}

fn cannot_write(path: &Path, error: io::Error) -> Failure {
    let name = if is_standard(path) { Path::new("<stdout>") } else { path };
    Failure::in_file(name, format_args!("cannot write it: {error}"))
}

impl Staged {
    pub(crate) fn new(path: &Path, bytes: Vec<u8>) -> Result<Self, Failure> {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let existing = fs::metadata(path).ok();
        if is_standard(path) || existing.as_ref().is_some_and(|old| !old.is_file() && !old.is_dir()) {
            return Ok(Self { target: path.into(), contents: Contents::Held(bytes) });
        }
        if existing.as_ref().is_some_and(fs::Metadata::is_dir) {
            return Err(cannot_write(path, io::ErrorKind::IsADirectory.into()));
        }
        // A link stays a link: the file that it leads to is replaced.
        let target = existing.as_ref().and_then(|_| path.canonicalize().ok()).unwrap_or_else(|| path.into());
        let name = format!(".tepui-{}-{}.tmp", process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        let temporary = target.with_file_name(name);
        let mut file = File::create_new(&temporary).map_err(|error| cannot_write(path, error))?;
        let staged = Self { target, contents: Contents::Beside(temporary) };
        file.write_all(&bytes)
            .and_then(|()| existing.map_or(Ok(()), |old| file.set_permissions(old.permissions())))
            .map_err(|error| cannot_write(path, error))?;
        Ok(staged)
    }

    pub(crate) fn commit(mut self) -> Result<(), Failure> {
        let result = match &self.contents {
            Contents::Beside(temporary) => fs::rename(temporary, &self.target),
            Contents::Held(bytes) if is_standard(&self.target) => {
                let mut stdout = io::stdout().lock();
                stdout.write_all(bytes).and_then(|()| stdout.flush())
            }
            Contents::Held(bytes) => fs::write(&self.target, bytes),
        };
        match result {
            // A reader such as `head` has seen all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            Err(error) => return Err(cannot_write(&self.target, error)),
            Ok(()) => self.contents = Contents::Held(Vec::new()),
        }
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if let Contents::Beside(temporary) = &self.contents {
            // The failure that led here is the one worth reporting.
            let _ = fs::remove_file(temporary);
        }
    }
}
