//! `tepui link -o`, and what the other commands do with modules that are not linked yet.

use std::process::Command;

use tepui_testing::{LayoutRules, assemble, assert_valid, disassemble, to_bytes, to_words, tools};

use crate::Sandbox;

/// Stores `scale(Pair(3, 4)) + count` to `data[0]`, having set `count` to 10. `scale` adds 1 to `count`.
const MAIN: &str = r#"; Version: 1.3
    OpCapability Shader
    OpCapability Linkage
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main"
    OpExecutionMode %main LocalSize 1 1 1
    OpName %x "x"
    OpDecorate %scale LinkageAttributes "scale" Import
    OpDecorate %count LinkageAttributes "count" Import
    OpDecorate %Data Block
    OpMemberDecorate %Data 0 Offset 0
    OpDecorate %data DescriptorSet 0
    OpDecorate %data Binding 0
    %void = OpTypeVoid
    %uint = OpTypeInt 32 0
    %Pair = OpTypeStruct %uint %uint
    %Data = OpTypeStruct %uint
    %to_Data = OpTypePointer StorageBuffer %Data
    %to_word = OpTypePointer StorageBuffer %uint
    %to_private = OpTypePointer Private %uint
    %action = OpTypeFunction %void
    %of_pair = OpTypeFunction %uint %Pair
    %0 = OpConstant %uint 0
    %three = OpConstant %uint 3
    %four = OpConstant %uint 4
    %ten = OpConstant %uint 10
    %pair = OpConstantComposite %Pair %three %four
    %data = OpVariable %to_Data StorageBuffer
    %count = OpVariable %to_private Private
    %scale = OpFunction %uint None %of_pair
    %x = OpFunctionParameter %Pair
    OpFunctionEnd
    %main = OpFunction %void None %action
    %entry = OpLabel
    OpStore %count %ten
    %scaled = OpFunctionCall %uint %scale %pair
    %counted = OpLoad %uint %count
    %sum = OpIAdd %uint %scaled %counted
    %word = OpAccessChain %to_word %data %0
    OpStore %word %sum
    OpReturn
    OpFunctionEnd"#;

const LIBRARY: &str = r#"; Version: 1.3
    OpCapability Shader
    OpCapability Linkage
    OpMemoryModel Logical GLSL450
    OpDecorate %scale LinkageAttributes "scale" Export
    OpDecorate %count LinkageAttributes "count" Export
    %uint = OpTypeInt 32 0
    %Pair = OpTypeStruct %uint %uint
    %to_private = OpTypePointer Private %uint
    %of_pair = OpTypeFunction %uint %Pair
    %one = OpConstant %uint 1
    %count = OpVariable %to_private Private %one
    %scale = OpFunction %uint None %of_pair
    %pair = OpFunctionParameter %Pair
    %entry = OpLabel
    %old = OpLoad %uint %count
    %new = OpIAdd %uint %old %one
    OpStore %count %new
    %a = OpCompositeExtract %uint %pair 0
    %b = OpCompositeExtract %uint %pair 1
    %product = OpIMul %uint %a %b
    OpReturnValue %product
    OpFunctionEnd"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("main.spv", to_bytes(&assemble(MAIN)));
    sandbox.write("library.spv", to_bytes(&assemble(LIBRARY)));
    sandbox.write("job.json", r#"{"buffers": [{"name": "data", "set": 0, "binding": 0, "zeros": 4}]}"#);
    sandbox
}

impl Sandbox {
    /// Runs one of SPIRV-Tools, which must succeed.
    fn tool(&self, name: &str, arguments: &str) {
        self.finish(0, Command::new(tools::program(name)).args(arguments.split_whitespace()), &[]);
    }

