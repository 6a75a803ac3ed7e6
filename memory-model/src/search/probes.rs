//! Rules a choice out before the search branches on it, by evaluating the model on a few events.
//!
//! Most choices are absurd: a read takes a write that a barrier has long since replaced, or a write goes between
//! the two halves of an atomic update. An axiom that fails on some of an execution's events fails on the whole (see
//! `cat::evaluate`), so a *probe* picks the events that are likely to show the fault and asks the model about those
//! alone. That is sound under any model, and small probes recur, so their verdicts are cached.

use rustc_hash::FxHashMap;

use crate::cat::{Evaluation, Model};
use crate::execution::{Event, ExecutionGraph, Sets, cell_of};
use crate::options::MAX_EVENTS;
use crate::subject::PreparedSubject;
use crate::thread::SeenAccess;

/// The cache is emptied when its keys have this many events in all.
const MAX_CACHED_EVENTS: usize = 1 << 19;

#[derive(Default)]
pub(super) struct Prober {
    /// Whether the model allows these events, with these writes in coherence order.
    verdicts: FxHashMap<(Vec<Event>, Vec<usize>), bool>,
    cached_events: usize,
    /// The steps of the budget that evaluations have taken, and that the search has not yet charged.
    pub(super) uncharged_steps: u64,
}

impl Prober {
    /// Whether the model may allow the graph's newest access its source, or its place in coherence order.
    /// `rivals` are the writes to its cell that make that doubtful.
    pub(super) fn allows_newest(&mut self, model: &Model, graph: &ExecutionGraph, rivals: &[usize]) -> bool {
        let newest = graph.len() - 1;
        let access = &graph.events[newest];
        let own = graph.events[..newest]
            .iter()
            .rposition(|it| (it.thread(), it.cell) == (access.thread(), access.cell));
        let mut suspects: Vec<_> = rivals.iter().copied().chain(own).chain([newest]).collect();
        add_reads_of_updates(graph, &mut suspects);
        suspects.extend(suspects.iter().filter_map(|&event| graph.events[event].source).collect::<Vec<_>>());
        match access.is(Sets::ATOM) {
            true => self.allows(model, graph, suspects),
            false => self.allows_with_synchronization(model, graph, &suspects),
        }
    }

    /// Whether the model may allow these accesses, given what could synchronize them. The probe grows from the
    /// barriers, acquires and releases of their own threads, to those of all threads, to all atomics.
    pub(super) fn allows_with_synchronization(
        &mut self,
        model: &Model,
        graph: &ExecutionGraph,
        suspects: &[usize],
    ) -> bool {
        let events = &graph.events;
        let first = suspects.iter().copied().filter(|&event| !events[event].is(Sets::IW)).min().unwrap_or(0);
        let orders = |event: &Event| event.sets.intersects(Sets::ACQ | Sets::REL | Sets::CBAR);
        let is_own = |event: &Event| suspects.iter().any(|&it| events[it].thread() == event.thread());
        let stages: [&dyn Fn(&Event) -> bool; 3] =
            [&|it| orders(it) && is_own(it), &orders, &Event::may_synchronize];
        // A thread may have come to a control barrier long before the last one does.
        let is_met_later = |&event: &usize| {
            events[event].instance.is_some()
                && events[first..].iter().any(|it| it.instance == events[event].instance)
        };
        let nearby: Vec<_> = (0..first).filter(is_met_later).chain(first..graph.len()).collect();
        let mut tried = None;
        stages.iter().all(|is_kept| {
            let kept = nearby.iter().copied().filter(|&event| is_kept(&events[event]));
            let kept: Vec<_> = kept.chain(suspects.iter().copied()).collect();
            tried.replace(kept.len()) == Some(kept.len()) || self.allows(model, graph, kept)
        })
    }

    fn allows(&mut self, model: &Model, graph: &ExecutionGraph, mut kept: Vec<usize>) -> bool {
        add_reads_of_updates(graph, &mut kept);
        kept.sort_unstable();
        kept.dedup();
        let rank = |event: usize| kept.binary_search(&event).ok();
        let copy = |event: &Event| Event {
            source: event.source.and_then(rank),
            instance: event.instance,
            ..event.static_part()
        };
        let events = kept.iter().map(|&event| copy(&graph.events[event])).collect();
        let key = (events, graph.writes.iter().copied().filter_map(rank).collect());
        if let Some(&known) = self.verdicts.get(&key) {
            return known;
        }
        let part = ExecutionGraph { threads: graph.threads.clone(), events: key.0, writes: key.1 };
        let mut evaluation = Evaluation::new(model, &part, false);
        let verdict = evaluation.is_consistent();
        self.uncharged_steps +=
            super::steps_to_evaluate(part.len()) + evaluation.cost_of_choices().unwrap_or_default();
        drop(evaluation);
        self.cached_events += part.len();
        if self.cached_events > MAX_CACHED_EVENTS {
            self.verdicts.clear();
            self.cached_events = part.len();
        }
        self.verdicts.insert((part.events, part.writes), verdict);
        verdict
    }

