//! Describes an execution for the user: turns its graph into a witness, and a bad ending into a fault.

use std::collections::BTreeSet;
use std::fmt::Write;

use tepui_exec::NamedScalar;
use tepui_ir::{Op, Scope};

use crate::cat::Evaluation;
use crate::execution::{Cell, Event, ExecutionGraph, MemoryObject, Sets, UPDATE_TAG};
use crate::relevance;
use crate::results::fault::{Fault, FaultKey, FaultKind, StuckThread, StuckThreadKey};
use crate::results::report::number;
use crate::results::witness::{Witness, WitnessEdge, WitnessEvent};
use crate::search::{Ending, StuckState, Stuckness};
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
    let other = match event.tangle {
        Some(_) if !event.is(Sets::F) => "subgroup operation",
        None if is_of_control_barrier(subject, event) => "fence implied by GLSL450",
        _ => "fence",
    };
    let kind = kinds.iter().find(|kind| event.is(kind.0)).map_or(other, |kind| kind.1);
    let Some((cell, object)) = event.cell.zip(event.reference) else { return kind.into() };
    let cell = Cell { object, ..cell };
    let scalar = subject.scalar(cell).or_else(|| accessed_scalar(subject, event));
    let value = match event.value.undefined() {
        mask if mask == 0 || mask.count_ones() as usize == 8 * cell.size => {
            typed(scalar.as_ref(), event.value.defined())
        }
        mask => format!("{} with {mask:#x} undefined", event.value.bits()),
    };
    format!("{kind} {} = {value}", scalar.and_then(|it| it.name).unwrap_or_else(|| subject.cell_name(cell)))
}

fn is_of_control_barrier(subject: &Subject, event: &Event) -> bool {
    let op = event.origin.filter(|_| subject.test.is_none()).map(|(_, inst)| subject.module().op(inst));
    matches!(op, Some(Op::Barrier(barrier)) if barrier.execution.is_some_and(|it| it != Scope::Invocation))
}

/// A value as text, by its type if that is known.
pub(crate) fn typed(scalar: Option<&NamedScalar>, bits: Option<u64>) -> String {
    scalar.zip(bits).map_or_else(|| number(bits), |(scalar, bits)| scalar.value(bits))
}

/// The type of scalar that an access's instruction loads or stores, for memory that no variable describes.
fn accessed_scalar(subject: &Subject, event: &Event) -> Option<NamedScalar> {
    let (module, (_, inst), cell) = (subject.module(), event.origin?, event.cell?);
    let value = module.results(inst).first().copied().or_else(|| module.operands(inst).last().copied())?;
    let (types, ty) = (module.types(), module.type_of(value));
    let scalar = (module.op(inst).access().is_some() && types.is_primitive(ty)).then(|| types.scalar(ty))?;
    (types.bits(scalar) as usize == 8 * cell.size)
        .then(|| NamedScalar::unnamed(types.kind(scalar), cell.size))
}

fn witness_event(subject: &Subject, event: &Event, time: usize, matters: bool) -> WitnessEvent {
    let mut implied = Sets::R | Sets::W | Sets::IW | Sets::CBAR | Sets::AVDEVICE | Sets::VISDEVICE;
    // Every atomic is in these.
    implied.set(Sets::NONPRIV | Sets::AV | Sets::VIS, event.is(Sets::ATOM));
    let own = event.tags.iter().flat_map(|tags| tags.iter()).filter(|tag| Sets::from_name(tag).is_none());
    let mut sets: Vec<_> = subject.dialect().labels(event.sets - implied).collect();
    sets.extend(own.map(|tag| &**tag).filter(|&tag| tag != UPDATE_TAG));
    let location = event.origin.and_then(|(_, inst)| subject.module().location(inst));
    let line = location.and(event.origin).map(|(_, inst)| subject.place(inst));
    WitnessEvent {
        thread: event.thread(),
        action: action(subject, event),
        sets: sets.join(" "),
        line,
        matters,
        time,
        instance: event.instance,
    }
}

/// Lists the events and relations of an execution. `flagged` is a flag's name and the pair of events to mark.
pub(crate) fn witness(
    subject: &Subject,
    graph: &ExecutionGraph,
    evaluation: &mut Evaluation,
    flagged: Option<(&str, (usize, usize))>,
) -> Witness {
    witness_of(subject, graph, evaluation, flagged, true)
}

/// The witness of a fault, which also shows where each thread has got to.
pub(crate) fn fault_witness(
    subject: &Subject,
    graph: &ExecutionGraph,
    evaluation: &mut Evaluation,
) -> Witness {
    witness_of(subject, graph, evaluation, None, false)
}

