//! The header, which tells the binary form from other files and intact bytes from damaged ones.
//!
//! | Offset | Bytes | Holds |
//! |---|---|---|
//! | 0 | 8 | [`MAGIC`] |
//! | 8 | 4 | The version |
//! | 12 | 8 | The length of the whole, header included |
//! | 20 | 8 | The XXH64 of all that follows the header, with the version as its seed |
//!
//! The numbers are little-endian. The length is redundant, but lets an error tell truncation from other damage.

use xxhash_rust::xxh64::xxh64;

use super::BinaryError;
use super::stream::Input;

/// It is built as PNG's is, so that copying a file as text changes it. The first byte has its high bit set and is no
/// UTF-8. Then come both kinds of line ending, and between them the byte at which DOS ends a text file.
const MAGIC: [u8; 8] = *b"\x89TEP\r\n\x1a\n";

/// The version that is written. This and every earlier one are read.
pub(super) const VERSION: u32 = 1;

pub(super) const VERSION_OFFSET: usize = 8;
const LENGTH_OFFSET: usize = 12;
pub(super) const CHECKSUM_OFFSET: usize = 20;
const HEADER_LENGTH: usize = 28;

/// The header, followed by these parts.
pub(super) fn seal(parts: &[Vec<u8>]) -> Vec<u8> {
    let length = HEADER_LENGTH + parts.iter().map(Vec::len).sum::<usize>();
    let mut bytes = Vec::with_capacity(length);
    bytes.extend(MAGIC);
    bytes.extend(VERSION.to_le_bytes());
    bytes.extend((length as u64).to_le_bytes());
    bytes.resize(HEADER_LENGTH, 0);
    parts.iter().for_each(|part| bytes.extend_from_slice(part));
    let checksum = xxh64(&bytes[HEADER_LENGTH..], VERSION.into());
    bytes[CHECKSUM_OFFSET..HEADER_LENGTH].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

/// Whether the bytes start with the magic number, with a part of it, or with what text mode makes of it.
pub(super) fn is_recognized(bytes: &[u8]) -> bool {
    match bytes {
        // The first byte as it is, without its high bit, as U+FFFD, and converted from Latin-1.
        [0x89 | 0x09, rest @ ..] | [0xef, 0xbf, 0xbd, rest @ ..] | [0xc2, 0x89, rest @ ..]
            if rest.starts_with(b"TEP") =>
        {
            true
        }
        _ => !bytes.is_empty() && MAGIC.starts_with(bytes),
    }
}

/// Checks the header against the bytes, and gives what follows it.
pub(super) fn open(bytes: &[u8]) -> Result<Input<'_>, BinaryError> {
    if !bytes.starts_with(&MAGIC) && !MAGIC.starts_with(bytes) {
        return Err(if is_recognized(bytes) { BinaryError::Mangled } else { BinaryError::NotBinary });
    }
    let found = bytes.len() as u64;
    let Some((header, payload)) = bytes.split_first_chunk::<HEADER_LENGTH>() else {
        return Err(BinaryError::Truncated { expected: HEADER_LENGTH as u64, found });
    };
    let version = u32::from_le_bytes(field(header, VERSION_OFFSET));
    if version > VERSION {
        return Err(BinaryError::NewerVersion { version });
    } else if version == 0 {
        let cause = "there is no version 0".into();
        return Err(BinaryError::Malformed { offset: VERSION_OFFSET as u64, cause });
    }
    let expected = u64::from_le_bytes(field(header, LENGTH_OFFSET));
    if found < expected {
        return Err(BinaryError::Truncated { expected, found });
    } else if found > expected {
        return Err(BinaryError::TrailingBytes { expected, found });
    }
    let expected = u64::from_le_bytes(field(header, CHECKSUM_OFFSET));
    let found = xxh64(payload, version.into());
    if found != expected {
        return Err(BinaryError::Checksum { expected, found });
    }
    Ok(Input::new(payload, bytes.len()))
}

fn field<const N: usize>(header: &[u8; HEADER_LENGTH], offset: usize) -> [u8; N] {
    std::array::from_fn(|index| header[offset + index])
}
