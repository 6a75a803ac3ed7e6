//! Tells whole SPIR-V binaries from other files.
//!
//! Only the physical layout is checked. A module that passes may still be one that tepui refuses.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use tepui::spirv::front::is_spirv;

const MAGIC_NUMBER: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;
const OP_FUNCTION: u32 = 54;
const OP_FUNCTION_END: u32 = 56;

/// Why a file is no SPIR-V binary.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error("it is not a regular file")]
    NotRegular,
    #[error("it is empty")]
    Empty,
    #[error("it lacks SPIR-V's magic number")]
    NoMagicNumber,
    #[error("it has an instruction of 0 words")]
    EmptyInstruction,
    #[error("it is truncated: it ends {0}")]
    Truncated(&'static str),
}

/// The words of a SPIR-V file of either byte order, in the host's order.
pub(crate) fn read(path: &Path) -> Result<Vec<u32>, Fault> {
    // Opening a named pipe would wait for a writer.
    if !path.metadata()?.is_file() {
        return Err(Fault::NotRegular);
    }
    // The magic number is read first, so that a large file of another kind is never loaded.
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    if file.by_ref().take(4).read_to_end(&mut bytes)? == 0 {
        return Err(Fault::Empty);
    }
    if !is_spirv(&bytes) {
        return Err(Fault::NoMagicNumber);
    }
    let decode = if bytes == MAGIC_NUMBER.to_le_bytes() { u32::from_le_bytes } else { u32::from_be_bytes };
    file.read_to_end(&mut bytes)?;
    let (words, []) = bytes.as_chunks() else { return Err(Fault::Truncated("in the middle of a word")) };
    let words: Vec<u32> = words.iter().copied().map(decode).collect();
    check_whole(&words)?;
    Ok(words)
}

/// Checks that the words divide into instructions, and reach the end of a function.
fn check_whole(words: &[u32]) -> Result<(), Fault> {
    let mut rest = words.get(HEADER_WORDS..).ok_or(Fault::Truncated("in its header"))?;
    let mut if_it_ends_here = Err(Fault::Truncated("before its first function"));
    while let Some(first) = rest.first() {
        let (length, opcode) = (first >> 16, first & 0xffff);
        if length == 0 {
            return Err(Fault::EmptyInstruction);
        }
        rest = rest.get(length as usize..).ok_or(Fault::Truncated("in the middle of an instruction"))?;
        match opcode {
            OP_FUNCTION => if_it_ends_here = Err(Fault::Truncated("in the middle of a function")),
            OP_FUNCTION_END => if_it_ends_here = Ok(()),
            _ => {}
        }
    }
    if_it_ends_here
}
