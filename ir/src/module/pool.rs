//! Many short lists in one `Vec`, so that an instruction or a region owns no allocation.
//!
//! A list has a block whose size is its length rounded up to a power of two. One that outgrows its block moves to the
//! end of the pool. The blocks that are left behind stay until [`Module::compact`](super::Module::compact).

use std::ops::{Index, IndexMut};

/// Where a list is in its pool.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct List {
    pub(super) start: u32,
    pub(super) length: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Pool<T>(Vec<T>);

fn block_size(length: usize) -> usize {
    if length == 0 { 0 } else { length.next_power_of_two().max(2) }
}

impl<T: Copy + Default> Pool<T> {
    pub(super) fn with_capacity(count: usize) -> Self {
        Self(Vec::with_capacity(count))
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// A new list of these items.
    #[inline]
    pub(super) fn add(&mut self, items: &[T]) -> List {
        let list = self.new_list(items.len());
        // The commonest lengths are spelled out, since a copy of unknown length is a call to `memcpy`.
        match *items {
            [a, b, c] => self.0.extend_from_slice(&[a, b, c, c]),
            [a, b, c, d] => self.0.extend_from_slice(&[a, b, c, d]),
            _ => {
                self.0.extend_from_slice(items);
                self.pad(list);
            }
        }
        list
    }

    /// A new list with the items of another.
    pub(super) fn duplicate(&mut self, list: List) -> List {
        let (start, length) = (list.start as usize, list.length as usize);
        let copy = self.new_list(length);
        self.0.extend_from_within(start..start + block_size(length));
        copy
    }

    /// Replaces the items of a list.
    pub(super) fn set(&mut self, list: &mut List, items: &[T]) {
        if items.len() > block_size(list.length as usize) {
            *list = self.add(items);
        } else {
            list.length = items.len() as u32;
            self[*list].copy_from_slice(items);
        }
    }

    #[inline]
    pub(super) fn push(&mut self, list: &mut List, item: T) {
        let (start, length) = (list.start as usize, list.length as usize);
        if length < block_size(length) {
            self.0[start + length] = item;
            list.length += 1;
        } else if length == 0 {
            *list = self.new_list(1);
            self.0.extend_from_slice(&[item; 2]);
        } else {
            *list = self.new_list(length + 1);
            self.0.extend_from_within(start..start + length);
            self.0.push(item);
            self.pad(*list);
        }
    }

    /// A list whose block is yet to be appended.
    #[inline]
    fn new_list(&self, length: usize) -> List {
        assert!(self.0.len() + length < u32::MAX as usize, "too many operands");
        List { start: self.0.len() as u32, length: length as u32 }
    }

    /// Fills the rest of the last list's block.
    fn pad(&mut self, list: List) {
        self.0.resize(list.start as usize + block_size(list.length as usize), T::default());
    }
}

impl<T> Index<List> for Pool<T> {
    type Output = [T];

    #[inline(always)]
    fn index(&self, list: List) -> &[T] {
        &self.0[list.start as usize..list.start as usize + list.length as usize]
    }
}

impl<T> IndexMut<List> for Pool<T> {
    #[inline(always)]
    fn index_mut(&mut self, list: List) -> &mut [T] {
        &mut self.0[list.start as usize..list.start as usize + list.length as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_keep_their_contents_as_they_grow_and_shrink_beside_each_other() {
        let (mut pool, mut random) = (Pool::default(), fastrand::Rng::with_seed(1));
        let mut lists = vec![(List::default(), Vec::new()); 5];
        for step in 0..2000u32 {
            let (list, expected) = &mut lists[random.usize(..5)];
            if random.u8(..4) == 0 {
                *expected = (step..).take(random.usize(..10)).collect();
                pool.set(list, expected);
            } else {
                expected.push(step);
                pool.push(list, step);
            }
            assert!(lists.iter().all(|(list, expected)| pool[*list] == expected[..]));
        }
    }
}
