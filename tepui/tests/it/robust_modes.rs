//! Robust access beyond plain buffers: stage interfaces, ray tracing, cooperative accesses and long indices.

use tepui::ir::{AluOp, Flags, Inst, Op};
use tepui::{Module, Options, Pipeline};
use tepui_exec::Job;
use tepui_testing::{LayoutRules, read_spirv, through_spirv};

use crate::address_formats::{compiled, interpret};
use crate::interface::{glsl, ops};

fn robust(module: &Module, lowering: Option<&str>) -> Module {
    compiled(module.clone(), |options| {
        (options.robust, options.lower_io) = (true, lowering.map(|list| list.parse().unwrap()));
    })
}

fn refusal(mut module: Module) -> String {
    let mut options = Options::default();
    options.robust = true;
    match Pipeline::standard(options).run(&mut module) {
        Ok(_) => tepui::write(module).unwrap_err().to_string(),
        Err(error) => error.to_string(),
    }
}

/// The greatest value of each computed index of a deref, in order, or `None` where it is not clamped to a number.
fn index_limits(module: &Module) -> Vec<Option<u64>> {
    let derefs = module.all_insts().filter(|&inst| module.op(inst) == Op::DerefArray);
    let indices = derefs.map(|deref| module.operand(deref, 1)).filter(|&it| module.as_bits(it).is_none());
    indices.map(|it| module.match_alu(it, AluOp::UMin).and_then(|[_, last]| module.as_bits(last))).collect()
}

fn intrinsics<'m>(module: &'m Module, name: &'m str) -> impl Iterator<Item = Inst> {
    module
        .all_insts()
        .filter(move |&inst| matches!(module.op(inst), Op::Intrinsic(row) if module[row].name.contains(name)))
}

#[test]
fn a_wild_index_picks_the_last_input_and_output() {
    let source = "layout(location = 0) in float given[2]; layout(location = 2) in int i;
        layout(location = 0) out float passed[3];
        void main() { passed = float[](0, 0, 0); passed[i] = given[i]; }";
    let lowered = |mut module: Module| tepui::lower::lower_stage_io(&mut module).map(|_| module).unwrap();
    let module = glsl("vert", source);
    for robust in
        [through_spirv(&robust(&module, None), LayoutRules::Base), robust(&lowered(module.clone()), None)]
    {
        for (index, expected) in [(0, [5, 0, 0]), (2, [0, 0, 6]), (3, [0, 0, 6]), (-1, [0, 0, 6])] {
            let job = format!(
                r#"{{"buffers": [], "inputs": [{{"location": 0, "f32": [5, 6]}},
                    {{"location": 2, "i32": [{index}]}}]}}"#
            );
            let outcome = tepui_exec::run(&robust, &Job::parse(&job).unwrap()).unwrap();
            let passed: Vec<_> = outcome.outputs.iter().flat_map(|output| output.words()).collect();
            assert_eq!(passed, expected.map(|number: u8| f32::from(number).to_bits()));
        }
    }
}

#[test]
fn variables_of_every_stage_have_their_indices_clamped() {
    let control = "layout(vertices = 3) out; layout(location = 0) out float own[][5];
        void main() { own[gl_InvocationID][gl_PrimitiveID] = gl_in[gl_PrimitiveID].gl_Position.x; }";
    let geometry = "layout(triangles, invocations = 8) in; layout(points, max_vertices = 1) out;
        void main() { gl_Position = gl_in[gl_InvocationID].gl_Position; }";
    let mesh = "#extension GL_EXT_mesh_shader : require
        // Version: 1.4
        layout(triangles, max_vertices = 6, max_primitives = 2) out;
        taskPayloadSharedEXT uint picks[9];
        void main() {
            uint i = gl_LocalInvocationIndex;
            gl_MeshVerticesEXT[i].gl_Position = vec4(1);
            gl_PrimitiveTriangleIndicesEXT[i] = uvec3(picks[i]);
        }";
    let hit = "#extension GL_EXT_ray_tracing : require
        // Version: 1.4
        layout(location = 0) rayPayloadInEXT float incoming[3];
        layout(location = 1) rayPayloadEXT float outgoing[4];
        layout(location = 2) callableDataEXT float data[5];
        layout(shaderRecordEXT) buffer Record { float record[6]; };
        hitAttributeEXT vec2 weights;
        void main() { int i = gl_PrimitiveID; incoming[i] = outgoing[i] + data[i] + record[i] + weights[i]; }";
    for (stage, source, limits) in [
        ("tesc", control, &[None, Some(4), Some(31)][..]),
        ("geom", geometry, &[Some(2)]),
        ("mesh", mesh, &[1, 5, 8].map(Some)),
        ("rchit", hit, &[1, 2, 3, 4, 5].map(Some)),
    ] {
        let mut found = index_limits(&through_spirv(&robust(&glsl(stage, source), None), LayoutRules::Base));
        found.sort_unstable();
        assert_eq!(found, limits, "{stage}");
    }
}

