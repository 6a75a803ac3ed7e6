//! Turns a loop that never repeats into nested `if`s, which hardware runs with no loop's bookkeeping.
//!
//! ```text
//! %r = ^once: loop {              %r = if %is_3 {
//!   if %is_3 { break ^once, 10 }    yield 10
//!   %x = imul %i, 2           =>  } else {
//!   break ^once, %x                 %x = imul %i, 2
//! }                                 yield %x
//!                                 }
//! ```
//!
//! Each `if` that holds an early `break` takes that exit over, from the last such `if` to the first. If only one of its sides
//! goes on, the code after it moves into that side, as above. If both do, it gives a flag that says whether the `break` was
//! taken, and the code after it goes under a test of that flag. The exits that it took over may be early within it too, so it
//! is then treated in the same way.

use tepui_ir::{Builder, Cursor, Inst, Module, Op, Region, SideTable, Type, Values, limits};

/// How deep a loop may lie, how deep its exits may lie within it, and how many it may have. Past that it stays a loop, since
/// hardware keeps a mask for each level of nesting. This also keeps the pass linear.
const MOST_LEVELS: usize = 48;

/// Replaces the loops that never repeat, unless another loop lies between one and its exit.
pub(super) fn loops_to_branches(module: &mut Module) {
    let (mut loops, mut depths) = (Vec::new(), SideTable::<Inst, usize>::new());
    let mut repeats = SideTable::<Inst, bool>::new();
    for inst in module.all_insts() {
        match module.op(inst) {
            Op::Continue(target) => repeats[target] = true,
            op if op.is_construct() => {
                depths[inst] = 1 + module.construct_of(module.parent(inst)).map_or(0, |outer| depths[outer]);
                loops.extend((op == Op::Loop && depths[inst] <= MOST_LEVELS).then_some(inst));
            }
            _ => {}
        }
    }
    // From the inside out, since the exits of one may pass through another.
    for construct in loops.into_iter().rev().filter(|&construct| !repeats[construct]) {
        let body = module.insts_within(module.regions(construct)[0]);
        let exits: Vec<Inst> = body.filter(|&inst| module.op(inst) == Op::Break(construct)).collect();
        // An exit adds at most one level for each that it leaves.
        let levels: Option<usize> = exits.iter().map(|&exit| ifs_around(module, exit, construct)).sum();
        let fits =
            |levels| depths[construct] + nesting(module, construct) + levels <= limits::CONSTRUCT_DEPTH;
        if (1..=MOST_LEVELS).contains(&exits.len()) && levels.is_some_and(fits) {
            dissolve(module, construct, exits);
        }
    }
}

/// How many levels of constructs lie within one.
fn nesting(module: &Module, construct: Inst) -> usize {
    let (mut pending, mut deepest) = (vec![(construct, 0)], 0);
    while let Some((construct, depth)) = pending.pop() {
        deepest = deepest.max(depth);
        let inside = module.regions(construct).iter().flat_map(|&region| module.insts(region));
        pending.extend(inside.filter(|&inst| module.op(inst).is_construct()).map(|inst| (inst, depth + 1)));
    }
    deepest
}

/// The constructs between an exit and its target, innermost first.
fn constructs_around(module: &Module, exit: Inst, target: Inst) -> impl Iterator<Item = Inst> {
    let outward = std::iter::successors(Some(exit), |&inst| module.construct_of(module.parent(inst)));
    outward.skip(1).take_while(move |&inst| inst != target)
}

/// How many those are. `None` unless they are a few `if`s.
fn ifs_around(module: &Module, exit: Inst, target: Inst) -> Option<usize> {
    constructs_around(module, exit, target)
        .try_fold(0, |count, inst| (count < MOST_LEVELS && module.op(inst) == Op::If).then_some(count + 1))
}

fn dissolve(module: &mut Module, construct: Inst, exits: Vec<Inst>) {
    let mut pending = vec![(construct, exits)];
    while let Some((target, exits)) = pending.pop() {
        hand_exits_down(module, target, &exits, &mut pending);
    }
    let arguments = module.operands(construct);
    let exit =
        super::constructs::move_contents(&mut Builder::before(module, construct), construct, 0, &arguments);
    let results = module.operands(exit);
    module.remove(exit);
    module.replace(construct, &results);
}

