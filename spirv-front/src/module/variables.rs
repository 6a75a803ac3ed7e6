//! Reads variables, at module level and in functions.

use std::collections::BTreeSet;

use rspirv::spirv::Op as Opcode;
use tepui_ir::{
    Access, Alignment, Binding, Builder, Decoration, DecorationKind, Error, Mode, Modes, Op, Pointer,
    Qualifiers, Type, TypeKind, Value, VariableData, Version,
};

use crate::annotations::Annotation;
use crate::binary::{Instruction, Result};
use crate::function::ScopeId;
use crate::ids::{IdKind, ValueInfo};
use crate::reader::Reader;

fn has_ids(annotation: &Annotation) -> bool {
    annotation.operands.opcode == Opcode::DecorateId
}

impl<'w> Reader<'w> {
    pub(crate) fn variable(&mut self, mut instruction: Instruction<'w>) -> Result<()> {
        let result = self.result_id(&mut instruction)?;
        let _storage_class = instruction.word()?;
        let pointer = self.module.types().as_pointer(result.ty);
        let (pointer, mode) = pointer
            .and_then(|pointer| Some((pointer, pointer.modes.single()?)))
            .ok_or_else(|| Error::invalid("a variable's type must be a pointer"))?;

        if (instruction.opcode, mode, pointer.pointee) == (Opcode::Variable, Mode::Function, Type::VOID) {
            // It holds nothing. Some compilers make one for the result of a `void` function.
            return self.ids.define(result.id, IdKind::Nothing).map(drop);
        }
        let (mut data, mut declared) = (VariableData::new("", mode, pointer.pointee), result.ty);
        if instruction.opcode == Opcode::UntypedVariableKHR {
            data.ty = instruction.optional().map_or(Ok(Type::VOID), |id| self.ids.ty(id))?;
            data.ty = if self.ignores_layout(mode) { self.module.types().bare(data.ty) } else { data.ty };
            data.mode = self.mode_holding(mode, data.ty);
            declared = self
                .intern(TypeKind::Pointer(Pointer::new(data.mode, Type::VOID).with_stride(pointer.stride)));
        }
        if Modes::EXTERNAL.has(mode) && self.module.types().holds_handle(data.ty) {
            return Err(Error::unsupported("an image, sampler or other handle as a member of a block"));
        }
        self.check_variable_pointer(data.ty)?;
        self.annotate_variable(result.id, &mut data)?;
        let initializer = instruction.optional();
        instruction.finish()?;

        let target =
            initializer.filter(|_| !self.module.is_kernel()).and_then(|id| self.ids.variable(id).ok());
        if mode == Mode::Function || target.is_some() {
            // Its initializer becomes a store.
            data.attributes.qualifiers -= Qualifiers::NON_WRITABLE;
        }
        let qualifiers = data.attributes.qualifiers;
        ensure!(
            (mode == Mode::Function) == self.flow.function.is_some(),
            "only Function variables are in functions"
        );
        let variable = match self.flow.function {
            Some(function) => {
                let local = self.module.add_variable(data);
                self.module.make_local(local, function);
                local
            }
            None => {
                let constant = initializer.filter(|_| target.is_none());
                data.initializer = constant.map(|id| self.value(id)).transpose()?;
                // llvm-spirv starts a `local` struct as a composite of undefined members, which says nothing.
                data.initializer.take_if(|value| mode == Mode::Shared && self.module.is_all_undef(*value));
                let variable = self.module.add_variable(data);
                if let Some(target) = target {
                    self.deferred.pointers_to_variables.push((variable, target, self.offset));
                }
                variable
            }
        };
        self.module.validate_variable(variable)?;
        let no_deref_yet =
            ValueInfo { value: Value::default(), scope: ScopeId::NOWHERE, declared, qualifiers };
        self.ids.define(result.id, IdKind::Variable(variable, no_deref_yet))?;

        if let (Mode::Function, Some(initializer)) = (mode, initializer) {
            let operands = self.values(&[result.id, initializer])?;
            self.emit(Op::Store(Access::default().with(qualifiers)), &operands, &[])?;
        }
        Ok(())
    }

    /// A deref is no module-level value, so each entry point stores the pointers that variables start as.
    pub(super) fn store_initial_pointers(&mut self) -> Result<()> {
        let lists_privates = self.module.environment().version >= Version(1, 4);
        for (variable, target, offset) in std::mem::take(&mut self.deferred.pointers_to_variables) {
            self.offset = offset;
            let (holder, pointee) = (&self.module[variable], &self.module[target]);
            let fits = |held: &Pointer| (held.modes, held.pointee) == (pointee.mode.into(), pointee.ty);
            let held = self.module.types().as_pointer(holder.ty).filter(fits);
            let held = held.filter(|_| holder.mode == Mode::Private);
            let held = held.ok_or_else(|| Error::invalid("its initializer does not have its type"))?;
            let has_exports = || self.module.iter_functions().any(|it| self.module[it].is_exported());
            if holder.linkage().is_some() || self.module.may_have_linkage() && has_exports() {
                return Err(Error::unsupported("a private variable that starts as a pointer, in a library"));
            }
            let entries = self.module.entry_points().iter();
            let users = entries.filter(|it| !lists_privates || it.interface.contains(&variable));
            for function in users.map(|entry| entry.function).collect::<BTreeSet<_>>() {
                let start = self.module.start_of(self.module[function].body());
                let b = &mut Builder::new(self.module, start);
                let (destination, pointer) = (b.deref_var(variable), b.deref_var(target));
                let pointer = b.deref_cast(pointer, held, Alignment::default());
                b.store(destination, pointer);
            }
        }
        Ok(())
    }

    fn annotate_variable(&mut self, id: u32, data: &mut VariableData) -> Result<()> {
        let (mut set, mut binding) = (None, None);
        let mut annotations = self.annotations_of(id);
        while let Some(annotation) = annotations.next(self) {
            match annotation.kind {
                None => data.name = annotation.name()?,
                Some(DecorationKind::DescriptorSet) => set = Some(annotation.literal()?),
                Some(DecorationKind::Binding) => binding = Some(annotation.literal()?),
                Some(_) if has_ids(&annotation) => {
                    if self.deferred.variables.last() != Some(&id) {
                        self.deferred.variables.push(id);
                    }
                }
                Some(kind) => self.attribute(&mut data.attributes, kind, annotation)?,
            }
        }
        let alone = |kind, number| Decoration { kind, arguments: vec![tepui_ir::Argument::Literal(number)] };
        match (set, binding) {
            (Some(set), Some(binding)) => data.binding = Some(Binding { set, binding }),
            (Some(set), None) => data.attributes.decorations.push(alone(DecorationKind::DescriptorSet, set)),
            (None, Some(binding)) => {
                data.attributes.decorations.push(alone(DecorationKind::Binding, binding))
            }
            (None, None) => {}
        }
        Ok(())
    }

    /// Adds the decorations that may name later variables, such as `CounterBuffer`.
    pub(super) fn finish_variables(&mut self) -> Result<()> {
        self.offset = self.words.len();
        for id in std::mem::take(&mut self.deferred.variables) {
            let variable = self.ids.variable(id)?;
            let mut annotations = self.annotations_of(id);
            while let Some(annotation) = annotations.next(self) {
                if let Some(kind) = annotation.kind.filter(|_| has_ids(&annotation)) {
                    let decoration = self.decoration(kind, annotation.operands)?;
                    self.module[variable].attributes.decorations.push(decoration);
                }
            }
        }
        Ok(())
    }
}
