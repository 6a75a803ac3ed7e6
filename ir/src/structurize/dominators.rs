//! Reverse postorder and the dominator tree of a graph, without its back edges if those are marked.
//!
//! This is Lengauer and Tarjan's algorithm with path compression. The simpler iterative one is quadratic on a ladder of
//! branches.

use super::node::{Node, NodeId};

/// The number of a node that the entry does not reach, and the ancestor of a root.
const NONE: usize = usize::MAX;

pub(super) struct Dominators {
    /// The nodes that the entry reaches, in reverse postorder.
    pub(super) order: Vec<NodeId>,
    /// Each node's index in `order`.
    pub(super) rank: Vec<usize>,
    /// Each node's immediate dominator. The entry is its own.
    pub(super) parent: Vec<NodeId>,
    /// Each node's number in a preorder of the tree, and the size of its subtree.
    subtrees: Vec<(usize, usize)>,
}

impl Dominators {
    pub(super) fn new(nodes: &[Node]) -> Self {
        if nodes.len() == 1 {
            return Self { order: vec![0], rank: vec![0], parent: vec![0], subtrees: vec![(0, 1)] };
        }
        let search = DepthFirstSearch::new(nodes);
        let mut parent = vec![0; nodes.len()];
        for (&node, dominator) in search.preorder.iter().zip(search.immediate_dominators()) {
            parent[node] = search.preorder[dominator];
        }
        let mut order = search.postorder;
        order.reverse();
        let mut rank = vec![NONE; nodes.len()];
        order.iter().enumerate().for_each(|(index, &node)| rank[node] = index);

        // A node first takes its offset within its parent's subtree, and then adds the parent's own number.
        let mut subtrees = vec![(0, 1); nodes.len()];
        for &node in order[1..].iter().rev() {
            subtrees[node].0 = subtrees[parent[node]].1;
            subtrees[parent[node]].1 += subtrees[node].1;
        }
        for &node in &order[1..] {
            subtrees[node].0 += subtrees[parent[node]].0;
        }
        Self { order, rank, parent, subtrees }
    }

    /// Whether every path to `node`, which the entry reaches, passes `dominator`.
    pub(super) fn dominates(&self, dominator: NodeId, node: NodeId) -> bool {
        let (start, size) = self.subtrees[dominator];
        self.rank[dominator] != NONE && (start..start + size).contains(&self.subtrees[node].0)
    }
}

/// `parents` and `predecessors` name nodes by their numbers in preorder.
struct DepthFirstSearch {
    preorder: Vec<NodeId>,
    postorder: Vec<NodeId>,
    parents: Vec<usize>,
    /// Each edge as its target and its source, sorted.
    predecessors: Vec<(usize, usize)>,
}

impl DepthFirstSearch {
    fn new(nodes: &[Node]) -> Self {
        let mut search =
            Self { preorder: vec![0], postorder: Vec::new(), parents: vec![0], predecessors: Vec::new() };
        let mut numbers = vec![NONE; nodes.len()];
        numbers[0] = 0;
        // The last link is followed first, so that reverse postorder has `then` before `else`.
        let mut path = vec![(0, nodes[0].links.iter())];
        while let Some((node, links)) = path.last_mut() {
            let from = numbers[*node];
            let Some(link) = links.rfind(|link| !link.is_back_edge) else {
                search.postorder.push(*node);
                path.pop();
                continue;
            };
            if numbers[link.to] == NONE {
                numbers[link.to] = search.preorder.len();
                search.preorder.push(link.to);
                search.parents.push(from);
                path.push((link.to, nodes[link.to].links.iter()));
            }
            search.predecessors.push((numbers[link.to], from));
        }
        search.predecessors.sort_unstable();
        search
    }

    fn immediate_dominators(&self) -> Vec<usize> {
        let count = self.preorder.len();
        let mut forest = Forest {
            ancestor: vec![NONE; count],
            best: (0..count).collect(),
            semidominator: (0..count).collect(),
            path: Vec::new(),
        };
        let mut dominator = vec![0; count];
        // For each node, a linked list of those that it is the semidominator of.
        let (mut bucket, mut next_in_bucket) = (vec![NONE; count], vec![NONE; count]);
        let mut edges = self.predecessors.iter().rev().peekable();
        for node in (1..count).rev() {
            while let Some(&(_, from)) = edges.next_if(|&&(to, _)| to == node) {
                let best = forest.evaluate(from);
                forest.semidominator[node] = forest.semidominator[node].min(forest.semidominator[best]);
            }
            next_in_bucket[node] = std::mem::replace(&mut bucket[forest.semidominator[node]], node);
            let parent = self.parents[node];
            forest.ancestor[node] = parent;
            let mut waiting = std::mem::replace(&mut bucket[parent], NONE);
            while waiting != NONE {
                let best = forest.evaluate(waiting);
                let is_bypassed = forest.semidominator[best] < forest.semidominator[waiting];
                dominator[waiting] = if is_bypassed { best } else { parent };
                waiting = next_in_bucket[waiting];
            }
        }
        for node in 1..count {
            if dominator[node] != forest.semidominator[node] {
                dominator[node] = dominator[dominator[node]];
            }
        }
        dominator
    }
}

/// The part of the search tree that has been processed.
struct Forest {
    ancestor: Vec<usize>,
    /// The node with the least semidominator on the way from each node up to, but not including, its `ancestor`.
    best: Vec<usize>,
    semidominator: Vec<usize>,
    path: Vec<usize>,
}

impl Forest {
    /// The node with the least semidominator on the way from `node` to its root. It shortens that way.
    fn evaluate(&mut self, node: usize) -> usize {
        let mut top = node;
        while self.ancestor[top] != NONE && self.ancestor[self.ancestor[top]] != NONE {
            self.path.push(top);
            top = self.ancestor[top];
        }
        while let Some(below) = self.path.pop() {
            let above = self.ancestor[below];
            if self.semidominator[self.best[above]] < self.semidominator[self.best[below]] {
                self.best[below] = self.best[above];
            }
            self.ancestor[below] = self.ancestor[above];
        }
        self.best[node]
    }
}
