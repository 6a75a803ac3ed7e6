//! The [`Wire`] trait, its implementations for numbers, strings and lists, and macros that implement it for the rest.
//!
//! Each macro takes one description and makes both directions from it, so that they cannot disagree. Each also fails
//! to compile unless the description is complete. The description states every number, so no change to the order of a
//! declaration or to the value of a flag can change a file's meaning.

use super::Result;
use super::state::{Decoder, Encoder};
use crate::Name;

/// Something that has an encoding. That takes at least one byte.
pub(super) trait Wire: Sized {
    fn write(&self, encoder: &mut Encoder<'_>);
    fn read(decoder: &mut Decoder<'_>) -> Result<Self>;

    /// Writes an optional field of a record, whose mask has said already that it is not the default.
    fn write_present(&self, encoder: &mut Encoder<'_>) {
        self.write(encoder);
    }

    /// Reads what [`write_present`](Self::write_present) wrote.
    #[inline(always)]
    fn read_present(decoder: &mut Decoder<'_>) -> Result<Self> {
        Self::read(decoder)
    }
}

/// Encodes an enum as its variant's number, followed by that variant's fields.
///
/// Variants after `except` are encoded in some other way, and are never written by this.
macro_rules! variants {
    ($($name:ident {
        $($number:literal $variant:ident $(($($item:ident),+))? $({$($field:ident),+})?),* $(,)?
    } $(except $($other:ident)|+)?;)*) => {$(
        impl Wire for $name {
            fn write(&self, encoder: &mut Encoder<'_>) {
                match self {
                    $(Self::$variant $(($($item),+))? $({$($field),+})? => {
                        encoder.output.number($number);
                        $($($item.write(encoder);)+)?
                        $($($field.write(encoder);)+)?
                    })*
                    $($(Self::$other { .. })|+ => unreachable!("{self:?} has an encoding of its own"),)?
                }
            }

            #[inline]
            #[deny(unreachable_patterns, reason = "two variants must not share a number")]
            fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
                match decoder.input.number()? {
                    $($number => {
                        $($(let $item = decoder.read()?;)+)?
                        $($(let $field = decoder.read()?;)+)?
                        Ok(Self::$variant $(($($item),+))? $({$($field),+})?)
                    })*
                    number => Err(decoder.input.unknown(stringify!($name), number)),
                }
            }
        }
    )*};
}

/// Encodes a struct as a mask, its required fields, and those of its optional fields that differ from their defaults.
///
/// The optional fields follow the semicolon, each with its bit in the mask. A new field must be optional, with a default
/// that means what files without it meant.
macro_rules! records {
    ($($name:ident { $($required:ident),*; $($bit:literal $optional:ident),* $(,)? })*) => {$(
        impl Wire for $name {
            fn write(&self, encoder: &mut Encoder<'_>) {
                let Self { $($required,)* $($optional,)* } = self;
                encoder.output.number(0 $(| u64::from(!$crate::binary::wire::is_default($optional)) << $bit)*);
                $($required.write(encoder);)*
                $(if !$crate::binary::wire::is_default($optional) {
                    $optional.write_present(encoder);
                })*
            }

            #[inline]
            fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
                let mask = decoder.input.number()?;
                // Most records have no optional field, and one test then stands for all.
                if mask == 0 {
                    return Ok(Self { $($required: decoder.read()?,)* $($optional: Default::default(),)* });
                } else if mask & !const { $crate::binary::wire::mask_of(&[$($bit),*]) } != 0 {
                    return Err(decoder.input.unknown(stringify!($name), mask));
                }
                Ok(Self {
                    $($required: decoder.read()?,)*
                    $($optional: if mask >> $bit & 1 != 0 { Wire::read_present(decoder)? } else { Default::default() },)*
                })
            }
        }
    )*};
}

