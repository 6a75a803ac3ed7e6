//! A fixed subgroup size folds.

use tepui_ir::{AluOp, BuiltIn, Op};
use tepui_lower::{fold_subgroup_size, lower_system_values};
use tepui_testing::{LayoutRules, count_if, run_cleanly, through_spirv};

use super::{glsl, is_loop, job, optimized};

#[test]
fn built_ins_and_ballots_keep_their_values() {
    let original = glsl(
        "comp",
        "layout(local_size_x = 10, local_size_y = 7) in;
        uint mix4(uvec4 v) { return v.x + 3 * v.y + 5 * v.z + 7 * v.w; }
        void main() {
          uint id = gl_LocalInvocationIndex, at = 8 * id;
          words[at] = gl_SubgroupSize + 256 * gl_NumSubgroups;
          words[at + 1] = gl_SubgroupID + 256 * gl_SubgroupInvocationID;
          words[at + 2] = mix4(subgroupBallot(id % 3 != 0));
          words[at + 3] = mix4(gl_SubgroupEqMask) ^ mix4(gl_SubgroupLtMask);
          words[at + 4] = mix4(gl_SubgroupGeMask) + 2 * mix4(gl_SubgroupGtMask);
          words[at + 5] = gl_SubgroupLeMask.x + gl_SubgroupLeMask.y + gl_SubgroupGeMask[id % 4];
        }",
    );
    for size in [1, 8, 64, 128] {
        let job = job(size, 8 * 70);
        let (before, mut module) = (run_cleanly(&original, &job), original.clone());
        assert!(fold_subgroup_size(&mut module, size).unwrap().changed());
        assert!(!fold_subgroup_size(&mut module, size).unwrap().changed());
        run_cleanly(&module, &job).keeps(&before).unwrap();
        if size == 8 {
            run_cleanly(&through_spirv(&module, LayoutRules::Scalar), &job).keeps(&before).unwrap();
        }

        // The formula of a mask reads the size anew.
        lower_system_values(&mut module, &[BuiltIn::SubgroupGeMask]).unwrap();
        fold_subgroup_size(&mut module, size).unwrap();
        let reads = |built_in| count_if(&module, |op| op == Op::SystemValue(built_in));
        assert_eq!(reads(BuiltIn::SubgroupSize) + reads(BuiltIn::NumSubgroups), 0);
        assert_eq!(reads(BuiltIn::SubgroupId) == 0, size == 128);
        assert_eq!(
            reads(BuiltIn::SubgroupLocalInvocationId) + reads(BuiltIn::SubgroupEqMask) == 0,
            size == 1
        );
        run_cleanly(&module, &job).keeps(&before).unwrap();
    }
}

#[test]
fn the_optimizer_then_unrolls_loops_and_drops_unused_words() {
    let mut module = glsl(
        "comp",
        "#extension GL_EXT_control_flow_attributes : require
        layout(local_size_x = 128) in;
        void main() {
          ivec4 counts = bitCount(subgroupBallot(words[gl_LocalInvocationIndex] != 0));
          uint total = counts.x;
          [[unroll]] for (uint i = 0; i < gl_NumSubgroups; i++) total += words[i * gl_SubgroupSize];
          words[128] = total;
          words[129] = findLSB(gl_SubgroupLtMask.y) + findLSB(subgroupBallot(total > 1).w);
        }",
    );
    let left = |module| (count_if(&module, is_loop), count_if(&module, |op| op == AluOp::FindLsb.into()));
    assert_eq!(left(optimized(module.clone())), (1, 2));
    fold_subgroup_size(&mut module, 32).unwrap();
    assert_eq!(left(optimized(module)), (0, 0));
}
