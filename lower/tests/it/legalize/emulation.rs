//! The float expansions that are correctly rounded, and so must give the interpreter's bits.

use tepui_ir::AluOp::{self, *};
use tepui_ir::{Denormals, Flags, Module, Rounding, Type};
use tepui_lower::{Features, Target, legalize};

use super::device::{Device, Probe};
use super::numbers::{Floats, rows, sweep};

const COMPARISONS: &[AluOp] =
    &[FEq, FNe, FLt, FLe, FGt, FGe, FUEq, FUNe, FULt, FULe, FUGt, FUGe, IsNan, IsInf];
const WHOLE: &[AluOp] = &[Round, RoundEven, Trunc, Floor, Ceil, Fract, Modf];
const OTHERS: &[AluOp] = &[FNeg, FAbs, FMin, NMax, NClamp, Saturate, Step, Frexp, QuantizeToF16];

fn modes() -> [Flags; 5] {
    let rounding = |mode| Flags::EXACT.with_rounding(Some(mode));
    let flushing = Flags::EXACT.with_denormals(Some(Denormals::Flush));
    [Flags::EXACT, rounding(Rounding::TowardZero), rounding(Rounding::Up), rounding(Rounding::Down), flushing]
}

/// Checks one op, which gives `to` if it is a conversion.
#[track_caller]
fn check(features: Features, op: AluOp, operands: &[Type], to: Option<Type>, flags: Flags) {
    let (probe, rows) = (Probe::of(op, operands, to, flags), rows(operands, sweep(120)));
    let floats = Floats::of(to.unwrap_or(operands[0]));
    let is_nan =
        |bits: Option<u64>| floats.zip(bits).is_some_and(|(floats, bits)| floats.number(bits).is_nan());
    let results = probe.before(&rows).into_iter().zip(probe.after(features, Device::IDEAL, &rows));
    for (row, (expected, found)) in rows.chunks(operands.len()).zip(results) {
        let agree =
            |(&old, &new): (&Option<u64>, _)| old.is_none() || old == new || is_nan(old) && is_nan(new);
        assert!(
            expected.iter().zip(&found).all(agree),
            "{op} of {row:x?} to {to:?} is {expected:x?}, not {found:x?}, with `{features}` and {flags:?}"
        );
    }
}

#[track_caller]
fn check_each(features: Features, ops: &[AluOp], ty: Type, flags: Flags) {
    ops.iter().for_each(|&op| check(features, op, &[ty; 3][..op.arity()], None, flags));
}

#[test]
fn soft_arithmetic_in_every_mode() {
    for flags in modes() {
        check_each(Features::SOFT_DOUBLES, &[FAdd, FSub, FMul], Type::F64, flags);
    }
    // The interpreter rounds these others once only if that is to nearest.
    check_each(Features::SOFT_DOUBLES, &[Fma, FDiv, Reciprocal, Sqrt, InverseSqrt], Type::F64, Flags::EXACT);
    check(Features::SOFT_DOUBLES, Ldexp, &[Type::F64, Type::I64], None, Flags::EXACT);
}

#[test]
fn soft_comparisons_and_the_rest() {
    check_each(Features::SOFT_DOUBLES, &[COMPARISONS, WHOLE, OTHERS].concat(), Type::F64, Flags::EXACT);
}

#[test]
fn soft_conversions_in_every_mode() {
    let soft = Features::SOFT_DOUBLES;
    for flags in modes() {
        for other in [Type::F16, Type::F32] {
            check(soft, FConvert, &[Type::F64], Some(other), flags);
            check(soft, FConvert, &[other], Some(Type::F64), flags);
        }
        [UToF, SToF].into_iter().for_each(|op| check(soft, op, &[Type::I64], Some(Type::F64), flags));
    }
    for integer in [Type::U8, Type::I32, Type::U64] {
        [UToF, SToF].into_iter().for_each(|op| check(soft, op, &[integer], Some(Type::F64), Flags::EXACT));
        [FToU, FToS].into_iter().for_each(|op| check(soft, op, &[Type::F64], Some(integer), Flags::EXACT));
    }
}

