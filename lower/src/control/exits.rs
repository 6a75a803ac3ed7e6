//! Takes exits that go too far through the constructs in their way, one construct at a time.
//!
//! ```text
//! %r = ^outer: loop {                      %r = ^outer: loop {
//!   loop {                                   %taken, %y = ^inner: loop {
//!     break ^outer, %x                         break ^inner, true, %x
//!   }                                        }
//! }                                          if %taken { break ^outer, %y }
//!                                          }
//! ```
//!
//! Such an exit leaves only the innermost obstacle, which gains a flag and the exit's values as results. The exit is
//! repeated after the obstacle under that flag, and goes back on the worklist. Exits that have one target share a flag.
//! No code moves, so invocations reconverge where they did.

use rustc_hash::FxHashMap;
use tepui_ir::internal::Growth;
use tepui_ir::{Builder, Error, Inst, Module, Op, SideTable, Type, Values};

/// Rewrites these `break`s and `continue`s so that none passes a construct that it may not.
///
/// `obstacle_of` gives the innermost such construct between an exit and its target, if there is one.
///
/// # Errors
///
/// If the module would grow too far.
pub fn relay_exits(
    module: &mut Module,
    mut pending: Vec<Inst>,
    obstacle_of: impl Fn(&Module, Inst) -> Option<Inst>,
) -> Result<(), Error> {
    let mut growth = Growth::of(module);
    let mut exits_of = SideTable::<Inst, Vec<Inst>>::new();
    for exit in module.all_insts().filter(|&inst| module.result_operands(inst).is_some()) {
        if let Some(target) = module.exit_target(exit) {
            exits_of[target].push(exit);
        }
    }
    // For each obstacle and each exit that passes it, the index of the flag among the obstacle's results.
    let mut flags = FxHashMap::<(Inst, Op), usize>::default();
    let mut relayed = Vec::new();
    while let Some(exit) = pending.pop() {
        let Some(obstacle) = obstacle_of(module, exit) else { continue };
        let flag = *flags.entry((obstacle, module.op(exit))).or_insert_with(|| {
            let (flag, repeated) = repeat_after(module, obstacle, exit);
            if let Op::Break(target) = module.op(repeated) {
                exits_of[target].push(repeated);
            }
            pending.push(repeated);
            flag
        });
        relayed.push((exit, obstacle, flag));
        growth.spend(module, module.operand_count(exit))?;
    }
    // The exits are rewritten only now, when each obstacle has gained all of its new results.
    for &(exit, obstacle, flag) in &relayed {
        growth.spend(module, module.results(obstacle).len())?;
        let mut values = Values::from(module.const_bool(true));
        values.extend(module.operands(exit).iter().copied());
        module.set_op(exit, Op::Break(obstacle));
        module.set_operands(exit, &[]);
        pad(module, exit, obstacle, flag);
        values.iter().for_each(|&value| module.push_operand(exit, value));
        exits_of[obstacle].push(exit);
    }
    for (_, obstacle, _) in relayed {
        for exit in exits_of.take(obstacle) {
            if module.exit_target(exit) == Some(obstacle) {
                growth.spend(module, module.results(obstacle).len())?;
                pad(module, exit, obstacle, module.results(obstacle).len());
            }
        }
    }
    Ok(())
}

/// Adds a flag and an exit's values to a construct's results, and repeats the exit after it under that flag.
/// Gives the flag's index and the new exit.
fn repeat_after(module: &mut Module, construct: Inst, exit: Inst) -> (usize, Inst) {
    let index = module.results(construct).len();
    let flag = module.add_result(construct, Type::BOOL);
    let (op, operands) = (module.op(exit), module.operands(exit));
    let carried: Values = operands.iter().map(|&value| module.add_result_like(construct, value)).collect();
    let mut repeated = exit;
    let after = module.after(construct);
    Builder::new(module, after).if_(flag, |b| repeated = b.inst(op, &carried, &[]));
    (index, repeated)
}

/// Pads an exit's operands until they cover the first `count` results of its target. Booleans, and so flags, get
/// `false`; other results get an undefined value.
fn pad(module: &mut Module, exit: Inst, target: Inst, count: usize) {
    for index in module.result_operands(exit).map_or(count, |carried| carried.len())..count {
        let ty = module.type_of(module.results(target)[index]);
        let value = if ty == Type::BOOL { module.const_bool(false) } else { module.undef(ty) };
        module.push_operand(exit, value);
    }
}
