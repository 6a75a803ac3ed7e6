//! Texture and image operations, and derivatives.

named_enum! {
    /// What an [`Image`] instruction does. The image is always the first operand.
    pub enum ImageOp {
        /// Filters a sampled image at a coordinate. With no `LOD` or `GRAD` it takes derivatives.
        Sample = "sample",
        /// Gives one component of four texels. It takes a coordinate, then the component or the depth.
        Gather = "gather",
        /// Reads one texel of an image that can be sampled, at an integer coordinate.
        Fetch = "fetch",
        /// Reads one texel of a storage image or an input attachment.
        Read = "read",
        /// Takes a coordinate and a texel, and writes it.
        Write = "write",
        /// The size of an image that has no levels.
        Size = "size",
        /// The size at a level.
        SizeAtLevel = "size_at_level",
        /// The level that sampling at a coordinate would use.
        Lod = "lod",
        /// How many levels it has.
        Levels = "levels",
        /// How many samples each texel has.
        Samples = "samples",
    }
}

bitflags::bitflags! {
    /// The options of an image instruction. Their operands come last, in the order of the bits.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ImageOperands: u32 {
        /// A bias on the level.
        const BIAS = 0x1;
        /// An explicit level.
        const LOD = 0x2;
        /// Two operands: the coordinate's derivatives along x and y.
        const GRAD = 0x4;
        /// A constant texel offset.
        const CONST_OFFSET = 0x8;
        /// A computed texel offset.
        const OFFSET = 0x10;
        /// A constant array of four offsets.
        const CONST_OFFSETS = 0x20;
        /// A sample's index.
        const SAMPLE = 0x40;
        /// The lowest level to use.
        const MIN_LOD = 0x80;
        /// The scope at which the texel is made available, as SPIR-V numbers it.
        const MAKE_AVAILABLE = 0x100;
        /// The scope at which the texel is made visible, as SPIR-V numbers it.
        const MAKE_VISIBLE = 0x200;
        /// The access is ordered between invocations. No operand.
        const NON_PRIVATE = 0x400;
        /// The access happens exactly as written. No operand.
        const VOLATILE = 0x800;
        /// The texel is sign-extended. No operand.
        const SIGN_EXTEND = 0x1000;
        /// The texel is zero-extended. No operand.
        const ZERO_EXTEND = 0x2000;
        /// The texel will not be needed again soon. No operand.
        const NON_TEMPORAL = 0x4000;
        /// A computed array of four offsets.
        const OFFSETS = 0x10000;
    }
}

impl ImageOperands {
    /// How many operands these options take.
    pub fn operand_count(self) -> usize {
        let bare =
            Self::NON_PRIVATE | Self::VOLATILE | Self::SIGN_EXTEND | Self::ZERO_EXTEND | Self::NON_TEMPORAL;
        (self - bare).bits().count_ones() as usize + usize::from(self.contains(Self::GRAD))
    }
}

/// A texture or image operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Image {
    /// What it does.
    pub op: ImageOp,
    /// Whether it compares with a depth, which follows the coordinate.
    pub compare: bool,
    /// Whether the coordinate is divided by its last component.
    pub project: bool,
    /// Whether it gives a residency code before the texel, as two results.
    pub sparse: bool,
    /// Its options.
    pub options: ImageOperands,
}

impl Image {
    /// The plain form of an operation.
    pub fn new(op: ImageOp) -> Self {
        Self { op, compare: false, project: false, sparse: false, options: ImageOperands::empty() }
    }

    /// How many operands come before those of the options.
    pub fn fixed_operand_count(self) -> usize {
        match self.op {
            ImageOp::Size | ImageOp::Levels | ImageOp::Samples => 1,
            ImageOp::Fetch | ImageOp::Read | ImageOp::SizeAtLevel | ImageOp::Lod => 2,
            ImageOp::Sample => 2 + usize::from(self.compare),
            ImageOp::Gather | ImageOp::Write => 3,
        }
    }

    /// The index of the first operand of one option, if the instruction has it.
    pub fn operand_of(self, option: ImageOperands) -> Option<usize> {
        let earlier = self.options & ImageOperands::from_bits_retain(option.bits().wrapping_sub(1));
        self.options.contains(option).then(|| self.fixed_operand_count() + earlier.operand_count())
    }

    /// Whether it takes derivatives of its coordinate, and so needs its whole quad.
    pub fn takes_derivatives(self) -> bool {
        match self.op {
            ImageOp::Sample => !self.options.intersects(ImageOperands::LOD | ImageOperands::GRAD),
            ImageOp::Gather => self.options.contains(ImageOperands::BIAS),
            op => op == ImageOp::Lod,
        }
    }
}

named_enum! {
    /// A difference between neighbouring invocations of a quad.
    pub enum Derivative {
        /// Along x, fine or coarse.
        X = "x",
        /// Along y, fine or coarse.
        Y = "y",
        /// The sum of the magnitudes of both.
        Width = "width",
        /// Along x, within this row.
        FineX = "fine_x",
        /// Along y, within this column.
        FineY = "fine_y",
        /// The sum of the magnitudes of both fine ones.
        FineWidth = "fine_width",
        /// Along x, once for the quad.
        CoarseX = "coarse_x",
        /// Along y, once for the quad.
        CoarseY = "coarse_y",
        /// The sum of the magnitudes of both coarse ones.
        CoarseWidth = "coarse_width",
    }
}
