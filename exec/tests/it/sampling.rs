//! Levels and the edges of cubes, against values worked out from Vulkan's equations.

use tepui_exec::{Error, Job, Outcome};

use crate::parse;

/// Three levels of a line, whose texels tell their level and their place.
const RAMP: &str =
    r#""image": {"format": "R32f", "size": [4], "levels": 3}, "f32": [0, 1, 2, 3, 10, 20, 100]"#;

/// Runs a quad whose `%u` is 0.25, and greater by `step` in its right column. The body gives `%out` from `%texture`.
fn quad(dimension: &str, image: &str, sampler: &str, step: f32, body: &str) -> Result<Outcome, Error> {
    let module = parse(&format!(
        r#"var @texture: uniform sampled<image<f32, {dimension}>> [binding(0, 0)]
        var @u: input f32 [location(0)]
        var @out: output f32 [location(0)]
        entry fragment "main" @main
        fn @main() {{
          %texture.pointer = deref.var @texture
          %texture = load %texture.pointer
          %u.pointer = deref.var @u
          %u = load %u.pointer
          {body}
          %out.pointer = deref.var @out
          store %out.pointer, %out
          return
        }}"#
    ));
    let right = 0.25 + step;
    let job = format!(
        r#"{{"invocations": 4, "inputs": [{{"location": 0, "f32": [0.25, {right}, 0.25, {right}]}}],
        "samplers": [{{"binding": 0 {sampler}}}], "buffers": [{{"name": "t", "binding": 0, {image}}}]}}"#
    );
    tepui_exec::run(&module, &Job::parse(&job).unwrap())
}

/// The first fragment's output, if it is defined.
fn first(outcome: Result<Outcome, Error>) -> Option<f32> {
    let output = &outcome.unwrap().outputs[0];
    (output.undefined[0] == 0).then(|| output.floats()[0])
}

fn red(operands: &str) -> String {
    format!("%texel: vec4<f32> = image.sample %texture, {operands}\n %out = extract %texel, 0")
}

#[test]
fn the_quad_s_differences_pick_the_level() {
    let sample = |sampler, step, operands| first(quad("d1", RAMP, sampler, step, &red(operands))).unwrap();
    assert_eq!([0.0, 0.25, 0.5, -1.0, 9.0].map(|step| sample("", step, "%u")), [1., 1., 10., 100., 100.]);
    // Half way between two levels, the nearest is the finer.
    assert_eq!(sample("", 0.5, "%u, 0.5 [options(bias)]"), 10.);
    assert_eq!(sample(r#", "linear_mip": true"#, 0.5, "%u, 0.5 [options(bias)]"), 55.);
    assert_eq!(sample(r#", "lod_bias": 1"#, 0.25, "%u"), 10.);
    assert_eq!(sample(r#", "max_lod": 1"#, 9.0, "%u"), 10.);
    assert_eq!(sample("", 0.0, "%u, 2.0 [options(min_lod)]"), 100.);
    let minifies_linearly = r#", "linear_min": true, "max_lod": 0.25"#;
    assert_eq!([0.25, 0.5].map(|step| sample(minifies_linearly, step, "%u")), [1., 0.5]);
}

#[test]
fn a_query_gives_the_level_and_the_unclamped_level_of_detail() {
    let query = |lane| {
        let body = format!("%both: vec2<f32> = image.lod %texture, %u\n %out = extract %both, {lane}");
        first(quad("d1", RAMP, r#", "lod_bias": 0.25"#, 4.0, &body))
    };
    assert_eq!([0, 1].map(query), [Some(2.0), Some(4.25)]);
}

#[test]
fn an_inactive_neighbour_matters_only_if_the_level_does() {
    let body = format!("%right = fgt %u, 0.25\n if %right {{ terminate }}\n {}", red("%u"));
    assert_eq!(first(quad("d1", RAMP, "", 0.25, &body)), None);
    let flat = r#""image": {"format": "R32f", "size": [4]}, "f32": [0, 1, 2, 3]"#;
    assert_eq!(first(quad("d1", flat, "", 0.25, &body)), Some(1.0));
}

#[test]
fn the_faces_of_a_cube_are_joined() {
    let faces = r#""image": {"format": "R32f", "size": [1, 1], "layers": 6}, "f32": [3, 0, 30, 0, 300, 0]"#;
    let sample = |sampler, direction| first(quad("cube", faces, sampler, 0.0, &red(direction)));
    let (edge, corner, linear) =
        ("vec3<f32>(1.0, 1.0, 0.0)", "vec3<f32>(1.0, 1.0, 1.0)", r#", "linear": true"#);
    assert_eq!([sample(linear, edge), sample(linear, corner)], [Some(16.5), Some(111.0)]);
    assert_eq!(sample(r#", "linear": true, "non_seamless": true"#, edge), Some(30.0));
}

#[test]
fn an_image_of_another_shape_is_reported() {
    for (dimension, image, cause) in [
        ("d1", r#""size": [2, 2], "levels": 2}, "zeros": 20"#, "count its layers in `layers`"),
        ("d3", r#""size": [1], "layers": 2}, "zeros": 8"#, "has layers, which a d3 image cannot"),
        ("cube", r#""size": [1], "layers": 5}, "zeros": 20"#, "is no cube"),
    ] {
        let image = format!(r#""image": {{"format": "R32f", {image}"#);
        let error =
            quad(dimension, &image, "", 0.0, &red("vec3<f32>(1.0, 1.0, 1.0)")).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
