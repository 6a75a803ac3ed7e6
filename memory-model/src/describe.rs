//! Describes an execution for the user: turns its graph into a witness, and a bad ending into a fault.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::cat::Evaluation;
use crate::execution::{Cell, Event, ExecutionGraph, MemoryObject, Sets, UPDATE_TAG};
use crate::results::fault::{Fault, FaultKey, FaultKind, StuckThread, StuckThreadKey};
use crate::results::report::number;
use crate::results::witness::{Witness, WitnessEdge, WitnessEvent};
use crate::search::{Ending, StuckState};
use crate::subject::Subject;

/// What an event does, such as `write data[2] = 1`.
pub(crate) fn action(subject: &Subject, event: &Event) -> String {
    let kinds = [
        (Sets::IW, "initially"),
        (Sets::R, "read"),
        (Sets::W, "write"),
        (Sets::CBAR, "control barrier"),
        (Sets::AVDEVICE, "make available to the device"),
        (Sets::VISDEVICE, "make visible from the device"),
    ];
    let kind = kinds.iter().find(|kind| event.is(kind.0)).map_or("fence", |kind| kind.1);
    let Some((cell, object)) = event.cell.zip(event.reference) else { return kind.into() };
    let value = match event.value.undefined() {
        mask if mask == 0 || mask.count_ones() as usize == 8 * cell.size => number(event.value.defined()),
        mask => format!("{} with {mask:#x} undefined", event.value.bits()),
    };
    format!("{kind} {} = {value}", subject.cell_name(Cell { object, ..cell }))
}

fn witness_event(subject: &Subject, event: &Event) -> WitnessEvent {
    let mut implied = Sets::R | Sets::W | Sets::IW | Sets::CBAR | Sets::AVDEVICE | Sets::VISDEVICE;
    // Every atomic is in these.
    implied.set(Sets::NONPRIV | Sets::AV | Sets::VIS, event.is(Sets::ATOM));
    let own = event.tags.iter().flat_map(|tags| tags.iter()).filter(|tag| Sets::from_name(tag).is_none());
    let mut sets: Vec<_> = subject.dialect().labels(event.sets - implied).collect();
    sets.extend(own.map(|tag| &**tag).filter(|&tag| tag != UPDATE_TAG));
    let location = event.origin.and_then(|(_, inst)| subject.module().location(inst));
    let line = location.and(event.origin).map(|(_, inst)| subject.place(inst));
    WitnessEvent { thread: event.thread(), action: action(subject, event), sets: sets.join(" "), line }
}

/// Lists the events and relations of an execution. `flagged` is a flag's name and the pair of events to mark.
pub(crate) fn witness(
    subject: &Subject,
    graph: &ExecutionGraph,
    evaluation: &mut Evaluation,
    flagged: Option<(&str, (usize, usize))>,
) -> Witness {
    let mut order: Vec<_> = (0..graph.len()).collect();
    order.sort_by_key(|&event| graph.events[event].thread());
    let mut ranks = vec![0; graph.len()];
    order.iter().enumerate().for_each(|(rank, &event)| ranks[event] = rank);

    let mut edges = Vec::new();
    let mut add = |relation: &str, (a, b): (usize, usize), is_flagged| {
        edges.push(WitnessEdge { relation: relation.into(), ends: (ranks[a], ranks[b]), is_flagged });
    };
    let overwriter =
        |write: usize| graph.writes_to(graph.events[write].cell?).skip_while(|&w| w != write).nth(1);
    let sources = || order.iter().filter_map(|&read| Some((graph.events[read].source?, read)));
    sources().for_each(|pair| add("rf", pair, false));
    for &write in &order {
        overwriter(write).into_iter().for_each(|next| add("co", (write, next), false));
    }
    for (write, read) in sources().filter(|&(_, read)| !graph.events[read].is(Sets::RMW)) {
        overwriter(write).into_iter().for_each(|next| add("fr", (read, next), false));
    }
    for (name, pairs) in evaluation.shown() {
        pairs.into_iter().for_each(|pair| add(name, pair, false));
    }
    flagged.into_iter().for_each(|(flag, pair)| add(flag, pair, true));

    let threads = graph.threads.placements.iter().map(|thread| thread.name.clone()).collect();
    Witness {
        threads,
        events: order.iter().map(|&event| witness_event(subject, &graph.events[event])).collect(),
        edges,
    }
}

/// Identifies the fault that an execution ends in, or gives `None` if it ends in none.
pub(crate) fn fault_key(ending: &Ending) -> Option<FaultKey> {
    match ending {
        Ending::Normal(_) | Ending::CutShort => None,
        Ending::Fault(finding) => Some(FaultKey::Undefined(finding.inst)),
        Ending::DivergentBarrier(inst) => Some(FaultKey::Undefined(*inst)),
        Ending::Hang(stuck) => {
            Some(FaultKey::Hang(stuck.iter().map(|it| (stuck_thread_key(it), it.inst)).collect()))
        }
    }
}

fn stuck_thread_key(stuck: &StuckState) -> StuckThreadKey {
    let polls = stuck.spins_on.as_ref().map(|reads| {
        let cells = reads.iter().filter(|read| read.is(Sets::ATOM)).filter_map(|read| read.cell);
        cells.filter(|cell| matches!(cell.object, MemoryObject::Buffer(_))).collect()
    });
    StuckThreadKey { thread: stuck.thread, polls }
}

fn stuck_thread(subject: &Subject, &StuckState { name, inst, ref spins_on, .. }: &StuckState) -> StuckThread {
    let action = match spins_on {
        None => "waits at a barrier".into(),
        Some(reads) if reads.is_empty() => "repeats a loop for ever".into(),
        Some(reads) => {
            let reads: BTreeSet<_> = reads.iter().map(|read| action(subject, read)).collect();
            format!("spins on {}", Vec::from_iter(reads).join(", "))
        }
    };
    let location = subject.module().location(inst).cloned();
    StuckThread { thread: name.into(), action, inst, location, place: subject.place(inst) }
}

/// Describes the fault that an execution ends in. `cause` comes from [`fault_key`].
pub(crate) fn fault(subject: &Subject, ending: &Ending, cause: FaultKey, witness: Witness) -> Fault {
    let (kind, mut message, stuck) = match ending {
        Ending::Fault(finding) => (FaultKind::Undefined, finding.to_string(), Vec::new()),
        Ending::DivergentBarrier(inst) => {
            let message = format!("{}: not every invocation comes to this barrier", subject.place(*inst));
            (FaultKind::Undefined, message, Vec::new())
        }
        Ending::Hang(stuck) => {
            let stuck = stuck.iter().map(|stuck| stuck_thread(subject, stuck)).collect();
            (FaultKind::Hang, "hang: the execution never ends".into(), stuck)
        }
        Ending::Normal(_) | Ending::CutShort => unreachable!("such an ending is no fault"),
    };
    for StuckThread { place, thread, action, .. } in &stuck {
        let _ = write!(message, "\n  {place}: {thread} {action}");
    }
    Fault { kind, message, stuck, witness, cause }
}