#[test]
fn an_array_whose_length_cannot_be_asked_is_refused() {
    let uniform = "#extension GL_EXT_uniform_buffer_unsized_array : require
        layout(binding = 0) uniform Table { uvec4 rows[]; } table;
        layout(binding = 1) buffer Out { uint word; };
        void main() { word = table.rows[word].x; }";
    let record = r#"tepui 1
        struct $Record block { items: array<u32, stride(4)> [offset(0)] }
        var @record: shader_record $Record
        fn @f(%i: u32) { %r = deref.var @record  %items = deref.struct %r, 0  %item = deref.array %items, %i  return }"#;
    if tepui_testing::tools::are_recent("unsized uniform arrays") {
        assert!(refusal(glsl("comp", uniform)).contains("uniform buffer `table`"));
    }
    assert!(refusal(Module::parse(record).unwrap()).contains("unsized array in a shader record"));
}

#[test]
fn a_uniform_buffer_from_a_heap_stays_logical_and_is_clamped_by_its_type() {
    let text = r#"tepui 1
        struct $Block block { fixed: array<u32, 4, stride(16)> [offset(0)], rest: array<u32, stride(16)> [offset(64)] }
        intrinsic #spv.BufferPointerEXT()
        fn @f(%i: u32) {
          %buffer: ptr<ubo, void> = #spv.BufferPointerEXT()
          %block: ptr<ubo, $Block> = deref.cast %buffer
          %fixed = deref.struct %block, 0
          %item = deref.array %fixed, %i
          %rest = deref.struct %block, 1
          %other = deref.array %rest, %i
          return
        }"#;
    assert_eq!(index_limits(&robust(&Module::parse(text).unwrap(), None)), [Some(3), None]);
}

#[test]
fn a_64_bit_index_is_checked_whole() {
    let stepped = r#"tepui 1
        struct $Data block { i: i64 [offset(0)], items: array<u32, stride(4)> [offset(8)] }
        var @data: ssbo $Data [binding(0, 0)]
        entry compute "main" @main [workgroup_size(1, 1, 1)]
        fn @main() {
          %data = deref.var @data
          %at = deref.struct %data, 0
          %i = load %at
          %items = deref.struct %data, 1
          %first = deref.array %items, 0
          %start: ptr<ssbo, u32, stride(4)> = deref.cast %first
          %item = deref.ptr_as_array %start, %i
          store %item, 7
          return
        }"#;
    let indexed = stepped.replace("deref.ptr_as_array %start", "deref.array %items");
    let indexed = indexed.replace("%start: ptr<ssbo, u32, stride(4)> = deref.cast %first", "");
    for text in [stepped, &indexed] {
        for lowering in [None, Some(""), Some("ssbo=index-offset64"), Some("ssbo=global64")] {
            let mut module = robust(&Module::parse(text).unwrap(), lowering);
            if lowering != Some("ssbo=global64") {
                module = through_spirv(&module, LayoutRules::Base);
            }
            for index in [1, 2, (1 << 32) + 1, (1 << 30) + 1, (1 << 62) + 1, 1 - (1i64 << 32)] {
                let words = [index as u32, (index >> 32) as u32, 0, 0];
                let job = Job::new([tepui_exec::Buffer::of_words("data", &words).bound_at(0, 0)]);
                let items = interpret(&module, &job).unwrap().buffers[0].words();
                assert_eq!(
                    items[2..],
                    [0, if index == 1 { 7 } else { 0 }],
                    "{index}, {lowering:?}\n{module}"
                );
            }
        }
    }
}

