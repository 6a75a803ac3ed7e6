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

#[cfg(test)]
mod tests;

use tepui_ir::{
    AluOp, Constant, Definition, Denormals, Flags, Module, Op, Rounding, Traits, Type, Value, Values, eval,
};

use super::precision::fits_relaxed;
use super::rules::{
    Condition, K, L, OperandKind, OperandSignature, PATTERN_VARIABLES, Pattern, Rule, candidates,
};
use super::{CurrentInst, Rewrite, Rewrites, Simplifier};

#[derive(Clone, Copy)]
struct Match {
    bindings: [Option<Value>; PATTERN_VARIABLES],
    /// The flags for the replacement: as strict as any instruction that matched, and relaxed if all of them are.
    flags: Flags,
}

impl Simplifier<'_> {
    pub(super) fn alu(&mut self, current: &CurrentInst, op: AluOp) -> Option<Rewrite> {
        let operands = &current.operands[..];
        let (mut kinds, mut signature) = ([OperandKind::OTHER; 4], OperandSignature::new(false));
        let (mut are_constants, mut has_bitcast) = (true, false);
        for ((index, &operand), kind) in operands.iter().enumerate().zip(&mut kinds) {
            *kind = self.operand_kind(operand);
            let repeats = index > 0 && (operands[0] == operand) | (operands[index - 1] == operand);
            signature = signature.with(index, *kind).or_repeating(repeats);
            are_constants &= kind.is_constant();
            has_bitcast |= *kind == OperandKind::result_of(AluOp::Bitcast);
        }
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
        if !self.may(Rewrites::ALGEBRA) {
            return None;
        }
        let commutes = op.traits().contains(Traits::COMMUTATIVE);
        if commutes && kinds[0].is_constant() && !kinds[1].is_constant() && is_integer_op(op) {
            return Rewrite::inst(op, [operands[1], operands[0]]);
        }
        for rule in candidates(op, [signature, if commutes { signature.swapped() } else { signature }]) {
            if let Some(rewrite) = self.apply(rule, current) {
                return Some(rewrite);
            }
        }
        let has_constant = kinds[0].is_constant() | kinds[1].is_constant();
        let is_compound = |kind: OperandKind| kind != OperandKind::OTHER;
        match op {
            AluOp::IAdd | AluOp::ISub if !has_constant && kinds.into_iter().any(is_compound) => {
                self.collect_terms(current)
            }
            _ if has_constant => self.by_ranges(current, op),
            _ => None,
        }
        .or_else(|| self.conversion(current, op, has_bitcast))
    }

    #[inline]
    fn operand_kind(&self, value: Value) -> OperandKind {
        match self.module.definition(value) {
            Definition::Constant => match (self.module.type_of(value), self.module.as_bits(value)) {
                (Type::U32 | Type::I32, Some(2..0xffff_ffff)) => OperandKind::NONTRIVIAL_CONSTANT,
                (Type::F32, Some(bits)) if ![0.0, 1.0].contains(&f32::from_bits(bits as u32).abs()) => {
                    OperandKind::NONTRIVIAL_CONSTANT
                }
                _ => OperandKind::CONSTANT,
            },
            Definition::Result(inst, _) => match *self.module.view(inst).op() {
                Op::Alu(op) => OperandKind::result_of(op),
                _ => OperandKind::OTHER,
            },
            Definition::Parameter(..) => OperandKind::OTHER,
        }
    }

    #[inline(never)]
    fn apply(&mut self, rule: &Rule, current: &CurrentInst) -> Option<Rewrite> {
        let mut found = Match { bindings: [None; PATTERN_VARIABLES], flags: self.module.flags(current.inst) };
        if !self.match_operands(rule.op, rule.operands, &current.operands, &mut found)
            || !is_allowed(rule, found.flags)
            || !self.holds(rule.condition, &found, current)
        {
            return None;
        }
        let rewrite = match rule.replacement {
            Pattern::Op(op, patterns) => {
                Rewrite::inst(op, self.build_operands(patterns, &found, current, !rule.needs.is_empty())?)
            }
            Pattern::Number(number) => self.number_constant(current.ty, number).map(Rewrite::Value),
            Pattern::Any(slot) | Pattern::Constant(slot) => self.as_result(current, found.bindings[slot]?),
        };
        if let Some(Rewrite::Inst(..)) = rewrite {
            self.module.set_flags(current.inst, found.flags);
        }
        rewrite
    }

    fn match_operands(&self, op: AluOp, patterns: &[Pattern], operands: &[Value], found: &mut Match) -> bool {
        let before = *found;
        if patterns.iter().zip(operands).all(|(pattern, &operand)| self.matches(pattern, operand, found)) {
            return true;
        }
        *found = before;
        op.traits().contains(Traits::COMMUTATIVE)
            && self.matches(&patterns[0], operands[1], found)
            && self.matches(&patterns[1], operands[0], found)
    }

    fn matches(&self, pattern: &Pattern, value: Value, found: &mut Match) -> bool {
        match *pattern {
            Pattern::Constant(_) if !is_defined_constant(self.module, value) => false,
            Pattern::Any(slot) | Pattern::Constant(slot) => {
                *found.bindings[slot].get_or_insert(value) == value
            }
            Pattern::Number(number) => is_number(self.module, value, number),
            Pattern::Op(op, patterns) => self.producer(value).is_some_and(|(inst, other)| {
                let flags = self.module.flags(inst);
                found.flags = found.flags.as_strict_as(flags) - (Flags::RELAXED - flags);
                matches!(other, Op::Alu(other) if other == op)
                    && self.match_operands(op, patterns, &self.module.operands(inst), found)
            }),
        }
    }

    fn holds(&self, condition: Condition, found: &Match, current: &CurrentInst) -> bool {
        let (module, types, ty) = (&*self.module, self.module.types(), current.ty);
        let bits = |slot: usize| module.as_bits(found.bindings[slot]?);
        let type_of = |slot: usize| found.bindings[slot].map(|value| module.type_of(value));
        match condition {
            Condition::Always => true,
            Condition::PowerOfTwo => bits(K).is_some_and(u64::is_power_of_two),
            Condition::ShiftsAddUp => {
                let [first, second] = [K, L].map(|slot| type_of(slot).map(|ty| types.bits(ty)));
                let sum = bits(K).zip(bits(L)).map(|(k, l)| k.saturating_add(l));
                first == second && first >= Some(8) && sum.is_some_and(|sum| sum < types.bits(ty).into())
            }
            Condition::LikeResult => type_of(0) == Some(ty),
            Condition::IsLogic => {
                type_of(0) == Some(ty) && !module.environment().has(tepui_ir::Capability::PoisonFreezeKHR)
            }
            Condition::Primitive => types.is_primitive(ty),
            Condition::UsedOnce => current
                .operands
                .iter()
                .all(|&operand| found.bindings.contains(&Some(operand)) || module.has_one_use(operand)),
            Condition::HasReciprocal => {
                // Within this range the reciprocal is a normal number in every format.
                let divisor =
                    found.bindings[K].and_then(|divisor| module.as_float(first_lane(module, divisor)?));
                divisor.is_some_and(|divisor| {
                    divisor.to_bits() << 12 == 0 && (1.0 / 8192.0..=8192.0).contains(&divisor.abs())
                })
            }
        }
    }

    /// Builds the operands of a replacement. A literal number takes the type of the first operand that is not a
    /// literal.
    fn build_operands(
        &mut self,
        patterns: &[Pattern],
        found: &Match,
        current: &CurrentInst,
        must_stay_normal: bool,
    ) -> Option<Values> {
        let mut built = [None; 4];
        for (slot, pattern) in built.iter_mut().zip(patterns) {
            *slot = match *pattern {
                Pattern::Number(_) => None,
                Pattern::Any(slot) | Pattern::Constant(slot) => Some(found.bindings[slot]?),
                Pattern::Op(op, patterns) => {
                    let operands = self.build_operands(patterns, found, current, must_stay_normal)?;
                    let ty = self.module.type_of(operands[0]);
                    let flags = found.flags & (found.flags.strictness() | Flags::RELAXED);
                    let are_constants =
                        operands.iter().all(|&operand| self.module.constant(operand).is_some());
                    Some(match eval::fold_with(self.module, op, flags, &operands, &[ty]) {
                        // Regrouped constants may overflow or vanish where the original order did not.
                        Ok(folded) if must_stay_normal && !is_normal(self.module, folded[0]) => return None,
                        Ok(folded)
                            if flags.contains(Flags::RELAXED) && !fits_relaxed(self.module, folded[0]) =>
                        {
                            return None;
                        }
                        Ok(folded) => folded[0],
                        Err(_) if self.module.types().is_float(ty) && are_constants => return None,
                        Err(_) => self.emit_with(current.inst, op.into(), &operands, ty, flags),
                    })
                }
            };
        }

        let like = built.iter().flatten().next().map_or(current.ty, |&value| self.module.type_of(value));
        let number = |(pattern, built): (&Pattern, Option<Value>)| match *pattern {
            Pattern::Number(number) => self.number_constant(like, number),
            _ => built,
        };
        patterns.iter().zip(built).map(number).collect()
    }

    fn number_constant(&mut self, ty: Type, number: f64) -> Option<Value> {
        if self.module.types().is_float(ty) {
            self.module.const_float(ty, number)
        } else {
            Some(self.module.const_int(ty, number as i64))
        }
    }
}

