//! The storage for an instruction's flags, operands, results and regions: 16 bytes.
//!
//! Nearly all instructions have at most two operands, one result and no regions, and hold those themselves. For any
//! other, the same fields say where its lists are in the module's [`Pools`].

use std::num::NonZeroU32;

use super::pool::{List, Pool};
use crate::{Flags, Region, Value};

/// How many operands an instruction holds itself.
const INLINE_OPERANDS: usize = 2;
/// In the place of a count of operands or results, when the list is in a pool. It is also the mask of a count.
const POOLED: u32 = 3;
const RESULT_COUNT_SHIFT: u32 = 2;
const FLAGS_SHIFT: u32 = 4;
const _: () = assert!(Flags::all().bits().leading_zeros() >= FLAGS_SHIFT);

#[derive(Clone, Copy, Debug)]
pub(super) struct Lists {
    /// From the lowest bit: the count of operands, the count of results, and the flags.
    header: u32,
    /// The operands. If they are pooled, the start and the length of their list.
    operands: [Value; INLINE_OPERANDS],
    /// The result. If results are pooled, the index of their [`Overflow`].
    result: [Value; 1],
}

/// The lists of an instruction that has regions, or several results.
#[derive(Clone, Copy, Debug, Default)]
struct Overflow {
    results: List,
    regions: List,
}

/// The lists that instructions and regions do not hold themselves.
#[derive(Clone, Debug, Default)]
pub(super) struct Pools {
    pub(super) values: Pool<Value>,
    regions: Pool<Region>,
    overflows: Vec<Overflow>,
}

impl Pools {
    pub(super) fn with_capacity(instructions: usize) -> Self {
        let (values, regions) = (Pool::with_capacity(instructions / 2), Pool::default());
        Self { values, regions, overflows: Vec::new() }
    }

    pub(super) fn clear(&mut self) {
        self.values.clear();
        self.regions.clear();
        self.overflows.clear();
    }
}

/// A number in a field that is meant for a value.
#[inline(always)]
fn as_field(number: u32) -> Value {
    Value(NonZeroU32::MIN.saturating_add(number))
}

#[inline(always)]
fn as_number(field: Value) -> u32 {
    field.0.get() - 1
}

/// The operands for a new instruction, as its [`Lists`] will hold them.
#[derive(Clone, Copy)]
pub(crate) struct Operands {
    pub(super) count: u32,
    pub(super) first: Value,
    pub(super) second: Value,
}

impl Operands {
    #[inline(always)]
    pub(super) fn new(pools: &mut Pools, operands: &[Value]) -> Self {
        match *operands {
            [] => Self::of(0, [Value::default(); 2]),
            [a] => Self::of(1, [a, Value::default()]),
            [a, b] => Self::of(2, [a, b]),
            _ => Self::of(POOLED, Self::pooled(pools, operands)),
        }
    }

    #[inline(never)]
    fn pooled(pools: &mut Pools, operands: &[Value]) -> [Value; 2] {
        let list = pools.values.add(operands);
        [list.start, list.length].map(as_field)
    }

    #[inline(always)]
    fn of(count: u32, [first, second]: [Value; 2]) -> Self {
        Self { count, first, second }
    }
}

impl Lists {
    /// Lists with no flags and no regions.
    #[inline(always)]
    pub(super) fn new(operands: Operands, result: Option<Value>) -> Self {
        let header = operands.count | u32::from(result.is_some()) << RESULT_COUNT_SHIFT;
        Self { header, operands: [operands.first, operands.second], result: [result.unwrap_or_default()] }
    }

    /// The operands for a copy of the instruction, each changed by `map`.
    #[inline(always)]
    pub(super) fn map_operands(&self, pools: &mut Pools, map: impl Fn(Value) -> Value) -> Operands {
        match self.operand_count() {
            0 => Operands::of(0, self.operands),
            1 => Operands::of(1, [map(self.operands[0]), Value::default()]),
            2 => Operands::of(2, self.operands.map(map)),
            _ => {
                let list = pools.values.duplicate(self.operand_list());
                pools.values[list].iter_mut().for_each(|operand| *operand = map(*operand));
                Operands::of(POOLED, [list.start, list.length].map(as_field))
            }
        }
    }

