//! Answers whether a test always ends. One hang settles that, so the search stops at the first.

use std::ops::ControlFlow;

use tepui_exec::Finding;

use super::parse::LitmusTest;
use crate::cat::{Evaluation, Model};
use crate::describe;
use crate::error::Error;
use crate::options::{Completeness, Options};
use crate::results::fault::Fault;
use crate::search::{Ending, Search, SearchState, Visitor};
use crate::subject::{PreparedSubject, Subject};

/// Whether every execution of a test ends.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Termination {
    /// All do.
    Always,
    /// This one does not.
    Hangs(Box<Fault>),
    /// No hang was found before this cut the search short.
    Unknown(Completeness),
}

#[derive(Clone)]
struct HangFinder<'a> {
    subject: &'a Subject,
    found: Option<Result<Box<Fault>, Box<Finding>>>,
}

impl Visitor for HangFinder<'_> {
    fn visit(
        &mut self,
        state: &SearchState,
        ending: &Ending,
        evaluation: &mut Evaluation,
    ) -> ControlFlow<Completeness> {
        self.found = Some(match (ending, describe::fault_key(ending)) {
            (&Ending::Fault(finding), _) => Err(Box::new(finding.clone())),
            (_, Some(cause)) => {
                let witness = describe::fault_witness(self.subject, &state.graph, evaluation);
                Ok(Box::new(describe::fault(self.subject, ending, cause, witness)))
            }
            (_, None) => return ControlFlow::Continue(()),
        });
        ControlFlow::Break(Completeness::Complete)
    }
}

impl LitmusTest {
    /// Whether the test always ends under a model and the [scheduler](Options::forward_progress) of the options.
    ///
    /// # Errors
    ///
    /// If a thread does something undefined, or the model names a set that means nothing for the test.
    pub fn termination(&self, model: &Model, options: &Options) -> Result<Termination, Error> {
        let (subject, prepared) = (self.subject(), PreparedSubject::new(self.subject())?);
        let model = &*model.fitted_to(subject)?;
        let (finder, completeness) =
            Search::new(&prepared, model, options).run(&HangFinder { subject, found: None })?;
        Ok(match finder.found {
            Some(found) => Termination::Hangs(found.map_err(tepui_exec::Error::Found)?),
            None if completeness.is_complete() => Termination::Always,
            None => Termination::Unknown(completeness),
        })
    }
}
