//! Searches for the smallest test on which two models differ.
//!
//! The method is that of Memalloy (Wickerson, Batty, Sorensen and Constantinides, POPL 2017): look for one execution
//! on which the models disagree, and derive the program from it. For each size, and each way to divide that many
//! events among threads, both models become circuits over one unknown execution, and the solver is asked for inputs
//! on which they differ. Its answer is simplified, printed, read back and explored under both models, so a test is
//! reported only with the verdicts that its text really has.
//!
//! Exploring refutes a candidate if the other model reaches the same outcome another way. That takes three writes to
//! a location, since an outcome tells everything about an execution but the order of the writes that are overwritten.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::bound::{Bound, counted};
use super::conclusion::{Conclusion, Difference, Error, Kind, Progress};
use super::decode::Candidate;
use super::program::{self, CLASSES, NAMED_CLASSES, SCOPES};
use super::unknown::{UnknownEvent, UnknownExecution};
use crate::cat::{EncodedVerdict, Model};
use crate::execution::Sets;
use crate::litmus::Answer;
use crate::options::Options;
use crate::sat::{Circuit, Literal, Matrix};

const CONFLICTS_BETWEEN_REPORTS: u64 = 500;
/// How hard the solver tries to do without one feature of a test. Giving up only leaves the test less plain.
const CONFLICTS_TO_SIMPLIFY: u64 = 2000;

/// Searches for a test with the fewest events on which two models differ in one of these ways.
///
/// Among tests of one size, it prefers the earlier of the `kinds`, then fewer threads, then fewer features.
/// `progress` is called now and then.
///
/// # Errors
///
/// If the bound is out of range, a model makes choices or is not for Vulkan tests, or a test cannot be explored.
pub fn between_models(
    models: [&Model; 2],
    kinds: &[Kind],
    bound: &Bound,
    mut progress: impl FnMut(Progress),
) -> Result<Conclusion, Error> {
    bound.check_for_models()?;
    let bound = &bound.fitted_to(&models);
    models.iter().try_for_each(|model| model.check_encodable())?;
    let mut search = ModelSearch { models, explored: FxHashSet::default() };
    let mut sizes = (1..=bound.events).map(|events| search.of_size(events, kinds, bound, &mut progress));
    let difference = sizes.find_map(Result::transpose).transpose()?;

    let ways = match Kind::OF_MODELS.map(|kind| kinds.contains(&kind)) {
        [true, true, true] => String::new(),
        asked => {
            let names = ["race-free outcomes", "races", "racy outcomes"].into_iter().zip(asked);
            format!(" in {}", names.filter(|it| it.1).map(|it| it.0).collect::<Vec<_>>().join(" or "))
        }
    };
    let ruled_out = match &difference {
        Some(found) => {
            let size = counted(found.events, "event", "events");
            format!("It has {size}. The models differ{ways} on no smaller test within the bound:\n{bound}.")
        }
        None => format!("The models differ{ways} on no test within the bound:\n{bound}."),
    };
    Ok(Conclusion { difference, tests: search.explored.len() as u64, ruled_out })
}

/// Every way to divide events among threads, with longer threads first in each, and fewer threads first overall.
fn shapes(events: usize, bound: &Bound) -> Vec<Vec<usize>> {
    let (mut whole, mut partial) = (Vec::new(), vec![Vec::new()]);
    for _ in 0..bound.threads {
        let extensions = partial.iter().flat_map(|shape: &Vec<usize>| {
            let longest = shape.last().copied().unwrap_or(bound.thread_events);
            let left = events - shape.iter().sum::<usize>();
            (1..=longest.min(left)).map(move |length| [shape, &[length][..]].concat())
        });
        partial = extensions.collect();
        whole.extend(partial.iter().filter(|shape| shape.iter().sum::<usize>() == events).cloned());
    }
    whole
}

struct ModelSearch<'a> {
    models: [&'a Model; 2],
    /// The tests that have been explored: each with whether races were compared, and not outcomes.
    explored: FxHashSet<(Candidate, bool)>,
}