/// Whether instructions with these flags may be rewritten by the rule.
fn is_allowed(rule: &Rule, flags: Flags) -> bool {
    // The rules assume rounding that is symmetric about zero.
    let is_symmetric = matches!(flags.rounding(), None | Some(Rounding::NearestEven | Rounding::TowardZero));
    // `x * 1` flushes a denormal `x`, and plain `x` does not.
    let loses_flush = !matches!(flags.denormals(), None | Some(Denormals::Preserve))
        && matches!(rule.replacement, Pattern::Any(_))
        && rule.op != AluOp::Select;
    // Only some ops must preserve denormals, so a rule may not swap one for another unless it keeps every bit.
    let loses_denormals = flags.denormals() == Some(Denormals::Preserve)
        && rule.needs.intersects(tepui_ir::FastMath::ALGEBRAIC);
    flags.fast_math().contains(rule.needs) && is_symmetric && !loses_flush && !loses_denormals
}

/// The ops whose constant operand is moved last, where the passes that read addresses look for it.
fn is_integer_op(op: AluOp) -> bool {
    matches!(op, AluOp::IAdd | AluOp::IMul | AluOp::IAnd | AluOp::IOr | AluOp::IEq | AluOp::INe)
}

/// Whether every lane of a constant passes the test. Undefined lanes do not.
fn all_lanes(module: &Module, value: Value, test: &impl Fn(Value) -> bool) -> bool {
    match module.constant(value) {
        Some(Constant::Scalar(_) | Constant::Wide(_)) => test(value),
        // Aggregates are not searched, since nested ones can name one constant exponentially often.
        Some(Constant::Composite(_)) if module.types().is_aggregate(module.type_of(value)) => false,
        Some(Constant::Composite(lanes)) => lanes.iter().all(|&lane| all_lanes(module, lane, test)),
        _ => false,
    }
}

