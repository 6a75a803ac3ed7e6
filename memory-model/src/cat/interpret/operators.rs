//! The operators on sets of events and on relations. Each checks the kinds of its operands.

use super::{Evaluated, Fault, Interpreter, MAX_DEPTH, Mode};
use crate::cat::model::{NodeId, Operation, ValueKind};
use crate::cat::syntax::{Binary, Position, Unary};
use crate::cat::value::Value;
use crate::execution::{Base, Sets};

impl Interpreter<'_, '_> {
    /// Applies an operation: adds a node to the graph, or computes a matrix.
    pub(super) fn add(&mut self, operation: Operation, kind: ValueKind, at: Position) -> Evaluated {
        let (node, depth, cost) = match &mut self.mode {
            Mode::Compile(compiler) => {
                let node = compiler.add(operation, kind);
                (node, compiler.model.nodes[node].depth, 0)
            }
            Mode::Run(run) => (run.compute(&operation, kind), 0, run.cost_of_a_matrix()),
        };
        self.charge(cost, at)?;
        if depth < MAX_DEPTH { Ok(Value::Node(node)) } else { Err(self.too_large(at)) }
    }

    pub(super) fn base(&mut self, base: Base, at: Position) -> Evaluated {
        let kind = if base.is_set() { ValueKind::Set } else { ValueKind::Relation };
        self.add(Operation::Base(base), kind, at)
    }

    /// Whether a value is a set of events or a relation, if it is plainly either.
    pub(super) fn kind(&self, value: Value) -> Option<ValueKind> {
        match (value, &self.mode) {
            (Value::Node(node), Mode::Compile(compiler)) => Some(compiler.model.nodes[node].kind),
            (Value::Node(node), Mode::Run(run)) => Some(run.kind(node)),
            (Value::Event(_), _) => Some(ValueKind::Set),
            _ => None,
        }
    }

    pub(super) fn mismatch(&self, wanted: &str, found: Value, at: Position) -> Box<Fault> {
        let found = match found {
            Value::Node(_) if self.kind(found) == Some(ValueKind::Relation) => "a relation",
            Value::Node(_) if wanted == "a relation" => "a set; `[S]` is the identity on a set",
            Value::Node(_) | Value::Empty | Value::Unknown => "a set",
            Value::Set(_) => "a set of other values",
            Value::Tuple(_) => "a tuple",
            Value::Event(_) => "an event",
            Value::Tag(_) => "a tag",
            Value::Closure(_) | Value::Primitive(_) => "a function, which needs arguments",
        };
        Fault::new(at, format!("expected {wanted}, but this is {found}"))
    }

    /// A value that is known, as a set of events or as a relation.
    pub(super) fn node(&mut self, value: Value, kind: ValueKind, at: Position) -> Evaluated<NodeId> {
        let value = match (value, kind) {
            (Value::Empty, ValueKind::Set) => self.base(Base::AnyOf(Sets::empty()), at)?,
            (Value::Empty, ValueKind::Relation) => self.base(Base::NoPairs, at)?,
            (Value::Event(_), ValueKind::Set) => self.collect(vec![value], at)?,
            _ => value,
        };
        match value {
            Value::Node(node) if self.kind(value) == Some(kind) => Ok(node),
            _ => Err(self.mismatch(if kind == ValueKind::Set { "a set" } else { "a relation" }, value, at)),
        }
    }

    pub(super) fn unary(&mut self, operator: Unary, operand: Value, at: Position) -> Evaluated {
        let (needs, gives) = match operator {
            _ if operand == Value::Unknown => return Ok(operand),
            Unary::Complement => {
                let mut all = self.base(Base::Everything, at)?;
                if self.kind(operand) == Some(ValueKind::Relation) {
                    all = self.binary(Binary::Product, (all, at), (all, at))?;
                }
                return self.binary(Binary::Difference, (all, at), (operand, at));
            }
            Unary::Star | Unary::Optional => {
                let steps =
                    if operator == Unary::Star { self.unary(Unary::Plus, operand, at)? } else { operand };
                let steps = Value::Node(self.node(steps, ValueKind::Relation, at)?);
                let identity = self.base(Base::Identity, at)?;
                return self.binary(Binary::Union, (steps, at), (identity, at));
            }
            Unary::Identity => (ValueKind::Set, ValueKind::Relation),
            Unary::Domain | Unary::Range => (ValueKind::Relation, ValueKind::Set),
            Unary::Plus | Unary::Inverse => (ValueKind::Relation, ValueKind::Relation),
        };
        let operand = self.node(operand, needs, at)?;
        self.add(Operation::Unary(operator, operand), gives, at)
    }

    pub(super) fn binary(
        &mut self,
        operator: Binary,
        a: (Value, Position),
        b: (Value, Position),
    ) -> Evaluated {
        let (needs, gives) = match (operator, self.kind(a.0).or(self.kind(b.0))) {
            _ if a.0 == Value::Unknown || b.0 == Value::Unknown => return Ok(Value::Unknown),
            (Binary::Sequence, _) => (ValueKind::Relation, ValueKind::Relation),
            (Binary::Product, _) => (ValueKind::Set, ValueKind::Relation),
            (_, Some(kind)) => (kind, kind),
            (_, None) => return self.combine(operator, a, b),
        };
        let (left, right) = (self.node(a.0, needs, a.1)?, self.node(b.0, needs, b.1)?);
        if let (Binary::Difference, Mode::Compile(compiler)) = (operator, &self.mode)
            && compiler.model.nodes[right].free_variable.is_some()
        {
            return Err(Fault::new(
                b.1,
                "a recursive definition cannot subtract or complement what it defines",
            ));
        }
        self.add(Operation::Binary(operator, left, right), gives, a.1)
    }
}
