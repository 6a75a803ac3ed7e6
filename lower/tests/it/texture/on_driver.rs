//! The lowerings are judged by the interpreter, so this judges its images by lavapipe's.

use tepui_ir::ImageFormat;
use tepui_testing::{Job, compile_glsl, driver, read_spirv, run_cleanly};

use super::formats::{canonical, copies};
use super::scene::{self, Scene};

#[test]
fn the_interpreter_samples_as_the_driver_does() {
    let scene = Scene(vec![
        "textureLod(lines, p.xw, lod)",
        "textureProjLod(plane, vec3(p.xy, q), lod)",
        "textureLodOffset(volume, p.xyz, lod, ivec3(1, -2, 3))",
        "textureLod(cubes, p, lod)",
        "textureGatherOffsets(plane, p.xy, four, 3)",
        "textureGather(cubes, p, 1)",
        "texelFetch(volume, ivec3(i % 4, 1, i % 3), n)",
        "textureSize(cubes, n), textureQueryLevels(cubes)",
        "textureGrad(shadows, vec4(p.xyw, ref), dx.xy, dy.xy)",
    ]);
    let jobs = (0..).zip(scene::samplers()).map(|(seed, sampler)| scene.job(seed, sampler));
    assert_agree(&scene, jobs, 1e-4);
}

/// Vulkan lets a device approximate the level of a gradient, so each texel here holds the number of its level.
#[test]
fn gradients_pick_the_level_that_they_do_on_the_driver() {
    let scene = Scene(vec![
        "textureGrad(lines, p.xw, dx.x, dy.x)",
        "textureGrad(plane, p.xy, dx.xy, dy.xy)",
        "textureGrad(volume, p.xyz, dx, dy)",
        "textureGrad(cube, p.xyz, dx, dy)",
    ]);
    let mut job = scene.job(0, scene::samplers()[1]);
    for buffer in &mut job.buffers {
        let Some(image) = buffer.image else { continue };
        let count = |level| 4 * (image.texels_before(level + 1) - image.texels_before(level));
        buffer.bytes =
            (0..image.levels).flat_map(|level| (level as f32).to_le_bytes().repeat(count(level))).collect();
    }
    assert_agree(&scene, [job], 0.05);
}

fn assert_agree(scene: &Scene, jobs: impl IntoIterator<Item = Job>, tolerance: f32) {
    let words = compile_glsl("comp", &scene.source("comp", None));
    let module = read_spirv(&words);
    for job in jobs {
        let expected: Vec<_> =
            driver::run(&words, &job).words("results").into_iter().map(f32::from_bits).collect();
        let differences = scene.differences(
            &run_cleanly(&module, &job).get("results").unwrap().floats(),
            &expected,
            tolerance,
        );
        assert!(
            differences.is_empty(),
            "with {:?}:\n{}",
            job.samplers.values().next(),
            differences.join("\n")
        );
    }
}

#[test]
fn the_interpreter_decodes_texels_as_the_driver_does() {
    use ImageFormat as F;
    let formats = [F::Rgba16f, F::Rgba8, F::Rgba8i, F::Rg16Snorm, F::Rgb10A2, F::R11fG11fB10f];
    let (source, job) = copies(&formats, "highp");
    let words = compile_glsl("comp", &source);
    let (ours, theirs) = (run_cleanly(&read_spirv(&words), &job), driver::run(&words, &job));
    for (ours, format) in ours.buffers.chunks(2).zip(formats) {
        let [found, expected] =
            [ours[0].words(), theirs.words(&ours[0].name)].map(|words| canonical(words, format));
        // The driver multiplies by a reciprocal.
        let is_close = found.iter().zip(&expected).all(|(found, expected)| found.abs_diff(*expected) <= 1);
        assert!(is_close, "{format}: {found:x?}, not {expected:x?}");
        // Vulkan lets a float round either way.
        if format.layout().unwrap().encoding != tepui_ir::TexelEncoding::Float {
            assert_eq!(ours[1].bytes, theirs.bytes(&ours[1].name), "{format}");
        }
    }
}
