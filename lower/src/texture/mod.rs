//! Rewrites the image operations that a target lacks in terms of those that it has.
//!
//! ```text
//! %texel = image.sample %t, %uv, %dx, %dy [options(grad)]   =>   %size = image.size_at_level %image, 0
//!                                                                %lod = ...
//!                                                                %texel = image.sample %t, %uv, %lod [options(lod)]
//! ```
//!
//! One walk takes each sampling instruction that has work apart into a [`Sampling`], whose operands have names. The
//! lowerings that change an operand run first: projection, the level of detail and the layer. Then come those that may
//! make several reads of one. Each hands its reads to the next, so what one makes another can lower:
//!
//! | Step | File | It may make |
//! |---|---|---|
//! | Depth comparison | `compare.rs` | A plain sample, or a gather |
//! | Offsets | `offsets.rs` | Four gathers, or samples of two levels |
//! | Cube faces | `cube.rs` | One read of a 2D array |
//!
//! The equations are those of the "Sampling" chapter of the Vulkan specification. Storage formats and combined
//! image-samplers change types rather than instructions, and are passes of their own.

mod compare;
mod cube;
mod description;
mod descriptor;
mod formats;
mod level;
mod offsets;
mod queries;
mod sampling;
mod split;
mod stages;

use tepui_ir::{
    Builder, Dimension, EntryPoint, Error, Image, ImageOp, ImageOperands, ImageType, Inst, Module, Op,
    Progress, Type, TypeKind, Types, Values,
};

use TextureFeatures as F;
pub use description::{TextureFeatures, TextureLowering};
use descriptor::Texture;
pub use descriptor::{DescriptorField, DescriptorRequest};
pub use formats::lower_image_formats;
use sampling::Sampling;
pub use split::split_combined_samplers;
use stages::Stages;

/// Rewrites the image operations that the [features](TextureLowering::features) name.
///
/// The result can be written as SPIR-V, and may need `ImageQuery`.
///
/// ```
/// let mut module = tepui_ir::Module::parse(
///     "tepui 1
///      fn @look_up(%texture: sampled<image<f32, d2>>, %at: vec3<f32>) -> vec4<f32> {
///        %texel: vec4<f32> = image.sample %texture, %at [project]
///        return %texel
///      }",
/// )?;
/// tepui_lower::lower_textures(&mut module, &"projection,gather-offsets".parse()?)?;
/// assert!(module.to_string().contains("fdiv") && !module.to_string().contains("project"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If a lowering needs a [field of a descriptor](DescriptorField) that the description does not give, or an instruction's
/// operands do not fit its image.
pub fn lower_textures(module: &mut Module, lowering: &TextureLowering) -> Result<Progress, Error> {
    if !lowering.rewrites_operations() || !has_image_type(module, |_| true) {
        return Ok(Progress::Unchanged);
    }
    let mut progress = Progress::Unchanged;
    if has_work(module, lowering) {
        module.infer_flags();
        let stages = Stages::of(module)?;
        progress = module.try_rewrite(|b, inst| match b.op(inst) {
            Op::Image(image) => lower_operation(b, inst, image, lowering, &stages),
            _ => Ok(None),
        })?;
    }
    if lowering.features.contains(F::CUBE_FACES) {
        progress |= retype_images(module, cube::as_array)?;
    }
    Ok(progress)
}

/// Whether any instruction may change. Most shaders have none, and this scan costs far less than a rewrite.
fn has_work(module: &Module, lowering: &TextureLowering) -> bool {
    let all_have_derivatives = module.entry_points().iter().all(EntryPoint::has_derivatives);
    let idle = if all_have_derivatives { F::LOD_OUTSIDE_FRAGMENT } else { F::empty() };
    module.views_in_any_order().any(|view| {
        let Op::Image(image) = *view.op() else { return false };
        let texture = Texture::of(module, view.inst, lowering);
        (texture.features - idle).intersects(features_that_change(module, view.inst, image, texture.ty))
    })
}

fn lower_operation(
    b: &mut Builder<'_>,
    inst: Inst,
    image: Image,
    lowering: &TextureLowering,
    stages: &Stages,
) -> Result<Option<Values>, Error> {
    let texture = Texture::of(b, inst, lowering);
    let mut work = texture.features & features_that_change(b, inst, image, texture.ty);
    if work.is_empty() {
        return Ok(None);
    }
    match image.op {
        ImageOp::Sample | ImageOp::Gather | ImageOp::Lod => {
            let has_derivatives = image.takes_derivatives() && stages.has_derivatives(b)?;
            if has_derivatives {
                work -= F::LOD_OUTSIDE_FRAGMENT;
            }
            if work.is_empty() {
                return Ok(None);
            }
            let sampling = Sampling::of(b, inst, image, texture, has_derivatives)?;
            lower_sampling(b, sampling, work).map(Some)
        }
        ImageOp::Fetch | ImageOp::Read | ImageOp::Write => offsets::add_to_texel(b, inst, image).map(Some),
        _ => queries::lower(b, inst, image.op, texture).map(|value| Some(value.into())),
    }
}

