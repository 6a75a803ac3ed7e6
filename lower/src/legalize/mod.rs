//! The legalizer: cuts the generous IR down to what a target has.
//!
//! It works in two steps. First each operation that the target lacks is rewritten into others, which are
//! rewritten in turn ([`rewrite`]). An operation on a type that the target lacks is done on the type that
//! *carries* it, between conversions to and from that, so the module stays valid and no type changes.
//! What is left on such types is only moves and those conversions. Then every type is swapped for its
//! carrier ([`carriers`]), and the conversions vanish.
//!
//! It ends because each rewrite gives fewer lanes, a width nearer to a native one, or simpler operations.

mod bitcast;
mod carriers;
mod divide;
mod expand;
mod features;
mod floats;
mod globals;
mod indices;
mod linear;
mod number;
mod phis;
mod rewrite;
mod shapes;
mod sweep;
mod target;
mod transfers;
mod vectorize;
mod wide;
mod widen;

use tepui_ir::{Error, GrowthLimit, Module, Progress};

pub use features::Features;
pub use globals::is_spec_op;
pub use target::{Choice, Target};

use carriers::Carriers;
use rewrite::Ledger;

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
    let shapes = shapes::Shapes::new(module, target);
    let (mut ledger, growth) = (Ledger::default(), GrowthLimit::of(module));
    let mut progress = globals::legalize_globals(module, target, shapes, growth)?;
    progress |= rewrite::rewrite_operations(module, target, shapes, &mut ledger, growth)?;
    if Carriers::are_needed(module, shapes) {
        crate::expand_wildcard_copies(module)?;
        sweep::remove_unused(module, &ledger);
        Carriers::new(module, shapes, growth).swap(module, &mut ledger)?;
        // Carriers are vectors and arrays that the rewrites have not seen yet.
        rewrite::rewrite_operations(module, target, shapes, &mut ledger, growth)?;
        progress = Progress::Changed;
    }
    if progress.changed() {
        sweep::remove_unused(module, &ledger);
    }
    Ok(progress)
}
