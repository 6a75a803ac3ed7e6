//! Every option does something, or says that it does not.

use serde_json::json;

use crate::Sandbox;

const SHADER: &str = r#"tepui 1
struct $Data block { word: u32 [offset(0)] }
var @used: ssbo $Data [binding(0, 0)]
var @unused: ssbo $Data [binding(0, 1)]
entry compute "main" @main [workgroup_size(1, 1, 1)]
fn @main() {
  %used = deref.var @used
  %word = deref.struct %used, 0
  store %word, 7
  return
}"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.tep", SHADER);
    sandbox.write("matmul.spv", include_bytes!("../../../shaders/quantized_matmul.spv"));
    sandbox.write("test.litmus", include_str!("../../../memory-model/samples/message-passing.litmus"));
    sandbox
}

#[test]
fn the_unused_interface_goes_with_or_without_the_optimizer() {
    let sandbox = sandbox();
    let bindings = |options: &str| {
        let ran = sandbox.run(0, &format!("compile in.tep -o out.spv --reflect out.json {options}"));
        assert_eq!(ran.stderr, "");
        Vec::from_iter(
            sandbox.json("out.json")["bindings"].as_array().unwrap().iter().map(|it| it["binding"].clone()),
        )
    };
    assert_eq!(bindings("-O"), [json!(0), json!(1)]);
    for others in ["", "-O", "--lower-io", "--passes optimize", "--passes fold-constants"] {
        assert_eq!(bindings(&format!("--remove-unused-interface {others}")), [json!(0)], "{others}");
    }
}

#[test]
fn an_option_with_nothing_to_do_is_named() {
    let sandbox = sandbox();
    let logical = "ubo=logical,ssbo=logical,shared=logical,push-constant=logical";
    for (option, command, remedy) in [
        ("--layout", "compile in.tep --layout std430", "--lower-io"),
        ("--layout", "compile in.tep --layout std430", "--passes assign-layout"),
        ("--jobs", "compile in.tep -j 2", "--out-dir out"),
        ("--legalize", "compile in.tep --legalize=", "--legalize scalarize"),
        ("--passes legalize", "compile in.tep --passes legalize", "--legalize scalarize"),
        ("--print-after", "compile in.tep --print-after all", "--strip"),
        ("--time-passes", "layout in.tep --time-passes", "--strip"),
    ] {
        sandbox.run(0, command).says(&format!("warning: {option} does nothing"));
        assert!(!sandbox.run(0, &format!("{command} {remedy}")).stderr.contains("warning"), "{command}");
    }
    for (option, command) in [
        ("--layout", "compile in.tep --lower-io=shared=logical --layout std140"),
        ("--lower-io", &format!("compile in.tep --lower-io={logical}")),
        ("--address-table", "compile in.tep --lower-io --address-table 7:0"),
        ("--passes specialize", "compile matmul.spv --passes specialize"),
        ("--spec", "compile matmul.spv --spec 0=4 --spec 0=8"),
        ("--witness", "explore test.litmus --witness all --json -"),
        ("--alias", "explore test.litmus --alias flag=flag"),
    ] {
        sandbox.run(0, command).says(&format!("warning: {option} does nothing"));
    }
    for command in [
        "layout in.tep --layout std140",
        "compile in.tep --lower-io=ssbo=global64 --address-table 7:0",
        "compile matmul.spv --spec 0=4 --spec 1=2",
        "explore test.litmus --witness all --json out.json",
    ] {
        assert_eq!(sandbox.run(0, command).stderr, "");
    }
}

#[test]
fn options_adjust_a_target_and_keep_the_rest_of_it() {
    let sandbox = Sandbox::new();
    let shader = "#version 460
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };
        layout(push_constant) uniform Push { Floats floats; };
        void main() { floats.at[5] = clamp(fract(floats.at[9]) / floats.at[20], 0, 1); }";
    sandbox.write("in.spv", tepui_testing::to_bytes(&tepui_testing::compile_glsl("comp", shader)));
    let with =
        |flags: &str| sandbox.run(0, &format!("compile in.spv --emit text {flags}")).text().to_string();

    let scalar = with("--target scalar");
    assert_eq!(with("--target scalar --lower-io=shared=offset16 --shape-accesses=three-lanes=no"), scalar);
    assert!(scalar.contains("fract") && !with("--target scalar --legalize float-formulas").contains("fract"));
    let legalized = with("--legalize float-division,unit-clamps");
    assert!(legalized.contains("reciprocal") && legalized.contains("saturate"), "{legalized}");
}
