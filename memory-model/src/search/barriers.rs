//! Tracks which threads have arrived at each control barrier of an execution, and which have left it.

use std::collections::VecDeque;

use tepui_ir::Inst;

use super::state::{SearchState, Wait};
use crate::execution::{BarrierInstance, Event, Sets};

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
        let waits = |event: &&Event| event.instance == Some(instance) && !event.is(Sets::ARRIVE);
        let came = self.graph.events.iter().filter(waits).count();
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
                ahead[thread].extend((!event.is_late).then_some((instance, event.is(Sets::ARRIVE))));
            } else if event.is_late
                || !event.is(Sets::ARRIVE) && self.threads[thread].barrier() != Some(instance)
            {
                return false;
            }
        }
        // A thread passes its next barrier if it only arrives there, or once no thread has yet to come to it.
        loop {
            let is_awaited =
                |instance| ahead.iter().any(|it| it.iter().skip(1).any(|later| later.0 == instance));
            let can_pass =
                |&(instance, only_arrives): &(BarrierInstance, bool)| only_arrives || !is_awaited(instance);
            match ahead.iter().position(|instances| instances.front().is_some_and(can_pass)) {
                Some(thread) => _ = ahead[thread].pop_front(),
                None => return ahead.iter().all(VecDeque::is_empty),
            }
        }
    }
}
