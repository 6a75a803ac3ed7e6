//! Takes the accesses and barriers of a run, in the order in which they happen.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use tepui_ir::{Inst, Scope};

use super::budget::Budget;
use super::clock::Thread;
use super::explain::Pair;
use super::order::Current;
use super::report::{AccessKind, Race, RaceReport};
use super::shadow::{Record, Shadow, WORD_BYTES};
use super::sites::{self, Class, Classes, Ordering, Site, SiteIndex, Sites};
use super::topology::{Level, Topology};
use super::workgroup::{BarrierEvent, Workgroup};
use crate::error::{Error, InvocationId};
use crate::memory::Memory;
use crate::outcome::Outcome;
use crate::program::Program;
use crate::program::step::{LoadStore, Step, StepIndex};

const RACE_LIMIT: usize = 32;

#[derive(Debug)]
pub(crate) struct Detector<'p> {
    program: &'p Program<'p>,
    sites: Sites,
    /// The class and the shadow of each buffer that can be written.
    buffers: Vec<Option<(Class, Shadow)>>,
    /// The workgroup whose turn it is, and the shadow of its shared memory.
    workgroup: Workgroup,
    shared: Shadow,
    /// The other workgroups that have started and not ended, by their first invocations.
    waiting: BTreeMap<Thread, (Workgroup, Shadow)>,
    /// Whether `workgroup` has ended, or stands in for a first one.
    has_ended: bool,
    /// The index in its workgroup of the invocation whose turn it is.
    running: usize,
    races: Vec<Race>,
    reported: BTreeSet<[Inst; 2]>,
    /// `None` if release sequences are followed at any cost.
    budget: Option<Budget>,
    /// Once the budget is spent, how many races had been found by then. Later ones may be false.
    sure_races: Option<usize>,
}

impl<'p> Detector<'p> {
    pub(crate) fn new(program: &'p Program<'p>, has_budget: bool) -> Result<Self, Error> {
        let shadow = |(index, bytes): (usize, &crate::memory::Bytes)| {
            let buffer = program.job.buffers.get(index);
            let class =
                if buffer.is_some_and(|it| it.image.is_some()) { Class::Image } else { Class::Buffer };
            let mut shadow = Shadow::new(bytes.data.len());
            shadow.is_bound_coherent =
                class == Class::Image && sites::is_coherent(program.qualifiers_at_binding(index));
            buffer.is_none_or(|it| !it.uniform).then_some((class, shadow))
        };
        Ok(Self {
            program,
            sites: Sites::new(program),
            buffers: program.initial.buffers.iter().enumerate().map(shadow).collect(),
            workgroup: Workgroup::new(Topology::new(program)?, 0, 1),
            shared: Shadow::default(),
            waiting: BTreeMap::new(),
            has_ended: true,
            running: 0,
            races: Vec::new(),
            reported: BTreeSet::new(),
            budget: has_budget.then(Budget::default),
            sure_races: None,
        })
    }

    /// Whether it has found a race that only a detector with no [budget](super::budget) can confirm.
    pub(crate) fn is_unsure(&self) -> bool {
        self.sure_races.is_some_and(|count| count < self.races.len())
    }

    /// `None` if it is unsure.
    pub(crate) fn into_report(self, outcome: Result<Outcome, Error>) -> Option<RaceReport> {
        let stopped_following_atomics = self.sure_races.is_some();
        (!self.is_unsure()).then_some(RaceReport {
            races: self.races,
            outcome,
            needed_zeroed_memory: false,
            stopped_following_atomics,
        })
    }

    /// Gives the turn to the workgroup of this invocation.
    pub(crate) fn enter_workgroup(&mut self, member: InvocationId) {
        let (program, topology) = (self.program, self.workgroup.topology);
        let first = topology.first_of_group(program, member);
        if first == self.workgroup.first && !self.has_ended {
            return;
        }
        let (workgroup, shared) = self.waiting.remove(&first).unwrap_or_else(|| {
            let size = program.group_size() as usize;
            (Workgroup::new(topology, first, size), Shadow::new(program.initial.shared.data.len()))
        });
        let last =
            (std::mem::replace(&mut self.workgroup, workgroup), std::mem::replace(&mut self.shared, shared));
        if !std::mem::take(&mut self.has_ended) {
            self.waiting.insert(last.0.first, last);
        }
    }

