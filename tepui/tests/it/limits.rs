//! Input at SPIR-V's universal limits and at tepui's compiles on a small stack, and input past tepui's is refused.

use tepui::ir::analysis::{Cfg, Divergence, Liveness, Registers};
use tepui::lower::{Features, Summary};
use tepui::reflect::Reflection;
use tepui::{Error, Module, Options, Pipeline};
use tepui_exec::{Buffer, Job};
use tepui_testing::{assemble, to_bytes, to_words};

/// The 2 MiB that are promised, less an eighth for the caller and for other compilers' frames.
const STACK_BYTES: usize = 7 << 18;
/// As deep as tepui reads, which is twice SPIR-V's limit.
const NESTING: usize = 2047;
/// Plain control flow takes two levels for a switch.
const SWITCH_NESTING: usize = 1023;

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
fn levels(count: usize, template: &str) -> impl DoubleEndedIterator<Item = String> {
    (1..=count).map(move |level| {
        template.replace('#', &level.to_string()).replace('~', &(level - 1).to_string()) + "\n"
    })
}

pub(crate) fn lines(count: usize, template: &str) -> String {
    levels(count, template).collect()
}

/// The same on one line.
fn list(count: usize, template: &str) -> String {
    lines(count, template).replace('\n', " ")
}

fn nested(count: usize, open: &str, close: &str, after: &str) -> Vec<u8> {
    shader("", "", &(lines(count, open) + &levels(count, close).rev().collect::<String>() + after), "")
}

/// Between them, they hold every pass that a driver would run.
fn pipelines() -> Vec<Pipeline> {
    let standard = |set: fn(&mut Options)| {
        let mut options = Options::default();
        set(&mut options);
        Pipeline::standard(options)
    };
    let mut back_end = standard(|_| {});
    let passes = "inline-all-functions remove-dead-functions locals-to-selects variables-to-ssa derive-system-values \
        lower-stage-io lower-handles reduce-control-flow rematerialize-derefs leave-ssa locals-to-scratch";
    passes.split_whitespace().for_each(|pass| _ = back_end.push_named(pass).unwrap());
    vec![
        standard(|_| {}),
        standard(|options| {
            (options.optimize, options.lower_io) = (true, Some(Default::default()));
            options.legalize = Features::SCALARIZE.into();
        }),
        standard(|options| {
            options.lower_io = Some("function=offset32,private=offset32".parse().unwrap());
            (options.robust, options.zero_shared, options.strip) = (true, true, true);
            options.shape_accesses = Some(Default::default());
            options.legalize = Features::all().into();
        }),
        back_end,
    ]
}

fn on_a_small_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    std::thread::scope(|scope| thread.spawn_scoped(scope, work).unwrap().join().unwrap())
}

/// Takes the input through text, the binary form, each pipeline, the analyses and the writer. What is written must
/// leave `expected` in the word, which starts as 0.
#[track_caller]
fn assert_works(input: Vec<u8>, expected: u32) {
    let job = Job::new(
        [0, 1].map(|binding| Buffer::of_words(binding.to_string(), &[0; 16_384]).bound_at(0, binding)),
    );
    let result = |pipeline: &Pipeline, mut module: Module| {
        pipeline.run(&mut module)?;
        module.validate().unwrap();
        drop((
            Reflection::of(&module).unwrap(),
            Summary::of(&module, &module.entry_points()[0]).unwrap(),
            module.to_dot(),
        ));
        let cfg = Cfg::new(&module, module.entry_points()[0].function);
        drop(Liveness::check_size(&cfg).map(|()| Registers::for_subgroups(&cfg, &Divergence::new(&module))));
        let written = tepui::read(&to_bytes(&tepui::write(module)?))?;
        Ok::<_, Error>(tepui_exec::run(&written, &job).unwrap().buffers[0].words()[0])
    };
    on_a_small_stack(|| {
        let module = tepui::read(tepui::read(&input).unwrap().to_string().as_bytes()).unwrap();
        let module = tepui::read(&module.to_binary()).unwrap();
        for pipeline in pipelines() {
            assert_eq!(
                result(&pipeline, module.clone()),
                Ok(expected),
                "{:?}",
                pipeline.passes().collect::<Vec<_>>()
            );
        }
    });
}

#[track_caller]
fn assert_refused(input: Vec<u8>, cause: &str) {
    let error = on_a_small_stack(|| tepui::read(&input).map(drop).unwrap_err().to_string());
    assert!(error.contains(cause), "{error}");
}

/// Each pipeline gives fewer than that many words. Those that must spell everything out may refuse instead.
fn assert_stays_small(input: Vec<u8>, most_words: usize, cause: &str) {
    on_a_small_stack(|| {
        for (index, pipeline) in pipelines().into_iter().enumerate() {
            let mut module = tepui::read(&input).unwrap();
            match pipeline.run(&mut module).and_then(|_| tepui::write(module)) {
                Ok(words) => assert!(words.len() < most_words),
                Err(error) => assert!(index >= 2 && error.to_string().contains(cause), "{error}"),
            }
        }
    });
}

