//! Reads bytes as numbers, to compare and to show them.

use std::fmt;

use crate::texel::decode_float;

/// The kind of number that an expectation's bytes stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reading {
    /// Single bytes, which are shown in hex.
    Bytes,
    /// `u32`s.
    U32,
    /// `i32`s.
    I32,
    /// `f32`s.
    F32,
    /// `u8`s.
    U8,
    /// `i8`s.
    I8,
    /// `u16`s.
    U16,
    /// `i16`s.
    I16,
    /// `f16`s.
    F16,
    /// `u64`s.
    U64,
    /// `i64`s.
    I64,
    /// `f64`s.
    F64,
}

impl Reading {
    /// The bytes of one number.
    pub(crate) fn size(self) -> usize {
        match self {
            Self::Bytes | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// The whole numbers in these bytes.
    pub(crate) fn numbers(self, bytes: &[u8]) -> impl Iterator<Item = Number> {
        bytes.chunks_exact(self.size()).map(move |bytes| Number {
            reading: self,
            bits: bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        })
    }

    /// Those numbers as text, in brackets unless there is one.
    pub(super) fn list(self, bytes: &[u8]) -> String {
        match &self.numbers(bytes).map(|number| number.to_string()).collect::<Vec<_>>()[..] {
            [only] => only.clone(),
            several => format!("[{}]", several.join(", ")),
        }
    }
}

/// One number. It is kept as bits, since an `f64` cannot hold every 64-bit integer.
#[derive(Clone, Copy)]
pub(crate) struct Number {
    reading: Reading,
    bits: u64,
}

impl Number {
    /// Whether it is at most `tolerance` from another of its kind. A NaN is near nothing.
    pub(crate) fn is_within(self, tolerance: f64, other: Self) -> bool {
        match self.float().zip(other.float()) {
            Some((a, b)) => a == b || (a - b).abs() <= tolerance,
            None => self.integer().abs_diff(other.integer()) <= tolerance as u128,
        }
    }

    fn width(self) -> u32 {
        8 * self.reading.size() as u32
    }

    fn float(self) -> Option<f64> {
        let is_float = matches!(self.reading, Reading::F16 | Reading::F32 | Reading::F64);
        is_float.then(|| decode_float(self.bits, self.width()))
    }

    fn integer(self) -> i128 {
        let (bits, unused) = (i128::from(self.bits), 128 - self.width());
        match self.reading {
            Reading::I8 | Reading::I16 | Reading::I32 | Reading::I64 => bits << unused >> unused,
            _ => bits,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.reading, self.float()) {
            (Reading::Bytes, _) => write!(f, "{:#04x}", self.bits),
            // This form has an exponent where the plain one would have hundreds of digits.
            (Reading::F64, Some(number)) => write!(f, "{number:?}"),
            (_, Some(number)) => write!(f, "{}", number as f32),
            (_, None) => write!(f, "{}", self.integer()),
        }
    }
}
