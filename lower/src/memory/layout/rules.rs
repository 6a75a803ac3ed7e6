//! The rules by which types get a layout.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use tepui_ir::{Error, Modes, Module, Type, Types};

use crate::AddressFormats;

/// The room that a type takes in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// Its bytes.
    pub size: u32,
    /// The power of two that its offset must be a multiple of.
    pub alignment: u32,
}

type Callback = dyn Fn(&Types, Type) -> Footprint + Send + Sync;

#[derive(Clone, Default)]
enum Vectors {
    #[default]
    AlignedAsScalars,
    AlignedAsWhole,
    Custom(Arc<Callback>),
}

/// How [`assign_layout`](crate::assign_layout) places the parts of a type. The default is scalar layout.
///
/// The rules give the footprint of each scalar and vector. A matrix is laid out as an array of its
/// columns, and an array or a struct is aligned as its most aligned part.
#[derive(Clone, Default)]
pub struct LayoutRules {
    vectors: Vectors,
    aggregate_alignment: u32,
    pointers: Option<AddressFormats>,
}

impl LayoutRules {
    /// Everything is aligned to its scalars, so there is hardly any padding.
    pub fn scalar() -> Self {
        Self::default()
    }

    /// Vectors are aligned to their size, with three lanes counting as four.
    pub fn std430() -> Self {
        Self { vectors: Vectors::AlignedAsWhole, ..Self::default() }
    }

    /// As [`std430`](Self::std430), with arrays, matrices and structs aligned to 16 bytes.
    pub fn std140() -> Self {
        Self { aggregate_alignment: 16, ..Self::std430() }
    }

    /// The callback gives the footprint of each scalar and vector type. A boolean takes 4 bytes.
    pub fn custom(footprint: impl Fn(&Types, Type) -> Footprint + Send + Sync + 'static) -> Self {
        Self { vectors: Vectors::Custom(Arc::new(footprint)), ..Self::default() }
    }

    /// Gives each pointer in memory just the room that its format needs, so it must be lowered to that.
    ///
    /// Without this a device address takes 8 bytes and any other pointer 16, which every format fits.
    #[must_use]
    pub fn with_pointers_of(self, formats: &AddressFormats) -> Self {
        Self { pointers: Some(formats.clone()), ..self }
    }

    pub(super) fn fitted_to(&self, module: &Module) -> Self {
        Self { pointers: self.pointers.as_ref().map(|formats| formats.fitted_to(module)), ..self.clone() }
    }

    pub(super) fn aggregate_alignment(&self) -> u32 {
        self.aggregate_alignment.max(1)
    }

    pub(super) fn of_primitive(&self, types: &Types, ty: Type) -> Footprint {
        let (scalar, lanes) = (types.scalar_size(ty).unwrap_or(1), types.lanes(ty));
        match &self.vectors {
            Vectors::AlignedAsScalars => Footprint { size: scalar * lanes, alignment: scalar },
            Vectors::AlignedAsWhole => {
                Footprint { size: scalar * lanes, alignment: scalar * lanes.next_power_of_two().min(4) }
            }
            Vectors::Custom(footprint) => footprint(types, ty),
        }
    }

    pub(super) fn of_pointer(&self, types: &mut Types, modes: Modes) -> Footprint {
        match self.pointers.as_ref().and_then(|formats| formats.of_pointer(modes).ok()) {
            Some(format) => {
                let held_as = format.value_type(types);
                self.of_primitive(types, held_as)
            }
            None => Footprint { size: if modes.contains(Modes::GLOBAL) { 8 } else { 16 }, alignment: 8 },
        }
    }
}

impl FromStr for LayoutRules {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "scalar" => Ok(Self::scalar()),
            "std430" => Ok(Self::std430()),
            "std140" => Ok(Self::std140()),
            _ => Err(Error::invalid(format!("`{name}` is no layout; there are scalar, std430 and std140"))),
        }
    }
}

impl fmt::Debug for LayoutRules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.vectors {
            Vectors::AlignedAsScalars => "scalar",
            Vectors::AlignedAsWhole if self.aggregate_alignment > 1 => "std140",
            Vectors::AlignedAsWhole => "std430",
            Vectors::Custom(_) => "custom",
        })
    }
}
