//! Simplifies ALU ops: constant folding, and the matcher for the table of [rules](super::rules).
//!
//! ```text
//! %a = iadd %x, 1
//! %b = iadd %a, 2   =>   %b = iadd %x, 3
//! %c = udiv %b, 4        %c = ushr %b, 2
//! ```
//!
//! An op whose operands are all constants is evaluated. Otherwise its rules are tried in order. An
//! [`OperandSignature`] rejects most of them in one comparison. The others are matched recursively, which
//! binds the pattern's variables to values. The first rule that matches, whose condition holds, and that the
//! matched instructions' float flags allow, gives the replacement.
//!
//! A driver's rules go through the same matcher, from [`own`].

mod check;
mod conditions;
mod constants;
mod instance;
mod own;
mod random;
mod replacement;
#[cfg(test)]
mod tests;

use tepui_ir::{AluOp, Definition, Denormals, Flags, Op, Rounding, Traits, Type, Value, eval};

use super::linear::LINEAR_OPS;
use super::rules::{OperandKind, OperandSignature, candidates};
use super::{CurrentInst, Rewrite, Rewrites, Simplifier};
use crate::rules::{Operator, Pattern, Rule, Variable};
pub(crate) use check::check_own;
pub(super) use constants::is_number;
use constants::{has_lanes, is_defined_constant};
pub(super) use own::OwnRules;
use replacement::Replacement;

#[derive(Clone, Copy)]
struct Match {
    bindings: [Option<Value>; Variable::COUNT],
    /// The flags for the replacement: as strict as any instruction that matched, and relaxed if all of them are.
    flags: Flags,
}

impl Match {
    fn get(&self, variable: Variable) -> Option<Value> {
        self.bindings[variable as usize]
    }

    /// Gives the variable this value, unless it has another.
    #[inline(always)]
    fn bind(&mut self, variable: Variable, value: Value) -> bool {
        *self.bindings[variable as usize].get_or_insert(value) == value
    }
}

