//! `--legalize-hlsl`, on glslang's output and on assembly in the style of DXC's.

use tepui_testing::{
    LayoutRules, assemble, assert_valid, compile_hlsl, compile_hlsl_with_debug_info, disassemble, to_bytes,
    to_words, validate,
};

use crate::Sandbox;

/// Checks that an invalid module is refused without the flag, and is valid with it. Gives the result as assembly.
#[track_caller]
fn legalized(sandbox: &Sandbox, words: &[u32]) -> String {
    assert!(validate(words, LayoutRules::Scalar).is_err(), "the input needs no legalizing");
    sandbox.write("in.spv", to_bytes(words));
    sandbox.run(1, "compile in.spv -o out.spv").says("--legalize-hlsl");
    sandbox.run(0, "compile in.spv -o out.spv --legalize-hlsl --validate-each");
    let output = to_words(&sandbox.read("out.spv"));
    assert_valid(&output, LayoutRules::Base);
    disassemble(&output)
}

const RESOURCES: &str = "
    Texture2D a : register(t0); Texture2D b : register(t1); Texture2D many[4] : register(t2);
    SamplerState s : register(s8); cbuffer C : register(b9) { uint n; int2 shift; };
    struct Material { Texture2D t; SamplerState s; float k; };";

fn pixel_shader(helpers: &str, body: &str) -> Vec<u32> {
    compile_hlsl(
        "frag",
        &format!("{RESOURCES} {helpers} float4 main(float2 uv : UV) : SV_Target {{ {body} }}"),
    )
}

/// The name of the image that each sample or fetch uses, in order, with the index if it is in an array.
fn images_used(listing: &str) -> Vec<String> {
    let definition = |id: &str| {
        let words = listing.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        words.into_iter().find(|words| words.first() == Some(&id)).unwrap()
    };
    let uses = listing.lines().filter(|line| line.contains("OpImageSample") || line.contains("OpImageFetch"));
    let image = |line: &str| {
        let mut words = definition(line.split_whitespace().nth(4).unwrap());
        while matches!(words[2], "OpSampledImage" | "OpLoad") {
            words = definition(words[4]);
        }
        match words[..] {
            [name, _, "OpVariable", ..] => name[1..].into(),
            [_, _, "OpAccessChain", _, array, index] => {
                format!("{}[{}]", &array[1..], index.split_once('_').map_or("computed", |it| it.1))
            }
            _ => panic!("{words:?} is no bound image"),
        }
    };
    uses.map(image).collect()
}

#[test]
fn each_access_gets_the_texture_that_was_assigned() {
    let cases: [(&str, &str, &[&str]); 10] = [
        ("", "Texture2D t = a; float4 x = t.Sample(s, uv); t = b; return x + t.Sample(s, uv);", &["a", "b"]),
        (
            "float4 f(Material m, float2 uv) { return m.t.Sample(m.s, uv) * m.k; }",
            "Material m; m.t = b; m.s = s; m.k = 2; float4 x = f(m, uv); m.t = a; if (n > 0) m.k = 3; return x + f(m, uv);",
            &["b", "a"],
        ),
        (
            "float4 f(Texture2D l[4], uint i) { return l[i].Sample(s, 0); }",
            "return f(many, n) + f(many, 2);",
            &["many[computed]", "many[2]"],
        ),
        ("", "Texture2D t = many[0]; if (n > 0) t = many[3]; return t.Sample(s, uv);", &["many[computed]"]),
        (
            "",
            "Texture2D l[2]; l[0] = many[3]; l[1] = many[1]; return l[n].Sample(s, uv);",
            &["many[computed]"],
        ),
        ("", "Texture2D t; if (n > 0) t = b; return n > 1 ? t.Sample(s, uv) : 0;", &["b"]),
        (
            "",
            "Texture2D l[2]; l[0] = b; l[1] = a; float4 x = 0; for (int i = 0; i < 2; i++) x += l[i].Sample(s, uv); return x;",
            &["b", "a"],
        ),
        (
            "Texture2D pick(bool c) { if (c) return a; return b; }",
            "Texture2D t = pick(false), u = pick(true); return t.Sample(s, uv) + u.Sample(s, uv);",
            &["b", "a"],
        ),
        ("float4 f(bool c) { Texture2D t = c ? a : b; return t.Sample(s, 0); }", "return f(false);", &["b"]),
        (
            "static Texture2D kept; Texture2D grid[2][3] : register(t16);",
            "kept = grid[1][2]; return kept.Sample(s, uv);",
            &["grid[5]"],
        ),
    ];
    let sandbox = Sandbox::new();
    for (helpers, body, expected) in cases {
        assert_eq!(images_used(&legalized(&sandbox, &pixel_shader(helpers, body))), expected, "{body}");
    }
}

