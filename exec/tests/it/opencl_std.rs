//! The functions of `OpenCL.std`, against the values that the OpenCL C specification states or that are well known.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use tepui_exec::{Buffer, Job};
use tepui_ir::{Builder, Module, OpenClFunction, OpenClFunction::*, Type};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

#[rustfmt::skip]
const CASES: &[(OpenClFunction, &[f64], f64)] = &[
    (Round, &[-2.5], -3.0), (Round, &[-0.25], -0.0), (Sign, &[-0.0], -0.0), (Sign, &[NAN], 0.0),
    (Fract, &[-1.25], 0.75), (Fract, &[-INF], -0.0), (Copysign, &[3.0, -0.0], -3.0), (Fdim, &[INF, INF], 0.0),
    (Maxmag, &[-3.0, 2.0], -3.0), (Maxmag, &[-2.0, 2.0], 2.0), (Minmag, &[NAN, 2.0], 2.0), (Mad, &[2.0, 3.0, 1.0], 7.0),
    (Remainder, &[7.0, 2.0], -1.0), (Remainder, &[1.0, 0.0], NAN), (Remquo, &[-263.0, 2.0], -4.0), (Remquo, &[INF, 2.0], 0.0),
    (Frexp, &[-12.0], -0.75), (FrexpExponent, &[-12.0], 4.0), (Frexp, &[INF], INF), (FrexpExponent, &[NAN], 0.0),
    (Ilogb, &[0.0], -2147483648.0), (Ilogb, &[NAN], 2147483647.0), (Logb, &[0.3], -2.0), (Logb, &[-INF], INF),
    (Nextafter, &[0.0, -0.0], -0.0), (Cbrt, &[-27.0], -3.0), (Hypot, &[30000.0, 40000.0], 50000.0), (Hypot, &[NAN, -INF], INF),
    (Pow, &[-2.0, 3.0], -8.0), (Pow, &[NAN, 0.0], 1.0), (Pow, &[-0.0, -1.0], -INF), (Pow, &[-1.0, INF], 1.0),
    (Powr, &[-0.0, -1.0], INF), (Powr, &[1.0, INF], NAN), (Powr, &[0.0, 0.0], NAN), (Powr, &[-2.0, 2.0], NAN),
    (Pown, &[NAN, 0.0], 1.0), (Pown, &[-2.0, -3.0], -0.125), (Rootn, &[-32.0, 5.0], -2.0), (Rootn, &[-4.0, 2.0], NAN),
    (Rootn, &[-0.0, -3.0], -INF), (Rootn, &[-0.0, 2.0], 0.0), (Rootn, &[2.0, 0.0], NAN),
    (Exp10, &[3.0], 1000.0), (Expm1, &[-INF], -1.0), (Log10, &[100.0], 2.0), (Log1p, &[-1.0], -INF),
    (Sinpi, &[-3.0], -0.0), (Sinpi, &[1.0], 0.0), (Sinpi, &[1.25], -FRAC_1_SQRT_2), (Cospi, &[1.5], 0.0), (Cospi, &[INF], NAN),
    (Tanpi, &[1.0], -0.0), (Tanpi, &[-2.0], -0.0), (Tanpi, &[2.5], INF), (Tanpi, &[-0.5], -INF),
    (Atan2, &[-0.0, -0.0], -PI), (Atan2pi, &[INF, -INF], 0.75), (Asinpi, &[-1.0], -0.5), (Acospi, &[1.0], 0.0),
    (Atanpi, &[-INF], -0.5), (Asinh, &[-0.0], -0.0), (Acosh, &[-1000.0], NAN), (Atanh, &[-1.0], -INF),
    (Erf, &[1.0], 0.8427007929497149), (Erfc, &[-INF], 2.0), (Tgamma, &[5.0], 24.0), (Tgamma, &[-0.0], -INF),
    (Tgamma, &[-2.0], NAN), (Lgamma, &[2.0], 0.0), (LgammaR, &[-0.5], -1.0), (LgammaR, &[-3.0], 0.0),
    (Length, &[-60000.0], 60000.0), (Distance, &[1.0, 4.0], 3.0), (Normalize, &[-INF], -1.0), (FastNormalize, &[0.0], 0.0),
    (HalfRecip, &[4.0], 0.25), (NativeDivide, &[1.0, 8.0], 0.125), (NativeRsqrt, &[4.0], 0.5), (HalfPowr, &[2.0, 3.0], 8.0),
];

/// The bits of the function's result on these numbers, and whether those are an integer's.
fn run(function: OpenClFunction, ty: Type, numbers: &[f64]) -> (u64, bool) {
    let mut module = Module::parse(
        r#"tepui 1
        entry compute "main" @main [workgroup_size(1, 1, 1)]
        struct $Data block { bits: u64 [offset(0)] }
        var @data: ssbo $Data [binding(0, 0)]
        fn @main() {
          %data = deref.var @data
          %bits = deref.struct %data, 0
          store %bits, u64(0)
        }"#,
    )
    .unwrap();
    let store = module.all_insts().find(|&inst| module.operand_count(inst) == 2).unwrap();
    let mut b = Builder::before(&mut module, store);
    let operand = |(index, &number): (usize, &f64)| match (function, index) {
        (Pown | Rootn, 1) => b.const_int(Type::I32, number as i64),
        _ => b.const_float(ty, number).unwrap(),
    };
    let operands: Vec<_> = numbers.iter().enumerate().map(operand).collect();
    let result = b.opencl(function, &operands);
    let (is_integer, width) = (b.types().is_int(b.type_of(result)), b.types().bits(b.type_of(result)));
    let word = b.types_mut().int(width, false);
    let word = b.reinterpret(result, word);
    let bits = b.zero_extend(word, Type::U64);
    module.set_operand(store, 1, bits);
    let outcome =
        tepui_exec::run(&module, &Job::new([Buffer::new("data", vec![0; 8]).bound_at(0, 0)])).unwrap();
    (u64::from_le_bytes(outcome.get("data").unwrap().bytes[..].try_into().unwrap()), is_integer)
}

#[test]
fn functions_have_their_stated_values() {
    for ty in [Type::F16, Type::F32, Type::F64] {
        let format = Module::new().types().float_format(ty).unwrap();
        for &(function, operands, wanted) in CASES {
            let (got, is_integer) = run(function, ty, operands);
            let is_rounded = ty == Type::F64 && wanted.is_normal() && (wanted * 8.0).fract() != 0.0;
            let is_right = match is_integer {
                true => got as i32 == wanted as i32,
                false if wanted.is_nan() => format.decode(got).unwrap().is_nan(),
                false => got.abs_diff(format.encode(wanted).unwrap()) <= is_rounded.into(),
            };
            assert!(is_right, "{function:?}{operands:?} on {format:?} is {wanted}, not {got:#x}");
        }
    }
}

#[test]
fn the_last_bit_is_the_formats_own() {
    for (ty, below_one) in [(Type::F16, 0x3bff), (Type::F32, 0x3f7f_ffff), (Type::F64, 0x3fef_ffff_ffff_ffff)]
    {
        assert_eq!(run(Nextafter, ty, &[1.0, 0.0]).0, below_one);
        assert_eq!(run(Nextafter, ty, &[-0.0, 1.0]).0, 1);
        let tiny = if ty == Type::F16 { -1e-5 } else { -1e-20 };
        assert_eq!(run(Fract, ty, &[tiny]).0, below_one);
    }
}
