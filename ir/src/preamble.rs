//! Preambles: code that runs once before a draw or a dispatch, and leaves values that all its invocations read.
//!
//! A preamble is an entry point of its own, named after the one that it serves. The two exchange scalars and vectors
//! through a small storage, such as a machine's constant registers, with two intrinsics:
//!
//! ```text
//! intrinsic #preamble.store(8, _) [side_effect]     // in "main.preamble": writes its operand at byte 8
//! intrinsic #preamble.load(8) [pure, uniform]       // in "main": reads it, as the same type
//! ```

use crate::{Argument, Effects, EntryPoint, IntrinsicData, Module, Traits};

const SUFFIX: &str = ".preamble";

/// An access to the storage that a preamble fills, at an offset in bytes. A boolean takes 4 bytes for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PreambleAccess {
    /// Gives the value that the preamble stored there.
    Load(u32),
    /// Takes a value, and stores it there.
    Store(u32),
}

impl PreambleAccess {
    /// The name of the intrinsic that loads.
    pub const LOAD: &str = "preamble.load";
    /// The name of the intrinsic that stores.
    pub const STORE: &str = "preamble.store";

    /// The access that an intrinsic makes, if it is one of the two.
    pub fn of(row: &IntrinsicData) -> Option<Self> {
        match (&*row.name, &row.arguments[..]) {
            (Self::LOAD, &[Argument::Literal(offset)]) => Some(Self::Load(offset)),
            (Self::STORE, &[Argument::Literal(offset), Argument::Operand]) => Some(Self::Store(offset)),
            _ => None,
        }
    }

    /// The intrinsic that makes it.
    pub fn row(self) -> IntrinsicData {
        let (mut row, offset) = match self {
            Self::Load(at) => {
                (IntrinsicData::new(Self::LOAD, 0, Effects::new(Traits::PURE | Traits::UNIFORM)), at)
            }
            Self::Store(at) => (IntrinsicData::new(Self::STORE, 1, Effects::new(Traits::SIDE_EFFECT)), at),
        };
        row.arguments.insert(0, Argument::Literal(offset));
        row
    }
}

impl EntryPoint {
    /// The name that its preamble has, if it has one.
    pub fn preamble_name(&self) -> String {
        format!("{}{SUFFIX}", &*self.name)
    }

    /// Whether it is named as the preamble of another entry point.
    pub fn is_preamble(&self) -> bool {
        self.name.ends_with(SUFFIX)
    }
}

impl Module {
    /// The entry point that must run once, in one invocation, before each draw or dispatch of this one.
    pub fn preamble_of(&self, entry: &EntryPoint) -> Option<&EntryPoint> {
        let serves =
            |it: &&EntryPoint| it.stage == entry.stage && it.name.strip_suffix(SUFFIX) == Some(&entry.name);
        self.entry_points().iter().find(serves)
    }
}
