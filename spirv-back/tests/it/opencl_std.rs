//! Kernels that use `OpenCL.std`: read, run, written, and read again.

use std::fmt::Write;

use tepui_exec::Job;
use tepui_ir::{AluOp, Builder, Module, Op, OpenClFunction};
use tepui_testing::{assemble, assert_valid_kernel, disassemble};

const SCALARS: [(&str, &str); 7] = [
    ("u8", "OpTypeInt 8 0"),
    ("u16", "OpTypeInt 16 0"),
    ("u32", "OpTypeInt 32 0"),
    ("u64", "OpTypeInt 64 0"),
    ("f16", "OpTypeFloat 16"),
    ("f32", "OpTypeFloat 32"),
    ("f64", "OpTypeFloat 64"),
];

/// A kernel with one parameter, `%data`. Types are named as `%u8`, `%u8x4` and `%u8x4_ptr`, and `%n0` to `%n15` are `size_t`s.
fn kernel(body: &str) -> Vec<u32> {
    let mut types = String::new();
    for (scalar, declaration) in SCALARS {
        writeln!(types, "%{scalar} = {declaration}\n%{scalar}_ptr = OpTypePointer CrossWorkgroup %{scalar}")
            .unwrap();
        for lanes in [2, 3, 4, 8, 16] {
            let vector = format!("%{scalar}x{lanes}");
            writeln!(types, "{vector} = OpTypeVector %{scalar} {lanes}").unwrap();
            writeln!(types, "{vector}_ptr = OpTypePointer CrossWorkgroup {vector}").unwrap();
        }
    }
    (0..16).for_each(|number| writeln!(types, "%n{number} = OpConstant %u64 {number}").unwrap());
    assemble(&format!(
        r#"; Version: 1.0
        OpCapability Addresses
        OpCapability Kernel
        OpCapability Int8
        OpCapability Int16
        OpCapability Int64
        OpCapability Float16Buffer
        OpCapability Float64
        OpCapability Vector16
        %cl = OpExtInstImport "OpenCL.std"
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %main "main"
        {types}
        %void = OpTypeVoid
        %signature = OpTypeFunction %void %u8_ptr
        %main = OpFunction %void None %signature
        %data = OpFunctionParameter %u8_ptr
        %entry = OpLabel
        {body}
        OpReturn
        OpFunctionEnd"#
    ))
}

/// A body that loads operands of these types from the start of `%data`, 128 bytes apart, and stores the result after them.
/// An operand whose type ends in `_ptr` is the address itself.
fn call(name: &str, result: &str, operands: &[&str]) -> String {
    let (mut body, mut list) = ("%rows = OpBitcast %u64x16_ptr %data\n".to_string(), String::new());
    for (index, ty) in operands.iter().chain([&result]).enumerate() {
        let pointee = ty.trim_end_matches("_ptr");
        writeln!(body, "%row{index} = OpPtrAccessChain %u64x16_ptr %rows %n{index}").unwrap();
        writeln!(body, "%at{index} = OpBitcast %{pointee}_ptr %row{index}").unwrap();
        if index == operands.len() {
            writeln!(body, "%result = OpExtInst %{ty} %cl {name}{list}\nOpStore %at{index} %result").unwrap();
        } else if pointee == *ty {
            writeln!(body, "%x{index} = OpLoad %{ty} %at{index}").unwrap();
            write!(list, " %x{index}").unwrap();
        } else {
            write!(list, " %at{index}").unwrap();
        }
    }
    body
}

fn read(words: &[u32]) -> Module {
    let module = tepui_spirv_front::read_words(words)
        .unwrap_or_else(|error| panic!("{error}\n{}", disassemble(words)));
    module.validate().unwrap();
    module
}

/// What the kernel leaves in 512 bytes that start with these.
fn run(module: &Module, input: &[u8]) -> Vec<u8> {
    let hex: String = (0..512).map(|at| format!("{:02x}", input.get(at).unwrap_or(&0))).collect();
    let job = format!(
        r#"{{"entry": "main", "workgroup_size": [1, 1, 1], "arguments": [{{"buffer": "data"}}],
            "buffers": [{{"name": "data", "hex": "{hex}"}}]}}"#
    );
    let outcome = tepui_exec::run(module, &Job::parse(&job).unwrap());
    outcome.unwrap_or_else(|error| panic!("{error}\n{module}")).get("data").unwrap().bytes.clone()
}

/// Runs a kernel, and again after writing it, which must give the same. Returns the bytes, and what was written.
fn run_both(body: &str, input: &[u8]) -> (Vec<u8>, Vec<u32>) {
    let module = read(&kernel(body));
    let (output, written) = (run(&module, input), tepui_spirv_back::write(&module).unwrap());
    assert_eq!(run(&read(&written), input), output, "{body}");
    (output, written)
}

