use tepui::ir::{AluOp, Flags, IoFlags, Op, Type};
use tepui::lower::{Features, HandleTable, Precision, fold_conversions, narrow_relaxed, pair_operations};
use tepui::{BackEnd, Module, Options, Pipeline, Progress};
use tepui_exec::Job;
use tepui_testing::{LayoutRules, assert_valid, read_spirv};

use super::{assert_keeps_job, glsl, made_up_job, number_by_table, ops, run_passes};

/// A fragment shader in which all is relaxed unless it says `highp`.
fn shader(body: &str) -> Module {
    let source = format!(
        "#extension GL_EXT_shader_explicit_arithmetic_types : require
         precision mediump float; precision mediump int;
         layout(location = 0) in vec4 a; layout(location = 1) in vec4 b; layout(location = 2) flat in ivec2 n;
         layout(location = 3) in highp vec4 fine;
         layout(location = 0) out vec4 colour; layout(location = 1) out highp ivec2 number;
         layout(binding = 0) uniform mediump sampler2D albedo;
         void main() {{ {body} }}"
    );
    let mut module = glsl("frag", &source);
    run_passes(&mut module, &["variables-to-ssa", "simplify-composites", "remove-dead-code"]).unwrap();
    module
}

/// A job that computes relaxed operations in 16 bits, as the pass must.
fn narrow_job(module: &Module) -> Job {
    let mut job = made_up_job(module).unwrap();
    job.narrow_relaxed = true;
    job
}

/// The type of each result of an op.
fn types_of(module: &Module, op: impl Into<Op> + Copy) -> Vec<String> {
    let results =
        module.all_insts().filter(|&inst| module.op(inst) == op.into()).flat_map(|inst| module.results(inst));
    results.map(|&result| module.types().display(module.type_of(result)).to_string()).collect()
}

/// Narrows the shader, and checks its results before and after it goes through SPIR-V.
#[track_caller]
fn narrowed(body: &str) -> Module {
    let (mut module, mut original) = (shader(body), shader(body));
    let job = narrow_job(&module);
    assert_keeps_job(&mut module, &job, |module| Ok(narrow_relaxed(module, &Precision::default())));
    let words = tepui::write(module.clone()).unwrap();
    assert_valid(&words, LayoutRules::Base);
    assert_keeps_job(&mut original, &job, |module| {
        *module = read_spirv(&words);
        Ok(Progress::Changed)
    });
    module
}

#[test]
fn a_chain_is_converted_only_at_its_ends() {
    let module = narrowed("colour = vec4(normalize(a.xyz * b.w + 0.3), dot(a, b)) / 3.0;");
    assert_eq!(types_of(&module, AluOp::FDiv), ["vec4<f16>"]);
    assert_eq!(
        types_of(&module, AluOp::FConvert).iter().filter(|ty| ty.contains("f32")).count(),
        1,
        "{module}"
    );
    assert!(
        module
            .all_insts()
            .all(|it| !matches!(module.op(it), Op::Alu(_)) || !module.flags(it).contains(Flags::RELAXED))
    );
}

#[test]
fn phis_carry_halves() {
    let module = narrowed(
        "float sum = 0, step = a.x;
         for (highp int i = 0; i < 5; i++) { if (step > 0.25) sum += step; else sum -= b.y; step *= 0.75; }
         switch (n.x) { case 1: sum *= 1.1; case 2: sum += 0.7; break; default: sum = 2; }
         colour = vec4(sum);",
    );
    let constructs = module.all_insts().filter(|&inst| module.op(inst).is_construct());
    let phis =
        |inst| module.regions(inst).iter().flat_map(|&it| module.parameters(it)).chain(module.results(inst));
    let types: Vec<_> = constructs.flat_map(phis).map(|&phi| module.type_of(phi)).collect();
    assert!(types.contains(&Type::F16) && !types.contains(&Type::F32), "{module}");
    assert_eq!(
        types_of(&module, AluOp::FConvert).iter().filter(|ty| ty.contains("f32")).count(),
        1,
        "{module}"
    );
}

#[test]
fn full_precision_stays() {
    let module = narrowed(
        "highp float mixed = fine.x;
         if (a.x > 0.5) mixed = a.y * b.y;
         highp float third = 1.0 / 3.0;
         if (a.y > 0.5) third = a.z * b.z;
         colour = vec4(0); number = floatBitsToInt(vec2(mixed + fine.y, third));
         colour.x = max(a.w, 1e-6);",
    );
    assert_eq!([types_of(&module, AluOp::FAdd), types_of(&module, AluOp::FMax)], [["f32"]; 2]);
    assert_eq!(types_of(&module, AluOp::FMul), ["f16"; 2]);
    assert_eq!(
        narrow_relaxed(&mut shader("colour = vec4(a.xy, b.zw);"), &Precision::default()),
        Progress::Unchanged
    );
}

#[test]
fn integers_are_extended_by_their_type() {
    let module = narrowed(
        "int negative = n.x * -300 - n.y; uint large = uint(n.x) + 40000u; number = ivec2(negative / n.y, large);",
    );
    assert_eq!(
        [AluOp::IMul, AluOp::IAdd, AluOp::SDiv].map(|op| types_of(&module, op)),
        [["i16"], ["u16"], ["i32"]]
    );
}

