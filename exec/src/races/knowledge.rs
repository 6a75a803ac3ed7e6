//! An invocation's clocks, and what acquires and releases do to them.

use smallvec::SmallVec;

use super::channel::{Message, Release};
use super::clock::Epoch;
use super::sites::{Class, Classes, Ordering};
use super::topology::Level;
use super::view::{View, Views};
use crate::program::step::StepIndex;

/// A message that an atomic read or a control barrier has brought, and that a later memory barrier may acquire.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Unacquired {
    pub(super) class: Class,
    pub(super) level: Level,
    /// The barrier must name one of these too: an atomic's own class, or any after a control barrier.
    carrier: Classes,
    pub(super) view: View,
}

/// It does not say whose it is, so invocations that synchronize alike share one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Knowledge {
    pub(super) epoch: Epoch,
    pub(super) views: Views,
    /// The views at the last `MakeVisible` semantics.
    pub(super) visible: Views,
    /// The release barriers that no later one outdoes. Later atomic writes and control barriers send them.
    pub(super) fences: SmallVec<[Release; 2]>,
    pub(super) unacquired: SmallVec<[Unacquired; 1]>,
    /// For each execution scope, the last barrier and the epoch that it ended. Only explanations use these.
    pub(super) last_barriers: [Option<(StepIndex, Epoch)>; 3],
}

impl Knowledge {
    pub(super) fn new() -> Self {
        let (views, visible, fences, unacquired, last_barriers) = Default::default();
        Self { epoch: 1, views, visible, fences, unacquired, last_barriers }
    }

    pub(super) fn end_epoch(&mut self) {
        self.epoch = self.epoch.saturating_add(1);
    }

    pub(super) fn lacks(&self, message: &Message) -> bool {
        !self.views[message.class as usize].includes(&message.view)
    }

    /// Acquires a message at once if `ordering` does so, and otherwise keeps it.
    pub(super) fn receive(&mut self, message: &Message, carrier: Classes, ordering: Ordering) {
        let &Message { class, level, ref view, .. } = message;
        if takes(ordering, class, level) {
            return self.views[class as usize].join(view);
        }
        match self
            .unacquired
            .iter_mut()
            .find(|it| (it.class, it.level, it.carrier) == (class, level, carrier))
        {
            Some(kept) => kept.view.join(view),
            None => self.unacquired.push(Unacquired { class, level, carrier, view: view.clone() }),
        }
    }

    /// The acquiring half of a memory barrier.
    pub(super) fn acquire_kept(&mut self, ordering: Ordering) {
        self.unacquired.retain(|kept| {
            let is_taken = takes(ordering, kept.class, kept.level)
                && !kept.carrier.intersection(ordering.classes).is_empty();
            if is_taken {
                self.views[kept.class as usize].join(&kept.view);
            }
            !is_taken
        });
    }

    /// The release that an atomic or a barrier makes here, if any.
    pub(super) fn release(&self, ordering: Ordering) -> Option<Release> {
        let Ordering { level, classes, releases, .. } = ordering;
        let view = |class: Class| {
            if classes.has(class) { self.views[class as usize].clone() } else { View::default() }
        };
        (releases && !classes.is_empty()).then(|| Release {
            level,
            classes,
            epoch: self.epoch,
            views: Class::ALL.map(view),
        })
    }

    /// The releasing half of a memory barrier.
    pub(super) fn keep_fence(&mut self, ordering: Ordering) {
        let Some(fence) = self.release(ordering) else { return };
        self.fences
            .retain(|old| old.level > fence.level || old.classes.union(fence.classes) != fence.classes);
        self.fences.push(fence);
    }
}

fn takes(ordering: Ordering, class: Class, level: Level) -> bool {
    ordering.acquires && ordering.classes.has(class) && level <= ordering.level
}
