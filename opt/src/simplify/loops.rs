//! Loops: those that never repeat, and the parameters that never change.

use tepui_ir::{Cursor, Inst, Op, Region, Value};

use super::{Rewrites, Simplifier};
use crate::edit::{bind_parameters, exit_of, move_contents};

impl Simplifier<'_> {
    pub(super) fn walk_loop(&mut self, construct: Inst) {
        self.enter_loop(construct);
        self.region(self.module.regions(construct)[0]);
        if self.after_body(construct) {
            self.region(self.module.regions(construct)[1]);
        }
        self.loops.pop();
        if self.may(Rewrites::CONTROL) && self.module.op(construct) == Op::Loop {
            self.remove_constant_parameters(construct);
        }
    }

    #[inline(never)]
    fn enter_loop(&mut self, construct: Inst) {
        if self.may(Rewrites::CONTROL) {
            self.settle_last_test(construct);
        }
        if self.may(Rewrites::MEMORY) {
            let touched = self.summaries.construct(self.module, construct);
            self.memory.touch(touched);
        }
        self.loops.push(construct);
    }

    /// Simplifies a continuing region's test that is constant.
    fn settle_last_test(&mut self, construct: Inst) {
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
            Some(true) => self.straighten(construct),
            None => {}
        }
    }

    /// Moves the continuing region's code and test to the end of the body, which then continues just there.
    pub(super) fn straighten(&mut self, construct: Inst) {
        let module = &mut *self.module;
        let [body, continuing] = [0, 1].map(|index| module.regions(construct)[index]);
        let continues: Vec<Inst> =
            module.insts_within(body).filter(|&inst| module.op(inst) == Op::Continue(construct)).collect();
        let end = exit_of(module, body);
        if continues == [end] {
            bind_parameters(module, continuing, &module.operands(end));
            module.remove(end);
        } else {
            let block = module.insert(module.start_of(body), Op::Block, &[], &[]);
            for &parameter in &tepui_ir::Values::from(module.parameters(continuing)) {
                module.add_result_like(block, parameter);
            }

            let inside = module.add_region(block);
            while let Some(next) = module.next(block) {
                module.move_to(next, Cursor::End(inside));
            }
            continues.iter().for_each(|&exit| module.set_op(exit, Op::Break(block)));
            let results: tepui_ir::Values = module.results(block).into();
            bind_parameters(module, continuing, &results);
        }
        let exit = move_contents(module, continuing, Cursor::End(body));
        let operands = module.operands(exit);
        let arguments = &operands[module.argument_operands(exit).unwrap_or_default()];
        let results = &operands[module.result_operands(exit).unwrap_or_default()];
        let op = module.op(exit);
        module.remove(exit);

        let mut b = tepui_ir::Builder::new(module, Cursor::End(body));
        if let Op::BreakIf(leaves_on) = op {
            let leave = |b: &mut tepui_ir::Builder, holds| {
                if holds == leaves_on {
                    b.break_(construct, results);
                }
            };
            b.if_else(operands[0], |b| leave(b, true), |b| leave(b, false));
        }
        b.continue_(construct, arguments);
        let carried = tepui_ir::Values::from(module.parameters(body));
        let parameters: tepui_ir::Values =
            carried.iter().map(|&phi| module.add_parameter_like(continuing, phi)).collect();
        module.insert(Cursor::End(continuing), Op::Repeat, &parameters, &[]);
        self.outcome.changed = true;
    }

    /// Returns whether there is still a continuing region.
    #[inline(never)]
    fn after_body(&mut self, construct: Inst) -> bool {
        if !self.may(Rewrites::CONTROL) {
            return true;
        }
        let [body, continuing] = [0, 1].map(|index| self.module.regions(construct)[index]);
        let mut continues = self.exits_of(construct);
        continues.retain(|exit| self.module.op(*exit) == Op::Continue(construct));
        if continues.is_empty() {
            self.outcome.exposed_more |= !self.module.parameters(body).is_empty();
            bind_parameters(self.module, body, &self.module.operands(construct));
            self.make_block(construct, body);
            return false;
        }
        let mut changed = false;
        for index in 0..self.module.parameters(continuing).len() {
            if let Some(value) =
                self.common_value(continues.iter().map(|&exit| self.module.operand(exit, index)))
            {
                self.module.replace_value(self.module.parameters(continuing)[index], value);
                changed = true;
            }
        }
        if changed {
            self.prune_replaced(construct, &continues);
        }
        true
    }

    /// Replaces each parameter that every iteration hands on unchanged by its first value.
    #[inline(never)]
    fn remove_constant_parameters(&mut self, construct: Inst) {
        let [body, continuing] = [0, 1].map(|index| self.module.regions(construct)[index]);
        let (exits, last) = (self.exits_of(construct), exit_of(self.module, continuing));
        let first_argument = self.module.argument_operands(last).unwrap_or_default().start;
        let mut changed = false;
        for index in 0..self.module.parameters(body).len() {
            let (parameter, initial) =
                (self.module.parameters(body)[index], self.module.operand(construct, index));
            let next = self.module.operand(last, first_argument + index);
            let is_unchanged = |value| value == parameter || value == initial || self.module.is_undef(value);
            if self.all_sources(next, continuing, &exits, is_unchanged) {
                self.module.replace_value(parameter, initial);
                changed = true;
            }
        }
        if changed {
            self.prune_replaced(construct, &exits);
            self.outcome.exposed_more = true;
        }
        if let Op::BreakIf(_) = self.module.op(last) {
            self.outcome.exposed_more |= self.module.constant(self.module.operand(last, 0)).is_some();
        }
    }

    /// Tests a value, or all that may be passed for it if it is a parameter of the continuing region.
    fn all_sources(
        &self,
        value: Value,
        continuing: Region,
        exits: &[Inst],
        test: impl Fn(Value) -> bool,
    ) -> bool {
        match self.module.definition(value) {
            tepui_ir::Definition::Parameter(region, index) if region == continuing => exits
                .iter()
                .filter(|&&exit| matches!(self.module.op(exit), Op::Continue(_)))
                .all(|&exit| test(self.module.operand(exit, index))),
            _ => test(value),
        }
    }
}
