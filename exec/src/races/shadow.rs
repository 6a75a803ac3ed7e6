//! Shadow memory: records of the accesses that a later one might race with, for each word that has been touched.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::channel::Channel;
use super::clock::{Epoch, Thread};
use super::sites::{Classes, SiteIndex};
use super::topology::Level;

pub(super) const WORD_BYTES: usize = 4;
const PAGE_WORDS: usize = 64;

/// An access to some bytes of one word.
#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    pub(super) thread: Thread,
    pub(super) epoch: Epoch,
    pub(super) site: SiteIndex,
    /// A bit for each byte.
    pub(super) bytes: u8,
    /// The classes through which it can happen before something: its own, and those that its semantics name.
    pub(super) classes: Classes,
    /// For a write, the widest availability operation of this access or of a later one to its bytes.
    pub(super) available: Level,
    /// For a write, the widest visibility operation of a later access to its bytes.
    pub(super) visible: Level,
}

/// The records of one word, oldest first. A write and two reads are the usual most.
pub(super) type Records = SmallVec<[Record; 3]>;

/// The shadow of one buffer, or of one workgroup's shared memory.
#[derive(Debug, Default)]
pub(super) struct Shadow {
    pub(super) size: usize,
    /// Whether it is of an image that is declared coherent at its binding.
    pub(super) is_bound_coherent: bool,
    pages: Vec<Option<Box<[Records; PAGE_WORDS]>>>,
    /// The release sequence at each offset where one has begun.
    pub(super) sequences: BTreeMap<usize, Channel>,
}

impl Shadow {
    pub(super) fn new(size: usize) -> Self {
        Self { size, pages: vec![None; size.div_ceil(PAGE_WORDS * WORD_BYTES)], ..Self::default() }
    }

    #[inline]
    pub(super) fn records(&mut self, word: usize) -> &mut Records {
        &mut self.pages[word / PAGE_WORDS].get_or_insert_with(new_page)[word % PAGE_WORDS]
    }
}

#[cold]
fn new_page() -> Box<[Records; PAGE_WORDS]> {
    Box::new(std::array::from_fn(|_| Records::new()))
}
