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
//! The algorithm is mark and sweep. [`graph`] numbers the instructions in program order and marks those that
//! have an effect. [`marker`] marks everything that a marked instruction depends on, lane by lane and member
//! by member. [`sweep`] removes the rest. Code counts as dead until it is shown to be needed, so cycles of
//! unused phis are removed, and so are loops that do nothing.

mod graph;
mod marker;

use tepui_ir::{Error, Inst, Module, Op, Progress, SideTable, Variable};

use crate::edit::retain_phis;
use graph::{DependenceGraph, NodeKind};
use marker::part;

/// Removes the code, and the parts of vectors and aggregates, that no effect depends on.
///
/// A loop that has no effect is assumed to end, as Vulkan requires.
pub fn remove_dead_code(module: &mut Module) -> Result<Progress, Error> {
    module.list_per_sample_inputs()?;
    Ok(sweep(module).changed.into())
}

pub(crate) struct SweepOutcome {
    pub(crate) changed: bool,
    /// Whether the removals may let the simplifier do more.
    pub(crate) needs_another_round: bool,
    /// The variables that the remaining code names.
    pub(crate) used: SideTable<Variable, bool>,
}

pub(crate) fn sweep(module: &mut Module) -> SweepOutcome {
    module.resolve_operands();
    let mut graph = DependenceGraph::of(module);
    let used = marker::mark(module, &mut graph);

    // Trimming reads the types of dead operands, so it comes before their instructions are removed.
    let mut needs_another_round = false;
    for node in graph.nodes.iter().filter(|node| node.kind == NodeKind::Composite && node.is_live) {
        needs_another_round |= trim_composite(module, &graph, node.inst);
    }
    let mut changed = needs_another_round;
    for node in &graph.nodes {
        if node.is_live && node.kind == NodeKind::Construct {
            let exits = graph
                .edges
                .exits
                .get(module.regions(node.inst)[0])
                .map(|exit| graph.nodes[exit as usize].inst);
            let is_pruned = retain_phis(module, node.inst, exits, |_, value| graph.values[value].parts != 0);
            changed |= is_pruned;
            needs_another_round |= is_pruned && matches!(module.op(node.inst), Op::If);
        } else if !node.is_live && node.kind != NodeKind::Exit && module.has_inst(node.inst) {
            module.remove(node.inst);
            changed = true;
            needs_another_round |= matches!(node.kind, NodeKind::Store | NodeKind::Construct);
        }
    }
    module.keep_scratch(graph);
    SweepOutcome { changed, needs_another_round, used }
}

/// Replaces the dead operands of a live composite by undefined values, or bypasses an `insert` of a dead part.
/// Returns whether anything changed.
fn trim_composite(module: &mut Module, graph: &DependenceGraph, inst: Inst) -> bool {
    let view = module.view(inst);
    if let &Op::Insert(index) = view.op()
        && graph.values[view.result()].parts & part(index) == 0
    {
        module.replace(inst, &[view.operand(0)]);
        return true;
    }
    if view.iter_operands().all(|operand| graph.values[operand].parts != 0) {
        return false;
    }
    let mut changed = false;
    for index in 0..module.operand_count(inst) {
        let operand = module.operand(inst, index);
        if graph.values[operand].parts == 0 && !module.is_module_level(operand) {
            let undefined = module.undef(module.type_of(operand));
            module.set_operand(inst, index, undefined);
            changed = true;
        }
    }
    changed
}
