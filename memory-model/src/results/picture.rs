//! Draws a witness for Graphviz.
//!
//! Graphviz's own layouts reorder threads to shorten edges, so every event is pinned to a grid, and Graphviz only
//! routes the edges. Each thread is a column, in order. An event lies below the one before it in its thread and
//! below the write that it reads from, and the threads at a control barrier are level.

use std::fmt::{self, Write};

use super::witness::{Witness, WitnessEdge, WitnessEvent};

/// Sizes in points.
const CHARACTER_WIDTH: usize = 7;
const COLUMN_GAP: usize = 110;
const ROW_HEIGHT: usize = 100;

impl Witness {
    /// A picture of the events that matter and their relations, in Graphviz's `dot` language.
    pub fn to_dot(&self) -> String {
        let mut dot = String::new();
        self.abridged().write_dot(&mut dot, self.omission()).expect("a string takes any text");
        dot
    }

    /// The row of each event. Row 0 holds the headings.
    fn rows(&self) -> Vec<usize> {
        let events = &self.events;
        let (mut rows, mut order) = (vec![0; events.len()], Vec::from_iter(0..events.len()));
        order.sort_by_key(|&event| (events[event].thread.is_some(), events[event].time));
        let follows = |event: usize| {
            event > 0 && events.get(event).is_some_and(|it| it.thread == events[event - 1].thread)
        };
        // The threads start below the first initial value, so that edges from there do not run through a row.
        let has_initial_values = events.first().is_some_and(|event| event.thread.is_none());
        for event in order {
            let sources = self.edges.iter().filter(|edge| edge.relation == "rf" && edge.ends.1 == event);
            let sources = sources.map(|edge| edge.ends.0).filter(|&write| events[write].thread.is_some());
            let above = sources.chain(follows(event).then(|| event - 1));
            let top = usize::from(has_initial_values && events[event].thread.is_some());
            rows[event] = 1 + above.map(|earlier| rows[earlier]).fold(top, usize::max);
            let is_waiting_there = |&other: &usize| {
                let has_left = follows(other + 1) && rows[other + 1] != 0;
                rows[other] != 0 && !has_left && events[other].instance == events[event].instance
            };
            let met: Vec<_> = (0..events.len())
                .filter(|_| events[event].instance.is_some())
                .filter(is_waiting_there)
                .collect();
            let level = met.iter().map(|&other| rows[other]).max().unwrap_or(0);
            met.into_iter().for_each(|other| rows[other] = level);
        }
        rows
    }

