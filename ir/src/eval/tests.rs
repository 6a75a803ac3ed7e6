use super::*;
use crate::AluOp::*;
use crate::{Constant, Module, TypeKind};

fn run(types: &Types, op: AluOp, operands: &[(Type, &[u64])], results: &[Type]) -> Option<Vec<u64>> {
    let (operand_types, words): (Vec<_>, Vec<_>) = operands.iter().copied().unzip();
    let evaluator = Evaluator::new(types, op, &operand_types, results).unwrap();
    let mut out = vec![0; evaluator.result_words()];
    (evaluator.run(&words, &mut out) == 0).then_some(out)
}

fn scalar(op: AluOp, operands: &[(Type, u64)], result: Type) -> Option<u64> {
    let operands: Vec<_> = operands.iter().map(|(ty, word)| (*ty, std::slice::from_ref(word))).collect();
    run(&Types::default(), op, &operands, &[result]).map(|words| words[0])
}

fn floats(values: &[f32]) -> Vec<u64> {
    values.iter().map(|value| value.to_bits().into()).collect()
}

/// What the op gives by the rules of arithmetic, before it is cut to the width.
fn exact(op: AluOp, bits: u32, a: u128, b: u128) -> Option<[ethnum::I256; 2]> {
    let one = ethnum::I256::ONE;
    let signed = |x: u128| (ethnum::I256::from(x) << (256 - bits)) >> (256 - bits);
    let (u, v, s, t) = (ethnum::I256::from(a), ethnum::I256::from(b), signed(a), signed(b));
    let divides = t != 0 && s / t < one << (bits - 1);
    let count = (b < u128::from(bits)).then_some(b as u32);
    let first = match op {
        IAdd | AddCarry => u + v,
        ISub | SubBorrow => u - v,
        IMul | UMulExtended => u * v,
        SMulExtended => s * t,
        UDiv => u.checked_div(v)?,
        UMod => u.checked_rem(v)?,
        SDiv => divides.then(|| s / t)?,
        SRem => divides.then(|| s % t)?,
        SMod => divides.then(|| (s % t + t) % t)?,
        SMin => s.min(t),
        UMax => u.max(v),
        Shl => u << count?,
        UShr => u >> count?,
        SShr => s >> count?,
        _ => unreachable!(),
    };
    Some([first, if op == SubBorrow { (u < v).into() } else { first >> bits }])
}

#[test]
fn integers_of_every_width_agree_with_exact_arithmetic() {
    let ops = [IAdd, ISub, IMul, UDiv, UMod, SDiv, SRem, SMod, SMin, UMax, Shl, UShr, SShr];
    let mut types = Types::default();
    for bits in [1, 2, 7, 8, 24, 32, 33, 63, 64, 65, 96, 127] {
        let ty = types.int(bits, false);
        let mask = u128::MAX >> (128 - bits);
        let pattern = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c834;
        let edges = [0, 1, 5, u128::from(bits) - 1, bits.into(), mask / 2, mask / 2 + 1, !2, !0, pattern];
        let words =
            |x: u128| [(x & mask) as u64, ((x & mask) >> 64) as u64, 0, 0][..words_per_lane(bits)].to_vec();
        for op in ops.into_iter().chain([AddCarry, SubBorrow, UMulExtended, SMulExtended]) {
            for (a, b) in edges.iter().flat_map(|a| edges.map(|b| (a & mask, b & mask))) {
                let count = op.result_count();
                let expected = exact(op, bits, a, b)
                    .map(|results| results[..count].iter().flat_map(|x| words(x.as_u128())).collect());
                let found = run(&types, op, &[(ty, &words(a)), (ty, &words(b))], &vec![ty; count]);
                assert_eq!(found, expected, "{op} of {a:#x} and {b:#x} in {bits} bits");
            }
        }
    }
}

#[test]
fn the_widest_product_has_both_halves() {
    let mut types = Types::default();
    let ty = types.int(256, false);
    let ones = (ty, &[!0; 4][..]);
    assert_eq!(run(&types, UMulExtended, &[ones, ones], &[ty, ty]).unwrap(), [1, 0, 0, 0, !1, !0, !0, !0]);
    assert_eq!(run(&types, SMulExtended, &[ones, ones], &[ty, ty]).unwrap(), [1, 0, 0, 0, 0, 0, 0, 0]);
    assert_eq!(run(&types, UToF, &[ones], &[Type::F64]).unwrap(), [2f64.powi(256).to_bits()]);
    let big = (Type::F64, &[(-(2f64.powi(200))).to_bits()][..]);
    assert_eq!(run(&types, FToS, &[big], &[ty]).unwrap(), [0, 0, 0, !0 << 8]);
}

#[test]
fn bit_fields_may_be_empty_but_not_overhang() {
    let field = |op, offset, count| {
        scalar(op, &[(Type::U64, 0xf0 << 56), (Type::U32, offset), (Type::U8, count)], Type::U64)
    };
    assert_eq!(field(UBitField, 59, 5), Some(0x1e));
    assert_eq!(field(SBitField, 59, 5), Some(!1));
    assert_eq!(field(SBitField, 64, 0), Some(0));
    assert_eq!(field(UBitField, 0, 64), Some(0xf0 << 56));
    assert_eq!(field(UBitField, 60, 5), None);
}