/// Operands for [`call`], each given as its lanes of `size` bytes.
fn rows(size: usize, operands: &[&[i128]]) -> Vec<u8> {
    let row = |lanes: &[i128]| {
        let bytes = lanes.iter().flat_map(|lane| lane.to_le_bytes().into_iter().take(size));
        bytes.chain(std::iter::repeat(0)).take(128).collect::<Vec<_>>()
    };
    operands.iter().flat_map(|lanes| row(lanes)).collect()
}

#[test]
fn every_float_function_comes_back_under_its_name() {
    use OpenClFunction::*;
    let (mut body, mut names) = (String::new(), vec!["cross", "sin", "cos"]);
    let mut add = |name: &str, result, operands: &[&str]| {
        let own = call(name, result, operands).replace("%rows", "%r").replace("%row", "%step");
        let unique = |text: String, id: &str| text.replace(id, &format!("{id}_{name}_"));
        body += &["%r", "%step", "%at", "%x"].into_iter().fold(own, unique);
    };
    add("cross", "f32x4", &["f32x4"; 2]);
    add("sincos", "f32x4", &["f32x4", "f32x4_ptr"]);
    for &function in OpenClFunction::ALL.iter().filter(|&&it| it != FrexpExponent) {
        let floats = &["f32x4"; 3][..function.arity()];
        match function {
            Fract | Modf => add(function.name(), "f32x4", &["f32x4", "f32x4_ptr"]),
            Frexp | Remquo | LgammaR => add(function.name(), "f32x4", &[floats, &["u32x4_ptr"]].concat()),
            Ldexp | Pown | Rootn => add(function.name(), "f32x4", &["f32x4", "u32x4"]),
            Ilogb => add(function.name(), "u32x4", floats),
            Nan => add(function.name(), "f32x4", &["u32x4"]),
            Length | Distance | FastLength | FastDistance => add(function.name(), "f32", floats),
            _ => add(function.name(), "f32x4", floats),
        }
        names.push(function.name());
    }
    let written = tepui_spirv_back::write(&read(&kernel(&body))).unwrap();
    assert_valid_kernel(&written);
    let listing = disassemble(&written);
    names.retain(|name| !listing.contains(&format!(" {name} %")));
    assert!(names.is_empty() && !listing.contains("GLSL"), "{names:?}\n{listing}");
}

#[test]
fn second_results_are_stored() {
    let float = |number: f32| i128::from(number.to_bits());
    for (name, operands, stored, second, first) in [
        ("fract", &[-1.25][..], "f32_ptr", float(-2.0), 0.75),
        ("modf", &[-1.25], "f32_ptr", float(-1.0), -0.25),
        ("sincos", &[0.0], "f32_ptr", float(1.0), 0.0),
        ("frexp", &[12.0], "u32_ptr", 4, 0.75),
        ("remquo", &[-7.0, 2.0], "u32_ptr", -4, 1.0),
        ("lgamma_r", &[2.0], "u32_ptr", 1, 0.0),
    ] {
        let types = [&["f32"; 2][..operands.len()], &[stored]].concat();
        let input: Vec<_> = operands.iter().flat_map(|&number| rows(4, &[&[float(number)]])).collect();
        let output = run_both(&call(name, "f32", &types), &input).0;
        assert_eq!(output[input.len()..][..256], rows(4, &[&[second], &[float(first)]]), "{name}");
    }
}

/// An integer function of that many bits, on numbers that have been extended as its signedness asks.
fn reference(name: &str, bits: u32, [x, y, z]: [i128; 3]) -> i128 {
    let most = (1 << (bits - u32::from(name.starts_with("s_")))) - 1;
    let held = |number: i128| number.clamp(if name.starts_with("s_") { !most } else { 0 }, most);
    let high = if name.starts_with("s_") {
        x.wrapping_mul(y) >> bits
    } else {
        (x.wrapping_mul(y) as u128 >> bits) as i128
    };
    match name.trim_start_matches("s_").trim_start_matches("u_") {
        "abs" => x.abs(),
        "abs_diff" => (x - y).abs(),
        "add_sat" => held(x + y),
        "sub_sat" => held(x - y),
        "hadd" => (x + y) >> 1,
        "rhadd" => (x + y + 1) >> 1,
        "max" => x.max(y),
        "min" => x.min(y),
        "clamp" => x.max(y).min(z),
        "mul_hi" => high,
        "mad_hi" => high + z,
        "mad_sat" => held(x.saturating_mul(y).saturating_add(z)),
        "clz" => (x.leading_zeros() - (128 - bits)).into(),
        "ctz" => x.trailing_zeros().min(bits).into(),
        "popcount" => x.count_ones().into(),
        "rotate" => x << (y % i128::from(bits)) | x >> (i128::from(bits) - y % i128::from(bits)),
        "bitselect" => x & !z | y & z,
        _ => {
            if z >> (bits - 1) == 0 {
                x
            } else {
                y
            }
        }
    }
}

