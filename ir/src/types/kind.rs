//! The kinds of type, and their parts.

use std::hash::{Hash, Hasher};

use half::{bf16, f16};

use crate::{Argument, Attributes, Decoration, ImageFormat, Modes, Name, Type, Value};

/// What a [`Type`] is. Every field takes part in equality.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
// A tag of its own is quicker to match on than one that is packed into a field.
#[repr(u8)]
pub enum TypeKind {
    /// No value. A pointer to it is untyped.
    Void,
    /// True or false. In laid-out memory it takes 32 bits.
    Bool,
    /// An integer. The operation, not the type, decides how its bits are read.
    Int {
        /// Its width, from 1 to 256.
        bits: u32,
        /// Whether it was declared signed.
        signed: bool,
    },
    /// A floating-point number.
    Float(FloatFormat),
    /// Lanes of one scalar type.
    Vector {
        /// The type of a lane.
        element: Type,
        /// How many, from 1 to 64.
        lanes: u32,
        /// The bytes from one lane to the next, where they are apart: in a row-major matrix's column.
        stride: Option<u32>,
    },
    /// Columns of one float vector type.
    Matrix {
        /// The bare type of a column.
        column: Type,
        /// How many.
        columns: u32,
        /// How it lies in memory.
        layout: Option<MatrixLayout>,
    },
    /// Elements of one type.
    Array {
        /// The type of an element.
        element: Type,
        /// How many, or `None` if that is known only at run time.
        length: Option<Extent>,
        /// The bytes from one element to the next.
        stride: Option<Extent>,
    },
    /// A nominal struct; see [`Types::as_struct`](super::Types::as_struct).
    #[non_exhaustive]
    Struct {
        #[doc(hidden)]
        index: u32,
    },
    /// A pointer, which is what a deref gives.
    Pointer(Pointer),
    /// A handle to an image.
    Image(ImageType),
    /// A handle to a sampler.
    Sampler {
        /// Whether it compares depths. SPIR-V does not say, so samplers read from it are plain.
        comparison: bool,
    },
    /// A handle to an image of this type, together with a sampler.
    SampledImage(Type),
    /// A type from an extension; see [`Types::as_opaque`](super::Types::as_opaque).
    #[non_exhaustive]
    Opaque {
        #[doc(hidden)]
        index: u32,
    },
}

/// It hashes only the fields that most often tell types apart. A derived hash would take several times as long.
impl Hash for TypeKind {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let number = |extent: Option<Extent>| match extent {
            None => 0,
            Some(Extent::Fixed(number)) => number,
            Some(Extent::Symbolic(value)) => value.0.get(),
        };
        let (main, detail, stride) = match *self {
            Self::Void | Self::Bool | Self::Float(_) | Self::Sampler { .. } => (0, 0, 0),
            Self::Int { bits, .. } => (bits, 0, 0),
            Self::Vector { element, lanes, stride } => (element.0, lanes, stride.unwrap_or(0)),
            Self::Matrix { column, columns, layout } => {
                (column.0, !columns, layout.map_or(0, |it| it.stride))
            }
            Self::Array { element, length, stride } => (element.0, number(length), number(stride)),
            Self::Pointer(to) => (to.pointee.0, !to.modes.bits(), to.stride.unwrap_or(0)),
            Self::Struct { index } | Self::Opaque { index } => (index, 0, 0),
            Self::Image(image) => (image.texel.0, image.format.0, image.dimension as u32),
            Self::SampledImage(image) => (image.0, 1, 0),
        };
        state.write_u64(u64::from(main) << 32 | u64::from(detail));
        state.write_u32(stride);
    }
}

named_enum! {
    /// The encoding of a float.
    pub enum FloatFormat {
        /// IEEE 754 binary16.
        F16 = "f16",
        /// IEEE 754 binary32.
        F32 = "f32",
        /// IEEE 754 binary64.
        F64 = "f64",
        /// The high half of a binary32.
        BFloat16 = "bf16",
        /// Eight bits, four of them exponent.
        F8E4M3 = "f8e4m3",
        /// Eight bits, five of them exponent.
        F8E5M2 = "f8e5m2",
        /// Six bits, two of them exponent.
        F6E2M3 = "f6e2m3",
        /// Six bits, three of them exponent.
        F6E3M2 = "f6e3m2",
        /// Four bits, two of them exponent.
        F4E2M1 = "f4e2m1",
        /// Eight bits of exponent, with no sign: the scale of a microscaling block.
        F8E8M0 = "f8e8m0",
        /// A signed 8-bit integer that counts sixty-fourths: an element of a microscaling block.
        MxInt8 = "mxint8",
    }
}

