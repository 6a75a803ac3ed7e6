//! The threads that passes are tried on, and the threads that observe those.
//!
//! A thread under test has every strength of access and fence. An observer has only the strongest, which order
//! the most: whatever a weaker observer can see without a race, this one can see too. Locations are numbered by first
//! use, so no two programs are the same but for names.

use super::bound::{Bound, Features};
use super::program::{Branch, Data, Instruction};
use crate::execution::Sets;

const ACQUIRE: Sets = Sets::ACQ.union(Sets::SEMSC0);
const RELEASE: Sets = Sets::REL.union(Sets::SEMSC0);
const ORDERING: Sets = ACQUIRE.union(RELEASE).union(PUBLISHING);
const PUBLISHING: Sets = Sets::SEMAV.union(Sets::SEMVIS);

pub(super) type Code = Vec<Instruction>;

pub(super) fn events(code: &[Instruction]) -> usize {
    code.iter().map(Instruction::events).sum()
}

pub(super) fn barriers(code: &[Instruction]) -> usize {
    code.iter().filter(|instruction| instruction.is(Sets::CBAR)).count()
}

fn locations(code: &[Instruction]) -> usize {
    code.iter().filter(|it| it.is_access()).map(|access| access.location + 1).max().unwrap_or(0)
}

/// The features that an instruction in these sets uses, its scope aside.
fn features(sets: Sets) -> Features {
    let (is_plain, mut features) =
        (sets.contains(Sets::SC0) && !sets.contains(Sets::ATOM), Features::empty());
    features.set(Features::PLAIN, is_plain);
    features.set(Features::VISIBILITY, sets.intersects(PUBLISHING | Sets::AV | Sets::VIS));
    features.set(Features::FENCES, sets.contains(Sets::F));
    features.set(Features::RMW, sets.contains(Sets::RMW));
    features.set(Features::BARRIERS, sets.contains(Sets::CBAR));
    features
}

/// The sets of every form of instruction, weakest first.
fn forms(scope: Sets) -> Vec<Sets> {
    let (atomic, mut forms) = (Sets::SC0 | Sets::ATOM | scope, Vec::new());
    let sides = [(Sets::W, Sets::AV, RELEASE, Sets::SEMAV), (Sets::R, Sets::VIS, ACQUIRE, Sets::SEMVIS)];
    for (side, publishes, orders, publishes_all) in sides {
        let plain = [Sets::empty(), Sets::NONPRIV, publishes | scope].map(|sets| sets | Sets::SC0);
        let atomics = [atomic, atomic | orders, atomic | orders | publishes_all];
        forms.extend(plain.into_iter().chain(atomics).map(|sets| sets | side));
        forms.extend([orders, orders | publishes_all].map(|sets| sets | Sets::F | scope));
    }
    let update = atomic | Sets::R | Sets::W | Sets::RMW;
    forms.push(update);
    for both in [update, Sets::F | scope, Sets::CBAR | Sets::WG] {
        forms.extend([both | (ORDERING - PUBLISHING), both | ORDERING]);
    }
    forms
}

/// Every instruction in one of these forms that can follow some code.
fn continuations(code: &[Instruction], forms: &[Sets], locations: usize, bound: &Bound) -> Vec<Instruction> {
    let may_depend = bound.features.contains(Features::DEPENDENCIES);
    let has_branched = code.iter().any(|instruction| instruction.branch.is_some());
    let last_read = code.iter().filter(|instruction| instruction.is(Sets::R)).count().checked_sub(1);
    let mut all = Vec::new();
    for &sets in forms.iter().filter(|&&sets| bound.features.contains(features(sets))) {
        let data = if sets.contains(Sets::RMW) { Data::Sum } else { Data::Constant };
        let form = Instruction { sets, data, ..Instruction::default() };
        if !form.is_access() {
            // A thread that skips a control barrier would leave the other waiting.
            all.extend((!has_branched || !form.is(Sets::CBAR)).then_some(form));
            continue;
        }
        for location in 0..locations {
            let access = Instruction { location, ..form.clone() };
            all.push(access.clone());
            if may_depend && sets.contains(Sets::R | Sets::ATOM) {
                all.push(Instruction { branch: Some(Branch::ToEnd), ..access });
            } else if may_depend && sets.contains(Sets::W) && !access.is(Sets::NONPRIV | Sets::AV | Sets::REL)
            {
                all.extend(last_read.map(|register| Instruction { data: Data::Copy(register), ..access }));
            }
        }
    }
    all
}

/// Whether code ends in a branch that skips nothing, or in a fence that orders nothing.
pub(super) fn is_unfinished(code: &[Instruction]) -> bool {
    code.last().is_some_and(|last| last.branch.is_some() || last.is(Sets::F))
}

/// Every thread to test that has this many events. Its instructions all have device or all have workgroup scope.
pub(super) fn threads(size: usize, bound: &Bound) -> Vec<Code> {
    let mut threads = Vec::new();
    let narrower = bound.features.contains(Features::SCOPES).then_some(Sets::WG);
    for scope in [Sets::DV].into_iter().chain(narrower) {
        let (forms, mut pending) = (forms(scope), vec![Code::new()]);
        while let Some(code) = pending.pop() {
            if events(&code) < size {
                let next = continuations(&code, &forms, bound.locations.min(locations(&code) + 1), bound);
                let useful = next.into_iter().rev().filter(|next| !code.is_empty() || !next.is(Sets::F));
                pending.extend(useful.map(|next| [&code[..], &[next]].concat()));
            } else if events(&code) == size && !is_unfinished(&code) {
                let is_new = scope == Sets::DV || code.iter().any(|it| it.is(scope) && !it.is(Sets::CBAR));
                threads.extend(is_new.then_some(code));
            }
        }
    }
    threads
}

/// Every instruction with which an observer of a thread can go on.
pub(super) fn observations(
    observer: &[Instruction],
    thread: &[Instruction],
    bound: &Bound,
) -> Vec<Instruction> {
    let ordering =
        if bound.features.contains(Features::VISIBILITY) { ORDERING } else { ORDERING - PUBLISHING };
    let atomic = Sets::SC0 | Sets::ATOM | Sets::DV | ordering;
    let mut forms = vec![
        (atomic - Sets::REL - Sets::SEMAV) | Sets::R,
        (atomic - Sets::ACQ - Sets::SEMVIS) | Sets::W,
        atomic | Sets::R | Sets::W | Sets::RMW,
    ];
    forms.extend((barriers(observer) < barriers(thread)).then_some(Sets::CBAR | Sets::WG | ordering));
    continuations(observer, &forms, locations(thread), bound)
}

/// An observer's instruction with one thing less in its semantics, if it has any.
pub(super) fn weakened(instruction: &Instruction) -> Option<Instruction> {
    let dropped = [PUBLISHING, ORDERING].into_iter().find(|&sets| instruction.is(sets))?;
    Some(Instruction { sets: instruction.sets - dropped, ..instruction.clone() })
}
