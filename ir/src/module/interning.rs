//! Finding the value that a constant already has.

use rustc_hash::FxHashMap;

use crate::{Constant, Type, Value};

#[derive(Clone, Debug)]
pub(super) struct InternedConstants {
    /// Nearly all constants are scalars, and their keys are a third of the size.
    scalars: FxHashMap<(Type, u64), Value>,
    others: FxHashMap<(Type, Constant), Value>,
}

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

    pub(super) fn remove(&mut self, ty: Type, constant: &Constant) {
        match *constant {
            Constant::Scalar(bits) => self.scalars.remove(&(ty, bits)),
            _ => self.others.remove(&(ty, constant.clone())),
        };
    }
}
