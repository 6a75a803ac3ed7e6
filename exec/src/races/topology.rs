//! Numbers the invocations of a job so that each subgroup and each workgroup is an aligned range of numbers.

use std::ops::Range;

use tepui_ir::{Scope, Stage};

use super::clock::{DIGIT_BITS, Thread};
use crate::error::{Error, InvocationId};
use crate::program::Program;

/// A scope, as far as one job can tell them apart: all of it runs on one queue of one device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    #[default]
    Invocation,
    Subgroup,
    Workgroup,
    Device,
}

impl Level {
    pub(super) const ALL: [Self; 4] = [Self::Invocation, Self::Subgroup, Self::Workgroup, Self::Device];

    pub(super) fn of(scope: Scope) -> Self {
        match scope {
            Scope::Invocation => Self::Invocation,
            Scope::Subgroup => Self::Subgroup,
            Scope::Workgroup => Self::Workgroup,
            _ => Self::Device,
        }
    }

    /// The levels above this one, up to and including `top`.
    #[inline]
    pub(super) fn up_to(self, top: Self) -> impl Iterator<Item = Self> {
        (self as usize..top as usize).map(|below| Self::ALL[below + 1])
    }

    pub(super) fn name(self) -> &'static str {
        ["invocation", "subgroup", "workgroup", "device"][self as usize]
    }
}

/// A [`Thread`] holds the index of the workgroup and then that of the invocation, in its highest bits.
#[derive(Clone, Copy, Debug)]
pub(super) struct Topology {
    /// For each level, how many low bits differ within one instance of it.
    bits: [u32; 4],
}

impl Topology {
    pub(super) fn new(program: &Program<'_>) -> Result<Self, Error> {
        let (job, size) = (program.job, program.group_size());
        let groups = match program.stage {
            Stage::GLCompute => job.workgroups.iter().map(|&count| u64::from(count)).product(),
            _ => u64::from(job.invocations.div_ceil(size)),
        };
        let [group_bits, local_bits] = [groups, size.into()].map(|count| count.next_power_of_two().ilog2());
        let used = (group_bits + local_bits).max(1).next_multiple_of(DIGIT_BITS);
        let Some(spare) = Thread::BITS.checked_sub(used) else {
            return Err(Error::Job(format!("{groups} workgroups of {size} are too many to check for races")));
        };
        let subgroup_bits = job.subgroup_size.ilog2().min(local_bits);
        Ok(Self { bits: [spare, spare + subgroup_bits, spare + local_bits, Thread::BITS] })
    }

    /// The first invocation of the workgroup that `id` is in.
    pub(super) fn first_of_group(self, program: &Program<'_>, id: InvocationId) -> Thread {
        let [width, height, _] = program.job.workgroups;
        let group = match id {
            InvocationId::Compute { workgroup: [x, y, z], .. } => (z * height + y) * width + x,
            InvocationId::Graphics(index) => index / program.group_size(),
        };
        (u64::from(group) << self.bits[Level::Workgroup as usize]) as Thread
    }

    pub(super) fn invocation(self, program: &Program<'_>, thread: Thread) -> InvocationId {
        let group = (u64::from(thread) >> self.bits[Level::Workgroup as usize]) as u32;
        let (local, [width, height, _]) = (self.local_index(thread) as u32, program.job.workgroups);
        match program.stage {
            Stage::GLCompute => {
                program.invocation_id([group % width, group / width % height, group / width / height], local)
            }
            _ => InvocationId::Graphics(group * program.group_size() + local),
        }
    }

    /// The invocation at an index in the workgroup that starts with `first`.
    #[inline]
    pub(super) fn member(self, first: Thread, index: usize) -> Thread {
        first + ((index as Thread) << self.bits[0])
    }

    /// The numbers of the invocations at some indices in the workgroup that starts with `first`.
    pub(super) fn members(self, first: Thread, indices: &Range<usize>) -> Range<u64> {
        let number = |index: usize| u64::from(first) + ((index as u64) << self.bits[0]);
        number(indices.start)..number(indices.end)
    }

    #[inline]
    pub(super) fn local_index(self, thread: Thread) -> usize {
        self.index_in_group(thread, Level::Invocation)
    }

    /// Which of its workgroup's invocations or subgroups holds the thread.
    #[inline]
    pub(super) fn index_in_group(self, thread: Thread, level: Level) -> usize {
        let within = u64::from(thread) & ((1 << self.bits[Level::Workgroup as usize]) - 1);
        (within >> self.bits[level as usize]) as usize
    }

    /// The narrowest scope that holds both.
    #[inline]
    pub(super) fn between(self, a: Thread, b: Thread) -> Level {
        let differing = Thread::BITS - (a ^ b).leading_zeros();
        let exceeds = |level: usize| usize::from(differing > self.bits[level]);
        Level::ALL[exceeds(0) + exceeds(1) + exceeds(2)]
    }

    /// The instance of a scope that holds the thread.
    pub(super) fn instance(self, thread: Thread, level: Level) -> Range<u64> {
        let size = 1 << self.bits[level as usize];
        let start = u64::from(thread) & !(size - 1);
        start..start + size
    }
}