#[test]
fn integer_functions_do_not_overflow_on_the_way() {
    let both = [
        "abs", "abs_diff", "add_sat", "sub_sat", "hadd", "rhadd", "max", "min", "clamp", "mul_hi", "mad_hi",
        "mad_sat",
    ];
    let names = both.iter().flat_map(|name| [format!("s_{name}"), format!("u_{name}")]);
    for name in names.chain(["clz", "ctz", "popcount", "rotate", "bitselect", "select"].map(String::from)) {
        let ends = |suffixes: &[&str]| suffixes.iter().any(|suffix| name.ends_with(suffix));
        let arity = 2 + usize::from(ends(&["clamp", "mad_hi", "mad_sat", "select"]))
            - usize::from(ends(&["abs", "z", "count"]));
        for bits in [8, 64] {
            let (ty, size, top) = (format!("u{bits}x16"), bits as usize / 8, 1i128 << (bits - 1));
            let edges = [0, 1, 2, top - 1, top, top + 1, 2 * top - 1, 2 * top - 2, top / 3, top / 2];
            let extend = |number: i128| {
                if name.starts_with("s_") && number >= top { number - 2 * top } else { number }
            };
            let module = read(&kernel(&call(&name, &ty, &vec![&*ty; arity])));
            let again = read(&tepui_spirv_back::write(&module).unwrap());
            for start in (0..edges.len().pow(arity as u32)).step_by(16) {
                let lanes = [1, 10, 100].map(|step| {
                    (start..start + 16).map(|at| extend(edges[at / step % 10])).collect::<Vec<_>>()
                });
                let wanted: Vec<_> =
                    (0..16).map(|lane| reference(&name, bits, lanes.each_ref().map(|it| it[lane]))).collect();
                let input = rows(size, &lanes.each_ref().map(|it| &it[..])[..arity]);
                let output = run(if start % 32 == 0 { &module } else { &again }, &input);
                assert_eq!(output[input.len()..][..128], rows(size, &[&wanted]), "{name} on {lanes:?}");
            }
        }
    }
}

#[test]
fn other_integer_and_lane_functions_have_their_values() {
    let check = |name, result, types: &[&str], operands: &[&[i128]], size, wanted: &[i128]| {
        let input = rows(4, operands);
        let (output, written) = run_both(&call(name, result, types), &input);
        assert_valid_kernel(&written);
        assert_eq!(output[input.len()..][..128], rows(size, &[wanted]), "{name}");
    };
    check("s_upsample", "u64", &["u32"; 2], &[&[-2], &[-1]], 8, &[-(1 << 32) - 1]);
    check("s_mad24", "u32", &["u32"; 3], &[&[-3], &[5], &[1]], 4, &[-14]);
    check("u_mul24", "u32", &["u32"; 2], &[&[0xff_ffff], &[2]], 4, &[0x1ff_fffe]);
    check("select", "u32", &["u32"; 3], &[&[7], &[8], &[2]], 4, &[8]);
    check("shuffle", "u32x4", &["u32x2", "u32x4"], &[&[7, 8], &[1, 2, -1, 0]], 4, &[8, 7, 8, 7]);
    check(
        "shuffle2",
        "u32x4",
        &["u32x2", "u32x2", "u32x4"],
        &[&[5, 6], &[7, 8], &[3, 4, 6, 1]],
        4,
        &[8, 5, 7, 6],
    );
    let [one, minus_one] = [1f32, -1.0].map(|number| number.to_bits().into());
    check("cross", "f32x4", &["f32x4"; 2], &[&[0, one, 0, one], &[one, 0, 0, one]], 4, &[0, 0, minus_one, 0]);
}

#[test]
fn vectors_move_at_the_alignment_of_a_lane() {
    let body = "%words = OpBitcast %u32_ptr %data
        %second = OpPtrAccessChain %u32_ptr %words %n1
        %nothing = OpExtInst %void %cl prefetch %second %n4
        %three = OpExtInst %u32x3 %cl vloadn %n1 %second 3
        %stored = OpExtInst %void %cl vstoren %three %n0 %second";
    let (output, written) = run_both(body, &rows(4, &[&[0, 1, 2, 3, 4, 5, 6, 7]]));
    assert_eq!(output[..128], rows(4, &[&[0, 4, 5, 6, 4, 5, 6, 7]]));
    assert_valid_kernel(&written);
    assert!(!disassemble(&written).contains("OpLoad"));
}

