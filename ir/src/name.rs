//! Names, which are shared rather than copied.

use std::fmt;
use std::ops::Deref;

use smol_str::SmolStr;

/// The longest text that a [`SmolStr`] holds itself.
const LONGEST_INLINE: usize = 23;

/// An immutable string that is cheap to clone. A short one takes no allocation, and the empty one stands for none.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(SmolStr);

impl Deref for Name {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Name {
    #[inline]
    fn from(text: &str) -> Self {
        match text.len() {
            0 => Self::default(),
            1..=LONGEST_INLINE => Self(SmolStr::new_inline(text)),
            _ => Self(text.into()),
        }
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}
