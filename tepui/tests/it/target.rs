//! What a pipeline makes of the target's costs, budgets and rules.

use tepui::ir::{AluOp, Op};
use tepui::lower::Features;
use tepui::opt::rules::{Rule, RuleSet};
use tepui::{BackEnd, Module, Options, Pipeline, opt};
use tepui_testing::count;

pub(crate) fn optimizing() -> Options {
    let mut options = Options::default();
    options.optimize = true;
    options
}

fn compile(pipeline: &mut Pipeline, text: &str) -> Module {
    let mut module = Module::parse(text).unwrap();
    pipeline.validate_each(true).run(&mut module).unwrap();
    module
}

#[test]
fn runs_of_the_optimizer_share_one_budget_for_each_module() {
    let function = |index| {
        format!(
            "fn @f{index}(%x: u32) -> u32 {{
               %total: u32 = ^loop: loop (%i: u32 = 0, %sum: u32 = %x) [unroll] {{
                 %done = uge %i, 4
                 if %done {{ break ^loop, %sum }}
                 %more = imul %sum, %sum
                 %next = iadd %i, 1
                 continue ^loop, %next, %more
               }} continuing (%j: u32, %kept: u32) {{
                 repeat %j, %kept
               }}
               return %total
             }}\n"
        )
    };
    let text = format!("tepui 1\n{}", (0..16).map(function).collect::<String>());
    let mut options = optimizing();
    options.optimizer.unroll_growth = 100;
    let once = count(&compile(&mut Pipeline::standard(options.clone()), &text), Op::Loop);
    assert!(0 < once && once < 16, "{once}");

    let mut twice = Pipeline::standard(options);
    twice.push_named("optimize").unwrap();
    for _module in 0..2 {
        assert_eq!(count(&compile(&mut twice, &text), Op::Loop), once);
    }
}

#[test]
fn late_rules_wait_for_the_last_run_of_the_optimizer() {
    static LATE: &[Rule] = opt::rules! { (IAdd a a) => (Shl a 1); };
    let mut options = optimizing();
    options.optimizer.rules = RuleSet::new().with_late(LATE).unwrap();
    let mut by_hand = Pipeline::new(options.clone());
    by_hand.push_named("optimize").unwrap().push_named("optimize").unwrap();
    options.legalize = Features::SCALARIZE.into();

    for pipeline in [by_hand, Pipeline::standard(options)] {
        let mut module =
            Module::parse("tepui 1 fn @f(%x: u32) -> u32 { %y = iadd %x, %x  return %y }").unwrap();
        let mut shifts = Vec::new();
        pipeline.run_observed(&mut module, |report| shifts.push(count(report.module, AluOp::Shl))).unwrap();
        assert_eq!((shifts.pop(), shifts.iter().sum()), (Some(1), 0));
    }
}

const CHOICE: &str = "tepui 1
    fn @f(%c: bool, %x: vec2<u32>) -> vec2<u32> {
      %r: vec2<u32> = if %c {
        %square = imul %x, %x
        yield %square
      } else {
        yield %x
      }
      return %r
    }";

#[test]
fn the_target_says_which_ifs_become_selects() {
    for (cost, selects) in [(0, 0), (1, 1)] {
        let mut options = optimizing();
        options.optimizer.select_cost = cost;
        assert_eq!(count(&compile(&mut Pipeline::standard(options), CHOICE), AluOp::Select), selects);
    }
}

#[test]
fn only_spirv_keeps_a_rounded_conversion_whole() {
    let text = "tepui 1 fn @f(%x: vec2<f32>) -> vec2<f16> { %y: vec2<f16> = fconvert %x [rounding(toward_zero)]  return %y }";
    for (back_end, conversions) in [(None, 1), (Some(BackEnd::default()), 2)] {
        let mut options = Options::default();
        (options.legalize, options.back_end) = (Features::SCALARIZE.into(), back_end);
        assert_eq!(count(&compile(&mut Pipeline::standard(options), text), AluOp::FConvert), conversions);
    }
}

