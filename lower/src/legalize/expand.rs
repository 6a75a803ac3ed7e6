//! Integer operations in terms of simpler ones, at any width and for any number of lanes.
//!
//! No expansion shifts by the width or more, and none leads back to the operation that it expands.

use tepui_ir::{AluOp, Type, Value};

use super::number::Number;
use super::rewrite::{Operation, Rewriter};
use super::type_rules::with_bits;
use super::widen::Extension;
use super::{Features, divide, features};

/// Whether a feature asks for this operation to be expanded as it stands.
pub(super) fn is_wanted(r: &Rewriter, alu: &Operation) -> bool {
    let feature = features::expanding(alu.op);
    if feature == Features::CONSTANT_DIVISION {
        return divide::is_wanted(r, alu);
    }
    if !r.wants(feature) {
        return false;
    }
    // These are far cheaper on the native width that they end up at.
    let waits =
        Features::EXTENDED_MULTIPLY | Features::FIND_BITS | Features::BIT_COUNT | Features::BIT_REVERSE;
    !(waits.contains(feature) && r.rules.lacks_width(r.types(), r.type_of(alu.operands[0])))
}

pub(super) fn carrying(r: &mut Rewriter, op: AluOp, a: Value, b: Value, carry: Type) -> [Value; 2] {
    let checked = if op == AluOp::AddCarry { AluOp::UAddOverflow } else { AluOp::USubOverflow };
    let [value, overflows] = overflowing(r, checked, a, b);
    [value, r.bool_to_int(overflows, carry)]
}

impl Rewriter<'_> {
    /// The number as a constant of the type of `like`.
    pub(super) fn number_like(&mut self, number: Number, like: Value) -> Value {
        let ty = self.type_of(like);
        number.constant(self, ty)
    }

    /// 1 where the condition holds, else 0.
    pub(super) fn bool_to_int(&mut self, condition: Value, ty: Type) -> Value {
        let (one, zero) = (self.const_bits(ty, 1), self.const_zero(ty));
        self.select(condition, one, zero)
    }

    /// All ones where the value is negative, else 0.
    pub(super) fn sign_mask(&mut self, value: Value) -> Value {
        self.shift(AluOp::SShr, value, self.bits_of(value) - 1)
    }

    /// A shift by a fixed count, with no instruction for 0.
    pub(super) fn shift(&mut self, op: AluOp, value: Value, count: u32) -> Value {
        if count == 0 {
            return value;
        }
        let shape = self.type_of(value);
        let ty = self.types_mut().with_scalar(shape, Type::U32);
        let count = self.const_bits(ty, count.into());
        self.value(op, &[value, count])
    }
}

pub(super) fn overflowing(r: &mut Rewriter, op: AluOp, a: Value, b: Value) -> [Value; 2] {
    use AluOp::*;
    match op {
        UAddOverflow => {
            let sum = r.iadd(a, b);
            [sum, r.ult(sum, a)]
        }
        USubOverflow => [r.isub(a, b), r.ult(a, b)],
        SAddOverflow | SSubOverflow => {
            // The result moved the wrong way for the sign of `b`.
            let (combine, moved) = if op == SAddOverflow { (IAdd, SLt) } else { (ISub, SGt) };
            let result = r.value(combine, &[a, b]);
            let (moved, is_negative) = (r.value(moved, &[result, a]), r.slt(b, 0));
            [result, r.xor(moved, is_negative)]
        }
        UMulOverflow => {
            let (low, high) = r.umul_extended(a, b);
            [low, r.ine(high, 0)]
        }
        _ => {
            let (low, high) = r.smul_extended(a, b);
            let sign = r.sign_mask(low);
            [low, r.ine(high, sign)]
        }
    }
}

pub(super) fn saturating(r: &mut Rewriter, op: AluOp, a: Value, b: Value) -> Value {
    use AluOp::*;
    let (wrapped, overflows) = match op {
        UAddSat => r.uadd_overflow(a, b),
        SAddSat => r.sadd_overflow(a, b),
        USubSat => r.usub_overflow(a, b),
        SSubSat => r.ssub_overflow(a, b),
        UMulSat => r.umul_overflow(a, b),
        SMulSat => r.smul_overflow(a, b),
        UShlSat => shift_overflowing(r, UShr, a, b),
        _ => shift_overflowing(r, SShr, a, b),
    };
    let bits = r.bits_of(a);
    let limit = match op {
        USubSat => r.number_like(Number::ZERO, a),
        UAddSat | UMulSat | UShlSat => r.number_like(Number::ones(bits), a),
        _ => {
            // What overflows has the sign of `a`, unless it is a product.
            let signed_like_result = if op == SMulSat { r.ixor(a, b) } else { a };
            let (sign, most) = (r.sign_mask(signed_like_result), r.number_like(Number::ones(bits - 1), a));
            r.ixor(sign, most)
        }
    };
    r.pick(overflows, limit, wrapped)
}

