//! The interpreter's race detector on shaders and kernels, before and after passes. The `tepui-memory-model` crate holds
//! it against the explorer.

use std::collections::BTreeSet;

use tepui::{Module, Options, Pipeline};
use tepui_exec::{Buffer, FindingKind, Image, Job, MissingLink, Program, Race};
use tepui_ir::ImageFormat;
use tepui_testing::{compile_glsl_with_lines, hazards, kernels, to_bytes};

const PREAMBLE: &str = "#version 450
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
#define L gl_LocalInvocationIndex
#define G gl_GlobalInvocationID.x
#define BUFFER gl_StorageSemanticsBuffer
#define DEVICE gl_ScopeDevice
#define RELEASE gl_SemanticsRelease
#define ACQUIRE gl_SemanticsAcquire
layout(local_size_x = 64) in;
layout(binding = 0) buffer Flags { uint flag; uint seen[]; };
shared uint before[3], tile[64];
";
const VULKAN: &str = "#pragma use_vulkan_memory_model\n";

fn shader(declarations: &str, main: &str) -> Module {
    let source = format!("{PREAMBLE}{declarations}\nvoid main() {{\n{main}\n}}");
    tepui::read(&to_bytes(&compile_glsl_with_lines("comp", &source))).unwrap()
}

fn data(qualifier: &str) -> String {
    format!("layout(binding = 1) {qualifier} buffer Data {{ uint data[]; }};")
}

/// Two workgroups. `links` holds the address of `data`.
fn job() -> Job {
    let names = ["flags", "data", "picture", "links"];
    let mut job =
        Job::new((0..).zip(names).map(|(at, name)| Buffer::of_words(name, &[0; 256]).bound_at(0, at)));
    job.buffers[2].image = Some(Image::new(ImageFormat::R32ui, [16, 16, 1]));
    job.buffers[3].pointers.push((0, "data".into()));
    job.workgroups[0] = 2;
    job
}

fn lowered(mut module: Module) -> Module {
    let mut options = Options::default();
    (options.optimize, options.lower_io) = (true, Some(Default::default()));
    Pipeline::standard(options).run(&mut module).unwrap();
    module
}

fn races(module: &Module, job: &Job, seed: Option<u64>) -> Vec<Race> {
    let report = Program::new(module, job).unwrap().find_races(seed).unwrap();
    assert!(report.outcome.is_ok() || !report.races.is_empty(), "{:?}", report.outcome);
    report.races
}

/// The first race, which must lack the same link once the module is lowered. With a seed there must be some race too.
#[track_caller]
fn first_race(module: &Module) -> Option<Race> {
    let [first, after] =
        [module, &lowered(module.clone())].map(|it| races(it, &job(), None).into_iter().next());
    assert_eq!(
        first.as_ref().map(|it| it.missing),
        after.as_ref().map(|it| it.missing),
        "{first:?}\n{after:?}"
    );
    assert_eq!(races(module, &job(), Some(7)).is_empty(), first.is_none());
    first
}

#[track_caller]
fn assert_race_free(module: &Module) {
    assert_eq!(first_race(module), None);
}

#[track_caller]
fn assert_lacks(module: &Module, link: MissingLink, words: &str) {
    let race = first_race(module).expect("a race");
    assert!(race.missing == link && race.to_string().contains(words), "{:?}: {race}", race.missing);
}

#[test]
fn a_report_has_both_accesses_and_the_variable() {
    let module = shader("", "if (L == 0) before[2] = 1;\ntile[L] = 2;\nseen[G] = tile[L == 9 ? 5 : L];");
    for module in [&module, &lowered(module.clone())] {
        let [race] = &races(module, &job(), None)[..] else { panic!("not one race") };
        let lines = race.accesses.each_ref().map(|access| access.location.as_ref().unwrap().line);
        let text = race.to_string();
        assert_eq!((lines, &*race.target), ([18, 19], "shared variable `tile[5]`"));
        assert!(text.contains(": store by invocation (5, 0, 0) of workgroup (0, 0, 0)\n"), "{text}");
        assert!(text.ends_with(
            "load by invocation (9, 0, 0) of workgroup (0, 0, 0)\n  no control barrier lies between them"
        ));
    }
}

