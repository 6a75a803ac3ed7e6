//! Debug records, which stand between instructions and say where a source variable is from there on.
//!
//! ```text
//! %f = fmax %z, 0.0
//! debug.value !7 = %f
//! %r = fmul %f, %f
//! ```
//!
//! The records of one gap are kept under its *anchor*: the instruction before it, or the region that it starts. Edits
//! keep them in place. Those of an instruction that is removed, or [moved alone](Module::move_to), go to the gap before
//! it. A [range](Module::move_range) takes along the records at both of its ends. Those inside a construct go with it,
//! and if it is removed, what they assigned is unknown from there on.
//!
//! Removing an instruction is too common to look for records each time. So an anchor is given the overflow lists that
//! otherwise only constructs have, which sends it down the slow path that [`Module::remove`] has for those.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::DebugNode;
use crate::{Cloner, Cursor, Inst, Module, Region, SourceLoc, Value, Variable};

/// The most records that a module may be given. The optimizer's budgets do not count records, so copying could make
/// any number. Past this, all are dropped, since some alone would show stale values.
const MOST_RECORDS: usize = 1 << 22;

/// A statement about a variable of the source program, which holds until the next about the same part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DebugRecord {
    /// The [`LocalVariable`](super::DebugKind::LocalVariable) that it is about.
    pub variable: DebugNode,
    /// The indices of the member, element or lane that it is about. It is empty for the whole variable.
    pub path: SmallVec<[u32; 4]>,
    /// Where that is.
    pub target: DebugTarget,
    /// An [`Expression`](super::DebugKind::Expression) that a debugger applies to the target, unless that is empty.
    pub expression: Option<DebugNode>,
    /// Its place in the source. Where that was inlined tells the instances of one variable apart.
    pub location: Option<SourceLoc>,
}

/// Where a source variable is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebugTarget {
    /// It lives in this variable.
    Variable(Variable),
    /// It lives where this pointer points, as a parameter that is passed by reference does.
    Pointee(Value),
    /// It has this value.
    Value(Value),
    /// Its value has been optimized out.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Anchor {
    Start(Region),
    After(Inst),
}

impl Module {
    /// Adds a record after those that are at the cursor already.
    pub fn add_debug_record(&mut self, at: Cursor, record: DebugRecord) {
        let debug = self.source_debug_mut();
        debug.records_added += 1;
        if debug.records_added > MOST_RECORDS {
            debug.records = Default::default();
        } else {
            self.records_mut(self.anchor(at)).push_back(record);
        }
    }

    /// The records at a cursor, as they were added. Their targets may have gone since; a [`DebugView`](super::DebugView)
    /// has none such.
    pub fn debug_records(&self, at: Cursor) -> impl Iterator<Item = &DebugRecord> {
        self.source_debug.as_ref().and_then(|debug| debug.records.get(&self.anchor(at))).into_iter().flatten()
    }

    /// Replaces each record with those that `replace` pushes for it. It sees the records in no particular order.
    pub fn rewrite_debug_records(
        &mut self,
        mut replace: impl FnMut(&Module, DebugRecord, &mut Vec<DebugRecord>),
    ) {
        let Some(debug) = &mut self.source_debug else { return };
        let (mut records, mut new, mut added) = (std::mem::take(&mut debug.records), Vec::new(), 0);
        records.retain(|&anchor, list| {
            let is_there = match anchor {
                Anchor::Start(region) => self.regions.contains(region),
                Anchor::After(inst) => self.has_inst(inst),
            };
            let old_count = list.len();
            list.drain(..).filter(|_| is_there).for_each(|record| replace(self, record, &mut new));
            list.extend(new.drain(..).take(if added > MOST_RECORDS { 0 } else { usize::MAX }));
            added += list.len().saturating_sub(old_count);
            !list.is_empty()
        });
        let debug = self.source_debug_mut();
        debug.records_added += added;
        if debug.records_added <= MOST_RECORDS {
            debug.records = records;
        }
    }

    /// Moves the records at one cursor to after those at another.
    #[inline]
    pub fn move_debug_records(&mut self, from: Cursor, to: Cursor) {
        if self.has_debug_info() {
            self.move_records(self.anchor(from), self.anchor(to));
        }
    }