    /// Checks that a program is valid for Vulkan, and the word that it stores.
    #[track_caller]
    fn assert_stores(&self, program: &str, expected: u8) {
        assert_valid(&to_words(&self.read(program)), LayoutRules::Base);
        for options in ["", "-O", "-O --lower-io", "--target scalar"] {
            let ran = self.run(0, &format!("run {program} --job job.json --strict {options}"));
            assert!(ran.text().contains(&format!("\"{expected:02x}000000\"")), "{options}: {}", ran.text());
        }
    }
}

#[test]
fn modules_link_as_with_spirv_link_whether_or_not_they_were_optimized() {
    let sandbox = sandbox();
    sandbox.run(0, "compile main.spv library.spv --out-dir same");
    sandbox.run(0, "compile main.spv library.spv --out-dir fast -O --strip");
    for folder in [".", "same", "fast"] {
        for module in ["main", "library"] {
            sandbox.tool("spirv-val", &format!("{folder}/{module}.spv"));
        }
        let inputs = format!("{folder}/main.spv {folder}/library.spv");
        sandbox.run(0, &format!("link {inputs} -o ours.spv"));
        sandbox.tool("spirv-link", &format!("{inputs} -o theirs.spv"));
        sandbox.assert_stores("ours.spv", 23);
        sandbox.assert_stores("theirs.spv", 23);
    }
}

#[test]
fn every_form_can_be_linked_and_linked_again() {
    let sandbox = sandbox();
    sandbox.run(0, "link main.spv --partial -o open.tep");
    sandbox.run(0, "link library.spv --library -o library.tepb");
    sandbox.run(0, "link library.tepb open.tep --library -o both.spv");
    sandbox.tool("spirv-val", "both.spv");
    assert_eq!(disassemble(&to_words(&sandbox.read("both.spv"))).matches(" Export").count(), 2);
    sandbox.run(0, "link both.spv -o program.spv");
    sandbox.assert_stores("program.spv", 23);
}

#[test]
fn optimizing_keeps_what_other_modules_can_observe() {
    let sandbox = sandbox();
    // Alone, `main` only writes `mail`, and `deliver` alone uses `total`, which lasts from call to call.
    let main = r#"tepui 1
        struct $Data block { word: u32 [offset(0)] }
        var @data: ssbo $Data [binding(0, 0)]
        var @id: input u32 [built_in(LocalInvocationIndex)]
        var @mail: private u32 [export("mail")]
        var @unused: private u32 [import("nowhere")]
        entry compute "main" @main [workgroup_size(3, 1, 1)]
        fn @deliver(%extra: ptr<function, u32>) [import("deliver")]
        fn @uncalled() [import("nothing")]
        fn @main() {
          var @extra: u32
          %extra = deref.var @extra
          %mail = deref.var @mail
          store %extra, 0
          store %mail, 5
          call @deliver(%extra)
          store %mail, 7
          call @deliver(%extra)
          %sum = load %extra
          %data = deref.var @data
          %word = deref.struct %data, 0
          %old = atomic.iadd %word, %sum
        }"#;
    // Its own entry point has one invocation, but its exports may run in any workgroup.
    let library = r#"tepui 1 spirv 1.5
        var @id: input u32 [built_in(LocalInvocationIndex)]
        var @mail: private u32 [import("mail")]
        var @total: private u32 = 0
        entry compute "other" @other [workgroup_size(1, 1, 1)]
        fn @other() { return }
        fn @index() -> u32 [link_once("index")] { %p = deref.var @id  %i = load %p  return %i }
        fn @deliver(%extra: ptr<function, u32>) [export("deliver")] {
          %mail = deref.var @mail
          %total = deref.var @total
          %new = load %mail
          %old = load %total
          %sum = iadd %old, %new
          store %total, %sum
          %i = call @index()
          %more = iadd %sum, %i
          store %extra, %more
        }"#;
    sandbox.write("a.tep", main);
    sandbox.write("b.tep", library);
    sandbox.run(0, "compile a.tep b.tep -O --validate-each --out-dir out");
    sandbox.tool("spirv-val", "out/a.spv");
    sandbox.tool("spirv-val", "out/b.spv");
    let optimized = disassemble(&to_words(&sandbox.read("out/b.spv")));
    assert!(
        optimized.contains("\"index\" LinkOnceODR") && !optimized.contains("OpFunctionCall"),
        "{optimized}"
    );
    sandbox.run(0, "link out/a.spv out/b.spv -o program.spv");
    sandbox.assert_stores("program.spv", 12 + 13 + 14);
}

