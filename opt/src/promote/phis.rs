//! Phi placement: decides which leaves need a phi at each construct.
//!
//! A store needs a phi at each construct around it. The search goes outwards, and stops at a construct that
//! an earlier store to the same leaf has reached, or that holds all of the local's accesses. So the work is
//! in proportion to the phis that are made.
//!
//! Phis can still be quadratic in size: a loop with a thousand exits and a thousand live locals has a million
//! phi operands. Each function therefore has a budget of operands, which grows with every store. A local
//! whose phis would exceed the budget stays in memory.

use super::accesses::{LocalAccesses, Storage, Store};

/// The budget of phi operands that a function starts with, and what each store to a leaf adds to it.
const INITIAL_BUDGET: usize = 8192;
const BUDGET_PER_STORE: usize = 16;

impl LocalAccesses {
    /// Fills [`LocalAccesses::phis`] from the stores that have been found since the last call.
    pub(super) fn place_phis(&mut self) {
        let mut budget = INITIAL_BUDGET;
        for index in 0..self.stores.len() {
            let Store { node, construct, position } = self.stores[index];
            self.place_for_store(node, construct, position, &mut budget);
        }
        self.stores.clear();
    }

    fn place_for_store(&mut self, index: u32, construct: u32, position: u32, budget: &mut usize) {
        let node = &mut self.nodes[index as usize];
        match node.storage {
            Storage::Value => *budget += BUDGET_PER_STORE,
            Storage::Split => {
                return node
                    .children
                    .clone()
                    .for_each(|child| self.place_for_store(child, construct, position, budget));
            }
            Storage::Variable | Storage::Unchanged => return,
        }
        let previous = std::mem::replace(&mut node.last_store, position);
        let local = &self.locals[node.local as usize];
        let mut next = (local.last_read != 0).then_some(construct);
        while let Some(construct) = next {
            let info = &mut self.constructs[construct as usize];
            if previous > info.positions.start || local.is_defined_after(info.positions.start) {
                break;
            }
            let Some(left) = budget.checked_sub(info.exits as usize + 1) else {
                return self.leave_in_memory(local.root);
            };
            *budget = left;
            self.phis.push((index, info.last_phi.replace(self.phis.len() as u32)));
            next = info.parent;
        }
    }

    fn leave_in_memory(&mut self, node: u32) {
        self.nodes[node as usize].storage = Storage::Unchanged;
        self.nodes[node as usize].children.clone().for_each(|child| self.leave_in_memory(child));
    }
}
