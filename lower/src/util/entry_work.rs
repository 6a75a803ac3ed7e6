//! Bounds the work of the passes that walk the code of each entry point separately, and so walk a shared function
//! once for each.

use tepui_ir::analysis::CallGraph;
use tepui_ir::{Error, Function, Module, SideTable};

const MOST_VISITS: usize = 1 << 24;

pub(crate) fn check_entry_work(module: &Module, calls: &CallGraph<'_>) -> Result<(), Error> {
    let entries = module.entry_points();
    if entries.len() == 1 || entries.len().saturating_mul(module.inst_count()) <= MOST_VISITS {
        return Ok(());
    }
    let mut sizes = SideTable::<Function, usize>::new();
    for function in module.functions() {
        sizes[function] = module.insts_within(module[function].body()).count();
    }
    let mut visits = 0;
    for entry in entries {
        visits +=
            calls.callees_first([entry.function])?.iter().map(|&function| sizes[function]).sum::<usize>();
        if visits > MOST_VISITS {
            let what =
                format!("entry points that reach more than {MOST_VISITS} instructions, counted for each");
            return Err(Error::unsupported(what));
        }
    }
    Ok(())
}
