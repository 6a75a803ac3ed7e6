//! Recursion that never runs, calls that are hard to inline, and very many entry points.

use tepui::ir::Op;
use tepui_testing::{LayoutRules, assert_valid, compile_glsl, disassemble, read_spirv};

use super::{Shader, assert_lowered_gives};
use crate::limits::lines;

#[test]
fn recursion_that_no_entry_point_reaches_is_dropped() {
    let shader = Shader {
        capabilities: "Shader",
        declarations: "%again = OpFunction %void None %action
            %start = OpLabel
            %inner = OpFunctionCall %void %again
            OpReturn
            OpFunctionEnd
            %set = OpFunction %void None %action
            %begin = OpLabel
            %q = OpAccessChain %to_word %buf %u0 %u0
            OpStore %q %u4
            OpReturn
            OpFunctionEnd",
        body: "%outer = OpFunctionCall %void %set",
        ..Shader::default()
    };
    assert_lowered_gives(&shader.valid(), &[0], &[4]);
}

#[test]
fn a_function_that_discards_is_inlined_in_a_continue_construct() {
    let source = "#version 450
        layout(binding = 0) buffer B { int limit; int sum; };
        void check(int i) { if (i > limit) discard; }
        int next(int i) { check(i); return i + 1; }
        void main() {
            for (int i = 0; i < 9; i = next(i)) { if (i == 1) continue; if (i == 7) break; sum += i; }
            int j = 0;
            do { sum += 100; } while ((j = next(j)) < 3);
        }";
    let original = read_spirv(&compile_glsl("frag", source));
    for optimize_first in [false, true] {
        let (mut module, options) = (original.clone(), Default::default());
        if optimize_first {
            tepui::opt::optimize(&mut module, &options).unwrap();
        }
        tepui::opt::inline_all_functions(&mut module, &options).unwrap();
        module.validate().unwrap();
        let words = tepui::write(module).unwrap();
        assert_valid(&words, LayoutRules::Base);
        let module = read_spirv(&words);
        assert!(!module.all_insts().any(|inst| matches!(module.op(inst), Op::Call(_))));
        for (limit, sum) in [(20, 320), (3, 9)] {
            let job = tepui_exec::Job::parse(&format!(
                r#"{{"buffers": [{{"name": "b", "binding": 0, "u32": [{limit}, 0]}}],
                    "expect": [{{"name": "b", "u32": [{limit}, {sum}]}}]}}"#
            ));
            let job = job.unwrap();
            tepui_exec::run(&module, &job).and_then(|outcome| outcome.check(&job)).unwrap();
        }
    }
}

#[test]
fn each_of_many_entry_points_keeps_its_own_size_and_interface() {
    let entry = "var @v#: private u32
        entry compute \"e#\" @e# [workgroup_size(1#, 1, 1)]
        fn @e#() { %v = deref.var @v#\n store %v, 1\n call @common()\n call @common() }";
    let text = format!(
        "tepui 1\nspirv 1.4\nvar @all: private u32\nfn @common() {{ %v = deref.var @all\n store %v, 2 }}\n{}",
        lines(50, entry)
    );
    let words = tepui::write(tepui::read(text.as_bytes()).unwrap()).unwrap();
    assert_valid(&words, LayoutRules::Base);
    let listing = disassemble(&tepui::write(read_spirv(&words)).unwrap());
    for index in 1..50 {
        assert!(listing.contains(&format!("\"e{index}\" %v{index} %all\n")), "{listing}");
        assert!(listing.contains(&format!("%e{index} LocalSize 1{index} 1 1\n")), "{listing}");
    }
}

#[test]
fn a_call_that_must_stay_is_refused_for_its_own_cause() {
    let text = "tepui 1
        entry compute \"main\" @main [workgroup_size(1, 1, 1)]
        fn @f() { var @local: u32\n %local = deref.var @local\n store %local, 1 }
        fn @main() { call @f() }";
    let mut module = tepui::read(text.as_bytes()).unwrap();
    tepui::lower::assign_layout(&mut module, tepui::ir::Modes::FUNCTION, &Default::default()).unwrap();
    let error = tepui::opt::inline_all_functions(&mut module, &Default::default()).unwrap_err().to_string();
    assert!(error.contains("whose locals have been laid out"), "{error}");
}
