//! Checks what a job claims about its outcomes.

use tepui_exec::{ClaimKind, Expectation, OutcomeClaim};

use crate::results::report::{ClaimVerdict, Outcome};
use crate::subject::Subject;

/// Whether an outcome settles a claim: it is one that is wanted sometimes, or else a counterexample.
///
/// An undefined word may hold anything, so it counts against a claim of any kind.
pub(crate) fn settles(subject: &Subject, claim: &OutcomeClaim, outcome: &Outcome) -> bool {
    let is_met = |wanted: &Expectation| {
        let buffer = subject.job().buffers.iter().position(|buffer| buffer.name == wanted.name)?;
        let bytes = (wanted.at..).zip(&wanted.bytes).map(|(at, &wanted)| {
            let found =
                subject.word(&outcome.changes, (buffer, at / 4)).map(|word| word.to_le_bytes()[at % 4]);
            found.or((claim.kind == ClaimKind::Never).then_some(wanted))
        });
        Some(wanted.accepts(&bytes.collect::<Option<Vec<_>>>()?))
    };
    let matches = claim.values.iter().all(|wanted| is_met(wanted) == Some(true));
    !outcome.is_from_thin_air && matches != (claim.kind == ClaimKind::Always)
}

/// The answer to a claim, given the index of the first outcome that settles it.
pub(crate) fn verdict(claim: &OutcomeClaim, outcome: Option<usize>, is_complete: bool) -> ClaimVerdict {
    let holds = outcome.is_some() == (claim.kind == ClaimKind::Sometimes);
    ClaimVerdict {
        claim: claim.to_string(),
        holds: (outcome.is_some() || is_complete).then_some(holds),
        outcome,
    }
}
