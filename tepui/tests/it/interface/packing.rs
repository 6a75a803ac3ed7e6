use std::fmt::Write;

use fastrand::Rng;
use tepui::ir::Mode;
use tepui::lower::pack_varyings;
use tepui::{Module, Progress, link_pipeline};

use super::glsl;
use super::stages::Stages;

/// Each varying as its location, its type and its decorations.
fn interface(module: &Module, mode: Mode) -> Vec<String> {
    let varyings = module.variables().filter(|(_, data)| data.mode == mode);
    let mut rows: Vec<_> = varyings
        .filter_map(|(_, data)| {
            let kinds: String =
                data.attributes.decorations.iter().map(|it| format!(" {}", it.kind)).collect();
            Some(format!("{} {}{kinds}", data.attributes.location?, module.types().display(data.ty)))
        })
        .collect();
    rows.sort();
    rows
}

/// Links the stages, checks their results and their SPIR-V, and gives them back.
#[track_caller]
fn linked<const N: usize>(sources: [(&str, &str); N]) -> [Module; N] {
    let mut stages = Stages::new(sources.map(|(stage, source)| glsl(stage, source))).unwrap();
    stages.assert_keeps(|modules| link_pipeline(modules, &Default::default()));
    stages.assert_valid();
    stages.modules
}

/// The interface that a vertex and a fragment shader share once they are linked.
#[track_caller]
fn shared(vertex: &str, fragment: &str) -> Vec<String> {
    let vertex = format!("{TYPES} layout(location = 0) in vec4 a; layout(location = 1) in vec4 b; {vertex}");
    let fragment = format!("{TYPES} layout(location = 0) out vec4 colour; {fragment}");
    let [mut vertex, mut fragment] = linked([("vert", &vertex), ("frag", &fragment)]);
    assert_eq!(pack_varyings(&mut vertex, &mut fragment), Ok(Progress::Unchanged));
    assert_eq!(interface(&vertex, Mode::Output), interface(&fragment, Mode::Input));
    interface(&fragment, Mode::Input)
}

const TYPES: &str = "#extension GL_EXT_shader_explicit_arithmetic_types : require\n#extension GL_EXT_shader_16bit_storage : require\n";

/// Declares the same varyings for both stages.
fn both(declarations: &str, vertex: &str, fragment: &str) -> Vec<String> {
    let stage = |mode, code| format!("{} void main() {{ {code} }}", declarations.replace("IO", mode));
    shared(&stage("out", vertex), &stage("in", fragment))
}

#[test]
fn constant_unread_and_duplicate_components_go() {
    let varyings = "layout(location = 2) IO vec2 uv; layout(location = 7) IO vec4 tint;";
    let vertex = "uv = a.xy; tint = vec4(a.z, a.x, a.w, 0.5);";
    assert_eq!(both(varyings, vertex, "colour = vec4(uv, 1, 2) * tint.xywx;"), ["0 vec3<f32>"]);
}

#[test]
fn components_are_duplicates_only_if_every_store_agrees() {
    let varyings =
        "layout(location = 0) IO float p; layout(location = 1) IO float q; layout(location = 2) IO float r;";
    let fragment = "colour = vec4(p, q, r, 0);";
    let alike = "p = q = r = a.x; if (a.y < 0.5) { p = b.x; q = b.x; }";
    assert_eq!(both(varyings, alike, fragment), ["0 vec2<f32>"]);
    let apart = "p = q = r = a.x; if (a.y < 0.5) { p = b.x; } else { q = b.x; }";
    assert_eq!(both(varyings, apart, fragment), ["0 vec3<f32>"]);
}

#[test]
fn a_location_holds_one_kind_of_interpolation() {
    let varyings = "layout(location = 0) IO float plain; layout(location = 1) centroid IO float inside;
        layout(location = 2) noperspective IO float linear; layout(location = 3) flat IO float level;
        layout(location = 4) flat IO int index; layout(location = 5) IO float other;
        layout(location = 6) IO mediump float rough;";
    let vertex = "plain = inside = linear = level = a.x; index = int(b.x * 9); other = b.y; rough = b.z;";
    let fragment = "colour = vec4(plain + inside, linear * level, index + rough, interpolateAtOffset(other, vec2(0.25)));";
    assert_eq!(
        both(varyings, vertex, fragment),
        [
            "0 vec2<f32>",
            "1 f32 Centroid",
            "2 f32 NoPerspective",
            "3 vec2<u32> Flat",
            "4 f32 RelaxedPrecision"
        ]
    );
}

