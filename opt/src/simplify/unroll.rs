//! Unrolls the loops that have a constant trip count, and are marked `unroll` or gain by it.
//!
//! ```text
//! ^l: loop (%i = 0) [unroll] {
//!   store %p, %i
//!   continue ^l, %i                   store %p, 0
//! } continuing (%j) {            =>   store %p, 1
//!   %next = iadd %j, 1                store %p, 2
//!   %done = ieq %next, 3
//!   break_if %done, %next
//! }
//! ```
//!
//! The trip count is found by evaluating the loop's exit tests and counters on constants, one iteration at a
//! time. The loop then becomes a block of that many copies of its body. The copies still hold their exit
//! tests, which the simplifier folds as it walks on into them. So an inner loop whose bounds follow from the
//! outer counter is unrolled in the same walk.
//!
//! Unrolling pays when the copies run straight through. A loop is *irregular* if it has a second exit,
//! continues early, or holds a loop that cannot be unrolled: its copies would only repeat those branches.
//! Unless it is tiny it keeps its hint, and the driver decides.
//!
//! A loop with no hint is unrolled if it runs at most once, or if it is short and its counter indexes a local array, which can
//! then live in registers.
//!
//! A back end has no driver after it to decide. It gives a [size](crate::Options::unroll_size), up to which every short loop is
//! unrolled, irregular or not. Inner loops go first, so that the size of the outer one is known.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tepui_ir::analysis::CountedLoop;
use tepui_ir::{Cursor, Definition, Flags, Inst, Modes, Module, Op, Region, Value, Values, eval};

use super::{Rewrites, Simplifier};
use crate::code_size::{MAX_NESTING, inst_size};
use crate::edit::{exit_of, two_regions};

/// The most iterations that are unrolled.
const MAX_ITERATIONS: usize = 1024;

/// How deep the expression for a test or a counter may be.
const MAX_EXPRESSION_DEPTH: u32 = 12;

/// The most instructions that are copied for an irregular loop.
const MAX_IRREGULAR_GROWTH: usize = 64;

/// The most iterations of a loop that is unrolled to free a local array, and the most instructions that are copied for it.
const MAX_ITERATIONS_FOR_LOCAL: u64 = 16;
const MAX_GROWTH_FOR_LOCAL: usize = 512;

/// The most iterations of a loop that is unrolled only since it is small.
const MAX_ITERATIONS_BY_SIZE: usize = 32;

/// The most iterations that are unrolled on request for a back end, unless that may free a local. More would gain nothing, and
/// only fill the instruction cache.
const MAX_ITERATIONS_FOR_BACK_END: usize = 128;

/// About how many instructions it takes to make a loop.
const LOOP_OVERHEAD: usize = 6;

fn asks_for_unrolling(module: &Module, construct: Inst) -> bool {
    module.flags(construct) & (Flags::UNROLL | Flags::DONT_UNROLL) == Flags::UNROLL
}

#[derive(Default)]
struct LoopSummary {
    size: usize,
    exit_count: usize,
    indexes_local: bool,
    continues: SmallVec<[Inst; 2]>,
    /// The loops nested in it, outer ones first.
    inner_loops: SmallVec<[Inst; 4]>,
}

