//! Cooperative matrices give what the same arithmetic gives here, whatever the subgroup's size.

use tepui_exec::{Buffer, Job};
use tepui_ir::{FloatFormat, Module, Op};
use tepui_lower::{
    AddressFormats, Features, LayoutRules, Target, assign_layout, has_cooperative_matrices, legalize,
    lower_cooperative_matrices, lower_explicit_io,
};
use tepui_opt::{SpecValue, specialize, specialize_to_defaults};
use tepui_testing::LayoutRules::Scalar;
use tepui_testing::{count_if, run_cleanly, through_spirv};

use super::{glsl, is_loop, is_shuffle, job, optimized};

/// Its specialization constants are the workgroup's size, and `M`, `N` and `K`.
fn shader(source: &str) -> Module {
    let prelude = "
        #pragma use_vulkan_memory_model
        #extension GL_KHR_cooperative_matrix : require
        layout(local_size_x_id = 0) in;
        layout(constant_id = 1) const uint M = 4;
        layout(constant_id = 2) const uint N = 4;
        layout(constant_id = 3) const uint K = 4;
        #define A(T) coopmat<T, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
        #define B(T) coopmat<T, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
        #define C(T) coopmat<T, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
        #define ROWS gl_CooperativeMatrixLayoutRowMajor
        #define COLUMNS gl_CooperativeMatrixLayoutColumnMajor
    ";
    glsl("comp", &format!("{prelude}{source}"))
}

fn specialized(module: &Module, size: u32, [m, n, k]: [u32; 3]) -> Module {
    let values: Vec<_> = (0..).zip([size, m, n, k].map(|it| SpecValue::Int(it.into()))).collect();
    let mut module = module.clone();
    specialize(&mut module, &values).unwrap();
    module
}

fn lowered(mut module: Module, size: u32) -> Module {
    assert!(has_cooperative_matrices(&module));
    lower_cooperative_matrices(&mut module, size).unwrap();
    specialize_to_defaults(&mut module).unwrap();
    assert!(!has_cooperative_matrices(&module));
    module
}

fn job_reading(size: u32, words: u32, input: Vec<u8>) -> Job {
    let mut job = job(size, words);
    job.buffers.push(Buffer::new("in", input).bound_at(0, 1));
    job
}

const PRODUCT: &str = "
    layout(binding = 1) readonly buffer In { float16_t halves[]; };
    void main() {
      A(float16_t) a;
      B(float16_t) b;
      coopMatLoad(a, halves, 1, K + 1, ROWS);
      coopMatLoad(b, halves, 3, K, COLUMNS);
      coopMatStore(coopMatMulAdd(a, b, C(float)(0.5)), words, 2, N + 3, ROWS);
    }";

#[test]
fn a_product_of_any_shape_is_right() {
    let (original, input) = (shader(PRODUCT), |at: u32| f64::from(at * 7 % 11) - 4.0);
    let halves = (0..512).flat_map(|at| (FloatFormat::F16.encode(input(at)).unwrap() as u16).to_le_bytes());
    let halves: Vec<u8> = halves.collect();
    let cases = [
        (1, [4, 2, 3]),
        (4, [3, 5, 7]),
        (8, [16, 16, 4]),
        (32, [16, 8, 16]),
        (32, [5, 7, 3]),
        (128, [8, 8, 2]),
    ];
    for (size, [m, n, k]) in cases {
        let mut expected = vec![0; 320];
        for (row, column) in (0..m).flat_map(|row| (0..n).map(move |column| (row, column))) {
            let sum: f64 = (0..k).map(|at| input(1 + row * (k + 1) + at) * input(3 + column * k + at)).sum();
            expected[(2 + row * (n + 3) + column) as usize] = (sum as f32 + 0.5).to_bits();
        }
        let (module, job) =
            (lowered(specialized(&original, size, [m, n, k]), size), job_reading(size, 320, halves.clone()));
        assert_eq!(run_cleanly(&module, &job).buffers[0].words(), expected, "{m} by {n} by {k} in {size}");
        assert_eq!(count_if(&module, is_shuffle) == 0, size == 1);
        if size == 4 {
            assert_eq!(
                run_cleanly(&through_spirv(&optimized(module), Scalar), &job).buffers[0].words(),
                expected
            );
        }
    }
}

#[test]
fn a_product_shares_its_shuffles() {
    let module = lowered(specialized(&shader(PRODUCT), 32, [16; 3]), 32);
    // Each invocation needs eight rows of A, and one column of B.
    assert_eq!(count_if(&module, is_shuffle), 8 * 16 + 16);
}

