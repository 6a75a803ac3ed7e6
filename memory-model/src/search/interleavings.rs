//! The graph of the states that a program goes through when its threads take turns on one memory.
//!
//! Unlike executions, states recur, so a loop that never ends is a cycle here. `livelock` looks for one.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tepui_exec::Datum;

use super::state::SearchState;
use crate::error::Error;
use crate::execution::{Cell, Sets, ThreadLayout, cell_of};
use crate::thread::{Action, Thread, ThreadContext};

/// Past these, the graph is only part of the whole. Its cycles are still real.
const MAX_STATES: usize = 50_000;
const MAX_STATES_OF_A_THREAD: usize = 256;

/// For each thread the index of its own state, and the cells that no longer hold their initial values.
type State = (Vec<usize>, BTreeMap<Cell, Datum>);

/// A step of one thread, or of all that meet at a control barrier.
#[derive(Clone, Copy)]
pub(super) struct Transition {
    pub(super) threads: u64,
    pub(super) target: usize,
    /// Whether it changes memory or passes a control barrier.
    pub(super) has_effect: bool,
}

pub(super) struct Interleavings<'a, 's> {
    layout: &'s ThreadLayout,
    /// The states of each thread. The first is its start, which it never comes back to.
    locals: Vec<Vec<Thread<'a>>>,
    /// From a thread, its state and the value of its next event, to its next state.
    local_steps: FxHashMap<(usize, usize, Datum), Option<usize>>,
    /// In order of their distance from the first.
    states: Vec<State>,
    pub(super) transitions: Vec<Vec<Transition>>,
}

impl<'a, 's> Interleavings<'a, 's> {
    pub(super) fn new(start: &'s SearchState<'a>, context: &mut ThreadContext) -> Result<Self, Error> {
        let locals: Vec<_> = start.threads.iter().map(|it| vec![Thread::clone(&it.thread)]).collect();
        let first = (vec![0; locals.len()], BTreeMap::new());
        let mut numbers = FxHashMap::from_iter([(first.clone(), 0)]);
        let (local_steps, transitions) = Default::default();
        let mut this =
            Self { layout: &start.graph.threads, locals, local_steps, states: vec![first], transitions };
        while this.transitions.len() < this.states.len() {
            let (from, mut transitions) = (this.transitions.len(), Vec::new());
            for thread in (0..this.locals.len()).filter(|_| from < MAX_STATES) {
                // A barrier is one transition, which is listed for the first of its threads.
                let Some(threads) =
                    this.movers(from, thread).filter(|it| it.trailing_zeros() as usize == thread)
                else {
                    continue;
                };
                let Some(next) = this.step(from, threads, context)? else { continue };
                let has_effect = next.1 != this.states[from].1 || this.barrier_group(from, thread).is_some();
                let target = *numbers.entry(next).or_insert_with_key(|next| {
                    this.states.push(next.clone());
                    this.states.len() - 1
                });
                transitions.push(Transition { threads, target, has_effect });
            }
            context.uncharged_steps += 1;
            this.transitions.push(transitions);
        }
        Ok(this)
    }

    pub(super) fn action(&self, state: usize, thread: usize) -> &Action {
        self.locals[thread][self.states[state].0[thread]].action()
    }

    pub(super) fn has_started(&self, state: usize, thread: usize) -> bool {
        self.states[state].0[thread] != 0
    }

    /// The group of the control barrier that a thread is about to arrive at.
    pub(super) fn barrier_group(&self, state: usize, thread: usize) -> Option<usize> {
        Some(self.action(state, thread).event()?.instance?.0)
    }

    /// The threads that move when this one takes its next step, if it can take one.
    pub(super) fn movers(&self, state: usize, thread: usize) -> Option<u64> {
        self.action(state, thread).event()?;
        let Some(group) = self.barrier_group(state, thread) else { return Some(1 << thread) };
        let there = (0..self.locals.len()).filter(|&other| self.barrier_group(state, other) == Some(group));
        let mask = there.fold(0u64, |mask, other| mask | 1 << other);
        (mask.count_ones() as usize == self.layout.barrier_groups[group].members).then_some(mask)
    }

    /// The state after these threads have each had an event, or both events of an atomic update.
    fn step(
        &mut self,
        from: usize,
        threads: u64,
        context: &mut ThreadContext,
    ) -> Result<Option<State>, Error> {
        let (mut locals, mut memory) = self.states[from].clone();
        for (thread, local) in locals.iter_mut().enumerate().filter(|&(thread, _)| threads >> thread & 1 == 1)
        {
            loop {
                let value = match self.locals[thread][*local].action() {
                    Action::Read(read) => memory.get(&cell_of(read)).copied().unwrap_or(read.initial),
                    Action::Write(write) => {
                        memory.insert(cell_of(write), write.value);
                        if write.value == write.initial {
                            memory.remove(&cell_of(write));
                        }
                        write.value
                    }
                    _ => Datum::default(),
                };
                let Some(next) = self.local_step(thread, *local, value, context)? else { return Ok(None) };
                *local = next;
                if !is_amid_update(self.locals[thread][next].action()) {
                    break;
                }
            }
        }
        Ok(Some((locals, memory)))
    }

    fn local_step(
        &mut self,
        thread: usize,
        from: usize,
        value: Datum,
        context: &mut ThreadContext,
    ) -> Result<Option<usize>, Error> {
        if let Some(&known) = self.local_steps.get(&(thread, from, value)) {
            return Ok(known);
        }
        let known = &mut self.locals[thread];
        let mut next = known[from].clone();
        let mut event = next.action().event().expect("it can move").clone();
        event.value = value;
        next.forget_loops();
        next.complete(&mut event, context)?;
        let index = (1..known.len()).find(|&index| known[index].repeats(&next)).or_else(|| {
            (known.len() < MAX_STATES_OF_A_THREAD).then(|| {
                known.push(next);
                known.len() - 1
            })
        });
        self.local_steps.insert((thread, from, value), index);
        Ok(index)
    }

    /// For each state, the number of its strongly connected component, by Kosaraju's algorithm.
    pub(super) fn components(&self) -> Vec<usize> {
        let count = self.states.len();
        let (mut sources, mut is_seen) = (vec![Vec::new(); count], vec![false; count]);
        let (mut postorder, mut stack) = (Vec::new(), vec![(0, self.transitions[0].iter())]);
        is_seen[0] = true;
        while let Some((state, rest)) = stack.last_mut() {
            let Some(&Transition { target, .. }) = rest.next() else {
                postorder.push(*state);
                stack.pop();
                continue;
            };
            sources[target].push(*state);
            if !std::mem::replace(&mut is_seen[target], true) {
                stack.push((target, self.transitions[target].iter()));
            }
        }
        let mut components = vec![usize::MAX; count];
        for &root in postorder.iter().rev() {
            let mut pending = vec![root];
            while let Some(state) = pending.pop() {
                if components[state] == usize::MAX {
                    components[state] = root;
                    pending.extend(&sources[state]);
                }
            }
        }
        components
    }
}

pub(super) fn is_amid_update(action: &Action) -> bool {
    matches!(action, Action::Write(write) if write.is(Sets::RMW))
}
