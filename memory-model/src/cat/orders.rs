//! Open orders: strict partial orders that an execution graph leaves undecided.
//!
//! PTX has two. Its `co` is any part of the graph's total order, and `sync_fence` is any order of the sequentially
//! consistent fences that relates those in each other's scope. An execution is consistent if it is so under some
//! choice of both.
//!
//! An order is known by two bounds: the pairs that it must have, and those that it may have. An axiom is evaluated
//! with the lower bound, and with the upper one under a difference, so if it fails, it fails for every order
//! between them.

use super::evaluate::Evaluation;
use super::model::{Model, Node, NodeId, Operation};
use crate::execution::{Base, BitMatrix, Sets};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OpenOrder {
    Coherence,
    /// An order of the events that this symmetric relation touches, which has each of its pairs one way round.
    Covering(NodeId),
}

impl Model {
    /// The index of an open order, which is added if it is new.
    pub(super) fn open_order(&mut self, order: OpenOrder) -> usize {
        self.open_orders.iter().position(|&known| known == order).unwrap_or_else(|| {
            self.open_orders.push(order);
            self.open_orders.len() - 1
        })
    }

    /// What a base set or relation stands for in this model.
    pub(super) fn rebased(&self, base: Base) -> Base {
        let partial = self.open_orders.iter().position(|&order| order == OpenOrder::Coherence);
        partial.filter(|_| base == Base::Coherence).map_or(base, Base::OpenOrder)
    }

    pub(super) fn make_coherence_partial(&mut self) {
        self.open_order(OpenOrder::Coherence);
        for Node { operation, kind, .. } in std::mem::take(&mut self.nodes) {
            let operation = if let Operation::Base(base) = operation {
                Operation::Base(self.rebased(base))
            } else {
                operation
            };
            self.nodes.push(Node::new(operation, kind, &self.nodes));
        }
        self.order_dependents =
            self.dependents(|operation| matches!(operation, Operation::Base(Base::OpenOrder(_))));
    }
}

/// What is known of one open order.
#[derive(Clone)]
pub(super) struct Bounds {
    pub(super) lower: BitMatrix,
    pub(super) upper: BitMatrix,
    /// The pairs that it must have one way round or the other.
    covered: BitMatrix,
}

impl Bounds {
    pub(super) fn widest(order: OpenOrder, evaluation: &mut Evaluation) -> Self {
        let (graph, size) = (evaluation.graph, evaluation.graph.len());
        let identity = graph.base(&Base::Identity);
        let (lower, upper, covered) = match order {
            OpenOrder::Coherence => {
                let [writes, initial] = [Sets::W, Sets::IW].map(|set| graph.base(&Base::AnyOf(set)));
                let rivals = graph.base(&Base::SameLocation).intersection(&writes.product(&writes));
                // A write that has no place in the total order yet may go either way.
                let upper = rivals.difference(&graph.base(&Base::Coherence).inverse()).difference(&identity);
                (upper.intersection(&initial.product(&writes)), upper, BitMatrix::no_pairs(size))
            }
            OpenOrder::Covering(node) => {
                let covered = BitMatrix::relation(size, evaluation.pairs(node));
                let all = covered.domain().product(&covered.domain()).difference(&identity);
                (BitMatrix::no_pairs(size), all, covered.difference(&identity))
            }
        };
        Self { lower, upper, covered }
    }

    pub(super) fn undecided(&self) -> Vec<(usize, usize)> {
        self.upper.difference(&self.lower).pairs().collect()
    }

    /// The bounds once it is decided whether the order has a pair, or `None` if no order is left.
    pub(super) fn deciding(&self, pair: (usize, usize), has_it: bool, size: usize) -> Option<Self> {
        let (pair, Self { mut lower, mut upper, covered }) =
            (BitMatrix::relation(size, [pair]), self.clone());
        if has_it {
            lower = lower.union(&pair);
        } else {
            upper = upper.difference(&pair);
        }
        lower = lower.union(&covered.difference(&upper).inverse()).closure();
        upper = upper.difference(&lower.inverse());
        lower.difference(&upper).is_empty().then_some(Self { lower, upper, covered })
    }
}
