//! What passes have in common: their result, and the properties that order them.

use std::ops::{BitOr, BitOrAssign};

use crate::{Error, Modes};

/// Whether a pass changed the module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Progress {
    /// The module is as it was.
    #[default]
    Unchanged,
    /// The module changed.
    Changed,
}

impl Progress {
    /// Whether this is [`Progress::Changed`].
    pub fn changed(self) -> bool {
        self == Self::Changed
    }
}

impl From<bool> for Progress {
    fn from(changed: bool) -> Self {
        if changed { Self::Changed } else { Self::Unchanged }
    }
}

impl BitOr for Progress {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        (self.changed() || other.changed()).into()
    }
}

impl BitOrAssign for Progress {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

/// What earlier passes have established. The validator holds the module to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Properties {
    /// Modes, beyond [`Modes::EXTERNAL`], whose variables have an offset and whose types have a layout.
    pub laid_out: Modes,
    /// Modes that are reached by address: no deref, and no access through one, is left.
    pub lowered: Modes,
}

impl Properties {
    /// Checks that `modes` have a layout.
    pub fn require_layout(&self, modes: Modes) -> Result<(), Error> {
        require(modes - Modes::EXTERNAL - self.laid_out, "a layout", "assign-layout")
    }

    /// Checks that `modes` are reached by address.
    pub fn require_lowered(&self, modes: Modes) -> Result<(), Error> {
        require(modes - self.lowered, "addresses in place of derefs", "lower-explicit-io")
    }
}

fn require(missing: Modes, what: &str, pass: &'static str) -> Result<(), Error> {
    if missing.is_empty() {
        return Ok(());
    }
    Err(Error::missing_pass(format!("{what} for {missing} memory"), pass))
}
