//! Compares the expansions of `OpenCL.std` with the interpreter's functions, on devices whose estimates are poor.

use fastrand::Rng;
use tepui_ir::{AluOp, Flags, MemoryModel, Module, Op, OpenClFunction, Type, Values};
use tepui_lower::expand_opencl_std;

use super::device::Probe;
use super::numbers::{Floats, sweep};
use super::spirv::on_driver;
use OpenClFunction::*;

/// How many random sets of operands each function gets, besides the edge cases.
const SAMPLES: usize = 40;

/// The error that OpenCL allows floats and doubles, in ULP.
fn allowed_error(function: OpenClFunction) -> f64 {
    match function {
        Cbrt | Log1p | Rsqrt => 2.0,
        Exp | Exp2 | Exp10 | Expm1 | Log | Log2 | Log10 => 3.0,
        Sin | Cos | Sinpi | Cospi | Asin | Acos | Sinh | Cosh | Asinh | Acosh | Hypot => 4.0,
        Tan | Tanh | Atan | Atanh | Asinpi | Acospi | Atanpi => 5.0,
        Tanpi | Atan2 | Atan2pi => 6.0,
        Pow | Powr | Pown | Rootn | Erf | Erfc | Tgamma => 16.0,
        // OpenCL sets no bound. Below 1, this one counts the ULP of 1.
        Lgamma => 16.0,
        Length | Distance | Normalize => 3.0,
        _ => 0.0,
    }
}

/// The module with its functions expanded, as a shader.
fn expanded(module: &Module, kept: &[OpenClFunction]) -> Module {
    let mut after = module.clone();
    after.environment_mut().memory_model = MemoryModel::OpenCl;
    expand_opencl_std(&mut after, kept).unwrap();
    assert!(!expand_opencl_std(&mut after, kept).unwrap().changed(), "a second run has more to do");
    after.environment_mut().memory_model = MemoryModel::Glsl450;
    after.validate().unwrap_or_else(|error| panic!("{error}\n{after}"));
    after
}

/// Moves each quotient and reciprocal root as far as Vulkan allows, which for doubles is as far as for floats.
fn spoil_estimates(module: &mut Module, direction: i32) {
    module.rewrite(|b, inst| {
        let op @ Op::Alu(AluOp::FDiv | AluOp::InverseSqrt) = b.op(inst) else { return None };
        let (operands, ty) = (b.operands(inst), b.type_of(b.result(inst)));
        let (lane, unit) = if b.types().bits(ty) == 64 { (Type::I64, 1 << 29) } else { (Type::I32, 1) };
        // The interpreter rounds a reciprocal root twice, which is an error of its own.
        let error = direction * unit * operands.len() as i32;
        let (exact, integers) = (b.value(op, &operands), b.types_mut().with_scalar(ty, lane));
        let bits = b.bitcast(exact, integers);
        let moved = b.iadd(bits, error);
        Some(b.bitcast(moved, ty))
    });
}

fn operand_types(function: OpenClFunction, ty: Type) -> Vec<Type> {
    match function {
        Ldexp | Pown | Rootn => vec![ty, Type::I32],
        Nan => vec![[Type::U16, Type::U32, Type::U64][Floats::of(ty).unwrap().format.bits() as usize / 32]],
        _ => vec![ty; function.arity()],
    }
}

/// Sets of operands, one after another: the edge cases in every pairing, and then random numbers.
fn rows(types: &[Type], floats: Floats, rng: &mut Rng) -> Vec<u64> {
    let edges_of = |ty| match ty {
        Type::I32 => [0, 1, -1, 2, -2, 3, -3, 1 << 25 | 1, i32::MIN].map(|it| u64::from(it as u32)).to_vec(),
        _ => [floats.edges(), [-0.5, 1.5, 2.0, -3.0].map(|it| floats.bits(it)).to_vec()].concat(),
    };
    let mut rows = Vec::new();
    for first in edges_of(types[0]) {
        for second in types.get(1).map_or(vec![0], |&ty| edges_of(ty)) {
            rows.extend(&[first, second, rng.choice(floats.edges()).unwrap()][..types.len()]);
        }
    }
    for _ in 0..sweep(SAMPLES) {
        let mut last = floats.bits(1.0);
        for (index, &ty) in types.iter().enumerate() {
            let reach = rng.choice([1.0, 1.0, 4.0, 90.0, 720.0]).unwrap();
            last = match rng.u8(..3) {
                _ if ty == Type::I32 => u64::from((rng.i32(..) >> rng.u32(20..31)) as u32),
                // A term that nearly cancels the product.
                0 if index == 2 => floats.bits(-floats.number(rows[rows.len() - 2]) * floats.number(last)),
                0 => floats.near(rng, last),
                _ => floats.bits((rng.f64() * 1.5 - 0.5) * reach),
            };
            rows.push(last);
        }
    }
    rows
}

