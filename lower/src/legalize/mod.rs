//! The legalizer: rewrites the operations and types that a target lacks into those that it has.
//!
//! ```text
//! fn @f(%a: u24, %b: u24) -> u24 {  =>  fn @f(%a: u32, %b: u32) -> u32 {
//!   %sum = iadd %a, %b                    %sum = iadd %a, %b
//!   %tenth = udiv %sum, u24(10)           %masked = iand %sum, 16777215
//!   return %tenth                         %tenth = udiv %masked, 10
//! }                                       return %tenth
//!                                       }
//! ```
//!
//! It works in two steps. First each illegal operation is rewritten into others, which are rewritten in turn
//! ([`rewrite`]). Every illegal type has a *legal type* that holds its values, as `u32` does for `u24` above. An
//! operation on an illegal type is done on the legal type, between *boundary casts* to and from it, so the module
//! stays valid and no value changes type. After that, values of illegal types are only moved and cast. The second
//! step replaces each illegal type with its legal type ([`retype`]), and the boundary casts vanish.
//!
//! The rewriting ends because each rewrite gives fewer lanes, a width nearer to a native one, or simpler operations.

mod bitcast;
mod dead_code;
mod divide;
mod expand;
mod extracts;
mod features;
mod floats;
mod globals;
mod indices;
mod linear;
mod number;
mod phis;
mod retype;
mod rewrite;
mod target;
mod transfers;
mod type_rules;
mod vectorize;
mod wide;
mod widen;

use tepui_ir::{Error, GrowthLimit, Module, Progress};

pub use features::Features;
pub use floats::opencl::expand_opencl_std;
pub use globals::is_spec_op;
pub use target::{Choice, Target};

use retype::TypeConverter;
use rewrite::RewriteState;

/// Rewrites the operations and types that `target` lacks into those that it has.
///
/// Any set of [`Features`] is valid, and with none it changes nothing. After an error the module is
/// half rewritten, and good only for dropping.
///
/// ```
/// use tepui_ir::{Builder, Module, Type};
/// use tepui_lower::{Features, Target, legalize};
///
/// let mut module = Module::new();
/// let u24 = module.types_mut().int(24, false);
/// let function = module.add_function("brighten", &[u24], u24);
/// let mut b = Builder::in_function(&mut module, function);
/// let brighter = b.uadd_sat(b.parameter(0), 0x10_1010);
/// b.return_(brighter);
///
/// legalize(&mut module, &Target::new(Features::ODD_WIDTHS | Features::SATURATING))?;
/// assert_eq!(module[function].return_type, Type::U32);
/// # Ok::<(), tepui_ir::Error>(())
/// ```
pub fn legalize(module: &mut Module, target: &Target) -> Result<Progress, Error> {
    let rules = type_rules::TypeRules::new(module, target);
    let (mut state, growth) = (RewriteState::default(), GrowthLimit::of(module));
    state.created.reserve(4 * module.inst_count());
    let mut progress = globals::legalize_globals(module, target, rules, growth)?;
    progress |= rewrite::rewrite_operations(module, target, rules, &mut state, growth)?;
    if TypeConverter::are_needed(module, rules) {
        crate::expand_wildcard_copies(module)?;
        dead_code::remove_unused(module, &state);
        TypeConverter::new(module, rules, growth).swap(module, &mut state)?;
        // Retyping builds vectors and arrays that may themselves need rewriting.
        rewrite::rewrite_operations(module, target, rules, &mut state, growth)?;
        progress = Progress::Changed;
    }
    if progress.changed() {
        dead_code::remove_unused(module, &state);
    }
    Ok(progress)
}
