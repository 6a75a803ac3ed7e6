//! Makes each `break` and `continue` name the innermost loop.
//!
//! ```text
//! %r = ^outer: loop {                      %r = ^outer: loop {
//!   loop {                                   %route, %y = ^inner: loop {
//!     break ^outer, %x                         break ^inner, 1, %x
//!   }                                        }
//! }                                          if (ieq %route, 1) { break ^outer, %y }
//!                                          }
//! ```
//!
//! An exit that goes further breaks from that loop instead, and hands it two more things as results: a
//! *route* that says where the exit was going, and the values that it carried. Just after the loop, tests of
//! the route take the exit on. Exits share those results where their types agree, and all that go beyond the
//! next loop share one test, so each loop gains little however many pass through it.

use std::collections::BTreeMap;

use tepui_ir::{Builder, Error, Function, GrowthLimit, Inst, Module, Op, Type, Value, Values};

/// A result that carries values for outer loops: their type, and which of an exit's values of that type.
type Slot = (Type, usize);

/// The route of an exit that ends at the loop that it leaves.
const ARRIVED: u32 = 0;

/// The route to the loop at `depth`, which is 0 for the outermost.
fn route(depth: usize, continues: bool) -> u32 {
    1 + 2 * depth as u32 + u32::from(continues)
}

/// A loop whose code is being read.
struct OpenLoop {
    construct: Inst,
    breaks: Vec<Inst>,
    passing: Vec<PendingExit>,
    /// Each slot that those need, with the least depth that it is bound for.
    slots: BTreeMap<Slot, usize>,
    /// The least depth that any of them is bound for.
    reach: usize,
    /// Whether one breaks from the next loop out, and whether one continues it.
    ends_at_next: [bool; 2],
}

/// An exit on its way out through a loop.
struct PendingExit {
    exit: Inst,
    route: Value,
    carried: BTreeMap<Slot, Value>,
}

pub(super) fn leave_one_loop_at_a_time(
    module: &mut Module,
    function: Function,
    growth: &mut GrowthLimit,
) -> Result<(), Error> {
    let insts: Vec<Inst> = module.insts_within(module[function].body()).collect();
    let mut open: Vec<OpenLoop> = Vec::new();
    let mut depths = rustc_hash::FxHashMap::default();
    for inst in insts {
        match module.op(inst) {
            Op::Loop => {
                depths.insert(inst, open.len());
                let (breaks, passing, slots, ends_at_next) = Default::default();
                open.push(OpenLoop {
                    construct: inst,
                    breaks,
                    passing,
                    slots,
                    reach: open.len(),
                    ends_at_next,
                });
            }
            Op::Break(target) | Op::Continue(target) => {
                if let Some(&depth) = depths.get(&target) {
                    note_exit(module, &mut open, inst, depth);
                }
            }
            // It is the last instruction of every loop.
            Op::Repeat => {
                let closed = open.pop().expect("a repeat is in a loop");
                if !closed.passing.is_empty() {
                    let carried = module.results(closed.construct).len() + closed.slots.len();
                    growth.spend(module, (closed.breaks.len() + closed.passing.len()) * carried)?;
                    let (route, carried) = end_exits_here(module, &closed);
                    take_exits_on(module, &mut open, &closed, route, carried);
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn note_exit(module: &mut Module, open: &mut [OpenLoop], exit: Inst, depth: usize) {
    let continues = matches!(module.op(exit), Op::Continue(_));
    let Some(just_inside) = open.get_mut(depth + 1) else {
        return open[depth].breaks.extend((!continues).then_some(exit));
    };
    just_inside.ends_at_next[usize::from(continues)] = true;
    let operands = module.operands(exit);
    let slots = slots_for(module, &operands);
    let carried = slots.iter().copied().zip(operands.iter().copied()).collect();
    let passing = PendingExit { exit, route: module.const_u32(route(depth, continues)), carried };
    open[open.len() - 1].add(passing, depth, slots.into_iter().map(|slot| (slot, depth)));
}

impl OpenLoop {
    fn add(&mut self, passing: PendingExit, reach: usize, slots: impl Iterator<Item = (Slot, usize)>) {
        self.passing.push(passing);
        self.reach = self.reach.min(reach);
        for (slot, depth) in slots {
            self.slots.entry(slot).and_modify(|least| *least = depth.min(*least)).or_insert(depth);
        }
    }
}

fn slots_for(module: &Module, values: &[Value]) -> Vec<Slot> {
    let mut counts = BTreeMap::<Type, usize>::new();
    let slot = |&value: &Value| {
        let ty = module.type_of(value);
        (ty, *counts.entry(ty).and_modify(|count| *count += 1).or_default())
    };
    values.iter().map(slot).collect()
}

/// Makes the exits that pass through a loop break from it. Gives its new results.
fn end_exits_here(module: &mut Module, closed: &OpenLoop) -> (Value, BTreeMap<Slot, Value>) {
    let own = Values::from(module.results(closed.construct));
    let unset: Values = own.iter().map(|&result| module.undef(module.type_of(result))).collect();
    let finish = |module: &mut Module, exit, mut operands: Values, route, carried: &BTreeMap<Slot, Value>| {
        operands.push(route);
        let value = |slot: &Slot| carried.get(slot).copied().unwrap_or_else(|| module.undef(slot.0));
        operands.extend(closed.slots.keys().map(value));
        module.set_op(exit, Op::Break(closed.construct));
        module.set_operands(exit, &operands);
    };
    let arrived = module.const_u32(ARRIVED);
    for &exit in &closed.breaks {
        finish(module, exit, module.operands(exit), arrived, &BTreeMap::new());
    }
    for passing in &closed.passing {
        finish(module, passing.exit, unset.clone(), passing.route, &passing.carried);
    }
    let route = module.add_result(closed.construct, Type::U32);
    (route, closed.slots.keys().map(|&slot| (slot, module.add_result(closed.construct, slot.0))).collect())
}

/// Adds the tests after a loop, whose exits are those of the next loop out.
fn take_exits_on(
    module: &mut Module,
    open: &mut [OpenLoop],
    closed: &OpenLoop,
    taken: Value,
    carried: BTreeMap<Slot, Value>,
) {
    let depth = open.len() - 1;
    let outer = &mut open[depth];
    let mut b = Builder::before(module, closed.construct);
    b.set_cursor(b.after(closed.construct));
    let exit_if = |b: &mut Builder<'_>, condition, op, operands: &[Value]| {
        let mut exit = None;
        b.if_(condition, |b| exit = Some(b.inst(op, operands, &[])));
        exit.expect("the closure has run")
    };
    for continues in
        [false, true].into_iter().filter(|&continues| closed.ends_at_next[usize::from(continues)])
    {
        let (op, phis) = match continues {
            true => (Op::Continue(outer.construct), b.parameters(b.regions(outer.construct)[1])),
            false => (Op::Break(outer.construct), b.results(outer.construct)),
        };
        let operands: Values = slots_for(&b, phis).iter().map(|slot| carried[slot]).collect();
        let is_taken = b.ieq(taken, route(depth, continues));
        let exit = exit_if(&mut b, is_taken, op, &operands);
        outer.breaks.extend((!continues).then_some(exit));
    }
    if closed.reach < depth {
        let goes_on = b.ine(taken, ARRIVED);
        let exit = exit_if(&mut b, goes_on, Op::Break(outer.construct), &[]);
        let further =
            closed.slots.iter().map(|(&slot, &reach)| (slot, reach)).filter(|&(_, reach)| reach < depth);
        outer.add(PendingExit { exit, route: taken, carried }, closed.reach, further);
    }
}
