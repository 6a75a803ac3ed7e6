use tepui::ir::{BuiltIn as B, ErrorKind, Mode, Op};
use tepui::lower::lower_system_values;
use tepui_exec::{Buffer, Job};

use super::{assert_keeps, assert_keeps_job, glsl, ops};

const MASKS: [B; 5] =
    [B::SubgroupEqMask, B::SubgroupGeMask, B::SubgroupGtMask, B::SubgroupLeMask, B::SubgroupLtMask];

const EVERY_BUILT_IN: &str = "#extension GL_KHR_shader_subgroup_ballot : require
    layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
    layout(binding = 0) buffer Results { uint count; uvec4 records[][8]; };
    void main() {
        records[atomicAdd(count, 1)] = uvec4[](
            uvec4(gl_GlobalInvocationID, gl_LocalInvocationIndex),
            uvec4(gl_LocalInvocationID, gl_NumSubgroups),
            uvec4(gl_SubgroupID, gl_SubgroupInvocationID, gl_NumWorkGroups[gl_WorkGroupID.y], 0),
            gl_SubgroupEqMask, gl_SubgroupGeMask, gl_SubgroupGtMask, gl_SubgroupLeMask, gl_SubgroupLtMask);
    }";

#[test]
fn derived_built_ins_have_the_values_of_real_ones() {
    let original = glsl("comp", EVERY_BUILT_IN);
    let choices: [&[B]; 6] = [
        &[],
        &MASKS,
        &[B::GlobalInvocationId, B::LocalInvocationIndex, B::NumSubgroups],
        &[B::GlobalInvocationId, B::LocalInvocationId, B::SubgroupId, B::SubgroupLocalInvocationId],
        &[B::LocalInvocationId, B::LocalInvocationIndex],
        &[B::LocalInvocationIndex, B::SubgroupLocalInvocationId, B::SubgroupGtMask],
    ];
    for (size, subgroup_size) in [([3, 5, 2], 8), ([130, 1, 1], 128), ([6, 7, 1], 32), ([1, 1, 3], 1)] {
        let words = 4 + 32 * 2 * size.iter().product::<u64>() as usize;
        let mut job = Job::new([Buffer::of_words("results", &vec![0; words]).bound_at(0, 0)]);
        (job.workgroups, job.subgroup_size, job.spec) = ([1, 2, 1], subgroup_size, (0..).zip(size).collect());
        // A size that is known takes shorter formulas.
        let mut specialized = original.clone();
        let values: Vec<_> = (0..).zip(size).map(|(id, n)| (id, n.to_string().parse().unwrap())).collect();
        tepui::opt::specialize(&mut specialized, &values).unwrap();
        for derived in choices {
            for mut module in [original.clone(), specialized.clone()] {
                assert_keeps_job(&mut module, &job, |module| lower_system_values(module, derived));
                assert!(module.variables().all(|(_, data)| data.mode != Mode::Input));
                assert!(!ops(&module).any(|op| matches!(op, Op::SystemValue(it) if derived.contains(&it))));
            }
        }
    }
}

#[test]
fn system_values_can_be_derived_later() {
    let mut module = glsl("comp", EVERY_BUILT_IN);
    assert_keeps(&mut module, |module| lower_system_values(module, &[]));
    assert_keeps(&mut module, |module| lower_system_values(module, &[B::GlobalInvocationId]));
    assert!(!ops(&module).any(|op| op == Op::SystemValue(B::GlobalInvocationId)));
    assert!(!lower_system_values(&mut module, &[B::GlobalInvocationId]).unwrap().changed());
}

#[test]
fn a_built_in_needs_a_formula_that_does_not_lead_back_to_it() {
    let refusal = |derived| lower_system_values(&mut tepui::Module::new(), derived).unwrap_err();
    assert!(matches!(refusal(&[B::WorkgroupId]).kind(), ErrorKind::Unsupported { .. }));
    let circle = refusal(&[B::LocalInvocationId, B::LocalInvocationIndex, B::SubgroupId]);
    assert!(circle.to_string().contains("cannot all be derived from one another"), "{circle}");
}

#[test]
fn a_fragment_sees_its_demotion() {
    let source = "#extension GL_EXT_demote_to_helper_invocation : require
        layout(location = 0) out vec4 colour;
        void main() {
            if (gl_FragCoord.x < 0.5) demote;
            colour = vec4(dFdxFine(float(gl_HelperInvocation)), gl_FragCoord.y, gl_SampleMaskIn[0], gl_FrontFacing);
        }";
    let mut module = glsl("frag", source);
    assert_keeps(&mut module, |module| lower_system_values(module, &[]));
    assert!(ops(&module).any(|op| op == Op::IsHelper));
    assert!(module.variables().all(|(_, data)| data.mode != Mode::Input));
}
