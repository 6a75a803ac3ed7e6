//! Compares a run that looks for data races with a plain one, in CPU time and in memory, on 64 workgroups of 256.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use cpu_time::ThreadTime;
use tepui::exec::{Buffer, Job, Program};
use tepui::{Options, Pipeline};
use tepui_testing::{compile_glsl, to_bytes};

const WORKGROUPS: u32 = 64;
const INVOCATIONS: usize = 64 * 256;
const ROUNDS: usize = 5;

const PREAMBLE: &str = "#version 450
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#define L gl_LocalInvocationIndex
#define G gl_GlobalInvocationID.x
#define W gl_WorkGroupID.x
#define BUFFERS gl_ScopeDevice, gl_StorageSemanticsBuffer
layout(local_size_x = 256) in;
layout(binding = 0) coherent buffer Input { uint a[]; };
layout(binding = 1) coherent buffer Output { uint o[]; };
shared uint s[512];
";

/// Each has a name, the words of buffers that it touches, and its code.
const SHADERS: [(&str, usize, &str); 10] = [
    ("copy", 2 * INVOCATIONS, "void main() { o[G] = a[G]; }"),
    ("copy-16-words", 32 * INVOCATIONS, "void main() { for (uint k = 0; k < 16; k++) o[k * 16384 + G] = a[k * 16384 + G]; }"),
    (
        "tree-reduction",
        INVOCATIONS + 64,
        "void main() {
           s[L] = a[G];
           barrier();
           for (uint d = 128; d > 0; d /= 2) { if (L < d) s[L] += s[L + d]; barrier(); }
           if (L == 0) o[W] = s[0];
         }",
    ),
    (
        "subgroup-reduction",
        INVOCATIONS + INVOCATIONS / 8,
        "void main() {
           s[L] = a[G];
           for (uint d = 4; d > 0; d /= 2) { subgroupBarrier(); if (L % 8 < d) s[L] += s[L + d]; }
           if (L % 8 == 0) o[G / 8] = s[L];
         }",
    ),
    (
        "tiled-matmul",
        2 * INVOCATIONS,
        "void main() {
           uint x = L % 16, y = L / 16, column = W % 8 * 16 + x, row = W / 8 * 16 + y, sum = 0;
           for (uint t = 0; t < 128; t += 16) {
             s[L] = a[row * 128 + t + x];
             s[256 + L] = a[(t + y) * 128 + column];
             barrier();
             for (uint k = 0; k < 16; k++) sum += s[y * 16 + k] * s[256 + k * 16 + x];
             barrier();
           }
           o[row * 128 + column] = sum;
         }",
    ),
    (
        "histogram",
        INVOCATIONS + 256,
        "void main() { s[L] = 0; barrier(); atomicAdd(s[(a[G] + G * G) % 256], 1u); barrier(); atomicAdd(o[L], s[L]); }",
    ),
    (
        "fenced-scatter",
        INVOCATIONS + 4096,
        "void main() {
           a[G] = 1;
           memoryBarrierBuffer();
           for (uint i = 0; i < 4; i++) { atomicAdd(o[(G * 4 + i) * 2654435761u >> 20], 1u); memoryBarrierBuffer(); }
         }",
    ),
    (
        "buffer-exchange",
        2 * INVOCATIONS,
        "void main() { a[G] = L; memoryBarrierBuffer(); barrier(); o[G] = a[G ^ 255]; }",
    ),
    (
        "chained-scan",
        2 * INVOCATIONS + 128,
        "#pragma use_vulkan_memory_model
         void main() {
           s[L] = a[G];
           barrier();
           for (uint d = 1; d < 256; d *= 2) { uint left = L >= d ? s[L - d] : 0; barrier(); s[L] += left; barrier(); }
           if (L == 0) {
             if (W > 0) while (atomicLoad(o[16384 + 2 * W - 2], BUFFERS, gl_SemanticsAcquire) == 0) {}
             s[256] = W > 0 ? o[16384 + 2 * W - 1] : 0;
             o[16384 + 2 * W + 1] = s[256] + s[255];
             atomicStore(o[16384 + 2 * W], 1u, BUFFERS, gl_SemanticsRelease);
           }
           barrier();
           o[G] = s[256] + s[L];
         }",
    ),
    (
        "lock-for-all",
        INVOCATIONS + 2,
        "#pragma use_vulkan_memory_model
         void main() {
           while (atomicExchange(o[0], 1u, BUFFERS, gl_SemanticsAcquire) != 0) {}
           o[1] += a[G];
           atomicStore(o[0], 0u, BUFFERS, gl_SemanticsRelease);
         }",
    ),
];

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

/// Counts the bytes in use. There is one thread, so it does without atomic updates, which would distort the times.
struct Counting;

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let live = LIVE.load(Relaxed) + layout.size();
        LIVE.store(live, Relaxed);
        PEAK.store(live.max(PEAK.load(Relaxed)), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.store(LIVE.load(Relaxed) - layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The least CPU time that it takes, and the most bytes.
fn measure(run: impl Fn()) -> (Duration, usize) {
    let before = LIVE.load(Relaxed);
    PEAK.store(before, Relaxed);
    let time = |_| {
        let start = ThreadTime::now();
        run();
        start.elapsed()
    };
    ((0..ROUNDS).map(time).min().unwrap(), PEAK.load(Relaxed) - before)
}

fn main() {
    // Optimized code has the greater share of accesses, and so the worse ratio.
    let mut options = Options::default();
    options.optimize = true;
    println!(
        "| Shader | Plain (ms) | With races (ms) | Ratio | Touched (KiB) | More memory (KiB) |\n|---|--:|--:|--:|--:|--:|"
    );
    for (name, words, code) in SHADERS {
        let mut module = tepui::read(&to_bytes(&compile_glsl("comp", &format!("{PREAMBLE}{code}")))).unwrap();
        Pipeline::standard(options.clone()).run(&mut module).unwrap();
        let buffer = |binding: u32| Buffer::new(binding.to_string(), vec![0; 4 * words]).bound_at(0, binding);
        let mut job = Job::new([0, 1].map(buffer));
        job.workgroups[0] = WORKGROUPS;
        let program = Program::new(&module, &job).unwrap();
        let (plain, plain_bytes) = measure(|| drop(program.run().unwrap()));
        let (watched, watched_bytes) = measure(|| {
            let report = program.find_races(None).unwrap();
            assert!(report.races.is_empty() && report.outcome.is_ok(), "{name}: {:?}", report.races);
        });
        let [plain, watched] = [plain, watched].map(|time| time.as_secs_f64() * 1e3);
        let (ratio, touched, more) =
            (watched / plain, 4 * words / 1024, (watched_bytes - plain_bytes) / 1024);
        println!("| `{name}` | {plain:.1} | {watched:.1} | {ratio:.1} | {touched} | {more} |");
    }
}
