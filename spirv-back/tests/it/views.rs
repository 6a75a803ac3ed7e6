//! Lowered memory goes back to SPIR-V that is valid, computes the same and takes no more room.

use tepui_exec::{Buffer, Job};
use tepui_ir::{Binding, Extent, Mode, Module};
use tepui_lower::{AddressFormats, assign_layout, block_size, lower_explicit_io_through_table};
use tepui_spirv_back::write;
use tepui_spirv_front::read_words;
use tepui_testing::{LayoutRules, assemble, assert_valid, compile_glsl, disassemble};

const THROUGH_TABLE: &str = "ubo=global64,ssbo=global64";

fn lay_out(module: &mut Module) {
    assign_layout(module, Mode::Shared.into(), &tepui_lower::LayoutRules::scalar()).unwrap();
}

pub(crate) fn lowered(original: &[u32], formats: &str) -> Vec<u32> {
    let (mut module, formats) = (read_words(original).unwrap(), formats.parse::<AddressFormats>().unwrap());
    lay_out(&mut module);
    lower_explicit_io_through_table(&mut module, &formats, Binding { set: 7, binding: 0 }).unwrap();
    module.validate().unwrap();
    let words = write(&module).unwrap_or_else(|error| panic!("{error}"));
    assert_valid(&words, LayoutRules::Base);
    words
}

fn results(words: &[u32]) -> Vec<u32> {
    let job = Job::new([Buffer::of_words("data", &[0; 4]).bound_at(0, 0)]);
    tepui_exec::run(&read_words(words).unwrap(), &job).unwrap().buffers[0].words()
}

fn shared_bytes(words: &[u32]) -> Extent {
    let mut module = read_words(words).unwrap();
    lay_out(&mut module);
    block_size(&mut module, Mode::Shared).unwrap()
}

/// Atomics on words, among narrower members. `length` declares `N`, which is 5.
fn mixed_cells(length: &str) -> Vec<u32> {
    let source = format!(
        "#version 450
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        {length}
        struct Cell {{ uint count; uint16_t halves[N]; uint8_t tag; bool seen; vec2 place; }};
        shared Cell cells[3];
        layout(binding = 0) buffer Data {{ uint sums[4]; }};
        void main() {{
          for (uint i = 0; i < 3; i++) {{
            cells[i].count = i + 1;
            for (uint j = 0; j < N; j++) cells[i].halves[j] = uint16_t(10 * i + j);
            cells[i].tag = uint8_t(100 + i);
            cells[i].seen = i == 1;
            cells[i].place = vec2(i, 2 * i);
          }}
          atomicAdd(cells[2].count, 1000);
          for (uint i = 0; i < 3; i++) {{
            sums[0] += cells[i].count;
            for (uint j = 0; j < N; j++) sums[1] += uint(cells[i].halves[j]);
            sums[2] += cells[i].seen ? uint(cells[i].tag) : 0;
          }}
          sums[3] = uint(cells[2].place.x + cells[1].place.y) + uint(cells[1].halves[4]);
        }}"
    );
    compile_glsl("comp", &source)
}

#[test]
fn the_arrays_of_a_shared_variable_share_its_bytes() {
    let original = mixed_cells("const uint N = 5;");
    let written = lowered(&original, "shared=offset32");
    assert_eq!(results(&written), [1006, 180, 101, 18]);
    assert_eq!((shared_bytes(&original), shared_bytes(&written)), (84.into(), 84.into()));
}

#[test]
fn so_do_those_of_one_that_a_specialization_constant_sizes() {
    let written = lowered(&mixed_cells("layout(constant_id = 0) const int N = 5;"), "shared=offset32");
    assert_eq!(results(&written), [1006, 180, 101, 18]);
}

