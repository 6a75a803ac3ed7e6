//! Stops a thread at its first failed attempt in a waiting loop, if nothing can race with the attempt.
//!
//! `loops` stops a thread after two like iterations, so executions keep one failed attempt of each kind, whose
//! accesses may race. With several threads at a lock, the ways to place those attempts multiply. But an attempt that
//! changes nothing, and has only atomics that race with nothing, adds nothing to a report. So a thread that comes
//! back to an atomic read in the state that it had there before is stopped at once.
//!
//! Whether an atomic can race depends on the other accesses to its cell. The search assumes that it cannot, and
//! checks that against the accesses that it has seen at the end of each round.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tepui_exec::Invocation;

use crate::execution::{Cell, Event, Sets, cell_of};

/// How many atomic reads back a thread is compared.
const MAX_ATTEMPTS: usize = 8;

/// The static part of an access, and the events of the control barriers that its thread had passed.
#[derive(Debug)]
pub(crate) struct SeenAccess {
    pub(crate) event: Event,
    pub(crate) barriers: Vec<Rc<Event>>,
}

#[derive(Debug, Default)]
pub(crate) struct RetriedCells {
    pub(crate) is_tracked: bool,
    /// The accesses that each cell has had.
    accesses: FxHashMap<Cell, Vec<SeenAccess>>,
    /// The cells of the attempts that threads have been stopped at.
    assumed: FxHashSet<Cell>,
    /// The cells with an atomic that can race.
    refuted: FxHashSet<Cell>,
}

impl RetriedCells {
    /// Notes an event that a thread has had, after these barriers of all kinds.
    pub(super) fn record(&mut self, event: &Event, barriers: &[(usize, Rc<Event>)]) {
        let Some(cell) = event.cell.filter(|_| self.is_tracked) else { return };
        // The events of one instruction are adjacent.
        let instructions = barriers.chunk_by(|a, b| a.1.origin == b.1.origin);
        let met = instructions.filter(|events| events.iter().any(|it| it.1.instance.is_some()));
        let met = met.flatten().map(|(_, barrier)| barrier);
        let is_same = |it: &SeenAccess| {
            (it.event.origin, it.event.sets, it.event.reference)
                == (event.origin, event.sets, event.reference)
                && it.barriers.iter().eq(met.clone())
        };
        let known = self.accesses.entry(cell).or_default();
        if !known.iter().any(is_same) {
            known.push(SeenAccess { event: event.static_part(), barriers: met.cloned().collect() });
        }
    }

    /// Checks the assumption for each cell, and says whether it has failed for any. `can_race` takes two accesses.
    pub(crate) fn refute(&mut self, mut can_race: impl FnMut(&SeenAccess, &SeenAccess) -> bool) -> bool {
        let count = self.refuted.len();
        for cell in self.assumed.drain() {
            let accesses = self.accesses.get(&cell).map_or(&[][..], Vec::as_slice);
            let mut pairs =
                accesses.iter().enumerate().flat_map(|(i, b)| accesses[..i].iter().map(move |a| (a, b)));
            if pairs
                .any(|(a, b)| (a.event.sets | b.event.sets).contains(Sets::W | Sets::ATOM) && can_race(a, b))
            {
                self.refuted.insert(cell);
            }
        }
        self.refuted.len() > count
    }
}

/// A thread's state at an atomic read, with the read's cell and the count of events before it.
struct Attempt<'a> {
    invocation: Invocation<'a>,
    cell: Cell,
    events: usize,
}

/// A thread's latest atomic reads, since it last had an effect or made an access that can race.
#[derive(Clone, Default)]
pub(super) struct Attempts<'a>(VecDeque<Rc<Attempt<'a>>>);

impl<'a> Attempts<'a> {
    /// Notes a read that follows `events` events. If it is a retry, this gives the count before the earlier one.
    pub(super) fn read(
        &mut self,
        read: &Event,
        invocation: &Invocation<'a>,
        events: usize,
        cells: &mut RetriedCells,
    ) -> Option<usize> {
        let cell = cell_of(read);
        if !cells.is_tracked || !read.is(Sets::ATOM) || cells.refuted.contains(&cell) {
            self.clear();
            return None;
        }
        if let Some(index) = self.0.iter().rposition(|earlier| invocation.retries(&earlier.invocation)) {
            cells.assumed.extend(self.0.range(index..).map(|attempt| attempt.cell));
            return Some(self.0[index].events);
        }
        if self.0.len() == MAX_ATTEMPTS {
            self.0.pop_front();
        }
        self.0.push_back(Rc::new(Attempt { invocation: invocation.clone(), cell, events }));
        None
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }
}
