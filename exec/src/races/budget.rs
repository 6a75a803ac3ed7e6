//! Notices when following the release sequences in buffers has become expensive.
//!
//! Where atomics are scattered over many words, with fences between them, each word comes to hold a different clock that
//! names most invocations, and each atomic joins two such clocks. Yet a shader of that shape seldom relies on the order
//! that they carry. So once the budget is spent, the detector takes atomics in buffers to order nothing. A pair of
//! accesses that it then finds ordered is so with that order too. If it finds a race, that may be false, and the job is run
//! again with no budget.

use super::shadow::Shadow;

/// The most words of one buffer that may have sequences. Even the smallest clock takes a kilobyte.
const MAX_SEQUENCES: usize = 512;
/// One release in this many is measured.
const SAMPLING: usize = 7;
/// The nodes of clocks that releases may make for each turn of an invocation: one path through the trie.
const NODES_PER_TURN: usize = 8;
/// How many more they may make.
const MAX_DEBT: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Budget {
    releases: usize,
    debt: usize,
}

impl Budget {
    pub(super) fn earn_turn(&mut self) {
        self.debt = self.debt.saturating_sub(NODES_PER_TURN);
    }

    /// Accounts for a release to the sequence at an offset, and says whether the budget is now spent.
    pub(super) fn is_spent_by(&mut self, shadow: &Shadow, offset: usize) -> bool {
        self.releases = (self.releases + 1) % SAMPLING;
        if self.releases == 0 {
            let messages = shadow.sequences[&offset].messages.iter();
            self.debt += SAMPLING * messages.map(|it| it.view.before.unshared_nodes()).sum::<usize>();
        }
        self.debt > MAX_DEBT || shadow.sequences.len() > MAX_SEQUENCES
    }
}
