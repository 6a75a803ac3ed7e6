//! Floats as a sign, an exponent and a significand, and the rounding that packs them again.

use tepui_ir::{AluOp, Error, Rounding, Type, Value};

use crate::legalize::floats::format::Format;
use crate::legalize::rewrite::Rewriter;
use crate::legalize::type_rules::WORD;
use crate::legalize::widen::Extension;

/// A finite number.
#[derive(Clone, Copy)]
pub(super) struct Finite {
    pub(super) is_negative: Value,
    /// An `i32`. The significand's top bit is worth 2 to this power.
    pub(super) exponent: Value,
    /// An unsigned integer of any width. Its lowest bit is *sticky*: it is set if any bits below it have been lost.
    pub(super) significand: Value,
}

/// A number of any class.
#[derive(Clone, Copy)]
pub(super) struct Unpacked {
    /// Its sign, and its value unless it is infinite or NaN.
    pub(super) finite: Finite,
    pub(super) is_zero: Value,
    pub(super) is_infinite: Value,
    pub(super) is_nan: Value,
}

impl Unpacked {
    /// An operand. Its significand's top bit is set, unless it is zero or denormal.
    pub(super) fn of(r: &mut Rewriter, format: Format, float: Value) -> Result<Self, Error> {
        let bits = r.float_bits(float);
        let magnitude = r.magnitude_bits(format, bits)?;
        let field = r.exponent_field(format, magnitude);
        let shifted = r.shl(magnitude, format.bits - 1 - format.fraction_bits);
        let (is_denormal, normal) = (r.ieq(field, 0), r.ior(shifted, format.sign()));
        let field = r.smax(field, 1);
        let finite = Finite {
            is_negative: r.slt(bits, 0),
            exponent: r.isub(field, format.bias()),
            significand: r.select(is_denormal, shifted, normal),
        };
        Ok(Self {
            finite,
            is_zero: r.ieq(magnitude, 0),
            is_infinite: r.ieq(magnitude, format.infinity()),
            is_nan: r.ugt(magnitude, format.infinity()),
        })
    }

    /// The same class of number, with another finite value.
    pub(super) fn with_finite(self, finite: Finite) -> Self {
        Self { finite, ..self }
    }

    /// The bits of the float that it rounds to, in at least a word.
    pub(super) fn rounded(self, r: &mut Rewriter, format: Format) -> Result<Value, Error> {
        let magnitude = self.finite.rounded_magnitude(r, format)?;
        let magnitude = r.select(self.is_infinite, format.infinity(), magnitude);
        let number = self.finite.signed(r, format, magnitude);
        Ok(r.select(self.is_nan, format.nan(), number))
    }
}

impl Finite {
    /// The same number, with its significand's top bit set unless that is zero.
    pub(super) fn normalized(self, r: &mut Rewriter) -> Self {
        let (nonzero, ty) = (r.ior(self.significand, 1), r.shaped_like(Type::I32, self.significand));
        let top = r.ufind_msb(nonzero);
        let top = r.resize(top, ty, Extension::Any);
        let last = r.bits_of(nonzero) - 1;
        let count = r.isub(last, top);
        Self { exponent: r.isub(self.exponent, count), significand: r.shl(self.significand, count), ..self }
    }

    /// The same number, with a significand of this width.
    pub(super) fn resized(self, r: &mut Rewriter, bits: u32) -> Self {
        let (old, shape) = (r.bits_of(self.significand), r.type_of(self.significand));
        let ty = r.types_mut().unsigned_like(shape, bits);
        let significand = if bits >= old {
            let wide = r.resize(self.significand, ty, Extension::Zero);
            r.shift(AluOp::Shl, wide, bits - old)
        } else {
            let (kept, lost) = (r.ushr(self.significand, old - bits), r.shl(self.significand, bits));
            let kept = r.resize(kept, ty, Extension::Any);
            with_sticky(r, kept, lost)
        };
        Self { significand, ..self }
    }

    /// The same number, with this exponent, which must not be less than its own.
    pub(super) fn aligned_to(self, r: &mut Rewriter, exponent: Value) -> Self {
        let (count, last) = (r.isub(exponent, self.exponent), r.bits_of(self.significand) - 1);
        let count = r.umin(count, last);
        let kept = r.ushr(self.significand, count);
        let restored = r.shl(kept, count);
        let lost = r.ixor(restored, self.significand);
        Self { exponent, significand: with_sticky(r, kept, lost), ..self }
    }

    /// The bits of the float that it rounds to, in at least a word.
    pub(super) fn rounded(self, r: &mut Rewriter, format: Format) -> Result<Value, Error> {
        let magnitude = self.rounded_magnitude(r, format)?;
        Ok(self.signed(r, format, magnitude))
    }

    fn signed(self, r: &mut Rewriter, format: Format, magnitude: Value) -> Value {
        let negative = r.ior(magnitude, format.sign());
        r.select(self.is_negative, negative, magnitude)
    }

    fn rounded_magnitude(self, r: &mut Rewriter, format: Format) -> Result<Value, Error> {
        let (bits, least_exponent) = (format.bits.max(WORD), 1 - format.bias());
        let normal = self.normalized(r).resized(r, bits);
        let exponent = r.smax(normal.exponent, least_exponent);
        let significand = normal.aligned_to(r, exponent).significand;
        let (ty, dropped) = (r.type_of(significand), bits - 1 - format.fraction_bits);
        let below_unit = (1u64 << dropped) - 1;
        let (kept, rest) = (r.ushr(significand, dropped), r.iand(significand, below_unit));

        // What is added to the dropped bits before they go, and the greatest result.
        let (infinity, zero) = (r.const_bits(ty, format.infinity()), r.const_zero(ty));
        let (increment, limit) = match r.rounding()? {
            Rounding::TowardZero => (zero, r.const_bits(ty, format.infinity() - 1)),
            mode @ (Rounding::Up | Rounding::Down) => {
                let goes_out = if mode == Rounding::Up { r.not(self.is_negative) } else { self.is_negative };
                (r.select(goes_out, below_unit, zero), r.select(goes_out, infinity, format.infinity() - 1))
            }
            _ => {
                let parity = r.iand(kept, 1);
                (r.iadd(parity, below_unit / 2), infinity)
            }
        };
        let raised = r.iadd(rest, increment);
        let carry = r.ushr(raised, dropped);
        let kept = r.iadd(kept, carry);

        // The leading 1 of a normal number adds 1 to this field, and so does a carry out of the significand.
        let field = r.smin(exponent, format.bias() + 1);
        let field = r.isub(field, least_exponent);
        let field = r.resize(field, ty, Extension::Zero);
        let placed = r.shl(field, format.fraction_bits);
        let packed = r.iadd(placed, kept);
        let mut vanishes = r.ieq(self.significand, 0);
        if r.flushes(format)? {
            let is_denormal = r.ult(packed, format.least_normal());
            vanishes = r.or(vanishes, is_denormal);
        }
        let held = r.umin(packed, limit);
        Ok(r.select(vanishes, zero, held))
    }
}

/// `kept`, with its lowest bit set if `lost` is not 0.
pub(super) fn with_sticky(r: &mut Rewriter, kept: Value, lost: Value) -> Value {
    let (is_inexact, ty) = (r.ine(lost, 0), r.type_of(kept));
    let sticky = r.bool_to_int(is_inexact, ty);
    r.ior(kept, sticky)
}
