//! An execution that is being grown, with the threads that grow it.

use std::collections::BTreeMap;
use std::rc::Rc;

use tepui_exec::Datum;

use super::Knowledge;
use crate::Error;
use crate::event::{Event, Graph, Instance, Sets};
use crate::subject::{Machines, Subject, Words};
use crate::thread::{Action, Thread};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wait {
    No,
    /// Its read has declined the writes among the first `declined` events. It began to wait at `since`.
    ForWrite {
        since: usize,
        declined: usize,
    },
    AtBarrier(Instance),
    /// It is at a barrier that the search has chosen never to open.
    Blocked(Instance),
    /// It was cut short, or its read has no write left to wait for.
    ForEver,
}

#[derive(Clone)]
pub(crate) struct Runner<'a> {
    pub(crate) thread: Rc<Thread<'a>>,
    pub(super) wait: Wait,
    /// Whether its last read took the newest write, with no later one to hope for.
    pub(super) had_no_better_read: bool,
}

impl Runner<'_> {
    pub(super) fn is_running(&self) -> bool {
        !matches!(self.wait, Wait::Blocked(_) | Wait::ForEver) && self.thread.action().event().is_some()
    }

    /// The control barrier that it has come to and not left.
    pub(super) fn barrier(&self) -> Option<Instance> {
        match self.wait {
            Wait::AtBarrier(instance) | Wait::Blocked(instance) => Some(instance),
            _ => None,
        }
    }

    /// Whether it stands still for want of a write, or because it was cut short.
    pub(super) fn is_stalled(&self) -> bool {
        matches!(self.wait, Wait::ForWrite { .. } | Wait::ForEver)
    }
}

#[derive(Clone)]
pub(crate) struct State<'a> {
    pub(crate) graph: Graph,
    pub(crate) runners: Vec<Runner<'a>>,
    /// The reads that have guessed their values, and have no source yet.
    pub(super) promises: Vec<usize>,
    /// Those of them that the newest write could supply, and that have not yet said whether it does.
    pub(super) claims: Vec<usize>,
    /// Whether any read has guessed.
    pub(super) has_guessed: bool,
}

impl<'a> State<'a> {
    pub(super) fn new(
        machines: &'a Machines<'a>,
        loop_bound: u32,
        known: &mut Knowledge,
    ) -> Result<Self, Error> {
        let start = |index| {
            let thread = Rc::new(Thread::new(machines, index, loop_bound, known)?);
            Ok(Runner { thread, wait: Wait::No, had_no_better_read: true })
        };
        let runners = (0..machines.threads.placements.len()).map(start).collect::<Result<_, Error>>()?;
        let graph = Graph { threads: machines.threads.clone(), events: Vec::new(), writes: Vec::new() };
        let (promises, claims) = Default::default();
        Ok(Self { graph, runners, promises, claims, has_guessed: false })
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
            last.into_iter().chain(self.runners.iter().flat_map(|runner| runner.thread.results()).copied()),
        )
    }

    /// Adds the write of the initial value of an access's cell, unless it is there.
    pub(super) fn initialize(&mut self, access: &Event) {
        let (cell, reference) = (access.cell, access.cell.map(|cell| cell.space));
        if !self.graph.writes.iter().any(|&write| self.graph.events[write].cell == cell) {
            let (sets, value) = (Sets::W | Sets::IW, access.initial);
            self.graph.writes.push(self.graph.len());
            self.graph.events.push(Event { sets, cell, reference, value, ..Event::default() });
        }
    }

    /// The writes that a thread's read can take, and has not declined.
    pub(super) fn offers(&self, thread: usize) -> impl Iterator<Item = usize> {
        let runner = &self.runners[thread];
        let declined = if let Wait::ForWrite { declined, .. } = runner.wait { declined } else { 0 };
        let cell = if let Action::Read(read) = runner.thread.action() { read.cell } else { None };
        cell.into_iter().flat_map(|cell| self.graph.writes_to(cell)).filter(move |&write| write >= declined)
    }

    /// The threads that wait for a write, and their reads.
    pub(super) fn waiting_reads(&self) -> impl Iterator<Item = (usize, &Event)> {
        let waiting =
            self.runners.iter().enumerate().filter(|(_, it)| matches!(it.wait, Wait::ForWrite { .. }));
        waiting.filter_map(|(thread, runner)| Some((thread, runner.thread.action().event()?)))
    }

    /// The thread that takes the next step, unless all have stopped or wait.
    pub(super) fn next_ready(&self) -> Option<usize> {
        // Reads go last, so that fewer have to wait.
        let ready = (0..self.runners.len()).filter(|&thread| self.is_ready(thread));
        ready.min_by_key(|&thread| matches!(self.runners[thread].thread.action(), Action::Read(_)))
    }

    fn is_ready(&self, thread: usize) -> bool {
        self.runners[thread].is_running()
            && match self.runners[thread].wait {
                Wait::ForWrite { .. } => self.offers(thread).next().is_some(),
                Wait::AtBarrier(_) => false,
                _ => true,
            }
    }

    /// Adds a thread's next event, moves the thread on, and gives the event's index.
    pub(super) fn perform(
        &mut self,
        thread: usize,
        mut event: Event,
        known: &mut Knowledge,
    ) -> Result<usize, Error> {
        let runner = &mut self.runners[thread];
        Rc::make_mut(&mut runner.thread).complete(&mut event, known)?;
        runner.wait = Wait::No;
        self.graph.events.push(event);
        Ok(self.graph.len() - 1)
    }

    pub(super) fn read(
        &mut self,
        thread: usize,
        value: Datum,
        known: &mut Knowledge,
    ) -> Result<usize, Error> {
        let Action::Read(read) = self.runners[thread].thread.action() else {
            unreachable!("it is about to read")
        };
        self.perform(thread, Event { value, ..read.clone() }, known)
    }
}
