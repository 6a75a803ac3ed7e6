//! Memory models, written in the `cat` language.

mod compile;
mod evaluate;
mod syntax;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustc_hash::FxHashMap;

use crate::event::Base;
use crate::source::{MOST_BYTES, SourceError};
use compile::Compiler;
pub(crate) use evaluate::Evaluation;
use syntax::{Binary, Unary};

const BUILT_IN: [(&str, &str); 3] = [
    ("vulkan", include_str!("../../models/vulkan.cat")),
    ("sc", include_str!("../../models/sc.cat")),
    ("release-acquire", include_str!("../../models/release-acquire.cat")),
];

const NO_CHAINS: &str = "vulkan-nochains";

type Loader<'a> = &'a dyn Fn(&Path) -> io::Result<String>;
pub(crate) type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Set,
    Relation,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Operation {
    Base(Base),
    Unary(Unary, NodeId),
    Binary(Binary, NodeId, NodeId),
    /// What the model defines as `chains`, kept apart so that it can be swapped.
    Chains(NodeId),
    /// A name that `let rec` is defining, inside the definitions. It holds its own id, to stay distinct.
    Unknown(NodeId),
    /// One of the least solutions for the unknowns from `first` on, each of which equals its body.
    Solution {
        first: NodeId,
        bodies: Vec<NodeId>,
        index: usize,
    },
}

#[derive(Clone, Debug)]
struct Node {
    operation: Operation,
    kind: Kind,
    /// Whether what it says of the events so far stays as it is, however the execution goes on.
    settled: bool,
    /// The outermost unknown that it depends on.
    unknown: Option<NodeId>,
    depth: usize,
}

impl Node {
    fn new(operation: Operation, kind: Kind, nodes: &[Self]) -> Self {
        let is_filter = |node: NodeId| matches!(nodes[node].operation, Operation::Unary(Unary::Identity, _));
        // An operation is local if no event but the two that it relates has a say in it.
        let (operands, local) = match operation {
            Operation::Base(ref base) => (vec![], base.is_settled()),
            Operation::Unary(operator, a) => (vec![a], matches!(operator, Unary::Inverse | Unary::Identity)),
            Operation::Binary(operator, a, b) => {
                (vec![a, b], operator != Binary::Sequence || is_filter(a) || is_filter(b))
            }
            Operation::Chains(a) => (vec![a], true),
            Operation::Unknown(_) => (vec![], false),
            Operation::Solution { ref bodies, .. } => (bodies.clone(), false),
        };
        let operands = || operands.iter().map(|&operand| &nodes[operand]);
        let inner = operands().filter_map(|operand| operand.unknown).min();
        let unknown = match operation {
            Operation::Unknown(id) => Some(id),
            Operation::Solution { first, .. } => inner.filter(|&outer| outer < first),
            _ => inner,
        };
        let settled = local && operands().all(|operand| operand.settled);
        let depth = 1 + operands().map(|operand| operand.depth).max().unwrap_or(0);
        Self { operation, kind, settled, unknown, depth }
    }
}

/// An axiom or a flag. It holds if `offenders` is empty or, when it is negated, if it is not.
#[derive(Clone, Debug)]
pub(crate) struct Check {
    pub(crate) name: String,
    pub(crate) offenders: NodeId,
    negated: bool,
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
    name: String,
    nodes: Vec<Node>,
    axioms: Vec<Check>,
    flags: Vec<Check>,
    /// The relations that a witness draws.
    shown: Vec<(String, NodeId)>,
    names: FxHashMap<String, NodeId>,
    included_files: Vec<PathBuf>,
}

impl Model {
    fn blank(name: &str) -> Self {
        let (nodes, axioms, flags, shown, names, included_files) = Default::default();
        Self { name: name.into(), nodes, axioms, flags, shown, names, included_files }
    }

    /// The names of the built-in models.
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|&(name, _)| name).chain([NO_CHAINS])
    }

    /// A built-in model.
    pub fn built_in(name: &str) -> Option<Self> {
        if name == NO_CHAINS {
            return Some(Self { name: name.into(), ..Self::vulkan().without_chains() });
        }
        let (_, text) = BUILT_IN.iter().find(|&&(built_in, _)| built_in == name)?;
        Some(Self::parse(name, text).expect("a built-in model is well formed"))
    }

    /// Vulkan's memory model.
    pub fn vulkan() -> Self {
        Self::built_in("vulkan").expect("a built-in model")
    }

    /// Reads a model that includes only built-in ones. Errors call it `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, SourceError> {
        Compiler::compile(name, text, &|_| Err(io::ErrorKind::NotFound.into()))
    }

    /// Reads the text of the file at `path`, and the files beside it that it includes.
    pub fn parse_file(path: &Path, text: &str) -> Result<Self, SourceError> {
        Compiler::compile(&path.to_string_lossy(), text, &read_included)
    }

    /// Its name, or its file's.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The files that were read for its `include` lines, and for theirs. Built-in models are not among them.
    pub fn included_files(&self) -> impl Iterator<Item = &Path> {
        self.included_files.iter().map(PathBuf::as_path)
    }

    /// The sets that it mentions and tepui does not define. They hold the events that carry such a tag.
    pub fn own_tags(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().filter_map(|node| match &node.operation {
            Operation::Base(Base::OwnTag(tag)) => Some(&**tag),
            _ => None,
        })
    }

    /// The set or relation that it defines under a name.
    pub(crate) fn defined(&self, name: &str) -> Option<NodeId> {
        self.names.get(name).copied()
    }

    /// The same model with no axioms, under which every execution is consistent.
    pub(crate) fn without_axioms(&self) -> Self {
        Self { axioms: Vec::new(), ..self.clone() }
    }

    /// The same model with the identity for its relation `chains`, as on a device whose availability and
    /// visibility chains have one link.
    pub(crate) fn without_chains(&self) -> Self {
        let mut model = self.clone();
        let chains = model.nodes.iter_mut().filter(|node| matches!(node.operation, Operation::Chains(_)));
        chains.for_each(|node| node.operation = Operation::Base(Base::Identity));
        model
    }
}

/// Reads a byte more than a model may have, which is enough to refuse it.
fn read_included(path: &Path) -> io::Result<String> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    io::read_to_string(fs::File::open(path)?.take(MOST_BYTES as u64 + 1))
}