/// Lowers a shader that copies one of two cells, by that index, and counts the shared arrays that it gets.
fn arrays_for_copy_at(index: &str) -> usize {
    let original = compile_glsl(
        "comp",
        &format!(
            "#version 450
            #extension GL_EXT_shader_explicit_arithmetic_types : require
            struct Cell {{ uint8_t tag; vec3 place; uint16_t part; double weight; uint count; }};
            shared Cell cells[2];
            layout(binding = 0) buffer Data {{ uint sums[4]; }};
            void main() {{
              uint zero = sums[0];
              cells[{index}] = Cell(uint8_t(1), vec3(2, 3, 4), uint16_t(500), 6.0, 70000);
              cells[{index} + 1] = cells[{index}];
              Cell cell = cells[{index} + 1];
              sums = uint[](cell.tag, uint(cell.place.z), cell.part, cell.count + uint(cell.weight));
            }}"
        ),
    );
    let written = lowered(&original, "shared=offset32");
    assert_eq!(results(&written), [1, 4, 500, 70006]);
    assert!(shared_bytes(&written).fixed() <= shared_bytes(&original).fixed());
    read_words(&written).unwrap().variables().filter(|(_, data)| data.mode == Mode::Shared).count()
}

#[test]
fn members_of_mixed_widths_each_get_an_array() {
    assert_eq!((arrays_for_copy_at("0"), arrays_for_copy_at("zero")), (5, 5));
}

/// A module with the buffer `%data`, whose word `%first` the body has a pointer to.
fn module_with([header, decorations, declarations, body]: [&str; 4]) -> Vec<u32> {
    assemble(&format!(
        r#"; Version: 1.3
        OpCapability Shader
        {header}
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %Words ArrayStride 4
        OpDecorate %Data Block
        OpMemberDecorate %Data 0 Offset 0
        OpDecorate %data DescriptorSet 0
        OpDecorate %data Binding 0
        {decorations}
        %void = OpTypeVoid
        %Main = OpTypeFunction %void
        %u32 = OpTypeInt 32 0
        %zero = OpConstant %u32 0
        %one = OpConstant %u32 1
        %Words = OpTypeRuntimeArray %u32
        %Data = OpTypeStruct %Words
        %ToData = OpTypePointer StorageBuffer %Data
        %ToWord = OpTypePointer StorageBuffer %u32
        %data = OpVariable %ToData StorageBuffer
        {declarations}
        %main = OpFunction %void None %Main
        %entry = OpLabel
        %first = OpAccessChain %ToWord %data %zero %zero
        {body}
        OpReturn
        OpFunctionEnd"#
    ))
}

#[test]
fn a_decoration_that_names_a_buffer_in_the_table_is_dropped() {
    let original = module_with([
        "OpCapability RuntimeDescriptorArray
        OpExtension \"SPV_EXT_descriptor_indexing\"
        OpExtension \"SPV_GOOGLE_hlsl_functionality1\"",
        "OpDecorate %many DescriptorSet 0
        OpDecorate %many Binding 1
        OpDecorateId %many CounterBuffer %data",
        "%Many = OpTypeRuntimeArray %Data
        %ToMany = OpTypePointer StorageBuffer %Many
        %many = OpVariable %ToMany StorageBuffer",
        "OpStore %first %one",
    ]);
    let has_counter = |formats| disassemble(&lowered(&original, formats)).contains("CounterBuffer");
    assert_eq!([THROUGH_TABLE, "ssbo=index-offset32"].map(has_counter), [false, true]);
}

#[test]
fn only_the_remarks_on_what_lowering_takes_away_are_dropped() {
    let original = module_with([
        "OpExtension \"SPV_KHR_non_semantic_info\"
        %set = OpExtInstImport \"NonSemantic.Remark\"",
        "",
        "%on_buffer = OpExtInst %void %set 1 %data
        %on_remark = OpExtInst %void %set 2 %on_buffer
        %on_number = OpExtInst %void %set 3 %one",
        "%on_pointer = OpExtInst %void %set 4 %first
        %in_function = OpExtInst %void %set 5 %on_remark
        OpStore %first %one",
    ]);
    let remarks = |formats| disassemble(&lowered(&original, formats)).matches("OpExtInst ").count();
    assert_eq!([THROUGH_TABLE, "ssbo=index-offset32"].map(remarks), [1, 4]);
}

