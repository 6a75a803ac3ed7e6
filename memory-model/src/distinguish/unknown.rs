//! An execution that is not known yet: its events and relations are inputs of a circuit.
//!
//! Only the number of events in each thread is fixed. The requirements leave exactly the executions that a litmus
//! test can have, whether or not any model allows them. The threads' events come first, in program order, and then
//! an initial write for each location, which exists only if the location is used.
//!
//! Executions that differ only in names are mostly ruled out: locations are numbered by first use, and threads of
//! one length are sorted by their kinds of events. `decode` gives those that remain the same text.

use std::ops::Range;

use super::bound::{Bound, Features};
use super::program::{CLASSES, NAMED_CLASSES, SCOPES};
use crate::execution::{Base, Dependence, Sets};
use crate::sat::{Circuit, Literal, Matrix};

const TRUE: Literal = Literal::TRUE;
const FALSE: Literal = Literal::FALSE;

pub(super) struct UnknownEvent {
    pub(super) thread: usize,
    /// Whether it is in each set. It is in none that is not listed.
    pub(super) sets: Vec<(Sets, Literal)>,
    pub(super) tags: Vec<Literal>,
    pub(super) locations: Vec<Literal>,
    pub(super) is_access: Literal,
    pub(super) is_alias: Literal,
    /// Whether it is a read, and the next event is the write of the same read-modify-write.
    pub(super) starts_update: Literal,
    /// Whether it is a read that a branch follows.
    pub(super) branches: Literal,
}

impl UnknownEvent {
    fn new(c: &mut Circuit, bound: &Bound, thread: usize, classes: &[Vec<Literal>], tags: usize) -> Self {
        let [read, write] = [(); 2].map(|()| c.input());
        let control = c.input_if([bound.allows(Features::BARRIERS)]);
        let fence = c.input();
        c.require([!fence, control, bound.allows(Features::FENCES)]);
        let [to_device, from_device] = [(); 2].map(|()| c.input_if([bound.allows(Features::SYSTEM)]));
        let (is_access, barrier) = (c.or([read, write]), c.or([fence, control]));
        c.require_one([read, write, barrier, to_device, from_device]);

        let atomic =
            if bound.features.contains(Features::PLAIN) { c.input_if([is_access]) } else { is_access };
        let (non_private, may_publish) = (c.input_if([is_access]), bound.allows(Features::VISIBILITY));
        let [available, visible] = [write, read].map(|side| {
            let publishes = c.input_if([side, non_private]);
            c.require([!atomic, !side, publishes]);
            c.require([!publishes, atomic, may_publish]);
            publishes
        });
        let has_scope = c.or([available, visible, barrier]);
        let scopes = c.one_of(if bound.features.contains(Features::SCOPES) { 4 } else { 1 }, has_scope);

        let [acquires, releases] = [read, write].map(|side| {
            let can_order = c.any_pair([(atomic, side), (fence, TRUE)]);
            c.input_if([can_order])
        });
        let orders = c.or([acquires, releases]);
        let named: Vec<_> = (0..bound.storage_classes).map(|_| c.input_if([orders])).collect();
        c.require(named.iter().copied().chain([!orders]));
        let tags: Vec<_> = (0..tags).map(|_| c.input()).collect();
        // Only a tag gives a meaning to a fence that neither acquires nor releases.
        c.require(tags.iter().copied().chain([!fence, orders]));
        c.require([!fence, !control, orders]);

        let mut sets = vec![
            (Sets::R, read),
            (Sets::W, write),
            (Sets::F, fence),
            (Sets::CBAR, control),
            (Sets::AVDEVICE, to_device),
            (Sets::VISDEVICE, from_device),
            (Sets::ATOM, atomic),
            (Sets::NONPRIV, non_private),
            (Sets::AV, available),
            (Sets::VIS, visible),
            (Sets::ACQ, acquires),
            (Sets::REL, releases),
            (Sets::SEMAV, c.input_if([releases, may_publish])),
            (Sets::SEMVIS, c.input_if([acquires, may_publish])),
        ];
        sets.extend(SCOPES.into_iter().zip(scopes).chain(NAMED_CLASSES.into_iter().zip(named)));
        let locations = c.one_of(classes.len(), is_access);
        for (class, &set) in CLASSES[..bound.storage_classes].iter().enumerate() {
            sets.push((set, c.any_pair(locations.iter().zip(classes).map(|(&at, of)| (at, of[class])))));
        }
        let is_alias = c.input_if([is_access, bound.allows(Features::ALIASES)]);
        Self { thread, sets, tags, locations, is_access, is_alias, starts_update: FALSE, branches: FALSE }
    }

