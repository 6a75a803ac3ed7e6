//! One execution, as text or as a Graphviz picture.

use std::fmt::{self, Write};

use crate::cat::Evaluation;
use crate::event::{Cell, Event, Graph, Sets};
use crate::subject::Subject;

/// An execution that shows how an outcome, a race or a fault comes about. `Display` lists its events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Witness {
    threads: Vec<String>,
    /// Initial writes first, and then each thread's events in program order.
    events: Vec<Node>,
    edges: Vec<Edge>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Node {
    thread: Option<usize>,
    action: String,
    sets: String,
    line: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Edge {
    relation: String,
    ends: (usize, usize),
    is_flagged: bool,
}

pub(crate) fn number(value: Option<impl fmt::Display>) -> String {
    value.map_or("undefined".into(), |value| value.to_string())
}

/// What an event does, such as `write data[2] = 1`.
pub(crate) fn describe(subject: &Subject, event: &Event) -> String {
    let kinds = [
        (Sets::IW, "initially"),
        (Sets::R, "read"),
        (Sets::W, "write"),
        (Sets::CBAR, "control barrier"),
        (Sets::AVDEVICE, "make available to the device"),
        (Sets::VISDEVICE, "make visible from the device"),
    ];
    let kind = kinds.iter().find(|kind| event.is(kind.0)).map_or("fence", |kind| kind.1);
    let Some((cell, space)) = event.cell.zip(event.reference) else { return kind.into() };
    let value = match event.value.undefined() {
        mask if mask == 0 || mask.count_ones() as usize == 8 * cell.size => number(event.value.defined()),
        mask => format!("{} with {mask:#x} undefined", event.value.bits()),
    };
    format!("{kind} {} = {value}", subject.cell_name(Cell { space, ..cell }))
}

fn node(subject: &Subject, event: &Event) -> Node {
    let mut unsaid = Sets::R | Sets::W | Sets::IW | Sets::CBAR | Sets::AVDEVICE | Sets::VISDEVICE;
    // Every atomic is in these.
    unsaid.set(Sets::NONPRIV | Sets::AV | Sets::VIS, event.is(Sets::ATOM));
    let own = event.tags.iter().flat_map(|tags| tags.iter()).filter(|tag| Sets::from_name(tag).is_none());
    let sets: Vec<_> =
        (event.sets - unsaid).iter_names().map(|set| set.0).chain(own.map(|tag| &**tag)).collect();
    let location = event.origin.and_then(|(_, inst)| subject.module().location(inst));
    let line = location.map(|location| format!("{}:{}", &*location.file, location.line));
    Node { thread: event.thread(), action: describe(subject, event), sets: sets.join(" "), line }
}

impl Witness {
    pub(crate) fn new(
        subject: &Subject,
        graph: &Graph,
        evaluation: &mut Evaluation,
        flagged: Option<(&str, (usize, usize))>,
    ) -> Self {
        let mut order: Vec<_> = (0..graph.len()).collect();
        order.sort_by_key(|&event| graph.events[event].thread());
        let mut ranks = vec![0; graph.len()];
        order.iter().enumerate().for_each(|(rank, &event)| ranks[event] = rank);

        let mut edges = Vec::new();
        let mut add = |relation: &str, (a, b): (usize, usize), is_flagged| {
            edges.push(Edge { relation: relation.into(), ends: (ranks[a], ranks[b]), is_flagged });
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
        Self {
            threads,
            events: order.iter().map(|&event| node(subject, &graph.events[event])).collect(),
            edges,
        }
    }

    pub(crate) fn event_count(&self) -> usize {
        self.events.len()
    }

    /// A picture of its events and relations, in Graphviz's `dot` language.
    pub fn to_dot(&self) -> String {
        let mut dot = String::new();
        self.write_dot(&mut dot).expect("a string takes any text");
        dot
    }

    fn write_dot(&self, dot: &mut String) -> fmt::Result {
        writeln!(dot, "digraph witness {{\n  newrank=true\n  node [shape=box, style=rounded]")?;
        let mut first = 0;
        for events in self.events.chunk_by(|a, b| a.thread == b.thread) {
            let name = events[0].thread.map_or("initial values", |thread| &self.threads[thread]);
            writeln!(dot, "  subgraph cluster_{first} {{\n    label={}\n    color=gray", quoted(name))?;
            for (id, Node { thread, action, sets, line }) in (first..).zip(events) {
                let details = [sets].into_iter().chain(line).filter(|detail| !detail.is_empty());
                let label = details.fold(format!("e{id}: {action}"), |label, detail| label + "\n" + detail);
                writeln!(dot, "    e{id} [label={}]", quoted(&label))?;
                if id > first && thread.is_some() {
                    writeln!(dot, "    e{} -> e{id} [label=\"po\", weight=10]", id - 1)?;
                }
            }
            writeln!(dot, "  }}")?;
            first += events.len();
        }
        for Edge { relation, ends: (a, b), is_flagged } in &self.edges {
            let (colour, extra) = match &**relation {
                _ if *is_flagged => ("red", ", dir=both, penwidth=2"),
                "rf" => ("darkgreen", ""),
                "co" => ("blue", ""),
                "fr" => ("darkorange", ""),
                _ => ("purple", ""),
            };
            // Only program order, and the initial values above it, decide the layout.
            let (label, ranks) = (quoted(relation), self.events[*a].thread.is_none());
            writeln!(
                dot,
                "  e{a} -> e{b} [label={label}, color={colour}, fontcolor={colour}, constraint={ranks}{extra}]"
            )?;
        }
        writeln!(dot, "}}")
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // One long name should not push every line aside, and formatting takes no width past 65,535.
        const WIDEST_COLUMN: usize = 100;
        let width = |part: fn(&Node) -> &str| {
            self.events.iter().map(|node| part(node).len()).max().unwrap_or(0).min(WIDEST_COLUMN)
        };
        let (actions, set_lists) = (width(|node| &node.action), width(|node| &node.sets));
        let mut previous = None;
        for (id, Node { thread, action, sets, line }) in self.events.iter().enumerate() {
            if let Some(thread) = thread.filter(|&thread| previous.replace(thread) != Some(thread)) {
                writeln!(f, "{}", self.threads[thread])?;
            }
            let line = line.as_deref().unwrap_or_default();
            writeln!(f, "{}", format!("  e{id:<3} {action:actions$}  {sets:set_lists$}  {line}").trim_end())?;
        }
        for edges in self.edges.chunk_by(|a, b| a.relation == b.relation) {
            let pairs: Vec<_> =
                edges.iter().map(|edge| format!("e{} -> e{}", edge.ends.0, edge.ends.1)).collect();
            writeln!(f, "{}: {}", edges[0].relation, pairs.join(", "))?;
        }
        Ok(())
    }
}

/// A string that Graphviz draws as this text, with a mark for any control character but a line break.
fn quoted(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n");
    format!("\"{}\"", escaped.replace(char::is_control, "\u{fffd}"))
}
