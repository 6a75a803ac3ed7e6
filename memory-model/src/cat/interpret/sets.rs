//! What looks at the members of a set: `++`, `match`, comparisons, and the operators on sets of values.
//!
//! A set of events has events as members, and a relation has pairs of them. Neither is known when compiling. Nor is
//! a set that holds sets or relations, since only an execution says which of those are equal.

use super::{Evaluated, Interpreter, Mode};
use crate::cat::model::ValueKind;
use crate::cat::syntax::{Binary, Comparison, Position};
use crate::cat::value::Value;

/// Copying this many members of a set costs one step.
const MEMBERS_IN_A_STEP: usize = 4;

impl Interpreter<'_, '_> {
    /// The members of any set, if they are known.
    pub(in crate::cat) fn members(&mut self, set: Value, at: Position) -> Evaluated<Option<Vec<Value>>> {
        let members = match (set, &self.mode) {
            (Value::Empty, _) => Vec::new(),
            (Value::Set(list), _) => self.heap.list(list).to_vec(),
            (Value::Node(node), Mode::Run(run)) => {
                let member = |(a, b)| match run.kind(node) {
                    ValueKind::Set => Value::Event(b),
                    ValueKind::Relation => self.heap.tuple(vec![Value::Event(a), Value::Event(b)]),
                };
                run.matrix(node).pairs().map(member).collect()
            }
            (Value::Node(_) | Value::Unknown, _) => {
                self.needs_execution = true;
                return Ok(None);
            }
            _ => return Err(self.mismatch("a set", set, at)),
        };
        self.charge(members.len() / MEMBERS_IN_A_STEP, at)?;
        Ok(Some(members))
    }

    /// The set with these members. That is a set of events, or a relation, if they are all events or all pairs.
    pub(super) fn collect(&mut self, members: Vec<Value>, at: Position) -> Evaluated {
        self.charge(members.len() / MEMBERS_IN_A_STEP, at)?;
        let Mode::Run(run) = &mut self.mode else {
            let are_known = members.iter().all(|&member| is_plain(member));
            return Ok(if are_known { self.heap.set(members) } else { self.unknown() });
        };
        let event = |&member: &Value| if let Value::Event(event) = member { Some(event) } else { None };
        let pair = |&member: &Value| match member {
            Value::Tuple(list) => match *self.heap.list(list) {
                [Value::Event(a), Value::Event(b)] => Some((a, b)),
                _ => None,
            },
            _ => None,
        };
        let node = if members.is_empty() {
            return Ok(Value::Empty);
        } else if let Some(events) = members.iter().map(event).collect::<Option<Vec<_>>>() {
            run.set(&events)
        } else if let Some(pairs) = members.iter().map(pair).collect::<Option<Vec<_>>>() {
            run.relation(pairs)
        } else {
            return Ok(self.heap.set(members));
        };
        let cost = run.cost_of_a_matrix();
        self.charge(cost, at).map(|()| Value::Node(node))
    }

    /// Adds values to the set that comes last among them.
    pub(super) fn insert(&mut self, mut values: Vec<Value>, at: Position) -> Evaluated {
        let set = values.pop().expect("`++` has operands");
        let Some(members) = self.members(set, at)? else { return Ok(Value::Unknown) };
        self.collect([members, values].concat(), at)
    }

    /// A tuple of one member of a set and the rest, or `None` if the set is empty.
    pub(super) fn split(&mut self, set: Value, at: Position) -> Evaluated<Option<Value>> {
        let Some(mut members) = self.members(set, at)? else { return Ok(Some(Value::Unknown)) };
        let Some(member) = members.pop() else { return Ok(None) };
        let rest = self.collect(members, at)?;
        Ok(Some(self.heap.tuple(vec![member, rest])))
    }

    /// The union, intersection or difference of sets that hold neither events nor pairs.
    pub(super) fn combine(
        &mut self,
        operator: Binary,
        a: (Value, Position),
        b: (Value, Position),
    ) -> Evaluated {
        let (Some(mut left), Some(right)) = (self.members(a.0, a.1)?, self.members(b.0, b.1)?) else {
            return Ok(Value::Unknown);
        };
        match operator {
            Binary::Union => left.extend(right),
            _ => left
                .retain(|member| right.binary_search(member).is_ok() == (operator == Binary::Intersection)),
        }
        self.collect(left, a.1)
    }

    /// Whether a comparison holds, if that is known.
    pub(super) fn compare(
        &mut self,
        how: Comparison,
        a: Value,
        b: Value,
        at: Position,
    ) -> Evaluated<Option<bool>> {
        if matches!(self.mode, Mode::Compile(_)) && !(is_plain(a) && is_plain(b)) {
            return Ok(None);
        }
        let mut is_empty = |set| matches!(self.members(set, at), Ok(Some(members)) if members.is_empty());
        let wanted = match how {
            Comparison::Equal => return Ok(Some(a == b || is_empty(a) && is_empty(b))),
            Comparison::Subset => self.members(a, at)?,
            Comparison::Member => Some(vec![a]),
        };
        Ok(wanted.zip(self.members(b, at)?).map(|(wanted, mut members)| {
            members.sort_unstable();
            wanted.iter().all(|member| members.binary_search(member).is_ok())
        }))
    }
}

/// Whether a value, as the compiler has it, is surely the same in every execution.
fn is_plain(value: Value) -> bool {
    !matches!(value, Value::Node(_) | Value::Tuple(_) | Value::Unknown)
}
