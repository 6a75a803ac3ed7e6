//! A node of the search tree: a partial execution, and the threads that will extend it.

use std::collections::BTreeMap;
use std::rc::Rc;

use tepui_exec::Datum;

use crate::error::Error;
use crate::execution::{BarrierInstance, Event, ExecutionGraph, Sets, Words};
use crate::subject::{PreparedSubject, Subject};
use crate::thread::{Action, Thread, ThreadContext};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wait {
    No,
    /// Its read has declined the writes among the first `declined` events. It began to wait at `since`.
    ForWrite {
        since: usize,
        declined: usize,
    },
    AtBarrier(BarrierInstance),
    /// It is at a barrier that the search has chosen never to open.
    Blocked(BarrierInstance),
    /// It was cut short, or its read has no write left to wait for.
    ForEver,
    /// The scheduler never runs it again.
    Starved,
}

#[derive(Clone)]
pub(crate) struct ScheduledThread<'a> {
    pub(crate) thread: Rc<Thread<'a>>,
    pub(super) wait: Wait,
    /// Whether its last read took the newest write, and no later write to that cell was expected.
    pub(super) had_no_better_read: bool,
    /// Whether it is at its start or just past an effect, and the search has yet to choose whether it is run again.
    pub(super) may_starve: bool,
    /// The write that the last of its [twins](super::symmetry) read from, and how many of them did.
    pub(super) twins_that_read: Option<(usize, u64)>,
}

impl ScheduledThread<'_> {
    pub(super) fn is_running(&self) -> bool {
        !matches!(self.wait, Wait::Blocked(_) | Wait::ForEver | Wait::Starved)
            && self.thread.action().event().is_some()
    }

    /// The control barrier that it has come to and not left.
    pub(super) fn barrier(&self) -> Option<BarrierInstance> {
        match self.wait {
            Wait::AtBarrier(instance) | Wait::Blocked(instance) => Some(instance),
            _ => None,
        }
    }

    /// Whether it waits for a write, or has been cut short.
    pub(super) fn is_stalled(&self) -> bool {
        matches!(self.wait, Wait::ForWrite { .. } | Wait::ForEver)
    }
}

#[derive(Clone)]
pub(crate) struct SearchState<'a> {
    pub(crate) graph: ExecutionGraph,
    pub(crate) threads: Vec<ScheduledThread<'a>>,
    /// The reads that have guessed their values, and still need a write to read from.
    pub(super) guessed_reads: Vec<usize>,
    /// The guessed reads that match the newest write. For each, the search must choose whether it reads from it.
    pub(super) matching_guesses: Vec<usize>,
    /// Whether any read has guessed.
    pub(super) has_guessed: bool,
    /// How many executions it stands for, which differ only by an exchange of like threads.
    pub(crate) weight: u64,
}

impl<'a> SearchState<'a> {
    pub(super) fn new(
        prepared: &'a PreparedSubject<'a>,
        loop_bound: u32,
        context: &mut ThreadContext,
    ) -> Result<Self, Error> {
        let start = |index| {
            let thread = Rc::new(Thread::new(prepared, index, loop_bound, context)?);
            Ok(ScheduledThread {
                thread,
                wait: Wait::No,
                had_no_better_read: true,
                may_starve: true,
                twins_that_read: None,
            })
        };
        let threads = (0..prepared.threads.placements.len()).map(start).collect::<Result<_, Error>>()?;
        let graph =
            ExecutionGraph { threads: prepared.threads.clone(), events: Vec::new(), writes: Vec::new() };
        let (guessed_reads, matching_guesses) = Default::default();
        Ok(Self { graph, threads, guessed_reads, matching_guesses, has_guessed: false, weight: 1 })
    }

