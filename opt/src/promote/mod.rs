//! Splits local variables into their parts (scalar replacement of aggregates), and turns the parts into SSA
//! values.
//!
//! ```text
//! var @v: u32                   %r = if %c {
//! %p = deref.var @v               yield %x
//! store %p, 1              =>   } else {
//! if %c { store %p, %x }          yield 1
//! %r = load %p                  }
//! return %r                     return %r
//! ```
//!
//! There are three steps. [`accesses`] builds a tree over each local, with a node for every member or element
//! that constant indices reach. A node that is indexed by a computed value has to stay in memory, and becomes
//! a variable of its own. The other leaves become values. [`phis`] then gives each construct a phi, that is,
//! a result or a region parameter, for each leaf that is stored to inside it. Last, [`rewrite`] walks the
//! code with the current value of each leaf: a store sets it, a load is replaced by it, and an exit passes it
//! to the phi.
//!
//! No dominator tree is needed, since control flow is a tree. Most unneeded phis are never made, because the
//! first step records each variable's last read, and whether a store of the whole variable dominates all its
//! other accesses.

mod accesses;
mod debug;
mod phis;
mod rewrite;

use tepui_ir::{Error, Function, Module, Progress};

use crate::edit::is_optimizable;
use accesses::LocalAccesses;

/// Replaces the loads and stores of local variables by SSA values.
///
/// Parts that are indexed by a computed value are split off, and stay in memory. So does a variable whose
/// address is used for anything but loads, stores and copies, or whose phis would be out of all proportion
/// to its function.
pub fn variables_to_ssa(module: &mut Module) -> Result<Progress, Error> {
    Ok(promote(module, module.functions(), true).into())
}

/// Replaces each local struct, array or matrix that is only indexed by constants with a variable per part.
pub fn split_variables(module: &mut Module) -> Result<Progress, Error> {
    Ok(promote(module, module.functions(), false).into())
}

/// Splits the locals of these functions, and if `to_values` is set turns the parts into SSA values.
pub(crate) fn promote(module: &mut Module, mut functions: Vec<Function>, to_values: bool) -> bool {
    functions.retain(|&function| is_optimizable(module, function) && !module[function].locals().is_empty());
    if functions.is_empty() {
        return false;
    }
    let mut accesses = LocalAccesses::new(module);
    functions.retain(|&function| accesses.function(module, function, to_values));
    if !functions.is_empty() {
        let rewrite =
            if module.has_debug_info() { rewrite::rewrite::<true> } else { rewrite::rewrite::<false> };
        rewrite(module, &accesses, &functions);
        module.retain_variables(|variable, _| !accesses.replaces(variable));
    }
    module.keep_scratch(accesses);
    !functions.is_empty()
}
