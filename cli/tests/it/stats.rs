//! `tepui stats`.

use crate::Sandbox;

const SQUARES: &str = "tepui 1
    fn @f(%v: vec2<f32>) -> vec2<f32> {
      var @pair: array<vec2<f32>, 3>
      %a = fmul %v, %v
      %b = fmul %v, %v
      %c = fadd %a, %b
      return %c
    }";

/// The words of the first line that starts with `name`, after that.
fn row<'a>(text: &'a str, name: &str) -> Vec<&'a str> {
    text.lines().find(|line| line.starts_with(name)).unwrap().split_whitespace().skip(1).collect()
}

#[test]
fn counts_the_work_that_the_passes_leave() {
    let sandbox = Sandbox::new();
    sandbox.write("a.tep", SQUARES);
    let plain = sandbox.run(0, "stats a.tep");
    let figures =
        ["instructions", "arithmetic", "scratch-bytes", "pressure"].map(|name| row(plain.text(), name)[0]);
    assert_eq!(figures, ["4", "6", "24", "4"]);
    assert_eq!(row(sandbox.run(0, "stats a.tep a.tep -O").text(), "arithmetic"), ["8"]);
}

#[test]
fn compares_two_sets_of_options_on_a_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("a.tep", SQUARES);
    sandbox.write("notes.txt", "no shader");
    let ran = sandbox.run(0, "stats . --baseline= --passes number-values");
    assert_eq!(row(ran.text(), "shaders")[0], "2");
    assert!(
        ran.text().lines().any(|line| line.contains("-33.3%  helped") && line.ends_with("a.tep")),
        "{}",
        ran.text()
    );
    let reversed = sandbox.run(0, "stats a.tep --baseline --passes=number-values");
    assert_eq!(row(reversed.text(), "arithmetic"), ["4", "6", "+50.0%", "0", "1"]);
}

#[test]
fn names_what_it_cannot_count() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.spv", "no shader");
    let ran = sandbox.run(1, "stats .");
    assert_eq!(row(ran.says("bad.spv").says("1 of 2 shaders failed").text(), "shaders"), ["1"]);
    sandbox.run(2, "stats . --baseline=--fast").says("in --baseline").says("--fast");
}

#[test]
fn optimizing_for_size_keeps_a_function_that_is_called_twice() {
    let sandbox = Sandbox::new();
    let steps: String = (0..12).map(|step| format!("%v{} = sin %v{step}\n", step + 1)).collect();
    let caller = "fn @f(%x: f32) -> f32 { %a = call @g(%x)  %b = call @g(%a)  return %b }";
    sandbox.write("a.tep", format!("tepui 1 {caller} fn @g(%v0: f32) -> f32 {{ {steps} return %v12 }}"));
    assert_eq!(row(sandbox.run(0, "stats a.tep -Os --baseline -O").text(), "calls")[..2], ["0", "2"]);
}
