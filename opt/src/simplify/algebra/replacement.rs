//! Builds the replacement of a rule that has matched.
//!
//! A rule seldom states types, so they are inferred from the leaves up. An op has the type that its operands give it. A
//! literal number takes the type of the operands beside it. What nothing else decides, such as the result of a
//! conversion, has the type that the rule states for it, or else that of the expression that is being replaced.
//!
//! Only tests keep tepui's own rules well typed. A driver's replacement is first built as a *trial*, which validates
//! each op and inserts nothing.

use tepui_ir::{AluOp, Flags, Op, Type, Value, Values, eval};

use super::Match;
use super::constants::{has_lanes, is_defined_constant, is_normal, number_constant};
use crate::rules::{Operator, Pattern, Rule};
use crate::simplify::precision::fits_relaxed;
use crate::simplify::{CurrentInst, Simplifier};

/// What stays the same while one replacement is built.
#[derive(Clone, Copy)]
pub(super) struct Replacement<'a> {
    pub(super) rule: &'a Rule,
    pub(super) found: &'a Match,
    pub(super) current: &'a CurrentInst,
    /// Whether to validate each op rather than insert it. An undefined value then stands for its result.
    pub(super) is_trial: bool,
}

impl Simplifier<'_> {
    /// Builds an expression, of type `default` unless its operands decide that. `None` if the rule cannot apply after all.
    pub(super) fn build(&mut self, pattern: &Pattern, default: Type, job: Replacement) -> Option<Value> {
        match *pattern {
            Pattern::Variable(variable) => job.found.get(variable),
            Pattern::Number(number) => number_constant(self.module, default, number),
            Pattern::Typed(scalar, inner) => {
                let ty = self.module.types_mut().with_scalar(default, scalar);
                self.build(inner, ty, job)
                    .filter(|&value| has_lanes(self.module.types(), self.module.type_of(value), scalar))
            }
            Pattern::Op(operator, patterns) => {
                let mut operands = self.build_operands(operator, patterns, default, job)?;
                let op = operator.declare(self.module);
                if op == Op::Alu(AluOp::Select) {
                    operands[2] = self.with_signedness_of(operands[1], operands[2], job)?;
                }
                let ty = self.module.infer_result_type(op, &operands).unwrap_or(default);
                if job.is_trial && !self.may_build(op, &operands, ty, job.rule) {
                    return None;
                }
                self.fold_or_emit(op, &operands, ty, job)
            }
        }
    }

    /// Builds the operands of an op whose result has the type `default`, unless they decide otherwise.
    pub(super) fn build_operands(
        &mut self,
        operator: Operator,
        patterns: &[Pattern],
        default: Type,
        job: Replacement,
    ) -> Option<Values> {
        let mut built = [None; 4];
        for (slot, pattern) in built.iter_mut().zip(patterns) {
            *slot = match *pattern {
                Pattern::Number(_) => None,
                Pattern::Variable(variable) => Some(job.found.get(variable)?),
                _ => Some(self.build(pattern, default, job)?),
            };
        }
        match (built, patterns.len()) {
            ([Some(a), Some(b), ..], 2) => return Some([a, b].into()),
            ([Some(a), Some(b), Some(c), _], 3) => return Some([a, b, c].into()),
            _ => {}
        }
        let operand = |(index, pattern): (usize, &Pattern)| {
            built[index].or_else(|| {
                let types = built.map(|value| value.map(|value| self.module.type_of(value)));
                let ty = self.literal_type(operator, index, &types, default);
                self.build(pattern, ty, job)
            })
        };
        patterns.iter().enumerate().map(operand).collect()
    }

    /// Casts an integer to the signedness of another. A select needs that, unlike the ops that rules turn into one.
    fn with_signedness_of(&mut self, model: Value, value: Value, job: Replacement) -> Option<Value> {
        let [wanted, ty] = [model, value].map(|value| self.module.type_of(value));
        if ty == wanted || !self.module.types().same_but_for_sign(ty, wanted) {
            return Some(value);
        }
        self.fold_or_emit(AluOp::Bitcast.into(), &[value], wanted, job)
    }

    /// The type of the literal number at `index`, given those of the operands that are not literals.
    fn literal_type(
        &mut self,
        operator: Operator,
        index: usize,
        others: &[Option<Type>],
        default: Type,
    ) -> Type {
        let types = self.module.types_mut();
        let first_of = |others: &[Option<Type>]| others.iter().flatten().next().copied().unwrap_or(default);
        match operator {
            Operator::Alu(AluOp::Select) if index == 0 => Type::BOOL,
            Operator::Alu(AluOp::Select) => first_of(&others[1..]),
            // The bounds of a bit field are scalars, even if the field is a vector.
            Operator::Alu(op) if op.is_lane_wise() && !op.accepts_splat(index) => Type::U32,
            Operator::Alu(_) => first_of(others),
            Operator::Own(op) => {
                let signature = op.signature();
                signature
                    .resolve(types, signature.operands[index], others, first_of(others))
                    .unwrap_or(default)
            }
        }
    }

    /// Whether an op of a trial is valid. An op of tepui's that is ill typed is also noted as a fault of the rule.
    fn may_build(&mut self, op: Op, operands: &[Value], ty: Type, rule: &Rule) -> bool {
        let types: Vec<_> = operands.iter().map(|&operand| self.module.type_of(operand)).collect();
        match (op, self.module.validate_signature(op, &types, &[ty])) {
            // The signature of a driver's op says which types the machine has it for, so it limits the rule to those.
            (Op::Intrinsic(_), fits) => fits.is_ok(),
            (_, Ok(())) => {
                types.iter().chain([&ty]).all(|&ty| self.arithmetic.supports(self.module.types(), ty))
            }
            (_, Err(error)) => {
                self.own.fail(rule.error(format_args!("its replacement is ill typed: {error}")));
                false
            }
        }
    }

    fn fold_or_emit(&mut self, op: Op, operands: &[Value], ty: Type, job: Replacement) -> Option<Value> {
        let flags = job.found.flags & (job.found.flags.strictness() | Flags::RELAXED);
        if let Op::Alu(op) = op
            && operands.iter().all(|&operand| is_defined_constant(self.module, operand))
        {
            let is_float = self.module.types().is_float(ty);
            match eval::fold_with(self.module, op, flags, operands, &[ty]) {
                // Regrouped constants may overflow or vanish where the original order did not.
                Ok(folded)
                    if is_float && !job.rule.needs.is_empty() && !is_normal(self.module, folded[0]) =>
                {
                    return None;
                }
                Ok(folded) if flags.contains(Flags::RELAXED) && !fits_relaxed(self.module, folded[0]) => {
                    return None;
                }
                Ok(folded) => return Some(folded[0]),
                Err(_) if is_float => return None,
                Err(_) => {}
            }
        }
        Some(if job.is_trial {
            self.module.undef(ty)
        } else {
            self.emit_with(job.current.inst, op, operands, ty, flags)
        })
    }
}
