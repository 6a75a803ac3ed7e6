//! Refuses a rule that makes no sense at any type, before the matcher can meet it.

use tepui_ir::{Error, Module};

use super::{Operator, Pattern, Rule, Variable};

/// How deeply either side of a rule may nest. The matcher recurses once for each level.
const MAX_DEPTH: usize = 16;

pub(super) fn check(rule: &Rule) -> Result<(), Error> {
    for side in [rule.pattern(), rule.replacement] {
        check_expression(&side, 0).map_err(|fault| rule.error(fault))?;
    }
    let bound = variables_of(&rule.pattern());
    let in_conditions = rule.conditions.iter().flat_map(|condition| condition.variables());
    match in_conditions.chain(variables_of(&rule.replacement)).find(|variable| !bound.contains(variable)) {
        Some(variable) => Err(rule.error(format_args!("its pattern has no `{variable}`"))),
        None => Ok(()),
    }
}

fn check_expression(pattern: &Pattern, depth: usize) -> Result<(), String> {
    match *pattern {
        _ if depth > MAX_DEPTH => Err(format!("it nests more than {MAX_DEPTH} deep")),
        Pattern::Variable(_) | Pattern::Number(_) => Ok(()),
        Pattern::Typed(ty, inner) => {
            // Only the types that a new module has are the same in every module.
            let module = Module::new();
            if !module.types().iter().any(|known| known == ty && module.types().is_scalar(ty)) {
                return Err("a stated type must be a scalar, such as `U32`".into());
            }
            check_expression(inner, depth + 1)
        }
        Pattern::Op(Operator::Alu(op), _) if op.result_count() != 1 => {
            Err(format!("`{op}` has two results, and a rule can name only ops that have one"))
        }
        Pattern::Op(op, operands) if operands.len() != op.arity() => {
            Err(format!("`{}` takes {} operands, not {}", op.name(), op.arity(), operands.len()))
        }
        Pattern::Op(_, operands) => {
            operands.iter().try_for_each(|operand| check_expression(operand, depth + 1))
        }
    }
}

fn variables_of(pattern: &Pattern) -> Vec<Variable> {
    let mut variables = Vec::new();
    pattern.visit(&mut |part| {
        if let Pattern::Variable(variable) = *part {
            variables.push(variable);
        }
    });
    variables
}
