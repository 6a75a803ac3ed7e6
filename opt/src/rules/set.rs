//! The ops and rules that a driver gives the optimizer.

use std::ptr;

use tepui_ir::eval::OwnOp;
use tepui_ir::{AluOp, Error, Op};

use super::{Operator, Pattern, Rule, well_formed};
use crate::simplify::{Filter, filter};

/// A driver's own ops and rules. Every rule in it is well formed, and [`check`](Self::check) tests that each is right.
///
/// Two sets are equal if they were made from the same statics, in the same order.
#[derive(Clone, Debug, Default)]
pub struct RuleSet {
    ops: Vec<&'static OwnOp>,
    early: RuleTable,
    late: RuleTable,
}

impl RuleSet {
    /// No ops and no rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds ops for the optimizer to fold. Those that a rule names are added with that rule.
    #[must_use]
    pub fn with_ops(mut self, ops: &[&'static OwnOp]) -> Self {
        ops.iter().for_each(|op| self.add_op(op));
        self
    }

    /// Adds rules that run beside tepui's, on each instruction that those leave as it is. It refuses a malformed rule.
    pub fn with_early(mut self, rules: &'static [Rule]) -> Result<Self, Error> {
        self.admit(rules)?;
        self.early.add(rules);
        Ok(self)
    }

    /// Adds rules that run in one last walk, in which tepui's do not. It refuses a malformed rule.
    pub fn with_late(mut self, rules: &'static [Rule]) -> Result<Self, Error> {
        self.admit(rules)?;
        self.late.add(rules);
        Ok(self)
    }

    /// Whether it has any late rule.
    pub fn has_late_rules(&self) -> bool {
        !self.late.rows.is_empty()
    }

    /// All its ops, as the interpreter takes them.
    pub fn ops(&self) -> &[&'static OwnOp] {
        &self.ops
    }

    /// Tests every rule against the evaluator, and that every commutative op commutes. Call it from a test.
    ///
    /// Each rule is applied to thousands of instances of its pattern, at each type that it fits, and both sides are then
    /// evaluated. It fails if they differ, if the replacement is ill typed, or if the rule hardly ever applies. The
    /// inputs are the same on every run. They are samples, so passing is no proof.
    pub fn check(&self) -> Result<(), Error> {
        crate::simplify::check_own(&self.ops, self.early.rules().chain(self.late.rules()))
    }

    pub(crate) fn early(&self) -> Phase<'_> {
        Phase { ops: &self.ops, rules: &self.early.rows, starts: &self.early.starts }
    }

    pub(crate) fn late(&self) -> Phase<'_> {
        Phase { ops: &self.ops, rules: &self.late.rows, starts: &self.late.starts }
    }

    /// Checks that the rules are well formed, and adds the ops that they name.
    fn admit(&mut self, rules: &[Rule]) -> Result<(), Error> {
        for rule in rules {
            well_formed::check(rule)?;
            for side in [rule.pattern(), rule.replacement] {
                side.visit(&mut |part| {
                    if let Pattern::Op(Operator::Own(op), _) = *part {
                        self.add_op(op);
                    }
                });
            }
        }
        Ok(())
    }

    fn add_op(&mut self, op: &'static OwnOp) {
        if !self.ops.iter().any(|&known| ptr::eq(known, op)) {
            self.ops.push(op);
        }
    }
}

impl PartialEq for RuleSet {
    fn eq(&self, other: &Self) -> bool {
        let addresses = |table: &RuleTable| Vec::from_iter(table.rules().map(ptr::from_ref));
        self.ops.iter().map(|&op| ptr::from_ref(op)).eq(other.ops.iter().map(|&op| ptr::from_ref(op)))
            && addresses(&self.early) == addresses(&other.early)
            && addresses(&self.late) == addresses(&other.late)
    }
}

impl Eq for RuleSet {}

/// The part of a [`RuleSet`] that one walk of the simplifier uses.
#[derive(Clone, Copy, Default)]
pub(crate) struct Phase<'s> {
    pub(crate) ops: &'s [&'static OwnOp],
    pub(crate) rules: &'s [(Filter, &'static Rule)],
    starts: &'s [usize],
}

impl<'s> Phase<'s> {
    /// The rules, in order, that an instruction with this op might match.
    #[inline]
    pub(crate) fn rules_for(self, op: Op) -> &'s [(Filter, &'static Rule)] {
        let group = if let Op::Alu(op) = op { op as usize } else { OWN_OPS };
        self.starts.get(group..group + 2).map_or(&[], |ends| &self.rules[ends[0]..ends[1]])
    }
}

/// Rules that are indexed by their outermost op.
#[derive(Clone, Debug, Default)]
struct RuleTable {
    /// Sorted by [`group_of`], and in the driver's order within a group.
    rows: Vec<(Filter, &'static Rule)>,
    /// Where each group starts, and where the last ends.
    starts: Vec<usize>,
}

impl RuleTable {
    fn add(&mut self, rules: &'static [Rule]) {
        self.rows.extend(rules.iter().map(|rule| (filter(rule.operands), rule)));
        self.rows.sort_by_key(|row| group_of(row.1));
        self.starts =
            (0..=OWN_OPS + 1).map(|group| self.rows.partition_point(|row| group_of(row.1) < group)).collect();
    }

    fn rules(&self) -> impl Iterator<Item = &'static Rule> {
        self.rows.iter().map(|row| row.1)
    }
}

/// The one group of all the rules whose outermost op is the driver's.
const OWN_OPS: usize = AluOp::ALL.len();

/// A number that the rules for one ALU op share.
fn group_of(rule: &Rule) -> usize {
    match rule.op {
        Operator::Alu(op) => op as usize,
        Operator::Own(_) => OWN_OPS,
    }
}
