//! Says how an execution ends, once no thread has a step left.

use tepui_exec::Finding;
use tepui_ir::Inst;

use super::liveness::StuckState;
use super::state::SearchState;
use crate::execution::Words;
use crate::forward_progress::ForwardProgress;
use crate::subject::Subject;
use crate::thread::{Action, Cutoff};

/// How an execution ends.
pub(crate) enum Ending<'a> {
    /// Every thread has ended, and the buffers hold these words.
    Normal(Words),
    /// A thread has done something undefined.
    Fault(&'a Finding),
    /// Some invocation of a shader has ended, or gone to another barrier, without coming to this one.
    DivergentBarrier(Inst),
    /// These threads never end, and the others have.
    Hang(Vec<StuckState<'a>>),
    /// A thread has reached a limit of the search, so this is only the start of an execution.
    CutShort,
}

impl Ending<'_> {
    /// Whether the execution's races are the subject's. A litmus test's filter picks executions by their final
    /// values, so one that has none is not picked.
    pub(crate) fn counts_races(&self, subject: &Subject) -> bool {
        !matches!(self, Self::Hang(_) | Self::CutShort) || subject.filter().is_none()
    }
}

impl SearchState<'_> {
    /// How the execution ends. `None` if it rests on a guess that failed, or was followed only to find new writes.
    pub(super) fn ending(&self, subject: &Subject, progress: ForwardProgress) -> Option<Ending<'_>> {
        if !self.guessed_reads.is_empty() || !self.barriers_were_obeyed() {
            return None;
        }
        let ending = self.undefined_ending(subject).or_else(|| self.defined_ending(subject, progress))?;
        // The search makes up values from thin air, so a fault or a hang that one of them causes is not reported.
        (matches!(ending, Ending::Normal(_)) || !self.graph.is_from_thin_air()).then_some(ending)
    }

    /// What each thread that is not held at a barrier does next.
    fn free_actions(&self) -> impl Iterator<Item = &Action> {
        self.threads
            .iter()
            .filter(|scheduled| scheduled.barrier().is_none())
            .map(|scheduled| scheduled.thread.action())
    }

    fn undefined_ending(&self, subject: &Subject) -> Option<Ending<'_>> {
        let fault = self.free_actions().find_map(|action| match action {
            Action::Fault(finding) => Some(Ending::Fault(finding)),
            _ => None,
        });
        // The threads of a litmus test have code of their own, and meet by a barrier's id.
        if fault.is_some() || subject.test.is_some() {
            return fault;
        }
        let abandoned = || {
            let waiting = self.threads.iter().find(|scheduled| scheduled.barrier().is_some())?;
            let others_have_ended =
                self.free_actions().all(|action| matches!(action, Action::End | Action::Converge(_)));
            waiting.thread.history().last().copied().filter(|_| others_have_ended)
        };
        self.mismatched_barrier().or_else(abandoned).map(Ending::DivergentBarrier)
    }

    fn defined_ending(&self, subject: &Subject, progress: ForwardProgress) -> Option<Ending<'_>> {
        match self.stuck_threads() {
            Some(stuck) if stuck.is_empty() => Some(Ending::Normal(self.words(subject))),
            Some(stuck) => self.is_permitted(&stuck, progress).then_some(Ending::Hang(stuck)),
            None => {
                let is_at_a_limit = |action: &Action| matches!(action, Action::Cutoff(Cutoff::Limit(..)));
                self.free_actions().any(is_at_a_limit).then_some(Ending::CutShort)
            }
        }
    }
}