#[test]
fn a_barrier_must_hold_both_invocations() {
    let exchange = |middle, mask| shader("", &format!("tile[L] = G; {middle}; seen[G] = tile[L ^ {mask}];"));
    assert_race_free(&exchange("barrier()", 63));
    assert_race_free(&exchange("controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, 0, 0)", 63));
    assert_race_free(&exchange("subgroupBarrier()", 7));
    assert_lacks(&exchange("subgroupBarrier()", 8), MissingLink::Scope, "holds only a subgroup");
    assert_lacks(
        &exchange("memoryBarrierShared()", 1),
        MissingLink::Synchronization,
        "makes no invocation wait",
    );
    assert!(first_race(&exchange("if (L % 8 < 4) subgroupBarrier()", 4)).is_some());
}

#[test]
fn a_store_races_with_any_one_of_many_loads() {
    let module = |readers, middle| {
        let main = format!("if (L == 0) tile[0] = 1; barrier(); if ({readers}) seen[G] = tile[0]; {middle};");
        shader("", &format!("{main} if (L == 63) tile[0] = 2;"))
    };
    assert_race_free(&module("true", "barrier()"));
    assert_race_free(&module("L >= 56", "subgroupBarrier()"));
    assert_lacks(&module("L >= 55", "subgroupBarrier()"), MissingLink::Scope, "load by invocation (55,");
}

#[test]
fn buffers_pass_a_barrier_if_they_are_coherent_and_fenced() {
    let exchange = |declarations: &str, middle| {
        shader(declarations, &format!("data[G] = 1; {middle}; seen[G] = data[G ^ 63];"))
    };
    let (coherent, fenced) = (data("coherent"), "memoryBarrierBuffer(); barrier()");
    assert_race_free(&exchange(&coherent, fenced));
    assert_race_free(&exchange(&coherent, "groupMemoryBarrier(); barrier()"));
    assert_lacks(&exchange(&coherent, "barrier()"), MissingLink::StorageClass, "orders only shared memory");
    assert!(first_race(&exchange(&coherent, "barrier(); memoryBarrierBuffer()")).is_some());
    assert_lacks(&exchange(&data(""), fenced), MissingLink::NonPrivate, "both accesses are private");
    assert_lacks(
        &exchange(&format!("{VULKAN}{coherent}"), fenced),
        MissingLink::Acquire,
        "does not acquire buffer",
    );
}

#[test]
fn each_link_of_message_passing_is_named_when_it_is_missing() {
    let module = |qualifier, release: &str, acquire: &str| {
        let send = format!("if (G == 64) {{ data[0] = 1; atomicStore(flag, 1u, {release}); }}");
        let receive =
            format!("if (G == 0) {{ while (atomicLoad(flag, {acquire}) == 0) {{}} seen[0] = data[0]; }}");
        shader(&format!("{VULKAN}{}", data(qualifier)), &format!("{send}\n{receive}"))
    };
    let (release, acquire, relaxed) = ("DEVICE, BUFFER, RELEASE", "DEVICE, BUFFER, ACQUIRE", "DEVICE, 0, 0");
    let (available, visible) =
        (format!("{release} | gl_SemanticsMakeAvailable"), format!("{acquire} | gl_SemanticsMakeVisible"));
    assert_race_free(&module("coherent", release, acquire));
    assert_race_free(&module("nonprivate", &available, &visible));
    let of_shared = "DEVICE, gl_StorageSemanticsShared, RELEASE";
    for (module, link, words) in [
        (module("coherent", relaxed, acquire), MissingLink::Release, "is relaxed"),
        (module("coherent", release, relaxed), MissingLink::Acquire, "does not acquire"),
        (module("coherent", of_shared, acquire), MissingLink::StorageClass, "orders only shared"),
        (
            module("coherent", "gl_ScopeWorkgroup, BUFFER, RELEASE", acquire),
            MissingLink::Scope,
            "`flag`, at byte 0",
        ),
        (module("", release, acquire), MissingLink::NonPrivate, "private"),
        (module("workgroupcoherent", release, &visible), MissingLink::Availability, "at device scope"),
        (module("nonprivate", &available, acquire), MissingLink::Visibility, "at device scope"),
    ] {
        assert_lacks(&module, link, words);
    }
}

