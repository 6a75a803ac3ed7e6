//! The ways in which an execution can take its next step.

use std::collections::BTreeSet;

use tepui_exec::Datum;

use super::state::{Runner, State, Wait};
use super::{Search, cell_of};
use crate::Error;
use crate::event::{Event, Instance};
use crate::thread::Action;

/// One way to go on. Threads and events go by their indices.
#[derive(Clone, Copy, Debug)]
pub(super) enum Choice {
    Read {
        thread: usize,
        write: usize,
        is_best: bool,
    },
    Decline {
        thread: usize,
    },
    Guess {
        thread: usize,
        value: Datum,
    },
    /// Puts the write that was just made at this place among all writes.
    Place {
        write: usize,
        place: usize,
    },
    /// Says whether the newest write is the one that a guess of its value reads from.
    Supply {
        read: usize,
        does: bool,
    },
    Pass {
        thread: usize,
        is_late: bool,
    },
    /// Lets a thread leave its control barrier before the others come, which they then must.
    LeaveEarly {
        thread: usize,
    },
    /// Keeps the threads at a control barrier there for ever, so the others must not all come.
    Block(Instance),
}

impl<'a> Search<'a> {
    /// Every way to take the next step, or `None` if no thread has one.
    pub(super) fn choices(&mut self, state: &mut State<'a>) -> Result<Option<Vec<Choice>>, Error> {
        if let Some(read) = state.claims.pop() {
            return Ok(Some([true, false].map(|does| Choice::Supply { read, does }).into()));
        }
        if let Some(thread) = state.next_ready() {
            return Ok(Some(match state.runners[thread].thread.action().clone() {
                Action::Read(read) => self.reads(state, thread, &read),
                Action::Write(write) => self.writes(state, thread, write)?,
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
        Ok(Some(self.first_in_a_cycle(state)?.map_or(Vec::new(), |thread| self.guesses(state, thread))))
    }

    fn reads(&self, state: &mut State<'a>, thread: usize, read: &Event) -> Vec<Choice> {
        state.initialize(read);
        let may_wait = self.expected(state, read).next().is_some();
        let best = state.graph.writes_to(cell_of(read)).next_back().filter(|_| !may_wait);
        let offers =
            state.offers(thread).map(|write| Choice::Read { thread, write, is_best: Some(write) == best });
        offers.chain(may_wait.then_some(Choice::Decline { thread })).collect()
    }

    fn guesses(&self, state: &State<'a>, thread: usize) -> Vec<Choice> {
        let Action::Read(read) = state.runners[thread].thread.action() else {
            unreachable!("it waits to read")
        };
        let mut values: BTreeSet<_> =
            self.expected(state, read).flat_map(|writer| &writer.values).copied().collect();
        if self.expected(state, read).any(|writer| writer.is_computed) {
            values.extend(self.thin_air_for(read));
        }
        values.into_iter().map(|value| Choice::Guess { thread, value }).collect()
    }

    /// Makes the write, which leaves its place in coherence order to be chosen.
    fn writes(&mut self, state: &mut State<'a>, thread: usize, event: Event) -> Result<Vec<Choice>, Error> {
        state.initialize(&event);
        self.known.record(&event, &state.runners[thread].thread, !state.has_guessed);
        let (cell, value, reference) = (event.cell, event.value, event.reference);
        let write = state.perform(thread, event, &mut self.known)?;
        let events = &state.graph.events;
        let is_met = |&read: &usize| {
            let read = &events[read];
            (read.cell, read.value) == (cell, value)
                && (read.thread(), read.reference) != (Some(thread), reference)
        };
        state.claims = state.promises.iter().copied().filter(is_met).collect();
        let earlier = state.graph.writes.iter().enumerate().rev().filter(|&(_, &it)| events[it].cell == cell);
        Ok(earlier.map(|(after, _)| Choice::Place { write, place: after + 1 }).collect())
    }

    pub(super) fn take(&mut self, state: &mut State<'a>, choice: Choice) -> Result<(), Error> {
        match choice {
            Choice::Read { thread, write, is_best } => {
                let read = state.read(thread, state.graph.events[write].value, &mut self.known)?;
                state.graph.events[read].source = Some(write);
                state.runners[thread].had_no_better_read = is_best;
            }
            Choice::Decline { thread } => {
                let (wait, declined) = (&mut state.runners[thread].wait, state.graph.len());
                let since = if let Wait::ForWrite { since, .. } = *wait { since } else { declined };
                *wait = Wait::ForWrite { since, declined };
            }
            Choice::Guess { thread, value } => {
                let read = state.read(thread, value, &mut self.known)?;
                (state.runners[thread].had_no_better_read, state.has_guessed) = (false, true);
                state.promises.push(read);
            }
            Choice::Place { write, place } => state.graph.writes.insert(place, write),
            Choice::Supply { does: false, .. } => {}
            Choice::Supply { read, does: true } => {
                state.graph.events[read].source = Some(state.graph.len() - 1);
                state.promises.retain(|&promise| promise != read);
            }
            Choice::Pass { thread, is_late } => {
                let Action::Barrier(barrier) = state.runners[thread].thread.action().clone() else {
                    unreachable!("it is at a barrier")
                };
                let wait = barrier.instance.map_or(Wait::No, Wait::AtBarrier);
                state.perform(thread, Event { is_late, ..barrier }, &mut self.known)?;
                state.runners[thread].wait = wait;
                state.open_barriers();
            }
            Choice::LeaveEarly { thread } => state.runners[thread].wait = Wait::No,
            Choice::Block(instance) => {
                let there = state.runners.iter_mut().filter(|runner| runner.barrier() == Some(instance));
                there.for_each(|runner| runner.wait = Wait::Blocked(instance));
            }
        }
        Ok(())
    }
}

/// Where a quorum is enough, a thread may also come when the others have left.
fn barriers(state: &State, thread: usize, barrier: &Event) -> Vec<Choice> {
    let is_optional =
        barrier.instance.is_some_and(|(id, _)| state.graph.threads.meetings[id].quorum.is_some());
    let pass = |is_late| Choice::Pass { thread, is_late };
    [pass(false)].into_iter().chain(is_optional.then(|| pass(true))).collect()
}

/// What becomes of the first thread that waits at a control barrier, when no thread is ready and some are stalled.
///
/// Only the model says what a barrier orders, so a stalled read may see a write from beyond one. Or else the
/// stalled thread never comes, and the execution hangs. All threads at one barrier share one of those two fates.
fn at_closed_barrier(state: &State) -> Option<Vec<Choice>> {
    let thread = state.runners.iter().position(|runner| matches!(runner.wait, Wait::AtBarrier(_)))?;
    let instance = state.runners[thread].barrier()?;
    state.runners.iter().any(Runner::is_stalled).then(|| {
        let is_blocked = state.runners.iter().any(|runner| runner.wait == Wait::Blocked(instance));
        let leave = (!is_blocked).then_some(Choice::LeaveEarly { thread });
        leave.into_iter().chain((!state.has_been_left(instance)).then_some(Choice::Block(instance))).collect()
    })
}
