//! Constants. They are interned, so equal constants of one type are one [`Value`].

use rustc_hash::FxHashSet;

use crate::{FloatFormat, Module, Type, TypeKind, Value, Values};

/// The contents of a constant.
///
/// Each constant has one form: scalars, vectors and matrices are never [`Constant::Zero`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Constant {
    /// The bits of a boolean, a float or an integer of up to 64 bits. Bits past the width are 0.
    Scalar(u64),
    /// The bits of a wider integer, low word first. Bits past the width are 0.
    Wide([u64; 4]),
    /// One constant for each lane, column, element or member. Some may be undefined.
    Composite(Values),
    /// An array, struct or opaque value of all zeros, or a null pointer.
    Zero,
    /// Any value at all, perhaps a different one at each use.
    Undef,
}

pub(crate) fn low_bits(word: u64, count: u32) -> u64 {
    if count >= 64 { word } else { word & ((1 << count) - 1) }
}

impl Module {
    /// The scalar with these bits, cut or zero-extended to its width. A vector has it in every lane.
    pub fn const_bits(&mut self, ty: Type, bits: u64) -> Value {
        match self.types().kind(ty) {
            TypeKind::Vector { .. } | TypeKind::Int { bits: 65.., .. } => {
                self.const_wide(ty, [bits, 0, 0, 0])
            }
            _ => self.intern_constant(ty, Constant::Scalar(low_bits(bits, self.types().bits(ty)))),
        }
    }

    /// As [`const_bits`](Self::const_bits), from 256 bits with the low word first.
    pub fn const_wide(&mut self, ty: Type, words: [u64; 4]) -> Value {
        match self.types().kind(ty) {
            TypeKind::Vector { element, lanes, .. } => {
                let lane = self.const_wide(element, words);
                self.const_composite(ty, &vec![lane; lanes as usize])
            }
            TypeKind::Int { bits: bits @ 65.., .. } => {
                let cut = |i: usize| low_bits(words[i], bits.saturating_sub(64 * i as u32));
                self.intern_constant(ty, Constant::Wide(std::array::from_fn(cut)))
            }
            _ => self.const_bits(ty, words[0]),
        }
    }

    /// The integer, sign-extended or cut to the type's width. A vector has it in every lane.
    pub fn const_int(&mut self, ty: Type, value: i64) -> Value {
        let fill = (value >> 63) as u64;
        self.const_wide(ty, [value as u64, fill, fill, fill])
    }

    /// The nearest float of the type, in every lane. `None` for types that [`FloatFormat::encode`] lacks.
    pub fn const_float(&mut self, ty: Type, value: f64) -> Option<Value> {
        let bits = self.types().float_format(ty)?.encode(value)?;
        Some(self.const_bits(ty, bits))
    }

    /// A `u32`.
    pub fn const_u32(&mut self, value: u32) -> Value {
        self.intern_constant(Type::U32, Constant::Scalar(value.into()))
    }

    /// A `bool`.
    pub fn const_bool(&mut self, value: bool) -> Value {
        self.intern_constant(Type::BOOL, Constant::Scalar(value.into()))
    }

    /// A vector, matrix, array or struct of these constants.
    pub fn const_composite(&mut self, ty: Type, parts: &[Value]) -> Value {
        self.intern_constant(ty, Constant::Composite(parts.into()))
    }

    /// The type's zero: 0, false, null, or a composite of those.
    pub fn const_zero(&mut self, ty: Type) -> Value {
        match self.types().kind(ty) {
            TypeKind::Matrix { column, columns, .. } => {
                let zero = self.const_zero(column);
                self.const_composite(ty, &vec![zero; columns as usize])
            }
            _ if self.types().is_primitive(ty) => self.const_bits(ty, 0),
            _ => self.intern_constant(ty, Constant::Zero),
        }
    }

    /// The type's undefined value.
    pub fn undef(&mut self, ty: Type) -> Value {
        self.intern_constant(ty, Constant::Undef)
    }

    /// Whether the value is undefined as a whole.
    #[inline]
    pub fn is_undef(&self, value: Value) -> bool {
        matches!(self.constant(value), Some(Constant::Undef))
    }

    /// Whether the value is a constant whose bits are all 0.
    pub fn is_zero(&self, value: Value) -> bool {
        self.all_leaves(value, |it| {
            matches!(it, Constant::Scalar(0) | Constant::Wide([0, 0, 0, 0]) | Constant::Zero)
        })
    }

    /// Whether the value is undefined as a whole, or is a constant whose parts all are.
    pub fn is_all_undef(&self, value: Value) -> bool {
        self.all_leaves(value, |it| matches!(it, Constant::Undef))
    }

    /// Whether the value is a constant, and everything in it that is no composite passes the test.
    fn all_leaves(&self, value: Value, test: impl Fn(&Constant) -> bool) -> bool {
        // Each part once, since nested composites can name one exponentially often.
        let (mut pending, mut seen) = (vec![value], FxHashSet::default());
        while let Some(value) = pending.pop() {
            match self.constant(value) {
                Some(Constant::Composite(parts)) => {
                    pending.extend(parts.iter().filter(|&&it| seen.insert(it)))
                }
                Some(leaf) if test(leaf) => {}
                _ => return false,
            }
        }
        true
    }

    /// The bits of a scalar constant of up to 64 bits, zero-extended.
    #[inline]
    pub fn as_bits(&self, value: Value) -> Option<u64> {
        match self.constant(value)? {
            &Constant::Scalar(bits) => Some(bits),
            _ => None,
        }
    }

    /// The bits of a scalar constant of up to 64 bits, sign-extended, as a deref reads its index.
    #[inline]
    pub fn as_signed(&self, value: Value) -> Option<i64> {
        let bits = self.as_bits(value)?;
        let spare = 64 - self.types().bits(self.type_of(value)).clamp(1, 64);
        Some((bits << spare) as i64 >> spare)
    }

    /// The value of a scalar float constant.
    pub fn as_float(&self, value: Value) -> Option<f64> {
        FloatFormat::decode(self.types().float_format(self.type_of(value))?, self.as_bits(value)?)
    }

    /// A lane, column, element or member of a constant. `None` if it is no constant or has no such part.
    pub fn const_part(&mut self, value: Value, index: u32) -> Option<Value> {
        let ty = self.types().part(self.type_of(value), index)?;
        match self.constant(value)? {
            Constant::Composite(parts) => parts.get(index as usize).copied(),
            Constant::Zero => Some(self.const_zero(ty)),
            Constant::Undef => Some(self.undef(ty)),
            Constant::Scalar(_) | Constant::Wide(_) => None,
        }
    }
}
