//! Searches for the smallest race-free program that passes break.
//!
//! Passes are opaque, so programs are enumerated, but few need exploring. A program is a thread under test and perhaps
//! an observer. The passes first run on each thread alone, and only one that they change becomes a suspect. Each
//! suspect then gets ever longer observers, and the pair is explored before and after the passes. An observer that
//! races with its suspect is not extended, since the race would stay.

use std::fmt::Display;

use tepui_exec::Job;
use tepui_ir::Module;

use super::bound::{Bound, counted};
use super::conclusion::{Conclusion, Difference, Error, Kind, Progress};
use super::program::{self, Instruction, Program, ThreadCode};
use super::trace;
use super::vocabulary::{self, Code};
use crate::cat::Model;
use crate::execution::Sets;
use crate::explore::explore;
use crate::options::Options;
use crate::results::check::Soundness;
use crate::results::report::Report;
use crate::subject::Subject;

/// Searches for a race-free program with the fewest events that can do something new after the passes.
///
/// `passes` gets the module of a litmus test, and its job, to which lowering may need a buffer appended. It should
/// treat each thread's function as it would treat that function alone. `progress` is called now and then.
///
/// ```
/// use tepui_ir::Op;
/// use tepui_memory_model::Model;
/// use tepui_memory_model::distinguish::{Bound, against_passes};
///
/// let drop_atomic_stores = |module: &mut tepui_ir::Module, _: &mut _| {
///     let is_store = |inst| matches!(module.op(inst), Op::Atomic(it) if it.op == tepui_ir::AtomicOp::Store);
///     let stores: Vec<_> = module.all_insts().filter(|&inst| is_store(inst)).collect();
///     stores.into_iter().for_each(|store| module.remove(store));
///     module.validate()
/// };
/// let conclusion = against_passes(&Model::vulkan(), &Bound::for_passes(), drop_atomic_stores, |_| {})?;
/// assert_eq!(conclusion.difference.unwrap().events, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If the bound is out of range, the passes fail on a program, or what they make of it cannot be explored.
pub fn against_passes<E: Display>(
    model: &Model,
    bound: &Bound,
    mut passes: impl FnMut(&mut Module, &mut Job) -> Result<(), E>,
    mut progress: impl FnMut(Progress),
) -> Result<Conclusion, Error> {
    bound.check_for_passes()?;
    let bound = &bound.fitted_to(&[model]);
    let passes = &mut |module: &mut _, job: &mut _| passes(module, job).map_err(|error| error.to_string());
    let mut search = PassSearch { model, bound, passes, tests: 0 };
    let mut suspects = Vec::new();
    let mut sizes = (1..=bound.events).map(|events| search.of_size(events, &mut suspects, &mut progress));
    let difference = sizes.find_map(Result::transpose).transpose()?;
    let ruled_out = match &difference {
        Some(found) => {
            let size = counted(found.events, "event", "events");
            format!("It has {size}. The passes break no smaller program within the bound:\n{bound}.")
        }
        None => format!("Under `{}`, the passes break no program within the bound:\n{bound}.", model.name()),
    };
    Ok(Conclusion { difference, tests: search.tests, ruled_out })
}

type Passes<'a> = &'a mut dyn FnMut(&mut Module, &mut Job) -> Result<(), String>;

/// A thread that the passes change.
struct Suspect {
    thread: Code,
    /// The observers that are still to be tried or extended.
    observers: Vec<Code>,
}

enum Verdict {
    Racy,
    Sound,
    Broken(Box<Difference>),
}

struct PassSearch<'a> {
    model: &'a Model,
    bound: &'a Bound,
    passes: Passes<'a>,
    tests: u64,
}

/// The observer shares the thread's workgroup only if the thread's scopes need that.
fn program(thread: &[Instruction], observer: &[Instruction]) -> Program {
    let is_near = thread.iter().any(|instruction| instruction.is(Sets::WG));
    let mut threads = vec![ThreadCode { groups: [0; 3], code: thread.into() }];
    let groups = [0, usize::from(!is_near), 1];
    threads.extend((!observer.is_empty()).then(|| ThreadCode { groups, code: observer.into() }));
    Program { threads, system_order: Vec::new() }
}

fn text(thread: &[Instruction], observer: &[Instruction]) -> String {
    let program = program(thread, observer);
    program.text("broken") + &program.observing_all()
}

