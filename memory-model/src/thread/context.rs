//! What all the threads of a search share: how memory is divided into cells, and a count of their work.
//!
//! A model relates accesses that touch the same cell, so accesses that overlap in part must be split. The bounds
//! of cells are found on the way: each access adds its start and its end to them.

use std::collections::BTreeSet;

use super::retries::RetriedCells;
use crate::execution::{Cell, MemoryObject};

#[derive(Debug, Default)]
pub(crate) struct ThreadContext {
    /// Every offset at which some access starts or ends.
    edges: BTreeSet<(MemoryObject, usize)>,
    /// The cells that events have been made for.
    cells: BTreeSet<Cell>,
    /// Whether one of those cells has since been split. The search must then start again.
    pub(crate) has_split: bool,
    /// The steps that threads have spent computing, and that the search has not yet charged to its budget.
    pub(crate) uncharged_steps: u64,
    pub(crate) retried: RetriedCells,
}

impl ThreadContext {
    /// The cells that make up an access, in order.
    pub(crate) fn split(&mut self, Cell { object, offset, size }: Cell) -> Vec<Cell> {
        for edge in [offset, offset + size] {
            if self.edges.insert((object, edge)) {
                let before = self.cells.range(..Cell { object, offset: edge, size: 0 }).next_back();
                self.has_split |=
                    before.is_some_and(|cell| cell.object == object && cell.offset + cell.size > edge);
            }
        }
        let edges: Vec<_> =
            self.edges.range((object, offset)..=(object, offset + size)).map(|edge| edge.1).collect();
        let cells: Vec<_> =
            edges.windows(2).map(|ends| Cell { object, offset: ends[0], size: ends[1] - ends[0] }).collect();
        self.cells.extend(&cells);
        cells
    }

    /// Forgets the cells in use if one has been split, and says whether it did. Their bounds are kept.
    pub(crate) fn reset_if_split(&mut self) -> bool {
        if self.has_split {
            self.cells.clear();
        }
        std::mem::take(&mut self.has_split)
    }
}
