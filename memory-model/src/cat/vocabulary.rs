//! Fits a model to a program, or refuses it if it names sets that mean nothing there.
//!
//! What a name such as `GPU` or `SC` stands for depends on the program's dialect and on the tags that it carries.
//! A model is loaded for a Vulkan program with no tags, and compiled again for a program that differs.
//!
//! A set that no event can be in is taken as empty only if that is known to be what the model's author means.
//! Otherwise its verdicts would be wrong with no sign of it: a model of races among `A * A` finds all atomics
//! racing if `A` is empty.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use super::compile::compile;
use super::model::{Model, Operation};
use super::syntax::{Binary, Name, Position};
use crate::execution::{Base, Dialect, Sets};
use crate::source::SourceError;
use crate::subject::Subject;

const PTX_RELATIONS: [&str; 3] = ["sr", "scta", "sync_fence"];

/// Why a name has no meaning for a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lack {
    /// It can only be a tag, and nothing carries it.
    Tag,
    /// It belongs to another dialect.
    Foreign,
}

/// The program that a model is compiled for, and what the model has asked of it.
#[derive(Clone, Debug, Default)]
pub(super) struct Vocabulary {
    pub(super) dialect: Dialect,
    carried_tags: BTreeSet<Name>,
    /// How many of the model's files and bindings are standard. Those come first.
    pub(super) standard_files: usize,
    pub(super) standard_bindings: usize,
    /// The names that the model uses and does not define.
    pub(super) used: BTreeSet<Name>,
    /// Those of them that would be tags, in a program that carried such.
    pub(super) possible_tags: BTreeSet<Name>,
    /// Those that have no meaning, each with its first use outside a `try`.
    pub(super) lacks: BTreeMap<Name, (Lack, Position)>,
    pub(super) speaks_vulkan: bool,
    /// The tags that it names under `try`, each with its first such use.
    pub(super) tried_tags: BTreeMap<Name, Position>,
}

impl Vocabulary {
    /// The vocabulary of a program that also carries these tags, before a model has asked anything of it.
    pub(super) fn carrying(&self, more: impl Iterator<Item = Name>) -> Self {
        let carried_tags = self.carried_tags.iter().cloned().chain(more).collect();
        Self { dialect: self.dialect, carried_tags, ..Self::default() }
    }

    pub(super) fn has_tag(&self, name: &str) -> bool {
        self.carried_tags.contains(name) || self.dialect.tags().contains(&name)
    }
}

/// Whether a name shows that a model was written for Vulkan's events.
pub(super) fn is_vulkans(name: &str) -> bool {
    Sets::from_name(name).is_some_and(|set| (Sets::ONLY_VULKANS | Sets::ATOM).contains(set))
}

pub(super) fn is_foreign(name: &str, dialect: Dialect) -> bool {
    dialect != Dialect::Vulkan && Sets::from_name(name).is_some_and(|set| Sets::ONLY_VULKANS.contains(set))
        || dialect != Dialect::Ptx && PTX_RELATIONS.contains(&name)
}

/// The built-in set that a name is a slip of the keyboard for: it differs in case, or has one character doubled,
/// left out, or swapped with the next. Short names are alike by chance, so they do not count.
fn misspelt_set(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_uppercase().into_bytes();
    let is_slip_for = |set: &[u8]| {
        let same = name.iter().zip(set).take_while(|(a, b)| a == b).count();
        match (&name[same..], &set[same..]) {
            ([], []) => true,
            ([a, b, rest @ ..], [c, d, others @ ..]) if (a, b, rest) == (d, c, others) => true,
            ([extra, rest @ ..], others) if rest == others => set[..same].last() == Some(extra),
            (rest, others) => others.get(1..) == Some(rest),
        }
    };
    let mut sets = Sets::all().iter_names().map(|(set, _)| set);
    sets.find(|set| name.len().min(set.len()) > 2 && is_slip_for(set.as_bytes()))
}

impl Model {
    /// Whether the program has control barriers and the model never looks at them, so that no thread waits there.
    pub fn ignores_control_barriers(&self, subject: &Subject) -> bool {
        !self.knows_control_barriers() && subject.has_control_barriers()
    }

    /// Whether the program has updates and the model never pairs their reads and writes, so that they are not atomic.
    pub fn ignores_atomicity(&self, subject: &Subject) -> bool {
        !self.knows_updates() && subject.has_updates()
    }

    pub(crate) fn knows_control_barriers(&self) -> bool {
        self.uses(&["syncbar", "CBAR"])
    }

    pub(crate) fn knows_updates(&self) -> bool {
        self.uses(&["rmw", "amo"])
    }

    pub(crate) fn is_of_c(&self) -> bool {
        !self.vocabulary.speaks_vulkan && self.uses(&["ACQ_REL"])
    }

    fn uses(&self, names: &[&str]) -> bool {
        names.iter().any(|&name| self.vocabulary.used.contains(name))
    }

    /// The tags that it names and nothing in a program carries. Their sets are empty, which may be a slip.
    ///
    /// # Errors
    ///
    /// If it names a set or a relation that means nothing for the program. A search fails in the same way.
    pub fn unused_tags(&self, subject: &Subject) -> Result<Vec<String>, SourceError> {
        let lacks = &self.fitted_to(subject)?.vocabulary.lacks;
        Ok(lacks.iter().filter(|(_, lack)| lack.0 == Lack::Tag).map(|(name, _)| name.to_string()).collect())
    }

