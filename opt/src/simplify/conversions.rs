//! The rewrites of ALU ops that depend on types, and so have no row in the table.

use tepui_ir::{AluOp, Denormals, Flags, Op, Value, Values};

use super::{Rewrite, Simplifier, Subject};
use crate::edit::fixed_lane;

impl Simplifier<'_> {
    pub(super) fn conversion(&mut self, subject: &Subject, op: AluOp, has_bitcast: bool) -> Option<Rewrite> {
        let operands = &subject.operands;
        match op {
            AluOp::Bitcast | AluOp::UConvert | AluOp::SConvert | AluOp::FConvert => self.chained(subject, op),
            AluOp::LaneAt => {
                Rewrite::inst(Op::Extract(fixed_lane(self.module, operands[0], operands[1])?), operands[0])
            }
            AluOp::WithLaneAt => {
                Rewrite::inst(Op::Insert(fixed_lane(self.module, operands[0], operands[2])?), &operands[..2])
            }
            AluOp::Select if self.module.is_undef(operands[1]) => Some(Rewrite::Value(operands[2])),
            AluOp::Select if self.module.is_undef(operands[2]) => Some(Rewrite::Value(operands[1])),
            AluOp::IEq | AluOp::INe if !has_bitcast => self.test_of_select(subject, op),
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

    /// A conversion of a conversion.
    fn chained(&mut self, subject: &Subject, op: AluOp) -> Option<Rewrite> {
        let (types, operand) = (self.module.types(), subject.operands[0]);
        if self.module.type_of(operand) == subject.ty {
            return Some(Rewrite::Value(operand));
        }
        let (inner, Op::Alu(inner_op)) = self.producer(operand)? else { return None };
        let source = self.module.operand(inner, 0);
        let [from, between, to] =
            [self.module.type_of(source), self.module.type_of(operand), subject.ty].map(|ty| types.bits(ty));
        let is_resize = |op| matches!(op, AluOp::UConvert | AluOp::SConvert);
        match (inner_op, op) {
            (AluOp::Bitcast, AluOp::Bitcast) => Rewrite::inst(op, source),
            (AluOp::FConvert, AluOp::FConvert)
                if from < between
                    && self.module.type_of(source) == subject.ty
                    && matches!(
                        self.module.flags(subject.inst).denormals(),
                        None | Some(Denormals::Preserve)
                    ) =>
            {
                Some(Rewrite::Value(source))
            }
            _ if !is_resize(op) || !is_resize(inner_op) => None,
            _ if from == to && to <= between => self.as_result(subject, source),
            _ if to < from && to <= between || from < between && from < to && inner_op == op => {
                let flags = self.module.flags(subject.inst) - (Flags::RELAXED - self.module.flags(inner));
                self.module.set_flags(subject.inst, flags);
                Rewrite::inst(op, source)
            }
            _ => None,
        }
    }

    /// A test of a boolean that was stored as one of two numbers.
    fn test_of_select(&mut self, subject: &Subject, op: AluOp) -> Option<Rewrite> {
        let expected = self.module.as_bits(subject.operands[1])?;
        let [condition, a, b] = self.module.match_alu(subject.operands[0], AluOp::Select)?;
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