#[test]
fn a_location_holds_one_width() {
    let varyings = "layout(location = 0) flat IO dvec3 wide; layout(location = 2) flat IO double more;
        layout(location = 3) flat IO f16vec2 narrow; layout(location = 4) flat IO float16_t less;
        layout(location = 5) flat IO float word;";
    let vertex =
        "wide = a.xyz; more = a.w; narrow = f16vec2(b.xy) * 2.0hf; less = float16_t(b.z); word = b.w;";
    let fragment = "colour = vec4(wide * more, word) + float(narrow.x * narrow.y + less);";
    assert_eq!(
        both(varyings, vertex, fragment),
        ["0 vec2<f64> Flat", "1 vec2<f64> Flat", "2 vec3<f16> Flat", "3 f32 Flat"]
    );
}

#[test]
fn blocks_arrays_and_matrices_are_taken_apart() {
    let varyings = "struct Pair { float x; vec2 y; };
        layout(location = 0) IO Block { mat2 m; float list[2]; Pair pair; } block;";
    let vertex = "block.m = mat2(a); block.list = float[](b.x, b.y); block.pair = Pair(b.z, vec2(b.w, 3));";
    let fragment = "Pair pair = block.pair; colour = vec4(block.m * pair.y, block.list[1], pair.x);";
    assert_eq!(both(varyings, vertex, fragment), ["0 vec4<f32>", "1 vec3<f32>"]);
}

#[test]
fn what_cannot_move_keeps_its_locations() {
    let varyings = "layout(location = 0) IO float indexed[2]; layout(location = 1, component = 3) IO float beside;
        layout(location = 3) sample IO vec2 sampled; layout(location = 6) IO float p; layout(location = 7) IO float q;";
    let vertex = "indexed = float[](a.x, a.y); beside = a.z; sampled = b.xy; p = b.z; q = b.w;";
    let fragment = "colour = vec4(indexed[int(p * 1.9)], beside, sampled.x, q);";
    assert_eq!(
        both(varyings, vertex, fragment),
        ["0 array<f32, 2>", "1 f32 Component", "2 vec2<f32>", "3 vec2<f32> Sample"]
    );

    let vertex = "layout(location = 0) in vec4 a; layout(location = 4, xfb_buffer = 0, xfb_offset = 0) out vec4 captured;
        void main() { captured = vec4(a.xx, 1, 2); }";
    let fragment = "layout(location = 4) in vec4 captured; layout(location = 0) out float shade;
        void main() { shade = captured.y; }";
    assert_eq!(interface(&linked([("vert", vertex), ("frag", fragment)])[1], Mode::Input), ["4 vec4<f32>"]);
}

#[test]
fn packing_never_takes_more_locations() {
    let varyings =
        "layout(location = 0) IO float fine; layout(location = 0, component = 1) IO mediump vec2 rough;";
    let packed = both(varyings, "fine = a.x; rough = b.xy;", "colour = vec4(fine, rough.x, 0, 0);");
    assert!(packed.len() == 2 && packed.iter().all(|row| row.starts_with("0 ")), "{packed:?}");
}

