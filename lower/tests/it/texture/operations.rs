//! Each feature, alone and with others, removes what it names and keeps every result.

use std::sync::LazyLock;

use tepui_exec::{Job, Port};
use tepui_ir::{CompareOp, Dimension, Image, ImageOp, ImageOperands as Options, Inst, Module, Op, Type};
use tepui_lower::{TextureFeatures as F, TextureLowering, lower_textures};
use tepui_testing::{LayoutRules, run_cleanly, through_spirv};

use super::scene::{self, INVOCATIONS, Scene};
use super::{glsl, image_ops};

const EXPRESSIONS: &[&str] = &[
    "texture(line, p.x)",
    "texture(lines, p.xw, lod)",
    "texture(plane, p.xy, lod)",
    "texture(planes, p.xyw)",
    "texture(volume, p.xyz)",
    "texture(cube, p.xyz)",
    "texture(cubes, p, lod)",
    "textureClampARB(plane, p.xy, lod / 2)",
    "textureLod(cube, p.xyz, lod)",
    "textureProj(line, vec2(p.x, q))",
    "textureProj(plane, vec4(p.xy, 9, q), lod)",
    "textureProjLod(volume, vec4(p.xyz, q), lod)",
    "textureProjGrad(plane, vec3(p.xy, q), dx.xy, dy.xy)",
    "textureProjOffset(plane, vec3(p.xy, q), ivec2(2, -1))",
    "textureGrad(lines, p.xw, dx.x, dy.x)",
    "textureGrad(volume, p.xyz, dx, dy)",
    "textureGrad(cubes, p, dx, dy)",
    "textureGrad(several[nonuniformEXT(n)], p.xy, dx.xy, dy.xy)",
    "textureGradClampARB(cube, p.xyz, dx, dy, lod / 2)",
    "textureOffset(line, p.x, -3, lod)",
    "textureOffset(plane, p.xy, ivec2(0))",
    "textureOffset(counts, p.xy, ivec2(1, 2))",
    "textureLodOffset(volume, p.xyz, lod, ivec3(1, -2, 3))",
    "textureGradOffset(planes, p.xyw, dx.xy, dy.xy, ivec2(-1, 2))",
    "textureLodOffset(several[nonuniformEXT(n)], p.xy, lod, ivec2(3, 1))",
    "texelFetchOffset(planes, ivec3(n, 2, i % 3), n, ivec2(1, -1))",
    "texelFetchOffset(line, i % 3 + 2, n, -2)",
    "textureGather(cubes, p, 2)",
    "textureGatherOffset(plane, p.xy, o, 1)",
    "textureGatherOffsets(planes, p.xyw, four, 3)",
    "textureGatherOffsets(counts, p.xy, four)",
    "textureQueryLod(plane, p.xy), textureQueryLod(cubes, p.xyz)",
    "textureQueryLod(lines, p.x), textureQueryLod(volume, p.xyz)",
    "textureSize(plane, i % 5), textureSize(lines, n)",
    "textureSize(volume, i % 4), textureQueryLevels(volume)",
    "textureSize(cubes, n), textureSize(line, 0)",
    "textureSize(cube, 2), textureSize(several[nonuniformEXT(n)], 1)",
    "texture(shadow, vec3(p.xy, ref))",
    "textureProj(shadow, vec4(p.xy, ref, q))",
    "textureLodOffset(shadow, vec3(p.xy, ref), 0, ivec2(-2, 1))",
    "textureGrad(shadows, vec4(p.xyw, ref), dx.xy, dy.xy)",
    "texture(cube_shadow, vec4(p.xyz, ref))",
    "textureLod(line_shadow, vec3(p.x, 0, ref), lod)",
    "textureGather(cube_shadow, p.xyz, ref)",
    "textureGatherOffsets(shadows, p.xyw, ref, four)",
];

fn everything() -> Scene {
    Scene(EXPRESSIONS.to_vec())
}

static WITH_DERIVATIVES: LazyLock<Module> =
    LazyLock::new(|| glsl("comp", &everything().source("comp", Some("derivative_group_linearNV"))));

