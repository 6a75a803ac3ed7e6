//! Evaluates a model on an execution, finished or not.
//!
//! Nodes are computed on demand and cached. On an unfinished execution each set and relation is under-approximated:
//! it holds only what it is sure to hold however the execution goes on. Every operator but difference is monotonic,
//! and a difference counts as empty unless what it subtracts can no longer change. So, under any model, an axiom
//! that fails on an unfinished execution fails on all its extensions, and the search may backtrack.
//! That leaves out the axioms that start with `~`, and those that are deferred: both wait for the end.

use std::rc::Rc;

use super::choices::Findings;
use super::model::{Check, Model, NodeId, Operation, ValueKind};
use super::orders::Bounds;
use super::syntax::{Binary, Unary};
use crate::execution::{BitMatrix, ExecutionGraph};

/// A set or a relation, where `None` is empty. A program uses few of a model's features, so most nodes are empty
/// and cost nothing.
type Value = Option<Rc<BitMatrix>>;

fn value_of(bits: BitMatrix) -> Value {
    (!bits.is_empty()).then(|| Rc::new(bits))
}

pub(crate) struct Evaluation<'a> {
    pub(super) model: &'a Model,
    pub(super) graph: &'a ExecutionGraph,
    pub(super) finished: bool,
    /// The value of each node, once it has been computed.
    values: Vec<Option<Value>>,
    /// What is assumed of each open order.
    pub(super) bounds: Vec<Bounds>,
    /// Whether `values` are upper bounds, as what is subtracted must be. The other bounds are kept meanwhile.
    pub(super) is_subtracting: bool,
    other_values: Vec<Option<Value>>,
    pub(super) findings: Option<Box<Findings<'a>>>,
}

impl<'a> Evaluation<'a> {
    pub(crate) fn new(model: &'a Model, graph: &'a ExecutionGraph, finished: bool) -> Self {
        let (values, other_values) =
            (vec![None; model.nodes.len()], vec![None; model.order_dependents.len()]);
        Self {
            model,
            graph,
            finished,
            values,
            bounds: Vec::new(),
            is_subtracting: false,
            other_values,
            findings: None,
        }
    }

    /// Whether the axioms hold or, on an unfinished execution, may yet hold.
    pub(crate) fn is_consistent(&mut self) -> bool {
        if self.model.has_choices() { self.findings().is_consistent } else { self.axioms_hold(self.finished) }
    }

    /// Whether the compiled axioms hold or, unless all is known, may yet hold.
    pub(super) fn axioms_hold(&mut self, all_is_known: bool) -> bool {
        self.model.axioms.iter().all(|axiom| axiom.negated && !all_is_known || self.holds(axiom))
    }

    /// Changes the bounds of the open orders, and forgets what was computed from them.
    pub(super) fn assume(&mut self, bounds: &[Bounds]) {
        bounds.clone_into(&mut self.bounds);
        for (node, _) in self.model.order_dependents.iter().enumerate().filter(|(_, depends)| **depends) {
            (self.values[node], self.other_values[node]) = (None, None);
        }
    }

    /// The value of a node that is subtracted.
    fn subtrahend(&mut self, node: NodeId) -> Value {
        if self.model.order_dependents.get(node) != Some(&true) {
            return self.value(node);
        }
        let flip = |this: &mut Self| {
            std::mem::swap(&mut this.values, &mut this.other_values);
            this.is_subtracting ^= true;
        };
        flip(self);
        let value = self.value(node);
        flip(self);
        value
    }

    fn holds(&mut self, check: &Check) -> bool {
        self.value(check.violations).is_none() != check.negated
    }

    /// Each flag that is raised, with each pair of events that raises it. A flag that is raised because
    /// something is empty has no pair.
    pub(crate) fn flags(&mut self) -> Vec<(&'a str, Option<(usize, usize)>)> {
        if self.model.has_choices() {
            self.findings().flags.iter().copied().collect()
        } else {
            self.compiled_flags()
        }
    }

