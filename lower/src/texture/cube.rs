//! Turns a cube into a 2D array of its faces, and a direction into a face and a place on it.
//!
//! ```text
//! image.sample %cubes, (x, y, z, layer)   =>   image.sample %faces, (s, t, 6 * layer + face)
//! ```
//!
//! The longest lane of the direction picks the face. The other two, turned as Vulkan's table says and divided by it, are
//! the place. Gradients follow by the quotient rule. A storage image's coordinates count faces already, so it only changes
//! its type.

use tepui_ir::{Builder, Dimension, Flags, ImageType, Value, Values};

use super::TextureFeatures;
use super::sampling::{Level, Sampling};

/// The type that stands for a cube's, or `None` for any other image.
pub(super) fn as_array(mut image: ImageType) -> Option<ImageType> {
    (image.dimension == Dimension::Cube).then(|| {
        (image.dimension, image.arrayed) = (Dimension::D2, true);
        image
    })
}

/// Builds a read, of a face if cubes are lowered. Its level is not implicit then, and its layer is whole and in range.
pub(super) fn read(b: &mut Builder<'_>, mut sampling: Sampling<'_>) -> Values {
    if sampling.texture.ty.dimension == Dimension::Cube
        && sampling.texture.lowers(TextureFeatures::CUBE_FACES)
    {
        let face = Face::of(b, &sampling.coordinate);
        let (index, first) = (face.index(b), sampling.layer.map(|layer| b.fmul(layer, 6.0)));
        sampling.layer = Some(first.map_or(index, |first| b.fadd(first, index)));
        sampling.coordinate = face.coordinate(b);
        if let Level::Gradients(gradients) = &mut sampling.level {
            gradients.iter_mut().for_each(|gradient| *gradient = face.gradient(b, gradient));
        }
        // Six times a layer may not fit in 16 bits.
        sampling.flags -= Flags::RELAXED;
    }
    sampling.build(b)
}

/// Which axis is a direction's longest. In a tie z wins, and then y.
struct MajorAxis {
    is_z: Value,
    /// It counts only if that is false.
    is_y: Value,
    /// -1 or 1.
    sign: Value,
}

impl MajorAxis {
    fn of(b: &mut Builder<'_>, direction: &[Value]) -> Self {
        let [x, y, z] = [0, 1, 2].map(|axis| b.fabs(direction[axis]));
        let longer = b.fmax(x, y);
        let (is_z, is_y) = (b.fge(z, longer), b.fge(y, x));
        let x_or_y = b.select(is_y, direction[1], direction[0]);
        let major = b.select(is_z, direction[2], x_or_y);
        let is_negative = b.flt(major, 0.0);
        Self { is_z, is_y, sign: b.select(is_negative, -1.0, 1.0) }
    }

    fn pick(&self, b: &mut Builder<'_>, [x, y, z]: [Value; 3]) -> Value {
        let x_or_y = b.select(self.is_y, y, x);
        b.select(self.is_z, z, x_or_y)
    }

    /// A vector along the face's `s`, along its `t`, and out through it.
    fn facing(&self, b: &mut Builder<'_>, vector: &[Value]) -> [Value; 3] {
        let [x, y, z] = [0, 1, 2].map(|axis| b.fmul(vector[axis], self.sign));
        let (minus_y, minus_z) = (b.fneg(vector[1]), b.fneg(z));
        [[minus_z, vector[0], x], [minus_y, z, minus_y], [x, y, z]].map(|choices| self.pick(b, choices))
    }
}

/// Where a direction meets the cube.
pub(super) struct Face {
    axis: MajorAxis,
    /// The place on the face, from -0.5 to 0.5.
    centred: [Value; 2],
    /// Half the reciprocal of the direction's longest lane.
    scale: Value,
}

impl Face {
    pub(super) fn of(b: &mut Builder<'_>, direction: &[Value]) -> Self {
        let axis = MajorAxis::of(b, direction);
        let [s, t, distance] = axis.facing(b, direction);
        let scale = b.fdiv(0.5, distance);
        Self { axis, centred: [s, t].map(|along| b.fmul(along, scale)), scale }
    }

    /// Its layer within the cube, as a float.
    fn index(&self, b: &mut Builder<'_>) -> Value {
        // Each axis has two faces, half a step either side of these.
        let x_or_y = b.select(self.axis.is_y, 2.5, 0.5);
        let (middle, step) = (b.select(self.axis.is_z, 4.5, x_or_y), b.fmul(self.axis.sign, 0.5));
        b.fsub(middle, step)
    }

    /// The normalized coordinate on the face.
    pub(super) fn coordinate(&self, b: &mut Builder<'_>) -> Values {
        self.centred.map(|along| b.fadd(along, 0.5)).into()
    }

    /// The gradient of that coordinate, from the direction's.
    pub(super) fn gradient(&self, b: &mut Builder<'_>, gradient: &[Value]) -> Values {
        let change = self.axis.facing(b, gradient);
        let outward = b.fmul(change[2], 2.0);
        let along = |axis: usize| {
            let shrinking = b.fmul(self.centred[axis], outward);
            let net = b.fsub(change[axis], shrinking);
            b.fmul(net, self.scale)
        };
        [0, 1].map(along).into()
    }
}
