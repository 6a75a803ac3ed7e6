//! The sums and products that may be regrouped, copied into one array in program order, with the uses of each value.
//!
//! Planning follows many edges, which is several times as quick here as in the module.

use tepui_ir::{Inst, InstView, Module, Op, Region, SideTable, Value};

use super::Operation;
use crate::edit::is_optimizable;

/// An index into [`ExpressionGraph::nodes`]. The order is that of the program.
pub(super) type NodeId = u32;

/// A link in the list of a value's uses: one more than twice the user's id plus the operand's index, or 0 at the end.
type Link = u32;

pub(super) struct Node {
    pub(super) inst: Inst,
    pub(super) operation: Operation,
    pub(super) operands: [Value; 2],
    pub(super) result: Value,
    pub(super) region: Region,
    pub(super) innermost_loop: Option<Inst>,
    /// Whether an instruction that is no node uses the result.
    pub(super) escapes: bool,
    /// Whether a plan changes or reads it.
    pub(super) is_claimed: bool,
    /// If the result has one use, where it enters a sum in its own region.
    pub(super) term: Option<Term>,
    /// For each operand, its use before this one.
    older_uses: [Link; 2],
}

impl Node {
    pub(super) fn other_operand(&self, operand: Value) -> Value {
        self.operands[usize::from(self.operands[0] == operand)]
    }

    /// Whether it is a product of two different values, either of which could be taken out.
    fn has_factors(&self) -> bool {
        self.operation == Operation::Multiply && self.operands[0] != self.operands[1]
    }
}

/// Where a value enters a sum.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub(super) parent: NodeId,
    pub(super) index: u8,
    /// The last node of the sum.
    pub(super) root: NodeId,
    /// Whether it is taken away.
    pub(super) is_negative: bool,
}

#[derive(Clone, Copy, Default)]
struct ValueInfo {
    /// One more than the id of the node that gives it, or 0.
    node: u32,
    last_use: Link,
    /// How many products it is a factor of.
    products: u32,
}

#[derive(Default)]
pub(super) struct ExpressionGraph {
    pub(super) nodes: Vec<Node>,
    /// The values that several products have as a factor.
    pub(super) factors: Vec<Value>,
    values: SideTable<Value, ValueInfo>,
    loops: SideTable<Region, Option<Inst>>,
}

tepui_ir::reusable!(ExpressionGraph { nodes, factors, values, loops });

impl std::ops::Index<NodeId> for ExpressionGraph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }
}

impl ExpressionGraph {
    pub(super) fn build(&mut self, module: &Module) {
        self.values.reserve(module.value_count());
        for function in module.iter_functions().filter(|&function| is_optimizable(module, function)) {
            let mut walk = module.walk_region(module[function].body());
            while let Some(view) = walk.next_view(module) {
                match Operation::of(module, view) {
                    Some(operation) => self.add_node(view, operation),
                    None => self.add_other(view),
                }
            }
        }
        if !self.factors.is_empty() {
            self.find_terms();
        }
    }

    fn add_node(&mut self, view: InstView, operation: Operation) {
        let id = self.nodes.len() as NodeId;
        let mut node = Node {
            inst: view.inst,
            operation,
            operands: [view.operand(0), view.operand(1)],
            result: view.result(),
            region: view.parent(),
            innermost_loop: self.loops[view.parent()],
            escapes: false,
            is_claimed: false,
            term: None,
            older_uses: [0; 2],
        };
        let has_factors = node.has_factors();
        for (index, operand) in node.operands.into_iter().enumerate() {
            let info = &mut self.values[operand];
            node.older_uses[index] = std::mem::replace(&mut info.last_use, 2 * id + index as u32 + 1);
            info.products += u32::from(has_factors);
            if has_factors && info.products == 2 {
                self.factors.push(operand);
            }
        }
        self.values[node.result].node = id + 1;
        self.nodes.push(node);
    }

    fn add_other(&mut self, view: InstView) {
        for operand in view.iter_operands() {
            if let Some(id) = self.node_of(operand) {
                self.nodes[id as usize].escapes = true;
            }
        }
        for &region in view.regions() {
            self.loops[region] =
                if *view.op() == Op::Loop { Some(view.inst) } else { self.loops[view.parent()] };
        }
    }

    /// Goes backward, so that the place of a partial sum is known before those of its terms.
    fn find_terms(&mut self) {
        for id in (0..self.nodes.len()).rev() {
            let node = &self.nodes[id];
            let Some(only) = self.values[node.result].last_use.checked_sub(1) else { continue };
            let (parent, index) = (only / 2, (only % 2) as u8);
            let user = &self[parent];
            let has_one_use = !node.escapes && user.older_uses[usize::from(index)] == 0;
            if has_one_use && user.operation != Operation::Multiply && user.region == node.region {
                let is_subtracted = user.operation == Operation::Subtract && index == 1;
                let (root, is_negative) = user.term.map_or((parent, false), |it| (it.root, it.is_negative));
                self.nodes[id].term =
                    Some(Term { parent, index, root, is_negative: is_negative != is_subtracted });
            }
        }
    }

    /// The node that gives a value.
    pub(super) fn node_of(&self, value: Value) -> Option<NodeId> {
        self.values[value].node.checked_sub(1)
    }

    /// The nodes that use a value, once for each use, last first.
    pub(super) fn users(&self, value: Value) -> impl Iterator<Item = NodeId> {
        let mut link = self.values[value].last_use;
        std::iter::from_fn(move || {
            let next = link.checked_sub(1)?;
            link = self[next / 2].older_uses[next as usize % 2];
            Some(next / 2)
        })
    }

    /// The products that have this factor once, last first.
    pub(super) fn products(&self, factor: Value) -> impl Iterator<Item = NodeId> {
        self.users(factor).filter(|&id| self[id].has_factors())
    }

    /// The last node of the sum that a result enters, or else the node itself.
    pub(super) fn end_of_sum(&self, id: NodeId) -> NodeId {
        self[id].term.map_or(id, |term| term.root)
    }
}