#[test]
fn a_varying_index_stays_non_uniform() {
    let body = "Texture2D t = many[0]; if (uv.x > 0) t = many[uint(uv.y)]; return t.Sample(s, uv);";
    let words = pixel_shader("", body);
    // glslang lacks `NonUniformResourceIndex`, so the decoration is added here.
    let listing = disassemble(&words);
    let index = listing
        .lines()
        .find(|line| line.contains("OpConvertFToU"))
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap();
    let listing = listing
        .replacen(
            "OpCapability Shader",
            "OpCapability Shader\nOpCapability ShaderNonUniform\nOpExtension \"SPV_EXT_descriptor_indexing\"",
            1,
        )
        .replacen("OpDecorate ", &format!("OpDecorate {index} NonUniform\nOpDecorate "), 1);
    let output = legalized(&Sandbox::new(), &assemble(&listing));
    let sampled = output
        .lines()
        .find(|line| line.contains("OpSampledImage %"))
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap();
    assert!(output.contains(&format!("OpDecorate {sampled} NonUniform")), "{output}");
}

#[test]
fn offsets_become_constants() {
    let sandbox = Sandbox::new();
    let tap = "float4 tap(int2 o) { return a.Sample(s, 0, o); } static const int2 TAPS[2] = { int2(1, 2), int2(-3, 4) };";
    let count = |body| legalized(&sandbox, &pixel_shader(tap, body)).matches("ConstOffset").count();
    assert_eq!(count("float4 x = 0; [unroll] for (int i = 0; i < 2; i++) x += tap(TAPS[i]); return x;"), 2);
    assert_eq!(
        count(
            "float4 x = 0; for (int i = 1; i < 4; i++) for (int j = 0; j < 2; j++) x += tap(int2(i, j)); return x;"
        ),
        6
    );
    let early_exit = "float4 x = uv.xyxy; [unroll] for (int i = 1; i < 8; i++) { x += tap(i) * sin(x) * cos(x); if (x.a > 1) break; } return x;";
    assert_eq!(count(early_exit), 7);

    let gathers = legalized(&sandbox, &pixel_shader("", "return a.GatherRed(s, uv, shift, -shift, 0, 1);"));
    assert_eq!(gathers.matches("OpImageGather ").count(), 4);

    let fetch = legalized(&sandbox, &pixel_shader("", "return a.Load(int3(1, 2, 0), shift);"));
    assert!(
        fetch.contains("OpIAdd %v2int")
            && !fetch.lines().any(|it| it.contains("OpImageFetch") && it.contains("Offset"))
    );
}

#[test]
fn what_cannot_be_legal_is_named() {
    let sandbox = Sandbox::new();
    for (body, cause) in [
        ("Texture2D t = a; if (n > 0) t = b; return t.Sample(s, uv);", "chosen at run time, between `"),
        ("Texture2D l[2]; l[0] = a; l[1] = b; return l[n].Sample(s, uv);", "chosen at run time, between `"),
        ("Texture2D t; Texture2D u = t; return u.Sample(s, uv);", "never assigned"),
        ("return a.Sample(s, uv, shift);", "a texel offset that is known only at run time"),
    ] {
        sandbox.write("in.spv", to_bytes(&pixel_shader("", body)));
        sandbox.run(1, "compile in.spv -o out.spv --legalize-hlsl").says(cause);
    }
}

