//! Asks the model whether load buffering is possible at all, before any value is guessed.
//!
//! When every thread waits, each will read from a write that comes after another's waiting read, so some of
//! them form a cycle. Those few events are a part of every execution that goes on from here. If the model
//! rules out each such cycle on its own, as any model does for the threads that spin on one lock, the
//! execution is a dead end.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Search;
use super::knowledge::Writer;
use super::state::State;
use crate::cat::Evaluation;
use crate::event::{Event, Graph};
use crate::options::MOST_EVENTS;
use crate::{Error, Model};

/// How many links are followed from one read. After that, guessing is cheaper than looking further.
const MOST_TRIES: usize = 2000;

/// A waiting read, and a write to come that it may read from.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Link {
    read: Event,
    /// Those that the writer passes first.
    barriers: Vec<Rc<Event>>,
    write: Event,
}

/// The model's verdicts so far.
#[derive(Default)]
pub(super) struct Cycles {
    /// The number that each link goes by.
    numbers: FxHashMap<Link, usize>,
    links: Vec<Link>,
    is_allowed: FxHashMap<Vec<usize>, bool>,
}

impl Search<'_> {
    /// The first waiting thread that can be part of a cycle.
    pub(super) fn first_in_a_cycle(&mut self, state: &State) -> Result<Option<usize>, Error> {
        let mut links = vec![Vec::new(); state.runners.len()];
        for (thread, read) in state.waiting_reads() {
            let foresee = |writer: &Writer| {
                let barriers = writer.way_from(&state.runners[writer.thread].thread).unwrap_or_default();
                (barriers.to_vec(), writer.write.clone(), writer.fixed_values())
            };
            let writes: Vec<_> = self.expected(state, read).map(foresee).collect();
            for (barriers, write, values) in writes {
                for sets in state.runners[thread].thread.possible_sets(values, &mut self.known)? {
                    let read = Event { sets, ..read.outline() };
                    let link = Link { read, barriers: barriers.clone(), write: write.clone() };
                    links[thread].push(self.cycles.number(link));
                }
            }
        }
        Ok((0..links.len()).find(|&thread| {
            let mut walk = Walk { model: self.model, state, links: &links, path: Vec::new(), tries: 0 };
            walk.closes(&mut self.cycles, thread, thread)
        }))
    }
}

impl Cycles {
    fn number(&mut self, link: Link) -> usize {
        *self.numbers.entry(link).or_insert_with_key(|link| {
            self.links.push(link.clone());
            self.links.len() - 1
        })
    }

    fn allows(&mut self, model: &Model, state: &State, cycle: &[usize]) -> bool {
        if let Some(&known) = self.is_allowed.get(cycle) {
            return known;
        }
        // The reads come first, since each is before its thread's write.
        let links = || cycle.iter().map(|&link| &self.links[link]);
        let mut events: Vec<_> = links().map(|link| link.read.clone()).collect();
        for (read, link) in links().enumerate() {
            events.extend(link.barriers.iter().map(|barrier| Event::clone(barrier)));
            events[read].source = Some(events.len());
            events.push(link.write.clone());
        }
        let graph = Graph { threads: state.graph.threads.clone(), events, writes: Vec::new() };
        let verdict = graph.len() > MOST_EVENTS || Evaluation::new(model, &graph, false).is_consistent();
        self.is_allowed.insert(cycle.to_vec(), verdict);
        verdict
    }
}

struct Walk<'a> {
    model: &'a Model,
    state: &'a State<'a>,
    /// Those of each thread's read.
    links: &'a [Vec<usize>],
    path: Vec<usize>,
    tries: usize,
}

impl Walk<'_> {
    /// Whether the path, which has come to `thread`, may lead back to `start` in a way that is allowed.
    fn closes(&mut self, cycles: &mut Cycles, start: usize, thread: usize) -> bool {
        self.links[thread].iter().any(|&link| {
            self.tries += 1;
            self.path.push(link);
            let writer = cycles.links[link].write.thread().expect("a thread's write");
            // Cycles through an earlier thread have been tried from there.
            let is_new =
                writer > start && !self.path.iter().any(|&it| cycles.links[it].read.thread() == Some(writer));
            let closes = self.tries > MOST_TRIES
                || writer == start && cycles.allows(self.model, self.state, &self.path)
                || is_new && self.closes(cycles, start, writer);
            self.path.pop();
            closes
        })
    }
}
