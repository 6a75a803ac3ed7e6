//! Decides when a thread has gone round its loops enough.
//!
//! A thread that comes back to a state it was in, and has changed no memory since, only spins. An execution
//! that goes on from there has a shorter twin without those passes, so the thread is stopped. If it has changed
//! memory, other threads may have seen that, so it goes on until the loop bound. Either way the search is told
//! which events repeat, and decides from them whether the thread would go on for ever.

use std::rc::Rc;

use tepui_exec::Invocation;
use tepui_ir::Inst;

use crate::Completeness;

/// The most passes through loops with no event in between.
const MOST_IDLE_PASSES: u32 = 1 << 16;

/// At the end of a pass through `construct`, a thread is back in the state that it had after `since` events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Repetition {
    pub(crate) construct: Inst,
    pub(crate) since: usize,
}

/// Why a thread was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cut {
    /// It repeats itself, and changes no memory.
    Spin(Repetition),
    /// It has reached a limit of the search, perhaps while it repeats itself.
    Limit(Completeness, Option<Repetition>),
}

/// A thread's state at the end of a pass, and its counts then.
struct Snapshot<'a> {
    invocation: Invocation<'a>,
    events: usize,
    deciding_reads: usize,
}

#[derive(Clone, Default)]
pub(super) struct Loops<'a> {
    visited: Vec<Rc<Snapshot<'a>>>,
    /// How many of those came before it last changed anything.
    visited_before_effect: usize,
    /// The one of those that it has come back to since its last access, and at the end of which loop's pass.
    revisited: Option<(Rc<Snapshot<'a>>, Inst)>,
    idle_passes: u32,
    /// The loops that it has repeated since its last access.
    repeated: Vec<Inst>,
    /// A loop for each pass that counts against the bound.
    counted: Vec<Inst>,
    /// How many reads had decided its branches, as of the pass before.
    deciding_reads: usize,
    pub(super) has_looped: bool,
}

impl<'a> Loops<'a> {
    /// Notes the end of a pass through a loop, by a thread that has had `events` events.
    pub(super) fn repeat(
        &mut self,
        construct: Inst,
        invocation: &Invocation<'a>,
        events: usize,
    ) -> Result<(), Cut> {
        // A long computation is compared with the states before its last effect only as often as it is copied.
        let is_copied = (self.idle_passes + 1).is_power_of_two();
        let first = if is_copied { 0 } else { self.visited_before_effect };
        let is_current = |&index: &usize| invocation.repeats(&self.visited[index].invocation);
        match (first..self.visited.len()).rfind(is_current) {
            Some(index) if index >= self.visited_before_effect => {
                return Err(Cut::Spin(Repetition { construct, since: self.visited[index].events }));
            }
            Some(index) => self.revisited = Some((self.visited[index].clone(), construct)),
            None => {}
        }
        (self.idle_passes, self.has_looped) = (self.idle_passes + 1, true);
        if self.idle_passes > MOST_IDLE_PASSES {
            return Err(Cut::Limit(Completeness::TooLong, None));
        }
        // As in Brent's algorithm, ever rarer copies still find every cycle.
        if is_copied {
            let deciding_reads = self.deciding_reads;
            self.visited.push(Rc::new(Snapshot { invocation: invocation.clone(), events, deciding_reads }));
        }
        if !self.repeated.contains(&construct) {
            self.repeated.push(construct);
        }
        Ok(())
    }

    /// Notes an access that `deciding_reads` of the thread's reads have led to.
    pub(super) fn access(&mut self, deciding_reads: usize, bound: u32) -> Result<(), Cut> {
        self.idle_passes = 0;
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
            true => Err(Cut::Limit(Completeness::LoopBound, repetition)),
            false => Ok(()),
        }
    }

    /// Notes something that other threads can tell has happened.
    pub(super) fn effect(&mut self) {
        self.visited_before_effect = self.visited.len();
        self.idle_passes = 0;
    }
}
