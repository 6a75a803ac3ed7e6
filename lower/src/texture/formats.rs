//! Packs and unpacks texels in the shader, for storage formats that the hardware cannot convert.
//!
//! ```text
//! var @image: uniform image<f32, d2, storage, format(Rg16)>   =>   .. image<u32, d2, storage, format(R32ui)>
//! %texel = image.read %image, %at                                  %word = (image.read %image, %at).x
//!                                                                  %texel = (%word & 0xffff) / 65535.0, (%word >> 16) / ..
//! ```
//!
//! Each such image takes the unsigned format of the same size whose components are whole words, or the whole texel if that
//! is shorter. No component of any format straddles two words. Reads and writes are rewritten while the types still tell
//! their formats, and then the types change throughout the module.

use tepui_ir::{
    Builder, Capability, DecorationKind, Dimension, Error, Flags, Image, ImageFormat, ImageOp, ImageOperands,
    ImageType, ImageUsage, Inst, Module, Op, Progress, TexelEncoding as Encoding, TexelLayout, Type, Value,
    Values,
};

use super::sampling::{floats, integers, join};
use super::{has_image_type, held_image, retype_images};

/// Gives each storage image that declares one of these formats an unsigned one of the same size, and converts its texels
/// in the shader.
///
/// The driver must bind a view in the new format: `R8ui`, `R16ui`, `R32ui`, `Rg32ui` or `Rgba32ui`. An image that declares
/// no format is left alone.
///
/// # Errors
///
/// If that format is missing too, the texels have 64-bit components, or the image takes atomics.
pub fn lower_image_formats(module: &mut Module, missing: &[ImageFormat]) -> Result<Progress, Error> {
    module.require_whole_program()?;
    let missing_layout = |image: ImageType| {
        let is_storage = image.usage != ImageUsage::Sampled && image.dimension != Dimension::Subpass;
        (is_storage && missing.contains(&image.format)).then(|| image.format.layout()).flatten()
    };
    if !has_image_type(module, |image| missing_layout(image).is_some()) {
        return Ok(Progress::Unchanged);
    }
    let used: Vec<_> = module.used_types().into_iter().filter_map(|ty| module.types().as_image(ty)).collect();
    for (format, layout) in used.into_iter().filter_map(|image| Some((image.format, missing_layout(image)?)))
    {
        let raw = raw_format(layout);
        if layout.widths[0] > 32 {
            return Err(Error::unsupported(format!("packing the 64-bit texels of {format}")));
        } else if missing.contains(&raw) {
            return Err(Error::unsupported(format!(
                "{format} on a target that lacks {raw}, which would hold its bits"
            )));
        } else if !matches!(raw, ImageFormat::R32ui | ImageFormat::Rgba32ui) {
            module.environment_mut().require(Capability::StorageImageExtendedFormats);
        }
    }
    let lowered = |module: &Module, ty: Type| missing_layout(held_image(module.types(), ty)?);
    module.infer_flags();
    module.try_rewrite(|b, inst| {
        let layout = b.iter_operands(inst).next().and_then(|first| lowered(b, b.type_of(first)));
        match (b.op(inst), layout) {
            (Op::Image(image), Some(layout)) if image.op == ImageOp::Write => {
                write(b, inst, image, layout).map(Some)
            }
            (Op::Image(image), Some(layout)) if matches!(image.op, ImageOp::Read | ImageOp::Fetch) => {
                read(b, inst, image, layout).map(Some)
            }
            (Op::TexelPointer, Some(_)) => {
                Err(Error::unsupported("an atomic on an image whose format is missing"))
            }
            _ => Ok(None),
        }
    })?;
    drop_relaxed_precision(module, |module, ty| lowered(module, ty).is_some());
    retype_images(module, |mut image| {
        (image.format, image.texel) = (raw_format(missing_layout(image)?), Type::U32);
        Some(image)
    })
}