impl ModelSearch<'_> {
    fn of_size(
        &mut self,
        events: usize,
        kinds: &[Kind],
        bound: &Bound,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Option<Difference>, Error> {
        let shapes = shapes(events, bound);
        // What the solver learns about a shape under one kind of difference serves for the next kind too.
        let mut problems: Vec<_> = shapes.iter().map(|_| None).collect();
        let parts = kinds.len() * shapes.len();
        for done in 0..parts {
            let (kind, shape) = (kinds[done / shapes.len()], done % shapes.len());
            let report = &mut || progress(Progress { events, done, parts });
            report();
            let problem =
                problems[shape].get_or_insert_with(|| Problem::new(self.models, bound, &shapes[shape]));
            while let Some(candidate) = problem.next_candidate(kind, report) {
                if self.explored.insert((candidate.clone(), kind == Kind::Race))
                    && let Some(difference) = self.confirm(&candidate, kind, events)?
                {
                    return Ok(Some(difference));
                }
                problem.reject(self.models);
            }
        }
        Ok(None)
    }

    /// Explores a candidate under both models.
    fn confirm(&self, candidate: &Candidate, kind: Kind, events: usize) -> Result<Option<Difference>, Error> {
        let Candidate { program, outcome } = candidate;
        let endings = match kind {
            Kind::Race => vec![String::new(), format!("filter {outcome}\n")],
            _ => vec![format!("exists {outcome}\n")],
        };
        for text in endings.iter().map(|ending| format!("{program}{ending}")) {
            let test = program::parse(&text)?;
            // An answer that has a witness: that the outcome exists, or that the test is not race-free.
            let answer = |model: &Model| -> Result<Option<Answer>, Error> {
                let verdict =
                    test.judge(model, &Options::default()).map_err(|it| Error::on_test(&text, it))?;
                match if kind == Kind::Race { verdict.race_free } else { verdict.condition } {
                    Some(answer) if answer.holds.is_some() => Ok(answer.witness.is_some().then_some(answer)),
                    _ => Err(Error::on_test(&text, format_args!("the search is {}", verdict.completeness))),
                }
            };
            let (side, answer) = match (answer(self.models[0])?, answer(self.models[1])?) {
                (Some(answer), None) => (0, answer),
                (None, Some(answer)) => (1, answer),
                _ => continue,
            };
            let (has, lacks) = (self.models[side].name(), self.models[1 - side].name());
            let origin = if answer.is_from_thin_air { " out of thin air" } else { "" };
            let summary = match kind {
                Kind::Race => format!("`{has}` finds a race{origin}, and `{lacks}` finds none."),
                Kind::Outcome => format!("`{has}` allows this outcome{origin}, and `{lacks}` forbids it."),
                _ => format!("`{has}` allows this outcome{origin}, with a race, and `{lacks}` forbids it."),
            };
            return Ok(Some(Difference { text, test, events, kind, side, summary, witness: answer.witness }));
        }
        Ok(None)
    }
}

/// Both models on one unknown execution.
struct Problem {
    circuit: Circuit,
    execution: UnknownExecution,
    /// The verdicts of the models: on the execution, and then perhaps on another with the same outcome.
    verdicts: Vec<[EncodedVerdict; 2]>,
    /// What a plain test would have true, most important first.
    preferences: Vec<Literal>,
}

impl Problem {
    fn new(models: [&Model; 2], bound: &Bound, shape: &[usize]) -> Self {
        let tags = BTreeSet::from_iter(models.iter().flat_map(|model| model.own_tags()).map(String::from));
        let mut circuit = Circuit::new();
        let execution = UnknownExecution::new(&mut circuit, bound, shape, &Vec::from_iter(tags));
        let preferences = preferences(&mut circuit, &execution);
        let mut problem = Self { circuit, execution, verdicts: Vec::new(), preferences };
        problem.add_verdicts(models, &problem.execution.coherence.clone());
        problem
    }

    fn add_verdicts(&mut self, models: [&Model; 2], coherence: &Matrix) {
        let bases = |c: &mut Circuit, base: &_| self.execution.base(c, base, coherence);
        let verdicts = Model::encode_both(models, &mut self.circuit, &bases);
        self.verdicts.push(verdicts);
    }

