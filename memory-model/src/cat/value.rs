//! The values of the `cat` language, and the heap that holds their parts.
//!
//! A value is a few indices, so it is cheap to copy, and dropping one never recurses. Tuples and sets of values
//! are interned, so two are equal exactly if their indices are.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::model::NodeId;
use super::syntax::{Expression, Function, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Value {
    /// A set of events, or a relation.
    Node(NodeId),
    /// `{}`, which is a set of whatever is needed.
    Empty,
    /// A set of any other values, which are sorted. It has at least one.
    Set(ListId),
    Tuple(ListId),
    Event(usize),
    /// An index into [`Heap::tags`].
    Tag(usize),
    /// A function or a procedure: an index into [`Heap::closures`].
    Closure(usize),
    Primitive(Primitive),
    /// Something that cannot be computed without an execution.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Primitive {
    Domain,
    Range,
    Linearisations,
    Classes,
    Cross,
    TagToEvents,
    Fail,
    OrderCovering,
}

pub(super) type ListId = usize;

/// The names in force somewhere: a binding, as an index into [`Heap::bindings`], and those before it.
pub(super) type Scope = Option<usize>;

#[derive(Clone, Debug)]
pub(super) struct Binding {
    pub(super) name: Name,
    pub(super) meaning: Meaning,
    pub(super) outer: Scope,
}

#[derive(Clone, Debug)]
pub(super) enum Meaning {
    Value(Value),
    /// A standard definition. It is evaluated where it is used, so a model holds only those that it needs.
    Lazy(Arc<Expression>),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Heap {
    pub(super) bindings: Vec<Binding>,
    pub(super) closures: Vec<(Arc<Function>, Scope)>,
    pub(super) tags: Vec<Name>,
    lists: Vec<Arc<[Value]>>,
    list_ids: FxHashMap<Arc<[Value]>, ListId>,
}

impl Heap {
    pub(super) fn bind(&mut self, outer: Scope, name: Name, meaning: Meaning) -> Scope {
        self.bindings.push(Binding { name, meaning, outer });
        Some(self.bindings.len() - 1)
    }

    /// The bindings in force, the innermost first.
    pub(super) fn in_force(&self, scope: Scope) -> impl Iterator<Item = usize> {
        std::iter::successors(scope, |&binding| self.bindings[binding].outer)
    }

    pub(super) fn list(&self, list: ListId) -> Arc<[Value]> {
        self.lists[list].clone()
    }

    fn intern(&mut self, values: Vec<Value>) -> ListId {
        *self.list_ids.entry(values.into()).or_insert_with_key(|values| {
            self.lists.push(values.clone());
            self.lists.len() - 1
        })
    }

    pub(super) fn tuple(&mut self, parts: Vec<Value>) -> Value {
        if parts.contains(&Value::Unknown) { Value::Unknown } else { Value::Tuple(self.intern(parts)) }
    }

    pub(super) fn set(&mut self, mut members: Vec<Value>) -> Value {
        members.sort();
        members.dedup();
        if members.is_empty() { Value::Empty } else { Value::Set(self.intern(members)) }
    }

    pub(super) fn tag(&mut self, name: &Name) -> Value {
        Value::Tag(self.tags.iter().position(|known| known == name).unwrap_or_else(|| {
            self.tags.push(name.clone());
            self.tags.len() - 1
        }))
    }

    pub(super) fn closure(&mut self, function: &Arc<Function>, scope: Scope) -> Value {
        self.closures.push((function.clone(), scope));
        Value::Closure(self.closures.len() - 1)
    }
}
