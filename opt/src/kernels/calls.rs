//! Decides which of a kernel's calls the optimizer inlines, given how clang and llvm-spirv write functions.
//!
//! At `-O0` clang marks every function `noinline` and `optnone`, whatever its source says. Those marks record a
//! compiler flag, which a request to optimize overrides. And llvm-spirv exports each kernel as a function, and makes
//! the entry point a wrapper that calls it. Inlining that call would only double the code.

use rustc_hash::FxHashSet;
use tepui_ir::{Error, Function, FunctionHints, Module, Progress};

/// Removes `DontInline` and `DontOptimize` from a kernel's functions, if they all have the first, as after `clang -O0`.
///
/// Imports and functions marked `Inline` do not count. If only some functions are marked, their author meant it.
pub fn drop_blanket_hints(module: &mut Module) -> Result<Progress, Error> {
    let is_marked = |function: Function| {
        module[function].hints.intersects(FunctionHints::DONT_INLINE | FunctionHints::INLINE)
            || module[function].is_imported()
    };
    if !module.is_kernel() || !module.iter_functions().all(is_marked) {
        return Ok(Progress::Unchanged);
    }
    let (blanket, mut progress) =
        (FunctionHints::DONT_INLINE | FunctionHints::DONT_OPTIMIZE, Progress::Unchanged);
    for function in module.functions() {
        progress |= module[function].hints.intersects(blanket).into();
        module[function].hints -= blanket;
    }
    Ok(progress)
}

/// The functions that are exported under the name of a kernel.
pub(crate) fn exported_kernels(module: &Module) -> Vec<Function> {
    if !module.is_kernel() {
        return Vec::new();
    }
    let names: FxHashSet<&str> = module.entry_points().iter().map(|entry| &*entry.name).collect();
    let is_kernel = |&function: &Function| {
        module[function].is_exported()
            && module[function].linkage().is_some_and(|it| names.contains(&*it.name))
    };
    module.iter_functions().filter(is_kernel).collect()
}
