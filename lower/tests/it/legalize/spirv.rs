//! Whatever the builder makes comes out as valid SPIR-V, and gives the same results on a driver.

use fastrand::Rng;
use tepui_ir::{AluOp, Capability, Flags, Module, Type};
use tepui_lower::Features;
use tepui_testing::{Buffer, Job, LayoutRules, driver, seeds_or};

use super::kernel::Kernel;
use super::legalized;
use super::numbers::rows;
use super::operations::{assert_matches_reference, awkward, every_operation, records};
use super::programs::{exact_kernel, random_kernel};

pub(super) fn on_driver(kernel: &Kernel, module: &Module, input: &[u8]) -> Vec<u8> {
    let words = tepui_spirv_back::write(module).unwrap_or_else(|error| panic!("{error}\n{module}"));
    let output = Buffer::new("output", vec![0; kernel.output_size(input)]).bound_at(0, 1);
    let job = Job::new([Buffer::new("input", input.to_vec()).bound_at(0, 0), output]);
    driver::run(&words, &job).bytes("output").to_vec()
}

#[test]
fn random_kernels_are_valid() {
    for seed in seeds_or(0..12) {
        let module = random_kernel(seed).0.module;
        let words = tepui_spirv_back::write(&module).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        tepui_testing::assert_valid(&words, LayoutRules::of(&words));
    }
}

#[test]
fn random_kernels_give_the_same_results() {
    for seed in seeds_or(0..6) {
        let (kernel, input) = exact_kernel(seed);
        let (before, after) =
            (kernel.run(&kernel.module, &input), on_driver(&kernel, &kernel.module, &input));
        kernel.assert_keeps(&before, &after, &[], &format!("seed {seed}"));
    }
}

#[test]
fn a_module_is_held_to_the_widths_that_it_declares() {
    let mut rng = Rng::with_seed(2);
    for bits in [24, 64] {
        let kernel = every_operation(bits, 1);
        let mut module = kernel.module.clone();
        module.environment_mut().capabilities.push(Capability::Shader);
        let words = tepui_spirv_back::write(&module).unwrap();
        tepui_testing::assert_valid(&words, LayoutRules::of(&words));
        assert_eq!(tepui_testing::disassemble(&words).matches("OpCapability").count(), 1);

        if !tepui_testing::tools::are_recent("running `smod`, which the driver of that time gets wrong") {
            continue;
        }
        let operands: Vec<_> = (0..40).map(|_| awkward(&mut rng, bits)).collect();
        let output = on_driver(&kernel, &module, &records(&operands));
        assert_matches_reference(bits, &operands, &output, "on the driver");
    }
}

#[test]
fn exact_expansions_give_the_same_bits() {
    let kernel = Kernel::new(Module::new(), &[Type::F64; 2], |b, x| {
        b.use_flags(Flags::EXACT);
        let mut results: Vec<_> = [AluOp::FAdd, AluOp::FMul, AluOp::FDiv].map(|op| b.value(op, x)).into();
        let single = b.fconvert(x[0], Type::F32);
        let pair = b.splat(single, 2);
        results.push(b.pack_half2x16(pair));
        b.use_flags(Flags::empty());
        for ty in [Type::U16, Type::U32, Type::U64] {
            let [dividend, divisor] = [x[0], x[1]].map(|double| {
                let bits = b.bitcast(double, Type::U64);
                b.zero_extend(bits, ty)
            });
            let divisor = b.umax(divisor, 1);
            results.extend([b.udiv(dividend, divisor), b.umod(dividend, divisor)]);
        }
        results
    });
    let fields = rows(&[Type::F64; 2], 500).into_iter().flat_map(|bits| [bits, 0, 0, 0]);
    let input: Vec<u8> = fields.flat_map(u64::to_le_bytes).collect();
    let features = Features::SOFT_DOUBLES
        | Features::HALF_PACKING
        | Features::INTEGER_DIVISION
        | Features::FLOAT_DIVISION;
    let after = on_driver(&kernel, &legalized(&kernel.module, features), &input);
    kernel.assert_keeps(&kernel.run(&kernel.module, &input), &after, &[], "on the driver");
}

fn written(text: &str) -> Result<Vec<u32>, tepui_ir::Error> {
    let module = Module::parse(&format!("tepui 1\n{text}")).unwrap();
    module.validate().unwrap();
    tepui_spirv_back::write(&module)
}

#[test]
fn capabilities_follow_from_what_a_module_does() {
    let words = written(
        r#"struct $Bytes block { bytes: vec4<u8> [offset(0)], half: f16 [offset(4)] }
        struct $Pushed block { short: i16 [offset(0)] }
        var @constants: ubo $Bytes [binding(0, 0)]
        var @pushed: push_constant $Pushed
        var @lines: uniform array<image<u32, d1, storage>> [binding(0, 1)]
        var @sample: input u32 [built_in(SampleId), Flat]
        var @color: output f16 [location(0)]
        entry fragment "main" @main
        fn @main() {
          %input = deref.var @sample
          %index = load %input
          %all = deref.var @lines
          %one = deref.array %all, %index [non_uniform]
          %line = load %one
          image.write %line, %index, vec4<u32>(1, 2, 3, 4)
          return
        }"#,
    )
    .unwrap();
    tepui_testing::assert_valid(&words, LayoutRules::Base);
    let listing = tepui_testing::disassemble(&words);
    let mut declared: Vec<_> =
        listing.lines().filter_map(|line| line.trim().strip_prefix("OpCapability ")).collect();
    declared.sort_unstable();
    let expected = "Float16 Image1D Int16 Int8 RuntimeDescriptorArray SampleRateShading ShaderNonUniform \
        StorageImageArrayNonUniformIndexing StorageImageWriteWithoutFormat StorageInputOutput16 \
        StoragePushConstant16 UniformAndStorageBuffer16BitAccess UniformAndStorageBuffer8BitAccess";
    assert_eq!(declared.join(" "), expected);
}

#[test]
fn a_capability_that_implies_shader_holds_a_module_to_its_widths() {
    let words = written("capability Geometry\nfn @f(%x: u8) -> u8 { %y = iadd %x, %x  return %y }").unwrap();
    assert!(!tepui_testing::disassemble(&words).contains("Int8"));
}

#[test]
fn what_spirv_cannot_say_is_refused_by_name() {
    let refusal = |text| written(text).unwrap_err().to_string();
    assert!(
        refusal("fn @f(%x: f64) -> f64 { %y = sin %x  return %y }")
            .ends_with("this operation on f64 in SPIR-V")
    );
    let choice =
        "fn @f(%c: bool, %a: ptr<function, u32>, %b: ptr<function, u32>) { %p = select %c, %a, %b  return }";
    assert!(refusal(choice).contains("a choice between pointers into function memory"));
}
