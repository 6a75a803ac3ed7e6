//! Exits that SPIR-V lacks are rewritten, and then run on the driver as they do in the interpreter.

use tepui_ir::Module;
use tepui_spirv_back::write;
use tepui_spirv_front::read_words;
use tepui_testing::{Buffer, Features, Job, LayoutRules, RandomProgram, assert_valid, driver, seeds_or};

const FAR_EXITS: &str = r#"tepui 1
struct $Out block { words: array<u32, stride(4)> [offset(0)] }
var @out: ssbo $Out [binding(0, 0)]
var @index: input u32 [built_in(LocalInvocationIndex)]
entry compute "main" @main [workgroup_size(6, 1, 1)]

fn @main() {
  %index = deref.var @index
  %id = load %index
  %result: u32 = ^if: if true {
    %sum: u32 = ^outer: loop (%i: u32 = 0) {
      ^inner: loop {
        %key = iadd %id, %i
        ^switch: switch %key {
          case 0 { continue ^outer, 10 }
          case 1 { break ^outer, 100 }
          case 2 { break ^if, 200 }
          case 3 {
            loop { break ^switch }
            unreachable
          }
          case 4 { break ^inner }
          default { break ^outer, %key }
        }
        continue ^outer, 30
      }
      continue ^outer, 40
    } continuing (%next: u32) {
      repeat %next
    }
    %more = iadd %sum, 1000
    yield %more
  } else {
    yield 0
  }
  %out = deref.var @out
  %words = deref.struct %out, 0
  %word = deref.array %words, %id
  store %word, %result
}
"#;

#[test]
fn each_far_exit_carries_its_values() {
    let words = write(&Module::parse(FAR_EXITS).unwrap()).unwrap();
    assert_valid(&words, LayoutRules::Base);
    let outcome = driver::run(&words, &Job::new([Buffer::of_words("out", &[0; 6]).bound_at(0, 0)]));
    assert_eq!(outcome.words("out"), [1010, 1100, 200, 1033, 1044, 1005]);
}

#[test]
fn a_continue_construct_leads_to_its_back_edge_even_where_control_cannot() {
    for dead_end in ["%x: u32 = loop {}", "%x: u32 = if @flag { yield 1 } else { unreachable }"] {
        let text = format!(
            "tepui 1
            @flag = spec_constant true [id(0)]
            entry compute \"main\" @main [workgroup_size(1, 1, 1)]
            fn @main() {{
              loop (%i = 0) {{}} continuing {{
                {dead_end}
                break_if @flag, %x
              }}
            }}"
        );
        assert_valid(&write(&Module::parse(&text).unwrap()).unwrap(), LayoutRules::Base);
    }
}

#[test]
fn random_control_flow_is_written_validly_and_reads_back_with_the_same_results() {
    for seed in seeds_or(0..30) {
        let program = RandomProgram::branching(seed, Features::CALLS | Features::SUBGROUPS);
        let words = write(&program.module).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_valid(&words, LayoutRules::Scalar);
        let again = read_words(&words).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let outcome = tepui_exec::run(&again, &program.job).unwrap();
        outcome.keeps(&program.outcome()).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}