#[test]
fn a_runtime_array_is_measured_as_it_is_accessed_and_indexed_only_inside_the_guard() {
    let source = "#extension GL_EXT_nonuniform_qualifier : require
        layout(binding = 0) buffer List { uint items[]; } lists[4];
        void main() { uint i = gl_LocalInvocationIndex; lists[nonuniformEXT(i)].items[i] = 1; }";
    for lowering in [None, Some("")] {
        let module = compiled(robust(&glsl("comp", source), lowering), |options| options.optimize = true);
        let module = through_spirv(&module, LayoutRules::Base);
        let find = |is_it: fn(Op) -> bool| module.all_insts().find(|&inst| is_it(module.op(inst))).unwrap();
        let (length, store) = (find(|op| op == Op::ArrayLength), find(|op| matches!(op, Op::Store(_))));
        let block = module.operand(module.producer(module.operand(length, 0)).unwrap(), 0);
        assert!(module.value_flags(block).contains(Flags::NON_UNIFORM), "{module}");
        let element = module.producer(module.operand(store, 0)).unwrap();
        assert!(
            module.parent(element) == module.parent(store) && module.parent(store) != module.parent(length)
        );
    }
}

fn cooperative(body: &str) -> Module {
    let declarations = "// Version: 1.6
        #pragma use_vulkan_memory_model
        #extension GL_KHR_cooperative_matrix : require
        #extension GL_NV_cooperative_vector : require
        #extension GL_KHR_memory_scope_semantics : require
        layout(binding = 0) buffer Data { float data[]; };
        layout(binding = 1) buffer Quads { vec4 quads[]; };
        layout(binding = 2) buffer Out { uint i; float result; };
        layout(binding = 3) buffer Triples { uvec4 triples[]; };
        layout(constant_id = 0) const uint lanes = 4;
        #define MATRIX coopmat<float, gl_ScopeSubgroup, 8, 16, gl_MatrixUseAccumulator>
        #define F32 gl_ComponentTypeFloat32NV";
    let locals = "MATRIX m = MATRIX(1); coopvecNV<float, 3> v = coopvecNV<float, 3>(1);
        coopvecNV<float, 4> w = coopvecNV<float, 4>(1);";
    let module = glsl("comp", &format!("{declarations}\nvoid main() {{ {locals} {body} }}"));
    // SPIR-V allows an array of three-lane vectors here, and GLSL does not.
    Module::parse(&module.to_string().replace("vec4<u32>", "vec3<u32>")).unwrap()
}

#[test]
fn a_cooperative_access_runs_only_if_its_last_byte_is_in_the_buffer() {
    if !tepui_testing::tools::are_recent("cooperative accesses") {
        return;
    }
    for (body, end) in [
        ("coopMatStore(m, data, 4, 20, 0);", Some(16 + 7 * 80 + 16 * 4)),
        ("coopMatStore(m, data, 4, 20, 1);", Some(16 + 15 * 80 + 8 * 4)),
        ("coopMatLoad(m, quads, 1, 4, 0); result = m[0];", Some(16 + 7 * 64 + 16 * 4)),
        ("coopMatStore(m, triples, 1, 4, 0);", Some(16 + 7 * 64 + 16 * 4)),
        ("coopMatStore(m, data, 0, 0x40000000, 0);", None),
        ("coopVecLoadNV(v, data, 32); result = v[0];", Some(32 + 12)),
        ("coopVecStoreNV(w, data, 0xfffffff0u);", None),
        ("coopVecReduceSumAccumulateNV(w, data, 16);", Some(16 + 16)),
        ("coopVecMatMulNV(w, v, F32, data, 64, F32, 4, 3, 0, false, 32);", Some(64 + 3 * 32 + 3 * 4)),
        (
            "coopVecMatMulAddNV(w, v, F32, data, 0, F32, data, 16, F32, 4, 3, 1, false, 32);",
            Some(2 * 32 + 4 * 4),
        ),
        (
            "coopVecMatMulAddNV(w, v, F32, data, 0, F32, data, 256, F32, 4, 3, 1, false, 32);",
            Some(256 + 4 * 4),
        ),
        (
            "coopVecOuterProductAccumulateNV(v, w, data, 64, 16, 0, gl_ComponentTypeFloat16NV);",
            Some(64 + 2 * 16 + 8),
        ),
    ] {
        let original = cooperative(body);
        through_spirv(&robust(&original, Some("ssbo=global64")), LayoutRules::Base);
        let guarded = robust(&original, None);
        through_spirv(&guarded, LayoutRules::Base);
        let runs_with = |size: u32| {
            let mut module = guarded.clone();
            module.rewrite(|b, inst| matches!(b.op(inst), Op::BufferSize(..)).then(|| b.const_u32(size)));
            ops(&compiled(module, |options| options.optimize = true))
                .any(|op| matches!(op, Op::PointerAt(..)))
        };
        match end {
            Some(end) => assert_eq!([runs_with(end - 1), runs_with(end)], [false, true], "{body}"),
            None => assert!(!runs_with(u32::MAX - 3), "{body}"),
        }
    }
    let optimal = "coopVecMatMulNV(w, v, F32, data, 0, F32, 4, 3, 2, false, 0);";
    assert!(refusal(cooperative(optimal)).contains("neither row-major nor column-major"));
}