    pub(super) fn compiled_flags(&mut self) -> Vec<(&'a str, Option<(usize, usize)>)> {
        let mut raised = Vec::new();
        for flag in &self.model.flags {
            if self.holds(flag) {
                let pairs = self.pairs(flag.violations).into_iter().map(Some);
                raised.extend(pairs.chain((!flag.negated).then_some(None)).map(|pair| (&*flag.name, pair)));
            }
        }
        raised
    }

    /// A relation's pairs. A set's members are each paired with themselves.
    pub(crate) fn pairs(&mut self, node: NodeId) -> Vec<(usize, usize)> {
        let Some(bits) = self.value(node) else { return Vec::new() };
        let is_set = self.model.nodes[node].kind == ValueKind::Set;
        bits.pairs().map(|(a, b)| if is_set { (b, b) } else { (a, b) }).collect()
    }

    /// The relations that the model asks to have drawn.
    pub(crate) fn shown(&mut self) -> Vec<(&'a str, Vec<(usize, usize)>)> {
        let deferred = if self.model.has_choices() { self.findings().shown.clone() } else { Vec::new() };
        self.model.shown.iter().map(|(name, node)| (&**name, self.pairs(*node))).chain(deferred).collect()
    }

    fn value(&mut self, node: NodeId) -> Value {
        if let Some(known) = &self.values[node] {
            return known.clone();
        }
        let value = self.compute(node);
        self.values[node] = Some(value.clone());
        value
    }

    fn compute(&mut self, node: NodeId) -> Value {
        match self.model.nodes[node].operation {
            Operation::Base(ref base) => value_of(self.base(base)),
            Operation::Unary(operator, operand) => value_of(unary(operator, &*self.value(operand)?)),
            Operation::Binary(operator, a, b) => self.binary(operator, a, b),
            Operation::Chains(defined) => self.value(defined),
            Operation::Variable(_) => None,
            Operation::FixedPoint { first, ref bodies, index } => {
                self.solve(first, bodies, node).swap_remove(index)
            }
        }
    }

    fn binary(&mut self, operator: Binary, a: NodeId, b: NodeId) -> Value {
        let right = &self.model.nodes[b];
        if operator == Binary::Difference && !self.finished && !right.is_stable {
            return None;
        }
        let Some(a) = self.value(a) else { return (operator == Binary::Union).then(|| self.value(b))? };
        if let (Binary::Sequence, &Operation::Unary(Unary::Identity, set)) = (operator, &right.operation) {
            return value_of(a.ending_in(&*self.value(set)?));
        }
        let Some(b) = (if operator == Binary::Difference { self.subtrahend(b) } else { self.value(b) })
        else {
            return matches!(operator, Binary::Union | Binary::Difference).then_some(a);
        };
        value_of(match operator {
            Binary::Union => a.union(&b),
            Binary::Sequence => a.then(&b),
            Binary::Difference => a.difference(&b),
            Binary::Intersection => a.intersection(&b),
            Binary::Product => a.product(&b),
        })
    }

    /// Finds a least fixed point: evaluates the bodies repeatedly, starting from empty values, until none changes.
    fn solve(&mut self, first: NodeId, bodies: &[NodeId], end: NodeId) -> Vec<Value> {
        let mut guesses = vec![None; bodies.len()];
        loop {
            for node in (first..end).filter(|&node| self.model.nodes[node].free_variable.is_some()) {
                self.values[node] = guesses.get(node - first).cloned();
            }
            let next: Vec<_> = bodies.iter().map(|&body| self.value(body)).collect();
            if next == guesses {
                return next;
            }
            guesses = next;
        }
    }
}

pub(super) fn unary(operator: Unary, operand: &BitMatrix) -> BitMatrix {
    match operator {
        Unary::Plus => operand.closure(),
        Unary::Inverse => operand.inverse(),
        Unary::Identity => operand.identity(),
        Unary::Domain => operand.domain(),
        Unary::Range => operand.range(),
        Unary::Star | Unary::Optional | Unary::Complement => unreachable!("compiled to other operators"),
    }
}