const MERGE: &str = "OpBranch %merge#\n%merge# = OpLabel";
const OPEN_IF: &str = "%n# = OpAtomicIIncrement %uint %word %one %zero
    %c# = OpULessThanEqual %bool %x %n#
    OpSelectionMerge %merge# None
    OpBranchConditional %c# %then# %merge#
    %then# = OpLabel";

fn nested_ifs(count: usize) -> Vec<u8> {
    nested(count, OPEN_IF, MERGE, "")
}

#[test]
fn nested_selections() {
    assert_works(nested_ifs(NESTING), 2047);
}

#[test]
fn nested_switches() {
    let open = "%n# = OpAtomicIIncrement %uint %word %one %zero
        OpSelectionMerge %merge# None
        OpSwitch %n# %merge# ~ %case#
        %case# = OpLabel";
    assert_works(nested(SWITCH_NESTING, open, MERGE, ""), 1023);
}

#[test]
fn nested_switches_that_fall_through_and_return() {
    let open = "%n# = OpAtomicIIncrement %uint %word %one %zero
        OpSelectionMerge %merge# None
        OpSwitch %n# %out# 5000 %merge# ~ %first# 6000 %second#
        %out# = OpLabel\nOpReturn
        %first# = OpLabel\nOpBranch %second#
        %second# = OpLabel";
    assert_works(nested(SWITCH_NESTING, open, MERGE, ""), 1023);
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
    let after = format!("%sum = OpIAdd %uint %n{NESTING} %n1\nOpStore %word %sum");
    assert_works(nested(NESTING, open, close, &after), 2046);
}

#[test]
fn loops_nested_in_continue_constructs() {
    let open = "OpBranch %header#\n%header# = OpLabel
        OpLoopMerge %merge# %next# None\nOpBranch %next#\n%next# = OpLabel";
    let close = "%n# = OpAtomicIIncrement %uint %word %one %zero
        %c# = OpULessThan %bool %n# %x
        OpBranchConditional %c# %header# %merge#
        %merge# = OpLabel";
    assert_works(nested(NESTING, open, close, ""), 2047);
}

/// Passes that deepen the nesting may refuse it.
#[test]
fn each_construct_nested_to_the_limit_in_text() {
    let constructs = [
        ("block {", "}"),
        ("if %c {", "}"),
        ("if %c {} else {", "}"),
        ("switch %n { case 1 { fallthrough } default {", "} }"),
        ("^l#: loop {", "continue ^l# } continuing { break_if %c }"),
    ];
    for (open, close) in constructs {
        let text = format!(
            "tepui 1
            var @count: shared u32
            entry compute \"main\" @main [workgroup_size(1, 1, 1)]
            fn @main() {{
              var @local: u32
              %count = deref.var @count
              %local = deref.var @local
              %n = load %count
              %c = ieq %n, 1
              {}{}
              %last = load %local
              store %count, %last
              return
            }}",
            lines(NESTING, &format!("{open} %v# = load %count store %local, %v#")),
            levels(NESTING, close).rev().collect::<String>(),
        );
        assert_stays_small(text.into(), 200_000, "nests more than 2048 deep");
    }
}

#[test]
fn nesting_past_the_limit() {
    assert_refused(nested_ifs(3000), "constructs nest more than 2048 deep");
    let text = format!("tepui 1 fn @f() {{ {}{}", "block {".repeat(100_000), "}".repeat(100_001));
    assert_refused(text.into(), "constructs nest more than 2048 deep");
}

#[test]
fn values_that_would_each_leave_by_each_of_many_exits() {
    let shape = |count| {
        let body = format!(
            "OpBranch %header\n%header = OpLabel
            OpLoopMerge %merge %next None\nOpBranch %body\n%body = OpLabel
            %c = OpIEqual %bool %x %zero\n{}{}
            OpBranch %next\n%next = OpLabel\nOpBranch %header\n%merge = OpLabel\n{}",
            lines(count, "%n# = OpAtomicIIncrement %uint %word %one %zero"),
            lines(count, "OpBranchConditional %c %merge %stay#\n%stay# = OpLabel"),
            lines(count, "OpStore %word %n#"),
        );
        shader("", "", &body, "")
    };
    assert_works(shape(100), 99);
    assert_refused(shape(2000), "growing the module past its limit");
}

#[test]
fn the_most_cases() {
    let cases = lines(16_383, "%case# = OpLabel\nOpBranch %merge");
    let body = format!(
        "OpSelectionMerge %merge None
        OpSwitch %x %merge {}
        {cases}%merge = OpLabel
        %chosen = OpPhi %uint %zero %entry %one %case1 {}
        OpStore %word %chosen",
        list(16_383, "~ %case#"),
        list(16_383, "%x %case#").replacen("%x %case1 ", "", 1),
    );
    assert_works(shader("", "", &body, ""), 1);
}