impl Simplifier<'_> {
    pub(super) fn alu(&mut self, current: &CurrentInst, op: AluOp) -> Option<Rewrite> {
        // A walk for late rules has nothing else to do with most ops.
        let first_is_computed = || self.module.constant(current.operands[0]).is_none();
        if !self.may(Rewrites::ALGEBRA) && op != AluOp::Select && !self.own.has_rules_for(op) && first_is_computed() {
            return None;
        }
        let operands = &current.operands[..];
        let (mut kinds, mut signature) = ([OperandKind::OTHER; 4], OperandSignature::new(false));
        let are_constants = if let [a, b] = *operands {
            (kinds[0], kinds[1]) = (self.operand_kind(a), self.operand_kind(b));
            signature = signature.with(0, kinds[0]).with(1, kinds[1]).or_repeating(a == b);
            kinds[0].is_constant() & kinds[1].is_constant()
        } else {
            for ((index, &operand), kind) in operands.iter().enumerate().zip(&mut kinds) {
                *kind = self.operand_kind(operand);
                let repeats = index > 0 && (operands[0] == operand) | (operands[index - 1] == operand);
                signature = signature.with(index, *kind).or_repeating(repeats);
            }
            kinds.iter().take(operands.len()).all(|kind| kind.is_constant())
        };
        if self.may(Rewrites::CONSTANTS)
            && are_constants
            && let Ok(values) =
                eval::fold_with(self.module, op, self.module.flags(current.inst), operands, &[current.ty])
        {
            return Some(Rewrite::Value(values[0]));
        }
        if op == AluOp::Select
            && self.may(Rewrites::CONSTANTS)
            && let Some(holds) = self.known_condition(operands[0])
        {
            return Some(Rewrite::Value(operands[if holds { 1 } else { 2 }]));
        }
        let commutes = op.traits().contains(Traits::COMMUTATIVE);
        let signatures = [signature, if commutes { signature.swapped() } else { signature }];
        let own_rules = |this: &mut Self| {
            this.own.may_apply(current.op, signatures).then(|| this.own_rules(current, Some(signatures)))?
        };
        if !self.may(Rewrites::ALGEBRA) {
            return own_rules(self);
        }
        if commutes && kinds[0].is_constant() && !kinds[1].is_constant() && is_integer_op(op) {
            return Rewrite::inst(op, [operands[1], operands[0]]);
        }
        for rule in candidates(op, signatures) {
            if let Some(rewrite) = self.apply(rule, current) {
                return Some(rewrite);
            }
        }
        use AluOp::{SGe, SGt, SLe, SLt, UGe, UGt, ULe, ULt};
        let has_constant = kinds[0].is_constant() | kinds[1].is_constant();
        let is_linear = |kind| LINEAR_OPS.map(OperandKind::result_of).contains(&kind);
        match op {
            AluOp::IAdd | AluOp::ISub if !has_constant && kinds.into_iter().any(is_linear) => {
                self.collect_terms(current)
            }
            AluOp::FAbs | AluOp::FMax | AluOp::FMin | AluOp::FClamp => self.needless_bound(current, op),
            _ if has_constant => self.by_ranges(current, op),
            ULt | ULe | UGt | UGe | SLt | SLe | SGt | SGe => self.implied_comparison(current),
            _ => None,
        }
        .or_else(|| self.conversion(current, op, kinds.contains(&OperandKind::result_of(AluOp::Bitcast))))
        .or_else(|| own_rules(self))
    }

    #[inline(always)]
    fn operand_kind(&self, value: Value) -> OperandKind {
        match self.module.definition(value) {
            Definition::Constant => self.constant_kind(value),
            Definition::Result(inst, _) => match *self.module.view(inst).op() {
                Op::Alu(op) => OperandKind::result_of(op),
                _ => OperandKind::OTHER,
            },
            Definition::Parameter(..) => OperandKind::OTHER,
        }
    }

    #[inline(never)]
    fn constant_kind(&self, constant: Value) -> OperandKind {
        match (self.module.type_of(constant), self.module.as_bits(constant)) {
            (Type::U32 | Type::I32, Some(2..0xffff_ffff)) => OperandKind::NONTRIVIAL_CONSTANT,
            (Type::F32, Some(bits)) if ![0.0, 1.0].contains(&f32::from_bits(bits as u32).abs()) => {
                OperandKind::NONTRIVIAL_CONSTANT
            }
            _ => OperandKind::CONSTANT,
        }
    }

    /// Applies a rule of tepui's table. The instruction itself becomes the outermost op of the replacement.
    #[inline(never)]
    fn apply(&mut self, rule: &Rule, current: &CurrentInst) -> Option<Rewrite> {
        let found = self.find_match(rule, current)?;
        let job = Replacement { rule, found: &found, current, is_trial: false };
        let rewrite = match rule.replacement {
            Pattern::Op(op, patterns) => {
                let operands = self.build_operands(op, patterns, current.ty, job)?;
                Rewrite::inst(op.declare(self.module), operands)
            }
            ref leaf => self.build(leaf, current.ty, job).and_then(|value| self.as_result(current, value)),
        };
        if let Some(Rewrite::Inst(..)) = rewrite {
            self.module.set_flags(current.inst, found.flags);
        }
        rewrite
    }

    /// Matches a rule against an instruction that has its op, and tests its permissions and conditions.
    #[inline(always)]
    fn find_match(&self, rule: &Rule, current: &CurrentInst) -> Option<Match> {
        let mut found = Match { bindings: [None; Variable::COUNT], flags: self.module.flags(current.inst) };
        let applies = self.match_operands(rule.op, rule.operands, &current.operands, &mut found)
            && is_allowed(rule, found.flags)
            && rule.conditions.iter().all(|&condition| self.holds(rule, condition, &found, current));
        applies.then_some(found)
    }

    #[inline(always)]
    fn match_operands(
        &self,
        op: Operator,
        patterns: &[Pattern],
        operands: &[Value],
        found: &mut Match,
    ) -> bool {
        let before = *found;
        if let ([first, second], &[a, b]) = (patterns, operands) {
            if self.matches(first, a, found) && self.matches(second, b, found) {
                return true;
            }
            *found = before;
            return op.commutes() && self.matches(first, b, found) && self.matches(second, a, found);
        }
        if patterns.iter().zip(operands).all(|(pattern, &operand)| self.matches(pattern, operand, found)) {
            return true;
        }
        *found = before;
        op.commutes()
            && self.matches(&patterns[0], operands[1], found)
            && self.matches(&patterns[1], operands[0], found)
            && (2..patterns.len()).all(|index| self.matches(&patterns[index], operands[index], found))
    }

    /// Most leaves are plain variables, so those are bound without a call.
    #[inline(always)]
    fn matches(&self, pattern: &Pattern, value: Value, found: &mut Match) -> bool {
        match *pattern {
            Pattern::Variable(variable) if !variable.is_constant() => found.bind(variable, value),
            _ => self.matches_definition(pattern, value, found),
        }
    }

    fn matches_definition(&self, pattern: &Pattern, value: Value, found: &mut Match) -> bool {
        let module = &*self.module;
        match *pattern {
            Pattern::Variable(variable) => is_defined_constant(module, value) && found.bind(variable, value),
            Pattern::Number(number) => is_number(module, value, number),
            Pattern::Op(op, patterns) => {
                let Some(view) = module.producer(value).map(|inst| module.view(inst)) else { return false };
                if !op.is(module, *view.op()) || !module.decorations(value).is_empty() {
                    return false;
                }
                let flags = view.flags();
                if flags != found.flags {
                    found.flags = found.flags.as_strict_as(flags) - (Flags::RELAXED - flags);
                }
                match patterns.len() {
                    2 => self.match_operands(op, patterns, &[view.operand(0), view.operand(1)], found),
                    _ => self.match_operands(op, patterns, &view.operands(), found),
                }
            }
            Pattern::Typed(scalar, inner) => {
                has_lanes(module.types(), module.type_of(value), scalar) && self.matches(inner, value, found)
            }
        }
    }
}

/// Whether instructions with these flags may be rewritten by the rule.
fn is_allowed(rule: &Rule, flags: Flags) -> bool {
    // The rules assume rounding that is symmetric about zero.
    let is_symmetric = matches!(flags.rounding(), None | Some(Rounding::NearestEven | Rounding::TowardZero));
    // `x * 1` flushes a denormal `x`, and plain `x` does not.
    let loses_flush = !matches!(flags.denormals(), None | Some(Denormals::Preserve))
        && matches!(rule.replacement, Pattern::Variable(_) | Pattern::Typed(_, Pattern::Variable(_)))
        && !matches!(rule.op, Operator::Alu(AluOp::Select));
    // Only some ops must preserve denormals, so a rule may not swap one for another unless it keeps every bit.
    let loses_denormals = flags.denormals() == Some(Denormals::Preserve)
        && rule.needs.intersects(tepui_ir::FastMath::ALGEBRAIC);
    flags.fast_math().contains(rule.needs) && is_symmetric && !loses_flush && !loses_denormals
}

/// The ops whose constant operand is moved last, where the passes that read addresses look for it.
fn is_integer_op(op: AluOp) -> bool {
    matches!(op, AluOp::IAdd | AluOp::IMul | AluOp::IAnd | AluOp::IOr | AluOp::IEq | AluOp::INe)
}
