//! Rewrites the exits that SPIR-V lacks.
//!
//! SPIR-V can leave the innermost construct, the innermost switch, and the innermost loop. A `block` that is
//! left from afar is written as a switch with one case, so an `if` that is left from afar is first wrapped in
//! one. Any exit that still goes too far instead leaves the construct in its way, with a flag and its values
//! as extra results, and is repeated after it under that flag. No code moves.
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
//! `reduce-control-flow` relays exits with one route number in place of a flag for each target. It can, since there every
//! loop stops every exit. Here a switch stops some exits and lets others pass.

use rustc_hash::{FxHashMap, FxHashSet};
use tepui_ir::{
    Builder, Capability, Cursor, Error, Flags, GrowthLimit, Inst, Module, Op, Progress, SideTable, Type,
    Values,
};

use crate::lookahead::Lookahead;

/// The exit that is all that a region holds, if it is a `break` or a `continue`.
#[inline]
pub(crate) fn sole_jump(module: &Module, region: tepui_ir::Region) -> Option<Inst> {
    module.first(region).filter(|&inst| matches!(module.op(inst), Op::Break(_) | Op::Continue(_)))
}

/// The two exits of an `if` that does nothing but choose between them, and so needs no merge block.
pub(crate) fn bare_arms(module: &Module, construct: Inst) -> Option<[Inst; 2]> {
    let (Op::If, &[then, otherwise]) = (module.op(construct), module.regions(construct)) else { return None };
    let arms = [sole_jump(module, then)?, sole_jump(module, otherwise)?];
    let has_hint = module.flags(construct).intersects(Flags::FLATTEN | Flags::DONT_FLATTEN);
    (module.op(arms[0]) != module.op(arms[1]) && !has_hint).then_some(arms)
}

/// Leaves only the exits that SPIR-V has: from the innermost construct, the innermost switch and the innermost loop.
/// A kernel may branch anywhere, so it keeps all its exits.
///
/// # Errors
///
/// If the module would grow too far.
pub fn shorten_exits(module: &mut Module) -> Result<Progress, Error> {
    let lookahead = Lookahead::of(module);
    shorten(module, &lookahead)
}

pub(super) fn shorten(module: &mut Module, lookahead: &Lookahead) -> Result<Progress, Error> {
    if module.environment().has(Capability::Kernel) {
        return Ok(false.into());
    }
    let mut shortener = Shortener {
        is_far_target: &lookahead.is_far_target,
        wrappers: FxHashMap::default(),
        is_wrapper: SideTable::new(),
    };
    for &exit in &lookahead.far_exits {
        shortener.retarget_from_if(module, exit);
    }
    let is_blocked = |&exit: &Inst| shortener.obstacle(module, exit).is_some();
    let blocked: FxHashSet<Inst> = lookahead.far_exits.iter().copied().filter(is_blocked).collect();
    let progress = Progress::from(!blocked.is_empty() || !shortener.wrappers.is_empty());
    if !blocked.is_empty() {
        shortener.relay(module, blocked)?;
    }
    Ok(progress)
}

struct Shortener<'s> {
    is_far_target: &'s SideTable<Inst, bool>,
    /// The block around each `if` that has been wrapped.
    wrappers: FxHashMap<Inst, Inst>,
    is_wrapper: SideTable<Inst, bool>,
}

