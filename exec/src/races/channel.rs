//! What releases leave for acquires: in the release sequence of an atomic's location, or at one control barrier.
//!
//! A release and an acquire synchronize if each is within the other's scope. So a release leaves a message for the
//! instance of its own scope, and for that of each narrower scope with which the program ever acquires. An acquire takes
//! the messages for its own instances, up to its scope.

use std::ops::Range;

use smallvec::SmallVec;

use super::clock::{Epoch, Thread};
use super::sites::{Class, Classes, Sites};
use super::topology::{Level, Topology};
use super::view::{View, Views};

/// A release, with what was known there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Release {
    pub(super) level: Level,
    pub(super) classes: Classes,
    /// The epoch that it ends.
    pub(super) epoch: Epoch,
    pub(super) views: Views,
}

/// All that has been released of one class to one instance of a scope.
#[derive(Debug)]
pub(super) struct Message {
    pub(super) class: Class,
    pub(super) level: Level,
    /// The first invocation of the instance.
    pub(super) first: Thread,
    pub(super) view: View,
}

#[derive(Debug, Default)]
pub(super) struct Channel {
    pub(super) messages: SmallVec<[Message; 1]>,
}

impl Channel {
    /// Adds a release that each of `threads` has made. They are all in one instance of each scope that it reaches.
    pub(super) fn send(
        &mut self,
        release: &Release,
        threads: &Range<u64>,
        sites: &Sites,
        topology: Topology,
    ) {
        for class in release.classes.iter() {
            let is_wanted =
                |&level: &Level| level == release.level || sites.is_acquired[class as usize][level as usize];
            for level in Level::Invocation.up_to(release.level).filter(is_wanted) {
                let first = topology.instance(threads.start as Thread, level).start as Thread;
                let found = self
                    .messages
                    .iter()
                    .rposition(|it| (it.class, it.level, it.first) == (class, level, first));
                let index = found.unwrap_or_else(|| {
                    self.messages.push(Message { class, level, first, view: View::default() });
                    self.messages.len() - 1
                });
                self.messages[index].view.join_release(
                    &release.views[class as usize],
                    threads,
                    release.epoch,
                );
            }
        }
    }

    /// The messages that a thread could acquire, given a wide enough scope.
    pub(super) fn addressed_to(&self, thread: Thread, topology: Topology) -> impl Iterator<Item = &Message> {
        self.messages.iter().filter(move |message| topology.between(message.first, thread) <= message.level)
    }
}