#[test]
fn the_optimizer_leaves_nothing_that_the_target_lacks() {
    let shift =
        "tepui 1 fn @f(%x: vec2<u32>, %n: u32) -> vec2<u32> { %y: vec2<u32> = shl %x, %n  return %y }";
    // The branch is cheap enough for a select only once the legalizer has expanded the product.
    let choice = "tepui 1
        fn @f(%c: bool, %m: mat2x2<f32>) -> vec2<f32> {
          %column = extract %m, 0
          %r: vec2<f32> = if %c {
            %product: vec2<f32> = matmul %m, %column
            yield %product
          } else {
            yield %column
          }
          return %r
        }";
    for (text, features) in
        [(shift, Features::SCALAR_SHIFTS), (choice, Features::MATRICES | Features::SCALARIZE_SELECTS)]
    {
        let mut options = optimizing();
        options.legalize = features.into();
        let mut module = compile(&mut Pipeline::standard(options), text);
        assert_eq!(count(&module, Op::If), 0, "{module}");
        assert!(!tepui::lower::legalize(&mut module, &features.into()).unwrap().changed(), "{module}");
    }
}

#[test]
fn a_size_unrolls_short_loops_from_the_inside_out() {
    let text = "tepui 1 fn @f(%x: u32) -> u32 {
          %total: u32 = ^outer: loop (%bit: u32 = 8, %sum: u32 = %x) {
            %done = ieq %bit, 0
            if %done { break ^outer, %sum }
            %more: u32 = ^inner: loop (%i: u32 = 0, %part: u32 = %sum) {
              %is_last = uge %i, 3
              if %is_last { break ^inner, %part }
              %square = imul %part, %part
              %next = iadd %i, 1
              continue ^inner, %next, %square
            } continuing (%j: u32, %held: u32) { repeat %j, %held }
            %lower = ushr %bit, 1
            continue ^outer, %lower, %more
          } continuing (%k: u32, %kept: u32) { repeat %k, %kept }
          return %total
        }";
    for (size, loops, products) in [(0, 2, 1), (24, 1, 3), (1024, 0, 12)] {
        let mut options = optimizing();
        options.optimizer.unroll_size = size;
        let module = compile(&mut Pipeline::standard(options), text);
        assert_eq!((count(&module, Op::Loop), count(&module, AluOp::IMul)), (loops, products), "{size}");
    }
}

#[test]
fn a_table_reaches_a_back_end_as_the_bytes_of_constant_data() {
    let text = "tepui 1
        struct $Entry { weight: u8, is_last: bool, wide: u64 }
        fn @f(%i: u32) -> $Entry {
          var @table: array<$Entry, 2>
          %table = deref.var @table
          store %table, array<$Entry, 2>($Entry(u8(7), true, u64(0x100000002)), $Entry(u8(9), false, u64(3)))
          %at = deref.array %table, %i
          %entry = load %at
          return %entry
        }";
    let module = compile(&mut Pipeline::standard(Options::scalar()), text);
    let words = [7u32, 1, 2, 1, 9, 0, 3, 0];
    assert_eq!(tepui::lower::constant_data(&module).unwrap(), words.map(u32::to_le_bytes).concat());
    assert!(!module.all_insts().any(|inst| matches!(module.op(inst), Op::StoreAt(..))), "{module}");
}

#[test]
fn rules_apply_to_every_copy_of_an_unrolled_loop() {
    let text = "tepui 1 fn @f(%x: f32) -> f32 {
          %last: f32 = ^outer: loop (%i: u32 = 0, %y: f32 = %x) [unroll] {
            %done = uge %i, 64
            if %done { break ^outer, %y }
            %z: f32 = ^inner: loop (%j: u32 = 0, %w: f32 = %y) [unroll] {
              %is_last = uge %j, 64
              if %is_last { break ^inner, %w }
              %less = fsub %w, 3.0
              %size = fabs %less
              %next = iadd %j, 1
              continue ^inner, %next, %size
            } continuing (%k: u32, %held: f32) { repeat %k, %held }
            %later = iadd %i, 1
            continue ^outer, %later, %z
          } continuing (%l: u32, %kept: f32) { repeat %l, %kept }
          return %last
        }";
    assert_eq!(count(&compile(&mut Pipeline::standard(Options::scalar()), text), AluOp::FAdd), 4096);
}

#[test]
fn only_cooperative_matrices_need_the_size_of_a_subgroup() {
    let mut options = Options::scalar();
    options.back_end.as_mut().unwrap().subgroup_size = None;
    options.legalize = options.legalize.without_features(Features::FLOAT_DIVISION);
    let mut module = tepui::read(include_bytes!("../../../shaders/particles.spv")).unwrap();
    Pipeline::standard(options).run(&mut module).unwrap();
    assert!(!module.all_insts().any(|inst| module.op(inst).is_deref()));
}
