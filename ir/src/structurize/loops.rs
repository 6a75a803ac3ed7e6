//! Finds the loops of a graph, and gives each a single header.
//!
//! ```text
//! entry: branch %c, a, b            entry:      branch %c, loop(0), loop(1)
//! a:     jump b               =>    loop(%to):  branch %to < 1, a, b
//! b:     branch %d, a, end          a:          jump b
//!                                   b:          branch %d, loop(0), end
//! ```
//!
//! A loop is a strongly connected component, and its *entries* are the blocks that an edge from outside leads to. The
//! loop gets a node of its own. The edges from outside, and the retreating edges to entries, are redirected to that node.
//! Any cycles that remain in the component are its inner loops, which are found in the same way.
//!
//! With one entry, that block is the header. With several the loop is irreducible: its header is a new block that
//! dispatches on a number, which each redirected edge passes. The entries' phis are then demoted to variables, since
//! otherwise every edge would have to carry the phis of all of them.
//!
//! Each level of nesting costs a pass over the component, so the levels are limited. The last takes the target of every
//! retreating edge as an entry, which leaves no cycle inside.

use std::ops::Range;

use super::dominators::Dominators;
use super::node::{Link, Node, NodeId, Terminator};
use super::{Block, Graph};
use crate::{Case, Flags, Module, Type, Value, Values};

/// How deeply loops nest, and how deeply irreducible ones do.
const MAX_LOOP_DEPTH: usize = 64;
const MAX_DISPATCH_DEPTH: usize = 3;

/// The most cases in one switch of a dispatch. SPIR-V allows 16,383.
const MAX_CASES: usize = 4096;

/// Adds the nodes of loops and marks their back edges. Returns whether there are any.
pub(super) fn make_loops(graph: &mut Graph, module: &mut Module, dominators: &Dominators) -> bool {
    let Dominators { order, rank, .. } = dominators;
    if order.iter().all(|&from| graph.nodes[from].links.iter().all(|link| rank[link.to] > rank[from])) {
        return false;
    }
    let mut incoming = vec![Vec::new(); graph.nodes.len()];
    for &from in order {
        let links = graph.nodes[from].links.iter().enumerate();
        links.for_each(|(index, link)| incoming[link.to].push((from, index)));
    }
    let mut search = ComponentSearch::new(graph.nodes.len());
    let mut maker = LoopMaker { graph, module, rank, incoming };
    let mut pending = vec![(order.clone(), Nesting::default())];
    while let Some((blocks, nesting)) = pending.pop() {
        for mut component in search.cycles(&maker.graph.nodes, &blocks) {
            component.sort_unstable_by_key(|&block| rank[block]);
            let inside = maker.make_loop(&component, nesting);
            pending.push((component, inside));
        }
    }
    true
}

/// How many loops are around some blocks, and how many of those dispatch.
#[derive(Clone, Copy, Default)]
struct Nesting {
    loops: usize,
    dispatches: usize,
}

struct LoopMaker<'a> {
    graph: &'a mut Graph,
    module: &'a mut Module,
    rank: &'a [usize],
    /// The links to each of the front end's blocks, as a node and an index into its links.
    incoming: Vec<Vec<(NodeId, usize)>>,
}

