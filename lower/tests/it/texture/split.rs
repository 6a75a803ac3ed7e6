//! Combined image-samplers come apart through arrays and calls.

use tepui_exec::{Descriptor, Job};
use tepui_ir::{Binding, Module, TypeKind};
use tepui_lower::split_combined_samplers;
use tepui_testing::{LayoutRules, driver, run_cleanly, through_spirv, to_words};

use super::glsl;
use super::scene::{self, Scene};

const FUNCTIONS: &str = "
    vec4 inner(float lod, sampler2D a, vec2 at, sampler2D b) { return textureLod(a, at, lod) + texelFetch(b, ivec2(1), 0); }
    vec4 outer(sampler2D all[2], vec2 at) { return inner(1, all[1], at, all[0]) + inner(0, all[0], at, all[1]); }
    layout(local_size_x";

fn shader(expressions: &[&'static str], version: &str) -> (Module, Job) {
    let scene = Scene(expressions.to_vec());
    let source = scene.source("comp", None).replace("layout(local_size_x", FUNCTIONS);
    let mut job = scene.job(0, scene::samplers()[1]);
    // The elements of an array have samplers of their own.
    job.samplers.insert(Descriptor::new(1, 7, 1), scene::samplers()[0]);
    (glsl("comp", &format!("{source}\n// Version: {version}")), job)
}

const CALLS: [&str; 3] =
    ["outer(several, p.xy)", "inner(lod,plane, p.xy,several[1])", "textureLod(shadow, vec3(p.xy, ref), 0)"];

fn bindings(module: &Module, is_wanted: fn(TypeKind) -> bool) -> Vec<(String, String)> {
    let types = module.types();
    let wanted = module.variables().filter(|(_, data)| is_wanted(types.kind(types.without_arrays(data.ty))));
    let mut list: Vec<_> =
        wanted.map(|(_, data)| (data.name.to_string(), data.binding.unwrap().to_string())).collect();
    list.sort();
    list
}

#[test]
fn samplers_move_to_bindings_of_their_own() {
    // From SPIR-V 1.4 an entry point lists its descriptors.
    for version in ["1.3", "1.5"] {
        let varying =
            "textureLod(several[nonuniformEXT(n)], p.xy, lod) + textureSize(several[nonuniformEXT(n)], 0).x";
        let (mut module, mut job) = shader(&[&CALLS[..], &[varying]].concat(), version);
        let before = run_cleanly(&module, &job);
        let moved = |image| Binding { set: 2, ..image };
        assert!(split_combined_samplers(&mut module, |image| Some(moved(image))).unwrap().changed());
        assert!(!split_combined_samplers(&mut module, |_| None).unwrap().changed());
        let module = through_spirv(&module, LayoutRules::Scalar);
        let named = |rows: [(&str, &str); 3]| rows.map(|(name, at)| (name.to_string(), at.to_string()));
        assert_eq!(bindings(&module, |kind| matches!(kind, TypeKind::SampledImage(_))), []);
        assert_eq!(
            bindings(&module, |kind| matches!(kind, TypeKind::Image(_))),
            named([("plane", "1:2"), ("several", "1:7"), ("shadow", "1:9")])
        );
        assert_eq!(
            bindings(&module, |kind| matches!(kind, TypeKind::Sampler { .. })),
            named([("plane_sampler", "2:2"), ("several_sampler", "2:7"), ("shadow_sampler", "2:9")])
        );
        assert!(
            run_cleanly(&module, &job).keeps(&before).is_err(),
            "the samplers are still read where they were"
        );
        job.samplers = job
            .samplers
            .iter()
            .map(|(at, &it)| (Descriptor { binding: moved(at.binding), ..*at }, it))
            .collect();
        run_cleanly(&module, &job).keeps(&before).unwrap();
    }
}

#[test]
fn halves_at_one_binding_run_in_the_same_pipeline_layout() {
    let (mut module, job) = shader(&CALLS, "1.3");
    let on_driver = |module: &Module| {
        to_words(driver::run(&tepui_spirv_back::write(module).unwrap(), &job).bytes("results"))
    };
    let before = on_driver(&module);
    split_combined_samplers(&mut module, Some).unwrap();
    assert!(before.iter().any(|&word| word != 0) && on_driver(&module) == before);
}

#[test]
fn a_texel_buffer_gets_no_sampler() {
    let mut module = glsl(
        "frag",
        "#version 460
        layout(binding = 0) uniform samplerBuffer texels;
        layout(location = 0) out vec4 colour;
        vec4 first(samplerBuffer from, int at) { return texelFetch(from, at); }
        void main() { colour = first(texels, 1); }",
    );
    assert!(split_combined_samplers(&mut module, |_| None).unwrap().changed());
    let module = through_spirv(&module, LayoutRules::Scalar);
    assert_eq!(bindings(&module, |kind| matches!(kind, TypeKind::Image(_))).len(), 1);
    assert_eq!(bindings(&module, |kind| matches!(kind, TypeKind::Sampler { .. })), []);
}

#[test]
fn handles_that_are_passed_by_value_are_split() {
    let mut module = Module::parse(
        r#"tepui 1
        var @both: uniform sampled<image<f32, d1>> [binding(0, 0)]
        var @sampler: uniform sampler [binding(0, 1)]
        var @out: output f32 [location(0)]
        entry vertex "main" @main
        fn @red(%texture: sampled<image<f32, d1>>) -> f32 {
          %texel: vec4<f32> = image.sample %texture, 0.5, 0.0 [options(lod)]
          %red = extract %texel, 0
          return %red
        }
        fn @main() {
          %both.pointer = deref.var @both
          %both = load %both.pointer
          %sampler.pointer = deref.var @sampler
          %sampler = load %sampler.pointer
          %image = image_of %both
          %other = sampled_image %image, %sampler
          %nearest = call @red(%both)
          %linear = call @red(%other)
          %sum = fadd %nearest, %linear
          %out = deref.var @out
          store %out, %sum
          return
        }"#,
    )
    .unwrap();
    let job = r#"{"samplers": [{"binding": 1, "linear": true}],
        "buffers": [{"name": "t", "binding": 0, "image": {"format": "R32f", "size": [2]}, "f32": [2, 8]}]}"#;
    split_combined_samplers(&mut module, Some).unwrap();
    assert_eq!(
        run_cleanly(&through_spirv(&module, LayoutRules::Scalar), &Job::parse(job).unwrap()).outputs[0]
            .floats(),
        [13.0]
    );
}
