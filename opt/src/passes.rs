//! The public passes that run the simplifier with only some of its rewrites turned on.

use tepui_ir::{Error, InstView, Module, Progress};

use crate::Options;
use crate::rules::Phase;
use crate::simplify::{Costs, Rewrites, simplify};

fn run(module: &mut Module, rewrites: Rewrites) -> Result<Progress, Error> {
    run_with(module, rewrites, Costs::DEFAULT, 0)
}

fn run_with(
    module: &mut Module,
    rewrites: Rewrites,
    costs: Costs,
    mut unroll_budget: usize,
) -> Result<Progress, Error> {
    module.list_per_sample_inputs()?;
    module.infer_flags();
    Ok(simplify(module, rewrites, Phase::default(), costs, &mut unroll_budget)?.changed.into())
}

/// Replaces each instruction whose operands are constants by its result.
pub fn fold_constants(module: &mut Module) -> Result<Progress, Error> {
    run(module, Rewrites::CONSTANTS)
}

/// Applies the algebraic rules and what is known of integers' ranges, and folds constants.
///
/// A rule that does not keep every bit of a float applies only where each instruction that it matches
/// [allows it](tepui_ir::Flags::fast_math).
pub fn simplify_algebra(module: &mut Module) -> Result<Progress, Error> {
    run(module, Rewrites::ALGEBRA | Rewrites::CONSTANTS)
}

/// Takes parts of composites from where they were put in, and builds each vector in one instruction.
pub fn simplify_composites(module: &mut Module) -> Result<Progress, Error> {
    run(module, Rewrites::COMPOSITES | Rewrites::CONSTANTS)
}

/// Removes and bypasses casts that change nothing, and folds `ptr_as_array` steps into their parents.
pub fn simplify_derefs(module: &mut Module) -> Result<Progress, Error> {
    run(module, Rewrites::DEREFS)
}

/// Replaces each instruction by an earlier one that computes the same.
pub fn number_values(module: &mut Module) -> Result<Progress, Error> {
    run(module, Rewrites::NUMBERING)
}

/// Forwards stores, copies and loads to later loads, and removes stores that change nothing or that are
/// overwritten unseen. Volatile, coherent and atomic accesses stay.
pub fn optimize_memory(module: &mut Module) -> Result<Progress, Error> {
    run(module, Rewrites::MEMORY)
}

/// Regroups the offset of each lowered access as a computed part plus one constant.
pub fn gather_offsets(module: &mut Module) -> Result<Progress, Error> {
    let has_computed_offset = |view: InstView| {
        let Some(site) = view.op().site().filter(|_| view.op().access().is_some()) else { return false };
        let offset = view.operand(module[site].addressing.operand_count() - 1);
        module.constant(offset).is_none()
    };
    if !module.views_in_any_order().any(has_computed_offset) {
        return Ok(Progress::Unchanged);
    }
    run(module, Rewrites::OFFSETS | Rewrites::ALGEBRA | Rewrites::CONSTANTS | Rewrites::NUMBERING)
}

/// Removes constant branches, unreachable code, trivial phis, needless blocks and loops that never repeat.
pub fn simplify_control_flow(module: &mut Module) -> Result<Progress, Error> {
    run(module, Rewrites::CONTROL)
}

/// Replaces each `if` whose sides do little, and nothing that could fault, by selects.
pub fn ifs_to_selects(module: &mut Module) -> Result<Progress, Error> {
    run(module, Rewrites::SELECTS)
}

/// Moves instructions that cannot fault out of the loops in which their operands do not change.
///
/// Arithmetic stays in a branch that an iteration may skip, in a short loop, and in one that holds many registers.
pub fn hoist_invariants(module: &mut Module) -> Result<Progress, Error> {
    run(module, Rewrites::HOISTING)
}

/// Unrolls the loops that have a constant count and ask for it or gain by it, within [`Options::unroll_growth`].
///
/// It also folds constants and branches, which is what removes the tests from the copies.
pub fn unroll_loops(module: &mut Module, options: &Options) -> Result<Progress, Error> {
    let rewrites = Rewrites::UNROLLING | Rewrites::GROWTH | Rewrites::CONSTANTS | Rewrites::CONTROL;
    run_with(module, rewrites & options.rewrites(), options.costs(), options.unroll_growth)
}

/// Applies the [late rules](crate::rules::RuleSet::with_late) of [`Options::rules`], and then removes dead code.
///
/// It folds constants and numbers values, but applies none of tepui's rules. [`optimize`](crate::optimize) ends with it.
pub fn apply_late_rules(module: &mut Module, options: &Options) -> Result<Progress, Error> {
    let late = options.rules.late();
    if late.rules.is_empty() {
        return Ok(Progress::Unchanged);
    }
    module.list_per_sample_inputs()?;
    module.infer_flags();
    let changed =
        simplify(module, Rewrites::CONSTANTS | Rewrites::NUMBERING, late, options.costs(), &mut 0)?.changed;
    Ok(Progress::from(changed) | crate::remove_dead_code(module)?)
}
