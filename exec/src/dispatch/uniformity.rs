//! Finds values that Vulkan requires to be dynamically uniform, and that are not.
//!
//! Invocations run the same dynamic instance of an instruction when they are at the same
//! [position](ThreadState::position). The first to get there leaves its value, and the others compare theirs with it, so
//! the check makes nobody wait and does not change the schedule.

use std::collections::BTreeMap;

use crate::error::{FindingKind, InvocationId};
use crate::machine::state::ThreadState;
use crate::program::step::UniformKind;
use crate::program::{Program, pointer};

/// The most dynamic instances that are remembered for one workgroup or draw. Later ones are not checked.
const INSTANCE_LIMIT: usize = 1 << 16;

/// The first value that each dynamic instance has had, and whose that was.
#[derive(Debug, Default)]
pub(super) struct UniformValues {
    first: BTreeMap<Vec<u64>, (u64, InvocationId)>,
    /// Kept only for its allocation.
    key: Vec<u64>,
}

impl UniformValues {
    /// Notes an invocation's value, and gives a finding if another invocation had a different one.
    pub(super) fn record(
        &mut self,
        program: &Program<'_>,
        state: &ThreadState,
        value: u64,
        what: UniformKind,
    ) -> Option<(FindingKind, String)> {
        state.position(program, &mut self.key);
        let value =
            if what == UniformKind::Descriptor { pointer::named_object(value)? as u64 } else { value };
        if what != UniformKind::PushConstantIndex {
            // A variable pointer may choose between bindings, so only the elements of one array are compared.
            let binding = program.objects.get(value as usize)?.first_of_binding?;
            self.key.extend([binding as u64, subgroup_of(program, state.id).into()]);
        }
        let Some(&(theirs, other)) = self.first.get(&self.key) else {
            if self.first.len() < INSTANCE_LIMIT {
                self.first.insert(self.key.clone(), (value, state.id));
            }
            return None;
        };
        (theirs != value).then(|| match what {
            UniformKind::PushConstantIndex => (
                FindingKind::VaryingPushConstantIndex,
                format!(
                    "an index into an array in the push constants must be dynamically uniform, but it is {value} \
                     here and {theirs} in {other}"
                ),
            ),
            UniformKind::Descriptor | UniformKind::BufferIndex => {
                let [own, theirs] = [value, theirs].map(|object| &program.objects[object as usize].name);
                let cause = format!("it is not marked NonUniform, but reaches {own} here and {theirs} in {other}");
                (FindingKind::VaryingDescriptor, cause)
            }
        })
    }
}

/// A descriptor need only be uniform in a subgroup. Where those have one invocation, it must be so in the whole
/// workgroup or draw (VUID-RuntimeSpirv-None-10148 and -subgroupSize-10149).
fn subgroup_of(program: &Program<'_>, id: InvocationId) -> u32 {
    if program.job.subgroup_size == 1 { 0 } else { program.local_index(id) / program.job.subgroup_size }
}