    pub(crate) fn end_workgroup(&mut self) {
        self.has_ended = true;
    }

    /// Gives the turn to the invocation at this index in the workgroup.
    pub(crate) fn enter_invocation(&mut self, index: usize) {
        self.running = index;
        self.budget.iter_mut().for_each(Budget::earn_turn);
    }

    /// The running invocation passes a barrier at which it does not wait.
    pub(crate) fn memory_barrier(&mut self, step: StepIndex) {
        if let Some(barrier) = self.barrier_at(step) {
            self.workgroup.memory_barrier(self.running, barrier);
        }
    }

    /// The invocations at these indices in the workgroup have met at a request, which may be a control barrier.
    pub(crate) fn meeting(&mut self, step: StepIndex, members: impl Iterator<Item = usize>) {
        if let Some(barrier) = self.barrier_at(step) {
            self.workgroup.control_barrier(members, barrier, &self.sites);
        }
    }

    fn barrier_at(&self, step: StepIndex) -> Option<BarrierEvent> {
        let (program, module) = (self.program, self.program.module);
        let Step::Request(request) = &program.steps[step] else { return None };
        let barrier = sites::barrier_of(module, request)?;
        let implied = program.implied_acquire(barrier).map(|implied| Ordering::of_barrier(module, implied));
        Some(BarrierEvent {
            step,
            execution: Level::of(barrier.execution.unwrap_or(Scope::Invocation)),
            ordering: Ordering::of_barrier(module, barrier),
            implied: implied.unwrap_or_default(),
        })
    }

    /// The running invocation has made a load, a store or an atomic.
    pub(crate) fn load_or_store(
        &mut self,
        step: StepIndex,
        mem_op: &LoadStore,
        memory: Memory,
        start: usize,
        writes: bool,
    ) {
        let Some((class, shadow)) = shadow_of(&mut self.buffers, &mut self.shared, memory) else { return };
        let site = self.sites[SiteIndex::new(step, writes, shadow.is_bound_coherent)];
        if site.attributes.is_atomic {
            self.before_atomic(site, class, memory, start);
        }
        for leaf in mem_op.leaves.iter() {
            let offset = start + leaf.offset as usize;
            self.access(step, memory, offset..offset + usize::from(leaf.size), writes);
        }
        if site.attributes.is_atomic && writes {
            self.after_atomic_write(site, class, memory, start);
        }
    }

    /// An atomic that reads does so from the end of its location's release sequence.
    fn before_atomic(&mut self, site: Site, class: Class, memory: Memory, offset: usize) {
        let Some((_, shadow)) = shadow_of(&mut self.buffers, &mut self.shared, memory) else { return };
        let (workgroup, index) = (&mut self.workgroup, self.running);
        if site.attributes.kind != AccessKind::Write && offset < shadow.size {
            if let Some(sequence) = shadow.sequences.get(&offset) {
                workgroup.receive(index, sequence, Classes::only(class), site.ordering);
            }
            let mut records = shadow.records(offset / WORD_BYTES).iter().rev();
            if let Some(&write) = records.find(|it| self.sites[it.site].attributes.kind != AccessKind::Read)
                && self.sites[write.site].attributes.is_atomic
                && write.thread != workgroup.topology.member(workgroup.first, index)
            {
                workgroup.observed[index] = Some(write);
            }
        }
        workgroup.make_available_and_visible(index, site.ordering);
    }

