//! Why bytes could not be loaded.

use std::fmt;

use super::header::{CHECKSUM_OFFSET, VERSION, VERSION_OFFSET};

/// Why bytes are not a module in the binary form. `Display` gives the [offset](Self::offset) and the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BinaryError {
    /// They do not start with the magic number.
    NotBinary,
    /// The magic number is changed as copying a file in text mode changes it.
    Mangled,
    /// They are in a later version of the format than this release reads.
    NewerVersion {
        /// The version that they state.
        version: u32,
    },
    /// They end too soon.
    Truncated {
        /// The length that the header states, or the header's own if it is cut short.
        expected: u64,
        /// How many bytes there are.
        found: u64,
    },
    /// More bytes follow the module.
    TrailingBytes {
        /// The length that the header states.
        expected: u64,
        /// How many bytes there are.
        found: u64,
    },
    /// They are not the bytes that were written.
    Checksum {
        /// The checksum that the header states.
        expected: u64,
        /// The checksum of the bytes.
        found: u64,
    },
    /// The checksum is right, but the contents are not. They were forged, were written from an invalid module, or use
    /// something that a later release added.
    Malformed {
        /// How many bytes had been read when the fault showed.
        offset: u64,
        /// What is wrong.
        cause: String,
    },
}

impl BinaryError {
    /// Where in the bytes the fault showed.
    pub fn offset(&self) -> u64 {
        match *self {
            Self::NotBinary | Self::Mangled => 0,
            Self::NewerVersion { .. } => VERSION_OFFSET as u64,
            Self::Checksum { .. } => CHECKSUM_OFFSET as u64,
            Self::Truncated { found: offset, .. }
            | Self::TrailingBytes { expected: offset, .. }
            | Self::Malformed { offset, .. } => offset,
        }
    }
}

impl fmt::Display for BinaryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "byte {}: ", self.offset())?;
        match self {
            Self::NotBinary => f.write_str("this is not tepui's binary IR"),
            Self::Mangled => f.write_str("the binary IR has a damaged magic number; was it copied as text?"),
            Self::NewerVersion { version } => {
                write!(f, "this is version {version} of the binary IR; {VERSION} is the newest known")
            }
            Self::Truncated { expected, found } => {
                write!(f, "the binary IR is truncated: expected {expected} bytes, found {found}")
            }
            Self::TrailingBytes { expected, found } => {
                write!(f, "more follows the binary IR: expected {expected} bytes, found {found}")
            }
            Self::Checksum { expected, found } => {
                write!(f, "the binary IR is damaged: expected checksum {expected:016x}, found {found:016x}")
            }
            Self::Malformed { cause, .. } => write!(f, "the binary IR is malformed: {cause}"),
        }
    }
}

impl std::error::Error for BinaryError {}
