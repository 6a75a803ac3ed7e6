//! Cuts a module down to the entry point that has a given name. With the name `shade`:
//!
//! ```text
//! var @position: input vec4<f32>
//! var @colour: output vec4<f32>                        var @colour: output vec4<f32>
//! entry vertex "place" @place                    =>    entry fragment "shade" @shade
//! entry fragment "shade" @shade
//! ```
//!
//! The variables that entry points list or that code names are noted before and after the other entry points go. Those
//! that have lost their last mention belonged to the others, and go too. A variable that nothing mentioned in the first
//! place stays, since the application may count on it.

use tepui_ir::{EntryPoint, Error, Module, Progress, SideTable, Stage, Variable};

use crate::dead_declarations::root_variables;
use crate::keep_entry_point;

/// Keeps only the entry point called `name`, and removes the functions and variables that only the others use.
///
/// Entry points of different stages may share a name. `stage` then says which is meant.
///
/// # Errors
///
/// If no entry point fits, or several do. The message lists the module's entry points, and the module is unchanged.
pub fn select_entry_point(module: &mut Module, name: &str, stage: Option<Stage>) -> Result<Progress, Error> {
    let fits = |entry: &&EntryPoint| &*entry.name == name && stage.is_none_or(|stage| stage == entry.stage);
    let stages: Vec<Stage> = module.entry_points().iter().filter(fits).map(|entry| entry.stage).collect();
    let &[stage] = &stages[..] else { return Err(no_single_match(module, name, stages.len())) };

    let was_mentioned = mentioned_variables(module);
    let mut progress = keep_entry_point(module, stage, Some(name))?;
    let is_mentioned = mentioned_variables(module);
    let is_lost = |variable| was_mentioned[variable] && !is_mentioned[variable];
    // A buffer's counter goes with it, so the decorations of lost variables must not keep anything.
    let lost: Vec<Variable> = module.variables().map(|it| it.0).filter(|&it| is_lost(it)).collect();
    let decorations: Vec<_> =
        lost.iter().map(|&it| std::mem::take(&mut module[it].attributes.decorations)).collect();
    let mut is_named_by_declaration = SideTable::<Variable, bool>::new();
    root_variables(module).for_each(|variable| is_named_by_declaration[variable] = true);
    for (&variable, mut decorations) in lost.iter().zip(decorations) {
        decorations.retain(|decoration| {
            !decoration
                .arguments
                .iter()
                .any(|it| matches!(*it, tepui_ir::Argument::Variable(named) if is_lost(named)))
        });
        module[variable].attributes.decorations = decorations;
    }
    module.retain_variables(|variable, data| {
        // An offset can be reached without naming its variable.
        let is_kept = !is_lost(variable) || is_named_by_declaration[variable] || data.offset.is_some();
        progress |= (!is_kept).into();
        is_kept
    });
    Ok(progress)
}

fn mentioned_variables(module: &Module) -> SideTable<Variable, bool> {
    let mut mentioned = SideTable::new();
    module.entry_points().iter().flat_map(|entry| &entry.interface).for_each(|&it| mentioned[it] = true);
    for inst in module.all_insts() {
        module.for_each_named_variable(module.op(inst), |variable| mentioned[variable] = true);
    }
    mentioned
}

fn no_single_match(module: &Module, name: &str, matches: usize) -> Error {
    const LISTED: usize = 16;
    let entries = module.entry_points();
    let listed = entries.iter().take(LISTED).map(|entry| format!("`{}:{}`", entry.stage, entry.name));
    let listed: Vec<_> = listed.chain((entries.len() > LISTED).then(|| "...".into())).collect();
    let listed = if listed.is_empty() { "none".into() } else { listed.join(", ") };
    Error::invalid(match matches {
        0 => format!("the module has no such entry point as `{name}`; it has {listed}"),
        _ => format!("{matches} entry points are called `{name}`; give the stage too, from among {listed}"),
    })
}
