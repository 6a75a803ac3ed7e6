//! How a job launches an OpenCL kernel.

use super::{Buffer, Sampler};

/// What a kernel is launched with, besides the job's `workgroups` and buffers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Launch {
    /// One for each of the kernel's parameters.
    pub arguments: Vec<KernelArgument>,
    /// The work-items in a work-group along each axis. With none, the size that the kernel requires, or else 1.
    pub workgroup_size: Option<[u32; 3]>,
    /// The global id of the first work-item.
    pub global_offset: [u64; 3],
    /// What `get_work_dim` gives: 1 to 3.
    pub dimensions: u32,
}

impl Default for Launch {
    fn default() -> Self {
        Self { arguments: Vec::new(), workgroup_size: None, global_offset: [0; 3], dimensions: 3 }
    }
}

/// The argument for one parameter of a kernel.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum KernelArgument {
    /// The job's buffer or image with this name.
    Buffer(String),
    /// A null pointer.
    Null,
    /// The bytes of a number, a vector or a struct, as OpenCL C lays it out.
    Value(Vec<u8>),
    /// This many bytes of each work-group's local memory.
    Local(u32),
    /// A sampler.
    Sampler(Sampler),
}

impl Launch {
    /// Whether it says anything that only a kernel can be given.
    pub(crate) fn is_given(&self) -> bool {
        !self.arguments.is_empty() || self.workgroup_size.is_some() || self.global_offset != [0; 3]
    }

    pub(super) fn validate(&self, buffers: &[Buffer]) -> Result<(), String> {
        if !(1..=3).contains(&self.dimensions) {
            return Err(format!("a kernel has one to three dimensions, not {}", self.dimensions));
        }
        let names: std::collections::BTreeSet<_> = buffers.iter().map(|buffer| &buffer.name).collect();
        self.arguments.iter().enumerate().try_for_each(|(index, argument)| match argument {
            KernelArgument::Buffer(name) if !names.contains(name) => {
                Err(format!("arguments[{index}]: the job has no buffer `{name}`"))
            }
            KernelArgument::Sampler(sampler) => {
                sampler.validate().map_err(|cause| format!("arguments[{index}]: the sampler {cause}"))
            }
            _ => Ok(()),
        })
    }
}