/// Leaves `target` with exits only at the ends of its regions. Each `if` that takes some over joins `pending`.
fn hand_exits_down(module: &mut Module, target: Inst, exits: &[Inst], pending: &mut Vec<(Inst, Vec<Inst>)>) {
    let outermost_if = |&exit: &Inst| Some((constructs_around(module, exit, target).last()?, exit));
    let early: Vec<(Inst, Inst)> = exits.iter().filter_map(outermost_if).collect();
    for group in early.chunk_by(|a, b| a.0 == b.0).rev() {
        let (mut branch, mut exits) = (group[0].0, Vec::from_iter(group.iter().map(|it| it.1)));
        if yielding_sides(module, branch).len() != 1 {
            let (guard, exit) = report_exits(module, branch, target, &exits);
            pending.push((branch, std::mem::replace(&mut exits, vec![exit])));
            branch = guard;
        }
        take_rest(module, branch, target, &mut exits);
        pending.push((branch, exits));
    }
}

fn yielding_sides(module: &Module, branch: Inst) -> Vec<(Region, Inst)> {
    let ends = module.regions(branch).iter().filter_map(|&side| Some((side, module.last(side)?)));
    ends.filter(|&(_, end)| module.op(end) == Op::Break(branch)).collect()
}

/// Moves the code after an `if` into its one side that yields. Its `exits` to `target`, and the one at the end of that code,
/// then leave the `if`, after which one exit takes their values on.
fn take_rest(module: &mut Module, branch: Inst, target: Inst, exits: &mut Vec<Inst>) {
    let (side, old_yield) = yielding_sides(module, branch)[0];
    for (index, &value) in module.operands(old_yield).iter().enumerate() {
        module.replace_value(module.results(branch)[index], value);
    }
    module.remove(old_yield);
    module.retain_results(branch, |_| false);
    while let Some(inst) = module.next(branch) {
        module.move_range(inst, inst, Cursor::End(side));
    }
    exits.extend(module.last(side).filter(|&end| module.op(end) == Op::Break(target)));
    exits.iter().for_each(|&exit| module.set_op(exit, Op::Break(branch)));
    let results = add_results_of(module, branch, target);
    module.insert(module.after(branch), Op::Break(target), &results, &[]);
}

/// Makes `exits` to `target` leave the `if` instead, with their values and a flag as more results. Gives a new `if` after it
/// that tests the flag, and the exit in that.
fn report_exits(module: &mut Module, branch: Inst, target: Inst, exits: &[Inst]) -> (Inst, Inst) {
    let own_count = module.results(branch).len();
    let carried = add_results_of(module, branch, target);
    let has_left = module.add_result(branch, Type::BOOL);
    let results = Values::from(module.results(branch));
    let unset: Values = results.iter().map(|&result| module.undef(module.type_of(result))).collect();
    let yields = yielding_sides(module, branch).into_iter().map(|(_, end)| (end, false));
    for (exit, leaves) in yields.chain(exits.iter().map(|&exit| (exit, true))) {
        let (mut operands, given) = (unset.clone(), module.operands(exit));
        operands[if leaves { own_count } else { 0 }..][..given.len()].copy_from_slice(&given);
        operands[results.len() - 1] = module.const_bool(leaves);
        module.set_op(exit, Op::Break(branch));
        module.set_operands(exit, &operands);
    }
    let mut b = Builder::before(module, branch);
    b.set_cursor(b.after(branch));
    let guard = b.inst(Op::If, &[has_left], &[]);
    let [leaving, staying] = [(); 2].map(|()| b.add_region(guard));
    b.within(staying, |b| b.break_(guard, &[]));
    (guard, b.within(leaving, |b| b.inst(Op::Break(target), &carried, &[])))
}

/// Gives `branch` a new result for each of `target`'s.
fn add_results_of(module: &mut Module, branch: Inst, target: Inst) -> Values {
    Values::from(module.results(target))
        .iter()
        .map(|&result| module.add_result_like(branch, result))
        .collect()
}