    /// Whether the models differ on the execution in this way.
    fn goal(&mut self, kind: Kind) -> Literal {
        let c = &mut self.circuit;
        let sides = [0, 1].map(|side| {
            let (own, other) = (self.verdicts[0][side], self.verdicts[0][1 - side]);
            let mut conditions = vec![own.is_consistent, own.is_flagged.is(kind != Kind::Outcome)];
            conditions.push(match kind {
                Kind::Race => other.is_consistent,
                _ => Kind::OF_MODELS.contains(&kind).into(),
            });
            for other in self.verdicts.iter().map(|verdicts| verdicts[1 - side]) {
                let races_alike = if kind == Kind::Race { other.is_flagged } else { Literal::TRUE };
                conditions.push(!c.and([other.is_consistent, races_alike]));
            }
            c.and(conditions)
        });
        c.or(sides)
    }

    /// The plainest test that is left on whose execution the models differ.
    fn next_candidate(&mut self, kind: Kind, report: &mut dyn FnMut()) -> Option<Candidate> {
        let mut assumptions = vec![self.goal(kind)];
        loop {
            match self.circuit.solve(&assumptions, CONFLICTS_BETWEEN_REPORTS) {
                Some(true) => break,
                Some(false) => return None,
                None => report(),
            }
        }
        for &preference in &self.preferences {
            assumptions.push(preference);
            if !self.circuit.value(preference) {
                if self.circuit.solve(&assumptions, CONFLICTS_TO_SIMPLIFY) != Some(true) {
                    assumptions.pop();
                }
                report();
            }
        }
        Some(self.execution.candidate(&self.circuit))
    }

    /// Rules out the last candidate's execution. From the first on, the other model must also differ when the
    /// overwritten writes are reversed, which rules out at once all that fail for three writes to a location.
    fn reject(&mut self, models: [&Model; 2]) {
        let changes = self.execution.literals().into_iter().map(|it| it.is(!self.circuit.value(it)));
        self.circuit.require(changes.collect::<Vec<_>>());
        if self.verdicts.len() == 1 {
            let reversed = self.execution.reversed_coherence(&mut self.circuit);
            self.add_verdicts(models, &reversed);
        }
    }
}

/// What makes a test easy to read: first that it does without whole features, then that each event does.
fn preferences(c: &mut Circuit, execution: &UnknownExecution) -> Vec<Literal> {
    let each =
        |of: &mut dyn FnMut(&UnknownEvent) -> Literal| execution.events.iter().map(of).collect::<Vec<_>>();
    let any_of = |sets: &[Sets]| sets.iter().flat_map(|&set| each(&mut |it| it.is(set))).collect::<Vec<_>>();
    let between_threads = |group: &Matrix, value| {
        group.pairs().filter(|(a, b)| a < b).map(|pair| group[pair].is(value)).collect::<Vec<_>>()
    };
    let [families, workgroups, subgroups] = &execution.groups;
    let unwanted = [
        each(&mut |event| event.is_alias),
        execution.system_order.entries().collect(),
        any_of(&[Sets::AVDEVICE, Sets::VISDEVICE]),
        any_of(&[Sets::CBAR]),
        any_of(&[Sets::RMW]),
        any_of(&[Sets::F]),
        each(&mut |event| event.branches),
        execution.data.entries().collect(),
        execution.events.iter().flat_map(|event| event.tags.clone()).collect(),
        between_threads(families, false),
        between_threads(subgroups, true),
        any_of(&[SCOPES[3], SCOPES[1], SCOPES[2]]),
        between_threads(workgroups, true),
        any_of(&CLASSES[1..]),
        any_of(&NAMED_CLASSES[1..]),
        each(&mut |event| c.and([event.is_access, !event.is(Sets::ATOM)])),
        any_of(&[Sets::SEMAV, Sets::SEMVIS]),
        any_of(&[Sets::ACQ, Sets::REL]),
        any_of(&[Sets::AV, Sets::VIS, Sets::NONPRIV]),
        execution.locations.clone(),
    ];
    let features: Vec<_> = unwanted.iter().map(|uses| c.or(uses.iter().copied())).collect();
    features.into_iter().chain(unwanted.concat()).filter(|&it| it != Literal::FALSE).map(|it| !it).collect()
}
