//! The first steps of a driver: choosing one entry point, and inlining everything into it.

use tepui_ir::{Error, FunctionHints, Module, Op, Progress, Stage};

use crate::continuing::hoist_terminating_calls;
use crate::inline::must_stay;
use crate::{Options, inline_functions, remove_dead_functions};

/// Removes every entry point but one, and the functions that only those reach.
///
/// With no `name` it keeps the stage's only entry point, or else `main`.
///
/// # Errors
///
/// If the module has no such entry point. It is then unchanged.
pub fn keep_entry_point(module: &mut Module, stage: Stage, name: Option<&str>) -> Result<Progress, Error> {
    let entries = module.entry_points();
    let of_stage = || entries.iter().filter(|entry| entry.stage == stage);
    let is_only = name.is_none() && of_stage().count() == 1;
    let name = name.unwrap_or("main");
    let Some(kept) = of_stage().find(|entry| is_only || &*entry.name == name).cloned() else {
        return Err(Error::invalid(format!("the module has no {stage} entry point `{name}`")));
    };
    let progress = Progress::from(entries.len() > 1);
    *module.entry_points_mut() = vec![kept];
    let progress = progress | remove_dead_functions(module)?;
    // Float modes that the entry points disagreed on are now decided.
    module.infer_flags();
    Ok(progress)
}

/// Inlines every call, whatever the functions' hints ask, for a machine that has no calls.
///
/// Since no call can stay, it may copy four times [`Options::inline_growth`].
///
/// # Errors
///
/// If inlining a call would pass that limit or nest constructs too deeply, or if its callee is imported, has
/// laid-out locals, or returns a handle from within a construct.
pub fn inline_all_functions(module: &mut Module, options: &Options) -> Result<Progress, Error> {
    let mut progress = remove_dead_functions(module)?;
    for function in module.functions() {
        let hints = &mut module[function].hints;
        progress |= hints.intersects(FunctionHints::DONT_INLINE | FunctionHints::DONT_OPTIMIZE).into();
        *hints -= FunctionHints::DONT_INLINE | FunctionHints::DONT_OPTIMIZE;
    }
    if !module.has_op(|op| matches!(op, Op::Call(_))) {
        module.infer_flags();
        return Ok(progress);
    }
    let options = Options {
        inline_growth: options.inline_growth.saturating_mul(4),
        for_size: false,
        ..options.clone()
    };
    progress |= hoist_terminating_calls(module)?;
    progress |= inline_functions(module, &options)?;
    let is_call = |inst| if let Op::Call(callee) = module.op(inst) { Some((inst, callee)) } else { None };
    let Some((call, callee)) = module.all_insts().find_map(is_call) else { return Ok(progress) };
    let cause = must_stay(module, callee).unwrap_or("a call that cannot be inlined within the limits");
    Err(module.error_at(call, Error::unsupported(cause)))
}
