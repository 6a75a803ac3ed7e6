//! Enumerates the consistent executions of a program, each once, by a depth-first search.
//!
//! An execution grows by one event at a time, under a fixed schedule. A write chooses its position in coherence
//! order. A read chooses one of the writes so far, or declines them all and waits for a later one. After each
//! choice the model is asked whether the execution can still be consistent, and the search backtracks if not.
//!
//! ```text
//! thread 0: r0 = x; y = 1        thread 1: r1 = y; x = 1
//!
//! r0 reads the initial x  ->  r1 reads the initial y, or the 1 that thread 0 has now written
//! r0 waits                ->  r1 reads the initial y, and r0 the 1 that thread 1 then writes
//!                         ->  r1 waits too, so r0 guesses 1, which thread 1 must write later
//! ```
//!
//! The last line is load buffering: when every thread waits, going on needs a cycle of program order and
//! reads-from. If the model allows such a cycle, a read in it guesses its value. The guesses are the values that
//! other executions write to that cell, and the caller's values from thin air.
//!
//! A read waits only for a write that some thread is known to make. The search learns of those writes as it goes
//! (see `summaries`), so it runs in rounds until a whole round finds no new one.
//!
//! Four reductions keep the tree small, and change no result: `probes` rules choices out before they are tried,
//! `contention` keeps a read from waiting if nothing can race with it, `symmetry` orders like threads, and
//! `thread::retries` leaves out failed attempts at a lock.
//!
//! An execution is finished when no thread has a step left. `ending` then says whether the threads have ended or
//! are stuck for ever.

mod barriers;
mod choices;
mod contention;
mod cycles;
mod ending;
mod interleavings;
mod livelock;
mod liveness;
mod probes;
mod state;
mod subgroups;
mod summaries;
mod symmetry;

use std::collections::{BTreeSet, VecDeque};
use std::ops::ControlFlow;
use std::rc::Rc;

use choices::{Choice, Chooser};
pub(crate) use ending::Ending;
use livelock::Livelock;
pub(crate) use liveness::{StuckState, Stuckness};
pub(crate) use state::SearchState;
use state::Wait;
use summaries::Provenance;
use symmetry::Symmetry;

use crate::cat::{Evaluation, Model};
use crate::error::Error;
use crate::execution::{Event, Sets, cell_of, trim_word_pool};
use crate::options::{Completeness, MAX_EVENTS, Options, SearchProgress};
use crate::subject::PreparedSubject;
use crate::thread::{Action, Cutoff, Thread};

const STEPS_BETWEEN_REPORTS: u64 = 256;
/// The model takes time in proportion to the pairs of events, so a long execution counts as many steps.
const PAIRS_IN_A_STEP: u64 = 2048;
/// How many events of a thread are tried when it runs alone.
const EVENTS_WHEN_ALONE: usize = 200;

fn steps_to_evaluate(events: usize) -> u64 {
    1 + (events as u64).pow(2) / PAIRS_IN_A_STEP
}

/// Receives the executions of one round.
pub(crate) trait Visitor: Clone {
    /// Takes a consistent execution. `Break` ends the search, and says how complete it was.
    fn visit(
        &mut self,
        state: &SearchState,
        ending: &Ending,
        evaluation: &mut Evaluation,
    ) -> ControlFlow<Completeness>;
}

pub(crate) struct Search<'a> {
    prepared: &'a PreparedSubject<'a>,
    model: &'a Model,
    options: &'a Options,
    chooser: Chooser,
    /// The choices that are yet to be tried, each with the execution that it extends. The last is next.
    pending: Vec<(Rc<SearchState<'a>>, Option<Choice>)>,
    progress: SearchProgress,
    completeness: Completeness,
    /// The answer to whether there is a livelock, once it has been asked.
    livelock: Option<Option<Rc<Livelock<'a>>>>,
    /// Whether this round has given up on symmetry, and must be repeated without it.
    has_dropped_symmetry: bool,
}

