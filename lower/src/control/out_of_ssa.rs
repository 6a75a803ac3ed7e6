//! Leaves SSA form: replaces phis, which are the results and parameters of constructs, with local variables.
//!
//! ```text
//! %x = if %c {     =>  if %c {
//!   yield 1              store (deref.var @x), 1
//! } else {             } else {
//!   yield 2              store (deref.var @x), 2
//! }                    }
//! %y = iadd %x, 5      %y = iadd (load (deref.var @x)), 5
//! ```
//!
//! The [`Registers`] analysis coalesces each phi with the values that feed it, and orders the copies that remain on
//! each edge. This pass declares a variable for each register that needs one. It stores a value where it is defined,
//! loads it where it is used, turns the copies into loads and stores, and last removes the phis.

use rustc_hash::FxHashMap;
use tepui_ir::analysis::{Cfg, Home, Liveness, Move, Register, Registers};
use tepui_ir::{
    Builder, Error, Function, Inst, Mode, Module, Name, Op, Progress, Type, Value, Values, Variable,
};

use super::require_plain_control_flow;

/// Replaces phis by local variables, so that no exit carries a value.
///
/// A phi shares its variable with the values that it is given, where it can. Each of those is stored where it
/// is defined and loaded where it is used; other values stay as they are. This suits a back end that writes
/// a language with variables. One that allocates registers should read [`Registers`] instead.
///
/// # Errors
///
/// If control flow is not [plain](crate::reduce_control_flow), or function memory has been laid out, or a
/// function has [too many live values](Liveness::check_size).
pub fn leave_ssa(module: &mut Module) -> Result<Progress, Error> {
    require_plain_control_flow(module)?;
    let mut progress = Progress::Unchanged;
    for function in module.functions() {
        let insts: Vec<Inst> = module.insts_within(module[function].body()).collect();
        if insts.iter().any(|&inst| !phis_of(module, inst).is_empty()) {
            let properties = module.properties();
            if (properties.laid_out | properties.lowered).has(Mode::Function) {
                return Err(Error::invalid("phis become locals before function memory is laid out"));
            }
            PhiRemoval::new(module, function)?.apply(module, function);
            insts.into_iter().for_each(|inst| remove_phis(module, inst));
            progress = Progress::Changed;
        }
    }
    Ok(progress)
}

fn phis_of(module: &Module, inst: Inst) -> Values {
    let results = if module.op(inst).is_construct() { module.results(inst) } else { &[] };
    module
        .regions(inst)
        .iter()
        .flat_map(|&region| module.parameters(region))
        .chain(results)
        .copied()
        .collect()
}

fn feeds_phis(module: &Module, inst: Inst) -> bool {
    module.op(inst) == Op::Loop || module.exit_target(inst).is_some()
}

fn remove_phis(module: &mut Module, inst: Inst) {
    if feeds_phis(module, inst) {
        module.set_operands(inst, &[]);
    }
    if module.op(inst).is_construct() {
        // Only unreachable code still uses the phis.
        for &phi in &phis_of(module, inst) {
            let undefined = module.undef(module.type_of(phi));
            module.replace_value(phi, undefined);
        }
        module.retain_results(inst, |_| false);
        module
            .regions(inst)
            .to_vec()
            .into_iter()
            .for_each(|region| module.retain_parameters(region, |_| false));
    }
}

/// The register assignment of one function, copied out of the analyses so that the module can change.
struct PhiRemoval {
    registers: FxHashMap<Value, Register>,
    /// Where each register's contents are kept.
    storages: Vec<Storage>,
    /// Every instruction that a path reaches, with the moves before it.
    insts: Vec<(Inst, Vec<Move>)>,
}

enum Storage {
    /// The register only ever holds this value, which is not a phi, so it needs no variable.
    Value(Value),
    /// A variable yet to be declared.
    Undeclared(Name, Type),
    Variable(Variable),
}

impl PhiRemoval {
    fn new(module: &Module, function: Function) -> Result<Self, Error> {
        let cfg = Cfg::new(module, function);
        Liveness::check_size(&cfg)?;
        let found = Registers::new(&cfg);
        let storages =
            found.iter().map(|(_, data)| Storage::Undeclared(Name::default(), data.ty())).collect();
        let mut removal = Self { registers: FxHashMap::default(), storages, insts: Vec::new() };
        let mut note = |value, storage| {
            if let Home::Register(register) = found.of(value) {
                removal.registers.insert(value, register);
                removal.storages[register.index()] = storage;
            }
        };
        let results = cfg.blocks().flat_map(|block| cfg.insts(block)).flat_map(|inst| module.results(inst));
        for &value in module.parameters(module[function].body()).iter().chain(results) {
            note(value, Storage::Value(value));
        }
        for &phi in cfg.blocks().rev().flat_map(|block| cfg.phis(block)) {
            note(phi, Storage::Undeclared(module.name(phi).clone(), module.type_of(phi)));
        }
        for block in cfg.blocks() {
            removal.insts.extend(cfg.insts(block).map(|inst| (inst, Vec::new())));
            removal.insts.extend(cfg.terminator(block).map(|inst| (inst, found.moves(block).to_vec())));
        }
        Ok(removal)
    }

    fn apply(mut self, module: &mut Module, function: Function) {
        for storage in &mut self.storages {
            if let Storage::Undeclared(name, ty) = storage {
                *storage = Storage::Variable(module.add_local(function, name.clone(), *ty));
            }
        }
        let body = module[function].body();
        let parameters = Values::from(module.parameters(body));
        self.keep(&mut Builder::new(module, module.start_of(body)), &parameters);
        for (inst, moves) in &self.insts {
            let mut b = Builder::before(module, *inst);
            for each in moves {
                let value = self.read(&mut b, each.from);
                self.write(&mut b, each.to, value);
            }
            if feeds_phis(&b, *inst) {
                continue;
            }
            for (index, operand) in b.operands(*inst).iter().enumerate() {
                if let Some(&register) = self.registers.get(operand) {
                    let value = self.read(&mut b, Home::Register(register));
                    b.set_operand(*inst, index, value);
                }
            }
            if !b.op(*inst).is_construct() {
                let results = Values::from(b.results(*inst));
                b.set_cursor(b.after(*inst));
                self.keep(&mut b, &results);
            }
        }
    }

    /// Stores values that have just been defined, if they live in variables.
    fn keep(&self, b: &mut Builder<'_>, values: &[Value]) {
        for (&value, &register) in values.iter().filter_map(|value| self.registers.get_key_value(value)) {
            self.write(b, register, value);
        }
    }

    fn write(&self, b: &mut Builder<'_>, register: Register, value: Value) {
        if let Storage::Variable(variable) = self.storages[register.index()] {
            let pointer = b.deref_var(variable);
            b.store(pointer, value);
        }
    }

    fn read(&self, b: &mut Builder<'_>, home: Home) -> Value {
        let register = match home {
            Home::Constant(value) => return value,
            Home::Register(register) => register,
        };
        match self.storages[register.index()] {
            Storage::Value(value) => value,
            Storage::Variable(variable) => {
                let pointer = b.deref_var(variable);
                b.load(pointer)
            }
            Storage::Undeclared(..) => unreachable!("every variable has been declared"),
        }
    }
}