/// The features that would change an instruction as it stands.
fn features_that_change(module: &Module, inst: Inst, image: Image, ty: ImageType) -> TextureFeatures {
    use ImageOp::*;
    let (op, has) = (image.op, |options| image.options.intersects(options));
    let (is_cube, is_size) = (ty.dimension == Dimension::Cube, matches!(op, Size | SizeAtLevel));
    let is_implicit = op == Sample && image.takes_derivatives();
    let has_offset = has(ImageOperands::CONST_OFFSET | ImageOperands::OFFSET);
    let has_four_offsets = has(ImageOperands::CONST_OFFSETS | ImageOperands::OFFSETS);
    let rows = [
        (F::PROJECTION, image.project),
        (F::LOD_OUTSIDE_FRAGMENT | F::IMPLICIT_LOD, is_implicit),
        (F::GRADIENTS, has(ImageOperands::GRAD)),
        (F::CUBE_GRADIENTS, is_cube && has(ImageOperands::GRAD)),
        (F::LOD_QUERIES, op == Lod),
        (F::FETCH_OFFSETS, has_offset && matches!(op, Fetch | Read | Write)),
        (F::SAMPLE_OFFSETS, has_offset && op == Sample),
        (F::GATHER_OFFSETS, (has_offset || has_four_offsets) && op == Gather),
        (F::FOUR_OFFSETS, has_four_offsets && op == Gather),
        (F::ROUND_LAYERS | F::CLAMP_LAYERS, ty.arrayed && matches!(op, Sample | Gather)),
        (F::CUBE_FACES, is_cube && (is_size || matches!(op, Sample | Gather | Lod))),
        (F::SIZE_LEVELS, op == SizeAtLevel && !module.is_zero(module.operand(inst, 1))),
        (F::QUERIES, is_size || matches!(op, Levels | Samples)),
        (F::DEPTH_COMPARE, image.compare),
    ];
    rows.into_iter().filter(|row| row.1).map(|row| row.0).collect()
}

fn lower_sampling(b: &mut Builder<'_>, mut sampling: Sampling<'_>, work: F) -> Result<Values, Error> {
    if sampling.op == ImageOp::Lod {
        return level::query(b, sampling).map(Values::from);
    }
    // Every lowering but those of a level's operand works on the coordinate as it is after projection.
    if !(F::LOD_OUTSIDE_FRAGMENT | F::GRADIENTS).contains(work) {
        sampling.project(b);
    }
    // Neighbouring pixels may be on different faces, so a face's coordinate has no useful derivatives.
    if work.intersects(F::LOD_OUTSIDE_FRAGMENT | F::IMPLICIT_LOD | F::CUBE_FACES) {
        level::drop_implicit(b, &mut sampling)?;
    }
    let Texture { features, ty, .. } = sampling.texture;
    if features.contains(F::GRADIENTS)
        || features.contains(F::CUBE_GRADIENTS) && ty.dimension == Dimension::Cube
    {
        level::drop_gradients(b, &mut sampling)?;
    }
    if work.intersects(F::ROUND_LAYERS | F::CUBE_FACES) {
        sampling.layer = sampling.layer.map(|layer| b.round_even(layer));
    }
    if let Some(layer) = sampling.layer.filter(|_| work.intersects(F::CLAMP_LAYERS | F::CUBE_FACES)) {
        let count = queries::layers(b, sampling.texture)?;
        sampling.layer = Some(level::clamp_to_count(b, layer, count));
    }
    compare::read(b, sampling)
}

/// Whether the module's table of types has such an image. That is far quicker than a look at its code.
fn has_image_type(module: &Module, test: impl Fn(ImageType) -> bool) -> bool {
    let types = module.types();
    types.iter().any(|ty| matches!(types.kind(ty), TypeKind::Image(image) if test(image)))
}

/// The image that a type is, or is an array of, or points to.
fn held_image(types: &Types, ty: Type) -> Option<ImageType> {
    types.as_image(types.without_arrays(types.as_pointer(ty).map_or(ty, |pointer| pointer.pointee)))
}

/// Gives images the types that `change` returns, once their operations have been rewritten to suit.
fn retype_images(
    module: &mut Module,
    change: impl Fn(ImageType) -> Option<ImageType>,
) -> Result<Progress, Error> {
    if !has_image_type(module, |image| change(image).is_some()) {
        return Ok(Progress::Unchanged);
    }
    let types = module.types();
    let changes = |ty| held_image(types, ty).and_then(&change).is_some();
    if !module.used_types().into_iter().any(changes) {
        return Ok(Progress::Unchanged);
    }
    for inst in module.all_insts() {
        if matches!(module.op(inst), Op::Intrinsic(_))
            && !module.is_non_semantic(inst)
            && module.iter_operands(inst).any(|operand| changes(module.type_of(operand)))
        {
            return Err(
                module.error_at(inst, Error::unsupported("this use of an image whose type is being lowered"))
            );
        }
    }
    let swap = |module: &mut Module, ty| match module.types().kind(ty) {
        TypeKind::Image(image) => Some(module.types_mut().intern(TypeKind::Image(change(image)?))),
        _ => None,
    };
    module.retype(swap, |module, _, new| module.const_zero(new));
    Ok(Progress::Changed)
}
