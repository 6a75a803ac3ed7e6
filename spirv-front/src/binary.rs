//! The physical layout of SPIR-V: the header, instructions, and the operands of one.

use rspirv::spirv::{MAGIC_NUMBER, Op as Opcode};
use tepui_ir::{Error, Name, Version};
use tepui_spirv::LARGEST_BOUND;
use tepui_spirv::grammar::{self, Grammar};

pub(crate) const HEADER_WORDS: usize = 5;

/// 128 MiB, which keeps the instructions that it gives within what a module can hold.
const MOST_WORDS: usize = 1 << 25;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Whether the bytes start with the magic number, in either byte order.
pub(crate) fn has_magic_number(bytes: &[u8]) -> bool {
    bytes.len() >= 4 && is_part_of_magic_number(&bytes[..4])
}

pub(crate) fn words_of(bytes: &[u8]) -> std::result::Result<Vec<u32>, crate::Error> {
    let refuse = |cause, is_cut| Err(crate::Error::in_header(Error::invalid(cause)).truncated_if(is_cut));
    match (has_magic_number(bytes), bytes.as_chunks()) {
        (false, _) if is_part_of_magic_number(bytes) => refuse("it ends in its header", true),
        (false, _) => refuse("this is not SPIR-V: it lacks the magic number", false),
        (true, (words, [])) if words[0] == MAGIC_NUMBER.to_le_bytes() => {
            Ok(words.iter().copied().map(u32::from_le_bytes).collect())
        }
        (true, (words, [])) => Ok(words.iter().copied().map(u32::from_be_bytes).collect()),
        _ => refuse("it ends in the middle of a word", true),
    }
}

fn is_part_of_magic_number(bytes: &[u8]) -> bool {
    [MAGIC_NUMBER.to_le_bytes(), MAGIC_NUMBER.to_be_bytes()].iter().any(|magic| magic.starts_with(bytes))
}

/// Whether a module stops before the end of its last function, or has none.
#[cold]
pub(crate) fn is_truncated(words: &[u32]) -> bool {
    let (mut offset, mut is_whole) = (HEADER_WORDS, false);
    while let Some(first) = words.get(offset) {
        match (grammar::opcode(first & 0xffff), first >> 16) {
            (None, _) | (_, 0) => return false,
            (Some(Opcode::Function), _) => is_whole = false,
            (Some(Opcode::FunctionEnd), _) => is_whole = true,
            _ => {}
        }
        offset += (first >> 16) as usize;
    }
    words.first() == Some(&MAGIC_NUMBER) && (offset > words.len() || !is_whole)
}

/// The version and the id bound.
pub(crate) fn header(words: &[u32]) -> Result<(Version, u32)> {
    ensure!(words.first() == Some(&MAGIC_NUMBER), "this is not SPIR-V: it lacks the magic number");
    let &[_, version, _, bound, _, ..] = words else {
        return Err(Error::invalid("it ends in its header"));
    };
    let [_, major, minor, _] = version.to_be_bytes();
    if major != 1 || minor > 6 {
        return Err(Error::unsupported(format!("SPIR-V {major}.{minor}; versions 1.0 to 1.6 are known")));
    }
    ensure!(bound <= LARGEST_BOUND, "the id bound, {bound}, is past SPIR-V's limit of {LARGEST_BOUND}");
    ensure!(words.len() <= MOST_WORDS, "it has more than {MOST_WORDS} words");
    Ok((Version(major, minor), bound))
}

/// An instruction, with the operands that have not been taken yet.
#[derive(Clone, Copy)]
pub(crate) struct Instruction<'w> {
    /// Its opcode, or [`grammar::UNLISTED`] if that is newer than rspirv.
    pub(crate) opcode: Opcode,
    /// The number of its opcode.
    pub(crate) number: u32,
    pub(crate) rest: &'w [u32],
}

