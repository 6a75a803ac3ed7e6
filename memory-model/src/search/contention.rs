//! Learns which plain reads can race with a later write, so that the others need not wait for one.
//!
//! In a tiled product each read of the tile is followed by a write of the next tile, and waiting for that write
//! would double the search at every read. But a barrier lies between them, so no model lets the read see it.
//!
//! A plain read therefore starts out *uncontended*, and takes only the writes so far. Each new write is then held
//! against the earlier reads of its cell. If one of them does not lead to the write, by program order, reads-from
//! and barriers, the write could have come first. If it does, the model is asked whether the read could see the
//! write all the same. In either case the read's instruction becomes contended at that cell, and the round is
//! repeated. Like the summaries of writes, this only ever admits more.

use rustc_hash::FxHashSet;
use tepui_ir::Inst;

use super::probes::Prober;
use super::summaries::WriteSummaries;
use crate::cat::Model;
use crate::execution::{Cell, Event, ExecutionGraph, Sets, cell_of};

#[derive(Default)]
pub(super) struct Contention {
    /// Whether any read starts out uncontended.
    pub(super) is_tracked: bool,
    contended: FxHashSet<(Cell, Inst)>,
    /// The reads that have gone ahead without waiting.
    uncontended: FxHashSet<(Cell, Inst)>,
    /// Whether a read has become contended in this round.
    pub(super) has_grown: bool,
}

fn key(read: &Event) -> (Cell, Inst) {
    (cell_of(read), read.origin.expect("a thread's read").1)
}

impl Contention {
    /// Whether a read that is about to be made must consider later writes.
    pub(super) fn is_contended(&mut self, read: &Event) -> bool {
        if !self.is_tracked || read.is(Sets::ATOM) || self.contended.contains(&key(read)) {
            return true;
        }
        self.uncontended.insert(key(read));
        false
    }

    /// Holds the graph's newest event, a write, against the uncontended reads before it.
    pub(super) fn check_write(&mut self, model: &Model, graph: &mut ExecutionGraph, prober: &mut Prober) {
        let write = graph.len() - 1;
        for read in (0..write).filter(|_| self.is_tracked) {
            let (earlier, later) = (&graph.events[read], &graph.events[write]);
            if earlier.cell != later.cell
                || !earlier.is(Sets::R)
                || earlier.is(Sets::ATOM)
                || (earlier.thread(), earlier.reference) == (later.thread(), later.reference)
                || self.contended.contains(&key(earlier))
            {
                continue;
            }
            let could_see_it = !leads_to_newest(graph, read) || {
                let source = graph.events[read].source.replace(write);
                let verdict = prober.allows_with_synchronization(model, graph, &[read, write]);
                graph.events[read].source = source;
                verdict
            };
            if could_see_it {
                self.has_grown |= self.contended.insert(key(&graph.events[read]));
            }
        }
    }

    /// At the end of a round, makes reads wait for the writes that no execution has come to. Only a cycle can lead
    /// to those, and the read may be part of it.
    pub(super) fn check_unseen_writes(&mut self, summaries: &WriteSummaries) {
        for &(cell, inst) in &self.uncontended {
            if summaries.has_unseen_write(cell) {
                self.has_grown |= self.contended.insert((cell, inst));
            }
        }
    }
}

/// Whether a chain of program order, reads-from and control barriers goes from an event to the newest.
fn leads_to_newest(graph: &ExecutionGraph, start: usize) -> bool {
    let threads = graph.threads.placements.len();
    let (mut is_reached, mut is_thread_reached) = (vec![false; graph.len()], vec![false; threads]);
    let (mut reached_barriers, mut latest_barriers) = (Vec::new(), vec![None; threads]);
    for (index, event) in graph.events.iter().enumerate() {
        let Some(thread) = event.thread() else { continue };
        is_thread_reached[thread] |= index == start
            || event.source.is_some_and(|write| is_reached[write])
            || latest_barriers[thread].is_some_and(|instance| reached_barriers.contains(&instance));
        is_reached[index] = is_thread_reached[thread];
        if let Some(instance) = event.instance.filter(|_| !event.is_late) {
            latest_barriers[thread] = Some(instance);
            if is_reached[index] && !reached_barriers.contains(&instance) {
                reached_barriers.push(instance);
            }
        }
    }
    is_reached[graph.len() - 1]
}
