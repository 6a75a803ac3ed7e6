//! The languages that programs come in, each with its own names for the sets of events.

use std::fmt;

use tepui_ir::Name;

use super::event::Sets;

/// The tag of an atomic load and the store after it that together are one read-modify-write.
pub(crate) const UPDATE_TAG: &str = "half of an update";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// That of shaders too.
    #[default]
    Vulkan,
    Ptx,
    /// That of C11 tests too.
    OpenCl,
}

/// What a litmus test says of a location, besides its value.
#[derive(Clone, Debug, Default)]
pub(crate) struct LocationTraits {
    /// The tags of its initial write.
    pub(crate) tags: Vec<Name>,
    /// For an alias through one of PTX's proxies, the location whose virtual address it shares.
    pub(crate) generic: Option<usize>,
}

impl Dialect {
    /// The sets that its programs state with tags. They have a meaning even in a program that has no such event.
    pub(crate) fn tags(self) -> &'static [&'static str] {
        match self {
            Self::Vulkan => &[],
            Self::Ptx => &["GEN", "TEX", "SUR", "CON", "ALIAS"],
            Self::OpenCl => &["GLOBAL", "LOCAL", "GENERIC", "NAL"],
        }
    }

    /// What a witness calls these sets. Those that the dialect lacks are left out.
    pub(crate) fn labels(self, sets: Sets) -> impl Iterator<Item = &'static str> {
        sets.iter_names().filter_map(move |(name, set)| match (self, set) {
            (Self::Vulkan, _) => Some(name),
            (Self::Ptx, Sets::WG) => Some("CTA"),
            (Self::Ptx, Sets::QF) => Some("GPU"),
            (Self::Ptx, Sets::DV) => Some("SYS"),
            (Self::OpenCl, Sets::QF) => Some("DV"),
            (Self::OpenCl, Sets::DV) => Some("ALL"),
            (_, Sets::SEQ_CST) => Some("SC"),
            _ => (!Sets::ONLY_VULKANS.contains(set)).then_some(name),
        })
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Vulkan => "Vulkan",
            Self::Ptx => "PTX",
            Self::OpenCl => "OpenCL or C11",
        })
    }
}