    /// Whether the model may let a read, which is in one of these sets, read from a write that is not the newest.
    pub(super) fn allows_read(
        &mut self,
        model: &Model,
        graph: &mut ExecutionGraph,
        read: &Event,
        sets: &[Sets],
        write: usize,
    ) -> bool {
        let newest = graph.writes_to(cell_of(read)).next_back().unwrap_or(write);
        write == newest
            || sets.iter().any(|&sets| {
                graph.events.push(Event { sets, source: Some(write), ..read.static_part() });
                let verdict = self.allows_newest(model, graph, &[newest]);
                graph.events.pop();
                verdict
            })
    }

    /// Whether the model may let the newest event, a write, go at this index of the list of all writes.
    pub(super) fn allows_place(&mut self, model: &Model, graph: &mut ExecutionGraph, place: usize) -> bool {
        let (write, before) = (graph.len() - 1, graph.writes[place - 1]);
        let event = &graph.events[write];
        let after = graph.writes[place..].iter().copied().find(|&it| graph.events[it].cell == event.cell);
        let source =
            graph.previous(write).filter(|_| event.is(Sets::RMW)).and_then(|read| graph.events[read].source);
        if after.is_none() && source.is_none_or(|source| source == before) {
            return true;
        }
        graph.writes.insert(place, write);
        let verdict = self.allows_newest(model, graph, &[before, after.unwrap_or(before)]);
        graph.writes.remove(place);
        verdict
    }
}

/// Whether the model raises a flag for two accesses to a cell when at most control barriers order them.
pub(super) fn can_race(model: &Model, prepared: &PreparedSubject, mut accesses: [&SeenAccess; 2]) -> bool {
    accesses.sort_by_key(|access| access.barriers.len());
    let [earlier, later] = accesses;
    let [first, second] = accesses.map(|access| access.event.thread().expect("a thread's access"));
    // The invocations of a workgroup all pass the same barriers. The threads of a litmus test need not.
    let workgroup = |thread: usize| prepared.threads.placements[thread].groups[1];
    let are_in_step = prepared.subject.test.is_none()
        && first != second
        && workgroup(first) == workgroup(second)
        && earlier.barriers.iter().zip(&later.barriers).all(|(a, b)| a.in_thread(second) == **b);
    let between = if are_in_step { &later.barriers[earlier.barriers.len()..] } else { &[] };

    let cell = earlier.event.cell;
    let initial =
        Event { sets: Sets::W | Sets::IW, cell, reference: cell.map(|it| it.object), ..Event::default() };
    let alone = |access: &Event, source| Event {
        sets: access.sets - Sets::RMW,
        source: access.is(Sets::R).then_some(source),
        ..access.clone()
    };
    let mut events = vec![initial, alone(&earlier.event, 0)];
    events.extend(
        [first, second].iter().flat_map(|&thread| between.iter().map(move |it| it.in_thread(thread))),
    );
    events.push(alone(&later.event, usize::from(!between.is_empty() && earlier.event.is(Sets::W))));
    let writes = (0..events.len()).filter(|&event| events[event].is(Sets::W)).collect();
    let graph = ExecutionGraph { threads: prepared.threads.clone(), events, writes };
    // A model with choices raises flags only where it is consistent, which this graph need not be.
    let cannot_tell = graph.len() > MAX_EVENTS || model.has_choices() && model.has_flags();
    cannot_tell || !Evaluation::new(model, &graph, true).flags().is_empty()
}

/// The relation `rmw` pairs an update's write with the event before it, so that must be in any part of the graph.
fn add_reads_of_updates(graph: &ExecutionGraph, events: &mut Vec<usize>) {
    for index in 0..events.len() {
        if graph.events[events[index]].is(Sets::RMW | Sets::W) {
            events.extend(graph.previous(events[index]));
        }
    }
}
