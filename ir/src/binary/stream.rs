//! Numbers and strings, which everything after the header is made of.
//!
//! A number is an unsigned LEB128: seven bits to a byte, lowest first, with the high bit set in all bytes but the last.
//! Nearly all take one byte.
//!
//! A string is its length, among the numbers. Its bytes are the next ones in a separate block of *text*, so that UTF-8
//! is checked once for the whole module and not once for each short name.

use std::{fmt, slice};

use super::{BinaryError, Result};

/// The most items in all of a module's lists together. It is below the count at which any kind of handle runs out.
const MOST_ITEMS: usize = (1 << 26) - 4;

/// Numbers and text that are being written.
#[derive(Default)]
pub(super) struct Output {
    pub(super) numbers: Vec<u8>,
    pub(super) text: Vec<u8>,
}

/// How long an [`Output`] was at some moment.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    numbers: usize,
    text: usize,
}

impl Output {
    #[inline]
    pub(super) fn number(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.numbers.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.numbers.push(number as u8);
    }

    pub(super) fn count(&mut self, count: usize) {
        self.number(count as u64);
    }

    pub(super) fn string(&mut self, string: &str) {
        self.count(string.len());
        self.text.extend_from_slice(string.as_bytes());
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { numbers: self.numbers.len(), text: self.text.len() }
    }

    /// Moves what has been written since the mark to the end of another output.
    pub(super) fn move_since(&mut self, mark: Mark, to: &mut Self) {
        to.numbers.extend(self.numbers.drain(mark.numbers..));
        to.text.extend(self.text.drain(mark.text..));
    }
}

/// The numbers and text that are still to be read.
pub(super) struct Input<'b> {
    numbers: slice::Iter<'b, u8>,
    text: &'b str,
    /// The offset in the file just past the numbers.
    end: usize,
    /// How many more items lists may claim to have; see [`claim`](Self::claim).
    items_left: usize,
}

impl<'b> Input<'b> {
    /// The input of `payload`, which ends at offset `end` of its file. It has no text yet.
    pub(super) fn new(payload: &'b [u8], end: usize) -> Self {
        Self { numbers: payload.iter(), text: "", end, items_left: payload.len().min(MOST_ITEMS) }
    }

    /// Takes the block of text: its length, and then its bytes.
    pub(super) fn take_text(&mut self) -> Result<()> {
        let length = self.index()?;
        let split = self.numbers.as_slice().split_at_checked(length);
        let (text, numbers) = split.ok_or_else(|| self.malformed("the text runs past the end"))?;
        self.text = str::from_utf8(text).map_err(|_| self.malformed("the text is not UTF-8"))?;
        self.numbers = numbers.iter();
        Ok(())
    }

    #[inline(always)]
    pub(super) fn number(&mut self) -> Result<u64> {
        match self.numbers.next() {
            Some(&byte @ ..0x80) => Ok(byte.into()),
            first => self.long_number(first),
        }
    }

    /// Reads the rest of a number whose first byte is not its last, or is missing.
    #[cold]
    #[inline(never)]
    fn long_number(&mut self, first: Option<&u8>) -> Result<u64> {
        let (mut number, mut shift) = (first.map_or(0, |&byte| u64::from(byte & 0x7f)), 7);
        while let Some(&byte) = self.numbers.next() {
            self.require(shift < 63 || byte <= 1, "a number has more than 64 bits")?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
            shift += 7;
        }
        Err(self.malformed("it ends where a number belongs"))
    }

    /// The next `N` numbers, as [indices](Self::index). If each takes one byte, one test reads them all.
    #[inline(always)]
    pub(super) fn indices<const N: usize>(&mut self) -> Result<[usize; N]> {
        let high_bits = const { 0x8080_8080_8080_8080_u64 >> (64 - 8 * N) };
        let mut indices = [0; N];
        match self.numbers.as_slice() {
            rest if rest.first_chunk().is_some_and(|&bytes| u64::from_le_bytes(bytes) & high_bits == 0) => {
                indices = std::array::from_fn(|index| rest[index].into());
                self.numbers = rest[N..].iter();
            }
            _ => {
                for index in &mut indices {
                    *index = self.index()?;
                }
            }
        }
        Ok(indices)
    }

    /// A number that the caller will check against a length. One that `usize` cannot hold stays too large.
    #[inline(always)]
    pub(super) fn index(&mut self) -> Result<usize> {
        Ok(usize::try_from(self.number()?).unwrap_or(usize::MAX))
    }

    /// The length of a list, which has been [claimed](Self::claim).
    #[inline(always)]
    pub(super) fn count(&mut self) -> Result<usize> {
        let count = self.index()?;
        self.claim(count)
    }

    /// Checks that there can be `count` more items, so that the caller may allocate for them.
    ///
    /// Each item of each list takes at least one byte of its own. So all lists draw on one allowance, which starts as
    /// the length of the input, and memory stays in proportion to that.
    #[inline(always)]
    pub(super) fn claim(&mut self, count: usize) -> Result<usize> {
        let left = self.items_left.checked_sub(count);
        self.items_left =
            left.ok_or_else(|| self.malformed("a list has more items than there is room for"))?;
        Ok(count)
    }

    /// A number that only suggests how much to allocate, cut down to what the input could hold.
    pub(super) fn capacity(&mut self) -> Result<usize> {
        Ok(self.index()?.min(self.items_left))
    }

    #[inline]
    pub(super) fn string(&mut self) -> Result<&'b str> {
        let split = self.text.split_at_checked(self.index()?);
        let (string, rest) = split.ok_or_else(|| self.malformed("a string does not fit the text"))?;
        self.text = rest;
        Ok(string)
    }

    /// Fails with this cause, unless the condition holds.
    #[inline(always)]
    pub(super) fn require(&self, condition: bool, cause: &'static str) -> Result<()> {
        if condition { Ok(()) } else { Err(self.malformed(cause)) }
    }

    /// Checks that everything has been read.
    pub(super) fn finish(&self) -> Result<()> {
        self.require(self.numbers.len() == 0 && self.text.is_empty(), "some of it belongs to nothing")
    }

    /// The error for a variant, flag or field that the schema lacks.
    #[cold]
    pub(super) fn unknown(&self, what: &str, number: u64) -> Box<BinaryError> {
        self.malformed(format_args!(
            "{number} is not known for `{what}`; a later release may have written it"
        ))
    }

    /// An error at the place that has been reached.
    #[cold]
    #[inline(never)]
    pub(super) fn malformed(&self, cause: impl fmt::Display) -> Box<BinaryError> {
        let offset = (self.end - self.numbers.len()) as u64;
        Box::new(BinaryError::Malformed { offset, cause: cause.to_string() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arena::Key;
    use crate::{Function, Inst, Region, Variable};

    #[test]
    fn numbers_of_every_width_are_read_back() {
        for number in (0..64).flat_map(|bit| [1 << bit, u64::MAX >> bit]) {
            let mut output = Output::default();
            output.number(number);
            let mut input = Input::new(&output.numbers, output.numbers.len());
            assert_eq!((input.number(), input.finish()), (Ok(number), Ok(())));
        }
        assert!(Input::new(&[0xff; 11], 11).number().is_err());
    }

    #[test]
    fn the_longest_list_leaves_handles_to_spare() {
        // No handle has index 0, and every module has one region of its own.
        let index = MOST_ITEMS as u32 + 2;
        let _ =
            (Inst::new(index, 1), Region::new(index, 1), Variable::new(index, 1), Function::new(index, 1));
    }
}
