//! Runs the statements that could not be compiled, on a finished execution.
//!
//! They are a flat list, since includes and calls were expanded around them. Each fills in the names that the
//! compiler left unknown. A `with` runs the rest of the list once for each member of its set. The execution is
//! consistent if some such run passes every axiom, and it has the flags of all runs that do.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::choices::Findings;
use super::evaluate::{self, Evaluation};
use super::interpret::{Evaluated, Fault, Interpreter, Mode};
use super::model::{Model, NodeId, Operation, ValueKind};
use super::orders::OpenOrder;
use super::syntax::{Binary, Position, Role, Statement, StatementKind};
use super::value::{Meaning, Scope};
use crate::execution::BitMatrix;

#[derive(Clone, Debug)]
pub(super) struct DeferredStatement {
    pub(super) statement: Arc<Statement>,
    pub(super) scope: Scope,
    /// The bindings of the names that it defines, the last first.
    pub(super) bindings: Vec<usize>,
    /// The compiled nodes that it uses.
    pub(super) inputs: Vec<NodeId>,
}

/// The state of the interpreter on one execution.
pub(super) struct Run<'r, 'a> {
    evaluation: &'r mut Evaluation<'a>,
    /// The sets and relations so far, each once. Their ids follow those of the model's nodes.
    matrices: Vec<(ValueKind, BitMatrix)>,
    ids: FxHashMap<(ValueKind, BitMatrix), NodeId>,
    imported: FxHashMap<NodeId, NodeId>,
    /// Whether an axiom has failed under the current choices.
    pub(super) has_failed: bool,
    /// The flags raised and the relations shown under the current choices.
    flags: Vec<(&'a str, Option<NodeId>)>,
    shown: Vec<(&'a str, NodeId)>,
}

/// Adds what the deferred statements find, and says whether they allow the execution.
pub(super) fn run<'a>(evaluation: &mut Evaluation<'a>, findings: &mut Findings<'a>) -> Evaluated<bool> {
    let model = evaluation.model;
    let (matrices, ids, imported, has_failed, flags, shown) = Default::default();
    let run = Run { evaluation, matrices, ids, imported, has_failed, flags, shown };
    let mut interpreter = Interpreter::new(Mode::Run(run), model.heap.clone());
    interpreter.steps = findings.steps + model.heap.bindings.len() / 16;
    let is_allowed = interpreter.resume(&model.deferred, findings);
    findings.steps = interpreter.steps;
    is_allowed
}

impl<'r, 'a> Interpreter<'r, 'a> {
    fn run(&mut self) -> &mut Run<'r, 'a> {
        match &mut self.mode {
            Mode::Run(run) => run,
            Mode::Compile(_) => unreachable!("deferred statements are only ever run"),
        }
    }

