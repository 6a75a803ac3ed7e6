//! Every storage format is read and written the same once the shader packs it.

use fastrand::Rng;
use tepui_exec::{Buffer, Image, Job};
use tepui_ir::{ImageFormat, Module, TexelEncoding};
use tepui_lower::lower_image_formats;
use tepui_testing::{LayoutRules, run_cleanly, through_spirv};

use super::glsl;

const TEXELS: u32 = 64;
const RAW: [ImageFormat; 5] =
    [ImageFormat::R8ui, ImageFormat::R16ui, ImageFormat::R32ui, ImageFormat::Rg32ui, ImageFormat::Rgba32ui];

/// For each format, a shader copies its image to a buffer, and fills it from another.
pub(super) fn copies(formats: &[ImageFormat], precision: &str) -> (String, Job) {
    let rng = &mut Rng::with_seed(2);
    let mut source = format!("#version 460\nlayout(local_size_x = {TEXELS}) in;\n");
    let (mut body, mut job) = (String::new(), Job::default());
    for (index, &format) in (0..).zip(formats) {
        let layout = format.layout().unwrap();
        let prefix = match layout.encoding {
            TexelEncoding::Unsigned => "u",
            TexelEncoding::Signed => "i",
            _ => "",
        };
        let name = match format {
            ImageFormat::R11fG11fB10f => "r11f_g11f_b10f".into(),
            _ => format.to_string().to_lowercase().replace("snorm", "_snorm").replace("a2", "_a2"),
        };
        source += &format!(
            "layout(set = 1, binding = {index}, {name}) uniform {precision} {prefix}image1D image{index};
             layout(binding = {index}) buffer B{index} {{ {prefix}vec4 texels{index}[]; }};\n"
        );
        body += &format!(
            "{{ {prefix}vec4 old = imageLoad(image{index}, i); imageStore(image{index}, i, texels{index}[i]); texels{index}[i] = old; }}\n"
        );
        let edges =
            [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 65504.0, 1e9, 3e-6, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
        let word = |at: u32| match (layout.encoding, layout.widths[at as usize % 4].max(1)) {
            (TexelEncoding::Unsigned, width) => rng.u32(..) >> (32 - width),
            (TexelEncoding::Signed, width) => (rng.i32(..) >> (32 - width)) as u32,
            // Vulkan does not say what a NaN becomes as a normalized integer.
            (encoding, _) => match edges.get(at as usize / 4) {
                Some(edge) if !edge.is_nan() || encoding == TexelEncoding::Float => edge.to_bits(),
                _ => (rng.i32(-256..256) as f32 / 255.0 * 0.999).to_bits(),
            },
        };
        let words: Vec<_> = (0..4 * TEXELS).map(word).collect();
        job.buffers.push(Buffer::of_words(format!("{format} read"), &words).bound_at(0, index));
        // The first texels have the least and the greatest of each component.
        let byte =
            |at: usize| [0, 0xff, 0x80, 0x7f].get(at / layout.size()).copied().unwrap_or_else(|| rng.u8(..));
        let mut image = Buffer::new(
            format!("{format} written"),
            (0..TEXELS as usize * layout.size()).map(byte).collect(),
        );
        image.image = Some(Image::new(format, [TEXELS, 1, 1]));
        job.buffers.push(image.bound_at(1, index));
    }
    (format!("{source} void main() {{ int i = int(gl_LocalInvocationIndex);\n{body} }}"), job)
}

/// Every NaN as one.
pub(super) fn canonical(words: Vec<u32>, format: ImageFormat) -> Vec<u32> {
    let is_nan = |word| !format.layout().unwrap().is_integer() && f32::from_bits(word).is_nan();
    words.into_iter().map(|word| if is_nan(word) { u32::MAX } else { word }).collect()
}

fn declared_formats(module: &Module) -> Vec<ImageFormat> {
    module.variables().filter_map(|(_, data)| Some(module.types().as_image(data.ty)?.format)).collect()
}

#[test]
fn every_format_keeps_its_texels() {
    let formats: Vec<_> = (1..40).map(ImageFormat).filter(|format| !RAW.contains(format)).collect();
    let (source, job) = copies(&formats, "highp");
    let mut module = glsl("comp", &source);
    let before = run_cleanly(&module, &job);
    assert!(lower_image_formats(&mut module, &formats).unwrap().changed());
    assert!(!lower_image_formats(&mut module, &formats).unwrap().changed());
    let module = through_spirv(&module, LayoutRules::Scalar);
    assert!(declared_formats(&module).iter().all(|format| RAW.contains(format)));
    let after = run_cleanly(&module, &job);
    for ((before, after), &format) in before.buffers.chunks(2).zip(after.buffers.chunks(2)).zip(&formats) {
        assert_eq!(
            canonical(after[0].words(), format),
            canonical(before[0].words(), format),
            "reading {format}"
        );
        assert_eq!(after[1].bytes, before[1].bytes, "writing {format}");
    }
}

#[test]
fn packed_words_are_not_relaxed() {
    let (source, job) = copies(&[ImageFormat::Rgba8i, ImageFormat::Rgba16f], "mediump");
    let (mut module, job) = (glsl("comp", &source), job.unforgiving());
    let before = run_cleanly(&module, &job);
    assert!(module.to_string().contains("RelaxedPrecision"));
    lower_image_formats(&mut module, &[ImageFormat::Rgba8i]).unwrap();
    let module = through_spirv(&module, LayoutRules::Scalar);
    assert_eq!(declared_formats(&module), [ImageFormat::R32ui, ImageFormat::Rgba16f]);
    let text = module.to_string();
    assert!(
        text.lines()
            .filter(|line| line.contains("image0"))
            .all(|line| !line.to_lowercase().contains("relaxed"))
    );
    run_cleanly(&module, &job).keeps(&before).unwrap();
}

#[test]
fn an_extended_raw_format_is_declared() {
    let mut module = glsl("comp", &copies(&[ImageFormat::Rgba16f], "highp").0);
    lower_image_formats(&mut module, &[ImageFormat::Rgba16f]).unwrap();
    assert_eq!(declared_formats(&through_spirv(&module, LayoutRules::Scalar)), [ImageFormat::Rg32ui]);
}
