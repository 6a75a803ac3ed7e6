//! Simplifies control flow: constant branches, trivial phis, needless blocks and unreachable code.
//!
//! ```text
//! %a = if true { yield %x } else { yield 0 }        %r = if %c {
//! %r = ^b: block {                                    yield 9
//!   if %c { break ^b, 9 }                      =>   } else {
//!   yield %a                                          yield %x
//! }                                                 }
//! ```
//!
//! Each construct is looked at twice. Before its regions are walked, an `if` or a `switch` whose choice is
//! known becomes a `block` of the chosen region. After they are walked, the exits that remain are known. Then
//! a block that is left only at its end is replaced by its code, a result that gets the same value from every
//! exit is replaced by that value, and the code after a construct that no exit leaves is removed. A *guard*
//! is an `if` of which one side leaves and the other is empty.
//!
//! No rewrite here changes which invocations run an instruction together.

use std::ops::Range;

use smallvec::SmallVec;
use tepui_ir::{AluOp, Cursor, Inst, Module, Op, Region, Value, Values};

use super::{Rewrites, Simplifier};
use crate::edit::{
    bind_parameters, exit_of, move_contents, move_from, phis_of, remove_after, retain_phis, two_regions,
};

impl Simplifier<'_> {
    pub(super) fn construct(&mut self, construct: Inst) {
        self.depth += 1;
        let outside = (self.loops_around_branch, self.is_in_short_loop);
        self.prepare(construct);
        match self.module.op(construct) {
            Op::Loop => self.walk_loop(construct),
            Op::If => self.walk_if(construct),
            op => {
                if op == Op::Switch {
                    self.loops_around_branch = self.tables.loops.len();
                }
                for index in 0..self.module.regions(construct).len() {
                    self.region(self.module.regions(construct)[index]);
                }
            }
        }
        (self.loops_around_branch, self.is_in_short_loop) = outside;
        self.tables.counters.leave(construct);
        self.depth -= 1;
        self.finish(construct);
    }

    fn walk_if(&mut self, construct: Inst) {
        let condition = self.module.operand(construct, 0);
        let facts_outside = self.tables.facts.len();
        let loops_outside = self.loops_around_branch;
        for side in 0..2 {
            self.tables.facts.push(self.module, condition, side == 0);
            self.loops_around_branch =
                if self.may_be_skipped(construct, side) { self.tables.loops.len() } else { loops_outside };
            self.region(self.module.regions(construct)[side]);
            self.tables.facts.truncate(facts_outside);
        }
    }

    /// Whether an iteration of the innermost loop may go on without this side of an `if`.
    #[inline(never)]
    fn may_be_skipped(&self, construct: Inst, side: usize) -> bool {
        self.tables.loops.last().is_some_and(|&innermost| {
            let other_exit = exit_of(self.module, self.module.regions(construct)[1 - side]);
            self.module.op(other_exit) != Op::Break(innermost)
        })
    }

    #[inline(never)]
    pub(super) fn exit(&mut self, exit: Inst, target: Inst) {
        self.tables.exits.push(target, exit);
        let is_yield = self.module.construct_of(self.module.parent(exit)) == Some(target);
        if !is_yield || matches!(self.module.op(target), Op::Loop) {
            self.tables.memory.log_exit();
        }
    }

    /// The exits seen so far that target a construct, and are still there.
    pub(super) fn exits_of(&self, construct: Inst) -> SmallVec<[Inst; 4]> {
        let is_current =
            |&exit: &Inst| self.module.has_inst(exit) && self.module.exit_target(exit) == Some(construct);
        self.tables.exits.get(construct).filter(is_current).collect()
    }

    #[inline(never)]
    fn prepare(&mut self, construct: Inst) {
        let is_aggregate = |&phi: &Value| self.module.types().is_aggregate(self.module.type_of(phi));
        if self.may(Rewrites::COMPOSITES) && phis_of(self.module, construct).any(is_aggregate) {
            self.split_struct_phis(construct);
        }
        match self.module.op(construct) {
            Op::Loop => self.prepare_loop(construct),
            _ if !self.may(Rewrites::CONTROL) => {}
            Op::If => {
                let regions = two_regions(self.module, construct);
                let condition = self.module.operand(construct, 0);
                if let Some(holds) = self.known_condition(condition) {
                    self.make_block(construct, regions[usize::from(!holds)]);
                } else if let Some([opposite]) = self.module.match_alu(condition, AluOp::Not) {
                    self.module.set_operand(construct, 0, opposite);
                    self.module.set_regions(construct, &[regions[1], regions[0]]);
                    self.outcome.changed = true;
                }
            }
            Op::Switch => self.fold_switch(construct),
            _ => {}
        }
    }

    /// Turns a construct into a block that runs one of its regions, which has no parameters.
    pub(super) fn make_block(&mut self, construct: Inst, region: Region) {
        self.module.set_op(construct, Op::Block);
        self.module.set_operands(construct, &[]);
        self.module.set_flags(construct, Default::default());
        self.module.set_regions(construct, &[region]);
        self.module.set_case(region, Default::default());
        self.outcome.changed = true;
    }

    fn fold_switch(&mut self, switch: Inst) {
        let module = &mut *self.module;
        let selector = module.as_bits(module.operand(switch, 0));
        if selector.is_none() && module.regions(switch).len() > 1 {
            return;
        }
        let cases: Vec<_> = module.cases(switch).collect();
        let lists = |region| selector.is_some_and(|bits| module.case(region).values.contains(&bits));
        let listed = cases.iter().position(|&(region, _)| lists(region));
        let default = || cases.iter().position(|&(region, _)| module.case(region).default);
        let Some(index) = listed.or_else(default) else { return };
        let (chosen, arguments) = cases[index].clone();
        bind_parameters(module, chosen, &module.operands(switch)[arguments]);
        for &(next, _) in &cases[index + 1..] {
            let exit = exit_of(module, chosen);
            if module.op(exit) != Op::Fallthrough {
                break;
            }
            bind_parameters(module, next, &module.operands(exit));
            module.remove(exit);
            move_from(module, module.first(next), Cursor::End(chosen));
        }
        self.make_block(switch, chosen);
    }

    #[inline(never)]
    fn finish(&mut self, construct: Inst) {
        if self.may(Rewrites::CONTROL) {
            let exits = self.exits_of(construct);
            let is_gone = match self.module.op(construct) {
                Op::If => {
                    self.learn_from_guard(construct, &exits);
                    self.unnest(construct, &exits)
                }
                Op::Block => self.remove_block(construct, &exits),
                _ => false,
            };
            if is_gone {
                return;
            }
            let results = Values::from(self.module.results(construct));
            self.remove_trivial_phis(construct, &results, &exits, Module::result_operands);
            if exits.iter().all(|&exit| self.module.result_operands(exit).is_none()) {
                self.end_region_after(construct);
            }
        }
        if self.may(Rewrites::SELECTS) && self.module.op(construct) == Op::If {
            self.flatten(construct);
        }
    }

    /// The one value that all of `values` are, ignoring undefined ones, provided that it is in scope.
    fn common_value(&self, values: impl Iterator<Item = Value>) -> Option<Value> {
        let (mut common, mut undefined) = (None, None);
        for value in values {
            if self.module.is_undef(value) {
                undefined = Some(value);
            } else if *common.get_or_insert(value) != value {
                return None;
            }
        }
        common.or(undefined).filter(|&value| self.loop_depth(value).is_some())
    }

    /// Replaces each of `phis` that receives the same value from all of `exits` by that value.
    ///
    /// `incoming` says which operands of an exit feed the phis, if any do.
    #[inline]
    pub(super) fn remove_trivial_phis(
        &mut self,
        construct: Inst,
        phis: &[Value],
        exits: &[Inst],
        incoming: impl Fn(&Module, Inst) -> Option<Range<usize>>,
    ) {
        let mut changed = false;
        for (index, &phi) in phis.iter().enumerate() {
            let module = &*self.module;
            let feed = |&exit: &Inst| Some(module.operand(exit, incoming(module, exit)?.start + index));
            if let Some(value) = self.common_value(exits.iter().filter_map(feed)) {
                self.module.replace_value(phi, value);
                changed = true;
            }
        }
        if changed {
            self.remove_replaced_phis(construct, exits);
        }
    }

    pub(super) fn remove_replaced_phis(&mut self, construct: Inst, exits: &[Inst]) {
        retain_phis(self.module, construct, exits.iter().copied(), |module, value| {
            module.resolve(value) == value
        });
        self.outcome.changed = true;
    }

    /// Whether the instruction is directly in a continuing region, whose exit may not be removed or replaced.
    fn is_in_continuing(&self, inst: Inst) -> bool {
        matches!(self.module.op(exit_of(self.module, self.module.parent(inst))), Op::Repeat | Op::BreakIf(_))
    }

    /// Removes what follows a construct that is never left by a break.
    fn end_region_after(&mut self, construct: Inst) {
        let is_ended =
            self.module.next(construct).is_some_and(|next| self.module.op(next) == Op::Unreachable);
        if !is_ended && !self.is_in_continuing(construct) {
            remove_after(self.module, construct);
            self.module.insert(self.module.after(construct), Op::Unreachable, &[], &[]);
            self.outcome.changed = true;
        }
    }

    /// Moves a region's code to follow its construct, whose results become what it yielded. If it did not
    /// yield, it takes the place of all that followed. Returns whether it could.
    fn splice_after(&mut self, construct: Inst, region: Region) -> bool {
        let exit = exit_of(self.module, region);
        let yields = self.module.op(exit) == Op::Break(construct);
        if !yields {
            if self.is_in_continuing(construct) {
                return false;
            }
            remove_after(self.module, construct);
        }
        let to = self.module.after(construct);
        move_contents(self.module, region, to);
        if yields {
            for (index, &value) in self.module.operands(exit).iter().enumerate() {
                self.module.replace_value(self.module.results(construct)[index], value);
            }
            self.module.remove(exit);
        } else {
            self.module.move_to(exit, to);
        }
        self.outcome.changed = true;
        true
    }

    /// Whether the only exit to the construct, if there is one, ends this region.
    fn only_yields_from(&self, region: Region, exits: &[Inst]) -> bool {
        exits.iter().all(|&exit| self.module.parent(exit) == region)
    }

    /// If one side of an `if` never yields, moves the code of the other side after the `if`, which leaves a guard.
    /// Returns whether the `if` is now a guard.
    fn unnest(&mut self, construct: Inst, exits: &[Inst]) -> bool {
        let regions = [1, 0].map(|index| self.module.regions(construct)[index]);
        let Some(&side) = regions.iter().find(|&&region| self.only_yields_from(region, exits)) else {
            return false;
        };
        let is_guard = !exits.is_empty() && self.module.first(side) == self.module.last(side);
        if (is_guard && self.module.results(construct).is_empty()) || !self.splice_after(construct, side) {
            return is_guard;
        }
        self.module.retain_results(construct, |_| false);
        let exit = self.module.insert(Cursor::End(side), Op::Break(construct), &[], &[]);
        self.tables.exits.push(construct, exit);
        true
    }

    /// Removes a block that is left only at its end, or only there and by one guard. Returns whether it did.
    fn remove_block(&mut self, block: Inst, exits: &[Inst]) -> bool {
        let region = self.module.regions(block)[0];
        let last = exit_of(self.module, region);
        if let [a, b] = *exits
            && (a == last || b == last)
        {
            return self.guard_to_if_else(block, if a == last { b } else { a }, last);
        }
        let is_dissolved = self.only_yields_from(region, exits) && self.splice_after(block, region);
        if is_dissolved {
            self.module.remove(block);
        }
        is_dissolved
    }

    /// Turns `block { ...; if c { ...; break }; rest; yield }` into `...; if c { ... } else { rest }`.
    fn guard_to_if_else(&mut self, block: Inst, early: Inst, last: Inst) -> bool {
        let module = &mut *self.module;
        let (region, leaving) = (module.parent(last), module.parent(early));
        let Some(guard) = module.construct_of(leaving) else { return false };
        if module.op(guard) != Op::If || module.parent(guard) != region || !module.results(guard).is_empty() {
            return false;
        }
        let staying = module.regions(guard)[usize::from(module.regions(guard)[0] == leaving)];
        let yielding = exit_of(module, staying);
        if self.exits_of(guard)[..] != [yielding] {
            return false;
        }
        let module = &mut *self.module;
        module.remove(yielding);
        move_from(module, module.next(guard), Cursor::End(staying));
        let results: Values = module.results(block).into();
        let results: Values = results.iter().map(|&result| module.add_result_like(guard, result)).collect();
        for exit in [early, last] {
            module.set_op(exit, Op::Break(guard));
            self.tables.exits.push(guard, exit);
        }
        move_from(module, module.first(region), Cursor::Before(block));
        module.replace(block, &results);
        self.outcome.changed = true;
        self.finish(guard);
        true
    }
}
