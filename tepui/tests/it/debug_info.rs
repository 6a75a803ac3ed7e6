//! Source-level debug information: that it survives, that it stays true, and that it changes no code.

use std::collections::BTreeSet;

use tepui::ir::{DebugKind, DebugOperand, DebugTarget, DebugView, Inst, Op};
use tepui::lower::AddressFormats;
use tepui::{Module, Options, Pipeline};
use tepui_exec::{Buffer, Job};
use tepui_testing::{
    LayoutRules, assemble, assert_valid, compile_glsl_with_debug_info, disassemble, hazards, read_spirv,
    to_bytes,
};

use crate::target::optimizing;

/// A function that is inlined twice and calls another, a loop that unrolls, an `if` that becomes a select, a struct
/// that is split, a vector that is only taken apart, and a global that becomes a local.
const SHADER: &str = "#version 450
#extension GL_EXT_control_flow_attributes : enable
layout(binding = 0) buffer Data { uint data[8]; };
struct Pair { uint first; uint table[2]; };
uint calls;
uint square(uint base) {
    return base * base;
}
uint step_up(uint from) {
    calls += 1;
    uint squared = square(from);
    return squared + 3;
}
void main() {
    calls = 0;
    uint a = step_up(data[0]);
    uint b = step_up(data[1]);
    uint chosen = a;
    if (a < b) { chosen = b + 7; }
    data[2] = chosen;
    uvec2 both = uvec2(a, b);
    Pair pair;
    pair.first = both.x - both.y;
    pair.table[a & 1] = b;
    data[3] = pair.first;
    [[unroll]] for (uint i = 0; i < 2; i++) { data[4 + i] = pair.table[b & 1] + calls; }
    uint unused = a ^ b;
}
layout(local_size_x = 1) in;
";

fn shader() -> Vec<u32> {
    compile_glsl_with_debug_info("comp", SHADER)
}

fn lowering() -> Options {
    let mut options = optimizing();
    options.lower_io = Some(AddressFormats::default());
    options
}

fn compiled(words: &[u32], options: Options) -> Module {
    let mut module = read_spirv(words);
    Pipeline::standard(options).validate_each(true).run(&mut module).unwrap();
    module
}

/// The instructions of a module that are not debug information, and the header.
fn without_debug_info(words: &[u32]) -> Vec<&[u32]> {
    const IMPORT: u32 = 11;
    const EXTENDED: [u32; 2] = [12, 4433];
    let (mut kept, mut rest, mut set) = (vec![&words[..5]], &words[5..], None);
    while let Some(first) = rest.first() {
        let (inst, opcode);
        ((inst, rest), opcode) = (rest.split_at(*first as usize >> 16), first & 0xffff);
        if opcode == IMPORT && to_bytes(&inst[2..]).starts_with(b"NonSemantic.Shader.DebugInfo") {
            set = Some(inst[1]);
        } else if !(EXTENDED.contains(&opcode) && set == Some(inst[3])) {
            kept.push(inst);
        }
    }
    kept
}

/// The opcode and length of each instruction in the functions, apart from debug information.
fn shape_of_code(words: &[u32]) -> Vec<u32> {
    const FUNCTION: u32 = 54;
    const LINES: [u32; 2] = [8, 317];
    let heads = without_debug_info(words).into_iter().skip(1).map(|inst| inst[0]);
    heads
        .skip_while(|head| head & 0xffff != FUNCTION)
        .filter(|head| !LINES.contains(&(head & 0xffff)))
        .collect()
}

/// The source text, and the names of the source's functions and variables.
fn source_facts(module: &Module) -> BTreeSet<String> {
    let kinds = [DebugKind::Source, DebugKind::Function, DebugKind::LocalVariable, DebugKind::GlobalVariable];
    let operands = module.debug_nodes().filter(|it| kinds.contains(&it.1.kind)).flat_map(|it| &it.1.operands);
    operands
        .filter_map(|it| if let DebugOperand::Text(text) = it { Some(text.to_string()) } else { None })
        .collect()
}

/// What the records before `end` say of a part of a source variable, in order.
fn history(module: &Module, name: &str, path: &[u32], end: Inst) -> Vec<DebugTarget> {
    let view = DebugView::new(module);
    let insts = module.all_insts().take_while(|&inst| inst != end).chain([end]);
    let records = insts.flat_map(|inst| view.records(inst));
    let about = records.filter(|it| &**module[it.variable].name().unwrap() == name && it.path[..] == *path);
    about.map(|record| record.target).collect()
}

