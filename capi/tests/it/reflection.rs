//! The structs of a reflection. Vulkan's numbers are checked against ash's.

use ash::vk;
use tepui_testing::{disassemble, to_bytes};

use crate::*;

fn list<'a, T>(start: *const T, count: usize) -> &'a [T] {
    assert_eq!(start.is_null(), count == 0);
    if count == 0 { &[] } else { unsafe { slice::from_raw_parts(start, count) } }
}

fn one<'a, T>(pointer: *const T) -> &'a T {
    &list(pointer, 1)[0]
}

fn reflect(words: &[u32]) -> Owned<TepuiReflection> {
    let api = Api::new();
    api.reflect(&api.read(to_bytes(words)).unwrap()).unwrap()
}

#[test]
fn a_stripped_shader_is_described_with_its_names() {
    let (api, words) = (Api::new(), shader("particles"));
    let (options, mut output) =
        (api.options(&["--strip"]).unwrap(), Owned(ptr::null_mut(), tepui_output_destroy));
    let owned = api.make(tepui_reflection_destroy, |context, out| unsafe {
        tepui_compile_and_reflect(context, options.0, words.as_ptr(), words.len(), &mut output.0, out)
    });
    let owned = owned.unwrap();
    assert!(!disassemble(&output.words()).contains("OpName"));

    let it = one(owned.0);
    let [entry] = list(it.entry_points, it.entry_point_count) else { panic!("{it:?}") };
    assert_eq!((text(entry.name), entry.stage), ("main".into(), vk::ShaderStageFlags::COMPUTE.as_raw()));
    assert_eq!((entry.workgroup_size, entry.shared_memory_size, entry.binding_count), ([64, 1, 1], 1024, 4));
    assert_eq!(one(entry.push_constant_range), &TepuiPushConstantRange { block: 0, offset: 0, size: 4 });
    assert_eq!(text(one(one(it.push_constants).members).name), "dt");

    let [scene, before, after, _] = list(it.bindings, it.binding_count) else { panic!("{it:?}") };
    assert_eq!((text(scene.name), before.writable, after.writable), ("scene".into(), false, true));
    let matrix = one(list(one(scene.block).members, 3)[0].layout);
    assert_eq!(
        (matrix.shape, matrix.columns, matrix.stride, matrix.row_major),
        (TepuiShape::Matrix, 4, 16, true)
    );
    let array = one(one(one(before.block).members).layout);
    assert_eq!((array.shape, array.length, array.stride), (TepuiShape::Array, TEPUI_NONE, 32));
    let age = &list(one(array.element).members, one(array.element).member_count)[3];
    assert_eq!((text(age.name), age.offset), ("age".into(), 28));
    assert_eq!(one(age.layout).scalar, TepuiScalar { kind: TepuiScalarKind::Unsigned, bits: 32 });

    let json = api
        .make(tepui_output_destroy, |context, out| unsafe { tepui_reflection_json(context, owned.0, out) });
    let expected = tepui::reflect::Reflection::of(&tepui::read(&to_bytes(&words)).unwrap()).unwrap();
    assert_eq!(json.unwrap().text(), serde_json::to_string_pretty(&expected).unwrap() + "\n");
}

#[test]
fn descriptors_have_vulkans_types() {
    let source = "#version 460
        #extension GL_EXT_ray_query : require
        layout(constant_id = 5) const int N = 3;
        layout(binding = 0) uniform sampler a[N];
        layout(binding = 1) uniform samplerCubeArray b;
        layout(binding = 2) uniform texture2D c;
        layout(binding = 3, r32ui) uniform uimage3D d;
        layout(binding = 4) uniform textureBuffer e;
        layout(binding = 5, r32f) uniform imageBuffer f;
        layout(binding = 6) uniform G { int g; };
        layout(binding = 7) buffer H { int h; };
        layout(binding = 8, input_attachment_index = 2) uniform subpassInput i;
        layout(binding = 9) uniform accelerationStructureEXT j;
        void main() {}";
    let owned = reflect(&compile_glsl("frag", source));
    let it = one(owned.0);
    let bindings = list(it.bindings, it.binding_count);
    let name = |it: &TepuiBinding| format!("{:?}", vk::DescriptorType::from_raw(it.descriptor_type as i32));
    assert_eq!(
        bindings.iter().map(name).collect::<Vec<_>>().join(" "),
        "SAMPLER COMBINED_IMAGE_SAMPLER SAMPLED_IMAGE STORAGE_IMAGE UNIFORM_TEXEL_BUFFER STORAGE_TEXEL_BUFFER \
         UNIFORM_BUFFER STORAGE_BUFFER INPUT_ATTACHMENT ACCELERATION_STRUCTURE_KHR"
    );
    assert_eq!((bindings[0].count, bindings[0].count_spec_id, bindings[8].input_attachment_index), (3, 5, 2));
    let (cube, volume) = (one(bindings[1].image), one(bindings[3].image));
    assert_eq!((cube.dimension, cube.arrayed, volume.dimension, volume.format), (3, true, 2, 33));
    let [constant] = list(it.spec_constants, it.spec_constant_count) else { panic!("{it:?}") };
    assert_eq!((text(constant.name), constant.id, constant.default_bits), ("N".into(), 5, 3));
}

