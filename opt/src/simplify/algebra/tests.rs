//! Checks every rule against the evaluator: the matcher rewrites an instance of the pattern, and both
//! expressions must then give the same on many inputs.

use tepui_ir::{Builder, Cursor, Region};

use super::*;
use crate::simplify::mod_ref::ModRefSummaries;
use crate::simplify::rules::RULES;

const INSTANCES: usize = 24;
const INPUTS: usize = 4;

struct Random(u64);

impl Random {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        choices[(self.0 >> 33) as usize % choices.len()]
    }

    /// Values at the edges, or `tame` ones for rules that hold only for real numbers.
    fn constant(&mut self, module: &mut Module, ty: Type, tame: bool) -> Value {
        if let Some(count) = module.types().part_count(ty) {
            let (part, is_splat) = (module.types().part(ty, 0).unwrap(), self.pick(&[true, false]));
            let mut parts: Vec<_> = (0..count).map(|_| self.constant(module, part, tame)).collect();
            if is_splat {
                parts = vec![parts[0]; parts.len()];
            }
            return module.const_composite(ty, &parts);
        }
        if module.types().is_float(ty) {
            let edges = [0.0, -0.0, 1.0, -1.0, 0.1, 4.0, 0.5, 3e38, 1e-40, f64::INFINITY, f64::NAN];
            let number = if tame { self.pick(&[0.3, 1.0, 2.0, 7.5]) } else { self.pick(&edges) };
            return module.const_float(ty, number).unwrap();
        }
        let sign = i64::MIN >> (64 - module.types().bits(ty));
        module.const_int(ty, self.pick(&[0, 1, 2, 3, 4, 5, 16, 31, -1, -2, -7, sign, !sign, 0x1234_5679]))
    }
}

struct Instance<'a> {
    random: &'a mut Random,
    body: Region,
    family: Type,
    tame: bool,
    bindings: [Option<Value>; PATTERN_VARIABLES],
}

impl Instance<'_> {
    /// `None` if the pattern makes no sense at this family's type.
    fn build(&mut self, module: &mut Module, pattern: &Pattern, ty: Type) -> Option<Value> {
        Some(match *pattern {
            Pattern::Any(slot) => {
                *self.bindings[slot].get_or_insert_with(|| module.add_parameter(self.body, ty))
            }
            Pattern::Constant(slot) => {
                *self.bindings[slot].get_or_insert_with(|| self.random.constant(module, ty, self.tame))
            }
            Pattern::Number(number) => {
                module.const_float(ty, number).unwrap_or_else(|| module.const_int(ty, number as i64))
            }
            Pattern::Op(op, patterns) => {
                let mut operands = Values::new();
                for (index, pattern) in patterns.iter().enumerate() {
                    let ty = match (op, index) {
                        (AluOp::Select, 0) => Type::BOOL,
                        (AluOp::Scale, 1) => module.types().scalar(self.family),
                        (AluOp::Transpose, _) => {
                            let column = module.types_mut().vector(Type::F32, 2);
                            module.types_mut().matrix(column, 2)
                        }
                        (AluOp::Not, _) => module.types_mut().with_scalar(ty, Type::BOOL),
                        _ => self.family,
                    };
                    operands.push(self.build(module, pattern, ty)?);
                }
                let value = Builder::new(module, Cursor::End(self.body)).value(op, &operands);
                module.validate_inst(module.producer(value)?).ok().map(|()| value)?
            }
        })
    }
}

fn evaluate(module: &mut Module, value: Value, inputs: &[Value]) -> Option<Value> {
    match module.definition(value) {
        Definition::Constant => Some(module.resolve(value)),
        Definition::Parameter(_, index) => Some(inputs[index]),
        Definition::Result(inst, _) => {
            module.validate_inst(inst).unwrap();
            let Op::Alu(op) = module.op(inst) else { panic!("a rule made {:?}", module.op(inst)) };
            let operands: Option<Values> =
                module.operands(inst).iter().map(|&operand| evaluate(module, operand, inputs)).collect();
            eval::fold(module, op, &operands?, &[module.type_of(value)]).ok().map(|results| results[0])
        }
    }
}