    /// Whether it is in one set.
    pub(super) fn is(&self, set: Sets) -> Literal {
        self.sets.iter().find(|it| it.0 == set).map_or(FALSE, |it| it.1)
    }

    /// Lets it be the read of a read-modify-write, which is one instruction with `next`.
    fn may_update_with(&mut self, c: &mut Circuit, next: &Self) {
        let sides = [self.is(Sets::R), self.is(Sets::ATOM), next.is(Sets::W), next.is(Sets::ATOM)];
        self.starts_update = c.input_if(sides);
        let shared =
            |it: &Self| [&SCOPES.map(|set| it.is(set))[..], &it.locations, &it.tags, &[it.is_alias]].concat();
        c.require_equal_if(self.starts_update, &shared(self), &shared(next));
        let both_order = c.and([self.starts_update, self.is(Sets::ACQ), next.is(Sets::REL)]);
        let named = |it: &Self| NAMED_CLASSES.map(|set| it.is(set));
        c.require_equal_if(both_order, &named(self), &named(next));
    }
}

pub(super) struct UnknownExecution {
    /// The events of each thread.
    pub(super) threads: Vec<Range<usize>>,
    pub(super) events: Vec<UnknownEvent>,
    pub(super) tags: Vec<String>,
    /// Whether each location is used.
    pub(super) locations: Vec<Literal>,
    /// The threads that share a queue family, a workgroup and a subgroup.
    pub(super) groups: [Matrix; 3],
    /// The threads that system-synchronize.
    pub(super) system_order: Matrix,
    // These relate only the threads' events. A read with no source reads the initial value.
    same_location: Matrix,
    same_barrier: Matrix,
    pub(super) reads_from: Matrix,
    pub(super) coherence: Matrix,
    pub(super) data: Matrix,
}

impl UnknownExecution {
    /// An execution with threads of these lengths, whose events may carry these tags.
    pub(super) fn new(c: &mut Circuit, bound: &Bound, lengths: &[usize], tags: &[String]) -> Self {
        let size: usize = lengths.iter().sum();
        let classes: Vec<_> =
            (0..bound.locations.min(size)).map(|_| c.one_of(bound.storage_classes, TRUE)).collect();
        let (mut threads, mut events) = (Vec::new(), Vec::new());
        for (thread, &length) in lengths.iter().enumerate() {
            threads.push(events.len()..events.len() + length);
            events.extend(thread_events(c, bound, length, |c| {
                UnknownEvent::new(c, bound, thread, &classes, tags.len())
            }));
        }
        let locations = (0..classes.len()).map(|at| c.or(events.iter().map(|it| it.locations[at]))).collect();
        let groups = groups(c, bound, lengths.len());
        let order = Matrix::total_order(c, lengths.len());
        let system_order = Matrix::relation(lengths.len(), |a, b| {
            c.input_if([order[(a, b)], bound.allows(Features::SYSTEM)])
        });
        let same_location = Matrix::relation(size, |a, b| match a == b {
            true => events[a].is_access,
            false => c.any_pair(events[a].locations.iter().copied().zip(events[b].locations.iter().copied())),
        });
        let data = Matrix::relation(size, |a, b| {
            let is_later = later_instruction(&events, a, b);
            c.input_if([
                is_later,
                events[a].is(Sets::R),
                events[b].is(Sets::W),
                bound.allows(Features::DEPENDENCIES),
            ])
        });
        let execution = Self {
            same_barrier: same_barrier(c, &threads, &events, &groups[1]),
            reads_from: reads_from(c, &events, &same_location),
            coherence: coherence(c, &events, &same_location),
            tags: tags.into(),
            threads,
            events,
            locations,
            groups,
            system_order,
            same_location,
            data,
        };
        execution.break_symmetry(c);
        execution
    }

    fn break_symmetry(&self, c: &mut Circuit) {
        for (index, event) in self.events.iter().enumerate() {
            for location in 1..self.locations.len() {
                let previous_is_used = self.events[..index].iter().map(|it| it.locations[location - 1]);
                c.require(previous_is_used.chain([!event.locations[location]]));
            }
        }
        let kinds = |thread: &Range<usize>| -> Vec<_> {
            let sets = [Sets::W, Sets::R, Sets::CBAR, Sets::ATOM, Sets::REL, Sets::ACQ];
            sets.iter()
                .flat_map(|&set| self.events[thread.clone()].iter().map(move |it| it.is(set)))
                .collect()
        };
        for pair in self.threads.windows(2).filter(|pair| pair[0].len() == pair[1].len()) {
            let mut equal_so_far = TRUE;
            for (first, second) in kinds(&pair[0]).into_iter().zip(kinds(&pair[1])) {
                c.require([!equal_so_far, first, !second]);
                let differ = c.differ(first, second);
                equal_so_far = c.and([equal_so_far, !differ]);
            }
        }
    }

