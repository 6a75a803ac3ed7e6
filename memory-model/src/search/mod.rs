//! Enumerates the consistent executions of a program, each once.
//!
//! An execution grows an event at a time, under a fixed schedule. A write picks its place in coherence order.
//! A read picks one of the writes so far, or declines them all and waits for a later one. After each choice
//! the model may rule the execution out.
//!
//! When every thread waits, what comes next needs a cycle of program order and reads-from: load buffering.
//! If the model allows one, a read in it guesses its value, and some later write must supply that. The guesses
//! are the values that other executions write there, and the caller's values from thin air.
//!
//! A read waits only for a write that some thread is known to make. That knowledge comes from the search
//! itself, which starts again until a whole round has taught it nothing.
//!
//! An execution is finished when no thread has a step left. [`ending`] says what that amounts to: the threads may
//! have ended, or be stuck for ever.

mod barriers;
mod choices;
mod cycles;
mod ending;
mod knowledge;
mod liveness;
mod state;

use std::collections::{BTreeSet, VecDeque};
use std::ops::ControlFlow;
use std::rc::Rc;

use tepui_exec::Datum;

use choices::Choice;
use cycles::Cycles;
pub(crate) use ending::Ending;
pub(crate) use knowledge::Knowledge;
use knowledge::Writer;
pub(crate) use liveness::Stuck;
pub(crate) use state::State;
use state::Wait;

use crate::cat::Evaluation;
use crate::event::{Cell, Event, Sets};
use crate::options::MOST_EVENTS;
use crate::subject::Machines;
use crate::thread::{Action, Cut, Thread};
use crate::{Completeness, Error, Model, Options, SearchProgress};

const STEPS_BETWEEN_REPORTS: u64 = 256;
/// The model takes time in proportion to the pairs of events, so a long execution counts as many steps.
const PAIRS_IN_A_STEP: u64 = 2048;
/// How many events of a thread are tried when it runs alone.
const SCOUTED_EVENTS: usize = 200;

/// What gathers the executions of one round.
pub(crate) trait Visitor: Clone {
    /// Takes a consistent execution. `Break` ends the search, which then counts as that complete.
    fn visit(
        &mut self,
        state: &State,
        ending: &Ending,
        evaluation: &mut Evaluation,
    ) -> ControlFlow<Completeness>;
}

pub(crate) struct Search<'a> {
    machines: &'a Machines<'a>,
    model: &'a Model,
    options: &'a Options,
    thin_air: Vec<u64>,
    known: Knowledge,
    cycles: Cycles,
    /// The choices that are yet to be tried, and the executions that they grow. The last is next.
    pending: Vec<(Rc<State<'a>>, Option<Choice>)>,
    progress: SearchProgress,
    completeness: Completeness,
}

impl<'a> Search<'a> {
    pub(crate) fn new(machines: &'a Machines<'a>, model: &'a Model, options: &'a Options) -> Self {
        let (known, cycles, pending, progress, completeness) = Default::default();
        let compared = machines.subject.test.iter().flat_map(|test| &test.thin_air);
        let thin_air = options.thin_air.iter().chain(compared).copied().collect();
        Self { machines, model, options, thin_air, known, cycles, pending, progress, completeness }
    }

    pub(crate) fn run<V: Visitor>(mut self, blank: &V) -> Result<(V, Completeness), Error> {
        self.scout_all();
        loop {
            let mut visitor = blank.clone();
            if let Some(completeness) = self.round(&mut visitor)? {
                return Ok((visitor, completeness));
            }
            if self.known.has_split {
                self.scout_all();
            }
        }
    }