#[test]
fn the_most_members() {
    let offsets: String =
        (0..16_383).map(|at| format!("OpMemberDecorate %Wide {at} Offset {}\n", 4 * at)).collect();
    let annotations =
        offsets + "OpDecorate %Wide Block\nOpDecorate %wide DescriptorSet 0\nOpDecorate %wide Binding 1";
    let declarations = format!(
        "%Wide = OpTypeStruct {}
        %to_wide = OpTypePointer StorageBuffer %Wide
        %wide = OpVariable %to_wide StorageBuffer",
        list(16_383, "%uint")
    );
    let body = format!(
        "%made = OpCompositeConstruct %Wide {} %one
        OpStore %wide %made
        %whole = OpLoad %Wide %wide
        %last = OpCompositeExtract %uint %whole 16382
        OpStore %word %last",
        list(16_382, "%x")
    );
    assert_works(shader(&annotations, &declarations, &body, ""), 1);
}

#[test]
fn the_most_parameters() {
    let function = format!(
        "%add = OpFunction %uint None %Add\n{}%start = OpLabel
        %sum0 = OpCopyObject %uint %zero\n{}OpReturnValue %sum255\nOpFunctionEnd",
        lines(255, "%p# = OpFunctionParameter %uint"),
        lines(255, "%sum# = OpIAdd %uint %sum~ %p#")
    );
    let ty = format!("%Add = OpTypeFunction %uint {}", list(255, "%uint"));
    let body = format!("%total = OpFunctionCall %uint %add {}\nOpStore %word %total", list(255, "%one"));
    assert_works(shader("", &ty, &body, &function), 255);
}

#[test]
fn the_most_indexes() {
    let types = lines(255, "%a# = OpTypeArray %a~ %one").replace("%a0", "%uint");
    let declarations = types
        + "%to_deep = OpTypePointer Workgroup %a255
        %to_leaf = OpTypePointer Workgroup %uint
        %deep = OpVariable %to_deep Workgroup";
    let body = format!(
        "%leaf = OpAccessChain %to_leaf %deep {}
        OpStore %leaf %zero
        %whole = OpLoad %a255 %deep
        %changed = OpCompositeInsert %a255 %one %whole {}
        OpStore %deep %changed
        %read = OpLoad %uint %leaf
        OpStore %word %read",
        list(255, "%x"),
        list(255, "0")
    );
    assert_works(shader("", &declarations, &body, ""), 1);
}

#[test]
fn the_highest_id() {
    const OP_FUNCTION_CALL: u32 = 57;
    let mut words = to_words(&calls(1, 1));
    let call = words.iter().position(|&word| word == 4 << 16 | OP_FUNCTION_CALL).unwrap();
    (words[3], words[call + 2]) = (4_194_303, 4_194_302);
    assert_works(to_bytes(&words), 1);
    words[3] += 1;
    assert_refused(to_bytes(&words), "is past SPIR-V's limit of 4194303");
}

/// A store of a constant whose type nests that deep, with `members` of the level below at each, within `ifs`.
fn deep_type(count: usize, members: usize, ifs: usize, class: &str, annotations: &str) -> Vec<u8> {
    let (types, parts) = ("%s~ ".repeat(members), "%k~ ".repeat(members));
    let mut declarations =
        String::from("%s0 = OpTypeVector %uint 2\n%k0 = OpConstantComposite %s0 %one %zero\n");
    declarations
        .extend(levels(count, &format!("%s# = OpTypeStruct {types}\n%k# = OpConstantComposite %s# {parts}")));
    declarations +=
        &format!("%to_deep = OpTypePointer {class} %s{count}\n%deep = OpVariable %to_deep {class}");
    let body = format!(
        "{}OpStore %deep %k{count}
        %whole = OpLoad %s{count} %deep
        %leaf = OpCompositeExtract %uint %whole {} 0
        OpStore %word %leaf\n{}",
        lines(ifs, OPEN_IF),
        "0 ".repeat(count),
        levels(ifs, MERGE).rev().collect::<String>(),
    );
    shader(annotations, &declarations, &body, "")
}

fn deep_buffer(count: usize, ifs: usize) -> Vec<u8> {
    let mut annotations: String = levels(count, "OpMemberDecorate %s# 0 Offset 0").collect();
    annotations +=
        &format!("OpDecorate %s{count} Block\nOpDecorate %deep DescriptorSet 0\nOpDecorate %deep Binding 1");
    deep_type(count, 1, ifs, "StorageBuffer", &annotations)
}

#[test]
fn nested_structs() {
    assert_works(deep_buffer(510, 0), 1);
    assert_refused(deep_buffer(600, 0), "types nest more than 512 deep");
}

#[test]
fn nested_structs_in_nested_selections() {
    assert_works(deep_buffer(255, 1023), 1);
    assert_works(deep_buffer(510, NESTING), 1);
}

#[test]
fn a_constant_with_exponentially_many_parts_stays_whole() {
    assert_stays_small(deep_type(60, 2, 0, "Private", ""), 2000, "a block of 4 GiB or more");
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
    assert_works(calls(3000, 1), 1);
}

#[test]
fn inlining_that_would_grow_exponentially_stops() {
    assert_stays_small(calls(60, 2), 2_000_000, "cannot be inlined within the limits");
}
