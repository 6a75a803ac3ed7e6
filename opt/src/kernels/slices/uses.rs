//! Finds the bytes of each local that its loads, stores and sized copies touch.
//!
//! One walk in program order maps each pointer that lies a constant distance into a local to that local and offset.
//! Any other use of such a pointer, a computed index too, makes the local *escape*.

use tepui_ir::{Capability, Function, Inst, Module, Op, SideTable, Type, Value, Variable};

use super::bytes::is_data;
use crate::edit::is_optimizable;
use crate::kernels::layout::constant_distance;
use crate::kernels::sized_copy::SizedCopy;

/// The most bytes of a local that is sliced, which bounds the cost of each access to it.
const MAX_SIZE: u32 = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum UseKind {
    Load(Type),
    Store(Type),
    /// Either end of a sized copy.
    Copy,
}

/// An access to the bytes from `start` up to `end`.
#[derive(Clone, Copy)]
pub(super) struct Use {
    pub(super) kind: UseKind,
    pub(super) start: u32,
    pub(super) end: u32,
}

pub(super) struct Local {
    pub(super) variable: Variable,
    pub(super) function: Function,
    pub(super) uses: Vec<Use>,
    /// Whether a cast or a sized copy reaches it. The others need no slicing.
    pub(super) is_reinterpreted: bool,
    pub(super) escapes: bool,
    /// Whether it is only copied to and from memory that is no local's.
    pub(super) is_staging: bool,
}

#[derive(Default)]
pub(super) struct LocalUses {
    pub(super) locals: Vec<Local>,
    /// For each pointer into a local, the index of that in `locals`, and the offset.
    pub(super) pointers: SideTable<Value, Option<(u32, i64)>>,
    /// The derefs that make those pointers, and the accesses through them, in program order.
    pub(super) derefs: Vec<Inst>,
    pub(super) accesses: Vec<Inst>,
    indices: SideTable<Variable, Option<u32>>,
}

impl LocalUses {
    pub(super) fn of(module: &Module) -> Self {
        let mut uses = Self::default();
        let has_work =
            |&function: &Function| is_optimizable(module, function) && !module[function].locals().is_empty();
        for function in module.iter_functions().filter(has_work) {
            for &variable in module[function].locals() {
                let data = &module[variable];
                let escapes = data.offset.is_some() || data.initializer.is_some();
                uses.indices[variable] = Some(uses.locals.len() as u32);
                uses.locals.push(Local {
                    variable,
                    function,
                    uses: Vec::new(),
                    is_reinterpreted: false,
                    is_staging: true,
                    escapes,
                });
            }
            module.insts_within(module[function].body()).for_each(|inst| uses.visit(module, inst));
        }
        uses
    }

    fn visit(&mut self, module: &Module, inst: Inst) {
        let op = module.op(inst);
        if let Op::DerefVar(variable) = op {
            if let Some(local) = self.indices[variable] {
                self.add_deref(module, inst, local, 0);
            }
            return;
        }
        module.for_each_named_variable(op, |variable| {
            if let Some(local) = self.indices[variable] {
                self.locals[local as usize].escapes = true;
            }
        });
        let mut is_access = false;
        for (index, operand) in module.iter_operands(inst).enumerate() {
            let Some((local, offset)) = self.pointers[operand] else { continue };
            let is_understood = if op.is_deref() {
                let moved = constant_distance(module, inst).and_then(|distance| offset.checked_add(distance));
                self.locals[local as usize].is_reinterpreted |= matches!(op, Op::DerefCast(_));
                moved.map(|offset| self.add_deref(module, inst, local, offset)).is_some()
            } else {
                is_access = true;
                let is_local = |pointer| self.pointers[pointer].is_some();
                let stages =
                    SizedCopy::of(module, inst).is_some_and(|it| is_local(it.target) != is_local(it.source));
                self.locals[local as usize].is_staging &= stages;
                use_of(module, inst, index, offset).map(|it| self.add_use(local, it)).is_some()
            };
            self.locals[local as usize].escapes |= !is_understood;
        }
        self.accesses.extend(is_access.then_some(inst));
    }

    fn add_deref(&mut self, module: &Module, deref: Inst, local: u32, offset: i64) {
        self.pointers[module.result(deref)] = Some((local, offset));
        self.derefs.push(deref);
    }

    fn add_use(&mut self, local: u32, new: Use) {
        let local = &mut self.locals[local as usize];
        local.is_reinterpreted |= new.kind == UseKind::Copy;
        local.uses.push(new);
    }
}

/// What an instruction does through its operand at `index`, if slicing can rewrite that.
fn use_of(module: &Module, inst: Inst, index: usize, offset: i64) -> Option<Use> {
    let (types, ty) = (module.types(), module.pointer_of(module.operand(inst, index))?.pointee);
    // Without `Float16` a half can only be converted as it is loaded or stored, so it must stay in memory.
    let may_be_value = || types.scalar(ty) != Type::F16 || module.environment().enables(Capability::Float16);
    let size =
        || types.size(ty).filter(|&size| size <= MAX_SIZE.into() && is_data(types, ty) && may_be_value());
    let (kind, size) = match module.op(inst) {
        Op::Load(access) if access.is_plain() => (UseKind::Load(ty), size()? as u32),
        Op::Store(access) if access.is_plain() && index == 0 => (UseKind::Store(ty), size()? as u32),
        _ => (UseKind::Copy, SizedCopy::of(module, inst)?.size),
    };
    let start = u32::try_from(offset).ok()?;
    let end = start.checked_add(size).filter(|&end| size != 0 && end <= MAX_SIZE)?;
    Some(Use { kind, start, end })
}
