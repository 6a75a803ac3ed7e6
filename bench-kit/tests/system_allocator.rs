//! A program of its own, since the other tests install the counting allocator.

mod support;

use tepui_bench::{Corpus, PassBenchmark};

#[test]
fn the_report_says_that_the_heap_was_not_measured() {
    let corpus = Corpus::load(support::SHADERS).unwrap();
    let report = support::run(&PassBenchmark::named("remove-dead-code").unwrap(), &corpus).to_string();
    assert!(report.contains("heap     not measured") && !report.contains("allocations"), "{report}");
}
