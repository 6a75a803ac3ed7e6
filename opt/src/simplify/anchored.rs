//! A map that keeps most of its entries beside the values that their keys are about.
//!
//! A walk meets values in about the order of their handles, so a side table is read in order. A hash table is read
//! all over, and in a large module each read misses the cache.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use tepui_ir::{SideTable, Value};

/// Each key comes with *anchors*, which must be the same each time. It goes under the first that is free.
pub(super) struct Anchored<K, V> {
    anchored: SideTable<Value, Option<(K, V)>>,
    /// The keys whose anchors were all taken.
    others: FxHashMap<K, V>,
}

impl<K: Copy + Eq + Hash, V: Copy> Anchored<K, V> {
    pub(super) fn with_capacity(anchors: usize, others: usize) -> Self {
        Self {
            anchored: SideTable::with_capacity(anchors),
            others: FxHashMap::with_capacity_and_hasher(others, Default::default()),
        }
    }

    #[inline]
    pub(super) fn get(&self, anchors: &[Value], key: K) -> Option<V> {
        for &anchor in anchors {
            let (held, value) = self.anchored[anchor]?;
            if held == key {
                return Some(value);
            }
        }
        self.others.get(&key).copied()
    }

    /// Gives what the key had before.
    #[inline]
    pub(super) fn insert(&mut self, anchors: &[Value], key: K, value: V) -> Option<V> {
        for &anchor in anchors {
            let entry = &mut self.anchored[anchor];
            if entry.is_none_or(|(held, _)| held == key) {
                return entry.replace((key, value)).map(|(_, old)| old);
            }
        }
        self.others.insert(key, value)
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
        let (mut map, mut expected) = (Anchored::with_capacity(0, 0), FxHashMap::default());
        for step in 0..1000 {
            let key = random.usize(..100);
            let anchors = &[values[key % 20], values[key % 7]][..key % 3];
            assert_eq!(map.get(anchors, key), expected.get(&key).copied());
            assert_eq!(map.insert(anchors, key, step), expected.insert(key, step));
        }
    }
}
