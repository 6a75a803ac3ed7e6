//! Folds a driver's own ops and applies its rules, where tepui's rewrites have left an instruction as it is.
//!
//! ```text
//! %p = imul %x, %y
//! %s = iadd %p, %z   =>   %s = #gpu.mad(%x, %y, %z)
//! ```
//!
//! The matcher is the one that tepui's rules use. The difference is trust: a driver's replacement is validated before
//! any of it is inserted, and a budget stops rules that feed on their own output.

use tepui_ir::eval::OwnOp;
use tepui_ir::{AluOp, Error, Flags, Module, Op, Type};

use super::Match;
use super::replacement::Replacement;
use crate::rules::{Operator, Pattern, Phase, Rule, Variable};
use crate::simplify::rules::OperandSignature;
use crate::simplify::{CurrentInst, Rewrite, Rewrites, Simplifier};

/// How often a driver's rules may apply in one walk, for each value that the module has when the walk starts.
const REWRITES_PER_VALUE: usize = 64;

/// The driver's ops and rules in one walk.
#[derive(Default)]
pub(in crate::simplify) struct OwnRules<'s> {
    phase: Phase<'s>,
    is_active: bool,
    budget: usize,
    /// The last trials that passed. A rule builds the same types each time that it matches the same ones.
    passed: Vec<Trial>,
    /// The first fault that a rule has shown. The walk goes on without the rules, and then reports it.
    pub(in crate::simplify) fault: Option<Error>,
}

/// A rule, by its address, with the types of its result and of its variables.
type Trial = (usize, Type, [Option<Type>; Variable::COUNT]);

/// How many trials are remembered.
const MOST_TRIALS: usize = 16;

impl<'s> OwnRules<'s> {
    pub(in crate::simplify) fn new(module: &Module, phase: Phase<'s>) -> Self {
        let is_active = !(phase.ops.is_empty() && phase.rules.is_empty());
        Self {
            phase,
            is_active,
            budget: REWRITES_PER_VALUE * module.value_count(),
            passed: Vec::new(),
            fault: None,
        }
    }

    /// Allows for instructions that the walk has copied.
    pub(in crate::simplify) fn note_copies(&mut self, count: usize) {
        self.budget += REWRITES_PER_VALUE * count;
    }

    /// Whether there is anything of the driver's to try.
    #[inline]
    pub(in crate::simplify) fn is_active(&self) -> bool {
        self.is_active
    }

    #[inline]
    pub(super) fn has_rules_for(&self, op: AluOp) -> bool {
        !self.phase.rules_for(op.into()).is_empty()
    }

    /// Whether some rule might match an instruction that has this op and operands with either signature.
    #[inline]
    pub(super) fn may_apply(&self, op: Op, signatures: [OperandSignature; 2]) -> bool {
        self.is_active && self.phase.rules_for(op).iter().any(|(filter, _)| filter.admits(signatures))
    }

    /// The driver's op that an instruction's op stands for.
    pub(in crate::simplify) fn op(&self, module: &Module, op: Op) -> Option<&'static OwnOp> {
        self.phase.ops.iter().copied().find(|&own| Operator::Own(own).is(module, op))
    }

    pub(super) fn fail(&mut self, fault: Error) {
        self.fault.get_or_insert(fault);
        self.is_active = false;
    }
}