#[test]
fn vertices_and_patches_are_packed_apart() {
    let vertex =
        "layout(location = 0) in vec4 a; layout(location = 1) out vec2 p; layout(location = 3) out vec2 q;
        void main() { p = a.xy; q = a.zw; }";
    let control = "layout(vertices = 3) out;
        layout(location = 1) in vec2 p[]; layout(location = 3) in vec2 q[];
        layout(location = 2) out vec2 r[]; layout(location = 4) out float s[];
        layout(location = 5) patch out vec2 t; layout(location = 6) patch out float u;
        void main() {
            r[gl_InvocationID] = p[0]; s[gl_InvocationID] = q[0].x;
            if (gl_InvocationID > 0) { t = p[0].yx * 2; u = q[0].x * 3; }
            gl_TessLevelOuter[0] = r[gl_PrimitiveID].y;
        }";
    let evaluation = "layout(triangles) in;
        layout(location = 2) in vec2 r[]; layout(location = 4) in float s[];
        layout(location = 5) patch in vec2 t; layout(location = 6) patch in float u;
        void main() { gl_Position = vec4(r[1].x + r[2].x, s[1] + s[2], t.y, u); }";
    let [vertex, control, evaluation] = linked([("vert", vertex), ("tesc", control), ("tese", evaluation)]);
    // Only the control stage reads `r.y`, and `q.y` dies with nothing to read it.
    assert_eq!(interface(&vertex, Mode::Output), ["0 vec3<f32>"]);
    assert_eq!(interface(&control, Mode::Input), ["0 array<vec3<f32>, 32>"]);
    assert_eq!(interface(&control, Mode::Output), ["0 array<vec3<f32>, 3>", "1 vec2<f32> Patch"]);
    assert_eq!(interface(&evaluation, Mode::Input), ["0 array<vec3<f32>, 32>", "1 vec2<f32> Patch"]);
}

#[test]
fn a_constant_crosses_a_geometry_shader_whose_vertices_differ() {
    let vertex =
        "layout(location = 0) in vec4 a; layout(location = 1) out vec3 p; void main() { p = vec3(a.xy, 4); }";
    let geometry = "layout(points) in; layout(points, max_vertices = 2) out;
        layout(location = 1) in vec3 p[];
        layout(location = 1) out float early; layout(location = 2) out float late; layout(location = 3) out float four;
        void main() { early = p[0].x; four = p[0].z; EmitVertex(); late = p[0].x; four = p[0].z; EmitVertex(); }";
    let fragment = "layout(location = 1) in float early; layout(location = 2) in float late;
        layout(location = 3) in float four; layout(location = 0) out vec3 colour;
        void main() { colour = vec3(early, late, four); }";
    let [vertex, _, fragment] = linked([("vert", vertex), ("geom", geometry), ("frag", fragment)]);
    assert_eq!(interface(&vertex, Mode::Output), ["0 f32"]);
    assert_eq!(interface(&fragment, Mode::Input), ["0 vec2<f32>"]);
}

#[test]
fn a_mesh_packs_vertices_and_primitives_apart() {
    let mesh = "#extension GL_EXT_mesh_shader : require
        layout(triangles, max_vertices = 3, max_primitives = 2) out;
        layout(push_constant) uniform Constants { vec4 a; };
        layout(location = 1) out float p[]; layout(location = 2) out float q[];
        layout(location = 3) perprimitiveEXT out float r[]; layout(location = 4) perprimitiveEXT out float s[];
        void main() { SetMeshOutputsEXT(3, 1); p[0] = a.x; q[0] = a.y; r[0] = a.x; s[0] = a.w; }";
    let fragment = "#extension GL_EXT_mesh_shader : require
        layout(location = 1) in float p; layout(location = 2) in float q;
        layout(location = 3) perprimitiveEXT in float r; layout(location = 4) perprimitiveEXT in float s;
        layout(location = 0) out vec4 colour; void main() { colour = vec4(p, q, r, s); }";
    let [mesh, _] = linked([("mesh", mesh), ("frag", fragment)]);
    assert_eq!(
        interface(&mesh, Mode::Output),
        ["0 array<vec2<f32>, 3>", "1 array<vec2<f32>, 2> PerPrimitiveEXT"]
    );
}

