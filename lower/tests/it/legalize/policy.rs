//! The names of features, and the callback.

use tepui_ir::{AluOp, Module, Op, Type};
use tepui_lower::{Features, Target, legalize};

#[test]
fn features_go_by_name() {
    let features: Features = "scalarize, split-int64".parse().unwrap();
    assert_eq!(features, Features::SCALARIZE | Features::SPLIT_INT64);
    assert_eq!(features.to_string(), "scalarize,split-int64");
    assert_eq!(Features::all().to_string().parse(), Ok(Features::all()));
    let error = "splats,scalarise".parse::<Features>().unwrap_err().to_string();
    assert!(error.starts_with("no feature is named `scalarise`; there are scalarize, "), "{error}");
}

#[test]
fn a_policy_picks_the_lanes_of_each_operation() {
    let text = "tepui 1
        fn @f(%h: vec5<f16>, %s: vec3<f32>, %i: vec2<u32>) {
          %a = fadd %h, %h
          %b = fadd %s, %s
          %c = uadd_sat %i, %i
          %d = usub_sat %i, %i
          call @sink(%a, %b, %c, %d)
          return
        }
        fn @sink(%a: vec5<f16>, %b: vec3<f32>, %c: vec2<u32>, %d: vec2<u32>) { return }";
    let mut module = Module::parse(text).unwrap();
    let target =
        Target::new(Features::SATURATING).with_policy(|module, inst, choice| match module.op(inst) {
            Op::Alu(AluOp::FAdd) => {
                let is_half = module.types().scalar(module.type_of(module.result(inst))) == Type::F16;
                choice.lanes = if is_half { 2 } else { 1 };
            }
            Op::Alu(AluOp::UAddSat) => choice.features -= Features::SATURATING,
            _ => {}
        });
    legalize(&mut module, &target).unwrap();
    module.validate().unwrap();
    let lanes = |op: AluOp| -> Vec<u32> {
        let insts = module.all_insts().filter(|&inst| module.op(inst) == op.into());
        insts.map(|inst| module.types().lanes(module.type_of(module.result(inst)))).collect()
    };
    assert_eq!(lanes(AluOp::FAdd), [2, 2, 1, 1, 1, 1]);
    assert_eq!(lanes(AluOp::UAddSat), [2]);
    assert!(lanes(AluOp::USubSat).is_empty());
}

#[test]
fn a_policy_cannot_set_opposite_features_against_each_other() {
    let text = "tepui 1 fn @f(%x: f32) -> f32 { %q = fdiv 1.0, %x  %r = nclamp %q, 0.0, 1.0  return %r }";
    let (makes, expands) =
        (Features::FLOAT_DIVISION | Features::UNIT_CLAMPS, Features::RECIPROCAL | Features::SATURATE);
    for features in [makes, expands] {
        let target = Target::new(features).with_policy(|module, inst, choice| {
            let is_made = matches!(module.op(inst), Op::Alu(AluOp::Reciprocal | AluOp::Saturate));
            choice.features = if is_made { expands } else { makes };
        });
        let mut module = Module::parse(text).unwrap();
        assert_eq!(legalize(&mut module, &target).unwrap().changed(), features == makes);
    }
}
