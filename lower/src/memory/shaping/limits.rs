//! A policy for shaping accesses that is plain data.

use std::ops::RangeInclusive;
use std::str::FromStr;

use tepui_ir::{Error, Module, Type};

use super::{AccessRequest, AccessShape};

/// What the loads and stores of some hardware can do, where that is the same in every mode.
///
/// Parsing a list changes the default in the limits that it names.
///
/// ```
/// # use tepui_lower::{AccessLimits, fold_offsets, merge_accesses, split_accesses};
/// # let mut module = tepui_ir::Module::parse("tepui 1 lowered ssbo").unwrap();
/// let limits: AccessLimits = "narrowest=4,widest=8,vectors=unaligned,immediate=-128..127".parse()?;
/// merge_accesses(&mut module, |module, request| limits.shape(module, request))?;
/// split_accesses(&mut module, |module, request| limits.shape(module, request))?;
/// fold_offsets(&mut module, |_| limits.immediate.clone())?;
/// # Ok::<(), tepui_ir::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AccessLimits {
    /// The bytes in the narrowest scalar: 1, the default, 2 or 4. Anything less goes through a 32-bit word.
    pub narrowest: u32,
    /// The most bytes in one access: 4 or more, and 16 by default.
    pub widest: u32,
    /// Whether a vector must be aligned to its size, as by default, and not just to its scalars.
    pub aligned_vectors: bool,
    /// Whether an access may have three lanes, as by default.
    pub three_lanes: bool,
    /// The constants that an access can add to its address. By default only 0.
    pub immediate: RangeInclusive<i32>,
}

impl Default for AccessLimits {
    fn default() -> Self {
        Self { narrowest: 1, widest: 16, aligned_vectors: true, three_lanes: true, immediate: 0..=0 }
    }
}

impl AccessLimits {
    /// The largest access within these limits, of at most four lanes, that can start on the request.
    pub fn shape(&self, module: &Module, request: &AccessRequest) -> AccessShape {
        const MOST_LANES: u32 = 4;
        let (widest, alignment) = (self.widest.max(4), request.alignment.bytes());
        let own = module.types().scalar_size(request.scalar).unwrap_or(1);
        let (scalar, size) = match 1 << own.min(alignment).min(request.bytes).min(widest).min(8).ilog2() {
            size if size < self.narrowest => (Type::U32, 4),
            size if module.types().bits(request.scalar) == 8 * size => (request.scalar, size),
            1 => (Type::U8, 1),
            2 => (Type::U16, 2),
            _ => (Type::U32, 4),
        };
        let room = if self.aligned_vectors { widest.min(alignment) } else { widest };
        let lanes = (room / size).clamp(1, MOST_LANES);
        let is_ruled_out = !self.three_lanes && lanes.min(request.bytes / size) == 3;
        AccessShape { scalar, lanes: if is_ruled_out { 2 } else { lanes } }
    }

    /// The same, with the limits of a list such as `widest=8,three-lanes=no`.
    ///
    /// # Errors
    ///
    /// If an item names no limit, or its value does not suit the limit.
    pub fn adjusted(self, list: &str) -> Result<Self, Error> {
        list.split(',').filter(|item| !item.is_empty()).try_fold(self, |limits, item| {
            let malformed = || Error::invalid(format!("expected LIMIT=VALUE, not `{item}`"));
            let (name, value) = item.split_once('=').ok_or_else(malformed)?;
            limits.with(name, value)
        })
    }

    fn with(mut self, name: &str, value: &str) -> Result<Self, Error> {
        let bad = |wanted: &str| Error::invalid(format!("`{name}` takes {wanted}, not `{value}`"));
        let bytes = value.parse::<u32>().ok().filter(|bytes| bytes.is_power_of_two());
        match name {
            "narrowest" => self.narrowest = bytes.filter(|&n| n <= 4).ok_or_else(|| bad("1, 2 or 4"))?,
            "widest" => {
                self.widest = bytes.filter(|n| (4..=32).contains(n)).ok_or_else(|| bad("4, 8, 16 or 32"))?;
            }
            "vectors" if matches!(value, "aligned" | "unaligned") => {
                self.aligned_vectors = value == "aligned"
            }
            "vectors" => return Err(bad("`aligned` or `unaligned`")),
            "three-lanes" if matches!(value, "yes" | "no") => self.three_lanes = value == "yes",
            "three-lanes" => return Err(bad("`yes` or `no`")),
            "immediate" => {
                let range = |(least, most): (&str, &str)| Some(least.parse().ok()?..=most.parse().ok()?);
                let range = value.split_once("..").and_then(range).filter(|range| range.contains(&0));
                self.immediate = range.ok_or_else(|| bad("a range that holds 0, such as -128..127"))?;
            }
            _ => {
                let known = "narrowest, widest, vectors, three-lanes and immediate";
                return Err(Error::invalid(format!("`{name}` is no limit; there are {known}")));
            }
        }
        Ok(self)
    }
}

impl FromStr for AccessLimits {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self, Error> {
        Self::default().adjusted(list)
    }
}