#[test]
fn debug_information_gives_the_language_and_the_sources() {
    let sandbox = Sandbox::new();
    let main = "float4 main() : SV_Target { float4 x = 0; for (int i = 1; i < 4; i++) x += a.Sample(s, 0, i); return x; }";
    let source = format!("Texture2D a : register(t0); SamplerState s : register(s1);\n{main}");
    let output = legalized(&sandbox, &compile_hlsl_with_debug_info("frag", &source));
    assert_eq!(output.matches("ConstOffset").count(), 3);
    sandbox.run(0, "reflect out.spv -o out.json");
    let sources = &sandbox.json("out.json")["sources"];
    assert_eq!((sources.as_array().unwrap().len(), &sources[0]["language"]), (1, &5.into()));
    assert!(sources[0]["text"].as_str().unwrap().contains(main));
}

#[test]
fn an_atomic_on_a_copy_is_refused() {
    let sandbox = Sandbox::new();
    for (helper, call) in [
        ("void add(inout uint x) { InterlockedAdd(x, 1); }", "add(g[i]);"),
        ("static uint own[4];", "InterlockedAdd(own[i], 1); g[0] = own[1];"),
    ] {
        let source = format!(
            "RWStructuredBuffer<uint> b; groupshared uint g[4]; {helper}
            [numthreads(4, 1, 1)] void main(uint i : SV_GroupIndex) {{ {call} b[i] = g[0]; }}"
        );
        sandbox.write("in.spv", to_bytes(&compile_hlsl("comp", &source)));
        for flags in ["", "-O", "--legalize-hlsl -O"] {
            sandbox
                .run(1, &format!("compile in.spv -o out.spv {flags}"))
                .says("no atomics on local or private memory");
        }
    }
}

const APPENDS: &str =
    "RWStructuredBuffer<uint> a : register(u0); AppendStructuredBuffer<uint> u : register(u1);
    [numthreads(1, 1, 1)] void main() { if (false) u.Append(1); a[0] = a.IncrementCounter(); }";

