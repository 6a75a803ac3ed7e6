//! Declares variables, at module level and in functions.

use rspirv::spirv::Op as Opcode;
use tepui_ir::{Constant, DecorationKind, Error, Mode, Pointer, Qualifiers, Type, Value, Variable};

use crate::annotations::Target;
use crate::section::{Id, Words};
use crate::writer::{Result, Writer};

impl Writer<'_> {
    /// Gives the module's variables their ids, since one's decoration may name a later one.
    pub(super) fn number_variables(&mut self) {
        for (variable, _) in self.module.variables() {
            self.variables[variable] = self.fresh_id();
        }
    }

    pub(super) fn declare_variables(&mut self) -> Result<()> {
        self.module.variables().try_for_each(|(variable, data)| {
            if self.is_declared_early[variable] {
                Ok(())
            } else if data.decorating_variables().next().is_some() {
                self.declare_out_of_turn(variable, self.variables[variable])
            } else {
                self.variable(variable)
            }
        })
    }

    /// Declares a variable whose address a module-level instruction takes.
    pub(crate) fn declare_early(&mut self, variable: Variable) -> Result<()> {
        if self.is_declared_early[variable] { Ok(()) } else { self.declare_out_of_turn(variable, 1) }
    }

    /// Declares a variable after those that its decorations name, such as its `CounterBuffer`, as `OpDecorateId` demands.
    /// The variables with ids below `turn` have had their turn.
    #[cold]
    fn declare_out_of_turn(&mut self, variable: Variable, turn: Id) -> Result<()> {
        let module = self.module;
        self.is_declared_early[variable] = true;
        let mut waiting = vec![(variable, module[variable].decorating_variables())];
        while let Some((variable, named)) = waiting.last_mut() {
            if let Some(next) = named.find(|&it| self.variables[it] >= turn && !self.is_declared_early[it]) {
                self.is_declared_early[next] = true;
                waiting.push((next, module[next].decorating_variables()));
            } else {
                self.variable(*variable)?;
                waiting.pop();
            }
        }
        Ok(())
    }

    pub(crate) fn declare_local(&mut self, local: Variable) -> Result<()> {
        self.variables[local] = self.fresh_id();
        self.variable(local)
    }

    fn variable(&mut self, variable: Variable) -> Result<()> {
        let name = &self.module[variable].name;
        self.declare_variable(variable).map_err(|error| error.at(format!("variable {name:?}")))
    }

    /// Shared memory can start only as zeros, and Vulkan wants that spelled as `OpConstantNull`.
    fn null_initializer(&mut self, value: Value, variable: Pointer) -> Result<Id> {
        if !self.module.is_zero(value) {
            return Err(Error::unsupported("shared memory that starts as anything but zeros"));
        }
        let ty = self.pointee(variable);
        match self.module.constant(value) {
            Some(Constant::Zero) => self.constant_as(value, ty),
            _ => self.declare_constant(Opcode::ConstantNull, ty, &[]),
        }
    }

    /// The type that a variable's id has.
    #[inline]
    pub(crate) fn declared_pointer(&self, variable: Variable) -> Pointer {
        let data = &self.module[variable];
        let passed = (data.mode == Mode::Shared).then(|| self.lookahead.passed_as.get(&variable)).flatten();
        passed.copied().unwrap_or(Pointer::new(data.mode, data.ty))
    }

    fn declare_variable(&mut self, variable: Variable) -> Result<()> {
        let (data, id) = (&self.module[variable], self.variables[variable]);
        let pointer = Pointer::new(data.mode, data.ty);
        let declared = self.declared_pointer(variable);
        let operands = [self.pointer_type(declared)?, id, self.storage_class(pointer.modes)?];
        let initializer = match data.initializer {
            Some(value) if data.mode == Mode::Shared => Some(self.null_initializer(value, pointer)?),
            Some(value) => Some(self.value_as(self.module.resolve(value), self.pointee(pointer))?),
            None => None,
        };
        self.name(Target::Whole(id), &data.name);
        if let Some(binding) = data.binding {
            self.decorate(Target::Whole(id), DecorationKind::DescriptorSet, [binding.set]);
            self.decorate(Target::Whole(id), DecorationKind::Binding, [binding.binding]);
        }
        // A local is initialized by a store, which would break that promise, and a private variable may make it only
        // from SPIR-V 1.4.
        let cannot_promise = data.mode == Mode::Function
            || data.mode == Mode::Private && self.module.environment().version < tepui_ir::Version(1, 4);
        if cannot_promise && data.attributes.qualifiers.contains(Qualifiers::NON_WRITABLE) {
            let mut attributes = data.attributes.clone();
            attributes.qualifiers -= Qualifiers::NON_WRITABLE;
            self.attributes(Target::Whole(id), &attributes)?;
        } else {
            self.attributes(Target::Whole(id), &data.attributes)?;
        }
        let is_untyped = declared.pointee == Type::VOID;
        let opcode = if is_untyped { Opcode::UntypedVariableKHR } else { Opcode::Variable };
        let data_type = (is_untyped && data.ty != Type::VOID).then(|| self.type_id(data.ty)).transpose()?;
        let section = if data.mode == Mode::Function { &mut self.code } else { &mut self.declarations };
        match (data_type, initializer) {
            (None, None) => section.add(opcode, operands),
            _ => section.add_list(
                opcode,
                operands,
                &data_type.into_iter().chain(initializer).collect::<Words>(),
            ),
        }
        Ok(())
    }
}
