//! What the analyses of numbers claim holds when the programs run.
//!
//! Each integer operand of each ALU op is forced to be what is claimed of it: its known bits are set and cleared, and it is clamped
//! to its range. If every claim is right, that changes no result.

use std::collections::HashMap;

use tepui::ir::analysis::{CountedLoop, FloatClasses, KnownInt, float_classes, known_int_given};
use tepui::ir::{AluOp, Builder, Inst, Op, Region, Type, Value, eval};
use tepui::{Module, Progress};
use tepui_testing::{Features, RandomProgram, assert_keeps_results};

/// An instruction, the index of an operand, and what is known of that there.
type Claim = (Inst, usize, KnownInt);

fn collect(module: &Module, region: Region, counters: &mut Vec<(Value, KnownInt)>, claims: &mut Vec<Claim>) {
    let counted = module.construct_of(region).and_then(|construct| CountedLoop::of(module, construct));
    let counted = counted.filter(|it| module.parent(it.guard) == region);
    let counted = counted.and_then(|it| Some((it, it.counter_ranges(module, counters)?)));
    counters.extend(counted.map(|(it, [before, _])| (it.counter, before)));
    for inst in module.insts(region) {
        module.regions(inst).iter().for_each(|&inner| collect(module, inner, counters, claims));
        if let Some((it, [_, after])) = counted.filter(|(it, _)| it.guard == inst) {
            *counters.last_mut().unwrap() = (it.counter, after);
        }
        if let Op::Alu(_) = module.op(inst) {
            for (index, operand) in module.iter_operands(inst).enumerate() {
                if module.types().is_int(module.type_of(operand)) && module.constant(operand).is_none() {
                    claims
                        .extend(known_int_given(module, operand, counters).map(|known| (inst, index, known)));
                }
            }
        }
    }
    counters.truncate(counters.len() - usize::from(counted.is_some()));
}

/// Enforces the claims, as `amend` changes them. Returns how many said anything.
fn enforce(module: &mut Module, amend: fn(KnownInt) -> KnownInt) -> usize {
    let mut claims = Vec::new();
    for function in module.iter_functions() {
        collect(module, module[function].body(), &mut Vec::new(), &mut claims);
    }
    let bits_of = |module: &Module, &(inst, index, _): &Claim| {
        module.types().bits(module.type_of(module.operand(inst, index)))
    };
    claims.retain(|claim| claim.2 != KnownInt::any(bits_of(module, claim)));
    for &(inst, index, known) in &claims {
        let (b, known) = (&mut Builder::before(module, inst), amend(known));
        let value = b.operand(inst, index);
        let ty = b.type_of(value);
        let [kept, ones, min, max] =
            [!known.zeros(), known.ones(), known.min(), known.max()].map(|it| b.const_bits(ty, it));
        let masked = b.iand(value, kept);
        let set = b.ior(masked, ones);
        let forced = b.uclamp(set, min, max);
        b.set_operand(inst, index, forced);
    }
    claims.len()
}

#[test]
fn known_bits_and_ranges_hold() {
    let mut count = 0;
    assert_keeps_results(0..24, Features::WIDTHS | Features::RELAXED | Features::CALLS, |module| {
        count += enforce(module, |known| known);
        Ok(Progress::Changed)
    });
    assert!(count > 1000, "only {count} claims were made");
}

#[test]
fn the_check_catches_a_range_that_is_one_too_short() {
    let program = RandomProgram::new(1, Features::empty());
    let shorten = |known: KnownInt| known.within(0, known.max().saturating_sub(1));
    let checked = program.check(&program.outcome(), |module| Ok((enforce(module, shorten) > 0).into()));
    assert!(checked.is_err());
}

/// Builds random expressions over one float, and evaluates each at the edges of the classes.
#[test]
fn float_classes_hold() {
    use AluOp::*;
    const NUMBERS: [f64; 11] =
        [f64::NEG_INFINITY, -2.0, -1e-40, -0.0, 0.0, 1e-40, 0.5, 1.0, 1.5, f64::INFINITY, f64::NAN];
    let (mut rng, mut narrowed) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..2000 {
        let mut module = Module::new();
        let function = module.add_function("f", &[Type::F32], Type::VOID);
        let b = &mut Builder::in_function(&mut module, function);
        let numbers = NUMBERS.map(|number| b.const_float(Type::F32, number).unwrap());
        let mut values = vec![b.parameter(0)];
        for _ in 0..4 {
            let op = rng
                .choice([FAbs, FMax, FMin, NMax, NMin, FClamp, FMul, FMul, FAdd, Sqrt, Step, Fract, FSub])
                .unwrap();
            let operand = |_| {
                if rng.u8(..3) == 0 { rng.choice(numbers) } else { rng.choice(&values).copied() }.unwrap()
            };
            let operands: Vec<_> = (0..op.arity()).map(operand).collect();
            values.push(b.value(op, &operands));
        }
        narrowed += usize::from(!float_classes(&module, values[4]).is_all());
        for input in numbers {
            let mut results = HashMap::from([(values[0], input)]);
            for &value in &values[1..] {
                let (Op::Alu(op), operands) = module.produced_by(value).unwrap() else { unreachable!() };
                let operands: Vec<_> = operands.iter().map(|it| *results.get(it).unwrap_or(it)).collect();
                let Ok(result) = eval::fold(&mut module, op, &operands, &[Type::F32]) else { break };
                let number = module.as_float(result[0]).unwrap();
                assert!(
                    float_classes(&module, value).contains(FloatClasses::of(number)),
                    "{number} from {module}"
                );
                results.insert(value, result[0]);
            }
        }
    }
    assert!(narrowed > 500, "only {narrowed} claims were made");
}
