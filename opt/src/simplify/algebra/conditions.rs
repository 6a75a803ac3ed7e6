//! Decides whether a rule's [`Condition`]s hold of a match.

use tepui_ir::{Capability, Value};

use super::Match;
use super::constants::{all_lanes, first_lane};
use crate::rules::Variable::{A, K, L};
use crate::rules::{Condition, Pattern, Rule};
use crate::simplify::{CurrentInst, Simplifier};

impl Simplifier<'_> {
    pub(super) fn holds(
        &self,
        rule: &Rule,
        condition: Condition,
        found: &Match,
        current: &CurrentInst,
    ) -> bool {
        let (module, types, ty) = (&*self.module, self.module.types(), current.ty);
        let bits = |variable| module.as_bits(found.get(variable)?);
        let lane = |variable| first_lane(module, found.get(variable)?);
        let type_of = |variable| found.get(variable).map(|value| module.type_of(value));
        match condition {
            Condition::UsedOnce => {
                // An instruction that a variable also stands for is not counted, and has two uses.
                current.operands.iter().map(|&it| self.count_used_once(it, found)).sum::<Option<usize>>()
                    == Some(count_ops(rule.operands))
            }
            Condition::Bits(variable, test) => found.get(variable).is_some_and(|value| {
                all_lanes(module, value, &|lane| module.as_bits(lane).is_some_and(test))
            }),
            Condition::Float(variable, test) => found.get(variable).is_some_and(|value| {
                all_lanes(module, value, &|lane| module.as_float(lane).is_some_and(test))
            }),
            Condition::BothBits(first, second, test) => {
                let [first, second] = [first, second].map(|variable| module.as_bits(lane(variable)?));
                first.zip(second).is_some_and(|(first, second)| test(first, second))
            }
            Condition::Known(variable, test) => {
                let integer = found.get(variable).filter(|&value| types.is_int(module.type_of(value)));
                integer.and_then(|value| self.known(value)).is_some_and(test)
            }
            Condition::PowerOfTwo => bits(K).is_some_and(u64::is_power_of_two),
            Condition::ShiftsAddUp => {
                let [first, second] = [K, L].map(|variable| type_of(variable).map(|ty| types.bits(ty)));
                let sum = bits(K).zip(bits(L)).map(|(k, l)| k.saturating_add(l));
                first == second && first >= Some(8) && sum.is_some_and(|sum| sum < types.bits(ty).into())
            }
            Condition::LikeResult => type_of(A) == Some(ty),
            Condition::IsLogic => {
                type_of(A) == Some(ty) && !module.environment().has(Capability::PoisonFreezeKHR)
            }
            Condition::Scalar => types.is_scalar(ty),
            Condition::Primitive => types.is_primitive(ty),
            // Within this range the reciprocal is a normal number in every format.
            Condition::HasReciprocal => {
                lane(K).and_then(|lane| module.as_float(lane)).is_some_and(|divisor| {
                    divisor.to_bits() << 12 == 0 && (1.0 / 8192.0..=8192.0).contains(&divisor.abs())
                })
            }
        }
    }

    /// How many matched instructions make up a value. `None` if one has another use. The search ends at the pattern's
    /// leaves, each of which is a constant or the value of a variable.
    fn count_used_once(&self, value: Value, found: &Match) -> Option<usize> {
        let Some(inst) = self.module.producer(value).filter(|_| !found.bindings.contains(&Some(value)))
        else {
            return Some(0);
        };
        let inner = self.module.iter_operands(inst).map(|operand| self.count_used_once(operand, found));
        self.module.has_one_use(value).then(|| Some(1 + inner.sum::<Option<usize>>()?))?
    }
}

fn count_ops(patterns: &[Pattern]) -> usize {
    let count = |pattern: &Pattern| match *pattern {
        Pattern::Op(_, operands) => 1 + count_ops(operands),
        Pattern::Typed(_, inner) => count_ops(std::slice::from_ref(inner)),
        Pattern::Variable(_) | Pattern::Number(_) => 0,
    };
    patterns.iter().map(count).sum()
}