impl<'a> Search<'a> {
    pub(crate) fn new(prepared: &'a PreparedSubject<'a>, model: &'a Model, options: &'a Options) -> Self {
        let (pending, progress, completeness) = Default::default();
        let compared = prepared.subject.test.iter().flat_map(|test| &test.thin_air);
        let thin_air = options.thin_air.iter().chain(compared).copied().collect();
        let mut chooser = Chooser { thin_air, has_tangles: prepared.has_tangles, ..Chooser::default() };
        // With no loop, some thread can always run until all have ended or wait, so none is starved.
        chooser.forward_progress =
            options.forward_progress.filter(|_| prepared.has_loops).unwrap_or_default();
        if options.reduce {
            (chooser.probes, chooser.context.retried.is_tracked) = (true, prepared.has_loops);
            // Without these there is little to order a read with, and learning that it races costs a round.
            chooser.contention.is_tracked = prepared.has_loops || prepared.has_control_barriers;
            if !chooser.forward_progress.may_starve(false) {
                chooser.symmetry = Symmetry::new(prepared);
            }
        }
        Self {
            prepared,
            model,
            options,
            chooser,
            pending,
            progress,
            completeness,
            livelock: None,
            has_dropped_symmetry: false,
        }
    }

    pub(crate) fn run<V: Visitor>(mut self, blank: &V) -> Result<(V, Completeness), Error> {
        self.run_each_alone();
        // The round that has seen the most executions, and their count, in case the budget ends a later one early.
        let mut furthest: Option<(V, u64)> = None;
        loop {
            let mut visitor = blank.clone();
            let ended = self.round(&mut visitor)?;
            let executions = self.progress.executions;
            furthest.take_if(|&mut (_, most)| most <= executions);
            if let Some(completeness) = ended {
                trim_word_pool();
                let earlier = furthest.filter(|_| completeness == Completeness::OutOfBudget);
                return Ok((earlier.map_or(visitor, |(visitor, _)| visitor), completeness));
            }
            if self.chooser.context.has_split {
                self.run_each_alone();
            } else {
                furthest.get_or_insert((visitor, executions));
            }
        }
    }

    /// Searches with what is known so far. `None` means that it found new writes or cells, and must be repeated.
    fn round(&mut self, visitor: &mut impl Visitor) -> Result<Option<Completeness>, Error> {
        self.start_round();
        (self.progress.executions, self.completeness) = (0, Completeness::Complete);
        let start = SearchState::new(self.prepared, self.options.loop_bound, &mut self.chooser.context)?;
        self.pending = vec![(Rc::new(start), None)];
        let mut may_livelock = self.options.forward_progress.is_some() && !self.prepared.has_tangles;
        // After the first new write, the round takes as many steps again, so that one round can find several.
        let (first_step, mut last_step) = (self.progress.steps, None);
        while let Some((state, choice)) = self.pending.pop() {
            if !self.count_step(state.graph.len()) {
                return Ok(Some(Completeness::OutOfBudget));
            }
            let mut state = Rc::unwrap_or_clone(state);
            choice.map_or(Ok(()), |choice| self.chooser.take(&mut state, choice))?;
            if let ControlFlow::Break(completeness) = self.grow(state, visitor)? {
                return Ok(Some(completeness));
            }
            if self.completeness == Completeness::LoopBound
                && std::mem::take(&mut may_livelock)
                && let ControlFlow::Break(completeness) = self.visit_livelock(visitor)?
            {
                return Ok(Some(completeness));
            }
            // A race that makes reads contended may well show in the first execution.
            if self.has_learnt()
                && !(self.options.stop_at_first_race
                    && self.chooser.contention.has_grown
                    && self.progress.executions == 0)
            {
                last_step.get_or_insert(2 * self.progress.steps - first_step + 64);
            }
            if self.chooser.context.has_split
                || self.has_dropped_symmetry
                || last_step.is_some_and(|last| self.progress.steps >= last)
            {
                return Ok(None);
            }
        }
        Ok((!self.has_learnt() && self.assumptions_hold()).then_some(self.completeness))
    }

    /// Checks what the reductions have assumed in a whole round, and withdraws what does not hold.
    fn assumptions_hold(&mut self) -> bool {
        let Chooser { contention, summaries, context, .. } = &mut self.chooser;
        contention.check_unseen_writes(summaries);
        let is_refuted = context.retried.refute(|a, b| {
            context.uncharged_steps += 1;
            probes::can_race(self.model, self.prepared, [a, b])
        });
        !is_refuted && !contention.has_grown
    }

