//! Tracks which threads have arrived at each control barrier of an execution, and which have left it.

use std::collections::VecDeque;

use tepui_ir::Inst;

use super::state::{SearchState, Wait};
use crate::execution::{BarrierInstance, Event};

impl SearchState<'_> {
    /// The events of the threads that have come in time to count.
    fn arrivals(&self, instance: BarrierInstance) -> impl Iterator<Item = &Event> {
        self.graph.events.iter().filter(move |event| event.instance == Some(instance) && !event.is_late)
    }

    /// Whether enough threads have come.
    pub(super) fn is_open(&self, instance: BarrierInstance) -> bool {
        let barrier_group = &self.graph.threads.barrier_groups[instance.0];
        self.arrivals(instance).count() >= barrier_group.quorum.unwrap_or(barrier_group.members)
    }

    /// Whether some thread has come and is no longer there.
    pub(super) fn has_been_left(&self, instance: BarrierInstance) -> bool {
        let came = self.graph.events.iter().filter(|event| event.instance == Some(instance)).count();
        came > self.threads.iter().filter(|scheduled| scheduled.barrier() == Some(instance)).count()
    }

    /// Lets threads go on from the barriers that enough have come to.
    pub(super) fn open_barriers(&mut self) {
        for thread in 0..self.threads.len() {
            if let Wait::AtBarrier(instance) = self.threads[thread].wait
                && self.is_open(instance)
            {
                self.threads[thread].wait = Wait::No;
            }
        }
    }

    /// A barrier at which a thread has met another that was at a different instruction.
    pub(super) fn mismatched_barrier(&self) -> Option<Inst> {
        let mut barriers = self.graph.events.iter().filter_map(|event| event.instance.zip(event.origin));
        let (_, (_, inst)) = barriers.find(|&(instance, (_, inst))| {
            self.arrivals(instance).any(|other| other.origin.is_some_and(|(_, other)| other != inst))
        })?;
        Some(inst)
    }

    /// Whether the threads had the right to leave each barrier that they left: enough came, and in one order.
    ///
    /// The search lets a thread leave early, or come late to a quorum, before it knows that.
    pub(super) fn barriers_were_obeyed(&self) -> bool {
        let mut ahead = vec![VecDeque::new(); self.threads.len()];
        // The lanes of a subgroup pass its barrier all at once.
        for event in self.graph.events.iter().filter(|event| event.tangle.is_none()) {
            let Some((thread, instance)) = event.thread().zip(event.instance) else { continue };
            if self.is_open(instance) {
                ahead[thread].extend((!event.is_late).then_some(instance));
            } else if event.is_late || self.threads[thread].barrier() != Some(instance) {
                return false;
            }
        }
        loop {
            let mut fronts = ahead.iter().filter_map(|instances| instances.front().copied());
            let is_complete = |&instance: &BarrierInstance| {
                let there = ahead.iter().filter(|instances| instances.front() == Some(&instance)).count();
                there == self.arrivals(instance).count()
            };
            let Some(met) = fronts.find(is_complete) else { return ahead.iter().all(VecDeque::is_empty) };
            ahead
                .iter_mut()
                .filter(|instances| instances.front() == Some(&met))
                .for_each(|instances| _ = instances.pop_front());
        }
    }
}
