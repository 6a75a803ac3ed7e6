//! Measures the shared memory that some of a module's variables take.

use std::collections::HashMap;

use crate::ir::{Mode, Modes, Variable};
use crate::{Module, lower};

pub(super) struct SharedMemory<'m> {
    module: &'m Module,
    /// The size of each set of variables that has been measured. Entry points often use the same ones.
    sizes: HashMap<Vec<Variable>, Option<u64>>,
    /// A copy of the module with no code, made when it is first needed. Each measurement lays out a copy of this.
    declarations: Option<Module>,
}

impl<'m> SharedMemory<'m> {
    pub(super) fn of(module: &'m Module) -> Self {
        Self { module, sizes: HashMap::from([(Vec::new(), Some(0))]), declarations: None }
    }

    pub(super) fn total(&mut self) -> Option<u64> {
        let mut all: Vec<_> = self.module.variables().map(|(variable, _)| variable).collect();
        all.sort_unstable();
        self.size_of(all)
    }

    /// The bytes that the shared variables among these take. They must be in ascending order.
    ///
    /// Variables that have offsets keep them, gaps included. Others are packed alone, by std430's rules.
    pub(super) fn size_of(&mut self, variables: impl IntoIterator<Item = Variable>) -> Option<u64> {
        let shared: Vec<_> =
            variables.into_iter().filter(|&it| self.module[it].mode == Mode::Shared).collect();
        if let Some(&size) = self.sizes.get(&shared) {
            return size;
        }
        let mut packed = self.declarations.get_or_insert_with(|| without_code(self.module)).clone();
        packed.retain_variables(|variable, _| shared.binary_search(&variable).is_ok());
        // Memory that cannot be laid out only has no size to report.
        let _ = lower::assign_layout(&mut packed, Modes::SHARED, &lower::LayoutRules::std430());
        let size = packed.variables().try_fold(0, |size: u64, (_, data)| {
            Some(size.max(u64::from(data.offset?.fixed()?) + packed.types().size(data.ty)?))
        });
        self.sizes.insert(shared, size);
        size
    }
}

fn without_code(module: &Module) -> Module {
    let mut copy = module.clone();
    copy.entry_points_mut().clear();
    copy.functions().into_iter().for_each(|function| copy.remove_function(function));
    copy
}
