//! Values that do not fit, and constants that share an id or have none.

use tepui::Options;
use tepui::opt::SpecValue;
use tepui::reflect::Reflection;
use tepui_testing::{compile_glsl, read_spirv};

use super::{Shader, compile_validly, tools_know, try_compile};

fn given(value: &str) -> Options {
    let mut options = Options::default();
    options.spec.push((0, value.parse().unwrap()));
    options
}

#[track_caller]
fn assert_refused(words: &[u32], options: Options, cause: &str) {
    let error = try_compile(words, options).unwrap_err();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn a_finite_value_does_not_become_infinite() {
    let source = "#version 450
        layout(constant_id = 0) const float scale = 1.0;
        layout(binding = 0) buffer B { float x; };
        void main() { x *= scale; }";
    let words = compile_glsl("comp", source);
    for fitting in ["3e38", "inf", "-inf", "nan"] {
        compile_validly(&words, given(fitting));
    }
    assert_refused(&words, given("-1e40"), "does not fit its type, f32");
    assert!("1e400".parse::<SpecValue>().is_err());
}

#[test]
fn an_array_may_grow_only_into_padding() {
    let shapes = [
        (
            "layout(binding = 0) buffer B { uint a[N]; uvec4 z; }; void main() { z.x = a[0]; }",
            "overlaps member 1",
        ),
        (
            "struct S { uvec4 z; uint a[N]; }; layout(binding = 0) buffer B { S s[]; }; void main() { s[1].a[0] = 1; }",
            "overlap, since each takes 36 bytes",
        ),
    ];
    for (source, cause) in shapes {
        let words = compile_glsl(
            "comp",
            &format!("#version 450\nlayout(constant_id = 0) const int N = 2;\n{source}"),
        );
        compile_validly(&words, given("4"));
        assert_refused(&words, given("5"), cause);
    }
}

#[test]
fn constant_data_must_still_fill_its_array() {
    if !tools_know("SPV_KHR_constant_data") {
        return;
    }
    let shader = Shader {
        capabilities: "Shader ConstantDataKHR",
        extensions: "SPV_KHR_constant_data",
        decorations: "OpDecorate %n SpecId 0",
        declarations: "%n = OpSpecConstant %uint 2\n%Data = OpTypeArray %uint %n\n%data = OpSpecConstantDataKHR %Data 5 6",
        body: "%y = OpCompositeExtract %uint %data 1\nOpStore %p %y",
        ..Shader::default()
    };
    compile_validly(&shader.valid(), given("2"));
    assert_refused(&shader.valid(), given("3"), "2 words of constant data are not the size of array<u32, 3>");
}

#[test]
fn an_id_is_reflected_once_with_its_name() {
    let source = "#version 450
        layout(local_size_x_id = 0) in;
        layout(constant_id = 0) const uint width = 1;
        layout(binding = 0) buffer B { uint n; };
        void main() { n = gl_WorkGroupSize.x + width; }";
    let module = read_spirv(&compile_glsl("comp", source));
    let listed = Reflection::of(&module).unwrap().spec_constants;
    assert_eq!(listed.iter().map(|it| (it.id, &*it.name)).collect::<Vec<_>>(), [(0, "width")]);
}

#[test]
fn a_workgroup_size_of_zero_needs_an_id() {
    let shader = Shader {
        capabilities: "Shader",
        decorations: "OpDecorate %size BuiltIn WorkgroupSize",
        declarations: "%n = OpSpecConstant %uint 0
            %Size = OpTypeVector %uint 3
            %size = OpSpecConstantComposite %Size %n %u1 %u1",
        ..Shader::default()
    };
    assert_refused(&shader.valid(), Options::default(), "a workgroup size is 0");
    let decorations = &format!("{}\nOpDecorate %n SpecId 0", shader.decorations);
    compile_validly(&Shader { decorations, ..shader }.valid(), Options::default());
}
