//! Summaries of the writes that each thread may make, learnt from the executions seen so far.
//!
//! A read uses them to decide whether a later write is worth waiting for, and which values to guess. A summary
//! only ever admits more, so the search repeats until none changes.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tepui_exec::Datum;
use tepui_ir::Inst;

use super::state::SearchState;
use super::symmetry::Symmetry;
use crate::execution::{Cell, Dependence, Event, cell_of};
use crate::thread::Thread;

/// Summarizes one thread's writes to one cell that differ only in their values and dependencies.
#[derive(Debug, Default)]
pub(super) struct WriteSummary {
    pub(super) thread: usize,
    /// The [static part](Event::static_part) that the writes share.
    pub(super) write: Event,
    /// The most writes to the cell that the thread has made, up to and including such a write.
    pub(super) most: usize,
    /// The instructions from which the thread has gone on to such a write. Each maps to the barriers that the
    /// thread has always passed on the way.
    pub(super) follows: FxHashMap<Inst, Vec<Rc<Event>>>,
    /// The values that have been written in executions with no value from thin air.
    pub(super) values: BTreeSet<Datum>,
    /// Whether what it writes has been computed from a read, so that a cycle could make it anything.
    pub(super) is_computed: bool,
    /// Whether the search has come to such a write, and not just the thread running alone.
    is_seen: bool,
}

/// How a thread has come to a write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Provenance {
    /// By running alone, on values from thin air.
    Alone,
    /// In an execution in which some read has guessed.
    Guessed,
    Grounded,
}

impl WriteSummary {
    /// The barriers that a thread passes before such a write, or `None` if it has no such write ahead.
    pub(super) fn barriers_before_write(&self, thread: &Thread) -> Option<&[Rc<Event>]> {
        let (_, next) = thread.action().event()?.origin?;
        self.follows.get(&next).filter(|_| self.writes_left(thread) > 0).map(Vec::as_slice)
    }

    pub(super) fn writes_left(&self, thread: &Thread) -> usize {
        self.most.saturating_sub(thread.writes_to(cell_of(&self.write)))
    }

    /// All that it can write, if that is known.
    pub(super) fn fixed_values(&self) -> Option<Vec<Datum>> {
        (!self.is_computed).then(|| self.values.iter().copied().collect())
    }
}

#[derive(Debug, Default)]
pub(super) struct WriteSummaries {
    pub(super) writers: FxHashMap<Cell, Vec<WriteSummary>>,
    /// The cells whose summaries a read has looked at in this round.
    pub(super) consulted: FxHashSet<Cell>,
    /// Whether one of those has changed since, in which case the round may have missed a choice.
    pub(super) has_grown: bool,
}

impl WriteSummaries {
    /// The summaries of the future writes that a read could read from.
    pub(super) fn future_writes<'s>(
        &'s self,
        state: &'s SearchState,
        read: &'s Event,
    ) -> impl Iterator<Item = &'s WriteSummary> {
        self.writers.get(&cell_of(read)).into_iter().flatten().filter(|writer| {
            let scheduled = &state.threads[writer.thread];
            let is_own = Some(writer.thread) == read.thread() && writer.write.reference == read.reference;
            !is_own && scheduled.is_running() && writer.barriers_before_write(&scheduled.thread).is_some()
        })
    }

    /// Whether a future write may have the value that a read has guessed. Each different value that its thread
    /// has guessed for the cell needs a write of its own, so enough writes must be left.
    pub(super) fn can_supply_guess(&self, state: &SearchState, guess: &Event) -> bool {
        let guessed = state.guessed_reads.iter().map(|&read| &state.graph.events[read]);
        let alike = guessed.filter(|it| {
            (it.thread(), it.cell, it.reference) == (guess.thread(), guess.cell, guess.reference)
        });
        let values: BTreeSet<_> = alike.map(|it| it.value).collect();
        let left = |writer: &WriteSummary| writer.writes_left(&state.threads[writer.thread].thread);
        values.len() <= self.future_writes(state, guess).map(left).sum()
            && self
                .future_writes(state, guess)
                .any(|writer| writer.is_computed || writer.values.contains(&guess.value))
    }

    pub(super) fn has_unseen_write(&self, cell: Cell) -> bool {
        self.writers.get(&cell).into_iter().flatten().any(|writer| !writer.is_seen)
    }

    /// Records the write that a thread is about to make. What one thread can do, so can those like it.
    pub(super) fn record(&mut self, write: &Event, by: &Thread, provenance: Provenance, symmetry: &Symmetry) {
        let thread = write.thread().expect("no initial write is recorded");
        if self.record_for(thread, write, by, provenance) {
            symmetry.like(thread).for_each(|other| _ = self.record_for(other, write, by, provenance));
        }
        if provenance == Provenance::Grounded || write.depends_on(Dependence::Data).is_empty() {
            self.record_value(write, symmetry);
        }
    }

    /// Adds a write to the summary for `thread`, and says whether that has changed.
    fn record_for(&mut self, thread: usize, write: &Event, by: &Thread, provenance: Provenance) -> bool {
        let count = by.writes_to(cell_of(write)) + 1;
        let is_computed = !write.depends_on(Dependence::Data).is_empty();
        let writer = self.writer(thread, write);
        let is_newly_seen = provenance != Provenance::Alone && !std::mem::replace(&mut writer.is_seen, true);
        let mut has_grown = count > writer.most || is_computed && !writer.is_computed;
        writer.most = writer.most.max(count);
        writer.is_computed |= is_computed;
        let insts = by.history().iter().copied().chain(write.origin.map(|(_, inst)| inst));
        for (place, inst) in insts.enumerate() {
            let mut between = by.barriers_after(place).map(|barrier| barrier.in_thread(thread));
            match writer.follows.entry(inst) {
                Entry::Vacant(entry) => {
                    entry.insert(between.map(Rc::new).collect());
                    has_grown = true;
                }
                Entry::Occupied(mut entry) => {
                    let count = entry.get().len();
                    entry.get_mut().retain(|known| between.any(|barrier| barrier == **known));
                    has_grown |= entry.get().len() < count;
                }
            }
        }
        self.has_grown |= has_grown && self.consulted.contains(&cell_of(write));
        has_grown || is_newly_seen
    }

    /// Records that a thread, and those like it, can write this value without the help of a cycle.
    pub(super) fn record_value(&mut self, write: &Event, symmetry: &Symmetry) {
        let thread = write.thread().expect("no initial write is recorded");
        if self.writer(thread, write).values.insert(write.value) {
            symmetry.like(thread).for_each(|other| _ = self.writer(other, write).values.insert(write.value));
            self.has_grown |= self.consulted.contains(&cell_of(write));
        }
    }

    fn writer(&mut self, thread: usize, write: &Event) -> &mut WriteSummary {
        let write = write.static_part().in_thread(thread);
        let writers = self.writers.entry(cell_of(&write)).or_default();
        let index = writers.iter().position(|writer| writer.write == write).unwrap_or_else(|| {
            writers.push(WriteSummary { thread, write, ..WriteSummary::default() });
            writers.len() - 1
        });
        &mut writers[index]
    }
}