    /// The same lists, copied into other pools.
    pub(super) fn moved(&self, from: &Pools, to: &mut Pools) -> Self {
        let mut copy = Self::new(Operands::new(to, self.operands(from)), None);
        copy.set_flags(self.flags());
        copy.set_results(to, self.results(from));
        self.regions(from).iter().for_each(|&region| copy.push_region(to, region));
        copy
    }

    #[inline(always)]
    pub(super) fn flags(&self) -> Flags {
        Flags::from_bits_retain(self.header >> FLAGS_SHIFT)
    }

    #[inline(always)]
    pub(super) fn set_flags(&mut self, flags: Flags) {
        self.header = flags.bits() << FLAGS_SHIFT | self.header & ((1 << FLAGS_SHIFT) - 1);
    }

    #[inline(always)]
    fn operand_count(&self) -> u32 {
        self.header & POOLED
    }

    #[inline(always)]
    fn result_count(&self) -> u32 {
        self.header >> RESULT_COUNT_SHIFT & POOLED
    }

    fn set_result_count(&mut self, count: u32) {
        self.header = self.header & !(POOLED << RESULT_COUNT_SHIFT) | count << RESULT_COUNT_SHIFT;
    }

    #[inline(always)]
    fn operand_list(&self) -> List {
        List { start: as_number(self.operands[0]), length: as_number(self.operands[1]) }
    }

    #[inline(always)]
    pub(super) fn operands<'a>(&'a self, pools: &'a Pools) -> &'a [Value] {
        match self.operand_count() {
            POOLED => self.pooled_operands(pools),
            count => &self.operands[..count as usize],
        }
    }

    /// The operands, if they are few enough to be held here.
    #[inline(always)]
    pub(super) fn inline_operands(&self) -> Option<&[Value]> {
        self.operands.get(..self.operand_count() as usize)
    }

