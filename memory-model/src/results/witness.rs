//! One execution, and its form as text. `picture` draws it.

use std::fmt;

use crate::execution::BarrierInstance;

/// An execution that shows how an outcome, a race or a fault comes about. `Display` lists the events that matter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Witness {
    pub(crate) threads: Vec<String>,
    /// Initial writes first, and then each thread's events in program order.
    pub(crate) events: Vec<WitnessEvent>,
    pub(crate) edges: Vec<WitnessEdge>,
    /// The fault that it ends in, for its picture. In text, the fault's own message says this and the fates.
    pub(crate) title: Option<String>,
    /// Each thread that never ends, and what it does for ever.
    pub(crate) fates: Vec<(usize, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct WitnessEvent {
    pub(crate) thread: Option<usize>,
    pub(crate) action: String,
    pub(crate) sets: String,
    pub(crate) line: Option<String>,
    pub(crate) matters: bool,
    /// Its place in the order in which the search added the events.
    pub(crate) time: usize,
    pub(crate) instance: Option<BarrierInstance>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct WitnessEdge {
    pub(crate) relation: String,
    pub(crate) ends: (usize, usize),
    pub(crate) is_flagged: bool,
}

impl Witness {
    /// The same execution with every event shown, and not only those that matter.
    #[must_use]
    pub fn in_full(&self) -> Self {
        let mut whole = self.clone();
        whole.events.iter_mut().for_each(|event| event.matters = true);
        whole
    }

    /// The events that matter, numbered anew, and the edges among them.
    pub(super) fn abridged(&self) -> Self {
        let kept: Vec<_> = (0..self.events.len()).filter(|&event| self.events[event].matters).collect();
        let rank = |event| kept.binary_search(&event).ok();
        let edges = self.edges.iter().filter_map(|edge| {
            Some(WitnessEdge { ends: rank(edge.ends.0).zip(rank(edge.ends.1))?, ..edge.clone() })
        });
        let events = kept.iter().map(|&event| self.events[event].clone()).collect();
        let (threads, title, fates) = (self.threads.clone(), self.title.clone(), self.fates.clone());
        Self { threads, events, edges: edges.collect(), title, fates }
    }

    /// A line that says how many events are not shown, if any.
    pub(super) fn omission(&self) -> Option<String> {
        let hidden = self.events.iter().filter(|event| !event.matters).count();
        (hidden > 0).then(|| format!("({hidden} of {} events are left out)", self.events.len()))
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // One long name should not push every line aside, and formatting takes no width past 65,535.
        const WIDEST_COLUMN: usize = 100;
        let Self { threads, events, edges, .. } = self.abridged();
        let width = |part: fn(&WitnessEvent) -> &str| {
            events.iter().map(|node| part(node).len()).max().unwrap_or(0).min(WIDEST_COLUMN)
        };
        let (actions, set_lists) = (width(|node| &node.action), width(|node| &node.sets));
        let mut previous = None;
        for (id, WitnessEvent { thread, action, sets, line, .. }) in events.iter().enumerate() {
            if let Some(thread) = thread.filter(|&thread| previous.replace(thread) != Some(thread)) {
                writeln!(f, "{}", threads[thread])?;
            }
            let line = line.as_deref().unwrap_or_default();
            writeln!(f, "{}", format!("  e{id:<3} {action:actions$}  {sets:set_lists$}  {line}").trim_end())?;
        }
        for edges in edges.chunk_by(|a, b| a.relation == b.relation) {
            let pairs: Vec<_> =
                edges.iter().map(|edge| format!("e{} -> e{}", edge.ends.0, edge.ends.1)).collect();
            writeln!(f, "{}: {}", edges[0].relation, pairs.join(", "))?;
        }
        self.omission().map_or(Ok(()), |line| writeln!(f, "{line}"))
    }
}
