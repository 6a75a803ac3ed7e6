use tepui::reflect::{DescriptorKind, Layout, Reflection, Shape};
use tepui_testing::{compile_glsl, to_bytes};

fn reflect(bytes: &[u8]) -> Reflection {
    Reflection::of(&tepui::read(bytes).unwrap()).unwrap()
}

fn offsets(layout: &Layout) -> Vec<(&str, u32)> {
    let Shape::Struct { members, .. } = &layout.shape else { panic!("{layout:?} is no struct") };
    members.iter().map(|member| (&*member.name, member.offset.unwrap())).collect()
}

#[test]
fn blocks_have_their_layouts() {
    let found = reflect(include_bytes!("../../../shaders/particles.spv"));
    let bindings: Vec<_> = found.bindings.iter().map(|b| (b.binding, b.kind, b.writable)).collect();
    let (uniform, storage) = (DescriptorKind::UniformBuffer, DescriptorKind::StorageBuffer);
    assert_eq!(bindings, [(0, uniform, false), (1, storage, false), (2, storage, true), (3, storage, true)]);

    let scene = found.bindings[0].block.as_ref().unwrap();
    assert_eq!(offsets(scene), [("view_projection", 0), ("gravity", 64), ("softening", 68)]);
    assert_eq!(scene.size, Some(72));
    let Shape::Struct { members, .. } = &scene.shape else { unreachable!() };
    let matrix = &members[0].layout.shape;
    assert!(
        matches!(matrix, Shape::Matrix { columns: 4, rows: 4, stride: Some(16), row_major: true, .. }),
        "{matrix:?}"
    );
    assert_eq!(offsets(&found.push_constants[0]), [("dt", 0)]);
    assert_eq!(found.shared_memory_size, Some(64 * 16));
}

#[test]
fn specialized_sizes_are_those_of_the_defaults() {
    let found = reflect(include_bytes!("../../../shaders/quantized_matmul.spv"));
    assert_eq!(found.entry_points[0].workgroup_size, Some([1, 1, 1]));
    assert_eq!(found.entry_points[0].workgroup_size_spec_ids, [Some(0), Some(1), None]);
    let depth = found.spec_constants.iter().find(|constant| constant.id == 2).unwrap();
    assert_eq!((&*depth.name, &*depth.ty, depth.default), ("DEPTH", "u32", Some(8)));
    assert_eq!(found.shared_memory_size, Some(2 * 8 * 4));
}

#[test]
fn each_kind_of_descriptor_is_told_apart() {
    use DescriptorKind::*;
    let source = "#version 460
        // Version: 1.4
        #extension GL_EXT_ray_query : require
        #extension GL_EXT_nonuniform_qualifier : require
        layout(binding = 0) uniform sampler plain[3];
        layout(binding = 1) uniform sampler2D combined[];
        layout(binding = 2) uniform texture2D sampled;
        layout(binding = 3, r32f) uniform image2D storage;
        layout(binding = 4) uniform samplerBuffer texels;
        layout(binding = 5, r32f) readonly uniform imageBuffer storage_texels;
        layout(binding = 6, input_attachment_index = 0) uniform subpassInput attachment;
        layout(binding = 7) uniform accelerationStructureEXT scene;
        layout(location = 0) out vec4 colour;
        void main() { colour = texture(combined[int(gl_FragCoord.x)], vec2(0)); }";
    let found = reflect(&to_bytes(&compile_glsl("frag", source)));
    let found: Vec<_> = found.bindings.iter().map(|b| (b.kind, b.count, b.writable)).collect();
    let one = |kind| (kind, Some(1), false);
    let expected = [
        (Sampler, Some(3), false),
        (CombinedImageSampler, None, false),
        one(SampledImage),
        (StorageImage, Some(1), true),
        one(UniformTexelBuffer),
        one(StorageTexelBuffer),
        one(InputAttachment),
        one(AccelerationStructure),
    ];
    assert_eq!(found, expected);
}

#[test]
fn defaults_that_leave_an_array_empty_are_described() {
    let text =
        "tepui 1\n@n: u32 = spec_constant 0 [id(0)]\nvar @a: shared array<u32, @n>\nvar @b: shared u32";
    assert_eq!(reflect(text.as_bytes()).shared_memory_size, Some(4));
}
