//! Gathers a subject's executions into its outcomes, races and faults.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::ControlFlow;

use tepui_ir::{Inst, Location};

use crate::cat::Evaluation;
use crate::event::Graph;
use crate::fault::Cause;
use crate::options::{MOST_FAULTS, MOST_OUTCOMES, MOST_RACES};
use crate::search::{Ending, Search, State, Visitor};
use crate::subject::{Machines, Word, Words};
use crate::witness::{describe, number};
use crate::{Completeness, Error, Fault, Model, Options, Subject, Witness};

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

/// Enumerates the executions of a subject that a model finds consistent.
///
/// One in which every thread ends gives an outcome, and one that [hangs](crate::FaultKind::Hang) gives a fault.
/// The races of both count.
///
/// # Errors
///
/// If the job does not fit the module, or an invocation reaches a subgroup operation, an image or an intrinsic.
pub fn explore(subject: &Subject, model: &Model, options: &Options) -> Result<Report, Error> {
    let (outcomes, written, races, faults) = Default::default();
    let blank = Gatherer { subject, outcomes, written, races, faults };
    let (found, completeness) = Search::new(&Machines::new(subject)?, model, options).run(&blank)?;

    let mut words: Vec<_> = subject.observed().unwrap_or(&found.written).iter().copied().collect();
    words.sort_by_key(|&word| subject.register(word));
    let mut outcomes: Vec<_> = found.outcomes.into_values().collect();
    for outcome in &mut outcomes {
        let value = |&word: &Word| (subject.word_name(word), subject.word(&outcome.changes, word));
        outcome.values = words.iter().map(value).collect();
    }
    outcomes.sort_by(|a, b| a.values.cmp(&b.values));
    let executions = outcomes.iter().map(|outcome| outcome.executions).sum();
    let (races, faults) = (found.races.into_values().collect(), found.faults.into_values().collect());
    Ok(Report { outcomes, races, faults, executions, completeness })
}

/// Whether an execution makes a better witness than one so far: it is not from thin air, or else is shorter.
fn is_plainer(graph: &Graph, witness: &Witness, is_from_thin_air: bool) -> bool {
    (graph.is_from_thin_air(), graph.len()) < (is_from_thin_air, witness.event_count())
}

#[derive(Clone)]
struct Gatherer<'a> {
    subject: &'a Subject,
    outcomes: BTreeMap<Words, Outcome>,
    written: BTreeSet<Word>,
    races: BTreeMap<(String, [Option<Inst>; 2]), Race>,
    faults: BTreeMap<Cause, Fault>,
}

impl Visitor for Gatherer<'_> {
    fn visit(
        &mut self,
        state: &State,
        ending: &Ending,
        evaluation: &mut Evaluation,
    ) -> ControlFlow<Completeness> {
        if let Ending::Normal(words) = ending {
            self.add_outcome(state, words, evaluation)?;
        }
        if ending.counts_races(self.subject) {
            self.add_races(state, evaluation)?;
        }
        self.add_fault(&state.graph, ending, evaluation)
    }
}

impl Gatherer<'_> {
    fn add_outcome(
        &mut self,
        state: &State,
        words: &Words,
        evaluation: &mut Evaluation,
    ) -> ControlFlow<Completeness> {
        let subject = self.subject;
        let is_observed = |word: Word| {
            subject.observed().is_none_or(|all| {
                all.iter().any(|&(buffer, index)| (subject.memory_of(buffer), index) == word)
            })
        };
        let mut changes = words.clone();
        changes.retain(|&word, value| is_observed(word) && *value != Some(subject.initial_word(word)));
        self.written.extend(words.keys());

        let is_from_thin_air = state.graph.is_from_thin_air();
        let mut witness = || Witness::new(subject, &state.graph, evaluation, None);
        if let Some(known) = self.outcomes.get_mut(&changes) {
            known.executions += 1;
            if is_plainer(&state.graph, &known.witness, known.is_from_thin_air) {
                (known.is_from_thin_air, known.witness) = (is_from_thin_air, witness());
            }
        } else if self.outcomes.len() == MOST_OUTCOMES {
            return ControlFlow::Break(Completeness::TooManyResults);
        } else {
            let outcome =
                Outcome { values: Vec::new(), is_from_thin_air, executions: 1, witness: witness(), changes };
            self.outcomes.insert(outcome.changes.clone(), outcome);
        }
        ControlFlow::Continue(())
    }

    fn add_races(&mut self, state: &State, evaluation: &mut Evaluation) -> ControlFlow<Completeness> {
        let graph = &state.graph;
        let inst = |event: usize| graph.events[event].origin.map(|(_, inst)| inst);
        for (flag, pair) in evaluation.flags() {
            let mut insts = pair.map_or([None; 2], |(a, b)| [inst(a), inst(b)]);
            insts.sort_unstable();
            let key = (flag.to_owned(), insts);
            if self
                .races
                .get(&key)
                .is_some_and(|known| !is_plainer(graph, &known.witness, known.is_from_thin_air))
            {
                continue;
            }
            if self.races.len() == MOST_RACES && !self.races.contains_key(&key) {
                return ControlFlow::Break(Completeness::TooManyResults);
            }
            let mut events = pair.map_or(Vec::new(), |(a, b)| vec![a, b]);
            events.sort_by_key(|&event| graph.events[event].thread());
            events.dedup();
            let access = |event: usize| RacingAccess {
                thread: graph.events[event]
                    .thread()
                    .map_or("no thread", |t| &graph.threads.placements[t].name)
                    .into(),
                action: describe(self.subject, &graph.events[event]),
                inst: inst(event),
                location: inst(event).and_then(|inst| self.subject.module().location(inst).cloned()),
                place: inst(event).map_or("the job".into(), |inst| self.subject.place(inst)),
            };
            let race = Race {
                flag: flag.into(),
                accesses: events.into_iter().map(access).collect(),
                is_from_thin_air: graph.is_from_thin_air(),
                witness: Witness::new(self.subject, graph, evaluation, pair.map(|pair| (flag, pair))),
            };
            self.races.insert(key, race);
        }
        ControlFlow::Continue(())
    }

    fn add_fault(
        &mut self,
        graph: &Graph,
        ending: &Ending,
        evaluation: &mut Evaluation,
    ) -> ControlFlow<Completeness> {
        let Some(cause) = Cause::of(ending) else { return ControlFlow::Continue(()) };
        match self.faults.get(&cause) {
            Some(known) if !is_plainer(graph, &known.witness, false) => {}
            None if self.faults.len() == MOST_FAULTS => {
                return ControlFlow::Break(Completeness::TooManyResults);
            }
            _ => {
                let witness = Witness::new(self.subject, graph, evaluation, None);
                self.faults.insert(cause.clone(), Fault::new(self.subject, ending, cause, witness));
            }
        }
        ControlFlow::Continue(())
    }
}