impl FloatFormat {
    /// Its width.
    pub const fn bits(self) -> u32 {
        match self {
            Self::F4E2M1 => 4,
            Self::F6E2M3 | Self::F6E3M2 => 6,
            Self::F8E4M3 | Self::F8E5M2 | Self::F8E8M0 | Self::MxInt8 => 8,
            Self::F16 | Self::BFloat16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    /// Its least positive number that is not denormal.
    pub fn least_normal(self) -> f64 {
        match self {
            Self::F4E2M1 | Self::F6E2M3 => 1.0,
            Self::F6E3M2 => 0.25,
            Self::F8E4M3 | Self::MxInt8 => 1.0 / 64.0,
            Self::F8E8M0 => f64::from(f32::MIN_POSITIVE) / 2.0,
            Self::F16 | Self::F8E5M2 => 1.0 / 16384.0,
            Self::F32 | Self::BFloat16 => f32::MIN_POSITIVE.into(),
            Self::F64 => f64::MIN_POSITIVE,
        }
    }

    /// The bits of the float nearest to `value`. `None` for the formats of 8 bits or fewer.
    pub fn encode(self, value: f64) -> Option<u64> {
        match self {
            Self::F16 => Some(f16::from_f32(round_to_odd(value)).to_bits().into()),
            Self::BFloat16 => Some(bf16::from_f32(round_to_odd(value)).to_bits().into()),
            Self::F32 => Some((value as f32).to_bits().into()),
            Self::F64 => Some(value.to_bits()),
            _ => None,
        }
    }

    /// The number that `bits` stand for. `None` for the formats of 8 bits or fewer.
    pub fn decode(self, bits: u64) -> Option<f64> {
        match self {
            Self::F16 => Some(f16::from_bits(bits as u16).to_f64()),
            Self::BFloat16 => Some(bf16::from_bits(bits as u16).to_f64()),
            Self::F32 => Some(f32::from_bits(bits as u32).into()),
            Self::F64 => Some(f64::from_bits(bits)),
            _ => None,
        }
    }
}

/// Narrows so that rounding once more, to fewer bits, gives what a single rounding would.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if !nearest.is_finite() || f64::from(nearest) == value {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(toward_zero | 1)
}

/// A length, stride or offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    /// A number.
    Fixed(u32),
    /// A module-level integer that depends on specialization constants.
    Symbolic(Value),
}

impl Extent {
    /// The number, if it is one.
    pub fn fixed(self) -> Option<u32> {
        match self {
            Self::Fixed(number) => Some(number),
            Self::Symbolic(_) => None,
        }
    }
}

impl From<u32> for Extent {
    fn from(number: u32) -> Self {
        Self::Fixed(number)
    }
}

/// How a matrix lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixLayout {
    /// The bytes from one column to the next, or from one row to the next if it is row-major.
    pub stride: u32,
    /// Whether a row's elements are adjacent, rather than a column's.
    pub row_major: bool,
}

named_enum! {
    /// What may be done through a pointer or to a storage image.
    #[derive(Default)]
    pub enum Permission {
        /// Whatever the memory allows.
        #[default]
        ReadWrite = "read_write",
        /// Only reading.
        Read = "read",
        /// Only writing.
        Write = "write",
    }
}

/// A pointer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Pointer {
    /// The memory that it may point into. Several modes make a generic pointer.
    pub modes: Modes,
    /// What it points to, with its layout.
    pub pointee: Type,
    /// What may be done through it.
    pub permission: Permission,
    /// The bytes that `deref.ptr_as_array` steps by.
    pub stride: Option<u32>,
}

impl Pointer {
    /// A pointer with no stride, for reading and writing.
    pub fn new(modes: impl Into<Modes>, pointee: Type) -> Self {
        Self { modes: modes.into(), pointee, permission: Permission::ReadWrite, stride: None }
    }

    /// A pointer into the same memory at another type, with no stride.
    #[must_use]
    pub fn to(self, pointee: Type) -> Self {
        Self { pointee, stride: None, ..self }
    }

