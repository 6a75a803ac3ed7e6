//! The slotmap that holds each kind of thing in a module, under handles of 32 bits.
//!
//! A slotmap's own key has 32 bits of index and 32 of version. A handle has room for only a few versions, so a slot
//! that has been through all of those is *retired*: it stays empty, and is not used again. Thus a stale handle never
//! names a new thing.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use slotmap::{DefaultKey, Key as _, KeyData, SlotMap};

/// A handle that holds a slotmap's key.
pub(crate) trait Key: Copy {
    /// The greatest version that it has room for. The version of a full slot is odd.
    const LAST_VERSION: u32;

    fn new(index: u32, version: u32) -> Self;
    fn index(self) -> u32;
    fn version(self) -> u32;
}

#[inline(always)]
fn handle_of<K: Key>(key: DefaultKey) -> K {
    let bits = key.data().as_ffi();
    K::new(bits as u32, (bits >> 32) as u32)
}

#[inline(always)]
fn key_of<K: Key>(handle: K) -> DefaultKey {
    KeyData::from_ffi(u64::from(handle.version()) << 32 | u64::from(handle.index())).into()
}

#[derive(Clone, Debug)]
pub(crate) struct Arena<K, V> {
    slots: SlotMap<DefaultKey, V>,
    retired_count: usize,
    /// The retired slots, if handles have several versions. Otherwise every empty slot is one.
    retired: Vec<DefaultKey>,
    /// The retired slots that [`reclaim`](Self::reclaim) has put back in use, by their last handles.
    reclaimed: Vec<DefaultKey>,
    /// What [`reset`](Self::reset) copies. It is kept since making one allocates.
    empty: Option<SlotMap<DefaultKey, V>>,
    handle: PhantomData<K>,
}

impl<K: Key, V> Arena<K, V> {
    pub(crate) fn with_capacity(count: usize) -> Self {
        let slots = SlotMap::with_capacity(count);
        Self {
            slots,
            retired_count: 0,
            retired: Vec::new(),
            reclaimed: Vec::new(),
            empty: None,
            handle: PhantomData,
        }
    }

    /// Makes it as good as new, but for its capacity. It then gives the same handles as a new one would.
    pub(crate) fn reset(&mut self)
    where
        V: Clone,
    {
        // `SlotMap::clear` would keep the versions.
        self.slots.clone_from(self.empty.get_or_insert_with(SlotMap::new));
        self.retired_count = 0;
        self.retired.clear();
        self.reclaimed.clear();
    }

    pub(crate) fn reserve(&mut self, count: usize) {
        self.slots.reserve(count);
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, value: V) -> K {
        if let Some(key) = self.reclaimed.pop() {
            self.slots.reattach(key, value);
            self.retired_count -= 1;
            return handle_of(key);
        }
        self.insert_in_unused(value)
    }

    /// As [`insert`](Self::insert), but never into a slot that has been [reclaimed](Self::reclaim).
    #[inline(always)]
    pub(crate) fn insert_in_unused(&mut self, value: V) -> K {
        handle_of(self.slots.insert(value))
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, handle: K) -> Option<V> {
        if handle.version() != K::LAST_VERSION {
            return self.slots.remove(key_of(handle));
        }
        let value = self.slots.detach(key_of(handle))?;
        self.retired_count += 1;
        if K::LAST_VERSION != 1 {
            self.retired.push(key_of(handle));
        }
        Some(value)
    }

    /// For handles that have one version: the one that the next insertion gives.
    #[inline(always)]
    pub(crate) fn next_handle(&self) -> K {
        self.reclaimed.last().map_or(K::new(self.slot_count() as u32, 1), |&key| handle_of(key))
    }

    /// For handles that have one version: a bound on their indices. Index 0 is never used.
    pub(crate) fn slot_count(&self) -> usize {
        const { assert!(K::LAST_VERSION == 1) };
        1 + self.len() + self.retired_count
    }

