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
    /// What the buffers can end up holding, in order of the inputs that the job tries, and then of their values.
    pub outcomes: Vec<Outcome>,
    /// One race for each pair of instructions that can have one.
    pub races: Vec<Race>,
    /// What else can go wrong: something undefined, or a hang.
    pub faults: Vec<Fault>,
    /// Whether each of the job's claims holds.
    pub claims: Vec<ClaimVerdict>,
    /// How many consistent executions have those outcomes.
    pub executions: u64,
    /// Whether anything may be missing.
    pub completeness: Completeness,
}

/// The answer to one of a job's [claims](tepui_exec::OutcomeClaim). Outcomes from thin air do not count.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClaimVerdict {
    /// The claim, such as `never count[0] = 1`.
    pub claim: String,
    /// Whether it holds. `None` if the search was cut short before that was known.
    pub holds: Option<bool>,
    /// The index of the outcome that settles it, if one does.
    pub outcome: Option<usize>,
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
    /// The values that the job tries with which it comes about, such as `n[0] = 3`. Empty if the job tries none.
    pub inputs: String,
    /// Each of `values` as text, by its type in the shader.
    pub(crate) typed_values: Vec<String>,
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
    /// The first values that the job tries with which it happens. Empty if the job tries none.
    pub inputs: String,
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

pub(super) fn with_inputs(inputs: &str) -> String {
    if inputs.is_empty() { String::new() } else { format!(" (with {inputs})") }
}

const THIN_AIR: &str = " (out of thin air)";

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values: Vec<_> = self
            .values
            .iter()
            .zip(&self.typed_values)
            .map(|((name, _), value)| format!("{name} = {value}"))
            .collect();
        f.write_str(&if values.is_empty() { "no buffer is written".into() } else { values.join(", ") })?;
        f.write_str(&with_inputs(&self.inputs))?;
        f.write_str(if self.is_from_thin_air { THIN_AIR } else { "" })
    }
}

impl fmt::Display for Race {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}{}",
            self.flag,
            with_inputs(&self.inputs),
            if self.is_from_thin_air { THIN_AIR } else { "" }
        )?;
        self.accesses.iter().try_for_each(|it| write!(f, "\n  {}: {}, {}", it.place, it.thread, it.action))
    }
}
