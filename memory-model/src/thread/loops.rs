//! Decides when a thread has gone round its loops enough.
//!
//! A thread that comes back to a state it was in, and has changed no memory since, only spins. An execution
//! that goes on from there has a shorter twin without those passes, so nothing is lost by dropping it.

use std::rc::Rc;

use tepui_exec::Invocation;
use tepui_ir::Inst;

use crate::Completeness;

/// The most passes through loops with no event in between.
const MOST_IDLE_PASSES: u32 = 1 << 16;

/// Why a thread was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cut {
    Spin,
    Limit(Completeness),
}

#[derive(Clone, Default)]
pub(super) struct Loops<'a> {
    /// Its states at the ends of passes, since it last changed anything.
    visited: Vec<Rc<Invocation<'a>>>,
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
    pub(super) fn repeat(&mut self, construct: Inst, invocation: &Invocation<'a>) -> Result<(), Cut> {
        if self.visited.iter().any(|earlier| invocation.repeats(earlier)) {
            return Err(Cut::Spin);
        }
        (self.idle_passes, self.has_looped) = (self.idle_passes + 1, true);
        if self.idle_passes > MOST_IDLE_PASSES {
            return Err(Cut::Limit(Completeness::TooLong));
        }
        // As in Brent's algorithm, ever rarer copies still find every cycle.
        if self.idle_passes.is_power_of_two() {
            self.visited.push(Rc::new(invocation.clone()));
        }
        if !self.repeated.contains(&construct) {
            self.repeated.push(construct);
        }
        Ok(())
    }

    /// Notes an access that `deciding_reads` of the thread's reads have led to.
    pub(super) fn access(&mut self, deciding_reads: usize, bound: u32) -> Result<(), Cut> {
        self.idle_passes = 0;
        let repeated = std::mem::take(&mut self.repeated);
        if repeated.is_empty()
            || std::mem::replace(&mut self.deciding_reads, deciding_reads) == deciding_reads
        {
            return Ok(());
        }
        self.counted.extend(&repeated);
        let passes = |construct| self.counted.iter().filter(|&counted| counted == construct).count();
        match repeated.iter().any(|construct| passes(construct) > bound as usize) {
            true => Err(Cut::Limit(Completeness::LoopBound)),
            false => Ok(()),
        }
    }

    /// Notes something that other threads can tell has happened.
    pub(super) fn effect(&mut self) {
        self.visited.clear();
        self.idle_passes = 0;
    }
}
