//! The dependence graph of divergence analysis. Each node starts as uniform, and divergence is propagated along an
//! edge as soon as the edge is added or its source becomes divergent.

/// Something that is either uniform or divergent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Fact(u32);

#[derive(Clone, Copy, Debug)]
struct Node {
    /// How many more of its sources must diverge before it does.
    spare: u8,
    last_edge: Option<u32>,
}

#[derive(Debug, Default)]
pub(super) struct Graph {
    nodes: Vec<Node>,
    /// Linked lists of edges: each entry is an edge's target, and the previous edge from the same source.
    edges: Vec<(Fact, Option<u32>)>,
    pending: Vec<Fact>,
}

impl Graph {
    pub(super) fn add(&mut self) -> Fact {
        self.add_needing(1)
    }

    /// A fact that diverges only when that many of its sources do.
    pub(super) fn add_needing(&mut self, sources: u8) -> Fact {
        self.nodes.push(Node { spare: sources, last_edge: None });
        Fact(self.nodes.len() as u32 - 1)
    }

    pub(super) fn is_divergent(&self, fact: Fact) -> bool {
        self.nodes[fact.0 as usize].spare == 0
    }

    pub(super) fn connect(&mut self, source: Fact, follower: Fact) {
        if self.is_divergent(source) {
            self.diverge(follower);
        } else if !self.is_divergent(follower) {
            let earlier = self.nodes[source.0 as usize].last_edge.replace(self.edges.len() as u32);
            self.edges.push((follower, earlier));
        }
    }

    /// Counts one more divergent source of a fact.
    pub(super) fn diverge(&mut self, fact: Fact) {
        self.pending.push(fact);
        while let Some(fact) = self.pending.pop() {
            let node = &mut self.nodes[fact.0 as usize];
            node.spare = node.spare.saturating_sub(1);
            let mut next = node.last_edge.take_if(|_| node.spare == 0);
            while let Some((follower, earlier)) = next.map(|edge| self.edges[edge as usize]) {
                self.pending.push(follower);
                next = earlier;
            }
        }
    }
}
