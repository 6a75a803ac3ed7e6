//! Adds texel offsets to coordinates, and takes gathers with four offsets apart.
//!
//! ```text
//! image.fetch %t, %xy, %offset            =>  image.fetch %t, %xy + %offset
//! image.gather %t, %uv, 0, %offset        =>  image.gather %t, %uv + %offset / size, 0
//! image.gather %t, %uv, 0, [%a, %b, ..]   =>  (image.gather %t, %uv, 0, %a).w, (image.gather %t, %uv, 0, %b).w, ..
//! ```
//!
//! An offset counts texels of the level that is read, so a sample first works out its level as the sampler will. If it
//! blends two levels, no one coordinate suits both. It is then moved to suit the finer, and two more reads of the coarser
//! level alone correct that level's share. The finer level is never read alone, since at a whole level of detail the
//! sampler might clamp differently, or change from its minifying filter to its magnifying one.

use tepui_ir::{
    Builder, Capability, Effects, Error, Image, ImageOp, ImageOperands as Options, Inst, IntrinsicData, Op,
    Type, Value, Values,
};

use super::sampling::{Level, Sampling, integers, join};
use super::{TextureFeatures as F, cube, level, queries};

/// Lowers the offset of a fetch, a read or a write.
pub(super) fn add_to_texel(b: &mut Builder<'_>, inst: Inst, mut image: Image) -> Result<Values, Error> {
    let mut operands = b.operands(inst).to_vec();
    for option in [Options::CONST_OFFSET, Options::OFFSET] {
        let Some(index) = image.operand_of(option) else { continue };
        let (coordinate, offset) = (operands[1], operands.remove(index));
        let [all, moved] = [coordinate, offset].map(|value| b.types().lanes(b.type_of(value)));
        let mut lanes = integers(b, coordinate, all.max(moved), Type::I32)?;
        for (lane, &by) in lanes.iter_mut().zip(&integers(b, offset, moved, Type::I32)?) {
            *lane = b.iadd(*lane, by);
        }
        operands[1] = join(b, &lanes);
        image.options -= option;
    }
    let (types, flags) = (b.results(inst).iter().map(|&it| b.type_of(it)).collect::<Vec<_>>(), b.flags(inst));
    let new = b.inst(Op::Image(image), &operands, &types);
    b.set_flags(new, flags);
    Ok(b.results(new).into())
}

/// Builds a sample or a gather, without the offsets that the target lacks.
pub(super) fn read(b: &mut Builder<'_>, mut sampling: Sampling<'_>) -> Result<Values, Error> {
    let (features, is_gather) = (sampling.texture.features, sampling.op == ImageOp::Gather);
    let lacked = if is_gather { F::GATHER_OFFSETS } else { F::SAMPLE_OFFSETS };
    match sampling.offset {
        Some((Options::CONST_OFFSETS | Options::OFFSETS, four))
            if is_gather && features.intersects(F::FOUR_OFFSETS | F::GATHER_OFFSETS) =>
        {
            return gather_each(b, &sampling, four);
        }
        // HLSL writes an offset of zero to reach the arguments that follow it.
        Some((_, offset)) if features.contains(lacked) && b.is_zero(offset) => sampling.offset = None,
        Some((_, offset)) if features.contains(lacked) && is_gather => {
            if !matches!(sampling.level, Level::Implicit { bias: None, .. }) {
                return Err(Error::unsupported("lowering the offset of a gather that picks a level"));
            }
            sampling = moved(b, &sampling, offset, None)?;
        }
        Some((_, offset)) if features.contains(lacked) => {
            return sample(b, sampling, offset);
        }
        _ => {}
    }
    Ok(cube::read(b, sampling))
}

/// The same read with its offset in its coordinate, in texels of a level or else of the first.
fn moved<'a>(
    b: &mut Builder<'_>,
    sampling: &Sampling<'a>,
    offset: Value,
    level: Option<Value>,
) -> Result<Sampling<'a>, Error> {
    let mut moved = sampling.clone();
    let scale = queries::scale(b, sampling.texture, level)?;
    let offset = integers(b, offset, scale.len() as u32, Type::I32)?;
    for ((lane, &texels), &size) in moved.coordinate.iter_mut().zip(&offset).zip(&scale) {
        let texels = b.stof(texels, Type::F32);
        let distance = b.fdiv(texels, size);
        *lane = b.fadd(*lane, distance);
    }
    moved.offset = None;
    Ok(moved)
}

fn sample(b: &mut Builder<'_>, mut sampling: Sampling<'_>, offset: Value) -> Result<Values, Error> {
    level::drop_implicit(b, &mut sampling)?;
    level::drop_gradients(b, &mut sampling)?;
    let Level::Explicit(lod) = sampling.level else { unreachable!("a sample has no other kind of level") };
    let selection = level::select(b, sampling.texture, lod)?;
    let finer = b.floor(selection.level);
    let index = b.ftou(finer, Type::U32);
    let at_finer = moved(b, &sampling, offset, Some(index))?;
    let first = cube::read(b, at_finer.clone());
    // Vulkan does not blend integers.
    if !selection.may_blend || !b.types().is_float(sampling.result) {
        return Ok(first);
    }
    if sampling.residency.is_some() {
        return Err(Error::unsupported("lowering the offset of a sparse sample that may blend levels"));
    }
    let (share, index) = (b.fsub(selection.level, finer), b.iadd(index, 1));
    let at_coarser = moved(b, &sampling, offset, Some(index))?;
    let blends = b.fgt(share, 0.0);
    let correct = |b: &mut Builder<'_>| {
        let coarser = b.fadd(finer, 1.0);
        let level = Level::Explicit(b.fsub(coarser, selection.bias));
        let [right, wrong] = [at_coarser, at_finer].map(|mut alone| {
            alone.level = level.clone();
            cube::read(b, alone)[0]
        });
        let scalar = b.types().scalar(sampling.result);
        let (error, share) = (b.fsub(right, wrong), b.convert_float(share, scalar));
        let correction = b.fmul(error, share);
        b.fadd(first[0], correction)
    };
    Ok(b.if_else(blends, correct, |_| first[0]))
}

/// Each offset names the first texel of a square, which a plain gather gives last.
fn gather_each(b: &mut Builder<'_>, sampling: &Sampling<'_>, four: Value) -> Result<Values, Error> {
    if !b.types().is_aggregate(b.type_of(four)) || b.types().part_count(b.type_of(four)) != Some(4) {
        return Err(Error::invalid("a gather takes an array of four offsets"));
    }
    let (mut texels, mut residency) = (Values::new(), None);
    for index in 0..4 {
        let (mut one, offset) = (sampling.clone(), b.part(four, index));
        let is_constant = b.constant(offset).is_some();
        one.offset = Some((if is_constant { Options::CONST_OFFSET } else { Options::OFFSET }, offset));
        b.environment_mut().require(Capability::ImageGatherExtended);
        let results = read(b, one)?;
        texels.push(b.extract(results[results.len() - 1], 3));
        if let [code, _] = *results {
            residency = Some(residency.map_or(code, |so_far| both_resident(b, so_far, code)));
        }
    }
    Ok(residency.into_iter().chain([b.vector(&texels)]).collect())
}

/// A residency code that is resident only if both are. Only the device knows what their bits mean.
fn both_resident(b: &mut Builder<'_>, first: Value, second: Value) -> Value {
    let test = b.declare_intrinsic(IntrinsicData::new("spv.ImageSparseTexelsResident", 1, Effects::PURE));
    let is_resident = b.typed(Op::Intrinsic(test), &[first], Type::BOOL);
    b.select(is_resident, second, first)
}
