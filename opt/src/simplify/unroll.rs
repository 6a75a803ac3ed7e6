//! Unrolling of the counted loops that ask for it.
//!
//! The count is found by running the loop's tests and counters on constants. The loop then becomes a block
//! of that many copies, every test still in place, and the walk folds them away. So loops nested in it
//! whose bounds follow from its counter are unrolled in the same walk.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tepui_ir::{Cloner, Cursor, Definition, Flags, Inst, Module, Op, Region, Value, Values, eval};

use super::Simplifier;
use crate::edit::{bind_parameters, exit_of, move_contents};

/// The most iterations that are unrolled.
const MAX_ITERATIONS: usize = 1024;

/// How deep the expression for a test or a counter may be.
const MAX_EXPRESSION_DEPTH: u32 = 12;

/// Unrolling may add a level of nesting, so it stops this far in.
const MAX_DEPTH: u32 = 500;

impl Simplifier<'_> {
    #[inline(never)]
    pub(super) fn unroll(&mut self, construct: Inst) {
        let wish = self.module.flags(construct) & (Flags::UNROLL | Flags::DONT_UNROLL);
        if wish != Flags::UNROLL || self.depth > MAX_DEPTH {
            return;
        }
        let (mut size, mut continues) = (0, Vec::new());
        for inst in self.module.regions(construct).iter().flat_map(|&region| self.module.insts_within(region))
        {
            size += 1;
            continues.extend((self.module.op(inst) == Op::Continue(construct)).then_some(inst));
        }
        let limit = MAX_ITERATIONS.min(self.unroll_budget / size);
        let mut run = Run { module: self.module, construct, continues, known: FxHashMap::default() };
        let Some(repeats) = run.count_repeats(limit) else { return };
        self.unroll_budget -= repeats * size;
        self.straighten(construct);

        let module = &mut *self.module;
        let body = module.regions(construct)[0];
        let copies = module.add_region(construct);
        let mut arguments = module.operands(construct);
        let mut cloner = Cloner::new();
        for _ in 0..repeats {
            for (&parameter, &argument) in module.parameters(body).iter().zip(&arguments) {
                cloner.map_value(parameter, argument);
            }
            cloner.clone_region(module, body, Cursor::End(copies));
            let exit = exit_of(module, copies);
            arguments = module.operands(exit);
            module.remove(exit);
        }
        bind_parameters(module, body, &arguments);
        move_contents(module, body, Cursor::End(copies));
        module.insert(Cursor::End(copies), Op::Unreachable, &[], &[]);
        self.make_block(construct, copies);
        // Locals that the counter indexed may now be values.
        self.outcome.exposed_more = true;
    }
}

/// A loop being run on constants.
struct Run<'m> {
    module: &'m mut Module,
    construct: Inst,
    continues: Vec<Inst>,
    /// The values of this iteration that have been worked out, or found not to be constant.
    known: FxHashMap<Value, Option<Value>>,
}

impl Run<'_> {
    /// How often the loop repeats before it surely leaves, if that is no more than `limit`.
    fn count_repeats(&mut self, limit: usize) -> Option<usize> {
        let [body, continuing] = [0, 1].map(|index| self.module.regions(self.construct)[index]);
        let last = exit_of(self.module, continuing);
        let tests = self.tests(body, last);
        let parameters: Values = self.module.parameters(body).into();
        let next = Values::from(&self.module.operands(last)[self.module.argument_operands(last)?]);
        let mut current: Vec<_> =
            self.module.operands(self.construct).iter().map(|&value| self.value(value, 0)).collect();
        for repeats in 0..=limit {
            self.known.clear();
            self.known.extend(parameters.iter().copied().zip(current.iter().copied()));
            let mut is_decided = false;
            for &(condition, leaves_on) in &tests {
                let holds =
                    self.value(condition, MAX_EXPRESSION_DEPTH).and_then(|value| self.module.as_bits(value));
                if holds == Some(leaves_on.into()) {
                    return Some(repeats);
                }
                is_decided |= holds.is_some();
            }
            if !is_decided {
                return None;
            }
            current = next.iter().map(|&value| self.value(value, MAX_EXPRESSION_DEPTH)).collect();
        }
        None
    }

    /// The conditions that every iteration tests, each with the value on which it leaves the loop.
    fn tests(&self, body: Region, last: Inst) -> SmallVec<[(Value, bool); 2]> {
        let module = &*self.module;
        let mut tests = SmallVec::new();
        for inst in module.insts(body) {
            let may_continue =
                |&region: &Region| module.insts_within(region).any(|inst| self.continues.contains(&inst));
            let leaves = |&region: &Region| {
                module.op(exit_of(module, region)) == Op::Break(self.construct)
                    && module.insts(region).all(|inst| !module.op(inst).is_construct())
            };
            if let (Op::If, Some(side)) = (module.op(inst), module.regions(inst).iter().position(leaves)) {
                tests.push((module.operand(inst, 0), side == 0));
            }
            if module.regions(inst).iter().any(may_continue) {
                break;
            }
        }
        if let Op::BreakIf(leaves_on) = module.op(last) {
            tests.push((module.operand(last, 0), leaves_on));
        }
        tests
    }

    /// The constant that a value has in this iteration.
    fn value(&mut self, value: Value, depth: u32) -> Option<Value> {
        if self.module.constant(value).is_some() {
            return Some(value);
        }
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let depth = depth.checked_sub(1)?;
        let constant = match self.module.definition(value) {
            Definition::Result(inst, _) => self.result(inst, depth),
            Definition::Parameter(region, index) if region == self.module.regions(self.construct)[1] => {
                let passed: Values =
                    self.continues.iter().map(|&exit| self.module.operand(exit, index)).collect();
                let mut constants = passed.iter().map(|&value| self.value(value, depth));
                constants.next().flatten().filter(|&first| constants.all(|other| other == Some(first)))
            }
            _ => None,
        };
        self.known.insert(value, constant);
        constant
    }

    fn result(&mut self, inst: Inst, depth: u32) -> Option<Value> {
        let Op::Alu(op) = self.module.op(inst) else { return None };
        let ty = self.module.type_of(self.module.result(inst));
        // A device may round a float counter otherwise, and so run once more or less.
        let is_counter = |module: &Module, value| {
            module.types().is_int(module.type_of(value)) || module.type_of(value) == tepui_ir::Type::BOOL
        };
        let operands = self.module.operands(inst);
        if op.result_count() != 1 || !operands.iter().all(|&operand| is_counter(self.module, operand)) {
            return None;
        }
        let operands: Option<Values> = operands.iter().map(|&operand| self.value(operand, depth)).collect();
        eval::fold(self.module, op, &operands?, &[ty]).ok().map(|results| results[0])
    }
}