/// A job for each sampler. A cube that is lowered to its faces has seams.
fn jobs(scene: &Scene) -> Vec<Job> {
    let job = |(seed, mut sampler): (u64, tepui_exec::Sampler)| {
        sampler.non_seamless = true;
        scene.job(seed, sampler).unforgiving()
    };
    (0..).zip(scene::samplers()).map(job).collect()
}

fn results(module: &Module, job: &Job) -> Vec<f32> {
    run_cleanly(module, job).get("results").unwrap().floats()
}

fn lowered(module: &Module, features: F, job: &Job, is_constant: bool) -> Module {
    let (mut module, job) = (module.clone(), job.clone());
    let lowering = TextureLowering::from(features)
        .with_descriptors(move |b, request| scene::field(&job, is_constant, b, request));
    assert!(lower_textures(&mut module, &lowering).unwrap().changed());
    module
}

#[track_caller]
fn assert_keeps(scene: &Scene, module: &Module, job: &Job, expected: &[f32], what: &str) {
    let differences = scene.differences(&results(module, job), expected, 1e-3);
    assert!(
        differences.is_empty(),
        "{what}, with {:?}:\n{}",
        job.samplers.values().next(),
        differences.join("\n")
    );
}

/// Whether an instruction is of the kind that a feature removes.
fn is_named_by(feature: F, module: &Module, inst: Inst, image: Image) -> bool {
    use ImageOp::*;
    let is_cube = module.types().as_image(module.type_of(module.operand(inst, 0))).unwrap().dimension
        == Dimension::Cube;
    let has = |options| image.options.intersects(options);
    let (one, four) = (Options::CONST_OFFSET | Options::OFFSET, Options::CONST_OFFSETS | Options::OFFSETS);
    match feature {
        F::PROJECTION => image.project,
        F::IMPLICIT_LOD | F::LOD_OUTSIDE_FRAGMENT => image.op == Sample && image.takes_derivatives(),
        F::GRADIENTS => has(Options::GRAD),
        F::CUBE_GRADIENTS => is_cube && has(Options::GRAD),
        F::LOD_QUERIES => image.op == Lod,
        F::FETCH_OFFSETS => image.op == Fetch && has(one),
        F::SAMPLE_OFFSETS => image.op == Sample && has(one),
        F::GATHER_OFFSETS => image.op == Gather && has(one | four),
        F::FOUR_OFFSETS => has(four),
        F::CUBE_FACES => is_cube,
        F::SIZE_LEVELS => image.op == SizeAtLevel && !module.is_zero(module.operand(inst, 1)),
        F::QUERIES => matches!(image.op, Size | SizeAtLevel | Levels | Samples),
        F::DEPTH_COMPARE => image.compare,
        _ => panic!("the test does not know {feature:?}"),
    }
}

#[track_caller]
fn assert_removes(features: F, before: &Module, after: &Module) {
    for feature in features - F::ROUND_LAYERS - F::CLAMP_LAYERS {
        let has = |module| image_ops(module).any(|(inst, image)| is_named_by(feature, module, inst, image));
        assert!(has(before) && !has(after), "{feature:?} among {features:?}");
    }
}

#[test]
fn features_remove_what_they_name_and_keep_results() {
    let (scene, module, rng) = (everything(), &*WITH_DERIVATIVES, &mut fastrand::Rng::with_seed(1));
    let all = F::all() - F::LOD_OUTSIDE_FRAGMENT;
    for (index, job) in jobs(&scene).iter().enumerate() {
        let expected = results(module, job);
        // Each sampler meets a share of the single features, a random mix, and all of them. Those two are written too.
        let mix = F::from_bits_truncate(rng.u32(..)) & all;
        for features in all.iter().skip(index % 2).step_by(2).chain([mix, all]) {
            let mut after = lowered(module, features, job, rng.bool());
            after.validate().unwrap();
            if features == all || features == mix {
                after = through_spirv(&after, LayoutRules::Scalar);
            }
            assert_removes(features, module, &after);
            assert_keeps(&scene, &after, job, &expected, &format!("{features:?}"));
        }
    }
}