#[test]
fn integers_are_extended_and_saturate_as_the_operands_say() {
    let original = shader(
        "layout(binding = 1) readonly buffer In { uint packed[]; };
        void main() {
          A(int8_t) signed_a; A(uint8_t) unsigned_a; B(int8_t) signed_b; B(uint8_t) unsigned_b;
          coopMatLoad(signed_a, packed, 0, 1, ROWS);
          coopMatLoad(unsigned_a, packed, 0, 1, ROWS);
          coopMatLoad(signed_b, packed, 4, 1, ROWS);
          coopMatLoad(unsigned_b, packed, 4, 1, ROWS);
          const int saturate = gl_MatrixOperandsSaturatingAccumulation;
          coopMatStore(coopMatMulAdd(signed_a, signed_b, C(int)(0x7ffffff0)), words, 0, 4, ROWS);
          coopMatStore(coopMatMulAdd(signed_a, signed_b, C(int)(0x7ffffff0), saturate), words, 16, 4, ROWS);
          coopMatStore(coopMatMulAdd(unsigned_a, unsigned_b, C(uint)(0xffff0000u), saturate), words, 32, 4, ROWS);
          coopMatStore(coopMatMulAdd(unsigned_a, signed_b, C(int)(-1)), words, 48, 4, ROWS);
        }",
    );
    let bytes: Vec<u8> = (0..32u32).map(|at| (at * 83 + 9) as u8).collect();
    let product = |at: usize, signed: [bool; 2]| -> i64 {
        let read =
            |at: usize, is_signed| if is_signed { i64::from(bytes[at] as i8) } else { bytes[at].into() };
        (0..4).map(|k| read(at / 4 * 4 + k, signed[0]) * read(16 + 4 * k + at % 4, signed[1])).sum()
    };
    let expected: Vec<u32> = (0..64)
        .map(|at| match at / 16 {
            0 => product(at, [true; 2]) + 0x7fff_fff0,
            1 => (product(at % 16, [true; 2]) + 0x7fff_fff0).min(i32::MAX.into()),
            2 => (product(at % 16, [false; 2]) + 0xffff_0000).min(u32::MAX.into()),
            _ => product(at % 16, [false, true]) - 1,
        } as u32)
        .collect();
    assert!(expected[..16] != expected[16..32] && expected[32..48].contains(&u32::MAX));
    let module = lowered(specialized(&original, 8, [4; 3]), 8);
    assert_eq!(run_cleanly(&module, &job_reading(8, 64, bytes.clone())).buffers[0].words(), expected);
}

#[test]
fn matrices_live_in_locals_arrays_phis_and_parameters_and_then_in_registers() {
    let original = shader(
        "#extension GL_EXT_control_flow_attributes : require
        layout(binding = 1) readonly buffer In { int numbers[]; };
        struct Pair { C(float) first; C(int) second; };
        C(float) scaled(C(float) matrix, inout C(int) counts) {
          counts = -counts * 2 / C(int)(2);
          return (matrix + matrix) * 1.5 - matrix / C(float)(0.5) + matrix * matrix;
        }
        void main() {
          Pair pair;
          coopMatLoad(pair.second, numbers, 0, N, ROWS);
          pair.first = C(float)(pair.second);
          C(float) sums[2];
          [[unroll]] for (int i = 0; i < 2; i++) sums[i] = C(float)(float(i + K));
          for (int turn = 0; turn < numbers[3]; turn++) {
            if (turn != 1) sums[1] += scaled(pair.first, pair.second); else sums[0] = -sums[1];
          }
          for (int i = 0; i < sums[0].length(); i++) sums[0][i] = max(sums[0][i], -100.0);
          coopMatStore(C(int)(C(float16_t)(sums[0])) + C(int)(sums[1]) + pair.second, words, 0, N, ROWS);
        }",
    );
    let expected: Vec<u32> =
        (0..24i32).map(|x| ((-5 - x - x * x).max(-100) + 5 + 2 * (x + x * x) + x) as u32).collect();
    let input: Vec<u8> = (0..24u32).flat_map(u32::to_le_bytes).collect();
    for size in [4, 16] {
        let (job, module) = (job_reading(size, 24, input.clone()), specialized(&original, size, [4, 6, 4]));
        // Before the optimizer they are in locals and parameters, and after it in phis.
        for module in [optimized(module.clone()), module].map(|module| lowered(module, size)) {
            assert_eq!(run_cleanly(&module, &job).buffers[0].words(), expected);
            let module = optimized(module);
            assert!(
                module.functions().iter().all(|&function| module[function].locals().is_empty()),
                "{module}"
            );
            assert_eq!(count_if(&module, is_loop), 1);
            assert_eq!(run_cleanly(&module, &job).buffers[0].words(), expected);
        }
    }
}

