//! A non-uniform descriptor becomes a loop. The interpreter reports any unmarked access whose descriptor still varies.

use tepui_exec::{Buffer, Descriptor, Image, Job, Sampler};
use tepui_ir::analysis::Divergence;
use tepui_ir::{ImageFormat, Mode, Modes, Module, Op};
use tepui_lower::{AddressFormats, lower_explicit_io, lower_handles, lower_non_uniform_access};
use tepui_testing::{LayoutRules, count_if, run_cleanly, through_spirv};

use super::{glsl, is_loop, job, optimized};

/// Three buffers at binding 1, three textures at 2, three storage images at 3 and two samplers at 4.
fn job_with_arrays() -> Job {
    let mut job = job(8, 64);
    for (binding, format) in [(1, None), (2, Some(ImageFormat::R32f)), (3, Some(ImageFormat::R32ui))] {
        for element in 0..3 {
            let words: Vec<u32> =
                (0..16 + element).map(|at| ((at + 100 * element) as f32).to_bits()).collect();
            let length = if format.is_some() { 16 } else { words.len() };
            let mut buffer = Buffer::of_words(format!("{binding}.{element}"), &words[..length]);
            buffer.descriptor = Some(Descriptor::new(0, binding, element));
            buffer.image = format.map(|format| Image::new(format, [4, 4, 1]));
            buffer.handle = format.map(|_| (8 * binding + element).into());
            job.buffers.push(buffer);
        }
    }
    for element in 0..2 {
        let mut sampler = Sampler::default();
        (sampler.repeat, sampler.handle) = (element == 1, Some((32 + element).into()));
        job.samplers.insert(Descriptor::new(0, 4, element), sampler);
    }
    job
}

const ARRAYS: &str = "
    layout(binding = 1) buffer Rows { uint cells[]; } rows[3];
    layout(binding = 2) uniform texture2D textures[3];
    layout(binding = 3, r32ui) uniform uimage2D images[3];
    layout(binding = 4) uniform sampler samplers[2];
    #define SAMPLER(i, j) nonuniformEXT(sampler2D(textures[nonuniformEXT(i)], samplers[nonuniformEXT(j)]))
";

fn lowered(mut module: Module) -> Module {
    let formats: AddressFormats = "shared=logical".parse().unwrap();
    lower_explicit_io(&mut module, &formats).unwrap();
    lower_handles(&mut module, |b, request| {
        let first = 8 * b[request.variable].binding.unwrap().binding;
        Ok(b.iadd(request.element, first))
    })
    .unwrap();
    optimized(module)
}

fn marks(module: &Module) -> usize {
    module.all_insts().filter(|&inst| module.is_non_uniform(inst)).count()
}

#[test]
fn every_kind_of_access_keeps_its_results() {
    let source = "
        layout(local_size_x = 14) in;
        void main() {
          uint id = gl_LocalInvocationIndex, i = id % 3, same = gl_WorkGroupID.x;
          if (id == 8) return;
          uint chosen = rows[nonuniformEXT(i)].cells[id] >> 20;
          rows[nonuniformEXT(chosen % 3)].cells[id] = chosen;
          words[4 * id] = rows[nonuniformEXT(i)].cells.length() + rows[nonuniformEXT(same)].cells[15];
          words[4 * id + 1] = uint(textureLod(SAMPLER(i, id % 2), vec2(1.3, 0.6), 0).x);
          words[4 * id + 2] = imageAtomicAdd(images[nonuniformEXT(i)], ivec2(id % 4, id / 4), id);
          imageStore(images[nonuniformEXT(2 - i)], ivec2(id % 4, id / 4), uvec4(id));
        }";
    let (original, job) = (glsl("comp", &format!("{ARRAYS}{source}")), job_with_arrays());
    let before = run_cleanly(&original, &job);
    let forms = [
        (optimized(original.clone()), true),
        (lowered(optimized(original.clone())), false),
        (original, false),
    ];
    for (mut module, is_written) in forms {
        assert_eq!(marks(&module), 7, "{module}");
        lower_non_uniform_access(&mut module, Modes::UNIFORM).unwrap();
        assert_eq!((marks(&module), count_if(&module, is_loop)), (4, 3), "{module}");
        lower_non_uniform_access(&mut module, Modes::all()).unwrap();
        run_cleanly(&module, &job).keeps(&before).unwrap();

        let module = optimized(module);
        assert_eq!(marks(&module), 0, "{module}");
        run_cleanly(&if is_written { through_spirv(&module, LayoutRules::Scalar) } else { module }, &job)
            .keeps(&before)
            .unwrap();
    }
}

