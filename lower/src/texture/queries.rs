//! The sizes and counts of an image, for the shader's own queries and for the other lowerings.
//!
//! ```text
//! %size = image.size_at_level %image, %n   =>   %first = image.size_at_level %image, 0
//!                                               %size = umax (%first >> %n), 1
//! ```
//!
//! Only the first level is ever asked for, from the hardware or from the driver. Layers do not shrink, and a cube's are
//! counted in sixes.

use tepui_ir::{
    Builder, Capability, Dimension, Error, Image, ImageOp, ImageUsage, Inst, Op, Type, TypeKind, Value,
    Values,
};

use super::sampling::{integers, join};
use super::{DescriptorField as Field, Texture, TextureFeatures as F};

/// Builds what replaces a query of a size, of levels or of samples.
pub(super) fn lower(
    b: &mut Builder<'_>,
    inst: Inst,
    op: ImageOp,
    texture: Texture<'_>,
) -> Result<Value, Error> {
    let mut lanes = match op {
        ImageOp::Levels => levels(b, texture)?.into(),
        ImageOp::Samples => texture.field(b, Field::Samples)?.into(),
        _ => {
            let level = b.operands(inst).get(1).copied().filter(|&level| !b.is_zero(level));
            let level = level.map(|level| integers(b, level, 1, Type::U32)).transpose()?;
            let (mut lanes, layers) = first_level(b, texture, texture.ty.arrayed)?;
            minify(b, &mut lanes, level.map(|level| level[0]));
            lanes.extend(layers);
            lanes
        }
    };
    let (types, ty) = (b.types(), b.type_of(b.result(inst)));
    if !types.is_int(ty) || types.lanes(ty) as usize != lanes.len() {
        return Err(Error::invalid(format!(
            "this query gives {} integers, not {}",
            lanes.len(),
            types.display(ty)
        )));
    }
    let scalar = types.scalar(ty);
    lanes.iter_mut().for_each(|lane| *lane = b.zero_extend(*lane, scalar));
    Ok(if b.types().is_vector(ty) { b.vector(&lanes) } else { join(b, &lanes) })
}

/// The texels in one unit of a sampling coordinate, as an `f32` for each axis, at a level or else at the first.
pub(super) fn scale(
    b: &mut Builder<'_>,
    texture: Texture<'_>,
    level: Option<Value>,
) -> Result<Values, Error> {
    if texture.ty.dimension == Dimension::Rect {
        return Ok([b.const_bits(Type::F32, 1f32.to_bits().into()); 2].into());
    }
    let (mut size, _) = first_level(b, texture, false)?;
    minify(b, &mut size, level);
    Ok(size.iter().map(|&count| b.utof(count, Type::F32)).collect())
}

/// How many layers an array has, or how many cubes.
pub(super) fn layers(b: &mut Builder<'_>, texture: Texture<'_>) -> Result<Value, Error> {
    first_level(b, texture, true)?.1.ok_or_else(|| Error::invalid("the image has no layers"))
}

pub(super) fn levels(b: &mut Builder<'_>, texture: Texture<'_>) -> Result<Value, Error> {
    match texture.ty.dimension {
        Dimension::Rect => Ok(b.const_u32(1)),
        _ if texture.lowers(F::QUERIES) => texture.field(b, Field::Levels),
        _ => Ok(ask(b, texture, ImageOp::Levels, 1)[0]),
    }
}

fn minify(b: &mut Builder<'_>, size: &mut [Value], level: Option<Value>) {
    let Some(level) = level else { return };
    for count in size {
        let halved = b.ushr(*count, level);
        *count = b.umax(halved, 1);
    }
}

/// The size of the first level along each axis, and the layers or cubes of an array if they are wanted.
fn first_level(
    b: &mut Builder<'_>,
    texture: Texture<'_>,
    wants_layers: bool,
) -> Result<(Values, Option<Value>), Error> {
    let (ty, axes) = (texture.ty, texture.ty.dimension.axes());
    let counts_faces =
        ty.dimension == Dimension::Cube && texture.features.intersects(F::CUBE_FACES | F::QUERIES);
    let (size, layers) = if texture.lowers(F::QUERIES) {
        let size = texture.field(b, Field::Size)?;
        let layers = wants_layers.then(|| texture.field(b, Field::Layers)).transpose()?;
        ((0..axes).map(|axis| b.part(size, axis)).collect(), layers)
    } else {
        let has_levels = ty.usage == ImageUsage::Sampled
            && !ty.multisampled
            && !matches!(ty.dimension, Dimension::Rect | Dimension::Buffer);
        let op = if has_levels { ImageOp::SizeAtLevel } else { ImageOp::Size };
        let lanes = ask(b, texture, op, axes + u32::from(ty.arrayed || counts_faces));
        (lanes[..axes as usize].into(), lanes.get(axes as usize).copied().filter(|_| wants_layers))
    };
    Ok((size, layers.map(|count| if counts_faces { b.udiv(count, 6) } else { count })))
}

/// Builds a query about the first level, and gives its lanes as `u32`.
fn ask(b: &mut Builder<'_>, texture: Texture<'_>, op: ImageOp, lanes: u32) -> Values {
    b.environment_mut().require(Capability::ImageQuery);
    let image = match b.types().kind(b.type_of(texture.handle)) {
        TypeKind::SampledImage(_) => b.value(Op::ImageOf, &[texture.handle]),
        _ => texture.handle,
    };
    let (query, operands) = (Image::new(op), [image, b.const_zero(Type::I32)]);
    let ty = b.types_mut().scalar_or_vector(Type::U32, lanes);
    let answer = b.typed(Op::Image(query), &operands[..query.fixed_operand_count()], ty);
    b.set_value_flags(answer, texture.uniformity);
    if lanes == 1 { answer.into() } else { (0..lanes).map(|lane| b.extract(answer, lane)).collect() }
}
