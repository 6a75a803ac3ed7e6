//! Fixes the operands that Vulkan wants known at compile time: texel offsets, and the input that is interpolated.
//!
//! ```text
//! image.sample %t, %uv, vec2<i32>(1, 0) [options(offset)]   =>   ... [options(const_offset)]
//! InterpolateAtCentroid(load %input)                        =>   InterpolateAtCentroid(%input)
//! ```
//!
//! HLSL passes both by value, so they are only what they must be once the calls and locals around them are gone.

use tepui_ir::analysis::logical::is_interpolation;
use tepui_ir::{Builder, Capability, Error, ImageOp, ImageOperands, Inst, Modes, Module, Op, Value, Values};

/// Checks that only gathers have computed offsets, and that the offsets which are called constant are.
pub(super) fn check_offsets(module: &Module) -> Result<(), Error> {
    let is_illegal = |&inst: &Inst| {
        let Op::Image(image) = module.op(inst) else { return false };
        let is_computed = |option| {
            image.operand_of(option).is_some_and(|it| !module.is_module_level(module.operand(inst, it)))
        };
        image.op != ImageOp::Gather && image.options.contains(ImageOperands::OFFSET)
            || is_computed(ImageOperands::CONST_OFFSET)
            || is_computed(ImageOperands::CONST_OFFSETS)
    };
    match module.all_insts().find(is_illegal) {
        Some(inst) => {
            Err(module.error_at(inst, Error::unsupported("a texel offset that is known only at run time")))
        }
        None => Ok(()),
    }
}

/// Marks the offsets that have become constants.
pub(super) fn mark_constant_offsets(module: &mut Module) {
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        if let Op::Image(mut image) = module.op(inst)
            && let Some(index) = image.operand_of(ImageOperands::OFFSET)
            && module.is_module_level(module.operand(inst, index))
            // A gather may keep a computed offset, and a device takes a wider range of those.
            && image.op != ImageOp::Gather
            && !image.options.contains(ImageOperands::CONST_OFFSET)
        {
            // The two options are neighbours, so the operand stays where it is.
            image.options.toggle(ImageOperands::OFFSET | ImageOperands::CONST_OFFSET);
            module.set_op(inst, Op::Image(image));
        }
    }
}

/// Adds the computed offset of each fetch to its coordinate, which counts in texels too.
pub(super) fn add_offsets_to_coordinates(module: &mut Module) {
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        let Op::Image(mut image) = module.op(inst) else { continue };
        let Some(index) = image.operand_of(ImageOperands::OFFSET).filter(|_| image.op == ImageOp::Fetch)
        else {
            continue;
        };
        let b = &mut Builder::before(module, inst);
        let mut operands = b.operands(inst).to_vec();
        let offset = operands.remove(index);
        let Some(moved) = offset_coordinate(b, operands[1], offset) else { continue };
        operands[1] = moved;
        image.options -= ImageOperands::OFFSET;
        b.set_op(inst, Op::Image(image));
        b.set_operands(inst, &operands);
    }
}

fn offset_coordinate(b: &mut Builder<'_>, coordinate: Value, offset: Value) -> Option<Value> {
    let (ty, offset_type) = (b.type_of(coordinate), b.type_of(offset));
    let (lane, lanes, offset_lanes) =
        (b.types().scalar(ty), b.types().lanes(ty), b.types().lanes(offset_type));
    if !b.types().is_int(ty) || !b.types().is_int(offset_type) || offset_lanes > lanes {
        return None;
    }
    let converted = b.types_mut().with_scalar(offset_type, lane);
    let mut offset = b.sign_extend(offset, converted);
    if offset_lanes < lanes {
        // The layer has no offset.
        let zeros = std::iter::repeat_n(b.const_zero(lane), (lanes - offset_lanes) as usize);
        let parts: Values = std::iter::once(offset).chain(zeros).collect();
        offset = b.construct(ty, &parts);
    }
    Some(b.iadd(coordinate, offset))
}

/// Replaces each gather that has four computed offsets with four gathers that have one.
pub(super) fn split_gathers(module: &mut Module) {
    /// The lane of a gather that holds the texel at its offset. The others are that texel's neighbours.
    const OWN_TEXEL: u32 = 3;
    let progress = module.rewrite(|b, inst| {
        let Op::Image(mut image) = b.op(inst) else { return None };
        let index = image
            .operand_of(ImageOperands::CONST_OFFSETS)
            .filter(|_| image.op == ImageOp::Gather && !image.sparse)?;
        let (mut operands, ty, flags) = (b.operands(inst), b.type_of(b.result(inst)), b.flags(inst));
        let offsets = operands[index];
        let has_other = image.options.intersects(ImageOperands::OFFSET | ImageOperands::CONST_OFFSET);
        let has_four = |ty| b.types().part_count(ty) == Some(4);
        if b.is_module_level(offsets) || has_other || !has_four(b.type_of(offsets)) || !has_four(ty) {
            return None;
        }
        image.options.toggle(ImageOperands::CONST_OFFSETS | ImageOperands::OFFSET);
        let texels = [0, 1, 2, 3].map(|lane| {
            operands[index] = b.part(offsets, lane);
            let gather = b.inst(Op::Image(image), &operands, &[ty]);
            b.set_flags(gather, flags);
            let gathered = b.result(gather);
            b.extract(gathered, OWN_TEXEL)
        });
        Some(b.construct(ty, &texels))
    });
    if progress.changed() {
        module.environment_mut().require(Capability::ImageGatherExtended);
    }
}

/// Makes each interpolation of a local take the local's value, so that SSA form leads back to the input.
pub(super) fn interpolate_values(module: &mut Module) {
    replace_interpolants(module, |b, pointer| {
        (b.modes_of(pointer) == Modes::FUNCTION).then(|| b.load(pointer))
    });
}

/// Makes each interpolation of a value that is an input, or a part of one, take the pointer to that.
pub(super) fn interpolate_inputs(module: &mut Module) {
    replace_interpolants(module, |b, mut value| {
        let mut path = Vec::new();
        let mut pointer = loop {
            match b.produced_by(value)? {
                (Op::Load(_), source) if b.modes_of(source[0]) == Modes::INPUT => break source[0],
                (Op::Extract(index), whole) => {
                    path.push(index);
                    value = whole[0];
                }
                _ => return None,
            }
        };
        while let Some(index) = path.pop() {
            pointer = b.deref_part(pointer, index);
        }
        Some(pointer)
    });
}

fn replace_interpolants(module: &mut Module, replace: impl Fn(&mut Builder<'_>, Value) -> Option<Value>) {
    let interpolations: Vec<_> = module.all_insts().filter(|&inst| is_interpolation(module, inst)).collect();
    for inst in interpolations {
        let interpolant = module.operand(inst, 0);
        if let Some(new) = replace(&mut Builder::before(module, inst), interpolant) {
            module.set_operand(inst, 0, new);
        }
    }
}
