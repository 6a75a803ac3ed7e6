//! Value numbering, and the hoisting of loop invariants.
//!
//! ```text
//! %a = iadd %x, %y          %a = iadd %x, %y
//! loop {                    %c = imul %a, %a
//!   %b = iadd %y, %x   =>   loop {
//!   %c = imul %b, %b          ...
//!   ...
//! ```
//!
//! A hash table holds the last instruction with each hash of op, operands, type and flags. It works as a
//! scoped hash table, but entries are never removed. An entry counts only while the walk is inside its
//! instruction's region, a test that stays right when the instruction is hoisted. An instruction with no
//! earlier equal moves out of each loop that defines none of its operands, if it may be speculated.

use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHasher};
use tepui_ir::{AluOp, Cursor, Definition, Inst, Module, Op, Traits, Value, Values, Variable};

use super::{CurrentInst, Rewrites, Simplifier};

impl Simplifier<'_> {
    /// Whether an instruction that the walk has passed still exists, and dominates the current one.
    #[inline]
    pub(super) fn is_available(&self, inst: Inst) -> bool {
        self.module.has_inst(inst) && self.scopes[self.module.parent(inst)].is_some()
    }

    /// How many loops are around a value's definition. `None` if it is not visible to the walk.
    #[inline]
    pub(super) fn loop_depth(&self, value: Value) -> Option<u16> {
        match self.module.definition(value) {
            Definition::Constant => Some(0),
            Definition::Parameter(region, _) => self.scopes[region],
            Definition::Result(inst, _) => {
                let region = self.module.parent(inst);
                if region == self.module.globals() { Some(0) } else { self.scopes[region] }
            }
        }
    }

    /// Replaces an instruction whose results follow from its operands by an equal, earlier one.
    pub(super) fn number(&mut self, inst: Inst) {
        let results = self.module.results(inst);
        if !results.is_empty() && results.iter().all(|&result| self.module.decorations(result).is_empty()) {
            self.number_as(&CurrentInst::of(self.module.view(inst)));
        }
    }

    /// As [`number`](Self::number), for an instruction that is already decoded.
    pub(super) fn number_as(&mut self, current: &CurrentInst) {
        // Load forwarding identifies a location by its pointer, so it needs equal pointers to be one value.
        let names_memory = || current.op.is_deref() || matches!(current.op, Op::ResourceIndex(_));
        if self.may(Rewrites::NUMBERING) || (self.may(Rewrites::MEMORY) && names_memory()) {
            let (hash, mut pair) = (hash(self.module, current), None);
            // Equal instructions must name the same slots in the same order. So commutative operands are sorted,
            // and a constant index, whose type may differ, is left out.
            let slots = match (current.op, &current.operands[..]) {
                (Op::DerefArray, &[array, index]) if self.module.as_signed(index).is_none() => {
                    pair.insert([index, array])
                }
                (Op::DerefArray, operands) => &operands[..1],
                (Op::Alu(_), &[a, b]) => pair.insert([a.max(b), a.min(b)]),
                (_, operands) => &operands[..operands.len().min(2)],
            };
            if let Some(earlier) = self.numbers.insert(slots, hash, current.inst)
                && self.reuse(earlier, current)
            {
                self.numbers.insert(slots, hash, earlier);
                return;
            }
        }
        if !self.loops.is_empty() {
            self.hoist(current.inst, &current.operands);
        }
    }

    /// Numbers a `deref.var`, of which there is one for nearly every access.
    pub(super) fn number_deref_var(&mut self, inst: Inst, variable: Variable) {
        if !self.module.decorations(self.module.result(inst)).is_empty() {
            return;
        }
        if self.rewrites.intersects(Rewrites::NUMBERING | Rewrites::MEMORY) {
            if let Some(earlier) = self.deref_of[variable]
                && self.reuse(earlier, &CurrentInst::of(self.module.view(inst)))
            {
                return;
            }
            self.deref_of[variable] = Some(inst);
        }
        if !self.loops.is_empty() {
            self.hoist(inst, &[]);
        }
    }

    /// Replaces the current instruction by an earlier one with the same hash, if that dominates it and really is
    /// equal.
    #[inline(never)]
    fn reuse(&mut self, earlier: Inst, current: &CurrentInst) -> bool {
        let will_do = earlier != current.inst
            && self.is_available(earlier)
            && compute_the_same(self.module, earlier, current);
        if will_do {
            match *self.module.results(earlier) {
                [result] => self.module.replace(current.inst, &[result]),
                ref results => self.module.replace(current.inst, &Values::from(results)),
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
fn constant_index(module: &Module, op: Op, operands: &[Value]) -> Option<i64> {
    matches!(op, Op::DerefArray).then(|| module.as_signed(operands[1]))?
}

#[inline(always)]
fn hash(module: &Module, current: &CurrentInst) -> u32 {
    let (op, operands, mut hasher) = (&current.op, &current.operands[..], FxHasher::default());
    (std::mem::discriminant(op), current.ty, module.flags(current.inst)).hash(&mut hasher);
    match (op, operands) {
        (Op::Extract(index) | Op::DerefStruct(index), [whole]) => (index, whole).hash(&mut hasher),
        (Op::DerefArray, &[array, index]) => match module.as_signed(index) {
            // Added rather than mixed in, so that neighbouring elements are neighbours in the table.
            Some(index) => {
                array.hash(&mut hasher);
                return hasher.finish().wrapping_add_signed(index) as u32;
            }
            None => (array, index).hash(&mut hasher),
        },
        (&Op::Alu(alu), &[a, b]) if commutes(*op) => (alu, a.min(b), a.max(b)).hash(&mut hasher),
        (Op::Alu(alu), _) => (alu, operands).hash(&mut hasher),
        (Op::Construct, _) => operands.hash(&mut hasher),
        _ => (hash_of(op), operands).hash(&mut hasher),
    }
    hasher.finish() as u32
}

#[inline(never)]
fn hash_of(op: &Op) -> u64 {
    FxBuildHasher.hash_one(op)
}

fn compute_the_same(module: &Module, earlier: Inst, current: &CurrentInst) -> bool {
    let (earlier, later) = (module.view(earlier), module.view(current.inst));
    let same_type = |(&a, &b): (&Value, &Value)| module.type_of(a) == module.type_of(b);
    if *earlier.op() != current.op
        || earlier.flags() != later.flags()
        || earlier.results().len() != later.results().len()
        || !earlier.results().iter().zip(later.results()).all(same_type)
    {
        return false;
    }
    let (others, operands) = (earlier.operands(), &current.operands[..]);
    others[..] == *operands
        || match constant_index(module, current.op, operands) {
            Some(index) => others[0] == operands[0] && module.as_signed(others[1]) == Some(index),
            None => commutes(current.op) && others[..] == [operands[1], operands[0]],
        }
}

#[inline]
fn commutes(op: Op) -> bool {
    // These do not quite commute: the order decides the result when one operand is NaN, or when they are zeros of
    // opposite signs.
    let picks = |op| matches!(op, AluOp::FMin | AluOp::FMax | AluOp::NMin | AluOp::NMax);
    matches!(op, Op::Alu(op) if op.traits().contains(Traits::COMMUTATIVE) && !picks(op))
}
