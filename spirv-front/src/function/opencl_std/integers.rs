//! The integer functions that have no ALU op of their own, as a few that never overflow on the way.

use tepui_ir::{AluOp, Builder, Type, Value};
use tepui_spirv::opencl::Instruction as Cl;

use super::{have_one_shape, reinterpret_all};

/// Builds the function with a result of type `ty`. `None` if the operands do not fit it.
pub(super) fn build(b: &mut Builder<'_>, op: Cl, operands: &[Value], ty: Type) -> Option<Value> {
    use AluOp::*;
    let first = b.type_of(*operands.first()?);
    let are_integers = operands.iter().all(|&operand| b.types().is_int(b.type_of(operand)));
    let (types, widens) = (b.types(), matches!(op, Cl::s_upsample | Cl::u_upsample));
    let bits = types.bits(first);
    let result_fits = types.is_int(ty)
        && types.lanes(ty) == types.lanes(first)
        && types.bits(ty) == bits << u32::from(widens);
    if !(are_integers && result_fits && have_one_shape(b, operands)) {
        return None;
    }
    let is_signed =
        matches!(op, Cl::s_abs_diff | Cl::s_hadd | Cl::s_rhadd | Cl::s_mul_hi | Cl::s_mad_hi | Cl::s_mad_sat);
    let [min, max, shift_right, multiply] =
        if is_signed { [SMin, SMax, SShr, SMulExtended] } else { [UMin, UMax, UShr, UMulExtended] };
    let half_of_difference = |b: &mut Builder<'_>, x, y| {
        let (differing, one) = (b.ixor(x, y), b.const_bits(first, 1));
        b.value(shift_right, &[differing, one])
    };
    let value = match (op, &reinterpret_all(b, operands, first)[..]) {
        // A new instruction, which the result's name and decorations can go on.
        (Cl::u_abs, &[x]) => b.bitcast(x, ty),
        (Cl::s_abs_diff | Cl::u_abs_diff, &[x, y]) => {
            let (high, low) = (b.value(max, &[x, y]), b.value(min, &[x, y]));
            b.isub(high, low)
        }
        // A sum is twice the bits that both have, plus the bits that differ.
        (Cl::s_hadd | Cl::u_hadd, &[x, y]) => {
            let (both, half) = (b.iand(x, y), half_of_difference(b, x, y));
            b.iadd(both, half)
        }
        (Cl::s_rhadd | Cl::u_rhadd, &[x, y]) => {
            let (either, half) = (b.ior(x, y), half_of_difference(b, x, y));
            b.isub(either, half)
        }
        (Cl::s_mul_hi | Cl::u_mul_hi, &[x, y]) => b.inferred(multiply, &[x, y])[1],
        (Cl::s_mad_hi | Cl::u_mad_hi, &[x, y, z]) => {
            let high = b.inferred(multiply, &[x, y])[1];
            b.iadd(high, z)
        }
        (Cl::u_mad_sat, &[x, y, z]) => {
            let product = b.umul_sat(x, y);
            b.uadd_sat(product, z)
        }
        (Cl::s_mad_sat, &[x, y, z]) => signed_mad_sat(b, [x, y, z], bits),
        // For operands of more than 24 bits the result is the device's to choose.
        (Cl::s_mul24 | Cl::u_mul24, &[x, y]) => b.imul(x, y),
        (Cl::s_mad24 | Cl::u_mad24, &[x, y, z]) => {
            let product = b.imul(x, y);
            b.iadd(product, z)
        }
        (Cl::rotate, &[x, count]) => {
            let rest = b.ineg(count);
            let (left, right) = (b.iand(count, bits - 1), b.iand(rest, bits - 1));
            let (high, low) = (b.shl(x, left), b.ushr(x, right));
            b.ior(high, low)
        }
        (Cl::s_upsample | Cl::u_upsample, &[high, low]) => {
            let (high, low) = (b.uconvert(high, ty), b.uconvert(low, ty));
            let high = b.shl(high, bits);
            b.ior(high, low)
        }
        _ => return None,
    };
    Some(b.reinterpret(value, ty))
}

/// `x * y + z` in two words, since the sum may bring a product that overflows back into range.
fn signed_mad_sat(b: &mut Builder<'_>, [x, y, z]: [Value; 3], bits: u32) -> Value {
    let (product, high) = b.smul_extended(x, y);
    let (low, z_high) = (b.iadd(product, z), b.sshr(z, bits - 1));
    let (carries, high) = (b.ult(low, z), b.iadd(high, z_high));
    let carried = b.iadd(high, 1);
    let high = b.select(carries, carried, high);
    let (low_sign, sign) = (b.sshr(low, bits - 1), b.sshr(high, bits - 1));
    let (fits, limit) = (b.ieq(high, low_sign), b.ixor(sign, (1u64 << (bits - 1)) - 1));
    b.select(fits, low, limit)
}
