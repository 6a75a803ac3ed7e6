//! A driver's own ops are split as arithmetic is, and never widened.

use tepui_exec::{Buffer, Intrinsics, Job, Program};
use tepui_ir::{LaneType::AnyInt, Module, eval::OwnOp};
use tepui_lower::{Features, Target, legalize};

static DISTANCE: OwnOp =
    OwnOp::new("distance", &[AnyInt; 2], AnyInt, |lane| Some(lane.signed(0).abs_diff(lane.signed(1))));

const DECLARATION: &str = "tepui 1 intrinsic #distance(_, _) [pure, signature(int, int) -> int]";

#[test]
fn an_own_op_is_scalarized() {
    let text = r#"
        struct $Data block { a: vec2<i32> [offset(0)], b: vec2<i32> [offset(8)] }
        var @data: ssbo $Data [binding(0, 0)]
        entry compute "main" @main [workgroup_size(1, 1, 1)]
        fn @main() {
          %data = deref.var @data
          %a_at = deref.struct %data, 0
          %b_at = deref.struct %data, 1
          %a = load %a_at
          %b = load %b_at
          %distance = #distance(%a, %b)
          store %a_at, %distance
          return
        }"#;
    let mut module = Module::parse(&format!("{DECLARATION}{text}")).unwrap();
    legalize(&mut module, &Target::new(Features::SCALARIZE_ARITHMETIC)).unwrap();
    module.validate().unwrap();
    assert_eq!(module.to_string().matches("= #distance(").count(), 2);

    let job = Job::new([Buffer::of_words("data", &[u32::MAX, 9, 4, 2]).bound_at(0, 0)]);
    let outcome = Program::new(&module, &job).unwrap().run_with(Intrinsics::new().define_ops(&[&DISTANCE]));
    assert_eq!(outcome.unwrap().buffers[0].words(), [5, 7, 4, 2]);
}

#[test]
fn an_own_op_on_a_width_that_the_target_lacks_is_refused() {
    let text = "fn @f(%a: u24, %b: u24) -> u24 { %distance = #distance(%a, %b)\n return %distance }";
    let mut module = Module::parse(&format!("{DECLARATION}\n{text}")).unwrap();
    let error = legalize(&mut module, &Target::new(Features::ODD_WIDTHS)).unwrap_err().to_string();
    assert!(error.contains("a type that the target lacks"), "{error}");
}
