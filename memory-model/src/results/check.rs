//! Compares two reports: of one subject under two models, or before and after a pass.

use std::collections::BTreeSet;

use super::fault::{Fault, FaultKind};
use super::report::{Outcome, Race, Report};

/// Whether a pass kept a program's meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Soundness {
    /// It can do nothing that it could not do before.
    Sound,
    /// It was free of races and of undefined behaviour, and can now do something new, such as hang.
    Unsound,
    /// It had a race or undefined behaviour already, so a pass may do anything to it.
    Undefined,
    /// A search was cut short.
    Unknown,
}

/// What a program can do after a pass that it could not do before.
///
/// Results that need a value from thin air are left out, since the search tries only a few such values.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PassCheck<'a> {
    /// The conclusion.
    pub soundness: Soundness,
    /// The new outcomes.
    pub outcomes: Vec<&'a Outcome>,
    /// The races, if there were none before.
    pub races: Vec<&'a Race>,
    /// The new faults, hangs among them, if nothing was undefined before.
    pub faults: Vec<&'a Fault>,
}

impl Report {
    /// Its outcomes that another report of the same job lacks. An undefined word there stands for any value.
    pub fn outcomes_beyond<'a>(&'a self, other: &Self) -> impl Iterator<Item = &'a Outcome> {
        self.outcomes.iter().filter(|outcome| !other.outcomes.iter().any(|known| known.covers(outcome)))
    }

    /// Its races between pairs of instructions that have none in another report of the same module.
    ///
    /// Two models may call a race by different names, so a flag's name matters only if it has no accesses.
    pub fn races_beyond<'a>(&'a self, other: &Self) -> impl Iterator<Item = &'a Race> {
        self.races.iter().filter(|race| !other.races.iter().any(|known| known.is_like(race)))
    }

    /// Its faults that another report of the same module lacks.
    pub fn faults_beyond<'a>(&'a self, other: &Self) -> impl Iterator<Item = &'a Fault> {
        self.faults.iter().filter(|fault| !other.faults.iter().any(|known| known.is_like(fault)))
    }

    /// Compares it with the report of the same job after a pass.
    ///
    /// A hang is not undefined, so it excuses nothing but a hang of the same threads on the same words.
    pub fn check_pass<'a>(&self, after: &'a Self) -> PassCheck<'a> {
        let is_real = |race: &&Race| !race.is_from_thin_air;
        // A race that needed a value from thin air counts as the input's own if a pass has made it real, by
        // removing the dependency that closed the cycle.
        let was_racy =
            !self.races.is_empty() && self.races.iter().chain(&after.races).any(|race| is_real(&race));
        let was_defined = !was_racy && self.faults.iter().all(|fault| fault.kind == FaultKind::Hang);
        let outcomes: Vec<_> =
            after.outcomes_beyond(self).filter(|outcome| !outcome.is_from_thin_air).collect();
        let races: Vec<_> = after.races.iter().filter(|race| was_defined && is_real(race)).collect();
        let is_new = |fault: &Fault| {
            !self
                .faults
                .iter()
                .any(|known| known.inputs == fault.inputs && known.cause.hangs_like(&fault.cause))
        };
        let faults: Vec<_> = after.faults.iter().filter(|fault| was_defined && is_new(fault)).collect();
        let never_ends = self.executions > 0 && after.executions == 0 && after.completeness.is_complete();
        let has_new_behaviour = never_ends || !(outcomes.is_empty() && races.is_empty() && faults.is_empty());
        let soundness = match (self.completeness.is_complete(), after.completeness.is_complete()) {
            _ if !was_defined => Soundness::Undefined,
            (true, _) if has_new_behaviour => Soundness::Unsound,
            (true, true) => Soundness::Sound,
            _ => Soundness::Unknown,
        };
        PassCheck { soundness, outcomes, races, faults }
    }
}

impl Outcome {
    fn covers(&self, other: &Self) -> bool {
        self.inputs == other.inputs
            && self
                .changes
                .iter()
                .all(|(word, value)| value.is_none() || other.changes.get(word) == Some(value))
            && other.changes.keys().all(|word| self.changes.contains_key(word))
    }
}

impl Race {
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let insts = |race: &Self| race.accesses.iter().map(|access| access.inst).collect::<BTreeSet<_>>();
        insts(self) == insts(other) && (!self.accesses.is_empty() || self.flag == other.flag)
    }
}
