//! Reads `NonSemantic.Shader.DebugInfo`.
//!
//! `DebugScope` and `DebugLine` change the current location. `DebugDeclare` and `DebugValue` become records, and every
//! other instruction a node. None of them makes code: a record names its value as it is, without bringing it into scope.

use tepui_ir::{
    Cursor, DebugKind, DebugNode, DebugOperand, DebugRecord, DebugTarget, Location, Mode, SourceRange, Type,
};
use tepui_spirv::debug_info::{DECLARE, FUNCTION_DEFINITION, LINE, NO_LINE, NO_SCOPE, SCOPE, VALUE};

use crate::binary::{Instruction, Result};
use crate::function::hlsl::HLSL;
use crate::ids::IdKind;
use crate::reader::Reader;

/// An operand of a node that names a later id.
pub(crate) struct ForwardReference {
    node: DebugNode,
    index: usize,
    id: u32,
    /// The offset of the node's instruction.
    offset: usize,
}

impl Reader<'_> {
    #[inline(never)]
    pub(crate) fn debug_info(&mut self, id: u32, number: u32, mut instruction: Instruction) -> Result<()> {
        if !matches!(number, SCOPE | NO_SCOPE | LINE | NO_LINE | DECLARE | VALUE | FUNCTION_DEFINITION) {
            return self.add_debug_node(id, DebugKind(number), instruction.rest);
        }
        self.ids.define(id, IdKind::Nothing)?;
        // Outside a function, these apply to nothing.
        let Some(function) = self.flow.function else { return Ok(()) };
        match number {
            SCOPE => {
                let scope = self.debug_node(instruction.word()?)?;
                let inlined_at = instruction.optional().map(|id| self.debug_node(id)).transpose()?;
                let inlined_at = inlined_at.filter(|&call| self.module[call].kind != DebugKind::InfoNone);
                self.change_location(|it| (it.scope, it.inlined_at) = (Some(scope), inlined_at));
            }
            NO_SCOPE => self.change_location(|it| (it.scope, it.inlined_at) = (None, None)),
            LINE => self.debug_line(instruction)?,
            NO_LINE => self.set_line(Location::new("", 0, 0)),
            FUNCTION_DEFINITION => {
                let node = self.debug_node(instruction.word()?)?;
                self.module.set_debug_function(function, node);
            }
            _ => self.debug_record(number == DECLARE, instruction)?,
        }
        Ok(())
    }

    /// Moves to another line in the current scope.
    #[cold]
    pub(crate) fn set_line(&mut self, mut line: Location) {
        self.change_location(|it| {
            (line.scope, line.inlined_at) = (it.scope, it.inlined_at);
            *it = line;
        });
    }

    fn change_location(&mut self, change: impl FnOnce(&mut Location)) {
        let nowhere = Location::new("", 0, 0);
        let mut location = self.location.map_or(&nowhere, |current| &self.module[current]).clone();
        change(&mut location);
        self.location = (location != nowhere).then(|| self.module.intern_location(location));
    }

    fn debug_line(&mut self, mut instruction: Instruction) -> Result<()> {
        let source = self.debug_node(instruction.word()?)?;
        let [line, end_line, column, end_column] = instruction
            .words()?
            .map(|id| self.constant_word(id).ok_or_else(|| self.ids.is_not(id, "a constant")));
        let mut location =
            Location::new(self.module[source].name().cloned().unwrap_or_default(), line?, column?);
        location.range = Some(SourceRange { source, end_line: end_line?, end_column: end_column? });
        self.set_line(location);
        Ok(())
    }

    fn debug_record(&mut self, is_declaration: bool, mut instruction: Instruction) -> Result<()> {
        let [variable, target, expression] = instruction.words()?;
        let (variable, expression) = (self.debug_node(variable)?, self.debug_node(expression)?);
        let mut target = match self.ids.get(target).kind {
            IdKind::Variable(variable, _) if is_declaration => DebugTarget::Variable(variable),
            IdKind::Value(info) if is_declaration => DebugTarget::Pointee(info.value),
            IdKind::Value(info) => DebugTarget::Value(info.value),
            _ => DebugTarget::Unknown,
        };
        let path: Vec<_> = instruction.rest.iter().map_while(|&index| self.constant_word(index)).collect();
        if path.len() < instruction.rest.len() {
            // With a computed index, all that is known is that some element has changed.
            target = DebugTarget::Unknown;
        }
        let expression = Some(expression).filter(|&it| !self.module[it].operands.is_empty());
        let record = DebugRecord { variable, path: path.into(), target, expression, location: self.location };
        self.module.add_debug_record(Cursor::End(self.scopes.region()), record);
        Ok(())
    }

    fn debug_node(&self, id: u32) -> Result<DebugNode> {
        match self.ids.get(id).kind {
            IdKind::Debug(node) => Ok(node),
            _ => Err(self.ids.is_not(id, "debug information")),
        }
    }

    fn add_debug_node(&mut self, id: u32, kind: DebugKind, ids: &[u32]) -> Result<()> {
        let operands = ids.iter().map(|&id| self.debug_operand(id)).collect::<Result<_>>()?;
        let node = self.module.add_debug_node(kind, operands);
        self.has_hlsl_unit |= self.module[node].language() == Some(HLSL);
        for (index, &id) in ids.iter().enumerate() {
            if let IdKind::Undefined = self.ids.get(id).kind {
                self.deferred.debug_references.push(ForwardReference {
                    node,
                    index,
                    id,
                    offset: self.offset,
                });
            }
        }
        self.ids.define(id, IdKind::Debug(node)).map(drop)
    }

    fn debug_operand(&self, id: u32) -> Result<DebugOperand> {
        let module = &*self.module;
        Ok(match self.ids.get(id).kind {
            IdKind::Debug(node) => DebugOperand::Node(node),
            IdKind::String(_) => DebugOperand::Text(self.string(id)?),
            IdKind::Type(Type::VOID) => DebugOperand::Void,
            IdKind::Variable(variable, _) if module[variable].mode != Mode::Function => {
                DebugOperand::Variable(variable)
            }
            IdKind::Value(info) => match self.constant_word(id) {
                Some(number) if module.type_of(info.value) == Type::U32 => DebugOperand::Number(number),
                _ => DebugOperand::Value(info.value),
            },
            _ => DebugOperand::Unknown,
        })
    }

    /// Fills in the operands of nodes that named later ids.
    pub(crate) fn finish_debug_info(&mut self) -> Result<()> {
        while let Some(ForwardReference { node, index, id, offset }) = self.deferred.debug_references.pop() {
            self.offset = offset;
            ensure!(!matches!(self.ids.get(id).kind, IdKind::Undefined), "%{id} is never defined");
            self.module[node].operands[index] = self.debug_operand(id)?;
        }
        Ok(())
    }
}
