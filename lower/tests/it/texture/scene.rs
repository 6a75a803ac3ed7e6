//! A shader that evaluates expressions on textures of every shape, and jobs of random texels and coordinates for it.

use fastrand::Rng;
use tepui_exec::{Buffer, Descriptor, Image, Job, Sampler};
use tepui_ir::{Builder, Error, ImageFormat, Type, Value};
use tepui_lower::{DescriptorField, DescriptorRequest, HandleKind};

pub(super) const INVOCATIONS: usize = 32;

/// Each texture's declaration, size, layers and levels. They take the bindings of set 1, in order.
const TEXTURES: [(&str, [u32; 3], u32, u32); 13] = [
    ("sampler1D line", [13, 1, 1], 1, 4),
    ("sampler1DArray lines", [8, 1, 1], 3, 4),
    ("sampler2D plane", [16, 6, 1], 1, 5),
    ("sampler2DArray planes", [7, 8, 1], 3, 3),
    ("sampler3D volume", [8, 4, 6], 1, 4),
    ("samplerCube cube", [8, 8, 1], 6, 4),
    ("samplerCubeArray cubes", [4, 4, 1], 12, 3),
    ("sampler2D several[2]", [8, 5, 1], 1, 3),
    ("usampler2D counts", [8, 8, 1], 1, 4),
    ("sampler2DShadow shadow", [8, 6, 1], 1, 1),
    ("sampler2DArrayShadow shadows", [5, 4, 1], 3, 1),
    ("samplerCubeShadow cube_shadow", [4, 4, 1], 6, 1),
    ("sampler1DShadow line_shadow", [8, 1, 1], 1, 4),
];

