//! Runs a search, and collects its executions into a report.
//!
//! Many executions share an outcome, a race or a fault. The report lists each of those once, and keeps as its
//! witness the shortest execution, preferring one with no value from thin air.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use tepui_ir::Inst;

use crate::cat::{Evaluation, Model};
use crate::claims;
use crate::describe;
use crate::error::Error;
use crate::execution::{Cell, ExecutionGraph, MemoryObject, Word, Words};
use crate::options::{Completeness, MAX_FAULTS, MAX_OUTCOMES, MAX_RACES, Options};
use crate::results::fault::{Fault, FaultKey};
use crate::results::report::{Outcome, Race, RacingAccess, Report};
use crate::results::witness::Witness;
use crate::search::{Ending, Search, SearchState, Visitor};
use crate::subject::{PreparedSubject, Subject};

/// Enumerates the executions of a subject that a model finds consistent.
///
/// One in which every thread ends gives an outcome, and one that [hangs](crate::FaultKind::Hang) gives a fault.
/// The races of both count. If the job tries several values for its inputs, each combination has a search of its own.
///
/// # Errors
///
/// If the job does not fit the module, or an invocation samples an image or reaches an intrinsic. Also if the
/// model names a set that means nothing for the subject, or goes wrong on an execution.
pub fn explore(subject: &Subject, model: &Model, options: &Options) -> Result<Report, Error> {
    let (job, model) = (subject.job(), &*model.fitted_to(subject)?);
    if let Some(id) = subject.missing_tried_constant() {
        let cause = format!("the job tries values for specialization constant {id}, which the module lacks");
        return Err(Error::Run(tepui_exec::Error::Job(cause)));
    }
    let mut settling = vec![None; job.claims.len()];
    let mut settle = |subject: &Subject, outcomes: &[Outcome], first: usize| {
        for (claim, index) in job.claims.iter().zip(&mut settling).filter(|it| it.1.is_none()) {
            *index = (first..outcomes.len()).find(|&index| claims::settles(subject, claim, &outcomes[index]));
        }
    };
    let mut report = Report::blank();
    if job.variations.is_empty() {
        report = explore_one(subject, model, options)?;
        settle(subject, &report.outcomes, 0);
    } else {
        let mut varied = subject.clone();
        for (inputs, job) in job.combinations()? {
            *varied.job_mut() = job;
            let first = report.outcomes.len();
            report.absorb(explore_one(&varied, model, options)?, &inputs);
            settle(&varied, &report.outcomes, first);
            if report.completeness == Completeness::FirstRace {
                break;
            }
        }
    }
    let is_complete = report.completeness.is_complete();
    report.claims =
        job.claims.iter().zip(settling).map(|(it, index)| claims::verdict(it, index, is_complete)).collect();
    Ok(report)
}

impl Report {
    fn blank() -> Self {
        let (outcomes, races, faults, claims, executions, completeness) = Default::default();
        Self { outcomes, races, faults, claims, executions, completeness }
    }

    /// Adds the report for one combination of inputs.
    fn absorb(&mut self, other: Self, inputs: &str) {
        self.outcomes.extend(other.outcomes.into_iter().map(|it| Outcome { inputs: inputs.into(), ..it }));
        for race in other.races.into_iter().map(|it| Race { inputs: inputs.into(), ..it }) {
            match self.races.iter_mut().find(|known| known.flag == race.flag && known.is_like(&race)) {
                Some(known) if known.is_from_thin_air && !race.is_from_thin_air => *known = race,
                Some(_) => {}
                None => self.races.push(race),
            }
        }
        for fault in other.faults.into_iter().map(|it| Fault { inputs: inputs.into(), ..it }) {
            if !self.faults.iter().any(|known| known.is_like(&fault)) {
                self.faults.push(fault);
            }
        }
        self.executions = self.executions.saturating_add(other.executions);
        if self.completeness.is_complete() || other.completeness == Completeness::FirstRace {
            self.completeness = other.completeness;
        }
    }
}

/// Explores a subject with the inputs that its job has.
fn explore_one(subject: &Subject, model: &Model, options: &Options) -> Result<Report, Error> {
    let (outcomes, written, races, faults) = Default::default();
    let blank = ReportBuilder {
        subject,
        stops_at_first_race: options.stop_at_first_race,
        outcomes,
        written,
        races,
        faults,
    };
    let (found, completeness) = Search::new(&PreparedSubject::new(subject)?, model, options).run(&blank)?;

    let mut words: Vec<_> = subject.observed().unwrap_or(&found.written).iter().copied().collect();
    words.sort_by_key(|&word| subject.register(word));
    let mut outcomes: Vec<_> = found.outcomes.into_values().collect();
    let cell =
        |&(buffer, index): &Word| Cell { object: MemoryObject::Buffer(buffer), offset: 4 * index, size: 4 };
    let scalars: Vec<_> = words.iter().map(|word| subject.scalar(cell(word))).collect();
    for outcome in &mut outcomes {
        let value = |&word: &Word| (subject.word_name(word), subject.word(&outcome.changes, word));
        outcome.values = words.iter().map(value).collect();
        let typed = scalars
            .iter()
            .zip(&outcome.values)
            .map(|(it, word)| describe::typed(it.as_ref(), word.1.map(u64::from)));
        outcome.typed_values = typed.collect();
    }
    outcomes.sort_by(|a, b| a.values.cmp(&b.values));
    let executions = outcomes.iter().map(|outcome| outcome.executions).fold(0, u64::saturating_add);
    let (races, faults) = (found.races.into_values().collect(), found.faults.into_values().collect());
    Ok(Report { outcomes, races, faults, claims: Vec::new(), executions, completeness })
}

