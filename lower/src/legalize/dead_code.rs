//! Removes the instructions that the legalizer created and left unused, such as a vector whose lanes are used
//! directly.

use tepui_ir::{AluOp, Inst, Module, Op, SideTable, Value};

use super::rewrite::RewriteState;

pub(super) fn remove_unused(module: &mut Module, state: &RewriteState) {
    let mut is_used = SideTable::<Value, bool>::with_capacity(module.value_count());
    let (mut walk, mut views, mut unused) =
        (module.walk(), Vec::with_capacity(module.inst_count()), Vec::new());
    while let Some(view) = walk.next_view(module) {
        views.push(view);
    }
    // Every use comes after its definition, so one walk backward sees them all first.
    for view in views.into_iter().rev() {
        if matches!(view.op(), Op::Alu(_) | Op::Construct | Op::Extract(_) | Op::Reshape)
            && !view.results().iter().any(|&result| is_used[result])
            && state.created[view.inst]
        {
            unused.push(view.inst);
        } else {
            view.iter_operands().for_each(|operand| is_used[operand] = true);
        }
    }
    module.salvage_debug_records(|_, value| !is_used[value]);
    for inst in unused {
        pass_name_to_lanes(module, inst);
        module.remove(inst);
    }
}

/// Keeps the name of a value that now lives only in its parts: `sum` as `sum.0`, `sum.1` and so on.
fn pass_name_to_lanes(module: &mut Module, inst: Inst) {
    let name = module.name(module.result(inst));
    if name.is_empty() {
        return;
    }
    let name = name.clone();
    let is_construct = module.op(inst) == Op::Construct;
    let is_conversion = matches!(module.op(inst), Op::Alu(AluOp::Bitcast | AluOp::UConvert) | Op::Reshape);
    // Each part would get its own copy of the name, so a very long name is dropped.
    let is_too_long = is_construct && name.len() > 256;
    if is_too_long || !(is_construct || is_conversion) {
        return;
    }
    for (index, &part) in module.operands(inst).iter().enumerate() {
        if module.name(part).is_empty() && module.constant(part).is_none() {
            module.set_name(part, if is_construct { format!("{name}.{index}").into() } else { name.clone() });
        }
    }
}