    /// Whether this round has learnt of a choice that it may have missed.
    fn has_learnt(&self) -> bool {
        self.chooser.summaries.has_grown || self.chooser.contention.has_grown
    }

    fn visit_livelock(&mut self, visitor: &mut impl Visitor) -> Result<ControlFlow<Completeness>, Error> {
        if self.livelock.is_none() {
            let Chooser { context, forward_progress, .. } = &mut self.chooser;
            let start = SearchState::new(self.prepared, u32::MAX, context)?;
            self.livelock = Some(Livelock::find(&start, *forward_progress, context)?.map(Rc::new));
        }
        if let Some(livelock) = self.livelock.clone().flatten().filter(|_| !self.chooser.context.has_split) {
            let mut evaluation = Evaluation::new(self.model, &livelock.state.graph, true);
            let is_consistent = evaluation.is_consistent();
            self.chooser.context.uncharged_steps += evaluation.cost_of_choices()?;
            if is_consistent {
                return Ok(visitor.visit(
                    &livelock.state,
                    &Ending::Hang(livelock.stuck_threads()),
                    &mut evaluation,
                ));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn start_round(&mut self) {
        if self.chooser.context.reset_if_split() {
            self.chooser.summaries.writers.clear();
            self.livelock = None;
        }
        self.chooser.summaries.consulted.clear();
        (self.chooser.summaries.has_grown, self.chooser.contention.has_grown) = (false, false);
        self.has_dropped_symmetry = false;
    }

    /// Runs each thread alone, and repeats that until no cell is split.
    fn run_each_alone(&mut self) {
        loop {
            self.start_round();
            (0..self.prepared.threads.placements.len()).for_each(|thread| self.run_alone(thread));
            if !self.chooser.context.has_split {
                return;
            }
        }
    }

    /// Runs a thread alone, on values from thin air, to learn of writes that only a cycle leads to.
    ///
    /// What goes wrong on the way is ignored: if it can happen, the search will come to it.
    fn run_alone(&mut self, index: usize) {
        let start = Thread::new(self.prepared, index, self.options.loop_bound, &mut self.chooser.context);
        let mut pending = VecDeque::from_iter(start);
        for _ in 0..EVENTS_WHEN_ALONE {
            let Some(thread) = pending.pop_front() else { return };
            let Some(event) = thread.action().event() else { continue };
            let values = match thread.action() {
                Action::Read(read) => self.chooser.thin_air_for(read).chain([read.initial]).collect(),
                Action::Converge(_) => continue,
                _ => BTreeSet::from([event.value]),
            };
            if event.is(Sets::W) {
                self.chooser.summaries.record(event, &thread, Provenance::Alone, &self.chooser.symmetry);
            }
            for value in values {
                if !self.count_step(0) {
                    return;
                }
                let mut next = thread.clone();
                let moved = next.complete(&mut Event { value, ..event.clone() }, &mut self.chooser.context);
                pending.extend(moved.map(|()| next));
            }
        }
    }

    /// Charges for a look at an execution with this many events, and says whether the budget allows it.
    fn count_step(&mut self, events: usize) -> bool {
        let before = self.progress.steps;
        let uncharged = std::mem::take(&mut self.chooser.context.uncharged_steps);
        let probing = std::mem::take(&mut self.chooser.prober.uncharged_steps);
        self.progress.steps += steps_to_evaluate(events) + uncharged + probing;
        if let Some(report) = &self.options.progress
            && before / STEPS_BETWEEN_REPORTS != self.progress.steps / STEPS_BETWEEN_REPORTS
        {
            report(self.progress);
        }
        self.progress.steps <= self.options.budget
    }

    fn may_be_consistent(&mut self, state: &SearchState) -> bool {
        let mut evaluation = Evaluation::new(self.model, &state.graph, false);
        let may_be = evaluation.is_consistent();
        self.chooser.context.uncharged_steps += evaluation.cost_of_choices().unwrap_or_default();
        may_be
    }

    /// Notes that an execution cannot be followed further.
    fn give_up(&mut self, state: &SearchState, why: Completeness) {
        if self.completeness.is_complete() && self.may_be_consistent(state) {
            self.completeness = why;
        }
    }

    /// Grows an execution up to its next choice, or its end.
    fn grow(
        &mut self,
        mut state: SearchState<'a>,
        visitor: &mut impl Visitor,
    ) -> Result<ControlFlow<Completeness>, Error> {
        while (!state.matching_guesses.is_empty() || self.is_viable(&mut state))
            && !self.chooser.context.has_split
        {
            if state.graph.len() > MAX_EVENTS {
                self.give_up(&state, Completeness::TooLong);
                break;
            }
            let Some(choices) = self.chooser.choices(self.model, &mut state)? else {
                return self.finish(&state, visitor);
            };
            // Evaluating the model is slow, so it is put off until the search branches.
            if let [only] = choices[..] {
                self.chooser.take(&mut state, only)?;
                continue;
            }
            if !choices.is_empty() && self.may_be_consistent(&state) {
                let state = Rc::new(state);
                self.pending.extend(choices.into_iter().rev().map(|choice| (state.clone(), Some(choice))));
            }
            break;
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Whether the execution can still end or hang, or may still lead to a write that has no summary yet.
    ///
    /// It can neither end nor hang once a thread spins on a value that has been overwritten, or waits for a
    /// write that no thread is known to make. But the write that would free the thread may not have been seen yet,
    /// so the other threads go on, unless another choice gives them the same chance.
    fn is_viable(&mut self, state: &mut SearchState<'a>) -> bool {
        let mut guesses = state.guessed_reads.iter().map(|&read| &state.graph.events[read]);
        if !guesses.all(|guess| self.chooser.summaries.can_supply_guess(state, guess)) {
            return false;
        }
        for thread in 0..state.threads.len() {
            let scheduled = &state.threads[thread];
            let goes_on = match (scheduled.thread.action(), scheduled.wait) {
                (_, Wait::Blocked(instance)) if state.is_open(instance) => false,
                // What a thread does after a barrier only counts once it has left.
                (_, Wait::AtBarrier(_) | Wait::Blocked(_)) => continue,
                (&Action::Cutoff(Cutoff::Spin(repetition)), _) => {
                    scheduled.had_no_better_read || state.polls_final_values(thread, repetition)
                }
                (_, Wait::ForEver) => continue,
                (&Action::Cutoff(Cutoff::Limit(why, repetition)), _) => {
                    self.give_up(state, why);
                    scheduled.had_no_better_read
                        || repetition.is_some_and(|it| state.polls_final_values(thread, it))
                }
                (Action::Read(read), Wait::ForWrite { since, .. })
                    if state.readable_writes(thread).next().is_none()
                        && self.chooser.summaries.future_writes(state, read).next().is_none() =>
                {
                    let mut writes = state.graph.writes_to(cell_of(read));
                    scheduled.thread.has_looped() && writes.all(|write| write < since)
                }
                _ => continue,
            };
            if !goes_on {
                return false;
            }
            state.threads[thread].wait = Wait::ForEver;
        }
        true
    }

    fn finish(
        &mut self,
        state: &SearchState<'a>,
        visitor: &mut impl Visitor,
    ) -> Result<ControlFlow<Completeness>, Error> {
        let mut evaluation = Evaluation::new(self.model, &state.graph, true);
        let subject = self.prepared.subject;
        let ending =
            state.ending(subject, self.chooser.forward_progress).filter(|_| evaluation.is_consistent());
        self.chooser.context.uncharged_steps += evaluation.cost_of_choices()?;
        let Some(ending) = ending else { return Ok(ControlFlow::Continue(())) };
        if state.has_guessed && !state.graph.is_from_thin_air() {
            let writes = state.graph.events.iter().filter(|event| event.is(Sets::W) && !event.is(Sets::IW));
            writes.for_each(|write| self.chooser.summaries.record_value(write, &self.chooser.symmetry));
        }
        if matches!((&ending, subject.filter()), (Ending::Normal(words), Some(filter)) if !subject.satisfies(filter, words))
        {
            return Ok(ControlFlow::Continue(()));
        }
        // A report tells hangs apart by their threads, so like threads must each be seen to hang.
        if matches!(ending, Ending::Hang(_)) && !self.chooser.symmetry.is_trivial() {
            (self.chooser.symmetry, self.has_dropped_symmetry) = (Symmetry::default(), true);
        }
        self.progress.executions = self.progress.executions.saturating_add(state.weight);
        Ok(visitor.visit(state, &ending, &mut evaluation))
    }
}
