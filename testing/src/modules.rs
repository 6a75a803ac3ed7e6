//! Makes, converts and counts modules, for tests that expect no error.

use tepui_exec::{Job, Outcome};
use tepui_ir::{Module, Op};

use crate::{LayoutRules, assert_valid, assert_valid_kernel};

/// The module of some IR text.
#[track_caller]
pub fn parse(text: &str) -> Module {
    Module::parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// The module of some SPIR-V.
#[track_caller]
pub fn read_spirv(words: &[u32]) -> Module {
    tepui_spirv_front::read_words(words).unwrap_or_else(|error| panic!("{error}"))
}

/// The module written as SPIR-V, which spirv-val must take, and read back. A kernel is held to no layout rules.
#[track_caller]
pub fn through_spirv(module: &Module, rules: LayoutRules) -> Module {
    module.validate().unwrap_or_else(|error| panic!("{error}\n{module}"));
    let words = tepui_spirv_back::write(module).unwrap_or_else(|error| panic!("{error}\n{module}"));
    if module.is_kernel() {
        assert_valid_kernel(&words)
    } else {
        assert_valid(&words, rules)
    }
    read_spirv(&words)
}

/// Runs a job in the interpreter, which must find nothing to warn of.
#[track_caller]
pub fn run_cleanly(module: &Module, job: &Job) -> Outcome {
    let outcome = tepui_exec::run(module, job).unwrap_or_else(|error| panic!("{error}\n{module}"));
    assert!(outcome.warnings.is_empty(), "{}\n{module}", outcome.warnings[0]);
    outcome
}

/// How many instructions have this op.
pub fn count(module: &Module, op: impl Into<Op>) -> usize {
    let op = op.into();
    count_if(module, |it| it == op)
}

/// How many instructions have an op that passes the test.
pub fn count_if(module: &Module, test: impl Fn(Op) -> bool) -> usize {
    module.all_insts().filter(|&inst| test(module.op(inst))).count()
}
