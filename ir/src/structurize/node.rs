//! The graph as the steps see it: the front end's blocks, and the nodes that are added for loops.

use smallvec::SmallVec;

use crate::{Case, Flags, Function, Module, Name, Region, SourceLoc, Value, Values, Variable};

/// An index into a graph's nodes. The entry is 0.
pub(super) type NodeId = usize;

/// How a node chooses among its links.
#[derive(Debug, Default)]
pub(super) enum Terminator {
    /// It has no link: its code ends in an exit that leaves the function.
    #[default]
    Leave,
    Jump,
    /// The first link is taken if the condition holds.
    Branch(Value),
    /// There is a link for each case.
    Switch(Value, Vec<Case>),
    /// The node stands for a whole loop, and has no code. Its one link leads to the header. Both the edges into the loop
    /// and its back edges lead to this node.
    Loop,
}

/// An edge, with what the steps note on it.
#[derive(Debug)]
pub(super) struct Link {
    pub(super) to: NodeId,
    pub(super) arguments: Values,
    /// The phi arguments that travel in variables, and so are stored when the edge is taken.
    pub(super) stores: Vec<(Variable, Value)>,
    /// Whether it repeats a loop.
    pub(super) is_back_edge: bool,
}

impl Link {
    pub(super) fn new(to: NodeId, arguments: Values) -> Self {
        Self { to, arguments, stores: Vec::new(), is_back_edge: false }
    }
}

#[derive(Debug, Default)]
pub(super) struct Node {
    pub(super) name: Name,
    pub(super) code: Option<Region>,
    /// Its phis. A loop's node lists those of its header, for their types.
    pub(super) phis: Values,
    /// If the phis are demoted to memory, the local variable of each.
    pub(super) variables: Vec<Variable>,
    pub(super) terminator: Terminator,
    pub(super) links: SmallVec<[Link; 2]>,
    pub(super) hints: Flags,
    pub(super) location: Option<SourceLoc>,
    /// The node of the innermost loop around it.
    pub(super) enclosing_loop: Option<NodeId>,
}

impl Node {
    /// The condition or the selector.
    pub(super) fn chooser(&self) -> Option<Value> {
        match self.terminator {
            Terminator::Branch(value) | Terminator::Switch(value, _) => Some(value),
            Terminator::Leave | Terminator::Jump | Terminator::Loop => None,
        }
    }

    /// Gives each phi a local variable, from which it is loaded when the node is reached.
    pub(super) fn demote_phis(&mut self, module: &mut Module, function: Function) {
        if self.variables.is_empty() {
            let local = |&phi: &Value| module.add_local(function, "", module.type_of(phi));
            self.variables = self.phis.iter().map(local).collect();
        }
    }
}