fn raw_format(layout: TexelLayout) -> ImageFormat {
    match layout.size() {
        1 => ImageFormat::R8ui,
        2 => ImageFormat::R16ui,
        4 => ImageFormat::R32ui,
        8 => ImageFormat::Rg32ui,
        _ => ImageFormat::Rgba32ui,
    }
}

/// A device may move a relaxed image's texels in 16 bits, which would cut the packed words.
fn drop_relaxed_precision(module: &mut Module, is_lowered: impl Fn(&Module, Type) -> bool) {
    let variables: Vec<_> =
        module.variables().filter(|(_, data)| is_lowered(module, data.ty)).map(|it| it.0).collect();
    for variable in variables {
        module[variable].attributes.decorations.retain(|it| it.kind != DecorationKind::RelaxedPrecision);
    }
    let parameters = module.iter_functions().flat_map(|function| module.parameters(module[function].body()));
    let values = module.all_insts().flat_map(|inst| module.results(inst)).chain(parameters).copied();
    for handle in values.filter(|&value| is_lowered(module, module.type_of(value))).collect::<Vec<_>>() {
        module.set_value_flags(handle, module.value_flags(handle) - Flags::RELAXED);
    }
}

/// Builds the same access on packed words.
fn raw_access(
    b: &mut Builder<'_>,
    old: Inst,
    mut image: Image,
    operands: &[Value],
    results: &[Type],
) -> Values {
    image.options -= ImageOperands::SIGN_EXTEND | ImageOperands::ZERO_EXTEND;
    let (new, flags) = (b.inst(Op::Image(image), operands, results), b.flags(old) & Flags::NON_UNIFORM);
    b.set_flags(new, flags);
    b.results(new).into()
}

fn read(b: &mut Builder<'_>, inst: Inst, image: Image, layout: TexelLayout) -> Result<Values, Error> {
    let mut types: Vec<_> = b.results(inst).iter().map(|&result| b.type_of(result)).collect();
    let last = types.len() - 1;
    let wanted = std::mem::replace(&mut types[last], b.types_mut().vector(Type::U32, 4));
    let (scalar, count) = (b.types().scalar(wanted), b.types().lanes(wanted) as usize);
    if count > 4 || !if layout.is_integer() { b.types().is_int(scalar) } else { b.types().is_float(scalar) } {
        return Err(Error::invalid(format!(
            "the image's format does not give {}",
            b.types().display(wanted)
        )));
    }
    let operands = b.operands(inst);
    let mut results = raw_access(b, inst, image, &operands, &types);
    let component = |index| {
        let value = unpack(b, results[last], layout, index);
        match layout.encoding {
            Encoding::Unsigned => b.zero_extend(value, scalar),
            Encoding::Signed => b.sign_extend(value, scalar),
            _ => b.convert_float(value, scalar),
        }
    };
    let components: Values = (0..count).map(component).collect();
    results[last] = join(b, &components);
    Ok(results)
}

fn write(b: &mut Builder<'_>, inst: Inst, image: Image, layout: TexelLayout) -> Result<Values, Error> {
    let mut operands = b.operands(inst);
    let count = layout.widths.iter().filter(|&&width| width != 0).count() as u32;
    let (mut texel, ty) = (operands[2], b.type_of(operands[2]));
    // `integers` would extend the sign.
    if layout.encoding == Encoding::Unsigned && b.types().is_int(ty) && b.types().bits(ty) < 32 {
        let wide = b.types_mut().with_scalar(ty, Type::U32);
        texel = b.uconvert(texel, wide);
    }
    let components =
        if layout.is_integer() { integers(b, texel, count, Type::U32)? } else { floats(b, texel, count)? };
    let mut words = [b.const_u32(0); 4];
    for (index, &component) in components.iter().enumerate() {
        let (first, width) = layout.field(index);
        let (bits, word) = (pack(b, component, layout.encoding, width), &mut words[first as usize / 32]);
        *word = match first % 32 {
            0 => bits,
            shift => {
                let placed = b.shl(bits, shift);
                b.ior(*word, placed)
            }
        };
    }
    operands[2] = b.vector(&words);
    Ok(raw_access(b, inst, image, &operands, &[]))
}