fn stores_on_line(module: &Module, line: u32) -> Vec<Inst> {
    let is_store = |&inst: &Inst| matches!(module.op(inst), Op::Store(_) | Op::StoreAt(..));
    module
        .all_insts()
        .filter(is_store)
        .filter(|&inst| module.location(inst).is_some_and(|it| it.line == line))
        .collect()
}

#[test]
fn it_survives_and_changes_no_code() {
    let hazards = hazards().into_iter().filter(|case| case.path().extension().unwrap() == "comp").step_by(4);
    let sources = hazards.map(|case| std::fs::read_to_string(case.path()).unwrap());
    for words in sources.map(|source| compile_glsl_with_debug_info("comp", &source)).chain([shader()]) {
        let (plain, facts) = (without_debug_info(&words).concat(), source_facts(&read_spirv(&words)));
        assert!(facts.iter().any(|text| text.contains("void main")));
        let rules = LayoutRules::of(&words);
        for options in [Options::default, optimizing, lowering, Options::scalar] {
            let (mut with, mut without) = (compiled(&words, options()), compiled(&plain, options()));
            assert!(with.has_debug_info() && !without.has_debug_info());
            if options().back_end.is_none() {
                let [with, without] = [&with, &without].map(|it| tepui::write(it.clone()).unwrap());
                assert_valid(&with, rules);
                assert_eq!(shape_of_code(&with), shape_of_code(&without));
                assert_eq!(source_facts(&read_spirv(&with)), facts);
            }
            with.strip_debug_info();
            without.strip_debug_info();
            assert_eq!(with.to_string(), without.to_string());
        }
    }
}

#[test]
fn variables_follow_their_values() {
    let words = shader();
    let written = read_spirv(&tepui::write(compiled(&words, optimizing())).unwrap());
    for module in [compiled(&words, optimizing()), compiled(&words, lowering()), written] {
        let stored = |store| DebugTarget::Value(*module.operands(store).last().unwrap());
        let last = |name, path: &[u32], end| history(&module, name, path, end).pop();
        let number =
            |target| if let DebugTarget::Value(value) = target { module.as_bits(value) } else { None };

        let store = stores_on_line(&module, 20)[0];
        assert_eq!(last("chosen", &[], store), Some(stored(store)));
        assert_eq!(last("calls", &[], store).and_then(number), Some(2));

        let store = stores_on_line(&module, 25)[0];
        assert_eq!(last("pair", &[0], store), Some(stored(store)));
        assert!(matches!(last("pair", &[1], store), Some(DebugTarget::Variable(_))));
        for (lane, name) in [(0, "a"), (1, "b")] {
            assert!(matches!(last(name, &[], store), Some(DebugTarget::Value(_))));
            assert_eq!(last("both", &[lane], store), last(name, &[], store));
        }

        let counters =
            stores_on_line(&module, 26).into_iter().map(|store| last("i", &[], store).and_then(number));
        assert_eq!(Vec::from_iter(counters), [Some(0), Some(1)]);

        let known = last("unused", &[], module.all_insts().last().unwrap()).unwrap();
        assert_eq!(known, DebugTarget::Unknown);
    }
}

#[test]
fn a_back_end_reads_where_code_was_inlined() {
    let module = compiled(&shader(), Options::scalar());
    let stack = |inst| {
        let frames = module.debug_frames(module.location(inst)?);
        Some(frames.iter().map(|it| format!("{}:{}", it.function, it.line)).collect::<Vec<_>>().join(" "))
    };
    let squares: Vec<_> =
        module.all_insts().filter_map(stack).filter(|it| it.starts_with("square")).collect();
    assert_eq!(squares, ["square:7 step_up:11 main:16", "square:7 step_up:11 main:17"]);

    // Each call has its own instance of the parameter, whose value is what that call multiplies.
    for inst in module.all_insts().filter(|&inst| stack(inst).is_some_and(|it| it.starts_with("square"))) {
        let view = DebugView::new(&module);
        let record =
            view.records(inst).iter().find(|it| &**module[it.variable].name().unwrap() == "base").unwrap();
        assert_eq!(record.target, DebugTarget::Value(module.operand(inst, 0)));
        assert_eq!(module[record.location.unwrap()].inlined_at, module.location(inst).unwrap().inlined_at);
    }
}

