use tepui::ir::{IoFlags, IoOp, Op, Slot};
use tepui::lower::lower_stage_io;
use tepui::{Module, Progress};

use super::{assert_keeps, glsl, ops, run_passes};

/// Lowers the shader, and lists its distinct accesses: what each does, `location.component`, its span and flags.
#[track_caller]
fn accesses(stage: &str, source: &str) -> Vec<String> {
    let mut module = glsl(stage, source);
    assert_keeps(&mut module, lower_stage_io);
    assert!(!lower_stage_io(&mut module).unwrap().changed());
    let listed = list(&module);
    assert_keeps(&mut module, |module| run_passes(module, &["optimize"]).map(|_| Progress::Changed));
    listed
}

fn list(module: &Module) -> Vec<String> {
    let mut list = Vec::new();
    for op in ops(module) {
        let Op::Io(io) = op else { continue };
        let mut words = vec![match io.op {
            IoOp::LoadInput => "in".into(),
            IoOp::StoreOutput => "out".into(),
            op => op.to_string(),
        }];
        words.push(match io.slot() {
            Slot::Location(location) => format!("{location}.{}", io.component),
            Slot::BuiltIn(built_in) => format!("{built_in}.{}", io.component),
        });
        words.extend((io.span != 1).then(|| format!("span {}", io.span)));
        words.extend(IoFlags::iter_names(&io.flags).map(|(name, _)| name.to_lowercase()));
        list.push(words.join(" "));
    }
    list.sort();
    list.dedup();
    list
}

#[test]
fn variables_share_a_location_by_component() {
    let source = "
        layout(location = 2) in vec2 low;
        layout(location = 2, component = 2) in vec2 high;
        layout(location = 1, component = 1) out vec3 colour;
        layout(location = 1) out float fog;
        void main() { colour = vec3(low, 1); colour.z = high.y; fog = colour.x; }";
    let expected = ["in 2.0", "in 2.3", "load_output 1.1", "out 1.0", "out 1.1", "out 1.3"];
    assert_eq!(accesses("vert", source), expected);
}

#[test]
fn aggregates_are_split_into_locations() {
    let source = "
        struct Light { vec3 at; float falloff[2]; mat2 basis; };
        layout(location = 0) in mat3x2 frame;
        layout(location = 4) out Light light;
        void main() { light = Light(frame[2].xyx, float[](frame[0].y, 2), mat2(frame)); }";
    let expected =
        ["in 0.0", "in 0.1", "in 1.0", "in 2.0", "out 4.0", "out 5.0", "out 6.0", "out 7.0", "out 8.0"];
    assert_eq!(accesses("vert", source), expected);
}

#[test]
fn doubles_take_two_components() {
    let source = "
        layout(location = 0) in dvec3 wide[2];
        layout(location = 4, component = 2) in double last;
        layout(location = 0) out Block { dvec4 both; float after; } block;
        void main() { block.both = dvec4(wide[1], last); block.both.w += wide[0].z; block.after = 1; }";
    let expected = [
        "in 1.0",
        "in 2.0",
        "in 3.0",
        "in 4.2",
        "load_output 1.2",
        "out 0.0",
        "out 1.0",
        "out 1.2",
        "out 2.0",
    ];
    assert_eq!(accesses("vert", source), expected);
}

#[test]
fn computed_indices_become_offsets_with_a_span() {
    let source = "
        struct Pair { vec2 a; vec2 b[3]; };
        layout(location = 0) in int i;
        layout(location = 1) in mat3 frame;
        layout(location = 2) out Pair pairs[3];
        layout(location = 20) out vec3 lanes;
        out gl_PerVertex { float gl_ClipDistance[3]; };
        void main() {
            pairs[i].b[2 - i] = frame[i].xz;
            lanes[i] = frame[0][i];
            gl_ClipDistance[2] = 0;
            gl_ClipDistance[i] = 1;
        }";
    let expected = [
        "in 0.0",
        "in 1.0",
        "in 1.0 span 3",
        "out 20.0",
        "out 20.1",
        "out 20.2",
        "out 3.0 span 11",
        "out ClipDistance.0 span 3",
    ];
    assert_eq!(accesses("vert", source), expected);
}

#[test]
fn members_state_their_own_locations_and_interpolation() {
    let source = "
        layout(location = 3) in Block {
            flat int id;
            layout(location = 7) noperspective centroid vec2 uv;
            sample float weight;
        } block;
        layout(location = 0) in vec2 plain[2];
        layout(location = 0) out vec4 colour;
        layout(location = 0, index = 1) out vec4 blend;
        void main() {
            colour = vec4(block.uv, block.weight, block.id);
            blend.xy = interpolateAtCentroid(plain[1]) + interpolateAtSample(plain[block.id - 1], 1);
            gl_FragDepth = interpolateAtOffset(plain[0].y, block.uv);
        }";
    let expected = [
        "in 3.0 flat",
        "in 7.0 no_perspective centroid",
        "in 8.0 sample",
        "interpolate_at_centroid 1.0",
        "interpolate_at_offset 0.1",
        "interpolate_at_sample 0.0 span 2",
        "out 0.0",
        "out 0.0 second_source",
        "out 0.1 second_source",
        "out FragDepth.0",
    ];
    assert_eq!(accesses("frag", source), expected);
}

#[test]
fn the_array_over_vertices_takes_no_locations() {
    let control = "
        layout(vertices = 3) out;
        layout(location = 1) in vec2 uv[][2];
        layout(location = 1) out vec2 shifted[];
        layout(location = 2) patch out float weights[2];
        void main() {
            gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
            shifted[gl_InvocationID] = uv[2][1];
            weights[1] = gl_TessLevelOuter[gl_InvocationID] = 4;
        }";
    let expected = [
        "in 2.0 arrayed",
        "in Position.0 arrayed",
        "out 1.0 arrayed",
        "out 3.0 patch",
        "out Position.0 arrayed",
        "out TessLevelOuter.0 span 4 patch",
    ];
    assert_eq!(accesses("tesc", control), expected);

    let geometry = "
        layout(triangles) in;
        layout(points, max_vertices = 1) out;
        layout(location = 5) in float size[];
        void main() { float all[3] = size; gl_PointSize = all[0] - all[2]; gl_Layer = 1; EmitVertex(); }";
    assert_eq!(accesses("geom", geometry), ["in 5.0 arrayed", "out Layer.0", "out PointSize.0"]);

    let fragment = "#extension GL_EXT_fragment_shader_barycentric : require
        layout(location = 2) pervertexEXT in vec2 corner[];
        layout(location = 0) out vec2 mixed;
        void main() { mixed = corner[0] * gl_BaryCoordEXT.x + corner[2] * gl_BaryCoordEXT.z; }";
    assert_eq!(accesses("frag", fragment), ["in 2.0 arrayed", "out 0.0"]);
}

#[test]
fn a_mesh_has_outputs_for_vertices_and_for_primitives() {
    let source = "#extension GL_EXT_mesh_shader : require
        layout(triangles, max_vertices = 3, max_primitives = 1) out;
        layout(location = 0) out vec2 uv[];
        layout(location = 1) perprimitiveEXT out float shade[];
        void main() {
            SetMeshOutputsEXT(3, 1);
            uv[gl_LocalInvocationIndex] = vec2(2);
            shade[0] = 0.5;
            gl_PrimitiveTriangleIndicesEXT[0] = uvec3(0, 1, 2);
        }";
    let expected =
        ["out 0.0 arrayed", "out 1.0 arrayed per_primitive", "out PrimitiveTriangleIndicesEXT.0 arrayed"];
    assert_eq!(accesses("mesh", source), expected);
}
