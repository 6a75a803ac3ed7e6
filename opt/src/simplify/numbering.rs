//! Value numbering, and the hoisting of loop invariants.
//!
//! One table holds the last instruction with each hash. Entries are never removed: one counts only while
//! its instruction's region is around the walk, which stays true when code is moved outwards.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;
use tepui_ir::{AluOp, Cursor, Definition, Inst, Op, Traits, Value, Values};

use super::{Rewrites, Simplifier};

impl Simplifier<'_> {
    /// Whether an instruction that the walk has passed is still there, and surely ran.
    #[inline]
    pub(super) fn is_available(&self, inst: Inst) -> bool {
        self.module.has_inst(inst) && self.open[self.module.parent(inst)].is_some()
    }

    /// How many loops are around a value's definition. `None` if it is not visible to the walk.
    #[inline]
    pub(super) fn loop_depth(&self, value: Value) -> Option<u16> {
        match self.module.definition(value) {
            Definition::Constant => Some(0),
            Definition::Parameter(region, _) => self.open[region],
            Definition::Result(inst, _) => {
                let region = self.module.parent(inst);
                if region == self.module.globals() { Some(0) } else { self.open[region] }
            }
        }
    }

    /// Replaces an instruction whose results follow from its operands by an equal, earlier one.
    pub(super) fn number(&mut self, inst: Inst) {
        if self.module.results(inst).iter().all(|&result| self.module.decorations(result).is_empty()) {
            self.number_as(inst, self.module.op(inst), &self.module.operands(inst));
        }
    }

    pub(super) fn number_as(&mut self, inst: Inst, op: Op, operands: &[Value]) {
        // Memory is known by its pointers, so equal ones must be one value.
        let names_memory = || op.is_deref() || matches!(op, Op::ResourceIndex(_));
        if self.may(Rewrites::NUMBERING) || (self.may(Rewrites::MEMORY) && names_memory()) {
            let hash = self.hash(inst, op, operands);
            if let Some(earlier) = self.numbers.insert(hash, inst)
                && self.is_available(earlier)
                && self.computes_the_same(earlier, inst, op, operands)
            {
                self.numbers.insert(hash, earlier);
                let results: Values = self.module.results(earlier).into();
                self.module.replace(inst, &results);
                self.outcome.changed = true;
                return;
            }
        }
        if !self.loops.is_empty() {
            self.hoist(inst, operands);
        }
    }

    #[inline]
    fn hash(&self, inst: Inst, op: Op, operands: &[Value]) -> u64 {
        let mut hasher = FxHasher::default();
        op.hash(&mut hasher);
        self.module.flags(inst).hash(&mut hasher);
        self.module.results(inst).first().map(|&result| self.module.type_of(result)).hash(&mut hasher);
        match *operands {
            [a, b] if commutes(op) => (a.min(b), a.max(b)).hash(&mut hasher),
            _ => operands.iter().for_each(|operand| operand.hash(&mut hasher)),
        }
        hasher.finish()
    }

    fn computes_the_same(&self, earlier: Inst, inst: Inst, op: Op, operands: &[Value]) -> bool {
        let module = &*self.module;
        let types = |inst| module.results(inst).iter().map(|&result| module.type_of(result));
        let others = module.operands(earlier);
        module.op(earlier) == op
            && module.flags(earlier) == module.flags(inst)
            && types(earlier).eq(types(inst))
            && (others[..] == *operands || (commutes(op) && others[..] == [operands[1], operands[0]]))
    }

    /// Moves an instruction out of every loop that its operands do not change in.
    pub(super) fn hoist(&mut self, inst: Inst, operands: &[Value]) {
        if !self.may(Rewrites::HOISTING) {
            return;
        }
        let mut depth = 0;
        for &operand in operands {
            depth = depth.max(self.loop_depth(operand).map_or(usize::MAX, usize::from));
            if depth >= self.loops.len() {
                return;
            }
        }
        if let Some(&outermost) = self.loops.get(depth)
            && self.may_speculate(inst)
        {
            self.module.move_to(inst, Cursor::Before(outermost));
            self.drop_promises(inst);
            self.outcome.changed = true;
        }
    }

    /// Whether an instruction may run earlier, and where it would not have.
    pub(super) fn may_speculate(&self, inst: Inst) -> bool {
        match self.module.op(inst) {
            Op::Alu(AluOp::UDiv | AluOp::UMod | AluOp::SDiv | AluOp::SRem | AluOp::SMod) => {
                self.module.as_signed(self.module.operand(inst, 1)).is_some_and(|divisor| divisor > 0)
            }
            Op::Alu(op) => !op.traits().contains(Traits::MAY_TRAP),
            Op::Construct | Op::Extract(_) | Op::Insert(_) | Op::Shuffle(_) | Op::Reshape => true,
            Op::DerefVar(_) | Op::DerefStruct(_) | Op::DerefArray => true,
            Op::Load(_) | Op::LoadAt(..) => self.is_harmless_load(inst),
            _ => false,
        }
    }
}

#[inline]
fn commutes(op: Op) -> bool {
    // These give either operand when one is NaN, or when they are zeros of two signs.
    let picks = |op| matches!(op, AluOp::FMin | AluOp::FMax | AluOp::NMin | AluOp::NMax);
    matches!(op, Op::Alu(op) if op.traits().contains(Traits::COMMUTATIVE) && !picks(op))
}