#[test]
fn inputs_have_vulkans_formats() {
    let scalars = ["u8", "i8", "u16", "i16", "f16", "u32", "i32", "f32", "u64", "i64", "f64"];
    let types = scalars
        .iter()
        .flat_map(|it| [it.to_string(), format!("vec2<{it}>"), format!("vec3<{it}>"), format!("vec4<{it}>")]);
    let (mut variables, mut names) = (String::new(), Vec::new());
    for (index, ty) in types.enumerate() {
        variables += &format!("var @v{index}: input {ty} [location({})]\n", index * 2);
        names.push(format!("@v{index}"));
    }
    let source = format!(
        "tepui 1\nentry vertex \"main\" @main [interface({})]\n{variables}fn @main() {{}}",
        names.join(", ")
    );
    let api = Api::new();
    let owned = api.reflect(&api.read(&source).unwrap()).unwrap();
    let entry = one(one(owned.0).entry_points);
    let expected = tepui::reflect::Reflection::of(&tepui::read(source.as_bytes()).unwrap()).unwrap();
    assert_eq!((entry.stage, entry.input_count), (vk::ShaderStageFlags::VERTEX.as_raw(), 44));
    for (input, expected) in list(entry.inputs, 44).iter().zip(&expected.entry_points[0].inputs) {
        assert_eq!(Some(format!("{:?}", vk::Format::from_raw(input.format as i32))), expected.format());
        assert_eq!((Some(input.location), input.built_in), (expected.location, TEPUI_NONE));
    }
}

#[test]
fn the_deepest_structs_fit_the_documented_stack() {
    const DEPTH: usize = 512;
    let mut source = String::from("tepui 1\nstruct $S1 { x: f32 [offset(0)] }\n");
    for level in 2..=DEPTH {
        let block = if level == DEPTH { "block" } else { "" };
        source += &format!("struct $S{level} {block} {{ x: $S{} [offset(0)] }}\n", level - 1);
    }
    source += &format!("var @v: ubo $S{DEPTH} [binding(0, 0)]");
    let depth = move || {
        let api = Api::new();
        let owned = api.reflect(&api.read(source).unwrap()).unwrap();
        let inner =
            |layout: &&TepuiLayout| Some(one(list(layout.members, layout.member_count).first()?.layout));
        std::iter::successors(Some(one(one(one(owned.0).bindings).block)), inner).count() - 1
    };
    assert_eq!(std::thread::Builder::new().stack_size(2 << 20).spawn(depth).unwrap().join().unwrap(), DEPTH);
}

#[test]
fn a_kernel_as_a_shader_has_arguments_and_the_capabilities_that_were_written() {
    let api = Api::new();
    let kernel = api.read(
        "tepui 1\n memory_model opencl\n capability Kernel\n capability Addresses\n entry kernel \"k\" @k
        fn @k(%x: u32, %tile: ptr<shared, u32>, %out: ptr<global, u32>) { store %out, %x }",
    );
    let words = api.write(&kernel.unwrap(), TepuiFormat::Spirv).unwrap().words();
    let options = api.options(&["-O", "--target-env=vulkan1.2", "-O", "--target-env=vulkan1.3"]).unwrap();
    let mut output = Owned(ptr::null_mut(), tepui_output_destroy);
    let owned = api.make(tepui_reflection_destroy, |context, out| unsafe {
        tepui_compile_and_reflect(context, options.0, words.as_ptr(), words.len(), &mut output.0, out)
    });
    let owned = owned.unwrap();

    let entry = one(one(owned.0).entry_points);
    let [x, tile, out] = list(entry.arguments, entry.argument_count) else { panic!("{entry:?}") };
    assert_eq!((x.is_pointer, x.offset, x.size, x.spec_id), (false, 0, 4, TEPUI_NONE));
    assert_eq!((out.is_pointer, out.offset, out.size, entry.arguments_size), (true, 8, 8, 16));
    assert!(tile.size == 0 && tile.spec_id != TEPUI_NONE);
    let json = api
        .make(tepui_output_destroy, |context, out| unsafe { tepui_reflection_json(context, owned.0, out) });
    assert!(json.unwrap().text().contains("PhysicalStorageBufferAddresses"));
}
