//! Variables that have an effect by being declared outlast the passes that remove unused ones.

use tepui::Module;
use tepui::ir::{Builder, Error, IoFlags, Op, Value, Variable};
use tepui::lower::{Base, link_stages, lower_explicit_io_with};
use tepui_testing::{LayoutRules, through_spirv};

use super::summary::summary;
use super::{glsl, ops, run_passes};
use crate::address_formats::compiled;

fn trimmed(module: Module) -> Module {
    compiled(module, |options| (options.optimize, options.optimizer.remove_unused_interface) = (true, true))
}

fn names(module: &Module) -> String {
    let mut names: Vec<_> = module.variables().map(|(_, data)| &*data.name).collect();
    names.retain(|name| !name.is_empty());
    names.sort_unstable();
    names.join(" ")
}

#[test]
fn an_unread_input_still_decides_whether_a_shader_runs_per_sample() {
    for (declaration, read, is_per_sample) in [
        ("", "gl_SampleID", true),
        ("", "gl_SamplePosition.x", true),
        ("layout(location = 0) sample in float x;", "x", true),
        ("layout(location = 0) in Block { float x; sample float y; } block;", "block.x", true),
        ("layout(location = 0) centroid in float x;", "x", false),
        ("", "gl_SampleMaskIn[0]", false),
    ] {
        let original = glsl("frag", &format!("{declaration} void main() {{ float unused = {read}; }}"));
        for passes in [&[][..], &["lower-system-values"], &["optimize", "lower-stage-io"]] {
            let mut module = original.clone();
            run_passes(&mut module, passes).unwrap();
            let module = Module::parse(&trimmed(module).to_string()).unwrap();
            for module in [&through_spirv(&module, LayoutRules::Base), &module] {
                assert_eq!(summary(module).runs_per_sample, is_per_sample, "{passes:?}\n{module}");
            }
        }
    }
}

#[test]
fn only_the_entry_point_that_reaches_an_unlisted_input_runs_per_sample() {
    let text = r#"tepui 1
        var @id: input i32 [built_in(SampleId), Flat]
        entry fragment "each" @each
        entry fragment "once" @once
        fn @read() { %id = deref.var @id  %unused = load %id  return }
        fn @each() { call @read()  return }
        fn @once() { return }"#;
    for pass in ["optimize", "remove-dead-code", "lower-system-values"] {
        let mut module = Module::parse(text).unwrap();
        run_passes(&mut module, &[pass]).unwrap();
        let module = through_spirv(&trimmed(module), LayoutRules::Base);
        let of = |entry| tepui::lower::Summary::of(&module, entry).unwrap().runs_per_sample;
        assert_eq!(module.entry_points().iter().map(of).collect::<Vec<_>>(), [true, false], "{pass}");
    }
}

#[test]
fn a_built_in_keeps_the_place_that_it_is_interpolated_at() {
    let text = r#"tepui 1
        var @weights: input vec3<f32> [built_in(BaryCoordKHR), Centroid]
        entry fragment "main" @main
        fn @main() { %weights = deref.var @weights  %value = load %weights  return }"#;
    let mut module = Module::parse(text).unwrap();
    run_passes(&mut module, &["lower-stage-io"]).unwrap();
    assert!(ops(&module).any(|op| matches!(op, Op::Io(io) if io.flags == IoFlags::CENTROID)), "{module}");
}

#[test]
fn linking_keeps_an_unread_sample_input_and_the_output_that_matches_it() {
    let vertex = "layout(location = 0) out float kept; layout(location = 1) out float gone;
        void main() { kept = gone = 1; }";
    let fragment =
        "layout(location = 0) sample in float kept; layout(location = 1) in float gone; void main() {}";
    let (mut vertex, mut fragment) = (glsl("vert", vertex), glsl("frag", fragment));
    link_stages(&mut vertex, &mut fragment).unwrap();
    assert_eq!([names(&vertex), names(&fragment)], ["kept", "kept"]);
    assert!(summary(&through_spirv(&fragment, LayoutRules::Base)).runs_per_sample);
}

#[test]
fn unused_variables_go_unless_they_have_an_effect() {
    let captured = "layout(location = 0, xfb_buffer = 0, xfb_offset = 0) out float captured;
        layout(location = 1) out float idle;
        layout(location = 2, xfb_buffer = 1) out Block { float x; layout(xfb_offset = 0) float y; } block;
        void main() {}";
    let passthrough = "#extension GL_NV_geometry_shader_passthrough : require
        layout(triangles) in;
        layout(location = 0, passthrough) in Block { float x; } passed[];
        layout(location = 1) in float idle[];
        void main() {}";
    let overrides = "layout(location = 0) out float idle;
        void main() { if (false) { gl_FragDepth = idle = 1; gl_SampleMask[0] = 1; } }";
    let by_location = "#extension GL_NV_ray_tracing : require
        layout(binding = 0) uniform accelerationStructureNV scene;
        layout(location = 1) rayPayloadNV float idle_payload;
        layout(location = 2) rayPayloadNV float payload;
        layout(location = 1) callableDataNV float data;
        layout(location = 2) callableDataNV float idle_data;
        void main() { traceNV(scene, 0, 255, 0, 0, 0, vec3(0), 0, vec3(1), 1, 2); executeCallableNV(0, 1); }";
    let incoming = "#extension GL_NV_ray_tracing : require
        layout(location = 0) callableDataInNV float incoming;
        void main() { executeCallableNV(0, 0); }";
    for (stage, source, kept) in [
        ("vert", captured, "block captured"),
        ("geom", passthrough, "passed"),
        ("frag", overrides, "gl_FragDepth gl_SampleMask"),
        ("rgen", by_location, "data payload scene"),
        ("rcall", incoming, "incoming"),
    ] {
        assert_eq!(names(&through_spirv(&trimmed(glsl(stage, source)), LayoutRules::Base)), kept);
    }
}

#[test]
fn the_summary_lists_the_buffers_that_a_callback_has_replaced() {
    let source = "// Version: 1.4
        layout(binding = 0) buffer Measured { uint items[]; } measured;
        layout(binding = 1) buffer Idle { uint items[]; } idle;
        layout(binding = 2) uniform Read { uint scale; } read;
        layout(binding = 3) buffer Written { uint count; } written;
        void main() { written.count = measured.items.length() * read.scale; }";
    let find = |b: &mut Builder<'_>, buffer: Variable, _: Value| -> Result<Base, Error> {
        let words = [b[buffer].binding.unwrap().binding << 8, 1, 64].map(|word| b.const_u32(word));
        Ok(Base::Device { address: b.vector(&words[..2]), size: words[2] })
    };
    let mut module = glsl("comp", source);
    run_passes(&mut module, &["assign-layout"]).unwrap();
    lower_explicit_io_with(&mut module, &"ubo=global64,ssbo=global64".parse().unwrap(), &find).unwrap();
    for module in [module.clone(), trimmed(module)] {
        let listed: Vec<_> = summary(&module).resources.iter().map(|&it| &*module[it].name).collect();
        assert_eq!(listed, ["measured", "read", "written"]);
    }
}
