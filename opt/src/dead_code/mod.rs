//! Dead code removal: instructions, lanes, phis, whole constructs, and stores to variables that nothing
//! reads.
//!
//! ```text
//! %p = deref.var @never_read
//! store %p, %x
//! %square = imul %y, %y        =>
//! %v = construct %x, %square        %v = construct %x, u32(undef)
//! %first = extract %v, 0            %first = extract %v, 0
//! return %first                     return %first
//! ```
//!
//! The algorithm is mark and sweep. [`marker`] starts from the instructions that have an effect, and marks everything
//! that they depend on, lane by lane and member by member. [`sweep`] removes the rest.
//! Code counts as dead until it is shown to be needed, so cycles of
//! unused phis are removed, and so are loops that do nothing.

mod composites;
mod globals;
mod marker;
mod members;

use tepui_ir::{Error, Module, Op, Progress, SideTable, Variable};

use crate::edit::retain_phis;
use crate::simplify::{Costs, may_run_both_sides};
use composites::trim_composite;
pub(crate) use members::remove_unread_members;

/// Removes the code, and the parts of vectors and aggregates, that no effect depends on.
///
/// A loop that has no effect is assumed to end, as Vulkan requires.
pub fn remove_dead_code(module: &mut Module) -> Result<Progress, Error> {
    module.list_per_sample_inputs()?;
    Ok((remove_unread_members(module) | sweep(module).changed).into())
}

pub(crate) struct SweepOutcome {
    pub(crate) changed: bool,
    /// Whether the removals may let the simplifier do more.
    pub(crate) needs_another_round: bool,
    /// The variables that the remaining code names.
    pub(crate) used: SideTable<Variable, bool>,
}

pub(crate) fn sweep(module: &mut Module) -> SweepOutcome {
    let mut marks = marker::mark(module);
    module.salvage_debug_records(|module, value| {
        composites::all_parts(module.types(), module.type_of(value)) & !marks.parts(value) != 0
    });

    // Trimming reads the types of dead operands, so it comes before their instructions are removed.
    let mut needs_another_round = false;
    for &inst in marks.composites.iter().rev() {
        needs_another_round |= trim_composite(module, &marks, inst);
    }

    let (mut changed, mut pruned_ifs) = (needs_another_round, Vec::new());
    for &inst in marks.doubtful.iter().rev() {
        // It may have gone with a construct around it.
        if !module.has_inst(inst) {
            continue;
        }
        let view = module.view(inst);
        let op = *view.op();
        if !marks.is_live(view) {
            needs_another_round |= op.is_construct() || matches!(op, Op::Store(_) | Op::Copy(..));
            module.remove(inst);
            changed = true;
        } else if op.is_construct() {
            let exits = marks.exits.get(view.regions()[0]);
            let is_pruned = retain_phis(module, inst, exits, |_, phi| marks.parts(phi) != 0);
            pruned_ifs.extend((is_pruned && matches!(op, Op::If)).then_some(inst));
            changed |= is_pruned;
        }
    }
    // With fewer results and less code, an `if` may now become selects.
    needs_another_round |=
        pruned_ifs.into_iter().any(|construct| may_run_both_sides(module, construct, Costs::DEFAULT.select));
    changed |= globals::remove_dead_globals(module, &marks);
    let used = std::mem::take(&mut marks.variables);
    module.keep_scratch(marks);
    SweepOutcome { changed, needs_another_round, used }
}
