//! `tepui distinguish`.

use crate::Sandbox;

const NO_LOAD_BUFFERING: &str = "include \"vulkan.cat\"\nacyclic po | rf\n";

#[test]
fn what_is_printed_is_a_test_that_litmus_answers_differently_under_the_two_models() {
    let sandbox = Sandbox::new();
    sandbox.write("strict.cat", NO_LOAD_BUFFERING);
    let found = sandbox.run(0, "distinguish vulkan strict.cat --dot witness.dot");
    let stated = ["`vulkan` allows this outcome", "It has 4 events", "up to 6 events", "// rf: "];
    assert!(stated.iter().all(|words| found.text().contains(words)), "{}", found.text());
    assert!(sandbox.read("witness.dot").starts_with(b"digraph"));
    for (model, allows) in [("vulkan", true), ("strict.cat", false)] {
        sandbox.pipe(0, &format!("litmus - --model {model} --json out.json"), &found.stdout);
        assert_eq!(sandbox.json("out.json")["condition"], allows);
    }
}

#[test]
fn options_set_the_bound_and_the_kinds_of_difference() {
    let sandbox = Sandbox::new();
    sandbox.write("strict.cat", NO_LOAD_BUFFERING);
    let cases = [
        ("--events 3 --without rmw,fences", "no test within the bound:\nup to 3 events"),
        ("--events 4 --locations 1 --storage-classes 1", "4 threads, 1 location and 1 storage class"),
        ("--thread-events 1 --threads 2 --without scopes", "(1 in a thread), 2 threads"),
        ("--with aliases", "x2 aliases x"),
        ("--differ-in races", "The models differ in races on no test"),
    ];
    for (options, words) in cases {
        let ran = sandbox.run(0, &format!("distinguish vulkan strict.cat {options}"));
        assert!(ran.text().contains(words), "{options}:\n{}", ran.text());
    }
}

#[test]
fn the_optimizer_and_lowering_break_no_small_program() {
    let ran =
        Sandbox::new().run(0, "distinguish vulkan -O --lower-io --thread-events 2 --without scopes,rmw");
    assert!(ran.text().contains("the passes break no program"), "{}", ran.text());
}

#[test]
fn a_pass_that_is_wrong_for_a_model_gives_a_program_that_explore_calls_unsound() {
    // Under this model a thread cannot read a location twice, so reusing a loaded value gives a new outcome.
    let sandbox = Sandbox::new();
    sandbox.write("odd.cat", "empty ([R]; po; [R]) & loc");
    let found = sandbox.run(1, "distinguish odd.cat -O");
    found.says("the passes break a program");
    sandbox.pipe(1, "explore - --model odd.cat --against -O", &found.stdout).says("`unsound`");
}

#[test]
fn wrong_usage_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.write("strict.cat", NO_LOAD_BUFFERING);
    let cases = [
        ("vulkan", "either a second model, or passes"),
        ("vulkan sc -O", "either a second model, or passes"),
        ("vulkan tso", "there is no model `tso`"),
        ("vulkan sc --events 13", "from 1 to 12, not 13"),
        ("vulkan -O --threads 3", "from 1 to 2, not 3"),
        ("vulkan -O --with aliases", "lacks the feature `aliases`"),
        ("vulkan sc --without luck", "expected one of plain"),
        ("vulkan strict.cat --dot strict.cat", "which is an input"),
    ];
    for (arguments, words) in cases {
        sandbox.run(2, &format!("distinguish {arguments}")).says(words);
    }
}
