//! An atomic at a uniform address is done once for the subgroup.

use tepui_ir::{Module, Op, Subgroup, SubgroupOp};
use tepui_lower::{AddressFormats, LayoutRules, assign_layout, combine_uniform_atomics, lower_explicit_io};
use tepui_testing::LayoutRules::Scalar;
use tepui_testing::{count_if, run_cleanly, through_spirv};

use super::{glsl, job, optimized};

fn elections(module: &Module) -> usize {
    count_if(module, |op| op == Op::Subgroup(Subgroup::Basic(SubgroupOp::Elect)))
}

/// The interpreter runs a subgroup's invocations in order, so they read just what the scan gives them.
#[test]
fn memory_and_results_are_as_if_each_went_in_turn() {
    let mut statements = Vec::new();
    for op in ["Add", "Min", "Max", "And", "Or", "Xor"] {
        for data in ["x", "words[63] + 5"] {
            let at = statements.len();
            statements.push(format!("words[64 + 32 * id + {at}] = atomic{op}(words[{at}], {data});"));
            statements.push(format!("atomic{op}(words[{at} + 1], {data});"));
        }
    }
    statements.push("words[64 + 32 * id + 24] = atomicMin(signed_words[24], int(x));".into());
    statements.push("words[64 + 32 * id + 25] = atomicMax(signed_words[25], int(x));".into());
    statements.push("words[64 + 32 * id + 26] = uint(atomicAdd(floats[26], float(id)));".into());
    statements.push("words[64 + 32 * id + 27] = uint(atomicAdd(longs[14], uint64_t(x)) >> 20);".into());
    let original = optimized(glsl(
        "comp",
        &format!(
            "#extension GL_EXT_shader_atomic_float : require
            #extension GL_EXT_shader_atomic_int64 : require
            layout(local_size_x = 13) in;
            layout(binding = 0) buffer Signed {{ int signed_words[]; }};
            layout(binding = 0) buffer Floats {{ float floats[]; }};
            layout(binding = 0) buffer Longs {{ uint64_t longs[]; }};
            void main() {{
              uint id = gl_LocalInvocationIndex, x = id * 2654435761u;
              if (id % 5 != 0) {{ {} }}
            }}",
            statements.join("\n")
        ),
    ));
    // GLSL has no atomic subtraction.
    let subtracting = Module::parse(&original.to_string().replace("atomic.iadd", "atomic.isub")).unwrap();
    let mut lowered = original.clone();
    let formats = AddressFormats::default();
    assign_layout(&mut lowered, formats.modes(), &LayoutRules::scalar()).unwrap();
    lower_explicit_io(&mut lowered, &formats).unwrap();

    let mut job = job(16, 64 + 32 * 13);
    job.buffers[0].bytes[..4 * 24].fill(0x5a);
    for (mut module, is_written) in [(original, true), (subtracting, false), (lowered, false)] {
        let before = run_cleanly(&module, &job);
        combine_uniform_atomics(&mut module).unwrap();
        assert_eq!(elections(&module), statements.len());
        assert!(!combine_uniform_atomics(&mut module).unwrap().changed());
        run_cleanly(&module, &job).keeps(&before).unwrap();
        if is_written {
            run_cleanly(&through_spirv(&optimized(module), Scalar), &job).keeps(&before).unwrap();
        }
    }
}

#[test]
fn a_helper_is_neither_elected_nor_counted() {
    let mut module = optimized(glsl(
        "frag",
        "#extension GL_EXT_demote_to_helper_invocation : require
        layout(location = 0) out uint ticket;
        void main() {
          if (gl_FragCoord.x + gl_FragCoord.y < 1.5) demote;
          ticket = atomicAdd(words[0], 1);
        }",
    ));
    let mut job = job(8, 1);
    job.invocations = 7;
    let before = run_cleanly(&module, &job);
    assert!(combine_uniform_atomics(&mut module).unwrap().changed());
    let after = run_cleanly(&through_spirv(&module, Scalar), &job);
    assert_eq!((after.buffers[0].words(), &after.discarded[..]), (vec![6], &[0][..]));
    after.keeps(&before).unwrap();
}

#[test]
fn those_that_would_change_or_gain_nothing_stay() {
    let mut module = optimized(glsl(
        "comp",
        "layout(local_size_x = 8, local_size_y = 4) in;
        layout(binding = 1) volatile buffer Volatile { uint watched; };
        void main() {
          uvec3 id = gl_LocalInvocationID;
          atomicAdd(words[id.x], 1);
          atomicExchange(words[0], id.x);
          atomicAdd(watched, 1);
          atomicAdd(words[1], 1, gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsRelease);
          if (subgroupElect()) atomicAdd(words[2], 1);
          if (gl_SubgroupInvocationID == 0) atomicAdd(words[3], 1);
          if (id.x == 0 && id.y == 1) atomicAdd(words[4], 1);
          // This one is a whole column.
          if (id.x == 0) atomicAdd(words[5], 1);
          if (gl_LocalInvocationIndex != 0) return;
          atomicAdd(words[6], 1);
        }",
    ));
    combine_uniform_atomics(&mut module).unwrap();
    assert_eq!(elections(&module), 2, "{module}");
}

#[test]
fn those_that_a_fence_may_synchronize_through_stay() {
    let mut module = optimized(glsl(
        "comp",
        "layout(local_size_x = 8) in;
        void main() {
          words[1 + gl_LocalInvocationIndex] = 1;
          memoryBarrierBuffer();
          atomicAdd(words[0], 1);
        }",
    ));
    assert!(!combine_uniform_atomics(&mut module).unwrap().changed());
}

#[test]
fn old_versions_get_a_shuffle_or_a_refusal() {
    let source = "layout(local_size_x = 8) in;
        void main() { words[1 + gl_LocalInvocationIndex] = atomicAdd(words[0], gl_LocalInvocationIndex); }";
    let mut module = optimized(glsl("comp", source));
    assert!(combine_uniform_atomics(&mut module).unwrap().changed());
    module.environment_mut().version = tepui_ir::Version(1, 4);
    assert!(through_spirv(&module, Scalar).to_string().contains("subgroup.shuffle"));
    module.environment_mut().version = tepui_ir::Version(1, 0);
    let error = tepui_spirv_back::write(&module).unwrap_err();
    assert!(error.to_string().contains("before SPIR-V 1.3"), "{error}");
}
