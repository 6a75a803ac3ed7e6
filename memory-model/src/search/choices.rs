//! The ways in which an execution can take its next step.

use std::collections::BTreeSet;

use tepui_exec::Datum;

use super::state::{State, Wait};
use super::{Search, cell_of};
use crate::Error;
use crate::event::Event;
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
