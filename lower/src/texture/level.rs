//! Levels of detail: from derivatives to gradients, from gradients to a number, and from that to the levels that are read.
//!
//! ```text
//! image.sample %t, %uv, %bias [options(bias)]
//!   =>  image.sample %t, %uv, derivative.x(%uv) * 2^%bias, derivative.y(%uv) * 2^%bias [options(grad)]
//!   =>  image.sample %t, %uv, log2(max(length(%dx * size), length(%dy * size))) [options(lod)]
//! ```
//!
//! The hardware adds the sampler's bias and applies its limits to an explicit level too, so neither step needs them.

use tepui_ir::{Builder, Derivative, Dimension, Error, ImageOp, Op, Type, Value, Values};

use super::sampling::{Level, Sampling, choose};
use super::{DescriptorField as Field, Texture, cube, queries};

/// Leaves a sample with gradients or an explicit level.
pub(super) fn drop_implicit(b: &mut Builder<'_>, sampling: &mut Sampling<'_>) -> Result<(), Error> {
    match (sampling.op, &sampling.level) {
        (ImageOp::Gather, Level::Implicit { bias: Some(_), .. }) => {
            Err(Error::unsupported("lowering a gather that has a bias"))
        }
        (ImageOp::Sample, &Level::Implicit { bias, has_derivatives: false }) => {
            let lod = bias.unwrap_or_else(|| b.const_zero(Type::F32));
            set_explicit(b, sampling, lod)
        }
        (ImageOp::Sample, &Level::Implicit { bias, .. }) => {
            sampling.project(b);
            let mut gradients = derivatives(b, &sampling.coordinate);
            if let Some(scale) = bias.map(|bias| b.exp2(bias)) {
                gradients
                    .iter_mut()
                    .flat_map(|lanes| lanes.iter_mut())
                    .for_each(|lane| *lane = b.fmul(*lane, scale));
            }
            sampling.level = Level::Gradients(gradients);
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Replaces any gradients with an explicit level.
pub(super) fn drop_gradients(b: &mut Builder<'_>, sampling: &mut Sampling<'_>) -> Result<(), Error> {
    let Level::Gradients(gradients) = sampling.level.clone() else { return Ok(()) };
    let lod = lod_of(b, sampling, gradients)?;
    set_explicit(b, sampling, lod)
}

/// An explicit level cannot have a `min_lod`. That limit applies after the sampler's bias has been added.
fn set_explicit(b: &mut Builder<'_>, sampling: &mut Sampling<'_>, mut lod: Value) -> Result<(), Error> {
    if let Some(least) = sampling.min_lod.take() {
        let bias = sampling.texture.field(b, Field::LodBias)?;
        let least = b.fsub(least, bias);
        lod = b.fmax(lod, least);
    }
    sampling.level = Level::Explicit(lod);
    Ok(())
}

fn derivatives(b: &mut Builder<'_>, coordinate: &[Value]) -> [Values; 2] {
    [Derivative::X, Derivative::Y]
        .map(|along| coordinate.iter().map(|&lane| b.value(Op::Derivative(along), &[lane])).collect())
}

/// The logarithm of the longer gradient, in texels of the first level.
fn lod_of(b: &mut Builder<'_>, sampling: &Sampling<'_>, mut gradients: [Values; 2]) -> Result<Value, Error> {
    if sampling.texture.ty.dimension == Dimension::Cube {
        let face = cube::Face::of(b, &sampling.coordinate);
        gradients = gradients.map(|gradient| face.gradient(b, &gradient));
    }
    let scale = queries::scale(b, sampling.texture, None)?;
    let [x, y] = gradients.map(|gradient| {
        let texels: Values = gradient.iter().zip(&scale).map(|(&lane, &size)| b.fmul(lane, size)).collect();
        let squares: Values = texels.iter().map(|&lane| b.fmul(lane, lane)).collect();
        squares[1..].iter().fold(squares[0], |sum, &square| b.fadd(sum, square))
    });
    // The logarithm of 0 is undefined. Halving that of a square saves a square root.
    let longer = b.fmax(x, y);
    let positive = b.fmax(longer, f64::from(f32::MIN_POSITIVE));
    let doubled = b.log2(positive);
    Ok(b.fmul(doubled, 0.5))
}

/// The sampler's choice for a level of detail.
pub(super) struct Selection {
    /// The sampler's bias.
    pub(super) bias: Value,
    /// The level, as a float. If it is not whole, it blends the two beside it.
    pub(super) level: Value,
    /// Whether that can happen.
    pub(super) may_blend: bool,
}

pub(super) fn select(b: &mut Builder<'_>, texture: Texture<'_>, lod: Value) -> Result<Selection, Error> {
    let [bias, least, most, blends] = [Field::LodBias, Field::MinLod, Field::MaxLod, Field::BlendLevels]
        .map(|field| texture.field(b, field));
    let (bias, blends) = (bias?, blends?);
    let biased = b.fadd(lod, bias);
    let raised = b.fmax(biased, least?);
    let (clamped, count) = (b.fmin(raised, most?), queries::levels(b, texture)?);
    let level = clamp_to_count(b, clamped, count);
    let chosen = choose(b, blends, |b, blends| {
        if blends {
            return Ok(level.into());
        }
        // The nearest level, and the finer of two.
        let lowered = b.fsub(level, 0.5);
        Ok(b.ceil(lowered).into())
    })?;
    Ok(Selection { bias, level: chosen[0], may_blend: !b.is_zero(blends) })
}

/// A float, held to the indices below an integer `count`.
pub(super) fn clamp_to_count(b: &mut Builder<'_>, index: Value, count: Value) -> Value {
    let count = b.utof(count, Type::F32);
    let last = b.fsub(count, 1.0);
    let lowered = b.fmin(index, last);
    b.fmax(lowered, 0.0)
}

/// What `image.lod` gives: the level that would be read, and the level of detail before it is clamped.
pub(super) fn query(b: &mut Builder<'_>, sampling: Sampling<'_>) -> Result<Value, Error> {
    let lod = match sampling.level {
        Level::Implicit { has_derivatives: true, .. } => {
            let gradients = derivatives(b, &sampling.coordinate);
            lod_of(b, &sampling, gradients)?
        }
        _ => b.const_zero(Type::F32),
    };
    let Selection { bias, level, .. } = select(b, sampling.texture, lod)?;
    let biased = b.fadd(lod, bias);
    let both = b.vector(&[level, biased]);
    Ok(b.convert_float(both, sampling.result))
}