#[test]
fn a_fragment_shader_keeps_its_derivatives() {
    let scene =
        Scene(vec!["texture(cube, p.xyz, lod)", "textureProjOffset(plane, vec3(p.xy, q), ivec2(2, -1))"]);
    let (module, mut job) = (glsl("frag", &scene.source("frag", None)), jobs(&scene).remove(1));
    job.invocations = INVOCATIONS as u32;
    job.inputs.insert(Port::location(0, 0), (0..job.invocations).flat_map(u32::to_le_bytes).collect());
    assert!(!lower_textures(&mut module.clone(), &F::LOD_OUTSIDE_FRAGMENT.into()).unwrap().changed());
    let after = through_spirv(&lowered(&module, F::all(), &job, true), LayoutRules::Scalar);
    assert_keeps(&scene, &after, &job, &results(&module, &job), "all");
}

#[test]
fn a_stage_without_derivatives_takes_level_zero() {
    let scene = Scene(EXPRESSIONS.iter().copied().filter(|it| !it.contains("QueryLod")).collect());
    let mut module = glsl("comp", &scene.source("comp", Some("derivative_group_linearNV")));
    module.entry_points_mut()[0].modes.clear();
    for (job, features) in jobs(&scene)[2..4].iter().zip([F::LOD_OUTSIDE_FRAGMENT, F::all() - F::LOD_QUERIES])
    {
        // SPIR-V does not allow the original.
        let after = through_spirv(&lowered(&module, features, job, true), LayoutRules::Scalar);
        assert_removes(features, &module, &after);
        assert_keeps(&scene, &after, job, &results(&module, job), "no derivatives");
    }
}

#[test]
fn every_comparison_is_kept_whether_or_not_it_is_known() {
    // The references are clamped to the 0 and 1 that the image holds, so some are equal.
    let scene = Scene(vec!["textureGather(shadows, p.xyw, ref)"]);
    let module = glsl("comp", &scene.source("comp", None));
    let mut all = Vec::new();
    for &op in CompareOp::ALL {
        let mut job = jobs(&scene).remove(0);
        job.samplers.values_mut().for_each(|sampler| sampler.compare = op);
        let expected = results(&module, &job);
        for is_constant in [false, true] {
            assert_keeps(
                &scene,
                &lowered(&module, F::DEPTH_COMPARE, &job, is_constant),
                &job,
                &expected,
                op.name(),
            );
        }
        assert!(!all.contains(&expected), "{op} is not told from the others");
        all.push(expected);
    }
}

#[test]
fn layers_suit_hardware_that_neither_rounds_nor_clamps_them() {
    let scene = Scene(vec!["textureLod(planes, p.xyw, lod)", "textureGather(planes, p.xyw)"]);
    let (module, job) = (glsl("comp", &scene.source("comp", None)), jobs(&scene).remove(0));
    let expected = results(&module, &job);
    // Such hardware cuts the fraction off, and wraps around the three layers.
    let on_hardware = |mut module: Module| {
        for (inst, _) in image_ops(&module).filter(|it| it.1.op != ImageOp::SizeAtLevel).collect::<Vec<_>>() {
            let (coordinate, b) =
                (module.operand(inst, 1), &mut tepui_ir::Builder::before(&mut module, inst));
            let layer = b.extract(coordinate, 2);
            let whole = b.ftos(layer, Type::I32);
            let wrapped = b.smod(whole, 3);
            let layer = b.stof(wrapped, Type::F32);
            let coordinate = b.with_part(coordinate, 2, layer);
            b.set_operand(inst, 1, coordinate);
        }
        results(&module, &job)
    };
    assert_eq!(on_hardware(lowered(&module, F::ROUND_LAYERS | F::CLAMP_LAYERS, &job, true)), expected);
    assert_ne!(on_hardware(lowered(&module, F::ROUND_LAYERS, &job, true)), expected);
    assert_ne!(on_hardware(lowered(&module, F::CLAMP_LAYERS, &job, true)), expected);
}

