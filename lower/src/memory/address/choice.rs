//! The choice of a format for each mode.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use tepui_ir::{Addressing, Error, Mode, Modes, Module};

use super::kernel::{KERNEL_MODES, KernelPointers};
use super::sized::{WithSize, measured_through_pointers};
use super::{AddressFormat, built_in_formats, global, indexed, is_buffer, offset};

/// The format of each mode that is to be lowered. The other modes are `logical`: their derefs stay.
///
/// The default is `ubo=index-offset32,ssbo=index-offset32,shared=offset32,push-constant=offset32`.
/// Parsing such a list changes the default's format for the modes that it names.
///
/// ```
/// # use tepui_ir::Mode;
/// # use tepui_lower::AddressFormats;
/// let formats: AddressFormats = "ssbo=global64,shared=logical".parse()?;
/// assert_eq!(formats.get(Mode::Ssbo).map(|format| format.name()), Some("global64"));
/// assert_eq!(formats.to_string(), "ubo=index-offset32,ssbo=global64,push-constant=offset32");
/// # Ok::<(), tepui_ir::Error>(())
/// ```
#[derive(Clone)]
pub struct AddressFormats {
    /// Sorted by mode.
    chosen: Arc<[(Mode, Arc<dyn AddressFormat>)]>,
}

impl Default for AddressFormats {
    fn default() -> Self {
        Self::plain(Modes::UBO | Modes::SSBO | Modes::SHARED | Modes::PUSH_CONSTANT)
    }
}

impl AddressFormats {
    /// Lowers nothing.
    pub fn logical() -> Self {
        Self { chosen: Arc::new([]) }
    }

    /// `index-offset32` or `offset32`, for those of the modes that take one.
    pub(crate) fn plain(modes: Modes) -> Self {
        let formats: [Arc<dyn AddressFormat>; 2] =
            [Arc::new(indexed::INDEX_OFFSET32), Arc::new(offset::OFFSET32)];
        let fitting = |mode| Some((mode, formats.iter().find(|it| it.addressing(mode).is_some())?.clone()));
        Self { chosen: modes.modes().filter_map(fitting).collect() }
    }

    /// The same, with this format for this mode.
    ///
    /// # Errors
    ///
    /// If the format makes no sense for the mode.
    pub fn with(self, mode: Mode, format: Arc<dyn AddressFormat>) -> Result<Self, Error> {
        if format.addressing(mode).is_none() {
            let fitting = names(|other| other.addressing(mode).is_some());
            let name = format.name();
            return Err(Error::invalid(format!(
                "`{name}` makes no sense for {mode} memory, which takes {fitting}"
            )));
        }
        let mut chosen = self.without(mode).chosen.to_vec();
        chosen.insert(chosen.partition_point(|&(other, _)| other < mode), (mode, format));
        Ok(Self { chosen: chosen.into() })
    }

    /// The same, with this mode `logical`.
    #[must_use]
    pub fn without(self, mode: Mode) -> Self {
        Self { chosen: self.chosen.iter().filter(|&&(other, _)| other != mode).cloned().collect() }
    }

    /// The same, with the formats of a list such as `ssbo=global64,shared=logical`.
    ///
    /// # Errors
    ///
    /// If an item is malformed, or its format makes no sense for its mode.
    pub fn adjusted(self, list: &str) -> Result<Self, Error> {
        list.split(',').filter(|item| !item.is_empty()).try_fold(self, |formats, item| {
            let (mode, name) = item
                .split_once('=')
                .ok_or_else(|| Error::invalid(format!("expected MODE=FORMAT, not `{item}`")))?;
            let mode = Mode::from_name(&mode.replace('-', "_")).ok_or_else(|| {
                let known = "ubo, ssbo, shared, push-constant, global, function and private";
                Error::invalid(format!("`{mode}` is no mode; those with formats are {known}"))
            })?;
            match built_in_formats().into_iter().find(|format| format.name() == name) {
                Some(format) => formats.with(mode, format),
                None if name == "logical" => Ok(formats.without(mode)),
                None => Err(Error::invalid(format!(
                    "`{name}` is no address format; there are {}",
                    names(|_| true)
                ))),
            }
        })
    }

    /// The same, with every access to a buffer at a device address checked against that buffer's size.
    ///
    /// Such accesses keep their format's addresses, but pointers are held as in `bounded-global64`.
    #[must_use]
    pub fn bounded(self) -> Self {
        self.with_sizes(Modes::UBO | Modes::SSBO, true)
    }

