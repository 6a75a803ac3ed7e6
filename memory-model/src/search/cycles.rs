//! Asks the model whether load buffering is possible at all, before any value is guessed.
//!
//! When every thread waits, each must read from a write that comes after another thread's waiting read, so some
//! of these reads and writes form a cycle. Every execution that goes on from here contains such a cycle. This
//! file enumerates the possible cycles, and evaluates the model on the events of each alone. If the model rejects
//! them all, as any model does for threads that spin on one lock, the search backtracks.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::state::SearchState;
use super::summaries::{WriteSummaries, WriteSummary};
use crate::cat::{Evaluation, Model};
use crate::error::Error;
use crate::execution::{Event, ExecutionGraph};
use crate::options::MAX_EVENTS;
use crate::thread::ThreadContext;

/// How many edges are followed from one read. After that, guessing is cheaper than looking further.
const MAX_TRIES: usize = 2000;

/// A possible reads-from edge: a waiting read, and a future write that it may read from.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ReadsFromEdge {
    read: Event,
    /// The barriers that the writing thread passes before the write.
    barriers: Vec<Rc<Event>>,
    write: Event,
}

/// Caches whether the model allows each cycle of edges.
#[derive(Default)]
pub(super) struct CycleCache {
    /// The index of each edge in `edges`.
    numbers: FxHashMap<ReadsFromEdge, usize>,
    edges: Vec<ReadsFromEdge>,
    is_allowed: FxHashMap<Vec<usize>, bool>,
}

impl CycleCache {
    /// The first waiting thread that can be part of a cycle.
    pub(super) fn first_in_a_cycle(
        &mut self,
        model: &Model,
        state: &SearchState,
        summaries: &WriteSummaries,
        context: &mut ThreadContext,
    ) -> Result<Option<usize>, Error> {
        let mut edges = vec![Vec::new(); state.threads.len()];
        for (thread, read) in state.waiting_reads() {
            let predict = |writer: &WriteSummary| {
                let barriers =
                    writer.barriers_before_write(&state.threads[writer.thread].thread).unwrap_or_default();
                (barriers.to_vec(), writer.write.clone(), writer.fixed_values())
            };
            let writes: Vec<_> = summaries.future_writes(state, read).map(predict).collect();
            for (barriers, write, values) in writes {
                for sets in state.threads[thread].thread.possible_sets(values, context)? {
                    let read = Event { sets, ..read.static_part() };
                    let edge = ReadsFromEdge { read, barriers: barriers.clone(), write: write.clone() };
                    edges[thread].push(self.number(edge));
                }
            }
        }
        Ok((0..edges.len()).find(|&thread| {
            let mut walk = CycleFinder { model, state, edges: &edges, path: Vec::new(), tries: 0 };
            walk.closes(self, thread, thread)
        }))
    }

    fn number(&mut self, edge: ReadsFromEdge) -> usize {
        *self.numbers.entry(edge).or_insert_with_key(|edge| {
            self.edges.push(edge.clone());
            self.edges.len() - 1
        })
    }

    fn allows(&mut self, model: &Model, state: &SearchState, cycle: &[usize]) -> bool {
        if let Some(&known) = self.is_allowed.get(cycle) {
            return known;
        }
        // The reads come first, since each is before its thread's write.
        let edges = || cycle.iter().map(|&edge| &self.edges[edge]);
        let mut events: Vec<_> = edges().map(|edge| edge.read.clone()).collect();
        for (read, edge) in edges().enumerate() {
            events.extend(edge.barriers.iter().map(|barrier| Event::clone(barrier)));
            events[read].source = Some(events.len());
            events.push(edge.write.clone());
        }
        let graph = ExecutionGraph { threads: state.graph.threads.clone(), events, writes: Vec::new() };
        let verdict = graph.len() > MAX_EVENTS || Evaluation::new(model, &graph, false).is_consistent();
        self.is_allowed.insert(cycle.to_vec(), verdict);
        verdict
    }
}

/// A depth-first search for a cycle of edges that the model allows.
struct CycleFinder<'a> {
    model: &'a Model,
    state: &'a SearchState<'a>,
    /// For each thread, the edges of its waiting read.
    edges: &'a [Vec<usize>],
    path: Vec<usize>,
    tries: usize,
}

impl CycleFinder<'_> {
    /// Whether the path, which has come to `thread`, may lead back to `start` in a way that is allowed.
    fn closes(&mut self, cycles: &mut CycleCache, start: usize, thread: usize) -> bool {
        self.edges[thread].iter().any(|&edge| {
            self.tries += 1;
            self.path.push(edge);
            let writer = cycles.edges[edge].write.thread().expect("a thread's write");
            // Cycles through an earlier thread have been tried from there.
            let is_new =
                writer > start && !self.path.iter().any(|&it| cycles.edges[it].read.thread() == Some(writer));
            let closes = self.tries > MAX_TRIES
                || writer == start && cycles.allows(self.model, self.state, &self.path)
                || is_new && self.closes(cycles, start, writer);
            self.path.pop();
            closes
        })
    }
}
