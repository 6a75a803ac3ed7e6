//! The slotmap that holds each kind of thing in a module.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use slotmap::{DefaultKey, SlotMap};

/// A handle that is a slotmap's key.
pub(crate) trait Key: Copy {
    fn of(key: DefaultKey) -> Self;
    fn key(self) -> DefaultKey;
}

/// A slotmap under handles that are one machine word, so that they travel and compare as one.
#[derive(Clone, Debug)]
pub(crate) struct Arena<K, V> {
    slots: SlotMap<DefaultKey, V>,
    /// The most that it held before a removal.
    most: usize,
    handle: PhantomData<K>,
}

impl<K: Key, V> Arena<K, V> {
    pub(crate) fn with_capacity(count: usize) -> Self {
        Self { slots: SlotMap::with_capacity(count), most: 0, handle: PhantomData }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    /// A bound on the indices of its handles. Index 0 is never used, and free slots are used first.
    pub(crate) fn slot_count(&self) -> usize {
        1 + self.most.max(self.len())
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, value: V) -> K {
        K::of(self.slots.insert(value))
    }

    #[inline(always)]
    pub(crate) fn insert_with(&mut self, make: impl FnOnce(K) -> V) -> K {
        K::of(self.slots.insert_with_key(|key| make(K::of(key))))
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, handle: K) -> Option<V> {
        self.most = self.most.max(self.len());
        self.slots.remove(handle.key())
    }

    #[inline(always)]
    pub(crate) fn get(&self, handle: K) -> Option<&V> {
        self.slots.get(handle.key())
    }

    #[inline(always)]
    pub(crate) fn contains(&self, handle: K) -> bool {
        self.slots.contains_key(handle.key())
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(K, &mut V) -> bool) {
        self.most = self.most.max(self.len());
        self.slots.retain(|key, value| keep(K::of(key), value));
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.slots.iter().map(|(key, value)| (K::of(key), value))
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (K, &mut V)> {
        self.slots.iter_mut().map(|(key, value)| (K::of(key), value))
    }

    #[inline]
    pub(crate) fn handles(&self) -> impl ExactSizeIterator<Item = K> {
        self.slots.keys().map(K::of)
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
        self.slots.get_mut(handle.key()).unwrap_or_else(|| removed())
    }
}

#[cold]
#[inline(never)]
fn removed() -> ! {
    panic!("a handle to something that has been removed, or that belongs to another module")
}