#[test]
fn halves_are_rounded_as_asked_and_need_no_capability() {
    let body = "%floats = OpBitcast %f32_ptr %data
        %halves = OpBitcast %f16_ptr %data
        %one = OpLoad %f32 %floats
        %three = OpExtInst %f32x3 %cl vloadn %n0 %floats 3
        %s0 = OpExtInst %void %cl vstore_half %one %n6 %halves
        %s1 = OpExtInst %void %cl vstore_half_r %one %n7 %halves RTZ
        %s2 = OpExtInst %void %cl vstorea_halfn_r %three %n2 %halves RTN
        %s3 = OpExtInst %void %cl vstore_halfn_r %three %n4 %halves RTP
        %back = OpExtInst %f32x3 %cl vloada_halfn %n2 %halves 3
        %s4 = OpExtInst %void %cl vstoren %back %n0 %floats";
    let floats = |numbers: [f32; 3]| rows(4, &[&numbers.map(|number| number.to_bits().into())]);
    let (output, written) = run_both(body, &floats([1.0007, -1.0001, 1e6]));
    assert_eq!(output[..12], floats([1.0, -1.0 - 1.0 / 1024.0, 65504.0])[..12]);
    let halves = [0x3c01, 0x3c00, 0x3c00, 0xbc01, 0x7bff, 0, 0x3c01, 0xbc00, 0x7c00];
    assert_eq!(output[12..140], rows(2, &[&halves]));
    assert_valid_kernel(&written);
    assert!(!disassemble(&written).contains("Float16\n"));
}

#[test]
fn a_shaders_ops_are_written_without_glsl() {
    use AluOp::*;
    let input = rows(
        4,
        &[&[0.75f32, -2.5].map(|it| it.to_bits().into()), &[0.6f32, 0.8].map(|it| it.to_bits().into())],
    );
    let integers = [FindLsb, UFindMsb, SFindMsb, SSign, BitReverse, UMulSat, UMulExtended]
        .map(|op| (op, "u32x2", "u_max"));
    let floats =
        [Fract, FSign, Round, Reflect, Frexp, Modf, QuantizeToF16, Saturate].map(|op| (op, "f32x2", "fmax"));
    for (op, ty, name) in integers.into_iter().chain(floats) {
        let mut module = read(&kernel(&call(name, ty, &[ty; 2])));
        module.rewrite(|b: &mut Builder<'_>, inst| {
            let operands = matches!(b.op(inst), Op::Alu(UMax | NMax)).then(|| b.operands(inst))?;
            Some(b.inferred(op, &operands[..op.arity()])[0])
        });
        let written = tepui_spirv_back::write(&module).unwrap();
        assert_valid_kernel(&written);
        assert!(!disassemble(&written).contains("GLSL"), "{op}");
        assert_eq!(run(&read(&written), &input), run(&module, &input), "{op}");
    }
}

#[test]
fn a_shift_is_written_with_a_count_of_its_own_width() {
    let body = "%longs = OpBitcast %u64_ptr %data
        %long = OpLoad %u64 %longs
        %count = OpLoad %u8 %data
        %shifted = OpShiftLeftLogical %u64 %long %count
        OpStore %longs %shifted";
    let (output, written) = run_both(body, &[9]);
    assert_eq!(output[..128], rows(8, &[&[9 << 9]]));
    let module = read(&written);
    let [long, count] = module.all_insts().find_map(|inst| module.operands_if(inst, AluOp::Shl)).unwrap();
    assert_eq!(module.type_of(long), module.type_of(count));
}

#[test]
fn operands_that_do_not_fit_are_an_error() {
    for (name, result, operands) in [
        ("hypot", "f32", &["f32", "f64"][..]),
        ("length", "f32", &["f32x8"]),
        ("nan", "f64", &["u32"]),
        ("frexp", "f32", &["f32", "f32_ptr"]),
        ("modf", "f32", &["f32", "u32"]),
        ("rotate", "u32", &["u32", "u8"]),
        ("s_hadd", "f32", &["f32", "f32"]),
        ("u_upsample", "u32", &["u32", "u32"]),
        ("shuffle", "u32x4", &["u32x3", "u32x4"]),
        ("select", "u32x4", &["u32x4", "u32x4", "u32"]),
        ("vload_half", "f32", &["u64", "f32_ptr"]),
    ] {
        let message =
            tepui_spirv_front::read_words(&kernel(&call(name, result, operands))).unwrap_err().to_string();
        assert!(message.contains("ExtInst"), "{name}: {message}");
    }
}
