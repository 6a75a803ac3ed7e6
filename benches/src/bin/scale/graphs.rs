//! Kernels whose control flow is a plain graph, which strain the structurizer.

use fastrand::Rng;
use tepui_testing::{GraphProgram, assemble};

/// The successors of a block, given its index and that of the last block.
pub(crate) type Edges = fn(&mut Rng, usize, usize) -> Vec<usize>;

pub(crate) const GRAPHS: [(&str, Edges); 2] = [("graph", anywhere), ("graph-chain", chain)];

pub(crate) fn build(edges: Edges, blocks: usize) -> Vec<u32> {
    let (last, mut rng) = (blocks.max(2) - 1, Rng::with_seed(1));
    let within = |at| edges(&mut rng, at, last).into_iter().map(|to| to.min(last)).collect();
    let successors: Vec<_> = (0..last).map(within).chain([Vec::new()]).collect();
    assemble(&GraphProgram::with_edges(1, &successors, 0.5).to_kernel_assembly())
}

/// Every block can go to any other, so the graph is as irreducible as can be.
fn anywhere(rng: &mut Rng, at: usize, last: usize) -> Vec<usize> {
    vec![at + 1, rng.usize(1..=last)]
}

/// A diamond, an early exit and a loop with two entries, over and over.
fn chain(_: &mut Rng, at: usize, last: usize) -> Vec<usize> {
    match at % 8 {
        0 | 4 => vec![at + 1, at + 2],
        1 => vec![at + 2],
        3 => vec![at + 1, last],
        6 => vec![at - 1, at + 1],
        _ => vec![at + 1],
    }
}
