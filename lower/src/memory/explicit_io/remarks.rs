//! Drops what only remarks on a pointer or a buffer that lowering takes away.

use tepui_ir::{Argument, Inst, Intrinsic, Mode, Module, Op, Values, Variable};

use super::Lowerer;

impl Lowerer<'_> {
    /// Whether the variable is a buffer that the caller's own descriptor layout takes the place of.
    fn is_replaced(&self, module: &Module, variable: Variable) -> bool {
        let mode = module[variable].mode;
        matches!(mode, Mode::Ubo | Mode::Ssbo)
            && self.modes.has(mode)
            && self.resources.is_some_and(|resources| resources.covers(module, variable))
    }

    fn names_replaced(&self, module: &Module, arguments: &[Argument]) -> bool {
        arguments.iter().any(|it| matches!(*it, Argument::Variable(named) if self.is_replaced(module, named)))
    }

    /// Drops the module-level instructions and the decorations, such as `CounterBuffer`, that name such a buffer.
    pub(super) fn drop_module_remarks(&mut self, module: &mut Module) {
        if self.resources.is_none() {
            return;
        }
        for inst in Vec::from_iter(module.insts(module.globals())) {
            if let Op::Intrinsic(intrinsic) = module.op(inst) {
                self.drop_remark(module, inst, intrinsic);
            }
        }
        for variable in Vec::from_iter(module.variables().map(|(variable, _)| variable)) {
            let mut decorations = module[variable].attributes.decorations.clone();
            decorations.retain(|decoration| !self.names_replaced(module, &decoration.arguments));
            module[variable].attributes.decorations = decorations;
        }
    }

    /// Drops a non-semantic instruction that names something that goes, and says whether it did.
    pub(super) fn drop_remark(&mut self, module: &mut Module, inst: Inst, intrinsic: Intrinsic) -> bool {
        let row = &module[intrinsic];
        // What a shader prints would be missed.
        let is_remark = row.name.strip_prefix("ext.NonSemantic.").is_some_and(|set| set != "DebugPrintf");
        let goes =
            |&operand: &_| self.dropped[operand] || self.holds_pointer(module, module.type_of(operand));
        if !is_remark
            || !(self.names_replaced(module, &row.arguments) || module.operands(inst).iter().any(goes))
        {
            return false;
        }
        let mut stand_ins = Values::from(module.results(inst));
        for value in stand_ins.iter_mut() {
            *value = module.undef(module.type_of(*value));
            self.dropped[*value] = true;
        }
        module.replace(inst, &stand_ins);
        true
    }
}
