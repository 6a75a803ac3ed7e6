//! An instruction's operands, results and regions.
//!
//! The usual instruction holds its own: up to four operands and one result. Longer lists, and regions, are in
//! a record apart. So an instruction owns no allocation, and is made, copied and dropped as plain bytes.

use slotmap::{DefaultKey, SlotMap};
use smallvec::SmallVec;

use crate::{Region, Value};

/// How many operands an instruction holds itself.
pub(super) const OWN_OPERANDS: usize = 4;

/// In the place of a count, when the list is in the [`Overflow`].
const APART: u8 = u8::MAX;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Lists {
    operands: [Value; OWN_OPERANDS],
    result: [Value; 1],
    operand_count: u8,
    result_count: u8,
    overflow: Option<DefaultKey>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Overflow {
    operands: Vec<Value>,
    results: SmallVec<[Value; 2]>,
    regions: SmallVec<[Region; 2]>,
}

pub(super) type Overflows = SlotMap<DefaultKey, Overflow>;

impl Lists {
    #[inline(always)]
    pub(super) fn operands<'a>(&'a self, overflows: &'a Overflows) -> &'a [Value] {
        self.operands.get(..self.operand_count.into()).unwrap_or_else(|| self.long_operands(overflows))
    }

    #[inline(always)]
    pub(super) fn results<'a>(&'a self, overflows: &'a Overflows) -> &'a [Value] {
        self.result.get(..self.result_count.into()).unwrap_or_else(|| self.long_results(overflows))
    }

    #[inline]
    pub(super) fn regions<'a>(&self, overflows: &'a Overflows) -> &'a [Region] {
        self.overflow.map_or(&[], |overflow| &overflows[overflow].regions)
    }

    #[inline]
    pub(super) fn operands_mut<'a>(&'a mut self, overflows: &'a mut Overflows) -> &'a mut [Value] {
        match self.operand_count {
            APART => &mut self.overflow_mut(overflows).operands,
            count => &mut self.operands[..count.into()],
        }
    }

    pub(super) fn regions_mut<'a>(&mut self, overflows: &'a mut Overflows) -> &'a mut SmallVec<[Region; 2]> {
        &mut self.overflow_mut(overflows).regions
    }

    /// Sets as many of the operands as it holds itself.
    #[inline(always)]
    pub(super) fn set_short_operands(&mut self, operands: &[Value]) {
        // Spelled out, since a copy of unknown length is a call to `memcpy`.
        let at = |index| operands.get(index).copied().unwrap_or_default();
        self.operands = [at(0), at(1), at(2), at(3)];
        self.operand_count = operands.len().min(OWN_OPERANDS) as u8;
    }

    #[inline]
    pub(super) fn set_operands(&mut self, overflows: &mut Overflows, operands: &[Value]) {
        if operands.len() <= OWN_OPERANDS {
            return self.set_short_operands(operands);
        }
        operands.clone_into(&mut self.overflow_mut(overflows).operands);
        self.operand_count = APART;
    }

    #[inline]
    pub(super) fn push_operand(&mut self, overflows: &mut Overflows, operand: Value) {
        if let Some(place) = self.operands.get_mut(usize::from(self.operand_count)) {
            *place = operand;
            self.operand_count += 1;
            return;
        }
        let long = &mut self.overflow_mut(overflows).operands;
        if std::mem::replace(&mut self.operand_count, APART) != APART {
            long.clear();
            long.reserve(2 * OWN_OPERANDS);
            long.extend(self.operands);
        }
        long.push(operand);
    }

    #[inline(always)]
    pub(super) fn set_result(&mut self, result: Value) {
        (self.result, self.result_count) = ([result], 1);
    }

    pub(super) fn set_results(&mut self, overflows: &mut Overflows, results: &[Value]) {
        self.result_count = 0;
        results.iter().for_each(|&result| self.push_result(overflows, result));
    }

    #[inline]
    pub(super) fn push_result(&mut self, overflows: &mut Overflows, result: Value) {
        if self.result_count == 0 {
            return self.set_result(result);
        }
        let long = &mut self.overflow_mut(overflows).results;
        if std::mem::replace(&mut self.result_count, APART) != APART {
            long.clear();
            long.push(self.result[0]);
        }
        long.push(result);
    }

    /// Frees what it keeps apart, and gives its regions, if there is any such record.
    #[inline]
    pub(super) fn release(self, overflows: &mut Overflows) -> Option<SmallVec<[Region; 2]>> {
        Some(overflows.remove(self.overflow?)?.regions)
    }

    #[inline(never)]
    fn long_operands<'a>(&self, overflows: &'a Overflows) -> &'a [Value] {
        self.overflow.map_or(&[], |overflow| &overflows[overflow].operands)
    }

    #[inline(never)]
    fn long_results<'a>(&self, overflows: &'a Overflows) -> &'a [Value] {
        self.overflow.map_or(&[], |overflow| &overflows[overflow].results)
    }

    fn overflow_mut<'a>(&mut self, overflows: &'a mut Overflows) -> &'a mut Overflow {
        let key = *self.overflow.get_or_insert_with(|| overflows.insert(Overflow::default()));
        &mut overflows[key]
    }
}
