//! What a benchmark runs, and what its report says.

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tepui::ir::{self, Stage};
use tepui::spirv::front;
use tepui::{Module, Options, Pipeline, Progress};
use tepui_bench::{Corpus, PassBenchmark};

use crate::support::{SHADERS, run, run_if};

fn shaders() -> Corpus {
    Corpus::load(SHADERS).unwrap()
}

fn one_shader() -> Corpus {
    Corpus::load(format!("{SHADERS}/particles.spv")).unwrap()
}

fn idle(_: &mut Module) -> Result<Progress, ir::Error> {
    Ok(Progress::Unchanged)
}

#[test]
fn setup_runs_once_and_each_run_gets_a_fresh_copy_of_its_result() {
    static SETUPS: AtomicUsize = AtomicUsize::new(0);
    let mut setup = Pipeline::new(Options::default());
    setup.push("count", |_| Ok(Progress::from(SETUPS.fetch_add(1, Relaxed) > 0)));
    let pass = |module: &mut Module| {
        assert!(!tepui::opt::variables_to_ssa(module)?.changed(), "the stated passes have run");
        assert!(!module.entry_points().is_empty(), "no earlier run has emptied this module");
        *module = Module::new();
        Ok(Progress::Changed)
    };
    let benchmark = PassBenchmark::new("empty", pass).after(setup).after_named(["variables-to-ssa"]).unwrap();
    let corpus = one_shader();
    let report = run(&benchmark, &corpus);
    assert!(report.runs >= 10);
    assert_eq!(SETUPS.load(Relaxed), 1);

    let mut input = front::read_words(&corpus.shaders[0].words).unwrap();
    assert!(tepui::opt::variables_to_ssa(&mut input).unwrap().changed());
    assert_eq!(report.instructions(), input.all_insts().count());
}

#[test]
fn finds_the_passes_that_a_pass_asks_for() {
    let report = run(&PassBenchmark::named("guard-accesses").unwrap(), &shaders());
    let radix_scatter = report.taken.iter().find(|it| it.path.ends_with("radix_scatter.spv")).unwrap();
    assert_eq!(radix_scatter.prerequisites, ["assign-layout", "lower-explicit-io"]);
    assert!(report.to_string().contains("needed   assign-layout, lower-explicit-io first"), "{report}");
}

#[test]
fn gives_up_on_a_pass_that_is_never_satisfied() {
    for needed in ["strip-debug-info", "not-in-the-registry"] {
        let benchmark = PassBenchmark::new("picky", move |_| Err(ir::Error::missing_pass("more", needed)));
        let message = run_if("", &benchmark, &shaders()).unwrap_err().to_string();
        assert!(message.starts_with("`picky` takes none of the shaders"), "{message}");
        assert!(
            message.ends_with(&format!("lighting.spv and 4 more: picky: needs more; run `{needed}` first"))
        );
    }
}

#[test]
fn names_the_shaders_that_a_pass_fails_on_and_times_the_rest() {
    let pass = |module: &mut Module| match module.entry_points()[0].stage {
        Stage::Vertex => Err(ir::Error::unsupported("vertices")),
        Stage::Fragment => panic!("a bug"),
        _ => Ok(Progress::Changed),
    };
    let report = run(&PassBenchmark::new("fussy", pass), &shaders()).to_string();
    for expected in [
        "taken    3, ",
        "the pass changed 3\n",
        "refused  2\n",
        "skinning.spv: fussy: not supported: vertices\n",
        "lighting.spv: panicked: a bug\n",
        "more: it lacks SPIR-V's magic number\n",
    ] {
        assert!(report.contains(expected), "{expected:?} is not in:\n{report}");
    }
}

#[test]
#[should_panic(expected = "particles.spv: panicked: worn out")]
fn names_the_shader_if_a_pass_fails_only_while_it_is_timed() {
    let runs = AtomicUsize::new(0);
    let pass = move |module: &mut Module| {
        assert!(runs.fetch_add(1, Relaxed) < 5, "worn out");
        idle(module)
    };
    run(&PassBenchmark::new("flaky", pass), &one_shader());
}

#[test]
fn counts_only_what_the_pass_allocates() {
    let pass = |module: &mut Module| {
        drop(black_box(vec![1_u8; 4096]));
        idle(module)
    };
    let report = run(&PassBenchmark::new("allocate", pass).after_named(["optimize"]).unwrap(), &one_shader());
    let usage = report.taken[0].heap.unwrap();
    assert_eq!([usage.allocations, usage.bytes, usage.peak], [1, 4096, 4096]);
}

#[test]
fn reports_figures_per_instruction_and_by_size() {
    let mut report = run(&PassBenchmark::new("idle", idle), &shaders());
    report.taken.truncate(2);
    (report.runs, report.skipped) = (7, Vec::new());
    for (module, size) in report.taken.iter_mut().zip([10, 990]) {
        (module.path, module.instructions) = (format!("{size}.spv").into(), size as usize);
        module.time = Duration::from_nanos(size * size);
        let usage = module.heap.as_mut().unwrap();
        (usage.allocations, usage.bytes, usage.peak) = (5, 8 * size, 4 * size);
    }
    let expected = "idle
  taken    2, with 1000 IR instructions; the pass changed 0
  time     980.2 ns per instruction (best of 7)
  heap     0.010 allocations and 8.0 bytes per instruction
  peak     3960 bytes, on 990.spv
  growth   time ~ size^2.00, over the largest classes
           instructions   modules   ns per instruction
                   4-15         1                 10.0
               256-1023         1                990.0
";
    assert_eq!(report.to_string(), expected);

    report.taken.pop();
    assert!(report.to_string().contains("growth   unknown"), "{report}");
}

#[test]
fn has_no_report_if_criterion_leaves_it_out() {
    assert!(run_if("another", &PassBenchmark::new("idle", idle), &one_shader()).unwrap().is_none());
}

#[test]
fn refuses_an_unknown_pass() {
    assert_eq!(PassBenchmark::named("optimise").unwrap_err().to_string(), "there is no pass `optimise`");
}
