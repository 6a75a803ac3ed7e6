//! Integer division by a variable, and how short divisions by a constant are.

use fastrand::Rng;
use tepui_ir::{AluOp, Module, Op, Type};
use tepui_lower::Features;

use super::device::{Device, Probe};
use super::legalized;

const NATIVE: Features =
    Features::INTEGER_DIVISION.union(Features::FLOAT_DIVISION).union(Features::UNIT_CLAMPS);

/// Dividends and divisors. Most are at or beside an exact quotient, where an estimate is likeliest to be off.
fn operands(bits: u32, count: usize) -> Vec<u64> {
    let (mut rng, most) = (Rng::with_seed(bits.into()), u64::MAX >> (64 - bits));
    let edges = [1, 2, 3, most / 3, most / 2, most / 2 + 1, most / 2 + 2, most - 1, most];
    let mut pairs: Vec<_> = edges.iter().flat_map(|&a| edges.map(|b| [a, b])).collect();
    pairs.extend((0..count).map(|_| {
        let any = rng.u64(..=most) >> rng.u32(..bits);
        let near_power = (1u64 << rng.u32(..bits)).wrapping_add_signed(rng.i64(-2..=2)) & most;
        let divisor = if rng.u8(..3) == 0 { near_power } else { any }.max(1);
        let dividend = if rng.bool() { most - rng.u64(..=most >> 4) } else { rng.u64(..=most) };
        [(dividend / divisor * divisor).saturating_sub(rng.u64(..2)), divisor]
    }));
    // The least integer has no quotient by -1.
    pairs.retain(|&pair| pair != [most / 2 + 1, most]);
    pairs.concat()
}

#[test]
fn quotients_are_exact_on_any_device() {
    use AluOp::*;
    for (ty, bits, count) in
        [(Type::U8, 8, 200), (Type::I16, 16, 400), (Type::U32, 32, 800), (Type::I64, 64, 400)]
    {
        let probe =
            Probe::new(&[ty; 2], |b, x| [UDiv, UMod, SDiv, SRem, SMod].map(|op| b.value(op, x)).into());
        let rows = operands(bits, count);
        let expected = probe.before(&rows);
        let runs = Device::ALL.map(|device| (NATIVE, device));
        for (features, device) in
            runs.into_iter().chain([(NATIVE | Features::CARRIES | Features::SPLIT_INT64, Device::HIGH)])
        {
            for ((row, expected), found) in
                rows.chunks(2).zip(&expected).zip(probe.after(features, device, &rows))
            {
                assert_eq!(&found, expected, "{row:x?} in {bits} bits, with `{features}` on {device:?}");
            }
        }
    }
}

#[test]
fn the_longest_short_dividend_is_exact_on_any_device() {
    let probe = Probe::new(&[Type::U32; 2], |b, x| {
        let short = b.iand(x[0], (1u32 << 19) - 1);
        vec![b.udiv(short, x[1])]
    });
    assert!(!legalized(&probe.0.module, NATIVE).to_string().contains("umul_extended"));
    let rows = [operands(19, 1000), operands(32, 50)].concat();
    for device in Device::ALL {
        assert_eq!(probe.after(NATIVE, device, &rows), probe.before(&rows), "{device:?}");
    }
}

fn expanded(ty: &str, division: &str, features: Features) -> Module {
    let text = format!("tepui 1 fn @f(%a: {ty}, %b: {ty}) -> {ty} {{ %q = {division}\n return %q }}");
    legalized(&Module::parse(&text).unwrap(), features)
}

#[test]
fn expansions_are_short() {
    for (ty, division, expected) in [
        ("u32", "udiv %a, %b", 17),
        ("u32", "umod %a, %b", 16),
        ("u16", "udiv %a, %b", 6),
        ("i8", "sdiv %a, %b", 6),
        ("u32", "udiv %a, 10", 2),
        ("u32", "udiv %a, 14", 3),
        ("u32", "udiv %a, 7", 3),
        ("i32", "sdiv %a, i32(3)", 3),
        ("i32", "sdiv %a, i32(2)", 3),
        ("i32", "smod %a, i32(8)", 1),
    ] {
        let module = expanded(ty, division, NATIVE);
        let count = module.all_insts().filter(|&inst| matches!(module.op(inst), Op::Alu(_))).count();
        assert_eq!(count, expected, "{module}");
    }
}

/// That is what lets the optimizer take the divisor's share out of a loop.
#[test]
fn every_step_may_be_speculated() {
    let plain = Features::INTEGER_DIVISION | Features::FLOAT_FORMULAS;
    for (ty, features) in [("u32", NATIVE), ("u64", NATIVE), ("vec2<u32>", NATIVE), ("u32", plain)] {
        let module = expanded(ty, "udiv %a, %b", features);
        assert!(
            module.all_insts().all(|inst| module.is_exit(inst) || module.may_speculate(inst)),
            "{module}"
        );
    }
}