    /// An update extends the release sequence, and a store starts a new one. In a kernel, a store also extends a
    /// sequence that its own invocation has released to.
    fn after_atomic_write(&mut self, site: Site, class: Class, memory: Memory, offset: usize) {
        let Some((_, shadow)) = shadow_of(&mut self.buffers, &mut self.shared, memory) else { return };
        let (workgroup, index) = (&mut self.workgroup, self.running);
        if site.attributes.kind == AccessKind::Write
            && let Some(sequence) = shadow.sequences.get_mut(&offset)
        {
            let (is_kernel, thread) =
                (self.program.module.is_kernel(), workgroup.topology.member(workgroup.first, index));
            sequence.messages.retain(|message| is_kernel && message.view.before.get(thread) > 0);
        }
        if !site.ordering.releases && !workgroup.members[index].fences.iter().any(|it| it.classes.has(class))
        {
            return;
        }
        let is_budgeted = class != Class::Shared;
        if is_budgeted && self.sure_races.is_some() {
            return;
        }
        let sequence = shadow.sequences.entry(offset).or_default();
        let count = sequence.messages.len();
        workgroup.send_fences(&(index..index + 1), sequence, Classes::only(class), &self.sites);
        workgroup.send_release(index, sequence, site.ordering, &self.sites);
        if sequence.messages.len() > count {
            // Nobody can acquire what was left for a workgroup that has ended.
            sequence.messages.retain(|message| {
                let first = workgroup.topology.instance(message.first, Level::Workgroup).start as Thread;
                message.level == Level::Device
                    || first == workgroup.first
                    || self.waiting.contains_key(&first)
            });
        }
        if is_budgeted && self.budget.as_mut().is_some_and(|budget| budget.is_spent_by(shadow, offset)) {
            self.sure_races = Some(self.races.len());
            self.buffers.iter_mut().flatten().for_each(|(_, shadow)| shadow.sequences.clear());
        }
    }

    /// The running invocation reads or writes some bytes. Those outside their buffer do not count.
    #[inline]
    pub(crate) fn access(&mut self, step: StepIndex, memory: Memory, bytes: Range<usize>, writes: bool) {
        let Some((class, shadow)) = shadow_of(&mut self.buffers, &mut self.shared, memory) else { return };
        if bytes.is_empty() || bytes.end > shadow.size {
            return;
        }
        let (workgroup, sites, index) = (&self.workgroup, &self.sites, self.running);
        let (site, knowledge) =
            (SiteIndex::new(step, writes, shadow.is_bound_coherent), &*workgroup.members[index]);
        let Site { attributes, ordering } = sites[site];
        let record = Record {
            thread: workgroup.topology.member(workgroup.first, index),
            epoch: knowledge.epoch,
            site,
            bytes: 0,
            classes: ordering.classes.union(Classes::only(class)),
            available: attributes.level,
            visible: Level::Invocation,
        };
        let mut current = Current { record, attributes, class, index, knowledge, workgroup, sites };
        for word in bytes.start / WORD_BYTES..bytes.end.div_ceil(WORD_BYTES) {
            let start = word * WORD_BYTES;
            let below = |offset: usize| (1u8 << offset.saturating_sub(start).min(WORD_BYTES)) - 1;
            current.record.bytes = below(bytes.end) & !below(bytes.start);
            current.touch(shadow.records(word), |first| {
                let offset = start + (first.bytes & current.record.bytes).trailing_zeros() as usize;
                let pair = Pair { program: self.program, first, second: &current };
                report(&mut self.races, &mut self.reported, &pair, memory, offset);
            });
        }
    }
}

#[cold]
fn report(
    races: &mut Vec<Race>,
    reported: &mut BTreeSet<[Inst; 2]>,
    pair: &Pair<'_>,
    memory: Memory,
    offset: usize,
) {
    let [a, b] = [pair.first, &pair.second.record].map(|record| pair.program.origins[record.site.step()].0);
    if races.len() < RACE_LIMIT && reported.insert([a.min(b), a.max(b)]) {
        races.push(pair.race(memory, offset));
    }
}

/// `None` for memory in which nothing can race.
#[inline]
fn shadow_of<'a>(
    buffers: &'a mut [Option<(Class, Shadow)>],
    shared: &'a mut Shadow,
    memory: Memory,
) -> Option<(Class, &'a mut Shadow)> {
    match memory {
        Memory::Shared => Some((Class::Shared, shared)),
        Memory::Buffer(index) => buffers[index].as_mut().map(|(class, shadow)| (*class, shadow)),
        Memory::Private | Memory::PushConstants => None,
    }
}
