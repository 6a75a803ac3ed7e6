//! Decides which leaves each construct carries.
//!
//! A store is followed outwards through the constructs around it, as far as the first that an earlier store
//! to its leaf has reached. So the work is in proportion to the phis that are made.
//!
//! Those can be quadratic: a loop with a thousand exits and a thousand live locals has a million operands. Each
//! store therefore earns an allowance of operands, and a local that cannot be paid for stays in memory.

use super::survey::{Home, Survey};

/// The operands that a function's phis may have, and what each store to a leaf adds to that.
const FIRST_ALLOWANCE: usize = 8192;
const ALLOWANCE_PER_STORE: usize = 16;

impl Survey {
    /// Fills [`Survey::carried`] from the stores that have been found since the last call.
    pub(super) fn place_phis(&mut self) {
        let mut allowance = FIRST_ALLOWANCE;
        for store in std::mem::take(&mut self.stores) {
            self.follow(store.node, store.span, store.position, &mut allowance);
        }
    }

    fn follow(&mut self, index: u32, span: u32, position: u32, allowance: &mut usize) {
        let node = &mut self.nodes[index as usize];
        match node.home {
            Home::Value => *allowance += ALLOWANCE_PER_STORE,
            Home::Split => {
                return node.children.clone().for_each(|child| self.follow(child, span, position, allowance));
            }
            Home::Variable | Home::Unchanged => return,
        }
        let previous = std::mem::replace(&mut node.last_store, position);
        let local = &self.locals[node.local as usize];
        let mut next = (local.last_read != 0).then_some(span);
        while let Some(span) = next {
            let construct = &mut self.spans[span as usize];
            if previous > construct.positions.start || local.is_defined_after(construct.positions.start) {
                break;
            }
            let Some(left) = allowance.checked_sub(construct.exits as usize + 1) else {
                return self.leave_in_memory(local.root);
            };
            *allowance = left;
            self.carried.push((index, construct.last_carried.replace(self.carried.len() as u32)));
            next = construct.around;
        }
    }

    fn leave_in_memory(&mut self, node: u32) {
        self.nodes[node as usize].home = Home::Unchanged;
        self.nodes[node as usize].children.clone().for_each(|child| self.leave_in_memory(child));
    }
}
