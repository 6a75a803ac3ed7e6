//! Tests of the laboratory on litmus tests. Those on GLSL and on passes are in the `tepui` crate.

mod bad_input;
mod cat;
mod detector;
mod dialects;
mod distinguish;
mod distinguish_passes;
mod forward_progress;
mod hangs;
mod herd;
mod litmus;
mod reductions;
mod search;
mod vulkan;

use tepui_memory_model::{LitmusTest, Model, Options, Report, explore};

const MESSAGE_PASSING: &str = include_str!("../../samples/message-passing.litmus");
const KHRONOS_STYLE: &str = include_str!("../../samples/message-passing.test");
const VULKAN: &str = include_str!("../../models/vulkan.cat");

/// The text of a test. Each thread is `SUBGROUP WORKGROUP QUEUE_FAMILY: LINE; LINE`, or only its lines if it
/// has a workgroup to itself.
fn text_of(declarations: &str, threads: &[impl AsRef<str>], claim: &str) -> String {
    let mut columns = Vec::new();
    for (id, thread) in threads.iter().map(AsRef::as_ref).enumerate() {
        let placed = thread.split_once(": ").filter(|_| thread.starts_with(char::is_numeric));
        let own = format!("0 {id} 0");
        let (place, code) = placed.unwrap_or((&own, thread));
        let [sg, wg, qf] = place.split(' ').collect::<Vec<_>>()[..] else { panic!("no place in {thread}") };
        let mut column = vec![format!("P{id}@sg {sg}, wg {wg}, qf {qf}")];
        column.extend(code.split("; ").map(String::from));
        columns.push(column);
    }
    let row = |row: usize| {
        let cells: Vec<_> = columns.iter().map(|column| column.get(row).map_or("", String::as_str)).collect();
        cells.join(" | ") + " ;\n"
    };
    let rows: String = (0..columns.iter().map(Vec::len).max().unwrap()).map(row).collect();
    format!("Vulkan test\n{{ {declarations} }}\n{rows}{claim}\n")
}

#[track_caller]
fn parse(text: &str) -> LitmusTest {
    LitmusTest::parse("test", text).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn model(text: &str) -> Model {
    Model::parse("model", text).unwrap_or_else(|error| panic!("{error}"))
}

fn report(text: &str, model: &Model) -> Report {
    let report = explore(parse(text).subject(), model, &Options::default()).unwrap();
    assert!(report.completeness.is_complete(), "{}\n{text}", report.completeness);
    report
}

fn outcomes(report: &Report) -> Vec<String> {
    report.outcomes.iter().map(ToString::to_string).collect()
}

/// Whether the test's claim is true, and whether it is race-free.
fn judge(text: &str, model: &Model) -> (bool, bool) {
    let verdict = parse(text).judge(model, &Options::default()).unwrap();
    (verdict.condition.unwrap().holds.unwrap(), verdict.race_free.unwrap().holds.unwrap())
}
