//! Answers a test's questions. Each needs one execution as a witness, so a search stops as soon as it finds one.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::ControlFlow;

use tepui_exec::Finding;

use super::parse::LitmusTest;
use super::questions::{Claim, Property, Quantifier, Query, Questions};
use crate::cat::{Evaluation, Model, NodeId};
use crate::describe;
use crate::error::Error;
use crate::execution::{ExecutionGraph, Sets, Words};
use crate::options::{Completeness, Options};
use crate::results::witness::Witness;
use crate::search::{Ending, Search, SearchState, Visitor};
use crate::source::Source;
use crate::subject::{PreparedSubject, Subject};

/// What a model says to a test's questions.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Verdict {
    /// For a `.test` file, whether an execution satisfies each query.
    pub queries: Vec<Answer>,
    /// For a `.litmus` file that ends in a claim, whether that is true.
    pub condition: Option<Answer>,
    /// For a `.litmus` file, whether no consistent execution that passes the filter raises a flag. If there is
    /// no filter, executions that never end count too.
    pub race_free: Option<Answer>,
    /// What kept any answer from being known.
    pub completeness: Completeness,
}

/// The answer to one question.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer {
    /// The question, as the test writes it.
    pub question: String,
    /// The answer. `None` if the search was cut short before it was known.
    pub holds: Option<bool>,
    /// The answer that the test gives, if it gives one.
    pub expected: Option<bool>,
    /// The execution that settles it, if one does.
    pub witness: Option<Witness>,
    /// Whether that execution has a cycle of dependencies and reads.
    pub is_from_thin_air: bool,
}

/// Gives a witness if an execution is one that is sought. One that does not end has no final words.
type Goal<'a> = &'a dyn Fn(&ExecutionGraph, Option<&Words>, &mut Evaluation) -> Option<Witness>;

#[derive(Clone)]
struct WitnessFinder<'a> {
    subject: &'a Subject,
    goals: &'a [Goal<'a>],
    /// For each goal, the witness found so far and whether it is from thin air.
    witnesses: Vec<Option<(Witness, bool)>>,
    fault: Option<Box<Finding>>,
}

impl Visitor for WitnessFinder<'_> {
    fn visit(
        &mut self,
        state: &SearchState,
        ending: &Ending,
        evaluation: &mut Evaluation,
    ) -> ControlFlow<Completeness> {
        let is_settled = |witness: &Option<(Witness, bool)>| matches!(witness, Some((_, false)));
        let words = match ending {
            Ending::Normal(words) => Some(words),
            Ending::Fault(finding) => {
                self.fault = Some(Box::new((*finding).clone()));
                return ControlFlow::Break(Completeness::Complete);
            }
            _ if ending.counts_races(self.subject) => None,
            _ => return ControlFlow::Continue(()),
        };
        for (goal, witness) in self.goals.iter().zip(&mut self.witnesses).filter(|it| !is_settled(it.1)) {
            let found = goal(&state.graph, words, evaluation);
            *witness = found.map(|witness| (witness, state.graph.is_from_thin_air())).or(witness.take());
        }
        match self.witnesses.iter().all(is_settled) {
            true => ControlFlow::Break(Completeness::Complete),
            false => ControlFlow::Continue(()),
        }
    }
}

impl Answer {
    /// The answer to whether there is no such execution.
    fn negated(self) -> Self {
        Self { holds: self.holds.map(|holds| !holds), ..self }
    }
}

struct Judge<'a> {
    test: &'a LitmusTest,
    prepared: PreparedSubject<'a>,
    model: &'a Model,
    options: &'a Options,
    verdict: Verdict,
}

impl LitmusTest {
    /// Answers the test's questions under a model.
    ///
    /// # Errors
    ///
    /// If a query counts a relation that the model lacks, or a thread does something undefined. Also if the model
    /// names a set that means nothing for the test, or goes wrong on an execution.
    pub fn judge(&self, model: &Model, options: &Options) -> Result<Verdict, Error> {
        let model = &*model.fitted_to(self.subject())?;
        let prepared = PreparedSubject::new(self.subject())?;
        let mut judge = Judge { test: self, prepared, model, options, verdict: Verdict::default() };
        match &self.questions {
            Questions::Herd(claim) => judge.claim(claim.as_ref())?,
            Questions::Khronos(queries) => queries.iter().try_for_each(|query| judge.query(query))?,
        }
        Ok(judge.verdict)
    }
}