#[test]
fn conversions_round_once_and_know_their_range() {
    // Rounding through `f64` would lose the last bit, and then go down to even.
    let above_half = (1 << 63) + (1 << 39) + 1;
    assert_eq!(
        scalar(UToF, &[(Type::U64, above_half)], Type::F32),
        Some((above_half as f32).to_bits().into())
    );
    let convert = |op, value: f32, ty| scalar(op, &[(Type::F32, value.to_bits().into())], ty);
    assert_eq!(convert(FToU, -0.9, Type::U8), Some(0));
    assert_eq!(convert(FToU, 255.9, Type::U8), Some(255));
    assert_eq!(convert(FToS, -128.9, Type::I8), Some(0x80));
    for (op, value) in [(FToU, -1.0), (FToU, 256.0), (FToS, 128.0), (FToS, -129.0), (FToS, f32::NAN)] {
        assert_eq!(convert(op, value, Type::U8), None, "{op} {value}");
    }
    assert_eq!(convert(FConvert, 65520.0, Type::F16), Some(0x7c00));
    let ldexp = |a: f64, exponent: i32| {
        let operands = [(Type::F64, a.to_bits()), (Type::I32, u64::from(exponent as u32))];
        f64::from_bits(scalar(Ldexp, &operands, Type::F64).unwrap())
    };
    assert_eq!(ldexp(f64::from_bits(1), 2097), 2f64.powi(1023));
    assert_eq!(ldexp(0.75, -1074).to_bits(), 1);
    assert_eq!(ldexp(1.0, i32::MIN), 0.0);
}

#[test]
fn bitcasts_cross_lanes_and_words() {
    let mut types = Types::default();
    let (u24, u72) = (types.int(24, false), types.int(72, false));
    let three = types.vector(u24, 3);
    let (lanes, wide) = ([0x030201, 0x060504, 0x090807], [0x0807060504030201, 9, 0, 0]);
    assert_eq!(run(&types, Bitcast, &[(three, &lanes)], &[u72]).unwrap(), wide);
    assert_eq!(run(&types, Bitcast, &[(u72, &wide)], &[three]).unwrap(), lanes);
}

#[test]
fn matrices_are_lists_of_columns() {
    let mut types = Types::default();
    let (two, three) = (types.vector(Type::F32, 2), types.vector(Type::F32, 3));
    let (wide, tall, square) = (types.matrix(two, 3), types.matrix(three, 2), types.matrix(three, 3));
    let m = (wide, &floats(&[1., 2., 3., 4., 5., 6.])[..]);
    let check = |op, operands: &[(Type, &[u64])], ty, expected: &[f32]| {
        assert_eq!(run(&types, op, operands, &[ty]).unwrap(), floats(expected), "{op}");
    };
    check(Transpose, &[m], tall, &[1., 3., 5., 2., 4., 6.]);
    check(MatMul, &[m, (three, &floats(&[1., 10., 100.]))], two, &[531., 642.]);
    check(MatMul, &[(two, &floats(&[1., 10.])), m], three, &[21., 43., 65.]);
    check(Scale, &[m, (Type::F32, &floats(&[2.]))], wide, &[2., 4., 6., 8., 10., 12.]);
    let invertible = (square, &floats(&[1., 0., 5., 2., 1., 6., 3., 4., 0.])[..]);
    check(Determinant, &[invertible], Type::F32, &[1.]);
    check(Inverse, &[invertible], square, &[-24., 20., -5., 18., -15., 4., 5., -4., 1.]);
}

#[test]
fn each_lane_is_undefined_alone() {
    let mut types = Types::default();
    let ty = types.vector(Type::U8, 64);
    let divisors: Vec<u64> = (0..64).map(|lane| lane % 63).collect();
    let mut out = [0; 64];
    let evaluator = Evaluator::new(&types, UDiv, &[ty, ty], &[ty]).unwrap();
    assert_eq!(evaluator.run(&[&[200; 64], &divisors], &mut out), 1 | 1 << 63);
    assert_eq!(out[..4], [0, 200, 100, 66]);
}

#[test]
fn folding_gives_constants_or_a_reason() {
    let mut module = Module::new();
    let pair = module.types_mut().vector(Type::U32, 2);
    let [zero, one, top] = [0, 1, u64::MAX].map(|bits| module.const_bits(pair, bits));
    assert_eq!(fold(&mut module, AddCarry, &[top, one], &[pair, pair]), Ok([zero, one].into()));
    assert_eq!(fold(&mut module, UDiv, &[one, zero], &[pair]), Err(Unfolded::Undefined));
    let undef = module.undef(pair);
    assert_eq!(fold(&mut module, IAdd, &[one, undef], &[pair]), Err(Unfolded::NotConstant));

    let u128 = module.types_mut().int(128, false);
    let minus_one = module.const_int(Type::I8, -1);
    let extended = fold(&mut module, SConvert, &[minus_one], &[u128]).unwrap();
    assert_eq!(module.constant(extended[0]), Some(&Constant::Wide([!0, !0, 0, 0])));

    let bf16 = module.types_mut().intern(TypeKind::Float(FloatFormat::BFloat16));
    let exotic = module.const_bits(bf16, 0x3f80);
    assert_eq!(fold(&mut module, FAdd, &[exotic, exotic], &[bf16]), Err(Unfolded::Unsupported));
    let bits = module.const_bits(Type::U16, 0x3f80);
    assert_eq!(fold(&mut module, Bitcast, &[exotic], &[Type::U16]), Ok(bits.into()));
}
