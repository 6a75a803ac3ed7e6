//! Picks the events of an execution that its witness shows.
//!
//! A shader's execution has hundreds of events, and a handful explain a race. So a witness starts from the events
//! that the result is about, and adds the writes that those read from.

use rustc_hash::FxHashMap;

use crate::execution::{Cell, Dependence, ExecutionGraph, MemoryObject, Sets};

/// For a race: the two accesses, the atomics and barriers around them that fail to order them, and the reads of
/// other threads' writes that have led to them.
pub(crate) fn of_race(graph: &ExecutionGraph, (a, b): (usize, usize)) -> Vec<bool> {
    let (events, mut seeds) = (&graph.events, vec![a, b]);
    for access in [a, b] {
        let Some(thread) = events[access].thread() else { continue };
        let own: Vec<_> = (0..graph.len()).filter(|&event| events[event].thread() == Some(thread)).collect();
        let is_barrier = |&&event: &&usize| events[event].is(Sets::CBAR);
        let from = own.iter().filter(is_barrier).rfind(|&&event| event < access).map_or(0, |&event| event);
        let to =
            own.iter().filter(is_barrier).find(|&&event| event > access).map_or(graph.len(), |&event| event);
        seeds.extend(
            own.iter().filter(|&&event| (from..=to).contains(&event) && events[event].may_synchronize()),
        );
        seeds.extend(foreign_causes(graph, access));
    }
    with_sources(graph, seeds)
}

/// The reads of other threads' writes that decide whether and where an access happens, with the writes of those that
/// are updates. A value is followed back through plain memory, such as a shared `is_last` that an atomic has decided.
fn foreign_causes(graph: &ExecutionGraph, access: usize) -> Vec<usize> {
    let events = &graph.events;
    let thread_of = |event: usize| -> Vec<_> {
        (0..graph.len()).filter(|&other| events[other].thread() == events[event].thread()).collect()
    };
    let (mut causes, mut is_seen) = (Vec::new(), vec![false; graph.len()]);
    let mut pending = vec![(access, &[Dependence::Address, Dependence::Control][..])];
    while let Some((event, kinds)) = pending.pop() {
        let own = thread_of(event);
        for &place in kinds.iter().flat_map(|&how| events[event].depends_on(how)) {
            let read = own[place];
            let Some(write) = events[read].source.filter(|&write| events[write].thread().is_some()) else {
                continue;
            };
            if events[write].thread() != events[read].thread() {
                causes.push(read);
                let is_its_write =
                    |&&next: &&usize| events[read].is(Sets::RMW) && events[next].is(Sets::RMW | Sets::W);
                causes.extend(own.get(place + 1).filter(is_its_write));
            }
            if !events[write].is(Sets::ATOM) && !std::mem::replace(&mut is_seen[write], true) {
                pending.push((write, &[Dependence::Data, Dependence::Control]));
            }
        }
    }
    causes
}

/// For an outcome or a fault: the atomics, the accesses that race, those of the words of buffers that are written,
/// the last event of each thread that has not ended, and the barriers of the threads that meet in one of those.
pub(crate) fn of_ending(graph: &ExecutionGraph, racing: &[(usize, usize)], has_ended: bool) -> Vec<bool> {
    let events = &graph.events;
    let is_result =
        |cell: Cell| matches!(cell.object, MemoryObject::Buffer(_)) && graph.writes_to(cell).count() > 1;
    let is_seed = |&event: &usize| {
        events[event].thread().is_some()
            && (events[event].is(Sets::ATOM) || events[event].cell.is_some_and(is_result))
    };
    let mut seeds: Vec<_> =
        (0..graph.len()).filter(is_seed).chain(racing.iter().flat_map(|&(a, b)| [a, b])).collect();
    if !has_ended {
        let last = |thread| events.iter().rposition(|event| event.thread() == Some(thread));
        seeds.extend((0..graph.threads.placements.len()).filter_map(last));
    }
    let mut matters = with_sources(graph, seeds);

    let mut threads_at: FxHashMap<Cell, u64> = FxHashMap::default();
    for event in events.iter().zip(&matters).filter_map(|(event, &matters)| matters.then_some(event)) {
        if let Some((cell, thread)) = event.cell.zip(event.thread()) {
            *threads_at.entry(cell).or_default() |= 1 << thread;
        }
    }
    let communicating =
        threads_at.values().filter(|mask| mask.count_ones() > 1).fold(0, |all, mask| all | mask);
    for (event, matters) in events.iter().zip(&mut matters) {
        *matters |=
            event.cell.is_none() && event.thread().is_some_and(|thread| communicating >> thread & 1 == 1);
    }
    matters
}

/// Marks these events, the write that each marked read takes, and the read of each marked update.
fn with_sources(graph: &ExecutionGraph, mut pending: Vec<usize>) -> Vec<bool> {
    let mut matters = vec![false; graph.len()];
    while let Some(event) = pending.pop() {
        if !std::mem::replace(&mut matters[event], true) {
            pending.extend(graph.events[event].source);
            if graph.events[event].is(Sets::RMW | Sets::W) {
                pending.extend(graph.previous(event));
            }
        }
    }
    matters
}