/// How many steps lie between two floats. Those of different signs are far apart, even if they are zeros.
fn error(floats: Floats, wanted: u64, got: u64) -> f64 {
    let (a, b) = (floats.number(wanted), floats.number(got));
    match wanted.abs_diff(got) {
        _ if a.is_nan() || b.is_nan() => f64::from(u32::from(a.is_nan() != b.is_nan()) * u32::MAX),
        steps => steps as f64,
    }
}

/// Checks one function, and gives a line for its worst result if that is too far off.
fn check(function: OpenClFunction, ty: Type, rng: &mut Rng) -> Option<String> {
    let (types, floats) = (operand_types(function, ty), Floats::of(ty).unwrap());
    let mut gives_integer = false;
    let probe = Probe::new(&types, |b, operands| {
        b.use_flags(Flags::EXACT);
        let result = b.opencl(function, operands);
        b.use_flags(Flags::empty());
        gives_integer = b.types().is_int(b.type_of(result));
        b.results(b.producer(result).unwrap()).to_vec()
    });
    let kept: &[_] = if function != Fma && rng.u8(..4) == 0 { &[Fma] } else { &[] };
    let (rows, mut after) = (rows(&types, floats, rng), expanded(&probe.0.module, kept));
    for inst in after.all_insts() {
        use AluOp::*;
        let is_loose =
            matches!(after.op(inst), Op::Intrinsic(_) | Op::Alu(Sqrt | Exp2 | Log2 | Sin | Cos | FRem));
        assert!(!is_loose && (after.op(inst) != Op::Alu(Fma) || !kept.is_empty()), "{function:?}\n{after}");
    }
    spoil_estimates(&mut after, if rng.bool() { 1 } else { -1 });

    let mut worst = (0.0, String::new());
    let results = probe.before(&rows).into_iter().zip(probe.run(&after, &rows));
    for (operands, (wanted, got)) in rows.chunks(types.len()).zip(results) {
        for (wanted, got) in wanted.into_iter().zip(got) {
            let error = match (wanted.unwrap(), got) {
                (_, None) => f64::INFINITY,
                (wanted, Some(got)) if gives_integer => wanted.abs_diff(got) as f64,
                (wanted, Some(got)) if function == Lgamma && floats.number(wanted).abs() < 1.0 => error(
                    floats,
                    floats.bits(1.0),
                    floats.bits(1.0 + (floats.number(wanted) - floats.number(got)).abs()),
                ),
                (wanted, Some(got)) => error(floats, wanted, got),
            };
            if error > worst.0 {
                worst = (error, format!("of {operands:x?} is {wanted:x?}, not {got:x?}"));
            }
        }
    }
    // The interpreter's result is rounded too. Of halves, OpenCL asks about 2 ULP.
    let allowed =
        if ty == Type::F16 { allowed_error(function).min(1.0) } else { allowed_error(function) - 1.0 };
    (worst.0 > allowed.max(0.0)).then(|| format!("{function:?} on {:?} {}", floats.format, worst.1))
}

