//! Each integer operation alone: narrow ones on every pair of operands, wide ones against big integers.

use fastrand::Rng;
use num_bigint::{BigInt, Sign};
use tepui_ir::{AluOp, Builder, Module, Type, Value};
use tepui_lower::Features;

use super::kernel::Kernel;
use super::legalized;
use super::reference::{self, BINARY, UNARY, power, signed};

const WIDTHS: Features = Features::ODD_WIDTHS
    .union(Features::WIDEN_INT8)
    .union(Features::WIDEN_INT16)
    .union(Features::SPLIT_INT64);

fn ops(bits: u32) -> impl Iterator<Item = AluOp> {
    BINARY.iter().chain(UNARY).copied().filter(move |&op| op != AluOp::ByteSwap || bits.is_multiple_of(8))
}

/// A kernel that does every operation on two integers, and stores the results one after another.
pub(super) fn every_operation(bits: u32, lanes: u32) -> Kernel {
    let mut module = Module::new();
    let scalar = module.types_mut().int(bits, bits.is_multiple_of(3));
    let ty = module.types_mut().scalar_or_vector(scalar, lanes);
    Kernel::new(module, &[ty; 2], |b, operands| {
        let results = |op: AluOp| match op {
            AluOp::BitCount => vec![b.bit_count(operands[0], ty)],
            _ => b.inferred(op, &operands[..op.arity()]).to_vec(),
        };
        ops(bits).flat_map(results).collect()
    })
}

/// Every pair of operands, 64 to a record. Padding bits are set, since nothing may depend on them.
fn check_every_pair(bits: u32, feature_sets: &[Features]) {
    let kernel = every_operation(bits, 64);
    let padded = |number: u32| (number | 0xff << bits) as u8;
    let pairs: Vec<u32> = (0..1 << (2 * bits).max(6)).collect();
    let record = |pairs: &[u32]| {
        [0, bits].map(|shift| pairs.iter().map(|pair| padded(pair >> shift)).collect::<Vec<_>>())
    };
    let input: Vec<u8> = pairs.chunks(64).flat_map(record).flatten().collect();
    let before = kernel.run(&kernel.module, &input);
    for &features in feature_sets {
        let after = kernel.run(&legalized(&kernel.module, features), &input);
        kernel.assert_keeps(&before, &after.bytes, &after.undefined, &features.to_string());
    }
}

fn expansions() -> Features {
    Features::all() - WIDTHS - Features::SCALARIZE - Features::VECTOR_LENGTHS - Features::BIT_OPS_32
}

#[test]
fn widths_up_to_six_on_every_pair() {
    (1..=6).for_each(|bits| {
        check_every_pair(bits, &[WIDTHS, Features::ODD_WIDTHS, expansions(), WIDTHS | expansions()])
    });
}

#[test]
fn width_seven_on_every_pair() {
    check_every_pair(7, &[WIDTHS]);
}

#[test]
fn width_eight_on_every_pair() {
    check_every_pair(8, &[WIDTHS]);
}

/// A number that is likely to sit at the edge of a word or of the range, or to have long runs of one bit.
pub(super) fn awkward(rng: &mut Rng, bits: u32) -> BigInt {
    let random: BigInt = (0..4).map(|word| BigInt::from(rng.u64(..)) << (64 * word)).sum();
    let edge =
        power((rng.u32(..=bits.div_ceil(32)) * 32).saturating_sub(rng.u32(..2)).min(bits - rng.u32(..2)));
    let number = match rng.u8(..7) {
        0 => random,
        1 => random >> rng.u32(256 - bits..256),
        2 => rng.u32(..=bits).into(),
        3 => edge + rng.i32(-2..=2),
        4 => -(random >> rng.u32(256 - bits..256)),
        5 => power(rng.u32(..bits)) - power(rng.u32(..bits)),
        _ => random << rng.u32(..bits),
    };
    number & (power(bits) - 1)
}

/// Records in which each number has 32 bytes.
pub(super) fn records<'a>(numbers: impl IntoIterator<Item = &'a BigInt>) -> Vec<u8> {
    let field = |number: &BigInt| number.magnitude().to_bytes_le().into_iter().chain([0; 32]).take(32);
    numbers.into_iter().flat_map(field).collect()
}

fn fields(bytes: &[u8]) -> impl Iterator<Item = BigInt> {
    bytes.chunks(32).map(|field| BigInt::from_bytes_le(Sign::Plus, field))
}

/// Checks what [`every_operation`] wrote for scalars.
pub(super) fn assert_matches_reference(bits: u32, operands: &[BigInt], output: &[u8], context: &str) {
    let mut found = fields(output);
    for (a, b) in operands.chunks(2).map(|pair| (&pair[0], &pair[1])) {
        for op in ops(bits) {
            let found: Vec<_> = found.by_ref().take(op.result_count()).collect();
            let Some(exact) = reference::results(op, bits, a, b) else { continue };
            let expected: Vec<_> = exact.into_iter().map(|number| number & (power(bits) - 1)).collect();
            assert_eq!(found, expected, "{op} of {a:#x} and {b:#x} in {bits} bits, {context}");
        }
    }
}

