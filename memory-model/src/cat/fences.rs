//! Refuses a processor's model for a program whose fences it would ignore.
//!
//! ```text
//! let mfence = try fencerel(MFENCE) with 0
//! acyclic po \ W * R | mfence | rfe | co | fr
//! ```
//!
//! This names no set that the program lacks, thanks to `try`, and yet it takes every barrier for a no-op. Its title need
//! not say what it is for, so such a model is known by two things that it does. A tag that it tries for picks which
//! parts of program order count, and its checks never look at the sets that barriers, acquires and releases are in.
//! It then fits a program only if each of those carries one of its tags.

use tepui_ir::{Op, Semantics, Tags};

use super::model::{Model, Node, Operation};
use super::syntax::{Binary, Name, Position};
use crate::execution::{Base, Sets};
use crate::source::SourceError;
use crate::subject::Subject;

const ORDERING: Sets = Sets::F.union(Sets::CBAR).union(Sets::ACQ).union(Sets::REL).union(Sets::SEQ_CST);

impl Model {
    /// Refuses a processor's model that would misread this program or, with `None`, some untagged test.
    pub(super) fn check_fences(&self, subject: Option<&Subject>) -> Result<(), SourceError> {
        if self.vocabulary.tried_tags.is_empty() {
            return Ok(());
        }
        let sets = self.used_sets();
        if self.vocabulary.speaks_vulkan || sets.intersects(ORDERING) {
            return Ok(());
        }
        // To a processor, `A` is a kind of instruction that orders memory, which a relaxed atomic is not.
        let misreads_atomics = sets.contains(Sets::ATOM);
        if subject.is_some_and(|subject| !self.has_untagged_ordering(subject, misreads_atomics)) {
            return Ok(());
        }
        let Some((tag, at)) = self.tried_fence() else { return Ok(()) };
        let message = format!(
            "the model `{}` is for a processor: it orders accesses by instructions such as `{tag}`, and would \
             misread this {} program's fences and atomics. Give each of those one of the model's tags",
            self.name, self.vocabulary.dialect
        );
        Err(at.error(&self.files, message))
    }

    /// For each node, whether it can make a difference to a check or a deferred statement, without these tags.
    fn used_nodes(&self, is_absent: impl Fn(&str) -> bool) -> Vec<bool> {
        let (is_empty, mut is_used) = (self.empty_nodes(is_absent), vec![false; self.nodes.len()]);
        let checked = self.axioms.iter().chain(&self.flags).map(|check| &check.violations);
        checked.chain(self.deferred.iter().flat_map(|it| &it.inputs)).for_each(|&node| is_used[node] = true);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            is_used[id] &= !is_empty[id];
            match node.operation {
                _ if !is_used[id] => {}
                Operation::Unary(_, a) | Operation::Chains(a) => is_used[a] = true,
                Operation::Binary(_, a, b) => (is_used[a], is_used[b]) = (true, true),
                Operation::FixedPoint { ref bodies, .. } => bodies.iter().for_each(|&it| is_used[it] = true),
                Operation::Base(_) | Operation::Variable(_) => {}
            }
        }
        is_used
    }

    /// The built-in sets that it uses on events with no tags of their own, with `CBAR` for `syncbar`.
    fn used_sets(&self) -> Sets {
        let sets = |(node, is_used): (&Node, bool)| match node.operation {
            Operation::Base(Base::AnyOf(sets)) if is_used => sets,
            Operation::Base(Base::SameBarrier) if is_used => Sets::CBAR,
            _ => Sets::empty(),
        };
        let is_used = self.used_nodes(|tag| !self.vocabulary.dialect.tags().contains(&tag));
        self.nodes.iter().zip(is_used).map(sets).collect()
    }

    /// Whether some barrier, acquire or release, or else any atomic at all, carries none of the model's tags.
    fn has_untagged_ordering(&self, subject: &Subject, counts_relaxed: bool) -> bool {
        let module = subject.module();
        let orders = |semantics: Semantics| counts_relaxed || semantics.acquires() || semantics.releases();
        let is_untagged = |tags: Tags| {
            !module.tag_names(tags).iter().any(|tag| self.vocabulary.possible_tags.contains(&**tag))
        };
        module.all_insts().any(|inst| match module.op(inst) {
            Op::Barrier(barrier) => is_untagged(barrier.tags),
            op @ (Op::Atomic(atomic) | Op::AtomicAt(_, atomic)) => {
                orders(atomic.semantics) && op.access().is_none_or(|access| is_untagged(access.tags))
            }
            _ => false,
        })
    }

    /// The first tag under `try` that, in a program that carried it, would pick out a part of program order
    /// for a check. One that is only drawn does not count.
    fn tried_fence(&self) -> Option<(&Name, Position)> {
        let tried = &self.vocabulary.tried_tags;
        let model = self.recompiled(self.vocabulary.carrying(tried.keys().cloned())).ok()?;
        let follows_po = model.dependents(|operation| *operation == Operation::Base(Base::ProgramOrder));
        // For each node, some such tag that it is computed from.
        let mut tags: Vec<Option<(&Name, &Position)>> = Vec::new();
        for (node, is_used) in model.nodes.iter().zip(model.used_nodes(|_| false)) {
            tags.push(match node.operation {
                _ if !is_used => None,
                Operation::Base(Base::OwnTag(ref tag)) => tried.get_key_value(&**tag),
                Operation::Unary(_, a) | Operation::Chains(a) => tags[a],
                Operation::Binary(operator, a, b) => {
                    let met = tags[a].filter(|_| follows_po[b]).or(tags[b].filter(|_| follows_po[a]));
                    if let (Binary::Sequence | Binary::Intersection, Some((tag, &at))) = (operator, met) {
                        return Some((tag, at));
                    }
                    tags[a].or(tags[b])
                }
                Operation::FixedPoint { ref bodies, .. } => bodies.iter().find_map(|&body| tags[body]),
                _ => None,
            });
        }
        None
    }
}