fn agree(module: &Module, a: Value, b: Value, is_exact: bool) -> bool {
    match (module.constant(a), module.constant(b), module.as_float(a).zip(module.as_float(b))) {
        _ if module.type_of(a) != module.type_of(b) => false,
        (Some(Constant::Composite(a)), Some(Constant::Composite(b)), _) => {
            a.iter().zip(b).all(|(&a, &b)| agree(module, a, b, is_exact))
        }
        (_, _, Some((a, b))) if a.is_nan() && b.is_nan() => true,
        (_, _, Some((a, b))) if !is_exact => (a - b).abs() <= 1e-5 * a.abs(),
        _ => a == b,
    }
}

/// Returns how many inputs the rule was compared on, or `None` if it does not apply to the type.
fn check(rule: &Rule, random: &mut Random, scalar: Type, lanes: u32) -> Result<Option<usize>, String> {
    let mut module = Module::new();
    let family = module.types_mut().scalar_or_vector(scalar, lanes);
    let function = module.add_function("f", &[], Type::VOID);
    let (body, tame) = (module[function].body(), !rule.needs.is_empty());
    let mut instance = Instance { random, body, family, tame, bindings: [None; PATTERN_VARIABLES] };
    let Some(before) = instance.build(&mut module, &Pattern::Op(rule.op, rule.operands), family) else {
        return Ok(None);
    };
    let (inst, ty) = (module.producer(before).unwrap(), module.type_of(before));
    let current = CurrentInst::of(module.view(inst));
    let rewrite =
        Simplifier::new(&mut module, Rewrites::empty(), ModRefSummaries::default()).apply(rule, &current);
    let after = match rewrite {
        None => return Ok(Some(0)),
        Some(Rewrite::Value(value)) => value,
        Some(Rewrite::Inst(op, operands)) => Builder::before(&mut module, inst).typed(op, &operands, ty),
    };
    let mut compared = 0;
    for _ in 0..INPUTS {
        let types: Vec<_> =
            module.parameters(body).iter().map(|&parameter| module.type_of(parameter)).collect();
        let inputs: Vec<_> = types.into_iter().map(|ty| random.constant(&mut module, ty, tame)).collect();
        let Some(expected) = evaluate(&mut module, before, &inputs) else { continue };
        if !evaluate(&mut module, after, &inputs)
            .is_some_and(|found| agree(&module, expected, found, rule.needs.is_empty()))
        {
            let inputs: Vec<_> = inputs.iter().map(|&input| module.constant(input)).collect();
            return Err(format!("it differs on {inputs:x?}, as {}", module.types().display(family)));
        }
        compared += 1;
    }
    Ok(Some(compared))
}

fn check_at_all_types(rule: &Rule) -> Result<(), String> {
    let (mut random, mut compared) = (Random(1), 0);
    let scalars = [Type::BOOL, Type::U32, Type::I8, Type::I64, Type::F32, Type::F64].map(|ty| (ty, 1));
    for (scalar, lanes) in scalars.into_iter().chain([(Type::BOOL, 2), (Type::I32, 2), (Type::F32, 2)]) {
        for _ in 0..INSTANCES {
            let Some(count) = check(rule, &mut random, scalar, lanes)? else { break };
            compared += count;
        }
    }
    if compared >= 12 { Ok(()) } else { Err(format!("it was compared only {compared} times")) }
}

#[test]
fn every_rule_agrees_with_the_evaluator() {
    let fault = |rule| check_at_all_types(rule).err().map(|fault| format!("{rule:?}: {fault}"));
    let faults: Vec<_> = RULES.iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_check_catches_a_rule_that_is_wrong_only_for_minus_zero() {
    let inexact = RULES.iter().find(|rule| rule.op == AluOp::FAdd && !rule.needs.is_empty()).unwrap();
    let fault = check_at_all_types(&Rule { needs: tepui_ir::FastMath::empty(), ..*inexact }).unwrap_err();
    assert!(fault.contains("differs"), "{fault}");
}
