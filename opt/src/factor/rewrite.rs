//! Applies a plan. New code goes where the old was, so that no value lives longer than it did.

use tepui_ir::{AluOp, Builder, Inst, Module, Value};

use super::Operation;
use super::graph::{ExpressionGraph, Term};
use super::plan::{Group, Member, Plan};

pub(super) fn apply(module: &mut Module, graph: &ExpressionGraph, plans: &[Plan]) {
    plans.iter().for_each(|plan| apply_one(module, graph, plan));
    // Zeros are left only in the sums that plans have claimed.
    for (node, id) in graph.nodes.iter().zip(0..) {
        if node.operation != Operation::Multiply && graph[graph.end_of_sum(id)].is_claimed {
            drop_zero(module, node.inst);
        }
    }
}

fn apply_one(module: &mut Module, graph: &ExpressionGraph, plan: &Plan) {
    for (group, members) in &plan.groups {
        let (factor, first) = (module.resolve(plan.factor), graph[members[0].user].inst);
        let shared = match *group {
            Group::Sum(_) => {
                factor_sum(module, graph, factor, members);
                continue;
            }
            Group::Product(other, _) => build(module, first, Operation::Multiply, [factor, other]),
            Group::WithOperand(is_subtracted, _) => {
                let ty = module.type_of(factor);
                let one = module.const_float(ty, 1.0).unwrap_or_else(|| module.const_int(ty, 1));
                let operation = if is_subtracted.is_some() { Operation::Subtract } else { Operation::Add };
                build(
                    module,
                    first,
                    operation,
                    if is_subtracted == Some(true) { [one, factor] } else { [factor, one] },
                )
            }
        };
        for member in members {
            let multiply = Operation::Multiply.op(module, module.type_of(factor));
            module.set_op(graph[member.user].inst, multiply.into());
            module.set_operands(graph[member.user].inst, &[member.unscaled, shared]);
        }
    }
    plan.products.iter().for_each(|&product| module.remove(graph[product].inst));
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
fn factor_sum(module: &mut Module, graph: &ExpressionGraph, factor: Value, members: &[Member]) {
    let terms: Vec<(Term, Value)> =
        members.iter().filter_map(|it| Some((it.term?, unscaled_term(module, graph, it)))).collect();
    let ((first, mut sum), (last, _)) = (terms[0], terms[terms.len() - 1]);
    let mut is_negative = first.is_negative;
    for &(term, value) in &terms[1..] {
        // The sum takes the sign of its latest term, which in the end is that of its place.
        sum = match std::mem::replace(&mut is_negative, term.is_negative) == term.is_negative {
            true => build(module, graph[term.parent].inst, Operation::Add, [sum, value]),
            false => build(module, graph[term.parent].inst, Operation::Subtract, [value, sum]),
        };
    }
    let scaled = build(module, graph[last.parent].inst, Operation::Multiply, [sum, factor]);
    module.set_operand(graph[last.parent].inst, last.index.into(), scaled);
    for &(term, _) in &terms[..terms.len() - 1] {
        let (parent, index) = (graph[term.parent].inst, term.index.into());
        let zero = module.const_zero(module.type_of(module.operand(parent, index)));
        module.set_operand(parent, index, zero);
    }
}

/// The member's term without the factor.
fn unscaled_term(module: &mut Module, graph: &ExpressionGraph, member: &Member) -> Value {
    if member.term.is_some_and(|term| term.parent == member.user) {
        return member.unscaled;
    }
    let user = &graph[member.user];
    let index = usize::from(user.operands[1] == graph[member.product].result);
    module.set_operand(user.inst, index, member.unscaled);
    user.result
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