/// GLSL expressions, each of which gives a `vec4` or a scalar. They may use `p`, which is smooth within a quad and has a
/// layer in `w`; gradients `dx` and `dy`; `lod`, `ref` and `q`; `n`, which is 0 or 1; and the offset `o`.
pub(super) struct Scene(pub(super) Vec<&'static str>);

impl Scene {
    /// Whether an expression names the texture of this declaration.
    fn uses(&self, declaration: &str) -> bool {
        let name = declaration.split([' ', '[']).nth(1).unwrap();
        self.0.iter().any(|expression| expression.split(['(', ',', '[', ')']).any(|word| word == name))
    }

    /// A fragment shader, or a compute shader that has derivatives if it is given `derivative_group_linearNV`.
    pub(super) fn source(&self, stage: &str, group: Option<&str>) -> String {
        let mut source = String::from(
            "#version 460
            #extension GL_EXT_nonuniform_qualifier : require
            #extension GL_ARB_sparse_texture_clamp : require
            #extension GL_NV_compute_shader_derivatives : enable
            struct Inputs { vec4 p, dx, dy, more; };
            layout(binding = 0) readonly buffer In { Inputs inputs[]; };
            layout(binding = 1) writeonly buffer Out { vec4 results[]; };\n",
        );
        for (binding, (declaration, ..)) in TEXTURES.iter().enumerate().filter(|it| self.uses(it.1.0)) {
            source += &format!("layout(set = 1, binding = {binding}) uniform {declaration};\n");
        }
        source.extend(group.map(|group| format!("layout({group}) in;\n")));
        source += match stage {
            "frag" => "layout(location = 0) flat in int i; void main() {",
            _ => "layout(local_size_x = 32) in; void main() { int i = int(gl_LocalInvocationIndex);",
        };
        source += "vec4 p = inputs[i].p; vec3 dx = inputs[i].dx.xyz, dy = inputs[i].dy.xyz;
            float lod = inputs[i].more.x, ref = inputs[i].more.y, q = inputs[i].more.z;
            int n = i / 4 % 2; ivec2 o = ivec2(i % 7 - 3, i % 5 - 2);
            const ivec2 four[4] = {{-3, 2}, {1, 0}, {5, -4}, {0, 7}};\n";
        for (index, expression) in self.0.iter().enumerate() {
            source += &format!("results[{} + i] = vec4({expression});\n", index * INVOCATIONS);
        }
        source + "}"
    }

    pub(super) fn job(&self, seed: u64, sampler: Sampler) -> Job {
        let rng = &mut Rng::with_seed(seed);
        let results = Buffer::new("results", vec![0; 16 * INVOCATIONS * self.0.len()]).bound_at(0, 1);
        let mut job = Job::new([Buffer::of_words("inputs", &inputs(rng)).bound_at(0, 0), results]);
        for (binding, &(declaration, size, layers, levels)) in
            (0..).zip(&TEXTURES).filter(|it| self.uses(it.1.0))
        {
            for element in 0..1 + u32::from(declaration.ends_with(']')) {
                let (is_integer, mut sampler) = (declaration.starts_with('u'), sampler);
                let format = match declaration {
                    _ if is_integer => ImageFormat::R32ui,
                    "sampler2DArrayShadow shadows" => ImageFormat::R16,
                    _ if declaration.contains("Shadow") => ImageFormat::R32f,
                    _ => ImageFormat::Rgba32f,
                };
                // Integers cannot be blended, and only the comparisons that a gather reaches are.
                if is_integer || declaration.contains("1DShadow") {
                    (sampler.linear, sampler.linear_min, sampler.linear_mip, sampler.border) =
                        (false, None, false, None);
                } else if declaration.contains("Shadow") {
                    sampler.linear_min = None;
                }
                let mut image = Image::new(format, [size[0] << element, size[1], size[2]]);
                (image.layers, image.levels) = (layers, levels);
                let words = image.texels_before(levels) * format.layout().unwrap().size() / 4;
                // Depths of exactly 0 and 1 show whether a reference is clamped.
                let word = |_| match format {
                    ImageFormat::R32ui => rng.u32(..100),
                    ImageFormat::R16 => [rng.u32(..), 0xffff][rng.usize(..2)],
                    _ => rng.f32().to_bits(),
                };
                let at = Descriptor::new(1, binding, element);
                let mut buffer = Buffer::of_words(at.to_string(), &(0..words).map(word).collect::<Vec<_>>());
                (buffer.descriptor, buffer.image) = (Some(at), Some(image));
                job.buffers.push(buffer);
                job.samplers.insert(at, sampler);
            }
        }
        job
    }

    /// The first result of each expression that is not within `tolerance`, and how many more are not.
    pub(super) fn differences(&self, found: &[f32], expected: &[f32], tolerance: f32) -> Vec<String> {
        assert_eq!([found.len(), expected.len()], [4 * INVOCATIONS * self.0.len(); 2]);
        let rows = found.chunks(4 * INVOCATIONS).zip(expected.chunks(4 * INVOCATIONS));
        let difference = |(expression, (found, expected)): (&&str, (&[f32], &[f32]))| {
            let is_close = |(found, expected): (&f32, &f32)| (found - expected).abs() <= tolerance;
            let mut wrong =
                found.chunks(4).zip(expected.chunks(4)).filter(|(a, b)| !a.iter().zip(*b).all(is_close));
            let (found, expected) = wrong.next()?;
            Some(format!("{expression} gives {found:?}, not {expected:?}; {} more differ", wrong.count()))
        };
        self.0.iter().zip(rows).filter_map(difference).collect()
    }
}

/// Quads at all scales, from magnified to beyond the last level. They reach outside the image and its layers.
fn inputs(rng: &mut Rng) -> Vec<u32> {
    let mut floats = Vec::new();
    let mut within = |least: f32, most: f32| least + (most - least) * rng.f32();
    for quad in 0..INVOCATIONS / 4 {
        let scale = 0.02 * 1.8f32.powi(quad as i32);
        let corner = [(); 3].map(|()| within(-1.3, 1.3));
        let [dx, dy] = [(); 2].map(|()| [(); 3].map(|()| within(-scale, scale)));
        let q = within(0.5, 2.0);
        for (x, y) in [(0.0, 0.0), (1.0, 0.0), (0.0, 1.0), (1.0, 1.0)] {
            floats.extend([0, 1, 2].map(|axis| corner[axis] + x * dx[axis] + y * dy[axis]));
            floats.push(within(-1.0, 4.0));
            // One invocation has no gradient at all.
            let length = if (quad, x, y) == (0, 0.0, 0.0) { 0.0 } else { scale };
            floats.extend([(); 8].map(|()| within(-length, length)));
            floats.extend([within(-1.0, 4.0), within(-0.3, 1.3), q + within(0.0, scale), 0.0]);
        }
    }
    floats.into_iter().map(f32::to_bits).collect()
}

/// Samplers that between them have every filter, way to wrap, and limit on the level.
pub(super) fn samplers() -> Vec<Sampler> {
    let keys = [
        r#""compare": "less""#,
        r#""linear": true, "linear_mip": true, "repeat": true, "compare": "greater_or_equal""#,
        r#""linear_min": true, "linear_mip": true, "repeat": true, "mirror": true, "lod_bias": -0.75, "max_lod": 2"#,
        r#""linear": true, "linear_mip": true, "border": [1, 1, 1, 1], "lod_bias": 0.5, "min_lod": 0.25, "compare": "greater""#,
        r#""linear": true, "mirror": true, "lod_bias": 0.25, "min_lod": 0.75, "max_lod": 4.25, "compare": "not_equal""#,
    ];
    let parse =
        |keys| Job::parse(&format!(r#"{{"buffers": [], "samplers": [{{"binding": 0, {keys}}}]}}"#)).unwrap();
    keys.into_iter().flat_map(|keys| parse(keys).samplers.into_values()).collect()
}

/// Answers as a driver would, from the job's descriptors. Unless `is_constant`, the lowering cannot see the answers.
pub(super) fn field(
    job: &Job,
    is_constant: bool,
    b: &mut Builder<'_>,
    request: DescriptorRequest,
) -> Result<Value, Error> {
    let located = request.locate(b, HandleKind::Image)?;
    let binding = b[located.variable].binding;
    let mut answer = None;
    for buffer in job.buffers.iter().filter(|it| it.descriptor.map(|at| at.binding) == binding) {
        let (at, image) = (buffer.descriptor.unwrap(), buffer.image.unwrap());
        let sampler = job.samplers.get(&at).copied().unwrap_or_default();
        let words: &[u32] = match request.field {
            DescriptorField::CompareOp => &[sampler.compare as u32],
            DescriptorField::UnormDepth => &[(image.format == ImageFormat::R16).into()],
            DescriptorField::BlendComparisons => &[sampler.linear.into()],
            DescriptorField::BlendLevels => &[sampler.linear_mip.into()],
            DescriptorField::LodBias => &[sampler.lod_bias.to_bits()],
            DescriptorField::MinLod => &[sampler.min_lod.to_bits()],
            DescriptorField::MaxLod => &[sampler.max_lod.unwrap_or(1000.0).to_bits()],
            DescriptorField::Size => &image.size,
            DescriptorField::Layers => &[image.layers],
            DescriptorField::Levels => &[image.levels],
            DescriptorField::Samples => &[1],
            other => panic!("the test does not know {other:?}"),
        };
        let ty = request.field.ty(b.types_mut());
        let value = match words {
            &[word] => b.const_bits(ty, word.into()),
            _ => {
                let lanes: Vec<_> = words.iter().map(|&word| b.const_bits(Type::U32, word.into())).collect();
                b.const_composite(ty, &lanes)
            }
        };
        answer = Some(match answer.or((!is_constant).then_some(value)) {
            Some(other) => {
                let is_picked = b.ieq(located.element, at.element);
                b.select(is_picked, value, other)
            }
            None => value,
        });
    }
    Ok(answer.unwrap())
}