    /// Another coherence order with the same outcome: the last writes stay last, and the others are reversed.
    pub(super) fn reversed_coherence(&self, c: &mut Circuit) -> Matrix {
        let (order, is_overwritten) = (&self.coherence, self.coherence.domain(c));
        Matrix::relation(self.events.len(), |a, b| {
            c.any_pair([(order[(a, b)], !is_overwritten[(0, b)]), (order[(b, a)], is_overwritten[(0, a)])])
        })
    }

    /// One of a model's base sets and relations, given the coherence order of the threads' writes.
    pub(super) fn base(&self, c: &mut Circuit, base: &Base, coherence: &Matrix) -> Matrix {
        let (own, size) = (self.events.len(), self.events.len() + self.locations.len());
        if base.is_set() {
            return Matrix::set(size, |event| match (self.events.get(event), base) {
                (None, Base::AnyOf(sets)) if !sets.intersects(Sets::W | Sets::IW) => FALSE,
                (None, Base::AnyOf(_) | Base::Everything) => self.locations[event - own],
                (Some(event), _) => self.has_member(c, base, event),
                (None, _) => FALSE,
            });
        }
        Matrix::relation(size, |a, b| match (a.checked_sub(own), b.checked_sub(own)) {
            (None, None) if *base == Base::Coherence => coherence[(a, b)],
            (None, None) => self.relates(c, base, a, b),
            (Some(location), None) if *base == Base::Coherence => {
                c.and([self.events[b].locations[location], self.events[b].is(Sets::W)])
            }
            (Some(location), None) if *base == Base::ReadsFrom => {
                let has_source = c.or((0..own).map(|write| self.reads_from[(write, b)]));
                c.and([self.events[b].locations[location], self.events[b].is(Sets::R), !has_source])
            }
            (Some(location), None) | (None, Some(location)) => {
                let event = &self.events[a.min(b)];
                match base {
                    Base::SameLocation => event.locations[location],
                    Base::SameReference => c.and([event.locations[location], !event.is_alias]),
                    Base::OtherThread => self.locations[location],
                    _ => FALSE,
                }
            }
            // An initial write is a thread of its own, in no group.
            (Some(a), Some(b)) => match base {
                Base::Identity | Base::SameLocation | Base::SameReference | Base::SameThread if a == b => {
                    self.locations[a]
                }
                Base::OtherThread if a != b => c.and([self.locations[a], self.locations[b]]),
                _ => FALSE,
            },
        })
    }

    fn has_member(&self, c: &mut Circuit, set: &Base, event: &UnknownEvent) -> Literal {
        match set {
            Base::Everything => TRUE,
            Base::AnyOf(sets) => c.or(event.sets.iter().filter(|it| sets.intersects(it.0)).map(|it| it.1)),
            Base::OwnTag(tag) => self.tags.iter().position(|it| it == tag).map_or(FALSE, |at| event.tags[at]),
            _ => FALSE,
        }
    }

    /// Whether a base relation holds between two of the threads' events.
    fn relates(&self, c: &mut Circuit, relation: &Base, a: usize, b: usize) -> Literal {
        let (first, second) = (&self.events[a], &self.events[b]);
        let (threads, same_thread) = ((first.thread, second.thread), first.thread == second.thread);
        match relation {
            Base::Identity => (a == b).into(),
            Base::ProgramOrder => (same_thread && a < b).into(),
            Base::ReadsFrom => self.reads_from[(a, b)],
            Base::ReadModifyWrite if a + 1 == b => first.starts_update,
            Base::Dependency(Dependence::Data) => self.data[(a, b)],
            Base::Dependency(Dependence::Control) => {
                c.and([later_instruction(&self.events, a, b), first.branches, second.is_access])
            }
            Base::SameLocation => self.same_location[(a, b)],
            Base::SameReference => {
                let differ = c.differ(first.is_alias, second.is_alias);
                c.and([self.same_location[(a, b)], !differ])
            }
            Base::SameThread => same_thread.into(),
            Base::OtherThread => (!same_thread).into(),
            Base::SameQueueFamily => self.groups[0][threads],
            Base::SameWorkgroup => self.groups[1][threads],
            Base::SameSubgroup => self.groups[2][threads],
            Base::SameDevice => TRUE,
            Base::SameBarrier => self.same_barrier[(a, b)],
            Base::SystemSynchronizes => self.system_order[threads],
            // What is left is empty in a Vulkan litmus test, as address dependencies are.
            _ => FALSE,
        }
    }
}

