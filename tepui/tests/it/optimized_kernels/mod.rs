//! The optimizer's passes for kernels.

mod generator;

use tepui::ir::{Error, FunctionHints, Op};
use tepui::{Module, Progress, opt};
use tepui_exec::{self as exec, Job};
use tepui_testing::{assert_valid_kernel, count_if, disassemble, parse, read_spirv};

type Pass = fn(&mut Module) -> Result<Progress, Error>;

fn optimize(module: &mut Module) -> Result<Progress, Error> {
    opt::optimize(module, &opt::Options::default())
}

fn through_spirv(module: &Module) -> Module {
    read_spirv(&tepui::write(module.clone()).unwrap())
}

/// Jobs that pass a buffer of random words, and each of a few numbers.
fn jobs() -> [Job; 3] {
    let mut rng = fastrand::Rng::with_seed(1);
    let words: Vec<u32> = (0..generator::BUFFER / 4).map(|_| rng.u32(..)).collect();
    [0, 5, 11].map(|number| {
        let arguments = format!(r#""arguments": [{{"buffer": "data"}}, {{"u32": [{number}]}}]"#);
        Job::parse(&format!(r#"{{{arguments}, "buffers": [{{"name": "data", "u32": {words:?}}}]}}"#)).unwrap()
    })
}

#[track_caller]
fn assert_same_results(before: &Module, after: &Module) {
    after.validate().unwrap_or_else(|error| panic!("{before}\n{after}\n{error}"));
    for job in jobs() {
        let original = exec::run(before, &job).unwrap_or_else(|error| panic!("{before}\n{error}"));
        let kept = exec::run(after, &job).and_then(|outcome| outcome.keeps(&original));
        kept.unwrap_or_else(|error| panic!("{before}\n{after}\n{error}"));
    }
}

fn kernel(declarations: &str, pointee: &str, body: &str) -> Module {
    parse(&format!(
        "tepui 1\n memory_model opencl\n capability Kernel\n {declarations}\n entry kernel \"main\" @main
         fn @main(%data: ptr<global, {pointee}>, %number: u32) {{\n{body}\n}}"
    ))
}

#[track_caller]
fn optimized(module: &Module) -> Module {
    let mut after = module.clone();
    optimize(&mut after).unwrap();
    assert_same_results(module, &after);
    assert_same_results(module, &through_spirv(&after));
    after
}

fn has_locals(module: &Module) -> bool {
    module.iter_functions().any(|function| !module[function].locals().is_empty())
}

fn has_generic_pointers(module: &Module) -> bool {
    let mut results = module.all_insts().flat_map(|inst| module.results(inst));
    results.any(|&value| module.modes_of(value).modes().count() > 1)
}

#[test]
fn each_pass_keeps_the_results_of_random_kernels_and_settles() {
    let passes: [Pass; 3] = [opt::narrow_generic_pointers, opt::recover_typed_derefs, opt::slice_locals];
    let mut changes = [0; 3];
    for seed in 0..24 {
        let before = parse(&generator::kernel(seed, seed % 2 == 0));
        for (pass, changes) in passes.iter().zip(&mut changes) {
            let mut after = before.clone();
            *changes += usize::from(pass(&mut after).unwrap().changed());
            assert_same_results(&before, &after);
            assert!(
                (0..3).any(|_| !pass(&mut after).unwrap().changed()),
                "seed {seed} never settles:\n{after}"
            );
        }
    }
    assert!(changes.iter().all(|&count| count >= 8), "{changes:?}");
}

#[test]
fn random_kernels_keep_their_results_and_lose_their_locals() {
    for seed in 100..160 {
        let is_dynamic = seed % 2 == 0;
        let after = optimized(&parse(&generator::kernel(seed, is_dynamic)));
        assert!(is_dynamic || !has_generic_pointers(&after) && !has_locals(&after), "seed {seed}:\n{after}");
        if seed % 16 < 2 {
            assert_valid_kernel(&tepui::write(after).unwrap());
        }
    }
}

#[test]
fn a_pointer_that_a_loop_steps_is_narrowed_and_its_mode_is_known() {
    let queries = "intrinsic #spv.GenericCastToPtrExplicit(_, 4) [pure]";
    let body = "%start: ptr<function|shared|global, u32, stride(4)> = deref.cast %data
        ^walk: loop (%p = %start, %i = 0) {
          %near: ptr<shared, u32> = #spv.GenericCastToPtrExplicit(%p)
          %address: u32 = ptr_to_int %near
          store %p, %address
          %done = uge %i, %number
          if %done { break ^walk }
          %moved = deref.ptr_as_array %p, 1
          %q: ptr<function|shared|global, u32, stride(4)> = deref.cast %moved
          %next = iadd %i, 1
          continue ^walk, %q, %next
        }";
    let after = optimized(&kernel(queries, "u32", body));
    assert!(
        !has_generic_pointers(&after) && count_if(&after, |op| matches!(op, Op::Intrinsic(_))) == 0,
        "{after}"
    );
}

#[test]
fn a_byte_offset_becomes_a_member_only_where_one_matches() {
    let declarations = "struct $Row { 0: u32 [offset(0)], 1: array<u16, 6, stride(2)> [offset(4)] }";
    for (offset, matches) in [(6, true), (22, true), (2, false), (5, false)] {
        let body = format!(
            "%bytes: ptr<global, u8, stride(1)> = deref.cast %data
             %wide: u64 = uconvert %number
             %rows = imul %wide, u64(16)
             %row: ptr<global, u8, stride(1)> = deref.ptr_as_array %bytes, %rows
             %moved = deref.ptr_as_array %row, u64({offset})
             %half: ptr<global, u16> = deref.cast %moved
             store %half, u16(9)"
        );
        let after = optimized(&kernel(declarations, "$Row", &body));
        assert_eq!(after.to_string().contains("u8"), !matches, "{after}");
    }
}

#[test]
fn a_local_stays_in_memory_if_its_bytes_are_observed() {
    let volatile_copy =
        "intrinsic #spv.CopyMemorySized(_, _, _, 1) [may_trap, side_effect, pointers(write, read)]";
    let uses = ["%x = load %low [volatile]\n store %data, %x", "#spv.CopyMemorySized(%data, %low, 4)"];
    for last in uses {
        let body = format!(
            "var @own: u64\n %own = deref.var @own\n store %own, u64(7)
             %low: ptr<function, u32> = deref.cast %own\n {last}"
        );
        assert!(has_locals(&optimized(&kernel(volatile_copy, "u32", &body))));
    }
}

#[test]
fn a_restrict_argument_is_apart_from_variables_and_other_arguments() {
    for (attribute, loads) in [("", 3), ("[FuncParamAttr(4)]", 1)] {
        let mut module = parse(&format!(
            "tepui 1\n memory_model opencl\n capability Kernel\n var @total: global u32\n entry kernel \"main\" @main
             fn @main(%in: ptr<global, u32> {attribute}, %out: ptr<global, u32>) {{
               %total = deref.var @total
               %x = load %in\n store %out, %x
               %y = load %in\n %sum = iadd %y, 1\n store %total, %sum
               %z = load %in\n %twice = iadd %z, %z\n store %out, %twice
             }}"
        ));
        optimize(&mut module).unwrap();
        assert_eq!(count_if(&module, |op| matches!(op, Op::Load(_))), loads, "{module}");
    }
}

#[test]
fn hints_are_dropped_only_if_every_function_has_them() {
    let helper = "fn @twice(%x: u32) -> u32 [dont_inline, dont_optimize] { %y = iadd %x, %x\n return %y }";
    let mut module = kernel(helper, "u32", "%y = call @twice(%number)\n store %data, %y");
    assert_eq!(count_if(&optimized(&module), |op| matches!(op, Op::Call(_))), 1);
    let main = module.entry_points()[0].function;
    module[main].hints = FunctionHints::DONT_INLINE | FunctionHints::DONT_OPTIMIZE;
    assert_eq!(count_if(&optimized(&module), |op| matches!(op, Op::Call(_))), 0);
}

#[test]
fn an_exported_kernel_is_not_copied_into_its_wrapper() {
    let exported = "capability Linkage
        fn @body(%data: ptr<global, u32>, %number: u32) [export(\"main\")] { store %data, %number }";
    let mut module = kernel(exported, "u32", "call @body(%data, %number)");
    assert_eq!(count_if(&optimized(&module), |op| matches!(op, Op::Store(_))), 1);
    module.internalize().unwrap();
    assert_eq!(optimized(&module).functions().len(), 1);
}

#[test]
fn functions_that_are_read_as_plain_ops_are_written_as_one_instruction() {
    let two = [
        "s_abs_diff",
        "u_abs_diff",
        "s_hadd",
        "u_hadd",
        "s_rhadd",
        "u_rhadd",
        "rotate",
        "shuffle",
        "u_upsample",
    ];
    let three = ["s_mad_hi", "u_mad_hi", "s_mad_sat", "u_mad_sat", "bitselect", "shuffle2"];
    let calls = two.map(|name| (name, "%x %y")).into_iter().chain(three.map(|name| (name, "%x %y %z")));
    for (name, operands) in calls {
        let (ty, output) = if name == "u_upsample" { ("%wide", "%wide_data") } else { ("%vector", "%data") };
        let text = format!(
            r#"; Version: 1.0
               OpCapability Addresses
               OpCapability Kernel
               OpCapability Int64
               %std = OpExtInstImport "OpenCL.std"
               OpMemoryModel Physical64 OpenCL
               OpEntryPoint Kernel %main "main"
               %void = OpTypeVoid
               %uint = OpTypeInt 32 0
               %ulong = OpTypeInt 64 0
               %vector = OpTypeVector %uint 4
               %wide = OpTypeVector %ulong 4
               %pointer = OpTypePointer CrossWorkgroup %vector
               %wide_pointer = OpTypePointer CrossWorkgroup %wide
               %type = OpTypeFunction %void %pointer %uint
               %one = OpConstant %ulong 1
               %main = OpFunction %void None %type
               %data = OpFunctionParameter %pointer
               %number = OpFunctionParameter %uint
               %start = OpLabel
               %second = OpPtrAccessChain %pointer %data %one
               %third = OpPtrAccessChain %pointer %data %number
               %wide_data = OpBitcast %wide_pointer %data
               %x = OpLoad %vector %data
               %y = OpLoad %vector %second
               %z = OpLoad %vector %third
               %result = OpExtInst {ty} %std {name} {operands}
               OpStore {output} %result
               OpReturn
               OpFunctionEnd"#
        );
        let module = read_spirv(&tepui_testing::assemble(&text));
        let written = disassemble(&tepui::write(optimized(&module)).unwrap());
        let is_alone = written.matches("OpExtInst ").count() == 1 && !written.contains("OpBitwise");
        assert!(is_alone && written.contains(&format!(" {name} ")), "{name}:\n{written}");
    }
}

#[test]
fn an_index_that_leaves_its_array_reaches_the_next_member() {
    let row = "struct $Row { 0: array<u32, 1, stride(4)> [offset(0)], 1: u32 [offset(4)] }";
    let pointers = "%row = deref.var @row
        %items = deref.struct %row, 0
        %count = deref.struct %row, 1
        %index = iand %number, 1
        %item = deref.array %items, %index";
    let bodies = [
        "store %count, 1\n store %item, 2\n %x = load %count",
        "%first = deref.array %items, 0\n store %first, 1\n store %count, 2\n %x = load %item",
        "store %count, 2
         %source: ptr<function, array<u32, 1, stride(4)>> = deref.var @source
         %first = deref.array %source, 0
         store %first, 1 [volatile]
         copy %items, %source
         %x = load %item",
    ];
    for (global, local) in [("var @row: shared $Row", ""), ("", "var @row: $Row")] {
        for body in bodies {
            let body = format!(
                "var @source: array<u32, 1, stride(4)>\n {local}\n {pointers}\n {body}\n store %data, %x"
            );
            let module = kernel(&format!("{row}\n {global}"), "u32", &body);
            let mut selected = optimized(&module);
            tepui::lower::locals_to_selects(&mut selected, 64).unwrap();
            assert_same_results(&module, &selected);
        }
    }
}

#[test]
fn a_part_that_is_split_from_a_local_loses_the_alignment_of_the_whole() {
    let declarations =
        "struct $Row { 0: u32 [offset(0)], 1: u32 [offset(4)], 2: array<u32, 2, stride(4)> [offset(8)] }
        intrinsic #spv.CopyMemorySized(_, _, _, 2, 16) [may_trap, side_effect, reads(all), writes(all)]";
    let body = "var @sliced: array<u32, 4, stride(4)> [Alignment(16)]
        var @split: $Row [Alignment(16)]
        %sliced = deref.var @sliced
        %split = deref.var @split
        %third = deref.array %sliced, 2
        %fourth = deref.array %sliced, 3
        store %third, %number
        store %fourth, 7
        #spv.CopyMemorySized(%split, %sliced, 16)
        %items = deref.struct %split, 2
        %index = iand %number, 1
        %item = deref.array %items, %index
        %x = load %item
        store %data, %x";
    let after = optimized(&kernel(declarations, "u32", body));
    assert!(after.to_string().contains(": array<u32, 2, stride(4)>\n"), "{after}");
    assert_eq!(count_if(&after, |op| op.access().is_some_and(|it| it.alignment.bytes() > 4)), 0, "{after}");
}
