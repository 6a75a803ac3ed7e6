//! Times the explorer on locks for four invocations, and on a 4x4 tiled matrix product.
//!
//! Each case must be settled, by a complete search or by a race, and give the right verdict.

use criterion::Criterion;
use tepui::exec::{Buffer, Job};
use tepui::memory_model::{Model, Options, Subject, explore};
use tepui_testing::{compile_glsl_with_lines, to_bytes};

const TILED_PRODUCT: &str = include_str!("../../memory-model/samples/tiled-product.comp");
const TILED_PRODUCT_JOB: &str = include_str!("../../memory-model/samples/tiled-product.json");

/// The name of each lock, and the code that takes and frees it.
const LOCKS: [(&str, &str, &str); 4] = [
    ("compare-exchange", "while (atomicCompSwap(lock, 0u, 1u, SCOPE, ACQUIRE, 0, 0) != 0u) {}", "0u"),
    ("exchange", "while (atomicExchange(lock, 1u, SCOPE, ACQUIRE) != 0u) {}", "0u"),
    (
        "test-and-test-and-set",
        "do { while (atomicLoad(lock, SCOPE, 0, 0) != 0u) {} } while (atomicExchange(lock, 1u, SCOPE, ACQUIRE) != 0u);",
        "0u",
    ),
    (
        "ticket",
        "uint ticket = atomicAdd(next, 1u, SCOPE, 0, 0); while (atomicLoad(lock, SCOPE, ACQUIRE) != ticket) {}",
        "ticket + 1u",
    ),
];

/// Four invocations that each add `step` to a count under a lock.
fn locked_count(take: &str, freed: &str, step: &str) -> String {
    format!(
        "#version 450
        #extension GL_KHR_memory_scope_semantics : require
        #pragma use_vulkan_memory_model
        #define SCOPE gl_ScopeWorkgroup
        #define ACQUIRE gl_StorageSemanticsBuffer, gl_SemanticsAcquire
        layout(local_size_x = 4) in;
        layout(binding = 0) workgroupcoherent buffer Words {{ uint lock, next, count; }};
        void main() {{
            {take}
            count += {step};
            atomicStore(lock, {freed}, SCOPE, gl_StorageSemanticsBuffer, gl_SemanticsRelease);
        }}"
    )
}

fn time(criterion: &mut Criterion, name: &str, source: &str, job: &Job, is_racy: bool) {
    let module = tepui::read(&to_bytes(&compile_glsl_with_lines("comp", source))).unwrap();
    let (subject, model, mut options) =
        (Subject::new(module, job.clone()), Model::vulkan(), Options::default());
    options.stop_at_first_race = true;
    let settle = || {
        let report = explore(&subject, &model, &options).unwrap();
        assert_eq!(
            (!report.races.is_empty(), report.completeness.is_complete()),
            (is_racy, !is_racy),
            "{name}"
        );
    };
    criterion
        .benchmark_group("explorer")
        .sample_size(10)
        .bench_function(name, |bencher| bencher.iter(settle));
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    let job = Job::new([Buffer::of_words("words", &[0; 3]).bound_at(0, 0)]);
    for (name, take, freed) in LOCKS {
        let source = locked_count(take, freed, "1u");
        time(criterion, &format!("{name}-lock"), &source, &job, false);
        // Invocations that read their ids are not alike, so symmetry does not help.
        let with_ids = locked_count(take, freed, "gl_LocalInvocationIndex");
        time(criterion, &format!("{name}-lock-with-ids"), &with_ids, &job, false);
        let in_shared_memory = source
            .replace(
                "{ uint lock, next, count; };",
                "{ uint unused, spare, count; }; shared uint lock, next;",
            )
            .replace("gl_StorageSemanticsBuffer", "gl_StorageSemanticsBuffer | gl_StorageSemanticsShared")
            .replace("main() {", "main() { if (gl_LocalInvocationIndex == 0u) lock = next = 0u; barrier();");
        time(criterion, &format!("{name}-lock-in-shared-memory"), &in_shared_memory, &job, false);
        let relaxed = source.replace("gl_StorageSemanticsBuffer, gl_SemanticsRelease", "0, 0");
        time(criterion, &format!("{name}-lock-without-release"), &relaxed, &job, true);
    }

    let job = Job::parse(TILED_PRODUCT_JOB).unwrap();
    time(criterion, "tiled-product", TILED_PRODUCT, &job, false);
    for state in ["full", "free"] {
        let source = TILED_PRODUCT.replace(&format!("barrier(); // The tiles are {state}."), "");
        time(criterion, &format!("tiled-product-before-tiles-are-{state}"), &source, &job, true);
    }
    criterion.final_summary();
}