fn check_all(ty: Type) {
    let is_tested = |&function: &OpenClFunction| {
        let is_estimate = function.precise() != function || function.name().ends_with("divide");
        !(is_estimate || function.name().ends_with("recip"))
    };
    let mut rng = Rng::with_seed(1);
    let functions = OpenClFunction::ALL.iter().copied().filter(is_tested);
    let faults: Vec<_> = functions.filter_map(|function| check(function, ty, &mut rng)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn halves_are_precise() {
    check_all(Type::F16);
}

#[test]
fn floats_are_precise() {
    check_all(Type::F32);
}

#[test]
fn doubles_are_precise() {
    check_all(Type::F64);
}

/// Every function, on vectors, with lanes whose remainders take different numbers of steps.
#[test]
fn vectors_come_close() {
    let floats = Floats::of(Type::F32).unwrap();
    let rows = [0.3, 0.71, 0.9, 0.001, 2.5, 0.04].map(|number| floats.bits(number));
    for &function in OpenClFunction::ALL {
        let probe = Probe::new(&[Type::F32; 6], |b, lanes| {
            let ints = b.types_mut().vector(Type::I32, 3);
            let operand = |(index, ty)| match ty {
                Type::F32 => b.vector(&lanes[index % 2 * 3..][..3]),
                _ => b.const_int(ints, 3),
            };
            let operands: Values =
                operand_types(function, Type::F32).into_iter().enumerate().map(operand).collect();
            let result = b.opencl(function, &operands);
            b.set_value_flags(result, Flags::EXACT);
            match b.types().is_vector(b.type_of(result)) {
                true => (0..3).map(|lane| b.extract(result, lane)).collect(),
                false => vec![result],
            }
        });
        let after = probe.run(&expanded(&probe.0.module, &[]), &rows);
        for (wanted, got) in probe.before(&rows)[0].iter().zip(&after[0]) {
            let allowed = if function.precise() == function { allowed_error(function) } else { 16.0 };
            assert!(
                error(floats, wanted.unwrap(), got.unwrap()) <= allowed,
                "{function:?}: {wanted:x?}, {got:x?}"
            );
        }
    }
}

#[test]
fn the_driver_agrees() {
    const FUNCTIONS: [OpenClFunction; 9] =
        [Fma, Remainder, Remquo, FrexpExponent, Sqrt, Sin, Pow, Atan2, Erfc];
    let mut rng = Rng::with_seed(2);
    for ty in [Type::F32, Type::F64] {
        let floats = Floats::of(ty).unwrap();
        let probe = Probe::new(&[ty; 3], |b, operands| {
            let results = FUNCTIONS.map(|function| b.opencl(function, &operands[..function.arity()]));
            results.iter().for_each(|&result| b.set_value_flags(result, Flags::EXACT));
            results.into()
        });
        let mut rows: Vec<_> = (0..90).map(|_| floats.bits(rng.f64() * 12.0 - 4.0)).collect();
        rows.extend(
            [1e30, 0.3, -3e29, f64::NAN, 0.0, 1.0, -0.0, -3.0, 0.0].map(|number| floats.bits(number)),
        );
        let input: Vec<_> =
            rows.iter().flat_map(|&bits| [bits, 0, 0, 0]).flat_map(u64::to_le_bytes).collect();
        let output = on_driver(&probe.0, &expanded(&probe.0.module, &[]), &input);
        let wanted = probe.before(&rows).into_iter().flat_map(|results| FUNCTIONS.into_iter().zip(results));
        for ((function, wanted), field) in wanted.zip(output.chunks(32)) {
            let got = u64::from_le_bytes(field[..8].try_into().unwrap());
            let is_close = error(floats, wanted.unwrap(), got) <= allowed_error(function);
            assert!(is_close, "{function:?} on {:?}: {wanted:x?}, {got:x}", floats.format);
        }
    }
}

#[test]
fn a_function_with_no_expansion_is_refused_by_name_unless_the_target_has_it() {
    let mut module = Module::parse("tepui 1 fn @f(%x: bf16) { %y = sin %x [exact]\n return }").unwrap();
    module.environment_mut().memory_model = MemoryModel::OpenCl;
    assert!(!expand_opencl_std(&mut module, &[Sin]).unwrap().changed());
    let message = expand_opencl_std(&mut module, &[]).unwrap_err().to_string();
    assert!(message.contains("`sin` of OpenCL.std"), "{message}");
}

#[test]
fn a_shader_keeps_its_ops() {
    let mut module = Probe::of(AluOp::Sin, &[Type::F32], None, Flags::EXACT).0.module;
    assert!(!expand_opencl_std(&mut module, &[]).unwrap().changed());
}

#[test]
fn an_intrinsic_with_other_types_is_an_error() {
    let text =
        "tepui 1 intrinsic #opencl.hypot(_) [pure] fn @f(%x: u32) { %r: u32 = #opencl.hypot(%x)\n return }";
    let message = expand_opencl_std(&mut Module::parse(text).unwrap(), &[]).unwrap_err().to_string();
    assert!(message.contains("OpenCL.std has no `hypot(u32) -> u32`"), "{message}");
}
