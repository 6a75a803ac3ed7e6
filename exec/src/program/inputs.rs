//! Gives an invocation its inputs: those that the job states, and the built-ins that follow from its id.

use tepui_ir::{BuiltIn, Stage};

use super::{PortSlot, Program};
use crate::error::{Error, InvocationId};
use crate::job::Port;
use crate::memory::{Bytes, Cell};

impl Program<'_> {
    /// The invocations that are scheduled together: a workgroup, or for other stages a subgroup of whole quads.
    pub(crate) fn group_size(&self) -> u32 {
        match self.stage {
            Stage::GLCompute => self.workgroup_size.iter().product(),
            _ => self.job.subgroup_size.max(4),
        }
    }

    /// The invocation at `index` in a workgroup. For other stages than compute, `workgroup` is ignored.
    pub(crate) fn invocation_id(&self, workgroup: [u32; 3], index: u32) -> InvocationId {
        let [x, y, _] = self.workgroup_size;
        let local = [index % x, index / x % y, index / x / y];
        let is_compute = self.stage == Stage::GLCompute;
        if is_compute { InvocationId::Compute { workgroup, local } } else { InvocationId::Graphics(index) }
    }

    /// An invocation's index in its workgroup or its draw.
    pub(crate) fn local_index(&self, id: InvocationId) -> u32 {
        let [width, height, _] = self.workgroup_size;
        match id {
            InvocationId::Compute { local: [x, y, z], .. } => (z * height + y) * width + x,
            InvocationId::Graphics(index) => index,
        }
    }

    /// Whether it is a helper that only fills the last quad.
    pub(crate) fn is_padding(&self, id: InvocationId) -> bool {
        matches!(id, InvocationId::Graphics(index) if index >= self.job.invocations)
    }

    pub(crate) fn check_inputs(&self) -> Result<(), Error> {
        let first = self.invocation_id([0; 3], 0);
        for PortSlot { port, bytes, .. } in &self.inputs {
            let (size, count) = (bytes.len(), self.job.invocations as usize);
            match (self.job.inputs.get(port), *port) {
                (Some(given), _) if given.len() == size || given.len() == size * count => {}
                (Some(given), _) => {
                    let wanted = format!("{size} for every invocation, or {} for all {count}", size * count);
                    return Err(Error::Job(format!(
                        "input {port} has {} bytes; it takes {wanted}",
                        given.len()
                    )));
                }
                (None, Port::BuiltIn(built_in))
                    if self.built_in(built_in, first, false).is_some()
                        || self.kernel_built_in(built_in, first).is_some() => {}
                (None, _) => {
                    return Err(Error::Job(format!("the shader reads input {port}, which the job lacks")));
                }
            }
        }
        Ok(())
    }

    pub(crate) fn write_inputs(&self, id: InvocationId, is_helper: bool, private: &mut Bytes) {
        for PortSlot { port, bytes, scalar_size, .. } in &self.inputs {
            if let Some(given) = self.job.inputs.get(port) {
                let index = if let InvocationId::Graphics(index) = id { index as usize } else { 0 };
                let start = (index * bytes.len()).min(given.len() - bytes.len());
                private.set(bytes.start, &given[start..][..bytes.len()]);
            } else if let Port::BuiltIn(built_in) = *port
                && let Some(lanes) = self.kernel_built_in(built_in, id)
            {
                for (at, lane) in bytes.clone().step_by((*scalar_size).into()).zip(lanes) {
                    private.write(at, (*scalar_size).min((bytes.end - at).min(8) as u8), Cell::new(lane));
                }
            } else if let Port::BuiltIn(built_in) = *port {
                // Two words of a mask may be declared as one 64-bit scalar.
                let is_mask = (BuiltIn::SubgroupEqMask..=BuiltIn::SubgroupLtMask).contains(&built_in);
                let size = if is_mask { 4 } else { *scalar_size };
                let words = self.built_in(built_in, id, is_helper).into_iter().flatten();
                for (at, word) in bytes.clone().step_by(size.into()).zip(words) {
                    private.write(at, size.min((bytes.end - at).min(8) as u8), Cell::new(word.into()));
                }
            }
        }
    }

    /// The built-ins that only kernels have, or that mean something else in them.
    fn kernel_built_in(&self, built_in: BuiltIn, id: InvocationId) -> Option<[u64; 3]> {
        let (InvocationId::Compute { workgroup, local }, true) = (id, self.module.is_kernel()) else {
            return None;
        };
        let (launch, size, lanes) =
            (&self.job.launch, self.workgroup_size.map(u64::from), self.job.subgroup_size);
        let global_size = [0, 1, 2].map(|axis| size[axis] * u64::from(self.job.workgroups[axis]));
        let global = [0, 1, 2].map(|axis| size[axis] * u64::from(workgroup[axis]) + u64::from(local[axis]));
        let one = |number: u32| [number.into(), 0, 0];
        Some(match built_in {
            BuiltIn::GlobalInvocationId => {
                [0, 1, 2].map(|axis| global[axis].wrapping_add(launch.global_offset[axis]))
            }
            BuiltIn::GlobalLinearId => {
                [(global[2] * global_size[1] + global[1]) * global_size[0] + global[0], 0, 0]
            }
            BuiltIn::GlobalSize => global_size,
            BuiltIn::GlobalOffset => launch.global_offset,
            BuiltIn::EnqueuedWorkgroupSize => size,
            BuiltIn::WorkDim => one(launch.dimensions),
            // The last subgroup may be smaller than the others.
            BuiltIn::SubgroupSize => one(lanes.min(self.group_size() - self.local_index(id) / lanes * lanes)),
            BuiltIn::SubgroupMaxSize => one(lanes),
            BuiltIn::NumEnqueuedSubgroups => one(self.group_size().div_ceil(lanes)),
            _ => return None,
        })
    }

    fn built_in(&self, built_in: BuiltIn, id: InvocationId, is_helper: bool) -> Option<[u32; 4]> {
        let (index, lanes) = (self.local_index(id), self.job.subgroup_size);
        let (workgroup, local) = match id {
            InvocationId::Compute { workgroup, local } => (workgroup, local),
            InvocationId::Graphics(_) => ([0; 3], [0; 3]),
        };
        let (one, three) = (|x: u32| [x, 0, 0, 0], |[x, y, z]: [u32; 3]| [x, y, z, 0]);
        let mask =
            |bits: u128| [0, 32, 64, 96].map(|shift| ((bits & u128::MAX >> (128 - lanes)) >> shift) as u32);
        let own = 1u128 << (index & (lanes - 1));
        Some(match built_in {
            BuiltIn::GlobalInvocationId => three(
                [0, 1, 2].map(|i| workgroup[i].wrapping_mul(self.workgroup_size[i]).wrapping_add(local[i])),
            ),
            BuiltIn::LocalInvocationId => three(local),
            BuiltIn::LocalInvocationIndex | BuiltIn::VertexIndex => one(index),
            BuiltIn::WorkgroupId => three(workgroup),
            BuiltIn::WorkgroupSize => three(self.workgroup_size),
            BuiltIn::NumWorkgroups => three(self.job.workgroups),
            BuiltIn::SubgroupSize => one(lanes),
            BuiltIn::NumSubgroups => one(self.group_size().div_ceil(lanes)),
            BuiltIn::SubgroupId => one(index / lanes),
            BuiltIn::SubgroupLocalInvocationId => one(index % lanes),
            BuiltIn::SubgroupEqMask => mask(own),
            BuiltIn::SubgroupLtMask => mask(own - 1),
            BuiltIn::SubgroupLeMask => mask(own | (own - 1)),
            BuiltIn::SubgroupGeMask => mask(!(own - 1)),
            BuiltIn::SubgroupGtMask => mask(!(own | (own - 1))),
            BuiltIn::FragCoord => {
                let [x, y] = id.pixel();
                [x as f32 + 0.5, y as f32 + 0.5, 0.0, 1.0].map(f32::to_bits)
            }
            BuiltIn::FrontFacing | BuiltIn::SampleMask => one(1),
            BuiltIn::HelperInvocation => one(is_helper.into()),
            BuiltIn::InstanceIndex
            | BuiltIn::BaseVertex
            | BuiltIn::BaseInstance
            | BuiltIn::DrawIndex
            | BuiltIn::DeviceIndex
            | BuiltIn::ViewIndex
            | BuiltIn::PrimitiveId
            | BuiltIn::SampleId => one(0),
            _ => return None,
        })
    }
}
