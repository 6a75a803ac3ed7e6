//! Decides when to stop a thread that loops.
//!
//! The thread's state is saved at the end of some iterations. If it comes back to a saved state and has changed no
//! memory since, it only spins. Any execution that goes on from there is equivalent to a shorter one without
//! those iterations, so the thread is stopped. If it has changed memory, other threads may have seen that, so it
//! goes on until the loop bound. In both cases the search is told which events repeat, and decides from them
//! whether the thread would go on for ever.

use std::rc::Rc;

use tepui_exec::Invocation;
use tepui_ir::Inst;

use super::retries::{Attempts, RetriedCells};
use crate::execution::Event;
use crate::options::Completeness;

/// The most loop iterations with no event in between.
const MAX_IDLE_ITERATIONS: u32 = 1 << 16;

/// At the end of an iteration of the loop `construct`, a thread is back in the state that it had after `since` events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Repetition {
    pub(crate) construct: Inst,
    pub(crate) since: usize,
}

/// Why a thread was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cutoff {
    /// It repeats itself, and changes no memory.
    Spin(Repetition),
    /// It has reached a limit of the search, perhaps while it repeats itself.
    Limit(Completeness, Option<Repetition>),
}

/// A thread's state at the end of an iteration, and its counts of events and reads at that time.
struct Snapshot<'a> {
    invocation: Invocation<'a>,
    events: usize,
    deciding_reads: usize,
}

#[derive(Clone, Default)]
pub(super) struct LoopTracker<'a> {
    visited: Vec<Rc<Snapshot<'a>>>,
    /// How many of the snapshots are older than the last effect that other threads could see.
    visited_before_effect: usize,
    /// The snapshot that the thread has come back to since its last access, and the loop in which it did.
    revisited: Option<(Rc<Snapshot<'a>>, Inst)>,
    idle_iterations: u32,
    /// The loops that it has repeated since its last access.
    repeated: Vec<Inst>,
    /// The loop of each iteration that counts against the bound.
    counted: Vec<Inst>,
    /// How many reads had decided its branches, as of the previous iteration.
    deciding_reads: usize,
    pub(super) has_looped: bool,
    attempts: Attempts<'a>,
    /// The loop that it has repeated last.
    latest_loop: Option<Inst>,
}

impl<'a> LoopTracker<'a> {
    /// Notes the end of an iteration of a loop, by a thread that has had `events` events.
    pub(super) fn repeat(
        &mut self,
        construct: Inst,
        invocation: &Invocation<'a>,
        events: usize,
    ) -> Result<(), Cutoff> {
        // To keep long computations cheap, older snapshots are compared only in iterations that take a new one.
        let is_copied = (self.idle_iterations + 1).is_power_of_two();
        let first = if is_copied { 0 } else { self.visited_before_effect };
        let is_current = |&index: &usize| invocation.repeats(&self.visited[index].invocation);
        match (first..self.visited.len()).rfind(is_current) {
            Some(index) if index >= self.visited_before_effect => {
                return Err(Cutoff::Spin(Repetition { construct, since: self.visited[index].events }));
            }
            Some(index) => self.revisited = Some((self.visited[index].clone(), construct)),
            None => {}
        }
        self.count(construct)?;
        // As in Brent's algorithm, snapshots at each power of two are enough to find every cycle.
        if is_copied {
            let deciding_reads = self.deciding_reads;
            self.visited.push(Rc::new(Snapshot { invocation: invocation.clone(), events, deciding_reads }));
        }
        Ok(())
    }

    /// The same for a loop with a subgroup operation. Which lanes meet there depends on how many iterations each
    /// has made, so no earlier state is like a later one.
    pub(super) fn repeat_with_subgroup(&mut self, construct: Inst) -> Result<(), Cutoff> {
        self.visited.clear();
        self.attempts.clear();
        (self.visited_before_effect, self.revisited) = (0, None);
        self.count(construct)
    }

    fn count(&mut self, construct: Inst) -> Result<(), Cutoff> {
        (self.idle_iterations, self.has_looped) = (self.idle_iterations + 1, true);
        if self.idle_iterations > MAX_IDLE_ITERATIONS {
            return Err(Cutoff::Limit(Completeness::TooLong, None));
        }
        self.latest_loop = Some(construct);
        if !self.repeated.contains(&construct) {
            self.repeated.push(construct);
        }
        Ok(())
    }

    /// Notes an access that is control dependent on `deciding_reads` of the thread's reads.
    pub(super) fn access(&mut self, deciding_reads: usize, bound: u32) -> Result<(), Cutoff> {
        self.idle_iterations = 0;
        let (repeated, revisited) = (std::mem::take(&mut self.repeated), self.revisited.take());
        if repeated.is_empty() {
            return Ok(());
        }
        // A loop that branches on nothing newly read has a fixed count, or else no way out.
        let is_undecided = std::mem::replace(&mut self.deciding_reads, deciding_reads) == deciding_reads;
        let has_no_way_out =
            revisited.as_ref().is_some_and(|(then, _)| then.deciding_reads == deciding_reads);
        if is_undecided && !has_no_way_out {
            return Ok(());
        }
        let repetition = revisited.map(|(then, construct)| Repetition { construct, since: then.events });
        self.counted.extend(&repeated);
        let passes = |construct| self.counted.iter().filter(|&counted| counted == construct).count();
        match repeated.iter().any(|construct| passes(construct) > bound as usize) {
            true => Err(Cutoff::Limit(Completeness::LoopBound, repetition)),
            false => Ok(()),
        }
    }

    /// Notes a read, and stops the thread if that only [retries](super::retries) an earlier one.
    pub(super) fn read(
        &mut self,
        read: &Event,
        invocation: &Invocation<'a>,
        events: usize,
        cells: &mut RetriedCells,
    ) -> Result<(), Cutoff> {
        match self.attempts.read(read, invocation, events, cells).zip(self.latest_loop) {
            Some((since, construct)) => Err(Cutoff::Spin(Repetition { construct, since })),
            None => Ok(()),
        }
    }

    /// Notes something that other threads can tell has happened.
    pub(super) fn effect(&mut self) {
        self.visited_before_effect = self.visited.len();
        self.attempts.clear();
        self.idle_iterations = 0;
    }
}