    /// Lets later insertions use the retired slots, so stale handles may name them.
    pub(crate) fn reclaim(&mut self) {
        if K::LAST_VERSION != 1 {
            return self.reclaimed.append(&mut self.retired);
        }
        let keys = (1..=(self.len() + self.retired_count) as u32).rev().map(|index| key_of(K::new(index, 1)));
        self.reclaimed = keys.filter(|&key| !self.slots.contains_key(key)).collect();
    }

    /// For handles that have one version: as [`reclaim`](Self::reclaim), but only past the last full slot, so that things are
    /// still listed in the order in which they were inserted.
    pub(crate) fn reclaim_in_order(&mut self) {
        self.reclaim();
        let last = self.handles().map(K::index).max().unwrap_or(0);
        self.reclaimed.retain(|&key| handle_of::<K>(key).index() > last);
    }

    #[inline(always)]
    pub(crate) fn get(&self, handle: K) -> Option<&V> {
        self.slots.get(key_of(handle))
    }

    #[inline(always)]
    pub(crate) fn contains(&self, handle: K) -> bool {
        self.slots.contains_key(key_of(handle))
    }

    /// For handles that have one version: removes what `keep` refuses.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(K, &mut V) -> bool) {
        // `SlotMap::retain` would retire no slot.
        for index in 1..self.slot_count() as u32 {
            let handle = K::new(index, 1);
            if self.slots.get_mut(key_of(handle)).is_some_and(|value| !keep(handle, value)) {
                self.remove(handle);
            }
        }
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.slots.iter().map(|(key, value)| (handle_of(key), value))
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (K, &mut V)> {
        self.slots.iter_mut().map(|(key, value)| (handle_of(key), value))
    }

    #[inline]
    pub(crate) fn handles(&self) -> impl ExactSizeIterator<Item = K> {
        self.slots.keys().map(handle_of)
    }

    #[inline]
    pub(crate) fn values(&self) -> impl Iterator<Item = &V> {
        self.slots.values()
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.slots.values_mut()
    }
}

impl<K: Key, V> Default for Arena<K, V> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<K: Key, V> Index<K> for Arena<K, V> {
    type Output = V;

    #[inline(always)]
    fn index(&self, handle: K) -> &V {
        self.get(handle).unwrap_or_else(|| removed())
    }
}

impl<K: Key, V> IndexMut<K> for Arena<K, V> {
    #[inline(always)]
    fn index_mut(&mut self, handle: K) -> &mut V {
        self.slots.get_mut(key_of(handle)).unwrap_or_else(|| removed())
    }
}

#[cold]
#[inline(never)]
fn removed() -> ! {
    panic!("a handle to something that has been removed, or that belongs to another module")
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::{Inst, Value};

    #[test]
    fn no_handle_is_given_twice_however_often_its_slot_is_freed() {
        let (mut arena, mut given) = (Arena::<Inst, u32>::default(), HashSet::new());
        for round in 0..1000 {
            let handle = arena.insert(round);
            assert!(given.insert(handle));
            assert_eq!(given.iter().filter(|&&it| arena.contains(it)).count(), 1);
            arena.remove(handle);
        }
        assert!(given.iter().all(|handle| handle.index() <= 32), "slots are used again");
    }

    #[test]
    fn slots_do_not_pile_up_if_they_are_reclaimed() {
        let mut arena = Arena::<Inst, u32>::default();
        for round in 0..1000 {
            let handle = arena.insert(round);
            assert_eq!((handle.index(), arena[handle]), (1, round));
            arena.remove(handle);
            arena.reclaim();
        }
    }

    #[test]
    fn a_retired_slot_is_used_again_only_once_it_is_reclaimed() {
        let mut arena = Arena::<Value, u32>::default();
        let [first, second] = [1, 2].map(|number| arena.insert(number));
        arena.remove(first);
        assert_ne!(arena.insert(3), first);
        arena.reclaim();
        assert_eq!((arena.insert(4), arena[second], arena.slot_count()), (first, 2, 4));
        assert_eq!((arena.insert(5).index(), arena.slot_count()), (4, 5));
    }
}