#[test]
fn the_target_says_what_it_has() {
    let (mut module, mut precision) =
        (shader("colour = sin(a * b); number = n + n.yx;"), Precision::default());
    (precision.integers, precision.has_op) = (false, |op| op != AluOp::Sin);
    let job = narrow_job(&module);
    assert_keeps_job(&mut module, &job, |module| Ok(narrow_relaxed(module, &precision)));
    let types = [AluOp::FMul, AluOp::Sin, AluOp::IAdd].map(|op| types_of(&module, op));
    assert_eq!(types, [["vec4<f16>"], ["vec4<f32>"], ["vec2<i32>"]]);
}

/// Lowers the shader's interface, and folds conversions into it. Returns how many are left.
#[track_caller]
fn conversions_left(body: &str, precision: Precision) -> usize {
    let mut module = shader(body);
    let mut job = made_up_job(&module).unwrap();
    number_by_table(&mut job, &HandleTable::new(&module).unwrap());
    run_passes(&mut module, &["number-values", "lower-stage-io", "lower-handles", "narrow-relaxed"]).unwrap();
    assert_keeps_job(&mut module, &job, |module| Ok(fold_conversions(module, &precision)));
    run_passes(&mut module, &["remove-dead-code"]).unwrap();
    let stored = Module::from_binary(&Module::parse(&module.to_string()).unwrap().to_binary()).unwrap();
    assert!(ops(&stored).any(|op| matches!(op, Op::Io(io) if io.flags.contains(IoFlags::CONVERTED))));
    types_of(&module, AluOp::FConvert).len()
}

#[test]
fn conversions_fold_into_inputs_samples_and_outputs() {
    let body = "colour = texture(albedo, fine.xy) * a * interpolateAtCentroid(b).wzyx / 3.0;";
    assert_eq!(conversions_left(body, Precision::default()), 0);
    for lack in [|it: &mut Precision| it.texels = false, |it: &mut Precision| it.outputs = false] {
        let mut precision = Precision::default();
        lack(&mut precision);
        assert_eq!(conversions_left(body, precision), 1);
    }
    let explicit = "highp vec4 wide = vec4(f16vec3(fine.xyz) * 3.0hf, 1); colour = wide;";
    assert_eq!(conversions_left(explicit, Precision::default()), 0);
}

#[test]
fn a_load_with_a_wide_use_keeps_its_conversion() {
    let body =
        "highp vec4 wide = fine; colour = vec4(f16vec4(wide) * 3.0hf); number = ivec2(wide.xy * 9999.0);";
    assert_eq!(conversions_left(body, Precision::default()), 1);
}

#[test]
fn what_spirv_can_say_is_not_folded() {
    let mut module = narrowed("colour = texture(albedo, fine.xy) * a;");
    assert_eq!(fold_conversions(&mut module, &Precision::default()), Progress::Unchanged);
}

#[test]
fn chains_of_scalars_pair_up() {
    let mut module = shader(
        "f16vec4 v = f16vec4(fine), w = f16vec4(a);
         float16_t x = max(v.x * 2.0hf + w.y, 0.5hf), y = max(v.y * 3.0hf + w.x, 0.75hf);
         float16_t across = (v.y - w.y) / (v.z - w.z);
         colour = vec4(x, y, across, 0);",
    );
    let job = made_up_job(&module).unwrap();
    assert_keeps_job(&mut module, &job, |module| Ok(pair_operations(module, &Precision::default())));
    assert_eq!([AluOp::FMul, AluOp::FAdd, AluOp::FMax].map(|op| types_of(&module, op)), [["vec2<f16>"]; 3]);
    assert_eq!(types_of(&module, AluOp::FSub), ["f16"; 2]);
    assert_valid(&tepui::write(module).unwrap(), LayoutRules::Base);
}

#[test]
fn pairs_survive_a_scalar_back_end() {
    let mut module =
        shader("colour = vec4(a.x * b.x, a.y * b.y, sqrt(a.zw)) + texture(albedo, fine.xy * fine.zw);");
    let mut job = narrow_job(&module);
    number_by_table(&mut job, &HandleTable::new(&module).unwrap());
    let mut options = Options::default();
    (options.optimize, options.legalize) = (true, Features::SCALARIZE.into());
    (options.precision, options.back_end) = (Some(Precision::default()), Some(BackEnd::default()));
    assert_keeps_job(&mut module, &job, |module| Ok(Pipeline::standard(options).run(module).unwrap()));
    let mut products = types_of(&module, AluOp::FMul);
    products.sort();
    assert_eq!(products, ["f32", "f32", "vec2<f16>"], "{module}");
    assert_eq!(
        [types_of(&module, AluOp::FAdd), types_of(&module, AluOp::Sqrt)],
        [["vec2<f16>"; 2], ["f16"; 2]]
    );
    assert_eq!(types_of(&module, AluOp::FConvert), [""; 0], "{module}");
}
