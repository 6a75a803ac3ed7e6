//! An instruction that has been looked up once, for the loops that visit every one.

use super::Module;
use super::code::InstData;
use crate::{Flags, Inst, Op, Region, Type, Value, Values};

/// Answers what [`Module`]'s methods of the same names do, with no further look-up.
#[derive(Clone, Copy, Debug)]
pub struct InstView<'m> {
    module: &'m Module,
    data: &'m InstData,
    /// Its handle.
    pub inst: Inst,
}

impl Module {
    /// Looks an instruction up.
    #[doc(hidden)]
    #[inline(always)]
    pub fn view(&self, inst: Inst) -> InstView<'_> {
        InstView { module: self, data: &self.insts[inst], inst }
    }

    /// The op of the value's [producer](Self::producer).
    #[doc(hidden)]
    #[inline(always)]
    pub fn producing_op(&self, value: Value) -> Option<&Op> {
        Some(self.view(self.producer(value)?).op())
    }

    /// As [`insts`](Self::insts).
    #[doc(hidden)]
    #[inline]
    pub fn views(&self, region: Region) -> impl Iterator<Item = InstView<'_>> {
        let mut next = self.first(region);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let view = self.view(next?);
                next = view.next();
                Some(view)
            },
        )
    }

    /// Every instruction, module-level ones too, in the order that is fastest to visit.
    #[doc(hidden)]
    #[inline]
    pub fn views_in_any_order(&self) -> impl Iterator<Item = InstView<'_>> {
        self.insts.iter().map(|(inst, data)| InstView { module: self, data, inst })
    }
}

#[expect(missing_docs, reason = "each is documented on `Module`")]
impl<'m> InstView<'m> {
    /// A reference, since a copy of an op loads the fields of every variant.
    #[inline(always)]
    pub fn op(self) -> &'m Op {
        &self.data.op
    }

    #[inline(always)]
    pub fn flags(self) -> Flags {
        self.data.flags
    }

    #[inline(always)]
    pub fn next(self) -> Option<Inst> {
        self.data.next
    }

    #[inline(always)]
    pub fn parent(self) -> Region {
        self.data.parent
    }

    #[inline(always)]
    pub fn operands(self) -> Values {
        let resolve = |value| self.module.resolve(value);
        match *self.raw_operands() {
            [] => Values::new(),
            [a] => resolve(a).into(),
            [a, b] => [resolve(a), resolve(b)].into(),
            ref operands => self.module.resolve_all(operands),
        }
    }

    #[inline(always)]
    pub fn iter_operands(self) -> impl ExactSizeIterator<Item = Value> + use<'m> {
        self.raw_operands().iter().map(
            #[inline(always)]
            move |&operand| self.module.resolve(operand),
        )
    }

    #[inline(always)]
    pub fn operand(self, index: usize) -> Value {
        self.module.resolve(self.raw_operands()[index])
    }

    /// The type of its operand at `index`.
    #[inline(always)]
    pub fn operand_type(self, index: usize) -> Type {
        self.module.resolved_type(self.raw_operands()[index])
    }

    #[inline(always)]
    pub fn operand_count(self) -> usize {
        self.raw_operands().len()
    }

    #[inline(always)]
    pub fn results(self) -> &'m [Value] {
        self.data.lists.results(&self.module.overflows)
    }

    #[inline(always)]
    pub fn result(self) -> Value {
        self.results()[0]
    }

    /// The type of its first result.
    #[inline(always)]
    pub fn result_type(self) -> Type {
        self.module.type_of(self.result())
    }

    #[inline(always)]
    pub fn has_implicit_splat(self) -> bool {
        let types = self.module.types();
        let is_scalar = |index| !types.is_vector(self.operand_type(index));
        match (self.op(), self.operand_count()) {
            (Op::Construct, 1) => is_scalar(0) && types.lanes(self.result_type()) > 1,
            (Op::Alu(op), count @ 2..) if types.is_vector(self.result_type()) => {
                (0..count).any(|index| is_scalar(index) && op.accepts_splat(index))
            }
            _ => false,
        }
    }

    /// Its operands, some of which may have been replaced.
    #[inline(always)]
    fn raw_operands(self) -> &'m [Value] {
        self.data.lists.operands(&self.module.overflows)
    }
}
