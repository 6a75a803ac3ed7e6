//! Statements: constructs that carry values, exits from any depth, and calls. Every loop ends within three turns.

use tepui_ir::{Builder, Case, Flags, Inst, Op, Region, Type, Value, Values};

use super::Generator;

const MAX_DEPTH: u32 = 4;

/// A way to leave the region at the cursor.
#[derive(Clone)]
pub(super) enum Exit {
    Break(Inst),
    /// With the loop's counter, which goes first.
    Continue(Inst, Value),
    /// Into this case.
    Fallthrough(Region),
    Return(Type),
}

impl Generator {
    /// Up to `count` statements.
    pub(super) fn statements(&mut self, b: &mut Builder<'_>, count: u32) {
        for _ in 0..count {
            let Some(budget) = self.budget.checked_sub(1) else { return };
            self.budget = budget;
            match self.rng.u8(if self.scope.depth < MAX_DEPTH { 0 } else { 7 }..20) {
                0 | 1 => self.construct(b, Op::If),
                2 => self.construct(b, Op::Switch),
                3 | 4 => self.construct(b, Op::Loop),
                5 => self.construct(b, Op::Block),
                6..9 if !self.scope.exits.is_empty() => {
                    let (condition, exit) = (self.condition(b), self.any_exit());
                    b.if_(condition, |b| self.nested(b, &[], |this, b| this.leave(b, &exit)));
                }
                9 if !self.callees.is_empty() => self.call(b),
                10..14 => self.computation(b),
                _ if self.is_branching => {
                    let old = self.scope.values[self.rng.usize(..self.scope.values.len())];
                    self.observe(b, old);
                }
                _ => self.access(b),
            }
        }
    }

    fn any_exit(&mut self) -> Exit {
        self.scope.exits[self.rng.usize(..self.scope.exits.len())].clone()
    }

    fn call(&mut self, b: &mut Builder<'_>) {
        let callee = self.callees[self.rng.usize(..self.callees.len())];
        let parameters = b.parameters(b[callee].body())[..2].to_vec();
        let mut arguments = self.values_like(b, &parameters);
        arguments.push(self.local_record());
        let result = b.call(callee, &arguments)[0];
        self.keep(b, result);
    }

    fn values_like(&mut self, b: &mut Builder<'_>, models: &[Value]) -> Values {
        models.iter().map(|&model| self.value(b, b.type_of(model))).collect()
    }

