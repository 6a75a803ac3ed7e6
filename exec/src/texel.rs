//! How the components of a texel are encoded.

use tepui_ir::{FloatFormat, ImageFormat};

use crate::memory::low_bits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Unorm,
    Snorm,
    Float,
    Unsigned,
    Signed,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Format {
    /// The bits of each component, lowest first, and 0 for those that it lacks.
    widths: [u32; 4],
    pub(crate) encoding: Encoding,
}

/// A component, as a shader sees it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Component {
    Float(f64),
    /// Extended to 64 bits, by the format's signedness.
    Integer(u64),
}

impl Format {
    /// Reads the format from its name, as in `Rg16Snorm`.
    pub(crate) fn of(format: ImageFormat) -> Option<Self> {
        use Encoding::*;
        match format {
            ImageFormat::R11fG11fB10f => return Some(Self { widths: [11, 11, 10, 0], encoding: Float }),
            ImageFormat::Rgb10A2 => return Some(Self { widths: [10, 10, 10, 2], encoding: Unorm }),
            ImageFormat::Rgb10a2ui => return Some(Self { widths: [10, 10, 10, 2], encoding: Unsigned }),
            _ => {}
        }
        let name = format.name()?;
        let is_digit = |c: char| c.is_ascii_digit();
        let (count, end) = (name.find(is_digit)?, name.rfind(is_digit)? + 1);
        let suffixes = [("", Unorm), ("Snorm", Snorm), ("f", Float), ("ui", Unsigned), ("i", Signed)];
        let (_, encoding) = suffixes.into_iter().find(|(suffix, _)| *suffix == &name[end..])?;
        let width = name[count..end].parse().ok()?;
        Some(Self { widths: std::array::from_fn(|index| if index < count { width } else { 0 }), encoding })
    }

    pub(crate) fn size(self) -> usize {
        self.widths.iter().sum::<u32>() as usize / 8
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self.encoding, Encoding::Unsigned | Encoding::Signed)
    }

    /// A component's first bit and its width.
    pub(crate) fn field(self, index: usize) -> (u32, u32) {
        (self.widths[..index].iter().sum(), self.widths[index])
    }

    /// A component that the format lacks is 0, or 1 if it is alpha.
    pub(crate) fn decode(self, index: usize, bits: u64) -> Component {
        let (width, is_alpha) = (self.widths[index], u8::from(index == 3));
        let signed = || (bits << (64 - width)) as i64 >> (64 - width);
        Component::Float(match self.encoding {
            _ if width == 0 && self.is_integer() => return Component::Integer(is_alpha.into()),
            _ if width == 0 => is_alpha.into(),
            Encoding::Unsigned => return Component::Integer(bits),
            Encoding::Signed => return Component::Integer(signed() as u64),
            Encoding::Unorm => bits as f64 / low_bits(width) as f64,
            Encoding::Snorm => (signed() as f64 / low_bits(width - 1) as f64).max(-1.0),
            // The small floats are halves with no sign and a shorter fraction.
            Encoding::Float if width < 16 => decode_float(bits << (15 - width), 16),
            Encoding::Float => decode_float(bits, width),
        })
    }

    pub(crate) fn encode(self, index: usize, component: Component) -> u64 {
        let width = self.widths[index];
        let scaled =
            |value: f64, least, bits| (value.clamp(least, 1.0) * low_bits(bits) as f64).round_ties_even();
        let bits = match (component, self.encoding) {
            _ if width == 0 => 0,
            (Component::Integer(bits), _) => bits,
            (Component::Float(value), Encoding::Unorm) => scaled(value, 0.0, width) as u64,
            (Component::Float(value), Encoding::Snorm) => scaled(value, -1.0, width - 1) as i64 as u64,
            (Component::Float(value), _) if width < 16 => encode_float(value.max(0.0), 16) >> (15 - width),
            (Component::Float(value), _) => encode_float(value, width),
        };
        bits & low_bits(width)
    }
}

/// Checks that an image of this format and `size` takes `bytes` bytes. The error is meant to follow its name.
pub(crate) fn check_size(format: ImageFormat, size: [u32; 3], bytes: usize) -> Result<(), String> {
    let format = Format::of(format).ok_or_else(|| format!("cannot have the format {format}"))?;
    match size.map(u128::from).iter().product::<u128>() * format.size() as u128 {
        0 => Err("has no texels".into()),
        needed if needed == bytes as u128 => Ok(()),
        needed => Err(format!("has {bytes} bytes, but its size and format need {needed}")),
    }
}

fn float_format(bits: u32) -> FloatFormat {
    match bits {
        16 => FloatFormat::F16,
        64 => FloatFormat::F64,
        _ => FloatFormat::F32,
    }
}

pub(crate) fn decode_float(word: u64, bits: u32) -> f64 {
    float_format(bits).decode(word).expect("the format is one of IEEE's")
}

pub(crate) fn encode_float(value: f64, bits: u32) -> u64 {
    float_format(bits).encode(value).expect("the format is one of IEEE's")
}
