//! Value numbering, and the hoisting of loop invariants.
//!
//! One table holds the last instruction with each hash. Entries are never removed: one counts only while
//! its instruction's region is around the walk, which stays true when code is moved outwards.

use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHasher};
use tepui_ir::{AluOp, Cursor, Definition, Inst, Module, Op, Traits, Value, Values};

use super::{Rewrites, Simplifier, Subject};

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
        if !results.is_empty() && results.iter().all(|&result| self.module.decorations(result).is_empty()) {
            self.number_as(&Subject::of(self.module.view(inst)));
        }
    }

    /// As [`number`](Self::number), given what the instruction is.
    pub(super) fn number_as(&mut self, subject: &Subject) {
        // Memory is known by its pointers, so equal ones must be one value.
        let names_memory = || subject.op.is_deref() || matches!(subject.op, Op::ResourceIndex(_));
        if self.may(Rewrites::NUMBERING) || (self.may(Rewrites::MEMORY) && names_memory()) {
            let (hash, mut pair) = (hash(self.module, subject), None);
            // Only what equal instructions surely share, in the same order.
            let anchors = match (subject.op, &subject.operands[..]) {
                (Op::DerefArray, &[array, index]) if self.module.as_signed(index).is_none() => {
                    pair.insert([index, array])
                }
                (Op::DerefArray, operands) => &operands[..1],
                (Op::Alu(_), &[a, b]) => pair.insert([a.max(b), a.min(b)]),
                (_, operands) => &operands[..operands.len().min(2)],
            };
            if let Some(earlier) = self.numbers.insert(anchors, hash, subject.inst)
                && self.reuse(earlier, subject)
            {
                self.numbers.insert(anchors, hash, earlier);
                return;
            }
        }
        if !self.loops.is_empty() {
            self.hoist(subject.inst, &subject.operands);
        }
    }

    /// Replaces the subject by an earlier instruction with its hash, if that will do.
    #[inline(never)]
    fn reuse(&mut self, earlier: Inst, subject: &Subject) -> bool {
        let will_do = earlier != subject.inst
            && self.is_available(earlier)
            && compute_the_same(self.module, earlier, subject);
        if will_do {
            match *self.module.results(earlier) {
                [result] => self.module.replace(subject.inst, &[result]),
                ref results => self.module.replace(subject.inst, &Values::from(results)),
            }
            self.outcome.changed = true;
        }
        will_do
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
            && self.module.may_speculate(inst)
        {
            self.module.speculate(inst, Cursor::Before(outermost));
            self.outcome.changed = true;
        }
    }
}

/// The constant index of an array deref, whose type does not matter.
#[inline]
fn fixed_index(module: &Module, op: Op, operands: &[Value]) -> Option<i64> {
    matches!(op, Op::DerefArray).then(|| module.as_signed(operands[1]))?
}

#[inline(always)]
fn hash(module: &Module, subject: &Subject) -> u64 {
    let (op, operands, mut hasher) = (&subject.op, &subject.operands[..], FxHasher::default());
    (std::mem::discriminant(op), subject.ty, module.flags(subject.inst)).hash(&mut hasher);
    match (op, operands) {
        (Op::DerefVar(variable), _) => variable.hash(&mut hasher),
        (Op::Extract(index) | Op::DerefStruct(index), [whole]) => (index, whole).hash(&mut hasher),
        (Op::DerefArray, &[array, index]) => match module.as_signed(index) {
            // Added rather than mixed in, so that neighbouring elements are neighbours in the table.
            Some(index) => {
                array.hash(&mut hasher);
                return hasher.finish().wrapping_add_signed(index);
            }
            None => (array, index).hash(&mut hasher),
        },
        (&Op::Alu(alu), &[a, b]) if commutes(*op) => (alu, a.min(b), a.max(b)).hash(&mut hasher),
        (Op::Alu(alu), _) => (alu, operands).hash(&mut hasher),
        (Op::Construct, _) => operands.hash(&mut hasher),
        _ => (hash_of(op), operands).hash(&mut hasher),
    }
    hasher.finish()
}

#[inline(never)]
fn hash_of(op: &Op) -> u64 {
    FxBuildHasher.hash_one(op)
}

fn compute_the_same(module: &Module, earlier: Inst, subject: &Subject) -> bool {
    let (earlier, later) = (module.view(earlier), module.view(subject.inst));
    let same_type = |(&a, &b): (&Value, &Value)| module.type_of(a) == module.type_of(b);
    if *earlier.op() != subject.op
        || earlier.flags() != later.flags()
        || earlier.results().len() != later.results().len()
        || !earlier.results().iter().zip(later.results()).all(same_type)
    {
        return false;
    }
    let (others, operands) = (earlier.operands(), &subject.operands[..]);
    others[..] == *operands
        || match fixed_index(module, subject.op, operands) {
            Some(index) => others[0] == operands[0] && module.as_signed(others[1]) == Some(index),
            None => commutes(subject.op) && others[..] == [operands[1], operands[0]],
        }
}

#[inline]
fn commutes(op: Op) -> bool {
    // These give either operand when one is NaN, or when they are zeros of two signs.
    let picks = |op| matches!(op, AluOp::FMin | AluOp::FMax | AluOp::NMin | AluOp::NMax);
    matches!(op, Op::Alu(op) if op.traits().contains(Traits::COMMUTATIVE) && !picks(op))
}
