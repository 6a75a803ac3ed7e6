use serde_json::json;

use crate::Sandbox;

const SHADER: &str = r#"tepui 1
    var @ramp: uniform sampled<image<f32, d1>> [binding(0, 1)]
    var @out: output vec4<f32> [location(0)]
    entry fragment "main" @main [OriginUpperLeft]
    fn @main() {
      %pointer = deref.var @ramp
      %ramp = load %pointer
      %texel: vec4<f32> = image.sample %ramp, vec2<f32>(1.0, 2.0) [project]
      %out = deref.var @out
      store %out, %texel
      return
    }"#;

const JOB: &str = r#"{"samplers": [{"binding": 1, "linear": true}], "expect": [{"name": "location 0", "f32": [5]}],
    "buffers": [{"name": "ramp", "binding": 1, "image": {"format": "R32f", "size": [2]}, "f32": [2, 8]}]}"#;

#[test]
fn split_samplers_are_reflected_and_run_with_the_same_job() {
    let sandbox = Sandbox::new();
    sandbox.write("in.tep", SHADER);
    sandbox.write("job.json", JOB);
    for (flag, set, binding) in [("--split-samplers", 0, 1), ("--split-samplers=2:16", 2, 17)] {
        sandbox.run(0, &format!("compile in.tep {flag} -o out.spv --reflect out.json"));
        let reflected = sandbox.json("out.json");
        let row = |it: &serde_json::Value| json!([it["name"], it["kind"], it["set"], it["binding"]]);
        let rows: Vec<_> = reflected["bindings"].as_array().unwrap().iter().map(row).collect();
        assert_eq!(
            rows,
            [json!(["ramp", "sampled_image", 0, 1]), json!(["ramp_sampler", "sampler", set, binding])]
        );
        sandbox
            .run(0, &format!("run in.tep --job job.json -O --lower-textures projection,implicit-lod {flag}"));
    }
    sandbox
        .run(1, "compile in.tep --split-samplers=0:4294967295")
        .says("there is no binding for its sampler");
}

#[test]
fn texture_features_are_checked() {
    let sandbox = Sandbox::new();
    sandbox.write("in.tep", SHADER);
    assert!(!sandbox.run(0, "compile in.tep --lower-textures projection").text().contains("project"));
    sandbox.run(2, "compile in.tep --lower-textures project").says("none of projection");
    sandbox.run(0, "compile in.tep --lower-textures lod-bias=0").says("without a feature or a format");
    let manual = include_str!("../../../docs/textures.md");
    for (name, _) in tepui::lower::TextureFeatures::names() {
        assert!(manual.contains(&format!("| `{name}` |")), "the manual lacks {name}");
    }
}

#[test]
fn descriptor_fields_reach_the_pass() {
    let sandbox = Sandbox::new();
    let shader = "#version 460
        layout(binding = 0) uniform sampler2DShadow depths;
        layout(location = 0) in vec3 uv;
        layout(location = 0) out float light;
        void main() { light = texture(depths, uv); }";
    sandbox.write("in.spv", tepui_testing::to_bytes(&tepui_testing::compile_glsl("frag", shader)));
    let flag = "--lower-textures depth-compare,compare-op=less,unorm-depth=no,blend-comparisons=yes";
    for target in ["", "--target scalar"] {
        assert!(
            !sandbox
                .run(0, &format!("compile in.spv --emit text {flag} {target}"))
                .text()
                .contains("compare")
        );
    }
}

#[test]
fn an_array_of_no_length_is_numbered_last() {
    let sandbox = Sandbox::new();
    let shader = "#version 460
        #extension GL_EXT_nonuniform_qualifier : require
        layout(binding = 0) uniform sampler2D all_maps[];
        layout(set = 1, binding = 0) uniform sampler2D one;
        layout(push_constant) uniform Choice { uint index; };
        layout(location = 0) out vec4 colour;
        void main() { colour = texture(all_maps[index], vec2(0)) + texture(one, vec2(0)); }";
    sandbox.write("in.spv", tepui_testing::to_bytes(&tepui_testing::compile_glsl("frag", shader)));
    assert!(
        sandbox.run(0, "compile in.spv --target scalar --emit text").text().contains("handle_at @one, 0")
    );
}
