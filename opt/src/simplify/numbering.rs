//! Value numbering.
//!
//! ```text
//! %a = iadd %x, %y          %a = iadd %x, %y
//! %b = iadd %y, %x     =>   %c = imul %a, %a
//! %c = imul %b, %b
//! ```
//!
//! A table holds the last instruction with each key, which sums up its op and operands. It works as a scoped hash table,
//! but entries are never removed. An entry counts only while the walk is inside its instruction's region, a test that
//! stays right when the instruction is hoisted.
//! An instruction with no earlier equal is offered for [hoisting](super::hoisting).

use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHasher};
use tepui_ir::{
    AluOp, Definition, Inst, InstView, Intrinsic, Module, Op, SideTable, Traits, Value, Values, Variable,
};

use super::value_map::ValueMap;
use super::{Rewrites, Simplifier};

/// The last instruction with each key.
#[derive(Default)]
pub(super) struct NumberTable {
    pub(super) by_operand: ValueMap<u32, Inst>,
    /// The last `deref.var` of each variable.
    deref_of: SideTable<Variable, Option<Inst>>,
}

tepui_ir::reusable!(NumberTable { by_operand, deref_of });

impl Simplifier<'_> {
    /// Whether an instruction that the walk has passed still exists, and dominates the current one.
    #[inline]
    pub(super) fn is_available(&self, inst: Inst) -> bool {
        self.module.has_inst(inst) && self.tables.scopes[self.module.parent(inst)].is_some()
    }

    /// How many loops are around a value's definition. `None` if it is not visible to the walk.
    #[inline(always)]
    pub(super) fn loop_depth(&self, value: Value) -> Option<u16> {
        match self.module.definition(value) {
            Definition::Constant => Some(0),
            Definition::Parameter(region, _) => self.tables.scopes[region],
            Definition::Result(inst, _) => {
                let region = self.module.parent(inst);
                if region == self.module.globals() { Some(0) } else { self.tables.scopes[region] }
            }
        }
    }

    /// Replaces an instruction whose results follow from its operands by an equal, earlier one.
    pub(super) fn number(&mut self, inst: Inst) {
        if !self.module.results(inst).is_empty() && !self.module.is_decorated(inst) {
            self.number_undecorated(inst);
        }
    }

    /// As [`number`](Self::number), for an instruction that is known to have results, and no decorations.
    pub(super) fn number_undecorated(&mut self, inst: Inst) {
        let view = self.module.view(inst);
        // Load forwarding identifies a location by its pointer, so it needs equal pointers to be one value.
        let names_memory = || view.op().is_deref() || matches!(view.op(), Op::ResourceIndex(_));
        if self.may(Rewrites::NUMBERING) || (self.may(Rewrites::MEMORY) && names_memory()) {
            let (operand, key) = key_of(self.module, view);
            if let Some(earlier) = self.tables.numbers.by_operand.insert(operand, key, inst)
                && self.reuse(earlier, inst)
            {
                self.tables.numbers.by_operand.insert(operand, key, earlier);
                return;
            }
        }
        self.hoist(inst);
    }

    /// Numbers a `deref.var`, of which there is one for nearly every access.
    #[inline(never)]
    pub(super) fn number_deref_var(&mut self, inst: Inst, variable: Variable) {
        if self.module.is_decorated(inst) {
            return;
        }
        if self.rewrites.intersects(Rewrites::NUMBERING | Rewrites::MEMORY) {
            if self.tables.numbers.deref_of[variable].is_some_and(|earlier| self.reuse(earlier, inst)) {
                return;
            }
            self.tables.numbers.deref_of[variable] = Some(inst);
        }
        self.hoist(inst);
    }

    /// Replaces an instruction by an earlier one with the same hash, if that dominates it and really is equal.
    #[inline(never)]
    fn reuse(&mut self, earlier: Inst, inst: Inst) -> bool {
        let will_do = earlier != inst
            && if self.is_available(earlier) {
                compute_the_same(self.module, earlier, inst)
            } else {
                self.hoist_from_both_sides(earlier, inst)
            };
        if will_do {
            match *self.module.results(earlier) {
                [result] => self.replace(inst, result),
                ref results => self.module.replace(inst, &Values::from(results)),
            }
            self.outcome.changed = true;
        }
        will_do
    }
}