    /// Searches with what is known so far. `None` means that it learnt something, and must be repeated.
    fn round(&mut self, visitor: &mut impl Visitor) -> Result<Option<Completeness>, Error> {
        self.known.start_round();
        (self.progress.executions, self.completeness) = (0, Completeness::Complete);
        let start = State::new(self.machines, self.options.loop_bound, &mut self.known)?;
        self.pending = vec![(Rc::new(start), None)];
        // Once it has learnt something it goes on for as long again, to learn more.
        let (first_step, mut last_step) = (self.progress.steps, None);
        while let Some((state, choice)) = self.pending.pop() {
            if !self.count_step(state.graph.len()) {
                return Ok(Some(Completeness::OutOfBudget));
            }
            let mut state = Rc::unwrap_or_clone(state);
            choice.map_or(Ok(()), |choice| self.take(&mut state, choice))?;
            if let ControlFlow::Break(completeness) = self.grow(state, visitor)? {
                return Ok(Some(completeness));
            }
            if self.known.has_grown {
                last_step.get_or_insert(2 * self.progress.steps - first_step + 64);
            }
            if self.known.has_split || last_step.is_some_and(|last| self.progress.steps >= last) {
                return Ok(None);
            }
        }
        Ok((!self.known.has_grown).then_some(self.completeness))
    }

    fn scout_all(&mut self) {
        loop {
            self.known.start_round();
            (0..self.machines.threads.placements.len()).for_each(|thread| self.scout(thread));
            if !self.known.has_split {
                return;
            }
        }
    }

    /// Runs a thread alone, on values from thin air, to learn of writes that only a cycle leads to.
    ///
    /// What goes wrong on the way is ignored: if it can happen, the search will come to it.
    fn scout(&mut self, index: usize) {
        let mut pending =
            VecDeque::from_iter(Thread::new(self.machines, index, self.options.loop_bound, &mut self.known));
        for _ in 0..SCOUTED_EVENTS {
            let Some(thread) = pending.pop_front() else { return };
            let Some(event) = thread.action().event() else { continue };
            let values = match thread.action() {
                Action::Read(read) => self.thin_air_for(read).chain([read.initial]).collect(),
                _ => BTreeSet::from([event.value]),
            };
            if event.is(Sets::W) {
                self.known.record(event, &thread, false);
            }
            for value in values {
                if !self.count_step(0) {
                    return;
                }
                let mut next = thread.clone();
                let moved = next.complete(&mut Event { value, ..event.clone() }, &mut self.known);
                pending.extend(moved.map(|()| next));
            }
        }
    }

    fn thin_air_for(&self, read: &Event) -> impl Iterator<Item = Datum> {
        let cell = cell_of(read);
        self.thin_air.iter().map(move |&value| cell.part_of(value.into(), cell.offset))
    }

    /// Charges for a look at an execution with this many events, and says whether the budget allows it.
    fn count_step(&mut self, events: usize) -> bool {
        let before = self.progress.steps;
        let computing = std::mem::take(&mut self.known.computing);
        self.progress.steps += 1 + (events as u64).pow(2) / PAIRS_IN_A_STEP + computing;
        if let Some(report) = &self.options.progress
            && before / STEPS_BETWEEN_REPORTS != self.progress.steps / STEPS_BETWEEN_REPORTS
        {
            report(self.progress);
        }
        self.progress.steps <= self.options.budget
    }

    fn may_be_consistent(&self, state: &State) -> bool {
        Evaluation::new(self.model, &state.graph, false).is_consistent()
    }

    /// Notes that an execution cannot be followed further.
    fn give_up(&mut self, state: &State, why: Completeness) {
        if self.completeness.is_complete() && self.may_be_consistent(state) {
            self.completeness = why;
        }
    }