    /// The same with another stride.
    #[must_use]
    pub fn with_stride(self, stride: Option<u32>) -> Self {
        Self { stride, ..self }
    }
}

named_enum! {
    /// The shape of an image.
    pub enum Dimension {
        /// A line.
        D1 = "d1",
        /// A plane.
        D2 = "d2",
        /// A volume.
        D3 = "d3",
        /// Six faces, sampled by direction.
        Cube = "cube",
        /// A plane with unnormalized coordinates.
        Rect = "rect",
        /// A texel buffer.
        Buffer = "buffer",
        /// An input attachment.
        Subpass = "subpass",
        /// An attachment in tile memory.
        Tile = "tile",
    }
}

impl Dimension {
    /// The axes along which an image has a size, apart from its layers. A cube has the two of a face.
    pub fn axes(self) -> u32 {
        match self {
            Self::D1 | Self::Buffer => 1,
            Self::D3 => 3,
            _ => 2,
        }
    }

    /// The lanes of a coordinate, apart from any layer or divisor. A cube takes a direction.
    pub fn coordinates(self) -> u32 {
        if self == Self::Cube { 3 } else { self.axes() }
    }
}

/// How an image is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ImageUsage {
    /// It is sampled or fetched from.
    Sampled,
    /// Its texels are read or written directly.
    Storage(Permission),
}

/// An image type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ImageType {
    /// The scalar type of a texel's components.
    pub texel: Type,
    /// Its shape.
    pub dimension: Dimension,
    /// How it is used.
    pub usage: ImageUsage,
    /// Whether it holds depths, or `None` if that is not stated.
    pub depth: Option<bool>,
    /// Whether it has layers.
    pub arrayed: bool,
    /// Whether it has several samples per texel.
    pub multisampled: bool,
    /// Its format.
    pub format: ImageFormat,
}

impl ImageType {
    /// A colour image with one layer, one sample and no stated format.
    pub fn new(texel: Type, dimension: Dimension, usage: ImageUsage) -> Self {
        let format = ImageFormat::Unknown;
        Self { texel, dimension, usage, depth: Some(false), arrayed: false, multisampled: false, format }
    }
}

/// A member of a struct.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// Its name.
    pub name: Name,
    /// Its type.
    pub ty: Type,
    /// The bytes before it. Members need not be in the order of their offsets.
    pub offset: Option<Extent>,
    /// What else is declared of it.
    pub attributes: Attributes,
}

impl Member {
    /// A member with no layout.
    pub fn new(name: impl Into<Name>, ty: Type) -> Self {
        Self { name: name.into(), ty, offset: None, attributes: Attributes::default() }
    }

    /// The same, at an offset.
    #[must_use]
    pub fn at(self, offset: u32) -> Self {
        Self { offset: Some(offset.into()), ..self }
    }
}

/// The definition of a struct.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StructType {
    /// Its name.
    pub name: Name,
    /// Its members.
    pub members: Vec<Member>,
    /// Whether it is the whole of a buffer, of the push constants or of an interface block.
    pub block: bool,
    /// What else is declared of it.
    pub decorations: Vec<Decoration>,
}

impl StructType {
    /// A plain struct.
    pub fn new(name: impl Into<Name>, members: Vec<Member>) -> Self {
        Self { name: name.into(), members, ..Self::default() }
    }

    /// A block.
    pub fn block(name: impl Into<Name>, members: Vec<Member>) -> Self {
        Self { block: true, ..Self::new(name, members) }
    }
}

/// A type whose values only intrinsics understand, such as a ray query or a cooperative matrix.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct OpaqueType {
    /// Its name. Those from SPIR-V are `spv.` and the opcode, as in `spv.TypeRayQueryKHR`.
    pub name: Name,
    /// What tells it from others of that name.
    pub arguments: Vec<Argument>,
    /// The type of its elements, if it has some that derefs, `extract` and `insert` can index.
    pub element: Option<Type>,
    /// Whether it is a handle, which like an image never crosses an exit.
    pub handle: bool,
}

impl OpaqueType {
    /// A type that has no elements and is no handle.
    pub fn new(name: impl Into<Name>, arguments: Vec<Argument>) -> Self {
        Self { name: name.into(), arguments, element: None, handle: false }
    }
}
