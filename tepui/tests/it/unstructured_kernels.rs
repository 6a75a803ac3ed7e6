//! Kernels with any graph of blocks are read, run, and written back as valid kernels.

use std::process::Command;

use tepui::ir::{Flags, Op};
use tepui::spirv::front::read_words;
use tepui::{Module, Options, Pipeline, opt};
use tepui_exec::KernelArgument;
use tepui_testing::{Buffer, GraphProgram, Job, Scratch, assemble, disassemble, seeds_or, to_bytes, tools};

/// What a kernel leaves of the word that its parameter points to.
fn run(module: &Module, word: u32) -> u32 {
    let mut job = Job::new([Buffer::of_words("word", &[word])]);
    job.launch.arguments.push(KernelArgument::Buffer("word".into()));
    let outcome = tepui_exec::run(module, &job).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(outcome.warnings, []);
    outcome.buffers[0].words()[0]
}

/// The module as SPIR-V, which spirv-val has taken for OpenCL.
fn written(module: Module) -> Vec<u32> {
    let (words, scratch) = (tepui::write(module).unwrap(), Scratch::new());
    scratch.write("kernel.spv", to_bytes(&words));
    let mut command = Command::new(tools::program("spirv-val"));
    command.current_dir(scratch.path()).args(["--target-env", "opencl2.2", "kernel.spv"]);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}\n{}", disassemble(&words), String::from_utf8_lossy(&output.stderr));
    words
}

#[test]
fn random_kernels_keep_their_meaning() {
    for seed in seeds_or(0..40) {
        let program = GraphProgram::random(seed, if seed % 10 == 9 { 120 } else { 4 + seed as usize % 24 });
        let module = read_words(&assemble(&program.to_kernel_assembly())).unwrap();
        let mut output = module.clone();
        if seed % 2 == 1 {
            opt::optimize(&mut output, &Default::default()).unwrap();
        }
        if seed % 3 == 0 {
            let mut options = Options::default();
            options.lower_io = Some(Default::default());
            Pipeline::standard(options).run(&mut output).unwrap();
        }
        let again = read_words(&written(output)).unwrap();
        let cases = (1..64).filter_map(|input| Some((input, program.evaluate(input, 5000)?)));
        let cases: Vec<_> = cases.take(3).collect();
        assert!(!cases.is_empty(), "seed {seed} never ends");
        for (input, expected) in cases {
            assert_eq!([run(&module, input), run(&again, input)], [expected; 2], "seed {seed}");
        }
    }
}

/// A kernel that has loaded `%x` from its parameter `%word`, and goes on with `body`.
fn kernel(body: &str) -> Vec<u32> {
    assemble(&format!(
        "; Version: 1.0
        OpCapability Addresses
        OpCapability Kernel
        OpMemoryModel Physical32 OpenCL
        OpEntryPoint Kernel %main \"main\"
        %void = OpTypeVoid
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %pointer = OpTypePointer CrossWorkgroup %uint
        %signature = OpTypeFunction %void %pointer
        %one = OpConstant %uint 1
        %ten = OpConstant %uint 10
        %main = OpFunction %void None %signature
        %word = OpFunctionParameter %pointer
        %entry = OpLabel
        %x = OpLoad %uint %word
        {body}
        OpFunctionEnd"
    ))
}

#[test]
fn hints_are_kept_and_unreachable_blocks_are_dropped() {
    let module = read_words(&kernel(
        "OpSwitch %x %head 99 %never
        %never = OpLabel
        OpUnreachable
        %head = OpLabel
        %i = OpPhi %uint %x %entry %next %head %lost %dead
        %next = OpIAdd %uint %i %i
        %goes_on = OpULessThan %bool %next %ten
        OpLoopMerge %done %head DontUnroll
        OpBranchConditional %goes_on %head %done
        %dead = OpLabel
        %lost = OpIMul %uint %x %x
        OpBranch %head
        %done = OpLabel
        OpStore %word %next
        OpReturn",
    ))
    .unwrap();
    let words = written(module);
    let (text, again) = (disassemble(&words), read_words(&words).unwrap());
    assert!(!text.contains("OpIMul") && !text.contains("OpSelectionMerge"), "{text}");
    let loops = again.all_insts().filter(|&inst| again.op(inst) == Op::Loop);
    assert_eq!(loops.map(|inst| again.flags(inst)).collect::<Vec<_>>(), [Flags::DONT_UNROLL]);
    assert_eq!(run(&again, 3), 12);
}

#[test]
fn broken_graphs_are_refused() {
    let start = "%is_low = OpULessThan %bool %x %ten
        OpBranchConditional %is_low %end %side
        %side = OpLabel
        %y = OpIAdd %uint %x %one";
    for (rest, cause) in [
        ("OpBranch %end\n%end = OpLabel\nOpStore %word %y", "definition does not dominate it"),
        ("OpBranch %end\n%end = OpLabel\n%z = OpPhi %uint %x %entry %y %end", "no value for the edge"),
        ("OpBranch %entry\n%end = OpLabel", "a function's first block"),
        ("OpBranch %nowhere\n%end = OpLabel", "is no block of this function"),
        ("OpBranchConditional %y %end %end\n%end = OpLabel", "takes one boolean"),
    ] {
        let error = read_words(&kernel(&format!("{start}\n{rest}\nOpReturn"))).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