impl PassSearch<'_> {
    /// Tries the suspects with their observers of the right size, and then the threads that have this size alone.
    fn of_size(
        &mut self,
        events: usize,
        suspects: &mut Vec<Suspect>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Option<Difference>, Error> {
        let fits = events <= self.bound.thread_events;
        let threads = if fits { vocabulary::threads(events, self.bound) } else { Vec::new() };
        let (parts, known) = (suspects.len() + threads.len(), suspects.len());
        for (done, suspect) in suspects.iter_mut().enumerate() {
            progress(Progress { events, done, parts });
            if let Some(difference) = self.observe(suspect, events)? {
                return Ok(Some(difference));
            }
        }
        for (done, thread) in (known..).zip(threads) {
            progress(Progress { events, done, parts });
            if !self.is_changed(&thread)? {
                continue;
            }
            if let Verdict::Broken(difference) = self.check(&thread, &[])? {
                return Ok(Some(*difference));
            }
            if self.bound.threads > 1 {
                let observers = self.extensions(&[], &thread);
                suspects.push(Suspect { thread, observers });
            }
        }
        Ok(None)
    }

    fn extensions(&self, observer: &[Instruction], thread: &[Instruction]) -> Vec<Code> {
        let longest = self.bound.thread_events.min(self.bound.events - vocabulary::events(thread));
        let room = longest - vocabulary::events(observer);
        let next = vocabulary::observations(observer, thread, self.bound).into_iter();
        next.filter(|next| next.events() <= room).map(|next| [observer, &[next]].concat()).collect()
    }

    /// Tries the observers that bring a suspect to this size.
    fn observe(&mut self, suspect: &mut Suspect, events: usize) -> Result<Option<Difference>, Error> {
        let Suspect { thread, observers } = suspect;
        let size = events - vocabulary::events(thread);
        let due: Vec<_> = observers.extract_if(.., |observer| vocabulary::events(observer) == size).collect();
        for observer in due {
            let is_whole = vocabulary::barriers(&observer) == vocabulary::barriers(thread);
            if is_whole && !vocabulary::is_unfinished(&observer) {
                match self.check(thread, &observer)? {
                    Verdict::Racy => continue,
                    Verdict::Sound => {}
                    Verdict::Broken(difference) => {
                        return self.simplify(thread, observer, *difference).map(Some);
                    }
                }
            }
            observers.extend(self.extensions(&observer, thread));
        }
        Ok(None)
    }

    /// Weakens the observer as far as the program stays broken.
    fn simplify(
        &mut self,
        thread: &Code,
        mut observer: Code,
        mut best: Difference,
    ) -> Result<Difference, Error> {
        for index in 0..observer.len() {
            while let Some(weaker) = vocabulary::weakened(&observer[index]) {
                let mut attempt = observer.clone();
                attempt[index] = weaker;
                let Verdict::Broken(difference) = self.check(thread, &attempt)? else { break };
                (observer, best) = (attempt, *difference);
            }
        }
        Ok(best)
    }

    fn compile(&mut self, before: &Subject, text: &str) -> Result<Subject, Error> {
        let mut after = before.clone();
        let mut module = std::mem::take(after.module_mut());
        (self.passes)(&mut module, after.job_mut())
            .map_err(|cause| Error::on_test(text, format_args!("the passes fail: {cause}")))?;
        *after.module_mut() = module;
        Ok(after)
    }

    fn is_changed(&mut self, thread: &[Instruction]) -> Result<bool, Error> {
        let text = text(thread, &[]);
        let test = program::parse(&text)?;
        let reads = thread.iter().filter(|instruction| instruction.is(Sets::R)).count();
        Ok(trace::has_changed(test.subject(), &self.compile(test.subject(), &text)?, reads))
    }

    fn explore(&self, subject: &Subject, text: &str) -> Result<Report, Error> {
        explore(subject, self.model, &Options::default()).map_err(|error| Error::on_test(text, error))
    }

    /// Explores a program before and after the passes.
    fn check(&mut self, thread: &[Instruction], observer: &[Instruction]) -> Result<Verdict, Error> {
        self.tests += 1;
        let mut text = text(thread, observer);
        let test = program::parse(&text)?;
        let before = self.explore(test.subject(), &text)?;
        if before.races.iter().any(|race| !race.is_from_thin_air) {
            return Ok(Verdict::Racy);
        }
        let compiled = self.compile(test.subject(), &text)?;
        let after = self.explore(&compiled, &text)?;
        let check = before.check_pass(&after);
        match check.soundness {
            Soundness::Sound | Soundness::Undefined => return Ok(Verdict::Sound),
            Soundness::Unsound => {}
            Soundness::Unknown => return Err(Error::on_test(&text, "a search is incomplete")),
        }
        let (kind, news, witness) = if let Some(race) = check.races.first() {
            (Kind::Race, "it has a race".into(), Some(&race.witness))
        } else if let Some(outcome) = check.outcomes.first() {
            let defined = outcome.values.iter().filter_map(|(name, value)| Some((name.clone(), (*value)?)));
            // A claim cannot say that a value is undefined.
            if defined.clone().count() == outcome.values.len() {
                text += &format!("exists {}\n", program::condition(defined));
            }
            (Kind::Outcome, format!("it has a new outcome: {outcome}"), Some(&outcome.witness))
        } else if let Some(fault) = check.faults.first() {
            (Kind::Fault, format!("it has a fault: {fault}"), Some(&fault.witness))
        } else {
            (Kind::Fault, "it has no execution that ends".into(), None)
        };
        let summary =
            format!("Under `{}` this is race-free, and after the passes {news}.", self.model.name());
        let (events, test) =
            (vocabulary::events(thread) + vocabulary::events(observer), program::parse(&text)?);
        let witness = witness.cloned();
        Ok(Verdict::Broken(Box::new(Difference { text, test, events, kind, side: 1, summary, witness })))
    }
}
