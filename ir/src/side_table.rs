//! Dense tables that are indexed by handles.

use std::ops::{Index, IndexMut};

use crate::arena::Key;
use crate::{Handle, Value};

/// A dense map in which every handle starts with the default value.
///
/// Its size follows the highest handle written, so make one per module, not one per function.
///
/// ```
/// # use tepui_ir::{Module, SideTable, Value};
/// # let mut module = Module::new();
/// let (one, two) = (module.const_u32(1), module.const_u32(2));
/// let mut uses = SideTable::<Value, u32>::new();
/// uses[one] += 1;
/// assert_eq!((uses[one], uses[two]), (1, 0));
/// ```
#[derive(Clone, Debug)]
pub struct SideTable<K: Handle, V> {
    /// Each entry, with the version of the handle that it belongs to. That takes no room for values and types.
    slots: Vec<(K::Version, V)>,
    default: V,
}

impl<K: Handle, V: Clone + Default> SideTable<K, V> {
    /// An empty table, which takes no allocation.
    pub fn new() -> Self {
        Self { slots: Vec::new(), default: V::default() }
    }

    /// A table with room for `count` handles.
    pub fn with_capacity(count: usize) -> Self {
        let mut table = Self::new();
        table.reserve(count);
        table
    }

    /// Makes room for `count` handles in all.
    pub fn reserve(&mut self, count: usize) {
        if count > self.slots.len() {
            self.slots.reserve_exact(count - self.slots.len());
            self.slots.resize(count, Default::default());
        }
    }

    /// Gives every handle the default again, and keeps the memory.
    #[inline]
    pub fn clear(&mut self) {
        self.slots.clear();
    }

    /// Takes the entry out, and leaves the default.
    #[inline]
    pub fn take(&mut self, key: K) -> V {
        let (index, version) = key.slot();
        match self.slots.get_mut(index) {
            Some(slot) if slot.0 == version => std::mem::take(&mut slot.1),
            _ => V::default(),
        }
    }

    #[cold]
    #[inline(never)]
    fn grow_to(&mut self, index: usize) -> &mut (K::Version, V) {
        self.reserve(index + index.min(1024) + index / 4 + 24);
        &mut self.slots[index]
    }
}

impl<K: Handle, V: Clone + Default> Default for SideTable<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Handle, V> Index<K> for SideTable<K, V> {
    type Output = V;

    #[inline(always)]
    fn index(&self, key: K) -> &V {
        let (index, version) = key.slot();
        match self.slots.get(index) {
            Some(slot) if slot.0 == version => &slot.1,
            _ => &self.default,
        }
    }
}

impl<K: Handle, V: Clone + Default> IndexMut<K> for SideTable<K, V> {
    #[inline(always)]
    fn index_mut(&mut self, key: K) -> &mut V {
        let (index, version) = key.slot();
        let slot = if index < self.slots.len() { &mut self.slots[index] } else { self.grow_to(index) };
        if slot.0 != version {
            *slot = (version, V::default());
        }
        &mut slot.1
    }
}

impl<V: Default> SideTable<Value, V> {
    /// Gives the default to each value that `keep` refuses.
    pub(crate) fn retain(&mut self, keep: impl Fn(Value) -> bool) {
        for (slot, index) in self.slots.iter_mut().zip(0..).skip(1) {
            if !keep(Value::new(index, 1)) {
                slot.1 = V::default();
            }
        }
    }
}
