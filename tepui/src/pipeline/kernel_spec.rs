//! Specializes a kernel that is to become a compute shader.
//!
//! The shader has constants that the kernel lacks, such as the size of its workgroup. So `specialize` gives the kernel's own
//! constants their values, and the other values wait until `kernel-to-compute-shader` has run. No value is used twice, though
//! the shader may reuse the id of a constant that is gone by then.

use super::{NamedPass, Options};
use crate::ir::{Error, Op};
use crate::opt::{self, SpecValue};
use crate::{Module, Progress};

/// The values for constants that the kernel does not have.
#[derive(Default)]
pub(super) struct WaitingValues {
    by_id: Vec<(u32, SpecValue)>,
    by_name: Vec<(String, SpecValue)>,
}

impl WaitingValues {
    pub(super) fn is_empty(&self) -> bool {
        self.by_id.is_empty() && self.by_name.is_empty()
    }

    /// Gives the kernel's constants their values, and keeps the rest.
    pub(super) fn specialize_kernel(
        &mut self,
        module: &mut Module,
        options: &Options,
    ) -> Result<Progress, Error> {
        let constant = |inst| match module.op(inst) {
            Op::SpecConstant(id) => Some((id, module.name(module.result(inst)))),
            _ => None,
        };
        let declared: Vec<_> = module.insts(module.globals()).filter_map(constant).collect();
        let mut own = Self::default();
        (own.by_id, self.by_id) =
            options.spec.iter().partition(|(id, _)| declared.iter().any(|it| it.0 == *id));
        (own.by_name, self.by_name) = options
            .spec_by_name
            .iter()
            .cloned()
            .partition(|(name, _)| declared.iter().any(|it| **it.1 == **name));
        own.specialize(module)
    }

    /// Runs the pass that makes the compute shader, and gives its constants the values that were kept.
    pub(super) fn specialize_shader(
        self,
        module: &mut Module,
        options: &Options,
        pass: &NamedPass,
        argument: Option<&str>,
    ) -> Result<Progress, Error> {
        let required = fixed_workgroup_size(module);
        let progress = pass.run_with(module, options, argument)? | self.specialize(module)?;
        for (id, (required, given)) in required.into_iter().zip(fixed_workgroup_size(module)).enumerate() {
            if let Some((required, _)) = required.zip(given).filter(|(required, given)| required != given) {
                return Err(Error::invalid(format!(
                    "specialization constant {id} is a size of the workgroup, and the kernel requires {required}"
                )));
            }
        }
        if options.optimize {
            opt::optimize(module, &options.optimizer)?;
        }
        Ok(progress)
    }

    fn specialize(mut self, module: &mut Module) -> Result<Progress, Error> {
        for (name, value) in self.by_name {
            self.by_id.push((opt::spec_id_by_name(module, &name)?, value));
        }
        opt::specialize(module, &self.by_id)
    }
}

/// The size of the first entry point's workgroup, along each axis where it is a plain constant.
fn fixed_workgroup_size(module: &Module) -> [Option<u64>; 3] {
    let size = module.entry_points().first().and_then(|entry| entry.workgroup_size);
    [0, 1, 2].map(|axis| module.as_bits(module.resolve(size?[axis])))
}
