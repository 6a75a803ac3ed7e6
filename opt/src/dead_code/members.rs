//! Removes the stores to members of a shared struct that nothing reads.
//!
//! ```text
//! %p = deref.var @pair          %p = deref.var @pair
//! %a = deref.struct %p, 0       %a = deref.struct %p, 0
//! store %a, 1              =>   %b = deref.struct %p, 1
//! %b = deref.struct %p, 1       %x = load %b
//! %x = load %b
//! ```
//!
//! The marker judges a variable as a whole, which is enough for locals, since those are split first.

use tepui_ir::{Mode, Module, Op, SideTable, Value, Variable};

use super::composites::{ALL, PartMask, part};
use crate::dead_declarations::root_variables;
use crate::edit::is_optimizable;

/// Returns whether it removed any.
pub(crate) fn remove_unread_members(module: &mut Module) -> bool {
    // Blocks overlap each other, and a variable that has an offset can be reached without being named.
    let is_candidate = |variable: Variable| {
        let data = &module[variable];
        data.mode == Mode::Shared
            && module.types().as_struct(data.ty).is_some()
            && data.offset.is_none()
            && !module.is_shared_block(variable)
    };
    if !module.variables().any(|(variable, _)| is_candidate(variable)) {
        return false;
    }
    // For each pointer into a candidate, the variable, and the members that it covers.
    let mut pointees = SideTable::<Value, Option<(Variable, PartMask)>>::new();
    let (mut read, mut stores) = (SideTable::<Variable, PartMask>::new(), Vec::new());
    root_variables(module).for_each(|variable| read[variable] = ALL);
    for function in module.iter_functions() {
        for view in module.insts_within(module[function].body()).map(|inst| module.view(inst)) {
            let mut first_read = 0;
            match *view.op() {
                Op::DerefVar(variable) => {
                    pointees[view.result()] = is_candidate(variable).then_some((variable, ALL))
                }
                op @ (Op::DerefStruct(_) | Op::DerefArray) => {
                    pointees[view.result()] = pointees[view.operand(0)].map(|(variable, members)| match op {
                        Op::DerefStruct(index)
                            if module.producing_op(view.operand(0)) == Some(&Op::DerefVar(variable)) =>
                        {
                            (variable, part(index))
                        }
                        _ if module.may_leave_array(view.inst) => (variable, ALL),
                        _ => (variable, members),
                    });
                    continue;
                }
                Op::Store(access) if access.is_plain() && is_optimizable(module, function) => {
                    stores.extend(pointees[view.operand(0)].map(|pointee| (view.inst, pointee)));
                    first_read = 1;
                }
                op => module.for_each_named_variable(op, |variable| read[variable] = ALL),
            }
            // Any other use might cast the pointer, or step it out of its member.
            let stays_within = matches!(view.op(), Op::Load(_) | Op::Atomic(_) | Op::Copy(..));
            for (variable, members) in view.iter_operands().skip(first_read).filter_map(|it| pointees[it]) {
                read[variable] |= if stays_within { members } else { ALL };
            }
        }
    }
    stores.retain(|&(_, (variable, members))| read[variable] & members == 0);
    stores.iter().for_each(|&(store, _)| module.remove(store));
    !stores.is_empty()
}
