//! Input at SPIR-V's universal limits compiles on a small stack, and input past tepui's is refused.

use std::fmt::Write;

use tepui::{Error, Options, Pipeline};
use tepui_testing::{assemble, to_bytes};

const STACK_BYTES: usize = 2 << 20;
const NESTING: usize = 1023;

/// A compute shader with a buffer of one word, `%word`, whose contents are `%x`.
fn shader(annotations: &str, declarations: &str, body: &str, functions: &str) -> Vec<u8> {
    to_bytes(&assemble(&format!(
        "; Version: 1.3
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\"
        OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %Data Block
        OpMemberDecorate %Data 0 Offset 0
        OpDecorate %data DescriptorSet 0
        OpDecorate %data Binding 0
        {annotations}
        %void = OpTypeVoid
        %action = OpTypeFunction %void
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %zero = OpConstant %uint 0
        %one = OpConstant %uint 1
        %Data = OpTypeStruct %uint
        %to_data = OpTypePointer StorageBuffer %Data
        %to_word = OpTypePointer StorageBuffer %uint
        %data = OpVariable %to_data StorageBuffer
        {declarations}
        %main = OpFunction %void None %action
        %entry = OpLabel
        %word = OpAccessChain %to_word %data %zero
        %x = OpLoad %uint %word
        {body}
        OpReturn
        OpFunctionEnd
        {functions}"
    )))
}

/// The lines for each level from 1 to `count`, where `#` stands for the level and `~` for the one before.
pub(crate) fn levels(count: usize, template: &str) -> impl DoubleEndedIterator<Item = String> {
    (1..=count).map(move |level| {
        template.replace('#', &level.to_string()).replace('~', &(level - 1).to_string()) + "\n"
    })
}

fn nested(count: usize, open: &str, close: &str, after: &str) -> Vec<u8> {
    let mut body: String = levels(count, open).collect();
    writeln!(body, "OpStore %word %one").unwrap();
    body.extend(levels(count, close).rev());
    body += after;
    shader("", "", &body, "")
}

/// Goes through text, every stage of the pipeline and the writer, on a small stack.
fn compile(input: Vec<u8>) -> Result<Vec<u32>, Error> {
    let compile = move || {
        let mut module = tepui::read(tepui::read(&input)?.to_string().as_bytes())?;
        tepui::write(module.clone())?;
        let mut options = Options::default();
        (options.optimize, options.lower_io) = (true, Some(Default::default()));
        options.legalize = tepui::lower::Features::SCALARIZE;
        Pipeline::standard(options).run(&mut module)?;
        module.validate().unwrap();
        tepui::write(module)
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(compile).unwrap().join().unwrap()
}

const MERGE: &str = "OpBranch %merge#\n%merge# = OpLabel";

fn nested_ifs(count: usize) -> Vec<u8> {
    let open = "%n# = OpAtomicIIncrement %uint %word %one %zero
        %c# = OpULessThan %bool %x %n#
        OpSelectionMerge %merge# None
        OpBranchConditional %c# %then# %merge#
        %then# = OpLabel";
    nested(count, open, MERGE, "")
}

#[test]
fn nested_selections() {
    compile(nested_ifs(NESTING)).unwrap();
}

#[test]
fn nested_switches() {
    let open = "%n# = OpAtomicIIncrement %uint %word %one %zero
        OpSelectionMerge %merge# None
        OpSwitch %n# %merge# 7 %case#
        %case# = OpLabel";
    compile(nested(NESTING, open, MERGE, "")).unwrap();
}

#[test]
fn nested_loops() {
    let open = "OpBranch %header#\n%header# = OpLabel
        OpLoopMerge %merge# %next# None\nOpBranch %body#\n%body# = OpLabel";
    let close = "OpBranch %next#\n%next# = OpLabel
        %n# = OpAtomicIIncrement %uint %word %one %zero
        %c# = OpULessThan %bool %n# %x
        OpBranchConditional %c# %header# %merge#
        %merge# = OpLabel";
    // The innermost value is carried out through every loop.
    compile(nested(NESTING, open, close, &format!("OpStore %word %n{NESTING}"))).unwrap();
}

#[test]
fn nesting_past_the_limit() {
    let error = compile(nested_ifs(3000)).unwrap_err();
    assert!(error.to_string().contains("constructs nest more than 2048 deep"), "{error}");
}

/// A store of a constant whose type nests that deep, with `members` of the level below at each.
fn deep_type(count: usize, members: usize, class: &str, annotations: &str) -> Vec<u8> {
    let (types, parts) = ("%s~ ".repeat(members), "%k~ ".repeat(members));
    let mut declarations =
        String::from("%s0 = OpTypeVector %uint 2\n%k0 = OpConstantComposite %s0 %one %zero\n");
    declarations
        .extend(levels(count, &format!("%s# = OpTypeStruct {types}\n%k# = OpConstantComposite %s# {parts}")));
    declarations +=
        &format!("%to_deep = OpTypePointer {class} %s{count}\n%deep = OpVariable %to_deep {class}");
    let body = format!(
        "OpStore %deep %k{count}
        %whole = OpLoad %s{count} %deep
        %leaf = OpCompositeExtract %uint %whole {} 0
        OpStore %word %leaf",
        "0 ".repeat(count)
    );
    shader(annotations, &declarations, &body, "")
}

fn deep_buffer(count: usize) -> Vec<u8> {
    let mut annotations: String = levels(count, "OpMemberDecorate %s# 0 Offset 0").collect();
    annotations +=
        &format!("OpDecorate %s{count} Block\nOpDecorate %deep DescriptorSet 0\nOpDecorate %deep Binding 1");
    deep_type(count, 1, "StorageBuffer", &annotations)
}

#[test]
fn nested_structs() {
    compile(deep_buffer(255)).unwrap();
    let error = compile(deep_buffer(600)).unwrap_err();
    assert!(error.to_string().contains("types nest more than 512 deep"), "{error}");
}

#[test]
fn a_constant_with_exponentially_many_parts_stays_whole() {
    assert!(compile(deep_type(60, 2, "Private", "")).unwrap().len() < 2000);
}

/// A chain of functions, each of which calls the one before that many times.
fn calls(count: usize, each: usize) -> Vec<u8> {
    let mut functions = String::from(
        "%f0 = OpFunction %void None %action\n%b0 = OpLabel
        %own = OpAccessChain %to_word %data %zero
        %old = OpAtomicIIncrement %uint %own %one %zero
        OpReturn\nOpFunctionEnd\n",
    );
    let calls: String = (0..each).map(|call| format!("%r#_{call} = OpFunctionCall %void %f~\n")).collect();
    let function =
        format!("%f# = OpFunction %void None %action\n%b# = OpLabel\n{calls}OpReturn\nOpFunctionEnd");
    functions.extend(levels(count, &function));
    shader("", "", &format!("%called = OpFunctionCall %void %f{count}"), &functions)
}

#[test]
fn a_long_chain_of_calls() {
    compile(calls(3000, 1)).unwrap();
}

#[test]
fn inlining_that_would_grow_exponentially_stops() {
    assert!(compile(calls(60, 2)).unwrap().len() < 2_000_000);
}
