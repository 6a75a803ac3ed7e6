//! One execution, as text or as a Graphviz picture.

use std::fmt::{self, Write};

/// An execution that shows how an outcome, a race or a fault comes about. `Display` lists its events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Witness {
    pub(crate) threads: Vec<String>,
    /// Initial writes first, and then each thread's events in program order.
    pub(crate) events: Vec<WitnessEvent>,
    pub(crate) edges: Vec<WitnessEdge>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct WitnessEvent {
    pub(crate) thread: Option<usize>,
    pub(crate) action: String,
    pub(crate) sets: String,
    pub(crate) line: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct WitnessEdge {
    pub(crate) relation: String,
    pub(crate) ends: (usize, usize),
    pub(crate) is_flagged: bool,
}

impl Witness {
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
            for (id, WitnessEvent { thread, action, sets, line }) in (first..).zip(events) {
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
        for WitnessEdge { relation, ends: (a, b), is_flagged } in &self.edges {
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
        let width = |part: fn(&WitnessEvent) -> &str| {
            self.events.iter().map(|node| part(node).len()).max().unwrap_or(0).min(WIDEST_COLUMN)
        };
        let (actions, set_lists) = (width(|node| &node.action), width(|node| &node.sets));
        let mut previous = None;
        for (id, WitnessEvent { thread, action, sets, line }) in self.events.iter().enumerate() {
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