/// Each matrix is loaded by rows and stored by columns, and the other way around, through arrays of other types.
#[test]
fn the_array_may_have_any_type() {
    let cases = [
        ("float16_t", 2, "uvec4", 16),
        ("uint8_t", 1, "uint", 4),
        ("uint", 4, "u16vec2", 4),
        ("float", 4, "vec2", 8),
    ];
    let mut source = String::from("layout(binding = 0) buffer Unused { uint unused[K]; };");
    let mut main = String::new();
    let input: Vec<u8> = (0..1024u32).map(|at| (at * 37 % 59) as u8).collect();
    let mut expected = vec![0; 8 * 1024];
    for (index, (component, size, element, element_size)) in cases.into_iter().enumerate() {
        source += &format!("layout(binding = 1) buffer In{index} {{ {element} from{index}[]; }};");
        source +=
            &format!("layout(binding = 0) devicecoherent buffer Out{index} {{ {element} to{index}[]; }};");
        for (turn, (first, second)) in [("ROWS", "COLUMNS"), ("COLUMNS", "ROWS")].into_iter().enumerate() {
            let (start, stride) = (1024 * (2 * index + turn), 64 / element_size);
            main += &format!(
                "{{ C({component}) m; coopMatLoad(m, from{index}, 0, {stride}, {first});
                    coopMatStore(m, to{index}, {}, {stride}, {second}); }}",
                start / element_size
            );
            for (line, position) in (0..64).map(|at| (at / 8, at % 8)) {
                let from = &input[64 * line + size * position..][..size];
                expected[start + 64 * position + size * line..][..size].copy_from_slice(from);
            }
        }
    }
    let original = shader(&format!("{source} void main() {{ {main} }}"));
    for (size, formats) in [(4, None), (64, None), (8, Some("")), (16, Some("ssbo=index-offset64"))] {
        let mut module = specialized(&original, size, [8; 3]);
        if let Some(formats) = formats.map(|it| it.parse::<AddressFormats>().unwrap()) {
            assign_layout(&mut module, formats.modes(), &LayoutRules::scalar()).unwrap();
            lower_explicit_io(&mut module, &formats).unwrap();
        }
        let (mut module, job) = (lowered(module, size), job_reading(size, 2048, input.clone()));
        assert!(run_cleanly(&module, &job).buffers[0].bytes == expected, "subgroups of {size}");
        let is_available = |op: Op| op.access().is_some_and(|it| it.scope == tepui_ir::Scope::Device);
        assert!(count_if(&module, is_available) > 0, "the memory operands are lost");
        if size == 64 {
            legalize(&mut module, &Target::new(Features::SCALARIZE | Features::DYNAMIC_LANES)).unwrap();
            assert!(run_cleanly(&through_spirv(&module, Scalar), &job).buffers[0].bytes == expected);
        }
    }
}

#[test]
fn what_cannot_be_lowered_is_refused_by_name() {
    let original = shader(PRODUCT);
    let refusal = |mut module: Module| lower_cooperative_matrices(&mut module, 8).unwrap_err().to_string();
    assert!(refusal(original.clone()).contains("specialize-to-defaults"));

    let text = specialized(&original, 8, [4; 3]).to_string();
    let cases = [
        ("CooperativeMatrixMulAddKHR", "CooperativeMatrixReduceNV", "`spv.CooperativeMatrixReduceNV`"),
        ("CooperativeMatrixMulAddKHR", "FAdd", "takes and gives one float type"),
        ("CooperativeMatrixMulAddKHR", "CompositeConstruct", "do not fit a cooperative matrix"),
        ("TypeCooperativeMatrixKHR", "TypeCooperativeMatrixNV", "`spv.TypeCooperativeMatrixNV`"),
        ("f16, stride(2)", "f16, stride(16)", "in a packed array"),
    ];
    for (old, new, cause) in cases {
        let error = refusal(Module::parse(&text.replace(old, new)).unwrap());
        assert!(error.contains(cause), "{error}");
    }
}