#[test]
fn the_text_and_binary_forms_and_compacting_keep_it() {
    let words = shader();
    for options in [Options::default, lowering, Options::scalar] {
        let mut module = compiled(&words, options());
        let (text, bytes) = (module.to_string(), module.to_binary());
        assert!(text.contains("debug.") && text.contains("return base * base"));
        assert_eq!(Module::parse(&text).unwrap().to_string(), text);
        let loaded = Module::from_binary(&bytes).unwrap();
        assert_eq!((loaded.to_string(), loaded.to_binary()), (text.clone(), bytes));
        module.compact();
        assert_eq!(module.to_string(), text);
    }
}

#[test]
fn records_keep_their_place_and_keep_nothing_alive() {
    let mut module = Module::parse(
        r#"tepui 1
        debug !0 = LocalVariable("x")
        debug !1 = LocalVariable("y")
        fn @f(%in: u32) -> u32 {
          %a = ineg %in
          debug.value !0 = %a
          %b = ineg %a
          debug.value !1 = %b
          %c = iadd %in, 1
          return %c
        }"#,
    )
    .unwrap();
    // Compacting rebuilds the lists by which an edit knows that there are records.
    module.compact();
    let [a, b, c, exit] = module.all_insts().collect::<Vec<_>>()[..] else { panic!("{module}") };
    let targets = |module: &Module, inst| {
        Vec::from_iter(DebugView::new(module).records(inst).iter().map(|it| it.target))
    };
    let [input, negated] = [module.operand(a, 0), module.result(a)].map(DebugTarget::Value);
    assert!(module.has_one_use(module.result(a)));

    module.replace(b, &[module.operand(a, 0)]);
    assert_eq!(targets(&module, c), [negated, input]);
    module.move_to(a, tepui::ir::Cursor::Before(exit));
    assert_eq!(targets(&module, c), [DebugTarget::Unknown, input]);
    assert_eq!(targets(&module, exit), []);
}

#[test]
fn what_a_removed_branch_assigned_is_unknown() {
    let mut module = Module::parse(
        r#"tepui 1
        debug !0 = LocalVariable("x")
        fn @f(%c: bool) {
          debug.value !0 = 1
          if %c {
            debug.value !0 = 2
          }
          return
        }"#,
    )
    .unwrap();
    tepui::opt::remove_dead_code(&mut module).unwrap();
    let [exit] = module.all_insts().collect::<Vec<_>>()[..] else { panic!("{module}") };
    assert_eq!(history(&module, "x", &[], exit), [DebugTarget::Unknown]);
}

/// All that the passes do for debug information is behind `has_debug_info`, so it must stay false.
#[test]
fn a_module_without_it_gets_no_tables() {
    let (words, mut context) = (shader(), tepui::Context::new());
    let spent = context.read(&to_bytes(&words)).unwrap();
    context.recycle(spent);
    let mut module = context.read(&to_bytes(&without_debug_info(&words).concat())).unwrap();
    let check = |report: tepui::PassReport| assert!(!report.module.has_debug_info(), "{}", report.pass);
    Pipeline::standard(Options::scalar()).run_observed(&mut module, check).unwrap();
    assert_eq!(DebugView::new(&module).nodes().count(), 0);
}

/// A shader whose only names are those in its debug information.
fn nameless(source: &str) -> Module {
    const NAME: u32 = 5;
    let (words, mut kept, mut at) = (compile_glsl_with_debug_info("comp", source), Vec::new(), 5);
    kept.extend(&words[..at]);
    while let Some(first) = words.get(at) {
        let end = at + (*first as usize >> 16);
        kept.extend(words[at..end].iter().filter(|_| first & 0xffff != NAME));
        at = end;
    }
    compiled(&kept, optimizing())
}

#[test]
fn findings_and_reports_use_its_names() {
    let module = nameless(
        "#version 450
        layout(local_size_x = 2) in;
        layout(binding = 0) buffer Data { uint data[2]; };
        shared uint tile[4];
        void put(uint at) { tile[at] = gl_LocalInvocationIndex; }
        void main() { put(data[0]); data[1] = tile[0]; }",
    );
    let job = |index| Job::new([Buffer::of_words("data", &[index, 0]).bound_at(0, 0)]);
    let finding = tepui_exec::run(&module, &job(9)).unwrap_err().to_string();
    assert!(finding.contains(":5 in put, called from ") && finding.contains(":6 in main"), "{finding}");

    let subject = tepui_memory_model::Subject::new(module, job(1));
    let model = tepui_memory_model::Model::vulkan();
    let report = tepui_memory_model::explore(&subject, &model, &Default::default()).unwrap();
    let races = format!("{:?}", report.races);
    assert!(races.contains("tile[1]") && races.contains(":5 in put, called from "), "{races}");
}

