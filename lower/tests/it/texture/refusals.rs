//! What cannot be lowered rightly is refused, with its cause.

use tepui_ir::{Binding, Error, ImageFormat, Module, Progress};
use tepui_lower::{
    HandleKind, TextureFeatures, TextureLowering, lower_image_formats, lower_textures,
    split_combined_samplers,
};

#[track_caller]
fn assert_refuses(text: &str, pass: impl FnOnce(&mut Module) -> Result<Progress, Error>, cause: &str) {
    let mut module = Module::parse(&format!("tepui 1\n{text}")).unwrap();
    module.validate().unwrap();
    let error = pass(&mut module).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

fn function(instruction: &str) -> String {
    format!(
        "fn @f(%t: sampled<image<f32, d2>>, %i: image<f32, d2>, %uv: vec2<f32>, %o: vec2<i32>) {{ {instruction}\n return }}"
    )
}

#[test]
fn operations_that_do_not_fit_or_need_an_unknown_field() {
    for (instruction, cause) in [
        ("%r: f32 = image.sample %t, %uv, 0.5 [compare]", "without the descriptor's `compare-op`"),
        ("%r: vec4<f32> = image.sample %t, %uv, %uv, %uv, 1.0 [options(grad|min_lod)]", "`lod-bias`"),
        ("%r: vec4<f32> = image.sample %t, %uv [project]", "is vec2<f32>, but needs 3 float lanes"),
        ("%r: vec4<f32> = image.sample %t, %o", "is vec2<i32>, but needs 2 float lanes"),
        ("%r: f32 = image.gather %t, %uv, 0, %o [options(offset)]", "cannot give f32"),
        ("%r: vec4<f32> = image.gather %t, %uv, 0, %o [options(const_offsets)]", "an array of four offsets"),
        (
            "%r: vec4<f32> = image.gather %t, %uv, 0, 1.0, %o [options(lod|offset)]",
            "a gather that picks a level",
        ),
        (
            "%r: vec4<f32> = image.sample %t, %uv, 1.0, 1.0, %o [options(bias|lod|offset)]",
            "these options together",
        ),
        ("%r: vec4<f32> = image.fetch %i, 1, %o [options(offset)]", "needs 2 integer lanes"),
        ("%r: u32 = image.size_at_level %i, 1", "gives 2 integers, not u32"),
    ] {
        let lowering = (TextureFeatures::all() - TextureFeatures::QUERIES).into();
        assert_refuses(&function(instruction), |module| lower_textures(module, &lowering), cause);
    }
}

#[test]
fn a_driver_s_answers_are_checked() {
    let text = function("%r: u32 = image.levels %i");
    let queries = || TextureLowering::from(TextureFeatures::QUERIES);
    let wrong = queries().with_descriptors(|b, _| Ok(b.const_bool(true)));
    assert_refuses(&text, |module| lower_textures(module, &wrong), "`levels` is a u32, not a bool");
    let locating = queries().with_descriptors(|b, request| Ok(request.locate(b, HandleKind::Image)?.element));
    assert_refuses(&text, |module| lower_textures(module, &locating), "inline-all-functions");
}

#[test]
fn a_function_that_runs_with_and_without_derivatives() {
    let text = r#"var @t: uniform sampled<image<f32, d1>> [binding(0, 0)]
        entry vertex "v" @main
        entry fragment "f" @main
        fn @main() { %p = deref.var @t  %t = load %p  %r: vec4<f32> = image.sample %t, 0.5  return }"#;
    let lowering = TextureFeatures::LOD_OUTSIDE_FRAGMENT.into();
    assert_refuses(text, |module| lower_textures(module, &lowering), "stages with derivatives");
}

#[test]
fn formats_that_nothing_can_hold() {
    let text = "var @i: uniform image<i32, d1, storage, format(R32i)> [binding(0, 0)]
        var @wide: uniform image<u64, d1, storage, format(R64ui)> [binding(0, 1)]
        fn @f() { %p = deref.var @i  %t: ptr<image, i32> = texel_pointer %p, 0, 0  return }";
    let refuses =
        |missing: &[_], cause| assert_refuses(text, |module| lower_image_formats(module, missing), cause);
    refuses(&[ImageFormat::R32i], "an atomic on an image whose format is missing");
    refuses(&[ImageFormat::R32i, ImageFormat::R32ui], "R32i on a target that lacks R32ui");
    refuses(&[ImageFormat::R64ui], "the 64-bit texels of R64ui");
}

#[test]
fn samplers_that_cannot_be_split_off() {
    let pair = "var @a: uniform sampled<image<f32, d1>> [binding(0, 0)]
        var @b: uniform sampled<image<f32, d1>> [binding(0, 1)]";
    let refuses = |text: &str, at: fn(Binding) -> Option<Binding>, cause| {
        assert_refuses(&format!("{pair}\n{text}"), |module| split_combined_samplers(module, at), cause)
    };
    refuses("", |at| Some(Binding { binding: at.binding + 1, ..at }), "would move to 0:1, which is taken");
    refuses("", |_| Some(Binding { set: 1, binding: 0 }), "would move to 1:0, which is taken");
    refuses("", |_| None, "there is no binding for its sampler");
    refuses(
        "fn @f() -> sampled<image<f32, d1>> { %p = deref.var @a  %t = load %p  return %t }",
        Some,
        "returned",
    );
}

#[test]
fn text_that_describes_nothing() {
    for (text, cause) in [
        (
            "projections",
            "`projections` is no format, such as Rgba8, and none of projection, lod-outside-fragment,",
        ),
        ("Unknown", "is no format"),
        ("size=4", "no field is named `size`"),
        ("lod-bias=nan", "`lod-bias` takes a number, not `nan`"),
        ("blend-levels=1", "takes yes or no"),
        ("compare-op=lesser", "takes a comparison"),
    ] {
        let error = text.parse::<TextureLowering>().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