impl Simplifier<'_> {
    /// Unrolls a loop that is marked `unroll`. Returns whether it did.
    pub(super) fn unroll_on_request(&mut self, construct: Inst) -> bool {
        self.may(Rewrites::GROWTH)
            && asks_for_unrolling(self.module, construct)
            && self.unroll(construct, usize::MAX)
    }

    /// Unrolls an innermost loop whose copies fit the target's size. Returns whether it did.
    pub(super) fn unroll_if_small(&mut self, construct: Inst) -> bool {
        let module = &*self.module;
        let most = self.costs.unroll_size;
        if most == 0 || !self.may(Rewrites::GROWTH) || module.flags(construct).contains(Flags::DONT_UNROLL) {
            return false;
        }
        let code = module.regions(construct).iter().flat_map(|&region| module.insts_within(region));
        let (mut size, mut work) = (0, 0);
        for inst in code {
            let op = module.op(inst);
            let is_free =
                op.is_deref() || matches!(op, Op::Construct | Op::Extract(_) | Op::Shuffle(_) | Op::Break(_));
            (size, work) = (size + inst_size(module, inst), work + usize::from(!is_free));
            if op == Op::Loop || work > most {
                return false;
            }
        }
        self.unroll(construct, size * MAX_ITERATIONS_BY_SIZE.min(most / work.max(1)))
    }

    /// Unrolls a loop that gains by it. Returns whether it did.
    pub(super) fn unroll_if_it_pays(&mut self, construct: Inst, counted: &CountedLoop, turns: u64) -> bool {
        let module = &*self.module;
        match turns {
            _ if module.flags(construct).contains(Flags::DONT_UNROLL) => false,
            0 => self.unroll(construct, usize::MAX),
            // What comes before the guard runs twice, and so is copied.
            1 => {
                let mut start = module.insts(module.parent(counted.guard)).take(LOOP_OVERHEAD);
                let is_smaller = start.any(|inst| inst == counted.guard);
                drop(start);
                (is_smaller || self.may(Rewrites::GROWTH)) && self.unroll(construct, usize::MAX)
            }
            2..=MAX_ITERATIONS_FOR_LOCAL => {
                self.may(Rewrites::GROWTH)
                    && self.has_locals
                    && indexes_local(module, construct, counted.counter)
                    && !(module.is_kernel() && pins_local(module, construct))
                    && self.unroll(construct, MAX_GROWTH_FOR_LOCAL)
            }
            _ => false,
        }
    }

    /// Unrolls a loop if that copies at most `most` instructions. Returns whether it did.
    #[inline(never)]
    fn unroll(&mut self, construct: Inst, most: usize) -> bool {
        let mut counter = TripCounter::new(self.module, construct);
        if self.depth > MAX_NESTING || self.unroll_budget == 0 || !counter.enter(construct) {
            return false;
        }
        let known = counter.known;
        let LoopSummary { size, exit_count, indexes_local, continues, inner_loops } =
            self.summarize_loop(construct);
        if exit_count > 1 && !self.module.results(construct).iter().all(|&result| self.may_be_phi(result)) {
            return false;
        }
        let mut counter = TripCounter { module: self.module, construct, continues, known };
        let is_regular = exit_count == 1
            && counter.continues.len() <= 1
            && inner_loops
                .iter()
                .all(|&inner| asks_for_unrolling(counter.module, inner) && counter.enter(inner));
        // One copy only takes the loop's place.
        let by_size = match most {
            _ if !inner_loops.is_empty() || self.costs.unroll_size == 0 => 0,
            usize::MAX => self.costs.unroll_size,
            most => most,
        };
        let growth = if is_regular { most } else { MAX_IRREGULAR_GROWTH.max(size).max(by_size) };
        let iterations = if self.costs.unroll_size == 0 || indexes_local {
            MAX_ITERATIONS
        } else {
            MAX_ITERATIONS_FOR_BACK_END
        };
        let limit = iterations.min(growth.min(self.unroll_budget) / size);
        let Some(trip) = counter.count_repeats(limit) else {
            // A failed count is charged too, so that many such loops cannot take unbounded time.
            self.unroll_budget -= limit;
            return false;
        };
        self.unroll_budget -= trip.repeats * size;
        self.own.note_copies(trip.repeats * size);
        self.repeat_body(construct, trip);
        // The loop around it may now be an innermost one.
        self.outcome.needs_another_round |= self.costs.unroll_size > 0 && !self.tables.loops.is_empty();
        true
    }

    fn may_be_phi(&self, value: Value) -> bool {
        let (types, ty) = (self.module.types(), self.module.type_of(value));
        self.arithmetic.supports_all() || (!types.is_aggregate(ty) && self.arithmetic.supports(types, ty))
    }

    fn summarize_loop(&self, construct: Inst) -> LoopSummary {
        let (module, mut contents) = (&*self.module, LoopSummary::default());
        for inst in module.regions(construct).iter().flat_map(|&region| module.insts_within(region)) {
            contents.size += inst_size(module, inst);
            match module.op(inst) {
                Op::Loop => contents.inner_loops.push(inst),
                Op::Continue(target) if target == construct => contents.continues.push(inst),
                Op::DerefArray => {
                    contents.indexes_local |= module.modes_of(module.result(inst)) == Modes::FUNCTION
                }
                Op::Repeat | Op::Unreachable => {}
                _ if module.next(inst).is_some() => {}
                // An exit leaves this loop if it returns, or if it targets this loop or a construct around it. Only
                // those constructs are available.
                _ => {
                    contents.exit_count +=
                        usize::from(module.exit_target(inst).is_none_or(|to| self.is_available(to)))
                }
            }
        }
        contents
    }

    /// Replaces the loop by copies of its body, and one more that ends at the test that leaves.
    ///
    /// The original body is removed, so the cloner's stale entries for its values can never be looked up again.
    fn repeat_body(
        &mut self,
        construct: Inst,
        TripCount { repeats, last_test, stays_until_then }: TripCount,
    ) {
        self.merge_continuing(construct);
        let module = &mut *self.module;
        let (body, copies) = (module.regions(construct)[0], module.add_region(construct));
        let (end, mut arguments) = (exit_of(module, body), module.operands(construct));
        // Copying a guard that is known not to leave, only to fold it, would be a good part of the work.
        let is_needless =
            |module: &Module, inst| inst == last_test && stays_until_then && is_plain_guard(module, inst);
        for copy in 0..=repeats {
            for (&parameter, &argument) in module.parameters(body).iter().zip(&arguments) {
                self.tables.cloner.map_value(parameter, argument);
            }
            let mut next = module.first(body);
            while let Some(inst) = next {
                self.tables.cloner.clone_debug_records(module, inst, Cursor::End(copies));
                if inst == end {
                    break;
                }
                if copy == repeats || !is_needless(module, inst) {
                    self.tables.cloner.clone_inst(module, inst, Cursor::End(copies));
                }
                if copy == repeats && inst == last_test {
                    break;
                }
                next = module.next(inst);
            }
            arguments = module.operands(end).iter().map(|&value| self.tables.cloner.value(value)).collect();
        }
        module.insert(Cursor::End(copies), Op::Unreachable, &[], &[]);
        self.make_block(construct, copies);
        // A local that the counter indexed now has constant indices, so it may be put in SSA form.
        self.outcome.may_have_freed_locals |= self.has_locals;
    }
}

