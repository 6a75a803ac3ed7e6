//! Many short lists that share one allocation.

use tepui_ir::{Handle, SideTable};

/// A list for each key. Items come back newest first.
pub(crate) struct Links<K, T> {
    /// One more than the index of each list's newest link.
    heads: SideTable<K, u32>,
    links: Vec<(T, u32)>,
}

impl<K: Handle, T: Copy> Links<K, T> {
    pub(crate) fn new() -> Self {
        Self { heads: SideTable::new(), links: Vec::new() }
    }

    pub(crate) fn push(&mut self, key: K, item: T) {
        let older = std::mem::replace(&mut self.heads[key], self.links.len() as u32 + 1);
        self.links.push((item, older));
    }

    pub(crate) fn get(&self, key: K) -> impl Iterator<Item = T> {
        let mut place = self.start(key);
        std::iter::from_fn(move || self.advance(&mut place))
    }

    /// The start of a list, for a reader that cannot keep it borrowed.
    pub(crate) fn start(&self, key: K) -> Place {
        Place(self.heads[key])
    }

    pub(crate) fn advance(&self, place: &mut Place) -> Option<T> {
        let (item, older) = self.links[place.0.checked_sub(1)? as usize];
        place.0 = older;
        Some(item)
    }
}

/// How far a list has been read.
pub(crate) struct Place(u32);
