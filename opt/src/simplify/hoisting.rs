//! Hoists loop invariants, as far as that is worth the registers.
//!
//! ```text
//! loop {                    %c = imul %x, %y
//!   %c = imul %x, %y   =>   loop {
//!   ...                       ...
//! ```
//!
//! An instruction moves out of each loop that defines none of its operands, if it may be speculated. Its result then holds
//! registers throughout those loops, and on a GPU more registers mean fewer invocations in flight. So arithmetic stays:
//!
//! - in a branch, which may seldom run;
//! - if it would leave only a short loop, which drivers unroll;
//! - once the values that the loops around it carry, and what this walk has hoisted from them, take [`MOST_WORDS`]. That is a
//!   cheap estimate of their pressure. A result that is computed from a hoisted value is taken to replace it, so a chain counts
//!   as its last link.
//!
//! What both sides of an `if` compute moves before it, where a subgroup that takes both computes it once.

use tepui_ir::analysis::Liveness;
use tepui_ir::{Cursor, Inst, Module, Op, SideTable, Value};

use super::numbering::compute_the_same;
use super::{Rewrites, Simplifier};

/// The most 32-bit registers that hoisting lets a nest of loops hold.
const MOST_WORDS: u64 = 24;

/// How many of the innermost loops count towards that.
const NEAREST_LOOPS: usize = 8;

#[derive(Default)]
pub(super) struct HoistedWords {
    /// For each loop that the walk is inside, outermost first, the registers of its parameters and of what was moved
    /// to just before it.
    by_depth: Vec<u64>,
    /// The hoisted results that count towards that, and that nothing hoisted has replaced yet.
    is_counted: SideTable<Value, bool>,
}

tepui_ir::reusable!(HoistedWords { by_depth, is_counted });

impl HoistedWords {
    pub(super) fn enter_loop(&mut self, module: &Module, construct: Inst, depth: usize) {
        self.by_depth.truncate(depth);
        let carried =
            module.iter_operands(construct).map(|value| Liveness::words(module, module.type_of(value)));
        self.by_depth.push(carried.sum());
    }
}

impl Simplifier<'_> {
    #[inline(always)]
    pub(super) fn hoist(&mut self, inst: Inst) {
        if !self.tables.loops.is_empty() && self.may(Rewrites::HOISTING) {
            self.hoist_from_loops(inst);
        }
    }

    /// Moves `earlier` out of the first side of an `if`, if `inst` computes the same in the second. Returns whether it did.
    pub(super) fn hoist_from_both_sides(&mut self, earlier: Inst, inst: Inst) -> bool {
        let module = &*self.module;
        let is_arithmetic =
            matches!(module.op(inst), Op::Alu(_) | Op::Extract(_) | Op::Io(_) | Op::SystemValue(_));
        if !(is_arithmetic && self.may(Rewrites::HOISTING) && module.has_inst(earlier)) {
            return false;
        }
        let sides = [module.parent(earlier), module.parent(inst)];
        let is_common = |&branch: &Inst| {
            module.op(branch) == Op::If
                && *module.regions(branch) == sides
                && compute_the_same(module, earlier, inst)
                && module.may_speculate(earlier)
        };
        let branch = module.construct_of(sides[1]).filter(is_common);
        branch.inspect(|&branch| self.module.speculate(earlier, Cursor::Before(branch))).is_some()
    }

    fn hoist_from_loops(&mut self, inst: Inst) {
        let is_arithmetic = matches!(self.module.op(inst), Op::Alu(_));
        let mut depth = if is_arithmetic { self.loops_around_branch } else { 0 };
        for operand in self.module.iter_operands(inst) {
            depth = depth.max(self.loop_depth(operand).map_or(usize::MAX, usize::from));
            if depth >= self.tables.loops.len() {
                return;
            }
        }
        if let Some(&outermost) = self.tables.loops.get(depth)
            && self.module.may_speculate(inst)
            && (!is_arithmetic || self.take_registers(inst, depth))
        {
            self.module.speculate(inst, Cursor::Before(outermost));
            self.outcome.changed = true;
        }
    }

    /// Charges the loop at `depth` for an instruction's results. Returns false, and charges nothing, if it is not worth them.
    fn take_registers(&mut self, inst: Inst, depth: usize) -> bool {
        let module = &*self.module;
        let words = |value: Value| Liveness::words(module, module.type_of(value));
        let is_replaced = |&operand: &Value| {
            self.tables.hoisted.is_counted[operand] && self.loop_depth(operand) == Some(depth as u16)
        };
        let replaced = module.iter_operands(inst).find(is_replaced);
        let held = self.tables.hoisted.by_depth[depth]
            + module.results(inst).iter().copied().map(words).sum::<u64>();
        let held = held.saturating_sub(replaced.map_or(0, words));
        let nest = &self.tables.hoisted.by_depth[..self.tables.loops.len()];
        let others = nest.iter().enumerate().rev().take(NEAREST_LOOPS).filter(|&(at, _)| at != depth);
        let is_too_many =
            held > nest[depth] && held + others.map(|(_, words)| words).sum::<u64>() > MOST_WORDS;
        if is_too_many || self.is_in_short_loop && depth + 1 == nest.len() {
            return false;
        }
        let hoisted = &mut self.tables.hoisted;
        hoisted.by_depth[depth] = held;
        replaced.inspect(|&operand| hoisted.is_counted[operand] = false);
        module.results(inst).iter().for_each(|&result| hoisted.is_counted[result] = true);
        true
    }
}