    /// Runs `fill` in a scope that also has these values, and then forgets what it made.
    pub(super) fn nested(
        &mut self,
        b: &mut Builder<'_>,
        values: &[Value],
        fill: impl FnOnce(&mut Self, &mut Builder<'_>),
    ) {
        let outer = self.scope.clone();
        self.scope.depth += 1;
        values.iter().for_each(|&value| self.keep(b, value));
        fill(self, b);
        self.scope = outer;
    }

    fn leave(&mut self, b: &mut Builder<'_>, exit: &Exit) {
        let (op, first, models) = match *exit {
            Exit::Break(construct) => (Op::Break(construct), None, b.results(construct).to_vec()),
            Exit::Continue(construct, counter) => {
                (Op::Continue(construct), Some(counter), b.parameters(b.regions(construct)[1])[1..].to_vec())
            }
            Exit::Fallthrough(next) => (Op::Fallthrough, None, b.parameters(next).to_vec()),
            Exit::Return(ty) => (Op::Return, Some(self.value(b, ty)), Vec::new()),
        };
        let operands: Values =
            first.into_iter().chain(self.values_like(b, &models).iter().copied()).collect();
        b.inst(op, &operands, &[]);
    }

    /// Fills a region, which most often ends with `usual`.
    fn region(&mut self, b: &mut Builder<'_>, region: Region, exits: &[Exit], usual: Exit) {
        let parameters = b.parameters(region).to_vec();
        b.within(region, |b| {
            self.nested(b, &parameters, |this, b| {
                this.scope.exits.extend_from_slice(exits);
                let count = this.rng.u32(..4);
                this.statements(b, count);
                let exit = if this.one_in(8) { this.any_exit() } else { usual };
                this.leave(b, &exit);
            })
        });
    }

    fn carried_types(&mut self, b: &mut Builder<'_>) -> Vec<Type> {
        let carried = |_| match self.rng.u8(..8) {
            0 => Type::BOOL,
            1 => b.type_of(self.scope.values[self.rng.usize(..self.scope.values.len())]),
            2..5 => Type::U32,
            _ => self.primitive_type(b),
        };
        let types: Vec<_> = (0..2).map(carried).collect();
        types[self.rng.usize(..=2)..].to_vec()
    }

    /// Adds parameters of these types to a region, and the values that they start with to its construct.
    fn add_parameters(&mut self, b: &mut Builder<'_>, construct: Inst, region: Region, types: &[Type]) {
        for &ty in types {
            let value = self.value(&mut Builder::before(b, construct), ty);
            b.add_parameter(region, ty);
            b.push_operand(construct, value);
        }
    }

    fn construct(&mut self, b: &mut Builder<'_>, op: Op) {
        // What is nested is not held to the budget of what follows it.
        self.budget += u32::from(self.scope.depth < 2);
        let operand = match op {
            Op::If => Some(self.condition(b)),
            Op::Switch => Some(self.below(b, 5)),
            Op::Loop => Some(b.const_u32(0)),
            _ => None,
        };
        let results = self.carried_types(b);
        let construct = b.inst(op, operand.as_slice(), &results);
        match op {
            Op::Switch => self.cases(b, construct),
            Op::Loop => self.iterations(b, construct),
            _ => {
                for _ in 0..1 + usize::from(op == Op::If) {
                    let region = b.add_region(construct);
                    self.region(b, region, &[Exit::Break(construct)], Exit::Break(construct));
                }
            }
        }
        for result in b.results(construct).to_vec() {
            self.keep(b, result);
        }
    }

    fn cases(&mut self, b: &mut Builder<'_>, switch: Inst) {
        let (count, mut values) = (self.rng.usize(1..=3), vec![0, 1, 2, 3, 4, 9]);
        let default = self.rng.usize(..count);
        self.rng.shuffle(&mut values);
        let mut entered = Vec::new();
        for index in 0..count {
            let (region, default) = (b.add_region(switch), index == default);
            let taken = self.rng.usize(usize::from(!default)..=2);
            b.set_case(region, Case { values: values.split_off(values.len() - taken), default });
            entered.push((index > 0 && self.one_in(2)).then_some(region));
            if entered[index].is_some() {
                let types = self.carried_types(b);
                self.add_parameters(b, switch, region, &types);
            }
        }
        for index in 0..count {
            let usual =
                entered.get(index + 1).copied().flatten().map_or(Exit::Break(switch), Exit::Fallthrough);
            self.region(b, b.regions(switch)[index], &[Exit::Break(switch)], usual);
        }
    }

    /// A loop that tests its counter at the top of its body or at the end of its continuing region.
    fn iterations(&mut self, b: &mut Builder<'_>, construct: Inst) {
        if self.one_in(2) {
            b.set_flags(construct, Flags::UNROLL);
        }
        let before = &mut Builder::before(b, construct);
        let turns = if self.one_in(2) { self.below(before, 4) } else { before.const_u32(self.rng.u32(1..4)) };
        let [body, continuing] = [(); 2].map(|()| b.add_region(construct));
        let [counter, reached] = [body, continuing].map(|region| b.add_parameter(region, Type::U32));
        let carried = self.carried_types(b);
        self.add_parameters(b, construct, body, &carried);
        carried.iter().for_each(|&ty| _ = b.add_parameter(continuing, ty));

        let (tests_first, leave) = (self.one_in(2), Exit::Break(construct));
        if tests_first {
            let parameters = b.parameters(body).to_vec();
            b.within(body, |b| {
                let is_done = b.uge(counter, turns);
                b.if_(is_done, |b| self.nested(b, &parameters, |this, b| this.leave(b, &leave)));
            });
        }
        let next = Exit::Continue(construct, counter);
        self.region(b, body, &[leave, next.clone()], next);

        let mut parameters = b.parameters(continuing).to_vec();
        let fill = |this: &mut Self, b: &mut Builder<'_>| {
            this.scope.exits.clear();
            let count = this.rng.u32(..2);
            this.statements(b, count);
            let mut operands = vec![b.iadd(reached, 1)];
            operands.extend(carried.iter().map(|&ty| this.value(b, ty)));
            if tests_first {
                b.inst(Op::Repeat, &operands, &[]);
                return;
            }
            let when = this.rng.bool();
            operands.insert(0, if when { b.uge(operands[0], turns) } else { b.ult(operands[0], turns) });
            let results = b.results(construct).to_vec();
            operands.extend(&this.values_like(b, &results));
            b.inst(Op::BreakIf(when), &operands, &[]);
        };
        parameters.remove(0);
        b.within(continuing, |b| self.nested(b, &parameters, fill));
    }
}
