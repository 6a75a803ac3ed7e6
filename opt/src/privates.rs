//! Turns private variables into locals, which can then be put in SSA form.
//!
//! ```text
//! var @count: private u32 = 7        fn @main() {
//! fn @main() {                         var @count: u32
//!   %p = deref.var @count              %0 = deref.var @count
//!   %x = load %p                =>     store %0, 7
//! }                                    %p = deref.var @count
//!                                      %x = load %p
//!                                    }
//! ```
//!
//! One walk finds which function uses each private variable. The variable moves if that is a single entry
//! point which nothing calls, and if no pointer to it escapes. Its initializer becomes a store. A pointer's
//! type includes its mode, so the derefs of the variable are then retyped; [`repair_deref_modes`] does that
//! step alone.

use tepui_ir::analysis::CallGraph;
use tepui_ir::{
    AluOp, Builder, DebugKind, DebugOperand, DebugRecord, DebugTarget, Error, Function, Inst, Location, Mode,
    Modes, Module, Op, Progress, SideTable, TypeKind, Value, Variable, VariableData,
};

use crate::dead_declarations::root_variables;

#[derive(Clone, Copy, Default, PartialEq)]
enum User {
    #[default]
    None,
    One(Function),
    /// Several functions, or something that needs the variable to stay as it is.
    Other,
}

/// Turns each private variable that only one entry point's own function uses into a local of it.
pub fn privates_to_locals(module: &mut Module) -> Result<Progress, Error> {
    Ok(localize_privates(module, |_| true))
}

/// As [`privates_to_locals`], for those that `is_wanted` accepts.
pub(crate) fn localize_privates(module: &mut Module, is_wanted: fn(&VariableData) -> bool) -> Progress {
    let mut privates: Vec<Variable> = module
        .variables()
        .filter(|(_, data)| data.mode == Mode::Private && data.offset.is_none() && is_wanted(data))
        .map(|(variable, _)| variable)
        .collect();
    // Once locals have been given offsets, a new local would have none.
    if privates.is_empty() || module.properties().laid_out.has(Mode::Function) {
        return Progress::Unchanged;
    }
    let (users, derefs) = find_users(module);
    // A local loses its contents between calls, so the function must be an entry point that nothing calls.
    let mut runs_once = SideTable::<Function, bool>::new();
    module
        .entry_points()
        .iter()
        .for_each(|entry| runs_once[entry.function] = !module[entry.function].is_exported());
    let functions = module.functions();
    if functions.len() > 1 {
        let calls = CallGraph::new(module);
        functions
            .iter()
            .flat_map(|&caller| calls.callees(caller))
            .for_each(|&callee| runs_once[callee] = false);
    }
    privates.retain(|&variable| {
        let User::One(function) = users[variable] else { return false };
        if runs_once[function] {
            localize(module, variable, function);
        }
        runs_once[function]
    });
    if privates.is_empty() {
        return Progress::Unchanged;
    }
    if module.has_debug_info() {
        declare_to_debugger(module, &users);
    }
    let mut entries = std::mem::take(module.entry_points_mut());
    for entry in &mut entries {
        entry.interface.retain(|&variable| module[variable].mode != Mode::Function);
    }
    *module.entry_points_mut() = entries;
    derefs.into_iter().for_each(|deref| _ = repair(module, deref));
    Progress::Changed
}