    /// The formats that a kernel is lowered to. Its modes go together, so if any of them has a format, the others get
    /// `offset32`, or a flat address of the module's width.
    pub(crate) fn completed_for_kernel(&self, module: &Module) -> Result<Self, Error> {
        if !self.modes().intersects(KERNEL_MODES) {
            return Ok(self.clone());
        }
        let is_narrow = module.types().pointer_bits() == 32;
        if let Some(format) =
            self.get(Mode::Global).filter(|it| !is_narrow && it.capacity() <= u32::MAX.into())
        {
            // `generic62` limits only the blocks.
            if format.addressing(Mode::Shared).is_none() {
                return Err(Error::unsupported(format!("a kernel's 64-bit pointers in `{}`", format.name())));
            }
        }
        (KERNEL_MODES - self.modes()).modes().try_fold(self.clone(), |formats, mode| match mode {
            Mode::Global => {
                formats.with(mode, Arc::new(if is_narrow { global::GLOBAL32 } else { global::GLOBAL64 }))
            }
            _ => formats.with(mode, Arc::new(offset::OFFSET32)),
        })
    }

    /// The same, with pointers held as a kernel must hold them. It needs a format for each of a kernel's modes.
    pub(crate) fn with_kernel_pointers(&self, module: &Module) -> Result<Self, Error> {
        let pointers = KernelPointers::new(module, self.clone());
        KERNEL_MODES.modes().try_fold(self.clone(), |formats, mode| formats.with(mode, pointers.clone()))
    }

    /// The same, with a size in each buffer pointer that this module asks for an array's length.
    pub(crate) fn fitted_to(&self, module: &Module) -> Self {
        if !self.has_device_addresses(Mode::Ubo) && !self.has_device_addresses(Mode::Ssbo) {
            return self.clone();
        }
        self.with_sizes(measured_through_pointers(module), false)
    }

    fn with_sizes(&self, modes: Modes, is_bounded: bool) -> Self {
        let wrap = |&(mode, ref format): &(Mode, Arc<dyn AddressFormat>)| {
            let is_flat = is_buffer(mode) && self.has_device_addresses(mode) && !format.is_bounded();
            let is_due = is_flat && modes.has(mode);
            (mode, if is_due { Arc::new(WithSize::new(format.clone(), is_bounded)) } else { format.clone() })
        };
        Self { chosen: self.chosen.iter().map(wrap).collect() }
    }

    /// Whether the mode is in a format that comes down to a device address.
    pub fn has_device_addresses(&self, mode: Mode) -> bool {
        self.get(mode).and_then(|format| format.addressing(mode)) == Some(Addressing::Global)
    }

    /// The mode's format, unless it is `logical`.
    #[inline]
    pub fn get(&self, mode: Mode) -> Option<&dyn AddressFormat> {
        self.chosen.iter().find(|&&(other, _)| other == mode).map(|(_, format)| &**format)
    }

    /// The modes that have a format.
    pub fn modes(&self) -> Modes {
        self.chosen.iter().map(|&(mode, _)| Modes::of(mode)).collect()
    }

    /// The one format of all the modes that a pointer may point into.
    pub(crate) fn of_pointer(&self, modes: Modes) -> Result<&dyn AddressFormat, Error> {
        let mut formats = modes.modes().map(|mode| self.get(mode));
        let first = formats.next().flatten();
        first
            .filter(|first| formats.all(|other| other.is_some_and(|other| other.name() == first.name())))
            .ok_or_else(|| {
                Error::invalid(format!("a pointer into {modes} memory needs one format for them all"))
            })
    }
}

fn names(keep: impl Fn(&dyn AddressFormat) -> bool) -> String {
    let formats = built_in_formats();
    let names = formats.iter().filter(|format| keep(&***format)).map(|format| format.name());
    ["logical"].into_iter().chain(names).collect::<Vec<_>>().join(", ")
}

impl FromStr for AddressFormats {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self, Error> {
        Self::default().adjusted(list)
    }
}

impl fmt::Display for AddressFormats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (mode, format)) in self.chosen.iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            write!(f, "{comma}{}={}", mode.name().replace('_', "-"), format.name())?;
        }
        Ok(())
    }
}

impl fmt::Debug for AddressFormats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AddressFormats({self})")
    }
}
