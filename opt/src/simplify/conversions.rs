//! The rewrites of ALU ops that depend on types, and so have no row in the table of rules.
//!
//! ```text
//! %wide: u64 = uconvert %half   =>   %word: u32 = uconvert %half
//! %word: u32 = uconvert %wide
//! ```
//!
//! They merge two conversions where the first loses no bits that the second keeps, look through bitcasts that
//! change only signedness, and turn an access to a lane by a constant index into an `extract` or an `insert`.
//! A dot product with an axis is such an access too.

use tepui_ir::{AluOp, Constant, Denormals, Flags, Op, Value, Values};

use super::{CurrentInst, Rewrite, Simplifier};
use crate::edit::constant_lane;

impl Simplifier<'_> {
    pub(super) fn conversion(
        &mut self,
        current: &CurrentInst,
        op: AluOp,
        has_bitcast: bool,
    ) -> Option<Rewrite> {
        let operands = &current.operands;
        match op {
            AluOp::Bitcast | AluOp::UConvert | AluOp::SConvert | AluOp::FConvert => self.chained(current, op),
            AluOp::LaneAt => {
                Rewrite::inst(Op::Extract(constant_lane(self.module, operands[0], operands[1])?), operands[0])
            }
            AluOp::WithLaneAt => Rewrite::inst(
                Op::Insert(constant_lane(self.module, operands[0], operands[2])?),
                &operands[..2],
            ),
            AluOp::Select if self.module.is_undef(operands[1]) => Some(Rewrite::Value(operands[2])),
            AluOp::Select if self.module.is_undef(operands[2]) => Some(Rewrite::Value(operands[1])),
            AluOp::MatMul => self.transposed_factor(current),
            AluOp::Dot => self.dot_with_axis(current),
            AluOp::IEq | AluOp::INe if !has_bitcast => self.test_of_select(current, op),
            _ if has_bitcast && takes_either_signedness(op) => {
                let plain: Values = operands.iter().map(|&operand| self.without_sign_cast(operand)).collect();
                (plain != *operands).then_some(Rewrite::Inst(op.into(), plain))
            }
            _ => None,
        }
    }

    /// What an integer was before a bitcast that only changed its signedness.
    pub(super) fn without_sign_cast(&self, value: Value) -> Value {
        let Some([source]) = self.module.match_alu(value, AluOp::Bitcast) else { return value };
        let (types, from, to) =
            (self.module.types(), self.module.type_of(source), self.module.type_of(value));
        let keeps_lanes = types.is_int(from) && types.bits(from) == types.bits(to);
        let keeps_shape = types.is_vector(from) == types.is_vector(to);
        if keeps_lanes && keeps_shape { source } else { value }
    }

    /// Removes a conversion that changes nothing, or merges it with the conversion that made its operand.
    #[inline(never)]
    fn chained(&mut self, current: &CurrentInst, op: AluOp) -> Option<Rewrite> {
        let (types, operand) = (self.module.types(), current.operands[0]);
        if self.module.type_of(operand) == current.ty {
            return Some(Rewrite::Value(operand));
        }
        let (inner, Op::Alu(inner_op)) = self.producer(operand)? else { return None };
        let source = self.module.operand(inner, 0);
        let [from, between, to] =
            [self.module.type_of(source), self.module.type_of(operand), current.ty].map(|ty| types.bits(ty));
        let is_resize = |op| matches!(op, AluOp::UConvert | AluOp::SConvert);
        match (inner_op, op) {
            (AluOp::Bitcast, AluOp::Bitcast) => Rewrite::inst(op, source),
            (AluOp::FConvert, AluOp::FConvert)
                if from < between
                    && self.module.type_of(source) == current.ty
                    && matches!(
                        self.module.flags(current.inst).denormals(),
                        None | Some(Denormals::Preserve)
                    ) =>
            {
                Some(Rewrite::Value(source))
            }
            _ if !is_resize(op) || !is_resize(inner_op) => None,
            _ if from == to && to <= between => self.as_result(current, source),
            _ if to < from && to <= between || from < between && from < to && inner_op == op => {
                let flags = self.module.flags(current.inst) - (Flags::RELAXED - self.module.flags(inner));
                self.module.set_flags(current.inst, flags);
                Rewrite::inst(op, source)
            }
            _ => None,
        }
    }

    /// Turns a dot product with a constant that is 1 in one lane and 0 in the others into an `extract`.
    fn dot_with_axis(&self, current: &CurrentInst) -> Option<Rewrite> {
        let module = &*self.module;
        let lane_of_axis = |side: usize| {
            let Constant::Composite(lanes) = module.constant(current.operands[side])? else { return None };
            let mut non_zero = lanes.iter().zip(0..).filter(|&(&lane, _)| module.as_float(lane) != Some(0.0));
            let (_, index) = non_zero.next().filter(|&(&lane, _)| module.as_float(lane) == Some(1.0))?;
            non_zero.next().is_none().then_some((index, current.operands[1 - side]))
        };
        let ((lane, vector), flags) =
            (lane_of_axis(1).or_else(|| lane_of_axis(0))?, module.flags(current.inst));
        (!flags.contains(Flags::EXACT) && flags == flags.without_modes())
            .then(|| Rewrite::Inst(Op::Extract(lane), vector.into()))
    }

    /// Folds the comparison of a `select` of two constants with a constant. Booleans that were stored as numbers
    /// give these.
    fn test_of_select(&mut self, current: &CurrentInst, op: AluOp) -> Option<Rewrite> {
        let expected = self.module.as_bits(current.operands[1])?;
        let [condition, a, b] = self.module.match_alu(current.operands[0], AluOp::Select)?;
        let [a, b] = [self.module.as_bits(a)?, self.module.as_bits(b)?]
            .map(|bits| self.module.const_bool((bits == expected) == (op == AluOp::IEq)));
        Rewrite::inst(AluOp::Select, [condition, a, b])
    }
}

/// The ops to which SPIR-V too lets an operand of either signedness be given.
fn takes_either_signedness(op: AluOp) -> bool {
    use AluOp::*;
    matches!(op, IAdd | ISub | IMul | INeg | IAnd | IOr | IXor | INot | Shl | UShr | SShr | UToF | SToF)
        || matches!(op, IEq | INe | ULt | ULe | UGt | UGe | SLt | SLe | SGt | SGe)
}