#[test]
fn soft_doubles_are_split_into_words() {
    let words = Features::SOFT_DOUBLES | Features::SPLIT_INT64;
    check_each(words, &[FAdd, FMul, Fma, Sqrt, Floor, FLt], Type::F64, Flags::EXACT);
}

#[test]
fn doubles_are_rounded_to_whole_numbers() {
    check_each(Features::DOUBLE_ROUNDING | Features::SPLIT_INT64, WHOLE, Type::F64, Flags::EXACT);
}

#[test]
fn halves_are_computed_as_singles() {
    let wide = Features::WIDEN_FLOAT16;
    check_each(wide, &[&[FDiv, Sqrt, FLt, FUNe], WHOLE, OTHERS].concat(), Type::F16, Flags::EXACT);
    check(wide, Ldexp, &[Type::F16, Type::I32], None, Flags::EXACT);
    check(wide, FToS, &[Type::F16], Some(Type::I16), Flags::EXACT);
    // Rounding down gives another zero, and Vulkan has no such mode for arithmetic.
    for flags in modes().into_iter().filter(|flags| flags.rounding() != Some(Rounding::Down)) {
        check_each(wide, &[FAdd, FSub, FMul], Type::F16, flags);
        check(wide, SToF, &[Type::I32], Some(Type::F16), flags);
    }
}

#[test]
fn halves_are_converted_in_integers() {
    for flags in modes() {
        for other in [Type::F32, Type::F64] {
            check(Features::HALF_CONVERSIONS, FConvert, &[other], Some(Type::F16), flags);
            check(Features::HALF_CONVERSIONS, FConvert, &[Type::F16], Some(other), flags);
        }
    }
}

#[test]
fn halves_are_packed_either_way() {
    let probe = Probe::new(&[Type::F32; 2], |b, x| {
        let pair = b.vector(x);
        let word = b.pack_half2x16(pair);
        let again = b.unpack_half2x16(word);
        vec![word, b.extract(again, 0), b.extract(again, 1)]
    });
    let rows = rows(&[Type::F32; 2], sweep(500));
    for (target, has_halves) in
        [(Target::new(Features::HALF_PACKING), false), (Target::new(Features::HALF_PACKING).native(), true)]
    {
        let mut module = probe.0.module.clone();
        legalize(&mut module, &target).unwrap();
        let text = module.to_string();
        assert!(!text.contains("half2x16") && text.contains("f16") == has_halves, "{text}");
        assert_eq!(probe.run(&module, &rows), probe.before(&rows));
    }
}

#[test]
fn exponents_and_quantizing() {
    let features = Features::LDEXP | Features::FREXP | Features::QUANTIZE;
    for ty in [Type::F16, Type::F32, Type::F64] {
        check_each(features, &[Frexp, QuantizeToF16], ty, Flags::EXACT);
        for exponent in [Type::I8, Type::I32, Type::I64] {
            check(features, Ldexp, &[ty, exponent], None, Flags::EXACT);
        }
    }
    // Each side of where a half overflows and where it vanishes.
    let (probe, limits) =
        (Probe::of(QuantizeToF16, &[Type::F32], None, Flags::EXACT), [0x477f_f000, 0x387f_e000]);
    let rows: Vec<u64> = limits.into_iter().flat_map(|limit| [limit - 1, limit, limit + 1]).collect();
    assert_eq!(probe.after(features, Device::LOW, &rows), probe.before(&rows));
}

#[test]
fn what_integers_cannot_do_is_refused_by_name() {
    for (code, reason) in [
        ("sin %x", "an exponential or trigonometric function of f64 in integers"),
        ("fadd %x, %x [rounding(of_entry_point)]", "entry points whose float modes differ"),
    ] {
        let text = format!("tepui 1 fn @f(%x: f64) -> f64 {{ %y = {code}\n return %y }}");
        let error = legalize(&mut Module::parse(&text).unwrap(), &Features::SOFT_DOUBLES.into()).unwrap_err();
        assert!(error.to_string().ends_with(reason), "{error}");
    }
}
