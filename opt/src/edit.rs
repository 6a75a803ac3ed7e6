//! Changes to the code that several passes make.

use smallvec::SmallVec;
use tepui_ir::{Cursor, Flags, Function, FunctionHints, Inst, Module, Op, Region, Value, Values};

/// The functions whose authors have not asked for them to be left alone.
pub(crate) fn optimizable_functions(module: &Module) -> Vec<Function> {
    let mut functions = module.functions();
    functions.retain(|&function| !module[function].hints.contains(FunctionHints::DONT_OPTIMIZE));
    functions
}

/// The exit of a complete region.
pub(crate) fn exit_of(module: &Module, region: Region) -> Inst {
    module.last(region).expect("a region ends in an exit")
}

/// Replaces an instruction of one result. Drivers look for `NonUniform` on indices too, so it moves along.
pub(crate) fn replace(module: &mut Module, inst: Inst, value: Value) {
    if module.flags(inst).contains(Flags::NON_UNIFORM)
        && let Some(producer) = module.producer(value)
        && !module.is_module_level(value)
        && !module.op(producer).is_construct()
    {
        module.set_flags(producer, module.flags(producer) | Flags::NON_UNIFORM);
    }
    module.replace(inst, &[value]);
}

/// Moves all of a region but its exit, which it returns.
pub(crate) fn move_contents(module: &mut Module, region: Region, to: Cursor) -> Inst {
    let exit = exit_of(module, region);
    while let Some(first) = module.first(region).filter(|&first| first != exit) {
        module.move_to(first, to);
    }
    exit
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

/// The region whose parameters an exit fills.
pub(crate) fn entered_region(module: &Module, exit: Inst) -> Option<Region> {
    let regions = module.regions(module.exit_target(exit)?);
    match module.op(exit) {
        Op::Continue(_) => Some(regions[1]),
        Op::Repeat | Op::BreakIf(_) => Some(regions[0]),
        Op::Fallthrough => {
            regions.iter().skip_while(|&&region| region != module.parent(exit)).nth(1).copied()
        }
        _ => None,
    }
}

/// Removes the results and parameters of a construct that `keep` refuses, with the operands that feed them.
///
/// `exits` are all those that target the construct. Returns whether anything went.
pub(crate) fn prune(
    module: &mut Module,
    construct: Inst,
    exits: impl IntoIterator<Item = Inst>,
    keep: impl Fn(&Module, Value) -> bool,
) -> bool {
    let parameters = |module: &Module| -> Values {
        module.regions(construct).iter().flat_map(|&region| module.parameters(region)).copied().collect()
    };
    let kept = |value: &Value| keep(module, *value);
    if module.results(construct).iter().all(kept)
        && module.regions(construct).iter().all(|&region| module.parameters(region).iter().all(kept))
    {
        return false;
    }
    for exit in exits {
        let mut fed: Values = entered_region(module, exit).map_or(&[][..], |to| module.parameters(to)).into();
        if matches!(module.op(exit), Op::Break(_) | Op::BreakIf(_)) {
            fed.extend(module.results(construct).iter().copied());
        }
        drop_operands(module, exit, &fed, &keep);
    }
    let fed = match module.op(construct) {
        Op::Loop => module.parameters(module.regions(construct)[0]).into(),
        _ => parameters(module),
    };
    drop_operands(module, construct, &fed, &keep);

    let verdicts = |module: &Module, values: &[Value]| -> SmallVec<[bool; 16]> {
        values.iter().map(|&value| keep(module, value)).collect()
    };
    for index in 0..module.regions(construct).len() {
        let region = module.regions(construct)[index];
        let verdicts = verdicts(module, module.parameters(region));
        module.retain_parameters(region, |index| verdicts[index]);
    }
    let verdicts = verdicts(module, module.results(construct));
    module.retain_results(construct, |index| verdicts[index]);
    true
}

/// The last operands of `inst` feed the values `fed`, one for one.
fn drop_operands(module: &mut Module, inst: Inst, fed: &[Value], keep: impl Fn(&Module, Value) -> bool) {
    let count = module.operand_count(inst);
    let leading = count - fed.len();
    let operands: SmallVec<[Value; 16]> = (0..count)
        .filter(|&index| index < leading || keep(module, fed[index - leading]))
        .map(|index| module.operand(inst, index))
        .collect();
    if operands.len() != count {
        module.set_operands(inst, &operands);
    }
}