fn greatest(width: u32) -> u32 {
    u32::MAX >> (32 - width)
}

/// One component of a packed texel, as a `u32` or an `f32`. One that the format lacks is 0, or 1 if it is alpha.
fn unpack(b: &mut Builder<'_>, words: Value, layout: TexelLayout, index: usize) -> Value {
    let (first, width) = layout.field(index);
    if width == 0 {
        let (ty, one) = if layout.is_integer() { (Type::U32, 1) } else { (Type::F32, 1f32.to_bits()) };
        return b.const_bits(ty, if index == 3 { one.into() } else { 0 });
    }
    let word = b.extract(words, first / 32);
    let bits = match layout.encoding {
        _ if width == 32 => word,
        Encoding::Signed | Encoding::Snorm => b.sbit_field(word, first % 32, width),
        _ => b.ubit_field(word, first % 32, width),
    };
    match layout.encoding {
        Encoding::Unsigned | Encoding::Signed => bits,
        Encoding::Unorm => {
            let steps = b.utof(bits, Type::F32);
            b.fdiv(steps, f64::from(greatest(width)))
        }
        Encoding::Snorm => {
            let steps = b.stof(bits, Type::F32);
            let scaled = b.fdiv(steps, f64::from(greatest(width - 1)));
            b.fmax(scaled, -1.0)
        }
        Encoding::Float if width == 32 => b.bitcast(bits, Type::F32),
        Encoding::Float => {
            let half = if width == 16 { bits } else { b.shl(bits, 15 - width) };
            let pair = b.unpack_half2x16(half);
            b.extract(pair, 0)
        }
    }
}

/// The bits of one component, with zeros above them. Vulkan leaves an integer that does not fit undefined.
fn pack(b: &mut Builder<'_>, component: Value, encoding: Encoding, width: u32) -> Value {
    let steps = |b: &mut Builder<'_>, least: f64, most: u32| {
        let clamped = b.nclamp(component, least, 1.0);
        let scaled = b.fmul(clamped, f64::from(most));
        b.round_even(scaled)
    };
    match encoding {
        Encoding::Float if width == 32 => b.bitcast(component, Type::U32),
        Encoding::Unsigned | Encoding::Signed if width == 32 => component,
        Encoding::Unsigned | Encoding::Signed => b.iand(component, greatest(width)),
        Encoding::Unorm => {
            let steps = steps(b, 0.0, greatest(width));
            b.ftou(steps, Type::U32)
        }
        Encoding::Snorm => {
            let steps = steps(b, -1.0, greatest(width - 1));
            let signed = b.ftos(steps, Type::I32);
            let bits = b.bitcast(signed, Type::U32);
            b.iand(bits, greatest(width))
        }
        Encoding::Float => {
            let zero = b.const_zero(Type::F32);
            let pair = b.vector(&[component, zero]);
            let half = b.pack_half2x16(pair);
            if width == 16 { half } else { unsigned_float(b, half, width) }
        }
    }
}

/// A half's bits as a float of 10 or 11. A negative number becomes 0, and a NaN of either sign stays one.
fn unsigned_float(b: &mut Builder<'_>, half: Value, width: u32) -> Value {
    const SIGN: u32 = 0x8000;
    const INFINITY: u32 = 0x7c00;
    const NAN: u32 = 0x7e00;
    let magnitude = b.iand(half, SIGN - 1);
    let (is_nan, is_negative) = (b.ugt(magnitude, INFINITY), b.uge(half, SIGN));
    let number = b.select(is_negative, 0u32, half);
    let unsigned = b.select(is_nan, NAN, number);
    b.ushr(unsigned, 15 - width)
}
