//! An instruction that has been looked up once, for the loops that visit every one.

use super::Module;
use super::code::InstData;
use crate::{AluOp, Flags, Inst, Op, Region, Type, Value, Values};

/// A borrowed instruction, from [`Module::view`].
///
/// Each accessor of [`Module`] checks its handle and looks the instruction up again. A view does that once, so it is
/// quicker for code that asks several questions about every instruction.
///
/// ```
/// # use tepui_ir::{Module, Type};
/// let module = Module::parse("tepui 1 fn @f(%x: u32) -> u32 { %y = ineg %x  return %y }")?;
/// let negation = module.view(module.all_insts().next().unwrap());
/// assert_eq!((negation.operand_count(), negation.result_type()), (1, Type::U32));
/// # Ok::<(), tepui_ir::ParseError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct InstView<'m> {
    module: &'m Module,
    data: &'m InstData,
    /// Its handle.
    pub inst: Inst,
}

impl Module {
    /// Looks an instruction up once, to ask several questions about it.
    #[inline(always)]
    pub fn view(&self, inst: Inst) -> InstView<'_> {
        InstView { module: self, data: &self.insts[inst], inst }
    }

    /// The op of the value's [producer](Self::producer).
    #[inline(always)]
    pub fn producing_op(&self, value: Value) -> Option<&Op> {
        Some(self.view(self.producer(value)?).op())
    }

    /// A view of each of a region's own instructions, in order. It does not enter nested regions.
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
    #[inline]
    pub fn views_in_any_order(&self) -> impl Iterator<Item = InstView<'_>> {
        self.insts.iter().map(|(inst, data)| InstView { module: self, data, inst })
    }

    /// Whether any instruction's op passes the test. It is several times as quick as a walk, so a pass that is seldom
    /// needed asks this first.
    #[inline]
    pub fn has_op(&self, mut test: impl FnMut(&Op) -> bool) -> bool {
        self.insts.values().any(|data| test(&data.op))
    }
}

impl<'m> InstView<'m> {
    /// What it does. Matching on the reference is quicker than copying the op.
    #[inline(always)]
    pub fn op(self) -> &'m Op {
        &self.data.op
    }

    /// Its flags.
    #[inline(always)]
    pub fn flags(self) -> Flags {
        self.data.lists.flags()
    }

    /// The next instruction in its region.
    #[inline(always)]
    pub fn next(self) -> Option<Inst> {
        self.data.next
    }

    /// The previous instruction in its region.
    #[inline(always)]
    pub fn previous(self) -> Option<Inst> {
        self.data.previous
    }

    /// The region that lists it.
    #[inline(always)]
    pub fn parent(self) -> Region {
        self.data.parent
    }

    /// A copy of its operands.
    #[inline(always)]
    pub fn operands(self) -> Values {
        let resolve = |value| self.module.resolve(value);
        match self.data.lists.inline_operands() {
            Some(&[a, b]) => [resolve(a), resolve(b)].into(),
            Some(&[a]) => resolve(a).into(),
            Some(_) => Values::new(),
            None => self.many_operands(),
        }
    }

    #[inline(never)]
    fn many_operands(self) -> Values {
        let resolve = |value| self.module.resolve(value);
        match *self.raw_operands() {
            [a, b, c] => [resolve(a), resolve(b), resolve(c)].into(),
            [a, b, c, d] => [resolve(a), resolve(b), resolve(c), resolve(d)].into(),
            ref operands => operands.iter().copied().map(resolve).collect(),
        }
    }

    /// Its operands, with no copy.
    #[inline(always)]
    pub fn iter_operands(self) -> impl ExactSizeIterator<Item = Value> + use<'m> {
        self.raw_operands().iter().map(
            #[inline(always)]
            move |&operand| self.module.resolve(operand),
        )
    }

    /// Its operand at `index`, which it must have.
    #[inline(always)]
    pub fn operand(self, index: usize) -> Value {
        self.module.resolve(self.data.lists.operand(&self.module.pools, index))
    }

    /// The type of its operand at `index`.
    #[inline(always)]
    pub fn operand_type(self, index: usize) -> Type {
        self.module.resolved_type(self.data.lists.operand(&self.module.pools, index))
    }

    /// How many operands it has.
    #[inline(always)]
    pub fn operand_count(self) -> usize {
        self.raw_operands().len()
    }

    /// Its results.
    #[inline(always)]
    pub fn results(self) -> &'m [Value] {
        self.data.lists.results(&self.module.pools)
    }

    /// Its first result, which it must have.
    #[inline(always)]
    pub fn result(self) -> Value {
        self.data.lists.result(&self.module.pools)
    }

    /// The regions of a construct, and none for other instructions.
    #[inline(always)]
    pub fn regions(self) -> &'m [Region] {
        self.data.lists.regions(&self.module.pools)
    }

    /// The type of its first result.
    #[inline(always)]
    pub fn result_type(self) -> Type {
        self.module.type_of(self.result())
    }

    /// Whether one of its operands is a scalar that stands for a vector; see [`Module::has_implicit_splat`].
    #[inline(always)]
    pub fn has_implicit_splat(self) -> bool {
        let types = self.module.types();
        let is_scalar = |index| !types.is_vector(self.operand_type(index));
        match (self.op(), self.operand_count()) {
            (Op::Construct, 1) => is_scalar(0) && types.lanes(self.result_type()) > 1,
            (Op::Alu(op), count @ 2..) if types.is_vector(self.result_type()) => {
                let ty = self.result_type();
                // Most often, every operand has the result's type.
                !(count == 2 && self.operand_type(0) == ty && self.operand_type(1) == ty)
                    && op.is_lane_wise()
                    && self.has_scalar_for_vector(*op)
            }
            _ => false,
        }
    }

    #[inline(never)]
    fn has_scalar_for_vector(self, op: AluOp) -> bool {
        let is_scalar = |index| !self.module.types().is_vector(self.operand_type(index));
        (0..self.operand_count()).any(|index| is_scalar(index) && op.accepts_splat(index))
    }

    /// Its operands, some of which may have been replaced.
    #[inline(always)]
    fn raw_operands(self) -> &'m [Value] {
        self.data.lists.operands(&self.module.pools)
    }
}
