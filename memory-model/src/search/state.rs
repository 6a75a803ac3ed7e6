//! An execution that is being grown, with the threads that grow it.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use tepui_exec::Datum;
use tepui_ir::Inst;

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
        self.wait != Wait::ForEver && self.thread.action().event().is_some()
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
    /// Whether any thread has passed a control barrier before the others came.
    has_passed_early: bool,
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
        Ok(Self { graph, runners, promises, claims, has_guessed: false, has_passed_early: false })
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

    /// The thread that takes the next step, unless all have stopped or wait for writes.
    pub(super) fn next_ready(&mut self) -> Option<usize> {
        loop {
            self.open_barriers();
            // Reads go last, so that fewer have to wait.
            let ready = (0..self.runners.len()).filter(|&thread| self.is_ready(thread));
            let next =
                ready.min_by_key(|&thread| matches!(self.runners[thread].thread.action(), Action::Read(_)));
            // Only the model says what a barrier orders, so a read that waits may see a write from beyond one.
            let is_stalled = |runner: &Runner| matches!(runner.wait, Wait::ForWrite { .. } | Wait::ForEver);
            if next.is_some() || !self.has_passed_early && !self.runners.iter().any(is_stalled) {
                return next;
            }
            self.runners.iter_mut().find(|runner| matches!(runner.wait, Wait::AtBarrier(_)))?.wait = Wait::No;
            self.has_passed_early = true;
        }
    }

    fn is_ready(&self, thread: usize) -> bool {
        self.runners[thread].is_running()
            && match self.runners[thread].wait {
                Wait::ForWrite { .. } => self.offers(thread).next().is_some(),
                Wait::AtBarrier(_) => false,
                _ => true,
            }
    }

    /// Lets threads go on from the control barriers that enough have come to.
    fn open_barriers(&mut self) {
        for thread in 0..self.runners.len() {
            if let Wait::AtBarrier(instance) = self.runners[thread].wait
                && self.arrivals(instance).count() >= self.needed(instance)
            {
                self.runners[thread].wait = Wait::No;
            }
        }
    }

    fn arrivals(&self, instance: Instance) -> impl Iterator<Item = &Event> {
        self.graph.events.iter().filter(move |event| event.instance == Some(instance) && !event.is_late)
    }

    fn needed(&self, (id, _): Instance) -> usize {
        let meeting = &self.graph.threads.meetings[id];
        meeting.quorum.unwrap_or(meeting.members)
    }

    /// A shader's control barrier that some invocation has come to, and that another has missed.
    pub(super) fn divergent_barrier(&self) -> Option<Inst> {
        let mut barriers = self.graph.events.iter().filter_map(|event| event.instance.zip(event.origin));
        let (_, (_, inst)) = barriers.find(|&(instance, (_, inst))| {
            let here = self.arrivals(instance).filter(|other| other.origin.is_some_and(|it| it.1 == inst));
            here.count() < self.needed(instance) && self.is_decided(instance)
        })?;
        Some(inst)
    }

    /// Whether a meeting is full, or still waited at. One that was passed early, while a thread spins, is neither.
    fn is_decided(&self, instance: Instance) -> bool {
        self.arrivals(instance).count() >= self.needed(instance)
            || self.runners.iter().any(|runner| runner.wait == Wait::AtBarrier(instance))
    }

    /// Whether every thread gets past its control barriers: enough threads come, and in one order.
    pub(super) fn all_meet(&self) -> bool {
        let mut ahead = vec![VecDeque::new(); self.runners.len()];
        for event in &self.graph.events {
            if let Some((thread, instance)) = event.thread().zip(event.instance) {
                if self.arrivals(instance).count() < self.needed(instance) {
                    return false;
                }
                ahead[thread].extend((!event.is_late).then_some(instance));
            }
        }
        loop {
            let mut fronts = ahead.iter().filter_map(|instances| instances.front().copied());
            let is_complete = |&instance: &Instance| {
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
