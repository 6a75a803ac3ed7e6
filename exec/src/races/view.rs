//! What is known at some point, through the synchronization of one storage class.
//!
//! Happens-before is one clock. A write with no availability operation of its own, or too narrow a one, also needs a chain
//! of `MakeAvailable` semantics that carries it outward one scope at a time. So there is a clock for each link of that
//! chain too. Those are kept for every class, since two operations that both name several classes may be ordered
//! through any of them.

use std::ops::Range;
use std::rc::Rc;

use super::clock::{Clock, Epoch, Thread};
use super::sites::{Class, Classes, Ordering};
use super::topology::{Level, Topology};

/// A view leaves out the invocation that has it, so that invocations that have run the same barriers have equal views.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct View {
    /// What happens before.
    pub(super) before: Clock,
    /// `None` until semantics make something available or visible.
    links: Option<Rc<Links>>,
}

/// A view for each storage class.
pub(super) type Views = [View; 3];

/// For each class and level, the writes that an availability operation has carried to that level from the one below.
/// The lowest level has those that happen before any availability or visibility operation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Links {
    others: [[Clock; 4]; 3],
    own: [[Epoch; 4]; 3],
}

impl View {
    /// Whether a link at this level applies to what a thread wrote to one of these classes in an epoch.
    #[inline]
    pub(super) fn has_link(&self, classes: Classes, level: Level, thread: Thread, epoch: Epoch) -> bool {
        self.links.as_ref().is_some_and(|links| {
            classes.iter().any(|class| links.others[class as usize][level as usize].get(thread) >= epoch)
        })
    }

    pub(super) fn includes(&self, other: &Self) -> bool {
        self.before.includes(&other.before)
            && match (&self.links, &other.links) {
                (_, None) => true,
                (None, Some(_)) => false,
                (Some(own), Some(theirs)) => Rc::ptr_eq(own, theirs) || own.includes(theirs),
            }
    }

    pub(super) fn join(&mut self, other: &Self) {
        self.before.join(&other.before);
        join_links(&mut self.links, &other.links);
    }

    /// Joins the view that some invocations have at the end of an epoch, with what they have done themselves.
    pub(super) fn join_release(&mut self, released: &Self, threads: &Range<u64>, epoch: Epoch) {
        self.before.join(&released.before);
        self.before.raise(threads, epoch);
        let Some(theirs) = &released.links else { return };
        let links = Rc::make_mut(self.links.get_or_insert_default());
        let theirs = theirs.others.as_flattened().iter().zip(theirs.own.as_flattened());
        for (clock, (others, &own)) in links.others.as_flattened_mut().iter_mut().zip(theirs) {
            clock.join(others);
            clock.raise(threads, own);
        }
    }
}

/// Carries out the part of `MakeAvailable` and `MakeVisible` semantics that other invocations may come to know of.
pub(super) fn add_links(
    views: &mut Views,
    ordering: Ordering,
    topology: Topology,
    thread: Thread,
    epoch: Epoch,
) {
    let mut pooled = None;
    ordering.classes.iter().for_each(|class| join_links(&mut pooled, &views[class as usize].links));
    let links = Rc::make_mut(pooled.get_or_insert_default());
    for class in ordering.classes.iter() {
        links.others[class as usize][0].join(&views[class as usize].before);
        if ordering.makes_available {
            links.make_available(class, ordering.level, topology, thread, epoch);
        }
    }
    ordering.classes.iter().for_each(|class| views[class as usize].links.clone_from(&pooled));
}

impl Links {
    fn make_available(&mut self, class: Class, top: Level, topology: Topology, thread: Thread, epoch: Epoch) {
        self.own[class as usize][..=top as usize].fill(epoch);
        let others = &mut self.others[class as usize];
        for level in Level::Subgroup.up_to(top) {
            let below = topology.instance(thread, Level::ALL[level as usize - 1]);
            let carried = others[0].within(&below);
            others[level as usize].join(&carried);
        }
    }

    fn includes(&self, other: &Self) -> bool {
        let mut clocks = self.others.as_flattened().iter().zip(other.others.as_flattened());
        let mut epochs = self.own.as_flattened().iter().zip(other.own.as_flattened());
        clocks.all(|(own, theirs)| own.includes(theirs)) && epochs.all(|(own, theirs)| own >= theirs)
    }
}

fn join_links(links: &mut Option<Rc<Links>>, other: &Option<Rc<Links>>) {
    match (links.as_mut(), other) {
        (_, None) => {}
        (Some(own), Some(theirs)) if Rc::ptr_eq(own, theirs) => {}
        (Some(own), Some(theirs)) if !theirs.includes(own) => {
            let own = Rc::make_mut(own);
            let clocks = own.others.as_flattened_mut().iter_mut().zip(theirs.others.as_flattened());
            clocks.for_each(|(own, theirs)| own.join(theirs));
            let epochs = own.own.as_flattened_mut().iter_mut().zip(theirs.own.as_flattened());
            epochs.for_each(|(own, &theirs)| *own = theirs.max(*own));
        }
        _ => links.clone_from(other),
    }
}