fn witness_of(
    subject: &Subject,
    graph: &ExecutionGraph,
    evaluation: &mut Evaluation,
    flagged: Option<(&str, (usize, usize))>,
    has_ended: bool,
) -> Witness {
    let matters = match flagged {
        // A litmus test has no event that its author did not put there for a reason.
        _ if subject.test.is_some() => vec![true; graph.len()],
        Some((_, pair)) => relevance::of_race(graph, pair),
        None => {
            let racing: Vec<_> = evaluation.flags().into_iter().filter_map(|(_, pair)| pair).collect();
            relevance::of_ending(graph, &racing, has_ended)
        }
    };
    let mut order: Vec<_> = (0..graph.len()).collect();
    order.sort_by_key(|&event| graph.events[event].thread());
    let mut ranks = vec![0; graph.len()];
    order.iter().enumerate().for_each(|(rank, &event)| ranks[event] = rank);

    let mut edges = Vec::new();
    let mut add = |relation: &str, (a, b): (usize, usize), is_flagged| {
        edges.push(WitnessEdge { relation: relation.into(), ends: (ranks[a], ranks[b]), is_flagged });
    };
    let partial = evaluation.partial_coherence();
    let overwriter = |write: usize| {
        let mut later = graph.writes_to(graph.events[write].cell?).skip_while(|&w| w != write).skip(1);
        later.find(|&next| partial.as_ref().is_none_or(|pairs| pairs.contains(&(write, next))))
    };
    let sources = || order.iter().filter_map(|&read| Some((graph.events[read].source?, read)));
    sources().for_each(|pair| add("rf", pair, false));
    for &write in &order {
        overwriter(write).into_iter().for_each(|next| add("co", (write, next), false));
    }
    for (write, read) in sources().filter(|&(_, read)| !graph.events[read].is(Sets::RMW)) {
        overwriter(write).into_iter().for_each(|next| add("fr", (read, next), false));
    }
    for (name, pairs) in evaluation.shown() {
        let pairs = pairs
            .iter()
            .copied()
            .filter(|&pair| name != "sw" || !is_implied_by_a_barrier(graph, &pairs, pair));
        pairs.for_each(|pair| add(name, pair, false));
    }
    flagged.into_iter().for_each(|(flag, pair)| add(flag, pair, true));

    let threads = graph.threads.placements.iter().map(|thread| thread.name.clone()).collect();
    Witness {
        threads,
        events: order
            .iter()
            .map(|&event| witness_event(subject, &graph.events[event], event, matters[event]))
            .collect(),
        edges,
        title: None,
        fates: Vec::new(),
    }
}

/// Whether two different control barriers synchronize only because one of their threads has met the other's there.
/// `pairs` are sorted.
fn is_implied_by_a_barrier(graph: &ExecutionGraph, pairs: &[(usize, usize)], (a, b): (usize, usize)) -> bool {
    let events = &graph.events;
    let counterpart = |of: usize, beside: usize| {
        events
            .iter()
            .position(|it| (it.instance, it.thread()) == (events[of].instance, events[beside].thread()))
    };
    let is_listed = |pair| pairs.binary_search(&pair).is_ok();
    events[a].instance.zip(events[b].instance).is_some_and(|(first, second)| first != second)
        && (counterpart(a, b).is_some_and(|met| met < b && is_listed((a, met)))
            || counterpart(b, a).is_some_and(|met| met > a && is_listed((met, b))))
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
    let polls = match &stuck.how {
        Stuckness::Spins(reads) => {
            let cells = reads.iter().filter(|read| read.is(Sets::ATOM)).filter_map(|read| read.cell);
            Some(cells.filter(|cell| matches!(cell.object, MemoryObject::Buffer(_))).collect())
        }
        _ => None,
    };
    StuckThreadKey { thread: stuck.thread, polls, is_starved: matches!(stuck.how, Stuckness::Starved { .. }) }
}

fn stuck_thread(subject: &Subject, &StuckState { name, inst, ref how, .. }: &StuckState) -> StuckThread {
    let action = match how {
        Stuckness::AtBarrier => "waits at a barrier".into(),
        Stuckness::AtSubgroupOperation => "waits for its subgroup".into(),
        Stuckness::Starved { has_started: false } => "is never started".into(),
        Stuckness::Starved { has_started: true } => "is never run again".into(),
        Stuckness::Spins(reads) if reads.is_empty() => "repeats a loop for ever".into(),
        Stuckness::Spins(reads) => {
            let reads: BTreeSet<_> = reads.iter().map(|read| action(subject, read)).collect();
            format!("spins on {}", Vec::from_iter(reads).join(", "))
        }
    };
    let location = subject.module().location(inst).cloned();
    StuckThread { thread: name.into(), action, inst, location, place: subject.place(inst) }
}

/// Describes the fault that an execution ends in. `cause` comes from [`fault_key`].
pub(crate) fn fault(subject: &Subject, ending: &Ending, cause: FaultKey, mut witness: Witness) -> Fault {
    let (kind, mut message, stuck) = match ending {
        Ending::Fault(finding) => (FaultKind::Undefined, finding.to_string(), Vec::new()),
        Ending::DivergentBarrier(inst) => {
            let message = format!("{}: not every invocation comes to this barrier", subject.place(*inst));
            (FaultKind::Undefined, message, Vec::new())
        }
        Ending::Hang(stuck) => {
            let threads = stuck.iter().map(|stuck| stuck.thread);
            let stuck: Vec<_> = stuck.iter().map(|stuck| stuck_thread(subject, stuck)).collect();
            let fate = |it: &StuckThread| match it.location {
                Some(_) => format!("{}\n{}", it.action, it.place),
                None => it.action.clone(),
            };
            witness.fates = threads.zip(stuck.iter().map(fate)).collect();
            (FaultKind::Hang, "hang: the execution never ends".into(), stuck)
        }
        Ending::Normal(_) | Ending::CutShort => unreachable!("such an ending is no fault"),
    };
    witness.title = Some(message.clone());
    for StuckThread { place, thread, action, .. } in &stuck {
        let _ = write!(message, "\n  {place}: {thread} {action}");
    }
    Fault { kind, message, stuck, witness, inputs: String::new(), cause }
}
