//! `tepui layout`, and the options that lower and shape memory.

use serde_json::json;

use crate::Sandbox;

const SHADER: &str = r#"tepui 1
@n: u32 = spec_constant 3 [id(0)]
struct $Item { position: vec3<f32> [offset(0)], id: u32 [offset(16)] }
struct $Node block { next: ptr<global, $Node> [offset(0)] }
struct $List block {
  frame: mat2x2<f32, stride(16), row_major> [offset(16)],
  count: u32 [offset(0)],
  items: array<$Item, stride(32)> [offset(48)],
}
struct $Push block { index: u32 [offset(4)], head: ptr<global, $Node> [offset(8)] }
var @push: push_constant $Push
var @lists: ssbo array<$List, 2> [binding(1, 4)]
var @total: shared u32
var @tile: shared array<vec3<f32>, @n>
entry compute "main" @main [workgroup_size(1, 1, 1)]
fn @main() {
  %push = deref.var @push
  %at = deref.struct %push, 0
  %index = load %at
  %lists = deref.var @lists
  %list = deref.array %lists, 1
  %items = deref.struct %list, 2
  %item = deref.array %items, %index
  %id = deref.struct %item, 1
  %total = deref.var @total
  copy %id, %total
  return
}"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.tep", SHADER);
    for index in [0, 1] {
        let list = json!({"name": "list", "set": 1, "binding": 4, "element": 1, "u32": vec![9; 20]});
        let expect = json!({"name": "list", "at": 64, "u32": [if index == 0 { 0 } else { 9 }]});
        let job = json!({"push_constants": {"u32": [0, index]}, "buffers": [list], "expect": [expect]});
        sandbox.write(&format!("{index}.json"), job.to_string());
    }
    sandbox
}

#[test]
fn layout_prints_each_block() {
    let expected = "\
ssbo lists: array<$List, 2>, set 1, binding 4, 48 bytes and a runtime array
  offset  size  stride  padding  member
       0     4               12  count: u32
      16    24      16        8  frame: mat2x2<f32>, row-major
      48            32           items: array<$Item>
      48    20               12    [0]: $Item
      48    12                4      position: vec3<f32>
      64     4                       id: u32

push_constant push: $Push, 16 bytes
  offset  size  stride  padding  member
       4     4                   index: u32
       8     8                   head: ptr<global, $Node>

global: $Node, 8 bytes
  offset  size  stride  padding  member
       0     8                   next: ptr<global, $Node>

shared, 40 bytes
  offset  size  stride  padding  member
       0     4                   total: u32
       4    36      12           tile: array<vec3<f32>, 3>
       4    12                     [0]: vec3<f32>
";
    let sandbox = sandbox();
    assert_eq!(sandbox.run(0, "layout in.tep").text(), expected);
    assert!(sandbox.run(0, "layout in.tep --layout std430 --spec 0=2").text().contains("shared, 36 bytes"));
    sandbox.run(1, "layout missing.spv").says("missing.spv: cannot read it");
}

#[test]
fn reflection_gives_the_order_of_the_address_table_even_through_text() {
    let sandbox = sandbox();
    sandbox
        .run(0, "compile in.tep -O --lower-io=ssbo=global64 --address-table 7:0 -o out.tep --reflect a.json");
    sandbox.run(0, "compile out.tep -o again.tep --reflect b.json");
    let reflection = sandbox.json("a.json");
    let entries = [0, 1].map(|element| json!({"set": 1, "binding": 4, "element": element}));
    assert_eq!(reflection["address_table"], json!(entries));
    assert_eq!([0, 1].map(|index| reflection["bindings"][index]["in_address_table"] == true), [true, false]);
    assert_eq!(sandbox.json("b.json"), reflection);
}

#[test]
fn run_makes_the_address_table() {
    let sandbox = sandbox();
    sandbox.run(
        0,
        "run in.tep --job 0.json --zero-shared --lower-io=ssbo=global32 --address-table 7:0 -o r.json",
    );
    assert_eq!(sandbox.json("r.json")["buffers"].as_array().unwrap().len(), 1);
}

#[test]
fn robust_and_zero_shared_remove_what_the_interpreter_finds() {
    let sandbox = sandbox();
    sandbox.run(1, "run in.tep --job 0.json").says("undefined");
    sandbox.run(0, "run in.tep --job 0.json --zero-shared -O --lower-io --shape-accesses=immediate=0..255");
    sandbox.run(1, "run in.tep --job 1.json --strict").says("outside");
    sandbox.run(0, "run in.tep --job 1.json --strict --robust");
    sandbox.run(0, "run in.tep --job 1.json --strict --robust --lower-io");
}

#[test]
fn wrong_usage_is_named() {
    let sandbox = sandbox();
    sandbox.run(2, "compile in.tep --lower-io=ssbo=global64").says("needs --address-table");
    sandbox.run(2, "compile in.tep --lower-io --address-table 7").says("expected SET:BINDING");
    sandbox.run(2, "compile in.tep --lower-io=ubo=offset32").says("makes no sense for ubo memory");
    sandbox.run(2, "compile in.tep --shape-accesses=widest=3").says("`widest` takes 4, 8, 16 or 32");
    sandbox.run(1, "compile in.tep --shape-accesses").says("run `lower-explicit-io` first");
    sandbox.run(1, "compile in.tep --lower-io=shared=offset16").says("yet to be specialized");
    sandbox.run(0, "compile in.tep --lower-io=shared=offset16 --spec 0=5");
}

#[test]
fn an_array_of_buffers_that_a_constant_sizes_comes_last_in_the_table() {
    let sandbox = sandbox();
    let more = "var @lists: ssbo array<$List, @n> [binding(1, 4)]\nvar @later: ssbo $List [binding(2, 0)]";
    sandbox.write("in.tep", SHADER.replace("var @lists: ssbo array<$List, 2> [binding(1, 4)]", more));
    let lower = "--zero-shared --lower-io=ssbo=global64 --address-table 7:0";
    sandbox.run(0, &format!("compile in.tep {lower} -o out.spv --reflect a.json"));
    let entries = [(2, 0, 0), (1, 4, 0), (1, 4, 1), (1, 4, 2)]
        .map(|(set, binding, element)| json!({"set": set, "binding": binding, "element": element}));
    assert_eq!(sandbox.json("a.json")["address_table"], json!(entries));
    sandbox.run(1, &format!("run in.tep --job 0.json {lower}")).says("yet to be specialized");
}

#[test]
fn a_device_address_keeps_its_immediates_when_its_additions_are_split() {
    let sandbox = Sandbox::new();
    let immediates = |more: &str| {
        let lowering = "--lower-io=ubo=global2x32,ssbo=global2x32 --address-table 7:0";
        let ran = sandbox.run(
            0,
            &format!(
                "compile particles.spv -O {lowering} --shape-accesses=widest=4,immediate=0..4095 {more}"
            ),
        );
        ran.text().lines().filter(|line| line.contains(" global ") && line.contains("plus(")).count()
    };
    assert!(immediates("") > 0);
    assert_eq!(immediates("--legalize carries"), immediates(""));
}
