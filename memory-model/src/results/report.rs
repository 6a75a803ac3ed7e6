//! The outcomes, races and faults that a model allows a subject.

use std::fmt;

use tepui_ir::{Inst, Location};

use super::fault::Fault;
use super::witness::Witness;
use crate::execution::Words;
use crate::options::Completeness;

/// What a model allows a subject to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// What the buffers can end up holding, in order of their values.
    pub outcomes: Vec<Outcome>,
    /// One race for each pair of instructions that can have one.
    pub races: Vec<Race>,
    /// What else can go wrong: something undefined, or a hang.
    pub faults: Vec<Fault>,
    /// How many consistent executions have those outcomes.
    pub executions: u64,
    /// Whether anything may be missing.
    pub completeness: Completeness,
}

/// One final state of the buffers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The name and value of each 32-bit word that any execution writes. `None` is undefined.
    pub values: Vec<(String, Option<u32>)>,
    /// Whether every execution that ends so has a cycle of dependencies and reads.
    pub is_from_thin_air: bool,
    /// How many executions end so.
    pub executions: u64,
    /// One of the shortest.
    pub witness: Witness,
    /// The words that no longer hold what they started with.
    pub(crate) changes: Words,
}

/// A data race, or whatever else the model raises a flag for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Race {
    /// The flag's name. That of the built-in models is `racy`.
    pub flag: String,
    /// The two accesses. A flag on a set has one event, and a flag for something's absence has none.
    pub accesses: Vec<RacingAccess>,
    /// Whether every execution that has it has a cycle of dependencies and reads.
    pub is_from_thin_air: bool,
    /// One of the shortest.
    pub witness: Witness,
}

/// One side of a [`Race`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RacingAccess {
    /// The name of its thread.
    pub thread: String,
    /// What it does, such as `write data[2] = 1`.
    pub action: String,
    /// Its instruction, unless it is the write of an initial value.
    pub inst: Option<Inst>,
    /// Its source line, if the module has it.
    pub location: Option<Location>,
    /// That line as text, or else the instruction.
    pub place: String,
}

pub(crate) fn number(value: Option<impl fmt::Display>) -> String {
    value.map_or("undefined".into(), |value| value.to_string())
}

const THIN_AIR: &str = " (out of thin air)";

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values: Vec<_> =
            self.values.iter().map(|(name, value)| format!("{name} = {}", number(*value))).collect();
        f.write_str(&if values.is_empty() { "no buffer is written".into() } else { values.join(", ") })?;
        f.write_str(if self.is_from_thin_air { THIN_AIR } else { "" })
    }
}

impl fmt::Display for Race {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.flag, if self.is_from_thin_air { THIN_AIR } else { "" })?;
        self.accesses.iter().try_for_each(|it| write!(f, "\n  {}: {}, {}", it.place, it.thread, it.action))
    }
}
