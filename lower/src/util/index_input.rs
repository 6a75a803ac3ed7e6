//! Reads an invocation's index from a built-in input, both before and after inputs are lowered.

use tepui_ir::{Builder, BuiltIn, Mode, Module, Op, Type, Value, Variable, VariableData};

/// A built-in input that is one 32-bit integer.
pub(crate) struct IndexInput {
    built_in: BuiltIn,
    /// The name for its variable, if one has to be declared.
    name: &'static str,
    variable: Option<Variable>,
}

impl IndexInput {
    pub(crate) fn new(module: &Module, built_in: BuiltIn, name: &'static str) -> Self {
        let is_it = |data: &VariableData| {
            data.attributes.built_in == Some(built_in)
                && data.mode == Mode::Input
                && matches!(data.ty, Type::U32 | Type::I32)
        };
        let variable = module.variables().find(|(_, data)| is_it(data)).map(|(variable, _)| variable);
        Self { built_in, name, variable }
    }

    /// Its value as a `u32`: from a variable, which SPIR-V can express, unless inputs have been lowered.
    pub(crate) fn read(&mut self, b: &mut Builder<'_>) -> Value {
        if b.properties().lowered.has(Mode::Input) {
            return b.typed(Op::SystemValue(self.built_in), &[], Type::U32);
        }
        let declared = || VariableData::new(self.name, Mode::Input, Type::U32).built_in(self.built_in);
        let variable = *self.variable.get_or_insert_with(|| b.add_variable(declared()));
        let pointer = b.deref_var(variable);
        let index = b.load(pointer);
        b.reinterpret(index, Type::U32)
    }
}
