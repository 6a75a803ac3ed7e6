//! Puts a [`Step::CheckUniform`] before each access that needs a dynamically uniform descriptor or index.

use tepui_ir::analysis::DerefPath;
use tepui_ir::{Access, Addressing, Error, Inst, Modes, Op, Qualifiers, TypeKind, Value};

use super::state::Compiler;
use crate::program::step::{Span, Step, UniformKind};

impl Compiler<'_> {
    /// Notes whether a result leads to the same descriptor in all invocations, or else checks an access.
    pub(super) fn uniformity(&mut self, inst: Inst, operands: &[Value], spans: &[Span]) -> Result<(), Error> {
        let (module, op) = (self.module, self.module.op(inst));
        let is_fixed = |value: &Value| self.has_fixed_descriptor[*value] || module.is_module_level(*value);
        let gives_fixed = match op {
            Op::DerefVar(_) => true,
            Op::DerefArray
                if module.pointer_of(operands[0]).is_some_and(|it| self.is_descriptor_array(it)) =>
            {
                operands.iter().all(is_fixed)
            }
            Op::ResourceIndex(_) | Op::HandleAt(_) | Op::SampledImage => operands.iter().all(is_fixed),
            Op::ImageOf | Op::TexelPointer | Op::BufferIndex => is_fixed(&operands[0]),
            Op::Load(_) if module.modes_of(operands[0]) == Modes::UNIFORM => is_fixed(&operands[0]),
            _ if op.is_deref() => is_fixed(&operands[0]),
            _ => return self.check_access(op, inst, operands, spans),
        };
        self.has_fixed_descriptor[module.result(inst)] = gives_fixed;
        Ok(())
    }

    fn check_access(&mut self, op: Op, inst: Inst, operands: &[Value], spans: &[Span]) -> Result<(), Error> {
        let module = self.module;
        let is_marked = |access: Access| access.qualifiers.contains(Qualifiers::NON_UNIFORM);
        match op {
            Op::Copy(target, source) => {
                self.check_pointer(operands[0], spans[0], is_marked(target))?;
                self.check_pointer(operands[1], spans[1], is_marked(source))
            }
            Op::Load(_) | Op::Store(_) | Op::Atomic(_) | Op::ArrayLength | Op::Image(_) => {
                self.check_pointer(operands[0], spans[0], module.is_non_uniform(inst))
            }
            _ => {
                if op.site().is_some_and(|site| module[site].addressing == Addressing::Indexed)
                    && !module.is_non_uniform(inst)
                    && !self.has_fixed_descriptor[operands[0]]
                {
                    self.emit(Step::CheckUniform(spans[0].start, UniformKind::BufferIndex));
                }
                Ok(())
            }
        }
    }

    /// Checks the pointer or the handle that an access goes through.
    fn check_pointer(&mut self, value: Value, span: Span, is_marked: bool) -> Result<(), Error> {
        let module = self.module;
        let modes = module.pointer_of(value).map_or(Modes::IMAGE, |pointer| pointer.modes);
        if modes == Modes::PUSH_CONSTANT {
            return self.check_push_constant_indices(value);
        }
        let has_descriptor = modes.intersects(Modes::UBO | Modes::SSBO | Modes::IMAGE);
        if has_descriptor && !is_marked && !self.has_fixed_descriptor[value] {
            span.range()
                .for_each(|register| self.emit(Step::CheckUniform(register, UniformKind::Descriptor)));
        }
        Ok(())
    }

    /// The rule, VUID-RuntimeSpirv-None-04745, is about arrays. An index into a matrix or a vector may vary.
    fn check_push_constant_indices(&mut self, pointer: Value) -> Result<(), Error> {
        let module = self.module;
        for &step in DerefPath::new(module, pointer).steps() {
            let parent = module.pointer_of(module.operand(step, 0));
            if module.op(step) == Op::DerefArray
                && parent.is_some_and(|parent| {
                    matches!(module.types().kind(parent.pointee), TypeKind::Array { .. })
                })
                && !module.is_module_level(module.operand(step, 1))
            {
                let index = self.span(module.operand(step, 1))?;
                self.emit(Step::CheckUniform(index.start, UniformKind::PushConstantIndex));
            }
        }
        Ok(())
    }
}
