//! Times the interpreter, per instruction that it runs.

use std::fs;

use criterion::{Criterion, Throughput};
use tepui::Module;
use tepui::exec::{Buffer, Job, run};
use tepui_benches::OWN_SHADERS;
use tepui_testing::files_in;

/// Hashes each word of a buffer, in 20 instructions.
const HASH: &str = r#"tepui 1
struct $Data block { words: array<u32, stride(4)> [offset(0)] }
var @data: ssbo $Data [binding(0, 0)]
var @id: input vec3<u32> [built_in(GlobalInvocationId)]
entry compute "main" @main [workgroup_size(64, 1, 1)]
fn @main() {
  %ids.pointer = deref.var @id
  %ids = load %ids.pointer
  %id = extract %ids, 0
  %data = deref.var @data
  %words = deref.struct %data, 0
  %mine = deref.array %words, %id
  %word = load %mine
  %0 = iadd %word, %id
  %1 = ushr %0, 16
  %2 = ixor %0, %1
  %3 = imul %2, 0x7feb352d
  %4 = ushr %3, 15
  %5 = ixor %3, %4
  %6 = imul %5, 0x846ca68b
  %7 = ushr %6, 16
  %8 = ixor %6, %7
  %is_low = ult %8, %word
  %9 = select %is_low, %8, %0
  store %mine, %9
  return
}"#;

fn time(criterion: &mut Criterion, name: &str, module: &Module, job: &Job) {
    let mut group = criterion.benchmark_group("interpreter");
    group.sample_size(10).throughput(Throughput::Elements(run(module, job).unwrap().steps));
    group.bench_function(name, |bencher| bencher.iter(|| run(module, job)));
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    let mut job = Job::new([Buffer::new("data", vec![7; 4_000_000]).bound_at(0, 0)]);
    job.workgroups[0] = 1_000_000 / 64;
    time(criterion, "a-million-invocations", &Module::parse(HASH).unwrap(), &job);

    for path in files_in(OWN_SHADERS, &["json"]) {
        let job = Job::parse(&fs::read_to_string(&path).unwrap()).unwrap();
        let module = tepui::read(&fs::read(path.with_extension("spv")).unwrap()).unwrap();
        time(criterion, &path.file_stem().unwrap().to_string_lossy(), &module, &job);
    }
    criterion.final_summary();
}