    fn write_dot(&self, dot: &mut String, omission: Option<String>) -> fmt::Result {
        writeln!(
            dot,
            "digraph witness {{\n  layout=neato\n  inputscale=72\n  splines=true\n  esep=\"+10\"\n  sep=\"+12\"\n  pad=0.2"
        )?;
        writeln!(
            dot,
            "  fontname=Helvetica\n  fontsize=11\n  label={}",
            quoted(&omission.unwrap_or_default())
        )?;
        writeln!(dot, "  node [shape=box, style=rounded, fontname=Helvetica, fontsize=11]")?;
        writeln!(dot, "  edge [fontname=Helvetica, fontsize=11, arrowsize=0.8]")?;
        let (rows, mut first, mut left) = (self.rows(), 0, 0);
        for thread in [None].into_iter().chain((0..self.threads.len()).map(Some)) {
            let count = self.events[first..].iter().take_while(|event| event.thread == thread).count();
            let events = &self.events[first..first + count];
            let fate = self.fates.iter().find(|fate| Some(fate.0) == thread);
            if events.is_empty() && fate.is_none() {
                continue;
            }
            let name = thread.map_or("initial values", |thread| &self.threads[thread]);
            let labels: Vec<_> = (first..).zip(events).map(|(id, event)| label(id, event)).collect();
            let lines =
                labels.iter().chain(fate.map(|fate| &fate.1)).flat_map(|label| label.lines()).chain([name]);
            let width = CHARACTER_WIDTH * lines.map(|line| line.chars().count()).max().unwrap_or(0);
            let at = |depth: usize| format!("pos=\"{},-{depth}!\"", left + width / 2);
            let heading = at(ROW_HEIGHT * 2 / 5);
            let column = thread.map_or(0, |thread| thread + 1);
            writeln!(dot, "  heading{column} [label={}, shape=plain, fontsize=14, {heading}]", quoted(name))?;
            for (id, label) in (first..).zip(&labels) {
                let is_flagged =
                    self.edges.iter().any(|it| it.is_flagged && (it.ends.0 == id || it.ends.1 == id));
                let style = if is_flagged { ", color=red, penwidth=2" } else { "" };
                writeln!(dot, "  e{id} [label={}]", quoted(label))?;
                writeln!(dot, "  e{id} [{}{style}]", at(ROW_HEIGHT * rows[id]))?;
                if id > first && thread.is_some() {
                    writeln!(dot, "  e{} -> e{id} [color=gray40]", id - 1)?;
                }
            }
            if let Some((thread, fate)) = fate {
                let last = (count > 0).then(|| first + count - 1);
                let place = at(ROW_HEIGHT * (1 + last.map_or(0, |last| rows[last])));
                let style = "style=\"rounded,dashed\", color=red, fontcolor=red, penwidth=2";
                writeln!(dot, "  fate{thread} [label={}, {style}, {place}]", quoted(fate))?;
                if let Some(last) = last {
                    writeln!(dot, "  e{last} -> fate{thread} [color=red, style=dashed]")?;
                }
            }
            (first, left) = (first + events.len(), left + width + COLUMN_GAP);
        }
        if let Some(title) = &self.title {
            let middle = left.saturating_sub(COLUMN_GAP) / 2;
            writeln!(
                dot,
                "  title [label={}, shape=plain, fontsize=16, pos=\"{middle},10!\"]",
                quoted(title)
            )?;
        }
        self.write_edges(dot)?;
        writeln!(dot, "}}")
    }

    /// Draws one line between each two events, with the names of all that relates them.
    /// A race has a line of its own.
    fn write_edges(&self, dot: &mut String) -> fmt::Result {
        let pair = |edge: &WitnessEdge| (edge.ends.0.min(edge.ends.1), edge.ends.0.max(edge.ends.1));
        // Down a thread, program order says as much as `co` and `fr` do.
        let is_obvious = |WitnessEdge { relation, ends: (a, b), .. }: &WitnessEdge| {
            matches!(&**relation, "co" | "fr") && a < b && self.events[*a].thread == self.events[*b].thread
        };
        let mut edges: Vec<_> = self.edges.iter().filter(|edge| !is_obvious(edge)).collect();
        edges.sort_by_key(|edge| (pair(edge), !edge.is_flagged));
        for edges in edges.chunk_by(|a, b| (pair(a), a.is_flagged) == (pair(b), b.is_flagged)) {
            let WitnessEdge { relation, ends: (a, b), is_flagged } = edges[0];
            let colour = match &**relation {
                _ if *is_flagged => "red",
                _ if edges.iter().any(|edge| edge.relation == "sw") => "purple",
                "rf" => "darkgreen",
                "co" => "blue",
                "fr" => "darkorange",
                _ => "purple",
            };
            let mut names: Vec<_> = edges.iter().map(|edge| &*edge.relation).collect();
            names.dedup();
            let direction = match edges.iter().any(|edge| edge.ends.0 != *a) {
                _ if *is_flagged => "none",
                true => "both",
                false => "forward",
            };
            let (label, width) = (quoted(&names.join(", ")), 1 + u8::from(*is_flagged));
            writeln!(
                dot,
                "  e{a} -> e{b} [label={label}, color={colour}, fontcolor={colour}, dir={direction}, penwidth={width}]"
            )?;
        }
        Ok(())
    }
}

fn label(id: usize, WitnessEvent { action, sets, line, .. }: &WitnessEvent) -> String {
    let details = [sets].into_iter().chain(line).filter(|detail| !detail.is_empty());
    details.fold(format!("e{id}: {action}"), |label, detail| label + "\n" + detail)
}

/// A string that Graphviz draws as this text, with a mark for any control character but a line break.
fn quoted(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n");
    format!("\"{}\"", escaped.replace(char::is_control, "\u{fffd}"))
}
