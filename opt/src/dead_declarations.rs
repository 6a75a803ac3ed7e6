//! Functions and variables that nothing uses.

use tepui_ir::analysis::CallGraph;
use tepui_ir::{Argument, Error, Function, Mode, Module, Op, Progress, SideTable, Variable};

use crate::Options;
use crate::inline::is_exported;

/// The functions that something other than a function's code names.
pub(crate) fn root_functions(module: &Module) -> impl Iterator<Item = Function> {
    let exported = module.functions().into_iter().filter(|&function| is_exported(module, function));
    let named = global_arguments(module).filter_map(|argument| match *argument {
        Argument::Function(function) => Some(function),
        _ => None,
    });
    module.entry_points().iter().map(|entry| entry.function).chain(exported).chain(named)
}

/// The variables that something other than a function's code names.
pub(crate) fn root_variables(module: &Module) -> impl Iterator<Item = Variable> {
    let decorations = module.variables().flat_map(|(_, data)| &data.attributes.decorations);
    let modes = module.entry_points().iter().flat_map(|entry| &entry.modes);
    let arguments = decorations.flat_map(|d| &d.arguments).chain(modes.flat_map(|mode| &mode.arguments));
    arguments.chain(global_arguments(module)).filter_map(|argument| match *argument {
        Argument::Variable(variable) => Some(variable),
        _ => None,
    })
}

fn global_arguments(module: &Module) -> impl Iterator<Item = &Argument> {
    module.insts(module.globals()).flat_map(|inst| match module.op(inst) {
        Op::Intrinsic(intrinsic) => &module[intrinsic].arguments[..],
        _ => &[],
    })
}

/// Removes the functions that no entry point reaches. A module with no entry point keeps them all.
pub fn remove_dead_functions(module: &mut Module) -> Result<Progress, Error> {
    Ok(Reached::of(module)?.remove_others(module))
}

/// The functions that may run.
pub(crate) struct Reached {
    pub(crate) callees_first: Vec<Function>,
    /// In how many places each would be, were all calls inlined.
    instances: SideTable<Function, u8>,
}

impl Reached {
    pub(crate) fn of(module: &Module) -> Result<Self, Error> {
        let mut reached = Self { callees_first: module.functions(), instances: SideTable::new() };
        if reached.callees_first.len() < 2 {
            return Ok(reached);
        }
        let calls = CallGraph::new(module);
        reached.callees_first = match module.entry_points() {
            [] => calls.callees_first(reached.callees_first)?,
            _ => calls.callees_first(root_functions(module))?,
        };
        for &caller in reached.callees_first.iter().rev() {
            let count = reached.instances[caller].max(1);
            reached.instances[caller] = count;
            for &callee in calls.callees(caller) {
                reached.instances[callee] = reached.instances[callee].saturating_add(count);
            }
        }
        Ok(reached)
    }

    /// Those that inlining would copy.
    pub(crate) fn repeated(&self) -> Vec<Function> {
        self.callees_first.iter().copied().filter(|&function| self.instances[function] > 1).collect()
    }

    pub(crate) fn remove_others(&self, module: &mut Module) -> Progress {
        let functions = module.functions();
        let has_others = self.callees_first.len() < functions.len();
        for function in functions.into_iter().filter(|&function| has_others && self.instances[function] == 0)
        {
            module.remove_function(function);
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
    root_variables(module).for_each(|variable| used[variable] = true);
    if options.remove_unused_interface {
        module.needed_by_presence().into_iter().for_each(|variable| used[variable] = true);
    }
    // Shared blocks overlap, so one's initializer can be read through another.
    for (variable, data) in module.variables().filter(|(_, data)| data.mode == Mode::Shared) {
        used[variable] |= data.initializer.is_some() && module.types().is_block(data.ty);
    }
    let mut changed = false;
    module.retain_variables(|variable, data| {
        let is_internal = matches!(data.mode, Mode::Function | Mode::Private | Mode::Shared);
        // An initializer writes an output, and an offset can be reached without naming its variable.
        let is_used = used[variable] || data.offset.is_some() || (data.initializer.is_some() && !is_internal);
        let is_kept = is_used || !(is_internal || options.remove_unused_interface);
        changed |= !is_kept;
        is_kept
    });
    changed
}