#[test]
fn the_last_workgroup_to_count_itself_may_read_what_all_have_written() {
    let module = |order| {
        let meet =
            "controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, BUFFER | gl_StorageSemanticsShared, 8);";
        let count = format!("if (L == 0) tile[0] = atomicAdd(flag, 1u, DEVICE, {order});");
        let main =
            format!("data[G] = G; {meet} {count} {meet} if (tile[0] == 1) seen[L] = data[L] + data[64 + L];");
        shader(&format!("{VULKAN}{}", data("coherent")), &main)
    };
    assert_race_free(&module("BUFFER, gl_SemanticsAcquireRelease"));
    assert_lacks(&module("0, 0"), MissingLink::Release, "is relaxed");
}

#[test]
fn texels_race_as_words_do() {
    let module = |qualifier, middle| {
        let image = format!("layout(binding = 2, r32ui) {qualifier} uniform uimage2D canvas;");
        let store = "imageStore(canvas, ivec2(G % 16, G / 16), uvec4(G))";
        shader(
            &image,
            &format!("{store}; {middle}; seen[G] = imageLoad(canvas, ivec2(G % 16, G / 16 ^ 1)).x;"),
        )
    };
    assert_race_free(&module("coherent", "memoryBarrierImage(); barrier()"));
    assert_lacks(&module("", "memoryBarrierImage(); barrier()"), MissingLink::NonPrivate, "private");
    let words = "texel (0, 1, 0) of image `picture`, in `canvas`";
    assert_lacks(&module("coherent", "memoryBarrierBuffer(); barrier()"), MissingLink::StorageClass, words);
    let words = "image memory is not ordered: the memory barrier at";
    assert_lacks(&module("coherent", "memoryBarrierBuffer(); barrier()"), MissingLink::StorageClass, words);

    let image = "layout(binding = 2, r32ui) uniform uimage2D canvas;";
    let add = "imageAtomicAdd(canvas, ivec2(3, 2), 1u);";
    assert_race_free(&shader(image, add));
    let mixed = shader(image, &format!("{add} if (G == 70) seen[0] = imageLoad(canvas, ivec2(3, 2)).x;"));
    assert_lacks(&mixed, MissingLink::Synchronization, "atomic update");
}

#[test]
fn an_image_in_a_parameter_is_as_coherent_as_the_variable_that_it_came_from() {
    let module = |passed, other| {
        let declarations = format!(
            "layout(binding = 2) {passed} writeonly uniform uimage2D canvas;
             layout(binding = 4) {other} writeonly uniform uimage2D other;
             void put({passed} writeonly uimage2D to, uint at) {{ imageStore(to, ivec2(at % 16, at / 16), uvec4(1)); }}"
        );
        shader(&declarations, "put(canvas, G); memoryBarrierImage(); barrier(); put(canvas, G ^ 1);")
    };
    assert_race_free(&module("coherent", ""));
    assert_lacks(&module("", "coherent"), MissingLink::NonPrivate, "private");
}

#[test]
fn device_addresses_race_by_the_byte_and_are_a_reference_of_their_own() {
    let links = "layout(buffer_reference) buffer Bytes { uint8_t bytes[]; };
                 layout(binding = 3) readonly buffer Links { Bytes link; };";
    assert_race_free(&shader(links, "link.bytes[G] = uint8_t(G);"));
    let overlapping = shader(links, "link.bytes[G == 65 ? 2 : G] = uint8_t(G);");
    assert_lacks(&overlapping, MissingLink::Synchronization, "byte 2 of buffer `data`");
    let aliased =
        shader(&format!("{links}{}", data("")), "link.bytes[4 * G] = uint8_t(1); seen[G] = data[G];");
    assert_lacks(&aliased, MissingLink::Reference, "device address");
}

