//! The fields of IEEE 754's formats, and the way between a float and its bits.

use tepui_ir::{AluOp, Denormals, Error, Rounding, Type, Value};

use crate::legalize::rewrite::Rewriter;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::legalize) struct Format {
    pub(super) scalar: Type,
    pub(super) bits: u32,
    /// The significand's bits, without the leading 1 that is not stored.
    pub(super) fraction_bits: u32,
}

impl Format {
    pub(super) const HALF: Self = Self { scalar: Type::F16, bits: 16, fraction_bits: 10 };
    pub(in crate::legalize) const SINGLE: Self = Self { scalar: Type::F32, bits: 32, fraction_bits: 23 };
    pub(in crate::legalize) const DOUBLE: Self = Self { scalar: Type::F64, bits: 64, fraction_bits: 52 };

    /// The format of a scalar or of a vector's lanes, if it is one of the three.
    pub(super) fn of_type(r: &Rewriter, ty: Type) -> Option<Self> {
        [Self::HALF, Self::SINGLE, Self::DOUBLE].into_iter().find(|it| it.scalar == r.types().scalar(ty))
    }

    /// The format of an operand of arithmetic. The other formats can only be converted.
    pub(super) fn of(r: &Rewriter, value: Value) -> Result<Self, Error> {
        let ty = r.type_of(value);
        let refusal = || Error::unsupported(format!("this operation on {}", r.types().display(ty)));
        Self::of_type(r, ty).ok_or_else(refusal)
    }

    /// The exponent field of 1.0.
    pub(super) fn bias(self) -> i32 {
        (1 << (self.bits - self.fraction_bits - 2)) - 1
    }

    /// The exponent field of the infinities and of NaN.
    pub(super) fn top_exponent(self) -> i32 {
        2 * self.bias() + 1
    }

    pub(super) fn sign(self) -> u64 {
        1 << (self.bits - 1)
    }

    /// The bits of 2 to this power, which must be normal.
    pub(super) fn power_of_two(self, exponent: i32) -> u64 {
        ((exponent + self.bias()) as u64) << self.fraction_bits
    }

    pub(super) fn least_normal(self) -> u64 {
        1 << self.fraction_bits
    }

    pub(super) fn infinity(self) -> u64 {
        self.power_of_two(self.bias() + 1)
    }

    /// The NaN that the interpreter's arithmetic gives too.
    pub(super) fn nan(self) -> u64 {
        self.infinity() | self.least_normal() >> 1
    }
}

impl Rewriter<'_> {
    /// The number as a constant of the type of `like`.
    pub(super) fn float_like(&mut self, number: f64, like: Value) -> Value {
        let ty = self.type_of(like);
        self.const_float(ty, number).expect("the formats that have arithmetic have constants")
    }

    /// A float's bits, as an unsigned integer.
    pub(super) fn float_bits(&mut self, float: Value) -> Value {
        let (ty, bits) = (self.type_of(float), self.bits_of(float));
        let integer = self.types_mut().unsigned_like(ty, bits);
        match (self.as_bits(float), self.match_alu(float, AluOp::Bitcast)) {
            (Some(bits), _) => self.const_bits(integer, bits),
            (_, Some([source])) if self.type_of(source) == integer => source,
            _ => self.bitcast(float, integer),
        }
    }

    /// The float that has these bits.
    pub(super) fn float_with_bits(&mut self, format: Format, bits: Value) -> Value {
        let ty = self.shaped_like(format.scalar, bits);
        self.bitcast(bits, ty)
    }

    /// A float's bits without the sign. A denormal's are 0 if the instruction flushes those.
    pub(super) fn magnitude_bits(&mut self, format: Format, bits: Value) -> Result<Value, Error> {
        let magnitude = self.iand(bits, format.sign() - 1);
        if !self.flushes(format)? {
            return Ok(magnitude);
        }
        let is_denormal = self.ult(magnitude, format.least_normal());
        Ok(self.select(is_denormal, 0, magnitude))
    }

    /// The exponent field of a float with no sign, as an `i32`.
    pub(super) fn exponent_field(&mut self, format: Format, magnitude: Value) -> Value {
        let (field, ty) =
            (self.ushr(magnitude, format.fraction_bits), self.shaped_like(Type::I32, magnitude));
        self.zero_extend(field, ty)
    }

    /// Whether the instruction must flush the denormals of this format. Its modes are for the narrowest that it has.
    pub(super) fn flushes(&self, format: Format) -> Result<bool, Error> {
        let is_narrowest = self.float_format_of(self.current()).is_some_and(|it| it.bits() == format.bits);
        match self.flags(self.current()).denormals().filter(|_| is_narrowest) {
            Some(Denormals::OfEntryPoint) => Err(unknown_modes()),
            mode => Ok(mode == Some(Denormals::Flush)),
        }
    }

    /// How the instruction rounds, where integers must do it.
    pub(super) fn rounding(&self) -> Result<Rounding, Error> {
        match self.flags(self.current()).rounding() {
            Some(Rounding::OfEntryPoint) => Err(unknown_modes()),
            mode => Ok(mode.unwrap_or(Rounding::NearestEven)),
        }
    }
}

fn unknown_modes() -> Error {
    Error::unsupported("computing a float in integers for entry points whose float modes differ")
}
