//! Reads variables, at module level and in functions.

use rspirv::spirv::Op as Opcode;
use tepui_ir::{
    Access, Binding, Decoration, DecorationKind, Error, Mode, Op, Pointer, Type, TypeKind, Value,
    VariableData,
};

use crate::annotations::Note;
use crate::binary::{Instruction, Result};
use crate::function::ScopeId;
use crate::ids::{Known, Meaning};
use crate::reader::Reader;

fn has_ids(note: &Note) -> bool {
    note.operands.opcode == Opcode::DecorateId
}

impl<'w> Reader<'w> {
    pub(crate) fn variable(&mut self, mut instruction: Instruction<'w>) -> Result<()> {
        let outcome = self.outcome(&mut instruction)?;
        let _storage_class = instruction.word()?;
        let pointer = self.module.types().as_pointer(outcome.ty);
        let (pointer, mode) = pointer
            .and_then(|pointer| Some((pointer, pointer.modes.single()?)))
            .ok_or_else(|| Error::invalid("a variable's type must be a pointer"))?;

        if (instruction.opcode, mode, pointer.pointee) == (Opcode::Variable, Mode::Function, Type::VOID) {
            // It holds nothing. Some compilers make one for the result of a `void` function.
            return self.ids.define(outcome.id, Meaning::Nothing).map(drop);
        }
        let (mut data, mut declared) = (VariableData::new("", mode, pointer.pointee), outcome.ty);
        if instruction.opcode == Opcode::UntypedVariableKHR {
            data.ty = instruction.optional().map_or(Ok(Type::VOID), |id| self.ids.ty(id))?;
            data.ty = if self.ignores_layout(mode) { self.module.types().bare(data.ty) } else { data.ty };
            data.mode = self.mode_holding(mode, data.ty);
            declared = self
                .intern(TypeKind::Pointer(Pointer::new(data.mode, Type::VOID).with_stride(pointer.stride)));
        }
        self.check_variable_pointer(data.ty)?;
        self.annotate_variable(outcome.id, &mut data)?;
        let initializer = instruction.optional();
        instruction.finish()?;

        let qualifiers = data.attributes.qualifiers;
        ensure!(
            (mode == Mode::Function) == self.flow.function.is_some(),
            "only Function variables are in functions"
        );
        let variable = match self.flow.function {
            Some(function) => {
                let local = self.module.add_local(function, "", data.ty);
                self.module[local] = data;
                local
            }
            None => {
                data.initializer = initializer.map(|id| self.global_initializer(id)).transpose()?;
                self.module.add_variable(data)
            }
        };
        self.module.validate_variable(variable)?;
        let no_deref_yet = Known { value: Value::default(), scope: ScopeId::NOWHERE, declared, qualifiers };
        self.ids.define(outcome.id, Meaning::Variable(variable, no_deref_yet))?;

        if let (Mode::Function, Some(initializer)) = (mode, initializer) {
            let operands = self.values(&[outcome.id, initializer])?;
            self.emit(Op::Store(Access::default().with(qualifiers)), &operands, &[])?;
        }
        Ok(())
    }

    fn global_initializer(&self, id: u32) -> Result<Value> {
        match self.ids.get(id).meaning {
            Meaning::Variable(..) => {
                Err(Error::unsupported("a module-level variable that starts as a pointer to another"))
            }
            _ => self.module_level_value(id),
        }
    }

    fn annotate_variable(&mut self, id: u32, data: &mut VariableData) -> Result<()> {
        let (mut set, mut binding) = (None, None);
        for note in self.notes_of(id) {
            match note.kind {
                None => data.name = note.name()?,
                Some(DecorationKind::DescriptorSet) => set = Some(note.literal()?),
                Some(DecorationKind::Binding) => binding = Some(note.literal()?),
                Some(_) if has_ids(&note) => {
                    if self.pending.variables.last() != Some(&id) {
                        self.pending.variables.push(id);
                    }
                }
                Some(kind) => self.attribute(&mut data.attributes, kind, note)?,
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
        for id in std::mem::take(&mut self.pending.variables) {
            let variable = self.ids.variable(id)?;
            for note in self.notes_of(id).into_iter().filter(has_ids) {
                let decoration = note.kind.map(|kind| self.decoration(kind, note.operands)).transpose()?;
                self.module[variable].attributes.decorations.extend(decoration);
            }
        }
        Ok(())
    }
}