/// Whether an execution makes a better witness than one so far: it is not from thin air, or else is shorter.
fn is_better_witness(graph: &ExecutionGraph, witness: &Witness, is_from_thin_air: bool) -> bool {
    (graph.is_from_thin_air(), graph.len()) < (is_from_thin_air, witness.events.len())
}

#[derive(Clone)]
struct ReportBuilder<'a> {
    subject: &'a Subject,
    stops_at_first_race: bool,
    outcomes: BTreeMap<Words, Outcome>,
    written: BTreeSet<Word>,
    races: BTreeMap<(String, [Option<Inst>; 2]), Race>,
    faults: BTreeMap<FaultKey, Fault>,
}

impl Visitor for ReportBuilder<'_> {
    fn visit(
        &mut self,
        state: &SearchState,
        ending: &Ending,
        evaluation: &mut Evaluation,
    ) -> ControlFlow<Completeness> {
        if let Ending::Normal(words) = ending {
            self.add_outcome(state, words, evaluation)?;
        }
        if ending.counts_races(self.subject) {
            self.add_races(state, evaluation)?;
        }
        self.add_fault(&state.graph, ending, evaluation)?;
        if self.has_race_to_stop_at() {
            ControlFlow::Break(Completeness::FirstRace)
        } else {
            ControlFlow::Continue(())
        }
    }
}

impl ReportBuilder<'_> {
    fn has_race_to_stop_at(&self) -> bool {
        self.stops_at_first_race && self.races.values().any(|race| !race.is_from_thin_air)
    }

    fn add_outcome(
        &mut self,
        state: &SearchState,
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
        let mut witness = || describe::witness(subject, &state.graph, evaluation, None);
        if let Some(known) = self.outcomes.get_mut(&changes) {
            known.executions = known.executions.saturating_add(state.weight);
            if is_better_witness(&state.graph, &known.witness, known.is_from_thin_air) {
                (known.is_from_thin_air, known.witness) = (is_from_thin_air, witness());
            }
        } else if self.outcomes.len() == MAX_OUTCOMES {
            return ControlFlow::Break(Completeness::TooManyResults);
        } else {
            let (values, typed_values, inputs) = Default::default();
            let (executions, witness) = (state.weight, witness());
            let outcome =
                Outcome { values, is_from_thin_air, executions, witness, inputs, typed_values, changes };
            self.outcomes.insert(outcome.changes.clone(), outcome);
        }
        ControlFlow::Continue(())
    }

    fn add_races(&mut self, state: &SearchState, evaluation: &mut Evaluation) -> ControlFlow<Completeness> {
        let graph = &state.graph;
        let inst = |event: usize| graph.events[event].origin.map(|(_, inst)| inst);
        for (flag, pair) in evaluation.flags() {
            let mut insts = pair.map_or([None; 2], |(a, b)| [inst(a), inst(b)]);
            insts.sort_unstable();
            let key = (flag.to_owned(), insts);
            if self
                .races
                .get(&key)
                .is_some_and(|known| !is_better_witness(graph, &known.witness, known.is_from_thin_air))
            {
                continue;
            }
            if self.races.len() == MAX_RACES && !self.races.contains_key(&key) {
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
                action: describe::action(self.subject, &graph.events[event]),
                inst: inst(event),
                location: inst(event).and_then(|inst| self.subject.module().location(inst).cloned()),
                place: inst(event).map_or("the job".into(), |inst| self.subject.place(inst)),
            };
            let race = Race {
                flag: flag.into(),
                accesses: events.into_iter().map(access).collect(),
                is_from_thin_air: graph.is_from_thin_air(),
                witness: describe::witness(self.subject, graph, evaluation, pair.map(|pair| (flag, pair))),
                inputs: String::new(),
            };
            self.races.insert(key, race);
            if self.has_race_to_stop_at() {
                break;
            }
        }
        ControlFlow::Continue(())
    }

    fn add_fault(
        &mut self,
        graph: &ExecutionGraph,
        ending: &Ending,
        evaluation: &mut Evaluation,
    ) -> ControlFlow<Completeness> {
        let Some(cause) = describe::fault_key(ending) else { return ControlFlow::Continue(()) };
        match self.faults.get(&cause) {
            Some(known) if !is_better_witness(graph, &known.witness, false) => {}
            None if self.faults.len() == MAX_FAULTS => {
                return ControlFlow::Break(Completeness::TooManyResults);
            }
            _ => {
                let witness = describe::fault_witness(self.subject, graph, evaluation);
                self.faults.insert(cause.clone(), describe::fault(self.subject, ending, cause, witness));
            }
        }
        ControlFlow::Continue(())
    }
}
