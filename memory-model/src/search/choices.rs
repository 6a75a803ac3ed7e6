//! The ways in which an execution can take its next step.

use std::collections::BTreeSet;

use tepui_exec::Datum;

use super::contention::Contention;
use super::cycles::CycleCache;
use super::probes::Prober;
use super::state::{ScheduledThread, SearchState, Wait};
use super::summaries::{Provenance, WriteSummaries};
use super::symmetry::Symmetry;
use crate::cat::Model;
use crate::error::Error;
use crate::execution::{BarrierInstance, Event, Sets, cell_of};
use crate::forward_progress::ForwardProgress;
use crate::thread::{Action, ThreadContext};

/// A probe of a shorter execution would cost as much as the choice that it saves.
const EVENTS_BEFORE_PROBING: usize = 8;

/// One way to extend an execution. Threads and events are given by their indices.
#[derive(Clone, Copy, Debug)]
pub(super) enum Choice {
    /// Reads from an existing write. `is_best` says that it is the newest, and that no later one is expected.
    Read { thread: usize, write: usize, is_best: bool },
    /// Makes a read wait for a write that does not exist yet.
    Decline { thread: usize },
    /// Gives a read a value that some later write must supply.
    Guess { thread: usize, value: Datum },
    /// Puts the newest write into coherence order, at this index of the list of all writes.
    Order { write: usize, place: usize },
    /// Says whether a read that has guessed the value of the newest write reads from that write.
    Supply { read: usize, does: bool },
    /// Performs a thread's barrier event.
    Pass { thread: usize, is_late: bool },
    /// Lets a thread leave its control barrier before the others come, which they then must.
    LeaveEarly { thread: usize },
    /// Keeps the threads at a control barrier there for ever, so the others must not all come.
    Block(BarrierInstance),
    /// Runs a subgroup operation for these lanes of the subgroup that starts with the thread `first`.
    Converge { first: usize, lanes: u64 },
    /// Says whether the scheduler leaves a thread out from here on.
    Starve { thread: usize, does: bool },
}

/// Lists and applies choices, and keeps what the search has learnt about the program from them.
#[derive(Default)]
pub(super) struct Chooser {
    pub(super) context: ThreadContext,
    pub(super) summaries: WriteSummaries,
    pub(super) cycles: CycleCache,
    pub(super) contention: Contention,
    pub(super) symmetry: Symmetry,
    pub(super) prober: Prober,
    /// Whether choices are probed before they are listed.
    pub(super) probes: bool,
    pub(super) has_tangles: bool,
    pub(super) forward_progress: ForwardProgress,
    /// The values that a read in a dependency cycle may guess, besides those that are known to be written.
    pub(super) thin_air: Vec<u64>,
}

impl Chooser {
    /// The values from thin air, cut to the size of a read.
    pub(super) fn thin_air_for(&self, read: &Event) -> impl Iterator<Item = Datum> {
        let cell = cell_of(read);
        self.thin_air.iter().map(move |&value| cell.part_of(value.into(), cell.offset))
    }

    /// Every way to take the next step, or `None` if no thread has one.
    pub(super) fn choices(
        &mut self,
        model: &Model,
        state: &mut SearchState,
    ) -> Result<Option<Vec<Choice>>, Error> {
        if let Some(read) = state.matching_guesses.pop() {
            return Ok(Some([true, false].map(|does| Choice::Supply { read, does }).into()));
        }
        if let Some((first, lanes)) = self.has_tangles.then(|| state.next_tangle()).flatten() {
            return Ok(Some(vec![Choice::Converge { first, lanes }]));
        }
        if let Some(thread) = state.next_ready() {
            let scheduled = &state.threads[thread];
            if scheduled.may_starve
                && self.forward_progress.may_starve(!scheduled.thread.history().is_empty())
            {
                return Ok(Some([true, false].map(|does| Choice::Starve { thread, does }).into()));
            }
            return Ok(Some(match state.threads[thread].thread.action().clone() {
                Action::Read(read) => self.reads(model, state, thread, &read)?,
                Action::Write(write) => self.writes(model, state, thread, write)?,
                Action::Barrier(barrier) => barriers(state, thread, &barrier),
                _ => unreachable!("a thread that has stopped is not ready"),
            }));
        }
        if let Some(choices) = at_closed_barrier(state) {
            return Ok(Some(choices));
        }
        if state.waiting_reads().next().is_none() {
            return Ok(None);
        }
        if let Some(thread) = state.read_before_tangle() {
            return Ok(Some(self.guesses(state, thread)));
        }
        let first = self.cycles.first_in_a_cycle(model, state, &self.summaries, &mut self.context)?;
        Ok(Some(first.map_or(Vec::new(), |thread| self.guesses(state, thread))))
    }

    fn reads(
        &mut self,
        model: &Model,
        state: &mut SearchState,
        thread: usize,
        read: &Event,
    ) -> Result<Vec<Choice>, Error> {
        state.initialize(read);
        let may_wait = self.contention.is_contended(read) && {
            self.summaries.consulted.insert(cell_of(read));
            self.summaries.future_writes(state, read).next().is_some()
        };
        let best = state.graph.writes_to(cell_of(read)).next_back().filter(|_| !may_wait);
        let mut writes: Vec<_> = state.readable_writes(thread).collect();
        if self.probes && state.graph.len() >= EVENTS_BEFORE_PROBING {
            let sets = state.threads[thread].thread.possible_sets(None, &mut self.context)?;
            writes.retain(|&write| self.prober.allows_read(model, &mut state.graph, read, &sets, write));
        }
        let reads =
            writes.into_iter().map(|write| Choice::Read { thread, write, is_best: Some(write) == best });
        Ok(reads.chain(may_wait.then_some(Choice::Decline { thread })).collect())
    }