impl<'w> Instruction<'w> {
    /// The instruction at `offset`, and the offset of the next.
    #[inline]
    pub(crate) fn at(words: &'w [u32], offset: usize) -> Result<(Self, usize)> {
        let first = words.get(offset).ok_or_else(|| Error::invalid("it ends too soon"))?;
        let end = offset + (first >> 16) as usize;
        match (grammar::opcode(first & 0xffff), words.get(offset + 1..end)) {
            (Some(opcode), Some(rest)) => Ok((Self { opcode, number: first & 0xffff, rest }, end)),
            (opcode, _) => Err(undecodable(*first, opcode.is_some())),
        }
    }

    /// Takes the opcode that an `OpSpecConstantOp` applies, and gives the rest as such an instruction.
    pub(crate) fn nested(mut self) -> Result<Self> {
        let number = self.word()?;
        let opcode = grammar::opcode(number).ok_or_else(|| unknown_opcode(number))?;
        Ok(Self { opcode, number, ..self })
    }

    pub(crate) fn grammar(self) -> Grammar {
        grammar::of(self.number).expect("only opcodes of the grammar are decoded")
    }

    #[inline]
    pub(crate) fn word(&mut self) -> Result<u32> {
        self.optional().ok_or_else(|| Error::invalid("it has too few operands"))
    }

    #[inline]
    pub(crate) fn words<const N: usize>(&mut self) -> Result<[u32; N]> {
        let (taken, rest) =
            self.rest.split_first_chunk().ok_or_else(|| Error::invalid("it has too few operands"))?;
        self.rest = rest;
        Ok(*taken)
    }

    /// The last operands, of which there must be exactly that many.
    #[inline]
    pub(crate) fn last_words<const N: usize>(mut self) -> Result<[u32; N]> {
        let words = self.words()?;
        self.finish().map(|()| words)
    }

    #[inline]
    pub(crate) fn optional(&mut self) -> Option<u32> {
        self.rest.split_off_first().copied()
    }

    #[inline]
    pub(crate) fn finish(self) -> Result<()> {
        ensure!(self.rest.is_empty(), "it has operands that are not understood");
        Ok(())
    }

    /// A literal number of one word, or of two if it is wider than 32 bits.
    pub(crate) fn number(&mut self, bits: u32) -> Result<u64> {
        let low = self.word()?;
        let high = if bits > 32 { self.word()? } else { 0 };
        Ok((u64::from(high) << 32 | u64::from(low)) & (u64::MAX >> (64 - bits.clamp(1, 64))))
    }

    pub(crate) fn string(&mut self) -> Result<Name> {
        // The lowest set bit of the result is in the word's first zero byte, if it has one.
        let nul_in = |word: u32| word.wrapping_sub(0x0101_0101) & !word & 0x8080_8080;
        // Short strings are gathered on the stack while their end is sought.
        let (mut short, mut last) = ([[0; 4]; 16], 0);
        let nul = loop {
            let &word = self.rest.get(last).ok_or_else(|| Error::invalid("a string has no end"))?;
            short[last % short.len()] = word.to_le_bytes();
            match nul_in(word) {
                0 => last += 1,
                nul => break nul,
            }
        };
        let length = 4 * last + nul.trailing_zeros() as usize / 8;
        let words;
        (words, self.rest) = self.rest.split_at(last + 1);
        Ok(match short.as_flattened().get(..length).filter(|_| last < short.len()) {
            Some(text) => name_of(text),
            None => long_name(words, length),
        })
    }
}

#[cold]
fn long_name(words: &[u32], length: usize) -> Name {
    let bytes: Vec<_> = words.iter().map(|word| word.to_le_bytes()).collect();
    name_of(&bytes.as_flattened()[..length])
}

#[inline]
fn name_of(text: &[u8]) -> Name {
    str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text).as_ref().into(), Name::from)
}

#[cold]
fn undecodable(first: u32, is_known: bool) -> Error {
    match first >> 16 {
        0 => Error::invalid("an instruction has a length of 0 words"),
        _ if is_known => Error::invalid("it ends in the middle of this instruction"),
        _ => unknown_opcode(first & 0xffff),
    }
}

fn unknown_opcode(number: u32) -> Error {
    Error::unsupported(format!("opcode {number}, which is not in SPIR-V's grammar as this version knows it"))
}