fn is_defined_constant(module: &Module, value: Value) -> bool {
    all_lanes(module, value, &|_| true)
}

fn is_normal(module: &Module, value: Value) -> bool {
    let is_normal_lane = |lane| {
        let least = if module.types().bits(module.type_of(lane)) == 16 { 6.2e-5 } else { 1.2e-38 };
        module.as_float(lane).is_some_and(|number| number.is_finite() && number.abs() >= least)
    };
    all_lanes(module, value, &is_normal_lane)
}

/// A scalar constant, or the one that a vector has in every lane.
fn first_lane(module: &Module, value: Value) -> Option<Value> {
    match module.constant(value)? {
        Constant::Composite(lanes) => lanes.iter().all(|&lane| lane == lanes[0]).then(|| lanes[0]),
        _ => Some(value),
    }
}

fn is_number(module: &Module, value: Value, number: f64) -> bool {
    let (types, ty) = (module.types(), module.type_of(value));
    let bits = module.as_bits(value).or_else(|| module.as_bits(first_lane(module, value)?));
    let Some(bits) = bits else { return false };
    match types.float_format(ty) {
        Some(format) => format.encode(number) == Some(bits),
        None => types.is_primitive(ty) && number as i64 as u64 & (u64::MAX >> (64 - types.bits(ty))) == bits,
    }
}
