//! Typed handles to what a module owns, and tables indexed by them.

use std::cmp::Ordering;
use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU64;
use std::ops::{Deref, DerefMut, Index, IndexMut};

use slotmap::{DefaultKey, Key as _, KeyData};
use smallvec::SmallVec;

use crate::arena::Key;

macro_rules! keys {
    ($($(#[$doc:meta])* $key:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// The default handle is to nothing.
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        // With the usual alignment, an eighth of an instruction and a quarter of a value would be padding.
        #[repr(Rust, packed(4))]
        pub struct $key(NonZeroU64);

        impl Key for $key {
            #[inline(always)]
            fn of(key: DefaultKey) -> Self {
                Self(NonZeroU64::new(key.data().as_ffi()).expect("a version is not zero"))
            }

            #[inline(always)]
            fn key(self) -> DefaultKey {
                KeyData::from_ffi(self.0.get()).into()
            }
        }

        impl Default for $key {
            #[inline(always)]
            fn default() -> Self {
                Self(NonZeroU64::MAX)
            }
        }

        impl Ord for $key {
            #[inline]
            fn cmp(&self, other: &Self) -> Ordering {
                // By index, and then by version.
                self.0.get().rotate_left(32).cmp(&other.0.get().rotate_left(32))
            }
        }

        impl PartialOrd for $key {
            #[inline]
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl fmt::Debug for $key {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({:?})", stringify!($key), self.key().data())
            }
        }
    )*};
}

keys! {
    /// An instruction.
    Inst;
    /// An SSA value: an instruction's result, a region's parameter or a constant.
    Value;
    /// A list of instructions that ends in an exit.
    Region;
    /// A piece of memory, or a resource.
    Variable;
    /// A function.
    Function;
}

/// A type. Equal types have equal handles; see [`Types`](crate::Types).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type(pub(crate) u32);

/// A row in a module's table of intrinsics; see [`IntrinsicData`](crate::IntrinsicData).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Intrinsic(pub(crate) u32);

/// What a lowered access may touch, and how it is addressed; see [`SiteData`](crate::SiteData).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site(pub(crate) u32);

mod sealed {
    pub trait Slot {
        /// A dense index, and a non-zero version that tells reuses of the index apart.
        fn slot(self) -> (usize, u32);
    }
}

/// A handle that can index a [`SideTable`]. Only this crate implements it.
pub trait Handle: Copy + Eq + sealed::Slot {}

macro_rules! handles {
    (keys: $($key:ty),*; indices: $($index:ty),*) => {
        $(impl Handle for $key {}
        impl sealed::Slot for $key {
            #[inline]
            fn slot(self) -> (usize, u32) {
                let bits = self.0.get();
                (bits as u32 as usize, (bits >> 32) as u32)
            }
        })*
        $(impl Handle for $index {}
        impl sealed::Slot for $index {
            #[inline]
            fn slot(self) -> (usize, u32) {
                (self.0 as usize, 1)
            }
        })*
    };
}
handles!(keys: Inst, Value, Region, Variable, Function; indices: Type, Intrinsic, Site);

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
pub struct SideTable<K, V> {
    slots: Vec<(u32, V)>,
    default: V,
    key: PhantomData<K>,
}

impl<K: Handle, V: Clone + Default> SideTable<K, V> {
    /// An empty table, which takes no allocation.
    pub fn new() -> Self {
        Self { slots: Vec::new(), default: V::default(), key: PhantomData }
    }

    /// A table with room for `count` handles.
    pub fn with_capacity(count: usize) -> Self {
        Self { slots: vec![(0, V::default()); count], ..Self::new() }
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
    fn grow(&mut self, index: usize) {
        self.slots.resize((index + 1).next_power_of_two().max(32), (0, V::default()));
    }
}

impl<K: Handle, V: Clone + Default> Default for SideTable<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Handle, V> Index<K> for SideTable<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        let (index, version) = key.slot();
        match self.slots.get(index) {
            Some(slot) if slot.0 == version => &slot.1,
            _ => &self.default,
        }
    }
}

impl<K: Handle, V: Clone + Default> IndexMut<K> for SideTable<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        let (index, version) = key.slot();
        if index >= self.slots.len() {
            self.grow(index);
        }
        let slot = &mut self.slots[index];
        if slot.0 != version {
            *slot = (version, V::default());
        }
        &mut slot.1
    }
}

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
    #[inline]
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
