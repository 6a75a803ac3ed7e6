//! A map from a handle to a list of items.
//!
//! The lists are linked lists in one shared `Vec`, so many short ones cost no allocation each.

use tepui_ir::{Handle, Reusable, SideTable};

/// A list for each key. Items come back newest first.
pub(crate) struct MultiMap<K: Handle, T> {
    /// For each key, one more than the index of its newest link, or 0 if its list is empty.
    heads: SideTable<K, u32>,
    /// Each item, with the next older link of its list, encoded as in `heads`.
    links: Vec<(T, u32)>,
}

impl<K: Handle, T> Default for MultiMap<K, T> {
    fn default() -> Self {
        Self { heads: SideTable::new(), links: Vec::new() }
    }
}

impl<K: Handle, T> Reusable for MultiMap<K, T> {
    fn reset(&mut self) {
        self.heads.clear();
        self.links.clear();
    }
}

impl<K: Handle, T: Copy> MultiMap<K, T> {
    /// Makes room for that many keys in all.
    pub(crate) fn reserve(&mut self, keys: usize) {
        self.heads.reserve(keys);
    }

    pub(crate) fn push(&mut self, key: K, item: T) {
        let older = std::mem::replace(&mut self.heads[key], self.links.len() as u32 + 1);
        self.links.push((item, older));
    }

    pub(crate) fn get(&self, key: K) -> impl Iterator<Item = T> {
        let mut cursor = self.cursor(key);
        std::iter::from_fn(move || cursor.next(self))
    }

    /// The key's item, if it has just one.
    pub(crate) fn only(&self, key: K) -> Option<T> {
        let (item, older) = self.links[self.heads[key].checked_sub(1)? as usize];
        (older == 0).then_some(item)
    }

    pub(crate) fn cursor(&self, key: K) -> ListCursor {
        ListCursor(self.heads[key])
    }
}

/// A place in one list. It does not borrow the map, whose owner can thus change between steps.
pub(crate) struct ListCursor(u32);

impl ListCursor {
    pub(crate) fn next<K: Handle, T: Copy>(&mut self, map: &MultiMap<K, T>) -> Option<T> {
        let item;
        (item, self.0) = map.links[self.0.checked_sub(1)? as usize];
        Some(item)
    }
}
