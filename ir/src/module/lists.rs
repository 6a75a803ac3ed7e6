//! The storage for an instruction's operands, results and regions.
//!
//! Up to four operands and one result are stored inline. Longer lists, and regions, go in a separate overflow record.
//! So an instruction owns no allocation, and is made, copied and dropped as plain bytes.

use slotmap::{DefaultKey, SlotMap};
use smallvec::SmallVec;

use crate::{Region, Value};

/// How many operands an instruction holds itself.
pub(super) const INLINE_OPERANDS: usize = 4;

/// In the place of a count, when the list is in the [`Overflow`].
const IN_OVERFLOW: u8 = u8::MAX;

#[derive(Clone, Copy, Debug)]
pub(super) struct Lists {
    operands: [Value; INLINE_OPERANDS],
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
    /// Lists of as many of the operands as an instruction holds itself.
    #[inline(always)]
    pub(super) fn short(operands: &[Value], result: Option<Value>) -> Self {
        Self {
            operands: padded(operands),
            result: [result.unwrap_or_default()],
            operand_count: operands.len().min(INLINE_OPERANDS) as u8,
            result_count: result.is_some().into(),
            overflow: None,
        }
    }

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
            IN_OVERFLOW => &mut self.overflow_mut(overflows).operands,
            count => &mut self.operands[..count.into()],
        }
    }

    pub(super) fn regions_mut<'a>(&mut self, overflows: &'a mut Overflows) -> &'a mut SmallVec<[Region; 2]> {
        &mut self.overflow_mut(overflows).regions
    }

    #[inline]
    pub(super) fn set_operands(&mut self, overflows: &mut Overflows, operands: &[Value]) {
        if operands.len() <= INLINE_OPERANDS {
            (self.operands, self.operand_count) = (padded(operands), operands.len() as u8);
            return;
        }
        operands.clone_into(&mut self.overflow_mut(overflows).operands);
        self.operand_count = IN_OVERFLOW;
    }

    #[inline]
    pub(super) fn push_operand(&mut self, overflows: &mut Overflows, operand: Value) {
        if let Some(place) = self.operands.get_mut(usize::from(self.operand_count)) {
            *place = operand;
            self.operand_count += 1;
            return;
        }
        let long = &mut self.overflow_mut(overflows).operands;
        if std::mem::replace(&mut self.operand_count, IN_OVERFLOW) != IN_OVERFLOW {
            long.clear();
            long.reserve(2 * INLINE_OPERANDS);
            long.extend(self.operands);
        }
        long.push(operand);
    }

    pub(super) fn set_results(&mut self, overflows: &mut Overflows, results: &[Value]) {
        self.result_count = 0;
        results.iter().for_each(|&result| self.push_result(overflows, result));
    }

    #[inline]
    pub(super) fn push_result(&mut self, overflows: &mut Overflows, result: Value) {
        if self.result_count == 0 {
            (self.result, self.result_count) = ([result], 1);
            return;
        }
        let long = &mut self.overflow_mut(overflows).results;
        if std::mem::replace(&mut self.result_count, IN_OVERFLOW) != IN_OVERFLOW {
            long.clear();
            long.push(self.result[0]);
        }
        long.push(result);
    }

    /// Frees its overflow record, if it has one, and returns the regions in that.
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

/// The four elements are written one by one, since a copy of unknown length is a call to `memcpy`.
#[inline(always)]
fn padded(operands: &[Value]) -> [Value; INLINE_OPERANDS] {
    let at = |index| operands.get(index).copied().unwrap_or_default();
    [at(0), at(1), at(2), at(3)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Module;

    #[test]
    fn lists_keep_their_contents_as_they_grow_and_shrink() {
        let mut module = Module::new();
        let values: Vec<_> = (0..9).map(|number| module.const_u32(number)).collect();
        let (mut lists, overflows) = (Lists::short(&[], None), &mut Overflows::new());
        for start in [0, 6, 1, 4, 0] {
            lists.set_operands(overflows, &values[..start]);
            lists.set_results(overflows, &values[..start]);
            for (count, &value) in values.iter().enumerate().skip(start) {
                assert_eq!([lists.operands(overflows), lists.results(overflows)], [&values[..count]; 2]);
                lists.push_operand(overflows, value);
                lists.push_result(overflows, value);
            }
        }
        lists.release(overflows);
        assert!(overflows.is_empty());
    }
}
