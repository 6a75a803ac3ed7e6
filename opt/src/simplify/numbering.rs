//! Value numbering, and the hoisting of loop invariants.
//!
//! One table holds the last instruction with each hash. Entries are never removed: one counts only while
//! its instruction's region is around the walk, which stays true when code is moved outwards.

use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHasher};
use tepui_ir::{AluOp, Cursor, Definition, Inst, Module, Op, Traits, Type, Value, Values};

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
        let results = self.module.results(inst);
        if results.iter().all(|&result| self.module.decorations(result).is_empty()) {
            let ty = results.first().map_or(Type::VOID, |&result| self.module.type_of(result));
            self.number_as(inst, self.module.op(inst), &self.module.operands(inst), ty);
        }
    }

    /// As [`number`](Self::number), given what the instruction is and the type of its first result.
    pub(super) fn number_as(&mut self, inst: Inst, op: Op, operands: &[Value], ty: Type) {
        // Memory is known by its pointers, so equal ones must be one value.
        let names_memory = || op.is_deref() || matches!(op, Op::ResourceIndex(_));
        if self.may(Rewrites::NUMBERING) || (self.may(Rewrites::MEMORY) && names_memory()) {
            let module = &mut *self.module;
            let earlier = self.numbers.entry(hash(module, inst, op, operands, ty)).or_insert(inst);
            if *earlier != inst
                && module.has_inst(*earlier)
                && self.open[module.parent(*earlier)].is_some()
                && compute_the_same(module, *earlier, inst, op, operands)
            {
                let results: Values = module.results(*earlier).into();
                self.outcome.changed = true;
                return module.replace(inst, &results);
            }
            *earlier = inst;
        }
        if !self.loops.is_empty() {
            self.hoist(inst, operands);
        }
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

/// The constant index of an array deref, whose type does not matter.
#[inline]
fn fixed_index(module: &Module, op: Op, operands: &[Value]) -> Option<i64> {
    matches!(op, Op::DerefArray).then(|| module.as_signed(operands[1]))?
}

#[inline]
fn hash(module: &Module, inst: Inst, op: Op, operands: &[Value], ty: Type) -> u64 {
    let mut hasher = FxHasher::default();
    let detail = match op {
        Op::Alu(op) => op as u32,
        Op::Extract(index) | Op::DerefStruct(index) => index,
        Op::DerefArray | Op::Construct => 0,
        _ => hash_of(op),
    };
    (std::mem::discriminant(&op), detail, ty, module.flags(inst)).hash(&mut hasher);
    match (operands, fixed_index(module, op, operands)) {
        (_, Some(index)) => (operands[0], index).hash(&mut hasher),
        (&[a, b], _) if commutes(op) => (a.min(b), a.max(b)).hash(&mut hasher),
        _ => operands.iter().for_each(|operand| operand.hash(&mut hasher)),
    }
    hasher.finish()
}

#[inline(never)]
fn hash_of(op: Op) -> u32 {
    FxBuildHasher.hash_one(op) as u32
}

fn compute_the_same(module: &Module, earlier: Inst, inst: Inst, op: Op, operands: &[Value]) -> bool {
    let types = |inst| module.results(inst).iter().map(|&result| module.type_of(result));
    if module.op(earlier) != op
        || module.flags(earlier) != module.flags(inst)
        || types(earlier).ne(types(inst))
    {
        return false;
    }
    let others = module.operands(earlier);
    others[..] == *operands
        || match fixed_index(module, op, operands) {
            Some(index) => others[0] == operands[0] && module.as_signed(others[1]) == Some(index),
            None => commutes(op) && others[..] == [operands[1], operands[0]],
        }
}

#[inline]
fn commutes(op: Op) -> bool {
    // These give either operand when one is NaN, or when they are zeros of two signs.
    let picks = |op| matches!(op, AluOp::FMin | AluOp::FMax | AluOp::NMin | AluOp::NMax);
    matches!(op, Op::Alu(op) if op.traits().contains(Traits::COMMUTATIVE) && !picks(op))
}