impl LoopMaker<'_> {
    /// Makes a loop of a component, which is in reverse postorder. Returns the nesting inside it.
    fn make_loop(&mut self, blocks: &[NodeId], around: Nesting) -> Nesting {
        let nodes = &mut self.graph.nodes;
        let (id, enclosing_loop) = (nodes.len(), nodes[blocks[0]].enclosing_loop);
        nodes.push(Node { terminator: Terminator::Loop, enclosing_loop, ..Node::default() });
        blocks.iter().for_each(|&block| nodes[block].enclosing_loop = Some(id));

        let mut entries = self.targets(blocks, |from, _| !self.is_in(from, id));
        let dispatches = around.dispatches + usize::from(entries.len() > 1);
        if around.loops + 1 == MAX_LOOP_DEPTH || dispatches == MAX_DISPATCH_DEPTH {
            entries = self.targets(blocks, |from, to| self.is_redirected(from, to, id));
        }
        for (number, &entry) in entries.iter().enumerate() {
            let number = (entries.len() > 1).then(|| self.module.const_u32(number as u32));
            self.redirect(entry, id, number);
        }
        let header = if let [entry] = entries[..] { entry } else { self.dispatch(&entries, id) };

        let Node { phis, variables, hints, location, .. } = &self.graph.nodes[header];
        let phis = if variables.is_empty() { phis.clone() } else { Values::new() };
        let (hints, location) = (*hints & (Flags::UNROLL | Flags::DONT_UNROLL), *location);
        let node = &mut self.graph.nodes[id];
        (node.phis, node.hints, node.location) = (phis, hints, location);
        node.links.push(Link::new(header, Values::new()));
        Nesting { loops: around.loops + 1, dispatches }
    }

    /// Those of `blocks` that have a link to them which passes `test`.
    fn targets(&self, blocks: &[NodeId], test: impl Fn(NodeId, NodeId) -> bool) -> Vec<NodeId> {
        blocks
            .iter()
            .copied()
            .filter(|&to| self.incoming[to].iter().any(|&(from, _)| test(from, to)))
            .collect()
    }

    fn is_in(&self, node: NodeId, loop_: NodeId) -> bool {
        self.graph.nodes[node].enclosing_loop == Some(loop_)
    }

    /// Whether an edge to an entry must go through the header: it comes from outside the loop, or retreats.
    fn is_redirected(&self, from: NodeId, entry: NodeId, loop_: NodeId) -> bool {
        !self.is_in(from, loop_) || self.rank[from] >= self.rank[entry]
    }

    /// Leads the edges to an entry to its loop's node. `number` stands for the entry if the loop dispatches.
    fn redirect(&mut self, entry: NodeId, loop_: NodeId, number: Option<Value>) {
        if number.is_some() {
            self.graph.nodes[entry].demote_phis(self.module, self.graph.function);
        }
        let variables = self.graph.nodes[entry].variables.clone();
        for (from, index) in std::mem::take(&mut self.incoming[entry]) {
            let (is_redirected, is_inside) =
                (self.is_redirected(from, entry, loop_), self.is_in(from, loop_));
            let link = &mut self.graph.nodes[from].links[index];
            if number.is_some() {
                let arguments = std::mem::take(&mut link.arguments);
                link.stores.extend(variables.iter().copied().zip(arguments.iter().copied()));
            }
            if is_redirected {
                (link.to, link.is_back_edge) = (loop_, is_inside);
                link.arguments.extend(number);
            } else {
                self.incoming[entry].push((from, index));
            }
        }
    }

    /// Makes a header that goes to the entry whose index is its phi.
    fn dispatch(&mut self, entries: &[NodeId], loop_: NodeId) -> NodeId {
        let header = self.add_block(loop_);
        let number = self.graph.add_phi(self.module, Block(header), Type::U32);
        self.module.set_name(number, "dispatch");
        let mut pending = vec![(header, 0..entries.len())];
        while let Some((block, Range { start, end })) = pending.pop() {
            let (terminator, targets) = if (3..=MAX_CASES).contains(&(end - start)) {
                let case = |index| Case { values: vec![index as u64], default: index == start };
                (Terminator::Switch(number, (start..end).map(case).collect()), entries[start..end].to_vec())
            } else {
                let middle = start.midpoint(end);
                let is_low = self.graph.builder(self.module, Block(block)).ult(number, middle as u32);
                let halves = [start..middle, middle..end].map(|half| {
                    if half.len() == 1 {
                        return entries[half.start];
                    }
                    let next = self.add_block(loop_);
                    pending.push((next, half));
                    next
                });
                (Terminator::Branch(is_low), halves.to_vec())
            };
            for (index, &to) in targets.iter().enumerate() {
                self.incoming.get_mut(to).into_iter().for_each(|links| links.push((block, index)));
            }
            let node = &mut self.graph.nodes[block];
            node.terminator = terminator;
            node.links = targets.into_iter().map(|to| Link::new(to, Values::new())).collect();
        }
        header
    }

    fn add_block(&mut self, loop_: NodeId) -> NodeId {
        let Block(id) = self.graph.add_block(self.module, "dispatch");
        self.graph.nodes[id].enclosing_loop = Some(loop_);
        id
    }
}

/// Tarjan's search for strongly connected components, with its tables kept from one loop to the next.
struct ComponentSearch {
    /// For each of the front end's blocks: `UNSEEN`, its index in `open`, or `CLOSED`.
    state: Vec<usize>,
    /// The blocks that have been seen and are in no component yet.
    open: Vec<NodeId>,
}

impl ComponentSearch {
    const UNSEEN: usize = usize::MAX - 1;
    /// The state of a block that is in a component, or is not being searched.
    const CLOSED: usize = usize::MAX;

    fn new(block_count: usize) -> Self {
        Self { state: vec![Self::CLOSED; block_count], open: Vec::new() }
    }

    /// The components among `blocks` that have a cycle.
    fn cycles(&mut self, nodes: &[Node], blocks: &[NodeId]) -> Vec<Vec<NodeId>> {
        blocks.iter().for_each(|&block| self.state[block] = Self::UNSEEN);
        let (mut cycles, mut path) = (Vec::new(), Vec::new());
        for &root in blocks {
            if self.state[root] == Self::UNSEEN {
                path.push((root, nodes[root].links.iter(), self.see(root)));
            }
            // `lowest` is the earliest open block that has been reached from this one.
            while let Some((block, links, lowest)) = path.last_mut() {
                if let Some(link) = links.next() {
                    match self.state.get(link.to).copied().unwrap_or(Self::CLOSED) {
                        Self::UNSEEN => path.push((link.to, nodes[link.to].links.iter(), self.see(link.to))),
                        index => *lowest = index.min(*lowest),
                    }
                    continue;
                }
                let (block, lowest) = (*block, *lowest);
                path.pop();
                if lowest == self.state[block] {
                    let component = &self.open[lowest..];
                    component.iter().for_each(|&member| self.state[member] = Self::CLOSED);
                    if component.len() > 1 || nodes[block].links.iter().any(|link| link.to == block) {
                        cycles.push(component.to_vec());
                    }
                    self.open.truncate(lowest);
                } else if let Some((_, _, outer)) = path.last_mut() {
                    *outer = lowest.min(*outer);
                }
            }
        }
        cycles
    }

    fn see(&mut self, block: NodeId) -> usize {
        self.state[block] = self.open.len();
        self.open.push(block);
        self.state[block]
    }
}
