//! Reads the texels around a point of one level: wrapping, borders, the edges of cubes, depth comparison and blending.

use tepui_ir::{Dimension, TexelEncoding};

use super::cube;
use super::view::{ImageView, Texel};
use crate::dispatch::device::DeviceHost;
use crate::job::Sampler;
use crate::texel::{Component, decode};

/// A point of an image, and how to read the texels around it.
pub(super) struct Footprint<'a> {
    pub(super) device: &'a DeviceHost<'a>,
    pub(super) view: &'a ImageView<'a>,
    pub(super) sampler: Sampler,
    /// The normalized coordinate; for a cube, on its face.
    pub(super) at: [f64; 3],
    /// The layer, counting each face of a cube as one.
    pub(super) layer: i64,
    /// The depth to compare with.
    pub(super) reference: Option<f64>,
}

impl Footprint<'_> {
    /// The point in texels of a level.
    fn unnormalized(&self, level: u32) -> [f64; 3] {
        let scale = if self.sampler.unnormalized { [1.0; 3] } else { self.view.scale(level) };
        [0, 1, 2].map(|axis| self.at[axis] * scale[axis])
    }

    /// The texel that holds the point, moved by `offset`.
    pub(super) fn nearest(&self, level: u32, offset: [i64; 3]) -> Texel {
        let at = moved(self.unnormalized(level), offset, 0);
        if self.is_seamless() {
            let size = self.view.size(level);
            return self.texel(level, [0, 1, 2].map(|axis| at[axis].clamp(0, i64::from(size[axis]) - 1)));
        }
        self.texel(level, at)
    }

    /// One of the texels whose centres surround the point. Bit `n` of `corner` steps along axis `n`.
    pub(super) fn corner(&self, level: u32, offset: [i64; 3], corner: usize) -> Texel {
        self.texel(level, moved(self.unnormalized(level).map(|at| at - 0.5), offset, corner))
    }

    /// The blend of all those.
    pub(super) fn linear(&self, level: u32, offset: [i64; 3]) -> Texel {
        let (axes, fractions) =
            (self.view.axes(), self.unnormalized(level).map(|at| (at - 0.5).rem_euclid(1.0)));
        blend((0..1 << axes).map(|corner| {
            let share =
                |axis: usize| if corner >> axis & 1 == 1 { fractions[axis] } else { 1.0 - fractions[axis] };
            ((0..axes).map(share).product(), self.corner(level, offset, corner))
        }))
    }

    fn is_seamless(&self) -> bool {
        self.view.ty.dimension == Dimension::Cube && !self.sampler.non_seamless
    }

    /// The texel that the sampler takes for one that may lie outside the image.
    fn texel(&self, level: u32, mut at: [i64; 3]) -> Texel {
        let (size, axes) = (self.view.size(level).map(i64::from), self.view.axes());
        if self.is_seamless() {
            return self.cube_texel(level, [0, 1].map(|axis| at[axis].clamp(-1, size[0])), size[0]);
        }
        for axis in 0..3 {
            at[axis] = match axis.cmp(&axes) {
                std::cmp::Ordering::Less => wrapped(at[axis], size[axis], self.sampler),
                std::cmp::Ordering::Equal => self.layer,
                std::cmp::Ordering::Greater => 0,
            };
        }
        self.read(level, at)
    }

    /// Beyond a corner there is no texel, so the three that meet there are averaged.
    fn cube_texel(&self, level: u32, [i, j]: [i64; 2], size: i64) -> Texel {
        let face = self.layer % 6;
        let read = |texel| {
            let (other, [i, j]) = cube::across_edge(face as usize, texel, size);
            self.read(level, [i, j, self.layer - face + other as i64])
        };
        let [inside_i, inside_j] = [i, j].map(|index| index.clamp(0, size - 1));
        if inside_i == i || inside_j == j {
            return read([i, j]);
        }
        match self.view.format.is_integer() {
            true => read([inside_i, inside_j]),
            false => {
                blend([[i, inside_j], [inside_i, j], [inside_i, inside_j]].map(|at| (1.0 / 3.0, read(at))))
            }
        }
    }

    /// A texel or else the border, compared with any reference.
    fn read(&self, level: u32, at: [i64; 3]) -> Texel {
        let texel = match self.view.offset(level, at) {
            Some(offset) => self.view.read(self.device, offset),
            None => self.border(),
        };
        let (Some(mut reference), Some(Component::Float(depth))) = (self.reference, texel[0]) else {
            return texel;
        };
        if self.view.format.encoding == TexelEncoding::Unorm {
            reference = reference.clamp(0.0, 1.0);
        }
        // A NaN is unequal to everything, and neither less nor greater.
        let op = self.sampler.compare as u32;
        let passes = match reference.partial_cmp(&depth) {
            Some(order) => op >> (order as i32 + 1) & 1 == 1,
            None => op & 0b101 == 0b101,
        };
        [Some(Component::Float(passes.into())); 4]
    }

    /// The border replaces only the components that the format has.
    fn border(&self) -> Texel {
        let format = self.view.format;
        std::array::from_fn(|index| {
            let value = self.sampler.border?[index];
            Some(match format.widths[index] {
                0 => decode(format, index, 0),
                _ if format.is_integer() => Component::Integer(value as i64 as u64),
                _ => Component::Float(value.into()),
            })
        })
    }
}

fn moved(at: [f64; 3], offset: [i64; 3], corner: usize) -> [i64; 3] {
    [0, 1, 2].map(|axis| {
        (at[axis].floor() as i64).saturating_add(offset[axis]).saturating_add((corner >> axis & 1) as i64)
    })
}

/// Vulkan's wrapping operation. Only with a border may the result lie outside the image.
fn wrapped(index: i64, size: i64, sampler: Sampler) -> i64 {
    let mirrored = |index: i64| if index >= 0 { index } else { !index };
    match (sampler.repeat, sampler.mirror) {
        (true, false) => index.rem_euclid(size),
        (true, true) => size - 1 - mirrored(index.rem_euclid(2 * size) - size),
        (false, true) => mirrored(index).min(size - 1),
        (false, false) if sampler.border.is_some() => index,
        (false, false) => index.clamp(0, size - 1),
    }
}

/// The weighted sum of float texels.
pub(super) fn blend(texels: impl IntoIterator<Item = (f64, Texel)>) -> Texel {
    let mut sum = [Some(0.0); 4];
    for (weight, texel) in texels {
        for (sum, component) in sum.iter_mut().zip(texel) {
            *sum = match (*sum, component) {
                (Some(sum), Some(Component::Float(value))) => Some(sum + weight * value),
                _ => None,
            };
        }
    }
    sum.map(|sum| sum.map(Component::Float))
}
