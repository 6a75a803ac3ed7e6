//! Makes valid Vulkan of what HLSL compilers write before they optimize: DXC's `-fcgl`, and glslang's `-D -Od`.
//!
//! ```text
//! fn @main() {
//!   var @chosen: image<f32, d2>                fn @main() {
//!   %albedo = load (deref.var @albedo)           %albedo = load (deref.var @albedo)
//!   store (deref.var @chosen), %albedo    =>     image.fetch %albedo, ...
//!   call @read(deref.var @chosen)              }
//! }
//! ```
//!
//! HLSL treats a texture or a buffer as a value, which may be kept in a variable or a struct and passed around. It only
//! demands that a compiler can tell which one each access means, and Vulkan demands that the module says so. Legalizing
//! is that deduction. Every call is inlined, and [`pointers`] gives each argument its true storage class again. Most
//! locals then go by ordinary SSA construction. In those that remain, [`tokens`] replaces each resource with a number,
//! which can pass through phis and be folded like any other. [`resolve`] turns the numbers back into resources, and
//! [`operands`] fixes the offsets and interpolants that have become known. Loops are unrolled only as far as that needs:
//! first none, then those that ask for it, then all short ones.

mod descriptor_arrays;
mod locals;
mod operands;
mod pointers;
mod resolve;
mod tokens;

use tepui_ir::analysis::logical::LogicalRules;
use tepui_ir::{Error, Module, Progress};

use crate::simplify::{Costs, Rewrites, simplify};
use crate::{Options, inline_all_functions, privates_to_locals, remove_dead_code, variables_to_ssa};
use tokens::Tokens;

/// What is needed to learn constants. Selects would hide phis, and forwarding through memory is left to the optimizer.
const FOLDING: Rewrites = Rewrites::CONSTANTS
    .union(Rewrites::ALGEBRA)
    .union(Rewrites::COMPOSITES)
    .union(Rewrites::DEREFS)
    .union(Rewrites::CONTROL);
const UNROLLING: Rewrites = FOLDING.union(Rewrites::UNROLLING).union(Rewrites::GROWTH);

/// Each attempt's rewrites, and the size up to which it unrolls loops that have no hint or an irregular shape.
const ATTEMPTS: [(Rewrites, usize); 3] = [(FOLDING, 0), (UNROLLING, 0), (UNROLLING, 16_384)];

/// The most rounds in one attempt. Each may unroll one more level of a nest of loops.
const MAX_ROUNDS: usize = 8;

/// Rewrites what HLSL allows and Vulkan does not: resources in variables, structs, arrays and parameters, arguments of
/// another storage class, computed texel offsets, interpolation of copies, and arrays of arrays of handles.
///
/// A module that has none of those only loses the functions that nothing calls. In any other, every call is inlined.
///
/// # Errors
///
/// If a resource or a sample's offset is known only at run time, or inlining or unrolling would pass its limit.
pub fn legalize_hlsl(module: &mut Module, options: &Options) -> Result<Progress, Error> {
    let rules = LogicalRules::of(module);
    let is_legal = |module: &Module| rules.check(module).is_ok() && operands::check_offsets(module).is_ok();
    let progress = crate::remove_dead_functions(module)?;
    if is_legal(module) {
        return Ok(progress);
    }
    module.list_per_sample_inputs()?;
    locals::mark_varying_derefs(module, rules);
    locals::spill_choices(module, rules);
    inline_all_functions(module, options)?;
    pointers::restore_storage_classes(module)?;
    locals::localize_private_resources(module, rules);
    privates_to_locals(module)?;
    operands::interpolate_values(module);

    let mut budget = options.unroll_growth;
    fold(module, options, ATTEMPTS[0], &mut budget)?;
    descriptor_arrays::forward_copies(module)?;
    descriptor_arrays::flatten(module)?;
    let tokens = Tokens::replace_resources(module, rules)?;
    let mut unresolved = Ok(());
    for attempt in ATTEMPTS {
        fold(module, options, attempt, &mut budget)?;
        unresolved = resolve::resolve_tokens(module, &tokens);
        operands::mark_constant_offsets(module);
        operands::interpolate_inputs(module);
        remove_dead_code(module)?;
        crate::remove_dead_variables(module, &Options::default())?;
        if unresolved.is_ok() && is_legal(module) {
            break;
        }
    }
    unresolved?;
    operands::add_offsets_to_coordinates(module);
    operands::split_gathers(module);
    remove_dead_code(module)?;
    operands::check_offsets(module)?;
    rules.check(module)?;
    module.infer_flags();
    Ok(Progress::Changed)
}

/// Puts locals in SSA form and simplifies, until that has nothing more to give.
fn fold(
    module: &mut Module,
    options: &Options,
    (rewrites, unroll_size): (Rewrites, usize),
    unroll_budget: &mut usize,
) -> Result<(), Error> {
    let costs = Costs { unroll_size, ..options.costs() };
    for round in 0..MAX_ROUNDS {
        let is_promoted = variables_to_ssa(module)?.changed();
        module.infer_flags();
        let outcome = simplify(module, rewrites, Default::default(), costs, unroll_budget)?;
        remove_dead_code(module)?;
        if !outcome.changed && (round == 0 || !is_promoted) {
            break;
        }
    }
    Ok(())
}
