//! The clocks of a workgroup that has started and not ended, and what its atomics and barriers do to them.

use std::ops::Range;
use std::rc::Rc;

use super::channel::Channel;
use super::clock::Thread;
use super::knowledge::Knowledge;
use super::shadow::Record;
use super::sites::{Class, Classes, Ordering, Sites};
use super::topology::{Level, Topology};
use super::view::{self, View, Views};
use crate::program::step::StepIndex;

/// A barrier, in the model's terms.
#[derive(Clone, Copy, Debug)]
pub(super) struct BarrierEvent {
    pub(super) step: StepIndex,
    pub(super) execution: Level,
    pub(super) ordering: Ordering,
    /// The acquire that follows a control barrier under GLSL450.
    pub(super) implied: Ordering,
}

#[derive(Debug)]
pub(super) struct Workgroup {
    pub(super) topology: Topology,
    pub(super) first: Thread,
    pub(super) members: Vec<Rc<Knowledge>>,
    /// For each member, the last atomic write of another that it has read. Only explanations use these.
    pub(super) observed: Vec<Option<Record>>,
    /// For each subgroup, what `MakeVisible` semantics in it have brought from the workgroup's domain.
    visible_in_subgroups: Vec<Views>,
    /// What they have brought into this workgroup from the device's.
    visible: Views,
}

impl Workgroup {
    pub(super) fn new(topology: Topology, first: Thread, size: usize) -> Self {
        let subgroups = topology.index_in_group(topology.member(first, size - 1), Level::Subgroup) + 1;
        Self {
            topology,
            first,
            members: std::iter::repeat_n(Rc::new(Knowledge::new()), size).collect(),
            observed: vec![None; size],
            visible_in_subgroups: vec![Views::default(); subgroups],
            visible: Views::default(),
        }
    }

    /// What `MakeVisible` semantics have brought toward a member from the domain at this level.
    pub(super) fn visible_from(&self, level: Level, index: usize, class: Class) -> &View {
        let views = match level {
            Level::Invocation | Level::Subgroup => &self.members[index].visible,
            Level::Workgroup => &self.visible_in_subgroups[self.subgroup_of(index)],
            Level::Device => &self.visible,
        };
        &views[class as usize]
    }

    fn subgroup_of(&self, index: usize) -> usize {
        self.topology.index_in_group(self.topology.member(self.first, index), Level::Subgroup)
    }

    /// Takes what an atomic read or a control barrier brings a member.
    pub(super) fn receive(&mut self, index: usize, channel: &Channel, carrier: Classes, ordering: Ordering) {
        let knowledge = &mut self.members[index];
        for message in channel.addressed_to(self.topology.member(self.first, index), self.topology) {
            if knowledge.lacks(message) {
                Rc::make_mut(knowledge).receive(message, carrier, ordering);
            }
        }
    }

    /// Sends the release barriers that an atomic write or a control barrier follows. The members know the same.
    pub(super) fn send_fences(
        &self,
        members: &Range<usize>,
        channel: &mut Channel,
        carrier: Classes,
        sites: &Sites,
    ) {
        let threads = self.topology.members(self.first, members);
        for fence in &self.members[members.start].fences {
            if !fence.classes.intersection(carrier).is_empty() {
                channel.send(fence, &threads, sites, self.topology);
            }
        }
    }

    /// Sends the release that an atomic write makes itself, if it makes one.
    pub(super) fn send_release(
        &mut self,
        index: usize,
        channel: &mut Channel,
        ordering: Ordering,
        sites: &Sites,
    ) {
        let Some(release) = self.members[index].release(ordering) else { return };
        channel.send(&release, &self.topology.members(self.first, &(index..index + 1)), sites, self.topology);
        Rc::make_mut(&mut self.members[index]).end_epoch();
    }

    /// Carries out any `MakeAvailable` and `MakeVisible` semantics.
    #[inline]
    pub(super) fn make_available_and_visible(&mut self, index: usize, ordering: Ordering) {
        if !(ordering.makes_available || ordering.makes_visible) || ordering.level == Level::Invocation {
            return;
        }
        let (thread, subgroup) = (self.topology.member(self.first, index), self.subgroup_of(index));
        let knowledge = Rc::make_mut(&mut self.members[index]);
        view::add_links(&mut knowledge.views, ordering, self.topology, thread, knowledge.epoch);
        if ordering.makes_visible {
            let mut inward =
                [&mut knowledge.visible, &mut self.visible_in_subgroups[subgroup], &mut self.visible];
            for visible in &mut inward[..ordering.level as usize] {
                for class in ordering.classes.iter() {
                    visible[class as usize].join(&knowledge.views[class as usize]);
                }
            }
        }
    }

    /// One member passes a barrier at which it does not wait.
    pub(super) fn memory_barrier(&mut self, index: usize, barrier: BarrierEvent) {
        self.fence(index, barrier.ordering);
        self.leave(index, barrier);
    }

    /// Some members, in order, meet at a control barrier. Neighbours that know the same are handled as one.
    pub(super) fn control_barrier(
        &mut self,
        members: impl Iterator<Item = usize>,
        barrier: BarrierEvent,
        sites: &Sites,
    ) {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for index in members {
            let is_like = |first: usize| {
                (!sites.tells_subgroups_apart || self.subgroup_of(first) == self.subgroup_of(index))
                    && self.members[first] == self.members[index]
            };
            match runs.last_mut() {
                Some(run) if run.end == index && is_like(run.start) => run.end += 1,
                _ => runs.push(index..index + 1),
            }
        }
        let mut channel = Channel::default();
        for run in &runs {
            self.fence(run.start, barrier.ordering);
            self.send_fences(run, &mut channel, Classes::ALL, sites);
        }
        for run in runs {
            self.receive(run.start, &channel, Classes::ALL, barrier.ordering);
            // What the barrier has acquired, it also releases to whoever reads a later atomic.
            self.fence(run.start, barrier.ordering);
            self.leave(run.start, barrier);
            let knowledge = self.members[run.start].clone();
            self.members[run].fill(knowledge);
        }
    }

    fn fence(&mut self, index: usize, ordering: Ordering) {
        Rc::make_mut(&mut self.members[index]).acquire_kept(ordering);
        self.make_available_and_visible(index, ordering);
        Rc::make_mut(&mut self.members[index]).keep_fence(ordering);
    }

    fn leave(&mut self, index: usize, barrier: BarrierEvent) {
        let knowledge = Rc::make_mut(&mut self.members[index]);
        knowledge.acquire_kept(barrier.implied);
        knowledge.last_barriers[barrier.execution as usize] = Some((barrier.step, knowledge.epoch));
        knowledge.end_epoch();
    }
}
