//! OpenCL kernels: lowered in each address format, for the `scalar` target, and as Vulkan compute shaders.

use tepui::ir::{AluOp, Builder, Flags, Op, Rounding, Stage, Type};
use tepui::lower::{self, KernelArgument, KernelArguments};
use tepui::reflect::Reflection;
use tepui::{Module, Options, Pipeline};
use tepui_exec::{self as exec, Buffer, Job};
use tepui_testing::{assert_valid_kernel, driver, kernels, read_spirv};

use crate::kernels::kernel;

fn case(name: &str) -> (Module, Job) {
    let case = kernels().into_iter().find(|case| case.path().file_stem().unwrap() == name).unwrap();
    (read_spirv(&case.spirv()), case.job())
}

fn compiled(mut module: Module, options: Options) -> Result<Module, tepui::Error> {
    Pipeline::standard(options).validate_each(true).run(&mut module).map(|_| module)
}

fn lowering(formats: &str, optimize: bool) -> Options {
    let mut options = Options::default();
    (options.lower_io, options.optimize) = (Some(formats.parse().unwrap()), optimize);
    options
}

fn for_vulkan(optimize: bool) -> Options {
    let mut options = Options::default();
    (options.target_env, options.optimize) = (Some("vulkan1.3".parse().unwrap()), optimize);
    options
}

#[track_caller]
fn assert_runs(module: &Module, job: &Job) {
    exec::run(module, job).and_then(|it| it.check(job)).unwrap_or_else(|error| panic!("{module}\n{error}"));
}

#[test]
fn kernels_keep_their_results_in_every_format() {
    let formats = [
        "",
        "global=global2x32,shared=offset16,function=offset32-as-64,constant=offset16",
        "global=generic62,shared=generic62,function=generic62",
        "global=global64,shared=offset32-as-64,function=offset16",
    ];
    for name in ["pointers", "portable", "groups", "numbers"] {
        let (module, job) = case(name);
        for (index, formats) in formats.into_iter().enumerate() {
            let lowered = compiled(module.clone(), lowering(formats, index % 2 == 1)).unwrap();
            let is_lowered = |inst| match lowered.op(inst) {
                Op::Load(_) | Op::Store(_) => {
                    lowered.modes_of(lowered.operand(inst, 0)) == tepui::ir::Modes::INPUT
                }
                _ => true,
            };
            assert!(lowered.all_insts().all(is_lowered), "{lowered}");
            assert_runs(&Module::parse(&lowered.to_string()).unwrap(), &job);
        }
    }
}

#[test]
fn a_lowered_kernel_is_written_with_its_own_parameters() {
    for name in ["pointers", "numbers"] {
        let (mut module, job) = case(name);
        tepui::opt::inline_all_functions(&mut module, &Default::default()).unwrap();
        let words = tepui::write(compiled(module, lowering("", true)).unwrap()).unwrap();
        assert_valid_kernel(&words);
        assert_runs(&read_spirv(&words), &job);
    }
    let with_local = compiled(case("portable").0, lowering("", true)).unwrap();
    assert!(tepui::write(with_local).unwrap_err().to_string().contains("`local` argument"));
    let with_call = compiled(case("pointers").0, lowering("", false)).unwrap();
    assert!(tepui::write(with_call).unwrap_err().to_string().contains("inline-all-functions"));
}

#[test]
fn only_a_pointer_that_has_a_choice_tests_its_mode() {
    let branches = |body: &str| {
        let body = format!(
            "%tile = deref.var @tile\n %near: ptr<function|shared|global, u32> = deref.cast %tile\n {body}"
        );
        let module = kernel("var @tile: shared u32", "%data: ptr<global, u32>, %n: u32", &body);
        let lowered = compiled(module, lowering("", false)).unwrap();
        lowered.all_insts().filter(|&inst| lowered.op(inst) == Op::If).count()
    };
    assert_eq!(branches("store %near, 1"), 0);
    // There is no private memory to test for.
    let far = "%far: ptr<function|shared|global, u32> = deref.cast %data";
    assert_eq!(branches(&format!("{far}\n %c = ieq %n, 0\n %p = select %c, %near, %far\n store %p, 1")), 1);
}

