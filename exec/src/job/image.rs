//! A job's images and samplers.

use tepui_ir::{CompareOp, ImageFormat};

/// An image with one sample. Its levels lie one after another, largest first, and each holds its layers in turn, row by
/// row with no gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// The format of a texel.
    pub format: ImageFormat,
    /// The texels along each axis of its first level. With one level, layers may instead take the axis after its own.
    pub size: [u32; 3],
    /// Its layers, of which each cube has six.
    pub layers: u32,
    /// Its mip levels. Each is half as long as the last along every axis of `size`, rounded down, but at least 1.
    pub levels: u32,
}

impl Image {
    /// An image of that format and size, with one layer and one level.
    pub fn new(format: ImageFormat, size: [u32; 3]) -> Self {
        Self { format, size, layers: 1, levels: 1 }
    }

    /// The texels along each axis of a level.
    pub fn size_at(&self, level: u32) -> [u32; 3] {
        self.size.map(|count| count.checked_shr(level).unwrap_or(0).max(1))
    }

    /// The texels in all the levels before this one, or `usize::MAX` if they are more.
    pub fn texels_before(&self, level: u32) -> usize {
        let times = |product: usize, count: u32| product.saturating_mul(count as usize);
        let texels = |level| self.size_at(level).into_iter().fold(self.layers as usize, times);
        (0..level).map(texels).fold(0, usize::saturating_add)
    }

    /// Checks that it is an image that takes `bytes` bytes. The error is meant to follow its name.
    pub(super) fn validate(&self, bytes: usize) -> Result<(), String> {
        let layout = self.format.layout().ok_or_else(|| format!("cannot have the format {}", self.format))?;
        if self.size.contains(&0) || self.layers == 0 {
            return Err("has no texels".into());
        }
        let most = self.size.into_iter().fold(1, u32::max).ilog2() + 1;
        if !(1..=most).contains(&self.levels) {
            return Err(format!("has {} levels, but its size allows 1 to {most}", self.levels));
        }
        match self.texels_before(self.levels).saturating_mul(layout.size()) {
            needed if needed == bytes => Ok(()),
            needed => Err(format!("has {bytes} bytes, but its size and format need {needed}")),
        }
    }
}

/// How an image is sampled. The default takes the nearest texel of the nearest level, and stops at the edge.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Sampler {
    /// Whether it blends neighbouring texels, rather than take the nearest.
    pub linear: bool,
    /// The same for an image that is minified, if that differs.
    pub linear_min: Option<bool>,
    /// Whether it blends neighbouring levels, rather than take the nearest.
    pub linear_mip: bool,
    /// Whether coordinates wrap around, rather than stop at the edge.
    pub repeat: bool,
    /// Whether the image is mirrored about 0. With `repeat`, every other copy is.
    pub mirror: bool,
    /// The colour beyond the edge, in place of the edge's own. It excludes `repeat` and `mirror`.
    pub border: Option<[f32; 4]>,
    /// Whether each face of a cube is sampled as an image of its own, rather than joined to its neighbours.
    pub non_seamless: bool,
    /// Whether coordinates count texels, as a kernel's sampler may ask, rather than run from 0 to 1.
    pub unnormalized: bool,
    /// What it adds to every level of detail.
    pub lod_bias: f32,
    /// The least level of detail.
    pub min_lod: f32,
    /// The greatest level of detail, if it has a limit.
    pub max_lod: Option<f32>,
    /// How it compares depths.
    pub compare: CompareOp,
    /// The number that a `handle_at` finds it by.
    pub handle: Option<u64>,
}

impl Sampler {
    /// Checks that its parts agree. The error is meant to follow its name.
    pub(super) fn validate(&self) -> Result<(), &'static str> {
        if self.border.is_some() && (self.repeat || self.mirror) {
            Err("has a `border`, so it cannot `repeat` or `mirror`")
        } else if ![self.lod_bias, self.min_lod].into_iter().chain(self.max_lod).all(f32::is_finite) {
            Err("has a bias or a limit that is no finite f32")
        } else if self.max_lod.is_some_and(|most| most < self.min_lod) {
            Err("has a `max_lod` below its `min_lod`")
        } else {
            Ok(())
        }
    }
}
