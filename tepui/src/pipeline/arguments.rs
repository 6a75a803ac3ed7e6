//! The arguments of named passes that have no type of their own elsewhere.

use std::str::FromStr;

use crate::ir::{Binding, BuiltIn, EntryPoint, Error, Stage};
use crate::lower::AddressFormats;
use crate::opt::SpecValue;

/// `0=64,1=true`.
pub(super) struct SpecValues(pub(super) Vec<(u32, SpecValue)>);

impl FromStr for SpecValues {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let item = |item: &str| {
            let parts = item.split_once('=').and_then(|(id, value)| Some((id.parse().ok()?, value)));
            let (id, value) = parts.ok_or_else(|| Error::invalid(format!("`{item}` is not ID=VALUE")))?;
            Ok((id, value.parse()?))
        };
        text.split(',').map(item).collect::<Result<_, _>>().map(Self)
    }
}

/// `GlobalInvocationId,NumSubgroups`.
pub(super) struct BuiltIns(pub(super) Vec<BuiltIn>);

impl FromStr for BuiltIns {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let item = |name| BuiltIn::from_name(name).ok_or_else(|| format!("there is no built-in `{name}`"));
        text.split(',').map(item).collect::<Result<_, _>>().map(Self)
    }
}

/// Picks one of a module's entry points. It parses from a name, such as `main`, or a stage and a name, `Fragment:main`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EntrySelector {
    /// The entry point's name.
    pub name: String,
    /// Its stage, which is needed only if entry points of several stages have that name.
    pub stage: Option<Stage>,
}

impl EntrySelector {
    /// The entry point of that name, in whatever stage.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), stage: None }
    }

    pub(super) fn of(entry: &EntryPoint) -> Self {
        Self { name: entry.name.to_string(), stage: Some(entry.stage) }
    }
}

impl FromStr for EntrySelector {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // A name may hold a colon of its own, so only a known stage counts as a prefix.
        let with_stage = |(stage, name): (&str, &str)| {
            Some(Self { name: name.into(), stage: Some(Stage::from_name(stage)?) })
        };
        Ok(text.split_once(':').and_then(with_stage).unwrap_or_else(|| Self::named(text)))
    }
}

/// The word `interface`.
pub(super) struct Interface;

impl FromStr for Interface {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        (text == "interface").then_some(Self).ok_or("the only argument is `interface`")
    }
}

/// `ssbo=global64,table=7:0`.
#[derive(Default)]
pub(super) struct Lowering {
    pub(super) formats: Option<AddressFormats>,
    pub(super) table: Option<Binding>,
}

impl FromStr for Lowering {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (formats, table) =
            text.split_once(",table=").map_or((text, None), |(formats, table)| (formats, Some(table)));
        Ok(Self { formats: Some(formats.parse()?), table: table.map(str::parse).transpose()? })
    }
}
