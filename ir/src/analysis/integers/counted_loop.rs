//! Recognizes the loop that `for (i = initial; i < bound; i += step)` gives, and its induction variable.

use super::{KnownInt, known_int_given};
use crate::{AluOp, Definition, Flags, Inst, Module, Op, Value};

/// The search for `continue`s gives up in a loop that holds more loops than this, so that deep nests take linear time.
const MOST_INNER_LOOPS: usize = 16;

/// A loop that first compares a counter with a bound, and adds the same positive constant to it in every iteration.
///
/// It may have other ways out.
///
/// ```
/// # use tepui_ir::{Module, analysis::CountedLoop};
/// let module = Module::parse(
///     "tepui 1
///      fn @f() {
///        ^l: loop (%i = 0) {
///          %stays = ult %i, 10
///          if %stays {} else { break ^l }
///          continue ^l, %i
///        } continuing (%j: u32) {
///          %next = iadd %j, 4
///          repeat %next
///        }
///      }",
/// )?;
/// let counted = CountedLoop::of(&module, module.all_insts().next().unwrap()).unwrap();
/// assert_eq!((counted.step, counted.trip_count(&module)), (4, Some(3)));
/// # Ok::<(), tepui_ir::ParseError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CountedLoop {
    /// The induction variable, which is a parameter of the loop's body.
    pub counter: Value,
    /// Its value in the first iteration.
    pub initial: Value,
    /// What each iteration adds to it.
    pub step: u64,
    /// What it is compared with. This may differ between iterations.
    pub bound: Value,
    /// Whether the loop goes on when the counter equals the bound.
    pub is_inclusive: bool,
    /// Whether the comparison is signed.
    pub is_signed: bool,
    /// The `if` that leaves the loop when the counter has passed the bound.
    pub guard: Inst,
}

impl CountedLoop {
    /// `None` if the instruction is no such loop, or holds more than 16 others. It takes time in the loop's size.
    pub fn of(module: &Module, construct: Inst) -> Option<Self> {
        let (Op::Loop, &[body, continuing]) = (module.op(construct), module.regions(construct)) else {
            return None;
        };
        let guard = module.insts(body).find(|&inst| module.op(inst).is_construct())?;
        let leaves = |&region: &_| {
            module.insts(region).all(|inst| !module.op(inst).is_construct())
                && module
                    .last(region)
                    .is_some_and(|exit| matches!(module.op(exit), Op::Break(left) if left == construct))
        };
        let [condition] = module.operands_if(guard, Op::If)?;
        let stays_if_true = module.regions(guard).iter().position(leaves)? == 1;
        let test = module.view(module.producer(condition)?);
        let Op::Alu(op) = *test.op() else { return None };
        let (is_less, is_strict, is_signed) = ordering(op)?;
        let (lesser, greater) = if is_less == stays_if_true { (0, 1) } else { (1, 0) };
        let (counter, bound) = (test.operand(lesser), test.operand(greater));
        let Definition::Parameter(region, index) = module.definition(counter) else { return None };
        if region != body || (test.flags() | module.value_flags(counter)).contains(Flags::RELAXED) {
            return None;
        }

        let last = module.last(continuing)?;
        let (passed, late_step) =
            without_step(module, module.operand(last, module.argument_operands(last)?.start + index))?;
        let Definition::Parameter(region, passed_at) = module.definition(passed) else { return None };
        let early_step =
            step_in_body(module, construct, counter, (region == continuing).then_some(passed_at)?)?;
        let step = u64::try_from(early_step.checked_add(late_step)?).ok().filter(|&step| step != 0)?;
        let (initial, is_inclusive) = (module.operand(construct, index), is_strict != stays_if_true);
        Some(Self { counter, initial, step, bound, is_inclusive, is_signed, guard })
    }

    /// How often the guard is passed, if nothing else leaves the loop. `None` unless that is a constant.
    pub fn trip_count(&self, module: &Module) -> Option<u64> {
        let [initial, bound] = self.ends(module, &[])?.map(KnownInt::as_constant);
        let end = bound?.checked_add(self.is_inclusive.into())?;
        Some(end.saturating_sub(initial?).div_ceil(self.step))
    }

    /// What is known of the counter before the guard, and after it, given what is known of the `parameters` of the loops
    /// around this one. `None` if the counter may wrap.
    pub fn counter_ranges(&self, module: &Module, parameters: &[(Value, KnownInt)]) -> Option<[KnownInt; 2]> {
        let [initial, bound] = self.ends(module, parameters)?;
        let counter = initial.low_bits(self.step.trailing_zeros());
        let last = bound.max().checked_sub((!self.is_inclusive).into()).filter(|&last| last >= initial.min());
        let ranges = last.map_or([initial; 2], |last| {
            [(last + self.step).max(initial.max()), last].map(|max| counter.within(initial.min(), max))
        });
        Some(ranges.map(|range| self.in_unsigned_order(range)))
    }

    /// The initial value and the bound, [in unsigned order](Self::in_unsigned_order). `None` if the counter may wrap.
    fn ends(&self, module: &Module, parameters: &[(Value, KnownInt)]) -> Option<[KnownInt; 2]> {
        let known = |value| Some(self.in_unsigned_order(known_int_given(module, value, parameters)?));
        let (initial, bound) = (known(self.initial)?, known(self.bound)?);
        let overshoot = self.step - u64::from(!self.is_inclusive);
        (bound.max().checked_add(overshoot)? <= bound.unsigned_limit()).then_some([initial, bound])
    }

    /// Maps the numbers of a signed loop to unsigned ones in the same order, or back.
    fn in_unsigned_order(&self, number: KnownInt) -> KnownInt {
        if self.is_signed { number.flip_sign() } else { number }
    }
}

/// Of a comparison: whether it holds when its first operand is the lesser, whether it is strict, and whether it is signed.
fn ordering(op: AluOp) -> Option<(bool, bool, bool)> {
    use AluOp::*;
    matches!(op, ULt | ULe | UGt | UGe | SLt | SLe | SGt | SGe).then_some((
        matches!(op, ULt | ULe | SLt | SLe),
        matches!(op, ULt | UGt | SLt | SGt),
        matches!(op, SLt | SLe | SGt | SGe),
    ))
}

/// A value as another plus a constant. `None` if either may be computed in 16 bits.
fn without_step(module: &Module, value: Value) -> Option<(Value, i64)> {
    let sum =
        module.match_alu(value, AluOp::IAdd).and_then(|[base, step]| Some((base, module.as_signed(step)?)));
    let (base, step) = sum.unwrap_or((value, 0));
    (!(module.value_flags(value) | module.value_flags(base)).contains(Flags::RELAXED)).then_some((base, step))
}

/// What every `continue` of a loop has added to the counter, which it passes as the operand at `index`.
fn step_in_body(module: &Module, construct: Inst, counter: Value, index: usize) -> Option<i64> {
    let (mut common, mut loops_left) = (None, MOST_INNER_LOOPS);
    let mut walk = module.walk_region(module.regions(construct)[0]);
    while let Some(view) = walk.next_view(module) {
        match *view.op() {
            Op::Loop => loops_left = loops_left.checked_sub(1)?,
            Op::Continue(target) if target == construct => {
                let (base, step) = without_step(module, view.operand(index))?;
                if base != counter || *common.get_or_insert(step) != step {
                    return None;
                }
            }
            _ => {}
        }
    }
    common
}