#[test]
fn a_struct_argument_may_be_chosen_beside_a_local() {
    let body = "var @own: u32\n %own = deref.var @own\n store %own, 5\n %c = ieq %n, 0\n %p = select %c, %given, %own
                %x = load %p\n store %out, %x";
    let module =
        kernel("", "%out: ptr<global, u32>, %given: ptr<function, u32> [FuncParamAttr(2)], %n: u32", body);
    let lowered = compiled(module, lowering("", false)).unwrap();
    for (n, expected) in [(0, 9), (1, 5)] {
        let job = format!(
            r#"{{"arguments": [{{"buffer": "out"}}, {{"u32": [9]}}, {{"u32": [{n}]}}], "buffers": [{{"name": "out", "zeros": 4}}],
                "expect": [{{"name": "out", "u32": [{expected}]}}]}}"#
        );
        assert_runs(&lowered, &Job::parse(&job).unwrap());
    }
}

#[test]
fn the_scalar_target_takes_kernels() {
    for name in ["pointers", "portable", "groups", "numbers"] {
        let (module, mut job) = case(name);
        job.subgroup_size = 32;
        let (original, lowered) =
            (exec::run(&module, &job).unwrap(), compiled(module, Options::scalar()).unwrap());
        exec::run(&lowered, &job)
            .and_then(|it| it.keeps(&original))
            .unwrap_or_else(|error| panic!("{lowered}\n{error}"));
    }
}

/// A kernel's job as that of its compute shader.
fn dispatch(job: &Job, block: &KernelArguments) -> Job {
    let (mut job, mut buffer) =
        (job.clone(), Buffer::new("arguments", vec![0; block.size as usize]).bound_at(0, 0));
    let launch = std::mem::take(&mut job.launch);
    job.spec.extend((0..).zip(launch.workgroup_size.unwrap().map(u64::from)));
    for pair in block.arguments.iter().zip(launch.arguments) {
        match pair {
            (&KernelArgument::Pointer { offset, size: 8 }, exec::KernelArgument::Buffer(name)) => {
                buffer.pointers.extend([(offset as usize, name)]);
            }
            (&KernelArgument::Value { offset, size }, exec::KernelArgument::Value(bytes)) => {
                buffer.bytes[offset as usize..][..size as usize].copy_from_slice(&bytes);
            }
            (&KernelArgument::Local { spec_id }, exec::KernelArgument::Local(size)) => {
                _ = job.spec.insert(spec_id, size.into())
            }
            other => panic!("{other:?} do not fit"),
        }
    }
    job.buffers.push(buffer);
    job
}

#[test]
fn a_kernel_runs_as_a_compute_shader() {
    let (module, mut job) = case("portable");
    job.entry = Some("portable".into());
    for optimize in [false, true] {
        let shader = compiled(module.clone(), for_vulkan(optimize)).unwrap();
        let entry = Reflection::of(&shader).unwrap().entry_points.remove(0);
        assert_eq!(
            (entry.stage, entry.workgroup_size_spec_ids),
            (Stage::GLCompute, [Some(0), Some(1), Some(2)])
        );
        let (job, words) = (dispatch(&job, entry.arguments.as_ref().unwrap()), tepui::write(shader).unwrap());
        let written = read_spirv(&words);
        assert_eq!(Reflection::of(&written).unwrap().entry_points[0].arguments, entry.arguments);
        assert!(written.environment().extensions.iter().all(|it| it.starts_with("SPV_KHR_")));
        assert_runs(&written, &job);
        driver::assert_runs(&words, &job);
    }
}

