//! Passes for what only OpenCL kernels have. `docs/kernels.md` is their manual. A kernel's memory is lowered as a
//! shader's is, by [`lower_explicit_io`](crate::lower_explicit_io).

mod arguments;
mod conversions;
mod vulkan;
mod work_items;
mod workgroups;

use tepui_ir::analysis::CallGraph;
use tepui_ir::{Builder, Function, Module, SideTable, Type};

pub use arguments::{KernelArgument, KernelArguments};
pub use conversions::expand_directed_conversions;
pub use vulkan::kernel_to_compute_shader;
pub use work_items::lower_work_item_functions;
pub use workgroups::lower_workgroup_functions;

/// Gives each kernel that is also called a new function, which calls the old one. An entry point's parameters then
/// come from the application alone.
pub(crate) fn separate_entry_functions(module: &mut Module) {
    let (calls, mut is_called) = (CallGraph::new(module), SideTable::<Function, bool>::new());
    module.iter_functions().flat_map(|caller| calls.callees(caller)).for_each(|&it| is_called[it] = true);
    for index in 0..module.entry_points().len() {
        let callee = module.entry_points()[index].function;
        if !is_called[callee] {
            continue;
        }
        let old = module.parameters(module[callee].body()).to_vec();
        let types: Vec<_> = old.iter().map(|&parameter| module.type_of(parameter)).collect();
        let caller = module.add_function(module[callee].name.clone(), &types, Type::VOID);
        let new = module.parameters(module[caller].body()).to_vec();
        for (&old, &new) in old.iter().zip(&new) {
            module.set_name(new, module.name(old).clone());
            module.decorations(old).to_vec().into_iter().for_each(|it| module.decorate(new, it));
        }
        let mut b = Builder::in_function(module, caller);
        b.call(callee, &new);
        b.return_(());
        module.entry_points_mut()[index].function = caller;
    }
}
