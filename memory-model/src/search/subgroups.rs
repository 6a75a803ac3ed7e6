//! Runs subgroup operations, and the control barriers of subgroups, under maximal reconvergence.
//!
//! The lanes at the least position in their subgroup go ahead together, since no other lane can still come there.
//! They are the operation's *tangle*. An operation exchanges values and orders no memory.

use std::ops::Range;
use std::rc::Rc;

use tepui_exec::Invocation;

use super::state::{SearchState, Wait};
use crate::error::Error;
use crate::execution::{Event, Sets};
use crate::thread::{Action, ThreadContext};

impl SearchState<'_> {
    /// The threads of each subgroup in which some lane waits for the others.
    fn converging_subgroups(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        let subgroups =
            self.graph.threads.placements.chunk_by(|a, b| a.groups == b.groups).map(move |lanes| {
                end += lanes.len();
                end - lanes.len()..end
            });
        subgroups.filter(|lanes| lanes.clone().any(|lane| self.is_converging(lane)))
    }

    pub(super) fn is_converging(&self, thread: usize) -> bool {
        let scheduled = &self.threads[thread];
        scheduled.wait == Wait::No && matches!(scheduled.thread.action(), Action::Converge(_))
    }

    /// A tangle that is complete, as its subgroup's first thread and a mask of its lanes.
    pub(super) fn next_tangle(&self) -> Option<(usize, u64)> {
        self.converging_subgroups().find_map(|lanes| {
            let live =
                lanes.clone().filter(|&lane| !matches!(self.threads[lane].thread.action(), Action::End));
            let positions: Vec<_> =
                live.map(|lane| (self.threads[lane].thread.invocation().position(), lane)).collect();
            let (least, _) = positions.iter().min()?;
            let mut there = positions.iter().filter(|(position, _)| position == least);
            let add = |mask, &(_, lane): &(_, usize)| {
                self.is_converging(lane).then(|| mask | 1 << (lane - lanes.start))
            };
            Some((lanes.start, there.try_fold(0, add)?))
        })
    }

    /// A lane that waits for a write while others of its subgroup wait for it. The write may lie beyond their
    /// operation, which cannot run until the read has a value.
    pub(super) fn read_before_tangle(&self) -> Option<usize> {
        let mut lanes = self.converging_subgroups().flatten();
        lanes.find(|&lane| matches!(self.threads[lane].wait, Wait::ForWrite { .. }))
    }

    /// Runs the operation or the barrier of a tangle that [`Self::next_tangle`] has given.
    pub(super) fn converge(
        &mut self,
        first: usize,
        mask: u64,
        context: &mut ThreadContext,
    ) -> Result<(), Error> {
        let (tangle, count) = (self.graph.len(), mask.ilog2() as usize + 1);
        let is_active = |lane: usize| mask >> lane & 1 == 1;
        let is_operation =
            |action: &Action| action.event().is_some_and(|it| !it.sets.intersects(Sets::F | Sets::CBAR));
        if is_operation(self.threads[first + count - 1].thread.action()) {
            let lanes = self.threads[first..first + count].iter_mut().enumerate();
            let active = lanes
                .map(|(lane, it)| is_active(lane).then(|| Rc::make_mut(&mut it.thread).invocation_mut()));
            Invocation::converge(&mut active.collect::<Vec<_>>())?;
        }
        for thread in (0..count).filter(|&lane| is_active(lane)).map(|lane| first + lane) {
            for _ in 0..self.threads[thread].thread.actions_left() {
                let event = self.threads[thread].thread.action().event().expect("it is converging");
                let instance = event.instance.map(|(subgroup, _)| (subgroup, tangle as u32));
                self.perform(thread, Event { instance, tangle: Some(tangle), ..event.clone() }, context)?;
            }
        }
        Ok(())
    }
}
