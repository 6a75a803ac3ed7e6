//! Removes the non-semantic instructions and the decorations that refer to a lowered pointer or a replaced buffer.

use tepui_ir::{Argument, Inst, Intrinsic, Mode, Modes, Module, Op, Values, Variable};

use super::Lowerer;
use crate::Resources;

/// Whether the variable is a buffer of these modes whose descriptor `resources` replaces.
pub(super) fn is_replaced(module: &Module, modes: Modes, resources: &dyn Resources, it: Variable) -> bool {
    let mode = module[it].mode;
    matches!(mode, Mode::Ubo | Mode::Ssbo) && modes.has(mode) && resources.covers(module, it)
}

impl Lowerer<'_> {
    fn names_replaced(&self, module: &Module, arguments: &[Argument]) -> bool {
        let is_gone = |named| self.resources.is_some_and(|it| is_replaced(module, self.modes, it, named));
        arguments.iter().any(|it| matches!(*it, Argument::Variable(named) if is_gone(named)))
    }

    /// Removes the module-level instructions and the decorations, such as `CounterBuffer`, that name a replaced
    /// buffer.
    pub(super) fn drop_references(&mut self, module: &mut Module) {
        if self.resources.is_none() {
            return;
        }
        for inst in Vec::from_iter(module.insts(module.globals())) {
            if let Op::Intrinsic(intrinsic) = module.op(inst) {
                self.drop_non_semantic(module, inst, intrinsic);
            }
        }
        for variable in Vec::from_iter(module.variables().map(|(variable, _)| variable)) {
            let mut decorations = module[variable].attributes.decorations.clone();
            decorations.retain(|decoration| !self.names_replaced(module, &decoration.arguments));
            module[variable].attributes.decorations = decorations;
        }
    }

    /// Removes a non-semantic instruction that refers to a lowered pointer, a replaced buffer or the result of
    /// another removed instruction. Returns whether it did.
    pub(super) fn drop_non_semantic(&mut self, module: &mut Module, inst: Inst, id: Intrinsic) -> bool {
        let row = &module[id];
        // `DebugPrintf` is non-semantic too, but its output must not vanish in silence.
        let is_droppable = row.name.strip_prefix("ext.NonSemantic.").is_some_and(|set| set != "DebugPrintf");
        let goes =
            |&operand: &_| self.dropped[operand] || self.holds_pointer(module, module.type_of(operand));
        if !is_droppable
            || !(self.names_replaced(module, &row.arguments) || module.operands(inst).iter().any(goes))
        {
            return false;
        }
        let mut placeholders = Values::from(module.results(inst));
        for value in placeholders.iter_mut() {
            *value = module.undef(module.type_of(*value));
            self.dropped[*value] = true;
        }
        module.replace(inst, &placeholders);
        true
    }
}
