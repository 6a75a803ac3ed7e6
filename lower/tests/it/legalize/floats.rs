//! The expansions of float operations, against the interpreter's own results for them.

use tepui_ir::{AluOp, Builder, Flags, Module, Op, Type, Value};
use tepui_lower::Features;

use super::kernel::Kernel;
use super::{ROUNDING_OTHERWISE, legalized};

const FINITE: &[f32] = &[0.0, -0.0, 0.3, -0.75, 1.0, -1.0, 1.5, -2.0, 7.25, -40.0];
const SPECIAL: &[f32] = &[f32::INFINITY, f32::NEG_INFINITY, f32::NAN];

/// Runs `body` on pairs of lanes made from every two numbers, and checks each word before against after.
fn compare(
    features: Features,
    numbers: &[f32],
    body: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>,
    agree: impl Fn(f32, f32) -> bool,
) {
    let mut module = Module::new();
    let pair = module.types_mut().vector(Type::F32, 2);
    let kernel = Kernel::new(module, &[pair; 3], body);
    let mut input = Vec::new();
    for (&x, &y) in numbers.iter().flat_map(|x| numbers.iter().map(move |y| (x, y))) {
        for field in [[x, y], [y, 2.5], [0.4, x]] {
            input.extend(field.into_iter().chain([0.0; 6]).flat_map(f32::to_le_bytes));
        }
    }
    let before = kernel.run(&kernel.module, &input);
    for features in [features, Features::all() - ROUNDING_OTHERWISE] {
        let after = kernel.run(&legalized(&kernel.module, features), &input);
        for (index, (old, new)) in before.floats().into_iter().zip(after.floats()).enumerate() {
            let is_undefined = before.undefined.get(4 * index).is_some_and(|&bits| bits != 0);
            let (record, field) = (4 * index / kernel.output.stride, 4 * index % kernel.output.stride / 32);
            assert!(is_undefined || agree(old, new), "record {record}, field {field}: {old} became {new}");
        }
    }
}

fn each(ops: &[AluOp]) -> impl FnOnce(&mut Builder, &[Value]) -> Vec<Value> {
    move |b, operands| {
        b.use_flags(Flags::EXACT);
        let results = ops.iter().flat_map(|&op| b.inferred(op, &operands[..op.arity()]).to_vec()).collect();
        b.use_flags(Flags::empty());
        results
    }
}

fn are_identical(old: f32, new: f32) -> bool {
    old.to_bits() == new.to_bits()
}

#[test]
fn formulas_and_comparisons_keep_every_bit() {
    use AluOp::*;
    let (features, numbers) =
        (Features::FLOAT_FORMULAS | Features::FLOAT_COMPARISONS, [FINITE, SPECIAL].concat());
    let formulas = [FClamp, NClamp, Saturate, Mix, Step, SmoothStep, Fract, Modf, Radians, Degrees];
    let comparisons = [FNe, FLe, FGt, FUEq, FULt, FULe, FUGt, FUGe, IsNan, IsInf];
    compare(features, &numbers, each(&[&formulas[..], &comparisons].concat()), are_identical);
    // SPIR-V leaves the sign of a NaN open.
    compare(features, &numbers[..numbers.len() - 1], each(&[FSign]), are_identical);
}

#[test]
fn exponentials_and_remainders_stay_close() {
    use AluOp::*;
    let is_close =
        |old: f32, new: f32| old.is_nan() || old == new || (old - new).abs() <= 1e-5 * old.abs().max(1.0);
    let ops = [Exp, Log, Pow, Tan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh];
    compare(Features::EXPONENTIALS, FINITE, each(&ops), is_close);
    compare(Features::EXPONENTIALS, &[-1e30, 100.0, f32::INFINITY], each(&[Tanh]), is_close);
    // Quotients near a whole number may round to it, so these are all exact in binary.
    compare(Features::FLOAT_REMAINDERS, &[0.0, 0.5, -0.75, 3.0, -7.25, 40.0], each(&[FRem, FMod]), is_close);
}

#[test]
fn packing_keeps_every_bit() {
    use AluOp::*;
    let body = |b: &mut Builder, operands: &[Value]| {
        let (four, lane) = (b.vector(&operands[..2]), b.extract(operands[0], 0));
        let word = b.bitcast(lane, Type::U32);
        let mut results =
            each(&[UnpackSnorm4x8, UnpackUnorm4x8, UnpackSnorm2x16, UnpackUnorm2x16])(b, &[word]);
        results.extend(each(&[PackSnorm4x8, PackUnorm4x8])(b, &[four]));
        results.extend(each(&[PackSnorm2x16, PackUnorm2x16])(b, operands));
        results
    };
    compare(Features::PACKING, FINITE, body, are_identical);
}

#[test]
fn shorter_formulas_stay_close() {
    let body = |b: &mut Builder, operands: &[Value]| {
        let [x, y, z] = [0, 1, 2].map(|index| b.vector(&[operands[index], operands[(index + 1) % 3]]));
        let (column, w) = (b.type_of(x), b.fmul(x, z));
        let heavy = |(column, lane)| {
            let weight = b.const_bits(Type::F32, 20f32.to_bits().into());
            b.with_part(column, lane, weight)
        };
        // A heavy diagonal keeps the matrix far from singular.
        let columns: Vec<_> = [x, y, z, w].into_iter().zip(0..).map(heavy).collect();
        let ty = b.types_mut().matrix(column, 4);
        let matrix = b.construct(ty, &columns);
        let inverse = b.inverse(matrix);
        let mut results: Vec<_> = (0..4).map(|index| b.extract(inverse, index)).collect();
        results.push(b.mix(x, y, z));
        results
    };
    let is_close = |old: f32, new: f32| (old - new).abs() <= 1e-5 * old.abs().max(0.1);
    compare(Features::MATRICES | Features::FLOAT_FORMULAS, &FINITE[..8], body, is_close);
}

#[test]
fn reciprocals_and_saturation_are_used_where_they_may_be() {
    use AluOp::*;
    let both = Features::SPIRV | Features::FLOAT_DIVISION | Features::UNIT_CLAMPS;
    let cases: [(Features, &str, &[AluOp]); 9] = [
        (both, "%r = fdiv 1.0, %x", &[Reciprocal]),
        (both, "%r = fdiv %y, %x", &[Reciprocal, FMul]),
        (both, "%s = sqrt %x  %r = fdiv %y, %s", &[Sqrt, InverseSqrt, FMul]),
        (both, "%s = sqrt %x [exact]  %r = fdiv %y, %s", &[Sqrt, Reciprocal, FMul]),
        (both, "%r = fclamp %x, 0.0, 1.0", &[Saturate]),
        (both, "%r = fclamp %x, 0.0, 2.0", &[FClamp]),
        (both, "%s = fabs %x  %t = fmin %y, 1.0  %r = fmin %s, 1.0", &[FAbs, FMin, Saturate]),
        (both, "%s = fabs %x  %r = nmin %s, 1.0 [exact]", &[FAbs, NMin]),
        (Features::SPIRV, "%s = saturate %x  %r = reciprocal %s", &[NClamp, FDiv]),
    ];
    for (features, body, expected) in cases {
        let text = format!("tepui 1 fn @f(%x: f32, %y: f32) -> f32 {{ {body}\n return %r }}");
        let module = legalized(&Module::parse(&text).unwrap(), features);
        let alu = |inst| if let Op::Alu(op) = module.op(inst) { Some(op) } else { None };
        assert_eq!(module.all_insts().filter_map(alu).collect::<Vec<_>>(), expected, "{module}");
    }
}
