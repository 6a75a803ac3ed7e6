//! Evaluates a model on an execution that is not known yet, which gives a circuit in place of a verdict.
//!
//! This is `evaluate` with a literal for each bit. Every operator is encoded exactly, so the solver can be asked for
//! an execution that a model forbids as well as for one that it allows.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::model::{Check, Model, NodeId, Operation, ValueKind};
use super::syntax::{Binary, Unary};
use crate::execution::Base;
use crate::sat::{Circuit, Literal, Matrix};
use crate::source::SourceError;

/// What a model says of an execution.
#[derive(Clone, Copy)]
pub(crate) struct EncodedVerdict {
    pub(crate) is_consistent: Literal,
    pub(crate) is_flagged: Literal,
}

/// Gives the base sets and relations of the execution.
pub(crate) type Bases<'a> = &'a dyn Fn(&mut Circuit, &Base) -> Matrix;

impl Model {
    /// Refuses a model that is more than its graph of operations, or that does not fit an untagged Vulkan test.
    pub(crate) fn check_encodable(&self) -> Result<(), SourceError> {
        self.check_names(&|_| false)?;
        self.check_fences(None)?;
        if !self.has_choices() {
            return Ok(());
        }
        let at = self.deferred.first().map_or(self.start(), |deferred| deferred.statement.1);
        let cause =
            "a model that chooses an order, or looks at the members of a set, cannot be searched for a test";
        Err(at.error(&self.files, cause))
    }

    /// Encodes two models that are to be compared.
    pub(crate) fn encode_both(models: [&Self; 2], c: &mut Circuit, bases: Bases) -> [EncodedVerdict; 2] {
        let encoded = models.map(|model| {
            let mut encoder = Encoder { model, circuit: c, bases, values: vec![None; model.nodes.len()] };
            let axioms: Vec<_> = model.axioms.iter().map(|axiom| encoder.holds(axiom)).collect();
            let flags: Vec<_> = model.flags.iter().map(|flag| encoder.holds(flag)).collect();
            let values = encoder.values;
            (EncodedVerdict { is_consistent: c.and(axioms), is_flagged: c.or(flags) }, values)
        });
        add_congruences(c, models, encoded.each_ref().map(|it| &it.1[..]));
        encoded.map(|it| it.0)
    }
}

/// Tells the solver that where both models apply one operator, the results differ only if some operands do.
///
/// That follows from the circuit, but it is slow to find out. A model is often another with one definition changed,
/// and these clauses lead from a difference in the verdicts straight to that definition.
fn add_congruences(c: &mut Circuit, models: [&Model; 2], values: [&[Option<Rc<Matrix>>]; 2]) {
    let differ = |c: &mut Circuit, (a, b): (NodeId, NodeId)| match (&values[0][a], &values[1][b]) {
        (Some(a), Some(b)) => {
            let entries = a.zip(b, |a, b| c.differ(a, b));
            c.or(entries.entries())
        }
        _ => Literal::TRUE,
    };
    let [first, second] = models;
    let checks = first.axioms.iter().zip(&second.axioms).chain(first.flags.iter().zip(&second.flags));
    let mut pending: Vec<_> = checks.map(|(a, b)| (a.violations, b.violations)).collect();
    let mut seen = FxHashSet::default();
    while let Some((a, b)) = pending.pop().filter(|_| seen.len() < first.nodes.len()) {
        let operands = match (&first.nodes[a].operation, &second.nodes[b].operation) {
            (&Operation::Unary(x, a), &Operation::Unary(y, b)) if x == y => vec![(a, b)],
            (&Operation::Binary(x, a, p), &Operation::Binary(y, b, q)) if x == y => vec![(a, b), (p, q)],
            _ => continue,
        };
        let is_typed_alike = |&(a, b): &(NodeId, NodeId)| first.nodes[a].kind == second.nodes[b].kind;
        if !operands.iter().all(is_typed_alike) || !seen.insert((a, b)) {
            continue;
        }
        let results_differ = differ(c, (a, b));
        if results_differ != Literal::FALSE {
            let causes: Vec<_> = operands.iter().map(|&pair| differ(c, pair)).collect();
            c.require(causes.into_iter().chain([!results_differ]));
            pending.extend(operands);
        }
    }
}

struct Encoder<'a> {
    model: &'a Model,
    circuit: &'a mut Circuit,
    bases: Bases<'a>,
    values: Vec<Option<Rc<Matrix>>>,
}

impl Encoder<'_> {
    fn holds(&mut self, check: &Check) -> Literal {
        let violations = self.value(check.violations);
        self.circuit.or(violations.entries()).is(check.negated)
    }

    fn value(&mut self, node: NodeId) -> Rc<Matrix> {
        if let Some(known) = &self.values[node] {
            return known.clone();
        }
        let value = match self.model.nodes[node].operation {
            Operation::Base(ref base) => Rc::new((self.bases)(self.circuit, base)),
            Operation::Unary(operator, operand) => Rc::new(self.unary(operator, operand)),
            Operation::Binary(operator, a, b) => Rc::new(self.binary(operator, a, b)),
            Operation::Chains(defined) => self.value(defined),
            Operation::Variable(_) => self.empty(node),
            Operation::FixedPoint { first, ref bodies, index } => {
                self.solve(first, bodies, node).swap_remove(index)
            }
        };
        self.values[node] = Some(value.clone());
        value
    }

    fn empty(&mut self, node: NodeId) -> Rc<Matrix> {
        let base = match self.model.nodes[node].kind {
            ValueKind::Set => Base::AnyOf(Default::default()),
            ValueKind::Relation => Base::NoPairs,
        };
        Rc::new((self.bases)(self.circuit, &base))
    }

    fn unary(&mut self, operator: Unary, operand: NodeId) -> Matrix {
        let operand = self.value(operand);
        match operator {
            Unary::Plus => operand.closure(self.circuit),
            Unary::Inverse => operand.inverse(),
            Unary::Identity => operand.identity(),
            Unary::Domain => operand.domain(self.circuit),
            Unary::Range => operand.inverse().domain(self.circuit),
            Unary::Star | Unary::Optional | Unary::Complement => unreachable!("compiled to other operators"),
        }
    }

    fn binary(&mut self, operator: Binary, a: NodeId, b: NodeId) -> Matrix {
        let (a, b, c) = (self.value(a), self.value(b), &mut *self.circuit);
        match operator {
            Binary::Union => a.zip(&b, |a, b| c.or([a, b])),
            Binary::Sequence => a.then(c, &b),
            Binary::Difference => a.zip(&b, |a, b| c.and([a, !b])),
            Binary::Intersection => a.zip(&b, |a, b| c.and([a, b])),
            Binary::Product => a.product(c, &b),
        }
    }

    /// Unrolls a least fixed point until the solver shows that one more round adds nothing in any execution.
    fn solve(&mut self, first: NodeId, bodies: &[NodeId], end: NodeId) -> Vec<Rc<Matrix>> {
        let mut guesses: Vec<_> = bodies.iter().map(|&body| self.empty(body)).collect();
        loop {
            for node in (first..end).filter(|&node| self.model.nodes[node].free_variable.is_some()) {
                self.values[node] = guesses.get(node - first).cloned();
            }
            let next: Vec<_> = bodies.iter().map(|&body| self.value(body)).collect();
            let entries = next.iter().zip(&guesses).flat_map(|(new, old)| new.entries().zip(old.entries()));
            let grows = self.circuit.any_pair(entries.map(|(new, old)| (new, !old)));
            if self.circuit.solve(&[grows], u64::MAX) == Some(false) {
                return guesses;
            }
            guesses = next;
        }
    }
}