    #[inline(never)]
    fn pooled_operands<'a>(&self, pools: &'a Pools) -> &'a [Value] {
        &pools.values[self.operand_list()]
    }

    /// A quick test that is false only if no operand passes `test`, which is also shown values that do not exist.
    #[inline(always)]
    pub(super) fn may_have_operand(&self, test: impl Fn(Value) -> bool) -> bool {
        (self.operand_count() == POOLED) | test(self.operands[0]) | test(self.operands[1])
    }

    /// As `operands(pools)[index]`, in less code.
    #[inline(always)]
    pub(super) fn operand(&self, pools: &Pools, index: usize) -> Value {
        let count = self.operand_count();
        if index < count as usize && count != POOLED {
            self.operands[index]
        } else {
            self.far_operand(pools, index)
        }
    }

    #[inline(never)]
    fn far_operand(&self, pools: &Pools, index: usize) -> Value {
        self.operands(pools)[index]
    }

    #[inline(always)]
    pub(super) fn operands_mut<'a>(&'a mut self, pools: &'a mut Pools) -> &'a mut [Value] {
        match self.operand_count() {
            POOLED => &mut pools.values[self.operand_list()],
            count => &mut self.operands[..count as usize],
        }
    }

    #[inline]
    pub(super) fn set_operands(&mut self, pools: &mut Pools, operands: &[Value]) {
        if self.operand_count() == POOLED && operands.len() > INLINE_OPERANDS {
            let mut list = self.operand_list();
            pools.values.set(&mut list, operands);
            self.operands = [list.start, list.length].map(as_field);
        } else {
            let new = Operands::new(pools, operands);
            (self.header, self.operands) = (self.header & !POOLED | new.count, [new.first, new.second]);
        }
    }

    #[inline]
    pub(super) fn push_operand(&mut self, pools: &mut Pools, operand: Value) {
        match self.operand_count() {
            count @ (0 | 1) => (self.operands[count as usize], self.header) = (operand, self.header + 1),
            2 => self.set_operands(pools, &[self.operands[0], self.operands[1], operand]),
            _ => {
                let mut list = self.operand_list();
                pools.values.push(&mut list, operand);
                self.operands = [list.start, list.length].map(as_field);
            }
        }
    }

    #[inline(always)]
    pub(super) fn results<'a>(&'a self, pools: &'a Pools) -> &'a [Value] {
        self.result.get(..self.result_count() as usize).unwrap_or_else(|| self.pooled_results(pools))
    }

    #[inline(never)]
    fn pooled_results<'a>(&self, pools: &'a Pools) -> &'a [Value] {
        &pools.values[pools.overflows[as_number(self.result[0]) as usize].results]
    }

    /// As `results(pools)[0]`, in less code.
    #[inline(always)]
    pub(super) fn result(&self, pools: &Pools) -> Value {
        if self.result_count() == 1 { self.result[0] } else { self.far_result(pools) }
    }

    #[inline(never)]
    fn far_result(&self, pools: &Pools) -> Value {
        self.results(pools)[0]
    }

    pub(super) fn set_results(&mut self, pools: &mut Pools, results: &[Value]) {
        if self.has_overflow() || results.len() > 1 {
            let index = self.overflow(pools);
            pools.values.set(&mut pools.overflows[index].results, results);
        } else {
            self.result = [results.first().copied().unwrap_or_default()];
            self.set_result_count(results.len() as u32);
        }
    }

    pub(super) fn push_result(&mut self, pools: &mut Pools, result: Value) {
        if self.result_count() == 0 {
            self.result = [result];
            return self.set_result_count(1);
        }
        let index = self.overflow(pools);
        pools.values.push(&mut pools.overflows[index].results, result);
    }

    #[inline]
    pub(super) fn regions<'a>(&self, pools: &'a Pools) -> &'a [Region] {
        if !self.has_overflow() {
            return &[];
        }
        &pools.regions[pools.overflows[as_number(self.result[0]) as usize].regions]
    }

    pub(super) fn set_regions(&mut self, pools: &mut Pools, regions: &[Region]) {
        let index = self.overflow(pools);
        pools.regions.set(&mut pools.overflows[index].regions, regions);
    }

    pub(super) fn push_region(&mut self, pools: &mut Pools, region: Region) {
        let index = self.overflow(pools);
        pools.regions.push(&mut pools.overflows[index].regions, region);
    }

    /// Whether it may have regions, several results, or debug records after it.
    #[inline(always)]
    pub(super) fn has_overflow(&self) -> bool {
        self.result_count() == POOLED
    }

    /// The index of its [`Overflow`], which is made if it has none.
    #[inline]
    pub(super) fn overflow(&mut self, pools: &mut Pools) -> usize {
        if !self.has_overflow() {
            let mut overflow = Overflow::default();
            if self.result_count() == 1 {
                pools.values.push(&mut overflow.results, self.result[0]);
            }
            self.result = [as_field(pools.overflows.len() as u32)];
            self.set_result_count(POOLED);
            pools.overflows.push(overflow);
        }
        as_number(self.result[0]) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_list_keeps_its_contents_as_the_others_grow_and_shrink() {
        let values: Vec<_> = (0..9).map(as_field).collect();
        for regions in [&[][..], &[Region::default(); 3]] {
            let pools = &mut Pools::default();
            let mut lists = Lists::new(Operands::new(pools, &[]), None);
            lists.set_flags(Flags::all());
            regions.iter().for_each(|&region| lists.push_region(pools, region));
            for start in [0, 6, 1, 4, 2, 0] {
                lists.set_operands(pools, &values[..start]);
                lists.set_results(pools, &values[..start]);
                for (count, &value) in values.iter().enumerate().skip(start) {
                    let mut others = Pools::default();
                    for (lists, pools) in [(lists.moved(pools, &mut others), &others), (lists, pools)] {
                        assert_eq!([lists.operands(pools), lists.results(pools)], [&values[..count]; 2]);
                        assert_eq!((lists.flags(), lists.regions(pools)), (Flags::all(), regions));
                    }
                    lists.push_operand(pools, value);
                    lists.push_result(pools, value);
                    assert_eq!((lists.operand(pools, count), lists.result(pools)), (value, values[0]));
                }
            }
        }
    }
}
