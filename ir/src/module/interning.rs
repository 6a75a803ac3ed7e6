//! Tables that give equal things one handle.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::{Constant, Reusable, Type, Value};

/// A table in which equal rows share an index.
#[derive(Clone, Debug)]
pub(super) struct InternTable<T> {
    pub(super) rows: Vec<T>,
    indices: FxHashMap<T, u32>,
}

impl<T> Default for InternTable<T> {
    fn default() -> Self {
        Self { rows: Vec::new(), indices: FxHashMap::default() }
    }
}

impl<T> Reusable for InternTable<T> {
    fn reset(&mut self) {
        self.rows.clear();
        self.indices.clear();
    }
}

impl<T: Clone + Eq + Hash> InternTable<T> {
    pub(super) fn intern(&mut self, row: T) -> u32 {
        *self.indices.entry(row).or_insert_with_key(|row| {
            self.rows.push(row.clone());
            self.rows.len() as u32 - 1
        })
    }

    /// Changes each row in place. Rows that become equal keep their indices.
    pub(super) fn change_rows(&mut self, change: impl FnMut(&mut T)) {
        self.rows.iter_mut().for_each(change);
        self.indices = self.rows.iter().cloned().zip(0..).collect();
    }
}

/// The value that each constant has.
#[derive(Clone, Debug, Default)]
pub(super) struct InternedConstants {
    /// Nearly all constants are scalars, and their keys are a third of the size.
    scalars: FxHashMap<(Type, u64), Value>,
    others: FxHashMap<(Type, Constant), Value>,
}

crate::reusable!(InternedConstants { scalars, others });

impl InternedConstants {
    pub(super) fn with_capacity(scalars: usize) -> Self {
        Self {
            scalars: FxHashMap::with_capacity_and_hasher(scalars, Default::default()),
            others: FxHashMap::default(),
        }
    }

    #[inline]
    pub(super) fn get_or_make(
        &mut self,
        ty: Type,
        constant: Constant,
        make: impl FnOnce(Constant) -> Value,
    ) -> Value {
        *match constant {
            Constant::Scalar(bits) => self.scalars.entry((ty, bits)).or_insert_with(|| make(constant)),
            _ => self.others.entry((ty, constant)).or_insert_with_key(|(_, constant)| make(constant.clone())),
        }
    }

    pub(super) fn reserve(&mut self, scalars: usize) {
        self.scalars.reserve(scalars);
    }

    pub(super) fn remove(&mut self, ty: Type, constant: &Constant) {
        match *constant {
            Constant::Scalar(bits) => self.scalars.remove(&(ty, bits)),
            _ => self.others.remove(&(ty, constant.clone())),
        };
    }
}