    /// The words of buffers that have been written, as they end up.
    pub(super) fn words(&self, subject: &Subject) -> Words {
        let writes = self
            .graph
            .writes
            .iter()
            .map(|&write| &self.graph.events[write])
            .filter(|write| !write.is(Sets::IW));
        let last: BTreeMap<_, _> = writes.filter_map(|write| Some((write.cell?, write.value))).collect();
        subject.words(
            last.into_iter()
                .chain(self.threads.iter().flat_map(|scheduled| scheduled.thread.results()).copied()),
        )
    }

    /// Adds the write of the initial value of an access's cell, unless it is there.
    pub(super) fn initialize(&mut self, access: &Event) {
        let (cell, reference) = (access.cell, access.cell.map(|cell| cell.object));
        if !self.graph.writes.iter().any(|&write| self.graph.events[write].cell == cell) {
            let (sets, value) = (Sets::W | Sets::IW, access.initial);
            self.graph.writes.push(self.graph.len());
            self.graph.events.push(Event { sets, cell, reference, value, ..Event::default() });
        }
    }

    /// The writes that a thread's read can take, and has not declined.
    pub(super) fn readable_writes(&self, thread: usize) -> impl Iterator<Item = usize> {
        let scheduled = &self.threads[thread];
        let declined = if let Wait::ForWrite { declined, .. } = scheduled.wait { declined } else { 0 };
        let cell = if let Action::Read(read) = scheduled.thread.action() { read.cell } else { None };
        cell.into_iter().flat_map(|cell| self.graph.writes_to(cell)).filter(move |&write| write >= declined)
    }

    /// Keeps a thread's read from the writes among the first `declined` events.
    pub(super) fn decline(&mut self, thread: usize, declined: usize) {
        let wait = &mut self.threads[thread].wait;
        let since = if let Wait::ForWrite { since, .. } = *wait { since } else { self.graph.len() };
        *wait = Wait::ForWrite { since, declined };
    }

    /// The threads that wait for a write, and their reads.
    pub(super) fn waiting_reads(&self) -> impl Iterator<Item = (usize, &Event)> {
        let waiting =
            self.threads.iter().enumerate().filter(|(_, it)| matches!(it.wait, Wait::ForWrite { .. }));
        waiting.filter_map(|(thread, scheduled)| Some((thread, scheduled.thread.action().event()?)))
    }

    /// The thread that takes the next step, unless all have stopped or wait.
    pub(super) fn next_ready(&self) -> Option<usize> {
        // Reads go last, so that fewer have to wait. Atomic ones branch the most, so they go last of all.
        let ready = (0..self.threads.len()).filter(|&thread| self.is_ready(thread));
        ready.min_by_key(|&thread| match self.threads[thread].thread.action() {
            Action::Read(read) => Some(read.is(Sets::ATOM)),
            _ => None,
        })
    }

    fn is_ready(&self, thread: usize) -> bool {
        self.threads[thread].is_running()
            && match self.threads[thread].wait {
                Wait::ForWrite { .. } => self.readable_writes(thread).next().is_some(),
                Wait::AtBarrier(_) => false,
                _ => !self.is_converging(thread),
            }
    }

    /// Adds a thread's next event, moves the thread on, and gives the event's index.
    pub(super) fn perform(
        &mut self,
        thread: usize,
        mut event: Event,
        context: &mut ThreadContext,
    ) -> Result<usize, Error> {
        let scheduled = &mut self.threads[thread];
        Rc::make_mut(&mut scheduled.thread).complete(&mut event, context)?;
        (scheduled.wait, scheduled.may_starve) = (Wait::No, event.sets.intersects(Sets::W | Sets::CBAR));
        self.graph.events.push(event);
        Ok(self.graph.len() - 1)
    }

    pub(super) fn read(
        &mut self,
        thread: usize,
        value: Datum,
        context: &mut ThreadContext,
    ) -> Result<usize, Error> {
        let Action::Read(read) = self.threads[thread].thread.action() else {
            unreachable!("it is about to read")
        };
        self.perform(thread, Event { value, ..read.clone() }, context)
    }
}