#[test]
fn what_has_no_form_is_refused_by_name() {
    let refusal = |module, options| compiled(module, options).unwrap_err().to_string();
    let own_constant = kernel("@n = spec_constant 1 [id(2)]", "%out: ptr<global, u32>", "store %out, @n");
    for (module, cause) in [
        (case("pointers").0, "32-bit pointers"),
        (case("groups").0, "`global` variable"),
        (case("numbers").0, "`printf` of OpenCL.std"),
        (case("images").0, "image"),
        (own_constant, "specialization constant 2"),
    ] {
        let message = refusal(module, for_vulkan(false));
        assert!(message.contains(cause), "{message}");
    }
    assert!(
        refusal(case("portable").0, lowering("global=global32", false))
            .contains("64-bit pointers in `global32`")
    );
}

#[test]
fn directed_conversions_round_as_the_interpreter_does() {
    let integers =
        [0, 1, 2049, 65519, 65521, (1 << 24) + 1, (1 << 31) - 1, (1 << 53) + 1, i64::MAX, i64::MIN + 1];
    let floats = [0.0, 1e-50, 1e-42, 3e-8, 0.1, 1.0, 65510.0, 1e6, 1e39, f64::INFINITY];
    let conversions = [
        (AluOp::UToF, Type::U32),
        (AluOp::SToF, Type::U32),
        (AluOp::UToF, Type::U64),
        (AluOp::SToF, Type::U64),
        (AluOp::FConvert, Type::F64),
    ];
    let mut module = kernel("", "%out: ptr<global, u64, stride(8)>", "");
    let body = module[module.entry_points()[0].function].body();
    let (start, out, mut count) = (module.start_of(body), module.parameters(body)[0], 0u32);
    let b = &mut Builder::new(&mut module, start);
    for (op, from) in conversions {
        let operands: Vec<_> = match op {
            AluOp::FConvert => {
                floats.iter().flat_map(|x| [*x, -x]).map(|x| b.const_float(from, x).unwrap()).collect()
            }
            _ => integers.iter().flat_map(|x| [*x, -x]).map(|x| b.const_int(from, x)).collect(),
        };
        for (to, bits) in [(Type::F16, Type::U16), (Type::F32, Type::U32), (Type::F64, Type::U64)] {
            for mode in
                [Rounding::TowardZero, Rounding::Up, Rounding::Down].into_iter().filter(|_| to != from)
            {
                for &operand in &operands {
                    let converted = b.typed(op, &[operand], to);
                    b.set_value_flags(converted, Flags::EXACT.with_rounding(Some(mode)));
                    let (bits, place) = (b.bitcast(converted, bits), b.deref_ptr_as_array(out, count));
                    let wide = b.zero_extend(bits, Type::U64);
                    b.store(place, wide);
                    count += 1;
                }
            }
        }
    }
    let mut job = Job::new([Buffer::new("out", vec![0; 8 * count as usize])]);
    job.launch.arguments.push(exec::KernelArgument::Buffer("out".into()));
    let original = exec::run(&module, &job).unwrap();
    assert!(lower::expand_directed_conversions(&mut module).changed());
    assert!(module.all_insts().all(|inst| module.flags(inst).rounding().is_none()));
    exec::run(&module, &job).unwrap().keeps(&original).unwrap();
}

#[test]
fn a_compute_shader_takes_nothing_from_the_other_kernels() {
    let other = r#"var @counter: global u32
        var @tile: shared array<u32, 8192, stride(4)>
        entry kernel "other" @other
        fn @other() {
          %counter = deref.var @counter
          %tile = deref.var @tile
          %first = deref.array %tile, 0
          %count = load %counter
          store %first, %count
        }"#;
    let mut module = kernel(other, "%out: ptr<global, u32>", "store %out, 1");
    for function in module.functions() {
        let name = tepui::ir::Argument::Text(module[function].name.clone());
        let arguments = vec![name, tepui::ir::Argument::Literal(0)];
        let kind = tepui::ir::DecorationKind::LinkageAttributes;
        module[function].decorations.push(tepui::ir::Decoration { kind, arguments });
    }
    module.environment_mut().capabilities.push(tepui::ir::Capability::Linkage);
    let mut options = for_vulkan(false);
    options.entry = Some("main".parse().unwrap());
    let shader = compiled(module, options).unwrap();
    assert_eq!(Reflection::of(&shader).unwrap().entry_points[0].shared_memory_size, Some(0));
}

