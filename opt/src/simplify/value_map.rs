//! A hash map that keeps most of its entries in short lists, each under a value that the key goes with.
//!
//! Most values have few users. The walk meets values in about the order of their handles, so it reads those lists in
//! order. A hash table is read at random, and in a large module each read misses the cache.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use tepui_ir::{Reusable, SideTable, Value};

const LONGEST_LIST: usize = 8;

/// A map whose keys are an optional value and a `K`.
pub(super) struct ValueMap<K, V> {
    /// For each value, one more than the index of the first entry of its list.
    firsts: SideTable<Value, u32>,
    entries: Vec<Entry<K, V>>,
    /// The entries that have no value, or whose list was full.
    overflow: FxHashMap<(Option<Value>, K), V>,
}

struct Entry<K, V> {
    key: K,
    item: V,
    /// The next entry of its list, as in [`ValueMap::firsts`].
    next: u32,
}

/// The outcome of searching a list.
enum Search {
    Found(usize),
    /// The key is nowhere in the map, and the list of this value has room for it.
    HasRoom(Value),
    SeeOverflow,
}

impl<K, V> Default for ValueMap<K, V> {
    fn default() -> Self {
        Self { firsts: SideTable::new(), entries: Vec::new(), overflow: FxHashMap::default() }
    }
}

impl<K, V> Reusable for ValueMap<K, V> {
    fn reset(&mut self) {
        self.firsts.reset();
        self.entries.reset();
        self.overflow.reset();
    }
}

impl<K: Copy + Eq + Hash, V: Copy> ValueMap<K, V> {
    pub(super) fn reserve(&mut self, values: usize) {
        self.firsts.reserve(values);
        self.entries.reserve(values / 2);
    }

    #[inline(always)]
    fn search(&self, value: Option<Value>, key: K) -> Search {
        let Some(value) = value else { return Search::SeeOverflow };
        let mut next = self.firsts[value];
        for _ in 0..LONGEST_LIST {
            let Some(index) = (next as usize).checked_sub(1) else { return Search::HasRoom(value) };
            if self.entries[index].key == key {
                return Search::Found(index);
            }
            next = self.entries[index].next;
        }
        Search::SeeOverflow
    }

    #[inline]
    pub(super) fn get(&self, value: Option<Value>, key: K) -> Option<V> {
        match self.search(value, key) {
            Search::Found(index) => Some(self.entries[index].item),
            Search::HasRoom(_) => None,
            Search::SeeOverflow => self.overflow.get(&(value, key)).copied(),
        }
    }

    /// Returns the item that the key had before.
    #[inline(always)]
    pub(super) fn insert(&mut self, value: Option<Value>, key: K, item: V) -> Option<V> {
        match self.search(value, key) {
            Search::Found(index) => Some(std::mem::replace(&mut self.entries[index].item, item)),
            Search::HasRoom(value) => {
                let next = std::mem::replace(&mut self.firsts[value], self.entries.len() as u32 + 1);
                self.entries.push(Entry { key, item, next });
                None
            }
            Search::SeeOverflow => self.insert_in_overflow(value, key, item),
        }
    }

    #[inline(never)]
    fn insert_in_overflow(&mut self, value: Option<Value>, key: K, item: V) -> Option<V> {
        self.overflow.insert((value, key), item)
    }
}

#[cfg(test)]
mod tests {
    use tepui_ir::Module;

    use super::*;

    #[test]
    fn it_answers_as_a_hash_map_does() {
        let (mut module, mut random) = (Module::new(), fastrand::Rng::with_seed(1));
        let values: Vec<_> = (0..4).map(|number| module.const_u32(number)).collect();
        let (mut map, mut expected) = (ValueMap::default(), FxHashMap::default());
        for step in 0..1000 {
            let (value, key) = (values.get(random.usize(..5)).copied(), random.usize(..2 * LONGEST_LIST));
            assert_eq!(map.get(value, key), expected.get(&(value, key)).copied());
            assert_eq!(map.insert(value, key, step), expected.insert((value, key), step));
        }
    }
}
