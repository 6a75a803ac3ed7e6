//! How buffers are found: a driver's descriptor layout.

use tepui_ir::{Alignment, Builder, Error, Mode, Module, Value, Variable};

use crate::Base;

/// A driver's descriptor layout, which takes the place of `resource_index`.
///
/// A closure with the signature of [`base`](Self::base) is one.
pub trait Resources {
    /// Builds the code that finds a buffer variable's descriptor. Outside arrays `element` is 0.
    fn base(&self, b: &mut Builder<'_>, variable: Variable, element: Value) -> Result<Base, Error>;

    /// Whether it finds this buffer variable. Any other keeps `resource_index`.
    fn covers(&self, _module: &Module, _variable: Variable) -> bool {
        true
    }

    /// Whether a descriptor may be read even on paths that do not use its buffer.
    ///
    /// One at a constant index is then read once, at the start of each function that needs it.
    fn may_read_early(&self) -> bool {
        false
    }

    /// What is known of the device address at which each buffer of this mode starts.
    fn alignment(&self, _mode: Mode) -> Alignment {
        Alignment::default()
    }
}

impl<F: Fn(&mut Builder<'_>, Variable, Value) -> Result<Base, Error>> Resources for F {
    fn base(&self, b: &mut Builder<'_>, variable: Variable, element: Value) -> Result<Base, Error> {
        self(b, variable, element)
    }
}