#[test]
fn every_pass_keeps_the_symbols_or_asks_for_a_whole_program() {
    for text in [MAIN, LIBRARY] {
        let original = tepui::read(&to_bytes(&assemble(text))).unwrap();
        let symbols = |module: &tepui::Module| module.to_string().matches("port(").count();
        for pass in tepui::NamedPass::all() {
            let mut module = original.clone();
            match pass.run(&mut module, &tepui::Options::default()) {
                Ok(_) => assert_eq!((module.validate(), symbols(&module)), (Ok(()), 2), "{}", pass.name()),
                Err(error) => {
                    let causes =
                        ["`internalize` first", "link it", "is imported", "`lower-explicit-io` first"];
                    assert!(
                        causes.iter().any(|it| error.to_string().contains(it)),
                        "{}: {error}",
                        pass.name()
                    );
                }
            }
        }
    }
}

#[test]
fn what_is_not_linked_is_refused_by_name() {
    let sandbox = sandbox();
    sandbox
        .run(1, "link main.spv -o out.spv")
        .says("no module exports `count`, which main.spv imports, or `scale`");
    sandbox.write("copy.spv", sandbox.read("library.spv"));
    sandbox.run(1, "link main.spv library.spv copy.spv -o out.spv").says("by library.spv and by copy.spv");
    sandbox.run(1, "link library.spv -o out.spv").says("no module has an entry point");
    sandbox.run(2, "link main.spv library.spv -o out.spv --out-dir out");
    sandbox.run(2, "link main.spv library.spv --library --out-dir out");
    assert!(!sandbox.list(".").contains(&"out.spv".into()));
    assert!(sandbox.run(0, "layout main.spv").text().contains("offset"));
    sandbox.run(1, "run main.spv --job job.json").says("the import `count`");
    sandbox.run(1, "compile main.spv --lower-io").says("it imports `scale`");
    sandbox.run(1, "compile library.spv --target scalar").says("a library with no entry point");
}

