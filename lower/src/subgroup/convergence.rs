//! Finds the instructions that every invocation of a subgroup runs together.
//!
//! ```text
//! %a = subgroup.iadd.reduce %x      all of them
//! if %uniform {
//!   %b = subgroup.iadd.reduce %x    all of them
//!   if %divergent { return }
//! }
//! %c = subgroup.iadd.reduce %x      perhaps not
//! ```
//!
//! An entry point starts with full subgroups if their size divides the workgroup's. A region is *converged* if the one
//! around it is, and divergence analysis says that no invocation leaves its construct before the others. A return from any
//! other region loses invocations for good. That affects all the code after it, and the loops that it is in.

use rustc_hash::FxHashSet;
use tepui_ir::analysis::{CallGraph, Divergence};
use tepui_ir::{Function, Inst, Module, Op, Region, SideTable};

use super::built_ins::workgroup_invocations;

#[derive(Clone, Copy, Default)]
struct RegionState {
    is_converged: bool,
    /// How many instructions had been found when the outermost loop around it started.
    before_loops: Option<usize>,
}

/// The instructions whose op `is_wanted`, and at which all `size` invocations are surely active.
pub(super) fn fully_active(module: &Module, size: u32, is_wanted: impl Fn(Op) -> bool) -> FxHashSet<Inst> {
    let is_full = workgroup_invocations(module).is_some_and(|count| count.is_multiple_of(size));
    if !is_full || !module.all_insts().any(|inst| is_wanted(module.op(inst))) {
        return FxHashSet::default();
    }
    let (divergence, calls) = (Divergence::new(module), CallGraph::new(module));
    let mut roots: FxHashSet<Function> = module.entry_points().iter().map(|entry| entry.function).collect();
    for callee in module.iter_functions().flat_map(|function| calls.callees(function)) {
        roots.remove(callee);
    }
    let (mut found, mut regions) = (Vec::new(), SideTable::<Region, RegionState>::new());
    for body in roots.into_iter().map(|root| module[root].body()) {
        regions[body].is_converged = true;
        for inst in module.insts_within(body) {
            let (op, state) = (module.op(inst), regions[module.parent(inst)]);
            if op.is_construct() {
                let parts = divergence.is_left_apart(inst) || divergence.is_continued_apart(inst);
                let inner = RegionState {
                    is_converged: state.is_converged && !parts,
                    before_loops: state.before_loops.or((op == Op::Loop).then_some(found.len())),
                };
                module.regions(inst).iter().for_each(|&region| regions[region] = inner);
            } else if state.is_converged {
                found.extend(is_wanted(op).then_some(inst));
            } else if op != Op::Unreachable && module.is_exit(inst) && module.exit_target(inst).is_none() {
                found.truncate(state.before_loops.unwrap_or(found.len()));
                break;
            }
        }
    }
    found.into_iter().collect()
}
