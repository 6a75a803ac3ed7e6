//! Splitting local variables, and turning them into SSA values.
//!
//! A [`survey`] grows a tree over each local, with a node for every part that a constant deref reaches.
//! A node that is indexed by a computed value has to stay in memory, and becomes a variable of its own.
//! The other leaves become values. The [`rewrite`] then walks the code with each leaf's current value, and
//! gives every construct a result or a parameter for the leaves that [`phis`] finds stored to inside it.
//!
//! No dominator tree is needed, since control flow is a tree. Most unneeded phis are never made: the survey
//! knows each variable's last read, and the region that it is confined to.

mod phis;
mod rewrite;
mod survey;

use tepui_ir::{Error, Function, Module, Progress};

use crate::edit::is_optimizable;
use survey::Survey;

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
    let mut survey = Survey::new(module);
    functions.retain(|&function| survey.function(module, function, to_values));
    if functions.is_empty() {
        return false;
    }
    rewrite::rewrite(module, &survey, &functions);
    module.retain_variables(|variable, _| !survey.replaces(variable));
    true
}
