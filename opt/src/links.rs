//! Many short lists that share one allocation.

use tepui_ir::{Handle, SideTable};

/// A list for each key. Items come back newest first.
pub(crate) struct Links<K, T> {
    /// One more than the index of each list's newest link.
    heads: SideTable<K, u32>,
    links: Vec<(T, u32)>,
}

impl<K: Handle, T> Default for Links<K, T> {
    fn default() -> Self {
        Self { heads: SideTable::new(), links: Vec::new() }
    }
}

impl<K: Handle, T: Copy> Links<K, T> {
    pub(crate) fn push(&mut self, key: K, item: T) {
        let older = std::mem::replace(&mut self.heads[key], self.links.len() as u32 + 1);
        self.links.push((item, older));
    }

    pub(crate) fn get(&self, key: K) -> impl Iterator<Item = T> {
        let mut next = self.heads[key];
        std::iter::from_fn(move || {
            let (item, older) = self.links[next.checked_sub(1)? as usize];
            next = older;
            Some(item)
        })
    }
}
