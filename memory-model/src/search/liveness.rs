//! Proves from a finite execution that some of its threads can go on for ever.
//!
//! Assume that scheduling is fair, and that every write becomes visible in the end. Suppose that a thread has come
//! back to an earlier state, and that its events since then can be replayed on memory as the execution leaves it:
//! each read gets the same value again, and memory ends up as it began. Then the thread can repeat those events
//! for ever, and several such threads can take turns. So an execution hangs if each thread has ended, repeats
//! itself in that way, or waits at a control barrier for one that does.
//!
//! In the simplest case the repeated events are reads of a flag that nobody will set, or failed attempts to take
//! a lock. They may also write, as when a thread takes a lock, finds that a flag is not set, and unlocks again.
//!
//! A thread *polls* the cells that it reads and does not change. One that polls an overwritten value proves
//! nothing, since it will see the newer one. That is why a correct lock is never reported.
//!
//! Under a scheduler that is not fair, the search may also *starve* a thread: stop it at its start, or after any
//! write or barrier. The execution then hangs if the scheduler permits that while the others repeat themselves.

use std::collections::BTreeMap;

use tepui_ir::Inst;

use super::state::{SearchState, Wait};
use crate::execution::{Event, Sets, cell_of};
use crate::forward_progress::{Activity, ForwardProgress, ThreadProgress};
use crate::thread::{Action, Cutoff, Repetition};

/// A thread that never ends.
pub(crate) struct StuckState<'a> {
    pub(crate) name: &'a str,
    pub(crate) thread: usize,
    /// Its barrier, or the last read with which it polls, or else its loop.
    pub(crate) inst: Inst,
    pub(crate) how: Stuckness<'a>,
}

pub(crate) enum Stuckness<'a> {
    AtBarrier,
    AtSubgroupOperation,
    /// It repeats a loop, in which it polls with these reads.
    Spins(Vec<&'a Event>),
    /// The scheduler leaves it out.
    Starved {
        has_started: bool,
    },
}

impl<'a> StuckState<'a> {
    fn polls(&self) -> &[&'a Event] {
        if let Stuckness::Spins(reads) = &self.how { reads } else { &[] }
    }
}

impl SearchState<'_> {
    /// The threads that have not ended, if none of them ever has to.
    pub(super) fn stuck_threads(&self) -> Option<Vec<StuckState<'_>>> {
        let (mut stuck, mut repeated) = (Vec::new(), Vec::new());
        for (thread, scheduled) in self.threads.iter().enumerate() {
            let (inst, how) = match *scheduled.thread.action() {
                _ if scheduled.barrier().is_some() => {
                    (*scheduled.thread.history().last()?, Stuckness::AtBarrier)
                }
                Action::End => continue,
                ref action if scheduled.wait == Wait::Starved => {
                    let has_started = !scheduled.thread.history().is_empty();
                    (action.event()?.origin?.1, Stuckness::Starved { has_started })
                }
                Action::Converge(ref event) => (event.origin?.1, Stuckness::AtSubgroupOperation),
                Action::Cutoff(Cutoff::Spin(repetition) | Cutoff::Limit(_, Some(repetition)))
                    if self.can_replay(thread, repetition) =>
                {
                    repeated.extend(self.repeated_events(thread, repetition));
                    let polls: Vec<_> = self.polls(thread, repetition).collect();
                    let last_poll = polls.last().and_then(|read| read.origin);
                    (last_poll.map_or(repetition.construct, |(_, inst)| inst), Stuckness::Spins(polls))
                }
                _ => return None,
            };
            stuck.push(self.stuck(thread, inst, how));
        }
        // A thread that waits for a lock, while another keeps releasing and retaking it, is only unlucky.
        let mut polls = stuck.iter().flat_map(StuckState::polls);
        let may_be_woken = polls.any(|read| repeated.iter().any(|event| changes(event, read)));
        (!may_be_woken).then_some(stuck)
    }

    pub(super) fn stuck<'s>(&'s self, thread: usize, inst: Inst, how: Stuckness<'s>) -> StuckState<'s> {
        StuckState { name: &self.graph.threads.placements[thread].name, thread, inst, how }
    }

    pub(super) fn progress_of(&self, thread: usize, activity: Activity, has_started: bool) -> ThreadProgress {
        let [queue, workgroup, subgroup] = self.graph.threads.placements[thread].groups;
        let has_started = has_started || activity == Activity::Running;
        ThreadProgress { ids: [queue, workgroup, subgroup, thread as u32], activity, has_started }
    }

    /// Whether a scheduler may leave out those of the stuck threads that are starved.
    pub(super) fn is_permitted(&self, stuck: &[StuckState], progress: ForwardProgress) -> bool {
        progress.permits(self.threads.iter().enumerate().map(|(thread, scheduled)| {
            let activity = match stuck.iter().find(|stuck| stuck.thread == thread).map(|stuck| &stuck.how) {
                Some(Stuckness::Spins(_)) => Activity::Running,
                Some(Stuckness::Starved { .. }) => Activity::Starved,
                _ => Activity::Idle,
            };
            self.progress_of(thread, activity, !scheduled.thread.history().is_empty())
        }))
    }

    /// Whether no write has yet changed a value that a thread polls. Once this is false it stays false, however
    /// the execution goes on.
    pub(super) fn polls_final_values(&self, thread: usize, repetition: Repetition) -> bool {
        self.polls(thread, repetition).all(|read| {
            let writes = self.graph.writes_to(cell_of(read));
            let mut from_source = writes.skip_while(|&write| Some(write) != read.source);
            !from_source.any(|write| changes(&self.graph.events[write], read))
        })
    }

    fn repeated_events(&self, thread: usize, repetition: Repetition) -> impl Iterator<Item = &Event> {
        self.graph.events_of(thread).skip(repetition.since)
    }

    fn polls(&self, thread: usize, repetition: Repetition) -> impl Iterator<Item = &Event> {
        let events = move || self.repeated_events(thread, repetition);
        events().filter(move |read| read.is(Sets::R) && !events().any(|event| changes(event, read)))
    }

    /// Whether a thread that runs alone from here has the same events again, and leaves memory as it found it.
    fn can_replay(&self, thread: usize, repetition: Repetition) -> bool {
        let final_value = |cell| self.graph.writes_to(cell).next_back().map(|it| self.graph.events[it].value);
        let mut written = BTreeMap::new();
        for event in self.repeated_events(thread, repetition) {
            match event.cell {
                Some(cell) if event.is(Sets::W) => _ = written.insert(cell, event.value),
                Some(cell) if written.get(&cell).copied().or(final_value(cell)) != Some(event.value) => {
                    return false;
                }
                // No thread gets past a control barrier alone.
                None if event.is(Sets::CBAR) => return false,
                _ => {}
            }
        }
        written.into_iter().all(|(cell, value)| final_value(cell) == Some(value))
    }
}

/// Whether an event writes another value than a read has seen there. A failed test-and-set does not.
fn changes(event: &Event, read: &Event) -> bool {
    event.is(Sets::W) && event.cell == read.cell && event.value != read.value
}