impl Judge<'_> {
    /// Answers, for each goal, whether the model has such an execution.
    fn find(&mut self, model: &Model, questions: &[&str], goals: &[Goal]) -> Result<Vec<Answer>, Error> {
        let finder = WitnessFinder {
            subject: self.test.subject(),
            goals,
            witnesses: vec![None; goals.len()],
            fault: None,
        };
        let (finder, completeness) = Search::new(&self.prepared, model, self.options).run(&finder)?;
        if let Some(finding) = finder.fault {
            return Err(tepui_exec::Error::Found(finding).into());
        }
        if !completeness.is_complete() && finder.witnesses.iter().any(Option::is_none) {
            self.verdict.completeness = completeness;
        }
        let answer = |(&question, found): (&&str, Option<(Witness, bool)>)| Answer {
            question: question.into(),
            holds: (found.is_some() || completeness.is_complete()).then_some(found.is_some()),
            expected: None,
            is_from_thin_air: matches!(found, Some((_, true))),
            witness: found.map(|(witness, _)| witness),
        };
        Ok(questions.iter().zip(finder.witnesses).map(answer).collect())
    }

    fn claim(&mut self, claim: Option<&Claim>) -> Result<(), Error> {
        let subject = self.test.subject();
        let racy = |graph: &ExecutionGraph, _: Option<&Words>, evaluation: &mut Evaluation| {
            let (flag, pair) = *evaluation.flags().first()?;
            Some(describe::witness(subject, graph, evaluation, pair.map(|pair| (flag, pair))))
        };
        let decisive = |graph: &ExecutionGraph, words: Option<&Words>, evaluation: &mut Evaluation| {
            let words = words?;
            let settles = |claim: &Claim| {
                subject.satisfies(&claim.condition, words) != (claim.quantifier == Quantifier::All)
            };
            claim.is_some_and(settles).then(|| describe::witness(subject, graph, evaluation, None))
        };
        let questions: Vec<_> = ["race-free"].into_iter().chain(claim.map(|claim| &*claim.text)).collect();
        let goals: [Goal; 2] = [&racy, &decisive];
        let mut answers = self.find(self.model, &questions, &goals[..questions.len()])?.into_iter();
        self.verdict.race_free = answers.next().map(Answer::negated);
        let is_existential = claim.is_some_and(|claim| claim.quantifier == Quantifier::Some);
        self.verdict.condition =
            answers.next().map(|found| if is_existential { found } else { found.negated() });
        Ok(())
    }

    fn query(&mut self, query: &Query) -> Result<(), Error> {
        let (test, model) =
            (self.test, &if query.has_chains { self.model.clone() } else { self.model.without_chains() });
        for property in query.formula.atoms() {
            if let Property::Count { name, at, .. } = property
                && model.defined(name).is_none()
            {
                let message = format!("the model `{}` does not define `{name}`", model.name());
                return Err(Source::new(&test.name, &test.text).error(*at, message).into());
            }
        }
        let failure = OnceCell::new();
        let satisfying = |graph: &ExecutionGraph, words: Option<&Words>, _: &mut Evaluation| {
            // A query is about executions of the whole test.
            words?;
            let evaluation = &mut Evaluation::new(model, graph, true);
            if model.has_choices() {
                // What is counted may depend on them.
                evaluation.is_consistent();
            }
            let holds = query.formula.holds(&mut |property| match property {
                Property::Consistent => evaluation.is_consistent(),
                Property::Count { name, accepts, number, .. } => {
                    let size = model.defined(name).map_or(0, |relation| size(graph, evaluation, relation));
                    accepts(size.cmp(&(*number as usize)))
                }
            });
            if let Err(error) = evaluation.cost_of_choices() {
                failure.get_or_init(|| error);
            }
            holds.then(|| {
                let flagged = evaluation.flags().first().and_then(|&(flag, pair)| Some((flag, pair?)));
                describe::witness(test.subject(), graph, evaluation, flagged)
            })
        };
        let prunes = query.formula.requires(&|property| matches!(property, Property::Consistent));
        let searched = if prunes { model } else { &model.without_axioms() };
        let answers = self.find(searched, &[&query.text], &[&satisfying])?;
        failure.into_inner().map_or(Ok(()), Err)?;
        let expected = Some(query.is_said_satisfiable);
        self.verdict.queries.extend(answers.into_iter().map(|answer| Answer { expected, ..answer }));
        Ok(())
    }
}

/// A relation's size as Khronos's model has it, where a read-modify-write is one event and an initial value
/// is none.
fn size(graph: &ExecutionGraph, evaluation: &mut Evaluation, relation: NodeId) -> usize {
    let whole = |event: usize| match graph.events[event].sets {
        sets if sets.contains(Sets::RMW | Sets::W) => graph.previous(event),
        sets => (!sets.contains(Sets::IW)).then_some(event),
    };
    let pairs = evaluation.pairs(relation).into_iter().filter_map(|(a, b)| whole(a).zip(whole(b)));
    pairs.collect::<BTreeSet<_>>().len()
}