    /// Grows an execution up to its next choice, or its end.
    fn grow(
        &mut self,
        mut state: State<'a>,
        visitor: &mut impl Visitor,
    ) -> Result<ControlFlow<Completeness>, Error> {
        while (!state.claims.is_empty() || self.is_viable(&mut state)) && !self.known.has_split {
            if state.graph.len() > MOST_EVENTS {
                self.give_up(&state, Completeness::TooLong);
                break;
            }
            let Some(choices) = self.choices(&mut state)? else {
                return Ok(self.finish(&state, visitor));
            };
            // Asking the model is what takes time, so it is left until the work would multiply.
            if let [only] = choices[..] {
                self.take(&mut state, only)?;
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

    /// The writers that may yet give a read its value.
    fn expected<'s>(&'s self, state: &'s State, read: &'s Event) -> impl Iterator<Item = &'s Writer> {
        self.known.writers(cell_of(read)).iter().filter(|writer| {
            let runner = &state.runners[writer.thread];
            let is_own = Some(writer.thread) == read.thread() && writer.write.reference == read.reference;
            !is_own && runner.is_running() && writer.way_from(&runner.thread).is_some()
        })
    }

    /// Whether some write to come may supply a guess, when each other value that its thread has guessed there
    /// needs a write too.
    fn can_be_kept(&self, state: &State, guess: &Event) -> bool {
        let promised = state.promises.iter().map(|&promise| &state.graph.events[promise]);
        let alike = promised.filter(|it| {
            (it.thread(), it.cell, it.reference) == (guess.thread(), guess.cell, guess.reference)
        });
        let values: BTreeSet<_> = alike.map(|it| it.value).collect();
        let left = |writer: &Writer| writer.writes_left(&state.runners[writer.thread].thread);
        values.len() <= self.expected(state, guess).map(left).sum()
            && self
                .expected(state, guess)
                .any(|writer| writer.is_computed || writer.values.contains(&guess.value))
    }

    /// Whether the execution can still end or hang, or still has something to teach.
    ///
    /// It can do neither once a thread spins on a value that has been overwritten, or waits for a write that
    /// no thread is known to make. But the write that would free the thread may be yet unknown, so the other
    /// threads go on, unless another choice gives them the same chance.
    fn is_viable(&mut self, state: &mut State<'a>) -> bool {
        if !state.promises.iter().all(|&promise| self.can_be_kept(state, &state.graph.events[promise])) {
            return false;
        }
        for thread in 0..state.runners.len() {
            let runner = &state.runners[thread];
            let goes_on = match (runner.thread.action(), runner.wait) {
                (_, Wait::Blocked(instance)) if state.is_open(instance) => false,
                // What a thread does after a barrier only counts once it has left.
                (_, Wait::AtBarrier(_) | Wait::Blocked(_)) => continue,
                (&Action::Cut(Cut::Spin(repetition)), _) => {
                    runner.had_no_better_read || state.polls_final_values(thread, repetition)
                }
                (_, Wait::ForEver) => continue,
                (&Action::Cut(Cut::Limit(why, repetition)), _) => {
                    self.give_up(state, why);
                    runner.had_no_better_read
                        || repetition.is_some_and(|it| state.polls_final_values(thread, it))
                }
                (Action::Read(read), Wait::ForWrite { since, .. })
                    if state.offers(thread).next().is_none()
                        && self.expected(state, read).next().is_none() =>
                {
                    let mut writes = state.graph.writes_to(cell_of(read));
                    runner.thread.has_looped() && writes.all(|write| write < since)
                }
                _ => continue,
            };
            if !goes_on {
                return false;
            }
            state.runners[thread].wait = Wait::ForEver;
        }
        true
    }

    fn finish(&mut self, state: &State<'a>, visitor: &mut impl Visitor) -> ControlFlow<Completeness> {
        let mut evaluation = Evaluation::new(self.model, &state.graph, true);
        let subject = self.machines.subject;
        let Some(ending) = state.ending(subject).filter(|_| evaluation.is_consistent()) else {
            return ControlFlow::Continue(());
        };
        if state.has_guessed && !state.graph.is_from_thin_air() {
            let writes = state.graph.events.iter().filter(|event| event.is(Sets::W) && !event.is(Sets::IW));
            writes.for_each(|write| self.known.record_value(write));
        }
        if matches!((&ending, subject.filter()), (Ending::Normal(words), Some(filter)) if !filter.holds_of(subject, words))
        {
            return ControlFlow::Continue(());
        }
        self.progress.executions += 1;
        visitor.visit(state, &ending, &mut evaluation)
    }
}

fn cell_of(access: &Event) -> Cell {
    access.cell.expect("an access has a cell")
}
