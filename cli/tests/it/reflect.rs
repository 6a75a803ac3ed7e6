//! `tepui reflect`.

use serde_json::{Value, json};
use tepui_testing::{compile_glsl, compile_hlsl, to_bytes};

use crate::Sandbox;

fn reflect(module: impl AsRef<[u8]>, options: &str) -> Value {
    let ran = Sandbox::new().pipe(0, &format!("reflect - {options}"), module.as_ref());
    serde_json::from_slice(&ran.stdout).unwrap()
}

/// These keys of each object in a list.
fn table(list: &Value, keys: &[&str]) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|row| keys.iter().map(|&key| row[key].clone()).collect::<Value>())
        .collect()
}

pub(crate) const TWO_KERNELS: &str = r#"tepui 1
    struct $Data block { word: u32 [offset(0)] }
    struct $Push block { a: u32 [offset(0)], b: vec2<u32> [offset(8)], c: u32 [offset(16)], d: u32 [offset(20)] }
    var @first: ssbo $Data [binding(0, 0)]
    var @second: ssbo $Data [binding(1, 4)]
    var @spare: ssbo $Data [binding(2, 0)]
    var @idle: ssbo $Data [binding(3, 0)]
    var @push: push_constant $Push
    var @large: shared array<u32, 100>
    var @small: shared u32
    entry compute "one" @one [workgroup_size(1, 1, 1)]
    entry compute "two" @two [workgroup_size(1, 1, 1)]
    fn @one() {
      %large = deref.var @large  %item = deref.array %large, 3  %x = load %item
      %data = deref.var @first  %word = deref.struct %data, 0  store %word, %x
    }
    fn @two() {
      %small = deref.var @small  %push = deref.var @push  %c = deref.struct %push, 2  %x = load %c  store %small, %x
      call @helper()
    }
    fn @uncalled() { %data = deref.var @spare  %word = deref.struct %data, 0  store %word, 1 }
    fn @helper() {
      %push = deref.var @push  %b = deref.struct %push, 1  %y = deref.array %b, 1  %x = load %y
      %data = deref.var @second  %word = deref.struct %data, 0  store %word, %x
    }"#;

#[test]
fn each_entry_point_has_what_its_own_code_uses() {
    let found = reflect(TWO_KERNELS, "");
    let expected = json!([
        [[{"set": 0, "binding": 0}], null, 400],
        [[{"set": 1, "binding": 4}], {"block": 0, "offset": 8, "size": 12}, 4],
    ]);
    assert_eq!(
        table(&found["entry_points"], &["bindings", "push_constant_range", "shared_memory_size"]),
        expected
    );
    assert_eq!(found["shared_memory_size"], 404);
    assert_eq!(table(&found["bindings"], &["used"]), json!([[true], [true], [false], [false]]));
    assert_eq!(
        table(&found["push_constants"][0]["members"], &["used"]),
        json!([[false], [true], [true], [false]])
    );

    let lowered = reflect(TWO_KERNELS, "--lower-io");
    assert_eq!(table(&lowered["entry_points"], &["bindings"]), table(&found["entry_points"], &["bindings"]));
    assert_eq!(
        lowered["entry_points"][1]["push_constant_range"],
        json!({"block": 0, "offset": 0, "size": 24})
    );
}

#[test]
fn inputs_and_outputs_have_their_places() {
    let source = "#version 450
        struct Extra { dvec4 wide; mat2 turn; float last; };
        layout(location = 2, component = 2) in ivec2 cell;
        layout(location = 4) in mat3x2 frames[2];
        layout(location = 1) flat out Extra extra;
        void main() { extra.last = cell.x; gl_Position = vec4(0); }";
    let found = reflect(to_bytes(&compile_glsl("vert", source)), "--strip");
    let entry = &found["entry_points"][0];
    let keys = ["name", "location", "component", "format", "columns", "dimensions", "used"];
    let expected = json!([
        ["cell", 2, 2, "R32G32_SINT", 1, [], true],
        ["frames", 4, null, "R32G32_SFLOAT", 3, [2], false]
    ]);
    assert_eq!(table(&entry["inputs"], &keys), expected);
    assert_eq!(entry["outputs"][0]["decorations"], json!(["Flat"]));
    assert_eq!(table(&entry["outputs"][0]["members"], &["location"]), json!([[1], [3], [5]]));
    assert_eq!(entry["outputs"][1]["built_in"], "Position");
}

#[test]
fn hlsl_has_its_semantics_images_and_counters() {
    let source = "AppendStructuredBuffer<uint> list : register(u1); RWTexture2DArray<int> layers : register(u2);
        [[vk::input_attachment_index(3)]] SubpassInputMS<float4> below : register(t3);
        float4 main(float2 uv : TEXCOORD5) : SV_Target { list.Append(1); layers[uint3(uv, 0)] = 1; return below.SubpassLoad(0); }";
    let found = reflect(to_bytes(&compile_hlsl("frag", source)), "");
    let named =
        |name: &str| found["bindings"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    assert_eq!(found["entry_points"][0]["inputs"][0]["semantic"], "TEXCOORD5");
    assert_eq!(named("list")["counter"], json!({"set": 0, "binding": named("list@count")["binding"]}));
    let texel = json!({"kind": "signed", "bits": 32});
    let image = json!({"dimension": "2d", "arrayed": true, "multisampled": false, "depth": false, "format": "R32i", "texel": texel});
    assert_eq!(named("layers")["image"], image);
    assert_eq!(
        (&named("below")["input_attachment_index"], &named("below")["image"]["multisampled"]),
        (&json!(3), &json!(true))
    );
}

#[test]
fn a_linked_list_is_described_once() {
    let source = "#version 450
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Node;
        layout(buffer_reference, std430) buffer Node { Node next; uint spare; uint value; };
        layout(push_constant) uniform Push { Node head; };
        void main() { head.next.value = 1; }";
    let found = reflect(to_bytes(&compile_glsl("comp", source)), "");
    assert_eq!(found["push_constants"][0]["members"][0]["pointee"], 0);
    assert_eq!(found["pointees"].as_array().unwrap().len(), 1);
    let members = table(&found["pointees"][0]["members"], &["name", "offset", "pointee", "used"]);
    assert_eq!(members, json!([["next", 0, 0, true], ["spare", 8, null, false], ["value", 12, null, true]]));
}

#[test]
fn heaps_and_byte_offsets_are_listed() {
    let text = r#"tepui 1
        struct $Raw block { words: array<u32, stride(4)> [offset(0)] }
        var @raw: ssbo $Raw [binding(0, 0), UserTypeGOOGLE("rwbyteaddressbuffer")]
        var @heap: uniform void [built_in(ResourceHeapEXT)]
        entry compute "main" @main [workgroup_size(1, 1, 1)]
        fn @main() {
          %raw = deref.var @raw  %words = deref.struct %raw, 0  %first = deref.array %words, 2  %base = load %first
          %byte = iadd %base, 16  %word = ushr %byte, 2  %next = iadd %word, 1  %item = deref.array %words, %next
          store %item, 0
          %heap = deref.var @heap  %images: ptr<uniform, array<image<f32, d2>, stride(32)>> = deref.cast %heap
        }"#;
    let found = reflect(text, "");
    assert_eq!(found["bindings"][0]["accessed_offsets"], json!([8, 20]));
    let accesses = table(&found["entry_points"][0]["heap_accesses"], &["heap", "kind", "stride"]);
    assert_eq!(accesses, json!([["heap", "sampled_image", 32]]));
}
