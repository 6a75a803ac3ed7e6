//! Remembers the lanes that the legalizer has taken out of each vector, so that all the operations on one share them.
//!
//! An `extract` is noted only when the walk reaches it. So it comes before every instruction that is rewritten later, and
//! is visible to those in its own region.

use tepui_ir::{Cursor, Inst, InstView, Module, Op, Region, SideTable, Value};

#[derive(Default)]
pub(super) struct Extracts {
    /// For each vector, the last region in which lanes were taken from it, and the first four of those.
    lanes: SideTable<Value, (Region, [Option<Value>; 4])>,
    /// The instruction that the walk is at.
    reached: Inst,
}

impl Extracts {
    #[inline]
    pub(super) fn reach(&mut self, inst: Inst) {
        self.reached = inst;
    }

    /// Notes an instruction that will stay, if it is an `extract`.
    #[inline]
    pub(super) fn note(&mut self, view: InstView) {
        if let Op::Extract(lane @ ..4) = *view.op()
            && view.flags().is_empty()
        {
            let known = &mut self.lanes[view.operand(0)];
            if known.0 != view.parent() {
                *known = (view.parent(), [None; 4]);
            }
            known.1[lane as usize] = Some(view.result());
        }
    }

    /// The lane, if it is there to be used at the cursor.
    #[inline]
    pub(super) fn find(&self, module: &Module, at: Cursor, vector: Value, lane: u32) -> Option<Value> {
        let (region, lanes) = &self.lanes[vector];
        let value = (*lanes.get(lane as usize)?)?;
        (at == Cursor::Before(self.reached) && module.parent(self.reached) == *region).then_some(value)
    }
}