#[test]
fn a_component_of_a_cooperative_value_is_clamped_to_its_length() {
    if !tepui_testing::tools::are_recent("cooperative values") {
        return;
    }
    let body = "coopvecNV<float, lanes> long_one; long_one[i] = 1; m[i] = 2; result = m[0] + long_one[0];";
    let module = through_spirv(&robust(&cooperative(body), None), LayoutRules::Base);
    let derefs = module.all_insts().filter(|&inst| module.op(inst) == Op::DerefArray);
    let lengths: Vec<_> = derefs
        .filter_map(|deref| module.match_alu(module.operand(deref, 1), AluOp::UMin))
        .map(|[_, last]| module.match_alu::<2>(last, AluOp::ISub).unwrap()[0])
        .collect();
    let asked = intrinsics(&module, "CooperativeMatrixLength").next().unwrap();
    assert_eq!((lengths.len(), lengths[1]), (2, module.result(asked)), "{module}");
}

/// Compiles a shader that may only store narrow types, and gives the assembly.
fn storage_only(declarations: &str, body: &str, choose: impl FnOnce(&mut tepui::Options)) -> String {
    let source = format!(
        "#version 450
        #pragma use_vulkan_memory_model
        #extension GL_KHR_memory_scope_semantics : require
        #extension GL_EXT_shader_16bit_storage : require
        #extension GL_EXT_shader_8bit_storage : require
        {declarations}
        void main() {{ uint i = gl_LocalInvocationIndex; {body} }}"
    );
    let mut module = read_spirv(&tepui_testing::compile_glsl("comp", &source));
    let mut options = tepui::Options::default();
    choose(&mut options);
    tepui::Pipeline::standard(options).validate_each(true).run(&mut module).unwrap();
    let words = tepui::write(module).unwrap();
    tepui_testing::assert_valid(&words, tepui_testing::LayoutRules::Scalar);
    tepui_testing::disassemble(&words)
}

#[test]
fn a_guarded_copy_of_a_half_is_no_conversion() {
    for (source, lowers) in [("buffer I { float16_t h[]; }", false), ("uniform I { float16_t h[4]; }", true)]
    {
        let declarations =
            format!("layout(binding = 0) {source}; layout(binding = 1) buffer O {{ float16_t o[]; }};");
        let assembly = storage_only(&declarations, "o[i] = h[i];", |options| {
            (options.robust, options.lower_io) = (true, lowers.then(Default::default));
        });
        assert!(assembly.contains("OpStore") && !assembly.contains("OpFConvert"), "{assembly}");
    }
}

#[test]
fn a_volatile_store_that_becomes_atomics_stays_volatile() {
    let assembly = storage_only(
        "layout(binding = 0) volatile buffer O { uint8_t o[]; };",
        "o[i] = uint8_t(i);",
        |options| {
            (options.lower_io, options.shape_accesses) =
                (Some(Default::default()), "narrowest=4".parse().ok());
        },
    );
    assert!(assembly.contains("OpAtomicOr") && assembly.contains(" 32768"), "{assembly}");
}

#[test]
#[should_panic(expected = "this copy of a half without Float16")]
fn a_copy_of_a_half_that_cannot_keep_its_bits_is_refused() {
    let declarations =
        "layout(binding = 0) uniform I { float16_t h; }; layout(binding = 1) buffer O { float16_t o; };";
    storage_only(declarations, "o = h;", |options| {
        (options.lower_io, options.shape_accesses) =
            ("ssbo=logical".parse().ok(), "narrowest=4".parse().ok());
    });
}
