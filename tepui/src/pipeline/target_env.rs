//! The environment that the output must be valid in.

use std::fmt;
use std::str::FromStr;

use crate::Module;
use crate::ir::{Error, Version};

/// A version of Vulkan or of SPIR-V. It parses from the names that SPIRV-Tools uses, such as `vulkan1.3` or `spv1.5`.
///
/// ```
/// use tepui::{TargetEnv, ir::Version};
///
/// let target: TargetEnv = "vulkan1.2".parse()?;
/// assert_eq!((target.vulkan(), target.spirv()), (Some(Version(1, 2)), Version(1, 5)));
/// # Ok::<(), tepui::ir::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TargetEnv {
    name: &'static str,
    vulkan: Option<Version>,
    spirv: Version,
}

const fn vulkan(name: &'static str, minor: u8, spirv_minor: u8) -> TargetEnv {
    TargetEnv { name, vulkan: Some(Version(1, minor)), spirv: Version(1, spirv_minor) }
}

const fn spirv(name: &'static str, minor: u8) -> TargetEnv {
    TargetEnv { name, vulkan: None, spirv: Version(1, minor) }
}

const ALL: &[TargetEnv] = &[
    vulkan("vulkan1.0", 0, 0),
    vulkan("vulkan1.1", 1, 3),
    vulkan("vulkan1.1spv1.4", 1, 4),
    vulkan("vulkan1.2", 2, 5),
    vulkan("vulkan1.3", 3, 6),
    vulkan("vulkan1.4", 4, 6),
    spirv("spv1.0", 0),
    spirv("spv1.1", 1),
    spirv("spv1.2", 2),
    spirv("spv1.3", 3),
    spirv("spv1.4", 4),
    spirv("spv1.5", 5),
    spirv("spv1.6", 6),
];

impl TargetEnv {
    /// Its version of Vulkan, unless it is only a version of SPIR-V.
    pub fn vulkan(self) -> Option<Version> {
        self.vulkan
    }

    /// The newest SPIR-V that it takes.
    pub fn spirv(self) -> Version {
        self.spirv
    }

    /// Checks that it takes the version of SPIR-V that the module will be written as.
    ///
    /// # Errors
    ///
    /// If that version is too new. The message names the oldest environment that would do.
    pub fn check(self, module: &Module) -> Result<(), Error> {
        let version = module.environment().version;
        if version <= self.spirv {
            return Ok(());
        }
        let fitting =
            ALL.iter().find(|it| it.vulkan.is_some() == self.vulkan.is_some() && it.spirv >= version);
        let advice = fitting.map(|it| format!(", or target {it}")).unwrap_or_default();
        Err(Error::invalid(format!(
            "the module is SPIR-V {version}, and {self} takes at most {}; build it for {self}{advice}",
            self.spirv
        )))
    }
}

impl FromStr for TargetEnv {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        ALL.iter().copied().find(|it| it.name == text).ok_or_else(|| {
            let names: Vec<_> = ALL.iter().map(|it| it.name).collect();
            Error::invalid(format!("`{text}` is none of {}", names.join(", ")))
        })
    }
}

impl fmt::Display for TargetEnv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}