/// Whether the loop has an index into a local array that follows from its counter alone.
fn indexes_local(module: &Module, construct: Inst, counter: Value) -> bool {
    fn follows(module: &Module, value: Value, counter: Value, depth: u32) -> bool {
        let is_known =
            |operand| module.constant(operand).is_some() || follows(module, operand, counter, depth - 1);
        let is_computed =
            |inst| matches!(module.op(inst), Op::Alu(_)) && module.iter_operands(inst).all(is_known);
        value == counter || depth > 0 && module.producer(value).is_some_and(is_computed)
    }
    module.insts_within(module.regions(construct)[0]).take(MAX_GROWTH_FOR_LOCAL).any(|inst| {
        module.operands_if(inst, Op::DerefArray).is_some_and(|[array, index]| {
            module.modes_of(array) == Modes::FUNCTION && follows(module, index, counter, 3)
        })
    })
}

/// Whether the loop accesses a `volatile` local, which no unrolling can take out of memory.
#[cold]
fn pins_local(module: &Module, construct: Inst) -> bool {
    module.insts_within(module.regions(construct)[0]).take(MAX_GROWTH_FOR_LOCAL).any(|inst| {
        matches!(module.op(inst), Op::Load(access) | Op::Store(access) if !access.is_plain())
            && module.modes_of(module.operand(inst, 0)) == Modes::FUNCTION
    })
}

/// Whether it is an `if` with no results, of which one side does nothing but yield.
fn is_plain_guard(module: &Module, inst: Inst) -> bool {
    let only_yields =
        |&region: &Region| module.first(region).is_some_and(|first| module.op(first) == Op::Break(inst));
    module.op(inst) == Op::If
        && module.results(inst).is_empty()
        && module.regions(inst).iter().any(only_yields)
}

struct TripCount {
    /// How often the loop repeats before it surely leaves.
    repeats: usize,
    /// The test by which it leaves.
    last_test: Inst,
    /// Whether that test is known not to leave in any earlier iteration.
    stays_until_then: bool,
}

/// An `if` or a `break_if`, and the condition on which it leaves its loop.
struct ExitTest {
    inst: Inst,
    leaves_on: bool,
}