/// A vertex and a fragment shader with random varyings. The first stores constants and inputs in them, whole and by
/// lane, and reads some back. The second copies some lanes to its outputs.
fn random_pair(rng: &mut Rng) -> [Module; 2] {
    let [mut outputs, mut inputs, mut stores, mut loads] = [const { String::new() }; 4];
    let (mut location, mut component, mut results) = (0, 0, 0);
    for name in 0..rng.u32(1..8) {
        let (lanes, scalar) = (rng.u32(1..=4), ["f32", "f32", "u32"][rng.usize(..3)]);
        let flat = if scalar == "u32" || rng.bool() { ", Flat" } else { "" };
        let ty = if lanes == 1 { scalar.into() } else { format!("vec{lanes}<{scalar}>") };
        (location, component) = (location + rng.u32(1..3), (component + rng.u32(..4)) % (5 - lanes));
        let place = format!("[location({location}), Component({component}){flat}]");
        let initializer = if rng.u8(..4) == 0 {
            format!(" = {ty}({})", ["7.0", "7"][usize::from(scalar == "u32")])
        } else {
            String::new()
        };
        writeln!(outputs, "var @v{name}: output {ty}{initializer} {place}").unwrap();
        writeln!(inputs, "var @v{name}: input {ty} {place}").unwrap();
        let source = |rng: &mut Rng| match rng.u8(..4) {
            0 => format!("{scalar}({})", ["2.0", "2"][usize::from(scalar == "u32")]),
            _ => format!("%{scalar}_{}", rng.u8(..3)),
        };
        let parts: Vec<_> = (0..lanes).map(|_| source(rng)).collect();
        let whole = if lanes == 1 { parts[0].clone() } else { format!("%w{name}") };
        if lanes > 1 {
            writeln!(stores, "{whole}: {ty} = construct {}", parts.join(", ")).unwrap();
        }
        writeln!(stores, "%p{name} = deref.var @v{name}").unwrap();
        if initializer.is_empty() {
            writeln!(stores, "store %p{name}, {whole}").unwrap();
        }
        writeln!(loads, "%p{name} = deref.var @v{name}\n%l{name} = load %p{name}").unwrap();
        for lane in 0..lanes {
            let (pointer, loaded) = match lanes {
                1 => (format!("%p{name}"), format!("%l{name}")),
                _ => (format!("%p{name}_{lane}"), format!("%l{name}_{lane}")),
            };
            if lanes > 1 {
                writeln!(stores, "{pointer} = deref.array %p{name}, {lane}").unwrap();
                writeln!(loads, "{loaded} = extract %l{name}, {lane}").unwrap();
            }
            match rng.u8(..8) {
                0 => writeln!(stores, "if %low {{ store {pointer}, {} }}", source(rng)).unwrap(),
                1 if scalar == "f32" => {
                    writeln!(stores, "{loaded} = load {pointer}\nstore %size, {loaded}").unwrap()
                }
                _ => {}
            }
            if results == 0 || rng.u8(..3) != 0 {
                writeln!(inputs, "var @r{results}: output {scalar} [location({results})]").unwrap();
                writeln!(loads, "%r{results} = deref.var @r{results}\nstore %r{results}, {loaded}").unwrap();
                results += 1;
            }
        }
    }
    let lane = |it| format!("%f32_{it} = extract %a, {it}\n%u32_{it}: u32 = bitcast %f32_{it}\n");
    let vertex = format!(
        "tepui 1\nvar @a: input vec3<f32> [location(0)]\nvar @size: output f32 [built_in(PointSize)]\n{outputs}
         entry vertex \"main\" @main
         fn @main() {{ %size = deref.var @size\n%at = deref.var @a\n%a = load %at\n{}
         %low = flt %f32_0, 0.5\n{stores} return }}",
        [0, 1, 2].map(lane).concat()
    );
    let fragment = format!(
        "tepui 1\n{inputs}entry fragment \"main\" @main [OriginUpperLeft]\nfn @main() {{ {loads} return }}"
    );
    [vertex, fragment].map(|text| Module::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}")))
}

#[test]
fn random_varyings_keep_their_values() {
    for seed in tepui_testing::seeds_or(0..100) {
        println!("seed {seed}");
        let mut stages = Stages::new(random_pair(&mut Rng::with_seed(seed))).unwrap();
        let progress = stages.assert_keeps(|[producer, consumer]| pack_varyings(producer, consumer));
        assert!(progress.changed(), "location 0 was free");
        let [outputs, inputs] =
            [interface(&stages.modules[0], Mode::Output), interface(&stages.modules[1], Mode::Input)];
        assert!(inputs.iter().all(|input| outputs.contains(input)), "{inputs:?} are not among {outputs:?}");
        if seed % 25 == 0 {
            stages.assert_valid();
        }
    }
}