#[test]
fn any_width_agrees_with_big_integers() {
    let mut rng = Rng::with_seed(1);
    for bits in [3, 12, 16, 24, 31, 32, 33, 48, 64, 65, 96, 100, 128, 160, 255, 256] {
        let kernel = every_operation(bits, 1);
        let operands: Vec<_> =
            (0..if bits > 128 { 16 } else { 48 }).map(|_| awkward(&mut rng, bits)).collect();
        for features in [Features::empty(), WIDTHS, Features::SPIRV, expansions(), Features::all()] {
            let output = kernel.run(&legalized(&kernel.module, features), &records(&operands));
            assert_matches_reference(bits, &operands, &output.bytes, &format!("with `{features}`"));
        }
    }
}

fn constant(b: &mut Builder, ty: Type, number: &BigInt) -> Value {
    let mut digits = number.iter_u64_digits();
    b.const_wide(ty, std::array::from_fn(|_| digits.next().unwrap_or(0)))
}

fn check_constant_operands(
    bits: u32,
    ops: &[AluOp],
    constants: &[BigInt],
    dividends: &[BigInt],
    features: Features,
) {
    let mut module = Module::new();
    let ty = module.types_mut().int(bits, false);
    let cases = || constants.iter().flat_map(|number| ops.iter().map(move |&op| (op, number)));
    let kernel = Kernel::new(module, &[ty], |b, operands| {
        let result = |(op, number)| {
            let constant = constant(b, ty, number);
            b.value(op, &[operands[0], constant])
        };
        cases().map(result).collect()
    });
    let output = kernel.run(&legalized(&kernel.module, features), &records(dividends));
    let all = dividends.iter().flat_map(|a| cases().map(move |(op, b)| (op, a, b)));
    for ((op, a, b), found) in all.zip(fields(&output.bytes)) {
        if let Some(exact) = reference::results(op, bits, a, b) {
            assert_eq!(found, &exact[0] & (power(bits) - 1), "{op} of {a:#x} and {b:#x} in {bits} bits");
        }
    }
}

#[test]
fn constant_divisors_and_counts() {
    use AluOp::*;
    let divisions = [UDiv, SDiv, UMod, SRem, SMod];
    for bits in [1, 2, 3, 6] {
        let all: Vec<BigInt> = (0..1 << bits).map(BigInt::from).collect();
        check_constant_operands(bits, &divisions, &all, &all, Features::CONSTANT_DIVISION);
    }
    let mut rng = Rng::with_seed(2);
    for bits in [24, 32, 64, 100, 256] {
        let mut numbers = |count| (0..count).map(|_| awkward(&mut rng, bits)).collect::<Vec<_>>();
        let (divisors, dividends) = (numbers(10), numbers(20));
        check_constant_operands(
            bits,
            &divisions,
            &divisors,
            &dividends,
            Features::CONSTANT_DIVISION | WIDTHS,
        );
        let counts: Vec<BigInt> =
            [0, 1, 31, 32, 33, 64, 95, bits - 1].map(|count| (count % bits).into()).into();
        check_constant_operands(bits, &[Shl, UShr, SShr, IMul, IAnd, ISub, SLt], &counts, &dividends, WIDTHS);
    }
}

/// Rust reads a decimal number as the nearest float, which makes it a reference for conversions.
#[test]
fn wide_integers_to_floats_and_back() {
    let mut rng = Rng::with_seed(3);
    for bits in [40, 64, 128, 200] {
        let mut module = Module::new();
        let ty = module.types_mut().int(bits, false);
        let kernel = Kernel::new(module, &[ty], |b, operands| {
            let there_and_back = |float| {
                let (unsigned, signed) = (b.utof(operands[0], float), b.stof(operands[0], float));
                [unsigned, signed, b.ftou(unsigned, ty), b.ftos(signed, ty)]
            };
            [Type::F32, Type::F64, Type::F16].into_iter().flat_map(there_and_back).collect()
        });
        // Halfway between two floats, and just past that.
        let ties = [24, 53].into_iter().filter(|&digits| digits < bits - 2).flat_map(|digits| {
            let tie = power(bits - 2) + power(bits - 2 - digits);
            [&tie + 1, tie]
        });
        let numbers: Vec<BigInt> = (0..100).map(|_| awkward(&mut rng, bits)).chain(ties).collect();
        let (input, features) = (records(&numbers), Features::SPLIT_INT64);
        let after = kernel.run(&legalized(&kernel.module, features), &input);
        kernel.assert_keeps(
            &kernel.run(&kernel.module, &input),
            &after.bytes,
            &after.undefined,
            "conversions",
        );
        for (number, record) in numbers.iter().zip(after.bytes.chunks(kernel.output.stride)) {
            let found: Vec<_> = fields(record).collect();
            for (index, number) in [number.clone(), signed(number, bits)].iter().enumerate() {
                assert_eq!(
                    found[index],
                    number.to_string().parse::<f32>().unwrap().to_bits().into(),
                    "{number}"
                );
                assert_eq!(
                    found[4 + index],
                    number.to_string().parse::<f64>().unwrap().to_bits().into(),
                    "{number}"
                );
            }
        }
    }
}
