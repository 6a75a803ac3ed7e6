//! Whole shaders through the LLVM back end: run against their jobs and the interpreter, and compiled for both GPUs.
//!
//! The tests that need an NVIDIA GPU are in `on_nvidia`, and run with `--ignored`.

mod arithmetic;
mod command;

use tepui::Module;
use tepui::exec::{Buffer, Job, Outcome};
use tepui_example_llvm::{Error, Triple, assemble, compile, run};
use tepui_testing::tools::{self, llvm_program};
use tepui_testing::{Features, RandomProgram, compile_glsl, hazards, samples, seeds_or, to_bytes};

/// Runs the job natively, and checks that it gives every bit that the interpreter defines.
fn agreed_outcome(triple: Triple, module: &Module, job: &Job) -> Result<Outcome, Error> {
    let mut job = job.clone();
    let (outcome, addresses) = native(triple, module, &job)?;
    // Addresses end up in buffers, so the interpreter must use the device's.
    job.buffers.iter_mut().zip(addresses).for_each(|(buffer, address)| buffer.address = Some(address));
    job.subgroup_size = triple.subgroup_size();
    outcome.keeps(&tepui::exec::run(module, &job)?)?;
    Ok(outcome)
}

fn native(triple: Triple, module: &Module, job: &Job) -> Result<(Outcome, Vec<u64>), Error> {
    let compiler = llvm_program(if triple == Triple::Host { "clang" } else { "llc" });
    // SAFETY: These shaders keep to their buffers.
    let ran = unsafe { run(&compile(module.clone(), triple, job)?, job, &compiler)? };
    Ok((ran.outcome, ran.addresses))
}

fn read(words: &[u32]) -> Module {
    tepui::read(&to_bytes(words)).unwrap()
}

fn glsl(source: &str) -> Module {
    read(&compile_glsl("comp", &format!("#version 460\n{source}")))
}

fn words(bindings: &[&[u32]]) -> Job {
    let buffer =
        |(words, at): (&&[u32], u32)| Buffer::of_words(format!("buffer {at}"), words).bound_at(0, at);
    Job::new(bindings.iter().zip(0..).map(buffer))
}

/// The back end runs compute shaders on buffers, with IEEE 754's default modes.
fn features() -> Features {
    Features::all() - Features::IMAGES - Features::STAGE_IO - Features::FLOAT_MODES
}

fn check_hazards(triple: Triple) {
    for case in hazards() {
        let (module, job) = (read(&case.spirv()), case.job());
        // These two expect the values of a subgroup of 8 or more. `check_subgroups` covers subgroups of 1.
        if triple == Triple::Host && case.path().file_name().unwrap().to_string_lossy().starts_with("ballot-")
        {
            continue;
        }
        let checked = native(triple, &module, &job).and_then(|(outcome, _)| Ok(outcome.check(&job)?));
        checked.unwrap_or_else(|error| panic!("{}: {error}", case.path().display()));
    }
}

fn check_random_programs(triple: Triple, count: u64, generate: impl Fn(u64) -> RandomProgram) {
    for seed in seeds_or(0..count) {
        let RandomProgram { module, mut job } = generate(seed);
        job.robust_buffer_access = seed % 4 == 3;
        agreed_outcome(triple, &module, &job)
            .unwrap_or_else(|error| panic!("{module}\n{error}\nseed {seed}"));
    }
}

/// Each workgroup reverses its part through shared memory, and every invocation counts itself.
fn check_barriers_and_atomics(triple: Triple) {
    let module = glsl(
        "layout(local_size_x = 8, local_size_y = 4, local_size_z = 2) in;
        layout(binding = 0) buffer Data { uint data[]; };
        layout(binding = 1) buffer Totals { uint count; uint most; uint swapped; };
        shared uint tile[64];
        void main() {
            uvec3 id = gl_WorkGroupID, size = gl_NumWorkGroups;
            uint own = gl_LocalInvocationIndex, at = 64 * ((id.z * size.y + id.y) * size.x + id.x) + own;
            tile[own] = data[at];
            barrier();
            data[at] = tile[63 - own];
            for (uint i = 0; i < 100; i++) atomicAdd(count, 1);
            atomicMax(most, at);
            for (uint seen = 0, old; (old = atomicCompSwap(swapped, seen, seen + 2)) != seen;) seen = old;
        }",
    );
    let mut job = words(&[&Vec::from_iter(0..768), &[0; 3]]);
    job.workgroups = [3, 2, 2];
    let (outcome, _) = native(triple, &module, &job).unwrap();
    assert_eq!(outcome.buffers[0].words(), Vec::from_iter((0..768).map(|at| at ^ 63)));
    assert_eq!(outcome.buffers[1].words(), [76_800, 767, 1536]);
}