/// Runs a kernel that is given four words, which count from 1, before and after lowering.
#[track_caller]
fn assert_leaves(module: Module, expected: &str) {
    let job = format!(
        r#"{{"arguments": [{{"buffer": "data"}}], "buffers": [{{"name": "data", "u32": [1, 2, 3, 4]}}],
            "expect": [{{"name": "data", "u32": [{expected}]}}]}}"#
    );
    let job = Job::parse(&job).unwrap();
    assert_runs(&module, &job);
    assert_runs(&compiled(module, lowering("", false)).unwrap(), &job);
}

#[test]
fn the_padding_at_the_end_of_a_constant_may_be_loaded() {
    let body = "%all = deref.var @point
        %words: ptr<constant, array<u32, 4, stride(4)>> = deref.cast %all
        %last = deref.array %words, 3
        %padding = load %last
        store %data, 7";
    let point = "var @point: constant vec3<u32> = vec3<u32>(1, 2, 3)";
    assert_leaves(kernel(point, "%data: ptr<global, u32>", body), "7, 2, 3, 4");
}

/// A kernel in SPIR-V's assembly, whose parameter `%data` points to the type `%element`.
fn assembled(declarations: &str, body: &str) -> Module {
    let text = format!(
        r#"; Version: 1.0
           OpCapability Addresses
           OpCapability Kernel
           OpMemoryModel Physical64 OpenCL
           OpEntryPoint Kernel %main "main"
           %void = OpTypeVoid
           %uint = OpTypeInt 32 0
           {declarations}
           %pointer = OpTypePointer CrossWorkgroup %element
           %type = OpTypeFunction %void %pointer
           %main = OpFunction %void None %type
           %data = OpFunctionParameter %pointer
           %start = OpLabel
           {body}
           OpReturn
           OpFunctionEnd"#
    );
    read_spirv(&tepui_testing::assemble(&text))
}

#[test]
fn an_asynchronous_copy_of_three_lanes_copies_the_fourth() {
    let declarations = "%element = OpTypeVector %uint 3
        %four = OpTypeVector %uint 4
        %event = OpTypeEvent
        %event_pointer = OpTypePointer Function %event
        %near = OpTypePointer Workgroup %element
        %near_four = OpTypePointer Workgroup %four
        %one = OpConstant %uint 1
        %group = OpConstant %uint 2
        %twos = OpConstantComposite %four %group %group %group %group
        %none = OpConstantNull %event
        %tile = OpVariable %near_four Workgroup";
    let body = "%events = OpVariable %event_pointer Function
        OpStore %tile %twos
        %source = OpBitcast %near %tile
        %copied = OpGroupAsyncCopy %event %group %data %source %one %one %none
        OpStore %events %copied
        OpGroupWaitEvents %group %one %events";
    assert_leaves(assembled(declarations, body), "2, 2, 2, 2");
}

#[test]
fn a_local_struct_may_start_as_undefined_members() {
    let declarations = "%element = OpTypeStruct %uint %uint
        %near = OpTypePointer Workgroup %element
        %unknown = OpUndef %uint
        %members = OpConstantComposite %element %unknown %unknown
        %tile = OpVariable %near Workgroup %members";
    let module = assembled(declarations, "OpCopyMemory %tile %data\n OpCopyMemory %data %tile");
    assert_valid_kernel(&tepui::write(module.clone()).unwrap());
    tepui::write(compiled(module, for_vulkan(false)).unwrap()).unwrap();
}
