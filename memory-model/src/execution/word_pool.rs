//! Recycles the storage of bit matrices.
//!
//! One evaluation of a model makes hundreds of matrices and drops them all at once. If they went back to the
//! allocator, it would shrink the heap after each evaluation and grow it again for the next, and the kernel would
//! take more time than the search.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

/// The largest buffers that outlive a search, as a power of two of words.
const KEPT_CLASSES: usize = 7;

thread_local! {
    /// At index `n`, spare buffers with room for `2^n` words.
    static SPARE: RefCell<Vec<Vec<Vec<u64>>>> = const { RefCell::new(Vec::new()) };
}

/// Words whose buffer is reused once they are dropped.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct PooledWords(Vec<u64>);

impl PooledWords {
    fn with_room(count: usize) -> Vec<u64> {
        let room = count.next_power_of_two();
        let spare = SPARE.with_borrow_mut(|spare| spare.get_mut(room.ilog2() as usize)?.pop());
        spare.unwrap_or_else(|| Vec::with_capacity(room))
    }

    pub(super) fn zeros(count: usize) -> Self {
        let mut words = Self::with_room(count);
        words.resize(count, 0);
        Self(words)
    }

    pub(super) fn collect(source: impl ExactSizeIterator<Item = u64>) -> Self {
        let mut words = Self::with_room(source.len());
        words.extend(source);
        Self(words)
    }
}

/// Frees the large spare buffers, at the end of a search.
pub(crate) fn trim_word_pool() {
    SPARE.with_borrow_mut(|spare| spare.truncate(KEPT_CLASSES));
}

impl Drop for PooledWords {
    fn drop(&mut self) {
        let mut words = std::mem::take(&mut self.0);
        let class = words.capacity().ilog2() as usize;
        words.clear();
        SPARE.with_borrow_mut(|spare| {
            if spare.len() <= class {
                spare.resize_with(class + 1, Vec::new);
            }
            spare[class].push(words);
        });
    }
}

impl Clone for PooledWords {
    fn clone(&self) -> Self {
        Self::collect(self.iter().copied())
    }
}

impl Deref for PooledWords {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        &self.0
    }
}

impl DerefMut for PooledWords {
    fn deref_mut(&mut self) -> &mut [u64] {
        &mut self.0
    }
}
