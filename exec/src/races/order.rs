//! Decides whether a recorded access is ordered before the current one, and which records are worth keeping.

use super::knowledge::Knowledge;
use super::report::AccessKind;
use super::shadow::{Record, Records};
use super::sites::{Attributes, Class, Classes, Sites};
use super::topology::Level;
use super::view::View;
use super::workgroup::Workgroup;

/// The access that is being made, with what its invocation knows.
pub(super) struct Current<'a> {
    pub(super) record: Record,
    pub(super) attributes: Attributes,
    pub(super) class: Class,
    /// Its invocation's index in the workgroup.
    pub(super) index: usize,
    pub(super) knowledge: &'a Knowledge,
    pub(super) workgroup: &'a Workgroup,
    pub(super) sites: &'a Sites,
}

impl Current<'_> {
    /// Checks the access against the records of one word, and adds it to them.
    ///
    /// A plain write replaces all records of its bytes. Any other access replaces its peers, those with the same
    /// attributes and bytes, that are ordered before it. Of peers that are not, two are kept, as far apart as can be. Where
    /// only barriers order accesses, whatever races with any of the peers races with one of those two.
    #[inline]
    pub(super) fn touch(&self, records: &mut Records, mut on_race: impl FnMut(&Record)) {
        let (new, attributes) = (self.record, self.attributes);
        let (writes, reads) = (attributes.kind != AccessKind::Read, attributes.kind != AccessKind::Write);
        let (mut kept, mut peers, mut peer_count) = (0, [0; 2], 0);
        let list = &mut records[..];
        for index in 0..list.len() {
            let mut old = list[index];
            let theirs = self.sites[old.site].attributes;
            let (wrote, is_peer) =
                (theirs.kind != AccessKind::Read, theirs == attributes && old.bytes == new.bytes);
            if old.bytes & new.bytes != 0 && (writes || wrote || is_peer) {
                let is_ordered = self.follows(&old, theirs);
                if !is_ordered && (writes || wrote) && !self.is_mutually_ordered(&old, theirs) {
                    on_race(&old);
                }
                // An atomic that names other classes may pass the write on through them, which no clock follows.
                let is_passed_on = wrote && new.classes != Classes::only(self.class);
                if writes && !attributes.is_atomic || is_ordered && (is_peer || is_passed_on) {
                    old.bytes &= !new.bytes;
                } else if is_peer {
                    peers[peer_count.min(1)] = kept;
                    peer_count += 1;
                }
                // An access's own availability or visibility operation applies to earlier writes of its bytes too.
                if writes && attributes.is_atomic {
                    old.available = old.available.max(attributes.level);
                }
                if reads {
                    old.visible = old.visible.max(attributes.level);
                }
            }
            list[kept] = old;
            kept += usize::from(old.bytes != 0);
        }
        if peer_count >= 2 {
            let [first, second] = peers.map(|peer| self.level_with(&list[peer]));
            let nearer = peers[usize::from(second <= first)];
            (nearer + 1..kept).for_each(|index| list[index - 1] = list[index]);
            kept -= 1;
        }
        records.truncate(kept);
        records.push(new);
    }

    /// The narrowest scope that holds both invocations.
    #[inline]
    pub(super) fn level_with(&self, old: &Record) -> Level {
        self.workgroup.topology.between(old.thread, self.record.thread)
    }

    #[inline]
    fn is_mutually_ordered(&self, old: &Record, theirs: Attributes) -> bool {
        let own = self.attributes;
        own.is_atomic
            && theirs.is_atomic
            && own.is_by_address == theirs.is_by_address
            && self.level_with(old) <= own.level.min(theirs.level)
    }

    /// Whether the recorded access is location-ordered before this one.
    #[inline]
    fn follows(&self, old: &Record, theirs: Attributes) -> bool {
        let (level, own) = (self.level_with(old), self.attributes);
        let has_same_reference = own.is_by_address == theirs.is_by_address;
        if level == Level::Invocation && has_same_reference {
            true
        } else if own.is_private || theirs.is_private {
            false
        } else if theirs.kind == AccessKind::Read {
            level == Level::Invocation || self.happens_after(old)
        } else if own.kind == AccessKind::Write || own.level.max(old.visible) >= level {
            has_same_reference && self.is_available(old, level)
        } else {
            has_same_reference && self.is_made_visible(old, level)
        }
    }

    #[inline]
    pub(super) fn happens_after(&self, old: &Record) -> bool {
        let mut classes = old.classes.intersection(self.record.classes).iter();
        classes.any(|class| self.knowledge.views[class as usize].before.get(old.thread) >= old.epoch)
    }

    /// Whether a write has been made available to the domain at this level, and that happens before this access.
    #[inline]
    pub(super) fn is_available(&self, write: &Record, level: Level) -> bool {
        let mut classes = self.record.classes.iter();
        classes.any(|class| is_available_in(&self.knowledge.views[class as usize], class, write, level))
    }

    /// Whether `MakeVisible` semantics have carried a write inward from the domain at this level, to where this read's
    /// own visibility operation finds it.
    fn is_made_visible(&self, write: &Record, level: Level) -> bool {
        let from = |level| self.workgroup.visible_from(level, self.index, self.class);
        let own = self.attributes.level.max(write.visible);
        is_available_in(from(level), self.class, write, level)
            && own.up_to(level).all(|level| knows(from(level), self.class, write))
    }
}

/// Whether the write happens before the view of this class, or before a link that does.
#[inline]
fn knows(view: &View, class: Class, write: &Record) -> bool {
    write.classes.has(class) && view.before.get(write.thread) >= write.epoch
        || view.has_link(write.classes, Level::Invocation, write.thread, write.epoch)
}

#[inline]
fn is_available_in(view: &View, class: Class, write: &Record, level: Level) -> bool {
    knows(view, class, write)
        && write
            .available
            .up_to(level)
            .all(|level| view.has_link(write.classes, level, write.thread, write.epoch))
}
