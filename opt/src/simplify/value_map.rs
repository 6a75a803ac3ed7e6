//! A hash map that keeps most of its entries in a side table, under a value that the key mentions.
//!
//! The walk meets values in about the order of their handles, so it reads a side table in order. A hash table
//! is read at random, and in a large module each read misses the cache.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use tepui_ir::{Reusable, SideTable, Value};

/// Up to two values that a key mentions.
pub(super) type Slots = [Option<Value>; 2];

/// Each key comes with its [`Slots`], which must be the same each time. The entry is stored under
/// the first slot that is free.
pub(super) struct ValueMap<K, V> {
    direct: SideTable<Value, Option<(K, V)>>,
    /// The entries whose slots were all taken.
    overflow: FxHashMap<K, V>,
}

impl<K: Copy, V: Copy> Default for ValueMap<K, V> {
    fn default() -> Self {
        Self { direct: SideTable::new(), overflow: FxHashMap::default() }
    }
}

impl<K: Copy, V: Copy> Reusable for ValueMap<K, V> {
    fn reset(&mut self) {
        self.direct.clear();
        self.overflow.clear();
    }
}

impl<K: Copy + Eq + Hash, V: Copy> ValueMap<K, V> {
    pub(super) fn reserve(&mut self, slots: usize, overflow: usize) {
        self.direct.reserve(slots);
        self.overflow.reserve(overflow);
    }

    #[inline]
    pub(super) fn get(&self, slots: Slots, key: K) -> Option<V> {
        for slot in slots {
            let Some(slot) = slot else { break };
            let (held, value) = self.direct[slot]?;
            if held == key {
                return Some(value);
            }
        }
        self.overflow.get(&key).copied()
    }

    /// Returns the value that the key had before.
    #[inline(always)]
    pub(super) fn insert(&mut self, slots: Slots, key: K, value: V) -> Option<V> {
        for slot in slots {
            let Some(slot) = slot else { break };
            let entry = &mut self.direct[slot];
            if entry.is_none_or(|(held, _)| held == key) {
                return entry.replace((key, value)).map(|(_, old)| old);
            }
        }
        self.insert_in_overflow(key, value)
    }

    #[inline(never)]
    fn insert_in_overflow(&mut self, key: K, value: V) -> Option<V> {
        self.overflow.insert(key, value)
    }
}

#[cfg(test)]
mod tests {
    use tepui_ir::Module;

    use super::*;

    #[test]
    fn it_answers_as_a_hash_map_does() {
        let (mut module, mut random) = (Module::new(), fastrand::Rng::with_seed(1));
        let values: Vec<_> = (0..20).map(|number| module.const_u32(number)).collect();
        let (mut map, mut expected) = (ValueMap::default(), FxHashMap::default());
        for step in 0..1000 {
            let key = random.usize(..100);
            let slots = [(key % 3 > 0).then(|| values[key % 20]), (key % 3 > 1).then(|| values[key % 7])];
            assert_eq!(map.get(slots, key), expected.get(&key).copied());
            assert_eq!(map.insert(slots, key, step), expected.insert(key, step));
        }
    }
}