impl Simplifier<'_> {
    /// Folds or rewrites an intrinsic.
    #[inline(never)]
    pub(in crate::simplify) fn own_op(&mut self, current: &CurrentInst) -> Option<Rewrite> {
        if self.may(Rewrites::CONSTANTS)
            && let Some(op) = self.own.op(self.module, current.op)
            && let Ok(value) =
                op.fold(self.module, self.module.flags(current.inst), &current.operands, current.ty)
        {
            return Some(Rewrite::Value(value));
        }
        self.own_rules(current, None)
    }

    /// Tries the rules for the instruction's op that the signatures of its operands, if given, do not rule out.
    #[inline(never)]
    pub(super) fn own_rules(
        &mut self,
        current: &CurrentInst,
        signatures: Option<[OperandSignature; 2]>,
    ) -> Option<Rewrite> {
        for &(filter, rule) in self.own.phase.rules_for(current.op) {
            if signatures.is_none_or(|signatures| filter.admits(signatures))
                && rule.op.is(self.module, current.op)
                && let Some(rewrite) = self.apply_own(rule, current)
            {
                return Some(rewrite);
            }
        }
        None
    }

    pub(super) fn apply_own(&mut self, rule: &Rule, current: &CurrentInst) -> Option<Rewrite> {
        // The matcher stops at the first order of operands that has the right shape, but a condition may need the other.
        let mut found = self.find_match(rule, current).or_else(|| {
            let mut operands =
                (rule.op.commutes() && !rule.conditions.is_empty()).then(|| current.operands.clone())?;
            operands.swap(0, 1);
            self.find_match(rule, &CurrentInst { operands, ..*current })
        })?;
        // The check and the meanings of a driver's ops know no other modes.
        if !found.flags.has_ieee_modes() {
            return None;
        }
        if !self.may_stay_relaxed(rule, &found, current) {
            found.flags -= Flags::RELAXED;
        }

        let job = Replacement { rule, found: &found, current, is_trial: true };
        let types = found.bindings.map(|value| Some(self.module.type_of(value?)));
        let trial = (std::ptr::from_ref(rule).addr(), current.ty, types);
        if !self.own.passed.contains(&trial) {
            self.try_out(job)?;
            self.own.passed.truncate(MOST_TRIALS - 1);
            self.own.passed.insert(0, trial);
        }
        if self.own.budget == 0 {
            self.own.fail(rule.error("the rules keep applying to their own replacements"));
            return None;
        }
        self.own.budget -= 1;
        let job = Replacement { is_trial: false, ..job };
        // Where no type has to be adjusted, the instruction itself becomes the outermost op.
        if let Pattern::Op(operator @ Operator::Alu(op), patterns) = rule.replacement
            && op.is_lane_wise()
            && !matches!(op, AluOp::Select | AluOp::Bitcast)
        {
            let operands = self.build_operands(operator, patterns, current.ty, job)?;
            self.module.set_flags(current.inst, found.flags & (found.flags.strictness() | Flags::RELAXED));
            return Rewrite::inst(op, operands);
        }
        let value = self.build(&rule.replacement, current.ty, job)?;
        self.as_result(current, value)
    }

    /// Validates a replacement, and inserts nothing. `None` if the rule cannot apply.
    fn try_out(&mut self, job: Replacement) -> Option<()> {
        let (rule, wanted) = (job.rule, job.current.ty);
        let trial = self.build(&rule.replacement, wanted, job)?;
        let (types, ty) = (self.module.types(), self.module.type_of(trial));
        if types.same_but_for_sign(ty, wanted) {
            return Some(());
        }
        // As for operands, the signature of a driver's op limits the rule.
        if !matches!(rule.replacement, Pattern::Op(Operator::Own(_), _)) {
            let [ty, wanted] = [ty, wanted].map(|ty| types.display(ty));
            self.own
                .fail(rule.error(format_args!("its replacement is ill typed: it gives {ty}, not {wanted}")));
        }
        None
    }

    /// Whether the replacement is one float op on matched values. Any other may make a value that 16 bits cannot hold.
    fn may_stay_relaxed(&self, rule: &Rule, found: &Match, current: &CurrentInst) -> bool {
        let Pattern::Op(op, operands) = rule.replacement else { return false };
        let is_float = |ty| self.module.types().is_float(ty);
        let is_matched_float = |operand: &Pattern| match *operand {
            Pattern::Variable(variable) => {
                found.get(variable).is_some_and(|it| is_float(self.module.type_of(it)))
            }
            _ => false,
        };
        !matches!(op, Operator::Alu(AluOp::Bitcast))
            && is_float(current.ty)
            && operands.iter().all(is_matched_float)
    }
}