    /// The model with its names as they are meant for a program.
    pub(crate) fn fitted_to(&self, subject: &Subject) -> Result<Cow<'_, Self>, SourceError> {
        let mut model = Cow::Borrowed(self);
        // A `try` that now succeeds may lead to more names.
        loop {
            let known = &model.vocabulary;
            let carried = known.possible_tags.iter().filter(|tag| subject.has_tag(tag)).cloned();
            let next = Vocabulary { dialect: subject.dialect(), ..known.carrying(carried) };
            if (next.dialect, &next.carried_tags) == (known.dialect, &known.carried_tags) {
                break;
            }
            model = Cow::Owned(self.recompiled(next)?);
        }
        model.check_names(&|tag| subject.has_tag(tag))?;
        model.check_fences(Some(subject))?;
        model.check_model_of_c(subject)?;
        Ok(model)
    }

    pub(super) fn recompiled(&self, vocabulary: Vocabulary) -> Result<Self, SourceError> {
        let main = &self.files[self.vocabulary.standard_files];
        let load = |path: &Path| {
            let included = self.included_files.iter().find(|(known, _)| known == path);
            included.map(|&(_, file)| self.files[file].text.clone()).ok_or(io::ErrorKind::NotFound.into())
        };
        let model = Self { name: self.name.clone(), ..compile(&main.name, &main.text, &load, vocabulary)? };
        Ok(if self.has_chains { model } else { model.without_chains() })
    }

    /// Refuses the first name that has no meaning, in a program that may carry these tags.
    pub(crate) fn check_names(&self, is_carried: &dyn Fn(&str) -> bool) -> Result<(), SourceError> {
        let Vocabulary { dialect, lacks, speaks_vulkan, .. } = &self.vocabulary;
        let mut lacks: Vec<_> = lacks.iter().filter(|(name, _)| !is_carried(name)).collect();
        lacks.sort_by_key(|(_, (_, at))| (at.file, at.offset));
        for (name, &(lack, at)) in lacks {
            let advice = match (lack, misspelt_set(name)) {
                (Lack::Tag, Some(set)) => {
                    format!("did you mean `{set}`? If it is a tag, declare it: `enum tags = '{name}`")
                }
                (Lack::Tag, None) if *speaks_vulkan || self.only_adds_checks(name) => continue,
                (Lack::Tag, None) => format!(
                    "nothing carries such a tag. If that is as meant, declare it: `enum tags = '{name}`"
                ),
                (Lack::Foreign, _) if *dialect == Dialect::Vulkan => "it is for PTX tests".into(),
                (Lack::Foreign, _) => format!("it needs a model of {dialect}"),
            };
            let model = &self.name;
            let message =
                format!("`{name}` of the model `{model}` means nothing for this {dialect} program; {advice}");
            return Err(at.error(&self.files, message));
        }
        Ok(())
    }

    /// Whether every check that depends on a tag is empty without it, and so concerns only tagged events.
    fn only_adds_checks(&self, tag: &str) -> bool {
        let is_tag =
            |operation: &Operation| matches!(operation, Operation::Base(Base::OwnTag(it)) if it == tag);
        let is_empty = self.empty_nodes(|tag| self.vocabulary.lacks.contains_key(tag));
        let depends = self.dependents(is_tag);
        let mut checks = self.axioms.iter().chain(&self.flags).map(|check| check.violations);
        self.deferred.is_empty() && checks.all(|node| !depends[node] || is_empty[node])
    }

    /// For each node, whether it is empty in every execution in which no event has one of these tags.
    pub(super) fn empty_nodes(&self, is_absent: impl Fn(&str) -> bool) -> Vec<bool> {
        let mut is_empty: Vec<bool> = Vec::new();
        for node in &self.nodes {
            is_empty.push(match node.operation {
                Operation::Binary(Binary::Union, a, b) => is_empty[a] && is_empty[b],
                Operation::Binary(Binary::Difference, a, _) | Operation::Unary(_, a) => is_empty[a],
                Operation::Binary(_, a, b) => is_empty[a] || is_empty[b],
                Operation::Base(Base::OwnTag(ref tag)) => is_absent(tag),
                Operation::Base(Base::AnyOf(sets)) => sets.is_empty(),
                ref other => *other == Operation::Base(Base::NoPairs),
            });
        }
        is_empty
    }

    /// Refuses a model of C that would misread the program. One that takes an update for one event, as herd7 does for C,
    /// would lose atomicity. One that has no control barriers would find races across them.
    fn check_model_of_c(&self, subject: &Subject) -> Result<(), SourceError> {
        let message = match () {
            () if !self.is_of_c() => return Ok(()),
            () if self.ignores_atomicity(subject) => {
                "this model never mentions `rmw`, so the program's updates would not be atomic; \
                 here an update is a read and a write, and not one event"
            }
            () if self.ignores_control_barriers(subject) => {
                "this model of C never mentions `syncbar`, so the program's control barriers would make no thread wait"
            }
            () => return Ok(()),
        };
        Err(self.start().error(&self.files, message))
    }
}
