//! Rounds a double to a whole number, in integers.
//!
//! ```text
//! %y: f64 = trunc %x  =>  %fraction = the mask of the bits of %x that are worth less than 1
//!                         %y = bitcast (iand (bitcast %x), (inot %fraction))
//! ```
//!
//! To round away from zero, the magnitude is raised before the mask is applied, and a carry runs on into the exponent.
//! A magnitude below 1 has no bit to keep, and becomes 0 or 1. No step depends on the device's rounding mode.

use tepui_ir::{AluOp, Error, Values};

use super::format::Format;
use super::formulas;
use crate::legalize::rewrite::{Operation, Rewriter};

pub(super) fn expand(r: &mut Rewriter, alu: &Operation) -> Result<Values, Error> {
    use AluOp::*;
    if matches!(alu.op, Fract | Modf) {
        return Ok(formulas::by_formula(r, alu));
    }
    let (format, bits) = (Format::DOUBLE, r.float_bits(alu.operands[0]));
    let (sign, magnitude) = (r.iand(bits, format.sign()), r.magnitude_bits(format, bits)?);
    let (field, places) = (r.exponent_field(format, magnitude), format.fraction_bits as i32);
    let count = r.isub(format.bias() + places, field);
    let count = r.sclamp(count, 0, places);
    let ty = r.type_of(bits);
    let (zero, ones) = (r.const_zero(ty), r.const_int(ty, -1));
    let whole = r.shl(ones, count);
    let fraction = r.inot(whole);
    let (raised, reaches_one) = match alu.op {
        Trunc => (magnitude, None),
        Floor | Ceil => {
            let goes_out = if alu.op == Floor { r.slt(bits, 0) } else { r.sge(bits, 0) };
            let (increment, is_nonzero) = (r.select(goes_out, fraction, zero), r.ine(magnitude, 0));
            (r.iadd(magnitude, increment), Some(r.and(goes_out, is_nonzero)))
        }
        _ => {
            // Just under a half, and one more if the whole part is odd.
            let (below_half, units) = (r.ushr(fraction, 1), r.ushr(magnitude, count));
            let has_fraction = r.iand(fraction, 1);
            let parity = r.iand(units, has_fraction);
            let increment = r.iadd(below_half, parity);
            (r.iadd(magnitude, increment), Some(r.ugt(magnitude, format.power_of_two(-1))))
        }
    };
    let small = reaches_one.map_or(zero, |holds| r.select(holds, format.power_of_two(0), zero));
    let (is_small, large) = (r.slt(field, format.bias()), r.iand(raised, whole));
    let rounded = r.select(is_small, small, large);
    let rounded = r.ior(rounded, sign);
    Ok(r.float_with_bits(format, rounded).into())
}