/// Finds the user of each private variable. Also returns the derefs of those variables, in program order.
fn find_users(module: &Module) -> (SideTable<Variable, User>, Vec<Inst>) {
    let mut derefs = Vec::new();
    let mut users = SideTable::<Variable, User>::new();
    root_variables(module).for_each(|variable| users[variable] = User::Other);
    let mut roots = SideTable::<Value, Option<Variable>>::new();
    for function in module.functions() {
        let mut walk = module.walk_region(module[function].body());
        while let Some(view) = walk.next_view(module) {
            let inst = view.inst;
            match *view.op() {
                Op::DerefVar(variable) if module[variable].mode == Mode::Private => {
                    roots[view.result()] = Some(variable);
                    derefs.push(inst);
                    let is_alone = [User::None, User::One(function)].contains(&users[variable]);
                    users[variable] = if is_alone { User::One(function) } else { User::Other };
                }
                op if op.is_deref_step() => {
                    if let Some(variable) = roots[view.operand(0)] {
                        roots[view.result()] = Some(variable);
                        derefs.push(inst);
                    }
                }
                Op::Alu(op) if op != AluOp::Select => {}
                Op::DerefVar(_) | Op::Load(_) | Op::Copy(..) => {}
                op => {
                    // Any other use, such as a call's argument, fixes the pointer's type, so its mode cannot
                    // change.
                    for index in usize::from(matches!(op, Op::Store(_)))..view.operand_count() {
                        if let Some(variable) = roots[view.operand(index)]
                            && !(matches!(op, Op::Intrinsic(_)) && is_opaque(module, variable))
                        {
                            users[variable] = User::Other;
                        }
                    }
                    module.for_each_named_variable(op, |variable| users[variable] = User::Other);
                }
            }
        }
    }
    (users, derefs)
}

/// Whether the variable is of an opaque type, such as a ray query. Intrinsics accept those in private and in
/// function memory alike.
fn is_opaque(module: &Module, variable: Variable) -> bool {
    module.types().as_opaque(module.types().without_arrays(module[variable].ty)).is_some()
}

fn localize(module: &mut Module, variable: Variable, function: Function) {
    module.make_local(variable, function);
    if let Some(initializer) = module[variable].initializer.take() {
        let start = module.start_of(module[function].body());
        let mut b = Builder::new(module, start);
        let pointer = b.deref_var(variable);
        b.store(pointer, initializer);
    }
}

/// Only a source's local can follow its values, so each global that has become a local is declared anew as one.
#[cold]
fn declare_to_debugger(module: &mut Module, users: &SideTable<Variable, User>) {
    /// Where a `DebugGlobalVariable` has its variable, and how many operands it starts with that a local has too.
    const VARIABLE: usize = 7;
    const SHARED_OPERANDS: usize = 5;
    const FLAG_IS_LOCAL: u32 = 4;
    let globals: Vec<_> =
        module.debug_nodes().filter_map(|(node, data)| Some((node, data.variable()?))).collect();
    for (global, variable) in globals {
        let User::One(function) = users[variable] else { continue };
        let is_local = module[variable].mode == Mode::Function;
        let Some(scope) = module.debug_function(function).filter(|_| is_local) else { continue };
        module[global].operands[VARIABLE] = DebugOperand::Unknown;
        let mut operands = module[global].operands[..SHARED_OPERANDS].to_vec();
        operands.extend([DebugOperand::Node(scope), DebugOperand::Number(FLAG_IS_LOCAL)]);
        let mut location = Location::new("", 0, 0);
        location.scope = Some(scope);
        let record = DebugRecord {
            variable: module.add_debug_node(DebugKind::LocalVariable, operands),
            path: Default::default(),
            target: DebugTarget::Variable(variable),
            expression: None,
            location: Some(module.intern_location(location)),
        };
        module.add_debug_record(module.start_of(module[function].body()), record);
    }
}

/// Gives each deref the modes of its variable or its parent. Call it after changing a variable's mode.
///
/// A cast keeps the modes that it states, unless it shares none with its source any more.
pub fn repair_deref_modes(module: &mut Module) -> Result<Progress, Error> {
    let mut changed = false;
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        changed |= repair(module, inst);
    }
    Ok(changed.into())
}

/// Gives one deref the modes of its variable or parent. Returns whether its type changed.
pub(crate) fn repair(module: &mut Module, inst: Inst) -> bool {
    let op = module.op(inst);
    let modes: Modes = match op {
        Op::DerefVar(variable) => module[variable].mode.into(),
        _ if op.is_deref() => module.modes_of(module.operand(inst, 0)),
        _ => return false,
    };
    let result = module.result(inst);
    let Some(mut pointer) = module.pointer_of(result) else { return false };
    let agrees = match op {
        Op::DerefCast(_) => modes.is_empty() || modes.intersects(pointer.modes),
        _ => modes == pointer.modes,
    };
    if !agrees {
        pointer.modes = modes;
        let ty = module.types_mut().intern(TypeKind::Pointer(pointer));
        module.set_type(result, ty);
    }
    !agrees
}
