//! A list of values that is handed to and from passes.

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use crate::Value;

/// A short list of values, held without an allocation. It derefs to a slice.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Values(pub(crate) SmallVec<[Value; 4]>);

impl Values {
    /// An empty list.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends a value.
    #[inline]
    pub fn push(&mut self, value: Value) {
        self.0.push(value);
    }
}

impl Clone for Values {
    #[inline]
    fn clone(&self) -> Self {
        self[..].into()
    }
}

impl Deref for Values {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.0
    }
}

impl DerefMut for Values {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Value] {
        &mut self.0
    }
}

impl From<&[Value]> for Values {
    #[inline(always)]
    fn from(values: &[Value]) -> Self {
        // Spelled out, since a copy of unknown length is a call to `memcpy`.
        Self(match *values {
            [] => SmallVec::new(),
            [a] => SmallVec::from_buf_and_len([a; 4], 1),
            [a, b] => SmallVec::from_buf_and_len([a, b, a, b], 2),
            [a, b, c] => SmallVec::from_buf_and_len([a, b, c, c], 3),
            [a, b, c, d] => SmallVec::from_buf([a, b, c, d]),
            _ => SmallVec::from_slice(values),
        })
    }
}

impl<const N: usize> From<[Value; N]> for Values {
    #[inline(always)]
    fn from(values: [Value; N]) -> Self {
        values[..].into()
    }
}

impl From<Value> for Values {
    #[inline]
    fn from(value: Value) -> Self {
        [value].into()
    }
}

impl From<Vec<Value>> for Values {
    fn from(values: Vec<Value>) -> Self {
        Self(values.into())
    }
}

impl From<()> for Values {
    #[inline]
    fn from((): ()) -> Self {
        Self::new()
    }
}

impl FromIterator<Value> for Values {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

impl Extend<Value> for Values {
    #[inline]
    fn extend<I: IntoIterator<Item = Value>>(&mut self, values: I) {
        self.0.extend(values);
    }
}

impl<'a> IntoIterator for &'a Values {
    type Item = &'a Value;
    type IntoIter = std::slice::Iter<'a, Value>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}
