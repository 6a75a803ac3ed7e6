use tepui::Module;
use tepui::ir::{BuiltIn, Extent, Stage, Variable};
use tepui::lower::Summary;

use super::{glsl, run_passes};

pub(super) fn summary(module: &Module) -> Summary {
    Summary::of(module, &module.entry_points()[0]).unwrap()
}

/// Whether it writes memory, discards, takes derivatives and has a barrier.
pub(super) fn behaviour(summary: &Summary) -> [bool; 4] {
    [summary.writes_memory, summary.discards, summary.takes_derivatives, summary.has_workgroup_barrier]
}

fn names<'m>(module: &'m Module, variables: &[Variable]) -> Vec<&'m str> {
    variables.iter().map(|&variable| &*module[variable].name).collect()
}

#[test]
fn a_kernel_is_summarized_alike_before_and_after_lowering() {
    let source = "
        layout(local_size_x = 8, local_size_y = 2) in;
        layout(set = 1, binding = 0) buffer Results { float values[]; } results;
        layout(set = 0, binding = 4) uniform Params { float scale; } params;
        layout(set = 0, binding = 1) uniform sampler2D heights;
        layout(set = 0, binding = 0) buffer Unused { float values[]; } unused;
        layout(push_constant) uniform Push { layout(offset = 16) vec3 origin; };
        shared float tile[16];
        shared float idle[100];
        void fill() { tile[gl_LocalInvocationIndex] = textureLod(heights, origin.xy, 0).x; }
        void main() { fill(); barrier(); results.values[gl_WorkGroupID.x] = tile[3] * params.scale; }";
    let mut module = glsl("comp", source);
    assert_eq!(summary(&module).shared_bytes, None);
    let lowering = ["assign-layout", "lower-explicit-io", "lower-stage-io", "lower-handles"];
    for passes in [&["remove-dead-variables", "assign-layout"], &lowering[..]] {
        run_passes(&mut module, passes).unwrap();
        let found = summary(&module);
        assert_eq!(
            (found.stage, found.workgroup_size),
            (Stage::GLCompute, Some([8, 2, 1].map(Extent::Fixed)))
        );
        assert_eq!(names(&module, &found.resources), ["heights", "params", "results"]);
        assert_eq!(found.built_in_inputs, [BuiltIn::WorkgroupId, BuiltIn::LocalInvocationIndex].into());
        assert_eq!(
            [found.push_constant_bytes, found.shared_bytes, found.scratch_bytes],
            [28, 64, 0].map(Some)
        );
        assert_eq!(behaviour(&found), [true, false, false, true]);
    }
}

#[test]
fn only_the_members_of_a_block_that_are_reached_count() {
    let source = "layout(location = 0) in vec4 at; layout(location = 1) in vec4 idle;
        void main() { gl_Position = at * gl_InstanceIndex; }";
    let mut module = glsl("vert", source);
    for passes in [&[][..], &["lower-stage-io"]] {
        run_passes(&mut module, passes).unwrap();
        let found = summary(&module);
        assert_eq!(found.built_in_inputs, [BuiltIn::InstanceIndex].into());
        assert_eq!(found.built_in_outputs, [BuiltIn::Position].into());
        let inputs = names(&module, &found.inputs);
        assert!(inputs.contains(&"at") && !inputs.contains(&"idle"), "{inputs:?}");
    }
}

#[test]
fn an_initializer_writes_its_output() {
    let module = Module::parse(
        r#"tepui 1
        var @depth: output f32 = 0.5 [built_in(FragDepth)]
        entry fragment "main" @main [interface(@depth)]
        fn @main() { return }"#,
    );
    let found = summary(&module.unwrap());
    assert_eq!((found.outputs.len(), found.built_in_outputs), (1, [BuiltIn::FragDepth].into()));
}

#[test]
fn each_behaviour_has_its_causes() {
    let declarations = "#extension GL_EXT_demote_to_helper_invocation : require
        #extension GL_KHR_memory_scope_semantics : require
        layout(binding = 0) buffer Data { uint word; };
        layout(binding = 1, r32ui) uniform uimage2D counts;
        layout(binding = 2) uniform sampler2D albedo;
        layout(location = 0) out vec4 colour;";
    let reads = "memoryBarrier(); colour = textureLod(albedo, vec2(word), 0) + imageLoad(counts, ivec2(0));
        colour.x = atomicLoad(word, gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsAcquire);";
    for (body, cause) in [
        (reads, None),
        ("word = 1;", Some(0)),
        ("atomicAdd(word, 1);", Some(0)),
        ("imageStore(counts, ivec2(0), uvec4(1));", Some(0)),
        ("imageAtomicOr(counts, ivec2(0), 1);", Some(0)),
        ("discard;", Some(1)),
        ("demote;", Some(1)),
        ("colour = fwidth(gl_FragCoord);", Some(2)),
        ("colour = texture(albedo, vec2(0));", Some(2)),
        ("colour.xy = textureQueryLod(albedo, vec2(0));", Some(2)),
    ] {
        let mut module = glsl("frag", &format!("{declarations} void main() {{ {body} }}"));
        for passes in [&[][..], &["assign-layout", "lower-explicit-io", "lower-handles"]] {
            run_passes(&mut module, passes).unwrap();
            assert_eq!(
                behaviour(&summary(&module)),
                [0, 1, 2, 3].map(|index| cause == Some(index)),
                "{body}"
            );
        }
    }
}
