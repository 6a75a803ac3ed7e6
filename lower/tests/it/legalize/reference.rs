//! What the integer operations give, by the arithmetic of a big-integer library.

use num_bigint::BigInt;
use tepui_ir::AluOp::{self, *};

pub(super) const UNARY: &[AluOp] =
    &[INeg, INot, SAbs, SSign, BitReverse, BitCount, FindLsb, UFindMsb, SFindMsb, Clz, Ctz, ByteSwap];

#[rustfmt::skip]
pub(super) const BINARY: &[AluOp] = &[
    IAdd, ISub, IMul, UDiv, SDiv, UMod, SRem, SMod, UMin, UMax, SMin, SMax, IAnd, IOr, IXor,
    AddCarry, SubBorrow, UMulExtended, SMulExtended, IEq, INe, ULt, ULe, UGt, UGe, SLt, SLe, SGt, SGe,
    UAddSat, SAddSat, USubSat, SSubSat, UMulSat, SMulSat, UShlSat, SShlSat, Shl, UShr, SShr,
    UAddOverflow, SAddOverflow, USubOverflow, SSubOverflow, UMulOverflow, SMulOverflow,
];

pub(super) fn power(exponent: u32) -> BigInt {
    BigInt::from(1) << exponent
}

pub(super) fn signed(number: &BigInt, bits: u32) -> BigInt {
    if number.bit((bits - 1).into()) { number - power(bits) } else { number.clone() }
}

/// The results for unsigned operands, before they are cut to their width. `None` if they are undefined.
pub(super) fn results(op: AluOp, bits: u32, a: &BigInt, b: &BigInt) -> Option<Vec<BigInt>> {
    let zero = BigInt::ZERO;
    let is_signed = matches!(op.name().as_bytes(), [b's', second, ..] if !matches!(op, SubBorrow) && (*second != b'h' || op == SShr));
    let (x, y) = if is_signed { (signed(a, bits), signed(b, bits)) } else { (a.clone(), b.clone()) };
    let (least, most): (BigInt, BigInt) =
        if is_signed { (-power(bits - 1), power(bits - 1) - 1) } else { (BigInt::ZERO, power(bits) - 1) };
    let checked = |exact: BigInt| {
        let overflows = exact < least || exact > most;
        Some(vec![exact, overflows.into()])
    };
    let held = |exact: BigInt| exact.clamp(least.clone(), most.clone());
    let count = u32::try_from(b).unwrap_or(bits).min(bits);
    let length = |number: &BigInt| BigInt::from(number.bits());
    let from_bits =
        |source: &dyn Fn(u32) -> u32| (0..bits).filter(|&bit| a.bit(source(bit).into())).map(power).sum();
    let result: BigInt = match op {
        UDiv | SDiv | UMod | SRem | SMod if y == zero || &x / &y > most => return None,
        Shl | UShr | SShr if count == bits => return None,
        AddCarry | UAddOverflow | SAddOverflow => return checked(x + y),
        SubBorrow | USubOverflow | SSubOverflow => return checked(x - y),
        UMulOverflow | SMulOverflow => return checked(x * y),
        UMulExtended | SMulExtended => return Some(vec![&x * &y, (x * y) >> bits]),
        IAdd => x + y,
        ISub => x - y,
        IMul => x * y,
        UDiv | SDiv => x / y,
        UMod | SRem => x % y,
        SMod => (x % &y + &y) % y,
        UMin | SMin => x.min(y),
        UMax | SMax => x.max(y),
        IAnd => x & y,
        IOr => x | y,
        IXor => x ^ y,
        IEq => (x == y).into(),
        INe => (x != y).into(),
        ULt | SLt => (x < y).into(),
        ULe | SLe => (x <= y).into(),
        UGt | SGt => (x > y).into(),
        UGe | SGe => (x >= y).into(),
        UAddSat | SAddSat => held(x + y),
        USubSat | SSubSat => held(x - y),
        UMulSat | SMulSat => held(x * y),
        UShlSat | SShlSat => held(x << count),
        Shl => x << count,
        UShr | SShr => x >> count,
        INeg => -x,
        INot => !x,
        SAbs => x.magnitude().clone().into(),
        SSign => (x.cmp(&zero) as i8).into(),
        BitReverse => from_bits(&|bit| bits - 1 - bit),
        ByteSwap => from_bits(&|bit| bits - 8 - bit / 8 * 8 + bit % 8),
        BitCount => a.magnitude().count_ones().into(),
        FindLsb => a.trailing_zeros().map_or((-1).into(), BigInt::from),
        UFindMsb => length(a) - 1,
        SFindMsb => length(&if x < zero { !x } else { x }) - 1,
        Clz => bits - length(a),
        Ctz => a.trailing_zeros().unwrap_or(bits.into()).into(),
        _ => panic!("`{op}` has no reference"),
    };
    Some(vec![result])
}
