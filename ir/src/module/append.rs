//! Filling a new module from start to end, as loading the binary form does.
//!
//! Everything here needs a module in which nothing has been removed or replaced, and no use has been counted. Such a
//! module gives out its handles in order, so the handle of the next instruction is known before it is made, and that of
//! a value follows from its number. [`Module::insert`] cannot rely on that, and must look up the region and the
//! neighbours of each instruction.

use super::Module;
use super::code::InstData;
use super::lists::{Lists, Operands};
use super::values::{Origin, ValueData};
use crate::arena::Key;
use crate::{Inst, Mode, Name, Op, Region, Type, Value, Variable, VariableData};

/// The handle that an arena gives at its insertion number `index`, if nothing has been removed from it.
#[inline(always)]
fn nth_handle<K: Key>(index: usize) -> K {
    K::new(index as u32 + 1, 1)
}

impl Module {
    /// How many values have been made.
    #[inline(always)]
    pub(crate) fn values_made(&self) -> usize {
        self.values.len()
    }

    /// The value that was made after `index` others.
    #[inline(always)]
    pub(crate) fn nth_value(&self, index: usize) -> Option<Value> {
        (index < self.values.len()).then(|| nth_handle(index))
    }

    /// The variable that was made after `index` others.
    #[inline(always)]
    pub(crate) fn nth_variable(&self, index: usize) -> Option<Variable> {
        (index < self.variables.len()).then(|| nth_handle(index))
    }

    /// Makes room for that many more constants.
    pub(crate) fn reserve_constants(&mut self, count: usize) {
        self.constants.reserve(count);
        self.interned_constants.reserve(count);
    }

    /// Declares a variable that is yet to be described.
    #[inline]
    pub(crate) fn add_blank_variable(&mut self, mode: Mode) -> Variable {
        self.variables.insert_in_unused(VariableData::new(Name::default(), mode, Type::VOID))
    }

    /// These values as the operands of an instruction that is about to be [appended](Appender::append).
    #[inline(always)]
    pub(crate) fn pack_operands(&mut self, operands: &[Value]) -> Operands {
        Operands::new(&mut self.pools, operands)
    }
}

/// Appends a run of instructions to a region. No other instruction may be made meanwhile.
///
/// Each is linked to the one that will follow it. [`finish`](Self::finish) corrects the last, and joins the run to the
/// region.
pub(crate) struct Appender {
    region: Region,
    /// How many instructions the module had before the run.
    start: usize,
    last: Option<Inst>,
    next: Inst,
}

impl Appender {
    #[inline]
    pub(crate) fn new(module: &Module, region: Region) -> Self {
        debug_assert!(module.use_counts.get().is_none());
        Self {
            region,
            start: module.insts.len(),
            last: module.last(region),
            next: nth_handle(module.insts.len()),
        }
    }

    /// Appends an instruction that has one result of this type, or none.
    #[inline(always)]
    pub(crate) fn append(
        &mut self,
        module: &mut Module,
        op: Op,
        operands: Operands,
        ty: Option<Type>,
    ) -> Inst {
        let inst = std::mem::replace(&mut self.next, nth_handle(module.insts.len() + 1));
        let result = ty.map(|ty| module.values.insert_in_unused(ValueData::new(ty, Origin::Result(inst, 0))));
        let (lists, previous) = (Lists::new(operands, result), self.last.replace(inst));
        let given =
            module.insts.insert(InstData { op, lists, parent: self.region, previous, next: Some(self.next) });
        debug_assert_eq!(given, inst);
        inst
    }

    #[inline]
    pub(crate) fn finish(self, module: &mut Module) {
        let Some(last) = self.last.filter(|_| module.insts.len() != self.start) else { return };
        let (first, region) = (Some(nth_handle(self.start)), &mut module.regions[self.region]);
        module.insts[last].next = None;
        match region.last.replace(last) {
            Some(before) => module.insts[before].next = first,
            None => region.first = first,
        }
    }
}
