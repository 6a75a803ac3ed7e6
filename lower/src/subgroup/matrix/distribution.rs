//! Which invocation holds which component of a matrix, and how another fetches it.
//!
//! Components are numbered row by row, and dealt out like cards. In a subgroup of `size`, component `n` is in invocation
//! `n % size`, at the *slot* `n / size` of its array. If the last slot has more invocations than there are components left,
//! the others hold copies of the last component, so that arithmetic on them cannot fail.
//!
//! A shuffle reads one slot in every invocation. So a component whose slot may differ between the readers takes a shuffle
//! for each candidate, and selects. To keep those few, an [`Index`] has its constant part apart, and a bound on the rest.

use rustc_hash::FxHashMap;
use tepui_ir::{AluOp, Builder, Error, GrowthLimit, Op, Subgroup, SubgroupOp, Value};

use crate::util::index_input::IndexInput;

/// A `u32` that is `varying + offset`.
#[derive(Clone, Copy)]
pub(super) struct Index {
    varying: Option<Value>,
    /// The most that `varying` can be.
    most: u32,
    offset: u32,
}

impl Index {
    pub(super) fn constant(offset: u32) -> Self {
        Self { varying: None, most: 0, offset }
    }

    pub(super) fn plus(self, constant: u32) -> Self {
        Self { offset: self.offset + constant, ..self }
    }

    pub(super) fn as_constant(self) -> Option<u32> {
        self.varying.is_none().then_some(self.offset)
    }
}

/// Builds the indices and shuffles that replace one instruction, each of them once. They must all go in one region.
pub(super) struct Distribution<'a, 'm> {
    pub(super) b: &'a mut Builder<'m>,
    pub(super) size: u32,
    growth: GrowthLimit,
    reader: &'a mut IndexInput,
    own_index: Option<Value>,
    built: FxHashMap<(Op, [Value; 2]), Value>,
}

impl<'a, 'm> Distribution<'a, 'm> {
    pub(super) fn new(
        b: &'a mut Builder<'m>,
        size: u32,
        reader: &'a mut IndexInput,
        growth: GrowthLimit,
    ) -> Self {
        Self { b, size, growth, reader, own_index: None, built: FxHashMap::default() }
    }

    pub(super) fn check_growth(&self) -> Result<(), Error> {
        self.growth.check(self.b)
    }

    /// The number of the item that this invocation has at a slot, when `count` items are dealt out.
    pub(super) fn dealt(&mut self, slot: u32, count: u32) -> Index {
        let offset = slot * self.size;
        let most = (count - offset).min(self.size) - 1;
        if most == 0 {
            return Index::constant(offset);
        }
        let own = self.own_index();
        let varying = if most < self.size - 1 { self.with_constant(AluOp::UMin, own, most) } else { own };
        Index { varying: Some(varying), most, offset }
    }

    /// Whether that item is this invocation's own, and not a copy. `None` if it is so in all of them.
    pub(super) fn is_original(&mut self, slot: u32, count: u32) -> Option<Value> {
        let left = count - slot * self.size;
        (left < self.size).then(|| {
            let own = self.own_index();
            self.with_constant(AluOp::ULt, own, left)
        })
    }

    /// The component with this number, of a matrix whose slots hold these values.
    pub(super) fn fetch(&mut self, slots: &[Value], number: Index) -> Result<Value, Error> {
        self.check_growth()?;
        let (slot, holder) = self.divide(number, self.size);
        let holder = self.value(holder);
        let read = |d: &mut Self, value| {
            let is_here = d.size == 1 || Some(holder) == d.own_index || d.b.constant(value).is_some();
            if is_here {
                value
            } else {
                d.once(Op::Subgroup(Subgroup::Basic(SubgroupOp::Shuffle)), [value, holder])
            }
        };
        let mut component = read(self, slots[slot.offset as usize]);
        let Some(varying) = slot.varying else { return Ok(component) };
        for (&value, step) in slots[slot.offset as usize + 1..].iter().zip(1..=slot.most) {
            let (candidate, is_it) = (read(self, value), self.with_constant(AluOp::IEq, varying, step));
            component = self.b.select(is_it, candidate, component);
        }
        Ok(component)
    }

    pub(super) fn value(&mut self, index: Index) -> Value {
        match index.varying {
            None => self.b.const_u32(index.offset),
            Some(varying) if index.offset == 0 => varying,
            Some(varying) => self.with_constant(AluOp::IAdd, varying, index.offset),
        }
    }

    pub(super) fn sum(&mut self, x: Index, y: Index) -> Index {
        let both = x.varying.zip(y.varying).map(|(x, y)| self.once(AluOp::IAdd.into(), [x, y]));
        Index {
            varying: both.or(x.varying).or(y.varying),
            most: x.most + y.most,
            offset: x.offset + y.offset,
        }
    }

    pub(super) fn times(&mut self, index: Index, factor: u32) -> Index {
        if factor == 1 {
            return index;
        }
        let varying = index.varying.map(|varying| self.with_constant(AluOp::IMul, varying, factor));
        Index { varying, most: index.most * factor, offset: index.offset * factor }
    }

    /// The quotient and the remainder.
    pub(super) fn divide(&mut self, index: Index, divisor: u32) -> (Index, Index) {
        let (whole, rest) = (index.offset / divisor, Index { offset: index.offset % divisor, ..index });
        if divisor == 1 {
            return (index, Index::constant(0));
        }
        if rest.offset + rest.most < divisor {
            return (Index::constant(whole), rest);
        }
        let value = self.value(rest);
        let [quotient, remainder] = match divisor.is_power_of_two() {
            true => [(AluOp::UShr, divisor.ilog2()), (AluOp::IAnd, divisor - 1)],
            false => [(AluOp::UDiv, divisor), (AluOp::UMod, divisor)],
        }
        .map(|(op, constant)| Some(self.with_constant(op, value, constant)));
        (
            Index { varying: quotient, most: (rest.offset + rest.most) / divisor, offset: whole },
            Index { varying: remainder, most: divisor - 1, offset: 0 },
        )
    }

    /// Builds a pure instruction or a shuffle, unless it has been built already.
    pub(super) fn once(&mut self, op: Op, operands: [Value; 2]) -> Value {
        *self.built.entry((op, operands)).or_insert_with(|| self.b.value(op, &operands))
    }

    fn with_constant(&mut self, op: AluOp, value: Value, constant: u32) -> Value {
        let constant = self.b.const_u32(constant);
        self.once(op.into(), [value, constant])
    }

    fn own_index(&mut self) -> Value {
        *self.own_index.get_or_insert_with(|| self.reader.read(self.b))
    }
}