#[test]
fn a_pointer_steps_over_rows_that_a_specialization_constant_sizes() {
    let original = module_with([
        "OpCapability VariablePointers",
        "OpDecorate %length SpecId 0",
        "%length = OpSpecConstant %u32 3
        %seven = OpConstant %u32 7
        %Row = OpTypeArray %u32 %length
        %Rows = OpTypeArray %Row %length
        %ToRows = OpTypePointer Workgroup %Rows
        %ToRow = OpTypePointer Workgroup %Row
        %ToCell = OpTypePointer Workgroup %u32
        %rows = OpVariable %ToRows Workgroup",
        "%cell = OpAccessChain %ToCell %rows %one %one
        OpStore %cell %seven
        %row = OpAccessChain %ToRow %rows %zero
        %stepped = OpPtrAccessChain %ToCell %row %one %one
        %value = OpLoad %u32 %stepped
        OpStore %first %value",
    ]);
    assert_eq!(results(&lowered(&original, "shared=offset32")), [7, 0, 0, 0]);
}

#[test]
fn signed_data_that_may_only_be_stored_is_never_bitcast() {
    let source = "#version 450
        #extension GL_EXT_shader_16bit_storage : require
        layout(push_constant) uniform Given { int16_t one; i16vec2 two; } given;
        layout(binding = 0) buffer Data { int16_t one; i16vec2 two; } data;
        void main() { data.one = given.one; data.two = given.two; }";
    let formats = format!("{THROUGH_TABLE},push-constant=offset32");
    assert!(!disassemble(&lowered(&compile_glsl("comp", source), &formats)).contains("OpCapability Int16"));
}

#[test]
fn an_unused_input_gets_no_view_after_stage_io_is_lowered() {
    let mut module = Module::parse(
        r#"tepui 1
        var @uv: input vec2<f32> [location(0)]
        entry fragment "main" @main [OriginUpperLeft, interface(@uv)]
        fn @main() {}"#,
    )
    .unwrap();
    let before = write(&module).unwrap();
    let _ = tepui_lower::lower_stage_io(&mut module).unwrap();
    assert!(module.properties().lowered.has(Mode::Input));
    assert_eq!(disassemble(&write(&module).unwrap()), disassemble(&before));
}

#[test]
fn an_offset_that_wraps_reaches_the_same_word_once_its_terms_are_divided() {
    let module = Module::parse(
        r#"tepui 1
        capability Shader
        lowered ssbo
        struct $Data block { words: array<u32, stride(4)> [offset(0)] }
        var @data: ssbo $Data [binding(0, 0)]
        entry compute "main" @main [workgroup_size(1, 1, 1), interface(@data)]
        fn @main() {
          %buffer = resource_index @data, 0
          %x: u32 = load_at indexed ssbo(@data) %buffer, 0 [align(4)]
          %y: u32 = load_at indexed ssbo(@data) %buffer, 4 [align(4)]
          %row = imul %x, 16
          %column = imul %y, 4
          %sum = iadd %row, %column
          %difference = isub %row, %column
          %after = iadd %sum, 8
          %before = iadd %difference, 4294967292
          store_at indexed ssbo(@data) %buffer, %after, 7 [align(4)]
          store_at indexed ssbo(@data) %buffer, %before, 9 [align(4)]
          return
        }"#,
    )
    .unwrap();
    let words = write(&module).unwrap();
    assert!(!disassemble(&words).contains("OpShiftRight"));
    for (x, y) in [(1, 1), (0x1000_0001, 1), (0xf000_0001, 0x4000_0001)] {
        let job = Job::new([Buffer::of_words("data", &[x, y, 0, 0, 0, 0, 0, 0]).bound_at(0, 0)]);
        let outcome = tepui_exec::run(&read_words(&words).unwrap(), &job).unwrap();
        assert_eq!(outcome.buffers[0].words(), [x, y, 9, 0, 0, 0, 0, 7]);
    }
}
