use tepui::ir::{Mode, Stage};
use tepui::lower::link_stages;
use tepui::{Module, Progress};

use super::stages::Stages;
use super::{glsl, made_up_job, run, run_passes};

fn varyings(module: &Module, mode: Mode) -> String {
    let named =
        module.variables().filter(|(_, data)| data.mode == mode && data.attributes.location.is_some());
    let mut names: Vec<_> = named.map(|(_, data)| &*data.name).collect();
    names.sort_unstable();
    names.join(" ")
}

/// The names of the outputs and of the inputs that are left.
#[track_caller]
fn link(producer: Module, consumer: Module) -> [String; 2] {
    let mut stages = Stages::new([producer, consumer]).unwrap();
    stages.assert_keeps(|[producer, consumer]| link_stages(producer, consumer));
    let [producer, consumer] = &mut stages.modules;
    assert_eq!(link_stages(producer, consumer), Ok(Progress::Unchanged));
    stages.assert_valid();
    [varyings(&stages.modules[0], Mode::Output), varyings(&stages.modules[1], Mode::Input)]
}

#[test]
fn unread_varyings_go_and_constant_ones_move_on() {
    let vertex = "
        layout(location = 0) in vec4 at;
        layout(location = 0) out vec4 used;
        layout(location = 1) out vec4 unread;
        layout(location = 2) out vec2 absent;
        layout(location = 3) out vec4 constant;
        layout(location = 4) out float reread;
        layout(location = 5) out float either;
        layout(location = 6) flat out ivec2 table[3];
        void main() {
            used = unread = at;
            absent = at.xy;
            constant = vec4(1, 2, 3, 4);
            reread = at.z;
            gl_Position = at * reread;
            if (at.x < 0.5) either = 1; else either = 2;
            table = ivec2[](ivec2(1, 2), ivec2(3, 4), ivec2(5, 6));
        }";
    let fragment = "
        layout(location = 0) in vec4 used;
        layout(location = 1) in vec4 unread;
        layout(location = 3) in vec3 constant;
        layout(location = 5) in float either;
        layout(location = 6) flat in ivec2 table[3];
        layout(location = 0) out vec4 colour;
        void main() {
            colour = used + vec4(interpolateAtCentroid(constant), either) * table[int(either)].y;
        }";
    assert_eq!(link(glsl("vert", vertex), glsl("frag", fragment)), ["either used", "either used"]);
}

#[test]
fn a_varying_is_constant_only_if_every_store_agrees() {
    let vertex = "
        layout(location = 0) in int i;
        layout(location = 0) out vec2 twice;
        layout(location = 1) out vec2 patched;
        layout(location = 2) out float indexed[3];
        layout(location = 5) out float signed_zero;
        layout(location = 6) out float sampled;
        void main() {
            twice = patched = vec2(1, 2);
            if (i == 1) { twice.y = 2; patched.y = 3; }
            indexed = float[](1, 1, 1);
            indexed[i] = 2;
            if (i == 1) signed_zero = 0.0; else signed_zero = -0.0;
            sampled = 7;
        }";
    let fragment = "
        layout(location = 0) in vec2 twice;
        layout(location = 1) in vec2 patched;
        layout(location = 2) in float indexed[3];
        layout(location = 5) in float signed_zero;
        layout(location = 6) sample in float sampled;
        layout(location = 0) out vec4 colour;
        void main() { colour = vec4(twice * patched, indexed[1] + sampled, signed_zero); }";
    let [mut vertex, fragment] = [glsl("vert", vertex), glsl("frag", fragment)];
    run_passes(&mut vertex, &["fold-constants"]).unwrap();
    assert_eq!(link(vertex, fragment), ["indexed patched sampled signed_zero"; 2]);
}

#[test]
fn the_stages_are_matched_by_component() {
    let vertex = "
        layout(location = 0) in vec2 at;
        layout(location = 0) out vec2 low;
        layout(location = 0, component = 2) out vec2 high;
        layout(location = 1) out Block { vec2 a; vec2 b; } block;
        void main() { low = high = block.a = at; block.b = at.yx; }";
    let fragment = "
        layout(location = 0, component = 2) in vec2 high;
        layout(location = 2) in vec2 b;
        layout(location = 0) out vec4 colour;
        void main() { colour = vec4(high, b); }";
    assert_eq!(link(glsl("vert", vertex), glsl("frag", fragment)), ["block high", "b high"]);
}

#[test]
fn captured_outputs_stay() {
    let vertex = "
        layout(location = 0, xfb_buffer = 0, xfb_offset = 0) out float captured;
        layout(location = 1, xfb_buffer = 0) out float unused;
        layout(location = 2, xfb_buffer = 1) out Block { float idle; layout(xfb_offset = 0) float member; } block;
        void main() { captured = unused = block.member = gl_VertexIndex; }";
    let fragment = "layout(location = 0) out float shade; void main() { shade = 1; }";
    assert_eq!(link(glsl("vert", vertex), glsl("frag", fragment)), ["block captured", ""]);
}

#[test]
fn a_constant_is_the_same_for_every_vertex() {
    let control = "
        layout(vertices = 3) out;
        layout(location = 0) out float constant[];
        layout(location = 1) out float shared_between[];
        layout(location = 2) patch out float unread;
        void main() {
            constant[gl_InvocationID] = 5;
            shared_between[gl_InvocationID] = unread = gl_InvocationID;
            gl_TessLevelOuter[0] = shared_between[1];
        }";
    let evaluation = "
        layout(triangles) in;
        layout(location = 0) in float constant[];
        void main() { gl_Position = vec4(gl_TessCoord, constant[gl_PrimitiveID]); }";
    let [mut control, mut evaluation] = [glsl("tesc", control), glsl("tese", evaluation)];
    link_stages(&mut control, &mut evaluation).unwrap();
    assert_eq!(
        [varyings(&control, Mode::Output), varyings(&evaluation, Mode::Input)],
        ["shared_between", ""]
    );
    control.validate().unwrap();
    let outcome = run(&evaluation, &made_up_job(&evaluation).unwrap()).unwrap();
    assert_eq!(outcome.get("Position").unwrap().floats()[3], 5.0);

    assert_eq!(evaluation.entry_points()[0].stage, Stage::TessellationEvaluation);
    let refusal = link_stages(&mut evaluation, &mut control).unwrap_err().to_string();
    assert!(
        refusal.contains("TessellationControl stage cannot follow the TessellationEvaluation"),
        "{refusal}"
    );
}
