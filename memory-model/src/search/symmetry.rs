//! Symmetry reduction: of the executions that differ only in which like thread plays which part, few are followed.
//!
//! Threads are *like* if they start in the same state, so that neither can tell its id, and if exchanging them
//! changes no relation of a model. Like threads that stand before their first access are *twins*, and whatever one
//! of them can do from there, so can another. So twins take their first reads in order: once one has read from a
//! write, or declined it, the others may not read from an earlier one.
//!
//! ```text
//! four threads take a lock    ->    thread 0 has it first, since the others cannot read the initial value before it
//! ```
//!
//! An execution that is followed stands for all those with its twins exchanged, and has their number as its weight.

use super::state::SearchState;
use crate::subject::PreparedSubject;

/// The classes of like threads.
#[derive(Default)]
pub(super) struct Symmetry {
    /// The first thread that each is like. It is empty if no two are alike.
    leaders: Vec<usize>,
}

impl Symmetry {
    pub(super) fn new(prepared: &PreparedSubject) -> Self {
        // The threads of a litmus test have code of their own, and a subgroup operation tells its lanes apart.
        if prepared.subject.test.is_some() || prepared.has_tangles {
            return Self::default();
        }
        // How many of a thread's groups it must share with another. One that it has to itself does not count.
        let is_alone = prepared.program.workgroup_size() == [1; 3];
        let levels = match prepared.subject.job().subgroup_size {
            _ if is_alone && !prepared.has_control_barriers && !prepared.has_shared_memory() => 1,
            1 => 2,
            _ => 3,
        };
        let placements = &prepared.threads.placements;
        let starts: Vec<_> = placements
            .iter()
            .map(|it| prepared.program.invocation(it.invocation.0, it.invocation.1))
            .collect();
        let are_like = |a: usize, b: usize| {
            placements[a].groups[..levels] == placements[b].groups[..levels] && starts[a].repeats(&starts[b])
        };
        let leader = |thread| (0..thread).find(|&other| are_like(other, thread)).unwrap_or(thread);
        let leaders: Vec<_> = (0..placements.len()).map(leader).collect();
        Self { leaders: if leaders.iter().copied().eq(0..leaders.len()) { Vec::new() } else { leaders } }
    }

    pub(super) fn is_trivial(&self) -> bool {
        self.leaders.is_empty()
    }

    /// The other threads that are like this one.
    pub(super) fn like(&self, thread: usize) -> impl Iterator<Item = usize> {
        (0..self.leaders.len())
            .filter(move |&other| other != thread && self.leaders[other] == self.leaders[thread])
    }

    /// Keeps the twins of a thread from the writes that it passes over, as it is about to read from `write` or,
    /// with `None`, to decline all so far.
    pub(super) fn order_twins(&self, state: &mut SearchState, thread: usize, write: Option<usize>) {
        if self.is_trivial() || !state.threads[thread].thread.has_made_no_access() {
            return;
        }
        let standing = |thread: usize| {
            let it = &state.threads[thread];
            (it.thread.has_made_no_access(), it.thread.history().len(), it.wait, it.twins_that_read)
        };
        let twins: Vec<_> = self.like(thread).filter(|&other| standing(other) == standing(thread)).collect();
        // When k of n twins read from one write, there are "n choose k" ways to pick them, here a factor at a time.
        let earlier = state.threads[thread].twins_that_read.filter(|&(source, _)| Some(source) == write);
        let count = 1 + earlier.map_or(0, |(_, count)| count);
        if write.is_some() {
            let weight = u128::from(state.weight) * (1 + twins.len() as u128) / u128::from(count);
            state.weight = weight.try_into().unwrap_or(u64::MAX);
        }
        for twin in twins {
            state.decline(twin, write.unwrap_or(state.graph.len()));
            state.threads[twin].twins_that_read = write.map(|write| (write, count));
        }
    }
}