    fn resume(&mut self, statements: &[DeferredStatement], findings: &mut Findings<'a>) -> Evaluated<bool> {
        for (index, DeferredStatement { statement, scope, bindings, .. }) in statements.iter().enumerate() {
            if let StatementKind::With(_, set) = &statement.0 {
                let (mut is_allowed, flags, shown) = (false, self.run().flags.len(), self.run().shown.len());
                for choice in self.choices(set, *scope)? {
                    self.heap.bindings[bindings[0]].meaning = Meaning::Value(choice);
                    is_allowed |=
                        self.deeper(set.1, |this| this.resume(&statements[index + 1..], findings))?;
                    if is_allowed && !self.run().model().chooses_flags {
                        break;
                    }
                    self.run().flags.truncate(flags);
                    self.run().shown.truncate(shown);
                }
                return Ok(is_allowed);
            }
            let after = self.block(std::slice::from_ref(statement), *scope)?;
            if std::mem::take(&mut self.run().has_failed) {
                return Ok(false);
            }
            let computed: Vec<_> = self.heap.in_force(after).take(bindings.len()).collect();
            for (&binding, computed) in bindings.iter().zip(computed) {
                self.heap.bindings[binding].meaning = self.heap.bindings[computed].meaning.clone();
            }
        }
        self.steps += self.run().report(findings);
        Ok(true)
    }
}

impl<'a> Run<'_, 'a> {
    pub(super) fn model(&self) -> &'a Model {
        self.evaluation.model
    }

    fn size(&self) -> usize {
        self.evaluation.graph.len()
    }

    /// The steps that making one more matrix counts as. It bounds memory as well as time.
    pub(super) fn cost_of_a_matrix(&self) -> usize {
        self.size() * self.size().div_ceil(64) / 8
    }

    pub(super) fn kind(&self, id: NodeId) -> ValueKind {
        self.matrices[id - self.model().nodes.len()].0
    }

    pub(super) fn matrix(&self, id: NodeId) -> &BitMatrix {
        &self.matrices[id - self.model().nodes.len()].1
    }

    fn intern(&mut self, kind: ValueKind, matrix: BitMatrix) -> NodeId {
        let next = self.model().nodes.len() + self.matrices.len();
        *self.ids.entry((kind, matrix)).or_insert_with_key(|new| {
            self.matrices.push(new.clone());
            next
        })
    }

    pub(super) fn set(&mut self, events: &[usize]) -> NodeId {
        self.intern(ValueKind::Set, BitMatrix::set(self.size(), |event| events.contains(&event)))
    }

    pub(super) fn relation(&mut self, pairs: impl IntoIterator<Item = (usize, usize)>) -> NodeId {
        self.intern(ValueKind::Relation, BitMatrix::relation(self.size(), pairs))
    }

    /// The id of the matrix that a node of the model has in this execution. Any other id is one already.
    pub(super) fn import(&mut self, node: NodeId) -> NodeId {
        let Some(compiled) = self.model().nodes.get(node) else { return node };
        if let Some(&id) = self.imported.get(&node) {
            return id;
        }
        let pairs = self.evaluation.pairs(node);
        let id = match compiled.kind {
            ValueKind::Set => self.set(&Vec::from_iter(pairs.into_iter().map(|pair| pair.1))),
            ValueKind::Relation => self.relation(pairs),
        };
        self.imported.insert(node, id);
        id
    }

    pub(super) fn covering_order(&self) -> Option<usize> {
        self.model().open_orders.iter().position(|order| matches!(order, OpenOrder::Covering(_)))
    }

    pub(super) fn compute(&mut self, operation: &Operation, kind: ValueKind) -> NodeId {
        let matrix = match *operation {
            Operation::Base(ref base) => self.evaluation.base(&self.model().rebased(base.clone())),
            Operation::Unary(operator, operand) => evaluate::unary(operator, self.matrix(operand)),
            Operation::Binary(operator, a, b) => {
                let (a, b) = (self.matrix(a), self.matrix(b));
                match operator {
                    Binary::Union => a.union(b),
                    Binary::Sequence => a.then(b),
                    Binary::Difference => a.difference(b),
                    Binary::Intersection => a.intersection(b),
                    Binary::Product => a.product(b),
                }
            }
            _ => unreachable!("only the compiler makes other operations"),
        };
        self.intern(kind, matrix)
    }

    pub(super) fn check(
        &mut self,
        role: Role,
        negated: bool,
        id: NodeId,
        at: (Position, usize),
    ) -> Evaluated<()> {
        let (holds, label) = (self.matrix(id).is_empty() != negated, self.model().label(at));
        match role {
            Role::Axiom => self.has_failed |= !holds,
            Role::Flag => self.flags.extend(holds.then_some((label, negated.then_some(id)))),
            Role::Assertion if !holds => {
                return Err(Fault::new(at.0, "this assertion fails on an execution"));
            }
            Role::Assertion => {}
        }
        Ok(())
    }

    pub(super) fn show(&mut self, id: NodeId, label: (Position, usize)) {
        self.shown.push((self.model().label(label), id));
    }

    /// Records a run that has passed every axiom, and gives the steps that this took.
    fn report(&self, findings: &mut Findings<'a>) -> usize {
        let pairs = |id| {
            let is_set = self.kind(id) == ValueKind::Set;
            self.matrix(id).pairs().map(move |(a, b)| if is_set { (b, b) } else { (a, b) })
        };
        for &(label, id) in &self.flags {
            findings.flags.extend(id.into_iter().flat_map(pairs).map(|pair| (label, Some(pair))));
            findings.flags.extend(id.is_none().then_some((label, None)));
        }
        if findings.shown.is_empty() {
            findings.shown.extend(self.shown.iter().map(|&(label, id)| (label, pairs(id).collect())));
        }
        self.flags.len() * self.cost_of_a_matrix()
    }
}
