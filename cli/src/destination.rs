//! Works out what the path of an output leads to: a file to replace, or a stream to append to.

use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::files;

/// As many symbolic links as Linux follows in one path.
const MAX_LINKS: u32 = 40;

/// Where the bytes of an output go.
#[derive(Clone, PartialEq)]
pub(crate) enum Destination {
    Stdout,
    Stderr,
    /// A device, a pipe, or another open file descriptor such as `/dev/fd/3`.
    Stream(PathBuf),
    /// A file, which need not exist yet, by its absolute path with no symbolic link in it.
    File(PathBuf),
}

impl Destination {
    pub(crate) fn of(path: &Path) -> Self {
        if files::is_standard(path) {
            return Self::Stdout;
        }
        let resolved = resolve(path, &mut 0);
        if resolved.parent().is_some_and(lists_descriptors) {
            // Opening the path anew would write at an offset of its own, over what others write to the stream.
            return match Path::new("/dev/fd").canonicalize() {
                Ok(own) if resolved == own.join("1") => Self::Stdout,
                Ok(own) if resolved == own.join("2") => Self::Stderr,
                _ => Self::Stream(resolved),
            };
        }
        match fs::metadata(&resolved) {
            Ok(found) if !found.is_file() && !found.is_dir() => Self::Stream(resolved),
            _ => Self::File(resolved),
        }
    }
}

/// Whether the entries of this canonical folder are the open file descriptors of a process.
fn lists_descriptors(folder: &Path) -> bool {
    folder == Path::new("/dev/fd") || folder.starts_with("/proc") && folder.ends_with("fd")
}

/// Makes a path absolute and follows its symbolic links, counting them in `links`.
///
/// Unlike [`Path::canonicalize`], it takes a path whose last parts do not exist yet, and it stops at a file
/// descriptor: `/dev/stdout` does not become the log that standard output is redirected to.
fn resolve(path: &Path, links: &mut u32) -> PathBuf {
    let (Some(parent), Some(last)) = (path.parent(), path.components().next_back()) else {
        return path.into();
    };
    let mut folder = Path::new(".").join(parent).canonicalize().unwrap_or_else(|_| resolve(parent, links));
    match last {
        Component::Normal(name) => match fs::read_link(folder.join(name)) {
            Ok(destination) if *links < MAX_LINKS && !lists_descriptors(&folder) => {
                *links += 1;
                return resolve(&folder.join(destination), links);
            }
            _ => folder.push(name),
        },
        Component::ParentDir => _ = folder.pop(),
        _ => {}
    }
    folder
}
