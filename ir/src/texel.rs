//! How a texel is encoded, and how a sampled one is compared with a depth.

use crate::ImageFormat;

/// What the bits of a texel's component stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TexelEncoding {
    /// An unsigned integer, scaled to [0, 1].
    Unorm,
    /// A signed integer, scaled to [-1, 1].
    Snorm,
    /// A float. One of 10 or 11 bits is a half with no sign and a shorter fraction.
    Float,
    /// An unsigned integer.
    Unsigned,
    /// A signed integer.
    Signed,
}

/// Where the components of a texel lie, from [`ImageFormat::layout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct TexelLayout {
    /// The bits of each component, lowest first, and 0 for those that it lacks.
    pub widths: [u32; 4],
    /// The encoding of all of them.
    pub encoding: TexelEncoding,
}

impl TexelLayout {
    /// The bytes in a texel.
    pub fn size(self) -> usize {
        self.widths.iter().sum::<u32>() as usize / 8
    }

    /// Whether a shader sees its components as integers.
    pub fn is_integer(self) -> bool {
        matches!(self.encoding, TexelEncoding::Unsigned | TexelEncoding::Signed)
    }

    /// The first bit and the width of one of the four components.
    pub fn field(self, index: usize) -> (u32, u32) {
        (self.widths[..index].iter().sum(), self.widths[index])
    }
}

impl ImageFormat {
    /// The layout of its texels, if it is a known format.
    ///
    /// ```
    /// let layout = tepui_ir::ImageFormat::Rg16Snorm.layout().unwrap();
    /// assert_eq!((layout.size(), layout.field(1)), (4, (16, 16)));
    /// ```
    pub fn layout(self) -> Option<TexelLayout> {
        use TexelEncoding::*;
        let (widths, encoding) = match self {
            Self::R11fG11fB10f => ([11, 11, 10, 0], Float),
            Self::Rgb10A2 => ([10, 10, 10, 2], Unorm),
            Self::Rgb10a2ui => ([10, 10, 10, 2], Unsigned),
            // Any other name is a letter for each component, their width, and a suffix.
            _ => {
                let (name, is_digit) = (self.name()?, |c: char| c.is_ascii_digit());
                let (count, end) = (name.find(is_digit)?, name.rfind(is_digit)? + 1);
                let suffixes = [("", Unorm), ("Snorm", Snorm), ("f", Float), ("ui", Unsigned), ("i", Signed)];
                let (_, encoding) = suffixes.into_iter().find(|(suffix, _)| *suffix == &name[end..])?;
                let width = name[count..end].parse().ok()?;
                (std::array::from_fn(|index| if index < count { width } else { 0 }), encoding)
            }
        };
        Some(TexelLayout { widths, encoding })
    }
}

named_enum! {
    /// How a sampler compares a reference with a texel's depth.
    ///
    /// `as u32` gives its `VkCompareOp`, whose three bits say whether it passes a lesser, an equal and a greater reference.
    #[derive(Default)]
    pub enum CompareOp {
        /// No reference passes.
        Never = "never",
        /// `reference < depth`.
        Less = "less",
        /// `reference == depth`.
        Equal = "equal",
        /// `reference <= depth`.
        #[default]
        LessOrEqual = "less_or_equal",
        /// `reference > depth`.
        Greater = "greater",
        /// `reference != depth`.
        NotEqual = "not_equal",
        /// `reference >= depth`.
        GreaterOrEqual = "greater_or_equal",
        /// Every reference passes.
        Always = "always",
    }
}
