//! Settles what a model leaves to be chosen: its [open orders](super::orders), and then each `with`.
//!
//! The orders are found by backtracking, a pair at a time. Before it branches, the search probes every undecided
//! pair, and fixes those that can go only one way. Under PTX's axioms that leaves little to try.
//!
//! An unfinished execution is only probed, and its deferred statements are not run. So it is dropped only if no
//! choice at all could save it.

use std::collections::BTreeSet;

use super::deferred;
use super::evaluate::Evaluation;
use super::model::{Model, Operation};
use super::orders::{Bounds, OpenOrder};
use super::syntax::{Role, StatementKind};
use crate::execution::{Base, BitMatrix};
use crate::source::SourceError;

/// The most steps for the orders of one execution.
const MAX_STEPS: usize = 1_000_000;
/// So many steps here count as one of the search's budget.
const STEPS_IN_A_SEARCH_STEP: usize = 100;

/// What was found under the choices that make an execution consistent.
#[derive(Default)]
pub(super) struct Findings<'a> {
    pub(super) is_consistent: bool,
    pub(super) flags: BTreeSet<(&'a str, Option<(usize, usize)>)>,
    pub(super) shown: Vec<(&'a str, Vec<(usize, usize)>)>,
    pub(super) steps: usize,
    failure: Option<SourceError>,
}

impl Model {
    /// Whether there is more to it than its graph of operations.
    pub(crate) fn has_choices(&self) -> bool {
        !self.open_orders.is_empty() || !self.deferred.is_empty()
    }

    /// Whether it may raise a flag. If not, it does not say what a race is, and no report under it has one.
    pub fn has_flags(&self) -> bool {
        self.chooses_flags || !self.flags.is_empty()
    }

    /// Whether every choice must be tried, and not only until one is consistent.
    pub(super) fn flags_may_depend_on_choices(&self) -> bool {
        let may_flag = |kind: &StatementKind| match kind {
            StatementKind::Check { role, .. } => *role != Role::Axiom,
            _ => {
                matches!(kind, StatementKind::Call(..) | StatementKind::Forall(..) | StatementKind::Match(..))
            }
        };
        self.deferred.iter().any(|deferred| may_flag(&deferred.statement.0))
            || self.flags.iter().any(|flag| self.order_dependents.get(flag.violations) == Some(&true))
    }

    /// For each node, whether it is computed from such an operation. Variables of a `let rec` are not followed.
    pub(super) fn dependents(&self, is_source: impl Fn(&Operation) -> bool) -> Vec<bool> {
        let mut depends: Vec<bool> = Vec::new();
        for node in &self.nodes {
            depends.push(match &node.operation {
                &Operation::Unary(_, a) | &Operation::Chains(a) => depends[a],
                &Operation::Binary(_, a, b) => depends[a] || depends[b],
                Operation::FixedPoint { bodies, .. } => bodies.iter().any(|&body| depends[body]),
                other => is_source(other),
            });
        }
        depends
    }
}

impl<'a> Evaluation<'a> {
    /// The steps of the search's budget that the model's choices have taken.
    ///
    /// # Errors
    ///
    /// If the model went wrong on this execution. It was then taken as inconsistent.
    pub(crate) fn cost_of_choices(&self) -> Result<u64, SourceError> {
        let Some(findings) = &self.findings else { return Ok(0) };
        findings.failure.clone().map_or(Ok((findings.steps / STEPS_IN_A_SEARCH_STEP) as u64), Err)
    }

    pub(super) fn findings(&mut self) -> &Findings<'a> {
        let findings = self.findings.take().unwrap_or_else(|| {
            let mut findings = Box::<Findings>::default();
            if let Err(failure) = self.choose(&mut findings) {
                (findings.is_consistent, findings.failure) = (false, Some(failure));
            }
            findings
        });
        self.findings.insert(findings)
    }

    /// The pairs of `co`, if the model has chosen it as a partial order.
    pub(crate) fn partial_coherence(&mut self) -> Option<Vec<(usize, usize)>> {
        let index = self.model.open_orders.iter().position(|&order| order == OpenOrder::Coherence)?;
        self.findings().is_consistent.then(|| self.bounds[index].lower.pairs().collect())
    }

    pub(super) fn base(&self, base: &Base) -> BitMatrix {
        let &Base::OpenOrder(index) = base else { return self.graph.base(base) };
        let bounds = &self.bounds[index];
        if self.is_subtracting { bounds.upper.clone() } else { bounds.lower.clone() }
    }

    fn choose(&mut self, findings: &mut Findings<'a>) -> Result<(), SourceError> {
        let model = self.model;
        let widest: Vec<_> = model.open_orders.iter().map(|&order| Bounds::widest(order, self)).collect();
        let (mut pending, mut consistent) = (vec![widest.clone()], None);
        // Most executions are consistent with the whole of `co`, which takes no probing, so that is tried first.
        if let Some(index) = model.open_orders.iter().position(|&order| order == OpenOrder::Coherence) {
            let mut whole = widest;
            whole[index].lower = whole[index].upper.clone();
            pending.push(whole);
        }
        while let Some(mut bounds) = pending.pop() {
            let is_viable = self.probe(&mut bounds, findings);
            if is_viable && !self.finished {
                findings.is_consistent = true;
                return Ok(());
            }
            if self.finished && findings.steps >= MAX_STEPS {
                return Err(model
                    .start()
                    .error(&model.files, "an execution has too many partial orders to try"));
            }
            let first = |(index, bounds): (usize, &Bounds)| Some((index, *bounds.undecided().first()?));
            match bounds.iter().enumerate().find_map(first) {
                _ if !is_viable => {}
                Some((index, pair)) => {
                    pending.extend(
                        [true, false].into_iter().filter_map(|it| self.deciding(&bounds, index, pair, it)),
                    );
                }
                None if self.try_orders(&bounds, findings)? => {
                    consistent.get_or_insert(bounds);
                    if !model.chooses_flags {
                        break;
                    }
                }
                None => {}
            }
        }
        findings.is_consistent = consistent.inspect(|bounds| self.assume(bounds)).is_some();
        Ok(())
    }

    /// Whether the execution is consistent once all pairs are decided. If so, its flags are added.
    fn try_orders(&mut self, bounds: &[Bounds], findings: &mut Findings<'a>) -> Result<bool, SourceError> {
        let model = self.model;
        self.assume(bounds);
        let is_consistent = self.axioms_hold(true)
            && (model.deferred.is_empty()
                || deferred::run(self, findings)
                    .map_err(|fault| fault.at.error(&model.files, fault.message))?);
        if is_consistent {
            findings.flags.extend(self.compiled_flags());
        }
        Ok(is_consistent)
    }

    fn deciding(
        &self,
        bounds: &[Bounds],
        index: usize,
        pair: (usize, usize),
        has_it: bool,
    ) -> Option<Vec<Bounds>> {
        let mut narrowed = bounds.to_vec();
        narrowed[index] = bounds[index].deciding(pair, has_it, self.graph.len())?;
        Some(narrowed)
    }

    /// Whether the axioms may hold for some orders within these bounds.
    fn allows(&mut self, bounds: &[Bounds], findings: &mut Findings) -> bool {
        findings.steps += self.graph.len() / 2;
        self.assume(bounds);
        self.axioms_hold(false)
    }

    /// Decides each pair that the axioms need, and says whether any orders may be left.
    fn probe(&mut self, bounds: &mut Vec<Bounds>, findings: &mut Findings) -> bool {
        if !self.allows(bounds, findings) {
            return false;
        }
        for index in 0..bounds.len() {
            for pair in bounds[index].undecided() {
                if findings.steps >= MAX_STEPS {
                    return true;
                }
                let without = self.deciding(bounds, index, pair, false);
                if without.is_some_and(|without| self.allows(&without, findings)) {
                    continue;
                }
                match self.deciding(bounds, index, pair, true) {
                    Some(with) if self.allows(&with, findings) => *bounds = with,
                    _ => return false,
                }
            }
        }
        true
    }
}
