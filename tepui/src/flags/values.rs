//! The values of flags that have no parser of their own elsewhere.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use crate::lower::Features;
use crate::opt::SpecValue;
use crate::{NamedPass, Options, Pipeline};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(super) enum BuiltInTarget {
    /// A typical GPU, with scalar arithmetic and subgroups of 32
    Scalar,
}

/// How `--spec` names a specialization constant.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum SpecKey {
    Id(u32),
    Name(String),
}

impl fmt::Display for SpecKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Name(name) => write!(f, "`{name}`"),
        }
    }
}

pub(super) fn spec_value(text: &str) -> Result<(SpecKey, SpecValue), String> {
    let (key, value) = text.split_once('=').ok_or("expected ID=VALUE or NAME=VALUE, such as 0=64")?;
    let key = match key.parse() {
        Ok(id) => SpecKey::Id(id),
        Err(_) if key.starts_with(|first: char| first.is_alphabetic() || first == '_') => {
            SpecKey::Name(key.into())
        }
        Err(_) => return Err(format!("`{key}` is not an id or a name; `tepui reflect` lists a module's")),
    };
    Ok((key, value.parse().map_err(|error| format!("{error}"))?))
}

/// The long help of `--legalize`.
pub(super) static FEATURE_HELP: LazyLock<String> = LazyLock::new(|| {
    let lines = Features::names().map(|(name, _, help)| format!("\n  {name:24}{help}"));
    format!("Rewrite what a target lacks. The features are:\n{}", lines.collect::<String>())
});

pub(super) fn pass_name(name: &str) -> Result<String, &'static str> {
    NamedPass::find(name).map(|_| name.into()).ok_or("there is no such pass; `tepui passes` lists them")
}

pub(super) fn pass_request(request: &str) -> Result<String, String> {
    pass_name(request.split('=').next().unwrap_or(request))?;
    Pipeline::new(Options::default()).push_named(request).map_err(|error| error.to_string())?;
    Ok(request.into())
}

/// A list that parses as a `T`. It stays text, to be joined with others or to adjust a target's `T`.
pub(super) fn list_of<T: FromStr>(list: &str) -> Result<String, T::Err> {
    list.parse::<T>().map(|_| list.into())
}
