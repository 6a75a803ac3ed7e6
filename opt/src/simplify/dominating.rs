//! What the branches that lead to an instruction say about conditions and comparisons there.
//!
//! ```text
//! %fits = ult %i, %n                 %fits = ult %i, %n
//! if %fits {} else { return }   =>   if %fits {} else { return }
//! %next = iadd %i, 1                 return true
//! %r = ule %next, %n
//! return %r
//! ```
//!
//! A condition is known on each side of its `if`, and after a guard that leaves when it does not hold. The facts are kept on a
//! stack, which each region cuts back when it ends. An integer comparison is also tested against the last few of them.

use tepui_ir::{AluOp, Flags, Inst, Module, Op, SideTable, Value};

use super::{CurrentInst, Rewrite, Simplifier};
use crate::edit::{exit_of, two_regions};

/// How many of the last facts a comparison is tested against.
const NEAREST_FACTS: usize = 4;

#[derive(Default)]
pub(super) struct Facts {
    holds: SideTable<Value, Option<bool>>,
    /// The conditions in `holds`, oldest first, and the order that each gives two integers.
    stack: Vec<(Value, Option<Order>)>,
}

tepui_ir::reusable!(Facts { holds, stack });

impl Facts {
    pub(super) fn len(&self) -> usize {
        self.stack.len()
    }

    /// Forgets all but the oldest `len`.
    #[inline]
    pub(super) fn truncate(&mut self, len: usize) {
        while self.stack.len() > len {
            self.stack.pop().inspect(|&(condition, _)| self.holds[condition] = None);
        }
    }

    #[inline(never)]
    pub(super) fn push(&mut self, module: &Module, condition: Value, holds: bool) {
        if self.holds[condition].is_none() {
            self.holds[condition] = Some(holds);
            let order = module.producer(condition).and_then(|test| Order::of(module, test));
            self.stack.push((condition, order.map(|order| if holds { order } else { order.negated() })));
        }
    }
}

/// That one integer is less than another, or not greater.
#[derive(Clone, Copy)]
struct Order {
    lesser: Value,
    greater: Value,
    is_strict: bool,
    is_signed: bool,
}

impl Order {
    /// What a comparison says when it holds.
    fn of(module: &Module, test: Inst) -> Option<Self> {
        use AluOp::*;
        let view = module.view(test);
        let Op::Alu(op @ (ULt | ULe | UGt | UGe | SLt | SLe | SGt | SGe)) = *view.op() else { return None };
        let lesser = usize::from(matches!(op, UGt | UGe | SGt | SGe));
        (!view.flags().contains(Flags::RELAXED)).then(|| Self {
            lesser: view.operand(lesser),
            greater: view.operand(1 - lesser),
            is_strict: matches!(op, ULt | UGt | SLt | SGt),
            is_signed: matches!(op, SLt | SLe | SGt | SGe),
        })
    }

    fn negated(self) -> Self {
        Self { lesser: self.greater, greater: self.lesser, is_strict: !self.is_strict, ..self }
    }

    fn implies(self, other: Self, module: &Module) -> bool {
        let is_one_more = |sum, value| {
            module
                .match_alu(sum, AluOp::IAdd)
                .is_some_and(|[base, step]| base == value && module.as_signed(step) == Some(1))
                && !module.value_flags(sum).contains(Flags::RELAXED)
        };
        // Neither sum can have wrapped: `x < y` puts `x` below the greatest number, and `y` above the least.
        let leaves_room = self.is_strict && !other.is_strict;
        self.is_signed == other.is_signed
            && match (self.lesser == other.lesser, self.greater == other.greater) {
                (true, true) => self.is_strict || !other.is_strict,
                (true, false) => leaves_room && is_one_more(self.greater, other.greater),
                (false, true) => leaves_room && is_one_more(other.lesser, self.lesser),
                (false, false) => false,
            }
    }
}

impl Simplifier<'_> {
    pub(super) fn known_condition(&self, condition: Value) -> Option<bool> {
        let constant = self.module.as_bits(condition).map(|bits| bits != 0);
        constant.or(self.tables.facts.holds[condition])
    }

    /// Notes the condition of an `if` that has been walked, if only one of its sides can go on past it.
    pub(super) fn learn_from_guard(&mut self, guard: Inst, exits: &[Inst]) {
        let sides = two_regions(self.module, guard);
        if let [only] = *exits
            && let Some(side) = sides.iter().position(|&side| exit_of(self.module, side) == only)
        {
            self.tables.facts.push(self.module, self.module.operand(guard, 0), side == 0);
        }
    }

    /// Folds a comparison of two integers that the branches around it have settled.
    #[inline(never)]
    pub(super) fn implied_comparison(&mut self, current: &CurrentInst) -> Option<Rewrite> {
        let (module, asked) = (&*self.module, Order::of(self.module, current.inst)?);
        let verdict = |fact: Order| {
            [(asked, true), (asked.negated(), false)].into_iter().find(|it| fact.implies(it.0, module))
        };
        let mut nearest = self.tables.facts.stack.iter().rev().take(NEAREST_FACTS);
        let (_, holds) = nearest.find_map(|&(_, fact)| verdict(fact?))?;
        Some(Rewrite::Value(self.module.const_bool(holds)))
    }
}