/// `a << count` for any count, and whether shifting `back` fails to give `a`.
fn shift_overflowing(r: &mut Rewriter, back: AluOp, a: Value, count: Value) -> (Value, Value) {
    let (count_type, count_bits) = (r.type_of(count), r.bits_of(count));
    let roomy = with_bits(r.types_mut(), count_type, count_bits.max(32));
    let count = r.resize(count, roomy, Extension::Zero);
    let last = r.bits_of(a) - 1;
    let (is_too_far, count) = (r.ugt(count, last), r.umin(count, last));
    let shifted = r.shl(a, count);
    let restored = r.value(back, &[shifted, count]);
    let (loses_bits, has_bits) = (r.ine(restored, a), r.ine(a, 0));
    let loses_all = r.and(is_too_far, has_bits);
    (shifted, r.or(loses_bits, loses_all))
}

pub(super) fn multiply_extended(r: &mut Rewriter, op: AluOp, a: Value, b: Value) -> [Value; 2] {
    if op == AluOp::SMulExtended {
        // A negative factor counts for 2^width too much in the unsigned product.
        let (low, mut high) = r.umul_extended(a, b);
        for (factor, other) in [(a, b), (b, a)] {
            let sign = r.sign_mask(factor);
            let excess = r.iand(sign, other);
            high = r.isub(high, excess);
        }
        return [low, high];
    }
    let (ty, bits) = (r.type_of(a), r.bits_of(a));
    if bits % 2 == 1 {
        let even = with_bits(r.types_mut(), ty, bits + 1);
        let (a, b) = (r.resize(a, even, Extension::Zero), r.resize(b, even, Extension::Zero));
        let [low, high] = multiply_extended(r, op, a, b);
        let high = r.funnel(high, low, bits);
        return [low, high].map(|half| r.resize(half, ty, Extension::Any));
    }
    let half = bits / 2;
    let mask = r.number_like(Number::ones(half), a);
    let halves = |r: &mut Rewriter, value| [r.iand(value, mask), r.shift(AluOp::UShr, value, half)];
    let multiply_add = |r: &mut Rewriter, x, y, addend| {
        let product = r.imul(x, y);
        r.iadd(product, addend)
    };
    let ([a_low, a_high], [b_low, b_high]) = (halves(r, a), halves(r, b));
    let lowest = r.imul(a_low, b_low);
    let carry = r.shift(AluOp::UShr, lowest, half);
    let middle = multiply_add(r, a_high, b_low, carry);
    let [middle_low, middle_high] = halves(r, middle);
    let middle = multiply_add(r, a_low, b_high, middle_low);
    let carry = r.shift(AluOp::UShr, middle, half);
    let high = multiply_add(r, a_high, b_high, middle_high);
    [r.imul(a, b), r.iadd(high, carry)]
}

pub(super) fn selecting(r: &mut Rewriter, op: AluOp, operands: &[Value]) -> Value {
    use AluOp::*;
    let a = operands[0];
    match op {
        UClamp | SClamp => {
            let (raise, lower) = if op == UClamp { (UMax, UMin) } else { (SMax, SMin) };
            let raised = r.value(raise, &[a, operands[1]]);
            r.value(lower, &[raised, operands[2]])
        }
        SAbs => {
            let (is_negative, negated) = (r.slt(a, 0), r.ineg(a));
            r.select(is_negative, negated, a)
        }
        SSign => {
            let (is_positive, one, sign) = (r.sgt(a, 0), r.number_like(Number::ones(1), a), r.sign_mask(a));
            r.select(is_positive, one, sign)
        }
        _ => {
            let keeps_first = match op {
                UMin => ULt,
                UMax => UGt,
                SMin => SLt,
                _ => SGt,
            };
            let keeps_first = r.value(keeps_first, operands);
            r.pick(keeps_first, a, operands[1])
        }
    }
}

