//! Tables that keep their memory from one module to the next.
//!
//! A driver compiles thousands of small shaders, and would spend an eighth of its time allocating and freeing the same
//! tables for each. So a module that has been [cleared](Module::clear) for reuse also stores the tables of the passes
//! that ran on it, one for each Rust type.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use smallvec::SmallVec;

use crate::{Handle, Modes, Module, Name, SideTable};

/// Something that can be emptied without giving up its memory. [`reusable!`](crate::reusable) implements it for a struct.
pub trait Reusable: Default {
    /// Makes it equal to its default. A type that holds no memory needs no code for that.
    #[inline]
    fn reset(&mut self) {
        *self = Self::default();
    }
}

/// Implements [`Reusable`] for a struct whose fields all do. It fails to compile unless every field is named.
///
/// [`Module::take_scratch`] has an example.
#[macro_export]
macro_rules! reusable {
    ($name:ty { $($field:ident),* $(,)? }) => {
        impl $crate::Reusable for $name {
            fn reset(&mut self) {
                let Self { $($field),* } = self;
                $($crate::Reusable::reset($field);)*
            }
        }
    };
}

macro_rules! collections {
    ($([$($parameters:tt)*] $collection:ty;)*) => {$(
        impl<$($parameters)*> Reusable for $collection {
            #[inline]
            fn reset(&mut self) {
                self.clear();
            }
        }
    )*};
}

collections! {
    [T] Vec<T>;
    [A: smallvec::Array] SmallVec<A>;
    [K: Handle, V: Clone + Default] SideTable<K, V>;
}

impl<K, V, S: Default> Reusable for HashMap<K, V, S> {
    /// A map that was far too large for its last use is dropped, since it is slow to clear and misses the cache.
    #[inline]
    fn reset(&mut self) {
        const ALWAYS_KEPT: usize = 128;
        if self.capacity() > ALWAYS_KEPT.max(8 * self.len()) { *self = Self::default() } else { self.clear() }
    }
}

impl Reusable for Modes {}
impl Reusable for Name {}
impl Reusable for bool {}
impl Reusable for u32 {}
impl Reusable for usize {}
impl<T> Reusable for Option<T> {}

/// What a module can store without losing its own auto traits.
pub trait Storable: Any + Send + Sync + UnwindSafe + RefUnwindSafe {}

impl<T: Any + Send + Sync + UnwindSafe + RefUnwindSafe> Storable for T {}

/// The tables that passes have handed back. They are no part of the program, so a clone has none.
#[derive(Default)]
pub(crate) struct Scratch {
    /// Whether tables are stored. A module that is compiled once would only hold more memory for it.
    pub(crate) is_kept: bool,
    tables: Vec<(TypeId, Box<dyn Storable>)>,
}

impl Clone for Scratch {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl fmt::Debug for Scratch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scratch").finish_non_exhaustive()
    }
}

impl Module {
    /// Empty tables for a pass, with the memory that they had when it last [handed them back](Self::keep_scratch).
    ///
    /// ```
    /// use tepui_ir::{Inst, Module, SideTable, Value};
    ///
    /// #[derive(Default)]
    /// struct Tables {
    ///     is_seen: SideTable<Value, bool>,
    ///     worklist: Vec<Inst>,
    /// }
    /// tepui_ir::reusable!(Tables { is_seen, worklist });
    ///
    /// let mut module = Module::new();
    /// module.clear();
    /// let mut tables = module.take_scratch::<Tables>();
    /// tables.worklist.push(Inst::default());
    /// module.keep_scratch(tables);
    ///
    /// let again = module.take_scratch::<Tables>();
    /// assert!(again.worklist.is_empty() && again.worklist.capacity() > 0);
    /// ```
    pub fn take_scratch<T: Reusable + Any>(&mut self) -> Box<T> {
        let tables = &mut self.scratch_mut().tables;
        let index = tables.iter().position(|&(id, _)| id == TypeId::of::<T>());
        let stored = index.map(|index| tables.swap_remove(index).1 as Box<dyn Any>);
        stored.and_then(|stored| stored.downcast().ok()).unwrap_or_default()
    }

    /// Stores a pass's tables for its next run, if this module has been [cleared](Self::clear) for reuse.
    pub fn keep_scratch<T: Reusable + Storable>(&mut self, mut tables: Box<T>) {
        let scratch = self.scratch_mut();
        if scratch.is_kept && scratch.tables.iter().all(|&(id, _)| id != TypeId::of::<T>()) {
            tables.reset();
            scratch.tables.push((TypeId::of::<T>(), tables));
        }
    }
}
