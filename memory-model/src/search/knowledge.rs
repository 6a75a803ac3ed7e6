//! What the search has learnt of a program: where accesses split, and what each thread may write.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tepui_exec::Datum;
use tepui_ir::Inst;

use super::cell_of;
use crate::event::{Cell, Dependence, Event, Space};
use crate::thread::Thread;

/// One thread's writes to one cell, of one kind.
#[derive(Debug, Default)]
pub(super) struct Writer {
    pub(super) thread: usize,
    /// The [outline](Event::outline) that they share.
    pub(super) write: Event,
    /// The most writes to the cell that the thread has made, up to and including such a write.
    pub(super) most: usize,
    /// The instructions that have made such a write, or an event before one. Each has the barriers that have
    /// always come between the two.
    pub(super) follows: FxHashMap<Inst, Vec<Rc<Event>>>,
    /// What it has written without the help of a cycle.
    pub(super) values: BTreeSet<Datum>,
    /// Whether what it writes has been computed from a read, so that a cycle could make it anything.
    pub(super) is_computed: bool,
}

impl Writer {
    /// The barriers that a thread passes before such a write, or `None` if it has no such write ahead.
    pub(super) fn way_from(&self, thread: &Thread) -> Option<&[Rc<Event>]> {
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
pub(crate) struct Knowledge {
    /// Every offset at which some access starts or ends.
    edges: BTreeSet<(Space, usize)>,
    /// The cells that have been handed out.
    cells: BTreeSet<Cell>,
    writers: FxHashMap<Cell, Vec<Writer>>,
    /// Whether a writer or a value was added, so that a choice may have been missed.
    pub(super) has_grown: bool,
    /// Whether a cell that was handed out has been split, so that executions so far are wrong.
    pub(super) has_split: bool,
    /// The steps that threads have spent on loops and other computing, since that was last charged to the budget.
    pub(crate) computing: u64,
}

impl Knowledge {
    /// The cells that make up an access, in order.
    pub(crate) fn split(&mut self, Cell { space, offset, size }: Cell) -> Vec<Cell> {
        for edge in [offset, offset + size] {
            if self.edges.insert((space, edge)) {
                let before = self.cells.range(..Cell { space, offset: edge, size: 0 }).next_back();
                self.has_split |=
                    before.is_some_and(|cell| cell.space == space && cell.offset + cell.size > edge);
            }
        }
        let edges: Vec<_> =
            self.edges.range((space, offset)..=(space, offset + size)).map(|edge| edge.1).collect();
        let cells: Vec<_> =
            edges.windows(2).map(|ends| Cell { space, offset: ends[0], size: ends[1] - ends[0] }).collect();
        self.cells.extend(&cells);
        cells
    }

    pub(super) fn start_round(&mut self) {
        if self.has_split {
            self.cells.clear();
            self.writers.clear();
        }
        (self.has_grown, self.has_split) = (false, false);
    }

    pub(super) fn writers(&self, cell: Cell) -> &[Writer] {
        self.writers.get(&cell).map_or(&[], Vec::as_slice)
    }

    /// Records the write that a thread is about to make.
    pub(super) fn record(&mut self, write: &Event, by: &Thread, is_grounded: bool) {
        let count = by.writes_to(cell_of(write)) + 1;
        let is_computed = !write.depends_on(Dependence::Data).is_empty();
        let writer = self.writer(write);
        let mut has_grown = count > writer.most || is_computed && !writer.is_computed;
        writer.most = writer.most.max(count);
        writer.is_computed |= is_computed;
        let insts = by.history().iter().copied().chain(write.origin.map(|(_, inst)| inst));
        for (place, inst) in insts.enumerate() {
            let mut between = by.barriers_after(place);
            match writer.follows.entry(inst) {
                Entry::Vacant(entry) => {
                    entry.insert(between.cloned().collect());
                    has_grown = true;
                }
                Entry::Occupied(mut entry) => {
                    let count = entry.get().len();
                    entry.get_mut().retain(|known| between.any(|barrier| barrier == known));
                    has_grown |= entry.get().len() < count;
                }
            }
        }
        self.has_grown |= has_grown;
        if is_grounded || !is_computed {
            self.record_value(write);
        }
    }

    /// Records that a thread can write this value without the help of a cycle.
    pub(super) fn record_value(&mut self, write: &Event) {
        self.has_grown |= self.writer(write).values.insert(write.value);
    }

    fn writer(&mut self, write: &Event) -> &mut Writer {
        let (thread, write) = (write.thread().expect("no initial write is recorded"), write.outline());
        let writers = self.writers.entry(cell_of(&write)).or_default();
        let index = writers.iter().position(|writer| writer.write == write).unwrap_or_else(|| {
            writers.push(Writer { thread, write, ..Writer::default() });
            writers.len() - 1
        });
        &mut writers[index]
    }
}
