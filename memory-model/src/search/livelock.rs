//! Finds a livelock: an execution in which threads keep changing memory, and never end.
//!
//! ```text
//! thread 0: while (exchange(x, 0) == 1) {}        thread 1: while (exchange(x, 1) == 0) {}
//! ```
//!
//! Each of these ends if it runs twice in a row, but they may take turns for ever. The search for executions only
//! meets its loop bound here, so this file then looks at the [interleavings](super::interleavings). A strongly
//! connected component of them is a livelock if the scheduler may leave out the threads that take no step in it. A
//! path to the component and a walk around it are replayed as an execution, which the model must allow.
//!
//! A livelock that only a weak memory model allows is not found, and leaves the search incomplete.

use std::collections::VecDeque;
use std::rc::Rc;

use super::interleavings::{Interleavings, Transition, is_amid_update};
use super::liveness::{StuckState, Stuckness};
use super::state::SearchState;
use crate::error::Error;
use crate::execution::{Sets, cell_of};
use crate::forward_progress::{Activity, ForwardProgress, ThreadProgress};
use crate::options::MAX_EVENTS;
use crate::thread::{Action, Cutoff, ThreadContext};

pub(super) struct Livelock<'a> {
    /// The execution, up to the end of one round of the events that repeat.
    pub(super) state: SearchState<'a>,
    first_repeated: usize,
    threads: Vec<ThreadProgress>,
}

impl<'a> Livelock<'a> {
    /// The livelock that is nearest to the start, if there is one.
    pub(super) fn find(
        start: &SearchState<'a>,
        progress: ForwardProgress,
        context: &mut ThreadContext,
    ) -> Result<Option<Self>, Error> {
        if start.graph.threads.barrier_groups.iter().any(|group| group.quorum.is_some()) {
            return Ok(None);
        }
        let graph = Interleavings::new(start, context)?;
        let components = graph.components();
        // For each component, the threads that move within it, and whether any has an effect.
        let mut inner = vec![(0, false); components.len()];
        for (state, transitions) in graph.transitions.iter().enumerate() {
            for transition in transitions.iter().filter(|it| components[it.target] == components[state]) {
                let (movers, has_effect) = &mut inner[components[state]];
                (*movers, *has_effect) = (*movers | transition.threads, *has_effect | transition.has_effect);
            }
        }
        let found = (0..components.len()).find_map(|state| {
            let (movers, true) = std::mem::take(&mut inner[components[state]]) else { return None };
            let threads = (0..start.threads.len()).map(|thread| {
                let activity = activity(&graph, state, thread, movers)?;
                Some(start.progress_of(thread, activity, graph.has_started(state, thread)))
            });
            let threads: Vec<_> = threads.collect::<Option<_>>()?;
            progress.permits(threads.iter().copied()).then_some((state, movers, threads))
        });
        let Some((entry, mut movers, threads)) = found else { return Ok(None) };

        let is_inside = |state: usize| components[state] == components[entry];
        let stem = shortest_path(&graph, 0, |_| true, |it| it.target == entry);
        let mut cycle = shortest_path(&graph, entry, is_inside, |it| it.has_effect);
        while let Some(&Transition { target: at, .. }) = cycle.last() {
            movers &= !cycle.iter().fold(0, |moved, it| moved | it.threads);
            cycle.extend(match movers {
                0 if at == entry => break,
                0 => shortest_path(&graph, at, is_inside, |it| it.target == entry),
                _ => shortest_path(&graph, at, is_inside, |it| it.threads & movers != 0),
            });
        }

        let mut state = start.clone();
        stem.iter().try_for_each(|transition| state.replay(transition, context))?;
        let first_repeated = state.graph.len();
        cycle.iter().try_for_each(|transition| state.replay(transition, context))?;
        Ok((state.graph.len() <= MAX_EVENTS).then_some(Self { state, first_repeated, threads }))
    }

    pub(super) fn stuck_threads(&self) -> Vec<StuckState<'_>> {
        let repeated = &self.state.graph.events[self.first_repeated..];
        let stuck = self.threads.iter().enumerate().filter_map(|(thread, progress)| {
            let inst = match self.state.threads[thread].thread.action() {
                Action::Cutoff(Cutoff::Spin(repetition)) => repetition.construct,
                action => action.event()?.origin?.1,
            };
            let reads = repeated.iter().filter(|event| event.thread() == Some(thread) && event.is(Sets::R));
            let how = match progress.activity {
                Activity::Idle => Stuckness::AtBarrier,
                Activity::Running => Stuckness::Spins(reads.collect()),
                Activity::Starved => Stuckness::Starved { has_started: progress.has_started },
            };
            Some(self.state.stuck(thread, inst, how))
        });
        stuck.collect()
    }
}

/// What a thread does while `movers` go round a component. `None` if it has met a fault or a limit.
fn activity(graph: &Interleavings, state: usize, thread: usize, movers: u64) -> Option<Activity> {
    match graph.action(state, thread) {
        _ if movers >> thread & 1 == 1 => Some(Activity::Running),
        Action::Cutoff(Cutoff::Spin(_)) => Some(Activity::Running),
        Action::Cutoff(_) | Action::Fault(_) => None,
        // The interleavings hold a thread that only arrives at a barrier, although it need not wait.
        Action::Barrier(barrier) if barrier.is(Sets::ARRIVE) => None,
        _ if graph.movers(state, thread).is_some() => Some(Activity::Starved),
        _ => Some(Activity::Idle),
    }
}

/// The fewest transitions through allowed states that end with a wanted one. There must be such a path.
fn shortest_path(
    graph: &Interleavings,
    from: usize,
    is_allowed: impl Fn(usize) -> bool,
    is_wanted: impl Fn(&Transition) -> bool,
) -> Vec<Transition> {
    let (mut arrivals, mut pending) = (vec![None; graph.transitions.len()], VecDeque::from([from]));
    loop {
        let mut state = pending.pop_front().expect("there is a path");
        for &transition in graph.transitions[state].iter().filter(|it| is_allowed(it.target)) {
            if is_wanted(&transition) {
                let mut path = vec![transition];
                while let Some((source, transition)) = arrivals[state] {
                    path.push(transition);
                    state = source;
                }
                path.reverse();
                return path;
            }
            if transition.target != from && arrivals[transition.target].is_none() {
                arrivals[transition.target] = Some((state, transition));
                pending.push_back(transition.target);
            }
        }
    }
}

impl SearchState<'_> {
    /// Adds the events of a transition. A read takes the newest write, and a write comes last.
    fn replay(&mut self, transition: &Transition, context: &mut ThreadContext) -> Result<(), Error> {
        for thread in (0..self.threads.len()).filter(|&thread| transition.threads >> thread & 1 == 1) {
            loop {
                Rc::make_mut(&mut self.threads[thread].thread).forget_loops();
                let mut event =
                    self.threads[thread].thread.action().event().expect("it has moved before").clone();
                if event.cell.is_some() {
                    self.initialize(&event);
                }
                if event.is(Sets::R) {
                    event.source = self.graph.writes_to(cell_of(&event)).next_back();
                    event.value = event.source.map_or(event.initial, |write| self.graph.events[write].value);
                }
                self.graph.writes.extend(event.is(Sets::W).then_some(self.graph.events.len()));
                self.perform(thread, event, context)?;
                if !is_amid_update(self.threads[thread].thread.action()) {
                    break;
                }
            }
        }
        Ok(())
    }
}
