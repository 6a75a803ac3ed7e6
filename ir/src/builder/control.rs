//! Builder methods for constructs and exits.
//!
//! A closure fills each region and returns the values that it ends with. If the closure leaves by an exit
//! of its own, what it returns is ignored.

use super::{Builder, Operand};
use crate::{Case, Cursor, Inst, Op, Region, Type, Value, Values};

impl Builder<'_> {
    /// Runs `fill` with the cursor at the end of `region`, and then puts the cursor back.
    pub fn within<T>(&mut self, region: Region, fill: impl FnOnce(&mut Self) -> T) -> T {
        let outside = std::mem::replace(&mut self.cursor, Cursor::End(region));
        let result = fill(self);
        self.cursor = outside;
        result
    }

    /// An `if` with no results and nothing to do otherwise.
    pub fn if_(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        self.if_else(condition, then, |_| ());
    }

    /// An `if`, whose results are what the closures return.
    pub fn if_else<A: Into<Values>, B: Into<Values>>(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> A,
        otherwise: impl FnOnce(&mut Self) -> B,
    ) -> Values {
        let construct = self.inst(Op::If, &[condition], &[]);
        self.yielding_region(construct, then);
        self.yielding_region(construct, otherwise);
        self.results(construct).into()
    }

    /// A `switch` with no fall-through. `fill` is given the switch, to break from, and each case's index.
    pub fn switch<R: Into<Values>>(
        &mut self,
        selector: Value,
        cases: impl IntoIterator<Item = Case>,
        mut fill: impl FnMut(&mut Self, Inst, usize) -> R,
    ) -> Values {
        let construct = self.inst(Op::Switch, &[selector], &[]);
        for (index, case) in cases.into_iter().enumerate() {
            let region = self.yielding_region(construct, |b| fill(b, construct, index));
            self.set_case(region, case);
        }
        self.results(construct).into()
    }

    /// A `block`. `fill` is given the block, to break from.
    pub fn block<R: Into<Values>>(&mut self, fill: impl FnOnce(&mut Self, Inst) -> R) -> Values {
        let construct = self.inst(Op::Block, &[], &[]);
        self.yielding_region(construct, |b| fill(b, construct));
        self.results(construct).into()
    }

    /// A `loop` that carries values from one iteration to the next, with an empty continuing region.
    ///
    /// `body` is given the loop and the current values, and returns the next ones. The loop's results are
    /// what it [breaks](Self::break_) with.
    pub fn loop_<R: Into<Values>>(
        &mut self,
        initial: &[Value],
        body: impl FnOnce(&mut Self, Inst, &[Value]) -> R,
    ) -> Values {
        let construct = self.inst(Op::Loop, initial, &[]);
        let [(body_region, current), (continuing, next)] = [(); 2].map(|()| {
            let region = self.add_region(construct);
            let parameter = |&value: &Value| self.module.add_parameter(region, self.module.type_of(value));
            (region, initial.iter().map(parameter).collect::<Values>())
        });
        self.within(continuing, |b| b.inst(Op::Repeat, &next, &[]));
        self.within(body_region, |b| {
            let next = body(b, construct, &current).into();
            if !b.has_exited() {
                b.continue_(construct, &next);
            }
        });
        self.results(construct).into()
    }

    /// A loop that gives `body` each index from 0 up to, but not including, the unsigned `count`.
    pub fn for_each_index(&mut self, count: impl Operand, body: impl FnOnce(&mut Self, Value)) {
        let count = count.build(self, Some(Type::U32));
        let ty = self.type_of(count);
        let zero = self.const_zero(ty);
        self.loop_(&[zero], |b, construct, current| {
            let done = b.uge(current[0], count);
            b.if_(done, |b| b.break_(construct, &[]));
            body(b, current[0]);
            b.iadd(current[0], 1)
        });
    }

    /// Leaves an enclosing construct. The first exit to do so gives the construct its result types.
    pub fn break_(&mut self, construct: Inst, results: &[Value]) {
        for &value in results.iter().skip(self.results(construct).len()) {
            let ty = self.type_of(value);
            self.add_result(construct, ty);
        }
        self.inst(Op::Break(construct), results, &[]);
    }

    /// Goes to the continuing region of an enclosing loop.
    pub fn continue_(&mut self, construct: Inst, arguments: &[Value]) {
        self.inst(Op::Continue(construct), arguments, &[]);
    }

    /// Returns a value, or `()` from a `void` function.
    pub fn return_(&mut self, value: impl Into<Values>) {
        self.inst(Op::Return, &value.into(), &[]);
    }

    /// Marks a place that never runs.
    pub fn unreachable(&mut self) {
        self.inst(Op::Unreachable, &[], &[]);
    }

    fn has_exited(&self) -> bool {
        self.last(self.region_at(self.cursor)).is_some_and(|last| self.is_exit(last))
    }

    fn yielding_region<R: Into<Values>>(
        &mut self,
        construct: Inst,
        fill: impl FnOnce(&mut Self) -> R,
    ) -> Region {
        let region = self.add_region(construct);
        self.within(region, |b| {
            let results = fill(b).into();
            if !b.has_exited() {
                b.break_(construct, &results);
            }
        });
        region
    }
}
