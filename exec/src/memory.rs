//! Registers and memory, both of which know which of their bits are undefined.

use std::ops::Range;

/// The contents of a register: 64 bits, and a mask of those that are undefined. An undefined bit still has some
/// value, which is the same in every run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Cell {
    pub(crate) bits: u64,
    pub(crate) undefined: u64,
}

impl Cell {
    pub(crate) const ZERO: Self = Self::new(0);

    pub(crate) const fn new(bits: u64) -> Self {
        Self { bits, undefined: 0 }
    }

    pub(crate) const fn undefined(mask: u64) -> Self {
        Self { bits: 0, undefined: mask }
    }

    pub(crate) fn defined(self) -> Option<u64> {
        (self.undefined == 0).then_some(self.bits)
    }

    /// The bits of `mask`, which are all undefined unless `is_defined`.
    pub(crate) fn of(bits: u64, mask: u64, is_defined: bool) -> Self {
        Self { bits: bits & mask, undefined: if is_defined { 0 } else { mask } }
    }
}

/// Which memory an access is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Memory {
    /// The invocation's own: its function, private, input and output variables.
    Private,
    /// That of the invocation's workgroup.
    Shared,
    /// The push constants.
    PushConstants,
    /// The job's buffer at this index.
    Buffer(usize),
}

/// The bytes of memory that hold one scalar.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ByteRange {
    pub(crate) memory: Memory,
    pub(crate) offset: usize,
    pub(crate) size: u8,
}

/// What memory starts with.
#[derive(Debug, Default)]
pub(crate) struct InitialMemory {
    pub(crate) private: Bytes,
    pub(crate) shared: Bytes,
    pub(crate) push_constants: Bytes,
    pub(crate) buffers: Vec<Bytes>,
}

impl InitialMemory {
    pub(crate) fn get(&self, memory: Memory) -> &Bytes {
        match memory {
            Memory::Private => &self.private,
            Memory::Shared => &self.shared,
            Memory::PushConstants => &self.push_constants,
            Memory::Buffer(index) => &self.buffers[index],
        }
    }

    pub(crate) fn get_mut(&mut self, memory: Memory) -> &mut Bytes {
        match memory {
            Memory::Private => &mut self.private,
            Memory::Shared => &mut self.shared,
            Memory::PushConstants => &mut self.push_constants,
            Memory::Buffer(index) => &mut self.buffers[index],
        }
    }
}

/// The contents of one memory, with a mask of the undefined bits in each byte.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bytes {
    pub(crate) data: Vec<u8>,
    pub(crate) undefined: Vec<u8>,
}

impl Bytes {
    pub(crate) fn defined(data: Vec<u8>) -> Self {
        Self { undefined: vec![0; data.len()], data }
    }

    /// Appends undefined bytes until there are `size` bytes.
    pub(crate) fn grow(&mut self, size: usize) {
        if size > self.data.len() {
            self.data.resize(size, 0);
            self.undefined.resize(size, 0xff);
        }
    }

    pub(crate) fn set(&mut self, at: usize, bytes: &[u8]) {
        self.grow(at + bytes.len());
        self.data[at..][..bytes.len()].copy_from_slice(bytes);
        self.undefined[at..][..bytes.len()].fill(0);
    }

    pub(crate) fn copy(&mut self, at: usize, source: &Self, range: Range<usize>) {
        self.data[at..][..range.len()].copy_from_slice(&source.data[range.clone()]);
        self.undefined[at..][..range.len()].copy_from_slice(&source.undefined[range]);
    }

    pub(crate) fn undefine(&mut self, range: Range<usize>) {
        self.data[range.clone()].fill(0);
        self.undefined[range].fill(0xff);
    }

    #[inline]
    pub(crate) fn has(&self, at: usize, size: u8) -> bool {
        at + usize::from(size) <= self.data.len()
    }

    #[inline]
    pub(crate) fn read(&self, at: usize, size: u8) -> Cell {
        Cell { bits: read(&self.data, at, size), undefined: read(&self.undefined, at, size) }
    }

    #[inline]
    pub(crate) fn write(&mut self, at: usize, size: u8, cell: Cell) {
        write(&mut self.data, at, size, cell.bits);
        write(&mut self.undefined, at, size, cell.undefined);
    }
}

// A copy of variable length calls `memcpy`, which is slow, so the common size of 4 bytes has its own branch.
#[inline]
fn read(bytes: &[u8], at: usize, size: u8) -> u64 {
    let mut word = [0; 8];
    match usize::from(size) {
        4 => word[..4].copy_from_slice(&bytes[at..at + 4]),
        size => word[..size].copy_from_slice(&bytes[at..at + size]),
    }
    u64::from_le_bytes(word)
}

#[inline]
fn write(bytes: &mut [u8], at: usize, size: u8, word: u64) {
    match usize::from(size) {
        4 => bytes[at..at + 4].copy_from_slice(&(word as u32).to_le_bytes()),
        size => bytes[at..at + size].copy_from_slice(&word.to_le_bytes()[..size]),
    }
}

/// A mask of the lowest `count` bits.
pub(crate) fn low_bits(count: u32) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}
