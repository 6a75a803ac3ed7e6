//! Which functions run where there are derivatives.

use tepui_ir::analysis::CallGraph;
use tepui_ir::{Builder, Error, Function, Module, SideTable};

/// For each function, whether an entry point without derivatives reaches it, and whether one with them does.
pub(super) struct Stages(SideTable<Function, [bool; 2]>);

impl Stages {
    pub(super) fn of(module: &Module) -> Result<Self, Error> {
        module.require_whole_program()?;
        let (calls, mut reached) = (CallGraph::new(module), SideTable::<Function, [bool; 2]>::new());
        for has_derivatives in [false, true] {
            let entries =
                module.entry_points().iter().filter(|entry| entry.has_derivatives() == has_derivatives);
            for function in calls.callees_first(entries.map(|entry| entry.function))? {
                reached[function][usize::from(has_derivatives)] = true;
            }
        }
        Ok(Self(reached))
    }

    /// Whether the builder's function can take derivatives. One that nothing calls is taken at its word.
    pub(super) fn has_derivatives(&self, b: &Builder<'_>) -> Result<bool, Error> {
        match b.function().map_or([false; 2], |function| self.0[function]) {
            [true, true] => Err(Error::missing_pass(
                "one copy of this function for stages with derivatives, and one for those without",
                "inline-all-functions",
            )),
            [without, _] => Ok(!without),
        }
    }
}