fn thread_events(
    c: &mut Circuit,
    bound: &Bound,
    length: usize,
    new_event: impl Fn(&mut Circuit) -> UnknownEvent,
) -> Vec<UnknownEvent> {
    let mut events: Vec<_> = (0..length).map(|_| new_event(c)).collect();
    let mut ends_update = FALSE;
    for index in 0..length {
        let (event, later) = events[index..].split_first_mut().expect("an index in range");
        if let Some(next) = later.first() {
            event.branches = c.input_if([event.is(Sets::R), bound.allows(Features::DEPENDENCIES)]);
            if bound.features.contains(Features::RMW) {
                event.may_update_with(c, next);
            }
        }
        event.sets.push((Sets::RMW, c.or([event.starts_update, ends_update])));
        ends_update = event.starts_update;
    }
    events
}

/// Whether `b` belongs to a later instruction of the thread of `a`.
fn later_instruction(events: &[UnknownEvent], a: usize, b: usize) -> Literal {
    match b.checked_sub(a).filter(|_| events[a].thread == events[b].thread) {
        None | Some(0) => FALSE,
        Some(1) => !events[a].starts_update,
        Some(_) => TRUE,
    }
}

fn groups(c: &mut Circuit, bound: &Bound, threads: usize) -> [Matrix; 3] {
    let (all, alone) = (Matrix::relation(threads, |_, _| TRUE), Matrix::set(threads, |_| TRUE).identity());
    if !bound.features.contains(Features::SCOPES) {
        let may_meet = bound.features.contains(Features::BARRIERS);
        let workgroups = Matrix::equivalence_within(c, if may_meet { &all } else { &alone });
        return [all, workgroups, alone];
    }
    let families = Matrix::equivalence_within(c, &all);
    let workgroups = Matrix::equivalence_within(c, &families);
    let subgroups = Matrix::equivalence_within(c, &workgroups);
    [families, workgroups, subgroups]
}

/// The threads of a workgroup meet at their first control barriers, then at their second, and so on. Those that have
/// any must have equally many, or else they would hang.
fn same_barrier(
    c: &mut Circuit,
    threads: &[Range<usize>],
    events: &[UnknownEvent],
    workgroups: &Matrix,
) -> Matrix {
    // Counts are unary: entry `n` says that there are `n` barriers.
    let (mut before_event, mut in_thread) = (Vec::new(), Vec::new());
    for thread in threads {
        let mut count: Vec<_> = (0..=threads[0].len()).map(|n| Literal::from(n == 0)).collect();
        for is_barrier in events[thread.clone()].iter().map(|event| event.is(Sets::CBAR)) {
            let one_less = [FALSE].into_iter().chain(count.iter().copied());
            let next = count
                .iter()
                .zip(one_less)
                .map(|(&n, less)| c.any_pair([(n, !is_barrier), (less, is_barrier)]));
            let next = next.collect();
            before_event.push(std::mem::replace(&mut count, next));
        }
        in_thread.push(count);
    }
    for (a, b) in workgroups.pairs().filter(|(a, b)| a < b) {
        let meet = c.and([workgroups[(a, b)], !in_thread[a][0], !in_thread[b][0]]);
        c.require_equal_if(meet, &in_thread[a], &in_thread[b]);
    }
    Matrix::relation(events.len(), |a, b| {
        let (first, second) = (&events[a], &events[b]);
        let same_turn = match first.thread == second.thread {
            true => (a == b).into(),
            false => c.any_pair(before_event[a].iter().copied().zip(before_event[b].iter().copied())),
        };
        c.and([
            first.is(Sets::CBAR),
            second.is(Sets::CBAR),
            workgroups[(first.thread, second.thread)],
            same_turn,
        ])
    })
}

fn reads_from(c: &mut Circuit, events: &[UnknownEvent], same_location: &Matrix) -> Matrix {
    let relation = Matrix::relation(events.len(), |a, b| {
        let (write, read) = (&events[a], &events[b]);
        // A thread never reads its own later write through the same reference.
        let is_possible = if write.thread == read.thread && a >= b {
            c.differ(write.is_alias, read.is_alias)
        } else {
            TRUE
        };
        c.input_if([write.is(Sets::W), read.is(Sets::R), same_location[(a, b)], is_possible])
    });
    for (write, read) in relation.pairs() {
        (0..write).for_each(|other| c.require([!relation[(write, read)], !relation[(other, read)]]));
    }
    relation
}

fn coherence(c: &mut Circuit, events: &[UnknownEvent], same_location: &Matrix) -> Matrix {
    let order = Matrix::total_order(c, events.len());
    Matrix::relation(events.len(), |a, b| {
        c.and([order[(a, b)], events[a].is(Sets::W), events[b].is(Sets::W), same_location[(a, b)]])
    })
}