/// Finds a loop's trip count by evaluating its counters and exit tests on constants.
struct TripCounter<'m> {
    module: &'m mut Module,
    construct: Inst,
    continues: SmallVec<[Inst; 2]>,
    /// The values of this iteration that have been worked out, or found not to be constant.
    known: FxHashMap<Value, Option<Value>>,
}

impl<'m> TripCounter<'m> {
    fn new(module: &'m mut Module, construct: Inst) -> Self {
        Self { module, construct, continues: SmallVec::new(), known: FxHashMap::default() }
    }

    /// Binds the parameters of this loop, or of one within it, to their initial values. Returns whether some exit
    /// test may then be decided.
    fn enter(&mut self, construct: Inst) -> bool {
        let body = self.module.regions(construct)[0];
        for (index, &initial) in self.module.operands(construct).iter().enumerate() {
            let initial = self.value(initial, MAX_EXPRESSION_DEPTH);
            self.known.insert(self.module.parameters(body)[index], initial);
        }
        // A `break_if` cannot be evaluated until the `continue`s have been collected, so assume that it can be
        // decided.
        self.tests(construct)
            .iter()
            .any(|test| matches!(self.module.op(test.inst), Op::BreakIf(_)) || self.holds(test).is_some())
    }

    fn holds(&mut self, test: &ExitTest) -> Option<bool> {
        let condition = self.value(self.module.operand(test.inst, 0), MAX_EXPRESSION_DEPTH)?;
        self.module.as_bits(condition).map(|bits| bits != 0)
    }

    /// The trip count, if the loop repeats no more than `limit` times.
    fn count_repeats(&mut self, limit: usize) -> Option<TripCount> {
        let [body, continuing] = two_regions(self.module, self.construct);
        let (last, tests) = (exit_of(self.module, continuing), self.tests(self.construct));
        let parameters: Values = self.module.parameters(body).into();
        let next = Values::from(&self.module.operands(last)[self.module.argument_operands(last)?]);
        let mut current: SmallVec<[_; 8]> =
            parameters.iter().map(|parameter| self.known[parameter]).collect();
        let mut are_all_decided = true;
        for repeats in 0..=limit {
            self.known.clear();
            self.known.extend(parameters.iter().copied().zip(current.iter().copied()));
            let mut is_decided = false;
            for test in &tests {
                let holds = self.holds(test);
                if holds == Some(test.leaves_on) {
                    return Some(TripCount {
                        repeats,
                        last_test: test.inst,
                        stays_until_then: are_all_decided,
                    });
                }
                is_decided |= holds.is_some();
                are_all_decided &= holds.is_some();
            }
            if !is_decided {
                return None;
            }
            for (current, &next) in current.iter_mut().zip(&next) {
                *current = self.value(next, MAX_EXPRESSION_DEPTH);
            }
        }
        None
    }

    /// The exit tests that every iteration reaches: the guards before any `continue`, and a final `break_if`.
    fn tests(&self, construct: Inst) -> SmallVec<[ExitTest; 2]> {
        let (module, mut tests) = (&*self.module, SmallVec::new());
        let is_flat = |&region: &Region| module.insts(region).all(|inst| !module.op(inst).is_construct());
        let ends_in = |&region: &Region, op| module.op(exit_of(module, region)) == op;
        let body = module.regions(construct)[0];
        let may_continue = |inst: Inst| {
            let mut within = module.regions(inst).iter().flat_map(|&region| module.insts_within(region));
            within.any(|inst| matches!(module.op(inst), Op::Continue(target) if target == construct))
        };
        let mut unchecked = module.insts(body);
        for inst in module.insts(body).filter(|&inst| matches!(module.op(inst), Op::If)) {
            let leaves = |region| ends_in(region, Op::Break(construct)) && is_flat(region);
            let Some(side) = module.regions(inst).iter().position(leaves) else { continue };
            if unchecked.by_ref().take_while(|&earlier| earlier != inst).any(may_continue) {
                break;
            }
            tests.push(ExitTest { inst, leaves_on: side == 0 });
            if may_continue(inst) {
                break;
            }
        }
        let last = exit_of(module, module.regions(construct)[1]);
        if let Op::BreakIf(leaves_on) = module.op(last) {
            tests.push(ExitTest { inst: last, leaves_on });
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
