//! `tepui link`.

use tepui_testing::{LayoutRules, assert_valid, compile_glsl, disassemble, to_bytes, to_words};

use crate::Sandbox;

const VERTEX: &str = "#version 460
    layout(location = 0) in vec4 at;
    layout(location = 2) out vec2 uv;
    layout(location = 5) out vec3 tint;
    void main() { gl_Position = at; uv = at.xy; tint = vec3(at.z, at.x, 1); }";

const FRAGMENT: &str = "#version 460
    layout(location = 2) in vec2 uv;
    layout(location = 5) in vec3 tint;
    layout(location = 0) out vec4 colour;
    void main() { colour = vec4(tint, uv.x * uv.y); }";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.vert.spv", to_bytes(&compile_glsl("vert", VERTEX)));
    sandbox.write("a.frag.spv", to_bytes(&compile_glsl("frag", FRAGMENT)));
    sandbox
}

#[test]
fn stages_in_any_order_are_written_as_valid_spirv() {
    let sandbox = sandbox();
    sandbox.run(0, "link a.frag.spv a.vert.spv --out-dir out");
    assert_eq!(sandbox.list("out"), ["a.frag.spv", "a.vert.spv"]);
    for name in sandbox.list("out") {
        let words = to_words(&sandbox.read(&format!("out/{name}")));
        assert_valid(&words, LayoutRules::Base);
        // One attribute or attachment, and one varying.
        let text = disassemble(&words);
        assert_eq!(
            (text.matches(" Location ").count(), text.matches(" Location 0").count()),
            (2, 2),
            "{text}"
        );
    }
}

#[test]
fn nothing_is_written_unless_all_is_well() {
    let sandbox = sandbox();
    let vertex = sandbox.read("a.vert.spv");
    sandbox.write("b.vert.spv", &vertex);
    sandbox.write("library.tep", "tepui 1 fn @f() { return }");
    sandbox.run(1, "link a.vert.spv a.frag.spv --out-dir .").says("would overwrite");
    sandbox.run(2, "link a.vert.spv a.frag.spv").says("--out-dir");
    sandbox.run(2, "link a.vert.spv --out-dir out");
    sandbox.run(1, "link a.vert.spv b.vert.spv --out-dir out").says("only one Vertex stage");
    sandbox
        .run(1, "link a.vert.spv particles.spv --out-dir out")
        .says("particles.spv")
        .says("no GLCompute stage");
    sandbox.run(1, "link a.vert.spv library.tep --out-dir out").says("library.tep: it has no entry point");
    sandbox.run(1, "link a.vert.spv missing.spv --out-dir out").says("missing.spv");
    assert_eq!(sandbox.read("a.vert.spv"), vertex);
    assert!(!sandbox.list(".").contains(&"out".into()));
}

#[test]
fn a_flat_float_that_travels_as_an_integer_is_not_interpolated() {
    let sandbox = Sandbox::new();
    let vertex = "#version 460
        layout(location = 0) in vec4 at;
        layout(location = 0) flat out float a;
        layout(location = 1) flat out int n;
        void main() { a = at.x; n = int(at.y); gl_Position = at; }";
    let fragment = "#version 460
        layout(location = 0) flat in float a;
        layout(location = 1) flat in int n;
        layout(location = 0) out vec4 colour;
        void main() { colour = vec4(interpolateAtCentroid(a), n, 0, 1); }";
    sandbox.write("a.vert.spv", to_bytes(&compile_glsl("vert", vertex)));
    sandbox.write("a.frag.spv", to_bytes(&compile_glsl("frag", fragment)));
    sandbox.run(0, "link a.vert.spv a.frag.spv --out-dir out");
    assert_valid(&to_words(&sandbox.read("out/a.frag.spv")), LayoutRules::Base);
}
