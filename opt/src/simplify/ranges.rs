//! The rewrites that follow from the [known bits and ranges](known_int_given) of integers.
//!
//! ```text
//! %top = ushr %x, 24             %top = ushr %x, 24
//! %byte = iand %top, 255    =>   %half = ushr %top, 1
//! %half = sdiv %byte, 2          return %half, true
//! %fits = ult %half, 128
//! return %half, %fits
//! ```
//!
//! A question costs more than a rule does, so it is asked only of the ops that often gain: those that cut a number down
//! or compare it, by a constant.

use tepui_ir::analysis::{CountedLoop, KnownInt, known_int_given};
use tepui_ir::{AluOp, Flags, Inst, Value};

use super::{CurrentInst, Rewrite, Rewrites, Simplifier};

/// How many of the innermost counters a question considers.
const NEAREST_COUNTERS: usize = 6;

/// The counters of the loops that the walk is inside, outermost first.
#[derive(Default)]
pub(super) struct Counters {
    /// What is known of each, at the place that the walk has reached.
    ranges: Vec<(Value, KnownInt)>,
    /// For each, its loop, its guard, and what is known of it after that guard.
    guards: Vec<(Inst, Inst, KnownInt)>,
}

tepui_ir::reusable!(Counters { ranges, guards });

impl Counters {
    fn nearest(&self) -> &[(Value, KnownInt)] {
        &self.ranges[self.ranges.len().saturating_sub(NEAREST_COUNTERS)..]
    }

    /// Notes that the walk has left a construct, which may be the loop or the guard of the innermost counter.
    #[inline]
    pub(super) fn leave(&mut self, construct: Inst) {
        let Some(&(counted, guard, narrowed)) = self.guards.last() else { return };
        if construct == guard {
            self.ranges[self.guards.len() - 1].1 = narrowed;
        } else if construct == counted {
            self.guards.pop();
            self.ranges.pop();
        }
    }
}

impl Simplifier<'_> {
    /// Notes the range of the counter of a loop that the walk is about to enter.
    pub(super) fn enter_counted_loop(&mut self, construct: Inst, counted: &CountedLoop) {
        let counters = &mut self.tables.counters;
        if let Some([before, after]) = counted.counter_ranges(self.module, counters.nearest()) {
            counters.ranges.push((counted.counter, before));
            counters.guards.push((construct, counted.guard, after));
        }
    }

    pub(super) fn known(&self, value: Value) -> Option<KnownInt> {
        known_int_given(self.module, value, self.tables.counters.nearest())
    }

    /// The constant that an instruction's result is known to be.
    fn known_constant(&mut self, inst: Inst) -> Option<Value> {
        let result = self.module.result(inst);
        let number = self.known(result)?.as_constant()?;
        Some(self.module.const_int(self.module.type_of(result), number as i64))
    }

    /// Replaces the read of a built-in that can only be 0, as a local id is on an axis of size 1. Returns whether it did.
    #[inline(never)]
    pub(super) fn fold_built_in(&mut self, read: Inst) -> bool {
        let may_fold = self.may(Rewrites::ALGEBRA) && !self.module.is_decorated(read);
        let constant = may_fold.then(|| self.known_constant(read)).flatten();
        constant.inspect(|&constant| self.replace(read, constant)).is_some()
    }

    /// Rewrites an op that has a constant operand.
    #[inline]
    pub(super) fn by_ranges(&mut self, current: &CurrentInst, op: AluOp) -> Option<Rewrite> {
        use AluOp::*;
        match op {
            IEq | INe | ULt | ULe | UGt | UGe | SLt | SLe | SGt | SGe => {
                self.known_constant(current.inst).map(Rewrite::Value)
            }
            IAnd | UShr | SShr | UDiv | UMod | SDiv | SRem | SMod | UMin | SMin | SMax => {
                self.cut_down(current, op)
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn cut_down(&mut self, current: &CurrentInst, op: AluOp) -> Option<Rewrite> {
        use AluOp::*;
        if self.module.flags(current.inst).contains(Flags::RELAXED) {
            return None;
        }
        let (value, constant) = (current.operands[0], current.operands[1]);
        let by = self.module.constant(constant).and_then(|_| self.known(constant))?;
        let (known, number) = (self.known(value)?, by.as_constant()?);
        let is_signed = matches!(op, SShr | SDiv | SRem | SMod | SMin | SMax);
        if is_signed && !(known.is_non_negative() && by.is_non_negative()) {
            return None;
        }
        let (ty, may_be_one) = (current.ty, known.ones() | known.unknown());
        let bits = self.module.types().bits(ty);
        let mut int = |number: u64| self.module.const_int(ty, number as i64);
        match op {
            IAnd if may_be_one & number == known.ones() & number => {
                Some(Rewrite::Value(int(known.ones() & number)))
            }
            IAnd if may_be_one & !number == 0 => self.as_result(current, value),
            UShr | SShr if number < bits.into() && known.min() >> number == known.max() >> number => {
                Some(Rewrite::Value(int(known.min() >> number)))
            }
            UDiv | SDiv if number != 0 && known.min() / number == known.max() / number => {
                Some(Rewrite::Value(int(known.min() / number)))
            }
            UMod | SRem | SMod if known.max() < number => self.as_result(current, value),
            SDiv if number.is_power_of_two() => Rewrite::inst(UShr, [value, int(number.ilog2().into())]),
            SRem | SMod if number.is_power_of_two() => Rewrite::inst(IAnd, [value, int(number - 1)]),
            UMin | SMin if known.max() <= number => self.as_result(current, value),
            SMax if known.min() >= number => self.as_result(current, value),
            _ => None,
        }
    }

    /// Whether `next` equals the constant `initial` whenever the loop's `parameter` does.
    pub(super) fn keeps_constant(&self, parameter: Value, initial: Value, next: Value) -> bool {
        let Some(known) = self.module.as_bits(initial).and_then(|_| self.known(initial)) else {
            return false;
        };
        !self.module.value_flags(parameter).contains(Flags::RELAXED)
            && known_int_given(self.module, next, &[(parameter, known)]) == Some(known)
    }
}
