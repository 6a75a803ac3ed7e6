//! Passes that use or lower what a subgroup does together. `docs/subgroups.md` is their manual.
//!
//! Those that are given a size assume that a workgroup is cut into as few subgroups as will hold it. So every subgroup
//! is full if the size divides the workgroup's.

mod atomics;
mod built_ins;
mod convergence;
mod elected;
mod extensions;
mod fold;
mod matrix;
mod non_uniform;
mod operations;
mod scan;
mod single;

pub use atomics::combine_uniform_atomics;
pub use fold::fold_subgroup_size;
pub use matrix::{has_cooperative_matrices, lower_cooperative_matrices};
pub use non_uniform::lower_non_uniform_access;
pub use operations::lower_subgroup_ops;
pub(crate) use scan::identity;

use tepui_ir::{Builder, Error, Op, Subgroup, SubgroupOp, Value};

/// The number by which SPIR-V names the subgroup scope, in the arguments of intrinsics and opaque types.
const SUBGROUP_SCOPE: u64 = 3;

fn check_size(size: u32) -> Result<(), Error> {
    if !size.is_power_of_two() || size > 128 {
        return Err(Error::invalid(format!("a subgroup's size is a power of two up to 128, not {size}")));
    }
    Ok(())
}

fn basic(b: &mut Builder<'_>, op: SubgroupOp, operands: &[Value]) -> Value {
    b.value(Op::Subgroup(Subgroup::Basic(op)), operands)
}
