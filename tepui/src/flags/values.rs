//! The values of flags that have no parser of their own elsewhere.

use std::fmt;
use std::sync::LazyLock;

use crate::lower::{Features, TextureLowering};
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

/// Every start of the command asks for this, once for each subcommand that has the option.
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

/// Checks one list of `--lower-textures`. It stays text, so that several can be joined.
pub(super) fn texture_list(list: &str) -> Result<String, crate::ir::Error> {
    list.parse::<TextureLowering>().map(|_| list.into())
}
