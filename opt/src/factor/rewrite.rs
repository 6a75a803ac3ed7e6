//! Applies a plan. New code goes where the old was, so that no value lives longer than it did.

use tepui_ir::{AluOp, Builder, Inst, Module, Op, Value};

use super::Operation;
use super::plan::{Group, Member, Plan, Term};

pub(super) fn apply(module: &mut Module, plans: &[Plan]) {
    plans.iter().for_each(|plan| apply_one(module, plan));
    let mut walk = module.walk();
    while let Some(view) = walk.next_view(module) {
        if matches!(view.op(), Op::Alu(AluOp::IAdd | AluOp::ISub | AluOp::FAdd | AluOp::FSub))
            && view.iter_operands().any(|operand| module.as_bits(operand) == Some(0))
        {
            drop_zero(module, view.inst);
        }
    }
}

fn apply_one(module: &mut Module, plan: &Plan) {
    for (group, members) in &plan.groups {
        let (factor, first) = (module.resolve(plan.factor), members[0].user);
        let shared = match *group {
            Group::Sum(_) => {
                factor_sum(module, factor, members);
                continue;
            }
            Group::Product(other, _) => build(module, first, Operation::Multiply, [factor, other]),
            Group::WithOperand(place, _) => {
                let ty = module.type_of(factor);
                let one = module.const_float(ty, 1.0).unwrap_or_else(|| module.const_int(ty, 1));
                let operation = if place.is_some() { Operation::Subtract } else { Operation::Add };
                build(module, first, operation, if place == Some(1) { [one, factor] } else { [factor, one] })
            }
        };
        for member in members {
            let multiply = Operation::Multiply.op(module, module.type_of(factor));
            module.set_op(member.user, multiply.into());
            module.set_operands(member.user, &[member.unscaled, shared]);
        }
    }
    plan.products.iter().for_each(|&product| module.remove(product));
}

/// Builds an operation before `at`, with its type.
fn build(module: &mut Module, at: Inst, operation: Operation, operands: [Value; 2]) -> Value {
    let ty = module.type_of(module.result(at));
    let op = operation.op(module, ty);
    let operands = operands.map(|operand| module.resolve(operand));
    Builder::before(module, at).typed(op, &operands, ty)
}

/// Adds up the unscaled terms on the side, and lets their scaled sum enter the old one where the last of them did. The others
/// leave zeros behind.
fn factor_sum(module: &mut Module, factor: Value, members: &[Member]) {
    let terms: Vec<(Term, Value)> =
        members.iter().filter_map(|it| Some((it.term?, unscaled_term(module, it)))).collect();
    let ((first, mut sum), (last, _)) = (terms[0], terms[terms.len() - 1]);
    let mut is_negative = first.is_negative;
    for &(term, value) in &terms[1..] {
        // The sum takes the sign of its latest term, which in the end is that of its place.
        sum = match std::mem::replace(&mut is_negative, term.is_negative) == term.is_negative {
            true => build(module, term.parent, Operation::Add, [sum, value]),
            false => build(module, term.parent, Operation::Subtract, [value, sum]),
        };
    }
    let scaled = build(module, last.parent, Operation::Multiply, [sum, factor]);
    module.set_operand(last.parent, last.index, scaled);
    for &(term, _) in &terms[..terms.len() - 1] {
        let zero = module.const_zero(module.type_of(module.operand(term.parent, term.index)));
        module.set_operand(term.parent, term.index, zero);
    }
}

/// The member's term without the factor.
fn unscaled_term(module: &mut Module, member: &Member) -> Value {
    if member.term.is_some_and(|term| term.parent == member.user) {
        return member.unscaled;
    }
    let index = usize::from(module.operand(member.user, 1) == module.result(member.product));
    module.set_operand(member.user, index, member.unscaled);
    module.result(member.user)
}

/// Replaces a sum or a difference that has a zero operand.
fn drop_zero(module: &mut Module, inst: Inst) {
    let is_zero = |module: &Module, index| module.as_bits(module.operand(inst, index)) == Some(0);
    let Some(operation @ (Operation::Add | Operation::Subtract)) = Operation::of(module, module.view(inst))
    else {
        return;
    };
    let Some(zero) = [1, 0].into_iter().find(|&index| is_zero(module, index)) else { return };
    let (kept, ty) = (module.operand(inst, 1 - zero), module.type_of(module.result(inst)));
    if zero == 0 && operation == Operation::Subtract {
        let negate = if module.types().is_float(ty) { AluOp::FNeg } else { AluOp::INeg };
        module.set_op(inst, negate.into());
        module.set_operands(inst, &[kept]);
    } else {
        let kept = Builder::before(module, inst).reinterpret(kept, ty);
        module.replace(inst, &[kept]);
    }
}