#[test]
fn neighbours_share_a_loop_and_a_uniform_index_needs_none() {
    let source = "
        layout(local_size_x = 8) in;
        void main() {
          uint id = gl_LocalInvocationIndex, i = id % 3;
          uint x = rows[nonuniformEXT(i)].cells[0], y = rows[nonuniformEXT(i)].cells[id + 1];
          words[id] = x + y + rows[nonuniformEXT(gl_WorkGroupID.x)].cells[2];
        }";
    let (mut module, job) = (optimized(glsl("comp", &format!("{ARRAYS}{source}"))), job_with_arrays());
    let before = run_cleanly(&module, &job);
    lower_non_uniform_access(&mut module, Mode::Ssbo.into()).unwrap();
    assert_eq!((marks(&module), count_if(&module, is_loop)), (0, 1), "{module}");
    run_cleanly(&module, &job).keeps(&before).unwrap();
}

#[test]
fn an_implicit_derivative_keeps_its_whole_quad() {
    let source = "
        layout(location = 0) out vec4 color;
        void main() {
          uint i = uint(gl_FragCoord.x + 2 * gl_FragCoord.y);
          color = texture(SAMPLER(i % 3, i % 2), gl_FragCoord.xy * 0.4, 1.0);
        }";
    let (mut module, mut job) = (optimized(glsl("frag", &format!("{ARRAYS}{source}"))), job_with_arrays());
    job.invocations = 11;
    let before = run_cleanly(&module, &job);
    lower_non_uniform_access(&mut module, Modes::UNIFORM).unwrap();
    let module = through_spirv(&optimized(module), LayoutRules::Scalar);
    run_cleanly(&module, &job).keeps(&before).unwrap();

    let sample = module.all_insts().find(|&inst| matches!(module.op(inst), Op::Image(_))).unwrap();
    let (divergence, around) =
        (Divergence::new(&module), module.enclosing(module.parent(sample)).collect::<Vec<_>>());
    assert_eq!((marks(&module), around.len()), (0, 1), "{module}");
    assert!(!divergence.is_left_apart(around[0]) && !divergence.is_continued_apart(around[0]), "{module}");
}

#[test]
fn a_selected_pointer_needs_its_mode_lowered() {
    let mut module = Module::parse(
        r#"tepui 1
        struct $Row block { cell: u32 [offset(0)] }
        var @rows: ssbo array<$Row, 3> [binding(0, 1)]
        entry compute "main" @main [workgroup_size(3, 1, 1)]
        fn @main() {
          %id: u32 = system_value LocalInvocationIndex
          %rows = deref.var @rows
          %own = deref.array %rows, %id
          %last = deref.array %rows, 2
          %is_first = ieq %id, 0
          %row = select %is_first, %own, %last
          %cell = deref.struct %row, 0
          store %cell, 7 [non_uniform_descriptor]
        }"#,
    )
    .unwrap();
    let error = lower_non_uniform_access(&mut module.clone(), Modes::SSBO).unwrap_err().to_string();
    assert!(error.contains("`store %cell") && error.ends_with("lower their mode first"), "{error}");

    let job = job_with_arrays();
    let before = run_cleanly(&module, &job);
    lower_explicit_io(&mut module, &"shared=logical".parse().unwrap()).unwrap();
    lower_non_uniform_access(&mut module, Modes::SSBO).unwrap();
    assert_eq!(marks(&module), 0);
    run_cleanly(&module, &job).keeps(&before).unwrap();
}