#[test]
fn a_counter_is_declared_before_its_buffer_and_goes_with_it() {
    let sandbox = Sandbox::new();
    sandbox.write("in.spv", to_bytes(&compile_hlsl("comp", APPENDS)));
    for (flags, expected) in
        [("", &["a", "a@count", "u", "u@count"][..]), ("--remove-unused-interface", &["a", "a@count"])]
    {
        sandbox.run(0, &format!("compile in.spv --legalize-hlsl -O {flags} -o out.spv --reflect out.json"));
        assert_valid(&to_words(&sandbox.read("out.spv")), LayoutRules::Base);
        let reflection = sandbox.json("out.json");
        let mut names: Vec<_> = reflection["bindings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["name"].as_str().unwrap())
            .collect();
        names.sort();
        assert_eq!(names, expected);
    }
}

#[test]
fn what_is_not_semantic_is_stripped_and_names_stay() {
    let sandbox = Sandbox::new();
    let prints = r#"float4 main(float2 uv : UV) : SV_Target { printf("%f", uv.x); return uv.xyxy; }"#;
    for (words, name) in [
        (compile_hlsl("comp", APPENDS), "\"a@count\""),
        (compile_hlsl_with_debug_info("frag", prints), "\"uv\""),
    ] {
        assert!(disassemble(&words).contains("OpExtension"));
        sandbox.write("in.spv", to_bytes(&words));
        for flags in ["--strip-reflect", "--strip-nonsemantic --strip-reflect"] {
            sandbox.run(0, &format!("compile in.spv --legalize-hlsl {flags} --validate-each -o out.spv"));
            let output = to_words(&sandbox.read("out.spv"));
            assert_valid(&output, LayoutRules::Base);
            let listing = disassemble(&output);
            let has = ["OpExtension", "NonSemantic", "CounterBuffer", "UserSemantic", name]
                .map(|it| listing.contains(it));
            assert_eq!(has, [false, false, false, false, true], "{listing}");
        }
    }
}

#[test]
fn linking_names_the_input_that_needs_legalizing() {
    let sandbox = Sandbox::new();
    sandbox.write("raw.spv", to_bytes(&pixel_shader("", "Texture2D t = a; return t.Sample(s, uv);")));
    sandbox.run(1, "link raw.spv -o out.spv").says("raw.spv: ").says("`tepui compile --legalize-hlsl`");
}

#[test]
fn an_interpolant_is_traced_to_its_input() {
    let output =
        legalized(&Sandbox::new(), &pixel_shader("", "return EvaluateAttributeAtSample(uv, n).xyxy;"));
    assert!(output.contains("InterpolateAtSample %uv "), "{output}");
}

#[test]
fn a_legal_module_is_left_alone() {
    let sandbox = Sandbox::new();
    let plain = sandbox.run(0, "compile particles.spv").stdout;
    assert_eq!(sandbox.run(0, "compile particles.spv --legalize-hlsl").stdout, plain);
}

/// Legalizes a compute shader, and runs the result on buffers `a`, `b`, `a_count` and `b_count`, at bindings 0 to 3.
#[track_caller]
fn assert_computes(words: &[u32], expected: &str) {
    let sandbox = Sandbox::new();
    legalized(&sandbox, words);
    let buffers = r#"[{"name": "a", "binding": 0, "u32": [10, 11]}, {"name": "b", "binding": 1, "u32": [20, 21]},
        {"name": "a_count", "binding": 2, "u32": [0]}, {"name": "b_count", "binding": 3, "u32": [1]}]"#;
    sandbox.write("job.json", format!(r#"{{"buffers": {buffers}, "expect": [{expected}]}}"#));
    sandbox.run(0, "run out.spv --job job.json --strict");
    sandbox.run(0, "run in.spv --job job.json --strict --legalize-hlsl -O --lower-io");
}

#[test]
fn buffers_are_passed_to_functions() {
    let source = "RWByteAddressBuffer a : register(u0); RWByteAddressBuffer b : register(u1);
        void add(RWByteAddressBuffer to, RWByteAddressBuffer from) { to.Store(0, to.Load(0) + from.Load(4)); }
        [numthreads(1, 1, 1)] void main() { add(a, b); add(b, a); }";
    assert_computes(
        &compile_hlsl("comp", source),
        r#"{"name": "a", "u32": [31, 11]}, {"name": "b", "u32": [31, 21]}"#,
    );
}

#[test]
fn an_atomic_may_add_a_signed_number_to_an_unsigned_one() {
    let source = "RWByteAddressBuffer a : register(u0);
        [numthreads(1, 1, 1)] void main() { uint old; a.InterlockedAdd(4, -3, old); }";
    assert_computes(&compile_hlsl("comp", source), r#"{"name": "a", "u32": [10, 8]}"#);
}

/// A module as DXC writes it, with two structured buffers of one pair each, and their counters.
fn in_dxc_style(declarations: &str, functions: &str) -> Vec<u32> {
    let bindings = ["a", "b", "a_count", "b_count"].iter().zip(0..);
    let bindings = bindings
        .map(|(name, at)| format!("OpDecorate %{name} DescriptorSet 0\nOpDecorate %{name} Binding {at}\n"));
    assemble(&format!(
        "; Version: 1.0
        OpCapability Shader OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\" OpExecutionMode %main LocalSize 1 1 1
        {}
        OpMemberDecorate %Pair 0 Offset 0 OpMemberDecorate %Pair 1 Offset 4 OpDecorate %Pairs ArrayStride 8
        OpMemberDecorate %Buffer 0 Offset 0 OpDecorate %Buffer BufferBlock
        OpMemberDecorate %Counter 0 Offset 0 OpDecorate %Counter BufferBlock
        %void = OpTypeVoid %fn = OpTypeFunction %void %bool = OpTypeBool %false = OpConstantFalse %bool
        %uint = OpTypeInt 32 0 %u0 = OpConstant %uint 0 %u1 = OpConstant %uint 1 %u7 = OpConstant %uint 7
        %Pair = OpTypeStruct %uint %uint %Pairs = OpTypeRuntimeArray %Pair %Buffer = OpTypeStruct %Pairs
        %Counter = OpTypeStruct %uint %LocalPair = OpTypeStruct %uint %uint
        %pBuffer = OpTypePointer Uniform %Buffer %pCounter = OpTypePointer Uniform %Counter
        %pPair = OpTypePointer Uniform %Pair %pWord = OpTypePointer Uniform %uint
        %a = OpVariable %pBuffer Uniform %b = OpVariable %pBuffer Uniform
        %a_count = OpVariable %pCounter Uniform %b_count = OpVariable %pCounter Uniform
        {declarations} {functions}",
        bindings.collect::<String>()
    ))
}

#[test]
fn a_buffer_in_a_struct_keeps_its_counter() {
    // `append` takes its buffer in a struct, and its counter in a private variable that each caller sets.
    let declarations = "%Bundle = OpTypeStruct %pBuffer %pBundle = OpTypePointer Function %Bundle
        %ppBuffer = OpTypePointer Function %pBuffer %ppCounter = OpTypePointer Private %pCounter
        %takes = OpTypeFunction %void %pBundle %alias = OpVariable %ppCounter Private";
    let functions =
        "%append = OpFunction %void None %takes %bundle = OpFunctionParameter %pBundle %1 = OpLabel
        %2 = OpAccessChain %ppBuffer %bundle %u0 %3 = OpLoad %pBuffer %2 %4 = OpLoad %pCounter %alias
        %5 = OpAccessChain %pWord %4 %u0 %6 = OpAtomicIAdd %uint %5 %u1 %u0 %u1
        %7 = OpAccessChain %pWord %3 %u0 %u0 %u1 OpStore %7 %6 OpReturn OpFunctionEnd
        %main = OpFunction %void None %fn %10 = OpLabel %local = OpVariable %pBundle Function
        %11 = OpCompositeConstruct %Bundle %a OpStore %local %11 OpStore %alias %a_count
        %12 = OpFunctionCall %void %append %local
        %13 = OpSelect %pBuffer %false %a %b %14 = OpAccessChain %ppBuffer %local %u0 OpStore %14 %13
        OpStore %alias %b_count %15 = OpFunctionCall %void %append %local OpReturn OpFunctionEnd";
    let expected = r#"{"name": "a", "u32": [10, 0]}, {"name": "b", "u32": [20, 1]},
        {"name": "a_count", "u32": [1]}, {"name": "b_count", "u32": [2]}"#;
    assert_computes(&in_dxc_style(declarations, functions), expected);
}

#[test]
fn an_element_of_a_buffer_is_passed_as_a_local() {
    // `swap` is a method, whose `this` has the `Function` class and no layout.
    let declarations =
        "%pLocal = OpTypePointer Function %LocalPair %pLocalWord = OpTypePointer Function %uint
        %takes = OpTypeFunction %void %pLocal";
    let functions = "%swap = OpFunction %void None %takes %this = OpFunctionParameter %pLocal %1 = OpLabel
        %2 = OpLoad %LocalPair %this %3 = OpCompositeExtract %uint %2 0
        %4 = OpAccessChain %pLocalWord %this %u1 %5 = OpLoad %uint %4
        %6 = OpCompositeConstruct %LocalPair %5 %3 OpStore %this %6 OpReturn OpFunctionEnd
        %main = OpFunction %void None %fn %10 = OpLabel
        %11 = OpAccessChain %pPair %a %u0 %u0 %12 = OpFunctionCall %void %swap %11
        %13 = OpAccessChain %pPair %b %u0 %u0 %14 = OpCompositeConstruct %LocalPair %u7 %u1 OpStore %13 %14
        %15 = OpFunctionCall %void %swap %13 OpReturn OpFunctionEnd";
    assert_computes(
        &in_dxc_style(declarations, functions),
        r#"{"name": "a", "u32": [11, 10]}, {"name": "b", "u32": [1, 7]}"#,
    );
}
