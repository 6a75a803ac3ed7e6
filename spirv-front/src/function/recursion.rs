//! Finds recursion, which the IR does not allow.

use rustc_hash::FxHashSet;
use tepui_ir::analysis::CallGraph;
use tepui_ir::{Argument, Function, Op};

use crate::binary::Result;
use crate::reader::Reader;

/// Which ways calls go in the order of the functions. It spares most modules the search for a cycle.
///
/// A cycle needs a call that goes backwards, and one that goes forwards. Calls from the first function are left out until
/// something calls it, since compilers often put `main` first and every other function after its callees.
#[derive(Clone, Copy, Default)]
pub(crate) struct CallDirections {
    pub(super) first: Option<Function>,
    backwards: bool,
    forwards: bool,
}

impl tepui_ir::Reusable for CallDirections {}

impl CallDirections {
    pub(super) const UNKNOWN: Self = Self { first: None, backwards: true, forwards: true };

    pub(super) fn add(&mut self, caller: Option<Function>, callee: Function) {
        if Some(callee) == self.first {
            *self = Self::UNKNOWN;
        } else if caller != self.first {
            self.backwards |= Some(callee) <= caller;
            self.forwards |= Some(callee) >= caller;
        }
    }

    fn may_form_cycle(self) -> bool {
        self.backwards && self.forwards
    }
}

impl Reader<'_> {
    /// Refuses recursion in what an entry point or an export reaches. Vulkan allows it elsewhere and the IR does not, so a
    /// module that has it there loses the functions that nothing reaches.
    pub(crate) fn check_recursion(&mut self) -> Result<()> {
        if !self.flow.calls.may_form_cycle() {
            return Ok(());
        }
        self.offset = self.words.len();
        let (module, calls) = (&*self.module, CallGraph::new(self.module));
        if calls.callees_first(module.functions()).is_ok() {
            return Ok(());
        }
        let mut roots: Vec<_> = module.entry_points().iter().map(|entry| entry.function).collect();
        roots.extend(module.iter_functions().filter(|&function| module[function].is_exported()));
        for inst in module.insts(module.globals()) {
            let Op::Intrinsic(row) = module.op(inst) else { continue };
            roots.extend(module[row].arguments.iter().filter_map(|argument| match *argument {
                Argument::Function(named) => Some(named),
                _ => None,
            }));
        }
        let reached: FxHashSet<_> = calls.callees_first(roots)?.into_iter().collect();
        for function in self.module.functions().into_iter().filter(|function| !reached.contains(function)) {
            self.module.remove_function(function);
        }
        Ok(())
    }
}