#[test]
fn malformed_linkage_is_refused() {
    for (text, old, new, cause) in [
        (MAIN, "\"scale\" Import", "\"scale\" Export", "no body must be imported"),
        (MAIN, "%count LinkageAttributes", "%Pair LinkageAttributes", "neither a function nor a variable"),
        (LIBRARY, "\"scale\" Export", "\"scale\" Import", "an imported function has no body"),
        (LIBRARY, "\"count\" Export", "\"count\" Import", "has no initializer"),
        (MAIN, "OpCapability Linkage", "", "needs the Linkage capability"),
    ] {
        let error = tepui::read(&to_bytes(&assemble(&text.replace(old, new)))).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    // Cut anywhere after its first symbol, a library is refused rather than read without its exports.
    let words = assemble(LIBRARY);
    for length in words.iter().position(|&word| word == 41).unwrap()..words.len() {
        assert!(tepui::read(&to_bytes(&words[..length])).is_err(), "{length}");
    }
}

/// `*out = twice(*table)`, where `table` holds the address of the import `value`.
const KERNEL: &str = r#"; Version: 1.2
    OpCapability Addresses
    OpCapability Kernel
    OpCapability Linkage
    OpMemoryModel Physical32 OpenCL
    OpEntryPoint Kernel %main "main" %id
    OpDecorate %twice LinkageAttributes "twice" Import
    OpDecorate %value LinkageAttributes "value" Import
    OpDecorate %id LinkageAttributes "__spirv_BuiltInGlobalInvocationId" Import
    OpDecorate %id BuiltIn GlobalInvocationId
    %void = OpTypeVoid
    %uint = OpTypeInt 32 0
    %uint3 = OpTypeVector %uint 3
    %to_id = OpTypePointer Input %uint3
    %to_out = OpTypePointer CrossWorkgroup %uint
    %to_uint = OpTypePointer UniformConstant %uint
    %to_pointer = OpTypePointer UniformConstant %to_uint
    %to_table = OpTypePointer UniformConstant %to_pointer
    %of_pointer = OpTypeFunction %uint %to_pointer
    %kernel = OpTypeFunction %void %to_out
    %id = OpVariable %to_id Input
    %value = OpVariable %to_pointer UniformConstant
    %table = OpVariable %to_table UniformConstant %value
    %twice = OpFunction %uint None %of_pointer
    %x = OpFunctionParameter %to_pointer
    OpFunctionEnd
    %main = OpFunction %void None %kernel
    %out = OpFunctionParameter %to_out
    %entry = OpLabel
    %pointer = OpLoad %to_pointer %table
    %result = OpFunctionCall %uint %twice %pointer
    OpStore %out %result
    OpReturn
    OpFunctionEnd"#;

/// `value` holds the address of 21, and `twice(x)` is `2 * **x`.
const KERNEL_LIBRARY: &str = r#"; Version: 1.0
    OpCapability Addresses
    OpCapability Kernel
    OpCapability Linkage
    OpMemoryModel Physical32 OpenCL
    OpDecorate %twice LinkageAttributes "twice" Export
    OpDecorate %value LinkageAttributes "value" Export
    %uint = OpTypeInt 32 0
    %to_uint = OpTypePointer UniformConstant %uint
    %to_pointer = OpTypePointer UniformConstant %to_uint
    %of_pointer = OpTypeFunction %uint %to_pointer
    %half = OpConstant %uint 21
    %number = OpVariable %to_uint UniformConstant %half
    %value = OpVariable %to_pointer UniformConstant %number
    %twice = OpFunction %uint None %of_pointer
    %x = OpFunctionParameter %to_pointer
    %entry = OpLabel
    %pointer = OpLoad %to_uint %x
    %loaded = OpLoad %uint %pointer
    %sum = OpIAdd %uint %loaded %loaded
    OpReturnValue %sum
    OpFunctionEnd"#;

#[test]
fn a_kernel_reaches_a_librarys_constants_through_its_own_tables() {
    let sandbox = Sandbox::new();
    sandbox.write("kernel.spv", to_bytes(&assemble(KERNEL)));
    sandbox.write("library.spv", to_bytes(&assemble(KERNEL_LIBRARY)));
    sandbox.write("wide.spv", to_bytes(&assemble(&KERNEL_LIBRARY.replace("Physical32", "Physical64"))));
    let job = r#"{"workgroup_size": [1, 1, 1], "arguments": [{"buffer": "out"}],
        "buffers": [{"name": "out", "zeros": 4}], "expect": [{"name": "out", "u32": [42]}]}"#;
    sandbox.write("job.json", job);
    sandbox.run(0, "compile kernel.spv library.spv -O --validate-each --out-dir fast");
    for inputs in ["kernel.spv library.spv", "fast/library.spv fast/kernel.spv"] {
        sandbox.run(0, &format!("link {inputs} -o program.spv"));
        sandbox.tool("spirv-val", "program.spv");
        assert!(disassemble(&to_words(&sandbox.read("program.spv"))).contains("Physical32"));
        sandbox.run(0, "run program.spv --job job.json --strict");
    }
    sandbox.run(1, "run kernel.spv --job job.json").says("the import `value`");
    sandbox.run(1, "link kernel.spv wide.spv -o program.spv").says("different widths of pointers");
    sandbox.run(1, "link kernel.spv particles.spv -o program.spv").says("different memory models");
}