    fn guesses(&self, state: &SearchState, thread: usize) -> Vec<Choice> {
        let Action::Read(read) = state.threads[thread].thread.action() else {
            unreachable!("it waits to read")
        };
        let mut values: BTreeSet<_> =
            self.summaries.future_writes(state, read).flat_map(|writer| &writer.values).copied().collect();
        if self.summaries.future_writes(state, read).any(|writer| writer.is_computed) {
            values.extend(self.thin_air_for(read));
        }
        values.into_iter().map(|value| Choice::Guess { thread, value }).collect()
    }

    /// Makes the write, which leaves its place in coherence order to be chosen.
    fn writes(
        &mut self,
        model: &Model,
        state: &mut SearchState,
        thread: usize,
        event: Event,
    ) -> Result<Vec<Choice>, Error> {
        state.initialize(&event);
        let provenance = if state.has_guessed { Provenance::Guessed } else { Provenance::Grounded };
        self.summaries.record(&event, &state.threads[thread].thread, provenance, &self.symmetry);
        let (cell, value, reference) = (event.cell, event.value, event.reference);
        let write = state.perform(thread, event, &mut self.context)?;
        self.contention.check_write(model, &mut state.graph, &mut self.prober);
        let events = &state.graph.events;
        let is_met = |&read: &usize| {
            let read = &events[read];
            (read.cell, read.value) == (cell, value)
                && (read.thread(), read.reference) != (Some(thread), reference)
        };
        state.matching_guesses = state.guessed_reads.iter().copied().filter(is_met).collect();
        let earlier = state.graph.writes.iter().enumerate().rev().filter(|&(_, &it)| events[it].cell == cell);
        let mut places: Vec<_> = earlier.map(|(after, _)| after + 1).collect();
        if self.probes && write >= EVENTS_BEFORE_PROBING {
            places.retain(|&place| self.prober.allows_place(model, &mut state.graph, place));
        }
        Ok(places.into_iter().map(|place| Choice::Order { write, place }).collect())
    }

    pub(super) fn take(&mut self, state: &mut SearchState, choice: Choice) -> Result<(), Error> {
        match choice {
            Choice::Read { thread, write, is_best } => {
                self.symmetry.order_twins(state, thread, Some(write));
                let read = state.read(thread, state.graph.events[write].value, &mut self.context)?;
                state.graph.events[read].source = Some(write);
                state.threads[thread].had_no_better_read = is_best;
            }
            Choice::Decline { thread } => {
                self.symmetry.order_twins(state, thread, None);
                state.decline(thread, state.graph.len());
            }
            Choice::Guess { thread, value } => {
                let read = state.read(thread, value, &mut self.context)?;
                (state.threads[thread].had_no_better_read, state.has_guessed) = (false, true);
                state.guessed_reads.push(read);
            }
            Choice::Order { write, place } => state.graph.writes.insert(place, write),
            Choice::Supply { does: false, .. } => {}
            Choice::Supply { read, does: true } => {
                state.graph.events[read].source = Some(state.graph.len() - 1);
                state.guessed_reads.retain(|&guessed| guessed != read);
            }
            Choice::Pass { thread, is_late } => {
                let Action::Barrier(barrier) = state.threads[thread].thread.action().clone() else {
                    unreachable!("it is at a barrier")
                };
                let wait =
                    barrier.instance.filter(|_| !barrier.is(Sets::ARRIVE)).map_or(Wait::No, Wait::AtBarrier);
                state.perform(thread, Event { is_late, ..barrier }, &mut self.context)?;
                state.threads[thread].wait = wait;
                state.open_barriers();
            }
            Choice::LeaveEarly { thread } => state.threads[thread].wait = Wait::No,
            Choice::Converge { first, lanes } => state.converge(first, lanes, &mut self.context)?,
            Choice::Starve { thread, does: true } => state.threads[thread].wait = Wait::Starved,
            Choice::Starve { thread, does: false } => state.threads[thread].may_starve = false,
            Choice::Block(instance) => {
                let there =
                    state.threads.iter_mut().filter(|scheduled| scheduled.barrier() == Some(instance));
                there.for_each(|scheduled| scheduled.wait = Wait::Blocked(instance));
            }
        }
        Ok(())
    }
}

/// Where a quorum is enough, a thread may also come when the others have left.
fn barriers(state: &SearchState, thread: usize, barrier: &Event) -> Vec<Choice> {
    let is_optional =
        barrier.instance.is_some_and(|(id, _)| state.graph.threads.barrier_groups[id].quorum.is_some());
    let pass = |is_late| Choice::Pass { thread, is_late };
    [pass(false)].into_iter().chain(is_optional.then(|| pass(true))).collect()
}

/// The choices for the first thread that waits at a control barrier, when no thread is ready and some are stalled.
///
/// Only the model says what a barrier orders, so a stalled read may see a write from beyond one. Or else the
/// stalled thread never comes, and the execution hangs. The same choice holds for all threads at a barrier.
fn at_closed_barrier(state: &SearchState) -> Option<Vec<Choice>> {
    let thread = state.threads.iter().position(|scheduled| matches!(scheduled.wait, Wait::AtBarrier(_)))?;
    let instance = state.threads[thread].barrier()?;
    state.threads.iter().any(ScheduledThread::is_stalled).then(|| {
        let is_blocked = state.threads.iter().any(|scheduled| scheduled.wait == Wait::Blocked(instance));
        let leave = (!is_blocked).then_some(Choice::LeaveEarly { thread });
        leave.into_iter().chain((!state.has_been_left(instance)).then_some(Choice::Block(instance))).collect()
    })
}
