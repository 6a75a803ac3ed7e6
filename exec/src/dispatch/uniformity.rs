//! Finds values that Vulkan requires to be dynamically uniform, and that are not.
//!
//! Invocations run the same dynamic instance of an instruction when they are at the same
//! [position](State::position). The first to get there leaves its value, and the others compare theirs with it, so
//! the check makes nobody wait and does not change the schedule.

use std::collections::BTreeMap;

use crate::machine::{State, pointer};
use crate::program::{Program, Uniform};
use crate::{FindingKind, InvocationId};

/// The most dynamic instances that are remembered for one workgroup or draw. Later ones are not checked.
const INSTANCE_LIMIT: usize = 1 << 16;

/// The first value that each dynamic instance has had, and whose that was.
#[derive(Debug, Default)]
pub(super) struct Agreements {
    first: BTreeMap<Vec<u64>, (u64, InvocationId)>,
    /// Kept only for its allocation.
    key: Vec<u64>,
}

impl Agreements {
    /// Notes an invocation's value, and gives a finding if another invocation had a different one.
    pub(super) fn record(
        &mut self,
        program: &Program<'_>,
        state: &State,
        value: u64,
        what: Uniform,
    ) -> Option<(FindingKind, String)> {
        state.position(program, &mut self.key);
        let value = if what == Uniform::Descriptor { pointer::named_object(value)? as u64 } else { value };
        if what != Uniform::PushConstantIndex {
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
            Uniform::PushConstantIndex => (
                FindingKind::VaryingPushConstantIndex,
                format!(
                    "an index into an array in the push constants must be dynamically uniform, but it is {value} \
                     here and {theirs} in {other}"
                ),
            ),
            Uniform::Descriptor | Uniform::BufferIndex => {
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
    let [width, height, _] = program.workgroup_size;
    let index = match id {
        InvocationId::Compute { local: [x, y, z], .. } => (z * height + y) * width + x,
        InvocationId::Graphics(index) => index,
    };
    if program.job.subgroup_size == 1 { 0 } else { index / program.job.subgroup_size }
}
