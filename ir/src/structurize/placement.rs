//! Decides where in the tree each node goes.
//!
//! A node belongs to its immediate dominator, in one of two ways. If only one edge leads to it, it is *inline*: its code
//! stands where that edge is taken. If paths meet at it, it is a *follower*: its code comes after its dominator's
//! construct, and the edges to it are breaks.
//!
//! A node that is outside a loop but dominated from inside follows that loop instead. So the code after a loop is not
//! nested in it, and invocations that leave in different iterations reconverge before they run it. A lone block that does
//! not care who runs with it stays inline, which keeps `if (c) { x = 1; break; }` as it was written.

use smallvec::SmallVec;

use super::dominators::Dominators;
use super::node::{Link, Node, NodeId};
use crate::{Module, Traits};

/// The nodes that belong to a node. Each list is in reverse postorder.
#[derive(Clone, Default)]
pub(super) struct Children {
    /// The inline ones. A loop's header is not listed.
    pub(super) inline: SmallVec<[NodeId; 2]>,
    pub(super) followers: SmallVec<[NodeId; 2]>,
}

pub(super) struct Placement {
    pub(super) children: Vec<Children>,
    /// For each loop, where a `break` of it leads. For each branch or switch, the successor that is best put after it,
    /// should it have no follower.
    pub(super) main_successor: Vec<Option<NodeId>>,
    /// Each node's index in reverse postorder.
    pub(super) rank: Vec<usize>,
}

pub(super) fn place(nodes: &[Node], module: &Module, dominators: &Dominators) -> Placement {
    let order = &dominators.order;
    let mut edge_counts = vec![0; nodes.len()];
    for link in order.iter().flat_map(|&node| &nodes[node].links) {
        edge_counts[link.to] += usize::from(!link.is_back_edge);
    }
    let mut main_successor = main_exits(nodes, module, order);
    let mut is_main_exit = vec![false; nodes.len()];
    main_successor.iter().flatten().for_each(|&exit| is_main_exit[exit] = true);

    // Children come later in the order, so a node's size is known before it is placed.
    let (mut children, mut sizes) = (vec![Children::default(); nodes.len()], vec![1; nodes.len()]);
    for &id in order.iter().rev() {
        let (node, dominator) = (&nodes[id], dominators.parent[id]);
        children[id].inline.reverse();
        children[id].followers.reverse();
        if node.chooser().is_some() {
            // Only the smaller sides nest, so a chain of early exits stays flat.
            let size = |to| if edge_counts[to] == 1 && dominators.parent[to] == id { sizes[to] } else { 0 };
            let merit = |link: &&Link| (!leaves_loop(nodes, id, link), size(link.to));
            main_successor[id] = node.links.iter().max_by_key(merit).map(|link| link.to);
        }
        if id == 0 || node.enclosing_loop == Some(dominator) {
            sizes[dominator] += sizes[id];
            continue;
        }
        let mut parent = dominator;
        let may_stay_in_loop =
            || edge_counts[id] == 1 && sizes[id] == 1 && !is_main_exit[id] && !is_convergent(module, node);
        if nodes[parent].enclosing_loop != node.enclosing_loop && !may_stay_in_loop() {
            while nodes[parent].enclosing_loop != node.enclosing_loop {
                parent = nodes[parent].enclosing_loop.expect("a loop's header dominates its blocks");
            }
        }
        match edge_counts[id] == 1 && parent == dominator {
            true => children[parent].inline.push(id),
            false => children[parent].followers.push(id),
        }
        sizes[parent] += sizes[id];
    }
    Placement { children, main_successor, rank: dominators.rank.clone() }
}

fn leaves_loop(nodes: &[Node], from: NodeId, link: &Link) -> bool {
    let around = nodes[from].enclosing_loop;
    around != Some(link.to) && around != nodes[link.to].enclosing_loop
}

/// For each loop, the target of the exit that most likely counts its iterations, since the unroller looks for a `break`
/// of the loop itself. That is a test of a phi in the header, else a test beside a back edge, else the first exit.
fn main_exits(nodes: &[Node], module: &Module, order: &[NodeId]) -> Vec<Option<NodeId>> {
    let mut best: Vec<Option<(u8, NodeId)>> = vec![None; nodes.len()];
    for &id in order {
        let node = &nodes[id];
        let (Some(loop_), Some(chooser)) = (node.enclosing_loop, node.chooser()) else { continue };
        let Some(exit) = node.links.iter().find(|link| leaves_loop(nodes, id, link)) else { continue };
        let tests_phi = |test| module.iter_operands(test).any(|operand| node.phis.contains(&operand));
        let merit = if nodes[loop_].links[0].to == id && module.producer(chooser).is_some_and(tests_phi) {
            2
        } else {
            u8::from(node.links.iter().any(|link| link.to == loop_))
        };
        if best[loop_].is_none_or(|(so_far, _)| merit > so_far) {
            best[loop_] = Some((merit, exit.to));
        }
    }
    best.into_iter().map(|best| best.map(|(_, exit)| exit)).collect()
}

/// Whether it matters which invocations run the node's code together.
fn is_convergent(module: &Module, node: &Node) -> bool {
    let mut code = node.code.into_iter().flat_map(|region| module.insts_within(region));
    code.any(|inst| module.effects(inst).traits.contains(Traits::CONVERGENT))
}
