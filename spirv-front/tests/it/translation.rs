//! The shapes that the reader gives to SPIR-V's constructs.

use tepui_spirv_front::read_words;

use crate::shader;

#[track_caller]
fn assert_reads_as(body: &str, expected: &str) {
    let module = read_words(&shader("", "", body)).unwrap();
    module.validate().unwrap();
    let text = module.to_string();
    let lines = |text: &str| text.lines().map(|line| line.trim().to_owned()).collect::<Vec<_>>();
    assert_eq!(lines(&text[text.find("fn ").unwrap()..]), lines(expected), "{text}");
}

#[test]
fn a_value_that_escapes_a_loop_becomes_its_result_and_a_deref_is_rebuilt() {
    assert_reads_as(
        "OpBranch %header
        %header = OpLabel
        %count = OpPhi %uint %one %entry %next %header
        %loaded = OpLoad %uint %cell
        %next = OpIAdd %uint %count %loaded
        OpLoopMerge %merge %header None
        OpBranchConditional %flag %header %merge
        %merge = OpLabel
        OpStore %cell %next",
        "fn @0() {
          %0: u32 = ^loop: loop (%1: u32 = 1) {
            %2: ptr<private, u32> = deref.var @1
            %3: u32 = load %2
            %4: u32 = iadd %1, %3
            if @2 {
            } else {
              break ^loop, %4
            }
            continue ^loop, %4
          } continuing (%5: u32) {
            repeat %5
          }
          %6: ptr<private, u32> = deref.var @1
          store %6, %0
          return
        }",
    );
}

#[test]
fn cases_are_ordered_by_how_they_fall_through() {
    assert_reads_as(
        "OpSelectionMerge %merge None
        OpSwitch %one %merge 4 %second 9 %first
        %first = OpLabel
        %loaded = OpLoad %uint %cell
        OpBranch %second
        %second = OpLabel
        %given = OpPhi %uint %one %entry %loaded %first
        OpStore %cell %given
        OpBranch %merge
        %merge = OpLabel",
        "fn @0() {
          switch 1 {
            case 9 {
              %0: ptr<private, u32> = deref.var @1
              %1: u32 = load %0
              fallthrough %1
            }
            case 4 (%2: u32 = 1) {
              %3: ptr<private, u32> = deref.var @1
              store %3, %2
            }
            default {
            }
          }
          return
        }",
    );
}

#[test]
fn an_instruction_with_no_op_of_its_own_stays_as_an_intrinsic() {
    let module = read_words(&shader("", "", "OpBeginInvocationInterlockEXT")).unwrap();
    let first = module.all_insts().next().unwrap();
    let tepui_ir::Op::Intrinsic(row) = module.op(first) else { panic!("{module}") };
    assert_eq!(&*module[row].name, "spv.BeginInvocationInterlockEXT");
    assert_eq!(module.effects(first), tepui_ir::Effects::UNKNOWN);
}

#[track_caller]
fn text_of([preamble, declarations, body]: [&str; 3]) -> String {
    let module = read_words(&shader(preamble, declarations, body)).unwrap();
    module.validate().unwrap();
    module.to_string()
}

#[test]
fn arms_may_meet_before_their_merge_block_whatever_dead_or_doubled_edges_lead() {
    for detour in ["OpBranchConditional %flag %on %on", "OpBranch %on\n%dead = OpLabel\nOpBranch %on"] {
        let body = format!(
            "OpSelectionMerge %merge None
            OpBranchConditional %flag %then %else
            %then = OpLabel\n{detour}
            %on = OpLabel\nOpBranch %join
            %else = OpLabel\nOpBranch %join
            %join = OpLabel\nOpStore %cell %one\nOpBranch %merge
            %merge = OpLabel"
        );
        let text = text_of(["", "", &body]);
        assert!(text.contains("  block {\n    if @2 {\n    }\n    %0: ptr<private, u32>"), "{text}");
    }
}

#[test]
fn both_arms_may_be_one_block() {
    let body = "OpSelectionMerge %merge None
        OpBranchConditional %flag %both %both
        %both = OpLabel\nOpStore %cell %one\nOpBranch %merge
        %merge = OpLabel";
    assert_eq!(text_of(["", "", body]).matches("store").count(), 1);
}

#[test]
fn an_access_states_that_its_descriptor_index_is_not_uniform() {
    let declarations = "OpDecorate %index NonUniform
        %image = OpTypeImage %uint Buffer 0 0 0 2 R32ui
        %images = OpTypeRuntimeArray %image
        %to_images = OpTypePointer UniformConstant %images
        %to_image = OpTypePointer UniformConstant %image
        %table = OpVariable %to_images UniformConstant";
    let body = "%index = OpLoad %uint %cell
        %chosen = OpAccessChain %to_image %table %index
        %handle = OpLoad %image %chosen
        %size = OpImageQuerySize %uint %handle";
    let text = text_of(["", declarations, body]);
    assert!(text.lines().any(|line| line.contains("image.size") && line.contains("non_uniform")), "{text}");
}

#[test]
fn a_whole_struct_is_as_volatile_as_its_members() {
    let declarations = "OpMemberDecorate %Inner 0 Volatile
        %Inner = OpTypeStruct %uint
        %Outer = OpTypeStruct %float %Inner
        %to_outer = OpTypePointer Private %Outer
        %outer = OpVariable %to_outer Private";
    let text = text_of(["", declarations, "%whole = OpLoad %Outer %outer"]);
    assert!(text.contains("load %0 [volatile]"), "{text}");
}

#[test]
fn a_relaxed_copy_does_not_relax_its_source() {
    let declarations = "OpDecorate %copy RelaxedPrecision\nOpDecorate %copy NonUniform";
    let text = text_of(["", declarations, "%sum = OpIAdd %uint %one %one\n%copy = OpCopyObject %uint %sum"]);
    assert!(text.contains("iadd 1, 1 [non_uniform]"), "{text}");
}

#[test]
fn a_non_semantic_instruction_that_names_a_label_is_dropped() {
    let body = "%kept = OpExtInst %void %set 1 %one\n%dropped = OpExtInst %void %set 2 %entry";
    let text = text_of(["%set = OpExtInstImport \"NonSemantic.Remark\"", "", body]);
    assert_eq!(text.matches("intrinsic #").count(), 1, "{text}");
}

#[test]
fn an_alignment_of_zero_says_nothing() {
    assert!(text_of(["", "", "OpStore %cell %one Aligned 0"]).contains("store %0, 1\n"));
}
