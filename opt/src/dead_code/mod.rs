//! Dead code: instructions, lanes, phis, whole constructs, and stores to variables that nothing reads.
//!
//! A [`listing`] numbers the instructions in program order and finds those that have an effect. The
//! [`marker`] then finds all that those need. Nothing else is live, so cycles of dead phis go, and loops that
//! do nothing.

mod listing;
mod marker;

use tepui_ir::{Error, Inst, Module, Op, Progress, SideTable, Variable};

use crate::edit::prune;
use listing::{Kind, Listing};
use marker::part;

/// Removes the code, and the parts of vectors and aggregates, that no effect depends on.
///
/// A loop that has no effect is assumed to end, as Vulkan requires.
pub fn remove_dead_code(module: &mut Module) -> Result<Progress, Error> {
    module.list_per_sample_inputs()?;
    Ok(sweep(module).changed.into())
}

pub(crate) struct Swept {
    pub(crate) changed: bool,
    /// Whether the removals may let the simplifier do more.
    pub(crate) exposed_more: bool,
    /// The variables that the remaining code names.
    pub(crate) used: SideTable<Variable, bool>,
}

pub(crate) fn sweep(module: &mut Module) -> Swept {
    let mut listing = Listing::of(module);
    let used = marker::mark(module, &mut listing);

    // This needs the types of dead operands, so it comes before they go.
    let mut exposed_more = false;
    for item in listing.items.iter().filter(|item| item.kind == Kind::Composite && item.is_live) {
        exposed_more |= trim_composite(module, &listing, item.inst);
    }
    let mut changed = exposed_more;
    for item in &listing.items {
        if item.is_live && item.kind == Kind::Construct {
            let exits = listing
                .edges
                .exits
                .get(module.regions(item.inst)[0])
                .map(|exit| listing.items[exit as usize].inst);
            let is_pruned = prune(module, item.inst, exits, |_, value| listing.uses[value].parts != 0);
            changed |= is_pruned;
            exposed_more |= is_pruned && matches!(module.op(item.inst), Op::If);
        } else if !item.is_live && item.kind != Kind::Exit && module.has_inst(item.inst) {
            module.remove(item.inst);
            changed = true;
            exposed_more |= matches!(item.kind, Kind::Store | Kind::Construct);
        }
    }
    Swept { changed, exposed_more, used }
}

/// Cuts the dead operands out of a live instruction that builds a composite. Returns whether it had any.
fn trim_composite(module: &mut Module, listing: &Listing, inst: Inst) -> bool {
    let view = module.view(inst);
    if let &Op::Insert(index) = view.op()
        && listing.uses[view.result()].parts & part(index) == 0
    {
        module.replace(inst, &[view.operand(0)]);
        return true;
    }
    if view.iter_operands().all(|operand| listing.uses[operand].parts != 0) {
        return false;
    }
    let mut changed = false;
    for index in 0..module.operand_count(inst) {
        let operand = module.operand(inst, index);
        if listing.uses[operand].parts == 0 && !module.is_module_level(operand) {
            let undefined = module.undef(module.type_of(operand));
            module.set_operand(inst, index, undefined);
            changed = true;
        }
    }
    changed
}
