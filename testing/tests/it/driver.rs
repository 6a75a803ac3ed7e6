use tepui_testing::{Job, LayoutRules, compile_glsl, disassemble, driver, validate};

const SHADER: &str = "#version 450
#extension GL_EXT_buffer_reference : require
#extension GL_KHR_shader_subgroup_basic : require
layout(constant_id = 3) const uint SCALE = 1;
layout(buffer_reference) buffer Node { uint value; };
layout(set = 1, binding = 0) uniform Params { Node node; } params;
layout(binding = 2) buffer Out { uint words[]; } outs[2];
layout(push_constant) uniform Push { uint bias; };
void main() {
    outs[1].words[gl_WorkGroupID.x] = params.node.value * SCALE + bias + gl_WorkGroupID.x;
    outs[0].words[0] = gl_SubgroupSize;
}";

const JOB: &str = r#"{
    "workgroups": [2, 1, 1], "spec": {"3": 10}, "push_constants": {"i32": [-1]},
    "buffers": [
        {"name": "params", "set": 1, "binding": 0, "uniform": true, "zeros": 16,
         "pointers": [{"at": 0, "to": "node"}]},
        {"name": "size", "binding": 2, "zeros": 4},
        {"name": "out", "binding": 2, "element": 1, "zeros": 8},
        {"name": "node", "hex": "07000000"}
    ],
    "expect": [{"name": "size", "u32": [8]}, {"name": "out", "at": 4, "u32": [70]}]
}"#;

#[test]
fn everything_in_a_job_reaches_the_shader() {
    let mut job = Job::parse(JOB).unwrap();
    let outcome = driver::run(&compile_glsl("comp", SHADER), &job);
    assert_eq!(outcome.words("out"), [69, 70]);
    assert_eq!(outcome.check(&job), Ok(()));
    job.expect[1].at = 0;
    assert!(outcome.check(&job).unwrap_err().to_string().contains("`out` has 69 at byte 0"));
}

#[test]
fn layout_rules_are_told_apart() {
    let words = compile_glsl(
        "comp",
        "#version 450
        #extension GL_EXT_scalar_block_layout : require
        layout(binding = 0, scalar) buffer Data { vec3 points[]; };
        void main() { points[0] = points[1]; }",
    );
    assert!(disassemble(&words).contains("ArrayStride 12"));
    assert!(validate(&words, LayoutRules::Base).is_err());
    assert_eq!(LayoutRules::of(&words), LayoutRules::Scalar);
}
