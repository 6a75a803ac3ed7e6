//! Typed handles to what a module owns.

use std::fmt;
use std::num::NonZeroU32;

use crate::arena::Key;

/// Declares handles into an [`Arena`](crate::arena::Arena): an index, and below it that many bits of version.
macro_rules! keys {
    ($($(#[$doc:meta])* $key:ident: $version_bits:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// The default handle is to nothing.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $key(pub(crate) NonZeroU32);

        impl Key for $key {
            const LAST_VERSION: u32 = ((1 << $version_bits) - 1) | 1;

            #[inline(always)]
            fn new(index: u32, version: u32) -> Self {
                assert!(index < u32::MAX >> $version_bits, concat!("too many of `", stringify!($key), "`"));
                let bits = if $version_bits == 0 { index } else { index << $version_bits | version };
                Self(NonZeroU32::new(bits).unwrap_or(NonZeroU32::MAX))
            }

            #[inline(always)]
            fn index(self) -> u32 {
                self.0.get() >> $version_bits
            }

            #[inline(always)]
            fn version(self) -> u32 {
                if $version_bits == 0 { 1 } else { self.0.get() & Self::LAST_VERSION }
            }
        }

        impl Default for $key {
            #[inline(always)]
            fn default() -> Self {
                Self(NonZeroU32::MAX)
            }
        }

        impl fmt::Debug for $key {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({}v{})", stringify!($key), self.index(), self.version())
            }
        }
    )*};
}

// A kind with no bits of version has each slot used once. That makes its look-ups cheaper, and its side tables need no
// tags. Instructions and regions are too large, and come and go too often, for that.
keys! {
    /// An instruction.
    Inst: 6;
    /// An SSA value: an instruction's result, a region's parameter or a constant.
    Value: 0;
    /// A list of instructions that ends in an exit.
    Region: 6;
    /// A piece of memory, or a resource.
    Variable: 0;
    /// A function.
    Function: 0;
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

/// A row in a module's table of source locations; see [`Location`](crate::Location).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceLoc(pub(crate) NonZeroU32);

mod sealed {
    pub trait Slot {
        /// What tells reuses of an index apart. No handle has the default, unless that is the only one.
        type Version: Copy + Eq + Default + std::fmt::Debug;

        /// A dense index, and the version.
        fn slot(self) -> (usize, Self::Version);
    }
}

/// A handle that can index a [`SideTable`](crate::SideTable). Only this crate implements it.
pub trait Handle: Copy + Eq + sealed::Slot {}

macro_rules! handles {
    ($($($handle:ty),*: $version:ty = |$this:ident| $slot:expr;)*) => {$($(
        impl Handle for $handle {}

        impl sealed::Slot for $handle {
            type Version = $version;

            #[inline(always)]
            fn slot(self) -> (usize, $version) {
                let $this = self;
                $slot
            }
        }
    )*)*};
}

handles! {
    Inst, Region: u8 = |key| (key.index() as usize, key.version() as u8);
    Value, Variable, Function: () = |key| (key.index() as usize, ());
    Type, Intrinsic, Site: () = |row| (row.0 as usize, ());
}