#[test]
fn a_policy_picks_instructions() {
    let dimension = |module: &Module, inst| {
        module.types().as_image(module.type_of(module.operand(inst, 0))).unwrap().dimension
    };
    let only_volumes = TextureLowering::default().with_policy(move |module, inst, _| {
        if dimension(module, inst) == Dimension::D3 { F::GRADIENTS } else { F::empty() }
    });
    let mut module = WITH_DERIVATIVES.clone();
    lower_textures(&mut module, &only_volumes).unwrap();
    let left: Vec<_> = image_ops(&module)
        .filter(|it| it.1.options.contains(Options::GRAD))
        .map(|it| dimension(&module, it.0))
        .collect();
    assert!(left.contains(&Dimension::D2) && !left.contains(&Dimension::D3));
}

#[test]
fn fields_can_be_given_as_text() {
    let scene = Scene(vec![
        "textureLodOffset(plane, p.xy, lod, ivec2(1, 2))",
        "textureLod(shadow, vec3(p.xy, ref), 0)",
    ]);
    let (module, job) = (glsl("comp", &scene.source("comp", None)), jobs(&scene).remove(3));
    let text = "sample-offsets, depth-compare, compare-op=greater, unorm-depth=no, blend-comparisons=yes,
        blend-levels=yes, lod-bias=0.5, min-lod=0.25, max-lod=1000";
    let mut after = module.clone();
    lower_textures(&mut after, &text.parse().unwrap()).unwrap();
    assert_removes(F::SAMPLE_OFFSETS | F::DEPTH_COMPARE, &module, &after);
    assert_keeps(&scene, &after, &job, &results(&module, &job), text);
}

/// The interpreter has no sparse images, so this checks the code's shape.
#[test]
fn four_sparse_gathers_are_resident_only_if_each_is() {
    let mut module = glsl(
        "frag",
        "#version 460
        #extension GL_ARB_sparse_texture2 : require
        layout(binding = 0) uniform sampler2D t;
        layout(location = 0) out vec4 colour;
        void main() {
            const ivec2 four[4] = {{-3, 2}, {1, 0}, {5, -4}, {0, 7}};
            if (!sparseTexelsResidentARB(sparseTextureGatherOffsetsARB(t, vec2(0.5), four, colour))) discard;
        }",
    );
    lower_textures(&mut module, &F::FOUR_OFFSETS.into()).unwrap();
    let codes: Vec<_> = image_ops(&module).map(|(inst, _)| module.results(inst)[0]).collect();
    let mut selects = module
        .all_insts()
        .filter_map(|inst| Some((inst, module.operands_if(inst, tepui_ir::AluOp::Select)?)));
    assert_eq!(codes.len(), 4);
    codes[1..].iter().fold(codes[0], |so_far, &next| {
        let (select, [test, resident, absent]) = selects.next().unwrap();
        let (op, tested) = module.produced_by(test).unwrap();
        assert!(matches!(op, Op::Intrinsic(_)) && [tested[0], resident, absent] == [so_far, next, so_far]);
        module.result(select)
    });
    through_spirv(&module, LayoutRules::Scalar);
}

#[test]
fn a_storage_cube_becomes_its_faces() {
    let module = glsl(
        "comp",
        "#version 460
        layout(local_size_x = 12) in;
        layout(binding = 0, r32ui) uniform uimageCubeArray cubes;
        layout(binding = 1, r32ui) uniform uimage2DMS samples;
        void main() {
            ivec3 size = imageSize(cubes), at = ivec3(1, 0, gl_LocalInvocationIndex);
            imageStore(cubes, at, uvec4(100 * size.x + 10 * size.z + imageSamples(samples)));
            imageAtomicAdd(cubes, at, 1000 * at.z);
        }",
    );
    let job = Job::parse(
        r#"{"buffers": [
            {"name": "cubes", "binding": 0, "image": {"format": "R32ui", "size": [2, 2], "layers": 12}, "zeros": 192},
            {"name": "samples", "binding": 1, "image": {"format": "R32ui", "size": [1]}, "zeros": 4}]}"#,
    );
    let job = job.unwrap();
    let before = run_cleanly(&module, &job);
    assert_eq!(before.buffers[0].words()[4 * 7 + 1], 7221);
    for features in [F::CUBE_FACES, F::CUBE_FACES | F::QUERIES] {
        let after = through_spirv(&lowered(&module, features, &job, true), LayoutRules::Scalar);
        assert_removes(features, &module, &after);
        run_cleanly(&after, &job).keeps(&before).unwrap();
    }
}