#[test]
fn a_race_is_found_even_where_it_would_stop_or_hang_the_run() {
    let module = shader("", "tile[L] = L; if (tile[63 - L] > 5) seen[G] = 1;");
    let report = Program::new(&module, &job()).unwrap().find_races(None).unwrap();
    assert_eq!(report.outcome.unwrap_err().finding().unwrap().kind, FindingKind::UndefinedBranch);
    assert_eq!(report.races.len(), 1);

    let waiting = shader("", "if (G == 0) while (flag == 0) {} if (G == 64) flag = 1;");
    assert_eq!(races(&waiting, &job(), None).len(), 1);
}

#[test]
fn a_run_with_shared_memory_zeroed_reports_no_race_that_the_zeros_make() {
    let module = shader("", "tile[L] = L; seen[G - L + tile[63 - L]] = 1;");
    let report = Program::new(&module, &job()).unwrap().find_races(None).unwrap();
    let [race] = &report.races[..] else { panic!("{:?}", report.races) };
    assert!(report.needed_zeroed_memory && race.target.starts_with("shared variable `tile["), "{race}");
}

#[test]
fn a_histogram_whose_bins_are_zeroed_too_late_lacks_a_control_barrier() {
    let module = shader("", "if (L < 2) tile[L] = 0; atomicAdd(tile[L & 1], 1u);");
    assert_lacks(&module, MissingLink::Synchronization, "no control barrier lies between them");
}

#[test]
fn atomics_still_order_accesses_once_their_clocks_have_grown_costly() {
    let scatter = "for (uint i = 0; i < 4; i++) {
                       memoryBarrierBuffer(); atomicAdd(seen[(G * 4 + i) * 2654435761u >> 22], 1u);
                   }";
    let count = |tail: &str| {
        let mut job = job();
        job.workgroups[0] = 16;
        job.buffers[0].bytes.resize(4 + 4 * 1024, 0);
        let module = shader(&data("coherent"), &format!("{scatter} {tail}"));
        let report = Program::new(&module, &job).unwrap().find_races(None).unwrap();
        assert!(report.outcome.is_ok(), "{:?}", report.outcome);
        (report.races.len(), report.stopped_following_atomics)
    };
    let passing = |fence| {
        format!(
            "if (G == 900) {{ data[0] = 1; {fence}; atomicOr(flag, 1u); }}
             if (G == 1000 && atomicOr(flag, 0u) == 1) {{ memoryBarrierBuffer(); data[1] = data[0]; }}"
        )
    };
    assert_eq!(count(""), (0, true));
    assert_eq!([count(&passing("memoryBarrierBuffer()")), count(&passing(""))], [(0, false), (1, false)]);
}

#[test]
fn seeds_pick_schedules_and_so_reach_other_races() {
    let main = "uint ticket = atomicAdd(flag, 1u); if (ticket == 0) seen[0] = G; if (ticket == 0 && G >= 64) data[0] = 1;
                if (G == 0) seen[1] = data[0];";
    let (module, job) = (shader(&data(""), main), job());
    let program = Program::new(&module, &job).unwrap();
    let plain = program.find_races(None).unwrap();
    assert_eq!((plain.races, plain.outcome), (vec![], program.run()));

    let reports: Vec<_> = (0..12).map(|seed| program.find_races(Some(seed)).unwrap()).collect();
    assert_eq!(reports[3], program.find_races(Some(3)).unwrap());
    let mut winners = BTreeSet::new();
    for report in &reports {
        let words = report.outcome.as_ref().unwrap().buffers[0].words();
        assert_eq!((words[0], report.races.len()), (128, usize::from(words[1] >= 64)));
        winners.insert(words[1]);
    }
    assert!(winners.len() > 6 && winners.first() < Some(&64) && winners.last() >= Some(&64), "{winners:?}");
}