#[test]
fn stripping_leaves_no_trace_of_it() {
    let mut options = optimizing();
    options.strip = true;
    let text = disassemble(&tepui::write(compiled(&shader(), options)).unwrap());
    for trace in ["Debug", "OpString", "OpLine", "non_semantic"] {
        assert!(!text.contains(trace), "{text}");
    }
}

#[test]
fn stripping_removes_semantics_and_the_extensions_that_only_they_need() {
    for counter in ["", "OpDecorateId %data CounterBuffer %count"] {
        let mut module = read_spirv(&assemble(&format!(
            r#"OpCapability Shader
            OpExtension "SPV_GOOGLE_hlsl_functionality1"
            OpExtension "SPV_GOOGLE_user_type"
            OpExtension "SPV_KHR_storage_buffer_storage_class"
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main "main"
            OpExecutionMode %main LocalSize 1 1 1
            OpDecorate %block Block
            OpMemberDecorate %block 0 Offset 0
            OpMemberDecorateString %block 0 UserSemantic "COUNT"
            OpDecorateString %data UserTypeGOOGLE "rwstructuredbuffer"
            OpDecorate %data DescriptorSet 0
            OpDecorate %data Binding 0
            OpDecorate %count DescriptorSet 0
            OpDecorate %count Binding 1
            {counter}
            %void = OpTypeVoid
            %fn = OpTypeFunction %void
            %uint = OpTypeInt 32 0
            %block = OpTypeStruct %uint
            %pointer = OpTypePointer StorageBuffer %block
            %count = OpVariable %pointer StorageBuffer
            %data = OpVariable %pointer StorageBuffer
            %main = OpFunction %void None %fn
            %entry = OpLabel
            OpReturn
            OpFunctionEnd"#
        )));
        module.strip_debug_info();
        let words = tepui::write(module).unwrap();
        assert_valid(&words, LayoutRules::Base);
        let text = disassemble(&words);
        assert!(!text.contains("User") && !text.contains("user_type"), "{text}");
        assert_eq!(text.contains("hlsl_functionality1"), !counter.is_empty(), "{text}");
    }
}

#[test]
fn a_node_may_name_a_later_one_but_not_one_that_is_missing() {
    let module = Module::parse(
        r#"tepui 1
        debug !0 = TypePointer(!1, 7, 0)
        debug !1 = TypeBasic("uint", 32, 6, 0)
        entry compute "main" @main [workgroup_size(1, 1, 1)]
        fn @main() { return }"#,
    );
    let mut words = tepui::write(module.unwrap()).unwrap();
    let module = read_spirv(&words);
    let (_, pointer) = module.debug_nodes().find(|it| it.1.kind == DebugKind::TypePointer).unwrap();
    assert_eq!(module[pointer.node(0).unwrap()].kind, DebugKind::TypeBasic);

    const WITH_FORWARD_REFERENCES: u32 = 8 << 16 | 4433;
    let at = words.iter().position(|&word| word == WITH_FORWARD_REFERENCES).unwrap();
    (words[at + 5], words[3]) = (words[3], words[3] + 1);
    let error = tepui::read(&to_bytes(&words)).unwrap_err().to_string();
    assert!(error.contains("is never defined"), "{error}");
}

#[test]
fn linking_keeps_each_input_its_own_nodes() {
    let library = Module::parse(
        r#"tepui 1
        debug !0 = Function("twice")
        debug !1 = LocalVariable("n")
        fn @twice(%x: u32) -> u32 [export("twice"), debug(!0)] {
          %sum = iadd %x, %x [at("twice.comp", 3, 0, in(!0))]
          debug.value !1 = %sum
          return %sum
        }"#,
    );
    let inputs = [("main", &read_spirv(&shader())), ("twice", &library.unwrap())];
    let linked = tepui::ir::link_modules(&inputs, tepui::ir::LinkOutput::Library).unwrap();
    assert!(source_facts(&linked).is_superset(&source_facts(inputs[0].1)));

    let twice = linked.iter_functions().find(|&it| &*linked[it].name == "twice").unwrap();
    let [sum, exit] = linked.insts(linked[twice].body()).collect::<Vec<_>>()[..] else { panic!("{linked}") };
    assert_eq!(linked.describe_location(linked.location(sum).unwrap()), "twice.comp:3 in twice");
    assert_eq!(linked.debug_function(twice), linked.location(sum).unwrap().scope);
    assert_eq!(history(&linked, "n", &[], exit), [DebugTarget::Value(linked.result(sum))]);
}