impl Shortener<'_> {
    fn retarget_from_if(&mut self, module: &mut Module, exit: Inst) {
        let Op::Break(target) = module.op(exit) else { return };
        let is_bare_branch_to_merge = |inner: Inst| {
            bare_arms(module, inner).is_some() && module.construct_of(module.parent(inner)) == Some(target)
        };
        if module.op(target) != Op::If
            || module.construct_of(module.parent(exit)).is_some_and(is_bare_branch_to_merge)
        {
            return;
        }
        let wrapper = *self.wrappers.entry(target).or_insert_with(|| wrap(module, target));
        self.is_wrapper[wrapper] = true;
        module.set_op(exit, Op::Break(wrapper));
    }

    /// The innermost construct that SPIR-V would not let the exit pass.
    fn obstacle(&self, module: &Module, exit: Inst) -> Option<Inst> {
        let target = module.exit_target(exit)?;
        let passes_switches = module.op(target) == Op::Loop;
        let mut passed = module.enclosing(module.parent(exit)).take_while(|&construct| construct != target);
        passed.find(|&construct| match module.op(construct) {
            Op::Loop => true,
            Op::Switch => !passes_switches,
            Op::Block => !passes_switches && (self.is_far_target[construct] || self.is_wrapper[construct]),
            _ => false,
        })
    }

    fn relay(&self, module: &mut Module, blocked: FxHashSet<Inst>) -> Result<(), Error> {
        let mut growth = GrowthLimit::of(module);
        // The order of the new results must follow from the program, and not from the edits that led to it.
        let mut pending: Vec<Inst> = module.all_insts().filter(|inst| blocked.contains(inst)).collect();
        let mut leavers = SideTable::<Inst, Vec<Inst>>::new();
        for exit in module.all_insts().filter(|&inst| module.result_operands(inst).is_some()) {
            if let Some(target) = module.exit_target(exit) {
                leavers[target].push(exit);
            }
        }
        // For each obstacle and each exit that passes it, the index of the flag among the obstacle's results.
        let mut flags = FxHashMap::<(Inst, Op), usize>::default();
        let mut relayed = Vec::new();
        while let Some(exit) = pending.pop() {
            let Some(obstacle) = self.obstacle(module, exit) else { continue };
            let flag = *flags.entry((obstacle, module.op(exit))).or_insert_with(|| {
                let (flag, repeated) = repeat_after(module, obstacle, exit);
                if let Op::Break(target) = module.op(repeated) {
                    leavers[target].push(repeated);
                }
                pending.push(repeated);
                flag
            });
            relayed.push((exit, obstacle, flag));
            growth.spend(module, module.operand_count(exit))?;
        }
        // Only now has each construct all its results.
        for &(exit, obstacle, flag) in &relayed {
            growth.spend(module, module.results(obstacle).len())?;
            let mut values = Values::from(module.const_bool(true));
            values.extend(module.operands(exit).iter().copied());
            module.set_op(exit, Op::Break(obstacle));
            module.set_operands(exit, &[]);
            pad(module, exit, obstacle, flag);
            values.iter().for_each(|&value| module.push_operand(exit, value));
            leavers[obstacle].push(exit);
        }
        for (_, obstacle, _) in relayed {
            for exit in leavers.take(obstacle) {
                if module.exit_target(exit) == Some(obstacle) {
                    growth.spend(module, module.results(obstacle).len())?;
                    pad(module, exit, obstacle, module.results(obstacle).len());
                }
            }
        }
        Ok(())
    }
}

/// Puts a construct into a block that has its results.
fn wrap(module: &mut Module, construct: Inst) -> Inst {
    let results = Values::from(module.results(construct));
    let block = module.insert(Cursor::Before(construct), Op::Block, &[], &[]);
    let outer: Values = results.iter().map(|&result| module.add_result_like(block, result)).collect();

    let region = module.add_region(block);
    module.move_to(construct, Cursor::End(region));
    results.iter().zip(&outer).for_each(|(&result, &outer)| module.replace_value(result, outer));
    module.retain_results(construct, |_| false);
    let results: Values = outer.iter().map(|&outer| module.add_result_like(construct, outer)).collect();
    module.insert(Cursor::End(region), Op::Break(block), &results, &[]);
    block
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

/// Makes an exit carry the first `count` results of its target: false for flags, and else nothing in particular.
fn pad(module: &mut Module, exit: Inst, target: Inst, count: usize) {
    for index in module.result_operands(exit).map_or(count, |carried| carried.len())..count {
        let ty = module.type_of(module.results(target)[index]);
        let value = if ty == Type::BOOL { module.const_bool(false) } else { module.undef(ty) };
        module.push_operand(exit, value);
    }
}
