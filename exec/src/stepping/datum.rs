//! What an access reads or writes.

use crate::memory::Cell;

/// Up to 64 bits, any of which may be undefined, as in a word of shared memory with one byte written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Datum {
    bits: u64,
    undefined: u64,
}

impl Datum {
    /// These bits, except that those in the mask are undefined.
    pub const fn new(bits: u64, undefined: u64) -> Self {
        Self { bits: bits & !undefined, undefined }
    }

    /// Its bits, with 0 for those that are undefined.
    pub fn bits(self) -> u64 {
        self.bits
    }

    /// The mask of its undefined bits.
    pub fn undefined(self) -> u64 {
        self.undefined
    }

    /// Its bits, if all are defined.
    pub fn defined(self) -> Option<u64> {
        (self.undefined == 0).then_some(self.bits)
    }

    pub(super) fn of(cell: Cell) -> Self {
        Self::new(cell.bits, cell.undefined)
    }
}

impl From<u64> for Datum {
    fn from(bits: u64) -> Self {
        Self::new(bits, 0)
    }
}
