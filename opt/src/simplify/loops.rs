//! Simplifies loops: those that never repeat, and the parameters that never change.
//!
//! ```text
//! %r = ^l: loop (%p = %x) {        ^l: loop {
//!   if %c { break ^l, %p }           if %c { break ^l }
//!   continue ^l, %p                  continue ^l, %x
//! } continuing (%q) {         =>   } continuing (%q) {
//!   repeat %q                        repeat
//! }                                }
//! return %r                        return %x
//! ```
//!
//! Before the body is walked, a `break_if` with a known condition is folded. After the body, a loop that has
//! no `continue` left becomes a block. After the continuing region, each parameter that every iteration
//! passes on unchanged is replaced by its initial value. So is one whose constant initial value gives itself again, as
//! 0 does under multiplication.

use tepui_ir::analysis::CountedLoop;
use tepui_ir::{Builder, Cursor, Definition, Inst, Module, Op, Values};

use super::{Rewrites, Simplifier};
use crate::edit::{bind_parameters, continues_of, exit_of, move_contents, two_regions, wrap_body_in_block};

/// The most iterations of a loop that counts as short.
const SHORT_LOOP: u64 = 8;

impl Simplifier<'_> {
    /// Unrolls a loop, or else notes the range of its counter.
    pub(super) fn prepare_loop(&mut self, construct: Inst) {
        // Finding the counter takes a walk through the loop, and only these rewrites and a driver's rules ask about it.
        if !self.rewrites.intersects(Rewrites::UNROLLING | Rewrites::HOISTING | Rewrites::ALGEBRA)
            && !self.own.is_active()
        {
            return;
        }
        let may_unroll = self.may(Rewrites::UNROLLING);
        if may_unroll && (self.unroll_on_request(construct) || self.unroll_if_small(construct)) {
            return;
        }
        let counted = CountedLoop::of(self.module, construct);
        let turns = counted.and_then(|counted| counted.trip_count(self.module));
        if let Some((counted, turns)) = counted.zip(turns)
            && may_unroll
            && self.unroll_if_it_pays(construct, &counted, turns)
        {
            return;
        }
        self.is_in_short_loop = turns.is_some_and(|turns| turns <= SHORT_LOOP);
        counted.inspect(|counted| self.enter_counted_loop(construct, counted));
    }

    pub(super) fn walk_loop(&mut self, construct: Inst) {
        self.enter_loop(construct);
        self.region(self.module.regions(construct)[0]);
        if self.after_body(construct) {
            self.region(self.module.regions(construct)[1]);
        }
        self.tables.loops.pop();
        if self.may(Rewrites::CONTROL) && self.module.op(construct) == Op::Loop {
            self.remove_constant_parameters(construct);
        }
    }

    #[inline(never)]
    fn enter_loop(&mut self, construct: Inst) {
        if self.may(Rewrites::CONTROL) {
            self.fold_break_if(construct);
        }
        if self.may(Rewrites::MEMORY) {
            let mod_ref = self.summaries.of_loop(self.module, construct);
            self.tables.memory.log_mod_ref(mod_ref);
        }
        self.tables.hoisted.enter_loop(self.module, construct, self.tables.loops.len());
        self.tables.loops.push(construct);
    }

    /// Folds the `break_if` that ends the continuing region, if its condition is known.
    fn fold_break_if(&mut self, construct: Inst) {
        let exit = exit_of(self.module, self.module.regions(construct)[1]);
        let Op::BreakIf(leaves_on) = self.module.op(exit) else { return };
        match self.known_condition(self.module.operand(exit, 0)).map(|holds| holds == leaves_on) {
            Some(false) => {
                let arguments = self.module.argument_operands(exit).unwrap_or_default();
                self.module.set_operands(exit, &self.module.operands(exit)[arguments]);
                self.module.set_op(exit, Op::Repeat);
                self.outcome.changed = true;
            }
            // The walk will find that the body never continues.
            Some(true) => self.merge_continuing(construct),
            None => {}
        }
    }

    /// Moves the continuing region's code and exit test to the end of the body, which is left with a single
    /// `continue`.
    pub(super) fn merge_continuing(&mut self, construct: Inst) {
        let module = &mut *self.module;
        let [body, continuing] = two_regions(module, construct);
        let (continues, end) = (continues_of(module, construct), exit_of(module, body));
        if continues == [end] {
            bind_parameters(module, continuing, &module.operands(end));
            module.remove(end);
        } else {
            wrap_body_in_block(module, construct, &continues);
        }
        let exit = move_contents(module, continuing, Cursor::End(body));
        let operands = module.operands(exit);
        let arguments = &operands[module.argument_operands(exit).unwrap_or_default()];
        let results = &operands[module.result_operands(exit).unwrap_or_default()];
        let op = module.op(exit);
        module.remove(exit);

        let mut b = Builder::new(module, Cursor::End(body));
        if let Op::BreakIf(leaves_on) = op {
            let leave = |b: &mut Builder, holds| {
                if holds == leaves_on {
                    b.break_(construct, results);
                }
            };
            b.if_else(operands[0], |b| leave(b, true), |b| leave(b, false));
        }
        b.continue_(construct, arguments);
        let carried = Values::from(module.parameters(body));
        let parameters: Values =
            carried.iter().map(|&phi| module.add_parameter_like(continuing, phi)).collect();
        module.insert(Cursor::End(continuing), Op::Repeat, &parameters, &[]);
        self.outcome.changed = true;
    }

    /// Simplifies a loop once its body has been walked. Returns whether it is still a loop.
    #[inline(never)]
    fn after_body(&mut self, construct: Inst) -> bool {
        if !self.may(Rewrites::CONTROL) {
            return true;
        }
        let [body, continuing] = two_regions(self.module, construct);
        let mut continues = self.exits_of(construct);
        continues.retain(|exit| self.module.op(*exit) == Op::Continue(construct));
        if continues.is_empty() {
            self.outcome.needs_another_round |= !self.module.parameters(body).is_empty();
            bind_parameters(self.module, body, &self.module.operands(construct));
            self.make_block(construct, body);
            return false;
        }
        let parameters = Values::from(self.module.parameters(continuing));
        self.remove_trivial_phis(construct, &parameters, &continues, Module::argument_operands);
        true
    }

    /// Replaces each parameter that every iteration hands on unchanged by its first value.
    #[inline(never)]
    fn remove_constant_parameters(&mut self, construct: Inst) {
        let [body, continuing] = two_regions(self.module, construct);
        let (exits, last) = (self.exits_of(construct), exit_of(self.module, continuing));
        let first_argument = self.module.argument_operands(last).unwrap_or_default().start;
        let mut changed = false;
        for index in 0..self.module.parameters(body).len() {
            let (parameter, initial) =
                (self.module.parameters(body)[index], self.module.operand(construct, index));
            let next = self.module.operand(last, first_argument + index);
            let is_unchanged = |value| {
                value == parameter
                    || value == initial
                    || self.module.is_undef(value)
                    || self.keeps_constant(parameter, initial, value)
            };
            let is_invariant = match self.module.definition(next) {
                // The value comes through the continuing region, so look at what each `continue` passes.
                Definition::Parameter(region, index) if region == continuing => exits
                    .iter()
                    .filter(|&&exit| matches!(self.module.op(exit), Op::Continue(_)))
                    .all(|&exit| is_unchanged(self.module.operand(exit, index))),
                _ => is_unchanged(next),
            };
            if is_invariant {
                self.module.replace_value(parameter, initial);
                changed = true;
            }
        }
        if changed {
            self.remove_replaced_phis(construct, &exits);
            self.outcome.needs_another_round = true;
        }
        if let Op::BreakIf(_) = self.module.op(last) {
            self.outcome.needs_another_round |= self.module.constant(self.module.operand(last, 0)).is_some();
        }
    }
}