    pub(super) fn anchor(&self, at: Cursor) -> Anchor {
        let previous = match at {
            Cursor::Before(inst) => self.previous(inst),
            Cursor::End(region) => self.last(region),
        };
        previous.map_or(Anchor::Start(self.region_at(at)), Anchor::After)
    }

    pub(super) fn records_mut(&mut self, anchor: Anchor) -> &mut VecDeque<DebugRecord> {
        if let Anchor::After(inst) = anchor {
            self.insts[inst].lists.overflow(&mut self.pools);
        }
        self.source_debug_mut().records.entry(anchor).or_default()
    }

    fn take_records(&mut self, anchor: Anchor) -> Option<VecDeque<DebugRecord>> {
        self.source_debug.as_mut()?.records.remove(&anchor)
    }

    fn append_records(&mut self, anchor: Anchor, later: Option<VecDeque<DebugRecord>>) {
        let Some(mut later) = later else { return };
        let list = self.records_mut(anchor);
        // The shorter list is the one that is copied, so a run of removals takes little time in either direction.
        if list.len() < later.len() {
            std::mem::swap(list, &mut later);
            later.into_iter().rev().for_each(|record| list.push_front(record));
        } else {
            list.append(&mut later);
        }
    }

    #[cold]
    fn move_records(&mut self, from: Anchor, to: Anchor) {
        let records = self.take_records(from);
        self.append_records(to, records);
    }

    /// Hands the records after an instruction to the gap before it. It may have been unlinked already.
    #[cold]
    pub(in crate::module) fn leave_debug_records(&mut self, inst: Inst) {
        self.move_records(Anchor::After(inst), self.anchor(Cursor::Before(inst)));
    }

    /// Keeps the records true when an instruction that has been unlinked is freed, with any regions that it owns.
    #[cold]
    pub(in crate::module) fn discard_debug_records(&mut self, inst: Inst) {
        let inside = self.regions(inst).iter().flat_map(|&region| self.insts_within(region));
        let assignments = inside
            .flat_map(|inner| self.debug_records(Cursor::Before(inner)))
            .filter(|record| matches!(record.target, DebugTarget::Value(_) | DebugTarget::Unknown));
        let unknown: Vec<_> = assignments
            .map(|record| DebugRecord { target: DebugTarget::Unknown, ..record.clone() })
            .collect();
        unknown.into_iter().for_each(|record| self.add_debug_record(Cursor::Before(inst), record));
        self.leave_debug_records(inst);
    }

    /// Moves a range, with the records before it.
    #[cold]
    pub(in crate::module) fn move_range_with_records(&mut self, first: Inst, last: Inst, to: Cursor) {
        let records = self.take_records(self.anchor(Cursor::Before(first)));
        self.relink(first, last, to);
        self.append_records(self.anchor(Cursor::Before(first)), records);
    }
}

impl Cloner {
    /// Copies the debug records just before an instruction. [`clone_region`](Self::clone_region) does this itself.
    #[inline]
    pub fn clone_debug_records(&self, module: &mut Module, before: Inst, to: Cursor) {
        if module.has_debug_info() {
            self.copy_records(module, before, to);
        }
    }

    #[cold]
    fn copy_records(&self, module: &mut Module, before: Inst, to: Cursor) {
        for mut record in module.debug_records(Cursor::Before(before)).cloned().collect::<Vec<_>>() {
            match &mut record.target {
                DebugTarget::Variable(variable) => *variable = self.variable(*variable),
                DebugTarget::Pointee(value) | DebugTarget::Value(value) => {
                    *value = self.value(module.resolve(*value));
                }
                DebugTarget::Unknown => {}
            }
            module.add_debug_record(to, record);
        }
    }

    #[cold]
    pub(in crate::module) fn clone_region_with_records(
        &mut self,
        module: &mut Module,
        region: Region,
        to: Cursor,
    ) {
        let mut next = module.first(region);
        while let Some(inst) = next {
            next = module.next(inst);
            self.copy_records(module, inst, to);
            self.clone_inst(module, inst, to);
        }
    }
}
