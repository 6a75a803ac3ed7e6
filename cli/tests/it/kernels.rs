//! OpenCL kernels, from the command line.

use serde_json::{Value, json};
use tepui_testing::{LayoutRules, assemble, assert_valid, assert_valid_kernel, kernels, to_bytes, to_words};

use crate::Sandbox;

/// A sandbox with `kernel.tep` and `job.json`.
fn sandbox(declarations: &str, parameters: &str, body: &str, job: &Value) -> Sandbox {
    let sandbox = Sandbox::new();
    let header = "tepui 1\n memory_model opencl\n capability Kernel\n capability Addresses";
    let entry = if declarations.contains("entry") { "" } else { r#"entry kernel "main" @main"# };
    sandbox.write(
        "kernel.tep",
        format!("{header}\n {declarations}\n {entry}\n fn @main({parameters}) {{\n{body}\n}}"),
    );
    sandbox.write("job.json", job.to_string());
    sandbox
}

#[test]
fn what_a_kernel_printed_is_shown_when_its_run_fails() {
    let declarations = "var @text: constant array<u8, 4, stride(1)> = array<u8, 4>(104, 105, 10, 0)
        intrinsic #ext.OpenCL.std(184, _) [convergent, may_trap, side_effect, reads(all), writes(all)]
        intrinsic #unknown() [side_effect]";
    let print =
        "%whole = deref.var @text\n %text = deref.array %whole, 0\n %count: u32 = #ext.OpenCL.std(%text)";
    let run = |status, size: u32, rest: &str, options: &str| {
        let buffers = json!([{"name": "out", "zeros": size}]);
        let job = json!({"workgroups": [2], "arguments": [{"buffer": "out"}], "buffers": buffers});
        let sandbox = sandbox(declarations, "%out: ptr<global, u32>", &format!("{print}\n{rest}"), &job);
        sandbox.run(status, &format!("run kernel.tep --job job.json {options}"))
    };
    let store = "store %out, 1";
    for options in ["", "--races"] {
        run(1, 2, store, options).says("note: the kernel printed:\nhi\nerror: ").says("outside");
        run(1, 4, "#unknown()", options).says("note: the kernel printed:\nhi\nerror: ").says("unknown");
    }
    run(1, 4, store, "--races").says("printed:\nhi\nhi\nerror: ").says("data race");
    let passed = run(0, 4, store, "");
    assert!(passed.stderr.is_empty() && passed.text().contains(r#""printed": "hi\nhi\n""#));
}

/// The module with another name for the set that it imports as `OpenCL.DebugInfo.100`.
fn with_debug_set(words: &[u32], name: &str) -> Vec<u32> {
    let string = |text: &str| to_words(&[text.as_bytes(), &[0; 4][text.len() % 4..]].concat());
    let (old, new) = (string("OpenCL.DebugInfo.100"), string(name));
    let at = words.windows(old.len()).position(|window| window == old).unwrap();
    let mut words = [&words[..at], &new, &words[at + old.len()..]].concat();
    words[at - 2] = (2 + new.len() as u32) << 16 | words[at - 2] & 0xffff;
    words
}

#[test]
fn a_kernels_debug_information_is_dropped_and_never_changes_the_code() {
    let (sandbox, text) = (Sandbox::new(), include_str!("debug_kernel.spvasm"));
    let plain: Vec<_> =
        text.lines().filter(|line| !line.contains("Debug") && !line.contains("OpLine")).collect();
    sandbox.write("plain.spv", to_bytes(&assemble(&plain.join("\n"))));
    let job = |data: Value| {
        json!({"arguments": [{"buffer": "data"}], "buffers": [{"name": "data", "i32": data}],
                                   "expect": [{"name": "data", "i32": [12]}]})
    };
    sandbox.write("job.json", job(json!([0, 4])).to_string());
    sandbox.write("short.json", job(json!([0])).to_string());
    let words = assemble(text);
    for set in [
        "OpenCL.DebugInfo.100",
        "SPIRV.debug",
        "NonSemantic.Shader.DebugInfo.100",
        "NonSemantic.Shader.DebugInfo.200",
    ] {
        sandbox.write("debug.spv", to_bytes(&with_debug_set(&words, set)));
        for options in ["", "-O", "-O --lower-io", "--target scalar"] {
            let code = |name| sandbox.run(0, &format!("compile {name}.spv {options} --strip --emit text"));
            assert_eq!(code("debug").text(), code("plain").text(), "{set} {options}");
            sandbox.run(0, &format!("run debug.spv --job job.json {options}"));
            if set.starts_with("OpenCL") && !options.contains("scalar") {
                sandbox.run(0, &format!("compile debug.spv {options} -o out.spv"));
                assert_valid_kernel(&to_words(&sandbox.read("out.spv")));
            }
        }
        sandbox.run(1, "run debug.spv --job short.json").says("sum.cl:5");
    }
}

#[test]
fn reflection_lists_a_kernels_parameters() {
    let parameters = "%data: ptr<global, vec3<f32>> [FuncParamAttr(4)], %table: ptr<constant, u8>, %tile: ptr<shared, u32>,
        %pair: ptr<function, $Pair> [FuncParamAttr(2)], %count: u16, %to: image<void, d2, storage, write>, %how: sampler";
    let declarations = "pointer_bits 32\n struct $Pair { a: f64 [offset(0)], b: u8 [offset(8)] }";
    let sandbox = sandbox(declarations, parameters, "", &Value::Null);
    let entry = |file| {
        let all: Value = serde_json::from_slice(&sandbox.run(0, &format!("reflect {file}")).stdout).unwrap();
        all["entry_points"][0].clone()
    };
    let parameters = entry("kernel.tep")["parameters"].clone();
    let keys = ["name", "kind", "address_space", "size", "alignment", "restrict", "access"];
    let rows: Vec<_> = parameters.as_array().unwrap().iter().map(|it| keys.map(|key| &it[key])).collect();
    let expected = json!([
        ["data", "pointer", "global", 4, 4, true, null],
        ["table", "pointer", "constant", 4, 4, false, null],
        ["tile", "pointer", "local", 4, 4, false, null],
        ["pair", "value", "private", 16, 8, false, null],
        ["count", "value", "private", 2, 2, false, null],
        ["to", "image", "global", null, null, false, "write"],
        ["how", "sampler", "private", null, null, false, null],
    ]);
    assert_eq!(json!(rows), expected);
    assert_eq!(parameters[0]["pointee"], json!({"type": "vec3<f32>", "size": 16, "alignment": 16}));
    assert_eq!(parameters[3]["layout"]["members"][1]["offset"], 8);
    assert_eq!([&parameters[4]["type"], &parameters[5]["image"]["dimension"]], ["u16", "2d"]);
    assert_eq!(entry("particles.spv").get("parameters"), None);
}

#[test]
fn an_images_format_must_fit_what_the_kernel_reads_and_writes() {
    let case = kernels().into_iter().find(|case| case.path().ends_with("images.spvasm")).unwrap();
    let (sandbox, job) =
        (Sandbox::new(), std::fs::read_to_string(case.path().with_extension("json")).unwrap());
    sandbox.write("images.spv", to_bytes(&case.spirv()));
    for (fits, misfits, cause) in [
        ("R32f", "R32ui", "image `from` has the format R32ui, which does not give f32"),
        ("Rgba8ui", "Rgba8", "image `to` has the format Rgba8, which does not give u32"),
    ] {
        sandbox.write("job.json", job.replace(fits, misfits));
        sandbox.run(1, "run images.spv --job job.json").says(cause);
    }
}

#[test]
fn a_shader_is_warned_of_a_format_that_a_device_would_misread() {
    let warnings = |ty: &str, declared: &str, options: &str, format: &str| {
        let sandbox = Sandbox::new();
        let shader = format!(
            "tepui 1\n var @image: uniform image<{ty}, d1, storage{declared}> [binding(0, 0)]
            entry compute \"main\" @main [workgroup_size(1, 1, 1)]
            fn @main() {{\n %pointer = deref.var @image\n %image = load %pointer
              %texel: vec4<{ty}> = image.read %image, 0 {options}\n }}"
        );
        sandbox.write("shader.tep", shader);
        let image = json!({"name": "a", "binding": 0, "zeros": 4, "image": {"format": format, "size": [1]}});
        sandbox.write("job.json", json!({"buffers": [image]}).to_string());
        sandbox.run(0, "run shader.tep --job job.json")
    };
    warnings("i32", "", "", "R32ui").says("image `a` has the format R32ui, but is accessed as signed");
    warnings("u32", "", "", "R32i").says("but is accessed as unsigned");
    warnings("f32", ", format(Rgba8)", "", "R32f").says("has the format R32f, but is declared as Rgba8");
    assert_eq!(warnings("u32", "", "[options(sign_extend)]", "R32i").stderr, "");
    assert_eq!(warnings("u32", ", format(R32ui)", "", "Rgba8").stderr, "");
}

#[test]
fn one_compile_specializes_a_kernel_and_its_compute_shader() {
    let compile = |status, declarations: &str, spec: &str| {
        let body = "store %tile, @own\n %x = load %tile\n store %out, %x";
        let sandbox =
            sandbox(declarations, "%out: ptr<global, u32>, %tile: ptr<shared, u32>", body, &Value::Null);
        let command =
            format!("compile kernel.tep -O --target-env vulkan1.3 {spec} -o out.spv --reflect out.json");
        let ran = sandbox.run(status, &command);
        (sandbox, ran)
    };
    let size = |declarations, spec| {
        let (sandbox, _) = compile(0, declarations, spec);
        assert_valid(&to_words(&sandbox.read("out.spv")), LayoutRules::Scalar);
        let entry = &sandbox.json("out.json")["entry_points"][0];
        json!([entry["workgroup_size"], entry["workgroup_size_spec_ids"]])
    };
    let (own, clashing) = ("@own = spec_constant 1 [id(7)]", "@own = spec_constant 1 [id(0)]");
    let spec = "--spec 0=64 --spec workgroup_size_y=2 --spec own=5 --spec 4=256";
    assert_eq!(size(own, spec), json!([[64, 2, 1], [null, null, 2]]));
    // The kernel's own constant takes the value, so the workgroup's does not.
    assert_eq!(size(clashing, "--spec 0=64 --spec 1=2"), json!([[1, 2, 1], [0, null, 2]]));

    let required = format!("{own}\n entry kernel \"main\" @main [workgroup_size(8, 1, 1)]");
    assert_eq!(size(&required, "--spec 0=8"), json!([[8, 1, 1], [null, 1, 2]]));
    compile(1, &required, "--spec 0=64")
        .1
        .says("constant 0 is a size of the workgroup, and the kernel requires 8");
    compile(1, own, "--spec 1=0").1.says("a workgroup size must be positive");
    compile(1, own, "--spec 40=1")
        .1
        .says("no specialization constant has the id 40")
        .says("0 (`workgroup_size_x`)");
}
