//! Shapes of code that the optimizer looks for, and near misses of them, which chance alone would seldom make.

use tepui_ir::{AluOp, Builder, Flags, Op, Type, Value};

use super::Generator;

/// Where counters start and end: near 0, and near where they would wrap, signed or not.
const ENDS: [i64; 3] = [0, 0, i32::MAX as i64];

/// Any loop here leaves after this many turns, whatever its counter does.
const MOST_TURNS: u32 = 5;

impl Generator {
    pub(super) fn idiom(&mut self, b: &mut Builder<'_>) {
        match self.rng.u8(..7) {
            0 => self.table(b),
            1 => self.loop_over_array(b),
            2 => self.counted_loop(b),
            3 => self.common_factor(b),
            4 => self.related_comparisons(b),
            5 => self.same_on_both_sides(b),
            _ => self.like_terms(b),
        }
    }

    /// Reads an array of constants, which at times is also written.
    fn table(&mut self, b: &mut Builder<'_>) {
        let ty = b.types_mut().array(Type::U32, 3u32);
        let (table, contents) = (b.local("table", ty), [(); 3].map(|()| b.const_u32(self.rng.u32(..3))));
        if self.one_in(2) {
            let whole = b.const_composite(ty, &contents);
            b.store(table, whole);
        } else {
            for (value, index) in contents.into_iter().zip(0u32..) {
                let element = b.deref_array(table, index);
                b.store(element, value);
            }
        }
        if self.one_in(3) {
            let (condition, index) = (self.condition(b), self.rng.u32(..3));
            let value = b.const_u32(self.rng.u32(..3));
            b.if_(condition, |b| {
                let element = b.deref_array(table, index);
                b.store(element, value);
            });
        }
        let index = self.below(b, 3);
        let element = b.deref_array(table, index);
        let value = b.load(element);
        self.keep(b, value);
    }

    fn loop_over_array(&mut self, b: &mut Builder<'_>) {
        let count = self.rng.u32(1..=4);
        let ty = b.types_mut().array(Type::U32, count);
        let (array, seed) = (b.local("filled", ty), self.value(b, Type::U32));
        let [first, end] = [0, count].map(|number| b.const_u32(number));
        self.count(b, AluOp::ULt, [first, end], 1, |_, b, index| {
            let (element, value) = (b.deref_array(array, index), b.ixor(seed, index));
            b.store(element, value);
        });
        let element = b.deref_array(array, self.rng.u32(..count));
        let value = b.load(element);
        self.keep(b, value);
    }

    /// A loop whose counter may wrap, and whose body asks about the counter's range.
    fn counted_loop(&mut self, b: &mut Builder<'_>) {
        use AluOp::*;
        let near = self.any(&ENDS);
        let mut ends = [(); 2].map(|()| b.const_int(Type::U32, near + self.rng.i64(-6..6)));
        if self.one_in(3) {
            let spread = self.below(b, 4);
            ends[self.rng.usize(..2)] = b.iadd(spread, ends[0]);
        }
        let (test, step) = (self.any(&[ULt, ULe, SLt, SLe]), self.any(&[1, 1, 2, 3, 4]));
        self.count(b, test, ends, step, |this, b, counter| {
            for _ in 0..3 {
                let value = if this.one_in(2) {
                    let other = b.const_int(Type::U32, near + this.rng.i64(-6..6));
                    b.value(this.any(&[ULt, UGt, SLt, SGt, IEq, UMin, SMin, SMax]), &[counter, other])
                } else {
                    let other = b.const_u32(this.any(&[1, 2, 3, 4, 7, 8]));
                    b.value(this.any(&[IAnd, UShr, SShr, UDiv, UMod]), &[counter, other])
                };
                this.observe(b, value);
            }
        });
    }

