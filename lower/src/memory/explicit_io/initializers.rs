//! Turns the initializers of private variables into stores, since lowered memory has no initializers.

use std::collections::BTreeSet;

use tepui_ir::analysis::CallGraph;
use tepui_ir::{Builder, Error, Function, GrowthLimit, Mode, Module, Qualifiers, SideTable, Value, Variable};

use crate::util::entry_work::check_entry_work;
use crate::util::extent::variables_of;

/// Makes each entry point start by storing the initializers of the variables that its code names.
pub(super) fn store_initializers(module: &mut Module, growth: GrowthLimit) -> Result<(), Error> {
    let (mut initializers, mut has_any) = (SideTable::<Variable, Option<Value>>::new(), false);
    for variable in variables_of(module, Mode::Private) {
        initializers[variable] = module[variable].initializer.take();
        has_any |= initializers[variable].is_some();
        module[variable].attributes.qualifiers -= Qualifiers::NON_WRITABLE;
    }
    if !has_any {
        return Ok(());
    }
    let calls = CallGraph::new(module);
    check_entry_work(module, &calls)?;
    let entries: BTreeSet<Function> = module.entry_points().iter().map(|entry| entry.function).collect();
    // Stores at the start of a function that is also called would reset the variables on each call.
    let mut is_called = SideTable::<Function, bool>::new();
    module
        .iter_functions()
        .flat_map(|caller| calls.callees(caller))
        .for_each(|&callee| is_called[callee] = true);
    let mut work = Vec::new();
    for entry in entries {
        let mut stores = BTreeSet::new();
        for function in calls.callees_first([entry])? {
            for inst in module.insts_within(module[function].body()) {
                module.for_each_named_variable(module.op(inst), |it| {
                    stores.extend(initializers[it].map(|value| (it, value)))
                });
            }
        }
        if is_called[entry] && !stores.is_empty() {
            let error = Error::unsupported(
                "lowering initialized private variables in an entry point that is also called",
            );
            return Err(error.at(format!("in function {:?}", module[entry].name)));
        }
        work.push((entry, stores));
    }
    for (entry, stores) in work {
        for (variable, value) in stores {
            let start = module.start_of(module[entry].body());
            let mut b = Builder::new(module, start);
            let pointer = b.deref_var(variable);
            b.store(pointer, value);
        }
        growth.check(module)?;
    }
    Ok(())
}