/// Encodes a set of flags as a mask, in which each named flag has the bit that is given here.
macro_rules! flag_sets {
    ($($name:ident { $($bit:literal $flag:ident),* $(,)? })*) => {$(
        const _: () = {
            let (declared, mut index) = (<$name as bitflags::Flags>::FLAGS, 0);
            let numbered = $name::empty()$(.union($name::$flag))*;
            while index < declared.len() {
                let is_numbered = declared[index].name().is_empty() || numbered.contains(*declared[index].value());
                assert!(is_numbered, concat!("a flag of `", stringify!($name), "` has no bit in the binary form"));
                index += 1;
            }
        };

        impl Wire for $name {
            fn write(&self, encoder: &mut Encoder<'_>) {
                encoder.output.number(0 $(| u64::from(self.contains(Self::$flag)) << $bit)*);
            }

            #[inline]
            fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
                let mask = decoder.input.number()?;
                if mask & !const { $crate::binary::wire::mask_of(&[$($bit),*]) } != 0 {
                    return Err(decoder.input.unknown(stringify!($name), mask));
                }
                Ok(Self::empty() $(| if mask >> $bit & 1 != 0 { Self::$flag } else { Self::empty() })*)
            }
        }
    )*};
}

pub(super) fn is_default<T: Default + PartialEq>(field: &T) -> bool {
    *field == T::default()
}

/// The mask with these bits, which must all differ.
pub(super) const fn mask_of(bits: &[u32]) -> u64 {
    let [bit, rest @ ..] = bits else { return 0 };
    let others = mask_of(rest);
    assert!(others >> *bit & 1 == 0, "two flags or fields share a bit");
    others | 1 << *bit
}

macro_rules! unsigned {
    ($($integer:ty),*) => {$(
        impl Wire for $integer {
            fn write(&self, encoder: &mut Encoder<'_>) {
                encoder.output.number((*self).into());
            }

            #[inline(always)]
            fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
                let number = decoder.input.number()?;
                number.try_into().map_err(|_| decoder.input.malformed("a number is too large for its field"))
            }
        }
    )*};
}

unsigned!(u8, u16, u32, u64);

/// Zigzag encoding: the sign is the lowest bit, so that a small negative number is short.
impl Wire for i32 {
    fn write(&self, encoder: &mut Encoder<'_>) {
        ((self << 1 ^ self >> 31) as u32).write(encoder);
    }

    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        let number: u32 = decoder.read()?;
        Ok((number >> 1) as i32 ^ -((number & 1) as i32))
    }
}

impl Wire for bool {
    fn write(&self, encoder: &mut Encoder<'_>) {
        encoder.output.number((*self).into());
    }

    #[inline(always)]
    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        let number = decoder.input.number()?;
        decoder.input.require(number <= 1, "a boolean is neither 0 nor 1").map(|()| number == 1)
    }

    fn write_present(&self, _: &mut Encoder<'_>) {}

    #[inline(always)]
    fn read_present(_: &mut Decoder<'_>) -> Result<Self> {
        Ok(true)
    }
}

impl Wire for Name {
    fn write(&self, encoder: &mut Encoder<'_>) {
        encoder.output.string(self);
    }

    #[inline]
    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.input.string().map(Self::from)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn write(&self, encoder: &mut Encoder<'_>) {
        self.is_some().write(encoder);
        self.write_present(encoder);
    }

    #[inline(always)]
    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        if decoder.read()? { Self::read_present(decoder) } else { Ok(None) }
    }

    fn write_present(&self, encoder: &mut Encoder<'_>) {
        self.iter().for_each(|inner| inner.write(encoder));
    }

    #[inline(always)]
    fn read_present(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.read().map(Some)
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn write(&self, encoder: &mut Encoder<'_>) {
        encoder.list(self);
    }

    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        let count = decoder.input.count()?;
        let mut items = Self::with_capacity(count);
        for _ in 0..count {
            items.push(decoder.read()?);
        }
        Ok(items)
    }
}

impl<T: Wire + Copy + Default, const N: usize> Wire for [T; N] {
    fn write(&self, encoder: &mut Encoder<'_>) {
        self.iter().for_each(|item| item.write(encoder));
    }

    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        let mut items = [T::default(); N];
        for item in &mut items {
            *item = decoder.read()?;
        }
        Ok(items)
    }
}
