//! A back end's pipeline places the subgroup passes so that each finds what it needs.

use tepui::ir::{BuiltIn, Modes, Op, Subgroup, SubgroupOp};
use tepui::lower::{Features, Summary};
use tepui::{BackEnd, Options, Pipeline};
use tepui_testing::{Buffer, Job, compile_glsl, to_bytes};

const SHADER: &str = "#version 460
    // Version: 1.5
    #pragma use_vulkan_memory_model
    #extension GL_KHR_cooperative_matrix : require
    #extension GL_KHR_memory_scope_semantics : require
    #extension GL_KHR_shader_subgroup_arithmetic : require
    #extension GL_KHR_shader_subgroup_ballot : require
    #extension GL_EXT_control_flow_attributes : require
    layout(local_size_x = 32) in;
    layout(constant_id = 0) const uint side = 8;
    layout(binding = 0) buffer Data { uint count; uint words[]; };
    #define MATRIX(use) coopmat<uint, gl_ScopeSubgroup, side, side, use>
    void main() {
      uint total = subgroupAdd(1u) - subgroupBallotBitCount(gl_SubgroupGeMask | gl_SubgroupLtMask);
      [[unroll]] for (uint i = 0; i < gl_SubgroupSize; i++) total += gl_NumSubgroups;
      atomicAdd(count, total);
      MATRIX(gl_MatrixUseAccumulator) sums[2];
      [[unroll]] for (uint i = 0; i < 2; i++) {
        sums[i] = coopMatMulAdd(MATRIX(gl_MatrixUseA)(2), MATRIX(gl_MatrixUseB)(3), MATRIX(gl_MatrixUseAccumulator)(i));
        [[unroll]] for (int at = 0; at < sums[i].length(); at++) sums[i][at] += words[64];
      }
      if (gl_SubgroupID == 0) coopMatStore(sums[0] + sums[1], words, 0, side, gl_CooperativeMatrixLayoutColumnMajor);
    }";

fn options(subgroup_size: Option<u32>) -> Options {
    let mut back_end = BackEnd::default();
    back_end.subgroup_size = subgroup_size;
    (back_end.lower_cooperative_matrices, back_end.combine_uniform_atomics) = (true, true);
    back_end.uniform_descriptors = Modes::all();
    let mut options = Options::default();
    options.optimize = true;
    options.lower_io = Some(Default::default());
    options.legalize = Features::SCALARIZE.into();
    options.back_end = Some(back_end);
    options
}

#[test]
fn no_loop_scratch_or_other_subgroup_operation_is_left() {
    let original = tepui::read(&to_bytes(&compile_glsl("comp", SHADER))).unwrap();
    for size in [1, 8, 32] {
        let mut module = original.clone();
        Pipeline::standard(options(Some(size))).validate_each(true).run(&mut module).unwrap();
        assert_eq!(Summary::of(&module, &module.entry_points()[0]).unwrap().scratch_bytes, Some(0));
        let is_allowed = |op| match op {
            Op::Subgroup(op) => {
                size > 1 && matches!(op, Subgroup::Basic(SubgroupOp::Ballot | SubgroupOp::Shuffle))
            }
            _ => !matches!(op, Op::Loop | Op::Intrinsic(_) | Op::SystemValue(BuiltIn::SubgroupSize)),
        };
        assert!(module.all_insts().all(|inst| is_allowed(module.op(inst))), "{module}");

        let mut job = Job::new([Buffer::of_words("data", &[5; 66]).bound_at(0, 0)]);
        job.subgroup_size = size;
        let words = tepui_exec::run(&module, &job).unwrap().buffers[0].words();
        assert_eq!((words[0], &words[1..65]), (5 + 32 * 32, &[2 * (48 + 5) + 1; 64][..]));
    }
    let error = Pipeline::standard(options(None)).run(&mut original.clone()).unwrap_err().to_string();
    assert!(error.contains("subgroup_size"), "{error}");
}
