//! Compares depths in the shader, for hardware whose samplers cannot.
//!
//! ```text
//! %lit = image.sample %t, %uv, %reference [compare]   =>   %texel = image.sample %t, %uv
//!                                                          %lit = select (%reference <= %texel.x), 1.0, 0.0
//! ```
//!
//! A linear sampler should blend the four comparisons and not the four depths, or shadows lose their soft edges. Where the
//! driver asks for that, the depths are gathered, and their comparisons are blended by the sample's place among them.

use tepui_ir::{Builder, CompareOp, Dimension, Error, Flags, ImageOp, Type, Value, Values};

use super::sampling::{Level, Sampling, choose};
use super::{DescriptorField as Field, TextureFeatures, cube, offsets, queries};

/// Builds a sample or a gather, without a comparison if the target lacks it.
pub(super) fn read(b: &mut Builder<'_>, mut sampling: Sampling<'_>) -> Result<Values, Error> {
    let texture = sampling.texture;
    let Some(reference) = sampling.reference.take_if(|_| texture.lowers(TextureFeatures::DEPTH_COMPARE))
    else {
        return offsets::read(b, sampling);
    };
    let (op, is_unorm) = (texture.field(b, Field::CompareOp)?, texture.field(b, Field::UnormDepth)?);
    let reference = choose(b, is_unorm, |b, clamps| {
        Ok(if clamps { b.fclamp(reference, 0.0, 1.0) } else { reference }.into())
    })?[0];
    let comparison = Comparison { op, reference };

    let wanted = std::mem::replace(&mut sampling.result, b.types_mut().vector(Type::F32, 4));
    // The outcome fits in 16 bits, but the depth may not.
    sampling.flags -= Flags::RELAXED;
    let mut results = match (sampling.op, texture.ty.dimension) {
        (ImageOp::Gather, _) => comparison.of_gather(b, sampling, |b, passes| b.vector(&passes))?,
        (_, Dimension::D2 | Dimension::Rect | Dimension::Cube) => {
            let blends = texture.field(b, Field::BlendComparisons)?;
            choose(b, blends, |b, blends| match blends {
                true => comparison.blended(b, sampling.clone()),
                false => comparison.of_sample(b, sampling.clone()),
            })?
        }
        // Nothing else can be gathered from.
        _ => comparison.of_sample(b, sampling)?,
    };
    replace_texel(&mut results, |outcome| b.convert_float(outcome, wanted));
    Ok(results)
}

/// The texel is the last result, after any residency code.
fn replace_texel(results: &mut [Value], replace: impl FnOnce(Value) -> Value) {
    if let Some(texel) = results.last_mut() {
        *texel = replace(*texel);
    }
}

struct Comparison {
    /// A `VkCompareOp`.
    op: Value,
    reference: Value,
}

impl Comparison {
    /// 1 if the depth passes, and otherwise 0.
    fn of(&self, b: &mut Builder<'_>, depth: Value) -> Value {
        let reference = self.reference;
        let passes = match b.as_bits(self.op).and_then(|op| CompareOp::ALL.get(op as usize)) {
            Some(CompareOp::Never) => b.const_bool(false),
            Some(CompareOp::Less) => b.flt(reference, depth),
            Some(CompareOp::Equal) => b.feq(reference, depth),
            Some(CompareOp::LessOrEqual) => b.fle(reference, depth),
            Some(CompareOp::Greater) => b.fgt(reference, depth),
            Some(CompareOp::NotEqual) => b.fune(reference, depth),
            Some(CompareOp::GreaterOrEqual) => b.fge(reference, depth),
            Some(CompareOp::Always) => b.const_bool(true),
            _ => {
                // The op must have the bit for how the two are ordered. A NaN needs both the lesser and the greater.
                let orders = [
                    (b.flt(reference, depth), 1u32),
                    (b.feq(reference, depth), 2),
                    (b.fgt(reference, depth), 4),
                ];
                let unordered = b.const_u32(1 | 4);
                let needed =
                    orders.into_iter().fold(unordered, |other, (holds, bit)| b.select(holds, bit, other));
                let present = b.iand(self.op, needed);
                b.ieq(present, needed)
            }
        };
        b.select(passes, 1.0, 0.0)
    }

    fn of_sample(&self, b: &mut Builder<'_>, sampling: Sampling<'_>) -> Result<Values, Error> {
        let mut results = offsets::read(b, sampling)?;
        replace_texel(&mut results, |texel| {
            let depth = b.part(texel, 0);
            self.of(b, depth)
        });
        Ok(results)
    }

    /// Gathers four depths, and gives their comparisons to `combine`.
    fn of_gather(
        &self,
        b: &mut Builder<'_>,
        mut sampling: Sampling<'_>,
        combine: impl FnOnce(&mut Builder<'_>, [Value; 4]) -> Value,
    ) -> Result<Values, Error> {
        (sampling.op, sampling.component) = (ImageOp::Gather, Some(b.const_zero(Type::I32)));
        let mut results = offsets::read(b, sampling)?;
        replace_texel(&mut results, |depths| {
            let passes = [0, 1, 2, 3].map(|lane| b.part(depths, lane)).map(|depth| self.of(b, depth));
            combine(b, passes)
        });
        Ok(results)
    }

    /// Percentage-closer filtering of the first level.
    fn blended(&self, b: &mut Builder<'_>, mut sampling: Sampling<'_>) -> Result<Values, Error> {
        (sampling.level, sampling.min_lod) = (Level::Implicit { bias: None, has_derivatives: false }, None);
        let is_cube = sampling.texture.ty.dimension == Dimension::Cube;
        let place = match is_cube {
            true => cube::Face::of(b, &sampling.coordinate).coordinate(b),
            false => sampling.coordinate.clone(),
        };
        let scale = queries::scale(b, sampling.texture, None)?;
        let [across, down] = [0, 1].map(|axis| {
            let texels = b.fmul(place[axis], scale[axis]);
            let centred = b.fsub(texels, 0.5);
            let first = b.floor(centred);
            // A gather rounds its coordinate in its own way. From the middle of these four texels it cannot pick others.
            if !is_cube {
                let middle = b.fadd(first, 1.0);
                sampling.coordinate[axis] = b.fdiv(middle, scale[axis]);
            }
            b.fsub(centred, first)
        });
        self.of_gather(b, sampling, |b, [bottom_left, bottom_right, top_right, top_left]| {
            let (top, bottom) =
                (b.mix(top_left, top_right, across), b.mix(bottom_left, bottom_right, across));
            b.mix(top, bottom, down)
        })
    }
}
