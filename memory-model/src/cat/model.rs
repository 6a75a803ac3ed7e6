//! A compiled model: a graph of operations on sets and relations, and the axioms and flags that test its nodes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::deferred::DeferredStatement;
use super::orders::OpenOrder;
use super::syntax::{Binary, ModelFile, Position, Unary};
use super::value::Heap;
use super::vocabulary::Vocabulary;
use crate::execution::Base;

pub(crate) type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum ValueKind {
    Set,
    Relation,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operation {
    Base(Base),
    Unary(Unary, NodeId),
    Binary(Binary, NodeId, NodeId),
    /// What the model defines as `chains`. It has a node of its own so that `without_chains` can replace it.
    Chains(NodeId),
    /// A variable of a `let rec`, as used in the definitions. It holds its own id, so that no two are merged.
    Variable(NodeId),
    /// The least fixed point of the variable `first + index`. The variables of one `let rec` are the nodes from
    /// `first` on, and `bodies` are their definitions.
    FixedPoint {
        first: NodeId,
        bodies: Vec<NodeId>,
        index: usize,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) operation: Operation,
    pub(super) kind: ValueKind,
    /// Whether what it says of the events so far stays as it is, however the execution goes on.
    pub(super) is_stable: bool,
    /// The outermost variable of a `let rec` that is free in it.
    pub(super) free_variable: Option<NodeId>,
    pub(super) depth: usize,
}

impl Node {
    pub(super) fn new(operation: Operation, kind: ValueKind, nodes: &[Self]) -> Self {
        let is_filter = |node: NodeId| matches!(nodes[node].operation, Operation::Unary(Unary::Identity, _));
        // An operation is local if whether it relates two events depends on no third event.
        let (operands, local) = match operation {
            Operation::Base(ref base) => (vec![], base.is_stable()),
            Operation::Unary(operator, a) => (vec![a], matches!(operator, Unary::Inverse | Unary::Identity)),
            Operation::Binary(operator, a, b) => {
                (vec![a, b], operator != Binary::Sequence || is_filter(a) || is_filter(b))
            }
            Operation::Chains(a) => (vec![a], true),
            Operation::Variable(_) => (vec![], false),
            Operation::FixedPoint { ref bodies, .. } => (bodies.clone(), false),
        };
        let operands = || operands.iter().map(|&operand| &nodes[operand]);
        let inner = operands().filter_map(|operand| operand.free_variable).min();
        let free_variable = match operation {
            Operation::Variable(id) => Some(id),
            Operation::FixedPoint { first, .. } => inner.filter(|&outer| outer < first),
            _ => inner,
        };
        let is_stable = local && operands().all(|operand| operand.is_stable);
        let depth = 1 + operands().map(|operand| operand.depth).max().unwrap_or(0);
        Self { operation, kind, is_stable, free_variable, depth }
    }
}

/// An axiom or a flag. It holds if `violations` is empty or, when it is negated, if it is not.
#[derive(Clone, Debug)]
pub(crate) struct Check {
    pub(crate) name: String,
    pub(crate) violations: NodeId,
    pub(super) negated: bool,
}

/// A memory model: which executions are consistent, and which of those have a data race.
///
/// ```
/// use tepui_memory_model::Model;
///
/// let text = r#"include "vulkan.cat"
///               acyclic po | rf as no-load-buffering"#;
/// let stricter = Model::parse("stricter", text)?;
/// let error = Model::parse("typo", "acyclic po | fr^-1; oc").unwrap_err();
/// assert_eq!(error.message(), "`oc` is not defined");
/// # Ok::<(), tepui_memory_model::SourceError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Model {
    pub(super) name: String,
    pub(super) nodes: Vec<Node>,
    pub(super) axioms: Vec<Check>,
    pub(super) flags: Vec<Check>,
    /// The relations that a witness draws.
    pub(super) shown: Vec<(String, NodeId)>,
    pub(super) names: FxHashMap<String, NodeId>,
    /// The standard files, its own, and those that it includes.
    pub(super) files: Arc<Vec<ModelFile>>,
    /// The path of each file that was read, and its index in `files`.
    pub(super) included_files: Vec<(PathBuf, usize)>,
    pub(super) vocabulary: Vocabulary,
    pub(super) has_chains: bool,
    pub(super) open_orders: Vec<OpenOrder>,
    /// For each node, whether it is computed from an open order. It is empty if there are none.
    pub(super) order_dependents: Vec<bool>,
    /// The statements that need an execution, and the values that they see.
    pub(super) deferred: Vec<DeferredStatement>,
    pub(super) heap: Heap,
    /// Whether different choices may raise different flags.
    pub(super) chooses_flags: bool,
}

impl Model {
    pub(super) fn blank(name: &str) -> Self {
        let (nodes, axioms, flags, shown, names, files, included_files, vocabulary) = Default::default();
        let (open_orders, order_dependents, deferred, heap, chooses_flags) = Default::default();
        Self {
            name: name.into(),
            nodes,
            axioms,
            flags,
            shown,
            names,
            files,
            included_files,
            vocabulary,
            has_chains: true,
            open_orders,
            order_dependents,
            deferred,
            heap,
            chooses_flags,
        }
    }

    /// Its name, or its file's.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The files that were read for its `include` lines, and for theirs. Built-in models are not among them.
    pub fn included_files(&self) -> impl Iterator<Item = &Path> {
        self.included_files.iter().map(|(path, _)| path.as_path())
    }

    /// The sets that it mentions and tepui does not define. They hold the events that carry such a tag.
    pub fn own_tags(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().filter_map(|node| match &node.operation {
            Operation::Base(Base::OwnTag(tag)) => Some(&**tag),
            _ => None,
        })
    }

    /// The start of its own file.
    pub(super) fn start(&self) -> Position {
        Position { file: self.vocabulary.standard_files, offset: 0 }
    }

    /// What a statement calls its check or its relation.
    pub(super) fn label(&self, (at, label): (Position, usize)) -> &str {
        &self.files[at.file].labels[label]
    }

    /// The set or relation that it defines under a name.
    pub(crate) fn defined(&self, name: &str) -> Option<NodeId> {
        self.names.get(name).copied()
    }

    /// The same model with no axioms, under which every execution is consistent.
    pub(crate) fn without_axioms(&self) -> Self {
        Self { axioms: Vec::new(), deferred: Vec::new(), ..self.clone() }
    }

    /// The same model with the identity for its relation `chains`, as on a device whose availability and
    /// visibility chains have one link.
    pub(crate) fn without_chains(&self) -> Self {
        let mut model = Self { has_chains: false, ..self.clone() };
        let chains = model.nodes.iter_mut().filter(|node| matches!(node.operation, Operation::Chains(_)));
        chains.for_each(|node| node.operation = Operation::Base(Base::Identity));
        model
    }
}