/// Its second subgroup is not full, and lanes leave the loop by `break` and `continue` from inside divergent code.
const SUBGROUPS: &str = "
    #extension GL_KHR_shader_subgroup_arithmetic : require
    #extension GL_KHR_shader_subgroup_ballot : require
    #extension GL_KHR_shader_subgroup_shuffle : require
    #extension GL_EXT_shader_explicit_arithmetic_types : require
    #extension GL_EXT_shader_subgroup_extended_types_int64 : require
    #extension GL_EXT_shader_subgroup_extended_types_float16 : require
    layout(local_size_x = 44) in;
    layout(binding = 0) buffer Data { uint data[]; };
    shared uint tile[44];
    void main() {
        uint own = gl_LocalInvocationIndex, x = data[own], other = gl_SubgroupInvocationID ^ min(3, gl_SubgroupSize - 1);
        tile[own] = x;
        subgroupBarrier();
        uint digest = tile[gl_SubgroupID * gl_SubgroupSize + other] + gl_NumSubgroups;
        digest += uint(subgroupShuffle(uint64_t(x) << 20, other) >> 25) + uint(subgroupShuffle(x % 3 == 0, other));
        digest += uint(subgroupShuffle(float16_t(own), other)) + uint(subgroupShuffle(double(x), other));
        for (uint round = 0; round < 6; round++) {
            uint bits = x >> (3 * round);
            if ((bits & 1) != 0) {
                digest = 31 * digest + subgroupBallot(true).x;
                if ((bits & 6) == 0) { digest += subgroupAdd(own); break; }
                if ((bits & 2) == 0) continue;
                digest ^= subgroupInclusiveAdd(x);
            }
            digest = 31 * digest + subgroupBallot((bits & 4) != 0).x + subgroupBroadcastFirst(own);
        }
        data[own] = digest + subgroupMax(x);
    }";

fn check_subgroups(triple: Triple) {
    let job = words(&[&Vec::from_iter((1..=44u32).map(|own| own.wrapping_mul(0x9e37_79b9) >> 7))]);
    agreed_outcome(triple, &glsl(SUBGROUPS), &job).unwrap();
}

fn check_tables_and_scratch(triple: Triple) {
    let module = glsl(&format!(
        "layout(local_size_x = 8) in;
        layout(binding = 0) buffer Data {{ uint data[]; }};
        const uint squares[64] = {{ {} }};
        void main() {{
            uint x = data[gl_LocalInvocationIndex], own[200];
            for (uint i = 0; i <= x; i++) own[i] = squares[i % 64];
            data[gl_LocalInvocationIndex] = own[x / 2];
        }}",
        Vec::from_iter((0..64).map(|i| (i * i).to_string())).join(", ")
    ));
    let job = words(&[&[0, 2, 7, 20, 126, 128, 131, 199]]);
    let text = compile(module.clone(), triple, &job).unwrap().text;
    assert!(text.contains("@constant_data = ") && text.contains("alloca [800 x i8]"), "{text}");
    assert_eq!(native(triple, &module, &job).unwrap().0.buffers[0].words(), [0, 1, 9, 100, 3969, 0, 1, 1225]);
}