/// The operand that an instruction is filed under, and a hash of all else that it has.
///
/// Equal instructions must give the same pair. So operands are sorted where the op allows, and the type of a constant index is
/// left out. Of two operands the newer is chosen, which is likely to have fewer users.
#[inline(always)]
fn key_of(module: &Module, view: InstView) -> (Option<Value>, u32) {
    let (op, mut hasher) = (view.op(), FxHasher::default());
    (std::mem::discriminant(op), view.result_type(), view.flags()).hash(&mut hasher);
    let operand = match *op {
        Op::Extract(index) | Op::DerefStruct(index) => {
            index.hash(&mut hasher);
            Some(view.operand(0))
        }
        Op::DerefArray => {
            let (array, index) = (view.operand(0), view.operand(1));
            match module.as_signed(index) {
                Some(index) => {
                    index.hash(&mut hasher);
                    Some(array)
                }
                None => {
                    array.hash(&mut hasher);
                    Some(index)
                }
            }
        }
        Op::Alu(alu) if view.operand_count() == 2 => {
            let (a, b) = (view.operand(0), view.operand(1));
            (if a < b { swapped(alu).ok_or(alu) } else { Ok(alu) }, a.min(b)).hash(&mut hasher);
            Some(a.max(b))
        }
        Op::Intrinsic(intrinsic) if view.operand_count() == 2 => {
            let (a, b) = (view.operand(0), view.operand(1));
            (intrinsic, a.min(b), a < b && !commutes(module, intrinsic)).hash(&mut hasher);
            Some(a.max(b))
        }
        _ => {
            match *op {
                Op::Alu(alu) => alu.hash(&mut hasher),
                Op::Construct => {}
                _ => hash_of(op).hash(&mut hasher),
            }
            view.iter_operands().inspect(|operand| operand.hash(&mut hasher)).max()
        }
    };
    (operand, hasher.finish() as u32)
}

#[inline(never)]
fn hash_of(op: &Op) -> u64 {
    FxBuildHasher.hash_one(op)
}

pub(super) fn compute_the_same(module: &Module, earlier: Inst, later: Inst) -> bool {
    let (a, b) = (module.view(earlier), module.view(later));
    let same_type = |(&a, &b): (&Value, &Value)| module.type_of(a) == module.type_of(b);
    let are_alike = a.flags() == b.flags()
        && (a.operand_count(), a.results().len()) == (b.operand_count(), b.results().len())
        && a.results().iter().zip(b.results()).all(same_type);
    let are_swapped =
        || a.operand_count() == 2 && (a.operand(0), a.operand(1)) == (b.operand(1), b.operand(0));
    let are_equivalent = || match (*a.op(), *b.op()) {
        // The type of a constant index does not matter.
        (Op::DerefArray, Op::DerefArray) => {
            let index = module.as_signed(a.operand(1));
            a.operand(0) == b.operand(0) && index.is_some() && index == module.as_signed(b.operand(1))
        }
        (Op::Alu(a), Op::Alu(b)) => swapped(a) == Some(b) && are_swapped(),
        (Op::Intrinsic(a), Op::Intrinsic(b)) => a == b && commutes(module, a) && are_swapped(),
        _ => false,
    };
    are_alike && (a.op() == b.op() && a.iter_operands().eq(b.iter_operands()) || are_equivalent())
}

fn commutes(module: &Module, intrinsic: Intrinsic) -> bool {
    module[intrinsic].effects.traits.contains(Traits::COMMUTATIVE)
}

/// The op that gives the same from the same two operands in the other order.
#[inline]
fn swapped(op: AluOp) -> Option<AluOp> {
    use AluOp::*;
    Some(match op {
        ULt => UGt,
        UGt => ULt,
        ULe => UGe,
        UGe => ULe,
        SLt => SGt,
        SGt => SLt,
        SLe => SGe,
        SGe => SLe,
        FLt => FGt,
        FGt => FLt,
        FLe => FGe,
        FGe => FLe,
        // These do not quite commute: the order decides the result when one operand is NaN, or when they are zeros of
        // opposite signs.
        FMin | FMax | NMin | NMax => return None,
        _ if op.traits().contains(Traits::COMMUTATIVE) => op,
        _ => return None,
    })
}
