//! Removes the functions and variables that nothing uses.
//!
//! ```text
//! var @unused: shared u32
//! entry compute "main" @main   =>   entry compute "main" @main
//! fn @main() { return }             fn @main() { return }
//! fn @uncalled() { return }
//! ```
//!
//! A function is kept if the call graph reaches it from a root: an entry point, an exported function, or one
//! that a module-level instruction names. A variable is kept if an instruction, an execution mode or a kept
//! variable's decoration names it, or if it is exported. Variables that other stages or the application can see are removed
//! only on request.

use tepui_ir::analysis::CallGraph;
use tepui_ir::{Argument, Error, Function, Mode, Module, Op, Progress, SideTable, Variable, VariableData};

use crate::Options;

/// The functions that something other than a function's code names.
pub(crate) fn root_functions(module: &Module) -> impl Iterator<Item = Function> {
    let exported = module.iter_functions().filter(|&function| module[function].is_exported());
    let named = global_arguments(module).filter_map(|argument| match *argument {
        Argument::Function(function) => Some(function),
        _ => None,
    });
    module.entry_points().iter().map(|entry| entry.function).chain(exported).chain(named)
}

/// The variables that something other than this module's functions may reach.
pub(crate) fn root_variables(module: &Module) -> impl Iterator<Item = Variable> {
    let linked = module.variables().filter(|(_, data)| data.linkage().is_some());
    let decorating = module.variables().flat_map(|(_, data)| data.decorating_variables());
    linked.map(|(variable, _)| variable).chain(decorating).chain(declared_variables(module))
}

/// The variables that an execution mode or a module-level instruction names.
fn declared_variables(module: &Module) -> impl Iterator<Item = Variable> {
    let modes = module.entry_points().iter().flat_map(|entry| &entry.modes);
    let addressed = module.insts(module.globals()).filter_map(|inst| module.op(inst).variable());
    modes
        .flat_map(|mode| &mode.arguments)
        .chain(global_arguments(module))
        .filter_map(|argument| match *argument {
            Argument::Variable(variable) => Some(variable),
            _ => None,
        })
        .chain(addressed)
}

fn global_arguments(module: &Module) -> impl Iterator<Item = &Argument> {
    module.insts(module.globals()).flat_map(|inst| match module.op(inst) {
        Op::Intrinsic(intrinsic) => &module[intrinsic].arguments[..],
        _ => &[],
    })
}

/// Removes the functions that no entry point or export reaches. A module with neither keeps them all.
pub fn remove_dead_functions(module: &mut Module) -> Result<Progress, Error> {
    if module.iter_functions().len() < 2 {
        return Ok(Progress::Unchanged);
    }
    Ok(ReachableFunctions::of(module)?.remove_unreachable(module))
}

/// The functions that may run.
pub(crate) struct ReachableFunctions {
    pub(crate) callees_first: Vec<Function>,
    /// How many copies of each function there would be if all calls were inlined. It is 0 for an unreachable one.
    instances: SideTable<Function, u8>,
}

impl ReachableFunctions {
    pub(crate) fn of(module: &Module) -> Result<Self, Error> {
        let mut reachable = Self { callees_first: module.functions(), instances: SideTable::new() };
        if reachable.callees_first.len() < 2 {
            return Ok(reachable);
        }
        let calls = CallGraph::new(module);
        reachable.callees_first = match module.entry_points() {
            [] if !module.iter_functions().any(|it| module[it].is_exported()) => {
                calls.callees_first(reachable.callees_first)?
            }
            _ => calls.callees_first(root_functions(module))?,
        };
        for &caller in reachable.callees_first.iter().rev() {
            let count = reachable.instances[caller].max(1);
            reachable.instances[caller] = count;
            for &callee in calls.callees(caller) {
                reachable.instances[callee] = reachable.instances[callee].saturating_add(count);
            }
        }
        Ok(reachable)
    }

    /// The functions whose bodies inlining would copy, rather than move.
    pub(crate) fn inlined_more_than_once(&self) -> Vec<Function> {
        self.callees_first.iter().copied().filter(|&function| self.instances[function] > 1).collect()
    }

    pub(crate) fn remove_unreachable(&self, module: &mut Module) -> Progress {
        let has_others = self.callees_first.len() < module.iter_functions().len();
        if has_others {
            let unreachable =
                module.functions().into_iter().filter(|&function| self.instances[function] == 0);
            unreachable.for_each(|function| module.remove_function(function));
        }
        has_others.into()
    }
}

/// Removes the local, private and shared variables that no code names.
///
/// Inputs, outputs, descriptors and the like go only under [`Options::remove_unused_interface`], and not those that
/// are [needed by their presence](Module::needed_by_presence).
pub fn remove_dead_variables(module: &mut Module, options: &Options) -> Result<Progress, Error> {
    let mut used = SideTable::new();
    for inst in module.all_insts() {
        module.for_each_named_variable(module.op(inst), |variable| used[variable] = true);
    }
    Ok(remove_variables(module, used, options).into())
}

/// Removes the variables that neither `used` nor any declaration names.
pub(crate) fn remove_variables(
    module: &mut Module,
    mut used: SideTable<Variable, bool>,
    options: &Options,
) -> bool {
    declared_variables(module).for_each(|variable| used[variable] = true);
    if module.may_have_linkage() {
        let exports = module.variables().filter(|(_, data)| data.linkage().is_some() && !data.is_imported());
        exports.for_each(|(variable, _)| used[variable] = true);
    }
    if options.remove_unused_interface {
        module.needed_by_presence().into_iter().for_each(|variable| used[variable] = true);
    }
    // Shared blocks overlap, so one's initializer can be read through another.
    for (variable, data) in module.variables().filter(|(_, data)| data.mode == Mode::Shared) {
        used[variable] |= data.initializer.is_some() && module.types().is_block(data.ty);
    }
    let stays_unnamed = |data: &VariableData| {
        let is_internal = matches!(data.mode, Mode::Function | Mode::Private | Mode::Shared);
        // An initializer writes an output, and an offset can be reached without naming its variable.
        data.offset.is_some()
            || !is_internal && (data.initializer.is_some() || !options.remove_unused_interface)
    };
    // A decoration, such as `CounterBuffer`, keeps what it names only if its own variable stays.
    let mut named = Vec::new();
    for (variable, data) in module.variables().filter(|(_, data)| !data.attributes.decorations.is_empty()) {
        if used[variable] || stays_unnamed(data) {
            named.extend(data.decorating_variables());
        }
    }
    while let Some(variable) = named.pop() {
        if !std::mem::replace(&mut used[variable], true) {
            named.extend(module[variable].decorating_variables());
        }
    }
    let mut changed = false;
    module.retain_variables(|variable, data| {
        let is_kept = used[variable] || stays_unnamed(data);
        changed |= !is_kept;
        is_kept
    });
    changed
}