fn check_cooperative_matrices(triple: Triple) {
    if !tools::are_recent("cooperative matrices in the LLVM back end") {
        return;
    }
    let module = glsl(&format!(
        "// Version: 1.6
        #extension GL_KHR_cooperative_matrix : require
        #extension GL_KHR_memory_scope_semantics : require
        layout(local_size_x = {}) in;
        layout(binding = 0) buffer Data {{ uint data[]; }};
        void main() {{
            coopmat<uint, gl_ScopeSubgroup, 8, 8, gl_MatrixUseA> a;
            coopmat<uint, gl_ScopeSubgroup, 8, 8, gl_MatrixUseB> b;
            coopMatLoad(a, data, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
            coopMatLoad(b, data, 64, 8, gl_CooperativeMatrixLayoutRowMajor);
            coopMatStore(coopMatMulAdd(a, b, coopmat<uint, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>(5)),
                         data, 128, 8, gl_CooperativeMatrixLayoutRowMajor);
        }}",
        triple.subgroup_size()
    ));
    let (outcome, _) = native(triple, &module, &words(&[&Vec::from_iter(0..192)])).unwrap();
    let product = |at: u32| 5 + (0..8).map(|k| (at / 8 * 8 + k) * (64 + 8 * k + at % 8)).sum::<u32>();
    assert_eq!(outcome.buffers[0].words()[128..], Vec::from_iter((0..64).map(product)));
}

/// Declares the tests that run shaders, for one triple.
macro_rules! run_on {
    ($name:ident, $triple:expr, $(#[$attribute:meta])*) => {
        mod $name {
            use super::*;

            #[test] $(#[$attribute])*
            fn hazards_give_their_expected_values() { check_hazards($triple) }

            #[test] $(#[$attribute])*
            fn random_programs_agree_with_the_interpreter() {
                check_random_programs($triple, 8, |seed| RandomProgram::new(seed, features()));
            }

            #[test] $(#[$attribute])*
            fn branching_programs_agree_with_the_interpreter() {
                check_random_programs($triple, 4, |seed| RandomProgram::branching(seed, Features::CALLS | Features::SUBGROUPS));
            }

            #[test] $(#[$attribute])*
            fn barriers_and_atomics_work() { check_barriers_and_atomics($triple) }

            #[test] $(#[$attribute])*
            fn subgroups_reconverge_as_in_the_interpreter() { check_subgroups($triple) }

            #[test] $(#[$attribute])*
            fn tables_and_scratch_work() { check_tables_and_scratch($triple) }

            #[test] $(#[$attribute])*
            fn cooperative_matrices_multiply() { check_cooperative_matrices($triple) }

            #[test] $(#[$attribute])*
            fn arithmetic_agrees_with_the_interpreter() { arithmetic::check($triple) }
        }
    };
}
run_on!(on_host, Triple::Host,);
run_on!(on_nvidia, Triple::Nvptx64, #[ignore = "needs an NVIDIA GPU"]);

#[test]
fn llc_compiles_for_both_gpus() {
    let samples = samples().into_iter().filter(|case| case.path().with_extension("json").exists());
    let mut shaders: Vec<_> = samples.map(|case| (read(&case.spirv()), case.job())).collect();
    shaders.extend(
        [glsl(SUBGROUPS), arithmetic::integers(), arithmetic::floats()].map(|it| (it, Job::default())),
    );
    shaders.extend(
        seeds_or(0..2).map(|seed| RandomProgram::new(seed, features())).map(|it| (it.module, it.job)),
    );
    for (module, job) in shaders {
        for (triple, store) in [(Triple::Amdgcn, "global_store"), (Triple::Nvptx64, "st.global")] {
            let kernel =
                compile(module.clone(), triple, &job).unwrap_or_else(|error| panic!("{module}\n{error}"));
            let assembly = assemble(&kernel, &llvm_program("llc"))
                .unwrap_or_else(|error| panic!("{}\n{error}", kernel.text));
            assert!(assembly.contains(store), "{assembly}");
        }
    }
}

#[test]
fn only_divergent_code_around_a_subgroup_operation_tracks_the_mask() {
    let votes = |body: &str| {
        let module = glsl(&format!(
            "#extension GL_KHR_shader_subgroup_shuffle : require
            layout(local_size_x = 32) in;
            layout(binding = 0) buffer Data {{ uint data[]; }};
            void main() {{ uint own = gl_LocalInvocationIndex, x = data[own]; {body} data[own] = x; }}"
        ));
        compile(module, Triple::Nvptx64, &Job::default()).unwrap().text.matches("vote.ballot.sync").count()
    };
    // One vote finds the lanes that exist. A divergent `if` takes two more.
    assert_eq!(votes("if (gl_WorkGroupID.x > 1) x = subgroupShuffleXor(x, 1);"), 1);
    assert_eq!(votes("if (x > 1) data[32 + own] = 1; x = subgroupShuffleXor(x, 1);"), 1);
    assert_eq!(votes("if (x > 1) x = subgroupShuffleXor(x, 1);"), 3);
}

#[test]
fn what_the_back_end_lacks_is_refused() {
    let refusal = |text: &str| {
        compile(Module::parse(text).unwrap(), Triple::Host, &Job::default()).unwrap_err().to_string()
    };
    let rounded = refusal(
        r#"tepui 1
        struct $Data block { x: f32 [offset(0)] }
        var @data: ssbo $Data [binding(0, 0)]
        entry compute "main" @main [workgroup_size(1, 1, 1)]
        fn @main() {
          %data = deref.var @data
          %place = deref.struct %data, 0
          %x = load %place
          %square = fmul %x, %x [rounding(toward_zero)]
          store %place, %square
          return
        }"#,
    );
    assert!(rounded.contains("fmul") && rounded.contains("directed rounding"), "{rounded}");
    let large = refusal(r#"tepui 1 entry compute "main" @main [workgroup_size(64, 32, 1)] fn @main() {}"#);
    assert!(large.contains("not 64 by 32 by 1"), "{large}");
}
