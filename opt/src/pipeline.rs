//! The order in which the optimizer runs its passes.
//!
//! It first inlines, so that the other passes see whole programs. It then runs rounds of three walks:
//! variables to SSA, the simplifier, and dead code removal. Another round follows only if the last one
//! reports that it may help, as when unrolling has let a local be put in SSA form. Unused declarations
//! and capabilities are removed last.

use tepui_ir::{Error, Flags, GrowthLimit, Module, Progress};

use crate::rules::RuleSet;
use crate::simplify::{Costs, Rewrites, simplify};
use crate::{dead_code, dead_declarations, inline, kernels, privates, promote, tables};

/// The most rounds that [`optimize`] runs. Straight code takes one, and few shaders gain from a fourth.
const MAX_ROUNDS: usize = 4;

/// The limits and choices of the optimizer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// How many instructions inlining may copy in one module: 50,000 by default.
    ///
    /// The last call to a function copies none. If inlining everything would pass the limit, the module at most doubles.
    pub inline_growth: usize,
    /// How many instructions unrolling may copy in one module: 100,000 by default.
    pub unroll_growth: usize,
    /// The most that the two sides of an `if` may cost together for [`optimize`] to replace it with selects: 8 by default.
    ///
    /// Most instructions cost 1, transcendental functions 4 and matrix operations 16.
    pub select_cost: u32,
    /// The most instructions that a loop of up to 32 iterations may be unrolled to, though it has no hint and frees no local.
    /// Derefs, and the making and taking apart of composites, do not count.
    ///
    /// It is 0 by default, which leaves the choice to the driver that will compile the SPIR-V. A back end wants 1,000 or more.
    pub unroll_size: usize,
    /// Whether to inline and unroll only where the module does not grow. This is the command's `-Os`.
    pub for_size: bool,
    /// Whether inputs, outputs, descriptors and push constants that no code uses are removed.
    ///
    /// It is off by default, since the next stage or the application may count on them. Those that are
    /// [needed by their presence](Module::needed_by_presence) stay in any case.
    pub remove_unused_interface: bool,
    /// The driver's own ops and rules: none by default.
    pub rules: RuleSet,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            inline_growth: 50_000,
            unroll_growth: 100_000,
            select_cost: Costs::DEFAULT.select,
            unroll_size: Costs::DEFAULT.unroll_size,
            for_size: false,
            remove_unused_interface: false,
            rules: RuleSet::new(),
        }
    }
}

impl Options {
    pub(crate) fn costs(&self) -> Costs {
        Costs { select: self.select_cost, unroll_size: self.unroll_size }
    }

    /// The rewrites that the simplifier may make.
    pub(crate) fn rewrites(&self) -> Rewrites {
        if self.for_size { Rewrites::all() - Rewrites::GROWTH } else { Rewrites::all() }
    }
}

/// How many more instructions inlining and unrolling may copy in one module. Runs of [`optimize_within`] share it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Budget {
    inlining: usize,
    unrolling: usize,
}

impl Budget {
    /// All of [`Options::inline_growth`] and [`Options::unroll_growth`].
    pub fn new(options: &Options) -> Self {
        Self { inlining: options.inline_growth, unrolling: options.unroll_growth }
    }
}

/// Runs the whole optimizer. This is the command's `-O`.
pub fn optimize(module: &mut Module, options: &Options) -> Result<Progress, Error> {
    Ok(optimize_within(module, options, &mut Budget::new(options))?
        | crate::apply_late_rules(module, options)?)
}

/// One of several runs of the optimizer on a module, as before and after lowering.
///
/// It takes what it copies from `budget`. It leaves out the late rules, whose results would hinder a later run, so call
/// [`apply_late_rules`](crate::apply_late_rules) after the last.
pub fn optimize_within(
    module: &mut Module,
    options: &Options,
    budget: &mut Budget,
) -> Result<Progress, Error> {
    // Growth that is a choice must not bring about a refusal, so it leaves most of the room to lowering.
    let share = GrowthLimit::of(module).room(module) / 4;
    (budget.inlining, budget.unrolling) = (budget.inlining.min(share), budget.unrolling.min(share));
    module.infer_flags();
    module.list_per_sample_inputs()?;
    let reachable = dead_declarations::ReachableFunctions::of(module)?;
    let mut progress = reachable.remove_unreachable(module) | kernels::drop_blanket_hints(module)?;
    // SSA form halves the size of a function, so it pays to convert those that inlining will copy beforehand.
    progress |= promote::promote(module, reachable.inlined_more_than_once(), true).into();
    let kept = kernels::exported_kernels(module);
    progress |=
        inline::inline_in_order(module, options, &reachable.callees_first, &kept, &mut budget.inlining);
    progress |= privates::localize_privates(module, |data| tables::contents_of(data).is_none());

    let rewrites = options.rewrites();
    progress |= remove_locals(module)?;
    if module.is_kernel() {
        progress |= kernels::resolve_pointers(module)?;
    }
    progress |= dead_code::remove_unread_members(module).into();
    for round in 1..=MAX_ROUNDS {
        // Earlier passes may have joined a marked value to an access, or moved code to where other modes hold.
        if module.may_have_flags(Flags::EXACT | Flags::MODES | Flags::NON_UNIFORM) {
            module.infer_flags();
        }
        let simplified =
            simplify(module, rewrites, options.rules.early(), options.costs(), &mut budget.unrolling)?;
        let swept = dead_code::sweep(module);
        progress |= (simplified.changed || swept.changed).into();
        let mut may_gain =
            round < MAX_ROUNDS && (simplified.needs_another_round || swept.needs_another_round);
        if may_gain || round < MAX_ROUNDS && simplified.may_have_freed_locals {
            may_gain |= remove_locals(module)?.changed();
        }
        if round < MAX_ROUNDS && kernels::may_have_unresolved_pointers(module) {
            let resolved = kernels::resolve_pointers(module)?;
            may_gain |= resolved.changed();
            progress |= resolved;
        }
        if !may_gain {
            progress |= dead_declarations::remove_variables(module, swept.used, options).into();
            break;
        }
    }

    progress |= crate::remove_dead_functions(module)?;
    Ok(progress | crate::trim_capabilities(module)?)
}

fn remove_locals(module: &mut Module) -> Result<Progress, Error> {
    Ok(crate::variables_to_ssa(module)? | crate::locals_to_tables(module)?)
}
