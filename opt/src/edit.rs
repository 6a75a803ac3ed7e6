//! Changes to the code that several passes make.

use smallvec::SmallVec;
use tepui_ir::{Cursor, Function, FunctionHints, Inst, Module, Op, Region, Value, Values};

/// Whether the function may be optimized, that is, it is not marked `DontOptimize`.
pub(crate) fn is_optimizable(module: &Module, function: Function) -> bool {
    !module[function].hints.contains(FunctionHints::DONT_OPTIMIZE)
}

/// The lane that an index picks, if the index is a constant within the vector. Code that never runs may index past
/// the end.
pub(crate) fn constant_lane(module: &Module, vector: Value, index: Value) -> Option<u32> {
    let lanes = module.types().lanes(module.type_of(vector));
    module.as_bits(index).filter(|&lane| lane < lanes.into()).map(|lane| lane as u32)
}

/// The exit of a complete region.
pub(crate) fn exit_of(module: &Module, region: Region) -> Inst {
    module.last(region).expect("a region ends in an exit")
}

/// Moves all of a region's instructions except its exit, and returns the exit.
pub(crate) fn move_contents(module: &mut Module, region: Region, to: Cursor) -> Inst {
    let exit = exit_of(module, region);
    if let Some((first, last)) = module.first(region).zip(module.previous(exit)) {
        module.move_range(first, last, to);
    } else {
        module.move_debug_records(Cursor::Before(exit), to);
    }
    exit
}

/// Moves `next` and every instruction after it in its region, the exit included.
pub(crate) fn move_from(module: &mut Module, next: Option<Inst>, to: Cursor) {
    if let Some(first) = next {
        module.move_range(first, exit_of(module, module.parent(first)), to);
    }
}

/// The two sides of an `if`, or the body and the continuing region of a loop.
pub(crate) fn two_regions(module: &Module, construct: Inst) -> [Region; 2] {
    [0, 1].map(|index| module.regions(construct)[index])
}

/// The `continue`s that target a loop.
pub(crate) fn continues_of(module: &Module, construct: Inst) -> Vec<Inst> {
    let body = module.insts_within(module.regions(construct)[0]);
    body.filter(|&inst| module.op(inst) == Op::Continue(construct)).collect()
}

/// Wraps a loop's body in a block, and turns the loop's `continues` into breaks from that block.
///
/// The block's results replace the parameters of the continuing region, so the caller can move that region's
/// code after the block. The body is left without an exit.
pub(crate) fn wrap_body_in_block(module: &mut Module, construct: Inst, continues: &[Inst]) {
    let [body, continuing] = two_regions(module, construct);
    let block = module.insert(module.start_of(body), Op::Block, &[], &[]);
    let inside = module.add_region(block);
    move_from(module, module.next(block), Cursor::End(inside));
    continues.iter().for_each(|&exit| module.set_op(exit, Op::Break(block)));
    let parameters = Values::from(module.parameters(continuing));
    let results: Values = parameters.iter().map(|&phi| module.add_result_like(block, phi)).collect();
    bind_parameters(module, continuing, &results);
}

/// Removes all that follows an instruction in its region.
pub(crate) fn remove_after(module: &mut Module, inst: Inst) {
    while let Some(next) = module.next(inst) {
        module.remove(next);
    }
}

/// Replaces a region's parameters by these values, and removes them.
pub(crate) fn bind_parameters(module: &mut Module, region: Region, arguments: &[Value]) {
    for (index, &argument) in arguments.iter().enumerate() {
        module.replace_value(module.parameters(region)[index], argument);
    }
    module.retain_parameters(region, |_| false);
}

/// The parameters of an instruction's regions, and then its results.
pub(crate) fn phis_of(module: &Module, inst: Inst) -> impl Iterator<Item = &Value> + Clone {
    module.regions(inst).iter().flat_map(|&region| module.parameters(region)).chain(module.results(inst))
}

/// Removes the results and parameters of a construct that `keep` refuses, with the operands that feed them.
///
/// `exits` must include every exit that passes such an operand. Returns whether any phi was removed.
pub(crate) fn retain_phis(
    module: &mut Module,
    construct: Inst,
    exits: impl IntoIterator<Item = Inst>,
    keep: impl Fn(&Module, Value) -> bool,
) -> bool {
    let phis = phis_of(module, construct);
    if phis.clone().all(|&phi| keep(module, phi)) {
        return false;
    }
    let kept: SmallVec<[bool; 32]> = phis.map(|&phi| keep(module, phi)).collect();
    let (parameters, results) = kept.split_at(kept.len() - module.results(construct).len());
    let (body, continuing) = parameters.split_at(module.parameters(module.regions(construct)[0]).len());
    for exit in exits {
        match module.op(exit) {
            Op::Break(_) => drop_operands(module, exit, results),
            Op::Continue(_) => drop_operands(module, exit, continuing),
            Op::Repeat => drop_operands(module, exit, body),
            Op::BreakIf(_) => drop_operands(module, exit, &[body, results].concat()),
            _ => {}
        }
    }
    drop_operands(module, construct, if module.op(construct) == Op::Loop { body } else { parameters });
    let (mut rest, mut last_exit) = (parameters, None);
    for index in 0..module.regions(construct).len() {
        let region = module.regions(construct)[index];
        let own;
        (own, rest) = rest.split_at(module.parameters(region).len());
        if let Some(fallthrough) = last_exit.filter(|&exit| module.op(exit) == Op::Fallthrough) {
            drop_operands(module, fallthrough, own);
        }
        module.retain_parameters(region, |index| own[index]);
        last_exit = module.last(region);
    }
    module.retain_results(construct, |index| results[index]);
    true
}

/// Removes operands from the end of `inst`. `kept` says for each of the last operands whether it stays.
fn drop_operands(module: &mut Module, inst: Inst, kept: &[bool]) {
    if kept.contains(&false) {
        let leading = module.operand_count(inst) - kept.len();
        let operands: SmallVec<[Value; 16]> = (0..leading + kept.len())
            .filter(|&index| index < leading || kept[index - leading])
            .map(|index| module.operand(inst, index))
            .collect();
        module.set_operands(inst, &operands);
    }
}