#[test]
fn a_kernel_needs_the_right_fence_flags_and_no_qualifiers() {
    let exchange = |semantics| {
        let text = format!(
            r#"tepui 1
            memory_model opencl
            capability Kernel
            var @id: input vec3<u64> [built_in(GlobalInvocationId)]
            entry kernel "main" @main
            fn @main(%data: ptr<global, u32, stride(4)>) {{
              %id.pointer = deref.var @id
              %ids = load %id.pointer
              %id = extract %ids, 0
              %mine = deref.ptr_as_array %data, %id
              store %mine, 1
              barrier [execution(workgroup), scope(workgroup), semantics(sequential|{semantics})]
              %other = ixor %id, u64(9)
              %theirs = deref.ptr_as_array %data, %other
              %seen = load %theirs
              %count = deref.ptr_as_array %data, u64(32)
              %old = atomic.iadd %count, %seen [scope(workgroup)]
              return
            }}"#
        );
        let launch = r#""workgroups": [2], "workgroup_size": [16], "arguments": [{"buffer": "data"}]"#;
        let job =
            Job::parse(&format!(r#"{{{launch}, "buffers": [{{"name": "data", "zeros": 132}}]}}"#)).unwrap();
        races(&Module::parse(&text).unwrap(), &job, None).iter().map(|race| race.missing).collect::<Vec<_>>()
    };
    assert_eq!(exchange("cross_workgroup"), []);
    assert_eq!(exchange("shared"), [MissingLink::StorageClass]);
}

/// The races of a kernel whose work-items run these in turn, between a store of global data by the first and a load by the last.
fn races_of_handover(steps: [&str; 3]) -> usize {
    let [first, second, third] = steps;
    let text = format!(
        r#"tepui 1
        memory_model opencl
        capability Kernel
        var @id: input vec3<u64> [built_in(GlobalInvocationId)]
        var @local: shared u32
        entry kernel "main" @main
        fn @main(%data: ptr<global, u32, stride(4)>) {{
          %id.pointer = deref.var @id
          %ids = load %id.pointer
          %id = extract %ids, 0
          %global = deref.ptr_as_array %data, u64(1)
          %local = deref.var @local
          %is.first = ieq %id, u64(0)
          if %is.first {{
            store %data, 1
            {first}
          }}
          %is.second = ieq %id, u64(1)
          if %is.second {{
            {second}
          }}
          %is.third = ieq %id, u64(2)
          if %is.third {{
            {third}
            %seen = load %data
          }}
          return
        }}"#
    );
    let launch = r#""workgroup_size": [3], "arguments": [{"buffer": "data"}]"#;
    let job = Job::parse(&format!(r#"{{{launch}, "buffers": [{{"name": "data", "zeros": 8}}]}}"#)).unwrap();
    races(&Module::parse(&text).unwrap(), &job, None).len()
}

#[test]
fn in_a_kernel_the_releasers_own_store_continues_a_release_sequence() {
    let release = "atomic.store %global, 1 [scope(device), semantics(release|cross_workgroup)]";
    let acquire = "%flag = atomic.load %global [scope(device), semantics(acquire|cross_workgroup)]";
    let store = "atomic.store %global, 2 [scope(device)]";
    assert_eq!(races_of_handover([&format!("{release}\n{store}"), "", acquire]), 0);
    assert_eq!(races_of_handover([release, store, acquire]), 1);
}

#[test]
fn in_a_kernel_sequentially_consistent_operations_on_local_memory_order_global_memory() {
    let store = |semantics| format!("atomic.store %local, 1 [scope(workgroup){semantics}]");
    let load = |semantics| format!("%flag = atomic.load %local [scope(workgroup){semantics}]");
    let sequential = ", semantics(sequential|shared)";
    assert_eq!(races_of_handover([&store(sequential), "", &load(sequential)]), 0);
    assert_eq!(races_of_handover([&store(sequential), "", &load(", semantics(acquire|shared)")]), 1);
    for (order, count) in [("sequential", 0), ("acquire_release", 1)] {
        let fence = format!("\nbarrier [scope(workgroup), semantics({order}|shared)]\n");
        assert_eq!(races_of_handover([&(fence.clone() + &store("")), "", &(load("") + &fence)]), count);
    }
}

#[test]
fn the_hazards_and_kernels_have_no_false_race() {
    for case in [hazards(), kernels()].concat() {
        let (module, job) = (tepui::read(&to_bytes(&case.spirv())).unwrap(), case.job());
        let targets: Vec<_> = races(&module, &job, None).into_iter().map(|race| race.target).collect();
        // This kernel does read a counter while others add to it.
        let real = case.path().ends_with("groups.spvasm").then_some("byte 0 of global variable `calls`");
        assert_eq!(targets, real.as_slice(), "{}", case.path().display());
    }
}
