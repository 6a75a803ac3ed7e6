//! Converts the components of a texel to and from their bits.

use tepui_ir::{FloatFormat, TexelEncoding as Encoding, TexelLayout};

use crate::memory::low_bits;

/// A component, as a shader sees it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Component {
    Float(f64),
    /// Extended to 64 bits, by the format's signedness.
    Integer(u64),
}

/// A component that the format lacks is 0, or 1 if it is alpha.
pub(crate) fn decode(format: TexelLayout, index: usize, bits: u64) -> Component {
    let (width, is_alpha) = (format.widths[index], u8::from(index == 3));
    let signed = || (bits << (64 - width)) as i64 >> (64 - width);
    Component::Float(match format.encoding {
        _ if width == 0 && format.is_integer() => return Component::Integer(is_alpha.into()),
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

pub(crate) fn encode(format: TexelLayout, index: usize, component: Component) -> u64 {
    let width = format.widths[index];
    let scaled =
        |value: f64, least, bits| (value.clamp(least, 1.0) * low_bits(bits) as f64).round_ties_even();
    let bits = match (component, format.encoding) {
        _ if width == 0 => 0,
        (Component::Integer(bits), _) => bits,
        (Component::Float(value), Encoding::Unorm) => scaled(value, 0.0, width) as u64,
        (Component::Float(value), Encoding::Snorm) => scaled(value, -1.0, width - 1) as i64 as u64,
        (Component::Float(value), _) if width < 16 => {
            encode_float(if value < 0.0 { 0.0 } else { value }, 16) >> (15 - width)
        }
        (Component::Float(value), _) => encode_float(value, width),
    };
    bits & low_bits(width)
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
