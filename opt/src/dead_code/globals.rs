//! Removes the expressions over specialization constants that nothing uses. The constants themselves stay, since the
//! application may set them.

use tepui_ir::{Inst, Module, Op, SideTable, Value};

use super::marker::Marks;

/// Returns whether it removed any. `marks` says which values the functions use.
pub(super) fn remove_dead_globals(module: &mut Module, marks: &Marks) -> bool {
    let is_doubtful = |module: &Module, inst: Inst| {
        !matches!(module.op(inst), Op::SpecConstant(_) | Op::Intrinsic(_))
            && !module.is_decorated(inst)
            && module.results(inst).iter().all(|&result| marks.parts(result) == 0)
    };
    if !module.insts(module.globals()).any(|inst| is_doubtful(module, inst)) {
        return false;
    }
    let mut is_used = SideTable::<Value, bool>::new();
    module.for_each_declared_value(|value| is_used[value] = true);
    let (mut next, mut changed) = (module.last(module.globals()), false);
    while let Some(inst) = next {
        next = module.previous(inst);
        if is_doubtful(module, inst) && module.results(inst).iter().all(|&result| !is_used[result]) {
            module.remove(inst);
            changed = true;
        } else {
            module.iter_operands(inst).for_each(|operand| is_used[operand] = true);
        }
    }
    changed
}
