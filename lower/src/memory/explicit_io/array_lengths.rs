//! Records which buffers have their array length queried, when a callback replaces their descriptors.
//!
//! The site of a lowered access names its buffer. An array's length, though, is computed from the size that the
//! callback gave, and no instruction then names the buffer. So each entry point's interface lists the replaced
//! buffers whose lengths it queries, and no other replaced buffer.

use tepui_ir::analysis::{CallGraph, DerefPath};
use tepui_ir::{Error, Modes, Module, Op, SideTable, Variable};

use super::non_semantic::is_replaced;
use crate::Resources;
use crate::interface::summary::variables_of_entry_point;
use crate::util::entry_work::check_entry_work;

/// Updates the interfaces, before the buffers of `modes` that `resources` covers are lowered.
pub(super) fn list_measured_buffers(
    module: &mut Module,
    modes: Modes,
    resources: &dyn Resources,
) -> Result<(), Error> {
    let (mut is_measured, mut is_any, mut is_untraced) = (SideTable::<Variable, bool>::new(), false, false);
    for length in module.all_insts().filter(|&inst| module.op(inst) == Op::ArrayLength) {
        is_any = true;
        match DerefPath::root_variable(module, module.operand(length, 0)) {
            Some(variable) => is_measured[variable] = true,
            None => is_untraced = true,
        }
    }
    let is_covered = |variable| is_replaced(module, modes, resources, variable);
    let calls = is_any.then(|| CallGraph::new(module));
    calls.iter().try_for_each(|calls| check_entry_work(module, calls))?;
    let mut entries = module.entry_points().to_vec();
    for entry in &mut entries {
        entry.interface.retain(|&variable| !is_covered(variable));
        if let Some(calls) = &calls {
            let named = variables_of_entry_point(module, calls, entry)?.into_iter();
            entry.interface.extend(named.filter(|&it| is_covered(it) && (is_measured[it] || is_untraced)));
        }
    }
    *module.entry_points_mut() = entries;
    Ok(())
}