    /// Builds `for (counter = initial; test(counter, bound); counter += step) body(counter)`.
    fn count(
        &mut self,
        b: &mut Builder<'_>,
        test: AluOp,
        [initial, bound]: [Value; 2],
        step: u32,
        body: impl FnOnce(&mut Self, &mut Builder<'_>, Value),
    ) {
        let no_turns = b.const_u32(0);
        let construct = b.inst(Op::Loop, &[initial, no_turns], &[]);
        if self.one_in(6) {
            b.set_flags(construct, Flags::DONT_UNROLL);
        }
        let regions = [(); 2].map(|()| b.add_region(construct));
        let [[counter, turns], [passed, passed_turns]] =
            regions.map(|region| [(); 2].map(|()| b.add_parameter(region, Type::U32)));
        let early_step = self.rng.u32(..=step);
        let is_plainly_short =
            b.as_bits(initial) == Some(0) && b.as_bits(bound).is_some_and(|bound| bound < 5);
        b.within(regions[0], |b| {
            let stays = b.value(test, &[counter, bound]);
            b.if_else(stays, |_| {}, |b| b.break_(construct, &[]));
            body(self, b, counter);
            if !is_plainly_short {
                let is_late = b.uge(turns, MOST_TURNS);
                b.if_(is_late, |b| b.break_(construct, &[]));
            }
            let next = b.iadd(counter, early_step);
            b.continue_(construct, &[next, turns]);
        });
        b.within(regions[1], |b| {
            let next = [b.iadd(passed, step - early_step), b.iadd(passed_turns, 1)];
            b.inst(Op::Repeat, &next, &[]);
        });
    }

    /// Several products by one factor, which are multiplied again or not, and then summed.
    fn common_factor(&mut self, b: &mut Builder<'_>) {
        let [factor, shared] = [(); 2].map(|()| self.value(b, Type::U32));
        let (kind, mut terms) = (self.rng.u8(..4), Vec::new());
        for _ in 0..self.rng.u8(2..6) {
            let [unscaled, other] = [(); 2].map(|()| self.value(b, Type::U32));
            let product = b.imul(unscaled, factor);
            terms.push(match if self.one_in(5) { self.rng.u8(..5) } else { kind } {
                0 => product,
                1 => b.imul(product, other),
                2 => b.imul(shared, product),
                3 => b.isub(unscaled, product),
                _ => other,
            });
        }
        while let Some(left) = terms.pop() {
            if terms.is_empty() || self.one_in(6) {
                self.observe(b, left);
            }
            if !terms.is_empty() {
                let at = self.rng.usize(..terms.len());
                terms[at] = b.value(self.any(&[AluOp::IAdd, AluOp::ISub]), &[left, terms[at]]);
                self.rng.shuffle(&mut terms);
            }
        }
    }

    /// Compares two close numbers under a branch on such a comparison, also where adding 1 wraps.
    fn related_comparisons(&mut self, b: &mut Builder<'_>) {
        use AluOp::*;
        let near = b.const_int(Type::U32, self.any(&ENDS) - 1);
        let sides = [(); 2].map(|()| {
            let spread = self.below(b, 3);
            let number = b.ixor(near, spread);
            [number, b.iadd(number, 1)]
        });
        let tests = self.any(&[[ULt, ULe, UGt, UGe], [SLt, SLe, SGt, SGe], [ULt, SLe, SGt, UGe]]);
        let compare = |this: &mut Self, b: &mut Builder<'_>| {
            let mut operands = sides.map(|side| this.any(&side));
            this.rng.shuffle(&mut operands);
            b.value(this.any(&tests), &operands)
        };
        let (condition, no) = (compare(self, b), b.const_bool(false));
        let results = b.if_else(condition, |b| [(); 3].map(|()| compare(self, b)), |_| [no; 3]);
        results.iter().for_each(|&result| self.observe(b, result));
    }

    fn same_on_both_sides(&mut self, b: &mut Builder<'_>) {
        let (condition, [x, y]) = (self.condition(b), [(); 2].map(|()| self.value(b, Type::U32)));
        let side = |last: AluOp| {
            move |b: &mut Builder<'_>| {
                let product = b.imul(x, y);
                let divisor = b.ior(y, 1);
                let quotient = b.udiv(product, divisor);
                b.value(last, &[quotient, x])
            }
        };
        let results = b.if_else(condition, side(AluOp::IAdd), side(AluOp::IXor));
        self.observe(b, results[0]);
    }

    /// A sum in which two values come up again and again.
    fn like_terms(&mut self, b: &mut Builder<'_>) {
        use AluOp::*;
        let mut terms = [(); 2].map(|()| self.value(b, Type::U32)).to_vec();
        for _ in 0..5 {
            let (op, left) = (self.any(&[IAdd, IAdd, ISub, ISub, ISub, IMul, Shl]), self.any(&terms));
            let is_scaled = matches!(op, IMul | Shl) || self.one_in(4);
            let right = if is_scaled { b.const_u32(self.any(&[1, 2, 3, 31])) } else { self.any(&terms) };
            terms.push(b.value(op, &[left, right]));
            self.observe(b, terms[terms.len() - 1]);
        }
    }
}
