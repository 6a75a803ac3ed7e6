//! The threads of an execution: the groups that each belongs to, and which of them meet at control barriers.

use tepui_exec::Job;
use tepui_ir::Name;

use super::dialect::LocationTraits;
use super::event::MemoryObject;

pub(crate) const MAX_THREADS: usize = 64;

#[derive(Debug, Default)]
pub(crate) struct ThreadLayout {
    pub(crate) placements: Vec<ThreadPlacement>,
    /// Pairs of threads of which the first system-synchronizes-with the second.
    pub(crate) system_order: Vec<(usize, usize)>,
    pub(crate) barrier_groups: Vec<BarrierGroup>,
    /// What a litmus test says of its first locations, if anything.
    pub(crate) locations: Vec<LocationTraits>,
}

#[derive(Debug)]
pub(crate) struct ThreadPlacement {
    pub(crate) name: String,
    /// Its queue family, its workgroup in that, and its subgroup in that.
    pub(crate) groups: [u32; 3],
    /// The workgroup id and the local index with which the interpreter runs it.
    pub(crate) invocation: ([u32; 3], u32),
}

/// Threads that wait for one another at control barriers.
#[derive(Debug)]
pub(crate) struct BarrierGroup {
    pub(crate) participants: Participants,
    pub(crate) members: usize,
    /// How many threads must arrive for a barrier to open, if not all must.
    pub(crate) quorum: Option<usize>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Participants {
    Workgroup(u32),
    Subgroup(u32, u32),
    /// The threads whose barriers carry this tag.
    Tagged(Name),
}

impl ThreadLayout {
    pub(crate) fn of_dispatch(job: &Job, workgroup_size: [u32; 3]) -> Result<Self, tepui_ir::Error> {
        let count =
            job.workgroups.iter().chain(&workgroup_size).fold(1u64, |n, &m| n.saturating_mul(m.into()));
        if count > MAX_THREADS as u64 {
            let cause = format!(
                "exploring {count} invocations; the most is {MAX_THREADS}, and a few are best. \
                 `tepui run --races` looks for races at any size"
            );
            return Err(tepui_ir::Error::unsupported(cause));
        }
        let (mut threads, size) = (Self::default(), workgroup_size.iter().product::<u32>());
        let [width, height, _] = job.workgroups;
        for id in 0..count as u32 {
            let (workgroup, index) = (id / size, id % size);
            let place = [workgroup % width, workgroup / width % height, workgroup / width / height];
            let subgroup = index / job.subgroup_size;
            let name = match count == u64::from(size) {
                true => format!("invocation {index}"),
                false => format!("invocation {index} of workgroup {workgroup}"),
            };
            threads.placements.push(ThreadPlacement {
                name,
                groups: [0, workgroup, subgroup],
                invocation: (place, index),
            });
            threads.join(Participants::Workgroup(workgroup), None);
            threads.join(Participants::Subgroup(workgroup, subgroup), None);
        }
        Ok(threads)
    }

    pub(crate) fn traits_of(&self, object: MemoryObject) -> Option<&LocationTraits> {
        if let MemoryObject::Buffer(buffer) = object { self.locations.get(buffer) } else { None }
    }

    /// The reference that stands for all that have this one's virtual address.
    pub(crate) fn virtual_address(&self, reference: MemoryObject) -> MemoryObject {
        self.traits_of(reference).and_then(|traits| traits.generic).map_or(reference, MemoryObject::Buffer)
    }

    /// Adds a thread to the barrier group with these participants, and creates the group if it is new.
    pub(crate) fn join(&mut self, participants: Participants, quorum: Option<usize>) {
        match self.barrier_groups.iter_mut().find(|barrier_group| barrier_group.participants == participants)
        {
            Some(barrier_group) => barrier_group.members += 1,
            None => self.barrier_groups.push(BarrierGroup { participants, members: 1, quorum }),
        }
    }
}
