//! Finds the module-level values that are used other than as operands.

use super::Module;
use crate::{Argument, Decoration, Extent, Value};

impl Module {
    /// Visits each value that a type, a variable, an entry point, a decoration or an intrinsic's row names.
    ///
    /// Types and intrinsics count even if nothing has them any more.
    pub fn for_each_declared_value(&self, mut visit: impl FnMut(Value)) {
        let mut visit = |value| visit(self.resolve(value));
        for ty in self.types.iter() {
            self.mentions(ty, |_| {}, &mut visit);
        }
        for data in self.variables.values() {
            data.initializer.into_iter().for_each(&mut visit);
            if let Some(Extent::Symbolic(offset)) = data.offset {
                visit(offset);
            }
        }
        self.entry_points.iter().flat_map(|entry| entry.workgroup_size).flatten().for_each(&mut visit);

        let of_variables = self.variables.values().flat_map(|data| &data.attributes.decorations);
        let of_functions = self.functions.values().flat_map(|data| &data.decorations);
        let decorations = of_variables.chain(of_functions).chain(self.decorations.values().flatten());
        let arguments = (decorations.flat_map(|decoration: &Decoration| &decoration.arguments))
            .chain(self.entry_points.iter().flat_map(|entry| &entry.modes).flat_map(|mode| &mode.arguments))
            .chain(self.intrinsics.rows.iter().flat_map(|row| &row.arguments));
        for argument in arguments {
            if let Argument::Value(value) = *argument {
                visit(value);
            }
        }
    }
}