pub(super) fn bit_field(r: &mut Rewriter, op: AluOp, operands: &[Value]) -> Value {
    let (base, bits) = (operands[0], r.bits_of(operands[0]));
    let [offset, count] =
        [2, 1].map(|back| r.resize(operands[operands.len() - back], Type::U32, Extension::Zero));
    // An empty field may lie at the very top, and would make both shifts too long.
    let (offset, spare) = (r.umin(offset, bits - 1), r.isub(bits, count));
    let (spare, is_empty) = (r.umin(spare, bits - 1), r.ieq(count, 0));
    let [offset, spare] = [offset, spare].map(|scalar| r.broadcast_like(scalar, base));
    if op == AluOp::BitFieldInsert {
        let ones = r.number_like(Number::ones(bits), base);
        let mask = r.ushr(ones, spare);
        let (mask, field) = (r.shl(mask, offset), r.shl(operands[1], offset));
        let differences = r.ixor(base, field);
        let changes = r.iand(differences, mask);
        let inserted = r.ixor(base, changes);
        return r.select(is_empty, base, inserted);
    }
    let above = r.isub(spare, offset);
    let at_top = r.shl(base, above);
    let field = r.value(if op == AluOp::UBitField { AluOp::UShr } else { AluOp::SShr }, &[at_top, spare]);
    r.select(is_empty, 0, field)
}

pub(super) fn search(r: &mut Rewriter, op: AluOp, a: Value) -> Value {
    let (ty, bits) = (r.type_of(a), r.bits_of(a));
    match op {
        AluOp::Clz => {
            let highest = r.ufind_msb(a);
            r.isub(bits - 1, highest)
        }
        // The -1 that stands for no bit is at least the width, read as unsigned.
        AluOp::Ctz => {
            let lowest = r.find_lsb(a);
            r.umin(lowest, bits)
        }
        AluOp::FindLsb => {
            let less = r.isub(a, 1);
            let through_lowest = r.ixor(a, less);
            let count = r.bit_count(through_lowest, ty);
            let (index, is_zero) = (r.isub(count, 1), r.ieq(a, 0));
            r.select(is_zero, -1, index)
        }
        AluOp::SFindMsb => {
            let sign = r.sign_mask(a);
            let differing = r.ixor(a, sign);
            r.ufind_msb(differing)
        }
        _ => {
            let through_highest = doublings(1, bits).fold(a, |smeared, count| {
                let lower = r.shift(AluOp::UShr, smeared, count);
                r.ior(smeared, lower)
            });
            let count = r.bit_count(through_highest, ty);
            r.isub(count, 1)
        }
    }
}

/// `first`, twice that and so on, below `limit`.
fn doublings(first: u32, limit: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(first), |size| Some(size * 2)).take_while(move |&size| size < limit)
}

/// The mask of every other group of `size` bits, the lowest among them.
fn alternate_groups(r: &mut Rewriter, size: u32, like: Value) -> Value {
    r.number_like(Number::from_fn(r.bits_of(like), |bit| (bit / size).is_multiple_of(2)), like)
}

/// Adds neighbouring counts in groups that double in size.
pub(super) fn bit_count(r: &mut Rewriter, a: Value, ty: Type) -> Value {
    let count = doublings(1, r.bits_of(a)).fold(a, |counts, size| {
        let (mask, upper) = (alternate_groups(r, size, a), r.shift(AluOp::UShr, counts, size));
        let (lower, upper) = (r.iand(counts, mask), r.iand(upper, mask));
        r.iadd(lower, upper)
    });
    r.resize(count, ty, Extension::Zero)
}

/// Reverses the order of the groups of `unit` bits, by swapping neighbours in groups that double in size.
pub(super) fn reverse(r: &mut Rewriter, a: Value, unit: u32) -> Value {
    let (ty, bits) = (r.type_of(a), r.bits_of(a));
    let whole = r.types_mut().unsigned_like(ty, bits.next_power_of_two());
    let padded = r.resize(a, whole, Extension::Zero);
    let reversed = doublings(unit, bits).fold(padded, |value, size| {
        let (mask, upper) = (alternate_groups(r, size, value), r.shift(AluOp::UShr, value, size));
        let (lower, upper) = (r.iand(value, mask), r.iand(upper, mask));
        let raised = r.shift(AluOp::Shl, lower, size);
        r.ior(raised, upper)
    });
    let lowered = r.shift(AluOp::UShr, reversed, bits.next_power_of_two() - bits);
    r.resize(lowered, ty, Extension::Any)
}
